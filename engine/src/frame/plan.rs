//! Decides what the prologue must save, where, and which of FP and the base pointer the function needs.
//!
//! Each step feeds the next. The vector saves come first, because their slots decide whether there is a frame. A frame
//! across a call, or one that is realigned or grows, needs FP. The caller's FP then needs a home of its own: a spare
//! SGPR, a lane of a whole-wave VGPR, or last a slot.

use laneproof_mir::{
    Bank, Features, FrameIndex, Function, ObjectKind, OpFlags, PhysReg, StackObject, UnitSet, op,
};

use super::layout::{STACK_ALIGNMENT, objects_in_memory};
use crate::emit::Lanes;
use crate::error::Place;
use crate::registers::{
    Convention, Usage, add_live_in, any_sgpr, defined_by, dwords_in, is_chain, is_entry,
    is_lane_write, named_by,
};
use crate::spill::{Kind, OtherBank, Spill, SpillPath, insert_callee_saves, returned_by};
use crate::{Error, Resource, Stats};

/// The frame and base pointers by convention, unless the body has a use for them.
const FRAME_POINTER: PhysReg = PhysReg::sgpr(33);
const BASE_POINTER: PhysReg = PhysReg::sgpr(34);

/// A chain function may destroy every lane of the VGPRs below this one.
const FIRST_CHAIN_ARGUMENT: PhysReg = PhysReg::vgpr(8);

/// Where the caller's value of an SGPR waits.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Sgpr(PhysReg),
    Lane(PhysReg, u32),
    Memory(FrameIndex),
}

/// Callee-saved VGPRs that one instruction saves.
pub(super) struct BlockSave {
    /// 32 VGPRs, of which only those in `mask` move.
    pub block: PhysReg,
    pub mask: u32,
    pub slot: FrameIndex,
}

#[derive(Default)]
pub(super) struct Plan {
    /// Whether FP is set up, so that SP may move.
    pub frame_pointer: bool,
    /// Whether a function at the bottom of the stack must set up SP.
    pub stack_pointer: bool,
    /// The alignment that FP is rounded up to.
    pub realignment: Option<u64>,
    /// Keeps the entry SP where FP cannot.
    pub base_pointer: Option<PhysReg>,
    pub saved_sgprs: Vec<(PhysReg, Home)>,
    pub whole_wave: Vec<(PhysReg, FrameIndex)>,
    pub blocks: Vec<BlockSave>,
    /// The slots of all saves, which go first in a large frame so that they need no address register.
    pub slots: Vec<FrameIndex>,
    callee_saved: UnitSet,
}

/// The register that the frame is addressed from.
pub(super) fn base_register(function: &Function, has_frame_pointer: bool) -> Option<PhysReg> {
    let info = &function.info;
    let base = if has_frame_pointer {
        info.frame_offset_reg
    } else {
        info.stack_ptr_offset_reg
    };
    (!is_entry(function) && !is_chain(function)).then_some(base)
}

