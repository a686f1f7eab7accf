//! Proves that one AMDGPU machine function refines another, lane by lane.
//!
//! # The stable API
//!
//! It is [`verify`], [`z3_version`] and the types of their signatures. Items marked `#[doc(hidden)]` serve
//! laneproof's other crates, and may change in any release. So may the wording of messages.
//!
//! Z3 runs in forked children of the calling process, which the library starts and reaps itself.

mod checks;
mod decide;
mod interpret;
mod interpreter;
mod options;
mod program;
mod prover;
mod semantics;
mod stage;
mod verdict;

use laneproof_mir::Function;

use checks::flags;
pub use interpreter::{Counterexample, Discrepancy, FloatFormat, InitialValue, WaveState, Word};
pub use options::Options;
pub use prover::z3_version;
pub use stage::Contract;
pub use verdict::{Doubt, Fault, Refutation, Report, Unknown, Verdict};

// For laneproof's other crates only.
#[doc(hidden)]
pub use {
    checks::{faults, screen},
    decide::prover_accepts,
    interpret::{find_difference, run, run_both},
    interpreter::{Ending, Observation, RegisterValue, Run, RunOptions, TraceStep},
};

/// Decides whether `after` refines `before`.
pub fn verify(before: &Function, after: &Function, options: &Options) -> Report {
    match screen(before, after, options) {
        Ok(notes) => Report {
            verdict: compare(before, after, options),
            notes,
        },
        Err(report) => prefer_value(report, before, after, options),
    }
}

/// Overwriting a live register often leaves a false flag too. The lost value is then the fault to report.
fn prefer_value(
    mut report: Report,
    before: &Function,
    after: &Function,
    options: &Options,
) -> Report {
    if let Verdict::Refuted(Refutation::Annotation(fault)) = &report.verdict
        && let Some(plain) = flags::without_effect(fault, after)
        && let value @ Verdict::Refuted(Refutation::Value(_)) =
            decide::compare_values(before, &plain, options)
    {
        report.notes.push(format!("in the output, {fault}"));
        report.verdict = value;
    }
    report
}

fn compare(before: &Function, after: &Function, options: &Options) -> Verdict {
    let is_same = stage::differ_only_in_numbering(before, after);
    if is_same && !options.contract.transition(before).does_any() {
        return Verdict::Unchanged;
    }
    match decide::compare_values(before, after, options) {
        Verdict::Proved | Verdict::Vacuous if is_same => Verdict::Unchanged,
        verdict => verdict,
    }
}
