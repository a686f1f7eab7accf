//! Spill pseudos, scratch accesses and loads. Other memory instructions are events.
//!
//! A spill slot is a register here: a save is a move into it, and a restore a move out. A scratch access keeps its
//! address in parts, so that it can later be told whether it lies in the frame. Any other plain load is some
//! function of its operands and of the events before it.

use laneproof_mir::{Features, FrameIndex, OpFlags, OpName, Opcode, Operand, PhysReg, op};
use smallvec::SmallVec;

use super::events::Eventful;
use super::family::{self, Family, Plan};
use super::operands::{constant, units};
use super::{Decoded, Decoder};
use crate::program::{Access, Lanes, Meaning, Place, Scratch, Source, Step};

/// The most bytes per lane that the pseudos of one slot may span.
const MAX_SLOT_BYTES: i64 = 1 << 15;

#[derive(Clone, Copy)]
pub(super) enum Memory {
    Spill {
        is_save: bool,
        is_vector: bool,
        is_whole_wave: bool,
    },
    /// A flat scratch instruction, or a buffer instruction that may be one.
    Scratch(Shape),
    /// Moves the registers of a block of 32 that M0 picks.
    Block,
    Load,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    bytes: u16,
    signed: bool,
}

/// The part of a slot that the function's pseudos touch.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    place: Place,
    /// In bytes.
    start: i64,
}

pub(super) fn classify(opcode: Opcode, stem: &str) -> Option<Memory> {
    if let Some(rest) = stem.strip_prefix("SI_SPILL_") {
        let (is_save, is_vector) = (rest.ends_with("SAVE"), !rest.starts_with('S'));
        return Some(Memory::Spill {
            is_save,
            is_vector,
            is_whole_wave: rest.starts_with("WWM"),
        });
    }
    let words: Vec<&str> = stem.split('_').collect();
    if let ["SCRATCH" | "BUFFER", "LOAD" | "STORE", size, ref rest @ ..] = words[..]
        && rest
            .iter()
            .all(|word| ["D16", "HI", "SADDR", "ST", "SVS", "OFFEN", "OFFSET"].contains(word))
    {
        let bytes = match size {
            "BLOCK" => return Some(Memory::Block),
            "BYTE" | "UBYTE" | "SBYTE" => Some(1),
            "SHORT" | "USHORT" | "SSHORT" => Some(2),
            "DWORD" => Some(4),
            _ => size
                .strip_prefix("DWORDX")
                .and_then(|count| count.parse::<u16>().ok())
                .map(|count| 4 * count),
        };
        if let Some(bytes) = bytes {
            return Some(Memory::Scratch(Shape {
                bytes,
                signed: matches!(size, "SBYTE" | "SSHORT"),
            }));
        }
    }
    // Sampling takes derivatives across lanes, and a transposing load hands values to other lanes.
    let crosses_lanes = opcode.is(OpFlags::WQM | OpFlags::CONVERGENT)
        || words.iter().any(|word| word.starts_with("TR"));
    let has_effects =
        opcode.is(OpFlags::MAY_STORE | OpFlags::SIDE_EFFECTS) || !opcode.implicit_defs().is_empty();
    (opcode.is(OpFlags::MAY_LOAD) && opcode.def_count() == 1 && !has_effects && !crosses_lanes)
        .then_some(Memory::Load)
}

/// Whether a vector load is known to give lanes with equal operands equal values. A flat address may be private, a
/// buffer descriptor may add the lane's number as the ADDTID forms do, and a parameter load deals values over a quad.
fn is_alike_in_all_lanes(stem: &str) -> bool {
    (stem.starts_with("GLOBAL_LOAD") || stem.starts_with("DS_READ")) && !stem.contains("ADDTID")
}

/// Which half a D16 instruction moves, if it moves one.
pub(super) fn d16_half(stem: &str) -> Option<u16> {
    let is_narrow = ["BYTE", "SHORT", "8_D16", "16_D16"]
        .iter()
        .any(|size| stem.contains(size));
    (is_narrow && stem.contains("_D16")).then(|| stem.contains("_D16_HI").into())
}

