//! Moves the active lanes of vector registers to and from the frame, through MUBUF or flat scratch.

use laneproof_mir::{
    Bank, Features, FrameIndex, Generation, OpName, Opcode, Operand, PhysReg, Subtarget, op,
};

use super::{Emitter, Location};
use crate::spill::SpillPath;
use crate::{Error, Resource};

/// Which way data moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Store,
    Load,
}

/// A byte of a stack object.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub object: FrameIndex,
    pub offset: i64,
}

impl From<FrameIndex> for Cell {
    fn from(object: FrameIndex) -> Cell {
        Cell { object, offset: 0 }
    }
}

/// The operands that add up to the address of an access's first piece.
#[derive(Clone, Copy)]
struct Address {
    sgpr: Option<PhysReg>,
    vgpr: Option<PhysReg>,
    offset: i64,
}

/// The largest immediate offset of a stack access. Negative ones are never used, since several parts mishandle them.
pub(crate) fn max_offset(subtarget: &Subtarget) -> i64 {
    match subtarget.uses_flat_scratch() {
        true => *subtarget.scratch_offset_range().end(),
        false => *subtarget.buffer_offset_range().end(),
    }
}

/// The opcodes that take an SGPR, a VGPR or no address register, for each width of piece.
macro_rules! flat_opcodes {
    ($($sgpr:ident $vgpr:ident $none:ident,)*) => { [$([op::$sgpr, op::$vgpr, op::$none]),*] };
}

const FLAT_STORES: [[Opcode; 3]; 6] = flat_opcodes! {
    SCRATCH_STORE_SHORT_SADDR_t16 SCRATCH_STORE_SHORT_t16 SCRATCH_STORE_SHORT_ST_t16,
    SCRATCH_STORE_DWORD_SADDR SCRATCH_STORE_DWORD SCRATCH_STORE_DWORD_ST,
    SCRATCH_STORE_DWORDX2_SADDR SCRATCH_STORE_DWORDX2 SCRATCH_STORE_DWORDX2_ST,
    SCRATCH_STORE_DWORDX3_SADDR SCRATCH_STORE_DWORDX3 SCRATCH_STORE_DWORDX3_ST,
    SCRATCH_STORE_DWORDX4_SADDR SCRATCH_STORE_DWORDX4 SCRATCH_STORE_DWORDX4_ST,
    SCRATCH_STORE_BLOCK_SADDR SCRATCH_STORE_BLOCK SCRATCH_STORE_BLOCK_ST,
};

const FLAT_LOADS: [[Opcode; 3]; 6] = flat_opcodes! {
    SCRATCH_LOAD_SHORT_D16_SADDR_t16 SCRATCH_LOAD_SHORT_D16_t16 SCRATCH_LOAD_SHORT_D16_ST_t16,
    SCRATCH_LOAD_DWORD_SADDR SCRATCH_LOAD_DWORD SCRATCH_LOAD_DWORD_ST,
    SCRATCH_LOAD_DWORDX2_SADDR SCRATCH_LOAD_DWORDX2 SCRATCH_LOAD_DWORDX2_ST,
    SCRATCH_LOAD_DWORDX3_SADDR SCRATCH_LOAD_DWORDX3 SCRATCH_LOAD_DWORDX3_ST,
    SCRATCH_LOAD_DWORDX4_SADDR SCRATCH_LOAD_DWORDX4 SCRATCH_LOAD_DWORDX4_ST,
    SCRATCH_LOAD_BLOCK_SADDR SCRATCH_LOAD_BLOCK SCRATCH_LOAD_BLOCK_ST,
};

const WIDENING_LOADS: [[Opcode; 3]; 1] = flat_opcodes! {
    SCRATCH_LOAD_USHORT_SADDR SCRATCH_LOAD_USHORT SCRATCH_LOAD_USHORT_ST,
};

const ADDRESS: &str = "to hold a scratch address";

