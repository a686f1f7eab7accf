//! What calls destroy, and what calls, returns and ends let be seen besides their operands.

use laneproof_mir::{Bank, Function, Operand, PhysReg, Release, UnitSet};

use super::dead::{undefine, write_counts};
use super::frame::{Layout, is_bottom_of_stack, is_chain};
use super::setup::renamed_registers;
use super::{Decoded, Obstacle, Pending};
use crate::Options;
use crate::program::{
    Event, EventKind, Lanes, Loc, Observed, Origin, Place, Program, Role, Source, Step,
};

/// Chain functions may destroy all lanes of the VGPRs below this one.
const FIRST_CHAIN_ARGUMENT: u32 = 8;

/// A register that a return lets be seen.
#[derive(Clone, Copy)]
struct Promise {
    role: Role,
    reg: PhysReg,
    lanes: Lanes,
    /// The output must give back the entry value, whatever the input leaves there.
    restores: bool,
}

fn loc(reg: PhysReg) -> Loc {
    Place::from(reg).loc()
}

fn dwords(set: &UnitSet) -> impl Iterator<Item = PhysReg> + '_ {
    set.iter()
        .filter(|unit| !unit.is_high())
        .map(|unit| unit.dword())
}

fn events(program: &Program) -> impl Iterator<Item = (Origin, &Event)> {
    let steps = program.blocks.iter().flat_map(|block| &block.steps);
    steps.filter_map(|(origin, step)| {
        if let Step::Event(event) = step {
            Some((*origin, &**event))
        } else {
            None
        }
    })
}

pub(super) fn apply<'a>(
    input: &mut Decoded<'a>,
    output: &mut Decoded<'a>,
    layout: &Layout,
    options: &Options,
) -> Result<(), Obstacle> {
    let has = |kind| events(&input.program).any(|(_, event)| event.kind == kind);
    let (calls, returns) = (has(EventKind::Call), has(EventKind::Return));
    if calls {
        let mut watched = super::dead::mentioned(input.function);
        watched.union_with(&super::dead::mentioned(output.function));
        watched.union_with(&input.function.callee_saved(options.release));
        for side in [&mut *input, &mut *output] {
            clobber_at_calls(side, &watched, options.release)?;
        }
    }
    let promises = if returns {
        promises(input, output, layout, options.release)
    } else {
        Vec::new()
    };
    let renamed = if layout.contract.does(Pending::FRAME) {
        renamed_registers(input.function, output.function)
    } else {
        Vec::new()
    };
    let frame_registers = [
        input.function.info.stack_ptr_offset_reg,
        input.function.info.frame_offset_reg,
    ]
    .map(|reg| Role::Passed(loc(reg)));
    let assumes_entry_exec =
        layout.contract.does(Pending::FRAME) && !is_bottom_of_stack(input.function);
    for (side, is_input) in [(input, true), (output, false)] {
        let (exec, mode) = (side.program.locations.exec(), side.program.locations.mode());
        let stack_pointer = side.function.info.stack_ptr_offset_reg;
        for block in &mut side.program.blocks {
            for (_, step) in &mut block.steps {
                let Step::Event(event) = step else { continue };
                if matches!(event.kind, EventKind::Effect | EventKind::CrossLane) {
                    continue;
                }
                for (old, new) in renamed.iter().filter(|_| is_input) {
                    event
                        .reads
                        .iter_mut()
                        .filter(|read| read.role == Role::Passed(loc(*old)))
                        .for_each(|read| read.role = Role::Passed(loc(*new)));
                }
                observe(event, Role::Exec, Source::Reg(exec), Lanes::All);
                observe(event, Role::Mode, Source::Reg(mode), Lanes::All);
                if event.kind == EventKind::Call && stack_pointer.size() == 2 {
                    observe(
                        event,
                        Role::Passed(loc(stack_pointer)),
                        Source::Reg(stack_pointer.into()),
                        Lanes::All,
                    );
                }
                if event.kind == EventKind::Return {
                    // The epilogue has taken the frame down by now.
                    event.reads.retain(|read| {
                        !(assumes_entry_exec && frame_registers.contains(&read.role))
                    });
                    keep(event, &promises, is_input);
                }
            }
            let is_return = |(_, step): &(Origin, Step)| matches!(step, Step::Event(event) if event.kind == EventKind::Return);
            if let Some(position) = block
                .steps
                .iter()
                .rposition(is_return)
                .filter(|_| is_input && assumes_entry_exec)
            {
                block.steps.insert(
                    position,
                    (None, Step::Assume(Source::Reg(exec), Source::Entry(exec))),
                );
            }
        }
    }
    Ok(())
}

