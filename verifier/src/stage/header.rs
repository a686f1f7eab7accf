//! Checks the output's header against the input's. Later passes, the assembler and the loader all believe it.

use laneproof_mir::{
    FrameIndex, Function, Instr, ObjectKind, OpFlags, Operand, PhysReg, StackId, UnitSet,
};
use rustc_hash::FxHashSet;

use super::frame::spill_slot;
use super::{Obstacle, Pending, Transition};
use crate::Fault;
use crate::checks::flags::roles;

/// The other keys of `machineFunctionInfo` that reach a kernel's descriptor or a later pass's code, with their defaults.
const FIXED_KEYS: [(&str, &str); 12] = [
    ("explicitKernArgSize", "0"),
    ("maxKernArgAlign", "1"),
    ("ldsSize", "0"),
    ("gdsSize", "0"),
    ("dynLDSAlign", "1"),
    ("noSignedZerosFPMath", "false"),
    ("bytesInStackArgArea", "0"),
    ("psInputAddr", "0"),
    ("psInputEnable", "0"),
    ("highBitsOf32BitAddress", "0"),
    ("numKernargPreloadSGPRs", "0"),
    ("dynamicVGPRBlockSize", "0"),
];

fn changed(what: impl std::fmt::Display) -> Obstacle {
    Obstacle::illegal("header-changed", format!("the pass changed {what}"))
}

pub(super) fn check(
    before: &Function,
    after: &Function,
    transition: Transition,
) -> Result<(), Obstacle> {
    let (ours, theirs) = (&before.info, &after.info);
    let builds_frame = transition.does(Pending::FRAME);
    // A placeholder stands for a register that has yet to be chosen.
    let keeps = |old: PhysReg, new, placeholder| old == new || old == placeholder;
    let saved = |function: &Function| {
        function
            .callee_saved_registers
            .as_ref()
            .map(|regs| UnitSet::from_iter(regs.iter().copied()))
    };
    let unchanged = [
        (
            "the calling convention",
            before.calling_conv == after.calling_conv,
        ),
        ("calleeSavedRegisters", saved(before) == saved(after)),
        (
            "isEntryFunction",
            ours.is_entry_function == theirs.is_entry_function,
        ),
        (
            "isChainFunction",
            ours.is_chain_function == theirs.is_chain_function || before.calling_conv.is_chain(),
        ),
        (
            "isWholeWaveFunction",
            ours.is_whole_wave_function == theirs.is_whole_wave_function,
        ),
        (
            "hasInitWholeWave",
            ours.has_init_whole_wave == theirs.has_init_whole_wave,
        ),
        ("the floating-point mode", ours.mode == theirs.mode),
        (
            "stackPtrOffsetReg",
            keeps(
                ours.stack_ptr_offset_reg,
                theirs.stack_ptr_offset_reg,
                PhysReg::SP_REG,
            ),
        ),
        (
            "frameOffsetReg",
            keeps(
                ours.frame_offset_reg,
                theirs.frame_offset_reg,
                PhysReg::FP_REG,
            ),
        ),
        (
            "scratchRSrcReg",
            keeps(
                ours.scratch_rsrc_reg,
                theirs.scratch_rsrc_reg,
                PhysReg::PRIVATE_RSRC_REG,
            ) || builds_frame && ours.is_entry_function,
        ),
        ("hasCalls", after.frame.has_calls || !before.frame.has_calls),
        (
            "maxAlignment",
            transition.input.contains(Pending::FRAME) || keeps_alignment(before, after),
        ),
        (
            "stackSize",
            after.frame.stack_size >= before.frame.stack_size
                || transition.input.contains(Pending::FRAME),
        ),
    ];
    if let Some((what, _)) = unchanged.iter().find(|(_, holds)| !holds) {
        return Err(changed(what));
    }
    // llc's reader fills in what people leave out, from the function's attributes.
    let mut arguments = ours.arguments.iter();
    if let Some((key, _)) =
        arguments.find(|&(key, argument)| theirs.arguments.get(key) != Some(argument))
    {
        return Err(changed(format_args!("{key} in argumentInfo")));
    }
    for (key, default) in FIXED_KEYS {
        let [old, new] = [ours, theirs].map(|info| {
            info.extra
                .iter()
                .find(|entry| entry.0 == key)
                .map(|entry| &*entry.1)
        });
        let old = old.or((key == "numKernargPreloadSGPRs").then_some(default));
        if old.is_some_and(|old| old != new.unwrap_or(default)) {
            return Err(changed(key));
        }
    }
    check_objects(before, after, transition)?;
    match transition.output.contains(Pending::FRAME) {
        true => check_frame_registers(before, after, transition),
        false => Ok(()),
    }
}

