//! Replaces the frame indices of an ordinary instruction.
//!
//! The instruction itself is never split or regrouped, because its carry, SCC and clamp depend on the whole operand.
//! It gets the finished address: as an immediate offset, as a constant, or in a register that is computed just before.

use laneproof_mir::{
    Bank, Instr, OpFlags, OpName, Operand, OperandType, PhysReg, RegClass, RegFlags, UnitSet,
    ValueType, op,
};

use crate::emit::{Emitter, Location, max_offset};
use crate::registers::{defined_by, has_markers, named_by};
use crate::spill::SpillPath;
use crate::{Error, Resource};

const PURPOSE: &str = "to hold the address of a stack object";

/// Emits `instr` without its frame indices. `needed` is what is live after it.
pub(super) fn eliminate(
    emitter: &mut Emitter,
    instr: &Instr,
    needed: &UnitSet,
) -> Result<(), Error> {
    // A result's register may hold an address until the instruction overwrites it.
    let operands = instr.operands.iter().enumerate();
    for (index, operand) in operands.filter_map(|(index, each)| Some((index, each.as_reg()?))) {
        let is_early = instr.writes_early(index, &emitter.subtarget);
        match operand.reg.phys() {
            Some(reg) if operand.is_use() || is_early => emitter.avoid(reg),
            Some(reg) => emitter.never_borrow(reg),
            None => {}
        }
    }
    if let Some((dst, location)) = as_address(emitter, instr, needed)? {
        return compute_in_place(emitter, instr, dst, location);
    }
    let mut pending = Vec::new();
    for (position, operand) in instr.operands.iter().enumerate().rev() {
        if let Some(index) = operand.as_frame_index() {
            pending.push((position, emitter.locate(index)?));
        }
    }
    let mut instr = instr.clone();
    if let [(position, location)] = &mut pending[..]
        && fold_into_access(emitter, &mut instr, *position, location)
    {
        emitter.hit(SpillPath::IndexInOffset);
        pending.clear();
    }
    substitute(emitter, instr, &pending, needed)
}

/// The register and address, if `instr` only puts an address plus a constant into a register.
fn as_address(
    emitter: &Emitter,
    instr: &Instr,
    needed: &UnitSet,
) -> Result<Option<(PhysReg, Location)>, Error> {
    let sources = [OpName::Src0, OpName::Src1].map(|name| instr.operand(name));
    let (index, addend) = match (instr.opcode, sources) {
        (
            op::S_MOV_B32 | op::V_MOV_B32_e32 | op::V_MOV_B32_e64,
            [Some(&Operand::FrameIndex(index)), None],
        ) => (index, 0),
        (
            op::S_ADD_I32
            | op::S_ADD_U32
            | op::V_ADD_U32_e32
            | op::V_ADD_U32_e64
            | op::V_ADD_CO_U32_e32
            | op::V_ADD_CO_U32_e64,
            [
                Some(&Operand::FrameIndex(index)),
                Some(&Operand::Imm(addend)),
            ]
            | [
                Some(&Operand::Imm(addend)),
                Some(&Operand::FrameIndex(index)),
            ],
        ) => (index, addend),
        _ => return Ok(None),
    };
    let location = emitter.locate(index)?;
    let size = emitter
        .function
        .frame
        .object(index)
        .map_or(0, |object| object.size);
    let in_object = u64::try_from(addend).is_ok_and(|addend| addend <= size);
    let any_sum = location.base.is_none() || instr.is(OpFlags::SALU) || emitter.can_add_in_lanes();
    let offset = i64::from(location.offset.wrapping_add(addend) as i32);
    let only_result = instr.defs().skip(1).all(|def| {
        def.reg
            .phys()
            .is_some_and(|reg| !needed.overlaps(reg) && def.is_dead())
    });
    let plain = only_result
        && !has_markers(instr)
        && instr.imm(OpName::Clamp).unwrap_or(0) == 0
        && (in_object || any_sum);
    let dst = instr.operands[0]
        .as_phys()
        .filter(|dst| matches!(dst.bank(), Bank::Sgpr | Bank::Vgpr) && dst.size() == 2);
    Ok(dst
        .filter(|_| plain)
        .map(|dst| (dst, Location { offset, ..location })))
}

