//! A broken rule, and the sentence that reports it.

use laneproof_mir::{Function, InstrRef, PhysReg, Reg, Unit};

use crate::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    /// A path reads a value after its `killed` use.
    ReadAfterKill,
    /// A path reads the value of a `dead` def.
    ReadOfDeadDef,
    /// A marker def stands between a value and its reader.
    MarkerHidesValue,
    /// An `IMPLICIT_DEF` stands between a value and its reader.
    ImplicitDefHidesValue,
    /// An `IMPLICIT_DEF` stands between the write of a lane and its read.
    ImplicitDefHidesLane,
    /// No part of an operand is live, and it is not marked `undef`.
    UndefinedRead,
    /// Only some of an operand is live. That is allowed, but it explains a fault of the output.
    PartlyUndefinedRead,
    /// A read of a value is marked `undef`.
    UndefHidesValue,
}

impl Rule {
    /// Whether breaking the rule is a fault in itself. The others are ways for a program to give up a value, which are
    /// faults only when a pass adds them.
    pub(super) fn stands_alone(self) -> bool {
        matches!(
            self,
            Self::ReadAfterKill
                | Self::ReadOfDeadDef
                | Self::MarkerHidesValue
                | Self::UndefinedRead
        )
    }
}

pub(super) struct Finding {
    pub(super) rule: Rule,
    pub(super) at: InstrRef,
    pub(super) operand: usize,
    pub(super) reg: Reg,
    /// The units of `reg` that are concerned, or its lanes.
    pub(super) cells: u64,
    pub(super) reader: Option<InstrRef>,
}

impl Finding {
    /// The physical units that are concerned.
    pub(super) fn units(&self) -> impl Iterator<Item = Unit> + use<> {
        let cells = if self.rule == Rule::ImplicitDefHidesLane {
            u64::MAX
        } else {
            self.cells
        };
        let units = self.reg.phys().unwrap_or(PhysReg::NONE).units().enumerate();
        units
            .filter(move |(index, _)| cells >> index & 1 == 1)
            .map(|(_, unit)| unit)
    }

    pub(super) fn describe(&self, function: &Function) -> Fault {
        let place = |at: InstrRef| {
            format!(
                "{} in bb.{}",
                function[at].opcode, function[at.block].number
            )
        };
        let (here, reader) = (
            place(self.at),
            self.reader
                .map_or_else(|| "a later instruction".to_owned(), place),
        );
        let named = function[self.at].operands[self.operand]
            .as_reg()
            .map_or(self.reg, |operand| operand.reg);
        let reg = named.display(function);
        let piece = self
            .units()
            .next()
            .map(Unit::dword)
            .filter(|dword| named.phys().is_some_and(|reg| reg.size() > dword.size()));
        let it = piece.map_or_else(|| "it".to_owned(), |dword| dword.to_string());
        let (rule, message) = match self.rule {
            Rule::ReadAfterKill => (
                "read-after-kill",
                format!("{reg} is marked killed at {here}, but {reader} then reads {it}"),
            ),
            Rule::ReadOfDeadDef => (
                "read-of-dead-def",
                format!("{reg} is marked dead at {here}, but {reader} then reads {it}"),
            ),
            Rule::MarkerHidesValue => (
                "marker-hides-value",
                format!(
                    "implicit-def {reg} at {here} hides an earlier value: {reader} then reads {it}, which this instruction does not write"
                ),
            ),
            Rule::ImplicitDefHidesValue => (
                "implicit-def-hides-value",
                format!("{reg} loses its value at {here}, but {reader} then reads {it}"),
            ),
            Rule::ImplicitDefHidesLane => (
                "implicit-def-hides-value",
                format!(
                    "{reg} loses its value at {here}, but {reader} then reads lane {}, which was written before",
                    self.cells.trailing_zeros()
                ),
            ),
            Rule::UndefinedRead | Rule::PartlyUndefinedRead => (
                "undefined-read",
                format!("{reg} is read by {here}, but is not live there and not marked undef"),
            ),
            Rule::UndefHidesValue => (
                "undef-hides-value",
                format!("{reg} is marked undef at {here}, but holds a value"),
            ),
        };
        Fault {
            operand: Some(self.operand),
            contradicted_by: self.reader,
            ..Fault::new(rule, Some(self.at), message)
        }
    }
}
