//! What a register holds: following a value back through moves and `REG_SEQUENCE`s.
//!
//! A constant or an address is the same whenever it was written, so it is followed through any chain. A source register
//! is not: a loop may write it again while its vector copy keeps older values in the lanes that have left. The chain
//! then ends, unless [`Body::still_holds`] shows that the reader sees no such lane.

use laneproof_mir::{
    Instr, InstrRef, OpName, Operand, PhysReg, RegClass, RegOperand, SubReg, VirtReg, op,
};
use smallvec::SmallVec;

use super::body::Body;
use super::immediate::moved_bits;
use crate::flow::is_lane_wise;

/// Readers are rewritten in order, so chains are short. The limit keeps the pass linear where they cannot be.
const LONGEST_CHAIN: usize = 8;

/// A run of 16-bit units of a virtual register. The run need not be an index that LLVM has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Piece {
    pub(super) reg: VirtReg,
    pub(super) units: SubReg,
}

impl Piece {
    pub(super) fn part(self, offset: u32, size: u32) -> Option<Self> {
        let units = self.units.compose(SubReg::new(offset, size))?;
        Some(Self { units, ..self })
    }
}

/// Where the definition of a piece takes it from: `units` of `operand`.
struct Step<'a> {
    at: InstrRef,
    operand: &'a Operand,
    units: SubReg,
}

/// The registers that a reader may read instead of its operand, the nearest first.
#[derive(Default)]
pub(super) struct Sources {
    pub(super) pieces: SmallVec<[Piece; 4]>,
    /// Whether the list ends at a source that differs from its copy in lanes that the reader may see.
    pub(super) stale: bool,
}

/// Whether the instruction does nothing but give its first operand the value of its source.
pub(super) fn is_move(instr: &Instr) -> bool {
    let unmodified =
        || instr.imm(OpName::Src0Modifiers) == Some(0) && instr.imm(OpName::OpSel) == Some(0);
    let moves = match instr.opcode {
        op::COPY
        | op::WWM_COPY
        | op::S_MOV_B32
        | op::S_MOV_B64
        | op::S_MOV_B64_IMM_PSEUDO
        | op::V_MOV_B16_t16_e32
        | op::V_MOV_B32_e32
        | op::V_MOV_B32_e64
        | op::V_MOV_B64_e32
        | op::V_MOV_B64_e64
        | op::V_MOV_B64_PSEUDO
        | op::V_ACCVGPR_MOV_B32
        | op::V_ACCVGPR_READ_B32_e64
        | op::V_ACCVGPR_WRITE_B32_e64
        | op::AV_MOV_B32_IMM_PSEUDO
        | op::AV_MOV_B64_IMM_PSEUDO => true,
        op::V_MOV_B16_t16_e64 => unmodified(),
        _ => false,
    };
    let reads_exec = |reg: &RegOperand| {
        reg.is_use()
            && reg
                .reg
                .phys()
                .is_some_and(|reg| PhysReg::EXEC.contains(reg))
    };
    moves && instr.regs().filter(|reg| reg.is_implicit()).all(reads_exec)
}

/// The inputs of a `REG_SEQUENCE`, each with its place in the result.
pub(super) fn elements(sequence: &Instr) -> impl Iterator<Item = (&Operand, SubReg)> {
    let pairs = sequence
        .operands
        .get(1..)
        .unwrap_or_default()
        .chunks_exact(2);
    pairs.filter_map(|pair| Some((&pair[0], pair[1].as_sub_reg_index()?)))
}

