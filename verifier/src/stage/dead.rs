//! Makes undefined what a compiler may overwrite.

use std::cell::LazyCell;

use laneproof_mir::{Function, Instr, PhysReg, RegOperand, Release, UnitSet, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness::{Liveness, units};
use super::{Decoded, Precision};
use crate::program::{EventKind, Lanes, Loc, Meaning, Origin, Place, Program, Source, Step, Touch};

pub(super) fn undefine(to: Place) -> Step {
    Step::Move {
        to,
        from: Source::Undef { units: to.units() },
        lanes: Lanes::Active,
    }
}

/// Steps by instruction, and by whether they go after it.
type Insertions = FxHashMap<(Origin, bool), Vec<Step>>;

fn insert(program: &mut Program, mut extra: Insertions) {
    if extra.is_empty() {
        return;
    }
    for block in &mut program.blocks {
        let mut steps = std::mem::take(&mut block.steps).into_iter().peekable();
        while let Some((origin, step)) = steps.next() {
            let mut around = |after| {
                extra
                    .remove(&(origin, after))
                    .into_iter()
                    .flatten()
                    .map(move |step| (origin, step))
            };
            block.steps.extend(around(false));
            block.steps.push((origin, step));
            // A terminator's defs may still feed its own branch.
            let is_last = steps.peek().is_some_and(|(next, _)| *next != origin);
            block
                .steps
                .extend(is_last.then(|| around(true)).into_iter().flatten());
        }
    }
}

/// The `dead` defs that the opcode performs, unless a def without the flag covers the same register.
fn dead_defs(instr: &Instr) -> impl Iterator<Item = &RegOperand> {
    let is_revived = |def: &RegOperand| {
        let live = instr.defs().filter(|other| !other.is_dead());
        let mut live = live.filter_map(|other| other.reg.phys());
        def.reg
            .phys()
            .is_some_and(|reg| live.any(|other| other.overlaps(reg)))
    };
    let operands = instr.operands.iter().enumerate();
    operands.filter_map(move |(index, operand)| {
        let def = operand
            .as_reg()
            .filter(|def| def.is_def() && def.is_dead())?;
        (instr.opcode != op::BUNDLE && !instr.is_marker(index) && !is_revived(def)).then_some(def)
    })
}

/// Takes the output at its word where the flag check cannot. A reload of the caller's inactive lanes has no reader in
/// the function, so liveness allows `dead` on it. Yet a later pass that drops it loses those lanes.
pub(super) fn trust_dead_vectors(input: &Decoded, output: &mut Decoded, release: Release) {
    let function = output.function;
    let exempt = LazyCell::new(|| {
        let mut exempt = function.callee_saved(release);
        exempt.union_with(&function.reserved());
        exempt.union_with(&input.function.reserved());
        exempt
    });
    let mut extra = Insertions::default();
    for (at, instr) in function.instrs() {
        let regs = dead_defs(instr).filter_map(|def| def.reg.phys());
        for reg in regs.filter(|&reg| reg.is_vector() && !exempt.overlaps(reg)) {
            extra
                .entry((Some(at), true))
                .or_default()
                .push(undefine(reg.into()));
        }
    }
    insert(&mut output.program, extra);
}

/// Takes the input at its word: a register that is no live-in, a `dead` def, and a def that the
/// opcode does not perform of a register that is not live, all hold nothing in the active lanes.
pub(super) fn trust_flags(input: &mut Decoded, release: Release) {
    let function = input.function;
    let pinned = function.reserved();
    let mut extra = Insertions::default();
    let mut live = UnitSet::new();
    for (at, instr) in function.instrs() {
        if at.index == 0 {
            live = function[at.block]
                .liveins
                .iter()
                .flat_map(|livein| livein.pieces())
                .collect();
        }
        let is_free = |reg: PhysReg| !pinned.overlaps(reg);
        for (index, def) in instr
            .operands
            .iter()
            .enumerate()
            .filter_map(|(index, operand)| Some((index, operand.as_reg()?)))
        {
            if !def.is_def() || instr.opcode == op::BUNDLE {
                continue;
            }
            if let Some(reg) = def
                .reg
                .phys()
                .filter(|_| instr.is_marker(index) && function.tracks_reg_liveness)
            {
                let is_read = |dword: PhysReg| {
                    instr
                        .uses()
                        .any(|read| read.reg.phys().is_some_and(|reg| reg.overlaps(dword)))
                };
                let unset = reg
                    .dwords()
                    .filter(|&dword| is_free(dword) && !live.overlaps(dword) && !is_read(dword));
                extra
                    .entry((Some(at), false))
                    .or_default()
                    .extend(unset.map(|dword| undefine(dword.into())));
            }
        }
        for def in dead_defs(instr) {
            if def
                .reg
                .phys()
                .is_none_or(|reg| is_free(reg) || reg == PhysReg::SCC)
            {
                let steps = extra.entry((Some(at), true)).or_default();
                steps.extend(input.program.locations.operand(def).map(undefine));
            }
        }
        instr
            .uses()
            .filter(|read| read.is_kill())
            .filter_map(|read| read.reg.phys())
            .for_each(|reg| live.remove(reg));
        live.extend(
            instr
                .defs()
                .filter(|def| !def.is_dead())
                .filter_map(|def| def.reg.phys()),
        );
    }
    insert(&mut input.program, extra);
    if function.tracks_reg_liveness {
        let mut unset = mentioned(function);
        function
            .blocks
            .iter()
            .take(1)
            .flat_map(|block| &block.liveins)
            .flat_map(|livein| livein.pieces())
            .for_each(|reg| unset.remove(reg));
        function
            .liveins
            .iter()
            .for_each(|&(reg, _)| unset.remove(reg));
        unset.subtract(&pinned);
        unset.subtract(&function.callee_saved(release));
        let dwords = unset
            .iter()
            .filter(|unit| !unit.is_high() && unset.covers(unit.dword()));
        input.on_entry(dwords.map(|unit| undefine(unit.dword().into())));
    }
}

/// The physical registers that a function's instructions name.
pub(super) fn mentioned(function: &Function) -> UnitSet {
    function
        .instrs()
        .flat_map(|(_, instr)| instr.regs())
        .filter_map(|operand| operand.reg.phys())
        .collect()
}

/// How often each location is written.
pub(super) fn write_counts(program: &Program) -> Vec<u32> {
    let mut counts = vec![0; program.locations.count()];
    for block in &program.blocks {
        block.touches(|touch, place| {
            place
                .locs()
                .filter(|_| touch != Touch::Read)
                .for_each(|loc| counts[loc.index()] += 1)
        });
    }
    counts
}

/// A dead vector register is free in the active lanes. That can show only once EXEC changes, and a
/// join must know of it, so the input forgets its dead registers at those two places.
pub(super) fn forget(
    input: &mut Decoded,
    output: &Decoded,
    precision: Precision,
    release: Release,
) {
    let (function, program) = (input.function, &mut input.program);
    let (ours, theirs) = (write_counts(program), write_counts(&output.program));
    let whole_wave: UnitSet = function.info.wwm_reserved_regs.iter().copied().collect();
    let callee_saved = function.callee_saved(release);
    let returns = |(_, step): &&(Origin, Step)| matches!(step, Step::Event(event) if event.kind == EventKind::Return);
    let ends = program
        .blocks
        .iter()
        .filter_map(|block| block.steps.last())
        .filter(returns)
        .count() as u32;
    let may_coalesce = precision == Precision::Exact && !output.function.is_ssa();
    let is_shared = |loc: Loc| match (program.locations.meaning(loc), loc.physical()) {
        (_, Some(reg)) => {
            let least = match precision {
                Precision::Exact => 0,
                // An epilogue's reload is no use of the register as a temporary.
                Precision::Quick if callee_saved.overlaps(reg) => ours[loc.index()] + ends,
                Precision::Quick => ours[loc.index()],
            };
            theirs[loc.index()] > least && !whole_wave.overlaps(reg)
        }
        (Meaning::Virtual(reg), _) => may_coalesce && !function[reg].wwm && ours[loc.index()] > 0,
        _ => false,
    };
    let wanted: Vec<bool> = (0..ours.len() as u32)
        .map(|index| is_shared(Loc(index)) && program.locations.is_vector(Loc(index)))
        .collect();
    let candidates: Vec<Loc> = (0..ours.len() as u32)
        .map(Loc)
        .filter(|loc| wanted[loc.index()])
        .collect();
    if candidates.is_empty() {
        return;
    }
    // This one is the compiler's to use anywhere, even if the input shows it to an event.
    let spare = function
        .info
        .vgpr_for_agpr_copy
        .map(|reg| Place::from(reg).loc());
    let spare = spare.filter(|loc| wanted[loc.index()] && theirs[loc.index()] > ours[loc.index()]);
    let (predecessors, exec) = (program.predecessors(), program.locations.exec());
    let liveness = Liveness::new(program, &predecessors, &wanted);
    for block in &mut program.blocks {
        let targets = block.exit.targets();
        let mut live: FxHashSet<u32> = targets
            .iter()
            .flat_map(|&target| liveness.units_into(target))
            .copied()
            .collect();
        let dead = |live: &FxHashSet<u32>| {
            let locs: Vec<Loc> = candidates
                .iter()
                .copied()
                .filter(|&loc| !units(loc.into()).any(|unit| live.contains(&unit)))
                .collect();
            (!locs.is_empty()).then_some((None, Step::Forget(locs)))
        };
        let mut reversed = Vec::with_capacity(block.steps.len() + 2);
        if targets
            .iter()
            .any(|target| predecessors[target.index()].len() > 1)
        {
            reversed.extend(dead(&live));
        }
        for (origin, step) in std::mem::take(&mut block.steps).into_iter().rev() {
            for (kind, becomes_live) in [(Touch::Kill, false), (Touch::Read, true)] {
                step.touches(|touch, place| {
                    for unit in
                        units(place).filter(|&unit| touch == kind && wanted[unit as usize / 2])
                    {
                        let _ = if becomes_live {
                            live.insert(unit)
                        } else {
                            live.remove(&unit)
                        };
                    }
                });
            }
            let changes_exec = step.writes(exec);
            let shows_spare = spare.filter(|_| matches!(step, Step::Event(_)));
            reversed.push((origin, step));
            reversed.extend(shows_spare.map(|loc| (None, Step::Forget(vec![loc]))));
            reversed.extend(changes_exec.then(|| dead(&live)).flatten());
        }
        reversed.reverse();
        block.steps = reversed;
    }
}
