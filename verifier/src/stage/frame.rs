//! Where stack objects are, and whether the output's frame can hold them.

use laneproof_mir::{
    FrameIndex, Function, Instr, InstrFlags, ObjectKind, OpFlags, Operand, PhysReg, StackId,
    StackObject, op,
};
use rustc_hash::FxHashSet;

use super::Obstacle;
use super::{Pending, Transition};
use crate::program::{
    Anchor, Extent, Loc, Place, Program, SCRATCH_LIMIT, STACK_ALIGN, Source, Step,
};

pub(super) struct Layout<'a> {
    before: &'a Function,
    after: &'a Function,
    pub(super) transition: Transition,
    /// What the output's offsets count from.
    pub(super) base: Anchor,
    /// Where the output's prologue claims to put SP, in bytes per lane from its entry value, or from 0 at the
    /// bottom of the stack. The input starts with this SP, so calls and returns check the claim.
    pub(super) stack_top: Option<u32>,
    /// The output's prologue points FP at the base.
    pub(super) sets_frame_pointer: bool,
}

/// Kernels, shaders and chain functions have no caller's frame below theirs.
pub(super) fn is_bottom_of_stack(function: &Function) -> bool {
    function.info.is_entry_function || is_chain(function)
}

/// llc goes by the convention, whatever `isChainFunction` says.
pub(super) fn is_chain(function: &Function) -> bool {
    function.info.is_chain_function || function.calling_conv.is_chain()
}

pub(super) fn is_in_memory(object: &StackObject) -> bool {
    object.stack_id == StackId::Default
        && object.kind != ObjectKind::VariableSized
        && object.size > 0
}

fn end(object: &StackObject) -> i64 {
    object.offset.saturating_add_unsigned(object.size)
}

/// The slot that a spill pseudo names.
pub(super) fn spill_slot(instr: &Instr) -> Option<FrameIndex> {
    let mut slots = instr.operands.iter().filter(|_| instr.is(OpFlags::SPILL));
    slots.find_map(Operand::as_frame_index)
}

/// The instructions that write a register in the entry block, before any call.
fn first_writes(function: &Function, reg: PhysReg) -> impl Iterator<Item = &Instr> {
    let instrs = function
        .blocks
        .iter()
        .take(1)
        .flat_map(|block| &block.instrs);
    instrs
        .take_while(|instr| !instr.is(OpFlags::CALL))
        .filter(move |instr| {
            let first = instr.operands.first().and_then(Operand::as_reg);
            first.is_some_and(|def| def.is_def() && def.reg == reg.into())
        })
}

impl<'a> Layout<'a> {
    pub(super) fn new(
        before: &'a Function,
        after: &'a Function,
        transition: Transition,
    ) -> Result<Self, Obstacle> {
        let align = after
            .frame
            .alignment()
            .clamp(STACK_ALIGN.into(), SCRATCH_LIMIT.into()) as u32;
        let base = if is_bottom_of_stack(after) {
            Anchor::Zero
        } else {
            Anchor::Stack { align }
        };
        let mut layout = Self {
            before,
            after,
            transition,
            base,
            stack_top: None,
            sets_frame_pointer: false,
        };
        if !transition.does(Pending::FRAME) {
            return Ok(layout);
        }
        if before.info.is_whole_wave_function {
            return Err(Obstacle::unsupported("the frame of a whole-wave function"));
        }
        if after
            .info
            .extra
            .iter()
            .any(|(key, value)| key == "scratchReservedForDynamicVGPRs" && value != "0")
        {
            return Err(Obstacle::unsupported("scratch reserved for dynamic VGPRs"));
        }
        let is_flagged = |instr: &&Instr| instr.flags.contains(InstrFlags::FRAME_SETUP);
        let frame_pointer = after.info.frame_offset_reg;
        layout.sets_frame_pointer = first_writes(after, frame_pointer)
            .any(|instr| is_flagged(&instr))
            || first_writes(after, frame_pointer).count()
                > first_writes(before, frame_pointer).count()
                && is_bottom_of_stack(after);
        // A callee needs some SP, and only a kernel has none to begin with.
        let top = layout
            .stack_adjustment()
            .or((is_bottom_of_stack(after) && layout.makes_calls()).then_some(0));
        if let Some(bytes) =
            top.filter(|bytes| *bytes < 0 || bytes % i64::from(layout.scale()) != 0)
        {
            return Err(Obstacle::illegal(
                "stack-pointer-misplaced",
                format!("the prologue moves SP by {bytes}"),
            ));
        }
        layout.stack_top = top.map(|bytes| (bytes / i64::from(layout.scale())) as u32);
        layout.check_objects(|index| {
            matches!(index, FrameIndex::Fixed(_)) && before.frame.object(index).is_some()
        })?;
        layout.check_stack_pointer()?;
        super::local_block::check_kept(before, after)?;
        Ok(layout)
    }

