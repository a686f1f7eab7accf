//! Proves that one AMDGPU machine function refines another, lane by lane.

mod annotations;
mod contract;
mod decide;
mod interpret;
mod interpreter;
mod legality;
mod options;
mod program;
mod prover;
mod screen;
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
pub use screen::{faults, screen};
pub use verdict::{Doubt, Fault, Refutation, Report, Unknown, Verdict};

/// Decides whether `after` refines `before`.
pub fn verify(before: &Function, after: &Function, options: &Options) -> Report {
    match screen(before, after, options) {
        Ok(notes) => Report {
            verdict: compare(before, after, options),
            notes,
        },
        Err(report) => report,
    }
}

fn compare(before: &Function, after: &Function, options: &Options) -> Verdict {
    let is_same = contract::differ_only_in_numbering(before, after);
    if is_same && !options.contract.has_duties() {
        return Verdict::Unchanged;
    }
    match decide::compare_values(before, after, options) {
        Verdict::Proved | Verdict::Vacuous if is_same => Verdict::Unchanged,
        verdict => verdict,
    }
}
