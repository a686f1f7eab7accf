//! Folding into copies and `REG_SEQUENCE`s, whose operands ask for no class, and making moves and copies.

use laneproof_mir::{
    Bank, Features, Instr, InstrRef, OpName, Operand, PhysReg, RegClass, RegOperand, ValueType, op,
};

use super::FoldPath;
use super::body::Body;
use super::trace::{Piece, is_move};
use crate::subreg::classes::{constrain, is_in_class, piece_class};

impl Body<'_> {
    pub(super) fn copy(&self, to: impl Into<RegOperand>, from: RegOperand) -> Instr {
        Instr::build(op::COPY, &self.subtarget)
            .def(to)
            .arg(from)
            .finish()
    }

    pub(super) fn fold_into_copy(&mut self, at: InstrRef) -> Option<()> {
        let copy = &self.function[at];
        let (result, read) = (
            *copy.operands.first()?.as_reg()?,
            *copy.operands.get(1)?.as_reg()?,
        );
        let piece = self
            .piece(&read)
            .filter(|_| copy.opcode == op::COPY && is_move(copy))?;
        let vector = self.function.is_vector(result.reg);
        let size = self.function.operand_size(&result);
        if !vector && self.function.is_vector(read.reg) {
            return None;
        }
        if let Some(new) = piece
            .part(0, size)
            .and_then(|piece| self.move_of(result, piece))
        {
            self.replace(at, new);
            self.hit(FoldPath::CopyToMove);
            return Some(());
        }
        if self.add_frame_index_in_vgpr(at).is_some()
            || read.is_undef()
            || size != piece.units.size()
        {
            return None;
        }
        // gfx908 cannot write an AGPR from an SGPR without a VGPR in between.
        let direct = !self.is_agpr(result.reg) || self.subtarget.has(Features::GFX90A_INSTS);
        self.forward(at, 1, |class| {
            if class.is_vector() {
                vector
            } else {
                direct && size > 1
            }
        })
    }

    /// The move that gives `result` the constant or the address in `piece`.
    fn move_of(&self, result: RegOperand, piece: Piece) -> Option<Instr> {
        let value = match self.bits(piece) {
            Some(bits) if piece.units.size() == 4 => Operand::Imm(bits as i64),
            Some(bits) => Operand::Imm((bits as i32).into()),
            None => self.address(piece)?.clone(),
        };
        self.materialize(result, value)
    }

    /// The move of `value` that suits the bank and the width of `result`.
    pub(super) fn materialize(&self, result: RegOperand, value: Operand) -> Option<Instr> {
        // Writes of these are events that later passes look for in their own form.
        if result
            .reg
            .phys()
            .is_some_and(|reg| reg.bank() == Bank::Special && reg != PhysReg::M0)
        {
            return None;
        }
        let imm = value.as_imm();
        let inline = |imm: i64| ValueType::I32.is_inline((imm as i32).into(), &self.subtarget);
        let choices = [
            (op::S_MOV_B32, true),
            (op::V_MOV_B32_e32, true),
            (op::V_ACCVGPR_WRITE_B32_e64, imm.is_some_and(inline)),
            (op::AV_MOV_B32_IMM_PSEUDO, imm.is_some_and(inline)),
            (
                op::S_MOV_B64,
                imm.is_some_and(|imm| ValueType::I64.is_exact(imm, &self.subtarget)),
            ),
            (op::S_MOV_B64_IMM_PSEUDO, imm.is_some()),
            (op::V_MOV_B64_PSEUDO, imm.is_some()),
            (
                op::AV_MOV_B64_IMM_PSEUDO,
                imm.is_some_and(|imm| inline(imm) && inline(imm >> 32)),
            ),
            (op::V_MOV_B16_t16_e64, imm.is_some()),
        ];
        let (opcode, _) = choices.into_iter().find(|&(opcode, holds)| {
            let class = opcode
                .operand(0)
                .and_then(|info| info.class(&self.subtarget));
            holds
                && opcode.exists_on(&self.subtarget)
                && class.is_some_and(|class| is_in_class(self.function, &result, class))
        })?;
        Some(
            Instr::build(opcode, &self.subtarget)
                .def(result)
                .set(OpName::Src0, value)
                .finish(),
        )
    }

    pub(super) fn fold_into_sequence(&mut self, at: InstrRef) -> Option<()> {
        let result = self
            .function
            .class(self.function[at].operands.first()?.as_virt()?)?;
        for index in (1..self.function[at].explicit_operands().len()).step_by(2) {
            // Lowering turns each input into a copy, which only goes away within one bank.
            let within = |class: RegClass| {
                [Bank::Sgpr, Bank::Vgpr, Bank::Agpr]
                    .into_iter()
                    .all(|bank| !class.has_bank(bank) || result.has_bank(bank))
            };
            self.forward(at, index, within);
        }
        Some(())
    }

    /// Forwards into an operand that asks for no class the farthest source whose class is `welcome`.
    fn forward(
        &mut self,
        at: InstrRef,
        index: usize,
        welcome: impl Fn(RegClass) -> bool,
    ) -> Option<()> {
        let read = self.function[at].operands[index]
            .as_reg()
            .filter(|read| !read.is_undef())?;
        let sources = self.sources(self.piece(read)?, at, true);
        let source = sources
            .pieces
            .into_iter()
            .rfind(|&source| self.class_of(source).is_some_and(&welcome))?;
        let mut new = self.function[at].clone();
        new.operands[index] = self.read(source).into();
        self.replace(at, new);
        self.hit(FoldPath::Register);
        Some(())
    }

    /// The class of a piece, if an operand can name it.
    pub(super) fn class_of(&self, piece: Piece) -> Option<RegClass> {
        piece_class(self.function.class(piece.reg)?, self.index_of(piece))
    }

    /// Replaces the result of the instruction at `at` by `value`, which it equals.
    pub(super) fn bypass(&mut self, at: InstrRef, value: RegOperand) -> Option<()> {
        let result = *self.function[at].operands.first()?.as_reg()?;
        self.replace(at, self.copy(result, value));
        let ((old, _), (new, _)) = (self.whole(&result)?, self.whole(&value)?);
        let class = constrain(self.function.class(new)?, None, self.function.class(old)?)?;
        if self.still_holds(new, at, None) {
            self.function[new].class = Some(class);
            self.substitute(at, old, new);
        }
        Some(())
    }
}