    fn makes_calls(&self) -> bool {
        let mut instrs = self.before.instrs();
        self.before.frame.has_calls
            && instrs.any(|(_, instr)| instr.is(OpFlags::CALL) && !instr.is(OpFlags::RETURN))
    }

    /// The sum of the constants that the prologue gives to SP: in its flagged instructions, or else in those that the
    /// output has more than the input before its first call.
    fn stack_adjustment(&self) -> Option<i64> {
        let writes = |function| first_writes(function, self.after.info.stack_ptr_offset_reg);
        let mut added: Vec<&Instr> = writes(self.after)
            .filter(|instr| instr.flags.contains(InstrFlags::FRAME_SETUP))
            .collect();
        if added.is_empty() && (is_bottom_of_stack(self.after) || self.makes_calls()) {
            let surplus = writes(self.after)
                .count()
                .saturating_sub(writes(self.before).count());
            added.extend(
                writes(self.after)
                    .take(surplus)
                    .filter(|instr| !instr.flags.contains(InstrFlags::FRAME_DESTROY)),
            );
        }
        let amount = |instr: &Instr| {
            let constant = i64::from(instr.operands.iter().find_map(Operand::as_imm)? as i32);
            match instr.opcode {
                op::S_MOV_B32 | op::S_ADD_I32 | op::S_ADD_U32 => Some(constant),
                op::S_SUB_I32 | op::S_SUB_U32 => Some(-constant),
                _ => None,
            }
        };
        added
            .into_iter()
            .filter_map(amount)
            .reduce(|sum, amount| sum + amount)
    }

    /// SP and FP count bytes for the whole wave under MUBUF, and per lane under flat scratch.
    pub(super) fn scale(&self) -> u32 {
        if self.after.subtarget.uses_flat_scratch() {
            1
        } else {
            self.after.subtarget.wave_size()
        }
    }

    pub(super) fn stack_pointer(&self) -> Option<(Loc, u32)> {
        let reg = self.after.info.stack_ptr_offset_reg;
        // A kernel that calls is given its SP with its frame, and `check_stack_pointer` then holds that to the same bounds.
        let is_to_be_set = self.transition.output.contains(Pending::FRAME) && self.makes_calls();
        ((is_to_be_set || !is_bottom_of_stack(self.after)) && reg.size() == 2)
            .then(|| (Place::from(reg).loc(), self.scale()))
    }

    /// The entry SP, or 0.
    pub(super) fn bottom(&self) -> Anchor {
        if self.base == Anchor::Zero {
            Anchor::Zero
        } else {
            Anchor::Stack { align: STACK_ALIGN }
        }
    }

    fn anchor(&self, index: FrameIndex) -> Anchor {
        match index {
            FrameIndex::Fixed(_) => self.bottom(),
            FrameIndex::Stack(_) => self.base,
        }
    }

    /// What a frame index means on either side.
    pub(super) fn address(&self, index: FrameIndex) -> Source {
        match self
            .after
            .frame
            .object(index)
            .filter(|_| self.transition.does(Pending::FRAME))
        {
            Some(object) => Source::Frame {
                anchor: self.anchor(index),
                offset: object.offset as i32,
            },
            None => {
                let object = self.before.frame.object(index);
                let align = object.map_or(1, |object| {
                    object.alignment.clamp(1, SCRATCH_LIMIT.into()) as u32
                });
                Source::Frame {
                    anchor: Anchor::Object {
                        index,
                        align: 1 << align.ilog2(),
                    },
                    offset: 0,
                }
            }
        }
    }

