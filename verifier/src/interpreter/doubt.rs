//! Whether a difference can be trusted, given that the interpreter makes up addresses and the values of opaque functions.

use laneproof_mir::{
    Features, Function, Instr, InstrRef, Job, LaneUse, OpFlags, OpName, Operand, PhysReg, op,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::counterexample::{Counterexample, Discrepancy};
use super::log::{Application, Log};
use super::shared::Byte;
use super::value::Word;
use crate::program::{Claims, Event, EventKind, Pair, Place, Program, Step};
use crate::semantics::{self, Symbol};
use crate::{Contract, Options, stage};

/// Whether two accesses of the run overlap although a pass may have known from LLVM IR that they do not.
pub(super) fn breaks_claims(input: &Log) -> bool {
    let mut earlier = FxHashMap::<Byte, FxHashSet<(usize, Claims, bool)>>::default();
    input.touched.iter().any(|access| {
        let (ours, is_store) = (access.claims, access.is_store);
        let conflicts = |lane, &(other, theirs, is_write): &(usize, Claims, bool)| {
            let are_named_apart =
                ours.pointer != theirs.pointer && ours.pointer != 0 && theirs.pointer != 0;
            (is_store || is_write)
                && (ours.are_apart(theirs)
                    || are_named_apart
                    || lane != other && ours.is_plain && theirs.is_plain)
        };
        let is_broken = access.bytes().any(|(lane, byte)| {
            earlier
                .get(&byte)
                .is_some_and(|all| all.iter().any(|other| conflicts(lane, other)))
        });
        access.bytes().for_each(|(lane, byte)| {
            _ = earlier
                .entry(byte)
                .or_default()
                .insert((lane, ours, is_store))
        });
        is_broken
    })
}

/// Whether the run has read an ordinary virtual register in a lane that was off. LLVM IR has no value there.
pub(super) fn reads_inactive_lane(input: &Function, log: &Log) -> bool {
    let reads_one_lane = |instr: &Instr| {
        let source = instr.reg(OpName::Src0).and_then(|source| source.reg.virt());
        matches!(instr.opcode, op::V_READLANE_B32 | op::V_READFIRSTLANE_B32)
            && source.is_some_and(|reg| !input[reg].wwm)
    };
    log.records.iter().any(|record| {
        let mut lanes = record.reads.iter().filter_map(|read| read.lane);
        lanes.any(|lane| record.exec >> lane & 1 == 0)
            && record.origin.is_some_and(|at| reads_one_lane(&input[at]))
    })
}

/// Why a difference between these runs may come only from the values made up for opaque functions.
pub(super) fn doubt(input: &Log, output: &Log) -> Option<&'static str> {
    let applications = |log: &Log| -> Vec<Application> {
        log.records
            .iter()
            .filter_map(|record| record.application)
            .collect()
    };
    let (ours, theirs) = (applications(input), applications(output));
    let mut surplus = FxHashMap::<Symbol, i64>::default();
    for (side, sign) in [(&ours, -1), (&theirs, 1)] {
        side.iter()
            .for_each(|application| *surplus.entry(application.symbol).or_default() += sign);
    }
    let unmatched = |side: &[Application], other: &[Application]| -> Vec<Application> {
        let known: FxHashSet<u64> = other
            .iter()
            .map(|application| application.ordered)
            .collect();
        side.iter()
            .copied()
            .filter(|application| !known.contains(&application.ordered))
            .collect()
    };
    let (lost, new) = (unmatched(&ours, &theirs), unmatched(&theirs, &ours));
    if lost
        .iter()
        .any(|lost| surplus[&lost.symbol] < 0 && !lost.is_load)
        || new.iter().any(|new| surplus[&new.symbol] > 0)
    {
        return Some("the pass changed an opcode that has no model");
    }
    let shuffled: FxHashSet<u64> = lost.iter().map(|lost| lost.unordered).collect();
    let is_permuted = new
        .iter()
        .any(|new| !new.is_load && shuffled.contains(&new.unordered));
    is_permuted.then_some("the pass exchanged the operands of an opcode that has no model")
}

