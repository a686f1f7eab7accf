//! `si-lower-sgpr-spills`: saves the callee-saved SGPRs, and moves SGPR spill slots into VGPR lanes.
//!
//! A spill's lanes are in virtual whole-wave VGPRs, which the register allocator places later. The callee-saved
//! SGPRs get physical ones, so that an unwinder finds them in one place throughout the function.

use std::collections::BTreeMap;

use laneproof_mir::{
    Bank, BlockId, Cfg, FrameIndex, Function, Instr, ObjectKind, Operand, PhysReg, Reg, RegClass,
    StackObject, VirtReg, op,
};

use super::pseudo::pseudo;
use super::{Kind, Spill, SpillPath, insert_callee_saves, read_lane, write_lane};
use crate::emit::Direction;
use crate::error::{Place, require_single_entry};
use crate::flow::Components;
use crate::registers::{Convention, RETURN_ADDRESS, Usage, dwords_in};
use crate::{Error, Options, Resource, Stats};

/// The VGPR and lane of each dword of each slot that leaves the frame.
type Homes = BTreeMap<FrameIndex, Vec<(Reg, u32)>>;

pub(crate) fn run(
    function: &mut Function,
    options: &Options,
    stats: &mut Stats,
) -> Result<(), Error> {
    let convention = Convention::new(function, options.release);
    let usage = Usage::new(function, &convention);
    let saved = clobbered_callee_saved(function, &convention, &usage);
    let saves = insert_callee_saves(function, &convention, &saved)?;
    function.info.has_spilled_sgprs |= !saves.is_empty();
    if !function.info.has_spilled_sgprs {
        return Ok(());
    }
    let mut homes = Homes::new();
    if options.spill_sgpr_to_vgpr {
        assign_physical_lanes(function, &usage, &saves, &mut homes);
    }
    for slot in &saves {
        stats.hit(match homes.contains_key(slot) {
            true => SpillPath::CalleeSavedSgprToLanes,
            false => SpillPath::CalleeSavedSgprToMemory,
        });
    }
    if options.spill_sgpr_to_vgpr {
        let first_new = function.vregs.len();
        assign_virtual_lanes(function, &saves, &mut homes, stats)?;
        rewrite(function, &homes, stats)?;
        function
            .frame
            .objects
            .retain(|slot, _| !homes.contains_key(slot));
        define_lane_vgprs(function, first_new, stats)?;
    }
    Ok(())
}

/// SP and FP are left to `prologepilog`.
fn clobbered_callee_saved(
    function: &Function,
    convention: &Convention,
    usage: &Usage,
) -> Vec<PhysReg> {
    if !convention.returns {
        return Vec::new();
    }
    let mut clobbered = usage.written.clone();
    if usage.calls || clobbered.overlaps(RETURN_ADDRESS) {
        clobbered.insert(RETURN_ADDRESS);
    }
    clobbered.intersect_with(&convention.callee_saved);
    clobbered.remove(function.info.stack_ptr_offset_reg);
    clobbered.remove(function.info.frame_offset_reg);
    dwords_in(&clobbered, Bank::Sgpr).collect()
}

/// Takes the highest VGPRs, which leaves the low ones to the allocator. `prologepilog` moves them down again.
fn assign_physical_lanes(
    function: &mut Function,
    usage: &Usage,
    saves: &[FrameIndex],
    homes: &mut Homes,
) {
    let untouched = usage.untouched();
    let vgprs: Vec<_> = dwords_in(&untouched, Bank::Vgpr)
        .filter(|&vgpr| untouched.covers(vgpr))
        .collect();
    let groups = saves.chunks(function.subtarget.wave_size() as usize);
    for (slots, &vgpr) in groups.zip(vgprs.iter().rev()) {
        function.info.spill_phys_vgprs.push(vgpr);
        function.info.wwm_reserved_regs.push(vgpr);
        homes.extend(
            slots
                .iter()
                .zip(0..)
                .map(|(&slot, lane)| (slot, vec![(vgpr.into(), lane)])),
        );
    }
}

/// Hands out lanes in the order in which the slots first appear.
fn assign_virtual_lanes(
    function: &mut Function,
    saves: &[FrameIndex],
    homes: &mut Homes,
    stats: &mut Stats,
) -> Result<(), Error> {
    let mut order = Vec::new();
    let mut widths: BTreeMap<FrameIndex, Option<u32>> =
        saves.iter().map(|&slot| (slot, None)).collect();
    for block in &function.blocks {
        for instr in block.instrs.iter().filter(|instr| !instr.opcode.is_debug()) {
            if let Some(spill) = scalar_spill(instr, Place::of(block, instr))? {
                let width = widths.entry(spill.cell.object).or_insert_with(|| {
                    order.push(spill.cell.object);
                    Some(0)
                });
                *width = width.map(|width| width.max(spill.data.dword_count()));
            } else {
                widths.extend(
                    instr
                        .operands
                        .iter()
                        .filter_map(|operand| Some((operand.as_frame_index()?, None))),
                );
            }
        }
    }
    let wave_size = function.subtarget.wave_size();
    let mut next: Option<(VirtReg, u32)> = None;
    for slot in order {
        let Some(width) = widths[&slot] else {
            continue;
        };
        let mut lanes = Vec::new();
        for dword in 0..width {
            let (vgpr, lane) = next
                .filter(|&(_, lane)| lane < wave_size)
                .unwrap_or_else(|| {
                    if dword > 0 {
                        stats.hit(SpillPath::SgprLanesSpanVgprs);
                    }
                    let vgpr = function.add_vreg(RegClass::VGPR_32);
                    function[vgpr].wwm = true;
                    (vgpr, 0)
                });
            lanes.push((vgpr.into(), lane));
            next = Some((vgpr, lane + 1));
        }
        stats.hit(SpillPath::SgprToVirtualLanes);
        homes.insert(slot, lanes);
    }
    Ok(())
}