impl Plan {
    /// Plans the saves of vector registers. Those of ordinary callee-saved ones go into the body as spill pseudos.
    pub(super) fn save_vectors(
        function: &mut Function,
        convention: &Convention,
        usage: &Usage,
        stats: &mut Stats,
    ) -> Result<Plan, Error> {
        let mut plan = Plan {
            callee_saved: convention.callee_saved.clone(),
            ..Plan::default()
        };
        if !convention.returns {
            return Ok(plan);
        }
        let mut clobbered = usage.written.clone();
        clobbered.intersect_with(&convention.callee_saved);
        // A lane write may hit an inactive lane, so saving only the active ones would not keep the register.
        let lane_writes = function.instrs().filter(|(_, instr)| is_lane_write(instr));
        let mut by_lane: UnitSet = lane_writes
            .flat_map(|(_, instr)| defined_by(instr).take(1))
            .collect();
        by_lane.intersect_with(&clobbered);
        function
            .info
            .wwm_reserved_regs
            .iter()
            .for_each(|&reg| by_lane.remove(reg));
        function
            .info
            .wwm_reserved_regs
            .extend(dwords_in(&by_lane, Bank::Vgpr));
        // With `hasInitWholeWave`, the function has taken over the inactive lanes.
        if !function.info.has_init_whole_wave {
            let listed: UnitSet = function.info.wwm_reserved_regs.iter().copied().collect();
            let regs = dwords_in(&listed, Bank::Vgpr).chain(dwords_in(&listed, Bank::Agpr));
            for reg in regs.filter(|&reg| usage.written.overlaps(reg)) {
                plan.save_whole_wave(function, reg, stats);
                clobbered.remove(reg);
            }
        }
        // A result cannot be restored, so what every return passes on need not be saved.
        let returns: Vec<UnitSet> = function
            .block_ids()
            .filter_map(|block| returned_by(function, block))
            .collect();
        let mut vgprs: Vec<_> = dwords_in(&clobbered, Bank::Vgpr).collect();
        vgprs.retain(|&reg| !returns.iter().all(|returned| returned.overlaps(reg)));
        if can_save_blocks(function, &returns, &vgprs) {
            vgprs = plan.save_blocks(function, &vgprs, usage, stats);
        }
        let agprs = dwords_in(&clobbered, Bank::Agpr);
        vgprs.extend(agprs.filter(|&reg| !returns.iter().all(|returned| returned.overlaps(reg))));
        vgprs
            .iter()
            .for_each(|_| stats.hit(SpillPath::CalleeSavedVgpr));
        plan.slots
            .extend(insert_callee_saves(function, convention, &vgprs)?);
        Ok(plan)
    }

    fn add_slot(&mut self, function: &mut Function, dwords: u32) -> FrameIndex {
        let slot = function.frame.add(StackObject::new(
            ObjectKind::SpillSlot,
            4 * u64::from(dwords),
            4,
        ));
        self.slots.push(slot);
        slot
    }

    fn save_whole_wave(&mut self, function: &mut Function, reg: PhysReg, stats: &mut Stats) {
        if !is_chain(function) || reg >= FIRST_CHAIN_ARGUMENT {
            stats.hit(SpillPath::WholeWaveRegisterSaved);
            let slot = self.add_slot(function, 1);
            self.whole_wave.push((reg, slot));
        }
    }

    /// The lanes of a whole-wave register that belong to the caller, where a return passes on `returned`.
    pub(super) fn callers_lanes(&self, reg: PhysReg, returned: &UnitSet) -> Lanes {
        match self.callee_saved.overlaps(reg) && !returned.overlaps(reg) {
            true => Lanes::All,
            false => Lanes::Inactive,
        }
    }

    /// Groups the ascending `vgprs` into blocks, and returns those that are better saved alone.
    fn save_blocks(
        &mut self,
        function: &mut Function,
        mut vgprs: &[PhysReg],
        usage: &Usage,
        stats: &mut Stats,
    ) -> Vec<PhysReg> {
        let mut alone = Vec::new();
        while let Some(&first) = vgprs.first() {
            let start = if function.subtarget.needs_aligned_vgprs() {
                first.index() & !1
            } else {
                first.index()
            };
            let block = PhysReg::new(Bank::Vgpr, start, 32)
                .filter(|&block| usage.allocatable.covers(block));
            let count = block.map_or(1, |block| {
                vgprs.iter().take_while(|&&reg| block.contains(reg)).count()
            });
            let (members, rest) = vgprs.split_at(count);
            vgprs = rest;
            let Some(block) = block.filter(|_| count > 1) else {
                alone.push(first);
                continue;
            };
            stats.hit(SpillPath::CalleeSavedBlock);
            let mask = members
                .iter()
                .fold(0, |mask, reg| mask | 1u32 << (reg.index() - start));
            let slot = self.add_slot(function, mask.ilog2() + 1);
            members
                .iter()
                .for_each(|&reg| add_live_in(&mut function.blocks[..1], reg));
            // The load must be able to say that the caller's other registers pass through it.
            let untouched = usage.untouched();
            for reg in block
                .dwords()
                .filter(|&reg| untouched.covers(reg) && self.callee_saved.covers(reg))
            {
                add_live_in(&mut function.blocks, reg);
            }
            self.blocks.push(BlockSave { block, mask, slot });
        }
        alone
    }

