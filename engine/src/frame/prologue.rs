//! The prologue and epilogue of a function that is called or chained to.
//!
//! Unless the frame is realigned, it starts at the entry SP. The saves are then made from SP before FP is touched, and
//! the restores from SP after it is back, so FP needs no temporary. A realigned frame can be reached only from the new
//! FP, and the old one waits in a free SGPR meanwhile.

use laneproof_mir::{FrameIndex, InstrFlags, PhysReg, RegFlags, RegOperand, UnitSet, op};

use super::plan::{BlockSave, Home, Plan, base_register};
use crate::emit::{Direction, Emitter, killed};
use crate::spill::{SpillPath, read_lane, write_lane};
use crate::{Error, Resource};

pub(super) fn enter(emitter: &mut Emitter, plan: &Plan) -> Result<(), Error> {
    let (sp, fp) = pointers(emitter);
    let is_called = base_register(emitter.function, false).is_some();
    let scc = if plan.frame_pointer && is_called {
        emitter.park_scc()?
    } else {
        None
    };
    let mut old_fp = fp;
    if let Some(alignment) = plan.realignment {
        if let Some(holder) = frame_pointer_holder(emitter, plan)? {
            old_fp = holder;
            emitter.unary(op::COPY, holder, fp);
        }
        let (alignment, scale) = (alignment as i64, emitter.scale());
        emitter.scalar_add(fp, sp, (alignment - 1) * scale);
        emitter.binary(op::S_AND_B32, fp, fp, -alignment * scale);
    } else if is_called {
        emitter.stack.base = Some(sp);
    }
    let nothing = UnitSet::new();
    let saves: Vec<_> = plan
        .whole_wave
        .iter()
        .map(|&(reg, slot)| (plan.callers_lanes(reg, &nothing), (reg, slot)))
        .collect();
    emitter.in_whole_wave(&saves, |emitter, &(reg, slot)| {
        emitter.access(Direction::Store, reg, slot.into())
    })?;
    let (first, last) = around_blocks(plan, old_fp);
    for save in first {
        transfer_block(emitter, save, Direction::Store)?;
    }
    for &(reg, home) in &plan.saved_sgprs {
        save_sgpr(emitter, if reg == fp { old_fp } else { reg }, home)?;
    }
    for save in last {
        transfer_block(emitter, save, Direction::Store)?;
    }
    if !is_called {
        start_stack(emitter, plan);
    } else if plan.frame_pointer {
        if let Some(copy) = plan
            .base_pointer
            .or(Some(fp).filter(|_| plan.realignment.is_none()))
        {
            emitter.unary(op::COPY, copy, sp);
        }
        emitter.scalar_add(sp, sp, advance(emitter, plan));
    }
    emitter.restore_scc(scc);
    emitter.flag_all(InstrFlags::FRAME_SETUP);
    Ok(())
}

/// Sets SP and FP in a function whose frame is at the bottom of the stack.
pub(super) fn start_stack(emitter: &mut Emitter, plan: &Plan) {
    let (sp, fp) = pointers(emitter);
    if plan.frame_pointer {
        emitter.scalar_move(fp, 0);
    }
    if plan.stack_pointer {
        emitter.hit(SpillPath::KernelStackPointer);
        emitter.scalar_move(sp, advance(emitter, plan));
    }
}

/// The epilogue before a return that passes on `returned`.
pub(super) fn leave(emitter: &mut Emitter, plan: &Plan, returned: &UnitSet) -> Result<(), Error> {
    let (sp, fp) = pointers(emitter);
    let mut new_fp = fp;
    if let Some(pointer) = plan.base_pointer {
        emitter.unary(op::COPY, sp, pointer);
    } else if plan.realignment.is_some() {
        if !plan.saved_sgprs.iter().any(|&(reg, _)| reg == sp) {
            emitter.scalar_add(sp, sp, -advance(emitter, plan));
        }
    } else if emitter.stack.base.is_some() {
        if plan.frame_pointer {
            emitter.unary(op::COPY, sp, fp);
        }
        emitter.stack.base = Some(sp);
    }
    if plan.realignment.is_some() {
        new_fp = frame_pointer_holder(emitter, plan)?.unwrap_or(fp);
    }
    let (first, last) = around_blocks(plan, new_fp);
    for save in last {
        transfer_block(emitter, save, Direction::Load)?;
    }
    for &(reg, home) in plan.saved_sgprs.iter().filter(|&&(reg, _)| {
        reg == fp || reg == sp || Some(reg) == plan.base_pointer || !returned.overlaps(reg)
    }) {
        restore_sgpr(emitter, if reg == fp { new_fp } else { reg }, home)?;
    }
    for save in first {
        transfer_block(emitter, save, Direction::Load)?;
    }
    let restores: Vec<_> = plan
        .whole_wave
        .iter()
        .map(|&(reg, slot)| (plan.callers_lanes(reg, returned), (reg, slot)))
        .collect();
    emitter.in_whole_wave(&restores, |emitter, &(reg, slot)| {
        restore_whole_wave(emitter, reg, slot, returned)
    })?;
    if new_fp != fp {
        emitter.unary(op::COPY, fp, killed(new_fp));
    }
    emitter.flag_all(InstrFlags::FRAME_DESTROY);
    Ok(())
}

