//! What calls, returns and ends let be seen besides their operands.
//!
//! A return shows each register that the caller relies on. One whose save is still pending shows its entry value, since
//! the pass that saves it will be held to that.

use laneproof_mir::{Bank, Features, Function, PhysReg, Release, UnitSet, op};

use super::calls::{callee_saved, dwords, survives_any_call};
use super::frame::{Layout, is_bottom_of_stack, is_chain};
use super::setup::renamed_registers;
use super::{Decoded, Pending};
use crate::program::{
    Event, EventKind, Lanes, Loc, Observed, Place, Role, Side, Source, Step, Touch,
};
use crate::{Options, semantics};

/// Chain functions may destroy all lanes of the VGPRs below this one.
const FIRST_CHAIN_ARGUMENT: u32 = 8;

/// A register that a return lets be seen.
struct Kept {
    role: Role,
    reg: PhysReg,
    lanes: Lanes,
    /// On each side, whether it still awaits its save.
    is_pending: [bool; 2],
}

fn loc(reg: PhysReg) -> Loc {
    Place::from(reg).loc()
}

pub(super) fn apply(sides: &mut [Decoded; 2], layout: &Layout, options: &Options) {
    let (before, after) = (sides[Side::Input].function, sides[Side::Output].function);
    let written = sides.each_ref().map(|side| {
        let mut written = UnitSet::new();
        for block in &side.program.blocks {
            block.touches(|touch, place| {
                written.extend(
                    place
                        .locs()
                        .filter(|_| touch != Touch::Read)
                        .filter_map(Loc::physical),
                )
            });
        }
        written
    });
    let returns = sides[Side::Input]
        .events()
        .any(|event| event.kind == EventKind::Return);
    let kept = if returns {
        kept(sides, &written, layout, options)
    } else {
        Vec::new()
    };
    let builds_frame = layout.transition.does(Pending::FRAME);
    let renamed = if builds_frame {
        renamed_registers(before, after)
    } else {
        Vec::new()
    };
    let frame_registers = [
        before.info.stack_ptr_offset_reg,
        before.info.frame_offset_reg,
    ]
    .map(|reg| Role::Passed(loc(reg)));
    let has_epilogue = builds_frame && !is_bottom_of_stack(before);
    let has_flat_scratch = !before.subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH);
    let return_address = Place::from(PhysReg::tuple(Bank::Sgpr, 30, 2));

    for (side, decoded) in Side::BOTH.into_iter().zip(sides) {
        let (exec, mode) = (
            decoded.program.locations.exec(),
            decoded.program.locations.mode(),
        );
        let passed = [
            Some(decoded.function.info.stack_ptr_offset_reg),
            has_flat_scratch.then_some(PhysReg::FLAT_SCR),
        ];
        let awaits_return_address =
            decoded.pending.contains(Pending::SGPR_SAVES) && options.release.major() >= 15;
        for event in decoded.events().filter(|event| match event.kind {
            EventKind::Call | EventKind::Return => true,
            EventKind::End => {
                !event.reads.is_empty() || event.symbol == semantics::end_of_function()
            }
            _ => false,
        }) {
            for read in event.reads.iter_mut().filter(|_| side == Side::Input) {
                let renaming = renamed
                    .iter()
                    .find(|(old, _)| read.role == Role::Passed(loc(*old)));
                read.role = renaming.map_or(read.role, |(_, new)| Role::Passed(loc(*new)));
            }
            observe(event, Role::Exec, exec);
            observe(event, Role::Mode, mode);
            if event.kind == EventKind::Call {
                let dwords = passed
                    .into_iter()
                    .flatten()
                    .flat_map(|reg| Place::from(reg).dwords());
                dwords.for_each(|dword| observe(event, Role::Passed(dword.loc()), dword));
            } else if event.kind == EventKind::Return {
                // The epilogue has taken the frame down by now.
                event
                    .reads
                    .retain(|read| !(has_epilogue && frame_registers.contains(&read.role)));
                for read in event.reads.iter_mut().filter(|_| awaits_return_address) {
                    if let (Role::ReturnAddress(_), Source::Reg(place)) = (read.role, read.source)
                        && return_address.overlaps(place)
                    {
                        read.source = Source::Entry(place);
                    }
                }
                show(event, &kept, side);
            }
        }
        // An epilogue restores lanes by the EXEC that it finds.
        for block in decoded
            .program
            .blocks
            .iter_mut()
            .filter(|_| side == Side::Input && has_epilogue)
        {
            if matches!(block.steps.last(), Some((_, Step::Event(event))) if event.kind == EventKind::Return)
            {
                block.steps.insert(
                    block.steps.len() - 1,
                    (None, Step::Assume(Source::Reg(exec), Source::Entry(exec))),
                );
            }
        }
    }
}

fn observe(event: &mut Event, role: Role, place: Place) {
    if event.reads.iter().all(|read| read.role != role) {
        event.reads.push(Observed {
            role,
            source: Source::Reg(place),
            lanes: Lanes::All,
        });
    }
}