/// Which half a load fills, if that is all that it writes. A TFE form also writes a status dword.
fn loaded_half(stem: &str) -> Option<u16> {
    d16_half(stem).filter(|_| !stem.contains("_TFE"))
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
            if let Family::Memory(Memory::Spill { is_vector, .. }) =
                family::plan(instr.opcode, self.subtarget).family
            {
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
            Memory::Spill {
                is_save,
                is_vector,
                is_whole_wave,
            } => {
                let (index, offset, bytes) = self.spilled(is_vector)?;
                let slot = self
                    .slots
                    .get(&(index, is_vector))
                    .ok_or_else(|| self.unsupported("no slot"))?;
                let slot = slot
                    .place
                    .slice(((offset - slot.start) / 2) as u16, (bytes / 2) as u16);
                self.lanes = if is_whole_wave {
                    Lanes::All
                } else {
                    Lanes::Active
                };
                if is_save {
                    return self.move_operand(slot, 0);
                }
                let to = self.def(0)?;
                self.assign(to, Source::Reg(slot));
                Ok(())
            }
            Memory::Scratch(shape) if self.reaches_scratch() => self.scratch(plan, shape),
            Memory::Block => self.block_access(plan),
            _ if instr.is(OpFlags::MAY_STORE) => self.event(plan, Eventful::Effect),
            _ => self.load(plan),
        }
    }

    fn reaches_scratch(&self) -> bool {
        let (instr, own) = (self.instr(), self.function.info.scratch_rsrc_reg);
        instr.is(OpFlags::FLAT)
            || instr
                .reg(OpName::Srsrc)
                .is_some_and(|resource| resource.reg.phys() == Some(own))
    }

    fn named(&mut self, name: OpName) -> Decoded<Option<Source>> {
        self.instr()
            .opcode
            .operand_index(name)
            .map(|index| self.source(index, 2))
            .transpose()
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
        let field = |name| instr.imm(name).unwrap_or(0);
        let scratch = Scratch {
            access,
            bytes,
            wave_offset: wave_offset.map(|offset| self.uniform(offset)),
            lane_offsets: [self.named(OpName::Saddr)?, self.named(OpName::Vaddr)?]
                .into_iter()
                .flatten()
                .collect(),
            offset: (field(OpName::Offset) as i32).wrapping_add(extra),
            descriptor,
            policy: field(OpName::Cpol) as u64 | (field(OpName::Swz) as u64) << 32,
        };
        self.emit(Step::Scratch(Box::new(scratch)));
        Ok(())
    }

    /// FLAT_SCR, unless the hardware sets it.
    pub(super) fn flat_scratch_register(&self) -> Option<PhysReg> {
        (!self.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)).then_some(PhysReg::FLAT_SCR)
    }

    fn scratch(&mut self, plan: &Plan, Shape { bytes, signed }: Shape) -> Decoded {
        let access = match self.instr().is(OpFlags::MAY_STORE) {
            true if bytes <= 2 => Access::Store(self.half(0, d16_half(&plan.stem) == Some(1))?),
            true => Access::Store(self.source(0, bytes / 2)?),
            false if d16_half(&plan.stem).is_some() => Access::Load {
                to: self.load_target(plan)?,
                signed,
            },
            false => Access::Load {
                to: self.def_as(0, (bytes / 2).max(2), true)?,
                signed,
            },
        };
        self.access(access, bytes, 0)
    }

    /// The place that a load fills. The other half of a D16 load's register comes from its tied input.
    fn load_target(&mut self, plan: &Plan) -> Decoded<Place> {
        let opcode = self.instr().opcode;
        match (loaded_half(&plan.stem), tied_input(opcode)) {
            (Some(half), Some(tied)) => {
                let (whole, kept) = (self.def_as(0, 2, true)?, self.half(tied, half == 0)?);
                self.deferred.insert(0, (whole.slice(1 - half, 1), kept));
                Ok(whole.slice(half, 1))
            }
            (Some(_), None) => self.def_as(0, 1, true),
            (None, _) => {
                let units = self.def(0)?.units();
                self.def_as(0, units, !opcode.is(OpFlags::SMRD | OpFlags::SALU))
            }
        }
    }

    fn block_access(&mut self, plan: &Plan) -> Decoded {
        let (instr, m0) = (self.instr(), PhysReg::M0);
        let mut earlier = self.function[self.at.block].instrs[..self.at.index].iter();
        let setter = earlier.rfind(|instr| {
            instr.is(OpFlags::CALL)
                || instr
                    .defs()
                    .any(|def| def.reg.phys().is_some_and(|reg| reg.overlaps(m0)))
        });
        let Some(mask) = setter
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

    fn load(&mut self, plan: &Plan) -> Decoded {
        let instr = self.instr();
        let kept = loaded_half(&plan.stem).and(tied_input(instr.opcode));
        let (symbol, values) = self.explicit_values(plan, kept)?;
        let to = self.load_target(plan)?;
        let mut args = SmallVec::new();
        for value in values.into_iter().chain(self.implicit_values()) {
            let value = if self.is_vector(to) {
                value
            } else {
                self.uniform(value)
            };
            for start in (0..units(value)).step_by(4) {
                args.push(self.slice(value, start, (units(value) - start).min(4)));
            }
        }
        if self.is_vector(to) && !is_alike_in_all_lanes(&plan.stem) {
            args.push(Source::LaneId);
        }
        self.emit(Step::Load {
            to,
            lanes: self.lanes,
            symbol,
            args,
            is_dereferenceable: false,
        });
        Ok(())
    }
}
