//! The instructions that a verdict points at, for the terminal, JSON and HTML alike.

use laneproof_harness::check::Outcome;
use laneproof_mir::{Function, InstrRef};
use laneproof_verifier::{Fault, Refutation, Verdict};

pub(super) struct Evidence<'a> {
    /// The input, then the output.
    pub(super) listings: [Listing<'a>; 2],
    /// The broken rule, if the fault shows in the text.
    pub(super) rule: Option<&'static str>,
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
        let mut rule = None;
        match &report.verdict {
            Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous => return None,
            Verdict::Refuted(Refutation::Value(_)) => {}
            Verdict::Refuted(Refutation::Annotation(fault) | Refutation::Illegal(fault)) => {
                rule = Some(fault.rule);
                output.mark_fault(fault);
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
        })
    }
}

impl<'a> Listing<'a> {
    fn new(side: &'static str, function: &'a Function, file: Option<&'a str>) -> Self {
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

    /// The instruction without its memory operands, which take room and decide nothing.
    pub(super) fn text(&self, at: InstrRef) -> String {
        let text = self.function[at].display(self.function).to_string();
        text.split(" :: ").next().unwrap_or_default().to_owned()
    }
}
