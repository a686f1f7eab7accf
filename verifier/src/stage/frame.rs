//! Where stack objects are, and whether the output's frame can hold them.

use laneproof_mir::{
    FrameIndex, Function, Instr, InstrFlags, ObjectKind, Operand, PhysReg, StackId, StackObject, op,
};
use rustc_hash::FxHashSet;

use super::Obstacle;
use super::{Pending, Transition as Contract};
use crate::Fault;
use crate::program::{
    Anchor, Extent, Loc, Place, Program, SCRATCH_LIMIT, STACK_ALIGN, Source, Step,
};

pub(super) struct Layout<'a> {
    before: &'a Function,
    after: &'a Function,
    pub(super) contract: Contract,
    /// What the output's offsets count from.
    pub(super) base: Anchor,
    /// Where the output's prologue puts SP, in bytes per lane from its entry value, or from 0 at the
    /// bottom of the stack. This is a guess from the text, which calls and returns then check.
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

fn is_in_memory(object: &StackObject) -> bool {
    object.stack_id == StackId::Default
        && object.kind != ObjectKind::VariableSized
        && object.size > 0
}

impl<'a> Layout<'a> {
    pub(super) fn new(
        before: &'a Function,
        after: &'a Function,
        contract: Contract,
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
            contract,
            base,
            stack_top: None,
            sets_frame_pointer: false,
        };
        if !contract.does(Pending::FRAME) {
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
        let setup = |reg| layout.prologue_writes(reg);
        let bump = setup(after.info.stack_ptr_offset_reg)
            .find_map(|instr| instr.operands.iter().find_map(Operand::as_imm));
        let sets_frame_pointer = setup(after.info.frame_offset_reg).next().is_some();
        (layout.stack_top, layout.sets_frame_pointer) = (
            bump.map(|bytes| bytes as u32 / layout.scale()),
            sets_frame_pointer,
        );
        layout
            .check()
            .map_or(Ok(layout), |fault| Err(Obstacle::Illegal(fault)))
    }

    /// The instructions of the output's prologue that write a register.
    fn prologue_writes(&self, reg: PhysReg) -> impl Iterator<Item = &'a Instr> + use<'a> {
        let writes = move |instr: &&Instr| {
            instr
                .operands
                .first()
                .and_then(Operand::as_reg)
                .is_some_and(|def| def.is_def() && def.reg == reg.into())
        };
        let entry = |function: &'a Function| {
            function
                .blocks
                .iter()
                .take(1)
                .flat_map(|block| &block.instrs)
                .filter(writes)
        };
        // Without a caller, the prologue just loads a constant and does not flag it.
        let loads_constant = is_bottom_of_stack(self.after)
            && entry(self.after).count() > entry(self.before).count();
        let is_prologue = move |&(index, instr): &(usize, &Instr)| {
            instr.flags.contains(InstrFlags::FRAME_SETUP)
                || (loads_constant && index == 0 && instr.opcode == op::S_MOV_B32)
        };
        entry(self.after)
            .enumerate()
            .filter(is_prologue)
            .map(|(_, instr)| instr)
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
        (!is_bottom_of_stack(self.after) && reg.size() == 2)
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
            .filter(|_| self.contract.does(Pending::FRAME))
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
    pub(super) fn private(&self, input: &Program, output: &Program) -> Vec<Extent> {
        let extent = |(&index, object): (&FrameIndex, &StackObject)| Extent {
            anchor: self.anchor(index),
            offset: object.offset as i32,
            bytes: object.size.min(SCRATCH_LIMIT.into()) as u32,
        };
        let objects = self
            .after
            .frame
            .objects
            .iter()
            .filter(|(_, object)| is_in_memory(object));
        if !self.contract.does(Pending::FRAME) {
            let accesses = |program: &Program| {
                program
                    .blocks
                    .iter()
                    .flat_map(|block| &block.steps)
                    .filter(|(_, step)| matches!(step, Step::Scratch(_)))
                    .count()
            };
            let spills =
                self.contract.does(Pending::BRANCH_RANGE) && accesses(output) > accesses(input);
            return objects
                .filter(|(index, _)| spills && Some(**index) == self.after.info.scavenge_fi)
                .map(extent)
                .collect();
        }
        let (mut spilled, mut addressed) = (FxHashSet::default(), FxHashSet::default());
        for (_, instr) in self
            .before
            .instrs()
            .filter(|(_, instr)| !instr.opcode.is_debug())
        {
            for index in instr.operands.iter().filter_map(Operand::as_frame_index) {
                if instr.opcode.name().starts_with("SI_") && instr.opcode.name().contains("SPILL") { &mut spilled } else { &mut addressed }.insert(index);
            }
        }
        let is_private = |index: &FrameIndex| match self.before.frame.object(*index) {
            Some(object) => {
                spilled.contains(index)
                    || (object.kind == ObjectKind::SpillSlot && !addressed.contains(index))
            }
            None => true,
        };
        objects
            .filter(|(index, _)| is_private(index))
            .map(extent)
            .collect()
    }