fn show(event: &mut Event, kept: &[Kept], side: Side) {
    let passed: Vec<Role> = event.reads.iter().map(|read| read.role).collect();
    for &Kept {
        role,
        reg,
        lanes,
        is_pending,
    } in kept
    {
        // A result replaces what its register held, in the active lanes.
        if side == Side::Output
            || lanes == Lanes::Inactive
            || !passed.contains(&Role::Passed(loc(reg)))
        {
            let source = if is_pending[side] {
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
}

/// The vector registers that `prologepilog` will save in all lanes, or has.
fn whole_wave(side: &Decoded, layout: &Layout, release: Release) -> UnitSet {
    let (function, info) = (side.function, &side.function.info);
    let mut regs: UnitSet = info
        .wwm_reserved_regs
        .iter()
        .chain(&info.spill_phys_vgprs)
        .copied()
        .collect();
    // Older releases never list those that hold spills, and before 18 nothing in the text marks them.
    let is_unlisted = side.pending.contains(Pending::WHOLE_WAVE_LIST) || release.major() < 20;
    let is_unmarked = release.major() < 18 && layout.transition.output.contains(Pending::FRAME);
    for (_, instr) in function.instrs().filter(|_| is_unlisted) {
        let index = match instr.opcode {
            op::SI_SPILL_S32_TO_VGPR => 0,
            op::V_WRITELANE_B32 if is_unmarked => 0,
            op::SI_RESTORE_S32_FROM_VGPR => 1,
            _ => continue,
        };
        regs.extend(
            instr
                .operands
                .get(index)
                .and_then(|operand| operand.as_phys()),
        );
    }
    regs
}

/// Whether `prologepilog` may give the function a frame pointer, and then saves the caller's itself.
fn may_have_frame_pointer(function: &Function) -> bool {
    let frame = &function.frame;
    frame.has_calls
        || frame.has_variable_sized_objects()
        || frame.is_frame_address_taken
        || function.base_pointer().is_some()
        || function
            .attribute("frame-pointer")
            .is_some_and(|kind| kind != "none")
}

/// What a return lets be seen of the physical registers that either side writes.
fn kept(
    sides: &[Decoded; 2],
    written: &[UnitSet; 2],
    layout: &Layout,
    options: &Options,
) -> Vec<Kept> {
    let (function, info) = (
        sides[Side::Input].function,
        &sides[Side::Input].function.info,
    );
    let (callee_saved, builds_frame) = (
        callee_saved(function, options),
        layout.transition.does(Pending::FRAME),
    );
    let whole_wave = sides
        .each_ref()
        .map(|side| whole_wave(side, layout, options.release));
    let awaits = |work| sides.each_ref().map(|side| side.pending.contains(work));
    let (sgpr_saves, frame) = (awaits(Pending::SGPR_SAVES), awaits(Pending::FRAME));
    let mut all = written[Side::Input].clone();
    all.union_with(&written[Side::Output]);

    let mut kept = Vec::new();
    for reg in dwords(&all) {
        let mut keep = |role: fn(Loc) -> Role, lanes, is_pending: &dyn Fn(Side) -> bool| {
            let is_pending = Side::BOTH.map(is_pending);
            kept.extend((is_pending != [true; 2]).then_some(Kept {
                role: role(loc(reg)),
                reg,
                lanes,
                is_pending,
            }));
        };
        if reg.is_vector() {
            let is_whole_wave = whole_wave.iter().any(|regs| regs.overlaps(reg));
            let is_free = is_chain(function)
                && (info.has_init_whole_wave
                    || reg.bank() == Bank::Vgpr && reg.index() < FIRST_CHAIN_ARGUMENT);
            if info.is_entry_function || is_whole_wave && is_free {
                continue;
            }
            keep(Role::Inactive, Lanes::Inactive, &|side| {
                frame[side] && (whole_wave[side].overlaps(reg) || builds_frame && is_whole_wave)
            });
            if callee_saved.overlaps(reg) {
                keep(Role::Kept, Lanes::Active, &|side| frame[side]);
            }
        } else if is_bottom_of_stack(function)
            || PhysReg::EXEC.overlaps(reg)
            || reg == PhysReg::MODE
        {
            continue;
        } else if reg == info.stack_ptr_offset_reg {
            let is_restored =
                layout.stack_top.is_some() || function.frame.has_variable_sized_objects();
            keep(Role::Kept, Lanes::All, &|side| frame[side] && is_restored);
        } else if reg == info.frame_offset_reg {
            // Either pass may be the one that saves it.
            let is_saved = written[Side::Input].overlaps(reg) && callee_saved.overlaps(reg);
            let is_left =
                may_have_frame_pointer(function) && layout.transition.does(Pending::SGPR_SAVES);
            keep(Role::Kept, Lanes::All, &|side| {
                frame[side] && layout.sets_frame_pointer
                    || is_saved && (sgpr_saves[side] || frame[side] && is_left)
            });
        } else if callee_saved.overlaps(reg) {
            // `prologepilog` moves this one to a register that needs no saving, or saves it.
            let copies_exec = |side: Side| {
                sides[side]
                    .function
                    .info
                    .sgpr_for_exec_copy
                    .is_some_and(|copy| copy.overlaps(reg))
            };
            keep(Role::Kept, Lanes::All, &|side| {
                sgpr_saves[side] || frame[side] && copies_exec(side)
            });
        } else if survives_any_call(function, reg)
            && (reg.bank() != Bank::Sgpr || info.scratch_rsrc_reg.overlaps(reg))
        {
            keep(Role::Kept, Lanes::All, &|_| false);
        }
    }
    kept
}