fn observe(event: &mut Event, role: Role, source: Source, lanes: Lanes) {
    if event.reads.iter().all(|read| read.role != role) {
        event.reads.push(Observed {
            role,
            source,
            lanes,
        });
    }
}

fn keep(event: &mut Event, promises: &[Promise], is_input: bool) {
    let passed: Vec<Role> = event.reads.iter().map(|read| read.role).collect();
    for &Promise {
        role,
        reg,
        lanes,
        restores,
    } in promises
    {
        // A result replaces what its register held, in the active lanes.
        if is_input && lanes != Lanes::Inactive && passed.contains(&Role::Passed(loc(reg))) {
            continue;
        }
        let source = if is_input && restores {
            Source::Entry(reg.into())
        } else {
            Source::Reg(reg.into())
        };
        event.reads.push(Observed {
            role,
            source,
            lanes,
        });
    }
}

/// The registers that no callee changes, though no mask lists them.
fn survives_calls(function: &Function, reg: PhysReg) -> bool {
    let info = &function.info;
    let is_special = !reg.is_vector() && reg.bank() != Bank::Sgpr;
    (is_special
        && ![PhysReg::VCC, PhysReg::M0, PhysReg::SCC]
            .iter()
            .any(|scratch| scratch.overlaps(reg)))
        || [
            info.stack_ptr_offset_reg,
            info.frame_offset_reg,
            info.scratch_rsrc_reg,
        ]
        .iter()
        .any(|pinned| pinned.overlaps(reg))
}

fn clobber_at_calls(
    side: &mut Decoded,
    watched: &UnitSet,
    release: Release,
) -> Result<(), Obstacle> {
    let function = side.function;
    for block in &mut side.program.blocks {
        for (origin, step) in std::mem::take(&mut block.steps) {
            let mut clobbered = UnitSet::new();
            if let (Some(at), Step::Event(event)) = (origin, &step) {
                for operand in function[at]
                    .operands
                    .iter()
                    .filter(|_| event.kind == EventKind::Call)
                {
                    let Operand::RegMask(mask) = operand else {
                        continue;
                    };
                    let preserved = mask.preserved(&function.subtarget, release);
                    clobbered = watched.clone();
                    clobbered.subtract(&preserved.ok_or_else(|| {
                        Obstacle::unsupported(format!("the register mask {operand}"))
                    })?);
                    event
                        .results
                        .iter()
                        .flat_map(|(place, _)| place.locs())
                        .filter_map(Loc::physical)
                        .for_each(|reg| clobbered.remove(reg));
                }
            }
            let is_call = matches!(&step, Step::Event(event) if event.kind == EventKind::Call);
            block.steps.push((origin, step));
            if is_call {
                let (vectors, scalars): (Vec<PhysReg>, _) = dwords(&clobbered)
                    .filter(|&reg| !survives_calls(function, reg))
                    .partition(|reg| reg.is_vector());
                block
                    .steps
                    .push((origin, Step::Forget(vectors.into_iter().map(loc).collect())));
                block.steps.extend(
                    scalars
                        .into_iter()
                        .map(|reg| (origin, undefine(reg.into()))),
                );
            }
        }
    }
    Ok(())
}

