//! The steps that name stack objects: spills, restores, addresses, loads and stores.

use laneproof_mir::{
    Bank, Features, FrameIndex, Generation, ObjectKind, OpName, Opcode, Operand, PhysReg, RegFlags,
    RegOperand, StackId, StackObject, Symbol, op,
};

use super::builder::Builder;
use super::frame::SP;
use super::registers::Want;
use super::setup::Form;
use super::vocabulary::Group;

/// A spill slot that a save has named. The save need not come first on every path.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    index: FrameIndex,
    bank: Bank,
    size: u32,
    restored: bool,
}

/// The operations that address arithmetic is made of, and that the lowering treats apart.
const ADDRESS_OPCODES: [Opcode; 14] = [
    op::S_MOV_B32,
    op::V_MOV_B32_e32,
    op::S_ADD_I32,
    op::S_ADD_U32,
    op::V_ADD_U32_e32,
    op::V_ADD_U32_e64,
    op::V_ADD_CO_U32_e32,
    op::V_ADD_CO_U32_e64,
    op::S_OR_B32,
    op::V_OR_B32_e32,
    op::S_AND_B32,
    op::S_MUL_I32,
    op::S_CSELECT_B32,
    op::V_CNDMASK_B32_e32,
];

impl Builder<'_> {
    fn new_slot(&mut self, bank: Bank, size: u32) -> FrameIndex {
        let bytes = u64::from(2 * size);
        let mut object = StackObject::new(ObjectKind::SpillSlot, bytes, bytes.min(4));
        if bank == Bank::Sgpr {
            object.stack_id = StackId::SgprSpill;
            self.function.info.has_spilled_sgprs = true;
        } else if self.stack.slots.iter().all(|slot| slot.bank == Bank::Sgpr) {
            // This is what lets a slot go to the other bank.
            self.function.info.has_spilled_vgprs = self.dice.chance(60);
        }
        self.function.frame.add(object)
    }

    /// Emits a spill pseudo. `family` is the part of its name that gives the bank.
    fn transfer(
        &mut self,
        family: &str,
        reg: RegOperand,
        slot: FrameIndex,
        saves: bool,
    ) -> Option<()> {
        let bits = 16 * self.function.operand_size(&reg);
        let (name, access) = if saves {
            ("SAVE", "store (s")
        } else {
            ("RESTORE", "load (s")
        };
        let opcode = Opcode::from_name(&format!("SI_SPILL_{family}{bits}_{name}"))?;
        let instr = self.build(opcode).arg(reg).arg(slot);
        if family == "S" {
            self.emit(instr.implicit(SP));
            // With no SGPR to hold EXEC the lowering inverts it, and cannot keep SCC.
            if self.stack.short_of_sgprs && self.setup.runs("prologepilog") {
                self.flags.retain(|&flag| flag != PhysReg::SCC);
            }
        } else {
            let (way, align) = (if saves { "into" } else { "from" }, (bits / 8).min(4));
            let memory = format!("({access}{bits}) {way} {slot}, align {align}, addrspace 5)");
            self.emit(instr.arg(SP).imm(0).memory(memory));
        }
        Some(())
    }

    fn family(&mut self, want: Want) -> &'static str {
        let either = self.subtarget.has_agprs() && self.setup.since(15) && want.size > 1;
        match want.bank {
            Bank::Sgpr => "S",
            _ if either && self.dice.chance(25) => "AV",
            Bank::Agpr => "A",
            _ => "V",
        }
    }

    pub(super) fn save(&mut self) -> Option<()> {
        let scalar = !self.setup.runs("prologepilog") && !self.dice.chance(10);
        let mut bank = if scalar { Bank::Sgpr } else { self.any_bank() };
        if bank == Bank::Sgpr && !self.setup.allows_sgpr_spills() {
            bank = Bank::Vgpr;
        }
        // Wide tuples are what fills a VGPR's lanes.
        let widths = [self.any_width(bank), self.any_width(bank)];
        let want = if scalar && widths[1].size > widths[0].size {
            widths[1]
        } else {
            widths[0]
        };
        (want.size > 1 || self.subtarget.uses_flat_scratch()).then_some(())?;
        if want.size > 2
            && bank == Bank::Sgpr
            && !self.setup.runs("prologepilog")
            && self.dice.chance(5)
        {
            // Nothing restores what this saves.
            let reg = self
                .find(want, |holder| holder.defined)?
                .with(RegFlags::UNDEF);
            let slot = self.new_slot(bank, want.size);
            return self.transfer("S", reg, slot, true);
        }
        let partial = self.dice.chance(if want.size > 2 { 50 } else { 0 });
        let partial = partial
            .then(|| self.find(want, |holder| holder.defined | holder.holes))
            .flatten();
        let reg = partial
            .map(|reg| self.used(reg))
            .or_else(|| self.plain(want))?;

        let alike = |slot: &Slot| (slot.bank, slot.size) == want.shape();
        let old = self
            .stack
            .slots
            .iter()
            .position(alike)
            .filter(|_| self.dice.chance(30));
        let position = old.unwrap_or_else(|| {
            let index = self.new_slot(bank, want.size);
            self.stack.slots.push(Slot {
                index,
                bank,
                size: want.size,
                restored: false,
            });
            self.stack.slots.len() - 1
        });
        self.stack.slots[position].restored = false;
        let family = self.family(want);
        self.transfer(family, reg, self.stack.slots[position].index, true)
    }

    fn restore(&mut self, position: usize) -> Option<()> {
        let Slot {
            index,
            mut bank,
            size,
            ..
        } = self.stack.slots[position];
        if bank.is_vector() && size > 1 && self.subtarget.has_agprs() && self.dice.chance(25) {
            bank = if bank == Bank::Vgpr {
                Bank::Agpr
            } else {
                Bank::Vgpr
            };
        }
        let want = Want::new(bank, size);
        let reg = self.write(want)?;
        self.stack.slots[position].restored = true;
        let family = self.family(want);
        self.transfer(family, reg, index, false)
    }

    pub(super) fn restore_any(&mut self) -> Option<()> {
        match self.stack.slots.len() {
            0 => self.save(),
            count => {
                let position = self.dice.index(count);
                self.restore(position)
            }
        }
    }

    /// Restores each slot whose last save would otherwise go unobserved.
    pub(super) fn restore_rest(&mut self) {
        for position in 0..self.stack.slots.len() {
            if !self.stack.slots[position].restored {
                self.restore(position);
            }
        }
    }

    /// Puts an SGPR in a lane of the whole-wave register, or spills that register, or reads a lane back.
    pub(super) fn whole_wave(&mut self) -> Option<()> {
        let (reg, written) = self.stack.whole_wave?;
        let lane = self.dice.between(0, self.subtarget.wave_size() - 1);
        let value = self.plain(Want::dword(Bank::Sgpr))?;
        self.emit(
            self.build(op::SI_SPILL_S32_TO_VGPR)
                .def(reg)
                .arg(value)
                .imm(lane.into())
                .arg(reg),
        );
        let written = written | 1 << lane;
        self.stack.whole_wave = Some((reg, written));
        if self.dice.chance(60) {
            let slot = self
                .function
                .frame
                .add(StackObject::new(ObjectKind::SpillSlot, 4, 4));
            self.transfer("WWM_V", reg.into(), slot, true)?;
            self.emit(
                self.build(op::SI_SPILL_S32_TO_VGPR)
                    .def(reg)
                    .arg(value)
                    .imm((lane ^ 1).into())
                    .arg(reg),
            );
            self.transfer("WWM_V", reg.into(), slot, false)?;
        }
        let result = self.write(Want::dword(Bank::Sgpr))?;
        let lane = self.dice.set_bit(written);
        self.emit(
            self.build(op::SI_RESTORE_S32_FROM_VGPR)
                .def(result)
                .arg(reg)
                .imm(lane.into()),
        );
        Some(())
    }

    /// Any instruction, with a frame index for one source.
    fn with_address(&mut self, want: Option<Want>) -> Option<Option<RegOperand>> {
        let object = self.any_object();
        (0..4).find_map(|_| {
            let opcode = if self.dice.chance(35) {
                let group = self.dice.weighted(&self.mix.groups);
                self.dice
                    .try_pick(self.setup.vocabulary.group(group))
                    .filter(|_| group != Group::Memory)?
            } else {
                self.dice.pick(&ADDRESS_OPCODES)
            };
            let result = opcode.operand(0)?.class(self.subtarget)?;
            let fits = want.is_none_or(|want| {
                opcode.def_count() > 0 && result.has_bank(want.bank) && result.size() == 2
            });
            (fits && opcode.exists_on(self.subtarget)).then_some(())?;
            self.instruction_with(opcode, want, Some(object))
        })
    }

    pub(super) fn address(&mut self) -> Option<()> {
        self.with_address(None).map(drop)
    }

    /// A register that holds an address, or something computed from one.
    pub(super) fn address_value(&mut self, want: Want) -> Option<RegOperand> {
        if want.shape() == (Bank::Sgpr, 4)
            && self.setup.since(22)
            && self.subtarget.generation() >= Generation::Gfx9
        {
            return self.emit_move(op::S_MOV_B64, want, PhysReg::SRC_SHARED_BASE.into());
        }
        (want.size == 2 && want.bank != Bank::Agpr).then_some(())?;
        if self.dice.chance(50) {
            return self.with_address(Some(want))?;
        }
        if self.dice.chance(20) {
            let (name, target_flags) = ("g".to_owned(), "amdgpu-abs32-lo".to_owned());
            return self.move_address(
                want,
                Symbol {
                    name,
                    target_flags,
                    ..Symbol::default()
                },
            );
        }
        let object = self.any_object();
        self.move_address(want, object)
    }

    fn move_address(&mut self, want: Want, object: impl Into<Operand>) -> Option<RegOperand> {
        let opcode = if want.bank == Bank::Sgpr {
            op::S_MOV_B32
        } else {
            op::V_MOV_B32_e32
        };
        let result = self.emit_move(opcode, want, object.into())?;
        Some(self.used(result))
    }

    /// Stores to a place in an object, and mostly loads from it too.
    pub(super) fn access(&mut self) -> Option<()> {
        let object = self.any_object();
        let dwords = (self.function.frame.object(object)?.size / 4).min(500) as u32;
        let offset = i64::from(4 * self.dice.between(0, dwords - 1));
        let flat = self.subtarget.uses_flat_scratch();
        let scalar = flat && (self.setup.form == Form::Frame || self.dice.chance(50));
        let opcodes = match (flat, scalar) {
            (false, _) => [op::BUFFER_STORE_DWORD_OFFEN, op::BUFFER_LOAD_DWORD_OFFEN],
            (true, false) => [op::SCRATCH_STORE_DWORD, op::SCRATCH_LOAD_DWORD],
            (true, true) => [op::SCRATCH_STORE_DWORD_SADDR, op::SCRATCH_LOAD_DWORD_SADDR],
        };
        (flat || !self.subtarget.has(Features::RESTRICTED_SOFFSET)).then_some(())?;
        for opcode in opcodes.into_iter().take(self.dice.pick(&[2, 2, 1])) {
            let loads = opcode.def_count() > 0;
            let data = Want::dword(Bank::Vgpr);
            let stored = if loads { None } else { Some(self.read(data)?) };
            let name = if scalar { OpName::Saddr } else { OpName::Vaddr };
            let base = if self.setup.form == Form::Frame {
                object.into()
            } else {
                let class = opcode
                    .operand(opcode.operand_index(name)?)?
                    .class(self.subtarget)?;
                let want = Want::new(if scalar { Bank::Sgpr } else { Bank::Vgpr }, 2).within(class);
                Operand::from(self.move_address(want, object)?)
            };
            let data = stored.or_else(|| self.write(data))?;
            let instr = self
                .build(opcode)
                .arg(data)
                .set(name, base)
                .set(OpName::Offset, offset);
            let instr = instr.set(OpName::Srsrc, self.function.info.scratch_rsrc_reg);
            self.emit(instr.memory(if loads {
                "(load (s32), addrspace 5)"
            } else {
                "(store (s32), addrspace 5)"
            }));
        }
        Some(())
    }
}
