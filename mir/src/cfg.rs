//! The control-flow graph: predecessors, order, dominators and loops.

use crate::{BlockId, Function};

const UNREACHABLE: u32 = u32::MAX;

/// The shape of a function's control flow. It is a snapshot; make a new one after changing successors.
#[derive(Clone, Debug)]
pub struct Cfg {
    predecessors: Vec<Vec<BlockId>>,
    order: Vec<BlockId>,
    /// Each block's position in `order`.
    rank: Vec<u32>,
    idom: Vec<Option<BlockId>>,
    /// Each block's first position in a preorder walk of the dominator tree, and the size of its subtree.
    subtree: Vec<(u32, u32)>,
    /// The header of each block's innermost loop.
    header: Vec<Option<BlockId>>,
    /// For each header, the header of the enclosing loop.
    parent: Vec<Option<BlockId>>,
}

fn reverse_post_order(graph: &[impl AsRef<[BlockId]>]) -> Vec<BlockId> {
    let mut order = Vec::new();
    let mut seen = vec![false; graph.len()];
    let mut stack = Vec::new();
    if let Some(entry) = seen.first_mut() {
        *entry = true;
        stack.push((BlockId::ENTRY, graph[0].as_ref().iter()));
    }
    while let Some((block, successors)) = stack.last_mut() {
        // Taking the last successor first keeps the order close to the layout.
        match successors.rfind(|successor| seen.get(successor.index()) == Some(&false)) {
            Some(&next) => {
                seen[next.index()] = true;
                stack.push((next, graph[next.index()].as_ref().iter()));
            }
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Cfg {
    /// Analyzes a function.
    pub fn new(function: &Function) -> Self {
        Self::of(
            &function
                .blocks
                .iter()
                .map(|block| &block.successors)
                .collect::<Vec<_>>(),
        )
    }

    /// Analyzes any graph, given as the successors of each node. The first is the entry.
    pub fn of(graph: &[impl AsRef<[BlockId]>]) -> Self {
        let count = graph.len();
        let mut predecessors = vec![Vec::new(); count];
        for (block, successors) in (0..).map(BlockId).zip(graph) {
            for successor in successors.as_ref() {
                if let Some(list) = predecessors
                    .get_mut(successor.index())
                    .filter(|list| list.last() != Some(&block))
                {
                    list.push(block);
                }
            }
        }
        let order = reverse_post_order(graph);
        let mut rank = vec![UNREACHABLE; count];
        (0..)
            .zip(&order)
            .for_each(|(position, block)| rank[block.index()] = position);
        let none = vec![None; count];
        let (idom, header, subtree) = (none.clone(), none.clone(), vec![(0, 1); count]);
        let mut cfg = Self {
            predecessors,
            order,
            rank,
            idom,
            subtree,
            header,
            parent: none,
        };
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg.find_loops();
        cfg
    }

    /// The iteration of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in self.order.iter().skip(1) {
                let known = self.predecessors(block).iter().copied();
                let known =
                    known.filter(|&other| other == BlockId::ENTRY || self.idom(other).is_some());
                let idom = known.reduce(|a, b| self.common_dominator(a, b));
                changed |= std::mem::replace(&mut self.idom[block.index()], idom) != idom;
            }
        }
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.order.iter().rev() {
            if let Some(idom) = self.idom(block) {
                self.subtree[idom.index()].1 += self.subtree[block.index()].1;
            }
        }
        let mut next_child = vec![1; self.subtree.len()];
        for &block in &self.order {
            if let Some(idom) = self.idom(block) {
                let first = next_child[idom.index()];
                next_child[idom.index()] += self.subtree[block.index()].1;
                self.subtree[block.index()].0 = first;
                next_child[block.index()] = first + 1;
            }
        }
    }

    /// Walks back from each latch, inner loops first, and steps over the loops already found.
    fn find_loops(&mut self) {
        for &header in self.order.iter().rev() {
            let mut work = self.predecessors(header).to_vec();
            work.retain(|&latch| self.is_back_edge(latch, header));
            if !work.is_empty() {
                self.header[header.index()] = Some(header);
            }
            while let Some(block) = work.pop() {
                let (entry, link) = match self.loops(block).last() {
                    Some(outermost) if outermost == header => continue,
                    Some(outermost) => (outermost, &mut self.parent),
                    None => (block, &mut self.header),
                };
                link[entry.index()] = Some(header);
                work.extend(
                    self.predecessors(entry)
                        .iter()
                        .filter(|&&other| self.is_reachable(other)),
                );
            }
        }
    }

    /// The blocks that have this one as a successor, in layout order and each once. Some may be unreachable.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    /// The reachable blocks, each before its successors except along the edges that close cycles.
    pub fn reverse_post_order(&self) -> &[BlockId] {
        &self.order
    }

    /// The block's position in [`Cfg::reverse_post_order`].
    pub fn rank(&self, block: BlockId) -> Option<usize> {
        self.is_reachable(block)
            .then(|| self.rank[block.index()] as usize)
    }

    /// Whether a path leads from the entry to the block.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank[block.index()] != UNREACHABLE
    }

    /// The immediate dominator; `None` for the entry and for unreachable blocks.
    pub fn idom(&self, block: BlockId) -> Option<BlockId> {
        self.idom[block.index()]
    }

    /// Whether both are reachable and every path to `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let (first, size) = self.subtree[a.index()];
        self.is_reachable(a)
            && self.is_reachable(b)
            && (first..first + size).contains(&self.subtree[b.index()].0)
    }

    /// The nearest block that dominates two reachable blocks.
    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.rank[a.index()] > self.rank[b.index()] {
                &mut a
            } else {
                &mut b
            };
            *later = self.idom(*later).unwrap_or(BlockId::ENTRY);
        }
        a
    }

    /// Whether an edge between these blocks closes a natural loop.
    fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.dominates(to, from)
    }

    /// Whether every cycle is a natural loop.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().all(|&block| {
            let mut from = self.predecessors(block).iter();
            from.all(|&from| self.rank(from) < self.rank(block) || self.is_back_edge(from, block))
        })
    }

    /// The header of the innermost natural loop that holds the block.
    fn loop_header(&self, block: BlockId) -> Option<BlockId> {
        self.header[block.index()]
    }

    /// The headers of the natural loops that hold the block, innermost first.
    pub fn loops(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        std::iter::successors(self.loop_header(block), |header| {
            self.parent[header.index()]
        })
    }
}
