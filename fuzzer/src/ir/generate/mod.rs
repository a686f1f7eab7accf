//! Random programs in LLVM IR that are valid, terminate, and have no race and no undefined behaviour.
//!
//! A program is a pure function of some bytes. It is a kernel, a shader or a function, with those that it calls. Each
//! statement asks for values, and gets a constant, an earlier value or a new expression. Every value reaches a store or
//! the result. The ingredients are the features of the IR and of the instruction set, and each program draws its own
//! mix of them.
//!
//! Each lane writes only its own part of the memory. So unless an operation looks at other lanes, the lanes can be run
//! one after another, as `lli` does.

mod arithmetic;
mod builder;
mod calls;
mod constants;
mod control;
mod intrinsics;
mod lanes;
mod memory;
mod mix;
mod registers;
mod setup;

pub(super) use builder::{Spread, Value, expression};
pub(super) use constants::constant;
pub use setup::{Scope, Setup};

use super::Module;
use crate::generate::{Dice, ScopeError};

/// How many bytes [`Scope::setup`] may read.
pub const SETUP_BYTES: usize = 32;
/// How many bytes are enough for nearly any program. When they run out, it is cut short.
pub const PROGRAM_BYTES: usize = 4096;

impl Setup {
    /// The program that these bytes stand for. Its last function is `@f`, which nothing calls.
    pub fn program(&self, bytes: &[u8]) -> Module {
        let text = calls::program(self, &mut Dice::new(bytes));
        Module::parse(&text).expect("the generator prints as LLVM does")
    }
}

impl Scope {
    /// The setup and the program that one fuzzer input stands for.
    pub fn case(&self, bytes: &[u8]) -> Result<(Setup, Module), ScopeError> {
        let (head, rest) = bytes.split_at(bytes.len().min(SETUP_BYTES));
        let setup = self.setup(head)?;
        let program = setup.program(rest);
        Ok((setup, program))
    }
}
