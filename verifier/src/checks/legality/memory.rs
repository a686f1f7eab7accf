//! What spill pseudos and memory operands say of memory, which later passes believe.

use laneproof_mir::{
    FrameIndex, Function, Instr, InstrRef, MemoryFlags, MemoryOperand, ObjectKind, OpFlags, OpName,
    Operand, Segment, SpillKind, StackId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fault;
use crate::{Fault, stage};

/// The decoder takes a slot for a register of its own. These are the slots that are none, each with its first fault.
pub(super) fn shared_slots(function: &Function) -> Vec<(InstrRef, String)> {
    let (mut spills, mut addressed) = (Vec::new(), FxHashSet::default());
    for (at, instr) in function.instrs() {
        let objects = instr.operands.iter().filter_map(Operand::as_frame_index);
        match instr.opcode.spill() {
            Some(spill) => spills.extend(objects.map(|index| (at, spill, index))),
            None if instr.is(OpFlags::META) => {}
            None => addressed.extend(objects),
        }
    }
    let (mut holds_scalars, mut reported) = (FxHashMap::default(), FxHashSet::default());
    let faults = spills.into_iter().filter_map(|(at, spill, index)| {
        let (instr, object) = (&function[at], function.frame.object(index)?);
        let is_scalar = spill.kind == SpillKind::Scalar;
        let start = instr.imm(OpName::Offset).unwrap_or(0);
        let bytes = 2 * u64::from(function.operand_size(instr.operands.first()?.as_reg()?));
        let problem = if *holds_scalars.entry(index).or_insert(is_scalar) != is_scalar {
            "holds both SGPRs and vector registers"
        } else if !u64::try_from(start).is_ok_and(|start| start + bytes <= object.size) {
            "does not hold all of the spill"
        } else if !is_scalar && object.stack_id != StackId::Default {
            "gets no scratch memory"
        } else if addressed.contains(&index)
            || matches!(index, FrameIndex::Fixed(_)) && object.kind != ObjectKind::SpillSlot
        {
            "is memory that the program can reach too"
        } else {
            return None;
        };
        reported
            .insert(index)
            .then(|| (at, format!("{index} {problem}")))
    });
    faults.collect()
}

/// A claim of the output's memory operands that the values do not show.
pub(super) fn new_claim(before: &Function, after: &Function) -> Option<Fault> {
    let rule = "memory-operand";
    if let Some((at, _)) = after.instrs().find(|(_, instr)| is_invariant_reload(instr))
        && !before.instrs().any(|(_, instr)| is_invariant_reload(instr))
    {
        return Some(fault(after, at, rule, "calls scratch memory invariant"));
    }
    // Where only memory operands change, no values are compared.
    let pairs = || before.instrs().zip(after.instrs());
    let mut changed = pairs().take_while(|((_, old), (_, new))| old.opcode == new.opcode);
    let (_, (at, _)) =
        changed.find(|((_, old), (_, new))| old.memory != new.memory && !follows(old, new))?;
    let problem = "its memory operands claim what the input's do not, or drop an ordering";
    stage::differ_only_in_numbering(before, after).then(|| fault(after, at, rule, problem))
}

fn is_invariant_reload(instr: &Instr) -> bool {
    let is_scratch = |segment| matches!(segment, Segment::Scratch | Segment::Buffer);
    let is_invariant = |access: MemoryOperand| access.flags.contains(MemoryFlags::INVARIANT);
    (instr.is(OpFlags::SPILL)
        || instr
            .opcode
            .facts()
            .access
            .is_some_and(|access| is_scratch(access.segment)))
        && instr.memory_operands().any(is_invariant)
}

/// Whether the new memory operands are as ordered as the old, and allow no more. llc fills in what people leave out.
fn follows(old: &Instr, new: &Instr) -> bool {
    fn order<'a>(access: &MemoryOperand<'a>) -> impl PartialEq + use<'a> {
        (
            access.flags & MemoryFlags::VOLATILE,
            access.ordering,
            access.failure_ordering,
            access.scope,
        )
    }
    let allows = MemoryFlags::INVARIANT | MemoryFlags::DEREFERENCEABLE;
    let implies = |old: &MemoryOperand, new: &MemoryOperand| {
        let alignment = |access: &MemoryOperand| access.alignment.or(access.size);
        old.flags.contains(new.flags & allows)
            && (old.address_space.zip(new.address_space))
                .is_none_or(|(old, new)| old == new || new == 0)
            && (old.size.zip(new.size)).is_none_or(|(old, new)| old <= new)
            && (alignment(old).zip(new.alignment)).is_none_or(|(old, new)| old >= new)
    };
    let (old, new): (Vec<_>, Vec<_>) = (
        old.memory_operands().collect(),
        new.memory_operands().collect(),
    );
    let mut atomic = old
        .iter()
        .filter(|access| order(access) != order(&MemoryOperand::default()));
    atomic.all(|old| new.iter().any(|new| order(new) == order(old)))
        && new.iter().all(|new| match old[..] {
            [] => !new.flags.intersects(allows),
            _ => old.iter().any(|old| implies(old, new)),
        })
}
