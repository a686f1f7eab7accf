//! Facts about the AMDGPU target: registers, classes, opcodes and subtargets.

mod class;
mod facts;
mod history;
mod immediate;
mod layout;
mod limits;
mod opcode;
mod operand_info;
mod register;
mod release;
mod subreg;
mod subtarget;
mod unit_set;

pub use class::RegClass;
pub use facts::{
    Counters, Facts, Indexing, LaneUse, MatrixInput, MatrixShape, MemoryAccess, MemoryEffect,
    Segment, SpillKind, SpillPseudo, Traits,
};
pub use immediate::Encoding;
pub use opcode::{OpFlags, Opcode, op};
pub use operand_info::{Constants, OpName, OperandInfo, OperandType, ValueType};
pub use register::{Bank, PhysReg, Unit};
pub use release::Release;
pub use subreg::SubReg;
pub use subtarget::{Features, Generation, Os, Subtarget, SubtargetError};
pub use unit_set::UnitSet;
