//! Runs both programs over the product's control flow until every loop is stable, and writes down the certificate.
//!
//! Nodes are swept in order. On passing a loop's last back edge its header is joined again, with
//! all edges, and if that changes its description the sweep goes back to it. A node runs only when
//! its description has changed.
//!
//! The number of sweeps then grows with the depth of a nest. So the first attempt on a deep one goes back only from its
//! end. That is less precise, since an outer header sees what the inner loops leave before they are stable.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::attempt::{Effort, Setting, unknown};
use super::blame::Watch;
use super::join::{Arrival, Join, Memo};
use crate::kernel::{
    Certificate, CutId, CutPoint, Description, Edge, Goals, Half, Kernel, PathPair, Run, State,
    Term, Terms, Value,
};
use crate::program::{Place, Side};
use crate::semantics::Domain;
use crate::{Doubt, Unknown};

/// A loop header is joined at most this often. Each time but the last drops a relation.
const MAX_JOINS: u32 = 2000;

/// Loops that are nested no deeper than this become stable one at a time.
const SHALLOW_NEST: usize = 8;

/// The most loads of the input that wait for the output's.
const MAX_LOADS: usize = 1024;

pub(super) struct Proposal {
    pub(super) certificate: Certificate,
    /// Some branch of the input is never defined.
    pub(super) has_undefined_branch: bool,
}

#[derive(Default)]
struct Progress {
    description: Option<Description>,
    /// The lanes of which the description's facts say that one is active, outermost first.
    occupied: Vec<Term>,
    run: Option<Rc<Run>>,
    /// The edges that some run may take, with what then holds.
    edges: SmallVec<[(Term, Edge); 2]>,
    forward_edge_changed: bool,
    /// The description has not been checked against the back edges as they are now.
    unchecked: bool,
    must_run: bool,
    memo: Memo,
    joins: u32,
    has_undefined_branch: bool,
}

struct Walk<'a, 'k> {
    kernel: &'a mut Kernel<'k>,
    setting: &'a Setting<'a>,
    nodes: Vec<Progress>,
    /// For a term that the output held, the lanes in which it was defined.
    produced: FxHashMap<Term, Term>,
    watch: Option<&'a mut Watch>,
}

pub(super) fn walk(
    kernel: &mut Kernel,
    setting: &Setting,
    watch: Option<&mut Watch>,
) -> Result<Proposal, Unknown> {
    let product = setting.product;
    let mut nodes: Vec<Progress> = product.ids().map(|_| Progress::default()).collect();
    (nodes[0].description, nodes[0].must_run) = (Some(Description::default()), true);
    // For each node, the loop headers whose last back edge leaves it, innermost first.
    let mut closes = vec![Vec::new(); nodes.len()];
    for header in product.ids().rev() {
        product
            .latch(header)
            .into_iter()
            .for_each(|latch| closes[latch.index()].push(header));
    }
    let mut walk = Walk {
        kernel,
        setting,
        nodes,
        produced: FxHashMap::default(),
        watch,
    };

    let depths = product.ids().scan(0, |depth, node| {
        let inside = *depth + usize::from(product.latch(node).is_some());
        *depth = inside - closes[node.index()].len();
        Some(inside)
    });
    let sweeps_nests = setting.effort == Effort::Quick && depths.max() > Some(SHALLOW_NEST);
    // The last node of the loops that the sweep is in, and the first of their headers that has changed.
    let (mut next, mut last, mut changed) = (0, 0, None);
    while next < walk.nodes.len() {
        let cut = CutId(next as u32);
        if sweeps_nests {
            last = last.max(product.latch(cut).map_or(0, CutId::index));
        }
        if std::mem::take(&mut walk.nodes[next].forward_edge_changed) {
            walk.enter(cut, false)?;
        }
        if std::mem::take(&mut walk.nodes[next].must_run) {
            walk.run(cut)?;
        }
        next += 1;
        for &header in &closes[cut.index()] {
            if walk.nodes[header.index()].unchecked && walk.enter(header, true)? {
                changed = Some(header.min(changed.unwrap_or(header)));
                if !sweeps_nests {
                    break;
                }
            }
        }
        if let Some(header) = changed.take_if(|_| !sweeps_nests || next > last) {
            next = header.index();
        }
    }

    let has_undefined_branch = walk.nodes.iter().any(|node| node.has_undefined_branch);
    let cuts = walk
        .nodes
        .into_iter()
        .zip(&product.nodes)
        .map(|(progress, node)| {
            let path = |next| PathPair {
                guard: Term::TRUE,
                blocks: node.paths.clone(),
                next,
            };
            let mut paths: Vec<PathPair> = progress
                .edges
                .into_iter()
                .map(|(_, edge)| path(Some(edge)))
                .collect();
            paths.extend(paths.is_empty().then(|| path(None)));
            CutPoint {
                at: node.at,
                description: progress.description.unwrap_or_default(),
                paths,
            }
        });
    Ok(Proposal {
        certificate: Certificate {
            cuts: cuts.collect(),
        },
        has_undefined_branch,
    })
}

