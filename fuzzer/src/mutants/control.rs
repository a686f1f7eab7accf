//! Faults in where code runs: in which block, and in which lanes.

use laneproof_mir::{BlockId, Cfg, Function, Instr, InstrRef, OpFlags, Operand, SpillKind, op};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::damage::Mutant;
use super::motion::{are_independent, edited, moved};

/// Gives a branch another target. A long branch has its target only among the block's successors.
pub(super) fn retarget(function: &Function, random: &mut impl Rng) -> Option<Mutant> {
    let branches = function.instrs().filter(|(at, instr)| {
        instr.is(OpFlags::TERMINATOR) && !function[at.block].successors.is_empty()
    });
    let targets = branches.filter_map(|(at, instr)| {
        let named = instr.operands.iter().find_map(Operand::as_block);
        let is_long = instr.opcode == op::S_SETPC_B64;
        let implied = is_long.then(|| function[at.block].successors[0]);
        Some((at, named.or(implied)?))
    });
    // PHIs name their predecessors, so an edge to them cannot come or go.
    let is_plain = |block: BlockId| function[block].phis().is_empty();
    let (at, old) = targets.filter(|&(_, old)| is_plain(old)).choose(random)?;
    let others = function.block_ids().skip(1);
    let near = others.filter(|&new| new != old && new.0.abs_diff(old.0) <= 3 && is_plain(new));
    let new = near.choose(random)?;
    let mutant = edited(function, |mutant| {
        let mut operands = mutant[at].operands.iter_mut();
        match operands.find(|operand| operand.as_block().is_some()) {
            Some(target) => {
                *target = new.into();
                mutant[at.block].successors = mutant.implied_successors(at.block);
            }
            None => mutant[at.block].successors = vec![new],
        }
    });
    Some(Mutant::at(mutant, at))
}

/// Whether it is a spill, a reload or a copy that moves only the active lanes.
fn moves_active_lanes(function: &Function, instr: &Instr) -> bool {
    let copies = [
        op::COPY,
        op::V_MOV_B32_e32,
        op::V_ACCVGPR_WRITE_B32_e64,
        op::V_ACCVGPR_READ_B32_e64,
    ];
    match instr.opcode.spill() {
        Some(spill) => spill.kind == SpillKind::Vector,
        None if copies.contains(&instr.opcode) => {
            instr.defs().any(|def| function.is_vector(def.reg))
        }
        // A spill that `prologepilog` has lowered.
        None => (instr.memory.as_deref()).is_some_and(|text| text.contains("%stack.")),
    }
}

/// The place just before the last write of EXEC, in this block or at the end of its only predecessor.
fn above(function: &Function, cfg: &Cfg, at: InstrRef) -> Option<InstrRef> {
    let (instr, mut place) = (&function[at], at);
    let mut has_crossed = false;
    while !has_crossed || place.index > function[place.block].first_terminator() {
        if place.index == 0 {
            let &[block] = cfg.predecessors(place.block) else {
                return None;
            };
            (place.block == at.block && block != at.block).then_some(())?;
            let index = function[block].instrs.len();
            place = InstrRef { block, index };
            continue;
        }
        place.index -= 1;
        are_independent(instr, &function[place]).then_some(())?;
        has_crossed |= function[place].writes_exec();
    }
    Some(place)
}

/// The place just after the next write of EXEC, in this block or in the one after it.
fn below(function: &Function, at: InstrRef) -> Option<InstrRef> {
    let (instr, mut place) = (&function[at], at);
    let mut has_crossed = false;
    place.index += 1;
    while !has_crossed || place.index > function[place.block].first_terminator() {
        match function[place.block].instrs.get(place.index) {
            Some(next) => {
                are_independent(instr, next).then_some(())?;
                has_crossed |= next.writes_exec();
                place.index += 1;
            }
            None => {
                let block = BlockId(at.block.0 + 1);
                (place.block == at.block && function[at.block].successors.contains(&block))
                    .then_some(())?;
                let index = function[block].phis().len();
                place = InstrRef { block, index };
            }
        }
    }
    place.index -= usize::from(place.block == at.block);
    Some(place)
}

/// Moves a spill, reload or copy to the other side of the nearest write of EXEC, up or down.
pub(super) fn move_across_exec(function: &Function, random: &mut impl Rng) -> Option<Mutant> {
    let cfg = Cfg::new(function);
    let sites = function
        .instrs()
        .filter(|(_, instr)| moves_active_lanes(function, instr));
    let moves: Vec<_> = sites
        .flat_map(|(at, _)| {
            [above(function, &cfg, at), below(function, at)].map(|to| Some((at, to?)))
        })
        .flatten()
        .collect();
    let &(from, to) = moves.choose(random)?;
    Some(Mutant::at(moved(function, from, to), to))
}
