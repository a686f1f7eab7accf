//! AMDGPU machine IR: its text, its model and the target's facts.
//!
//! The model always has the shape of LLVM 22, whichever release wrote the text.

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

mod budget;
mod cfg;
mod convention;
mod dialect;
mod encodable;
mod model;
mod parse;
mod print;
mod shape;
mod target;

pub use budget::RegisterBudget;
pub use cfg::Cfg;
pub use encodable::Illegal;
pub use model::*;
pub use parse::{ParseError, ParseOptions, parse};
pub use print::Unwritable;
pub use shape::ShapeError;
pub use target::*;
