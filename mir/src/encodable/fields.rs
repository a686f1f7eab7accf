//! Immediate fields and modifiers: what an encoding has no bits for, or a processor ignores.

use super::Check;
use crate::{Features, Generation, OpFlags, OpName, Operand, PhysReg, Traits, op};

/// The source modifier that clears the sign.
const ABS: i64 = 2;
/// The SDWA selector of a whole register.
const DWORD: i64 = 6;

impl Check<'_> {
    pub(super) fn fields(&mut self) {
        let instr = self.instr;
        for (index, (info, operand)) in instr.opcode.operands().zip(&instr.operands).enumerate() {
            let problem = match (info.name, operand) {
                (Some(name), &Operand::Imm(value)) if !fits(name, value) => {
                    Some("does not fit its field")
                }
                (Some(name), &Operand::Imm(value)) => self.refused(name, value),
                (Some(name), Operand::Reg(reg)) => self.refused_register(name, reg.reg),
                _ => None,
            };
            if let Some(problem) = problem {
                self.report_operand("field", index, problem);
            }
        }
    }

    /// Why this instruction cannot have this value in the field.
    fn refused(&self, name: OpName, value: i64) -> Option<&'static str> {
        let (instr, subtarget) = (self.instr, self.subtarget);
        let (is_sdwa, lacks) = (instr.is(OpFlags::SDWA), |feature| !subtarget.has(feature));
        let (is_refused, problem) = match name {
            OpName::Clamp if is_sdwa => (
                value != 0 && instr.is(OpFlags::COMPARE) && !lacks(Features::SDWA_SCALAR),
                "is a clamp, which an SDWA compare has only on gfx8",
            ),
            OpName::Clamp => (
                value != 0 && !instr.is(OpFlags::FP_CLAMP) && lacks(Features::INT_CLAMP),
                "is an integer clamp, which came with gfx8",
            ),
            OpName::Omod => (
                value != 0 && is_sdwa && lacks(Features::SDWA_SCALAR),
                "is an output modifier, which SDWA has from gfx9 on",
            ),
            OpName::DstSel => (
                value != DWORD && instr.opcode.operand_index(OpName::Src2).is_some(),
                "selects part of a result that is also the addend",
            ),
            OpName::Src0Modifiers | OpName::Src1Modifiers | OpName::Src2Modifiers => (
                value & ABS != 0
                    && matches!(
                        instr.opcode,
                        op::V_DIV_SCALE_F32_e64 | op::V_DIV_SCALE_F64_e64
                    ),
                "asks for abs, whose bits hold the scalar result here",
            ),
            OpName::DppCtrl => (
                !self.has_dpp_control(value),
                "is a DPP control that this instruction lacks on this processor",
            ),
            OpName::Soffset => (
                instr.is(OpFlags::MUBUF | OpFlags::MTBUF) && !lacks(Features::RESTRICTED_SOFFSET),
                "stands where gfx12 takes only a register",
            ),
            _ => return None,
        };
        is_refused.then_some(problem)
    }

    fn refused_register(&self, name: OpName, reg: crate::Reg) -> Option<&'static str> {
        let (instr, lacks) = (self.instr, |feature| !self.subtarget.has(feature));
        let (is_refused, problem) = match name {
            OpName::Sdst if instr.is(OpFlags::SDWA) => (
                lacks(Features::SDWA_SCALAR) && reg != PhysReg::VCC.into(),
                "is not VCC, which is all that an SDWA compare of gfx8 writes",
            ),
            OpName::Sdst if instr.is(OpFlags::SMRD) => (
                reg.phys()
                    .is_some_and(|reg| reg == PhysReg::M0 || reg.overlaps(PhysReg::EXEC)),
                "cannot take the result of a scalar load",
            ),
            OpName::Src1 if instr.is(OpFlags::DPP) => (
                lacks(Features::DPP_SRC1_SGPR) && !self.function.is_vector(reg),
                "is a scalar, which DPP does not take there on this processor",
            ),
            _ => return None,
        };
        is_refused.then_some(problem)
    }

    fn has_dpp_control(&self, control: i64) -> bool {
        let (opcode, subtarget) = (self.instr.opcode, self.subtarget);
        let is_rdna = subtarget.generation() >= Generation::Gfx10;
        let is_wide = opcode.has(Traits::F64) || opcode == op::V_MOV_B64_dpp;
        match control {
            // `row_share`, which gfx90a has as `row_newbcast`.
            0x150..=0x15f => is_rdna || subtarget.has(Features::GFX90A_INSTS),
            _ if is_wide => false,
            // Permutes of quads, and shifts, rotations and mirrors of rows.
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
            // Shifts and rotations of the wave, and `row_bcast`.
            0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !is_rdna,
            // `row_xmask`
            0x160..=0x16f => is_rdna,
            _ => false,
        }
    }
}

/// Whether the field has room for the value. LLVM writes a set bit as 1 or as -1.
fn fits(name: OpName, value: i64) -> bool {
    let range = match name {
        OpName::Clamp | OpName::BoundCtrl | OpName::Fi | OpName::Gds => -1..=1,
        OpName::Omod | OpName::ByteSel => 0..=3,
        OpName::DstUnused => 0..=2,
        OpName::DstSel | OpName::Src0Sel | OpName::Src1Sel => 0..=DWORD,
        OpName::RowMask | OpName::BankMask => 0..=15,
        _ => return true,
    };
    range.contains(&value)
}
