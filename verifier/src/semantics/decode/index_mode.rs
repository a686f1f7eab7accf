//! The index mode of gfx8 and gfx9, in which M0 is added to the register numbers of every vector instruction.
//!
//! LLVM turns it on only around its two indexed moves, within one block. Nothing else is given a meaning there.

use laneproof_mir::{Function, Instr, InstrRef, OpFlags, PhysReg, op};

/// The operands that the mode indexes.
const SOURCE: i64 = 1;
const DESTINATION: i64 = 8;

/// Each instruction that does not run in the index mode that it needs, with what is wrong.
pub(crate) fn misindexed(function: &Function) -> Vec<(InstrRef, &'static str)> {
    let (mut found, mut mode) = (Vec::new(), None);
    for (at, instr) in function.instrs() {
        let problem = match (instr.opcode, mode) {
            (op::S_SET_GPR_IDX_ON, _) => {
                mode = instr.operands.get(1).and_then(|field| field.as_imm());
                None
            }
            (op::S_SET_GPR_IDX_OFF, _) => mode.take().and(None),
            (op::V_MOV_B32_indirect_read, Some(SOURCE)) => None,
            (op::V_MOV_B32_indirect_write, Some(DESTINATION)) => None,
            (op::V_MOV_B32_indirect_read, _) => Some("needs its source indexed, and nothing else"),
            (op::V_MOV_B32_indirect_write, _) => Some("needs its result indexed, and nothing else"),
            (_, None) => None,
            _ => is_affected(function, instr).then_some("runs while VGPRs are indexed"),
        };
        let is_last = at.index + 1 == function[at.block].instrs.len();
        let left_on =
            (is_last && mode.take().is_some()).then_some("ends its block with VGPRs indexed");
        found.extend(problem.or(left_on).map(|problem| (at, problem)));
    }
    found
}

/// Whether the mode changes the instruction, or the instruction sees or changes the mode.
fn is_affected(function: &Function, instr: &Instr) -> bool {
    let is_idle = instr.is(OpFlags::META) || instr.opcode == op::BUNDLE;
    let is_vector_memory = instr.opcode.facts().access.is_some();
    let mut regs = instr.regs().map(|operand| operand.reg);
    instr.is(OpFlags::CALL)
        || matches!(instr.opcode, op::INLINEASM | op::INLINEASM_BR)
        || !is_idle
            && regs.any(|reg| {
                reg == PhysReg::M0.into() || function.is_vector(reg) && !is_vector_memory
            })
}
