//! What to verify, and how hard to try.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use laneproof_mir::{Aliasing, Release};

use crate::{Callees, Contract};

/// The settings of [`verify`](crate::verify).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The stages that the two functions are at.
    pub contract: Contract,
    /// The release of LLVM whose calling convention applies.
    pub release: Release,
    /// The functions of the module whose final code is known.
    pub callees: Arc<Callees>,
    /// Every call of this function has its mask checked against [`Options::callees`], so the function need not
    /// save the callee-saved registers.
    pub has_only_known_callers: bool,
    /// The names of the module's synchronization scopes, in the order in which LLVM numbered them from 2 on.
    /// `ATOMIC_FENCE` has only the number.
    pub sync_scopes: Arc<[String]>,
    /// Every fence of the function that has an `mmra` annotation orders LDS alone. MIR does not spell the annotation.
    pub annotates_only_lds: bool,
    /// Which accesses the function's IR says never overlap.
    pub aliasing: Arc<Aliasing>,
    /// The wall time allowed for one pair.
    pub timeout: Duration,
    /// Turns off every simplification rule, leaving all reasoning to Z3.
    pub solver_only: bool,
    /// An existing folder that receives each solver query as an SMT-LIB file.
    pub emit_smt: Option<PathBuf>,
    /// The number of random wave states to interpret before the proof.
    pub states: u32,
    /// Selects the random wave states.
    pub seed: u64,
    /// Whether to make a counterexample's state small, which costs far more than finding it.
    pub shrink: bool,
    /// Whether to look for a counterexample at all. If not, wrong values are `unknown`.
    pub refutes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            contract: Contract::default(),
            release: Release::default(),
            callees: Arc::default(),
            has_only_known_callers: false,
            sync_scopes: Arc::default(),
            annotates_only_lds: false,
            aliasing: Arc::default(),
            timeout: Duration::from_secs(30),
            solver_only: false,
            emit_smt: None,
            states: 0,
            seed: 0,
            shrink: true,
            refutes: true,
        }
    }
}
