//! Loads, stores and atomic operations, from the operands of their instructions.

use laneproof_mir::{
    Features, Generation, Instr, MemoryAccess, MemoryEffect, OpName, Operand, PhysReg, Segment,
};

use super::memory::{FLAT_SCRATCH_BASE, LDS_APERTURE, SCRATCH_APERTURE, Space};
use super::registers::lanes_of;
use super::setup::is_wave_flat_scratch;
use super::wave::Wave;
use super::{Done, Halt};
use crate::program::Place;
use crate::semantics::{ones, signed};

/// The bit of gfx1250's cache policy that multiplies an index by the size of the access.
const SCALE_OFFSET: i64 = 1 << 11;

fn unsupported<T>(instr: &Instr) -> Done<T> {
    Err(Halt::Unsupported(instr.opcode.stem().to_owned()))
}

/// What an atomic operation of this name makes of the old value.
fn updated(name: &str, width: u8, old: u64, [data, other]: [u64; 2]) -> Option<u64> {
    let is_signed = name
        .split('_')
        .any(|word| matches!(word, "I32" | "I64" | "SMIN" | "SMAX"));
    let is_less = if is_signed {
        signed(data, width) < signed(old, width)
    } else {
        data < old
    };
    if name
        .split('_')
        .any(|word| matches!(word, "F32" | "F64" | "PK"))
    {
        return None;
    }
    Some(
        match name
            .split('_')
            .find(|word| !matches!(*word, "GLOBAL" | "FLAT" | "BUFFER" | "DS" | "ATOMIC"))?
        {
            "ADD" => old.wrapping_add(data),
            "SUB" => old.wrapping_sub(data),
            "AND" => old & data,
            "OR" => old | data,
            "XOR" => old ^ data,
            "SWAP" | "WRXCHG" => data,
            "MIN" | "SMIN" | "UMIN" => {
                if is_less {
                    data
                } else {
                    old
                }
            }
            "MAX" | "SMAX" | "UMAX" => {
                if is_less {
                    old
                } else {
                    data
                }
            }
            "CMPSWAP" | "CMPSTORE" => {
                if old == other {
                    data
                } else {
                    old
                }
            }
            "CMPST" => {
                if old == data {
                    other
                } else {
                    old
                }
            }
            _ => return None,
        },
    )
}

