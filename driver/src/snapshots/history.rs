//! The header that a function had at each stage, which no listing shows.
//!
//! Most of it never changes after instruction selection, and is the final MIR's. The rest follows from what the
//! passes do to the listings, by LLVM's own rules. None of it is trusted: the verifier checks each header against the
//! code, and against the header before it.

use std::fmt::Debug;

use laneproof_mir::{
    Bank, Function, Instr, ObjectKind, OpFlags, OpName, Operand, PhysReg, Reg, Release, StackId,
    Stage, UnitSet, op,
};

use super::Step;
use crate::llc::Failure;

/// The first release whose `prologepilog` renames whole-wave VGPRs, and whose MIR lists them all.
const FIRST_TO_RENAME: u32 = 18;

pub(super) struct History<'a> {
    /// The header where the compiler stopped.
    pub(super) last: &'a Function,
    /// The header of the MIR that it resumed from.
    first: Option<&'a Function>,
    release: Release,
    uses_local_block: bool,
    /// The VGPRs that await their whole-wave save.
    whole_wave: Vec<PhysReg>,
    /// Those of them that `si-lower-sgpr-spills` chose itself.
    lane_vgprs: Vec<PhysReg>,
    exec_copy: Option<PhysReg>,
    /// Why the three above are not known.
    lost: Option<Failure>,
}

impl<'a> History<'a> {
    pub(super) fn new(
        last: &'a Function,
        first: Option<&'a Function>,
        release: Release,
        uses_local_block: bool,
    ) -> Self {
        let info = first.map(|first| first.info.clone()).unwrap_or_default();
        Self {
            last,
            first,
            release,
            uses_local_block,
            whole_wave: info.wwm_reserved_regs,
            lane_vgprs: info.spill_phys_vgprs,
            exec_copy: info.sgpr_for_exec_copy,
            lost: None,
        }
    }

    /// All that the headers of the next step depend on, besides its listings and the two headers that are given.
    pub(super) fn state(&self) -> impl Debug {
        (
            &self.whole_wave,
            &self.lane_vgprs,
            self.exec_copy,
            &self.lost,
            self.uses_local_block,
        )
    }

    /// Which of the passes that set registers aside change the function in this step.
    pub(super) fn teachers(step: &Step) -> [bool; 3] {
        [
            "si-lower-sgpr-spills",
            "si-pre-allocate-wwm-regs",
            "si-lower-wwm-copies",
        ]
        .map(|pass| step.is_changed_by(pass))
    }

    /// Whether the headers of later steps depend on the listings of this one.
    pub(super) fn needs(&self, step: &Step) -> bool {
        Self::teachers(step).contains(&true)
            || ([step.from, step.to].contains(&Stage::WholeWaveReserved)
                && step.to > step.from
                && self.last.info.has_spilled_sgprs)
    }

    pub(super) fn lose(&mut self, failure: &Failure) {
        self.lost.get_or_insert_with(|| {
            Failure::Unreadable(format!("the whole-wave registers are not known, since an earlier listing is lost: {failure}"))
        });
    }

    /// Takes note of the registers that a step sets aside.
    pub(super) fn learn(&mut self, step: &Step, before: &Function, after: &Function) {
        if step.is_changed_by("si-lower-sgpr-spills") {
            for reg in new_registers(before, lane_registers(after).filter_map(Reg::phys)) {
                add(&mut self.lane_vgprs, reg);
                add(&mut self.whole_wave, reg);
            }
        }
        // The pass takes only registers that nothing else mentions.
        if step.is_changed_by("si-pre-allocate-wwm-regs") {
            for reg in new_registers(before, mentioned(after).filter(|reg| reg.is_vector())) {
                add(&mut self.whole_wave, reg);
            }
        }
        if step.is_changed_by("si-lower-wwm-copies") {
            let scalars = mentioned(after).filter(|reg| reg.bank() == Bank::Sgpr);
            self.exec_copy = new_registers(before, scalars).pop().or(self.exec_copy);
        }
    }

    /// Gives a listing, which was read with the last header, the header of its own stage.
    pub(super) fn complete(
        &mut self,
        mut function: Function,
        stage: Stage,
    ) -> Result<Function, Failure> {
        if let Some(lost) = self.lost.as_ref().filter(|_| stage < Stage::FrameBuilt) {
            return Err(lost.clone());
        }
        function.frame.uses_local_block = self.uses_local_block;
        for (index, object) in &mut function.frame.objects {
            object.local_offset = object.local_offset.filter(|_| self.uses_local_block);
            // Only spill slots are removed this late.
            let is_removed =
                self.last.frame.object(*index).is_none() && stage >= Stage::SgprsAllocated;
            if is_removed || object.stack_id == StackId::SgprSpill {
                object.kind = ObjectKind::SpillSlot;
            }
        }
        if stage < Stage::FrameBuilt {
            self.undo_frame(&mut function, stage);
        } else if self.release.major() < FIRST_TO_RENAME {
            for &reg in &self.whole_wave {
                add(&mut function.info.wwm_reserved_regs, reg);
            }
        }
        Ok(function)
    }

