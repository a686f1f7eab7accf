//! The two functions whose values are compared, which are not always the two that were given.
//!
//! What a pass adds for the sake of time is left out, and what stands in one function only by a name is written out.

use std::borrow::Cow;

use laneproof_mir::{Function, InstrRef};

use crate::checks::{preload, timing};
use crate::program::Side;
use crate::stage::{self, shader};
use crate::{Contract, Counterexample, Refutation, Verdict};

pub(crate) struct Compared<'a> {
    given: [&'a Function; 2],
    functions: [Cow<'a, Function>; 2],
}

impl<'a> Compared<'a> {
    pub(crate) fn new(before: &'a Function, after: &'a Function, contract: &Contract) -> Self {
        let restated = stage::restate(before, after, contract);
        Self::of_restated(restated, before, after, contract)
    }

    /// `restated` is what [`stage::restate`] gives.
    pub(crate) fn of_restated(
        restated: Option<Function>,
        before: &'a Function,
        after: &'a Function,
        contract: &Contract,
    ) -> Self {
        let or = |new: Option<Function>, old| new.map_or(old, Cow::Owned);
        let input = or(restated, Cow::Borrowed(before));
        let output = or(
            preload::from_second_entry(after, contract),
            Cow::Borrowed(after),
        );
        let [input, output] = match timing::for_values(&input, &output, contract.transition(&input))
        {
            Some(plain) => plain.map(Cow::Owned),
            None => [input, output],
        };
        let input = or(shader::expanded(&input, &output, contract), input);
        Self {
            given: [before, after],
            functions: [input, output].map(|side| or(shader::with_epilog(&side, before), side)),
        }
    }

    pub(crate) fn functions(&self) -> [&Function; 2] {
        self.functions.each_ref().map(|function| &**function)
    }

    /// Where an instruction stands in the function that was given, if it does.
    pub(crate) fn origin(&self, side: Side, at: InstrRef) -> Option<InstrRef> {
        let (given, compared) = (self.given[side], &self.functions[side]);
        let size = |function: &Function| Some(function.blocks.get(at.block.index())?.instrs.len());
        if given.blocks.len() == compared.blocks.len() && size(given) == size(compared) {
            return Some(at);
        }
        let instr = compared
            .blocks
            .get(at.block.index())?
            .instrs
            .get(at.index)?;
        let mut instrs = given.instrs();
        let found = instrs.find(|(_, old)| old.line == instr.line && old.opcode == instr.opcode);
        found.map(|(at, _)| at)
    }

    /// Makes a counterexample point into the functions that were given.
    pub(crate) fn relocate(&self, found: &mut Counterexample) {
        found.observed_before = found
            .observed_before
            .and_then(|at| self.origin(Side::Input, at));
        for at in [
            &mut found.observed_after,
            &mut found.last_writer,
            &mut found.culprit,
        ] {
            *at = at.and_then(|at| self.origin(Side::Output, at));
        }
    }

    pub(crate) fn relocated(&self, mut verdict: Verdict) -> Verdict {
        match &mut verdict {
            Verdict::Refuted(Refutation::Value(found)) => self.relocate(found),
            Verdict::Unknown(unknown) => {
                unknown.at = unknown.at.and_then(|at| self.origin(Side::Output, at))
            }
            _ => {}
        }
        verdict
    }
}
