//! Proves that one AMDGPU machine function refines another, lane by lane.
