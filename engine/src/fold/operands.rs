//! Folding constants, addresses and registers into the operands of a reader.
//!
//! Each piece that the reader takes from a move is offered what it holds, the cheapest form first: an inline constant,
//! a literal, an address, then its source registers from the farthest. An offer is tried on a copy of the instruction,
//! which may change its opcode or exchange its sources to make room. The copy is kept only if it can be encoded, so a
//! refused offer leaves nothing to undo.

use laneproof_mir::{
    Instr, InstrRef, OpFlags, OpName, Opcode, Operand, OperandType, RegClass, RegFlags, RegOperand,
    SubReg, Traits, ValueType, op,
};
use smallvec::SmallVec;

use super::FoldPath;
use super::body::Body;
use super::immediate::{OP_SEL, encode, modifiers, modifiers_index};
use super::legality::{keeps_repeated_source, takes_folds, takes_scalars};
use super::trace::Piece;
use crate::flow::is_lane_wise;
use crate::subreg::classes::is_in_class;

/// What is offered to an operand.
#[derive(Clone, Copy, PartialEq)]
enum Offer {
    /// A constant, if it takes no literal.
    Inline,
    Constant,
    Address,
    /// A register that the hardware keeps constant.
    Aperture,
    Register(Piece),
}

/// The opcode whose addend is an operand of its own, for one that adds to its destination.
pub(super) fn untied(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::V_MAC_F16_e64 => op::V_MAD_F16_e64,
        op::V_MAC_F32_e64 => op::V_MAD_F32_e64,
        op::V_MAC_LEGACY_F32_e64 => op::V_MAD_LEGACY_F32_e64,
        op::V_FMAC_F16_e64 => op::V_FMA_F16_gfx9_e64,
        op::V_FMAC_F16_t16_e64 => op::V_FMA_F16_gfx9_t16_e64,
        op::V_FMAC_F16_fake16_e64 => op::V_FMA_F16_gfx9_fake16_e64,
        op::V_FMAC_F32_e64 => op::V_FMA_F32_e64,
        op::V_FMAC_F64_e64 => op::V_FMA_F64_e64,
        op::V_FMAC_LEGACY_F32_e64 => op::V_FMA_LEGACY_F32_e64,
        _ => return opcode.untied_mfma(),
    })
}

/// Gives the instruction an opcode with the same operands, but for ties and a last `op_sel`.
pub(super) fn retag(instr: &mut Instr, opcode: Opcode) {
    let count = instr.opcode.operands().len();
    if opcode.operands().len() > count {
        instr.operands.insert(count, Operand::Imm(0));
    }
    instr.opcode = opcode;
    for (operand, info) in instr.operands.iter_mut().zip(opcode.operands()) {
        if let Some(reg) = operand.as_reg_mut() {
            reg.tied_to = info.tied_to;
            reg.flags.set(RegFlags::EARLY_CLOBBER, info.early_clobber);
        }
    }
}