/// Keeps the versions of memory, and the loads of the input, that all edges have.
fn describe_memory(
    terms: &Terms,
    cut: CutId,
    arrivals: &[Arrival],
    description: &mut Description,
    memo: &mut Memo,
) {
    let (first, others) = (&arrivals[0].run, &arrivals[1..]);
    for (space, version) in description.memory.iter_mut().enumerate() {
        let is_shared = |&version: &Term| {
            terms.predates(version, cut)
                && others
                    .iter()
                    .all(|edge| edge.run.memory(space) == Some(version))
        };
        let shared = first.memory(space).filter(is_shared);
        memo.changed_spaces[space] |= shared.is_none();
        *version = shared
            .filter(|_| !memo.changed_spaces[space])
            .unwrap_or(Term::NONE);
    }
    let loaded = first
        .loaded()
        .filter(|load| load.terms().iter().all(|&term| terms.predates(term, cut)));
    description.loaded = loaded.take(MAX_LOADS).collect();
    for edge in others
        .iter()
        .filter(|_| !description.loaded.is_empty())
        .collect::<Vec<_>>()
    {
        let theirs: FxHashSet<_> = edge.run.loaded().collect();
        description.loaded.retain(|load| theirs.contains(load));
    }
}

impl Walk<'_, '_> {
    /// Works out the description of `cut`, and tells whether it changed.
    fn enter(&mut self, cut: CutId, with_back_edges: bool) -> Result<bool, Unknown> {
        let product = self.setting.product;
        let (mut memo, is_header) = (
            std::mem::take(&mut self.nodes[cut.index()].memo),
            product.latch(cut).is_some(),
        );
        let mut arrivals = SmallVec::<[Arrival; 2]>::new();
        for from in product
            .predecessors(cut)
            .filter(|&from| with_back_edges || from < cut)
        {
            let node = &self.nodes[from.index()];
            if let (Some(run), Some(&(given, _))) = (
                &node.run,
                node.edges.iter().find(|(_, edge)| edge.to == cut),
            ) {
                arrivals.push(Arrival {
                    from,
                    run: run.clone(),
                    given,
                    witness: Vec::new(),
                });
            }
        }
        let dominator = product.idom(cut).map(|idom| &self.nodes[idom.index()]);
        let Some((dominator, Some(before))) = dominator
            .map(|dominator| (dominator, &dominator.run))
            .filter(|_| arrivals.first().is_some_and(|first| first.from < cut))
        else {
            return Err(unknown(
                Doubt::Unsupported,
                None,
                "a loop is entered only in its middle",
            ));
        };
        let (goals, context) = self.kernel.parts();
        let outer = context
            .exec(&mut goals.terms, &before.ends()[Side::Output])
            .bits;
        let states = match &arrivals[..] {
            [only] if !is_header => only.run.ends().clone(),
            _ => Join {
                goals,
                context,
                setting: self.setting,
                cut,
                outer,
                arrivals: &mut arrivals,
                is_complete: with_back_edges || !is_header,
                memo: &mut memo,
                produced: &self.produced,
            }
            .run(),
        };

        let mut description = Description {
            states,
            ..Description::default()
        };
        if product.nodes[cut.index()].is_skipping {
            for loc in self.setting.pair.input.locations.exec().locs() {
                description
                    .states
                    .iter_mut()
                    .for_each(|state| state.set(loc, Value::defined(Term::ZERO)));
            }
        }
        describe_memory(&goals.terms, cut, &arrivals, &mut description, &mut memo);
        let mut occupied = dominator.occupied.clone();
        if !self.setting.scanned.is_empty() {
            self.find_facts(&mut description, &mut occupied, &arrivals, &mut memo);
        }
        for Arrival { from, witness, .. } in arrivals {
            let edges = self.nodes[from.index()].edges.iter_mut();
            edges
                .filter(|(_, edge)| edge.to == cut)
                .for_each(|(_, edge)| edge.witness.clone_from(&witness));
        }

        let progress = &mut self.nodes[cut.index()];
        let changed = progress.description.as_ref() != Some(&description);
        if is_header {
            progress.memo = memo;
            progress.unchecked = changed || !with_back_edges;
            progress.joins += 1;
            if progress.joins > MAX_JOINS {
                return Err(unknown(
                    Doubt::Timeout,
                    None,
                    "no stable description of a loop was found",
                ));
            }
        }
        if changed {
            (progress.description, progress.occupied, progress.must_run) =
                (Some(description), occupied, true);
        }
        Ok(changed)
    }