/// Why no difference between these functions can be trusted.
pub(super) fn doubt_about_pass(
    pair: &Pair,
    functions: [&Function; 2],
    contract: Contract,
) -> Option<&'static str> {
    let has_cross_lane_events =
        events(&pair.input).any(|(_, event)| event.kind == EventKind::CrossLane);
    let has_exports = functions[0]
        .instrs()
        .any(|(_, instr)| instr.is(OpFlags::EXP));
    let is_opaque = |instr: &Instr| {
        let moves_lane = matches!(
            instr.opcode,
            op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::V_READFIRSTLANE_B32
        );
        matches!(
            instr.opcode.facts().lanes,
            LaneUse::Quad | LaneUse::CrossLane
        ) && !instr.is(OpFlags::DPP | OpFlags::SPILL)
            && !moves_lane
            || instr.is(OpFlags::MIMG | OpFlags::MTBUF | OpFlags::EXP)
            || instr.is(OpFlags::DPP) && has_cross_lane_events
            || has_scalar_flat_base(instr)
            // To LLVM, a fence does not order exports.
            || instr.opcode == op::ATOMIC_FENCE && has_exports
            || matches!(instr.opcode, op::INLINEASM | op::SI_EARLY_TERMINATE_SCC0)
    };
    let [ours, theirs] = functions.map(accesses_before_barriers);
    let passes_barrier = ours.len() == theirs.len() && ours != theirs;
    if contract.does(Job::Reordering) && (passes_barrier || !keep_order(functions, is_opaque)) {
        return Some("the pass moved, merged or removed instructions that have no model");
    }
    let [ours, theirs] = functions.map(ordered_flat_offsets);
    if contract.does(Job::Reordering) && ours.len() == theirs.len() && ours != theirs {
        return Some("the pass moved a constant between the base and the offset of a flat address");
    }
    let kept: FxHashSet<Symbol> = events(&pair.output)
        .map(|(_, event)| event.symbol)
        .collect();
    let is_expanded = |(at, event): (InstrRef, &Event)| {
        let name = functions[0][at].opcode.name();
        matches!(event.kind, EventKind::Effect | EventKind::CrossLane)
            && (name.starts_with("SI_") || name.contains("_PSEUDO"))
            && !kept.contains(&event.symbol)
    };
    let has =
        |opcodes: &[_]| (functions[0].instrs()).any(|(_, instr)| opcodes.contains(&instr.opcode));
    let [ours, theirs] = functions.map(|function| {
        let asks =
            |(_, instr): &(_, &Instr)| matches!(instr.opcode, op::SI_PS_LIVE | op::SI_LIVE_MASK);
        function.instrs().filter(asks).count()
    });
    if theirs < ours && theirs > 0 {
        return Some("the pass merged two tests for helper lanes, which have no model");
    }
    // A strict mode takes in whatever feeds it.
    let may_feed = |(_, event): (_, &Event)| {
        let is_vector = |(place, _): &(Place, _)| pair.input.locations.is_vector(place.loc());
        event.kind == EventKind::CrossLane || event.results.iter().any(is_vector)
    };
    if contract.does(Job::ExecModes)
        && (has(&[op::SI_LIVE_MASK])
            || has(&[op::STRICT_WWM, op::STRICT_WQM]) && events(&pair.input).any(may_feed))
    {
        return Some("the difference may come from lanes that the pass was free to turn on or off");
    }
    let expands = contract.does(Job::Finalization) || contract.does(Job::ExecModes);
    (expands && events(&pair.input).any(is_expanded))
        .then_some("the pass expanded a pseudo that has no model")
}

/// Why a difference need not be a fault: the input leaves the pass a choice that the model has made another way.
pub(crate) fn doubt_about_difference(
    before: &Function,
    after: &Function,
    found: &Counterexample,
    options: &Options,
) -> Option<&'static str> {
    let does = |job| options.contract.does(job);
    let is_hint = |function: &Function, at: Option<InstrRef>| {
        at.is_some_and(|at| {
            matches!(
                function[at].opcode,
                op::S_SLEEP | op::S_SLEEP_VAR | op::S_SETPRIO
            )
        })
    };
    // `prologepilog` moves the whole-wave VGPRs, and then saves the old ones no more.
    let is_given_back = |reg: PhysReg| {
        before.info.wwm_reserved_regs.contains(&reg)
            && !after.info.wwm_reserved_regs.contains(&reg)
            && before.callee_saved(options.release).overlaps(reg)
    };
    // The model undefines all lanes of a whole-wave VGPR. The input did so under EXEC, or branched over it.
    let skips = |function: &Function| {
        let is_skip = |(_, instr): &(_, &Instr)| instr.opcode == op::S_CBRANCH_EXECZ;
        function.instrs().filter(is_skip).count()
    };
    let undefines_more_lanes = |at: InstrRef| {
        let def = after[at].regs().next().and_then(|def| def.reg.phys());
        after[at].opcode == op::IMPLICIT_DEF
            && def.is_some_and(|def| {
                let is_whole_wave = |function: &Function| {
                    (function.info.wwm_reserved_regs.iter()).any(|reg| reg.overlaps(def))
                };
                is_whole_wave(after) && (!is_whole_wave(before) || skips(after) < skips(before))
            })
    };
    // MIR does not say whether a result or an argument has 16 bits.
    let is_passed = before.subtarget.has(Features::TRUE16)
        && found
            .wrong_lanes
            .is_some_and(|lanes| lanes & found.exec != 0)
        && found
            .observed_before
            .map(|at| &before[at])
            .is_some_and(|instr| {
                instr.is(OpFlags::RETURN | OpFlags::CALL) && instr.opcode != op::S_ENDPGM
            });
    let lacks_high_half = |(expected, actual): (Word, Word)| {
        actual.undefined == 0xffff_0000 && expected.missed_by(actual) & 0xffff == 0
    };
    if (does(Job::ScalarCopies) || does(Job::Finalization))
        && after.blocks.len() > before.blocks.len()
    {
        Some("there is no model of the loop or the branch that the pass added")
    } else if does(Job::ExecModes) && !semantics::has_one_meaning(before) {
        Some("the difference may come from helper lanes that the pass was free to turn on or off")
    } else if does(Job::Rounding)
        && before
            .instrs()
            .any(|(_, instr)| instr.is(OpFlags::VINTRP | OpFlags::VINTERP))
    {
        Some("there is no model of the rounding that interpolation needs")
    } else if does(Job::SharedObjects) && stage::names_lost_object(before, after) {
        Some("two stack objects share a place, and their lifetime markers overlap")
    } else if found.culprit.is_some_and(|at| after[at].is(OpFlags::CALL))
        && found.lost.is_some_and(is_given_back)
    {
        Some("a call's mask names a whole-wave VGPR that the callee may well restore")
    } else if found.culprit.is_some_and(undefines_more_lanes)
        && found
            .values()
            .is_some_and(|(_, actual)| actual.undefined != 0)
    {
        Some("an IMPLICIT_DEF of a whole-wave VGPR need not reach inactive lanes")
    } else if is_passed && found.values().is_some_and(lacks_high_half) {
        Some(
            "the high half of a VGPR that is passed on is undefined, and may not be part of the value",
        )
    } else if found.discrepancy == Discrepancy::Order
        && (is_hint(before, found.observed_before) || is_hint(after, found.observed_after))
    {
        Some("a hint to the hardware's scheduler, which changes no value, runs at another time")
    } else if before.is_ssa()
        && found.is_in_inactive_lanes()
        && found
            .observed_before
            .is_some_and(|at| before[at].is(OpFlags::WQM))
    {
        Some("a sample reads lanes of its quad that a divergent branch has turned off")
    } else {
        None
    }
}

