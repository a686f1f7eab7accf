//! Decides which findings of an output its input already explains.
//!
//! A pass rewrites instructions and renumbers virtual registers, so findings are matched only by what survives: the
//! block and the unit for a physical register, and nothing but the kind of finding for a virtual one.

use std::collections::VecDeque;

use laneproof_mir::{Function, Instr, InstrRef, Job, OpFlags, PhysReg, Unit, op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::finding::{Finding, Rule};
use crate::Contract;

/// A block's position and a physical unit, or nothing for a virtual register.
type Place = Option<(usize, Unit)>;

/// The ways in which an input gives up values of its own accord.
#[derive(Default)]
struct Undefined {
    /// The blocks that have an `IMPLICIT_DEF` or an `undef` operand.
    blocks: FxHashSet<usize>,
    /// Whether a whole register is undefined, so that coalescing may put an `IMPLICIT_DEF` wherever it is copied.
    is_copied: bool,
    /// Whether an undefined register is spilled.
    is_spilled: bool,
}

/// With `is_late`, no later pass takes a vector register that a kill has freed.
pub(super) fn first_unexcused<'a>(
    before: (&Function, &[Finding]),
    after: (&Function, &'a [Finding]),
    contract: &Contract,
    is_late: bool,
) -> Option<&'a Finding> {
    (after.1.iter()).find(|finding| finding.rule != Rule::PartlyUndefinedRead)?;
    let allocates = contract.allocates;
    let [ours, theirs] =
        [before.0, after.0].map(|function| function.blocks.iter().map(|block| block.number));
    let same_blocks = ours.eq(theirs);
    let block = |at: InstrRef| if same_blocks { at.block.index() } else { 0 };
    let places = |finding: &Finding, at: InstrRef| -> Vec<Place> {
        finding.reg.phys().map_or(vec![None], |_| {
            finding
                .units()
                .map(|unit| Some((block(at), unit)))
                .collect()
        })
    };

    // Each finding of the input pays for one false flag of the output, and for any number of reads that follow from it.
    // A read of a partly defined tuple is no fault, and pays only for a flag that another such read contradicts.
    // A virtual register that lacks a def excuses its own flags, and no other's.
    let lacks_def =
        |finding: &Finding| finding.rule == Rule::UndefinedRead && finding.reg.virt().is_some();
    let without_def: FxHashSet<_> = after
        .1
        .iter()
        .filter(|finding| lacks_def(finding))
        .map(|finding| finding.reg)
        .collect();
    let mut credit = FxHashMap::<(Place, bool), usize>::default();
    let mut tainted = FxHashSet::default();
    let [is_spent, is_kept] = kept_flags([before, after]);
    for (finding, is_spent) in before.1.iter().zip(is_spent) {
        let is_undef = before.0[finding.at].operands[finding.operand]
            .as_reg()
            .is_some_and(|operand| operand.is_undef());
        for place in places(finding, finding.at) {
            let is_partial = finding.rule == Rule::PartlyUndefinedRead;
            let pays = !is_spent
                && !is_undef
                && finding.rule != Rule::ImplicitDefHidesValue
                && !lacks_def(finding);
            *credit.entry((place, is_partial)).or_default() += usize::from(pays);
            tainted.insert(place);
        }
        tainted.extend(
            finding
                .reader
                .into_iter()
                .flat_map(|reader| places(finding, reader)),
        );
    }
    let new = (after.1.iter().zip(is_kept))
        .filter(|&(finding, is_kept)| !is_kept && finding.rule != Rule::PartlyUndefinedRead)
        .map(|(finding, _)| finding);
    let mut undefined = Undefined::default();
    for (at, instr) in before.0.instrs() {
        if instr.opcode == op::IMPLICIT_DEF || instr.regs().any(|operand| operand.is_undef()) {
            undefined.blocks.insert(block(at));
            undefined.is_copied |= instr.opcode == op::IMPLICIT_DEF
                || instr
                    .regs()
                    .any(|operand| operand.is_undef() && operand.is_use());
            undefined.is_spilled |= instr.is(OpFlags::SPILL);
        }
    }
    let had = |rule: Rule| before.1.iter().any(|finding| finding.rule == rule);
    let (had_undefined_read, had_hidden_lane) =
        (had(Rule::UndefinedRead), had(Rule::ImplicitDefHidesLane));

    let partial_reads: FxHashSet<InstrRef> = after
        .1
        .iter()
        .filter(|finding| finding.rule == Rule::PartlyUndefinedRead)
        .map(|finding| finding.at)
        .collect();
    let is_half = |finding: &Finding| {
        let reg = after.0[finding.at].operands[finding.operand].as_phys();
        reg.is_some_and(|reg| reg.is_vector() && reg.size() == 1)
    };
    let twins = |finding: &Finding| {
        let flagged = &after.0[finding.at];
        let is_same = move |instr: &Instr| {
            (instr.opcode, &instr.operands) == (flagged.opcode, &flagged.operands)
        };
        (before.0.instrs()).filter_map(move |(at, instr)| is_same(instr).then_some(at))
    };
    // A VGPR with one live half is saved whole, although the input has ended the other half's life.
    let is_half_saved = |finding: &Finding| {
        let is_save = |at| partial_reads.contains(&at) && after.0[at].is(OpFlags::MAY_STORE);
        is_half(finding)
            && finding.reader.is_some_and(is_save)
            && twins(finding).any(|at| block(at) == block(finding.at))
    };
    // A block lists a VGPR as live-in although the input leaves it, a piece of some register, undefined on one path.
    let may_be_undefined_part = |finding: &Finding| {
        let is_wider = |read: PhysReg| {
            read.is_vector()
                && finding
                    .units()
                    .all(|unit| read.units().any(|own| own == unit))
                && read.size() as usize > finding.units().count()
        };
        let reads = finding.reader.into_iter().flat_map(|at| after.0[at].uses());
        let is_live_in = finding.reg.phys().is_some_and(PhysReg::is_vector)
            && finding
                .reader
                .is_some_and(|at| at.block != finding.at.block);
        after.0.tracks_reg_liveness
            && !undefined.blocks.is_empty()
            && (is_live_in || reads.filter_map(|read| read.reg.phys()).any(is_wider))
    };
    let unexcused = new.filter(|finding| {
        let places = places(finding, finding.at);
        let is_excused = match (finding.rule, finding.reg.virt()) {
            // The proof takes such a flag at its word, and so shows whether the read needs that part.
            (Rule::ReadAfterKill | Rule::ReadOfDeadDef, None)
                if allocates
                    && (is_half(finding)
                        || finding.reader.is_none_or(|at| partial_reads.contains(&at))
                        || may_be_undefined_part(finding)
                        || after.0.tracks_reg_liveness
                            && after.0[finding.at].opcode == op::KILL) =>
            {
                true
            }
            (Rule::MarkerHidesValue, None) if is_half(finding) && after.0.tracks_reg_liveness => {
                true
            }
            (Rule::ReadAfterKill | Rule::ReadOfDeadDef, None)
                if is_late
                    && finding.reg.phys().is_some_and(|reg| reg.is_vector())
                    && (finding.reader).is_some_and(|at| {
                        finding.units().count() == 1
                            || finding.units().all(|unit| unit.is_high())
                            || partial_reads.contains(&at)
                                && may_read_dead_part(&after.0[at], finding)
                    }) =>
            {
                true
            }
            (Rule::ReadAfterKill | Rule::ReadOfDeadDef, _) if is_half_saved(finding) => true,
            (Rule::ReadAfterKill | Rule::ReadOfDeadDef, _)
                if had_undefined_read && without_def.contains(&finding.reg) =>
            {
                true
            }
            (Rule::ReadAfterKill | Rule::ReadOfDeadDef, _) => {
                let is_partial = finding.reader.is_none_or(|at| partial_reads.contains(&at));
                let mut pay = |account| {
                    let left = credit.get_mut(&account).filter(|left| **left > 0);
                    left.map(|left| *left -= 1).is_some()
                };
                places
                    .iter()
                    .all(|&place| is_partial && pay((place, true)) || pay((place, false)))
            }
            (Rule::ImplicitDefHidesLane, _) => undefined.is_spilled || had_hidden_lane,
            // The proof shows whether such a read needs a value.
            (Rule::ImplicitDefHidesValue | Rule::UndefHidesValue, _)
                if undefined.blocks.contains(&block(finding.at))
                    || allocates && !undefined.blocks.is_empty() =>
            {
                true
            }
            (Rule::ImplicitDefHidesValue | Rule::UndefHidesValue, None)
                if twins(finding).next().is_some() =>
            {
                true
            }
            // An AGPR that holds a spill is reserved, so live-ins that are worked out anew for merged blocks lack it.
            (Rule::UndefinedRead, None)
                if after.0[finding.at].opcode == op::V_ACCVGPR_READ_B32_e64
                    && twins(finding).any(|at| {
                        after.0.blocks.len() != before.0.blocks.len()
                            || at.block != finding.at.block
                    }) =>
            {
                true
            }
            // LLVM marks the pieces that nothing reads so, where they are only passed on.
            (Rule::UndefHidesValue, Some(_)) => {
                !undefined.blocks.is_empty()
                    || matches!(
                        after.0[finding.at].opcode,
                        op::REG_SEQUENCE | op::INSERT_SUBREG | op::PHI
                    )
                    || after.0[finding.at].opcode == op::COPY
                        && after.0[finding.at].operands[0].as_virt().is_some()
            }
            (Rule::ImplicitDefHidesValue, Some(_)) => {
                undefined.is_copied || contract.does(Job::SeparatePieces)
            }
            (Rule::UndefinedRead, Some(_)) => had_undefined_read,
            _ => places.iter().any(|place| tainted.contains(place)),
        };
        !is_excused
    });
    // A false flag is the cause, and the undefined read after it only the symptom.
    unexcused.min_by_key(|finding| finding.rule == Rule::UndefinedRead)
}

