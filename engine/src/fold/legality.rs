//! Whether an instruction can be encoded with the operands that a fold wants to give it.

use laneproof_mir::{
    Bank, Constants, Encoding, Features, Generation, Instr, OpFlags, OpName, Operand, OperandType,
    PhysReg, Reg, RegClass, SubReg, ValueType, op,
};
use smallvec::SmallVec;

use super::body::Body;
use super::trace::Piece;
use crate::subreg::classes::{constrain, piece_class};

/// Whether the explicit operands of the instruction mean only what the opcode table says.
pub(super) fn takes_folds(instr: &Instr) -> bool {
    // An index in M0 or a marker on the whole tuple ties an operand to the register that it names.
    let named = |reg: Reg| {
        instr
            .explicit_operands()
            .iter()
            .filter_map(Operand::as_reg)
            .any(|read| read.reg == reg)
    };
    let indexed = instr
        .uses()
        .any(|read| read.is_implicit() && read.reg.virt().is_some() && named(read.reg));
    !instr.is(OpFlags::GWS | OpFlags::SPILL | OpFlags::META | OpFlags::GENERIC)
        && !indexed
        && !instr.opcode.is_indexed()
}

/// Whether a source of the instruction may be anything but the kind of register that it is.
pub(super) fn takes_scalars(instr: &Instr) -> bool {
    let fixed = OpFlags::SDWA
        | OpFlags::DPP
        | OpFlags::VINTRP
        | OpFlags::VINTERP
        | OpFlags::CALL
        | OpFlags::BRANCH;
    !instr.is(fixed)
}

/// Whether the instruction adds an immediate to a frame index. Frame lowering merges the two.
fn is_frame_offset(instr: &Instr) -> bool {
    let has = |test: fn(&Operand) -> bool| {
        [OpName::Src0, OpName::Src1]
            .into_iter()
            .any(|name| instr.operand(name).is_some_and(test))
    };
    matches!(
        instr.opcode,
        op::S_ADD_I32
            | op::S_ADD_U32
            | op::V_ADD_U32_e32
            | op::V_ADD_CO_U32_e32
            | op::V_ADD_U32_e64
            | op::V_ADD_CO_U32_e64
    ) && has(|operand| operand.as_frame_index().is_some())
        && has(|operand| operand.as_imm().is_some())
}

