//! Proves that one AMDGPU machine function refines another, lane by lane.

mod contract;
mod decide;
mod interpret;
mod interpreter;
mod options;
mod program;
mod prover;
mod semantics;
mod verdict;

use laneproof_mir::Function;

pub use interpret::{find_difference, run, run_both};
pub use interpreter::{
    Counterexample, Discrepancy, Ending, FloatFormat, InitialValue, Observation, RegisterValue,
    Run, RunOptions, TraceStep, WaveState, Word,
};
pub use options::{Contract, Options};
pub use prover::z3_version;
pub use verdict::{Doubt, Fault, Refutation, Report, Unknown, Verdict};

/// Decides whether `after` refines `before`.
pub fn verify(before: &Function, after: &Function, options: &Options) -> Report {
    let is_same = contract::differ_only_in_numbering(before, after);
    if is_same && !options.contract.has_duties() {
        return Verdict::Unchanged.into();
    }
    match decide::compare_values(before, after, options) {
        Verdict::Proved | Verdict::Vacuous if is_same => Verdict::Unchanged,
        verdict => verdict,
    }
    .into()
}
