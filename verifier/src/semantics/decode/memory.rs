//! Spill pseudos and loads. Other memory instructions are events, unless they access scratch memory.
//!
//! A spill slot is a register here: a save is a move into it, and a restore a move out. A load that is no `transfer` is
//! some function of its operands and of the events before it. A volatile or atomic one is an event too.

use laneproof_mir::{
    Features, FrameIndex, LaneUse, MemoryEffect, OpFlags, OpName, Opcode, Segment, SpillKind,
    SpillPseudo, Traits,
};
use smallvec::SmallVec;

use super::claims::Ordering;
use super::events::Eventful;
use super::family::Plan;
use super::operands::constant;
use super::{Decoded, Decoder};
use crate::program::{Dest, EventKind, Lanes, Meaning, Place, Source, Step, Taint};
use crate::semantics::domain::Symbol;
use crate::semantics::integer::IntOp;

/// The most bytes per lane that the pseudos of one slot may span.
const MAX_SLOT_BYTES: i64 = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(super) enum Memory {
    Spill(SpillPseudo),
    /// A flat scratch instruction, or a buffer instruction that may be one.
    Scratch {
        bytes: u16,
        signed: bool,
    },
    /// Moves the registers of a block of 32 that M0 picks.
    Block,
    Load,
}

/// The part of a slot that the function's pseudos touch.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    place: Place,
    /// In bytes.
    start: i64,
}

impl Memory {
    pub(super) fn of(opcode: Opcode) -> Option<Self> {
        let facts = opcode.facts();
        let has_effects = opcode
            .is(OpFlags::MAY_STORE | OpFlags::SIDE_EFFECTS | OpFlags::CONVERGENT)
            || !opcode.implicit_defs().is_empty();
        let shape = facts
            .access
            .and_then(|access| Some((access.bytes?, access.is_signed)));
        match (facts.spill, shape) {
            (Some(spill), _) => Some(Self::Spill(spill)),
            _ if facts.traits.contains(Traits::BY_OFFSET | Traits::BLOCK) => Some(Self::Block),
            (_, Some((bytes, signed))) if opcode.has(Traits::BY_OFFSET) => {
                Some(Self::Scratch { bytes, signed })
            }
            _ if has_effects || matches!(facts.lanes, LaneUse::Quad | LaneUse::CrossLane) => None,
            _ => (opcode.is(OpFlags::MAY_LOAD) && opcode.def_count() == 1).then_some(Self::Load),
        }
    }
}

/// Whether a vector load is known to give lanes with equal operands equal values. A flat address may be private, a
/// buffer descriptor may add the lane's number as the ADDTID forms do, and a parameter load deals values over a quad.
fn is_alike_in_all_lanes(opcode: Opcode) -> bool {
    let access = opcode.facts().access;
    access.is_some_and(|access| {
        matches!(access.segment, Segment::Global | Segment::Lds)
            && access.effect == MemoryEffect::Load
    }) && !opcode.has(Traits::ADDS_LANE)
        && !opcode.is(OpFlags::LDSDIR)
}

/// The position of a load's operand that holds the old value of its result.
fn tied_input(opcode: Opcode) -> Option<usize> {
    opcode
        .operand_index(OpName::VdstIn)
        .or(opcode.operand_index(OpName::VdataIn))
}

