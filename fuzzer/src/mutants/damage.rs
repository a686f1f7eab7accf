//! The kinds of fault.

use std::fmt;

use laneproof_mir::{Function, InstrRef};
use rand::Rng;

use super::{Base, control, frame, header, instruction, memory};

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    /// Another register of the same bank and size, or another piece of the same register.
    Operand,
    /// Another constant, modifier or clamp bit.
    Constant,
    /// Another offset in a memory instruction.
    Offset,
    /// Another lane in a lane read or write.
    Lane,
    /// Another opcode with the same operands.
    Opcode,
    /// An instruction exchanged with the next, or two sources with each other.
    Order,
    /// An instruction left out.
    Drop,
    /// A VGPR result taken for uniform: every lane gets the first one's.
    Uniform,
    /// An added `undef`.
    Undef,
    /// An added `killed`.
    Kill,
    /// An added `dead`.
    Dead,
    /// A branch to another block.
    Target,
    /// A spill, reload or copy of vector registers, moved across a write of EXEC.
    Exec,
    /// A spill or reload that names another slot.
    Slot,
    /// A memory access moved across another: a load across a store, or either across a volatile or atomic one.
    Access,
    /// A volatile or atomic access dropped, repeated or weakened, or a load called invariant.
    Ordering,
    /// A call's register mask widened, narrowed or left out.
    Mask,
    /// Another size, offset, alignment, type or `stack-id` of a stack object, or a smaller `stackSize`.
    Object,
    /// Another value in one field of the header.
    Header,
}

/// An output with one fault.
#[derive(Clone, Debug)]
pub struct Mutant {
    /// The damaged output.
    pub function: Function,
    /// The instruction that has the fault, if one has.
    pub at: Option<InstrRef>,
    /// The header's field that has it, if one has.
    pub field: Option<&'static str>,
    /// Why the fault is harmful, if a rule says so without running anything.
    pub harm: Option<&'static str>,
}

impl Mutant {
    /// A fault that only a run can show to be harmful.
    pub fn new(function: Function) -> Self {
        Self {
            function,
            at: None,
            field: None,
            harm: None,
        }
    }

    pub(super) fn at(function: Function, at: InstrRef) -> Self {
        Self {
            at: Some(at),
            ..Self::new(function)
        }
    }

    pub(super) fn harmful_by(self, harm: Option<&'static str>) -> Self {
        Self { harm, ..self }
    }
}

/// The reason, if the rule applies.
pub(super) fn rule(applies: bool, reason: &'static str) -> Option<&'static str> {
    applies.then_some(reason)
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Damage {
    /// Every kind.
    pub const ALL: [Self; 19] = [
        Self::Operand,
        Self::Constant,
        Self::Offset,
        Self::Lane,
        Self::Opcode,
        Self::Order,
        Self::Drop,
        Self::Uniform,
        Self::Undef,
        Self::Kill,
        Self::Dead,
        Self::Target,
        Self::Exec,
        Self::Slot,
        Self::Access,
        Self::Ordering,
        Self::Mask,
        Self::Object,
        Self::Header,
    ];

    /// The base's output with one fault of this kind, if it has a place for one.
    pub fn plant(self, base: &Base, random: &mut impl Rng) -> Option<Mutant> {
        let intact = &base.after;
        let mutant = match self {
            Self::Target => control::retarget(intact, random),
            Self::Exec => control::move_across_exec(intact, random),
            Self::Slot => frame::replace_slot(intact, random),
            Self::Access => memory::reorder(intact, random),
            Self::Ordering => memory::weaken(intact, random),
            Self::Mask => header::replace_mask(base, random),
            Self::Object => frame::change_object(base, random),
            Self::Header => header::change_field(base, random),
            _ => instruction::plant(self, intact, random),
        };
        mutant.filter(|mutant| mutant.function != *intact)
    }

    /// How many faults of this kind a pair gets. Few pairs have a place for some kinds, and the header has many.
    pub(super) fn attempts(self) -> usize {
        match self {
            Self::Exec | Self::Header => 3,
            Self::Slot | Self::Ordering | Self::Object => 2,
            _ => 1,
        }
    }

    /// Whether it is a `killed` or a `dead`, which changes no value.
    pub(super) fn is_flag(self) -> bool {
        matches!(self, Self::Kill | Self::Dead)
    }

    /// Whether it changes what the output says of itself to later passes, and none of its instructions' effects.
    pub(super) fn is_claim(self) -> bool {
        matches!(self, Self::Mask | Self::Object | Self::Header)
    }
}
