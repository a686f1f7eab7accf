//! What a reduction must keep of a failure.

use laneproof_driver::check::{Outcome, Pass};
use laneproof_verifier::Refutation;

/// The verdict, with its kind and its rule, or with its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(String);

/// A message without its numbers and names.
pub(super) fn generalized(message: &str) -> String {
    let is_plain =
        |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || "$%@'`_/".contains(c));
    // What llc said tells more than how it ended, and where.
    let message = match message
        .strip_prefix("llc ")
        .map(|rest| (rest, rest.split_once(": ")))
    {
        Some((_, Some((how, _)))) if how.starts_with("hung") => how,
        Some((_, Some((_, said)))) => said,
        Some((how, None)) => how,
        None => message,
    };
    message
        .split_whitespace()
        .filter(is_plain)
        .take(14)
        .collect::<Vec<_>>()
        .join(" ")
}

impl Fingerprint {
    pub(crate) fn of(outcome: &Outcome) -> Self {
        Self(match outcome.refutation() {
            Some(Refutation::Value(_)) => "value".to_owned(),
            Some(
                whole @ (Refutation::Annotation(fault)
                | Refutation::Illegal(fault)
                | Refutation::Wait(fault)
                | Refutation::Hazard(fault)),
            ) => format!("{} {}", whole.kind(), fault.rule),
            None => format!(
                "{} {}",
                outcome.verdict(),
                generalized(&outcome.reason().unwrap_or_default())
            ),
        })
    }
}

/// The pass that a failure is filed under: the last of those that were judged together.
pub fn pass_at_fault(outcome: &Outcome) -> &str {
    outcome.config.passes.last().map_or("", Pass::name)
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
