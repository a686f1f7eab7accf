//! Values made on demand. A source asks for a value, and gets one through any chain of constants,
//! copies, tuples, pieces and other instructions. These chains are what the folds look through.

use laneproof_mir::{
    Bank, Features, OpName, Opcode, Operand, PhysReg, Reg, RegClass, RegFlags, RegOperand, SubReg,
    ValueType, op,
};

use super::builder::Builder;
use super::constants::{constant, integer_type, is_float};
use super::mix::{MAX_DEPTH, Origin};
use super::registers::Want;
use super::setup::Form;

impl Builder<'_> {
    /// A register that holds a wanted value.
    pub(super) fn read(&mut self, want: Want) -> Option<RegOperand> {
        let usual = self
            .dice
            .chance(self.mix.idioms)
            .then(|| self.usual_origin(want))
            .flatten();
        let origin = usual.unwrap_or_else(|| self.dice.weighted(&self.mix.origins));
        // Long chains end sooner the longer they are.
        let deep = self.depth >= MAX_DEPTH || self.dice.chance(12 * self.depth);
        self.depth += 1;
        let value = match origin {
            Origin::Plain => None,
            Origin::Constant if want.size <= 4 => self.constant(want),
            Origin::Address => self.address_value(want),
            Origin::Reused => self.reused(want),
            _ if deep => self.reused(want),
            Origin::Copy => self.copy(want),
            Origin::Constant | Origin::Sequence if want.size > 2 => self.sequence(want),
            Origin::Constant | Origin::Sequence | Origin::Piece => self.piece(want),
            Origin::Computed => self.computed(want),
            Origin::Extended => self.extended(want),
        };
        self.depth -= 1;
        match value {
            Some(value) => Some(self.used(value)),
            None => self.plain(want),
        }
    }

    /// Where such a value comes from in code that instruction selection wrote.
    fn usual_origin(&mut self, want: Want) -> Option<Origin> {
        let crosses_banks = want.bank.is_vector() && self.dice.chance(self.mix.accumulators);
        Some(match want.shape() {
            (_, 5..) if !self.dice.chance(35) => Origin::Sequence,
            (Bank::Agpr, _) => self.dice.pick(&[Origin::Copy, Origin::Constant]),
            (Bank::Vgpr, _) if want.ty.is_some_and(is_float) => Origin::Computed,
            (_, 3..) if crosses_banks => {
                self.dice
                    .pick(&[Origin::Sequence, Origin::Copy, Origin::Computed])
            }
            _ if crosses_banks => Origin::Copy,
            (Bank::Vgpr, 2) if self.dice.chance(5) => Origin::Extended,
            _ => return None,
        })
    }

    /// A 16-bit result, zero-extended.
    fn extended(&mut self, want: Want) -> Option<RegOperand> {
        let half = self.computed(Want::dword(Bank::Vgpr).typed(Some(ValueType::F16)))?;
        let half = self.used(half);
        let result = self.write(self.narrowed(want, Some(RegClass::VGPR_32))?)?;
        self.emit(
            self.build(op::V_AND_B32_e32)
                .def(result)
                .imm(0xffff)
                .arg(half),
        );
        Some(result)
    }

    /// A value that costs at most one instruction, which writes neither SCC nor VCC.
    pub(super) fn plain(&mut self, want: Want) -> Option<RegOperand> {
        let old = (self.is_physical() || self.dice.chance(30)).then(|| self.reused(want));
        let value = old.flatten().or_else(|| match self.is_physical() {
            true => self.constant(want),
            false => self.argument(want),
        })?;
        Some(self.used(value))
    }

    fn argument(&mut self, want: Want) -> Option<RegOperand> {
        let dwords = want.size.div_ceil(2);
        let step = self.alignment((want.bank, 2 * dwords)) / 2;
        let first = if want.bank == Bank::Sgpr { 4 } else { 0 };
        let index = (first + (2 * self.arguments.len() as u32) % 24).next_multiple_of(step);
        let source = PhysReg::new(want.bank, index, dwords)?.sub(SubReg::new(0, want.size))?;
        let value = self.fresh(want)?;
        self.update(value, |holder, mask| holder.defined = mask);
        self.arguments
            .push(self.build(op::COPY).def(value).arg(source).finish());
        Some(value)
    }

    /// A value that a move of some kind defines.
    pub(super) fn moved(&mut self, want: Want) -> Option<RegOperand> {
        match self.dice.between(0, 9) {
            0..=1 if want.size <= 4 => self.constant(want),
            2 if want.size > 2 => self.sequence(want),
            _ => self.copy(want),
        }
    }

    /// Emits a move. Its result must suit both the opcode and the reader.
    pub(super) fn emit_move(
        &mut self,
        opcode: Opcode,
        want: Want,
        source: Operand,
    ) -> Option<RegOperand> {
        let own = opcode
            .operand(0)
            .and_then(|result| result.class(self.subtarget));
        let result = self.write(self.narrowed(want, own)?)?;
        self.emit(self.build(opcode).def(result).set(OpName::Src0, source));
        Some(result)
    }

    /// A want whose register is in one more class.
    pub(super) fn narrowed(&self, want: Want, class: Option<RegClass>) -> Option<Want> {
        Some(match (want.class, class) {
            (Some(first), Some(second)) => want.within(first.common_subclass(second)?),
            (first, second) => Want {
                class: first.or(second),
                ..want
            },
        })
    }

    fn constant(&mut self, want: Want) -> Option<RegOperand> {
        let ty = want
            .ty
            .filter(|ty| ty.bits() == 16 * want.size || want.size == 2 && ty.bits() == 16);
        let mut value = constant(&mut self.dice, ty.unwrap_or(integer_type(want.size)));
        if want.size == 2 && self.dice.chance(10) {
            // Both spellings of a negative number occur.
            value &= ty
                .filter(|ty| ty.bits() == 16)
                .map_or(0xffff_ffff, |_| 0xffff);
        }
        let inline = |ty: ValueType| ty.is_inline(value, self.subtarget);
        let short = inline(ValueType::I64) || (0..1 << 31).contains(&value);
        let opcode = match want.shape() {
            (Bank::Sgpr, 2) => op::S_MOV_B32,
            (Bank::Sgpr, 4) if short => op::S_MOV_B64,
            (Bank::Sgpr, 4) if self.setup.since(14) => op::S_MOV_B64_IMM_PSEUDO,
            (Bank::Vgpr, 1) => op::V_MOV_B16_t16_e64,
            (Bank::Vgpr, 2) if inline(ValueType::I32) && self.dice.chance(15) => op::V_MOV_B32_e64,
            (Bank::Vgpr, 2) => op::V_MOV_B32_e32,
            (Bank::Vgpr, 4) => op::V_MOV_B64_PSEUDO,
            (Bank::Agpr, 2) => {
                value = if inline(ValueType::I32) {
                    value
                } else {
                    value & 63
                };
                let either = self.setup.since(21) && self.dice.chance(25);
                if either {
                    op::AV_MOV_B32_IMM_PSEUDO
                } else {
                    op::V_ACCVGPR_WRITE_B32_e64
                }
            }
            (Bank::Agpr, 4) if self.setup.since(22) && self.dice.chance(25) => {
                value &= 0x3f_0000_003f;
                op::AV_MOV_B64_IMM_PSEUDO
            }
            (_, 3..) => return self.sequence(want),
            _ => return None,
        };
        self.emit_move(opcode, want, value.into())
    }

    /// A bank from which a copy can reach `bank`.
    fn source_bank(&mut self, bank: Bank) -> Bank {
        match self.any_bank() {
            _ if bank == Bank::Sgpr => bank,
            Bank::Sgpr if bank == Bank::Agpr && self.dice.chance(70) => Bank::Vgpr,
            other => other,
        }
    }

    fn copy(&mut self, want: Want) -> Option<RegOperand> {
        let mut from = Want::new(self.source_bank(want.bank), want.size).typed(want.ty);
        if want.size == 1 && from.bank != Bank::Vgpr {
            // A whole SGPR stands for its low half.
            from = if self.setup.form == Form::Ssa {
                Want::dword(Bank::Sgpr)
            } else {
                Want::new(Bank::Vgpr, 1)
            };
        }
        let opcode = match (want.bank, from.bank, want.size) {
            _ if !self.dice.chance(25) => op::COPY,
            (Bank::Sgpr, _, 2) => op::S_MOV_B32,
            (Bank::Sgpr, _, 4) => op::S_MOV_B64,
            (Bank::Vgpr, Bank::Agpr, 2) => op::V_ACCVGPR_READ_B32_e64,
            (Bank::Vgpr, _, 2) => op::V_MOV_B32_e32,
            (Bank::Vgpr, Bank::Vgpr | Bank::Sgpr, 4) => op::V_MOV_B64_PSEUDO,
            (Bank::Agpr, Bank::Vgpr, 2) => op::V_ACCVGPR_WRITE_B32_e64,
            (Bank::Agpr, Bank::Sgpr, 2) if self.subtarget.has(Features::GFX90A_INSTS) => {
                op::V_ACCVGPR_WRITE_B32_e64
            }
            _ => op::COPY,
        };
        if opcode != op::COPY {
            from.class = opcode.operand(1)?.class(self.subtarget);
            let source = self.read(from)?;
            return self.emit_move(opcode, want, source.into());
        }
        let source = self.read(from)?;
        let result = self.write(want)?;
        let copy = self.build(op::COPY).def(result).arg(source);
        let names_exec = want.bank.is_vector() && self.dice.chance(15);
        self.emit(if names_exec {
            copy.implicit(PhysReg::EXEC)
        } else {
            copy
        });
        Some(result)
    }

    /// A piece of a wider value, read in place or through a copy, as instruction selection extracts it.
    fn piece(&mut self, want: Want) -> Option<RegOperand> {
        let size = (want.size * self.dice.pick(&[2, 2, 2, 3, 4])).next_multiple_of(2);
        (size <= 16 && !self.setup.vocabulary.classes((want.bank, size)).is_empty())
            .then_some(())?;
        let whole = Want::new(want.bank, size).typed(want.ty);
        let wide = match self.dice.chance(30) {
            true => self.sequence(whole).map(|wide| self.used(wide))?,
            false => self.read(whole)?,
        };
        let piece = self.find(want, |holder| holder.mask_of(&wide))?;
        if !self.dice.chance(40) {
            return Some(piece);
        }
        let (piece, result) = (self.used(piece), self.write(want)?);
        self.emit(self.build(op::COPY).def(result).arg(piece));
        Some(result)
    }

    fn sequence(&mut self, want: Want) -> Option<RegOperand> {
        let splat = want.size > 16 || self.dice.chance(40);
        let width = if want.size > 4 && want.size.is_multiple_of(4) && self.dice.chance(30) {
            4
        } else {
            2
        };
        let bank = if self.dice.chance(20) {
            self.source_bank(want.bank)
        } else {
            want.bank
        };
        let element = Want::new(bank, width).typed(want.ty);
        let mut parts: Vec<(RegOperand, SubReg)> = Vec::new();
        for offset in (0..want.size).step_by(width as usize) {
            let part = match parts.first() {
                Some(&(first, _)) if splat => first,
                None if splat && self.dice.chance(60) => {
                    self.constant(element).map(|part| self.used(part))?
                }
                Some(_) if self.setup.form == Form::Ssa && self.dice.chance(4) => {
                    self.undefined(element)?
                }
                _ => self.read(element)?,
            };
            parts.push((part, SubReg::new(offset, width)));
        }
        if self.setup.form != Form::Ssa {
            return self.copy_parts(want, &parts);
        }
        if self.dice.chance(15) {
            parts.reverse();
        }
        let result = self.write(want)?;
        let operands = parts
            .into_iter()
            .flat_map(|(part, index)| [part.into(), index.into()]);
        self.emit(self.build(op::REG_SEQUENCE).def(result).args(operands));
        Some(result)
    }

    /// What `REG_SEQUENCE` becomes once the code has left SSA form.
    fn copy_parts(&mut self, want: Want, parts: &[(RegOperand, SubReg)]) -> Option<RegOperand> {
        let result = if self.is_physical() {
            self.write(want)?
        } else {
            self.fresh(want)?
        };
        for (number, &(part, index)) in parts.iter().enumerate() {
            let piece = match result.reg {
                Reg::Phys(reg) => reg.sub(index)?.into(),
                Reg::Virt(_) if number == 0 => result.with_sub(index).with(RegFlags::UNDEF),
                Reg::Virt(_) => result.with_sub(index),
            };
            self.emit(self.build(op::COPY).def(piece).arg(part));
        }
        self.update(result, |holder, mask| {
            holder.defined |= mask;
            holder.unread |= mask;
        });
        Some(result)
    }

    fn undefined(&mut self, want: Want) -> Option<RegOperand> {
        let value = self.fresh(want)?;
        self.emit(self.build(op::IMPLICIT_DEF).def(value));
        Some(value)
    }
}
