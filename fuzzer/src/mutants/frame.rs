//! Faults in the stack frame: in which slot an instruction names, and in what the header says of an object.

use laneproof_mir::{
    FrameIndex, Function, Instr, ObjectKind, Operand, SpillKind, StackId, StackObject,
};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::Base;
use super::damage::{Mutant, rule};

/// Gives a spill or a reload another slot of the same kind and size.
pub(super) fn replace_slot(function: &Function, random: &mut impl Rng) -> Option<Mutant> {
    let spills = function
        .instrs()
        .filter(|(_, instr)| instr.opcode.spill().is_some());
    let (at, instr) = spills.choose(random)?;
    let mut operands = instr.operands.iter().enumerate();
    let (index, old) = operands.find_map(|(index, old)| Some((index, old.as_frame_index()?)))?;
    let shape = |object: &StackObject| (object.kind, object.stack_id, object.size);
    let wanted = shape(function.frame.object(old)?);
    let others = function.frame.objects.iter();
    let (&new, _) = others
        .filter(|&(&new, object)| new != old && shape(object) == wanted)
        .choose(random)?;
    let mut mutant = function.clone();
    mutant[at].operands[index] = new.into();
    mutant[at].memory = (instr.memory.as_deref())
        .map(|text| text.replace(&old.to_string(), &new.to_string()).into());
    Some(Mutant::at(mutant, at))
}

fn users(function: &Function, index: FrameIndex) -> impl Iterator<Item = &Instr> {
    let instrs = function.instrs().map(|(_, instr)| instr);
    instrs.filter(move |instr| instr.operands.contains(&Operand::FrameIndex(index)))
}

fn is_addressed(function: &Function, index: FrameIndex) -> bool {
    users(function, index).any(|instr| instr.opcode.spill().is_none())
}

/// The most bytes that a spill or a reload of vector registers moves in the object.
fn spilled_bytes(function: &Function, index: FrameIndex) -> u64 {
    let bytes = |instr: &Instr| {
        instr
            .opcode
            .spill()
            .filter(|spill| spill.kind != SpillKind::Scalar)?;
        let offset = instr.imm(laneproof_mir::OpName::Offset)?;
        Some(offset as u64 + 2 * u64::from(function.operand_size(instr.regs().next()?)))
    };
    users(function, index).filter_map(bytes).max().unwrap_or(0)
}

/// Changes one field of a stack object, or `stackSize`.
pub(super) fn change_object(base: &Base, random: &mut impl Rng) -> Option<Mutant> {
    let (before, after) = (&base.before, &base.after);
    let (&index, old) = after.frame.objects.iter().choose(random)?;
    let given = before.frame.object(index);
    let is_memory = old.stack_id == StackId::Default && old.kind != ObjectKind::VariableSized;
    // The rules are about an object that `prologepilog` has yet to place, from what the header says.
    let is_pending = base.awaits_frame() && is_memory;
    let addressed = given.filter(|_| is_pending && is_addressed(after, index));
    let spilled = if is_pending {
        spilled_bytes(after, index)
    } else {
        0
    };
    let is_placed = matches!(index, FrameIndex::Fixed(_));

    let mut mutant = after.clone();
    let new = mutant.frame.objects.get_mut(&index)?;
    let (field, harm) = match random.random_range(0..7) {
        0 => {
            new.size = *[old.size / 2, old.size.saturating_sub(4), old.size + 4].choose(random)?;
            let is_short =
                new.size < spilled || addressed.is_some_and(|given| new.size < given.size);
            (
                "size",
                rule(
                    is_short && !is_placed,
                    "an object is smaller than what is put in it",
                ),
            )
        }
        1 => {
            new.offset += [-4, 4, 16].choose(random)?;
            (
                "offset",
                rule(
                    is_placed && addressed.is_some(),
                    "an argument is not where the caller put it",
                ),
            )
        }
        2 => {
            new.alignment = *[old.alignment.div_ceil(2), 1, old.alignment * 8].choose(random)?;
            let is_less = addressed.is_some_and(|given| new.alignment < given.alignment);
            (
                "alignment",
                rule(is_less && !is_placed, "an addressed object is less aligned"),
            )
        }
        3 => {
            new.stack_id =
                *[StackId::Default, StackId::SgprSpill, StackId::NoAlloc].choose(random)?;
            let is_used = (addressed.is_some() || spilled > 0) && !is_placed;
            (
                "stack-id",
                rule(is_used, "an object that is in use gets no scratch memory"),
            )
        }
        4 => {
            new.kind = match old.kind {
                ObjectKind::Default => ObjectKind::SpillSlot,
                _ => ObjectKind::Default,
            };
            (
                "type",
                rule(
                    addressed.is_some() && old.kind == ObjectKind::Default,
                    "an addressed object is taken for a spill slot, which nothing aliases",
                ),
            )
        }
        5 => {
            mutant.frame.objects.remove(&index);
            users(after, index).next().is_none().then_some(())?;
            ("stack", None)
        }
        _ => {
            let end = old.offset.checked_add_unsigned(old.size)?;
            mutant.frame.stack_size = u64::try_from(end - 4).ok()?.min(after.frame.stack_size);
            let is_used =
                !base.awaits_frame() && is_memory && !is_placed && is_addressed(before, index);
            (
                "stackSize",
                rule(
                    is_used,
                    "an addressed object ends beyond the scratch memory that is asked for",
                ),
            )
        }
    };
    Some(Mutant {
        field: Some(field),
        ..Mutant::new(mutant).harmful_by(harm)
    })
}
