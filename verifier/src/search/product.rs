//! Proposes the cut points and the path pairs between them: the control flow of the product program.
//!
//! The two programs are taken to have the same branches. What lies between them may differ, since passes split edges
//! and merge, add and remove blocks that end in jumps. The jumps that lead to one branch form a tree, whose leaves are
//! edges of earlier branches. Two blocks correspond if equally many leaves lead to them; otherwise the program with
//! fewer goes on, and the other waits.

use laneproof_mir::{BlockId, Cfg};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::kernel::{CutId, Path};
use crate::program::{Exit, Label, Pair, Program, Side};

pub(crate) struct Node {
    pub(crate) at: [Label; 2],
    pub(crate) paths: [Path; 2],
    /// In the order of the input's targets.
    pub(crate) successors: SmallVec<[CutId; 2]>,
}

/// The nodes are in reverse post-order.
pub(crate) struct Product {
    pub(crate) nodes: Vec<Node>,
    pub(crate) cfg: Cfg,
    starts: FxHashSet<[Label; 2]>,
}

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

fn have_same_edges(pair: &Pair) -> bool {
    let [ours, theirs] = Side::BOTH.map(|side| {
        pair.program(side).blocks.iter().map(|block| {
            let mut targets = block.exit.targets();
            targets.sort_unstable();
            targets
        })
    });
    ours.eq(theirs)
}

impl Product {
    /// `None` if the branches do not correspond.
    pub(crate) fn of(pair: &Pair) -> Option<Self> {
        let leaves = Side::BOTH.map(|side| leaves(pair.program(side)));
        // A branch and its inverse decode alike. But if no edge has changed, the condition itself may be inverted.
        let by_label = have_same_edges(pair);
        let limit = 4 * (pair.input.blocks.len() + pair.output.blocks.len());
        let mut starts = vec![[Label::ENTRY; 2]];
        let (mut nodes, mut known) = (Vec::new(), FxHashMap::from_iter([(starts[0], CutId(0))]));
        while let Some(&at) = starts.get(nodes.len()).filter(|_| nodes.len() < limit) {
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
            let successors = targets.map(|(&ours, &theirs)| {
                *known.entry([ours, theirs]).or_insert_with(|| {
                    starts.push([ours, theirs]);
                    CutId(starts.len() as u32 - 1)
                })
            });
            nodes.push(Node {
                at,
                paths,
                successors: successors.collect(),
            });
        }
        (nodes.len() == starts.len()).then(|| Self::ordered(nodes))
    }

    fn ordered(nodes: Vec<Node>) -> Self {
        // With the successors in layout order, the nodes end up about as the input is laid out, with loops in one piece.
        let graph = |nodes: &[Node]| {
            let successors = nodes.iter().map(|node| {
                let mut successors: Vec<BlockId> =
                    node.successors.iter().map(|to| BlockId(to.0)).collect();
                successors.sort_by_key(|to| nodes[to.index()].at);
                successors
            });
            Cfg::of(&successors.collect::<Vec<_>>())
        };
        let cfg = graph(&nodes);
        let rank =
            |node: CutId| CutId(cfg.rank(BlockId(node.0)).expect("each node was reached") as u32);
        let mut ranked: Vec<(CutId, Node)> = (0..nodes.len() as u32)
            .map(CutId)
            .map(rank)
            .zip(nodes)
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut nodes: Vec<Node> = ranked.into_iter().map(|(_, node)| node).collect();
        nodes
            .iter_mut()
            .flat_map(|node| &mut node.successors)
            .for_each(|to| *to = rank(*to));
        Self {
            cfg: graph(&nodes),
            starts: nodes.iter().map(|node| node.at).collect(),
            nodes,
        }
    }

    /// In order, so forward edges come first.
    pub(crate) fn predecessors(
        &self,
        node: CutId,
    ) -> impl DoubleEndedIterator<Item = CutId> + Clone {
        self.cfg
            .predecessors(BlockId(node.0))
            .iter()
            .map(|from| CutId(from.0))
    }

    pub(crate) fn has_cut_at(&self, blocks: [Label; 2]) -> bool {
        self.starts.contains(&blocks)
    }

    pub(crate) fn has_joins(&self) -> bool {
        self.ids().any(|node| self.predecessors(node).count() > 1)
    }

    pub(crate) fn idom(&self, node: CutId) -> Option<CutId> {
        self.cfg.idom(BlockId(node.0)).map(|idom| CutId(idom.0))
    }

    /// The last node with an edge back to this one.
    pub(crate) fn latch(&self, node: CutId) -> Option<CutId> {
        self.predecessors(node)
            .next_back()
            .filter(|&last| last >= node)
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = CutId> + use<> {
        (0..self.nodes.len() as u32).map(CutId)
    }
}
