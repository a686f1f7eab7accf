//! Proves that one AMDGPU machine function refines another, lane by lane.

mod options;
mod program;
mod semantics;
mod verdict;

use laneproof_mir::Function;

pub use options::{Contract, Options};
pub use verdict::{Doubt, Fault, Refutation, Report, Unknown, Verdict};

/// A wave state on which two functions differ.
pub type Counterexample = String;

/// Decides whether `after` refines `before`.
pub fn verify(_before: &Function, _after: &Function, _options: &Options) -> Report {
    Verdict::Unknown(Unknown::new(Doubt::Unsupported, "there is no prover yet")).into()
}

/// The version of the Z3 library in use.
pub fn z3_version() -> &'static str {
    z3::full_version()
}
