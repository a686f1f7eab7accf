//! Generators, campaigns, the reducer and the corpus of laneproof.
//!
//! This crate is the inside of the `laneproof` command and of its fuzz targets. It has no stable API.

#[doc(hidden)]
pub mod campaign;
#[doc(hidden)]
pub mod corpus;
#[doc(hidden)]
pub mod generate;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod mutants;
#[doc(hidden)]
pub mod reduce;
