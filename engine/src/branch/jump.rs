//! Computed jumps, and the emergency spill that finds them an SGPR pair when none is free.

use std::sync::Arc;

use laneproof_mir::{
    BlockId, Features, Function, Generation, Instr, InstrRef, ObjectKind, Operand, PhysReg,
    StackObject, op,
};

use crate::emit::{Context, Emitter};
use crate::error::Place;
use crate::frame::finished_stack;
use crate::registers::{Convention, Liveness, Usage, add_live_in, is_entry};
use crate::spill::{SpillPath, inherit_location};
use crate::{Error, Options, Resource, Stats};

/// MIR cannot define a symbol as the distance between two labels. These are the placeholders that llc prints.
const LABEL_AFTER: &str = "post-instr-symbol <mcsymbol >";
const DISTANCE: &str = "target-flags(<unknown target flag>) <mcsymbol >";

/// `S_WAITCNT_DEPCTR` on the SALU's pending SGPR writes.
const SALU_WRITES_DONE: i64 = 0xff9e;

/// The code that replaces one branch.
struct Jump {
    code: Vec<Instr>,
    /// Runs at the target to put a borrowed pair back.
    landing: Vec<Instr>,
    /// What the landing needs besides the target's live-ins.
    carried: Vec<PhysReg>,
    borrowed: Option<PhysReg>,
}

/// Replaces each of `branches`, all unconditional and alone in their blocks.
pub(super) fn expand(
    function: &mut Function,
    branches: &[InstrRef],
    options: &Options,
    stats: &mut Stats,
) -> Result<(), Error> {
    let convention = Convention::new(function, options.release);
    let usage = Usage::new(function, &convention);
    let mut stack = finished_stack(function);
    // With no callee to disturb, the frame can still grow, provided that scratch needs no setting up.
    let has_scratch =
        !is_entry(function) || function.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH);
    let can_grow =
        has_scratch && !usage.calls && !usage.written.overlaps(function.info.stack_ptr_offset_reg);
    let extra = (stack.emergency[0].is_none() && can_grow).then(|| {
        let ends = function
            .frame
            .objects
            .values()
            .map(|object| object.offset.saturating_add_unsigned(object.size));
        let end = ends
            .fold(function.frame.stack_size as i64, i64::max)
            .clamp(0, i32::MAX.into());
        let mut slot = StackObject::new(ObjectKind::Default, 4, 4);
        slot.offset = (end + 3) & !3;
        (slot.offset as u64 + 4, function.frame.add(slot))
    });
    stack.emergency[0] = stack.emergency[0].or(extra.map(|(_, slot)| slot));
    let mut temporaries = usage.allocatable;
    temporaries.extend(function.info.long_branch_reserved_reg);
    let context = Context {
        function,
        stack: &stack,
        temporaries: &temporaries,
    };
    let liveness = Liveness::new(function, &convention, convention.callee_saved.clone());
    let mut jumps = Vec::new();
    for &at in branches {
        let Some((_, site)) = liveness.walk(function, at.block, &[0]).next() else {
            continue;
        };
        let place = Place::of(&function[at.block], &function[at]);
        let mut jump = emit(&mut Emitter::new(context, &site, place, stats))?;
        inherit_location(&function[at], &mut jump.code);
        jumps.push((at.block, jump));
    }
    if let Some((end, slot)) = extra {
        if jumps.iter().any(|(_, jump)| !jump.landing.is_empty()) {
            function.frame.stack_size = end;
            function.info.scavenge_fi = Some(slot);
        } else {
            function.frame.objects.remove(&slot);
        }
    }
    // A callee-saved register is live without being listed, until something reads it.
    let borrowed = jumps.iter().flat_map(|(_, jump)| jump.borrowed);
    let saved = borrowed
        .flat_map(PhysReg::dwords)
        .filter(|&half| convention.callee_saved.overlaps(half));
    for half in saved {
        for block in function.block_ids() {
            if liveness.needed_in(block).overlaps(half) {
                add_live_in(std::slice::from_mut(&mut function[block]), half);
            }
        }
    }
    while let Some((block, jump)) = jumps.pop() {
        let target = super::target(&function[block].instrs[0]).unwrap_or(block);
        function[block].instrs = jump.code;
        function[block].successors = vec![target];
        if !jump.landing.is_empty() {
            let moved = |block: BlockId| BlockId(block.0 + u32::from(block >= target));
            insert_landing(function, target, jump.landing, &jump.carried)?;
            function[moved(block)].successors = vec![target];
            jumps
                .iter_mut()
                .for_each(|(block, _)| *block = moved(*block));
        }
    }
    Ok(())
}

