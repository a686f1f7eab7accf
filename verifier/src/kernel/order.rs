//! Lets the input's events and loads find their partners in the output, which may have moved them.
//!
//! The output runs first, and its order names the versions of memory and the events' results. Each event of the input
//! then takes a partner and the partner's names. A load of the input may take the version that a load of the output saw.
//!
//! These choices are guesses. They are recorded, and `observe` requires that partners agree and that whatever has
//! changed places cannot overlap. Memory is then the same once the same events have happened, in either order.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{Target, Versions};
use super::observe::{Load, Observation, Trace};
use super::{CutId, Term, Terms, Var};
use crate::program::{EventKind, Role, Spaces};
use crate::semantics::{Domain, Symbol};

/// The most events of the output that an access is looked for beyond.
const REACH: usize = 4096;

pub(super) struct Order<'t> {
    cut: CutId,
    /// The versions so far.
    pub(super) versions: Versions,
    /// For each space, the number of effects on it so far, and the highest number that one of them has in the output.
    effects: [(u32, u32); Spaces::COUNT],
    /// The latest load of each address.
    loads: FxHashMap<Term, usize>,
    /// For the input.
    output: Option<Partners<'t>>,
}

struct Partners<'t> {
    trace: &'t Trace,
    is_taken: Vec<bool>,
    /// The first effect that is not taken, and the end of those that are.
    next: usize,
    end: usize,
    by_key: FxHashMap<(Symbol, Term), SmallVec<[usize; 1]>>,
    loads: FxHashMap<Term, SmallVec<[usize; 1]>>,
}

impl Observation {
    /// The spaces that it may change.
    fn spaces(&self) -> Spaces {
        match (self.kind, self.target) {
            (EventKind::CrossLane, _) => Spaces::empty(),
            (EventKind::Store, Some(target)) => target.footprint.spaces,
            _ => Spaces::all(),
        }
    }

    /// A digest of what tells it from others of its kind, if it may be moved.
    pub(super) fn digest(&self, terms: &mut Terms, active: Term) -> Term {
        let has_address = self.reads.iter().any(|read| read.role == Role::Address);
        let telling = self.reads.iter().filter(|read| match self.kind {
            EventKind::Store => !has_address || read.role == Role::Address,
            kind => kind == EventKind::CrossLane,
        });
        let dwords = telling.flat_map(|read| &read.dwords);
        let bits: Vec<Term> = dwords
            .map(|&dword| terms.view(active, dword).bits)
            .collect();
        terms.opaque(Symbol(0), &bits, 64)
    }
}

impl<'t> Order<'t> {
    pub(super) fn new(terms: &mut Terms, cut: CutId, start: Versions) -> Self {
        Self {
            cut,
            versions: std::array::from_fn(|space| {
                let known = Some(start[space]).filter(|&version| version != Term::NONE);
                known.unwrap_or_else(|| version(terms, cut, space, 0))
            }),
            effects: Default::default(),
            loads: FxHashMap::default(),
            output: None,
        }
    }

    pub(super) fn follow(&mut self, trace: &'t Trace) {
        let mut output = Partners {
            trace,
            is_taken: vec![false; trace.events.len()],
            next: 0,
            end: 0,
            by_key: FxHashMap::default(),
            loads: FxHashMap::default(),
        };
        for (index, event) in trace.events.iter().enumerate() {
            output
                .by_key
                .entry((event.symbol, event.key))
                .or_default()
                .push(index);
        }
        for (index, load) in trace.loads.iter().enumerate() {
            output
                .loads
                .entry(load.address.bits)
                .or_default()
                .push(index);
        }
        output.advance();
        self.output = Some(output);
    }

    /// Gives the event its partner and its place among the effects on each space.
    pub(super) fn place(&mut self, terms: &mut Terms, event: &mut Observation, position: usize) {
        let partner = match &mut self.output {
            Some(output) => output
                .take(event)
                .map(|index| (index, &output.trace.events[index])),
            None => None,
        };
        event.partner = partner
            .map(|(index, _)| index)
            .or(self.output.is_none().then_some(position));
        for space in event.spaces().indices() {
            let (count, highest) = &mut self.effects[space];
            *count += 1;
            event.ranks[space] = partner.map_or(*count, |(_, partner)| partner.ranks[space]);
            *highest = event.ranks[space].max(*highest);
            // Unless these are the output's first effects, the output never has this memory.
            let name = if count == highest {
                *count
            } else {
                u32::MAX - *count
            };
            self.versions[space] = version(terms, self.cut, space, name);
        }
    }

