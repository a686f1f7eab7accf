//! Runs programs on a whole wave of concrete values.
//!
//! The prover reasons about one symbolic lane. The interpreter keeps every lane and real scratch
//! memory, and shares with the prover only the decoded steps and the arithmetic of one lane, so
//! each checks the other. A value is refuted only by a difference that was seen here, which is why
//! every doubt here is settled in the output's favour.

mod arithmetic;
mod blame;
mod cause;
mod columns;
mod compare;
mod counterexample;
mod doubt;
mod leniency;
mod log;
mod machine;
mod registers;
mod scratch;
mod search;
mod shared;
mod state;
#[cfg(test)]
mod tests;
mod trace;
mod value;

pub use counterexample::{Counterexample, Discrepancy, FloatFormat, InitialValue};
pub(crate) use doubt::doubt_about_difference;
pub(crate) use search::{Finding, Search};
pub use state::WaveState;
pub(crate) use trace::run;
pub use trace::{Ending, Observation, RegisterValue, Run, RunOptions, TraceStep};
pub use value::Word;

use crate::program::Side;
