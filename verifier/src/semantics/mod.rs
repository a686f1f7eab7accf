//! What instructions mean.
//!
//! What one lane computes is a [`LaneOp`], written once over a [`Domain`] so that the interpreter
//! and the prover cannot disagree about it. All forms of one operation make the same calls on the
//! domain, which lets the prover recognise them as equal without a solver.

#[cfg(test)]
mod against_lli;
mod circuits;
mod decode;
mod domain;
mod float;
#[cfg(test)]
mod forms;
mod integer;
mod lane;
mod table;

pub(crate) use decode::{
    Reading, Selected, Unsupported, decode, end_of_function, has_one_meaning, is_long_branch,
    misindexed, needs_helper_lanes, sets_first_exec,
};
pub(crate) use domain::{BinaryOp, Domain, Symbol, UnaryOp, Width, ones, signed};
pub(crate) use float::{FloatKind, FloatOp, Format, mode_register};
pub(crate) use lane::LaneOp;