    /// Decides on FP and the base pointer, and finds homes for the SGPRs that only the prologue can save.
    pub(super) fn choose_pointers(
        &mut self,
        function: &mut Function,
        convention: &Convention,
        usage: &mut Usage,
        other_bank: &OtherBank,
        stats: &mut Stats,
    ) -> Result<(), Error> {
        let (frame, info) = (&function.frame, &function.info);
        let (sp, fp) = (info.stack_ptr_offset_reg, info.frame_offset_reg);
        let dynamic = frame.has_variable_sized_objects();
        let demanded = match function.attribute("frame-pointer") {
            Some("all") => true,
            Some("non-leaf") => usage.calls,
            _ => false,
        };
        self.frame_pointer = demanded || dynamic || frame.is_frame_address_taken;
        if base_register(function, false).is_none() {
            self.stack_pointer = usage.calls || dynamic;
            return Ok(());
        }
        let mut saved: Vec<PhysReg> = exec_copy_to_save(function, convention, usage)
            .into_iter()
            .flat_map(PhysReg::dwords)
            .collect();
        let (moves_sp, writes_fp) = (usage.written.overlaps(sp), usage.written.overlaps(fp));
        let has_frame =
            !saved.is_empty() || writes_fp || !objects_in_memory(function, other_bank).is_empty();
        self.realignment = Some(frame.alignment()).filter(|&alignment| alignment > STACK_ALIGNMENT);
        self.frame_pointer |= moves_sp || self.realignment.is_some() || (usage.calls && has_frame);
        if self.frame_pointer {
            stats.hit(SpillPath::FramePointer);
            let pointer = match writes_fp || fp.bank() != Bank::Sgpr {
                true => claim_pointer(function, usage, FRAME_POINTER, "to be the frame pointer")?,
                false => fp,
            };
            saved.push(pointer);
            function.info.frame_offset_reg = pointer;
        }
        saved.extend(Some(fp).filter(|_| writes_fp));
        if self.realignment.is_some() {
            stats.hit(SpillPath::StackRealigned);
            let mut operands = function.instrs().flat_map(|(_, instr)| &instr.operands);
            if operands
                .any(|operand| matches!(operand.as_frame_index(), Some(FrameIndex::Fixed(_))))
            {
                stats.hit(SpillPath::BasePointer);
                let pointer =
                    claim_pointer(function, usage, BASE_POINTER, "to be the base pointer")?;
                self.base_pointer = Some(pointer);
                saved.extend(Some(pointer).filter(|&pointer| {
                    convention.callee_saved.overlaps(pointer) || pointer == BASE_POINTER
                }));
            } else if dynamic || moves_sp {
                saved.push(sp);
            }
        }
        if convention.returns && !saved.is_empty() {
            let mut lanes = self.spare_lanes(function, usage);
            for reg in saved {
                let home = self.find_home(function, convention, usage, &mut lanes, stats);
                self.saved_sgprs.push((reg, home));
            }
        }
        Ok(())
    }

    /// The unused lanes of the spill VGPRs that survive the calls and that the prologue saves, the best last.
    fn spare_lanes(&self, function: &Function, usage: &Usage) -> Vec<(PhysReg, u32)> {
        let vgprs = self.whole_wave.iter().map(|&(vgpr, _)| vgpr);
        let vgprs = vgprs.filter(|&vgpr| {
            function.info.spill_phys_vgprs.contains(&vgpr) && !usage.clobbered.overlaps(vgpr)
        });
        vgprs
            .flat_map(|vgpr| {
                let lanes = free_lanes(function, vgpr).unwrap_or_default();
                lanes.rev().map(move |lane| (vgpr, lane))
            })
            .collect()
    }

