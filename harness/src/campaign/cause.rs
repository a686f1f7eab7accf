//! Telling failures apart, in three degrees of care.
//!
//! A [`Fingerprint`] is what a reduction must keep. A symptom adds what the verifier pointed at, is
//! cheap, and decides which failures are worth reducing. A cause is read from a reduced failure:
//! there, whatever the pass changed takes part in the bug, so the kinds of instruction that came
//! and went name it. Registers, constants, widths and the subtarget are left out.

use std::collections::{BTreeMap, BTreeSet};

use laneproof_mir::{Function, Instr, InstrRef, OpFlags, Opcode, op};
use laneproof_verifier::{Refutation, Verdict};

use super::oracle::Trial;
use crate::check::Config;
use crate::generate::{Group, stem};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(String);

/// A message without its numbers and names.
fn generalized(message: &str) -> String {
    let is_plain =
        |word: &&str| !word.contains(|c: char| c.is_ascii_digit() || "$%@'`_/".contains(c));
    message
        .split_whitespace()
        .filter(is_plain)
        .take(14)
        .collect::<Vec<_>>()
        .join(" ")
}

impl Fingerprint {
    pub(crate) fn of(trial: &Trial) -> Self {
        Self(match refutation(trial) {
            Some((_, Refutation::Value(_))) => "value".to_owned(),
            Some((_, whole @ (Refutation::Annotation(fault) | Refutation::Illegal(fault)))) => {
                format!("{} {}", whole.kind(), fault.rule)
            }
            None => format!(
                "{} {}",
                trial.verdict(),
                generalized(&trial.reason().unwrap_or_default())
            ),
        })
    }
}

fn refutation(trial: &Trial) -> Option<(&Function, &Refutation)> {
    let (output, report) = trial.result.as_ref().ok()?;
    match &report.verdict {
        Verdict::Refuted(refutation) => Some((output, refutation)),
        _ => None,
    }
}

/// The output's instruction that the verifier blames.
fn culprit(trial: &Trial) -> Option<&Instr> {
    let (output, refutation) = refutation(trial)?;
    let at: InstrRef = match refutation {
        Refutation::Value(difference) => difference.culprit.or(difference.last_writer),
        Refutation::Annotation(fault) | Refutation::Illegal(fault) => fault.at,
    }?;
    output.blocks.get(at.block.index())?.instrs.get(at.index)
}

/// The pass that a failure is filed under. The spill passes count as one, since they often run together.
fn stage(config: &Config) -> &str {
    match config.passes.first().map_or("", String::as_str) {
        "si-lower-sgpr-spills" | "prologepilog" | "branch-relaxation" => "spill",
        pass => pass,
    }
}

pub(crate) fn symptom(trial: &Trial, config: &Config) -> String {
    let blamed = culprit(trial).map_or_else(String::new, |instr| kind(instr.opcode));
    format!("{} {} {blamed}", stage(config), Fingerprint::of(trial).0)
}

/// What an opcode does, coarsely.
fn kind(opcode: Opcode) -> String {
    match Group::of(opcode) {
        Group::Bitwise | Group::Other => stem(opcode).to_lowercase(),
        group => format!("{group:?}").to_lowercase(),
    }
}

/// The name of the bug behind a reduced failure.
pub(crate) fn cause(trial: &Trial, config: &Config) -> String {
    let mut words = BTreeSet::new();
    if let Some((output, _)) = refutation(trial) {
        let mut counts = BTreeMap::<Opcode, i32>::new();
        for (function, step) in [(&trial.input, 1), (output, -1)] {
            function
                .instrs()
                .for_each(|(_, instr)| *counts.entry(instr.opcode).or_default() += step);
        }
        let gone = counts.into_iter().filter(|&(opcode, count)| {
            count > 0 && opcode != op::COPY && !opcode.is(OpFlags::MOVE_IMM)
        });
        words.extend(gone.map(|(opcode, _)| kind(opcode)));
    }
    let words: Vec<_> = words.into_iter().collect();
    format!(
        "{}: {}: {}",
        stage(config),
        Fingerprint::of(trial).0,
        words.join(" ")
    )
    .trim_end_matches([':', ' '])
    .to_owned()
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
