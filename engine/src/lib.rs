//! Spill lowering, operand folding and sub-register rewriting for AMDGPU machine IR.
