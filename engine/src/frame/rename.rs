//! Moves reserved registers down, now that it is known which low ones the function leaves alone.
//!
//! They were reserved at the top of their files, where they would cost occupancy, and where they are often
//! callee-saved. Each keeps its position in `machineFunctionInfo`, so that the renaming can be read from there.

use laneproof_mir::{
    Bank, BlockId, Function, OpFlags, PhysReg, Reg, RegClass, RegFlags, UnitSet, VirtReg,
    VirtRegInfo, op,
};

use crate::registers::{Convention, Usage, lowest_in, named_by};
use crate::spill::{SpillPath, lanes_to_slots};
use crate::{Error, Stats};

/// Places the virtual lane VGPRs, which are still there if no register allocator has run since they were made.
pub(super) fn assign_lane_vgprs(
    function: &mut Function,
    usage: &mut Usage,
    stats: &mut Stats,
) -> Result<(), Error> {
    for number in 0..function.vregs.len() {
        let virt = VirtReg(number as u32);
        if !function[virt].wwm || function[virt].class != Some(RegClass::VGPR_32) {
            continue;
        }
        if let Some(vgpr) = usage.claim_whole_wave_vgpr() {
            stats.hit(SpillPath::LaneVgprAssigned);
            replace(function, virt.into(), vgpr);
            function.info.wwm_reserved_regs.push(vgpr);
        } else {
            stats.hit(SpillPath::LanesBackToMemory);
            lanes_to_slots(function, virt)?;
        }
        function[virt] = VirtRegInfo::default();
    }
    Ok(())
}

pub(super) fn move_down(
    function: &mut Function,
    convention: &Convention,
    usage: &mut Usage,
    stats: &mut Stats,
) {
    let mut whole_wave = function.info.wwm_reserved_regs.clone();
    whole_wave.sort_unstable_by(|a, b| b.cmp(a));
    for old in whole_wave
        .into_iter()
        .filter(|reg| reg.bank() == Bank::Vgpr && reg.size() == 2)
    {
        let holds_lanes = function.info.spill_phys_vgprs.contains(&old);
        if let Some(new) = move_to(function, usage, &usage.untouched(), old, holds_lanes, stats) {
            let info = &mut function.info;
            let listed = info
                .wwm_reserved_regs
                .iter_mut()
                .chain(&mut info.spill_phys_vgprs);
            listed.filter(|reg| **reg == old).for_each(|reg| *reg = new);
        }
    }
    let mut lower = |function: &mut Function, role: Option<PhysReg>| {
        let spare = usage.spare(convention);
        role.map(|old| move_to(function, usage, &spare, old, false, stats).unwrap_or(old))
    };
    function.info.vgpr_for_agpr_copy = lower(function, function.vgpr_for_agpr_copy());
    function.info.long_branch_reserved_reg =
        lower(function, function.info.long_branch_reserved_reg);
    let exec_copy = function.info.sgpr_for_exec_copy;
    if convention.returns && exec_copy.is_some_and(|reg| convention.callee_saved.overlaps(reg)) {
        function.info.sgpr_for_exec_copy = lower(function, exec_copy);
    }
}

/// Renames `old` to the lowest of `candidates`, unless that is no better or something outside the body can tell.
pub(super) fn move_to(
    function: &mut Function,
    usage: &mut Usage,
    candidates: &UnitSet,
    old: PhysReg,
    entry_value_is_unused: bool,
    stats: &mut Stats,
) -> Option<PhysReg> {
    let new = lowest_in(candidates, old.bank(), old.dword_count().max(1))
        .filter(|&new| new < old && old.size() > 1)?;
    let is_argument = function[BlockId::ENTRY]
        .liveins
        .iter()
        .any(|live| live.reg.overlaps(old));
    let is_pinned = function.instrs().any(|(_, instr)| {
        let fixed = instr.is(OpFlags::CALL | OpFlags::RETURN | OpFlags::UNKNOWN)
            || matches!(instr.opcode, op::INLINEASM | op::INLINEASM_BR);
        !instr.opcode.is_debug()
            && named_by(instr).any(|reg| reg.overlaps(old) && (fixed || reg != old))
    });
    if is_pinned || (is_argument && !entry_value_is_unused) {
        return None;
    }
    stats.hit(SpillPath::RegisterMovedDown);
    replace(function, old.into(), new);
    let live_ins = function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.liveins)
        .map(|live| &mut live.reg);
    let live_ins = live_ins.chain(function.liveins.iter_mut().map(|(reg, _)| reg));
    live_ins
        .filter(|reg| **reg == old)
        .for_each(|reg| *reg = new);
    let (named, written) = (usage.named.overlaps(old), usage.written.overlaps(old));
    usage.allocatable.remove(new);
    usage.written.remove(old);
    if named {
        usage.named.insert(new);
    }
    if named && written {
        usage.written.insert(new);
    }
    Some(new)
}

fn replace(function: &mut Function, old: Reg, new: PhysReg) {
    let operands = function.instrs_mut().flat_map(|instr| instr.regs_mut());
    for operand in operands.filter(|operand| operand.reg == old) {
        operand.reg = operand
            .sub
            .take()
            .and_then(|sub| new.sub(sub))
            .unwrap_or(new)
            .into();
        operand.flags.remove(RegFlags::RENAMABLE);
    }
}
