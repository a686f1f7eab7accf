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

mod model;
mod print;
mod target;

pub use model::*;
pub use target::*;
