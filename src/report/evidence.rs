//! The instructions that a verdict points at, for the terminal, JSON and HTML alike.

use std::time::{Duration, Instant};

use laneproof_driver::check::{Outcome, brief};
use laneproof_mir::{Function, Instr, InstrRef, Reg};
use laneproof_verifier::{Counterexample, Fault, Refutation, Verdict};

const SOURCE: &str = "compiled from this";

pub(super) struct Evidence<'a> {
    /// The input, then the output.
    pub(super) listings: [Listing<'a>; 2],
    /// The broken rule, if the fault shows in the text.
    pub(super) rule: Option<&'static str>,
    pub(super) counterexample: Option<&'a Counterexample>,
    /// The output's instruction at fault.
    pub(super) culprit: Option<InstrRef>,
    /// The input's instruction that it was compiled from.
    pub(super) original: Option<InstrRef>,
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
        let (mut culprit, mut original) = (None, None);
        match &report.verdict {
            Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous => return None,
            Verdict::Refuted(Refutation::Value(found)) => {
                counterexample = Some(&**found);
                input.mark(found.observed_before, None, "observed here");
                culprit = found.culprit.filter(|&at| output.has(at));
                original = culprit.and_then(|at| original_of(at, &pair.before, &pair.after));
                if found.culprit != found.observed_after {
                    input.mark(
                        original.filter(|&at| Some(at) != found.observed_before),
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
                culprit = fault
                    .contradicted_by
                    .or(fault.at)
                    .filter(|&at| output.has(at));
                original = culprit.and_then(|at| original_of(at, &pair.before, &pair.after));
                input.mark(original, None, SOURCE);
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
            culprit,
            original,
        })
    }

    /// The place in the program's source that the fault is in.
    pub(super) fn source(&self, outcome: &Outcome) -> Option<String> {
        let marked = self
            .listings
            .iter()
            .flat_map(|listing| listing.marks.iter().map(|mark| &listing.function[mark.at]));
        let mut instrs = self.suspects().into_iter().flatten().chain(marked);
        instrs
            .find_map(|instr| outcome.sources.of(instr))
            .map(str::to_owned)
    }

    /// The instructions at [`Evidence::original`] and [`Evidence::culprit`].
    pub(super) fn suspects(&self) -> [Option<&'a Instr>; 2] {
        let [input, output] = self.listings.each_ref().map(|listing| listing.function);
        [
            self.original.map(|at| &input[at]),
            self.culprit.map(|at| &output[at]),
        ]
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

    fn has(&self, at: InstrRef) -> bool {
        let block = self.function.blocks.get(at.block.index());
        block.is_some_and(|block| at.index < block.instrs.len())
    }

    fn mark(&mut self, at: Option<InstrRef>, operand: Option<usize>, label: &str) {
        if let Some(at) = at.filter(|&at| self.has(at)) {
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

    pub(super) fn text(&self, at: InstrRef) -> String {
        brief(&self.function[at], self.function)
    }
}

/// The first register that an instruction writes.
pub(super) fn defined(instr: &Instr) -> Option<Reg> {
    instr.defs().next().map(|def| def.reg)
}

/// A guess at the input's instruction that one of the output's came from. It only guides the eye.
fn original_of(at: InstrRef, before: &Function, after: &Function) -> Option<InstrRef> {
    // Passes change flags and sources far more often than an opcode or the register that it defines.
    let wanted = defined(&after[at]);
    let mut defs = before
        .instrs()
        .filter(|(_, instr)| defined(instr) == wanted);
    if let (Some(Reg::Virt(_)), Some((only, instr)), None) = (wanted, defs.next(), defs.next())
        && instr.opcode == after[at].opcode
    {
        return Some(only);
    }
    let has_same_blocks = before.blocks.len() == after.blocks.len();
    let [(old, old_keys), (new, new_keys)]: [(Vec<_>, Vec<_>); 2] =
        [before, after].map(|function| {
            let near = function
                .instrs()
                .filter(|(other, _)| !has_same_blocks || other.block == at.block);
            near.map(|(at, instr)| (at, (instr.opcode, defined(instr))))
                .unzip()
        });
    let deadline = Instant::now() + Duration::from_millis(200);
    let changes = similar::capture_diff_slices_deadline(
        similar::Algorithm::Myers,
        &old_keys,
        &new_keys,
        Some(deadline),
    );
    let position = new.binary_search(&at).ok()?;
    let change = changes
        .iter()
        .find(|change| change.new_range().contains(&position))?;
    let index = match change.tag() {
        similar::DiffTag::Equal => change.old_range().start + (position - change.new_range().start),
        _ => {
            // An instruction that is split leaves its first part where it stood.
            let near = change.old_range().start.saturating_sub(1)..change.old_range().end;
            let mut same = change
                .old_range()
                .chain(near)
                .filter(|&index| old_keys[index].1 == wanted);
            same.next().or(change.old_range().next_back())?
        }
    };
    Some(old[index])
}