/// llc's reader raises the frame's alignment to that of its objects, and to the function's `alignstack`.
fn keeps_alignment(before: &Function, after: &Function) -> bool {
    let (old, new) = (before.frame.max_alignment, after.frame.max_alignment);
    let needed = before.frame.objects.values().map(|object| object.alignment);
    old <= new
        && (new <= needed.fold(old.max(1), u64::max)
            || before
                .attributes
                .keys()
                .any(|key| key.starts_with("alignstack")))
}

/// An object whose address the input takes keeps its kind, size and alignment, and its place once it has one.
fn check_objects(
    before: &Function,
    after: &Function,
    transition: Transition,
) -> Result<(), Obstacle> {
    if before.frame.objects.is_empty() {
        return Ok(());
    }
    let addressed = |function: &Function| -> FxHashSet<FrameIndex> {
        let instrs = function
            .instrs()
            .filter(|(_, instr)| !instr.opcode.is_debug() && spill_slot(instr).is_none());
        instrs
            .flat_map(|(_, instr)| &instr.operands)
            .filter_map(Operand::as_frame_index)
            .collect()
    };
    let (is_built, addressed) = (
        !transition.input.contains(Pending::FRAME),
        addressed(before),
    );
    for (&index, old) in &before.frame.objects {
        let is_placed = is_built || matches!(index, FrameIndex::Fixed(_));
        let is_memory =
            old.stack_id == StackId::Default && (is_placed || old.kind != ObjectKind::SpillSlot);
        let problem = match after.frame.object(index) {
            _ if !is_memory && !addressed.contains(&index) => continue,
            // Before it has a place, the proof shows whether anything still needs it.
            None if !is_built => continue,
            None => "is gone".to_owned(),
            Some(new) if new.size < old.size || is_built && new.size != old.size => {
                format!("had {} bytes, and has {}", old.size, new.size)
            }
            Some(new) if is_placed && new.offset != old.offset => {
                format!("was at {}, and is at {}", old.offset, new.offset)
            }
            Some(new)
                if !is_placed && new.alignment < old.alignment
                    || is_built && new.alignment != old.alignment =>
            {
                format!(
                    "was aligned to {} bytes, and is to {}",
                    old.alignment, new.alignment
                )
            }
            Some(new) if (new.kind, new.stack_id) != (old.kind, old.stack_id) => {
                "has another type or stack-id".to_owned()
            }
            Some(_) => continue,
        };
        return Err(Obstacle::illegal(
            "object-changed",
            format!("{index} {problem}"),
        ));
    }
    Ok(())
}

/// Every frame index will be counted from these, so until then no pass may borrow them.
fn check_frame_registers(
    before: &Function,
    after: &Function,
    transition: Transition,
) -> Result<(), Obstacle> {
    let info = &after.info;
    let is_used = |(_, instr): (_, &Instr)| {
        instr.is(OpFlags::CALL | OpFlags::MUBUF)
            || instr
                .operands
                .iter()
                .any(|operand| operand.as_frame_index().is_some())
    };
    let needs_descriptor = !after.subtarget.uses_flat_scratch()
        && (!info.is_entry_function || after.instrs().any(is_used));
    let descriptor = Some(info.scratch_rsrc_reg).filter(|_| needs_descriptor);
    let defs = after.instrs().flat_map(|(_, instr)| instr.defs());
    let written: UnitSet = defs.filter_map(|def| def.reg.phys()).collect();
    let writer = |function: &Function, reg: PhysReg| {
        // A call's mask can make either pointer one of the callee-saved registers that are saved and restored.
        let may_be_restored = transition.does(Pending::SGPR_SAVES)
            && (after.base_pointer() == Some(reg) || info.frame_offset_reg == reg);
        let writes = |instr: &Instr, index: usize| {
            let def = instr.operands[index]
                .as_reg()
                .filter(|def| def.is_def() && roles::is_real(instr, index))
                .filter(|_| !(may_be_restored && instr.is(OpFlags::SPILL)));
            def.and_then(|def| def.reg.phys())
                .is_some_and(|def| def.overlaps(reg))
        };
        let mut instrs = function.instrs();
        instrs
            .find(|(_, instr)| (0..instr.operands.len()).any(|index| writes(instr, index)))
            .map(|(at, _)| at)
    };
    let regs = [
        Some(info.stack_ptr_offset_reg),
        Some(info.frame_offset_reg),
        after.base_pointer(),
        descriptor,
    ];
    for reg in regs
        .into_iter()
        .flatten()
        .filter(|&reg| written.overlaps(reg) && !std::ptr::eq(before, after))
    {
        if let Some(at) = writer(after, reg).filter(|_| writer(before, reg).is_none()) {
            let message = format!(
                "{} in bb.{} writes {reg}, which locates the frame",
                after[at].opcode, after[at.block].number
            );
            return Err(Obstacle::Illegal(Fault::new(
                "frame-register-written",
                Some(at),
                message,
            )));
        }
    }
    Ok(())
}
