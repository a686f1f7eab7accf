//! Which operands move data, and which registers are exempt.

use laneproof_mir::{Function, Instr, OpFlags, Operand, PhysReg, Reg, Release, UnitSet, op};

/// Whether the instruction reaches registers through an index, so that its implicit tuple is the real operand.
pub(super) fn is_indexed(instr: &Instr) -> bool {
    instr.opcode.is_indexed()
}

/// Whether the operand at `index` is really read or written, rather than a marker that only extends a live range.
pub(crate) fn is_real(instr: &Instr, index: usize) -> bool {
    !instr.is_marker(index)
        || instr.is(OpFlags::CALL | OpFlags::RETURN)
        || instr.is(OpFlags::UNKNOWN) && !instr.opcode.is_dual_issue()
        || matches!(
            instr.opcode,
            op::S_NOP | op::INLINEASM | op::INLINEASM_BR | op::SI_RETURN_TO_EPILOG
        )
        || (instr.is(OpFlags::MOVE_REG | OpFlags::VOP1 | OpFlags::SOP1) && is_indexed(instr))
}

/// Whether the instruction's operands take part in liveness.
pub(super) fn counts(instr: &Instr) -> bool {
    instr.opcode != op::BUNDLE && !instr.opcode.is_debug()
}

/// The VGPR and the lane operand of an instruction that writes one lane.
pub(super) fn lane_write(instr: &Instr) -> Option<(Reg, &Operand)> {
    matches!(instr.opcode, op::SI_SPILL_S32_TO_VGPR | op::V_WRITELANE_B32).then(|| {
        Some((
            instr.operands.first()?.as_reg()?.reg,
            instr.operands.get(2)?,
        ))
    })?
}

/// The VGPR and the lane operand of an instruction that reads one lane.
pub(super) fn lane_read(instr: &Instr) -> Option<(Reg, &Operand)> {
    matches!(
        instr.opcode,
        op::SI_RESTORE_S32_FROM_VGPR | op::V_READLANE_B32
    )
    .then(|| Some((instr.operands.get(1)?.as_reg()?.reg, instr.operands.get(2)?)))?
}

/// The reserved registers, and the physical VGPRs that hold spill lanes, which LLVM reserves without always saying so.
///
/// A VGPR whose lanes are stored as soon as they are written only carries SGPRs to memory, and is an ordinary register.
pub(super) fn pinned(function: &Function, release: Release) -> UnitSet {
    let mut pinned = function.reserved();
    for block in &function.blocks {
        let mut unstored: Vec<PhysReg> = Vec::new();
        for instr in &block.instrs {
            let spills = instr.opcode == op::SI_SPILL_S32_TO_VGPR || release.major() < 18;
            if let Some(reg) = lane_write(instr)
                .filter(|_| spills)
                .and_then(|(reg, _)| reg.phys())
            {
                unstored.extend((!unstored.contains(&reg)).then_some(reg));
            } else if !unstored.is_empty() {
                let is_named =
                    |reg: &mut PhysReg| instr.regs().any(|operand| operand.reg == (*reg).into());
                let named = unstored.extract_if(.., is_named);
                pinned.extend(named.filter(|_| !instr.is(OpFlags::MAY_STORE)));
            }
        }
        pinned.extend(unstored);
    }
    pinned
}
