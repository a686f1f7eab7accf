//! LLVM IR as the fuzzer needs it: read, generated, mutated and reduced, all as text.
//!
//! Nothing links LLVM, so [`Module`] knows only functions, blocks, and the typed operands of instructions. Whatever
//! else a file has is carried along unread.

mod flow;
pub mod generate;
mod instr;
mod module;
mod mutate;
pub mod reduce;
mod safety;
mod types;
mod words;

pub use instr::{Instr, Operand};
pub use module::{Block, Function, Module, Param, SyntaxError};
pub use mutate::mutate;
pub(crate) use safety::lane_dependence;
pub use safety::{Doubt, SLOT, doubts};
pub(crate) use types::{Type, address_space};
