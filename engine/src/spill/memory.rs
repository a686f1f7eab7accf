//! Lowers the spill pseudos that reach `prologepilog`.

use laneproof_mir::{Bank, PhysReg, op};

use super::{Kind, OtherBank, Spill, SpillPath, read_lane, write_lane};
use crate::Error;
use crate::emit::{Direction, Emitter, Lanes};
use crate::registers::named_by;

/// Emits the code for `spill`.
pub(crate) fn lower(
    emitter: &mut Emitter,
    spill: Spill,
    other_bank: &OtherBank,
) -> Result<(), Error> {
    if spill.is_pointless() {
        emitter.hit(SpillPath::UndefSaveDeleted);
        return Ok(());
    }
    named_by(spill.pseudo).for_each(|reg| emitter.avoid(reg));
    match spill.kind {
        Kind::Scalar => scalar(emitter, spill)?,
        Kind::Vector => vector(emitter, spill, other_bank)?,
        Kind::WholeWave => {
            emitter.hit(SpillPath::WholeWaveSpill);
            let transfer = |emitter: &mut Emitter, data: &PhysReg| in_memory(emitter, spill, *data);
            emitter.in_whole_wave(&[(Lanes::All, spill.data)], transfer)?;
        }
    }
    spill.annotate(
        &mut emitter.code,
        emitter.function.info.stack_ptr_offset_reg,
    );
    Ok(())
}

/// Dword `n` of the tuple goes to lane `n` of the slot's first dword.
fn scalar(emitter: &mut Emitter, spill: Spill) -> Result<(), Error> {
    let info = &emitter.function.info;
    let pointers = [emitter.stack.base, Some(info.stack_ptr_offset_reg)];
    let descriptor = (!emitter.subtarget.uses_flat_scratch()).then_some(info.scratch_rsrc_reg);
    if pointers
        .into_iter()
        .chain([descriptor])
        .flatten()
        .any(|reg| reg.overlaps(spill.data))
    {
        let reason = format!(
            "{} addresses the stack, so it can be spilled only to lanes",
            spill.data
        );
        return Err(emitter.place.invalid(reason));
    }
    let saves = spill.direction == Direction::Store;
    let carrier = emitter.open_carrier(spill.data.dword_count(), (!saves).then_some(spill.cell))?;
    let step = if saves { write_lane } else { read_lane };
    for (lane, sgpr) in (0..).zip(spill.data.dwords()) {
        emitter.push(step(&emitter.subtarget, carrier.vgpr.into(), lane, sgpr));
    }
    emitter.close_carrier(carrier, saves.then_some(spill.cell))
}

fn vector(emitter: &mut Emitter, spill: Spill, other_bank: &OtherBank) -> Result<(), Error> {
    let mut left = spill.data.dword_count();
    for (dword, data) in spill.data.dwords().enumerate().rev() {
        let Some(home) = other_bank.home(spill.cell, dword) else {
            break;
        };
        left -= 1;
        let (dst, source) = match spill.direction {
            Direction::Store => (home, data),
            Direction::Load => (data, home),
        };
        let opcode = match (dst.bank(), source.bank()) {
            (Bank::Agpr, Bank::Vgpr) => op::V_ACCVGPR_WRITE_B32_e64,
            (Bank::Vgpr, Bank::Agpr) => op::V_ACCVGPR_READ_B32_e64,
            _ => op::COPY,
        };
        emitter.hit(match (data.bank(), home.bank()) {
            (Bank::Vgpr, Bank::Agpr) => SpillPath::VgprToAgpr,
            (Bank::Agpr, Bank::Vgpr) => SpillPath::AgprToVgpr,
            _ => SpillPath::SameBankCopy,
        });
        emitter.unary(opcode, dst, source);
    }
    if left == spill.data.dword_count() {
        in_memory(emitter, spill, spill.data)
    } else if left > 0 {
        emitter.hit(SpillPath::PartlyToOtherBank);
        in_memory(
            emitter,
            spill,
            PhysReg::tuple(spill.data.bank(), spill.data.index(), left),
        )
    } else {
        Ok(())
    }
}

fn in_memory(emitter: &mut Emitter, spill: Spill, data: PhysReg) -> Result<(), Error> {
    match spill.direction {
        Direction::Store => emitter.access(Direction::Store, data, spill.cell),
        Direction::Load => emitter.load_over(data, spill.cell),
    }
}
