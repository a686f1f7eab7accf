//! Folds of frame indices and symbols.

use laneproof_mir::{
    Features, Instr, InstrRef, OpFlags, OpName, Operand, PhysReg, RegFlags, RegOperand, ValueType,
    op,
};

use super::FoldPath;
use super::body::Body;
use super::evaluate::has_live_side_result;
use super::operands::Attempt;
use crate::subreg::classes::is_in_class;

impl Body<'_> {
    /// Puts a frame index or a symbol at `index`.
    pub(super) fn place_address(
        &self,
        attempt: &mut Attempt,
        index: usize,
        address: &Operand,
    ) -> Option<()> {
        let instr = &mut attempt.instr;
        let name = instr.opcode.operand(index)?.name;
        let on_stack = address.as_frame_index().is_some();
        let path = if on_stack && instr.is(OpFlags::MUBUF) {
            let resource = instr.reg(OpName::Srsrc)?.reg.phys();
            let offset = instr.operand(OpName::Soffset)?;
            let private = resource == Some(self.function.info.scratch_rsrc_reg)
                && (offset.as_imm() == Some(0) || offset.as_phys().is_some_and(PhysReg::is_null));
            // Frame lowering knows the forms that add the address as an offset, not as an index.
            let by_offset = name == Some(OpName::Vaddr) && instr.opcode.without_base().is_some();
            (private && by_offset).then_some(FoldPath::FrameIndexMubuf)?
        } else if on_stack && instr.is(OpFlags::FLAT_SCRATCH) {
            if name == Some(OpName::Vaddr) {
                instr.opcode = instr.opcode.with_scalar_base()?;
            }
            let scalar = instr.opcode.operand_index(OpName::Saddr) == Some(index);
            (scalar && self.subtarget.uses_flat_scratch()).then_some(FoldPath::FrameIndexScratch)?
        } else {
            // Elsewhere in scalar code, frame lowering may find SCC live and no way to compute the address.
            let computable = instr.is(OpFlags::VALU) && !instr.is(OpFlags::CONVERGENT)
                || matches!(
                    instr.opcode,
                    op::S_MOV_B32 | op::S_ADD_I32 | op::S_ADD_U32 | op::S_AND_B32 | op::S_OR_B32
                );
            let old = std::mem::replace(&mut instr.operands[index], address.clone());
            let fits = self.takes_literal(instr, index, address);
            instr.operands[index] = old;
            let path = if on_stack {
                FoldPath::FrameIndex
            } else {
                FoldPath::Symbol
            };
            (fits && (computable || !on_stack)).then_some(path)?
        };
        instr.operands[index] = address.clone();
        attempt.paths.push(path);
        Some(())
    }

    /// Turns the copy at `at` of a scalar operation on a frame index into the vector operation.
    ///
    /// The new instruction takes the place of the copy, so it writes the same lanes.
    pub(super) fn add_frame_index_in_vgpr(&mut self, at: InstrRef) -> Option<()> {
        let copy = &self.function[at];
        let result = *copy.operands[0].as_reg()?;
        let (sum, def) = self.whole(copy.operands[1].as_reg()?)?;
        let scalar = &self.function[def];
        let carry_less = self.subtarget.has(Features::ADD_NO_CARRY);
        let long = match scalar.opcode {
            op::S_ADD_I32 | op::S_ADD_U32 if carry_less => op::V_ADD_U32_e64,
            op::S_ADD_I32 | op::S_ADD_U32 => op::V_ADD_CO_U32_e64,
            op::S_AND_B32 => op::V_AND_B32_e64,
            op::S_OR_B32 => op::V_OR_B32_e64,
            op::S_MUL_I32 => op::V_MUL_LO_U32_e64,
            _ => return None,
        };
        let (frame, other) = match (scalar.operand(OpName::Src0)?, scalar.operand(OpName::Src1)?) {
            (&Operand::FrameIndex(frame), other) | (other, &Operand::FrameIndex(frame)) => {
                (frame, other.clone())
            }
            _ => return None,
        };
        let in_vgpr = result.reg.virt().is_some()
            && is_in_class(
                self.function,
                &result,
                long.operand(0)?.class(&self.subtarget)?,
            );
        if self.reads(sum) != 1 || has_live_side_result(scalar) || !in_vgpr {
            return None;
        }
        let flags = scalar.flags;
        let (opcode, other) = match other {
            Operand::Imm(value) if ValueType::I32.is_inline(value, &self.subtarget) => {
                (long, other)
            }
            Operand::Imm(_) if long == op::V_ADD_CO_U32_e64 && self.vcc_is_live_after(at) => {
                return None;
            }
            Operand::Imm(_) => (long.e32()?, other),
            Operand::Reg(read) if !read.is_undef() => (long, self.read(self.piece(&read)?).into()),
            _ => return None,
        };
        let mut new = Instr::build(opcode, &self.subtarget)
            .def(result)
            .flags(flags)
            .dead(PhysReg::VCC);
        if opcode == op::V_ADD_CO_U32_e64 {
            let carry = self.add_vreg(self.subtarget.lane_mask_class());
            new = new.def(RegOperand::new(carry).with(RegFlags::DEAD));
        }
        self.replace(
            at,
            new.set(OpName::Src0, other)
                .set(OpName::Src1, frame)
                .finish(),
        );
        self.erase(def);
        self.hit(FoldPath::FrameArithmetic);
        Some(())
    }
}
