//! `branch-relaxation`: replaces each branch whose target is out of range.
//!
//! A far conditional branch is turned round, so that it skips a new block that holds an unconditional one. A far
//! unconditional branch becomes a computed jump. Code only grows, and a computed jump reaches everywhere, so repeating
//! this until every branch fits comes to an end.

mod jump;
mod size;

use laneproof_mir::{
    BlockId, Function, Instr, InstrRef, LiveIn, OpFlags, Opcode, Operand, PhysReg, op,
};

use crate::registers::named_by;
use crate::spill::SpillPath;
use crate::{Error, Options, Stats};

const OPPOSITES: [[Opcode; 2]; 3] = [
    [op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1],
    [op::S_CBRANCH_VCCZ, op::S_CBRANCH_VCCNZ],
    [op::S_CBRANCH_EXECZ, op::S_CBRANCH_EXECNZ],
];

pub(crate) fn relax(
    function: &mut Function,
    options: &Options,
    stats: &mut Stats,
) -> Result<(), Error> {
    // A conditional branch must at least reach past the jump that it guards, or turning it round never ends.
    let mut budget = 8 * function
        .instrs()
        .filter(|(_, instr)| target(instr).is_some())
        .count();
    loop {
        let far = far_branches(function, options.branch_bits);
        if far.is_empty() {
            return Ok(());
        }
        budget = budget.checked_sub(far.len()).ok_or_else(|| {
            let bits = options.branch_bits;
            Error::Unsupported(format!(
                "branches of {bits} bits, which cannot skip a long jump"
            ))
        })?;
        let is_alone = |at: &InstrRef| {
            function[at.block].instrs.len() == 1 && function[*at].opcode == op::S_BRANCH
        };
        let (alone, crowded): (Vec<_>, Vec<_>) = far.into_iter().partition(is_alone);
        if crowded.is_empty() {
            jump::expand(function, &alone, options, stats)?;
        }
        // From the end, so that a new block moves none that is still to come.
        for &at in crowded.iter().rev() {
            isolate(function, at, stats)?;
        }
    }
}

/// The target of a branch that has a short offset.
fn target(instr: &Instr) -> Option<BlockId> {
    let is_short = instr.is(OpFlags::BRANCH) && instr.is(OpFlags::SOPP);
    instr
        .operands
        .first()
        .and_then(Operand::as_block)
        .filter(|_| is_short)
}

/// The first branch of each block that may be out of range. An offset counts dwords from the end of its branch.
fn far_branches(function: &Function, bits: u32) -> Vec<InstrRef> {
    let (mut starts, mut branches, mut address) = (Vec::new(), Vec::new(), 0);
    for block in function.block_ids() {
        address += size::padding(&function[block]);
        starts.push(address);
        for (index, instr) in function[block].instrs.iter().enumerate() {
            branches.extend(
                target(instr).map(|target| (InstrRef { block, index }, address + 4, target)),
            );
            address += size::of_instr(instr, &function.subtarget);
        }
    }
    let reach = 4 << (bits.clamp(1, 16) - 1);
    branches.retain(|&(_, from, target)| {
        !(-reach..reach).contains(&(starts[target.index()] as i64 - from as i64))
    });
    branches.dedup_by_key(|(at, ..)| at.block);
    branches.into_iter().map(|(at, ..)| at).collect()
}

/// Takes a far branch one step towards being unconditional and alone in its block.
fn isolate(function: &mut Function, at: InstrRef, stats: &mut Stats) -> Result<(), Error> {
    let next = BlockId(at.block.0 + 1);
    function.insert_block(next);
    let opcode = function[at].opcode;
    let mut tail = function[at.block]
        .instrs
        .split_off(at.index + usize::from(opcode != op::S_BRANCH));
    tail.retain(|instr| !instr.opcode.is_debug());
    let otherwise = match &tail[..] {
        _ if opcode == op::S_BRANCH => None,
        [] => Some(BlockId(next.0 + 1)),
        [last] if last.opcode == op::S_BRANCH => target(last),
        _ => None,
    };
    if let Some(otherwise) = otherwise {
        let pair = OPPOSITES.iter().find(|pair| pair.contains(&opcode));
        let pair = pair.filter(|_| otherwise.index() < function.blocks.len());
        let pair =
            pair.ok_or_else(|| Error::Unsupported(format!("this {opcode} at a long distance")))?;
        stats.hit(SpillPath::BranchInverted);
        let branch = &mut function[at];
        branch.opcode = pair[usize::from(opcode == pair[0])];
        let far = std::mem::replace(&mut branch.operands[0], otherwise.into());
        tail = vec![Instr::new(op::S_BRANCH, vec![far])];
    }
    function[next].instrs = tail;
    link(function, next);
    let successors = function[next].successors.clone();
    let mut live_ins: Vec<LiveIn> = successors
        .iter()
        .flat_map(|&block| function[block].liveins.clone())
        .collect();
    let conditions = function[next].instrs.iter().flat_map(named_by);
    live_ins.extend(
        conditions
            .filter(|reg| !reg.overlaps(PhysReg::EXEC))
            .map(LiveIn::from),
    );
    live_ins.sort_by_key(|live| live.reg);
    live_ins.dedup();
    function[next].liveins = live_ins;
    link(function, at.block);
    Ok(())
}

fn link(function: &mut Function, block: BlockId) {
    function[block].successors = function.implied_successors(block);
    function[block].probabilities.clear();
}
