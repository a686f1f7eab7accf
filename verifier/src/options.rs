//! What to verify, and how hard to try.

use std::path::PathBuf;
use std::time::Duration;

use laneproof_mir::Release;

/// The settings of [`verify`](crate::verify).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What the passes between the two functions have taken on.
    pub contract: Contract,
    /// The release of LLVM whose calling convention applies.
    pub release: Release,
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
}

impl Default for Options {
    fn default() -> Self {
        Self {
            contract: Contract::default(),
            release: Release::default(),
            timeout: Duration::from_secs(30),
            solver_only: false,
            emit_smt: None,
            states: 0,
            seed: 0,
            shrink: true,
        }
    }
}

/// The duties that the output has and the input has not. By default there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contract {
    /// The output keeps the callee-saved SGPRs, and may hold spills in VGPR lanes.
    pub(crate) saves_sgprs: bool,
    /// The output has a frame, and keeps the rest of the calling convention.
    pub(crate) lays_out_frame: bool,
    /// The output may use the emergency slot of a frame that the input already has.
    pub(crate) relaxes_branches: bool,
}

impl Contract {
    /// The contract of a pair that spans these passes, by LLVM's names. Most passes add nothing to it.
    pub fn of_passes<S: AsRef<str>>(passes: impl IntoIterator<Item = S>) -> Self {
        let mut contract = Self::default();
        for pass in passes {
            match pass.as_ref() {
                "si-lower-sgpr-spills" => contract.saves_sgprs = true,
                "prologepilog" | "prolog-epilog" => contract.lays_out_frame = true,
                "branch-relaxation" => contract.relaxes_branches = true,
                _ => {}
            }
        }
        contract
    }

    /// Whether a function can fail the contract against itself.
    pub(crate) fn has_duties(self) -> bool {
        self.saves_sgprs || self.lays_out_frame
    }
}