/// These accesses of gfx1250 are events, whose addresses have no model.
fn has_scalar_flat_base(instr: &Instr) -> bool {
    instr.opcode.stem().starts_with("FLAT_") && instr.operand(OpName::Saddr).is_some()
}

fn events(program: &Program) -> impl Iterator<Item = (InstrRef, &Event)> {
    let steps = program.blocks.iter().flat_map(|block| &block.steps);
    steps.filter_map(|(origin, step)| match step {
        Step::Event(event) => Some(((*origin)?, &**event)),
        _ => None,
    })
}

/// The offsets of the volatile and atomic flat accesses, sorted. Such an event observes its base and its offset apart.
fn ordered_flat_offsets(function: &Function) -> Vec<Option<i64>> {
    let is_wanted = |instr: &&Instr| {
        instr.opcode.stem().starts_with("FLAT_")
            && instr.memory_operands().any(|access| access.is_ordered())
    };
    let accesses = function.instrs().map(|(_, instr)| instr).filter(is_wanted);
    let mut offsets = Vec::from_iter(accesses.map(|instr| instr.imm(OpName::Offset)));
    offsets.sort_unstable();
    offsets
}

/// How many loads and stores come before each instruction that may keep their order here, but need not for LLVM.
fn accesses_before_barriers(function: &Function) -> Vec<[usize; 2]> {
    const ASSEMBLY_MAY_STORE: i64 = 16;
    let is_barrier = |instr: &Instr| match instr.opcode {
        op::INLINEASM => (instr.operands.get(1).and_then(Operand::as_imm))
            .is_some_and(|bits| bits & ASSEMBLY_MAY_STORE == 0),
        _ if instr.is(OpFlags::EXP) => true,
        _ if instr.is(OpFlags::MIMG | OpFlags::MTBUF) => !instr.is(OpFlags::MAY_STORE),
        opcode => !opcode.is_known() && !opcode.is_dual_issue() || has_scalar_flat_base(instr),
    };
    let (mut counts, mut found) = ([0; 2], Vec::new());
    for (_, instr) in function.instrs() {
        found.extend(is_barrier(instr).then_some(counts));
        counts[0] += usize::from(instr.is(OpFlags::MAY_LOAD));
        counts[1] += usize::from(instr.is(OpFlags::MAY_STORE));
    }
    found
}

/// Whether the instructions of one kind are the same in both functions, and in the same order.
pub(super) fn keep_order(functions: [&Function; 2], is_wanted: impl Fn(&Instr) -> bool) -> bool {
    let [ours, theirs] = functions.map(|function| {
        let instrs = function.instrs().filter(|(_, instr)| is_wanted(instr));
        let describe = |instr: &Instr| {
            (
                (instr.opcode, instr.imm(OpName::Offset)),
                instr.uses().map(|read| read.reg).collect::<Vec<_>>(),
            )
        };
        instrs.map(|(_, instr)| describe(instr)).collect::<Vec<_>>()
    });
    // An access with other registers has not moved, unless those are another's.
    let known: FxHashSet<_> = ours.iter().collect();
    ours.len() == theirs.len()
        && ours
            .iter()
            .zip(&theirs)
            .all(|(old, new)| old == new || old.0 == new.0 && !known.contains(new))
}
