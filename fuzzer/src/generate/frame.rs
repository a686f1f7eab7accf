//! A function's surroundings: its kind, its stack objects, and how many registers are free.
//!
//! After register allocation the body works on a window of each bank. The registers outside the
//! windows are either never named, or are ballast that is live from entry to exit.

use laneproof_mir::{
    Bank, CallingConv, Features, FrameIndex, Generation, InstrBuilder, ObjectKind, PhysReg,
    RegMask, RegOperand, StackObject, UnitSet, op,
};

use super::builder::Builder;
use super::mix::Step;
use super::registers::{Holder, Want};
use super::repair::registers;
use super::setup::Form;
use super::spills::Slot;
use super::vocabulary::BANKS;

pub(super) const SP: PhysReg = PhysReg::sgpr(32);
const BASE_POINTER: PhysReg = PhysReg::sgpr(34);
const DESCRIPTOR: PhysReg = PhysReg::tuple(Bank::Sgpr, 0, 4);
const RETURN_ADDRESS: PhysReg = PhysReg::tuple(Bank::Sgpr, 30, 2);

#[derive(Default)]
pub(super) struct Stack {
    /// The objects that the program addresses.
    pub(super) objects: Vec<FrameIndex>,
    pub(super) slots: Vec<Slot>,
    /// The whole-wave register, and the lanes of it that have been written.
    pub(super) whole_wave: Option<(PhysReg, u64)>,
    /// Whether there may be no SGPR pair for the lowering to use.
    pub(super) short_of_sgprs: bool,
    ballast: UnitSet,
    /// Whether the body defines the ballast, rather than receiving and returning it.
    interior: bool,
}

