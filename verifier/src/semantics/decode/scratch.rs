//! Accesses of the lane's scratch memory, by flat scratch or through the function's buffer descriptor.
//!
//! An access keeps its address in parts, so that it can later be told whether it lies in the frame. Where the
//! hardware does not simply add those parts, they are replaced by ones whose sum lies outside all scratch memory.

use laneproof_mir::{Features, Generation, OpFlags, OpName, Operand, PhysReg, op};
use smallvec::SmallVec;

use super::claims::Ordering;
use super::events::Eventful;
use super::family::Plan;
use super::operands::constant;
use super::{Decoded, Decoder};
use crate::program::{Access, Place, Scratch, Source, Spaces, Step, Taint};
use crate::semantics::domain::Symbol;
use crate::semantics::integer::{Basic, IntOp};

/// The bit of gfx1250's cache policy that multiplies `vaddr` by the size of the access.
pub(super) const SCALE_OFFSET: i64 = 1 << 11;

impl Decoder<'_> {
    pub(super) fn reaches_scratch(&self) -> bool {
        let (instr, own) = (self.instr(), self.function.info.scratch_rsrc_reg);
        instr.is(OpFlags::FLAT)
            || instr
                .reg(OpName::Srsrc)
                .is_some_and(|resource| resource.reg.phys() == Some(own))
    }

    /// FLAT_SCR, unless the hardware sets it.
    pub(super) fn flat_scratch_register(&self) -> Option<PhysReg> {
        (!self.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)).then_some(PhysReg::FLAT_SCR)
    }

    pub(super) fn scratch(&mut self, bytes: u16, signed: bool) -> Decoded {
        let half = self.d16_half();
        let access = match self.instr().is(OpFlags::MAY_STORE) {
            true if bytes <= 2 => Access::Store(self.half(0, half == Some(1))?),
            true => Access::Store(self.source(0, bytes / 2)?),
            false if half.is_some() => Access::Load {
                to: self.load_target()?,
                signed,
            },
            false => Access::Load {
                to: self.def_as(0, (bytes / 2).max(2), true)?,
                signed,
            },
        };
        self.access(access, bytes, 0)
    }

    /// Moves those registers of a block of 32 that M0 picks.
    pub(super) fn block_access(&mut self, plan: &Plan) -> Decoded {
        let instr = self.instr();
        let Some(mask) = (self.last_writer(PhysReg::M0))
            .map(|index| &self.earlier()[index])
            .filter(|setter| setter.opcode == op::S_MOV_B32)
            .and_then(|setter| setter.imm(OpName::Src0))
        else {
            return self.event(plan, Eventful::Effect);
        };
        let is_store = instr.is(OpFlags::MAY_STORE);
        let block = if is_store {
            self.source(0, 64)?
        } else {
            Source::Reg(self.def_as(0, 64, true)?)
        };
        for dword in (0..32).filter(|dword| mask >> dword & 1 == 1) {
            let access = match self.slice(block, 2 * dword, 2) {
                Source::Reg(to) if !is_store => Access::Load { to, signed: false },
                piece => Access::Store(piece),
            };
            self.access(access, 4, 4 * i32::from(dword))?;
        }
        Ok(())
    }

    fn named(&mut self, name: OpName) -> Decoded<Option<Source>> {
        let index = self.instr().opcode.operand_index(name);
        index.map(|index| self.source(index, 2)).transpose()
    }

    fn dword(&mut self, op: IntOp, args: &[Source]) -> Source {
        Source::Reg(self.computed(op, args, 2, Taint::Strict))
    }

    /// The instruction's access, `extra` bytes on.
    fn access(&mut self, access: Access, bytes: u16, extra: i32) -> Decoded {
        let (instr, info) = (self.instr(), &self.function.info);
        let mut wave_offset = self
            .named(OpName::Soffset)?
            .filter(|&offset| offset != constant(32, 0));
        // Beside a frame index, the stack or frame pointer only stands in for the frame's base.
        let base = instr.operand(OpName::Soffset).and_then(Operand::as_phys);
        if matches!(instr.operand(OpName::Vaddr), Some(Operand::FrameIndex(_)))
            && base.is_some_and(|base| {
                base == info.stack_ptr_offset_reg || base == info.frame_offset_reg
            })
        {
            wave_offset = None;
        }
        let descriptor = match instr.reg(OpName::Srsrc) {
            Some(resource) => Some(self.place(resource)?),
            None => self.flat_scratch_register().map(Place::from),
        };
        let (field, ordering) = (|name| instr.imm(name).unwrap_or(0), Ordering::of(instr));
        let offset = (field(OpName::Offset) as i32).wrapping_add(extra);
        let policy = field(OpName::Cpol) as u64 | (field(OpName::Swz) as u64) << 32;
        let scratch = Scratch {
            access,
            bytes,
            wave_offset: wave_offset.map(|offset| self.uniform(offset)),
            lane_offsets: self.lane_offsets(bytes, offset)?,
            offset,
            descriptor,
            policy: ordering.mark(Symbol(policy)).0,
            is_ordered: ordering.is_ordered,
            footprint: self.footprint(Spaces::SCRATCH),
        };
        // A store is an event by itself.
        if ordering.is_ordered && matches!(access, Access::Load { .. }) {
            let symbol = Symbol::named("ordered scratch load").with(bytes.into());
            let address = self.address_of(&scratch);
            self.ordered_load(symbol.with(scratch.policy), vec![address], true);
        }
        self.emit(Step::Scratch(Box::new(scratch)));
        Ok(())
    }

    /// What `saddr` and `vaddr` add to the address.
    fn lane_offsets(&mut self, bytes: u16, offset: i32) -> Decoded<SmallVec<[Source; 2]>> {
        let (instr, generation) = (self.instr(), self.subtarget.generation());
        let (mut saddr, mut vaddr) = (self.named(OpName::Saddr)?, self.named(OpName::Vaddr)?);
        let signed_from = match instr.is(OpFlags::FLAT) {
            true => Generation::Gfx12,
            false => Generation::Gfx9,
        };
        // Their sum must not wrap back into scratch memory.
        for (base, outside) in [(&mut saddr, 1 << 30), (&mut vaddr, 1 << 31)] {
            if let Some(value @ (Source::Reg(_) | Source::Const { .. })) = *base
                && generation < signed_from
            {
                *base = Some(self.dword(IntOp::IfNegative(outside), &[value]));
            }
        }
        if let (Some(scalar), Some(vector), Generation::Gfx11) = (saddr, vaddr, generation) {
            let rest = [scalar, constant(32, offset as u64)];
            let rest = self.dword(IntOp::Basic(Basic::Add), &rest);
            vaddr = Some(self.dword(IntOp::IfLowBitsCarry(1 << 31), &[vector, rest]));
        }
        if self.subtarget.has(Features::GFX1250_INSTS)
            && instr.imm(OpName::Cpol).unwrap_or(0) & SCALE_OFFSET != 0
        {
            let size = constant(32, bytes.into());
            vaddr = vaddr.map(|index| self.dword(IntOp::Basic(Basic::Mul), &[index, size]));
        }
        Ok([saddr, vaddr].into_iter().flatten().collect())
    }

    fn address_of(&mut self, scratch: &Scratch) -> Source {
        let shift = constant(32, self.subtarget.wave_size().ilog2().into());
        let per_lane = (scratch.wave_offset)
            .map(|offset| self.dword(IntOp::Basic(Basic::LShr), &[offset, shift]));
        let parts = scratch.lane_offsets.iter().copied().chain(per_lane);
        parts.fold(constant(32, scratch.offset as u64), |sum, part| {
            self.dword(IntOp::Basic(Basic::Add), &[sum, part])
        })
    }
}