    fn check(&self) -> Option<Fault> {
        let fault = |rule, message| Some(Fault::new(rule, None, message));
        let mut objects: Vec<_> = self
            .after
            .frame
            .objects
            .iter()
            .filter(|(_, object)| is_in_memory(object))
            .collect();
        objects.sort_by_key(|(_, object)| object.offset);
        let end = |object: &StackObject| object.offset.saturating_add_unsigned(object.size);
        // The object that reaches furthest so far, among all and among those that the pass placed.
        let (mut furthest, mut furthest_placed) =
            (None::<(FrameIndex, i64)>, None::<(FrameIndex, i64)>);
        for (&index, object) in objects {
            // A slot that went to lanes has vanished, and its number may have been given out again.
            let original = self.before.frame.object(index).filter(|original| {
                matches!(index, FrameIndex::Fixed(_))
                    || (original.kind != ObjectKind::SpillSlot
                        && original.stack_id == StackId::Default)
            });
            let is_given = matches!(index, FrameIndex::Fixed(_)) && original.is_some();
            if let Some(original) = original.filter(|original| {
                original.size > object.size || (is_given && original.offset != object.offset)
            }) {
                return fault(
                    "object-changed",
                    format!(
                        "{index} had {} bytes at {}, and has {} at {}",
                        original.size, original.offset, object.size, object.offset
                    ),
                );
            }
            if !is_given
                && (object.offset < 0 || !(object.offset as u64).is_multiple_of(object.alignment))
            {
                return fault(
                    "object-misplaced",
                    format!(
                        "{index} is at offset {}, but needs {}-byte alignment inside the frame",
                        object.offset, object.alignment
                    ),
                );
            }
            if let Some((other, _)) = if is_given { furthest_placed } else { furthest }
                .filter(|&(_, end)| end > object.offset)
            {
                return fault("objects-overlap", format!("{index} overlaps {other}"));
            }
            let reach = |known: Option<(FrameIndex, i64)>| {
                known
                    .filter(|known| known.1 >= end(object))
                    .or(Some((index, end(object))))
            };
            furthest = reach(furthest);
            furthest_placed = if is_given {
                furthest_placed
            } else {
                reach(furthest_placed)
            };
        }
        // Text that people write often leaves the size out.
        let size = self.after.frame.stack_size;
        if let Some((index, end)) =
            furthest_placed.filter(|&(_, end)| size > 0 && end as u64 > size)
        {
            return fault(
                "object-outside-frame",
                format!("{index} ends {end} bytes into the frame, but its stackSize is {size}"),
            );
        }
        let frame = &self.before.frame;
        let makes_calls = frame.has_calls
            && self.before.instrs().any(|(_, instr)| {
                instr.is(laneproof_mir::OpFlags::CALL) && !instr.is(laneproof_mir::OpFlags::RETURN)
            });
        let (index, end) =
            furthest_placed.filter(|_| makes_calls || frame.has_variable_sized_objects())?;
        let slack = if let Anchor::Stack { align } = self.base {
            align - STACK_ALIGN
        } else {
            0
        };
        let (top, needed) = (
            self.stack_top.unwrap_or(0),
            end.saturating_add(slack.into()),
        );
        if i64::from(top) < needed {
            return fault(
                "object-above-stack-pointer",
                format!(
                    "{index} ends up to {needed} bytes into the frame, but SP is raised by {top}"
                ),
            );
        }
        (makes_calls && !top.is_multiple_of(STACK_ALIGN)).then(|| {
            Fault::new(
                "stack-pointer-misaligned",
                None,
                format!("SP is raised by {top} bytes before a call"),
            )
        })
    }
}