/// What a return lets be seen of the physical registers that either side writes.
fn promises(input: &Decoded, output: &Decoded, layout: &Layout, release: Release) -> Vec<Promise> {
    let (before, after, contract) = (input.function, output.function, layout.contract);
    let (ours, theirs) = (write_counts(&input.program), write_counts(&output.program));
    let written = (0..)
        .map(Loc)
        .map_while(|loc| Some((loc, loc.physical()?)))
        .filter(|(loc, _)| ours[loc.index()] + theirs[loc.index()] > 0);
    let callee_saved = if before.info.is_entry_function {
        UnitSet::new()
    } else {
        before.callee_saved(release)
    };
    let whole_wave: UnitSet = [before, after]
        .iter()
        .flat_map(|side| {
            side.info
                .wwm_reserved_regs
                .iter()
                .chain(&side.info.spill_phys_vgprs)
        })
        .copied()
        .collect();
    let lane_written: UnitSet = (output.program.blocks.iter().flat_map(|block| &block.steps))
        .filter_map(|(_, step)| {
            if let Step::WriteLane { to, .. } = step {
                to.loc().physical()
            } else {
                None
            }
        })
        .collect();
    let info = &before.info;
    let mut promises = Vec::new();
    for (loc, reg) in written {
        let mut promise = |role, lanes, restores| {
            promises.push(Promise {
                role,
                reg,
                lanes,
                restores,
            })
        };
        if reg.is_vector() {
            let takes_spills = contract.does(Pending::SGPR_SAVES)
                && lane_written.overlaps(reg)
                && theirs[loc.index()] > ours[loc.index()];
            let is_whole_wave = whole_wave.overlaps(reg) || takes_spills;
            let nobody_needs_it = info.is_entry_function
                || (is_chain(before)
                    && (info.has_init_whole_wave
                        || (reg.bank() == Bank::Vgpr && reg.index() < FIRST_CHAIN_ARGUMENT)));
            // Only `prologepilog` saves the VGPRs that hold spills.
            if (takes_spills && !contract.does(Pending::FRAME))
                || (is_whole_wave && nobody_needs_it)
            {
                continue;
            }
            promise(
                Role::Inactive(loc),
                Lanes::Inactive,
                is_whole_wave && contract.does(Pending::FRAME),
            );
            if callee_saved.overlaps(reg) {
                promise(
                    Role::Kept(loc),
                    Lanes::Active,
                    contract.does(Pending::FRAME),
                );
            }
        } else if is_bottom_of_stack(before) {
            continue;
        } else if reg == info.stack_ptr_offset_reg {
            promise(
                Role::Kept(loc),
                Lanes::All,
                contract.does(Pending::FRAME)
                    && (layout.stack_top.is_some() || before.frame.has_variable_sized_objects()),
            );
        } else if reg == info.frame_offset_reg {
            // Either pass may be the one that saves it.
            if contract.does(Pending::FRAME) || !contract.does(Pending::SGPR_SAVES) {
                promise(
                    Role::Kept(loc),
                    Lanes::All,
                    layout.sets_frame_pointer
                        || (contract.does(Pending::SGPR_SAVES) && callee_saved.overlaps(reg)),
                );
            }
        } else if callee_saved.overlaps(reg) {
            // `prologepilog` moves this one to a register that needs no saving, or saves it.
            let copies_exec = info
                .sgpr_for_exec_copy
                .is_some_and(|copy| copy.overlaps(reg));
            promise(
                Role::Kept(loc),
                Lanes::All,
                if copies_exec {
                    contract.does(Pending::FRAME)
                } else {
                    contract.does(Pending::SGPR_SAVES)
                },
            );
        } else if info.scratch_rsrc_reg.overlaps(reg) && !before.subtarget.uses_flat_scratch() {
            promise(Role::Kept(loc), Lanes::All, false);
        }
    }
    promises
}
