//! Which locations a cut point should describe.

use laneproof_mir::BlockId;

use super::attempt::Effort;
use super::product::Product;
use crate::flow::Flow;
use crate::kernel::CutId;
use crate::program::{Loc, Meaning, Program, Side, Touch};

/// For each location, the cut points after which some lane of it may still be read.
///
/// A masked write does not end the life of a vector, so this is coarser than a compiler's liveness: a location lives
/// until its last read in the order of nodes, and through any loop around that read, unless it is local to the loop.
#[derive(Default)]
pub(super) struct Lifetimes {
    /// The first cut point and the one after the last.
    spans: Vec<(u32, u32)>,
    /// For each cut point, the locations that LLVM calls live, other than physical vectors. A quick attempt on a
    /// function without loops lists no vector.
    pub(super) live_ins: Vec<Vec<Loc>>,
}

impl Lifetimes {
    /// In a thorough attempt, a loop's own registers live through it too.
    pub(super) fn new(program: &Program, product: &Product, side: Side, effort: Effort) -> Self {
        let nodes = product
            .nodes
            .iter()
            .map(|node| &node.paths[side][..])
            .collect();
        let flow = Flow {
            program,
            cfg: &product.cfg,
            nodes,
        };
        let needs_vectors =
            effort.follows_copies() || product.ids().any(|node| product.latch(node).is_some());
        let live_ins = flow.live_ins(|loc| {
            !program.locations.is_vector(loc) || needs_vectors && loc.physical().is_none()
        });
        let mut spans = vec![(0, 0); program.locations.count()];
        for node in flow.ids() {
            flow.touches(node, |touch, place| {
                let read = place.locs().filter(|_| touch == Touch::Read);
                read.for_each(|loc| spans[loc.index()].1 = node.0 + 1);
            });
        }
        // For each node that heads a loop its latch, and the last latch of all such nodes up to it.
        let latches: Vec<_> = product
            .ids()
            .map(|node| product.latch(node).map(|latch| latch.0))
            .collect();
        let so_far = |last: &mut Option<u32>, latch: &Option<u32>| {
            *last = (*last).max(*latch);
            Some(*last)
        };
        let last_latches: Vec<_> = latches.iter().scan(None, so_far).collect();
        if !effort.is_thorough() && latches.iter().any(Option::is_some) {
            for (header, locals) in (0..).map(BlockId).zip(flow.loop_locals(&live_ins)) {
                locals
                    .iter()
                    .for_each(|loc| spans[loc.index()].0 = header.0 + 1);
            }
            for (_, step) in program.blocks.iter().flat_map(|block| &block.steps) {
                step.reads_across_lanes(|place| {
                    let vectors = place.locs().filter(|&loc| program.locations.is_vector(loc));
                    vectors.for_each(|loc| spans[loc.index()].0 = 0)
                });
            }
        }
        for (loc, (first, end)) in (0..).map(Loc).zip(&mut spans) {
            if program.locations.meaning(loc) == Meaning::Temporary {
                *end = 0;
            }
            while let Some(last) = end.checked_sub(1)
                && let Some(latch) = match *first as usize {
                    0 => last_latches[last as usize],
                    first => latches
                        .get(first..=last as usize)
                        .and_then(|heads| *heads.iter().max()?),
                }
                && latch > last
            {
                *end = latch + 1;
            }
        }
        Self { spans, live_ins }
    }

    /// EXEC, physical vectors and private cells always may be. For another scalar, LLVM's liveness is exact.
    pub(super) fn may_be_read(&self, program: &Program, loc: Loc, cut: CutId) -> bool {
        match self.spans.get(loc.index()) {
            Some(_) if !program.locations.is_vector(loc) => {
                self.is_live(loc, cut) || program.locations.exec().overlaps(loc.into())
            }
            Some(&(first, end)) if loc.physical().is_none() => (first..end).contains(&cut.0),
            _ => true,
        }
    }

    pub(super) fn is_live(&self, loc: Loc, cut: CutId) -> bool {
        self.live_ins[cut.index()].binary_search(&loc).is_ok()
    }
}
