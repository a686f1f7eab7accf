//! Proves that one AMDGPU machine function refines another, lane by lane.

mod program;
mod semantics;
