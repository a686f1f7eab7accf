//! Backward liveness of one register at a time, as LLVM sees it: a write under any EXEC ends a value's life.
//!
//! Liveness spreads only through the blocks where the register is live, so the cost is the size of the live ranges.

use laneproof_mir::{BlockId, Cfg};

/// Each bit stands for a piece of the register.
#[derive(Clone, Copy, Default)]
struct Summary {
    written: u64,
    live_in: u64,
    live_out: u64,
}

pub(crate) struct Liveness<'a> {
    cfg: &'a Cfg,
    blocks: Vec<Summary>,
    /// The blocks whose summaries may not be blank.
    touched: Vec<BlockId>,
}

impl<'a> Liveness<'a> {
    pub(crate) fn new(cfg: &'a Cfg, blocks: usize) -> Self {
        Self {
            cfg,
            blocks: vec![Summary::default(); blocks],
            touched: Vec::new(),
        }
    }

    /// Starts on another register.
    pub(crate) fn clear(&mut self) {
        for block in self.touched.drain(..) {
            self.blocks[block.index()] = Summary::default();
        }
    }

    /// Notes an instruction's reads and then its writes. Those of one block come in order.
    pub(crate) fn note(&mut self, block: BlockId, read: u64, written: u64) {
        let summary = &mut self.blocks[block.index()];
        summary.live_in |= read & !summary.written;
        summary.written |= written;
        if self.touched.last() != Some(&block) {
            self.touched.push(block);
        }
    }

    /// `admitted` gives the pieces that may be live into a block.
    pub(crate) fn solve(&mut self, admitted: impl Fn(BlockId) -> u64) {
        let mut work = self.touched.clone();
        while let Some(block) = work.pop() {
            let live = self.live_in(block) & admitted(block);
            for &from in self.cfg.predecessors(block) {
                let summary = &mut self.blocks[from.index()];
                if live & !summary.live_out == 0 {
                    continue;
                }
                summary.live_out |= live;
                self.touched.push(from);
                if live & !summary.written & !summary.live_in != 0 {
                    summary.live_in |= live & !summary.written;
                    work.push(from);
                }
            }
        }
    }

    pub(crate) fn live_in(&self, block: BlockId) -> u64 {
        self.blocks[block.index()].live_in
    }

    pub(crate) fn live_out(&self, block: BlockId) -> u64 {
        self.blocks[block.index()].live_out
    }

    /// The blocks that the register is live into, some of them twice.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = BlockId> {
        self.touched
            .iter()
            .copied()
            .filter(|&block| self.live_in(block) != 0)
    }
}
