//! Proves that one AMDGPU machine function refines another, lane by lane.
//!
//! # The stable API
//!
//! It is [`verify`], [`z3_version`] and the types of their signatures. Items marked `#[doc(hidden)]` serve
//! laneproof's other crates, and may change in any release. So may the wording of messages.
//!
//! Z3 runs in child processes, which the library starts and reaps itself. Each is the calling executable again, which
//! serves queries and never reaches its `main`. So the library has to be linked into the executable.

#[doc(hidden)]
pub mod bare;
mod checks;
mod compared;
mod flow;
mod interpret;
mod interpreter;
mod kernel;
mod options;
mod program;
mod search;
mod semantics;
mod stage;
mod verdict;

use laneproof_mir::{Function, Job};

use checks::flags;
use compared::Compared;
pub use interpreter::{Counterexample, Discrepancy, FloatFormat, InitialValue, WaveState, Word};
pub use kernel::z3_version;
pub use options::Options;
pub use stage::{Callees, Contract};
pub use verdict::{Doubt, Fault, Refutation, Report, Unknown, Verdict};

// For laneproof's other crates only.
#[doc(hidden)]
pub use {
    checks::{faults, screen},
    interpret::{find_difference, run, run_both},
    interpreter::{Ending, Observation, RegisterValue, Run, RunOptions, TraceStep},
    search::{kernel_accepts_tampered, prover_accepts},
};

/// Decides whether `after` refines `before`.
pub fn verify(before: &Function, after: &Function, options: &Options) -> Report {
    let restated = stage::restate(before, after, &options.contract);
    match checks::screen(restated.as_ref().unwrap_or(before), after, options) {
        Ok((notes, doubt)) => {
            let compared = Compared::of_restated(restated, before, after, &options.contract);
            let [input, output] = compared.functions();
            let verdict = compared.relocated(compare(input, output, options));
            let verdict = match (verdict, doubt) {
                (Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous, Some(doubt)) => {
                    Verdict::Unknown(doubt)
                }
                (Verdict::Refuted(_), _) if stage::shader::falls_into_epilog(before) => {
                    let why = "the shader no longer names the registers that it returns";
                    Verdict::Unknown(Unknown::new(Doubt::Unsupported, why))
                }
                (verdict, _) => verdict,
            };
            Report { verdict, notes }
        }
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
        && options.refutes
        && let Some(plain) = flags::without_effect(fault, after)
        && let compared = Compared::new(before, &plain, &options.contract)
        && let [input, output] = compared.functions()
        && let value @ Verdict::Refuted(Refutation::Value(_)) =
            search::compare_values(input, output, options)
    {
        report.notes.push(format!("in the output, {fault}"));
        let overwrite = flags::dead_def(fault);
        report.verdict = compared.relocated(value);
        if let Verdict::Refuted(Refutation::Value(found)) = &mut report.verdict {
            found.culprit = overwrite.or(found.culprit);
        }
    }
    report
}

fn compare(before: &Function, after: &Function, options: &Options) -> Verdict {
    let provenances = |function| {
        let accesses = Function::instrs(function).flat_map(|(_, instr)| instr.memory_operands());
        accesses.map(|access| options.aliasing.provenance(&access))
    };
    let is_same = stage::differ_only_in_numbering(before, after)
        && (options.aliasing.is_empty() || provenances(before).eq(provenances(after)));
    let has_work = options.contract.transition(before).does_any()
        || options.contract.does(Job::ExecModes) && semantics::needs_helper_lanes(before);
    let verdict = match is_same && !has_work {
        true => Verdict::Proved,
        false => search::compare_values(before, after, options),
    };
    if let Verdict::Refuted(Refutation::Value(found)) = &verdict
        && let Some(why) = interpreter::doubt_about_difference(before, after, found, options)
    {
        return Verdict::Unknown(Unknown::new(Doubt::Unsupported, why));
    }
    match verdict {
        Verdict::Proved | Verdict::Vacuous if is_same => Verdict::Unchanged,
        verdict => verdict,
    }
}