fn compute_in_place(
    emitter: &mut Emitter,
    instr: &Instr,
    dst: PhysReg,
    location: Location,
) -> Result<(), Error> {
    emitter.hit(SpillPath::IndexInDestination);
    emitter.avoid(dst);
    if dst.is_vector() {
        emitter.vector_address(dst, location);
    } else {
        emitter.scalar_address(dst, location)?;
    }
    let mut defs = emitter
        .code
        .iter_mut()
        .rev()
        .filter_map(|instr| instr.operands.first_mut()?.as_reg_mut());
    if let (Some(last), Some(original)) = (
        defs.find(|def| def.is_def() && def.reg == dst.into()),
        instr.defs().next(),
    ) {
        last.flags = original.flags & !RegFlags::RENAMABLE;
    }
    Ok(())
}

/// Moves as much of the address of a stack access as it can into its base and offset fields.
/// Returns whether that was all of it; otherwise `location` is the rest.
fn fold_into_access(
    emitter: &Emitter,
    instr: &mut Instr,
    position: usize,
    location: &mut Location,
) -> bool {
    let Some(offset) = instr
        .imm(OpName::Offset)
        .and_then(|offset| offset.checked_add(location.offset))
    else {
        return false;
    };
    let near = (0..=max_offset(&emitter.subtarget)).contains(&offset);
    let flat = emitter.subtarget.uses_flat_scratch();
    let is_at = |name| instr.opcode.operand_index(name) == Some(position);
    let descriptor = instr.operand(OpName::Srsrc).and_then(Operand::as_phys);
    let is_stack_buffer = descriptor == Some(emitter.function.info.scratch_rsrc_reg)
        && instr.imm(OpName::Soffset) == Some(0);
    let without_register = if !flat && is_stack_buffer && is_at(OpName::Vaddr) {
        let Some(opcode) = instr.opcode.without_base() else {
            return false;
        };
        if let (Some(base), Some(soffset)) =
            (location.base.take(), instr.operand_mut(OpName::Soffset))
        {
            *soffset = base.into();
        }
        Some(opcode)
    } else if flat && instr.is(OpFlags::FLAT_SCRATCH) && is_at(OpName::Saddr) {
        let has_address =
            instr.operand(OpName::Vaddr).is_some() || emitter.has_absolute_addresses();
        instr.opcode.without_base().filter(|_| has_address)
    } else {
        return false;
    };
    match (location.base, without_register) {
        (Some(base), _) if near => instr.operands[position] = base.into(),
        (None, Some(opcode)) if near => {
            instr.operands.remove(position);
            instr.opcode = opcode;
        }
        _ => return false,
    }
    if let Some(field) = instr.operand_mut(OpName::Offset) {
        *field = offset.into();
    }
    true
}

/// Gives each pending operand its address, and emits the instruction inside whatever that takes.
fn substitute(
    emitter: &mut Emitter,
    mut instr: Instr,
    pending: &[(usize, Location)],
    needed: &UnitSet,
) -> Result<(), Error> {
    let Some((&(position, location), rest)) = pending.split_last() else {
        emitter.scc_needed = needed.overlaps(PhysReg::SCC);
        defined_by(&instr).for_each(|reg| emitter.avoid(reg));
        emitter.push(instr);
        return Ok(());
    };
    let ready = match location.base {
        None => Some(Operand::Imm(location.offset)),
        Some(base) => (emitter.scale() == 1 && location.offset == 0).then(|| base.into()),
    };
    if let Some(operand) = ready.filter(|operand| accepts(emitter, &mut instr, position, operand)) {
        emitter.hit(SpillPath::IndexAsOperand);
        instr.operands[position] = operand;
        return substitute(emitter, instr, rest, needed);
    }
    through_register(emitter, instr, (position, location), rest, needed)
}