    /// Says that a mask is not zero, if each edge shows that, and keeps what is known so of the regions around.
    fn find_facts(
        &mut self,
        description: &mut Description,
        occupied: &mut Vec<Term>,
        arrivals: &[Arrival],
        memo: &mut Memo,
    ) {
        let (goals, context) = self.kernel.parts();
        let lanes = |goals: &mut Goals, states: &[State; 2], place: Place| {
            let dwords = place
                .locs()
                .map(|loc| {
                    context
                        .value(&mut goals.terms, &states[Side::Input], loc)
                        .bits
                })
                .collect::<SmallVec<[Term; 2]>>();
            let mask = dwords
                .into_iter()
                .reduce(|low, high| goals.terms.concat(high, low))
                .expect("a mask has a dword");
            let bit = goals.terms.lane_bit(mask, Half::Both);
            goals.terms.canonical(bit)
        };
        let holds = |goals: &mut Goals, edge: &Arrival, lanes| {
            let some = goals.terms.any_lane(lanes);
            goals.follows(edge.given, some)
        };
        let active = lanes(goals, &description.states, self.setting.scanned[0]);
        occupied.retain(|&outer| {
            outer != active
                && goals.terms.implies(active, outer)
                && arrivals.iter().all(|edge| holds(goals, edge, outer))
        });
        let state = &description.states[Side::Input];
        for &mask in self
            .setting
            .scanned
            .iter()
            .filter(|mask| !mask.locs().any(|loc| state.is_omitted(loc)))
        {
            let on_edge = |edge: &Arrival| {
                let lanes = lanes(goals, edge.run.ends(), mask);
                holds(goals, edge, lanes)
            };
            if memo.may_be_empty.contains(&mask) || !arrivals.iter().all(on_edge) {
                memo.may_be_empty.insert(mask);
            } else {
                occupied.push(lanes(goals, &description.states, mask));
            }
        }
        for &lanes in &*occupied {
            let some = goals.terms.any_lane(lanes);
            description.facts = goals.terms.and(description.facts, some);
        }
    }

    fn run(&mut self, cut: CutId) -> Result<(), Unknown> {
        if self.kernel.goals.out_of_time() {
            return Err(unknown(
                Doubt::Timeout,
                None,
                "the time ran out before all blocks were described",
            ));
        }
        let (node, progress) = (
            &self.setting.product.nodes[cut.index()],
            &mut self.nodes[cut.index()],
        );
        let start = progress
            .description
            .as_ref()
            .expect("a node is entered before it runs");
        let run = self.kernel.run(cut, start, &node.paths);
        if let Some(watch) = &mut self.watch {
            watch.run(self.kernel, self.setting.pair, cut, start, &node.paths);
        }
        if self.setting.effort.follows_copies() {
            let end = &run.ends()[Side::Output];
            end.differences(&start.states[Side::Output], |loc| {
                end.written(loc)
                    .into_iter()
                    .for_each(|value| _ = self.produced.entry(value.bits).or_insert(value.defined));
            });
        }

        let (terms, condition) = (&mut self.kernel.goals.terms, run.condition());
        progress.has_undefined_branch =
            run.assumed() == Term::FALSE || condition.is_some_and(|nonzero| nonzero.is_undefined());
        let product = self.setting.product;
        let is_branch = matches!(node.successors[..], [nonzero, zero] if nonzero != zero);
        let mut changed = SmallVec::<[CutId; 2]>::new();
        for (position, &to) in node.successors.iter().enumerate() {
            let mut given = run.assumed();
            if let Some(nonzero) = condition.filter(|_| is_branch) {
                let decision = if position == 0 {
                    nonzero.bits
                } else {
                    terms.not(nonzero.bits)
                };
                let decision = terms.and(decision, nonzero.defined);
                given = terms.and(given, decision);
            }
            // Tests are full of undefined branches, and a proof that covers what follows them says more.
            let is_dropped = match progress.has_undefined_branch {
                true => self.setting.effort.ends_at_undefined_branch(),
                // A loop with several entries is described from the first of them on.
                false => given == Term::FALSE && !(to > cut && product.is_irreducible_at(to)),
            };
            let given = if progress.has_undefined_branch {
                Term::TRUE
            } else {
                given
            };
            match progress.edges.iter_mut().find(|(_, edge)| edge.to == to) {
                Some((known, _)) => *known = given,
                None if is_dropped => continue,
                None => progress.edges.push((
                    given,
                    Edge {
                        to,
                        witness: Vec::new(),
                    },
                )),
            }
            changed.push(to);
        }
        progress.run = Some(run);
        for to in changed {
            let successor = &mut self.nodes[to.index()];
            *(if to > cut {
                &mut successor.forward_edge_changed
            } else {
                &mut successor.unchecked
            }) = true;
        }
        Ok(())
    }
}
