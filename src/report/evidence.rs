//! The instructions that a verdict points at, for the terminal, JSON and HTML alike.

use std::time::{Duration, Instant};

use laneproof_driver::check::Outcome;
use laneproof_mir::{Function, Instr, InstrRef};
use laneproof_verifier::{Counterexample, Fault, Refutation, Verdict};

const SOURCE: &str = "compiled from this";

pub(super) struct Evidence<'a> {
    /// The input, then the output.
    pub(super) listings: [Listing<'a>; 2],
    /// The broken rule, if the fault shows in the text.
    pub(super) rule: Option<&'static str>,
    pub(super) counterexample: Option<&'a Counterexample>,
}

/// One side of a pair.
pub(super) struct Listing<'a> {
    /// `input` or `output`.
    pub(super) side: &'static str,
    pub(super) function: &'a Function,
    /// The file that the instructions' lines are in, if the user has one.
    pub(super) file: Option<&'a str>,
    pub(super) marks: Vec<Mark>,
}

pub(super) struct Mark {
    pub(super) at: InstrRef,
    /// The operand to underline, if the mark is not for the whole instruction.
    pub(super) operand: Option<usize>,
    pub(super) label: String,
}

impl<'a> Evidence<'a> {
    pub(super) fn of(outcome: &'a Outcome) -> Option<Self> {
        let (pair, report) = (outcome.pair.as_ref()?, outcome.result.as_ref().ok()?);
        let mut input = Listing::new("input", &pair.before, Some(&outcome.file));
        let mut output = Listing::new("output", &pair.after, pair.after_file.as_deref());
        let (mut rule, mut counterexample) = (None, None);
        match &report.verdict {
            Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous => return None,
            Verdict::Refuted(Refutation::Value(found)) => {
                counterexample = Some(&**found);
                input.mark(found.observed_before, None, "observed here");
                if found.culprit != found.observed_after {
                    let source = found
                        .culprit
                        .and_then(|at| source_of(at, &pair.before, &pair.after));
                    input.mark(
                        source.filter(|&at| Some(at) != found.observed_before),
                        None,
                        SOURCE,
                    );
                    output.mark(found.culprit, None, "the value goes wrong here");
                }
                output.mark(
                    found.observed_after,
                    None,
                    &format!("{} differs here", found.register),
                );
            }
            Verdict::Refuted(
                Refutation::Annotation(fault)
                | Refutation::Illegal(fault)
                | Refutation::Wait(fault)
                | Refutation::Hazard(fault),
            ) => {
                rule = Some(fault.rule);
                output.mark_fault(fault);
                let at = fault.contradicted_by.or(fault.at);
                input.mark(
                    at.and_then(|at| source_of(at, &pair.before, &pair.after)),
                    None,
                    SOURCE,
                );
            }
            Verdict::Invalid(fault) => {
                rule = Some(fault.rule);
                input.mark_fault(fault);
            }
            Verdict::Unknown(unknown) => output.mark(unknown.at, None, "look here first"),
        }
        Some(Self {
            listings: [input, output],
            rule,
            counterexample,
        })
    }
}

impl<'a> Listing<'a> {
    pub(super) fn new(side: &'static str, function: &'a Function, file: Option<&'a str>) -> Self {
        let has_lines = function.instrs().any(|(_, instr)| instr.line != 0);
        Self {
            side,
            function,
            file: file.filter(|_| has_lines),
            marks: Vec::new(),
        }
    }

    fn mark(&mut self, at: Option<InstrRef>, operand: Option<usize>, label: &str) {
        let exists = |at: &InstrRef| {
            self.function
                .blocks
                .get(at.block.index())
                .is_some_and(|block| at.index < block.instrs.len())
        };
        if let Some(at) = at.filter(exists) {
            self.marks.push(Mark {
                at,
                operand,
                label: label.to_owned(),
            });
        }
    }

    fn mark_fault(&mut self, fault: &Fault) {
        self.mark(fault.at, fault.operand, &fault.rule.replace('-', " "));
        self.mark(fault.contradicted_by, None, "but this reads it");
    }

    /// The instruction's line in [`Listing::file`].
    pub(super) fn line(&self, at: InstrRef) -> Option<u32> {
        Some(self.function[at].line).filter(|&line| line != 0 && self.file.is_some())
    }

    /// The instruction's line, or else its block and its position there, from 0.
    pub(super) fn place(&self, at: InstrRef) -> String {
        match self.line(at) {
            Some(line) => line.to_string(),
            None => format!("bb.{}+{}", self.function[at.block].number, at.index),
        }
    }

    /// The instruction without its memory operands, which take room and decide nothing.
    pub(super) fn text(&self, at: InstrRef) -> String {
        let text = self.function[at].display(self.function).to_string();
        text.split(" :: ").next().unwrap_or_default().to_owned()
    }
}

/// A guess at the input's instruction that one of the output's came from. It only guides the eye.
fn source_of(at: InstrRef, before: &Function, after: &Function) -> Option<InstrRef> {
    let same_blocks = before.blocks.len() == after.blocks.len();
    let old = &before
        .blocks
        .get(at.block.index())
        .filter(|_| same_blocks)?
        .instrs;
    let new = &after[at.block].instrs;
    // Passes change flags and sources far more often than an opcode or the register that it defines.
    let defined = |instr: &Instr| instr.defs().next().map(|def| def.reg);
    let [old_keys, new_keys] = [old, new].map(|instrs| {
        instrs
            .iter()
            .map(|instr| (instr.opcode, defined(instr)))
            .collect::<Vec<_>>()
    });
    let deadline = Instant::now() + Duration::from_millis(200);
    let changes = similar::capture_diff_slices_deadline(
        similar::Algorithm::Myers,
        &old_keys,
        &new_keys,
        Some(deadline),
    );
    let change = changes
        .iter()
        .find(|change| change.new_range().contains(&at.index))?;
    let wanted = defined(&new[at.index]);
    let index = match change.tag() {
        similar::DiffTag::Equal => change.old_range().start + (at.index - change.new_range().start),
        _ => change
            .old_range()
            .find(|&index| defined(&old[index]) == wanted)
            .or(change.old_range().next_back())?,
    };
    Some(InstrRef { index, ..at })
}