impl Body<'_> {
    /// Whether the operand at `index` can hold an inline constant.
    pub(super) fn takes_inline(&self, instr: &Instr, index: usize) -> bool {
        let Some(info) = instr.opcode.operand(index) else {
            return false;
        };
        let accumulator = instr.is(OpFlags::MAI) && info.name == Some(OpName::Src2);
        matches!(
            info.ty,
            OperandType::Source(_, Constants::Any | Constants::Inline)
        ) && !(accumulator && self.subtarget.has(Features::MFMA_INLINE_LITERAL_BUG))
    }

    /// Whether the operand at `index` has room for `literal`, the other operands aside.
    pub(super) fn takes_literal(&self, instr: &Instr, index: usize, literal: &Operand) -> bool {
        if literal.as_frame_index().is_some() && is_frame_offset(instr) {
            return true;
        }
        let Some(OperandType::Source(ty, constants)) =
            instr.opcode.operand(index).map(|info| info.ty)
        else {
            return false;
        };
        if instr.opcode == op::V_MOV_B64_PSEUDO {
            return true;
        }
        let long = instr.is(OpFlags::VOP3 | OpFlags::VOP3P);
        let short = OpFlags::SOP1
            | OpFlags::SOP2
            | OpFlags::SOPC
            | OpFlags::VOP1
            | OpFlags::VOP2
            | OpFlags::VOPC;
        let has_room = if long {
            self.subtarget.has(Features::VOP3_LITERAL)
        } else {
            instr.is(short)
        };
        let fits = match *literal {
            Operand::Imm(value) => {
                let two_dwords = matches!(
                    ty.encode(value, &self.subtarget),
                    Some(Encoding::Literal64(_))
                );
                (ty.bits() < 64 || instr.is(OpFlags::VOP3P) || ty.is_exact(value, &self.subtarget))
                    && !(long && two_dwords)
            }
            _ => matches!(ty, ValueType::I32 | ValueType::F32),
        };
        constants != Constants::Inline && has_room && fits
    }

    /// Whether the instruction has at most one literal and, if it is a vector one, does not overload the constant bus.
    pub(super) fn scalars_fit(&self, instr: &Instr) -> bool {
        let mut literals = SmallVec::<[(&Operand, u32); 3]>::new();
        let mut registers = SmallVec::<[(Reg, Option<SubReg>); 4]>::new();
        for (index, operand) in instr.operands.iter().enumerate() {
            let info = instr.opcode.operand(index);
            let ty = info.and_then(|info| info.ty.value_type());
            match (operand, ty) {
                (Operand::Reg(read), _) => {
                    let free = read.reg.phys().is_some_and(|reg| {
                        let implied = PhysReg::EXEC.contains(reg) || reg == PhysReg::MODE;
                        reg.is_null() || reg == PhysReg::NONE || (implied && read.is_implicit())
                    });
                    let key = (read.reg, read.sub);
                    if read.is_use()
                        && !free
                        && !self.function.is_vector(read.reg)
                        && !registers.contains(&key)
                    {
                        registers.push(key);
                    }
                }
                (&Operand::Imm(value), Some(ty))
                    if matches!(info.map(|info| info.ty), Some(OperandType::Source(..)))
                        && ty.is_inline(value, &self.subtarget) => {}
                (Operand::FrameIndex(_), _) if is_frame_offset(instr) => {}
                // Two uses of a frame index or a symbol are resolved one by one, and may come out different.
                (_, Some(ty))
                    if operand.as_imm().is_none() || !literals.contains(&(operand, ty.bits())) =>
                {
                    literals.push((operand, ty.bits()));
                }
                _ => {}
            }
        }
        let limit = || instr.opcode.constant_bus_limit(&self.subtarget) as usize;
        literals.len() <= 1
            && (!instr.is(OpFlags::VALU) || literals.len() + registers.len() <= limit())
    }

    /// The class that the piece's register must take for the piece to stand at `index`, if any will do.
    pub(super) fn class_for(&self, instr: &Instr, index: usize, piece: Piece) -> Option<RegClass> {
        let info = instr.opcode.operand(index)?;
        let (class, sub) = (self.function.class(piece.reg)?, self.index_of(piece));
        let narrowed = constrain(class, sub, info.class(&self.subtarget)?)?;
        let own = piece_class(narrowed, sub)?;
        let old = instr.operands[index].as_reg()?;
        let was_vector = self.function.is_vector(old.reg);
        let allowed = if own.is_vector() {
            let unaligned =
                self.subtarget.needs_aligned_vgprs() && own.bits() > 32 && own.alignment() == 1;

            let to_agprs = !own.has_bank(Bank::Vgpr) && !self.is_agpr(old.reg);
            was_vector
                && !unaligned
                && (!to_agprs || (narrowed == class && takes_agpr(instr, index)))
        } else if was_vector {
            let packed_pair = matches!(
                info.ty.value_type(),
                Some(ValueType::V2F32 | ValueType::V2I32)
            );
            let refused = match instr.opcode {
                op::V_ACCVGPR_WRITE_B32_e64 => !self.subtarget.has(Features::GFX90A_INSTS),
                op::AV_MOV_B32_IMM_PSEUDO => true,
                // From gfx12 such a source gets the low SGPR of a pair for both elements.
                _ => packed_pair && self.subtarget.generation() >= Generation::Gfx12,
            };
            takes_scalars(instr)
                && instr.is(OpFlags::VALU)
                && instr.tied_def(index).is_none()
                && !refused
        } else {
            true
        };
        allowed.then_some(narrowed)
    }

    /// Whether the register is certain to be in AGPRs.
    pub(super) fn is_agpr(&self, reg: Reg) -> bool {
        match reg {
            Reg::Phys(reg) => reg.bank() == Bank::Agpr,
            Reg::Virt(reg) => self.function.class(reg).is_some_and(is_agpr_class),
        }
    }
}

pub(super) fn is_agpr_class(class: RegClass) -> bool {
    class.has_bank(Bank::Agpr) && !class.has_bank(Bank::Vgpr)
}

/// Whether the operand at `index` may move to AGPRs alone. A memory instruction has one bank bit for all its data.
pub(super) fn takes_agpr(instr: &Instr, index: usize) -> bool {
    let data = [
        OpName::Vdst,
        OpName::VdstIn,
        OpName::Vdata,
        OpName::VdataIn,
        OpName::Data0,
        OpName::Data1,
    ];
    let mut positions = data
        .into_iter()
        .filter_map(|name| instr.opcode.operand_index(name));
    instr.tied_def(index).is_none()
        && (instr.is(OpFlags::VALU) || positions.all(|position| position == index))
}

/// `V_DIV_SCALE` tells the numerator from the denominator by which of them its first source repeats.
pub(super) fn keeps_repeated_source(instr: &Instr) -> bool {
    let source = |name| match instr.operand(name) {
        Some(Operand::Reg(read)) => Ok((read.reg, read.sub)),
        other => Err(other),
    };
    !matches!(
        instr.opcode,
        op::V_DIV_SCALE_F32_e64 | op::V_DIV_SCALE_F64_e64
    ) || [OpName::Src1, OpName::Src2]
        .into_iter()
        .any(|name| source(name) == source(OpName::Src0))
}
