//! AMDGPU machine IR: its text, its model and the target's facts.