/// The blocks that are saved before the SGPRs, and after them. A block's mask needs M0, which may hold the caller's FP.
fn around_blocks(plan: &Plan, holder: PhysReg) -> (&[BlockSave], &[BlockSave]) {
    let before = if holder == PhysReg::M0 {
        0
    } else {
        plan.blocks.len()
    };
    plan.blocks.split_at(before)
}

fn pointers(emitter: &Emitter) -> (PhysReg, PhysReg) {
    let info = &emitter.function.info;
    (info.stack_ptr_offset_reg, info.frame_offset_reg)
}

/// How far SP moves. Rounding FP up skips less than one alignment.
fn advance(emitter: &Emitter, plan: &Plan) -> i64 {
    (emitter.function.frame.stack_size + plan.realignment.unwrap_or(0)) as i64 * emitter.scale()
}

/// The SGPR that has the caller's FP while FP points at a realigned frame, if the caller needs it back.
fn frame_pointer_holder(emitter: &mut Emitter, plan: &Plan) -> Result<Option<PhysReg>, Error> {
    let (_, fp) = pointers(emitter);
    match plan.saved_sgprs.iter().find(|&&(reg, _)| reg == fp) {
        None => Ok(None),
        Some(&(_, Home::Sgpr(home))) => Ok(Some(home)),
        Some(_) => match emitter.take_sgprs(1).or_else(|| emitter.take(PhysReg::M0)) {
            None => Err(emitter.exhausted(Resource::Sgpr, "to keep the caller's frame pointer in")),
            holder => Ok(holder),
        },
    }
}

fn save_sgpr(emitter: &mut Emitter, sgpr: PhysReg, home: Home) -> Result<(), Error> {
    match home {
        Home::Sgpr(home) if home == sgpr => return Ok(()),
        Home::Sgpr(home) => emitter.unary(op::COPY, home, sgpr),
        Home::Lane(vgpr, lane) => {
            emitter.push(write_lane(&emitter.subtarget, vgpr.into(), lane, sgpr))
        }
        // EXEC is not zero on entry, and is the same at a return, so any active lane will do.
        Home::Memory(slot) => emitter.with_vgpr("to store an SGPR from", |emitter, vgpr| {
            emitter.unary(op::V_MOV_B32_e32, vgpr, sgpr);
            emitter.access(Direction::Store, vgpr, slot.into())
        })?,
    }
    if !emitter.function.reserved().overlaps(sgpr) {
        emitter.kill(sgpr);
    }
    Ok(())
}

fn restore_sgpr(emitter: &mut Emitter, sgpr: PhysReg, home: Home) -> Result<(), Error> {
    match home {
        Home::Sgpr(home) if home == sgpr => {}
        Home::Sgpr(home) => emitter.unary(op::COPY, sgpr, killed(home)),
        Home::Lane(vgpr, lane) => {
            emitter.push(read_lane(&emitter.subtarget, vgpr.into(), lane, sgpr))
        }
        Home::Memory(slot) => emitter.with_vgpr("to load an SGPR into", |emitter, vgpr| {
            emitter.load_over(vgpr, slot.into())?;
            emitter.unary(op::V_READFIRSTLANE_B32, sgpr, vgpr);
            Ok(())
        })?,
    }
    Ok(())
}

fn restore_whole_wave(
    emitter: &mut Emitter,
    reg: PhysReg,
    slot: FrameIndex,
    returned: &UnitSet,
) -> Result<(), Error> {
    let start = emitter.code.len();
    emitter.access(Direction::Load, reg, slot.into())?;
    // The result in the other lanes passes through the load.
    let load = emitter.code[start..]
        .iter_mut()
        .find(|instr| instr.operands[0].as_phys() == Some(reg));
    if let Some(load) = load.filter(|_| returned.overlaps(reg)) {
        let through = RegOperand::new(reg).with(RegFlags::IMPLICIT);
        load.operands.push(
            RegOperand {
                tied_to: Some(0),
                ..through
            }
            .into(),
        );
    }
    Ok(())
}

fn transfer_block(
    emitter: &mut Emitter,
    save: &BlockSave,
    direction: Direction,
) -> Result<(), Error> {
    emitter.avoid(PhysReg::M0);
    emitter.scalar_move(PhysReg::M0, i64::from(save.mask as i32));
    let start = emitter.code.len();
    emitter.access_block(direction, save.block, save.slot.into())?;
    if direction == Direction::Load {
        // The load names all 32 registers as its result, so those that it leaves alone are marked as passing through.
        let kept = save
            .block
            .dwords()
            .enumerate()
            .filter(|&(bit, _)| save.mask >> bit & 1 == 0);
        let kept: Vec<_> = kept
            .map(|(_, reg)| reg)
            .filter(|&reg| emitter.holds_value(reg))
            .collect();
        let load = emitter.code[start..]
            .iter_mut()
            .find(|instr| instr.operands[0].as_phys() == Some(save.block));
        if let Some(load) = load {
            let through = |reg| RegOperand::new(reg).with(RegFlags::IMPLICIT).into();
            load.operands.extend(kept.into_iter().map(through));
        }
    }
    Ok(())
}