fn scalar_spill(instr: &Instr, place: Place) -> Result<Option<Spill<'_>>, Error> {
    match Spill::kind_of(instr) {
        Some(Kind::Scalar) => Spill::decode(instr, place),
        _ => Ok(None),
    }
}

fn rewrite(function: &mut Function, homes: &Homes, stats: &mut Stats) -> Result<(), Error> {
    let (subtarget, stack_pointer) = (function.subtarget, function.info.stack_ptr_offset_reg);
    for block in &mut function.blocks {
        for mut instr in std::mem::take(&mut block.instrs) {
            let spill = scalar_spill(&instr, Place::of(block, &instr))?;
            if spill.is_some_and(|spill| spill.is_pointless()) {
                stats.hit(SpillPath::UndefSaveDeleted);
            } else if let Some(spill) = spill
                && let Some(lanes) = homes.get(&spill.cell.object)
            {
                let step = if spill.direction == Direction::Store {
                    write_lane
                } else {
                    read_lane
                };
                let start = block.instrs.len();
                for (sgpr, &(vgpr, lane)) in spill.data.dwords().zip(lanes) {
                    let mut piece = step(&subtarget, vgpr, lane, sgpr).finish();
                    piece.bundled = instr.bundled;
                    block.instrs.push(piece);
                }
                spill.annotate(&mut block.instrs[start..], stack_pointer);
            } else {
                // Only debug values can still name a slot that is gone.
                let is_gone = |operand: &&mut Operand| {
                    operand
                        .as_frame_index()
                        .is_some_and(|slot| homes.contains_key(&slot))
                };
                instr
                    .operands
                    .iter_mut()
                    .filter(is_gone)
                    .for_each(|operand| *operand = PhysReg::NONE.into());
                block.instrs.push(instr);
            }
        }
    }
    Ok(())
}

/// Turns the accesses to a virtual lane VGPR back into spills, with a slot for each lane.
pub(crate) fn lanes_to_slots(function: &mut Function, vgpr: VirtReg) -> Result<(), Error> {
    let mut slots = BTreeMap::new();
    for block in function.block_ids() {
        for mut instr in std::mem::take(&mut function[block].instrs) {
            if instr.regs().all(|operand| operand.reg != vgpr.into()) {
                function[block].instrs.push(instr);
                continue;
            }
            let (sgpr, lane) = match (instr.opcode, &instr.operands[..]) {
                (op::IMPLICIT_DEF | op::KILL, _) => continue,
                (op::SI_SPILL_S32_TO_VGPR, &[_, Operand::Reg(sgpr), Operand::Imm(lane), ..])
                | (
                    op::SI_RESTORE_S32_FROM_VGPR,
                    &[Operand::Reg(sgpr), _, Operand::Imm(lane), ..],
                ) => (sgpr, lane),
                _ => {
                    return Err(Place::of(&function[block], &instr)
                        .exhausted(Resource::Vgpr, "for a virtual whole-wave register"));
                }
            };
            let new_slot = || {
                function
                    .frame
                    .add(StackObject::new(ObjectKind::SpillSlot, 4, 4))
            };
            let slot = *slots.entry(lane).or_insert_with(new_slot);
            let mut spill = pseudo(function, sgpr, slot);
            spill.operands.extend(
                instr
                    .operands
                    .iter()
                    .filter(|operand| operand.is_implicit())
                    .cloned(),
            );
            (instr.opcode, instr.operands) = (spill.opcode, spill.operands);
            function[block].instrs.push(instr);
        }
    }
    Ok(())
}

/// Gives each new VGPR an `IMPLICIT_DEF` that runs before all its accesses, and never between two of them.
/// That is in the nearest block that dominates them all and is in no cycle.
fn define_lane_vgprs(
    function: &mut Function,
    first_new: usize,
    stats: &mut Stats,
) -> Result<(), Error> {
    if first_new == function.vregs.len() {
        return Ok(());
    }
    function.declared_ssa = Some(false);
    let cfg = Cfg::new(function);
    let components = Components::new(function, &cfg);
    let parent = |block: BlockId| cfg.idom(block).filter(|_| block != BlockId::ENTRY);
    let mut dominators: BTreeMap<VirtReg, BlockId> = BTreeMap::new();
    for (at, instr) in function.instrs() {
        let vgprs = instr.regs().filter_map(|operand| operand.reg.virt());
        for vgpr in vgprs.filter(|vgpr| vgpr.index() >= first_new) {
            let block = if cfg.is_reachable(at.block) {
                at.block
            } else {
                BlockId::ENTRY
            };
            let dominator = dominators.entry(vgpr).or_insert(block);
            *dominator = cfg.common_dominator(*dominator, block);
        }
    }
    for (vgpr, mut block) in dominators {
        if components.is_cyclic(block) {
            require_single_entry(function)?;
            stats.hit(SpillPath::LaneVgprAboveLoop);
        }
        while components.is_cyclic(block)
            && let Some(above) = parent(block)
        {
            block = above;
        }
        let def = Instr::build(op::IMPLICIT_DEF, &function.subtarget)
            .def(vgpr)
            .finish();
        let block = &mut function[block];
        let first_access = block
            .instrs
            .iter()
            .position(|instr| instr.regs().any(|operand| operand.reg == vgpr.into()));
        let mut position = first_access.unwrap_or(block.first_terminator());
        while position > 0
            && block
                .instrs
                .get(position)
                .is_some_and(|instr| instr.bundled)
        {
            position -= 1;
        }
        block.instrs.insert(position, def);
    }
    Ok(())
}