/// Puts a block in the position of `target` that falls into it.
fn insert_landing(
    function: &mut Function,
    target: BlockId,
    code: Vec<Instr>,
    carried: &[PhysReg],
) -> Result<(), Error> {
    let Some(previous) = target.0.checked_sub(1).map(BlockId) else {
        return Err(Error::Unsupported(
            "an emergency spill on a branch to the entry block".to_owned(),
        ));
    };
    function.insert_block(target);
    let (landing, target) = (target, BlockId(target.0 + 1));
    if function[previous].can_fall_through() && function[previous].successors.contains(&target) {
        function[previous]
            .instrs
            .push(Instr::new(op::S_BRANCH, vec![target.into()]));
    }
    function[landing].instrs = code;
    function[landing].successors = vec![target];
    function[landing].liveins = function[target].liveins.clone();
    for &reg in carried {
        add_live_in(std::slice::from_mut(&mut function[landing]), reg);
    }
    Ok(())
}

fn emit(emitter: &mut Emitter) -> Result<Jump, Error> {
    let mut jump = Jump {
        code: Vec::new(),
        landing: Vec::new(),
        carried: Vec::new(),
        borrowed: None,
    };
    if emitter.subtarget.has(Features::GFX1250_INSTS) {
        emitter.hit(SpillPath::LongBranchAddPc);
        emitter.push(labelled(
            emitter.build(op::S_ADD_PC_I64).arg(distance()).finish(),
        ));
    } else if let Some(pair) = emitter.take_sgprs(2) {
        emitter.hit(SpillPath::LongBranch);
        through_pair(emitter, pair)?;
    } else {
        emitter.hit(SpillPath::LongBranchEmergencySpill);
        let pair = emitter
            .borrowable_sgpr_pair()
            .ok_or_else(|| emitter.exhausted(Resource::Sgpr, "to hold a branch target"))?;
        // The pair stays in the carrier's lanes and never reaches memory. EXEC is still altered during the jump.
        let carrier = emitter.open_carrier(2, None)?;
        let vgpr = carrier.vgpr;
        jump.borrowed = Some(pair);
        for (lane, half) in (0..).zip(pair.dwords()) {
            emitter.push(
                emitter
                    .build(op::V_WRITELANE_B32)
                    .def(vgpr)
                    .arg(half)
                    .imm(lane)
                    .arg(vgpr)
                    .implicit(pair),
            );
        }
        through_pair(emitter, pair)?;
        let landing = emitter.code.len();
        for (lane, half) in (0..).zip(pair.dwords()) {
            emitter.binary(op::V_READLANE_B32, half, vgpr, lane);
        }
        jump.carried = carrier
            .registers()
            .filter(|&reg| reg != PhysReg::M0)
            .collect();
        emitter.close_carrier(carrier, None)?;
        jump.landing = emitter.code.split_off(landing);
    }
    jump.code = std::mem::take(&mut emitter.code);
    Ok(jump)
}

fn through_pair(emitter: &mut Emitter, pair: PhysReg) -> Result<(), Error> {
    // Hazards have been dealt with by now, so new code must avoid its own.
    let waits = match emitter.subtarget.generation() {
        Generation::Gfx11 => !emitter.subtarget.is_wave32(),
        generation => generation >= Generation::Gfx12,
    };
    let wait = |emitter: &mut Emitter| {
        if waits {
            emitter.push(emitter.build(op::S_WAITCNT_DEPCTR).imm(SALU_WRITES_DONE));
        }
    };
    let scc = emitter.park_scc()?;
    emitter.push(labelled(emitter.build(op::S_GETPC_B64).def(pair).finish()));
    wait(emitter);
    for (opcode, half) in [op::S_ADD_U32, op::S_ADDC_U32]
        .into_iter()
        .zip(pair.dwords())
    {
        emitter.push(emitter.build(opcode).def(half).arg(half).arg(distance()));
    }
    emitter.restore_scc(scc);
    wait(emitter);
    emitter.push(emitter.build(op::S_SETPC_B64).arg(pair));
    Ok(())
}

fn distance() -> Operand {
    Operand::Other(Arc::new(DISTANCE.to_owned()))
}

fn labelled(mut instr: Instr) -> Instr {
    instr.trailer = Some(LABEL_AFTER.into());
    instr
}
