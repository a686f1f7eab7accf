//! The strongly connected components of the control-flow graph.

use laneproof_mir::{BlockId, Cfg, Function};

/// Numbers the components in topological order. Unlike a loop forest, this is exact for irreducible flow.
pub(crate) struct Components {
    number: Vec<u32>,
    cyclic: Vec<bool>,
}

impl Components {
    const UNREACHABLE: u32 = u32::MAX;

    /// Kosaraju's algorithm, with the reverse post-order as its first search.
    pub(crate) fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut number = vec![Self::UNREACHABLE; function.blocks.len()];
        let mut cyclic = vec![false; function.blocks.len()];
        let mut stack = Vec::new();
        for (rank, &root) in (0..).zip(cfg.reverse_post_order()) {
            if number[root.index()] != Self::UNREACHABLE {
                continue;
            }
            number[root.index()] = rank;
            stack.push(root);
            while let Some(block) = stack.pop() {
                for &from in cfg.predecessors(block) {
                    if number[from.index()] == Self::UNREACHABLE && cfg.is_reachable(from) {
                        number[from.index()] = rank;
                        stack.push(from);
                    }
                    cyclic[block.index()] |= number[from.index()] == rank;
                }
            }
        }
        Self { number, cyclic }
    }

    /// No path leads from a block to one of a lower rank.
    pub(crate) fn rank(&self, block: BlockId) -> u32 {
        self.number[block.index()]
    }

    /// Whether the block can reach itself.
    pub(crate) fn is_cyclic(&self, block: BlockId) -> bool {
        self.cyclic[block.index()]
    }

    /// Whether some cycle passes through both blocks.
    pub(crate) fn share_cycle(&self, a: BlockId, b: BlockId) -> bool {
        self.is_cyclic(a) && self.rank(a) == self.rank(b)
    }
}