    /// Takes back what `prologepilog` and the passes from `stage` on have done to the header.
    fn undo_frame(&mut self, function: &mut Function, stage: Stage) {
        let lanes: Vec<_> = lane_registers(function).collect();
        for reg in lanes {
            match reg {
                Reg::Virt(reg) if stage >= Stage::SgprSpillsLowered => function[reg].wwm = true,
                // This is all that `amdgpu-reserve-wwm-regs` does.
                Reg::Phys(reg) if stage == Stage::WholeWaveReserved => {
                    add(&mut self.whole_wave, reg)
                }
                _ => {}
            }
        }
        let has_opcode = |prefix| function.instrs().any(|(_, instr)| is_spill(instr, prefix));
        let has_whole_wave_spills = has_opcode("SI_SPILL_WWM");
        let named: UnitSet = mentioned(function).collect();
        let scratch_descriptor = self.scratch_descriptor(function);

        let (frame, info) = (&mut function.frame, &mut function.info);
        let first = self.first.map(|first| &first.info);
        (frame.stack_size, frame.max_call_frame_size) = (0, None);
        frame.is_callee_saved_info_valid &= stage >= Stage::SgprSpillsLowered;
        info.has_spilled_sgprs &= stage >= Stage::SgprsAllocated;
        info.has_spilled_vgprs &= stage >= Stage::WholeWaveAllocated;
        info.wwm_reserved_regs.clone_from(&self.whole_wave);
        info.spill_phys_vgprs.clone_from(&self.lane_vgprs);
        info.scavenge_fi = first.and_then(|first| first.scavenge_fi);
        // `prologepilog` moves these down from the top of the budget. No instruction names them before it.
        info.vgpr_for_agpr_copy = first.and_then(|first| first.vgpr_for_agpr_copy);
        info.long_branch_reserved_reg = first.and_then(|first| first.long_branch_reserved_reg);
        let final_copy = info.sgpr_for_exec_copy.filter(|_| has_whole_wave_spills);
        info.sgpr_for_exec_copy = self.exec_copy.or(final_copy);
        info.scratch_rsrc_reg = scratch_descriptor;
        // These stand for the real registers until `finalize-isel`.
        for (placeholder, reg) in [
            (PhysReg::PRIVATE_RSRC_REG, &mut info.scratch_rsrc_reg),
            (PhysReg::SP_REG, &mut info.stack_ptr_offset_reg),
            (PhysReg::FP_REG, &mut info.frame_offset_reg),
        ] {
            if named.overlaps(placeholder) {
                *reg = placeholder;
            }
        }
    }

    /// An entry function that cannot leave the descriptor where it arrives keeps it in the last four SGPRs of its
    /// budget, until `prologepilog` moves it down.
    fn scratch_descriptor(&self, function: &Function) -> PhysReg {
        let (info, last) = (&function.info, function.info.scratch_rsrc_reg);
        if let Some(first) = self.first {
            return first.info.scratch_rsrc_reg;
        }
        let stays = !info.is_entry_function
            || last.bank() != Bank::Sgpr
            || info.argument_reg("privateSegmentBuffer") == Some(last);
        let top = (function.register_budget().sgprs / 4).saturating_sub(1) * 4;
        if stays {
            return last;
        }
        // llc ignores `amdgpu-num-sgpr` where LDS limits the waves anyway. The descriptor then lies beyond the budget.
        let resources = function
            .instrs()
            .filter_map(|(_, instr)| instr.reg(OpName::Srsrc)?.reg.phys());
        let mut beyond = resources
            .filter(|reg| reg.bank() == Bank::Sgpr && reg.size() == 8 && reg.index() > top);
        let is_written = |reg: PhysReg| {
            let mut defs = function.instrs().flat_map(|(_, instr)| instr.defs());
            defs.any(|def| def.reg.phys().is_some_and(|def| def.overlaps(reg)))
        };
        (beyond.next().filter(|&reg| !is_written(reg))).unwrap_or(PhysReg::tuple(
            Bank::Sgpr,
            top,
            4,
        ))
    }
}

fn is_spill(instr: &Instr, prefix: &str) -> bool {
    instr.is(OpFlags::SPILL) && instr.opcode.name().starts_with(prefix)
}

/// Adds a register unless the list has it or a tuple that contains it.
fn add(regs: &mut Vec<PhysReg>, reg: PhysReg) {
    if !regs.iter().any(|known| known.contains(reg)) {
        regs.retain(|known| !reg.contains(*known));
        regs.push(reg);
    }
}

fn mentioned(function: &Function) -> impl Iterator<Item = PhysReg> {
    let operands = function.instrs().flat_map(|(_, instr)| instr.regs());
    operands.filter_map(|operand| operand.reg.phys())
}

/// Those of `regs` that no instruction of `before` mentions any part of.
fn new_registers(before: &Function, regs: impl Iterator<Item = PhysReg>) -> Vec<PhysReg> {
    let old: UnitSet = mentioned(before).collect();
    regs.filter(|reg| !old.overlaps(*reg)).collect()
}

/// The VGPRs whose lanes hold spilled SGPRs. Up to LLVM 17 the spills are plain writes to physical registers.
fn lane_registers(function: &Function) -> impl Iterator<Item = Reg> {
    function.instrs().filter_map(|(_, instr)| {
        let reg = |index: usize| Some(instr.operands.get(index).and_then(Operand::as_reg)?.reg);
        match instr.opcode {
            op::SI_SPILL_S32_TO_VGPR => reg(0),
            op::SI_RESTORE_S32_FROM_VGPR => reg(1),
            op::V_WRITELANE_B32 => reg(0).filter(|reg| reg.phys().is_some()),
            _ => None,
        }
    })
}
