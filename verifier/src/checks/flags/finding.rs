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
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ReadAfterKill => "read-after-kill",
            Self::ReadOfDeadDef => "read-of-dead-def",
            Self::MarkerHidesValue => "marker-hides-value",
            Self::ImplicitDefHidesValue | Self::ImplicitDefHidesLane => "implicit-def-hides-value",
            Self::UndefinedRead | Self::PartlyUndefinedRead => "undefined-read",
            Self::UndefHidesValue => "undef-hides-value",
        }
    }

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
        let message = match self.rule {
            Rule::ReadAfterKill => {
                format!("{reg} is marked killed at {here}, but {reader} then reads {it}")
            }
            Rule::ReadOfDeadDef => {
                format!("{reg} is marked dead at {here}, but {reader} then reads {it}")
            }
            Rule::MarkerHidesValue => format!(
                "implicit-def {reg} at {here} hides an earlier value, and {reader} then reads {it}"
            ),
            Rule::ImplicitDefHidesValue => {
                format!("{reg} loses its value at {here}, but {reader} then reads {it}")
            }
            Rule::ImplicitDefHidesLane => {
                let lane = self.cells.trailing_zeros();
                format!("{reg} loses its value at {here}, but {reader} then reads lane {lane}")
            }
            Rule::UndefinedRead | Rule::PartlyUndefinedRead => {
                format!("{here} reads {reg}, which is not live there and not marked undef")
            }
            Rule::UndefHidesValue => format!("{reg} is marked undef at {here}, but holds a value"),
        };
        Fault {
            operand: Some(self.operand),
            contradicted_by: self.reader,
            ..Fault::new(self.rule.name(), Some(self.at), message)
        }
    }
}