    /// The output's memory that the input has no address for.
    pub(super) fn private(
        &self,
        input: &Program,
        output: &Program,
    ) -> Result<Vec<Extent>, Obstacle> {
        let (before, after) = (self.before, self.after);
        let accesses = |program: &Program| {
            let steps = program.blocks.iter().flat_map(|block| &block.steps);
            steps
                .filter(|(_, step)| matches!(step, Step::Scratch(_)))
                .count()
        };
        let mut private: FxHashSet<FrameIndex> = FxHashSet::default();
        if self.transition.does(Pending::FRAME) {
            let instrs = before
                .instrs()
                .filter(|(_, instr)| !instr.opcode.is_debug() && spill_slot(instr).is_none());
            let addressed: FxHashSet<_> = instrs
                .flat_map(|(_, instr)| &instr.operands)
                .filter_map(Operand::as_frame_index)
                .collect();
            let is_slot = |index| {
                before
                    .frame
                    .object(index)
                    .is_none_or(|object| object.kind == ObjectKind::SpillSlot)
            };
            private.extend(after.frame.objects.keys().filter(|&&index| is_slot(index)));
            private.extend(before.instrs().filter_map(|(_, instr)| spill_slot(instr)));
            private.retain(|index| !addressed.contains(index));
        } else if self.transition.does(Pending::BRANCH_RANGE) && accesses(output) > accesses(input)
        {
            // The emergency slot is the input's, or a new object.
            let is_free = |&slot: &FrameIndex| {
                before.info.scavenge_fi == Some(slot) || before.frame.object(slot).is_none()
            };
            private.extend(after.info.scavenge_fi.filter(is_free));
            self.check_objects(|index| !private.contains(&index))?;
        }
        let objects = after
            .frame
            .objects
            .iter()
            .filter(|(index, object)| is_in_memory(object) && private.contains(index));
        let extent = |(&index, object): (&FrameIndex, &StackObject)| Extent {
            anchor: self.anchor(index),
            offset: object.offset as i32,
            bytes: object.size.min(SCRATCH_LIMIT.into()) as u32,
        };
        Ok(objects.map(extent).collect())
    }

    /// Each object that is not `given` is aligned, apart from all others, and within the frame.
    fn check_objects(&self, is_given: impl Fn(FrameIndex) -> bool) -> Result<(), Obstacle> {
        let mut objects: Vec<_> = self
            .after
            .frame
            .objects
            .iter()
            .filter(|(_, object)| is_in_memory(object))
            .collect();
        objects.sort_by_key(|(_, object)| object.offset);
        // The object that reaches furthest so far, among all and among those that the pass placed.
        let mut furthest = [None::<(i64, FrameIndex)>; 2];
        for (&index, object) in objects {
            let (is_given, offset, size) =
                (is_given(index), object.offset, self.after.frame.stack_size);
            if let Some((_, other)) =
                furthest[usize::from(is_given)].filter(|&(reach, _)| reach > offset)
            {
                return Err(Obstacle::illegal(
                    "objects-overlap",
                    format!("{index} overlaps {other}"),
                ));
            }
            let end = end(object);
            for known in &mut furthest[..2 - usize::from(is_given)] {
                *known = (*known).max(Some((end, index)));
            }
            if !is_given && (offset < 0 || !(offset as u64).is_multiple_of(object.alignment)) {
                let message = format!(
                    "{index} is at offset {offset}, but needs {}-byte alignment inside the frame",
                    object.alignment
                );
                return Err(Obstacle::illegal("object-misplaced", message));
            } else if !is_given && end as u64 > size {
                let message =
                    format!("{index} ends {end} bytes into the frame, but its stackSize is {size}");
                return Err(Obstacle::illegal("object-outside-frame", message));
            }
        }
        Ok(())
    }

    /// A callee's frame and a dynamic allocation begin at SP.
    fn check_stack_pointer(&self) -> Result<(), Obstacle> {
        let (top, makes_calls) = (self.stack_top.unwrap_or(0), self.makes_calls());
        let slack = if let Anchor::Stack { align } = self.base {
            align - STACK_ALIGN
        } else {
            0
        };
        let placed = self.after.frame.objects.iter().filter(|&(&index, object)| {
            is_in_memory(object)
                && (matches!(index, FrameIndex::Stack(_))
                    || self.before.frame.object(index).is_none())
        });
        let last = placed
            .map(|(&index, object)| (end(object).saturating_add(slack.into()), index))
            .max();
        if let Some((needed, index)) = last.filter(|&(needed, _)| needed > top.into())
            && (makes_calls || self.before.frame.has_variable_sized_objects())
        {
            let message = format!(
                "{index} ends up to {needed} bytes into the frame, but SP is raised by {top}"
            );
            return Err(Obstacle::illegal("object-above-stack-pointer", message));
        }
        match makes_calls && !top.is_multiple_of(STACK_ALIGN) {
            true => Err(Obstacle::illegal(
                "stack-pointer-misaligned",
                format!("SP is raised by {top} bytes before a call"),
            )),
            false => Ok(()),
        }
    }
}
