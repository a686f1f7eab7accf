//! Proposes the cut points and the path pairs between them: the control flow of the product program.

mod by_position;
mod by_shape;
mod by_work;

use laneproof_mir::{BlockId, Cfg};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::kernel::{CutId, Path};
use crate::program::{Exit, Label, Pair, Side};

pub(crate) struct Node {
    pub(crate) at: [Label; 2],
    pub(crate) paths: [Path; 2],
    /// In the order of the input's targets.
    pub(crate) successors: SmallVec<[CutId; 2]>,
    /// The input has skipped code because EXEC is zero, and the output is about to run it.
    pub(crate) is_skipping: bool,
}

/// The nodes are in reverse post-order.
pub(crate) struct Product {
    pub(crate) nodes: Vec<Node>,
    pub(crate) cfg: Cfg,
    starts: FxHashSet<[Label; 2]>,
}

/// The nodes that have been reached, of which the first have their paths.
struct Nodes {
    starts: Vec<[Label; 2]>,
    known: FxHashMap<[Label; 2], CutId>,
    done: Vec<Node>,
    limit: usize,
}

impl Nodes {
    fn new(pair: &Pair) -> Self {
        Self {
            starts: vec![[Label::ENTRY; 2]],
            known: FxHashMap::from_iter([([Label::ENTRY; 2], CutId(0))]),
            done: Vec::new(),
            limit: 4 * (pair.input.blocks.len() + pair.output.blocks.len()),
        }
    }

    fn next(&self) -> Option<[Label; 2]> {
        self.starts
            .get(self.done.len())
            .copied()
            .filter(|_| self.done.len() < self.limit)
    }

    /// Finishes the node that [`Nodes::next`] gave.
    fn add(&mut self, paths: [Path; 2], targets: impl Iterator<Item = [Label; 2]>) {
        let at = self.starts[self.done.len()];
        let successors = targets.map(|target| {
            *self.known.entry(target).or_insert_with(|| {
                self.starts.push(target);
                CutId(self.starts.len() as u32 - 1)
            })
        });
        let successors = successors.collect();
        self.done.push(Node {
            at,
            paths,
            successors,
            is_skipping: false,
        });
    }

    fn finish(self) -> Option<Vec<Node>> {
        (self.done.len() == self.starts.len()).then_some(self.done)
    }
}

impl Product {
    /// The product in which each branch of either program has its partner, if there is one.
    pub(crate) fn of(pair: &Pair) -> Option<Self> {
        let branches = |side| {
            let exits = pair.program(side).blocks.iter().map(|block| &block.exit);
            exits
                .filter(|exit| matches!(exit, Exit::Branch { .. }))
                .count()
        };
        let may_correspond = branches(Side::Input) == branches(Side::Output);
        may_correspond
            .then(|| by_shape::align(pair, by_shape::have_same_edges(pair)))?
            .map(Self::ordered)
    }

    /// The products to try where the control flow has changed, if that of [`Product::of`] gives no proof.
    pub(crate) fn others(pair: &Pair, has_first: bool) -> Vec<Self> {
        if pair.has_same_exits() {
            return Vec::new();
        }
        let by_shape = (!has_first || by_shape::have_same_edges(pair))
            .then(|| by_shape::align(pair, false))
            .flatten();
        (by_position::align(pair).into_iter())
            .chain(by_shape)
            .chain(by_work::align(pair))
            .map(Self::ordered)
            .collect()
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

    /// Whether an edge comes back to this node from one that it does not dominate.
    pub(crate) fn is_irreducible_at(&self, node: CutId) -> bool {
        let mut later = self.predecessors(node).filter(|&from| from > node);
        later.any(|from| !self.cfg.dominates(BlockId(node.0), BlockId(from.0)))
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = CutId> + use<> {
        (0..self.nodes.len() as u32).map(CutId)
    }
}
