//! Random functions that are valid and well defined by construction.
//!
//! A case is a pure function of some bytes, so one generator serves libFuzzer, proptest and seeded
//! campaigns. A [`Scope`] draws a [`Setup`], which many cases can share so that one llc process
//! compiles them all. Operands come from the opcode table, and each result that nothing reads is
//! observed by an `S_NOP` or by the last instruction.

mod allocation;
mod builder;
mod constants;
mod control;
mod dice;
mod frame;
mod instruction;
mod mix;
mod mutate;
mod registers;

mod repair;
mod setup;
mod spills;
mod values;
mod vocabulary;

use laneproof_mir::Function;

pub use allocation::allocate;
pub(crate) use dice::Dice;
pub use mutate::mutate;
pub(crate) use repair::{holes, repair};
pub(crate) use setup::llc_has_pass;
pub use setup::{Family, Scope, ScopeError, Setup};
pub(crate) use vocabulary::{Group, result_type, stem};

/// How many bytes [`Scope::setup`] may read.
pub const SETUP_BYTES: usize = 8;
/// How many bytes are enough for nearly any case. When they run out, the case is cut short.
pub const CASE_BYTES: usize = 2048;

impl Setup {
    /// The function that these bytes stand for. Its name is `f`.
    pub fn function(&self, bytes: &[u8]) -> Function {
        match self.form {
            setup::Form::Unallocated => allocation::generate(self, bytes),
            _ => builder::Builder::generate(self, bytes),
        }
    }
}

impl Scope {
    /// The setup and the function that one fuzzer input stands for.
    pub fn case(&self, bytes: &[u8]) -> Result<(Setup, Function), ScopeError> {
        let (head, rest) = bytes.split_at(bytes.len().min(SETUP_BYTES));
        let setup = self.setup(head)?;
        let function = setup.function(rest);
        Ok((setup, function))
    }
}