/// Computes one operand's address in a register: a free one, a borrowed VGPR, the base itself, or last a dead M0.
/// The `rest` are substituted while it is held.
fn through_register(
    emitter: &mut Emitter,
    mut instr: Instr,
    (position, location): (usize, Location),
    rest: &[(usize, Location)],
    needed: &UnitSet,
) -> Result<(), Error> {
    let info = instr
        .opcode
        .operand(position)
        .filter(|info| info.tied_to.is_none());
    let class = info
        .and_then(|info| info.class(&emitter.subtarget))
        .filter(|class| class.size() == 2);
    let Some(class) = class else {
        return Err(Error::Unsupported(format!(
            "a frame index as operand {position} of {}",
            instr.opcode
        )));
    };
    let takes_vgpr = class.has_bank(Bank::Vgpr);
    let takes = |emitter: &Emitter, instr: &mut Instr, sgpr: PhysReg| {
        class.contains(sgpr) && (!takes_vgpr || accepts(emitter, instr, position, &sgpr.into()))
    };
    let sgpr = emitter
        .free_sgprs(1)
        .filter(|&sgpr| takes(emitter, &mut instr, sgpr));
    let base = location
        .base
        .filter(|&base| takes(emitter, &mut instr, base));
    // Code can follow the instruction only if that leaves it the registers and lanes to work with.
    let undoable =
        |reg: PhysReg| !instr.is(OpFlags::CALL) && !defined_by(&instr).any(|def| def.overlaps(reg));
    let can_borrow = takes_vgpr && undoable(PhysReg::EXEC);
    let base = base.filter(|&base| {
        undoable(base) && !named_by(&instr).any(|reg| reg.overlaps(base)) && rest.is_empty()
    });
    let finish = |emitter: &mut Emitter, reg: PhysReg| {
        if reg.is_vector() {
            emitter.vector_address(reg, location);
        } else {
            emitter.scalar_address(reg, location)?;
        }
        instr.operands[position] = reg.into();
        substitute(emitter, instr, rest, needed)
    };
    let scalar_is_short = !takes_vgpr || !emitter.scc_needed || location.base.is_none();
    let vgpr = if takes_vgpr && !(sgpr.is_some() && scalar_is_short) {
        emitter.take_vgpr()
    } else {
        None
    };
    if let Some(reg) = vgpr.or_else(|| emitter.take(sgpr?)) {
        emitter.hit(if reg.is_vector() {
            SpillPath::IndexInVgpr
        } else {
            SpillPath::IndexInSgpr
        });
        emitter.lend(reg, finish)
    } else if can_borrow {
        emitter.hit(SpillPath::IndexInVgpr);
        emitter.with_vgpr(PURPOSE, finish)
    } else if let Some(base) = base {
        emitter.hit(SpillPath::IndexInBase);
        finish(emitter, base)?;
        emitter.restore_base(base, location.offset);
        Ok(())
    } else if is_scalar(class)
        && let Some(m0) = emitter.take(PhysReg::M0)
    {
        emitter.hit(SpillPath::AddressInM0);
        emitter.lend(m0, finish)
    } else {
        Err(emitter.exhausted(
            if takes_vgpr {
                Resource::Vgpr
            } else {
                Resource::Sgpr
            },
            PURPOSE,
        ))
    }
}

fn is_scalar(class: RegClass) -> bool {
    class.contains(PhysReg::M0) && !class.has_bank(Bank::Vgpr)
}

/// Whether the instruction is legal with `operand` at `position`, and would read all 32 bits of it.
fn accepts(emitter: &Emitter, instr: &mut Instr, position: usize, operand: &Operand) -> bool {
    let ty = instr
        .opcode
        .operand(position)
        .map_or(OperandType::Unknown, |info| info.ty);
    let value_fits = match (operand, ty.value_type()) {
        (Operand::Imm(_), Some(ty)) => matches!(ty, ValueType::I32 | ValueType::F32),
        (Operand::Imm(_), None) => ty != OperandType::Reg,
        _ => matches!(ty, OperandType::Reg | OperandType::Source(..)),
    };
    let original = std::mem::replace(&mut instr.operands[position], operand.clone());
    let legal = value_fits && instr.check_operands(emitter.function).is_ok();
    instr.operands[position] = original;
    legal
}
