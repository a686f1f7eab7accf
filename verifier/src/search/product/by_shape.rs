//! Aligns two programs whose branches correspond.
//!
//! What lies between the branches may differ, since passes split edges
//! and merge, add and remove blocks that end in jumps. The jumps that lead to one branch form a tree, whose leaves are
//! edges of earlier branches. Two blocks correspond if equally many leaves lead to them; otherwise the program with
//! fewer goes on, and the other waits.

use smallvec::SmallVec;

use super::{Node, Nodes};
use crate::kernel::Path;
use crate::program::{Exit, Label, Pair, Program, Side};

/// For each block, the number of edges of branches that reach it by jumps alone. The entry counts as one.
fn leaves(program: &Program) -> Vec<u32> {
    let cfg = crate::flow::cfg_of(program);
    let reachable = || cfg.reverse_post_order().iter().map(|block| block.index());
    let (mut leaves, mut jumps) = (vec![0; program.blocks.len()], vec![0; program.blocks.len()]);
    leaves[Label::ENTRY.index()] = 1;
    for block in reachable() {
        let exit = &program.blocks[block].exit;
        let counts = if matches!(exit, Exit::Jump(_)) {
            &mut jumps
        } else {
            &mut leaves
        };
        exit.targets().iter().for_each(|to| counts[to.index()] += 1);
    }
    let mut ready: Vec<usize> = reachable().filter(|&block| jumps[block] == 0).collect();
    while let Some(block) = ready.pop() {
        if let Exit::Jump(to) = program.blocks[block].exit {
            leaves[to.index()] += leaves[block];
            jumps[to.index()] -= 1;
            ready.extend((jumps[to.index()] == 0).then_some(to.index()));
        }
    }
    // The blocks of a cycle of jumps all stand apart.
    reachable()
        .filter(|&block| jumps[block] != 0)
        .for_each(|block| leaves[block] = u32::MAX);
    leaves
}

/// The blocks from `first` up to a branch, the end, or a jump to a block that others lead to as well.
fn chain(program: &Program, leaves: &[u32], first: Label) -> Path {
    let next = |&label: &Label| match program.blocks[label.index()].exit {
        Exit::Jump(to)
            if leaves[to.index()] == leaves[first.index()] && leaves[to.index()] != u32::MAX =>
        {
            Some(to)
        }
        _ => None,
    };
    std::iter::successors(Some(first), next).collect()
}

pub(super) fn have_same_edges(pair: &Pair) -> bool {
    let [ours, theirs] = Side::BOTH.map(|side| {
        pair.program(side).blocks.iter().map(|block| {
            let mut targets = block.exit.targets();
            targets.sort_unstable();
            targets
        })
    });
    ours.eq(theirs)
}

/// `None` if the branches do not correspond.
///
/// A branch and its inverse decode alike, so arms are paired by the condition's value. With `by_label`, which needs the
/// same edges in both, they are paired by their targets, and the condition itself may be inverted.
pub(super) fn align(pair: &Pair, by_label: bool) -> Option<Vec<Node>> {
    let leaves = Side::BOTH.map(|side| leaves(pair.program(side)));
    let mut nodes = Nodes::new(pair);
    while let Some(at) = nodes.next() {
        let counts = Side::BOTH.map(|side| leaves[side][at[side].index()]);
        let paths = Side::BOTH.map(|side| match counts[side] == counts[0].min(counts[1]) {
            true => chain(pair.program(side), &leaves[side], at[side]),
            false => Path::new(),
        });
        let [ours, theirs] = Side::BOTH.map(|side| match paths[side].last() {
            Some(last) => pair.program(side).blocks[last.index()].exit.targets(),
            None => SmallVec::from_slice(&[at[side]]),
        });
        (ours.len() == theirs.len()).then_some(())?;
        let targets = ours.iter().zip(if by_label { &ours } else { &theirs });
        nodes.add(paths, targets.map(|(&ours, &theirs)| [ours, theirs]));
    }
    nodes.finish()
}
