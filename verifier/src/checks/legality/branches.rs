//! Whether each branch reaches its target.

use laneproof_mir::{Function, InstrRef, OpFlags};

use super::fault;
use crate::Fault;
use crate::semantics::is_long_branch;

/// A branch counts dwords from its own end, in 16 signed bits.
const REACH: i64 = 4 << 15;

/// The computed jumps that claim a successor, and whose block computes another address.
pub(super) fn misdirected(function: &Function) -> impl Iterator<Item = InstrRef> {
    let jumps = function
        .instrs()
        .filter(|(_, instr)| instr.is(OpFlags::INDIRECT_BRANCH));
    jumps.map(|(at, _)| at).filter(|&at| {
        !function[at.block].successors.is_empty() && is_long_branch(function, at) == Some(false)
    })
}

/// The first branch that is too far from its target, however small the code between them turns out.
pub(super) fn out_of_range(function: &Function) -> Option<Fault> {
    let (mut starts, mut branches, mut address) = (Vec::new(), Vec::new(), 0);
    for block in function.block_ids() {
        starts.push(address);
        for (index, instr) in function[block].instrs.iter().enumerate() {
            address += instr.least_size(&function.subtarget) as i64;
            let target = instr.operands.first().and_then(|first| first.as_block());
            if let Some(target) = target.filter(|_| instr.is(OpFlags::SOPP)) {
                branches.push((InstrRef { block, index }, address, target));
            }
        }
    }
    branches.into_iter().find_map(|(at, from, target)| {
        let distance = starts[target.index()] - from;
        let (bytes, number) = (distance.abs(), function[target].number);
        let problem =
            format!("bb.{number} is at least {bytes} bytes away, and a branch reaches {REACH}");
        (!(-REACH..REACH).contains(&distance)).then(|| fault(function, at, "branch-range", problem))
    })
}
