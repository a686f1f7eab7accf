//! Gives each stack object its offset. The stack grows upward, from the incoming arguments.

use std::collections::BTreeSet;

use laneproof_mir::{
    Bank, Features, Frame, FrameIndex, Function, ObjectKind, OpName, Operand, StackId, StackObject,
};

use super::plan::{Plan, base_register};
use crate::emit::{Stack, max_offset};
use crate::error::Place;
use crate::spill::{Kind, OtherBank, Spill};
use crate::{Error, Resource};

/// SP is a multiple of this at every call, in bytes per lane.
pub(super) const STACK_ALIGNMENT: u64 = 16;

/// The objects that take scratch memory. One that was meant for lanes does if an instruction still names it.
pub(super) fn objects_in_memory(function: &Function, other_bank: &OtherBank) -> Vec<FrameIndex> {
    let operands = function.instrs().flat_map(|(_, instr)| &instr.operands);
    let named: BTreeSet<_> = operands
        .filter_map(|operand| operand.as_frame_index())
        .collect();
    let objects = function.frame.objects.iter();
    objects
        .filter(|&(index, object)| object.stack_id == StackId::Default || named.contains(index))
        .map(|(&index, _)| index)
        .filter(|&index| !other_bank.holds_all_of(index))
        .collect()
}

pub(super) fn assign_offsets(
    function: &mut Function,
    plan: &Plan,
    other_bank: &OtherBank,
    calls: bool,
) -> Result<Stack, Error> {
    forget_overlapping_local_block(&mut function.frame);
    let mut order = objects_in_memory(function, other_bank);

    let subtarget = function.subtarget;
    let too_large =
        || Place::Part("the frame").exhausted(Resource::Scratch, "for the stack objects");
    let mut emergency = [None; 2];
    let mut end = 0;
    if !order.is_empty() {
        let (always_nests, nests_if_far) = nested_borrowing(function);
        let frame = &mut function.frame;
        let new_slot = |frame: &mut Frame| frame.add(StackObject::new(ObjectKind::Default, 4, 4));
        let last_slot = place(frame, &order)
            .ok_or_else(too_large)?
            .next_multiple_of(4)
            + 4 * u64::from(always_nests);
        let far = last_slot > max_offset(&subtarget) as u64;
        emergency = [
            Some(new_slot(frame)),
            (always_nests || (far && nests_if_far)).then(|| new_slot(frame)),
        ];
        if far {
            let saves: BTreeSet<_> = plan.slots.iter().collect();
            order.sort_by_key(|index| !saves.contains(index));
        }
        // A borrowed register's slot must be within reach of an immediate offset.
        let position = if far { 0 } else { order.len() };
        order.splice(position..position, emergency.into_iter().flatten());
        end = place(frame, &order).ok_or_else(too_large)?;
        function.info.scavenge_fi = emergency[0];
    }

    let frame = &mut function.frame;
    frame.max_alignment = frame.alignment();
    let hands_on_sp = calls || frame.adjusts_stack || frame.has_variable_sized_objects();
    let alignment = frame
        .max_alignment
        .max(if hands_on_sp { STACK_ALIGNMENT } else { 4 });
    // The add without a carry that older parts lack is made from a 24-bit multiply.
    let limit = if subtarget.has(Features::ADD_NO_CARRY) {
        (1 << 31) / u64::from(subtarget.wave_size())
    } else {
        1 << 23
    };
    let fits = |size: &u64| size.saturating_add(alignment) < limit;
    frame.stack_size = end
        .checked_next_multiple_of(alignment)
        .filter(fits)
        .ok_or_else(too_large)?;
    frame.has_calls = calls;
    frame.max_call_frame_size.get_or_insert(0);
    frame.is_callee_saved_info_valid = true;
    let base = base_register(function, plan.frame_pointer);
    Ok(Stack {
        base,
        fixed_base: plan.base_pointer.or(base),
        emergency,
    })
}

/// Whether one instruction may have to borrow two VGPRs at once: in any frame, and in one that needs address registers.
fn nested_borrowing(function: &Function) -> (bool, bool) {
    let (mut always, mut if_far) = (false, false);
    for (_, instr) in function.instrs() {
        always |= instr
            .operands
            .iter()
            .filter_map(Operand::as_frame_index)
            .count()
            > 1;
        if let Some(kind) = Spill::kind_of(instr) {
            let is_agpr = instr.operands[0]
                .as_phys()
                .is_some_and(|reg| reg.bank() == Bank::Agpr);
            let has_carrier = kind == Kind::Scalar
                || (is_agpr && !function.subtarget.has(Features::GFX90A_INSTS));
            if_far |= has_carrier;
            always |= has_carrier && instr.imm(OpName::Offset).is_some_and(|offset| offset != 0);
        }
    }
    (always, if_far)
}

/// Local offsets that put two objects in one place describe no block, as in tests that leave them all 0.
fn forget_overlapping_local_block(frame: &mut Frame) {
    let members = frame.objects.values().filter(|object| object.size > 0);
    let mut extents: Vec<_> = members
        .filter_map(|object| Some((object.local_offset?, object.size)))
        .collect();
    extents.sort_unstable();
    if extents
        .windows(2)
        .any(|pair| pair[0].0.saturating_add_unsigned(pair[0].1) > pair[1].0)
    {
        frame
            .objects
            .values_mut()
            .for_each(|object| object.local_offset = None);
    }
}

/// Places the objects in this order, and returns the end of the last. `None` means that the numbers overflow.
fn place(frame: &mut Frame, order: &[FrameIndex]) -> Option<u64> {
    let within = |value: i64| i32::try_from(value).ok().map(i64::from);
    let end_of = |object: &StackObject| within(object.offset.checked_add_unsigned(object.size)?);
    let align = |offset: i64, alignment: u64| {
        within((offset as u64).checked_next_multiple_of(alignment.max(1))? as i64)
    };
    let mut end = 0;
    // The code may reach one object of the local block from the address of another, so the block stays in one piece.
    let (mut block_alignment, mut block_size) = (1, 0);
    for (index, object) in &frame.objects {
        match (index, object.local_offset) {
            (FrameIndex::Fixed(_), _) => end = end.max(within(object.offset).and(end_of(object))?),
            (_, Some(offset @ 0..)) => {
                block_alignment = block_alignment.max(object.alignment);
                block_size = block_size.max(within(offset.checked_add_unsigned(object.size)?)?);
            }
            _ => {}
        }
    }
    let mut block_start = None;
    for index in order
        .iter()
        .filter(|index| matches!(index, FrameIndex::Stack(_)))
    {
        let object = frame.objects.get_mut(index)?;
        object.stack_id = StackId::Default;
        if let Some(offset @ 0..) = object.local_offset {
            if block_start.is_none() {
                block_start = Some(align(end, block_alignment)?);
                end = block_start? + block_size;
            }
            object.offset = block_start? + offset;
        } else {
            // A spill moves whole dwords, whatever alignment its slot declares.
            let least = if object.kind == ObjectKind::SpillSlot && object.size >= 4 {
                4
            } else {
                1
            };
            object.offset = align(end, object.alignment.max(least))?;
            end = end_of(object)?;
        }
    }
    u64::try_from(end).ok()
}