impl Emitter<'_> {
    /// Whether a stack access can do without an address register.
    pub(crate) fn has_absolute_addresses(&self) -> bool {
        let subtarget = &self.subtarget;
        !subtarget.uses_flat_scratch()
            || subtarget.has(Features::GFX940_INSTS)
            || subtarget.has(Features::GFX10_3_INSTS)
            || subtarget.generation() >= Generation::Gfx11
    }

    /// Moves `data`, from 16 bits to 32 dwords, to or from `cell`.
    pub(crate) fn access(
        &mut self,
        direction: Direction,
        data: PhysReg,
        cell: Cell,
    ) -> Result<(), Error> {
        self.transfer(direction, data, cell, None)
    }

    /// Loads `data`, whose old value is needed in no active lane, so that it may hold its own address.
    pub(crate) fn load_over(&mut self, data: PhysReg, cell: Cell) -> Result<(), Error> {
        let own = (data.bank() == Bank::Vgpr && data.size() == 2).then_some(data);
        self.transfer(Direction::Load, data, cell, own)
    }

    /// Moves those VGPRs of the 32 in `block` whose bit is set in M0.
    pub(crate) fn access_block(
        &mut self,
        direction: Direction,
        block: PhysReg,
        cell: Cell,
    ) -> Result<(), Error> {
        self.with_address(cell, 0, None, |emitter, address| {
            emitter.piece(direction, block, cell, address, 0);
            Ok(())
        })
    }

    fn transfer(
        &mut self,
        direction: Direction,
        data: PhysReg,
        cell: Cell,
        own: Option<PhysReg>,
    ) -> Result<(), Error> {
        let flat = self.subtarget.uses_flat_scratch();
        if data.size() == 1 {
            if !flat || !self.subtarget.has(Features::TRUE16) || data.bank() != Bank::Vgpr {
                let what = "16-bit spills without true16 flat scratch instructions";
                return Err(Error::Unsupported(what.to_owned()));
            }
            self.hit(SpillPath::Vector16Bit);
            if self.needs_whole_vgpr(direction, data) {
                return self.load_half(data, cell);
            }
        }
        self.hit(if flat {
            SpillPath::VectorFlat
        } else {
            SpillPath::VectorMubuf
        });
        let indirect = data.bank() == Bank::Agpr && !self.subtarget.has(Features::GFX90A_INSTS);
        let width = if flat && !indirect { 4 } else { 1 };
        let count = data.dword_count();
        let last = 4 * i64::from((count - 1) / width * width);
        let pieces = (0..count).step_by(width as usize).map(move |first| {
            let piece = match data.size() {
                1 => data,
                _ => PhysReg::tuple(data.bank(), data.index() + first, width.min(count - first)),
            };
            (piece, 4 * i64::from(first))
        });
        if !indirect {
            if data.bank() == Bank::Agpr {
                self.hit(SpillPath::AgprDirect);
            }
            return self.with_address(cell, last, own, |emitter, address| {
                pieces.for_each(|(piece, at)| emitter.piece(direction, piece, cell, address, at));
                Ok(())
            });
        }
        self.hit(SpillPath::AgprThroughVgpr);
        self.with_vgpr("to pass an AGPR through", |emitter, vgpr| {
            emitter.with_address(cell, last, None, |emitter, address| {
                for (agpr, at) in pieces {
                    if direction == Direction::Store {
                        emitter.unary(op::V_ACCVGPR_READ_B32_e64, vgpr, agpr);
                    }
                    emitter.piece(direction, vgpr, cell, address, at);
                    if direction == Direction::Load {
                        emitter.unary(op::V_ACCVGPR_WRITE_B32_e64, agpr, vgpr);
                    }
                    emitter.kill(vgpr);
                }
                Ok(())
            })
        })
    }

    /// With SRAM ECC, a D16 load would clear the other half of its register.
    fn needs_whole_vgpr(&self, direction: Direction, data: PhysReg) -> bool {
        direction == Direction::Load
            && data.size() == 1
            && !self.subtarget.d16_loads_keep_other_half()
    }

    /// Loads 16 bits by way of a free VGPR.
    fn load_half(&mut self, data: PhysReg, cell: Cell) -> Result<(), Error> {
        self.hit(SpillPath::VectorFlat);
        self.with_vgpr("to load 16 bits through", |emitter, vgpr| {
            emitter.with_address(cell, 0, Some(vgpr), |emitter, address| {
                emitter.piece(Direction::Load, vgpr.lo16(), cell, address, 0);
                Ok(())
            })?;
            let copy = emitter.build(op::V_MOV_B16_t16_e64).def(data);
            emitter.push(copy.set(OpName::Src0, vgpr.lo16()));
            Ok(())
        })
    }

    /// Emits the one instruction that moves `data`, `at` bytes after the access's first piece.
    fn piece(
        &mut self,
        direction: Direction,
        data: PhysReg,
        cell: Cell,
        address: Address,
        at: i64,
    ) {
        let flat = self.subtarget.uses_flat_scratch();
        let widens = self.needs_whole_vgpr(direction, data);
        let opcode = if flat {
            let width = (data.size() as usize / 2).min(FLAT_LOADS.len() - 1);
            let forms = match direction {
                Direction::Store => FLAT_STORES[width],
                Direction::Load if widens => WIDENING_LOADS[0],
                Direction::Load => FLAT_LOADS[width],
            };
            match (address.sgpr, address.vgpr) {
                (Some(_), _) => forms[0],
                (None, Some(_)) => forms[1],
                (None, None) => forms[2],
            }
        } else {
            match (direction, address.vgpr.is_some()) {
                (Direction::Store, false) => op::BUFFER_STORE_DWORD_OFFSET,
                (Direction::Store, true) => op::BUFFER_STORE_DWORD_OFFEN,
                (Direction::Load, false) => op::BUFFER_LOAD_DWORD_OFFSET,
                (Direction::Load, true) => op::BUFFER_LOAD_DWORD_OFFEN,
            }
        };
        let operand = |reg: Option<PhysReg>| reg.map_or(Operand::Imm(0), Operand::from);
        let instr = self
            .build(opcode)
            .arg(if widens {
                PhysReg::vgpr(data.index())
            } else {
                data
            })
            .set(OpName::Vaddr, operand(address.vgpr))
            .set(
                if flat { OpName::Saddr } else { OpName::Soffset },
                operand(address.sgpr),
            )
            .set(OpName::Srsrc, self.function.info.scratch_rsrc_reg)
            .set(OpName::Offset, address.offset + at);
        self.push(instr.memory(memory_operand(
            direction,
            data,
            cell.object,
            cell.offset + at,
        )));
    }

    fn is_near(&self, location: Location, last: i64) -> bool {
        (location.base.is_some() || self.has_absolute_addresses())
            && location.offset >= 0
            && location.offset + last <= max_offset(&self.subtarget)
    }

    /// Runs `body` with an address for `cell` to which an immediate of up to `last` can be added.
    fn with_address(
        &mut self,
        cell: Cell,
        last: i64,
        own: Option<PhysReg>,
        body: impl FnOnce(&mut Self, Address) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let location = self.locate(cell.object)?.plus(cell.offset);
        let Location { base, offset } = location;
        if self.is_near(location, last) {
            return body(
                self,
                Address {
                    sgpr: base,
                    vgpr: None,
                    offset,
                },
            );
        }
        let scalar_is_plain = base.is_none() || !self.scc_needed;
        if scalar_is_plain && let Some(sgpr) = self.take_sgprs(1) {
            self.hit(SpillPath::FarInSgpr);
            return self.lend(sgpr, |emitter, sgpr| {
                emitter.through_sgpr(sgpr, location, body)
            });
        }
        if let Some(vgpr) = own {
            self.hit(SpillPath::FarInDestination);
            return self.through_vgpr(vgpr, location, body);
        }
        if let Some(vgpr) = self.take_vgpr() {
            self.hit(SpillPath::FarInVgpr);
            return self.lend(vgpr, |emitter, vgpr| {
                emitter.through_vgpr(vgpr, location, body)
            });
        }
        let is_near = |slot: &Cell| {
            self.locate(slot.object)
                .is_ok_and(|slot| self.is_near(slot, 0))
        };
        if (base.is_none() || self.scc_needed)
            && let Some(slot) = self.next_emergency_slot().filter(is_near)
            && let Some(victim) = self.choose_victim()
        {
            self.hit(SpillPath::FarInBorrowedVgpr);
            return self.with_victim(victim, slot, |emitter, vgpr| {
                emitter.through_vgpr(vgpr, location, body)
            });
        }
        if let Some(base) = base {
            self.hit(SpillPath::FarInBase);
            self.through_sgpr(base, location, body)?;
            self.scalar_add(base, base, -(offset & !3) * self.scale());
            return Ok(());
        }
        let m0 = self
            .take(PhysReg::M0)
            .ok_or_else(|| self.exhausted(Resource::Sgpr, ADDRESS))?;
        self.hit(SpillPath::AddressInM0);
        self.lend(m0, |emitter, m0| emitter.through_sgpr(m0, location, body))
    }

    fn through_sgpr(
        &mut self,
        sgpr: PhysReg,
        location: Location,
        body: impl FnOnce(&mut Self, Address) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // MUBUF's scalar offset can only step over whole dwords of the wave.
        let (dwords, rest) = (location.offset & !3, location.offset & 3);
        match location.base {
            Some(base) => self.scalar_add(sgpr, base, dwords * self.scale()),
            None => self.scalar_move(sgpr, dwords * self.scale()),
        }
        body(
            self,
            Address {
                sgpr: Some(sgpr),
                vgpr: None,
                offset: rest,
            },
        )
    }

    fn through_vgpr(
        &mut self,
        vgpr: PhysReg,
        location: Location,
        body: impl FnOnce(&mut Self, Address) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // MUBUF adds the base itself.
        let sgpr = location
            .base
            .filter(|_| !self.subtarget.uses_flat_scratch());
        let base = location.base.filter(|_| sgpr.is_none());
        self.vector_address(vgpr, Location { base, ..location });
        body(
            self,
            Address {
                sgpr,
                vgpr: Some(vgpr),
                offset: 0,
            },
        )
    }
}

fn memory_operand(direction: Direction, data: PhysReg, object: FrameIndex, offset: i64) -> String {
    let (verb, preposition) = match direction {
        Direction::Store => ("store", "into"),
        Direction::Load => ("load", "from"),
    };
    let displacement = match offset {
        0 => String::new(),
        ..0 => format!(" - {}", -offset),
        _ => format!(" + {offset}"),
    };
    let align = if data.size() > 2 { ", align 4" } else { "" };
    let bits = data.bits();
    format!("({verb} (s{bits}) {preposition} {object}{displacement}{align}, addrspace 5)")
}