impl Body<'_> {
    /// What an operand reads, if that is a register in SSA form.
    pub(super) fn piece(&self, operand: &RegOperand) -> Option<Piece> {
        let reg = operand.reg.virt().filter(|&reg| self.def(reg).is_some())?;
        let all = SubReg::new(0, self.function.reg_size(reg.into()));
        let units = all.compose(operand.sub.unwrap_or(all))?;
        Some(Piece { reg, units })
    }

    fn step(&self, piece: Piece) -> Option<Step<'_>> {
        let at = self.def(piece.reg)?;
        let instr = &self.function[at];
        let (operand, place) = if instr.opcode == op::REG_SEQUENCE {
            let wanted = piece.units.mask();
            elements(instr).find(|(_, place)| wanted & !place.mask() == 0)?
        } else if is_move(instr) {
            let index = if instr.opcode == op::V_MOV_B16_t16_e64 {
                2
            } else {
                1
            };
            let all = SubReg::new(0, self.function.reg_size(piece.reg.into()));
            (instr.operands.get(index)?, all)
        } else {
            return None;
        };
        if let Operand::Reg(source) = operand {
            let vector = self.function.is_vector(source.reg);
            // A copy between an SGPR and a 16-bit register moves the low half.
            let sizes = (place.size(), self.function.operand_size(source));
            let fits = sizes.0 == sizes.1 || (matches!(sizes, (1, 2) | (2, 1)) && !vector);
            if !fits || source.is_undef() || (vector && !self.function.is_vector(piece.reg.into()))
            {
                return None;
            }
        }
        let units = SubReg::new(piece.units.offset() - place.offset(), piece.units.size());
        Some(Step { at, operand, units })
    }

    fn source_of(&self, step: &Step) -> Option<Piece> {
        self.piece(step.operand.as_reg()?)?
            .part(step.units.offset(), step.units.size())
    }

    /// The last move of the chain that delivers a piece.
    fn origin(&self, piece: Piece) -> Option<Step<'_>> {
        let next = |step: &Step| self.step(self.source_of(step)?);
        std::iter::successors(self.step(piece), next)
            .take(LONGEST_CHAIN)
            .last()
    }

    /// The bits of a piece of at most 64, if they are the same in every lane where it is defined.
    pub(super) fn bits(&self, piece: Piece) -> Option<u64> {
        let size = piece.units.size();
        let direct = || {
            let step = self.origin(piece)?;
            let moved = moved_bits(
                self.function[step.at].opcode,
                step.operand.as_imm()?,
                &self.subtarget,
            )?;
            Some(moved.checked_shr(16 * step.units.offset())? & u64::MAX >> (64 - 16 * size))
        };
        let by_halves = || {
            let half = |index| self.bits(piece.part(index * size / 2, size / 2)?);
            Some(half(0)? | half(1)? << (8 * size))
        };
        match size {
            1 => direct(),
            2 | 4 => direct().or_else(by_halves),
            _ => None,
        }
    }

    /// The value of an immediate, or of a register that holds a constant.
    pub(super) fn constant(&self, operand: &Operand) -> Option<u64> {
        match operand {
            Operand::Imm(value) => Some(*value as u64),
            _ => self.bits(self.piece(operand.as_reg()?)?),
        }
    }

    /// The constant that fills each `size` units of a piece.
    pub(super) fn splat(&self, piece: Piece, size: u32) -> Option<u64> {
        let mut all = (0..piece.units.size())
            .step_by(size as usize)
            .map(|offset| self.bits(piece.part(offset, size)?));
        let first = all.next()??;
        all.all(|bits| bits == Some(first)).then_some(first)
    }

    /// The frame index or symbol that a dword holds.
    pub(super) fn address(&self, piece: Piece) -> Option<&Operand> {
        let step = self.origin(piece)?;
        let narrow = matches!(
            self.function[step.at].opcode,
            op::S_MOV_B32 | op::V_MOV_B32_e32 | op::V_MOV_B32_e64
        );
        let address = match step.operand {
            Operand::FrameIndex(_) => true,
            // A relocation that is relative to the program counter means something else in another place.
            Operand::Symbol(symbol) => {
                symbol.target_flags.is_empty() || symbol.target_flags.contains("abs")
            }
            _ => false,
        };
        (address && narrow && step.units == SubReg::SUB0).then_some(step.operand)
    }

    /// The base or limit of an address space, such as `$src_shared_base`, that a piece holds.
    pub(super) fn aperture(&self, piece: Piece) -> Option<PhysReg> {
        let step = self.origin(piece)?;
        let reg = step
            .operand
            .as_phys()
            .filter(|&reg| RegClass::APERTURE_CLASS.contains(reg))?;
        (step.units.size() == reg.size()).then_some(reg)
    }

    /// The move or the `REG_SEQUENCE` that defines the piece's register.
    pub(super) fn mover(&self, piece: Piece) -> Option<&Instr> {
        let instr = &self.function[self.def(piece.reg)?];
        (instr.opcode == op::REG_SEQUENCE || is_move(instr)).then_some(instr)
    }

    /// The registers that hold what `piece` holds, for a reader at `reader`. One that is `lane_wise` sees only
    /// its active lanes.
    pub(super) fn sources(&self, mut piece: Piece, reader: InstrRef, lane_wise: bool) -> Sources {
        let mut sources = Sources::default();
        while let Some(step) = self
            .step(piece)
            .filter(|_| sources.pieces.len() < LONGEST_CHAIN)
        {
            let Some(source) = self.source_of(&step) else {
                break;
            };
            if self.function.is_vector(piece.reg.into()) {
                // A move that names EXEC is there to mark where the lanes are taken, so LLVM keeps it near.
                let names_exec = self.function[step.at]
                    .operands
                    .iter()
                    .any(Operand::is_implicit);
                if names_exec && !self.epochs.same(step.at, reader) {
                    break;
                }
                if !self.still_holds(source.reg, step.at, lane_wise.then_some(reader)) {
                    sources.stale = true;
                    break;
                }
            }
            sources.pieces.push(source);
            piece = source;
        }
        sources
    }

    /// Whether `source` equals the vector copy made of it at `copy`, wherever that is defined: in the lanes that
    /// are active at `reader`, or without one in all lanes and at all times.
    pub(super) fn still_holds(
        &self,
        source: VirtReg,
        copy: InstrRef,
        reader: Option<InstrRef>,
    ) -> bool {
        let Some(def) = self.def(source) else {
            return false;
        };
        let written_once = !self.components.share_cycle(def.block, copy.block);
        let written_together = || {
            self.function.is_vector(source.into())
                && self.epochs.same(def, copy)
                && is_lane_wise(&self.function[def])
        };
        written_once || written_together() || reader.is_some_and(|reader| self.covers(copy, reader))
    }

    /// The operand that reads a piece somewhere new.
    pub(super) fn read(&mut self, piece: Piece) -> RegOperand {
        let sub = self.index_of(piece);
        self.extend(piece.reg).with_sub(sub)
    }

    /// The index that names a piece, unless it is the whole register.
    pub(super) fn index_of(&self, piece: Piece) -> Option<SubReg> {
        (piece.units.size() != self.function.reg_size(piece.reg.into())).then_some(piece.units)
    }
}
