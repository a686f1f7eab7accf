//! Control flow and liveness. The graph is [`Cfg`], over whatever its user takes for blocks.
//!
//! No proof of values rests on this. It guides search, and the flag check is about liveness itself.

mod liveness;

use laneproof_mir::{BlockId, Cfg};

pub(crate) use liveness::Liveness;

use crate::program::{Label, Lanes, Loc, Meaning, Place, Program, Source, Step, Touch};

/// A program under a graph, each node of which runs some of its blocks.
pub(crate) struct Flow<'a> {
    pub(crate) program: &'a Program,
    pub(crate) cfg: &'a Cfg,
    pub(crate) nodes: Vec<&'a [Label]>,
}

/// The graph whose nodes are the program's own blocks.
pub(crate) fn cfg_of(program: &Program) -> Cfg {
    let successors = |block: &crate::program::Block| {
        block
            .exit
            .targets()
            .iter()
            .map(|to| BlockId(to.0))
            .collect()
    };
    Cfg::of(
        &program
            .blocks
            .iter()
            .map(successors)
            .collect::<Vec<Vec<BlockId>>>(),
    )
}

impl Flow<'_> {
    pub(crate) fn ids(&self) -> impl Iterator<Item = BlockId> + use<> {
        (0..self.nodes.len() as u32).map(BlockId)
    }

    pub(crate) fn touches(&self, node: BlockId, mut visit: impl FnMut(Touch, Place)) {
        for label in self.nodes[node.index()] {
            self.program.blocks[label.index()].touches(&mut visit);
        }
    }

    /// For each node, the `wanted` locations that are live into it, in order.
    pub(crate) fn live_ins(&self, wanted: impl Fn(Loc) -> bool) -> Vec<Vec<Loc>> {
        let count = self.program.locations.count();
        // What each node does with each location before it has written all of it.
        let (mut touches, mut written) = (Vec::new(), vec![(BlockId(u32::MAX), 0); count]);
        let mut is_exposed = vec![false; count];
        for node in self.ids() {
            self.touches(node, |touch, place| {
                for loc in place
                    .locs()
                    .filter(|&loc| touch != Touch::Update && wanted(loc))
                {
                    let (last, units) = &mut written[loc.index()];
                    *units *= u64::from(std::mem::replace(last, node) == node);
                    let new = place.units_of(loc) & !*units;
                    is_exposed[loc.index()] |= new != 0 && touch == Touch::Read;
                    *units |= new;
                    touches.extend((new != 0).then_some((loc, node, touch == Touch::Read, new)));
                }
            });
        }
        touches.retain(|touch| is_exposed[touch.0.index()]);
        touches.sort_by_key(|touch| touch.0);

        let mut live_ins = vec![Vec::new(); self.nodes.len()];
        let mut liveness = Liveness::new(self.cfg, self.nodes.len());
        for touches in touches.chunk_by(|a, b| a.0 == b.0) {
            liveness.clear();
            for &(_, node, is_read, units) in touches {
                liveness.note(
                    node,
                    units * u64::from(is_read),
                    units * u64::from(!is_read),
                );
            }
            liveness.solve(|_| u64::MAX);
            for node in liveness.blocks() {
                let live: &mut Vec<Loc> = &mut live_ins[node.index()];
                live.extend(Some(touches[0].0).filter(|loc| live.last() != Some(loc)));
            }
        }
        live_ins
    }

    /// For each loop header, the virtual dwords that only its loop mentions and that are dead there. LLVM lets them
    /// carry nothing from one iteration to the next, even in the lanes that have left.
    pub(crate) fn loop_locals(&self, live_ins: &[Vec<Loc>]) -> Vec<Vec<Loc>> {
        let mut locals = vec![Vec::new(); self.nodes.len()];
        let mut homes = vec![None::<Option<BlockId>>; self.program.locations.count()];
        for node in self.ids() {
            let here = self.cfg.loops(node).next();
            let mut mention = |place: Place| {
                for loc in place.locs() {
                    let home = &mut homes[loc.index()];
                    *home = Some(match *home {
                        Some(home) if home != here => {
                            let mut outward =
                                home.into_iter().flat_map(|home| self.cfg.loops(home));
                            outward
                                .find(|&header| self.cfg.loops(node).any(|other| other == header))
                        }
                        _ => here,
                    });
                }
            };
            for block in self.nodes[node.index()]
                .iter()
                .map(|label| &self.program.blocks[label.index()])
            {
                // An `undef` def of one piece before a loop puts nothing in the others.
                let steps = block
                    .steps
                    .iter()
                    .filter(|(_, step)| !step.only_undefines());
                steps.for_each(|(_, step)| step.touches(|_, place| mention(place)));
                block.exit.condition().into_iter().for_each(&mut mention);
            }
        }
        for (loc, home) in (0..).map(Loc).zip(homes) {
            let mut headers = home
                .flatten()
                .into_iter()
                .flat_map(|home| self.cfg.loops(home));
            if matches!(
                self.program.locations.meaning(loc),
                Meaning::Virtual(_) | Meaning::Phi(_)
            ) && let Some(header) =
                headers.find(|header| live_ins[header.index()].binary_search(&loc).is_err())
            {
                locals[header.index()].push(loc);
            }
        }
        locals
    }
}

impl Step {
    pub(crate) fn only_undefines(&self) -> bool {
        matches!(
            self,
            Self::Forget(..)
                | Self::Deny(_)
                | Self::Move {
                    from: Source::Undef { .. },
                    ..
                }
        )
    }

    /// Visits the places that it reads in lanes that need not be active.
    pub(crate) fn reads_across_lanes(&self, mut visit: impl FnMut(Place)) {
        match self {
            Self::ReadLane { from, .. } => from.place().into_iter().for_each(visit),
            Self::Event(event) => {
                let reads = event
                    .reads
                    .iter()
                    .filter(|read| read.lanes != Lanes::Active);
                reads.filter_map(|read| read.source.place()).for_each(visit)
            }
            Self::Permute(permute) if permute.lanes != Lanes::Active => {
                permute.from.place().into_iter().for_each(visit)
            }
            Self::Transfer(transfer) if transfer.lanes != Lanes::Active => {
                self.touches(|touch, place| {
                    if touch == Touch::Read {
                        visit(place)
                    }
                })
            }
            Self::Move { lanes, .. }
            | Self::Load { lanes, .. }
            | Self::Compute(crate::program::Compute { lanes, .. })
                if *lanes != Lanes::Active =>
            {
                self.touches(|touch, place| {
                    if touch == Touch::Read {
                        visit(place)
                    }
                })
            }
            _ => {}
        }
    }
}
