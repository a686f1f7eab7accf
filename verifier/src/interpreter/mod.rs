//! Runs programs on concrete waves.

use laneproof_mir::Function;

use crate::program::{Anchor, Loc, Pair};
use crate::semantics::Symbol;

/// A wave state on which two functions differ.
pub type Counterexample = String;

/// A wave's state on entry.
pub struct WaveState;

impl WaveState {
    pub(crate) fn new(_: u64) -> Self {
        Self
    }
    pub(crate) fn set_exec(&mut self, _: u64) {}
    pub(crate) fn set_scalar(&mut self, _: Loc, _: u32) {}
    pub(crate) fn set_lane(&mut self, _: Loc, _: u8, _: u32) {}
    pub(crate) fn set_anchor(&mut self, _: Anchor, _: u32) {}
    pub(crate) fn set_symbol(&mut self, _: Symbol, _: u64) {}
}

pub(crate) fn search(
    _: &Pair,
    _: &Function,
    _: &Function,
    _: &[WaveState],
    _: u32,
    _: u64,
    _: std::time::Instant,
) -> Option<Counterexample> {
    None
}
