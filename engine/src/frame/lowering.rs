//! The walk that carries out the plan: the prologue, each instruction that names the frame, and the epilogues.
//!
//! Liveness describes the function as it stands, so every block's edits are collected before any is applied.

use laneproof_mir::{BlockId, Instr, InstrRef, UnitSet};

use super::kernel::Setup;
use super::plan::Plan;
use super::{index, names_frame, prologue};
use crate::emit::{Context, Emitter};
use crate::error::{Place, require_single_entry};
use crate::registers::{Liveness, Site};
use crate::spill::{self, OtherBank, Spill, inherit_location, returned_by};
use crate::{Error, Stats};

/// Code that goes in at a position of a block.
pub(super) struct Edit {
    position: usize,
    /// Whether it takes the place of the instruction there.
    replaces: bool,
    code: Vec<Instr>,
}

pub(super) fn apply(instrs: &mut Vec<Instr>, edits: Vec<Edit>) {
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
pub(super) struct Lowering<'a> {
    pub context: Context<'a>,
    pub liveness: Liveness<'a>,
    pub callee_saved: &'a UnitSet,
    pub returns: bool,
    pub plan: &'a Plan,
    pub setup: Option<&'a Setup>,
    pub other_bank: &'a OtherBank,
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
    pub(super) fn block(&self, id: BlockId, stats: &mut Stats) -> Result<Vec<Edit>, Error> {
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
