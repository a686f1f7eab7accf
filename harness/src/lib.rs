//! Generators, the llc driver, campaigns, the reducer and the corpus of laneproof.

pub mod campaign;
pub mod check;
pub mod corpus;
pub mod generate;
pub mod llc;
#[doc(hidden)]
pub mod mutants;
pub mod reduce;
