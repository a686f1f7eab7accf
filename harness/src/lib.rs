//! Generators, the llc driver, campaigns, the reducer and the corpus of laneproof.

pub mod check;
pub mod llc;
