//! The instructions that narrow EXEC and widen it again.
//!
//! The contract assumes that an input returns with its entry EXEC and enables no other lanes. To
//! drop one end of such a region would break that and invent failures, so a region goes whole or not at all.

use laneproof_mir::{Function, Instr, InstrRef, OpFlags, PhysReg, Reg, op};
use rustc_hash::FxHashSet;

fn is_exec(reg: Reg) -> bool {
    reg.phys().is_some_and(|reg| reg.overlaps(PhysReg::EXEC))
}

fn adjusts_stack(instr: &Instr) -> bool {
    matches!(instr.opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN)
}

fn overlap(first: Reg, second: Reg) -> bool {
    first == second
        || first
            .phys()
            .zip(second.phys())
            .is_some_and(|(first, second)| first.overlaps(second))
}

/// The saved mask whose lanes an instruction enables again.
fn restored_mask(instr: &Instr) -> Option<Reg> {
    let restores = matches!(
        instr.opcode,
        op::SI_END_CF
            | op::SI_ELSE
            | op::S_OR_B32
            | op::S_OR_B64
            | op::S_MOV_B32
            | op::S_MOV_B64
            | op::COPY
            | op::S_OR_B32_term
            | op::S_OR_B64_term
            | op::S_MOV_B32_term
            | op::S_MOV_B64_term
            | op::S_OR_SAVEEXEC_B32
            | op::S_OR_SAVEEXEC_B64
    );
    let mut masks = instr
        .uses()
        .filter(|reg| !reg.is_implicit() && !is_exec(reg.reg));
    masks
        .next()
        .filter(|_| restores && instr.writes_exec())
        .map(|mask| mask.reg)
}

/// The position in `instrs` of the last def of `reg` before position `end`.
fn last_def(instrs: &[(InstrRef, &Instr)], end: usize, reg: Reg) -> Option<usize> {
    instrs[..end]
        .iter()
        .rposition(|(_, instr)| instr.defs().any(|def| overlap(def.reg, reg)))
}

/// For each region, the instructions in it that write EXEC or branch on it. The last region is the whole function.
/// The two instructions that bracket a call also go together.
pub(super) fn regions(function: &Function) -> Vec<Vec<InstrRef>> {
    let instrs: Vec<_> = function.instrs().collect();
    let within = |range: std::ops::Range<usize>| {
        let on_exec =
            |instr: &Instr| matches!(instr.opcode, op::S_CBRANCH_EXECZ | op::S_CBRANCH_EXECNZ);
        let found = instrs[range]
            .iter()
            .filter(|(_, instr)| instr.writes_exec() || on_exec(instr));
        found.map(|&(at, _)| at).collect::<Vec<_>>()
    };
    let mut regions = Vec::new();
    for (end, (_, instr)) in instrs.iter().enumerate() {
        let saver = |end: usize| last_def(&instrs, end, restored_mask(instrs[end].1)?);
        // An `else` both ends one arm and starts the next.
        let start = std::iter::successors(saver(end), |&start| saver(start)).last();
        if let Some(start) = start.filter(|_| {
            instr
                .defs()
                .all(|def| def.is_implicit() || is_exec(def.reg))
        }) {
            regions.push(within(start..end + 1));
        }
    }
    let adjustments: Vec<_> = instrs
        .iter()
        .filter(|(_, instr)| adjusts_stack(instr))
        .map(|&(at, _)| at)
        .collect();
    regions.extend(adjustments.chunks(2).map(Vec::from));
    let all = within(0..instrs.len());
    if !all.is_empty() && !regions.contains(&all) {
        regions.push(all);
    }
    regions
}

/// The instructions that write EXEC, and those that make the masks from which it is restored;
/// also those that bracket a call, and those that make a new SP.
pub(crate) fn fixed_instrs(function: &Function) -> FxHashSet<InstrRef> {
    let instrs: Vec<_> = function.instrs().collect();
    let mut fixed = FxHashSet::default();
    let mut masks = Vec::new();
    for (position, &(at, instr)) in instrs
        .iter()
        .enumerate()
        .filter(|(_, (_, instr))| instr.writes_exec())
    {
        fixed.insert(at);
        masks.extend(restored_mask(instr).map(|mask| (position, mask)));
    }
    let sp = Reg::Phys(function.info.stack_ptr_offset_reg);
    for (position, &(at, instr)) in instrs.iter().enumerate() {
        if adjusts_stack(instr) {
            fixed.insert(at);
        } else if instr.defs().any(|def| def.reg == sp) {
            let sources = instr.uses().filter(|source| source.reg != sp);
            fixed.extend(
                sources
                    .filter_map(|source| Some(instrs[last_def(&instrs, position, source.reg)?].0)),
            );
        }
    }
    while let Some((end, mask)) = masks.pop() {
        let Some(position) = last_def(&instrs, end, mask) else {
            continue;
        };
        let (at, instr) = instrs[position];
        // Of SI_IF_BREAK's sources, only the lanes that have left so far matter.
        let carried = match instr.opcode {
            op::SI_IF_BREAK => instr.uses().nth(1),
            _ if instr.opcode == op::PHI
                || instr.opcode == op::COPY
                || instr.is(OpFlags::MOVE_IMM) =>
            {
                instr.uses().next()
            }
            _ => None,
        };
        if fixed.insert(at) {
            masks.extend(
                carried
                    .filter(|mask| !is_exec(mask.reg))
                    .map(|mask| (position, mask.reg)),
            );
        }
    }
    fixed
}