/// For each finding of each side, whether it is a false flag that the other side has too, on the same instruction,
/// wherever that has moved. Such a flag is not new, and excuses no other.
fn kept_flags(sides: [(&Function, &[Finding]); 2]) -> [Vec<bool>; 2] {
    let mut kept = sides.map(|(_, findings)| vec![false; findings.len()]);
    let mut unpaired = FxHashMap::<_, VecDeque<usize>>::default();
    for (side, (function, findings)) in sides.into_iter().enumerate() {
        for (index, finding) in findings.iter().enumerate() {
            let is_dead = finding.rule == Rule::ReadOfDeadDef;
            if !is_dead && finding.rule != Rule::ReadAfterKill {
                continue;
            }
            let instr = &function[finding.at];
            let flag = (is_dead, finding.reg, finding.operand, finding.cells);
            let alike = (unpaired.entry((flag, instr.opcode, &instr.operands))).or_default();
            if side == 0 {
                alike.push_back(index);
            } else if let Some(ours) = alike.pop_front() {
                (kept[0][ours], kept[1][index]) = (true, true);
            }
        }
    }
    kept
}

/// Whether the instruction only moves or marks the register.
fn may_read_dead_part(reader: &Instr, finding: &Finding) -> bool {
    let is_read = |index: usize| {
        let read = reader.operands[index]
            .as_reg()
            .filter(|read| read.is_use() && super::roles::is_real(reader, index));
        (read
            .and_then(|read| read.reg.phys())
            .zip(finding.reg.phys()))
        .is_some_and(|(read, reg)| read.overlaps(reg))
    };
    let is_spill = reader.is(OpFlags::MAY_STORE)
        && (reader.memory_operands()).any(|access| access.address_space == Some(5));
    is_spill
        || reader.opcode.stem().contains("_MOV_")
        || reader.opcode == op::COPY
        || !(0..reader.operands.len()).any(is_read)
}