    /// The version that a load sees, and the output's events that it has to be apart from for that.
    pub(super) fn version(
        &mut self,
        terms: &mut Terms,
        trace: &Trace,
        address: Term,
        target: &Target,
    ) -> (Term, Vec<usize>) {
        let is_invariant = target.footprint.claims.is_invariant;
        // A load sees what the last one of its address saw, unless something has reached that since.
        let last = self
            .loads
            .insert(address, trace.loads.len())
            .map(|index| &trace.loads[index]);
        let is_current = |last: &&Load| {
            let mut since = trace.events[last.before_event..].iter();
            last.target.footprint.claims.is_invariant == is_invariant
                && since.len() <= REACH
                && since.all(|event| {
                    event.kind == EventKind::CrossLane || event.is_apart_from(target, terms)
                })
        };
        let own = last
            .filter(is_current)
            .map(|last| last.version)
            .unwrap_or_else(|| {
                let spaces = target.footprint.spaces.indices().filter(|_| !is_invariant);
                match spaces
                    .map(|space| self.versions[space])
                    .collect::<SmallVec<[Term; 3]>>()[..]
                {
                    [only] => only,
                    ref versions => terms.opaque(Symbol::named("memory"), versions, 64),
                }
            });
        let Some(output) = &self.output else {
            return (own, Vec::new());
        };
        let same = output.loads.get(&address).into_iter().flatten();
        let mut same = same.map(|&index| &output.trace.loads[index]);
        if same.clone().any(|load| load.version == own) {
            return (own, Vec::new());
        }
        let found = same.find_map(|load| match is_invariant {
            true => Some((load.version, Vec::new())),
            false if load.target.footprint.claims.is_invariant => None,
            false => Some((
                load.version,
                output.passed(terms, load.before_event, target)?,
            )),
        });
        found.unwrap_or((own, Vec::new()))
    }
}

fn version(terms: &mut Terms, cut: CutId, space: usize, effects: u32) -> Term {
    terms.var(
        Var::Memory {
            cut,
            space: space as u8,
            effects,
        },
        64,
        false,
    )
}

impl Partners<'_> {
    fn advance(&mut self) {
        let is_done = |index: &usize| {
            self.is_taken[*index] || self.trace.events[*index].kind == EventKind::CrossLane
        };
        self.next += (self.next..self.is_taken.len()).take_while(is_done).count();
    }

    fn take(&mut self, event: &Observation) -> Option<usize> {
        let events = &self.trace.events;
        let same = self
            .by_key
            .get(&(event.symbol, event.key))
            .map_or(&[][..], |same| same);
        let is_free = |index: &usize| !self.is_taken[*index];
        let is_alike = |index: &usize| events[*index].symbol == event.symbol && is_free(index);
        let may_move =
            |index: &usize| matches!(events[*index].kind, EventKind::Store | EventKind::CrossLane);
        let found = match event.kind {
            EventKind::CrossLane => (same.iter().copied().find(is_free))
                .or(same.first().copied())
                .or_else(|| (self.next.saturating_sub(REACH)..events.len()).find(is_alike)),
            EventKind::Store => (same.iter().copied().find(is_free))
                .filter(|&index| (self.next..index).all(|index| may_move(&index)))
                .or_else(|| {
                    (self.next..events.len())
                        .take(REACH)
                        .take_while(may_move)
                        .find(is_alike)
                })
                .or(Some(self.next)),
            _ => Some(self.next),
        };
        let index = found.filter(|&index| index < events.len())?;
        self.is_taken[index] = true;
        self.end = self.end.max(index + 1);
        self.advance();
        Some(index)
    }

    /// The effects that have happened either in the input so far, or in the output before the event at `position`,
    /// but not in both. `None` if one of them seems to reach the target.
    fn passed(&self, terms: &Terms, position: usize, target: &Target) -> Option<Vec<usize>> {
        let between = self.next.min(position)..self.end.max(position);
        let passed = between.filter(|&index| self.is_taken[index] != (index < position));
        let effects = passed.map(|index| (index, &self.trace.events[index]));
        effects
            .filter(|(_, event)| event.kind != EventKind::CrossLane)
            .map(|(index, event)| event.is_apart_from(target, terms).then_some(index))
            .collect()
    }
}
