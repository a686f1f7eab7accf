//! Runs a compiler, takes each function before and after its passes, and has the verifier judge the pairs.
//!
//! This crate is the inside of the `laneproof` command. It has no stable API.

#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod clang;
mod digest;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod llc;
mod reading;
mod snapshots;
