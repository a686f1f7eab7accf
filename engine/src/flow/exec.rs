//! What one instruction does to EXEC, and whether it keeps to the lanes that EXEC enables.

use laneproof_mir::{Instr, LaneUse, OpFlags, Operand, PhysReg, RegOperand, Subtarget, op};

/// Whether a def of the instruction overlaps `reg`.
pub(crate) fn writes(instr: &Instr, reg: PhysReg) -> bool {
    let mut defs = instr.defs().filter_map(|def| def.reg.phys());
    defs.any(|def| def.overlaps(reg))
}

/// A bound on the lanes that are active after a write of EXEC.
#[derive(Clone, Copy)]
pub(crate) enum ExecWrite {
    /// They were all active before.
    Narrows,
    /// They are those that were active, and those of this mask.
    Adds(RegOperand),
    /// Each was active or is in this mask.
    Within(RegOperand),
    /// Nothing is known.
    Any,
}

impl ExecWrite {
    /// `None` if the instruction leaves EXEC alone.
    pub(crate) fn of(instr: &Instr, subtarget: &Subtarget) -> Option<Self> {
        if !writes(instr, PhysReg::EXEC) {
            return None;
        }
        let phys = |index: usize| instr.operands.get(index).and_then(Operand::as_phys);
        let is_exec = |index| phys(index) == Some(subtarget.exec());
        let with = |index: usize, bound: fn(RegOperand) -> Self| {
            let mask = instr.operands.get(index).and_then(Operand::as_reg);
            mask.map_or(Self::Any, |mask| bound(*mask))
        };
        Some(match instr.opcode {
            op::SI_IF | op::SI_LOOP => Self::Narrows,
            op::SI_END_CF => with(0, Self::Adds),
            op::SI_ELSE => with(1, Self::Within),
            op::S_AND_SAVEEXEC_B32
            | op::S_AND_SAVEEXEC_B64
            | op::S_AND_SAVEEXEC_B32_term
            | op::S_AND_SAVEEXEC_B64_term => Self::Narrows,
            _ if instr.is(OpFlags::VALU) && instr.is(OpFlags::COMPARE) => Self::Narrows,
            _ if !is_exec(0) => Self::Any,
            op::S_AND_B32 | op::S_AND_B64 | op::S_AND_B32_term | op::S_AND_B64_term
                if is_exec(1) || is_exec(2) =>
            {
                Self::Narrows
            }
            op::S_ANDN2_B32 | op::S_ANDN2_B64 | op::S_ANDN2_B32_term | op::S_ANDN2_B64_term
                if is_exec(1) =>
            {
                Self::Narrows
            }
            op::S_OR_B32 | op::S_OR_B64 | op::S_OR_B32_term | op::S_OR_B64_term if is_exec(1) => {
                with(2, Self::Adds)
            }
            op::S_XOR_B32 | op::S_XOR_B64 | op::S_XOR_B32_term | op::S_XOR_B64_term
                if is_exec(1) =>
            {
                with(2, Self::Within)
            }
            op::COPY | op::S_MOV_B32 | op::S_MOV_B64 | op::S_MOV_B32_term | op::S_MOV_B64_term => {
                with(1, Self::Within)
            }
            _ => Self::Any,
        })
    }
}

/// Whether the instruction reads and writes vector registers in its active lanes only.
pub(crate) fn is_lane_wise(instr: &Instr) -> bool {
    matches!(instr.opcode, op::COPY | op::REG_SEQUENCE)
        || instr.opcode.facts().lanes == LaneUse::LaneWise && !instr.is(OpFlags::CONVERGENT)
}