    fn find_home(
        &mut self,
        function: &mut Function,
        convention: &Convention,
        usage: &mut Usage,
        lanes: &mut Vec<(PhysReg, u32)>,
        stats: &mut Stats,
    ) -> Home {
        if let Some(sgpr) = any_sgpr(&usage.spare(convention)) {
            stats.hit(SpillPath::PointerToSgpr);
            usage.claim(sgpr);
            return Home::Sgpr(sgpr);
        }
        if lanes.is_empty()
            && let Some(vgpr) = usage.claim_whole_wave_vgpr()
        {
            function.info.wwm_reserved_regs.push(vgpr);
            function.info.spill_phys_vgprs.push(vgpr);
            self.save_whole_wave(function, vgpr, stats);
            lanes.extend(
                (0..function.subtarget.wave_size())
                    .rev()
                    .map(|lane| (vgpr, lane)),
            );
        }
        if let Some((vgpr, lane)) = lanes.pop() {
            stats.hit(SpillPath::PointerToLane);
            return Home::Lane(vgpr, lane);
        }
        stats.hit(SpillPath::PointerToMemory);
        Home::Memory(self.add_slot(function, 1))
    }

    /// The registers that hold a value from the prologue to the epilogues.
    pub(super) fn long_lived(&self) -> impl Iterator<Item = PhysReg> + '_ {
        let homes = self.saved_sgprs.iter().filter_map(|&(_, home)| match home {
            Home::Sgpr(reg) => Some(reg),
            Home::Lane(..) | Home::Memory(_) => None,
        });
        homes.chain(self.base_pointer)
    }
}

/// The `conventional` register if the body leaves it alone, or else any that it does.
fn claim_pointer(
    function: &Function,
    usage: &mut Usage,
    conventional: PhysReg,
    purpose: &'static str,
) -> Result<PhysReg, Error> {
    // A return may name it, since the epilogue has put it back by then.
    let mut body = function
        .instrs()
        .filter(|(_, instr)| !instr.is(OpFlags::RETURN));
    let is_used = usage.written.overlaps(conventional)
        || body.any(|(_, instr)| named_by(instr).any(|reg| reg.overlaps(conventional)));
    let pointer = Some(conventional)
        .filter(|_| !is_used)
        .or_else(|| any_sgpr(&usage.untouched()));
    let pointer =
        pointer.ok_or_else(|| Place::Part("the prologue").exhausted(Resource::Sgpr, purpose))?;
    usage.claim(pointer);
    Ok(pointer)
}

/// A block transfer takes its mask in M0, where a live SCC may have to wait, and its load cannot leave out a register that only one return passes on.
fn can_save_blocks(function: &Function, returns: &[UnitSet], vgprs: &[PhysReg]) -> bool {
    let passed_on = |returned: &UnitSet| {
        returned.overlaps(PhysReg::M0) || vgprs.iter().any(|&reg| returned.overlaps(reg))
    };
    function
        .subtarget
        .has(Features::BLOCK_VGPR_CSR | Features::ARCHITECTED_FLAT_SCRATCH)
        && !function.blocks[0]
            .liveins
            .iter()
            .any(|live| live.reg.overlaps(PhysReg::M0) || live.reg == PhysReg::SCC)
        && !returns.iter().any(passed_on)
}

/// `sgprForEXECCopy`, if it is callee-saved and the body or a whole-wave spill may overwrite it.
fn exec_copy_to_save(
    function: &Function,
    convention: &Convention,
    usage: &Usage,
) -> Option<PhysReg> {
    let reg = function
        .info
        .sgpr_for_exec_copy
        .filter(|&reg| convention.callee_saved.overlaps(reg))?;
    let spills = || {
        function
            .instrs()
            .any(|(_, instr)| Spill::kind_of(instr) == Some(Kind::WholeWave))
    };
    (usage.written.overlaps(reg) || spills()).then_some(reg)
}

/// The lanes of `vgpr` above those that the body uses, if it uses it only lane by lane.
fn free_lanes(function: &Function, vgpr: PhysReg) -> Option<std::ops::Range<u32>> {
    let mut accesses = function
        .instrs()
        .filter(|(_, instr)| named_by(instr).any(|reg| reg.overlaps(vgpr)));
    let taken = accesses.try_fold(0, |taken, (_, instr)| {
        let by_lane = matches!(
            instr.opcode,
            op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR
        );
        let lane = u32::try_from(instr.operands.get(2)?.as_imm()?)
            .ok()
            .filter(|_| by_lane)?;
        Some(lane.saturating_add(1).max(taken))
    })?;
    Some(taken..function.subtarget.wave_size())
}