impl Decoder<'_> {
    pub(super) fn allocate_slots(&mut self) -> Decoded {
        let mut spans = std::collections::BTreeMap::new();
        for (at, instr) in self
            .function
            .instrs()
            .filter(|(_, instr)| instr.is(OpFlags::SPILL))
        {
            self.at = at;
            if let Some(spill) = instr.opcode.spill() {
                let is_vector = spill.kind != SpillKind::Scalar;
                let (index, offset, bytes) = self.spilled(is_vector)?;
                let (start, end) = spans
                    .entry((index, is_vector))
                    .or_insert((offset & !3, offset));
                (*start, *end) = ((offset & !3).min(*start), (offset + bytes).max(*end));
                if *end - *start > MAX_SLOT_BYTES {
                    return Err(self.unsupported("an offset far from the slot's other accesses"));
                }
            }
        }
        for ((index, is_vector), (start, end)) in spans {
            let place =
                self.locations
                    .add(Meaning::Slot(index), ((end - start) / 2) as u16, is_vector);
            self.slots.insert((index, is_vector), Slot { place, start });
        }
        Ok(())
    }

    /// A spill pseudo's slot, and its offset and size in bytes.
    fn spilled(&self, is_vector: bool) -> Decoded<(FrameIndex, i64, i64)> {
        let index = self
            .operand(1)?
            .as_frame_index()
            .ok_or_else(|| self.unsupported("no frame index"))?;
        let offset = if is_vector { self.immediate(3)? } else { 0 };
        if offset % 2 != 0 || i32::try_from(offset).is_err() {
            return Err(self.unsupported(format_args!("the offset {offset}")));
        }
        Ok((
            index,
            offset,
            2 * i64::from(self.place(self.register(0)?)?.units()),
        ))
    }

    pub(super) fn memory(&mut self, plan: &Plan, kind: Memory) -> Decoded {
        let instr = self.instr();
        match kind {
            Memory::Spill(SpillPseudo { is_save, kind }) => {
                let is_vector = kind != SpillKind::Scalar;
                let (index, offset, bytes) = self.spilled(is_vector)?;
                let slot = self
                    .slots
                    .get(&(index, is_vector))
                    .ok_or_else(|| self.unsupported("no slot"))?;
                let slot = slot
                    .place
                    .slice(((offset - slot.start) / 2) as u16, (bytes / 2) as u16);
                self.lanes = if kind == SpillKind::WholeWave {
                    Lanes::All
                } else {
                    Lanes::Active
                };
                if is_save {
                    return self.move_operand(slot, 0);
                }
                let to = self.def(0)?;
                self.assign(to, Source::Reg(slot));
                // The cache may drop the data without writing it back.
                if instr
                    .memory
                    .as_deref()
                    .is_some_and(|text| text.contains("\"amdgpu-last-use\""))
                {
                    self.emit(Step::Deny(slot));
                }
                Ok(())
            }
            Memory::Scratch { bytes, signed } if self.reaches_scratch() => {
                self.scratch(bytes, signed)
            }
            Memory::Block => self.block_access(plan),
            _ if instr.is(OpFlags::MAY_STORE) => self.event(plan, Eventful::Effect),
            _ if self.transfers()? => Ok(()),
            _ => self.load(plan),
        }
    }

    /// Which half a D16 instruction moves, if that is all. A TFE load also writes a status dword.
    pub(super) fn d16_half(&self) -> Option<u16> {
        let opcode = self.instr().opcode;
        let has_status = opcode.has(Traits::TFE) && opcode.def_count() > 0;
        opcode.facts().access?.half.filter(|_| !has_status)
    }

    /// The place that a load fills.
    pub(super) fn load_target(&mut self) -> Decoded<Place> {
        let opcode = self.instr().opcode;
        match (self.d16_half(), tied_input(opcode)) {
            (Some(half), Some(tied)) => {
                let (whole, kept) = (self.def_as(0, 2, true)?, self.half(tied, half == 0)?);
                self.keep_other_half(whole.slice(1 - half, 1), kept);
                Ok(whole.slice(half, 1))
            }
            (Some(_), None) => {
                let (def, to) = (self.register(0)?, self.def_as(0, 1, true)?);
                if to == self.def(0)? && (def.reg.phys().is_some() || def.sub.is_some()) {
                    let other = Place::from(to.loc()).slice((!to.is_high_half()).into(), 1);
                    self.keep_other_half(other, Source::Reg(other));
                }
                Ok(to)
            }
            (None, _) => {
                let units = self.def(0)?.units();
                self.def_as(0, units, !opcode.is(OpFlags::SMRD | OpFlags::SALU))
            }
        }
    }

    /// With SRAM ECC on, a D16 load writes zeros to the other half. Unless the subtarget says, it may be on or off.
    fn keep_other_half(&mut self, other: Place, mut kept: Source) {
        if self
            .subtarget
            .has(Features::SRAMECC | Features::SRAMECC_SUPPORT)
        {
            kept = constant(16, 0);
        } else if !self.subtarget.d16_loads_keep_other_half() {
            let symbol = Symbol::named("SRAM ECC is on");
            let is_on = self.in_place(Source::Symbol { symbol, width: 32 });
            let (args, either) = (
                [Source::Bit(is_on), constant(16, 0), kept],
                self.temporary(1, true),
            );
            self.compute(IntOp::Select, &args, &[Dest::Reg(either)], Taint::Select);
            kept = Source::Reg(either);
        }
        self.deferred.insert(0, (other, kept));
    }

    /// The event of a volatile or atomic load, which also keeps other loads from passing it.
    pub(super) fn ordered_load(&mut self, symbol: Symbol, address: Vec<Source>, with_exec: bool) {
        let reads = self.observe(address, self.lanes, with_exec);
        self.emit_event(EventKind::Effect, symbol, reads, Vec::new());
    }

    fn load(&mut self, plan: &Plan) -> Decoded {
        let instr = self.instr();
        let kept = self.d16_half().and(tied_input(instr.opcode));
        let (symbol, mut values) = self.explicit_values(plan, kept)?;
        values.extend(self.implicit_values()?);
        let to = self.load_target()?;
        if Ordering::of(instr).is_ordered {
            self.ordered_load(symbol, values.clone(), self.is_vector(to));
        }
        let mut args = SmallVec::new();
        for value in values {
            let value = if self.is_vector(to) {
                value
            } else {
                self.uniform(value)
            };
            args.extend(self.in_pieces(value));
        }
        if self.is_vector(to) && !is_alike_in_all_lanes(instr.opcode) {
            args.push(Source::LaneId);
        }
        self.emit(Step::Load {
            to,
            lanes: self.lanes,
            symbol,
            args,
            footprint: self.footprint(self.spaces()),
        });
        Ok(())
    }
}
