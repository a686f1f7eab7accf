//! Functions, blocks, instructions and operands.

mod assembly;
mod block;
mod calling_conv;
mod frame;
mod function;
mod info;
mod instr;
mod memory;
mod operand;

pub use assembly::AssemblyConstraint;
pub use block::{Block, BlockId, InstrRef, LiveIn};
pub use calling_conv::CallingConv;
pub use frame::{Frame, FrameIndex, ObjectKind, StackId, StackObject};
pub use function::{Function, Module, VirtRegInfo};
pub use info::{Argument, ArgumentPlace, Extra, FunctionInfo, Mode};
pub use instr::{Instr, InstrBuilder, InstrFlags};
pub use memory::{AtomicOrdering, MemoryFlags, MemoryOperand};
pub use operand::{Operand, Reg, RegFlags, RegMask, RegOperand, Symbol, VirtReg};
