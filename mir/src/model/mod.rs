//! Functions, blocks, instructions and operands.

mod frame;
mod function;
mod info;
mod instr;
mod operand;

pub use frame::{Frame, FrameIndex, ObjectKind, StackId, StackObject};
pub use function::{Block, BlockId, CallingConv, Function, InstrRef, LiveIn, Module, VirtRegInfo};
pub use info::{Argument, ArgumentPlace, Extra, FunctionInfo, Mode};
pub use instr::{Instr, InstrBuilder, InstrFlags};
pub use operand::{Operand, Reg, RegFlags, RegMask, RegOperand, Symbol, VirtReg};
