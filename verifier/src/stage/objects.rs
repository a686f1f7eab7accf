//! Stack objects that come to share one place.
//!
//! An object holds nothing outside its lifetime, so two whose lifetimes never meet may have any addresses, equal ones
//! too. The input is then compared as if it had named the other all along.

use laneproof_mir::{Cfg, FrameIndex, Function, Instr, Operand, op};
use rustc_hash::{FxHashMap, FxHashSet};

fn is_marker(instr: &Instr) -> bool {
    matches!(instr.opcode, op::LIFETIME_START | op::LIFETIME_END)
}

fn mentions(function: &Function) -> impl Iterator<Item = FrameIndex> {
    let instrs = function
        .instrs()
        .filter(|(_, instr)| !is_marker(instr) && !instr.opcode.is_debug());
    instrs
        .flat_map(|(_, instr)| &instr.operands)
        .filter_map(Operand::as_frame_index)
}

/// The input with each object replaced by the one that the output names in its stead, where that is allowed.
pub(super) fn shared(before: &Function, after: &Function) -> Option<Function> {
    let replaced: FxHashMap<_, _> = mentions(before).zip(mentions(after)).collect();
    if replaced.iter().all(|(old, new)| old == new) {
        return None;
    }
    let fits = |(&old, &new): (&FrameIndex, &FrameIndex)| {
        let objects = before
            .frame
            .object(old)
            .zip(before.frame.object(new).and(after.frame.object(new)));
        objects.is_some_and(|(old, new)| old.size <= new.size && old.alignment <= new.alignment)
    };
    let mut function = before.clone();
    let operands = function.instrs_mut().flat_map(|instr| &mut instr.operands);
    for operand in operands {
        if let Some(&new) = operand.as_frame_index().and_then(|old| replaced.get(&old)) {
            *operand = Operand::FrameIndex(new);
        }
    }
    for new in replaced.values() {
        if let (Some(ours), Some(theirs)) = (
            function.frame.objects.get_mut(new),
            after.frame.object(*new),
        ) {
            ours.alignment = ours.alignment.max(theirs.alignment);
        }
    }
    (replaced.iter().all(fits) && never_meet(before, &replaced)).then_some(function)
}

/// Whether no two objects with the same replacement can be alive at once. One without markers always is.
fn never_meet(function: &Function, replaced: &FxHashMap<FrameIndex, FrameIndex>) -> bool {
    let object = |instr: &Instr| instr.operands.first().and_then(Operand::as_frame_index);
    let starts = function
        .instrs()
        .filter(|(_, instr)| instr.opcode == op::LIFETIME_START);
    let marked: FxHashSet<FrameIndex> = starts.filter_map(|(_, instr)| object(instr)).collect();
    let cfg = Cfg::new(function);
    let unmarked = replaced
        .keys()
        .copied()
        .filter(|object| !marked.contains(object));
    let mut alive_in = vec![unmarked.collect::<FxHashSet<_>>(); function.blocks.len()];
    let meets = |alive: &FxHashSet<FrameIndex>, one: &FrameIndex| {
        let place = replaced.get(one);
        place.is_some()
            && alive
                .iter()
                .any(|other| other != one && replaced.get(other) == place)
    };
    if alive_in
        .iter()
        .take(1)
        .any(|alive| alive.iter().any(|one| meets(alive, one)))
    {
        return false;
    }
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in cfg.reverse_post_order() {
            let mut alive = alive_in[block.index()].clone();
            for instr in &function[block].instrs {
                match object(instr).filter(|object| marked.contains(object)) {
                    Some(one) if instr.opcode == op::LIFETIME_END => _ = alive.remove(&one),
                    Some(one) if instr.opcode == op::LIFETIME_START && meets(&alive, &one) => {
                        return false;
                    }
                    Some(one) if instr.opcode == op::LIFETIME_START => _ = alive.insert(one),
                    _ => {}
                }
            }
            for next in &function[block].successors {
                alive
                    .iter()
                    .for_each(|&one| has_changed |= alive_in[next.index()].insert(one));
            }
        }
    }
    true
}

/// Whether the input still names an object that the output lacks.
pub(crate) fn names_lost_object(before: &Function, after: &Function) -> bool {
    mentions(before).any(|object| after.frame.object(object).is_none())
}
