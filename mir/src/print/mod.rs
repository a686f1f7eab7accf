//! Writing MIR.

mod instr;