impl Wave<'_> {
    /// An operand's value, or 0 if the instruction has none of that name.
    fn field(&mut self, instr: &Instr, name: OpName, lane: usize) -> u64 {
        instr
            .operand(name)
            .map_or(0, |operand| self.operand(operand, lane))
    }

    fn scratch(&mut self, lane: usize, address: u64) -> Done<(Space, u64)> {
        let subtarget = &self.routine.function.subtarget;
        let is_set_by_code = self.has_frames && !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH);
        if is_set_by_code
            && !is_wave_flat_scratch(
                self.registers.get(PhysReg::FLAT_SCR.into(), 0),
                subtarget.generation(),
            )
        {
            return Err(Halt::Fault(
                "finds FLAT_SCR not set to the wave's scratch memory".to_owned(),
            ));
        }
        Ok((Space::Scratch(lane), address & ones(32)))
    }

    /// The only descriptor is that of scratch memory.
    fn buffer(&mut self, instr: &Instr, lane: usize, offset: u64) -> Done<(Space, u64)> {
        let Some(descriptor) = instr
            .operand(OpName::Srsrc)
            .and_then(|operand| self.place(operand))
        else {
            return unsupported(instr);
        };
        if !self.is_descriptor(descriptor) {
            return Err(Halt::Fault(
                "finds no descriptor of the wave's scratch memory".to_owned(),
            ));
        }
        // Beside a frame index, the stack pointer only stands in for the frame's base.
        let is_object = matches!(instr.operand(OpName::Vaddr), Some(Operand::FrameIndex(_)));
        let of_wave = if is_object {
            0
        } else {
            self.field(instr, OpName::Soffset, 0) & ones(32)
        };
        let wave_size = u64::from(self.registers.locations.wave_size());
        if of_wave % (4 * wave_size) != 0 {
            return Err(Halt::Fault(
                "has an offset that leads to another lane's memory".to_owned(),
            ));
        }
        Ok((
            Space::Scratch(lane),
            (of_wave / wave_size).wrapping_add(offset) & ones(32),
        ))
    }

    fn address(
        &mut self,
        instr: &Instr,
        segment: Segment,
        bytes: u64,
        lane: usize,
    ) -> Done<(Space, u64)> {
        let subtarget = &self.routine.function.subtarget;
        let is_gfx1250 = subtarget.has(Features::GFX1250_INSTS);
        let scale = if is_gfx1250 && instr.imm(OpName::Cpol).unwrap_or(0) & SCALE_OFFSET != 0 {
            bytes
        } else {
            1
        };
        let [offset, base, mut index] = [OpName::Offset, OpName::Saddr, OpName::Vaddr]
            .map(|name| self.field(instr, name, lane));
        if is_gfx1250 && instr.operand(OpName::Saddr).is_some() {
            index = signed(index, 32) as u64;
        }
        let sum = base
            .wrapping_add(index.wrapping_mul(scale))
            .wrapping_add(offset);
        let aperture = (sum >> 32) as u32;
        match segment {
            Segment::Flat if aperture == LDS_APERTURE => Ok((Space::Lds, sum & ones(32))),
            Segment::Flat if is_gfx1250 && sum & !ones(58) == FLAT_SCRATCH_BASE => {
                self.scratch((sum >> 52 & 63) as usize, sum)
            }
            Segment::Flat if aperture == SCRATCH_APERTURE => self.scratch(lane, sum),
            Segment::Global | Segment::Flat => Ok((Space::Global, sum)),
            Segment::Scratch => self.scratch(lane, sum),
            Segment::Buffer => self.buffer(instr, lane, sum),
            Segment::Lds => Ok((
                Space::Lds,
                self.field(instr, OpName::Addr, lane).wrapping_add(offset) & ones(32),
            )),
            Segment::Scalar if instr.opcode.stem().starts_with("S_LOAD") => {
                let unit = if subtarget.generation() < Generation::Gfx8 {
                    4
                } else {
                    1
                };
                let (base, index) = (
                    self.field(instr, OpName::Sbase, 0),
                    self.field(instr, OpName::Soffset, 0),
                );
                let address = base
                    .wrapping_add(index * scale)
                    .wrapping_add(offset.wrapping_mul(unit));
                Ok((Space::Global, address & !(bytes.min(4) - 1)))
            }
            _ => unsupported(instr),
        }
    }

    fn data(&mut self, instr: &Instr, names: &[OpName], lane: usize) -> Vec<u8> {
        let places: Vec<_> = names
            .iter()
            .filter_map(|&name| self.place(instr.operand(name)?))
            .collect();
        places
            .into_iter()
            .flat_map(|place| self.registers.bytes(place, lane))
            .collect()
    }

    /// Puts what a load has read in its register.
    fn deliver(
        &mut self,
        instr: &Instr,
        access: MemoryAccess,
        to: Place,
        lane: usize,
        mut bytes: Vec<u8>,
    ) {
        let is_negative = access.is_signed && bytes.last().is_some_and(|byte| byte >> 7 == 1);
        bytes.resize(
            2 * usize::from(to.units()),
            if is_negative { 0xff } else { 0 },
        );
        let Some(half) = access.half else {
            return self.registers.set_bytes(to, lane, &bytes);
        };
        let (whole, half) = match to.units() {
            1 => (Place::from(to.loc()), u16::from(to.is_high_half())),
            _ => (to, half),
        };
        let old = [OpName::VdstIn, OpName::VdataIn]
            .into_iter()
            .find_map(|name| self.place(instr.operand(name)?));
        let kept = self.registers.get(old.unwrap_or(whole), lane);
        let keeps = self.routine.function.subtarget.d16_loads_keep_other_half();
        self.registers
            .set(whole, lane, if keeps { kept } else { 0 });
        self.registers.set_bytes(whole.slice(half, 1), lane, &bytes);
    }

    /// The instructions of LDS that have two addresses.
    fn access_twice(&mut self, instr: &Instr, result: Option<Place>, lane: usize) -> Done {
        let stem = instr.opcode.stem();
        let size = if stem.contains("_B64") { 8 } else { 4 };
        let (base, step) = (
            self.field(instr, OpName::Addr, lane),
            if stem.contains("ST64") {
                64 * size
            } else {
                size
            },
        );
        let addresses = [OpName::Offset0, OpName::Offset1]
            .map(|name| (base + step as u64 * self.field(instr, name, lane)) & ones(32));
        let mut bytes = self.data(instr, &[OpName::Data0, OpName::Data1], lane);
        bytes.resize(2 * size, 0);
        for (address, part) in addresses.into_iter().zip(bytes.chunks_mut(size)) {
            match result {
                Some(_) => self.memory.read(Space::Lds, address, part)?,
                None => self.memory.write(Space::Lds, address, part)?,
            }
        }
        result
            .into_iter()
            .for_each(|to| self.registers.set_bytes(to, lane, &bytes));
        Ok(())
    }

    fn update(
        &mut self,
        instr: &Instr,
        segment: Segment,
        result: Option<Place>,
        lane: usize,
    ) -> Done {
        let (stem, data) = (
            instr.opcode.stem(),
            self.data(instr, &[OpName::Vdata, OpName::Data0, OpName::Data1], lane),
        );
        let size = data.len() / if stem.contains("CMP") { 2 } else { 1 };
        if !matches!(size, 4 | 8) {
            return unsupported(instr);
        }
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .take(size)
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let ((space, address), mut old) = (
            self.address(instr, segment, size as u64, lane)?,
            vec![0; size],
        );
        self.memory.read(space, address, &mut old)?;
        let Some(new) = updated(
            stem,
            8 * size as u8,
            number(&old),
            [number(&data), number(&data[size..])],
        ) else {
            return unsupported(instr);
        };
        result
            .into_iter()
            .for_each(|to| self.registers.set_bytes(to, lane, &old));
        self.memory
            .write(space, address, &new.to_le_bytes()[..size])
    }

    pub(super) fn access(&mut self, instr: &Instr) -> Done {
        // Without a register, it can only be an operation on the caches.
        let has_registers = instr
            .explicit_operands()
            .iter()
            .any(|operand| operand.as_reg().is_some());
        let Some(access) = instr.opcode.facts().access.filter(|_| has_registers) else {
            return Ok(());
        };
        let result = instr
            .operands
            .first()
            .filter(|_| instr.opcode.def_count() > 0)
            .and_then(|def| self.place(def));
        for lane in lanes_of(if access.segment == Segment::Scalar {
            1
        } else {
            self.registers.exec()
        }) {
            let whole = result
                .filter(|_| access.segment == Segment::Scalar)
                .map(|to| 2 * to.units());
            match (
                access.effect,
                access.bytes.or(whole).map(usize::from),
                result,
            ) {
                (MemoryEffect::Update, ..) => self.update(instr, access.segment, result, lane)?,
                _ if instr.operand(OpName::Offset1).is_some() => {
                    self.access_twice(instr, result, lane)?
                }
                (MemoryEffect::Load, Some(size), Some(to)) => {
                    let ((space, address), mut bytes) = (
                        self.address(instr, access.segment, size as u64, lane)?,
                        vec![0; size],
                    );
                    self.memory.read(space, address, &mut bytes)?;
                    self.deliver(instr, access, to, lane, bytes);
                }
                (MemoryEffect::Store, Some(size), None) => {
                    let data = self.data(instr, &[OpName::Vdata, OpName::Data0], lane);
                    let start = if access.half == Some(1) && data.len() > 2 {
                        2
                    } else {
                        0
                    };
                    let ((space, address), Some(bytes)) = (
                        self.address(instr, access.segment, size as u64, lane)?,
                        data.get(start..start + size),
                    ) else {
                        return unsupported(instr);
                    };
                    self.memory.write(space, address, bytes)?;
                }
                _ => return unsupported(instr),
            }
        }
        Ok(())
    }
}