impl Body<'_> {
    /// Folds all that it can into one instruction.
    pub(super) fn fold_into(&mut self, at: InstrRef) -> Option<()> {
        self.simplify(at);
        match self.function[at].opcode {
            op::COPY => self.fold_into_copy(at),
            op::REG_SEQUENCE => self.fold_into_sequence(at),
            _ => {
                self.fold_into_sources(at)?;
                self.simplify(at)?;
                self.fold_into_copy(at)
            }
        }
    }

    fn fold_into_sources(&mut self, at: InstrRef) -> Option<()> {
        let old = &self.function[at];
        let mut wanted = SmallVec::<[Piece; 4]>::new();
        for index in old.opcode.def_count()..old.explicit_operands().len() {
            wanted.extend(
                self.piece_read(old, index)
                    .filter(|&piece| self.mover(piece).is_some()),
            );
        }
        if wanted.is_empty() || !takes_folds(old) {
            return None;
        }
        // A slot on the constant bus goes first to the move that is nearest to being erased.
        wanted.sort_by_key(|piece| self.reads(piece.reg));
        let mut new = old.clone();
        let mut changed = false;
        for &piece in &wanted {
            changed |= self.offer(&mut new, piece, Offer::Inline);
        }
        let lane_wise = is_lane_wise(&new);
        for &piece in &wanted {
            if self.position(&new, piece).is_none() {
                continue;
            }
            let undefined = new
                .uses()
                .any(|read| read.is_undef() && read.reg == piece.reg.into());
            let sources = self.sources(piece, at, lane_wise);
            let registers = sources
                .pieces
                .iter()
                .rev()
                .filter(|_| !undefined)
                .map(|&source| Offer::Register(source));
            let mut offers = [Offer::Constant, Offer::Address, Offer::Aperture]
                .into_iter()
                .chain(registers);
            if offers.any(|offer| self.offer(&mut new, piece, offer)) {
                changed = true;
            } else if sources.stale {
                self.hit(FoldPath::KeepStaleLanes);
            }
        }
        if changed {
            self.replace(at, new);
        }
        let shrunk = wanted
            .iter()
            .any(|&piece| self.shrink_for_literal(at, piece).is_some());
        (changed || shrunk).then_some(())
    }

    /// The positions of the explicit operands that read `piece`.
    fn positions(&self, instr: &Instr, piece: Piece) -> SmallVec<[usize; 3]> {
        let indices = 0..instr.explicit_operands().len();
        indices
            .filter(|&index| self.piece_read(instr, index) == Some(piece))
            .collect()
    }

    /// What the operand at `index` reads. Of an SGPR, a 16-bit source reads only the low half.
    fn piece_read(&self, instr: &Instr, index: usize) -> Option<Piece> {
        let read = instr.operands[index]
            .as_reg()
            .filter(|read| read.is_use())?;
        let piece = self.piece(read)?;
        let low_half = !self.function.is_vector(read.reg)
            && instr
                .opcode
                .operand(index)?
                .ty
                .value_type()
                .is_some_and(|ty| ty.bits() == 16)
            && !instr.is(OpFlags::VOP3P | OpFlags::SDWA)
            && modifiers(instr, index) & OP_SEL == 0;
        if low_half {
            piece.part(0, 1)
        } else {
            Some(piece)
        }
    }

    pub(super) fn position(&self, instr: &Instr, piece: Piece) -> Option<usize> {
        self.positions(instr, piece).first().copied()
    }

    /// Replaces the reads of `piece` by what is offered: all of them if that is legal, or else one.
    fn offer(&mut self, instr: &mut Instr, piece: Piece, offer: Offer) -> bool {
        let known = match offer {
            Offer::Inline | Offer::Constant => self
                .bits(piece.part(0, piece.units.size().min(2)).unwrap_or(piece))
                .is_some(),
            Offer::Address => self.address(piece).is_some(),
            Offer::Aperture => self.aperture(piece).is_some(),
            Offer::Register(_) => true,
        };
        if !known {
            return false;
        }
        let positions = self.positions(instr, piece);
        let singles = positions.chunks(1).filter(|_| positions.len() > 1);
        for group in [&positions[..]]
            .into_iter()
            .chain(singles)
            .filter(|group| !group.is_empty())
        {
            let mut attempt = Attempt {
                instr: instr.clone(),
                paths: SmallVec::new(),
                narrowed: None,
            };
            let placed = group
                .iter()
                .all(|&index| self.place(&mut attempt, index, piece, offer).is_some());
            // An instruction that was over its limits to begin with may still take what costs nothing.
            let free = match offer {
                Offer::Register(source) => self.function.is_vector(source.reg.into()),
                _ => offer == Offer::Inline,
            };
            if placed
                && keeps_repeated_source(&attempt.instr)
                && (free || self.scalars_fit(&attempt.instr))
            {
                if let (Offer::Register(source), Some(class)) = (offer, attempt.narrowed) {
                    self.narrow(source, class);
                    self.extend(source.reg);
                }
                if self
                    .mover(piece)
                    .is_some_and(|mover| mover.opcode == op::REG_SEQUENCE)
                {
                    self.hit(FoldPath::SequenceElement);
                }
                attempt.paths.into_iter().for_each(|path| self.hit(path));
                *instr = attempt.instr;
                return true;
            }
        }
        false
    }

    fn narrow(&mut self, piece: Piece, class: RegClass) {
        if self.function[piece.reg].class.replace(class) != Some(class) {
            self.hit(FoldPath::NarrowClass);
        }
    }

    /// Puts the offer at `index`, changing the opcode or exchanging the sources if it has no room there.
    fn place(&self, attempt: &mut Attempt, index: usize, piece: Piece, offer: Offer) -> Option<()> {
        if self.place_here(attempt, index, piece, offer).is_some() {
            return Some(());
        }
        let vector =
            matches!(offer, Offer::Register(source) if self.function.is_vector(source.reg.into()));
        let instr = &mut attempt.instr;
        let exists = |opcode: &Opcode| opcode.exists_on(&self.subtarget) && !vector;
        let constant = matches!(offer, Offer::Constant)
            .then(|| self.bits(piece))
            .flatten();
        match (instr.opcode, instr.opcode.operand(index)?.name?) {
            (op::S_FMAC_F32, OpName::Src2) => {
                instr.opcode = op::S_FMAAK_F32;
                instr.operands[index] = Operand::Imm((constant? as i32).into());
                attempt.paths.push(FoldPath::UntieAddend);
                Some(())
            }
            (op::S_SETREG_B32 | op::S_SETREG_B32_mode, OpName::Sdst) => {
                let plain = instr.opcode == op::S_SETREG_B32;
                instr.opcode = if plain {
                    op::S_SETREG_IMM32_B32
                } else {
                    op::S_SETREG_IMM32_B32_mode
                };
                instr.operands[index] = Operand::Imm((constant? as i32).into());
                attempt.paths.push(FoldPath::SetregImmediate);
                Some(())
            }
            (opcode, OpName::Src2) => {
                retag(instr, untied(opcode).filter(exists)?);
                attempt.paths.push(FoldPath::UntieAddend);
                self.place_here(attempt, index, piece, offer)
            }
            (opcode, OpName::Src1)
                if instr.is(OpFlags::VOP2 | OpFlags::VOPC) && takes_scalars(instr) =>
            {
                let first = opcode.operand_index(OpName::Src0)?;
                let other = self.plain_vgpr(instr, first, index)?;
                if self.piece(&other) == Some(piece) || modifiers_index(instr, first).is_some() {
                    return None;
                }
                instr.opcode = opcode.commuted().filter(exists)?;
                instr.operands.swap(first, index);
                attempt.paths.push(FoldPath::Commute);
                self.place_here(attempt, first, piece, offer)
            }
            _ => None,
        }
    }

    /// The register at `index`, if it is a vector one that suits position `to` as it is.
    fn plain_vgpr(&self, instr: &Instr, index: usize, to: usize) -> Option<RegOperand> {
        let read = *instr.operands.get(index)?.as_reg()?;
        is_in_class(
            self.function,
            &read,
            instr.opcode.operand(to)?.class(&self.subtarget)?,
        )
        .then_some(read)
    }

    fn place_here(
        &self,
        attempt: &mut Attempt,
        index: usize,
        piece: Piece,
        offer: Offer,
    ) -> Option<()> {
        let Offer::Register(mut source) = offer else {
            let instr = &attempt.instr;
            if !takes_scalars(instr) || instr.tied_def(index).is_some() {
                return None;
            }
            return match offer {
                Offer::Aperture => {
                    let aperture = self.aperture(piece)?;
                    let info = instr.opcode.operand(index)?;
                    let whole = matches!(
                        info.ty,
                        OperandType::Source(ValueType::I64 | ValueType::F64, _)
                    );
                    (whole && info.class(&self.subtarget)?.contains(aperture)).then_some(())?;
                    attempt.instr.operands[index] = aperture.into();
                    attempt.paths.push(FoldPath::Aperture);
                    Some(())
                }
                Offer::Address => self.place_address(attempt, index, self.address(piece)?),
                _ => self.place_constant(attempt, index, piece, offer == Offer::Constant),
            };
        };
        let instr = &mut attempt.instr;
        let scalar = !self.function.is_vector(source.reg.into());
        if scalar && source.units.size() == 1 {
            // A 16-bit source names a whole SGPR, and reads its low half.
            let low = source.units.offset() % 2 == 0 && modifiers(instr, index) & OP_SEL == 0;
            source.units = low.then(|| SubReg::new(source.units.offset(), 2))?;
        }
        let class = self.class_for(instr, index, source)?;
        attempt.narrowed = Some(
            attempt
                .narrowed
                .map_or(Some(class), |other| other.common_subclass(class))?,
        );
        let read = instr.operands[index].as_reg_mut()?;
        let crosses = scalar && self.function.is_vector(read.reg);
        (read.reg, read.sub) = (source.reg.into(), self.index_of(source));
        attempt.paths.push(if crosses {
            FoldPath::ScalarRegister
        } else {
            FoldPath::Register
        });
        Some(())
    }

    fn place_constant(
        &self,
        attempt: &mut Attempt,
        index: usize,
        piece: Piece,
        literal: bool,
    ) -> Option<()> {
        let instr = &mut attempt.instr;
        let info = instr.opcode.operand(index)?;
        let OperandType::Source(ty, _) = info.ty else {
            return None;
        };
        let (size, element) = (piece.units.size(), ty.bits() / 16);
        // A matrix instruction repeats an inline accumulator for each element.
        let repeats = size > element.max(2);
        let accumulates = instr.is(OpFlags::MAI | OpFlags::WMMA)
            && info.name == Some(OpName::Src2)
            && match ty {
                // LLVM also gives this type to some accumulators of 32-bit elements.
                ValueType::F64 => instr.opcode.has(Traits::F64),
                _ => matches!(ty, ValueType::I32 | ValueType::F32),
            };
        let bits = match repeats {
            true if accumulates => self.splat(piece, element)?,
            false if size >= element => self.bits(piece)?,
            _ => return None,
        };
        let encoding = encode(instr, index, ty, bits, &self.subtarget)?;
        let imm = Operand::Imm(encoding.imm);
        let path = if ty.is_inline(encoding.imm, &self.subtarget) {
            self.takes_inline(instr, index)
                .then_some(FoldPath::InlineConstant)?
        } else {
            (literal && !repeats && self.takes_literal(instr, index, &imm))
                .then_some(FoldPath::Literal)?
        };
        if let Some(modifiers) = modifiers_index(instr, index) {
            instr.operands[modifiers] = Operand::Imm(encoding.modifiers);
        }
        (instr.opcode, instr.operands[index]) = (encoding.opcode, imm);
        attempt.paths.extend(
            [path]
                .into_iter()
                .chain(encoding.path)
                .chain(repeats.then_some(FoldPath::Splat)),
        );
        Some(())
    }
}

/// An instruction with a fold applied on trial.
pub(super) struct Attempt {
    pub(super) instr: Instr,
    pub(super) paths: SmallVec<[FoldPath; 4]>,
    /// The class that the offered register must take.
    narrowed: Option<RegClass>,
}
