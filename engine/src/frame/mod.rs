//! `prologepilog`: lays out the frame, lowers every spill and frame index, and keeps the calling convention.
//!
//! All decisions that hold for the whole function come first: which registers move, what must be saved, where each
//! object lies. One walk then replaces each instruction that names the frame, and adds the prologue and epilogues.

mod index;
mod kernel;
mod layout;
mod plan;
mod prologue;
mod rename;

use laneproof_mir::{
    BlockId, CallingConv, Function, Instr, InstrFlags, InstrRef, Operand, PhysReg, RegFlags,
    UnitSet, op,
};

use crate::emit::{Context, Emitter, Stack};
use crate::error::{Place, require_single_entry};
use crate::registers::{Convention, Liveness, Site, Usage, add_live_in, defined_by, is_entry};
use crate::spill::{self, OtherBank, Spill, inherit_location, returned_by};
use crate::{Error, Options, Stats};
use kernel::Setup;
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

/// Code that goes in at a position of a block.
struct Edit {
    position: usize,
    /// Whether it takes the place of the instruction there.
    replaces: bool,
    code: Vec<Instr>,
}

fn apply(instrs: &mut Vec<Instr>, edits: Vec<Edit>) {
    if edits.is_empty() {
        return;
    }
    let mut old = std::mem::take(instrs).into_iter();
    let mut done = 0;
    for edit in edits {
        instrs.extend(old.by_ref().take(edit.position - done));
        instrs.extend(edit.code);
        done = edit.position;
        if edit.replaces {
            old.next();
            done += 1;
        }
    }
    instrs.extend(old);
}

/// The decisions for a function, ready to be carried out.
struct Lowering<'a> {
    context: Context<'a>,
    liveness: Liveness<'a>,
    callee_saved: &'a UnitSet,
    returns: bool,
    plan: &'a Plan,
    setup: Option<&'a Setup>,
    other_bank: &'a OtherBank,
}

/// What happens at a site.
enum Task {
    Prologue,
    Replace,
    /// With the registers that the return passes on.
    Epilogue(Box<UnitSet>),
}

impl Lowering<'_> {
    /// The edits of one block, in order.
    fn block(&self, id: BlockId, stats: &mut Stats) -> Result<Vec<Edit>, Error> {
        let function = self.context.function;
        let block = &function[id];
        let end = block.first_terminator();
        let mut tasks = Vec::new();
        if id == BlockId::ENTRY {
            tasks.push((0, Task::Prologue));
        }
        for (position, instr) in block
            .instrs
            .iter()
            .enumerate()
            .filter(|(_, instr)| names_frame(instr))
        {
            if position >= end {
                return Err(Error::Unsupported(format!(
                    "a frame index in the terminator {}",
                    instr.opcode
                )));
            }
            tasks.push((position, Task::Replace));
        }
        if self.returns
            && let Some(returned) = returned_by(function, id)
        {
            tasks.push((end, Task::Epilogue(Box::new(returned))));
        }
        let (positions, tasks): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
        let mut walk = self.liveness.walk(function, id, &positions);
        let mut edits = Vec::with_capacity(tasks.len());
        for task in &tasks {
            let Some((position, site)) = walk.next() else {
                break;
            };
            let code = self.carry_out(
                task,
                InstrRef {
                    block: id,
                    index: position,
                },
                site,
                stats,
            )?;
            let replaces = matches!(task, Task::Replace);
            walk.emitted(&code, replaces);
            edits.push(Edit {
                position,
                replaces,
                code,
            });
        }
        Ok(edits)
    }

    fn carry_out(
        &self,
        task: &Task,
        at: InstrRef,
        mut site: Site,
        stats: &mut Stats,
    ) -> Result<Vec<Instr>, Error> {
        let function = self.context.function;
        let place = match task {
            Task::Prologue => Place::Part("the prologue"),
            Task::Replace => Place::of(&function[at.block], &function[at]),
            Task::Epilogue(_) => Place::Part("an epilogue"),
        };
        if !matches!(task, Task::Replace) {
            // Here the callee-saved registers hold the caller's values.
            site.needed_before.union_with(self.callee_saved);
        }
        let mut emitter = Emitter::new(self.context, &site, place, stats);
        match task {
            Task::Prologue => {
                match self.setup {
                    Some(setup) => setup.emit(&mut emitter, self.plan)?,
                    None => prologue::enter(&mut emitter, self.plan)?,
                }
                if !emitter.code.is_empty() {
                    require_single_entry(function)?;
                }
            }
            Task::Replace => {
                let instr = &function[at];
                match Spill::decode(instr, place)? {
                    Some(spill) => spill::lower(&mut emitter, spill, self.other_bank)?,
                    None => index::eliminate(&mut emitter, instr, &site.needed_after)?,
                }
                inherit_location(instr, &mut emitter.code);
            }
            Task::Epilogue(returned) => prologue::leave(&mut emitter, self.plan, returned)?,
        }
        Ok(emitter.code)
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