impl Builder<'_> {
    pub(super) fn open_frame(&mut self) {
        if self.setup.form == Form::Tuples {
            return;
        }
        let info = &mut self.function.info;
        info.stack_ptr_offset_reg = SP;
        info.frame_offset_reg = PhysReg::sgpr(33);
        if !self.subtarget.uses_flat_scratch() {
            info.scratch_rsrc_reg = DESCRIPTOR;
        }
        if self.setup.form == Form::Frame {
            self.choose_kind();
            self.pad();
        }
        if self.is_physical() {
            self.open_windows();
        }
    }

    fn attribute(&mut self, key: &str, value: &str) {
        self.function
            .attributes
            .insert(key.to_owned(), value.to_owned());
    }

    fn choose_kind(&mut self) {
        if !self.dice.chance(25) {
            if self.dice.chance(10) {
                self.attribute("frame-pointer", "all");
            }
            if self.setup.since(15) && self.dice.chance(6) {
                self.function.calling_conv = CallingConv::Gfx;
            }
            return;
        }
        self.function.calling_conv = CallingConv::Kernel;
        let info = &mut self.function.info;
        info.is_entry_function = true;
        if !self.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH) {
            let arguments = [
                ("privateSegmentBuffer", DESCRIPTOR),
                ("flatScratchInit", PhysReg::tuple(Bank::Sgpr, 4, 2)),
                ("privateSegmentWaveByteOffset", PhysReg::sgpr(7)),
            ];
            let arguments = &arguments[usize::from(self.subtarget.uses_flat_scratch())..];
            let has_flat = self.subtarget.has(Features::FLAT_ADDRESS_SPACE);
            info.arguments.extend(
                arguments
                    .iter()
                    .filter(|(key, _)| has_flat || *key != "flatScratchInit")
                    .map(|&(key, reg)| (key.to_owned(), reg.into())),
            );
        }
    }

    /// Adds an object that pushes the later ones to either side of the limit of an immediate.
    fn pad(&mut self) {
        if !self.setup.runs("prologepilog") {
            return;
        }
        let widest = if self.subtarget.generation() >= Generation::Gfx12 {
            1 << 23
        } else {
            8192
        };
        let limit = self
            .dice
            .weighted(&[(5, 0), (3, 64), (1, 2048), (7, 4096), (2, widest)]);
        if limit > 0 {
            let short = if self.dice.chance(30) {
                0
            } else {
                4 * self.dice.between(0, 14)
            };
            let beyond = if self.dice.chance(20) { 904 } else { 0 };
            self.add_object(limit + beyond - u64::from(short), 4);
        }
        // The emergency slot of a long branch is made only for a function that has a frame.
        if self.setup.runs("branch-relaxation") {
            self.add_object(4, 4);
        }
    }

    fn add_object(&mut self, size: u64, alignment: u64) -> FrameIndex {
        let index = self
            .function
            .frame
            .add(StackObject::new(ObjectKind::Default, size, alignment));
        self.stack.objects.push(index);
        index
    }

    /// An object that the program may address, old or new.
    pub(super) fn any_object(&mut self) -> FrameIndex {
        if let Some(&last) = self.stack.objects.last().filter(|_| self.dice.chance(45)) {
            return if self.dice.chance(50) {
                self.dice.pick(&self.stack.objects)
            } else {
                last
            };
        }
        let size = self.dice.pick(&[4, 8, 16, 24, 64]);
        if !self.function.info.is_entry_function && self.dice.chance(6) {
            let argument = StackObject::new(ObjectKind::Default, 4, 4);
            self.function
                .frame
                .objects
                .insert(FrameIndex::Fixed(0), argument);
            return FrameIndex::Fixed(0);
        }
        let alignment = self.dice.weighted(&[(24, 4), (3, 16), (1, 64), (1, 256)]);
        self.add_object(size, alignment)
    }

    fn open_windows(&mut self) {
        let is_frame = self.setup.form == Form::Frame;
        let calls = self
            .mix
            .steps
            .iter()
            .any(|&(weight, step)| step == Step::Call && weight > 0);
        let far = self.setup.runs("branch-relaxation");
        let odds = if calls { 15 } else { 30 };
        // With no VGPR for the lanes, the SGPR pass can only refuse.
        let needs_lanes = self.setup.runs("si-lower-sgpr-spills");
        let crowded = BANKS.map(|bank| {
            let odds = match bank {
                Bank::Sgpr if far => 80,
                Bank::Vgpr if needs_lanes => 2,
                _ => odds,
            };
            is_frame && self.dice.chance(odds)
        });
        // A small budget makes "every register is live" short to write.
        if crowded[0] || crowded[2] && self.subtarget.has_agprs() {
            self.attribute("amdgpu-num-vgpr", "32");
            if self.subtarget.has_agprs() {
                self.attribute("amdgpu-flat-work-group-size", "1,256");
                self.attribute("amdgpu-waves-per-eu", "8,8");
            }
        }
        if crowded[1] && !self.dice.chance(10) {
            self.attribute("amdgpu-num-sgpr", "32");
        }
        self.stack.short_of_sgprs = crowded[1];
        // The prologue needs an SGPR pair to save a whole-wave register.
        if is_frame && !crowded[1] {
            self.reserve_helpers();
        }
        // Mostly the pressure starts after the prologue and ends before the epilogue, as in real code.
        self.stack.interior = !self.dice.chance(15);
        let reserved = self.function.reserved();
        for (bank, crowded) in BANKS.into_iter().zip(crowded) {
            if bank != Bank::Agpr || self.subtarget.has_agprs() {
                self.open_bank(bank, crowded, &reserved);
            }
        }
        if crowded[1] && !self.dice.chance(10) {
            self.stack.ballast.insert(PhysReg::VCC);
        }
        self.stack.interior &= self.stack.ballast.iter().next().is_some();
        if self.stack.interior {
            self.stack
                .ballast
                .subtract(&self.function.callee_saved(self.setup.release));
            self.stack.ballast.remove(RETURN_ADDRESS);
            let nop = self.build(op::S_NOP).imm(0);
            self.emit(registers(&self.stack.ballast).fold(nop, InstrBuilder::implicit_def));
        }
    }

    /// Sets aside the registers that `machineFunctionInfo` names.
    fn reserve_helpers(&mut self) {
        let wanted = self
            .mix
            .steps
            .iter()
            .any(|&(weight, step)| step == Step::WholeWave && weight > 0);
        let alone = !self.setup.runs("si-lower-sgpr-spills");
        if wanted && alone && self.setup.since(18) && self.dice.chance(40) {
            let small = self.function.attributes.contains_key("amdgpu-num-vgpr");
            let reg = PhysReg::vgpr(if small { 30 } else { self.dice.pick(&[39, 47]) });
            self.function.info.wwm_reserved_regs.push(reg);
            self.function.info.sgpr_for_exec_copy =
                PhysReg::new(Bank::Sgpr, 24, self.subtarget.wave_size() / 32);
            self.emit(self.build(op::IMPLICIT_DEF).def(reg));
            self.stack.whole_wave = Some((reg, 0));
        }
    }

    fn open_bank(&mut self, bank: Bank, crowded: bool, reserved: &UnitSet) {
        let is_free =
            |index: u32| PhysReg::new(bank, index, 1).is_some_and(|reg| !reserved.overlaps(reg));
        let kernel = self.function.info.is_entry_function;
        // Only the SGPR pass saves callee-saved SGPRs, so without it a function leaves them alone.
        let saves = kernel || self.setup.runs("si-lower-sgpr-spills");
        let mut starts = match bank {
            Bank::Sgpr if kernel => vec![8],
            Bank::Sgpr => vec![4],
            _ => vec![self.dice.pick(&[0, 0, 0, 4])],
        };
        if (saves || bank != Bank::Sgpr) && self.dice.chance(if saves && !kernel { 70 } else { 30 })
        {
            starts.push(if bank == Bank::Sgpr { 36 } else { 40 });
        }
        let mut windows = UnitSet::new();
        for start in starts {
            let most = self.dice.pick(&[8, 8, 12, 16, 32]);
            let dwords = (start..start + most)
                .take_while(|&index| is_free(index) && (bank, index) != (Bank::Sgpr, 30))
                .count();
            let Some(window) = PhysReg::new(bank, start, dwords as u32) else {
                continue;
            };
            let mut holder = Holder::new(window.into(), (bank, window.size()));
            if self.setup.form == Form::Frame && !crowded && dwords > 8 && self.dice.chance(30) {
                holder.holes = 3 << (2 * self.dice.between(0, 3));
            }
            holder.defined = holder.all() & !holder.holes;
            holder.crowded = crowded && !self.dice.chance(25);
            holder.unread = if crowded { holder.defined } else { 0 };
            windows.insert(window);
            self.holders.push(holder);
        }
        if crowded {
            let outside = (0..bank.capacity().min(256)).filter(|&index| is_free(index));
            let outside = outside
                .map(|index| PhysReg::tuple(bank, index, 1))
                .filter(|&reg| !windows.overlaps(reg));
            // A kernel's prologue uses up the registers that locate its scratch memory.
            let outside: Vec<_> = outside
                .filter(|reg| {
                    self.stack.interior || !(kernel && bank == Bank::Sgpr && reg.index() < 8)
                })
                .collect();
            let spare = self.dice.pick(&[0, 0, 1, 2, 3, 6]);
            self.stack
                .ballast
                .extend(outside.into_iter().rev().skip(spare));
            if !kernel {
                // A later object may call for a base pointer.
                self.stack.ballast.remove(BASE_POINTER);
            }
        }
    }

    /// Starts the last instruction, and adds the ballast to what it observes.
    pub(super) fn close_frame(&mut self, results: &mut Vec<RegOperand>) -> InstrBuilder {
        results.extend(registers(&self.stack.ballast).map(RegOperand::from));
        let returns = self.setup.form == Form::Frame && !self.function.info.is_entry_function;
        if returns {
            // The epilogue restores callee-saved registers before the last instruction reads anything.
            let saved = self.function.callee_saved(self.setup.release);
            let is_early = |result: &mut RegOperand| {
                self.stack.interior || result.reg.phys().is_some_and(|reg| saved.overlaps(reg))
            };
            let early = results.extract_if(.., is_early).collect();
            self.observe(early);
        }
        if !returns || self.dice.chance(20) {
            self.build(op::S_ENDPGM).imm(0)
        } else if self.setup.since(15) && (self.function.frame.has_calls || !self.dice.chance(15)) {
            self.build(op::SI_RETURN)
        } else {
            self.build(op::S_SETPC_B64_return).arg(RETURN_ADDRESS)
        }
    }

    fn adjust_stack(&mut self, opcode: laneproof_mir::Opcode) {
        self.function.frame.adjusts_stack = true;
        self.emit(
            self.build(opcode)
                .imm(0)
                .imm(0)
                .implicit_def(SP)
                .implicit(SP),
        );
        self.flags.retain(|&flag| flag != PhysReg::SCC);
    }

    pub(super) fn call(&mut self) -> Option<()> {
        let unburdened =
            self.stack.ballast.iter().next().is_none() && self.stack.whole_wave.is_none();
        let in_c = self.function.calling_conv != CallingConv::Gfx;
        (self.nesting == 0 && unburdened && in_c && self.setup.since(15)).then_some(())?;
        let mask = RegMask::for_call(false, self.subtarget);
        let preserved = mask.preserved(self.subtarget, self.setup.release)?;
        let target = self.plain(Want::new(Bank::Sgpr, 4))?;
        let argument = self.plain(Want::dword(Bank::Vgpr))?;
        let mut lost = Vec::new();
        for holder in &mut self.holders {
            let kept = preserved.mask_of(holder.reg.phys()?);
            lost.extend(holder.pieces(holder.unread & !kept));
            holder.defined &= kept;
            holder.unread &= kept;
        }
        self.observe(lost);
        self.function.frame.has_calls = true;
        self.adjust_stack(op::ADJCALLSTACKUP);
        let call = self
            .build(op::SI_CALL)
            .def(RETURN_ADDRESS)
            .arg(target)
            .imm(0)
            .arg(mask);
        self.emit(call.implicit(argument).implicit_def(argument));
        self.adjust_stack(op::ADJCALLSTACKDOWN);
        self.update(argument, |holder, mask| {
            holder.defined |= mask;
            holder.unread |= mask;
        });
        self.flags.clear();
        Some(())
    }

    pub(super) fn alloca(&mut self) -> Option<()> {
        (self.nesting == 0 && !self.function.info.is_entry_function).then_some(())?;
        let start = self.write(Want::dword(Bank::Sgpr))?;
        self.function
            .frame
            .add(StackObject::new(ObjectKind::VariableSized, 0, 1));
        let scale = if self.subtarget.uses_flat_scratch() {
            1
        } else {
            self.subtarget.wave_size()
        };
        self.emit(self.build(op::COPY).def(start).arg(SP));
        self.emit(
            self.build(op::S_ADD_I32)
                .def(SP)
                .arg(start)
                .imm(i64::from(32 * scale)),
        );
        self.used(start);
        Some(())
    }
}
