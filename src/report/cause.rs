//! Tells which failures look alike, so that a report can show one of each kind.
//!
//! This is for the eye only: every verdict still counts, and `--verbose` and `--json` list them all. In doubt two failures
//! are kept apart.

use laneproof_driver::check::Outcome;

use super::change;
use super::evidence::Evidence;

/// A text that is the same for failures with one cause.
pub(super) fn of(outcome: &Outcome) -> String {
    let evidence = Evidence::of(outcome).filter(|_| outcome.kind().is_some());
    let Some(evidence) = evidence else {
        let reason = outcome
            .reason()
            .unwrap_or_default()
            .replace(&outcome.file, "");
        // What follows names the instruction or the register.
        let obstacle = reason.split(['(', '`']).next().unwrap_or_default();
        return format!("{} {}", outcome.verdict(), without_numbers(obstacle));
    };
    let [original, culprit] = evidence.suspects();
    let opcodes =
        [original, culprit].map(|instr| instr.map(|instr| without_numbers(instr.opcode.name())));
    let detail = match evidence.counterexample {
        None => evidence.rule.unwrap_or_default().to_owned(),
        Some(found) => {
            let settings = original
                .zip(culprit)
                .map(|(old, new)| change::settings(old, new));
            let bank = if found.wrong_lanes.is_some() {
                "vector"
            } else {
                "scalar"
            };
            without_numbers(&format!(
                "{:?} {bank} {settings:?} {:?}",
                found.discrepancy, found.cause
            ))
        }
    };
    format!("{} {opcodes:?} {detail}", outcome.config.pass_names())
}

fn without_numbers(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}
