//! `prologepilog`: lays out the frame, lowers every spill and frame index, and keeps the calling convention.
//!
//! All decisions that hold for the whole function come first: which registers move, what must be saved, where each
//! object lies. One walk then replaces each instruction that names the frame, and adds the prologue and epilogues.

mod index;
mod kernel;
mod layout;
mod lowering;
mod plan;
mod prologue;
mod rename;

use laneproof_mir::{
    BlockId, CallingConv, Function, Instr, InstrFlags, Operand, PhysReg, RegFlags, op,
};

use crate::emit::{Context, Stack};
use crate::registers::{Convention, Liveness, Usage, add_live_in, defined_by, is_entry};
use crate::spill::OtherBank;
use crate::{Error, Options, Stats};
use kernel::Setup;
use lowering::{Lowering, apply};
use plan::Plan;

pub(crate) fn run(
    function: &mut Function,
    options: &Options,
    stats: &mut Stats,
) -> Result<(), Error> {
    reject_unsupported(function)?;
    let convention = Convention::new(function, options.release);
    let mut usage = Usage::new(function, &convention);
    rename::assign_lane_vgprs(function, &mut usage, stats)?;
    prepare(function);
    rename::move_down(function, &convention, &mut usage, stats);
    let mut plan = Plan::save_vectors(function, &convention, &usage, stats)?;
    let mut other_bank = OtherBank::default();
    if options.spill_vgpr_to_agpr
        && function.info.has_spilled_vgprs
        && function.subtarget.has_agprs()
    {
        other_bank = OtherBank::assign(function, &convention, &mut usage)?;
    }
    plan.choose_pointers(function, &convention, &mut usage, &other_bank, stats)?;
    let stack = layout::assign_offsets(function, &plan, &other_bank, usage.calls)?;
    let setup = is_entry(function).then(|| Setup::choose(function, &mut usage, stats));

    let mut temporaries = usage.allocatable;
    let info = &function.info;
    temporaries.extend(
        [info.sgpr_for_exec_copy, info.vgpr_for_agpr_copy]
            .into_iter()
            .flatten(),
    );
    let mut kept = convention.callee_saved.clone();
    plan.saved_sgprs
        .iter()
        .for_each(|&(reg, _)| kept.remove(reg));
    let lowering = Lowering {
        context: Context {
            function,
            stack: &stack,
            temporaries: &temporaries,
        },
        liveness: Liveness::new(function, &convention, kept),
        callee_saved: &convention.callee_saved,
        returns: convention.returns,
        plan: &plan,
        setup: setup.as_ref(),
        other_bank: &other_bank,
    };
    let edits: Result<Vec<_>, _> = function
        .block_ids()
        .map(|block| lowering.block(block, stats))
        .collect();
    for (block, edits) in function.blocks.iter_mut().zip(edits?) {
        apply(&mut block.instrs, edits);
    }
    for reg in plan.long_lived() {
        add_live_in(&mut function.blocks[1..], reg);
    }
    for &(reg, _) in &plan.saved_sgprs {
        add_live_in(&mut function.blocks[..1], reg);
    }
    if let Some(setup) = setup {
        setup.declare_inputs(function);
    }
    Ok(())
}

fn reject_unsupported(function: &Function) -> Result<(), Error> {
    let dynamic_vgprs = function
        .attribute("amdgpu-dynamic-vgpr-block-size")
        .is_some_and(|size| size != "0");
    let what = if function.info.is_whole_wave_function {
        "whole-wave functions"
    } else if dynamic_vgprs && function.calling_conv == CallingConv::Cs {
        "the scratch area that a shader with dynamic VGPRs reserves"
    } else {
        return Ok(());
    };
    Err(Error::Unsupported(what.to_owned()))
}

fn names_frame(instr: &Instr) -> bool {
    instr
        .operands
        .iter()
        .any(|operand| operand.as_frame_index().is_some())
}

/// Removes what the frame makes meaningless, and opens the bundles into which code may have to go.
fn prepare(function: &mut Function) {
    for block in &mut function.blocks {
        for instr in block
            .instrs
            .iter_mut()
            .filter(|instr| instr.opcode.is_debug())
        {
            let indices = instr
                .operands
                .iter_mut()
                .filter(|operand| operand.as_frame_index().is_some());
            indices.for_each(|operand| *operand = Operand::from(PhysReg::NONE));
        }
        for bundle in block.instrs.chunk_by_mut(|_, next| next.bundled) {
            if bundle.len() > 1 && bundle.iter().any(names_frame) {
                for instr in bundle {
                    instr.bundled = false;
                    instr
                        .regs_mut()
                        .for_each(|operand| operand.flags.remove(RegFlags::INTERNAL));
                }
            }
        }
        let members: Vec<bool> = block.instrs.iter().map(|instr| instr.bundled).collect();
        let mut next_is_member = members.into_iter().skip(1);
        block.instrs.retain(|instr| {
            let has_members = next_is_member.next().unwrap_or(false);
            match instr.opcode {
                op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN => false,
                op::BUNDLE => has_members,
                _ => true,
            }
        });
    }
}

/// How a function that `prologepilog` has finished addresses its frame.
pub(crate) fn finished_stack(function: &Function) -> Stack {
    let info = &function.info;
    let prologue = function[BlockId::ENTRY]
        .instrs
        .iter()
        .filter(|instr| instr.flags.contains(InstrFlags::FRAME_SETUP));
    let has_frame_pointer = prologue
        .flat_map(defined_by)
        .any(|reg| reg == info.frame_offset_reg);
    let base = plan::base_register(function, has_frame_pointer);
    let is_sound = |slot: &_| {
        function
            .frame
            .object(*slot)
            .is_some_and(|slot| slot.size >= 4)
    };
    Stack {
        base,
        fixed_base: base,
        emergency: [info.scavenge_fi.filter(is_sound), None],
    }
}
