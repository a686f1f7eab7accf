//! The input as LLVM takes it, against which a difference is confirmed before it is reported.
//!
//! The contract lets a register keep its value in every lane until that lane is written. LLVM takes any write for the
//! end of the old value, and builds its control flow so that no lane can tell. It also takes its reserved registers
//! for its own. An input that was written by hand may depend on lanes or registers that a pass was free to use. That
//! is no proof, but it is no fault of the pass either.

use laneproof_mir::Function;
use rustc_hash::FxHashSet;

use crate::flow::{Flow, cfg_of};
use crate::program::{Label, Lanes, Loc, Meaning, Pair, Place, Program, Step, Touch};

fn write_counts(program: &Program) -> Vec<u32> {
    let mut counts = vec![0; program.locations.count()];
    for block in &program.blocks {
        block.touches(|touch, place| {
            place
                .locs()
                .for_each(|loc| counts[loc.index()] += u32::from(touch != Touch::Read))
        });
    }
    counts
}

/// `None` if LLVM takes the input as the contract does.
pub(super) fn relax(pair: &Pair, functions: [&Function; 2]) -> Option<Pair> {
    let mut relaxed = pair.clone();
    let changes = [
        keep_frame_registers(&mut relaxed.input, functions[0]),
        keep_frame_registers(&mut relaxed.output, functions[1]),
        keep_revived_vgprs(&mut relaxed.output, functions[1]),
        forget_dead(pair, functions, &mut relaxed.input),
    ];
    changes.contains(&true).then_some(relaxed)
}

/// Spill code saves the stale value of a VGPR that it revives with a marker on a write of EXEC.
fn keep_revived_vgprs(program: &mut Program, function: &Function) -> bool {
    let mut changed = false;
    for block in &mut program.blocks {
        block.steps.retain(|(origin, step)| {
            let is_revived = matches!(step, Step::Deny(place) if program.locations.is_vector(place.loc()))
                && origin.is_some_and(|at| function[at].writes_exec());
            changed |= is_revived;
            !is_revived
        });
    }
    changed
}

/// An `S_NOP` that defines every SGPR, to leave none free, does not mean those that locate the frame.
fn keep_frame_registers(program: &mut Program, function: &Function) -> bool {
    let info = &function.info;
    let descriptor =
        Some(info.scratch_rsrc_reg).filter(|_| !function.subtarget.uses_flat_scratch());
    let reserved = [
        Some(info.stack_ptr_offset_reg),
        Some(info.frame_offset_reg),
        descriptor,
    ];
    let is_reserved = |place: Place| {
        reserved
            .iter()
            .flatten()
            .any(|&reg| place.overlaps(reg.into()))
    };
    let mut changed = false;
    for (_, step) in program.blocks.iter_mut().flat_map(|block| &mut block.steps) {
        if let Step::Event(event) = step
            && event.results.iter().any(|&(place, _)| is_reserved(place))
        {
            let dwords = event
                .results
                .iter()
                .flat_map(|&(place, lanes)| place.dwords().map(move |dword| (dword, lanes)));
            (event.results, changed) = (
                dwords.filter(|&(dword, _)| !is_reserved(dword)).collect(),
                true,
            );
        }
    }
    changed
}

/// Makes dead registers undefined in the active lanes wherever EXEC changes, if the pass has put them to new use, and a
/// loop's own registers at its header. The VGPR for copies between AGPRs is always dead.
fn forget_dead(pair: &Pair, [before, after]: [&Function; 2], relaxed: &mut Program) -> bool {
    let (program, counts) = (&pair.input, [&pair.input, &pair.output].map(write_counts));
    let shares_virtuals = !after.is_ssa()
        || !after
            .instrs()
            .any(|(_, instr)| instr.regs().any(|operand| operand.reg.virt().is_some()));
    let is_reused = |&loc: &Loc| match (program.locations.meaning(loc), loc.physical()) {
        (_, Some(reg)) => {
            counts[1][loc.index()] > counts[0][loc.index()]
                && !before
                    .info
                    .wwm_reserved_regs
                    .iter()
                    .any(|wwm| wwm.overlaps(reg))
        }
        (Meaning::Virtual(reg), _) => {
            shares_virtuals && !before[reg].wwm && counts[0][loc.index()] > 0
        }
        _ => false,
    };
    let vectors = (0..program.locations.count() as u32)
        .map(Loc)
        .filter(|&loc| program.locations.is_vector(loc));
    let reused: Vec<Loc> = vectors.filter(is_reused).collect();

    let (cfg, labels): (_, Vec<Label>) = (cfg_of(program), program.labels().collect());
    let flow = Flow {
        program,
        cfg: &cfg,
        nodes: labels.chunks(1).collect(),
    };
    let live_ins = flow.live_ins(|loc| program.locations.is_vector(loc));
    let mut locals = flow.loop_locals(&live_ins);
    locals
        .iter_mut()
        .for_each(|locals| locals.retain(|&loc| program.locations.is_vector(loc)));
    if reused.is_empty() && locals.iter().all(Vec::is_empty) {
        return false;
    }

    let exec = program.locations.exec();
    let spare = before
        .vgpr_for_agpr_copy()
        .map(|reg| Place::from(reg).loc())
        .filter(|loc| reused.contains(loc));
    for (block, locals) in relaxed.blocks.iter_mut().zip(locals) {
        let targets = block.exit.targets();
        let units = |loc: &Loc| [(*loc, 1), (*loc, 2)];
        let mut live: FxHashSet<(Loc, u64)> = targets
            .iter()
            .flat_map(|to| &live_ins[to.index()])
            .flat_map(units)
            .collect();
        let mut reversed = Vec::new();
        for (origin, step) in std::mem::take(&mut block.steps).into_iter().rev() {
            for kind in [Touch::Kill, Touch::Read] {
                step.touches(|touch, place| {
                    let touched = place
                        .locs()
                        .flat_map(|loc| units(&loc))
                        .filter(|&(loc, unit)| touch == kind && place.units_of(loc) & unit != 0);
                    touched.for_each(|unit| {
                        _ = if kind == Touch::Read {
                            live.insert(unit)
                        } else {
                            live.remove(&unit)
                        }
                    });
                });
            }
            let changes_exec = step.writes(exec);
            let shows_spare = spare.filter(|_| matches!(step, Step::Event(_)));
            reversed.push((origin, step));
            reversed.extend(shows_spare.map(|loc| (None, Step::Forget(vec![loc], Lanes::Active))));
            if changes_exec {
                let dead = reused
                    .iter()
                    .filter(|loc| !units(loc).iter().any(|unit| live.contains(unit)));
                reversed.push((None, Step::Forget(dead.copied().collect(), Lanes::Active)));
            }
        }
        reversed.push((None, Step::Forget(locals, Lanes::All)));
        block.steps = reversed.into_iter().rev().collect();
    }
    true
}
