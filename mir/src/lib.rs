//! AMDGPU machine IR: its text, its model and the target's facts.
//!
//! The model always has the shape of LLVM 22, whichever release wrote the text.
//!
//! # The stable API
//!
//! It is what these pages show, and nothing else.
//!
//! | To | Use |
//! |---|---|
//! | Read MIR | [`parse()`], with [`ParseOptions`] |
//! | Inspect or edit it | [`Module`], [`Function`], [`Block`], [`Instr`], [`Operand`], [`MemoryOperand`], [`Frame`], [`FunctionInfo`] and the types of their fields |
//! | Build it | [`Function::new`], [`Instr::build`] |
//! | Name the target's parts | [`Subtarget`], [`PhysReg`], [`RegClass`], [`SubReg`], [`Opcode`] with [`op`], [`OpFlags`] and [`OpName`] |
//! | Name a pass of LLVM | [`MachinePass`], [`Stage`] |
//! | Check it | [`Function::check_shape`], [`Function::check_writable`] |
//! | Write it | `Display`, or [`Module::print`] for an older [`Release`] |
//!
//! Items marked `#[doc(hidden)]` serve laneproof's other crates, and may change in any release. So may the wording
//! of messages and the numeric values of flags. The constants of [`op`], [`RegClass`], [`OpFlags`] and [`OpName`] follow
//! [`Release::LATEST`], so one goes when LLVM drops what it names.

/// Makes `{:?}` print a value as MIR spells it.
macro_rules! debug_as_display {
    ($($ty:ty),*) => {$(
        impl std::fmt::Debug for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

mod alias;
mod budget;
mod cfg;
mod convention;
mod dialect;
mod encodable;
mod model;
mod parse;
mod pipeline;
mod print;
mod shape;
mod target;

pub use alias::{Aliasing, ModuleFacts, Provenance};
pub use model::{
    Argument, ArgumentPlace, AtomicOrdering, Block, BlockId, CallingConv, Frame, FrameIndex,
    Function, FunctionInfo, Instr, InstrBuilder, InstrFlags, InstrRef, LiveIn, MemoryFlags,
    MemoryOperand, Mode, Module, ObjectKind, Operand, Reg, RegFlags, RegMask, RegOperand, StackId,
    StackObject, Symbol, VirtReg, VirtRegInfo,
};
pub use parse::{ParseError, ParseOptions, parse};
pub use pipeline::{Job, MachinePass, Span, Stage, UnknownPass};
pub use print::Unwritable;
pub use shape::ShapeError;
pub use target::{
    Bank, Generation, OpFlags, OpName, Opcode, Os, PhysReg, RegClass, Release, SubReg, Subtarget,
    SubtargetError, op,
};

// For laneproof's other crates only.
#[doc(hidden)]
pub use {
    budget::RegisterBudget,
    cfg::Cfg,
    encodable::Illegal,
    model::{AssemblyConstraint, Extra},
    parse::listing::{
        LISTED_MASK_REGISTERS, add_kept_halves, as_listed, parse_listing, without_slot_index,
    },
    parse::parse_parts,
    target::{
        Constants, Counters, Encoding, Facts, Features, Indexing, LaneUse, MatrixInput,
        MatrixShape, MemoryAccess, MemoryEffect, OperandInfo, OperandType, Segment, SpillKind,
        SpillPseudo, Traits, Unit, UnitSet, ValueType,
    },
};
