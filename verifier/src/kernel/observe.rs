//! What a path lets be seen, and the obligations that pairing two such traces gives.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::execute::Dwords;
use super::memory::{Target, Versions};
use super::{Goals, Rejection, Side, Term, Terms, Value};
use crate::program::{Claims, EventKind, Exit, Label, Loc, Origin, Role, Source, Spaces};
use crate::semantics::{Domain, Symbol};

const APART: &str = "the accesses that changed places cannot overlap";
const CLAIMS: &str = "its memory operands follow from the input's";

/// One program's run along one path.
pub(super) struct Trace {
    pub(super) events: Vec<Observation>,
    pub(super) loads: Vec<Load>,
    /// At the end.
    pub(super) memory: Versions,
    /// Whether the condition of the last block's branch is nonzero.
    pub(super) condition: Option<(Origin, Value)>,
    /// The input's other branches go along the path.
    pub(super) taken: Term,
    /// What holds in every run of the input that has come this far and still owes anything.
    pub(super) assumed: Term,
    pub(super) demands: Vec<Demand>,
    pub(super) unsupported: Option<(Origin, &'static str)>,
}

impl Trace {
    pub(super) fn new(facts: Term) -> Self {
        Self {
            events: Vec::new(),
            loads: Vec::new(),
            memory: [Term::NONE; Spaces::COUNT],
            condition: None,
            taken: Term::TRUE,
            assumed: facts,
            demands: Vec::new(),
            unsupported: None,
        }
    }

    /// [`Trace::assumed`] as it was at an event, or at the end if there are fewer.
    fn assumed_at(&self, event: usize) -> Term {
        self.events
            .get(event)
            .map_or(self.assumed, |event| event.assumed)
    }
}

pub(super) struct Observation {
    pub(super) origin: Origin,
    pub(super) kind: EventKind,
    pub(super) symbol: Symbol,
    pub(super) reads: Vec<Read>,
    pub(super) target: Option<Target>,
    /// [`Trace::assumed`] as it was then.
    pub(super) assumed: Term,
    /// Its [`Observation::digest`].
    pub(super) key: Term,
    /// The position of the output's event that it goes with.
    pub(super) partner: Option<usize>,
    /// That event's number among the effects on each space.
    pub(super) ranks: [u32; Spaces::COUNT],
}

impl Observation {
    /// Whether it may change places with an access of `other`.
    pub(super) fn is_apart_from(&self, other: &Target, terms: &Terms) -> bool {
        self.kind == EventKind::Store
            && self
                .target
                .is_some_and(|own| own.is_apart_from(other, terms))
    }
}

pub(super) struct Read {
    pub(super) role: Role,
    pub(super) source: Option<Source>,
    /// The lanes in which `dwords` are right.
    pub(super) lanes: Term,
    pub(super) is_scalar: bool,
    pub(super) dwords: Dwords,
}

/// A load that may fault.
pub(super) struct Load {
    pub(super) before_event: usize,
    pub(super) origin: Origin,
    pub(super) symbol: Symbol,
    pub(super) lanes: Term,
    /// A digest of the operands.
    pub(super) address: Value,
    pub(super) target: Target,
    /// The version of memory that it sees.
    pub(super) version: Term,
    /// The output's events that lie between it and the output's load whose version that is.
    pub(super) passed: Vec<usize>,
}

/// A load that the input has made, which the output may therefore make too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Loaded {
    address: Value,
    lanes: Term,
    claims: Claims,
}

impl From<&Load> for Loaded {
    fn from(load: &Load) -> Self {
        Self {
            address: load.address,
            lanes: load.lanes,
            claims: load.target.footprint.claims,
        }
    }
}

impl Loaded {
    pub(crate) fn terms(&self) -> [Term; 3] {
        [self.address.bits, self.address.defined, self.lanes]
    }
}

/// A fact that the output relies on.
pub(super) struct Demand {
    pub(super) before_event: usize,
    pub(super) origin: Origin,
    pub(super) fact: Term,
    pub(super) what: &'static str,
}

/// Wherever `given` is set, `output` must refine `input`.
#[derive(Clone, Copy)]
pub(crate) struct Obligation {
    given: Term,
    input: Value,
    output: Value,
    /// The output's instruction.
    pub(crate) origin: Origin,
    pub(crate) subject: Subject,
}

#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Read(Role, Option<Source>),
    /// What a cut point says of this location.
    Location(Side, Loc),
    Fact(&'static str),
}

/// Whether an exit goes to `to`, if its condition matters.
pub(super) fn decision(
    terms: &mut Terms,
    exit: &Exit,
    is_nonzero: Value,
    to: Label,
) -> Option<Value> {
    match *exit {
        Exit::Branch { nonzero, zero, .. } if nonzero != zero => Some(Value {
            bits: if to == nonzero {
                is_nonzero.bits
            } else {
                terms.not(is_nonzero.bits)
            },
            ..is_nonzero
        }),
        _ => None,
    }
}

/// What is left to prove.
#[derive(Default)]
pub(super) struct Obligations {
    open: Vec<Obligation>,
    /// Each of these is waived if the input says that the address may be read anywhere.
    loads: Vec<(Loaded, Obligation)>,
    dereferenceable: FxHashMap<Term, Loaded>,
    /// The input has a defined observable other than EXEC and MODE.
    pub(super) compares_values: bool,
}

impl Obligations {
    pub(super) fn discharge(mut self, goals: &mut Goals) -> Result<bool, Rejection> {
        self.loads.retain(|(load, _)| {
            !self
                .dereferenceable
                .get(&load.address.bits)
                .is_some_and(|ours| {
                    load.claims.follow_from(ours.claims)
                        && goals.refines(load.lanes, ours.address, load.address, false)
                })
        });
        let mut open = self
            .open
            .into_iter()
            .chain(self.loads.into_iter().map(|load| load.1));
        match open.find(|open| !goals.proves(open.given, open.input, open.output)) {
            Some(failed) => Err(Rejection::Unproved(failed)),
            None => Ok(self.compares_values),
        }
    }

    fn add(&mut self, given: Term, input: Value, output: Value, origin: Origin, subject: Subject) {
        if input != output && !input.is_undefined() && given != Term::FALSE {
            self.open.push(Obligation {
                given,
                input,
                output,
                origin,
                subject,
            });
        }
    }

    pub(super) fn fact(&mut self, given: Term, fact: Term, origin: Origin, what: &'static str) {
        let output = Value {
            bits: Term::TRUE,
            defined: fact,
        };
        self.add(
            given,
            Value::defined(Term::TRUE),
            output,
            origin,
            Subject::Fact(what),
        );
    }

    /// The output's `decision` is defined and set wherever `given` is. That is `before` and the input's decision, if it
    /// has one, and it is then easier to show that both decide alike.
    pub(super) fn branch(
        &mut self,
        before: Term,
        given: Term,
        ours: Option<Term>,
        origin: Origin,
        decision: Value,
    ) {
        let (given, expected) = ours.map_or((given, Term::TRUE), |ours| (before, ours));
        self.add(
            given,
            Value::defined(expected),
            decision,
            origin,
            Subject::Fact("both branch alike"),
        );
    }

    /// The `written` lanes hold spilled scalars, and are compared one at a time.
    pub(super) fn location(
        &mut self,
        terms: &mut Terms,
        given: Term,
        [input, output]: [Value; 2],
        written: u64,
        subject: Subject,
    ) {
        if input == output {
            return;
        }
        for lane in (0..64).filter(|lane| written >> lane & 1 == 1) {
            let lane = terms.constant(32, lane);
            let [input, output] = [input, output].map(|value| terms.read_lane(value, lane));
            self.add(given, input, output, None, subject);
        }
        let others = terms.in_lanes(!written);
        let [input, output] = [input, output].map(|value| terms.view(others, value));
        self.add(terms.and(given, others), input, output, None, subject);
    }

    /// Pairs off the events of two traces, for the runs in which `guard` is set.
    pub(super) fn compare(
        &mut self,
        terms: &mut Terms,
        guard: Term,
        loaded: &[Loaded],
        input: &Trace,
        output: &Trace,
    ) {
        // For each position in the output, the input's first event that is still owed there.
        let mut owed = vec![input.events.len(); output.events.len() + 1];
        for (position, ours) in input.events.iter().enumerate().rev() {
            ours.partner
                .into_iter()
                .for_each(|partner| owed[partner] = position);
        }
        for position in (0..output.events.len()).rev() {
            owed[position] = owed[position].min(owed[position + 1]);
        }
        let mut given = |position: usize| terms.and(guard, input.assumed_at(owed[position]));
        let given: Vec<Term> = (0..owed.len()).map(&mut given).collect();
        for demand in &output.demands {
            let given = given[demand.before_event];
            self.fact(given, demand.fact, demand.origin, demand.what);
        }
        let partners = self.events(terms, guard, &given, input, output);
        for load in &input.loads {
            let is_apart = |&index: &usize| {
                partners[index].is_some_and(|ours| ours.is_apart_from(&load.target, terms))
            };
            if let Some(&index) = load.passed.iter().find(|index| !is_apart(index)) {
                let given = terms.and(guard, input.assumed_at(load.before_event));
                self.fact(given, Term::FALSE, output.events[index].origin, APART);
            }
        }
        self.loads(terms, &given, loaded, input, output);
    }

    /// Gives each event of the output its partner. `given` is what holds before each.
    fn events<'t>(
        &mut self,
        terms: &mut Terms,
        guard: Term,
        given: &[Term],
        input: &'t Trace,
        output: &Trace,
    ) -> Vec<Option<&'t Observation>> {
        const IN_ORDER: &str = "both have the same side effects in order";
        let mut partners = vec![None; output.events.len()];
        let is_open = |partners: &[Option<_>], index: usize| {
            partners[index].is_none() && output.events[index].kind != EventKind::CrossLane
        };
        // The first effect of the output without a partner, and the input's whose partners come after it.
        let (mut next, mut ahead) = (0, Vec::<(usize, &Observation)>::new());
        for ours in &input.events {
            let found = ours.partner.map(|index| (index, &output.events[index]));
            let is_alike = |(_, theirs): &(_, &Observation)| {
                (ours.kind, ours.symbol) == (theirs.kind, theirs.symbol)
            };
            if ours.kind == EventKind::CrossLane && found.is_none() {
                continue;
            }
            let found = found.filter(is_alike);
            let Some((index, theirs)) = found
                .filter(|found| ours.kind == EventKind::CrossLane || is_open(&partners, found.0))
            else {
                let origin = ours.partner.and_then(|index| output.events[index].origin);
                let given = terms.and(guard, ours.assumed);
                self.fact(given, Term::FALSE, origin, IN_ORDER);
                break;
            };
            let given = given[index];
            self.event(terms, given, ours, theirs);
            if ours.kind == EventKind::CrossLane {
                continue;
            }
            let is_apart = |other: &Observation| {
                ours.kind == EventKind::Store
                    && ours
                        .target
                        .is_some_and(|own| other.is_apart_from(&own, terms))
            };
            if ahead
                .iter()
                .any(|(later, other)| *later > index && !is_apart(other))
            {
                self.fact(given, Term::FALSE, theirs.origin, APART);
            }
            let claims = ours
                .target
                .zip(theirs.target)
                .map(|both| (both.0.footprint.claims, both.1.footprint.claims));
            if claims.is_some_and(|(ours, theirs)| !theirs.follow_from(ours)) {
                self.fact(given, Term::FALSE, theirs.origin, CLAIMS);
            }
            partners[index] = Some(ours);
            ahead.push((index, ours));
            next += (next..partners.len())
                .take_while(|&index| !is_open(&partners, index))
                .count();
            ahead.retain(|(later, _)| *later > next);
        }
        if let Some(index) = (next..partners.len()).find(|&index| is_open(&partners, index)) {
            self.fact(
                given[index],
                Term::FALSE,
                output.events[index].origin,
                IN_ORDER,
            );
        }
        partners
    }

    fn event(
        &mut self,
        terms: &mut Terms,
        assumed: Term,
        input: &Observation,
        output: &Observation,
    ) {
        let origin = output.origin;
        for (position, ours) in input.reads.iter().enumerate() {
            let widths = |read: &Read| {
                let widths = read
                    .dwords
                    .iter()
                    .map(|dword| u32::from(terms.width(dword.bits)));
                (read.dwords.len(), widths.sum::<u32>())
            };
            let same_shape =
                |theirs: &&Read| theirs.role == ours.role && widths(theirs) == widths(ours);
            let nearest = output.reads.get(position).filter(same_shape);
            let Some(theirs) = nearest.or_else(|| output.reads.iter().find(same_shape)) else {
                self.fact(assumed, Term::FALSE, origin, "both read the same operands");
                continue;
            };
            // A scalar is seen even when no lane is active, unless the output has put it in lanes.
            let lanes = if ours.is_scalar && theirs.lanes == Term::TRUE {
                Term::TRUE
            } else {
                ours.lanes
            };
            let given = terms.and(assumed, lanes);
            if theirs.lanes != lanes {
                self.fact(given, theirs.lanes, origin, "both act in the same lanes");
            }
            let is_value = !matches!(ours.role, Role::Exec | Role::Mode | Role::ReturnAddress(_))
                && given != Term::FALSE;
            self.compares_values |=
                is_value && ours.dwords.iter().any(|dword| !dword.is_undefined());
            for (&input, &output) in ours.dwords.iter().zip(&theirs.dwords) {
                self.add(
                    given,
                    input,
                    output,
                    origin,
                    Subject::Read(theirs.role, theirs.source),
                );
            }
        }
    }

    /// A load of the output needs one of the input that reads its address in all its lanes, and claims as much. That
    /// is one with the same term if there is any, and else the next of its kind.
    fn loads(
        &mut self,
        terms: &mut Terms,
        given: &[Term],
        loaded: &[Loaded],
        input: &Trace,
        output: &Trace,
    ) {
        let mut by_address = FxHashMap::<Term, SmallVec<[Loaded; 1]>>::default();
        for load in loaded
            .iter()
            .copied()
            .chain(input.loads.iter().map(Loaded::from))
        {
            by_address.entry(load.address.bits).or_default().push(load);
            if load.claims.is_dereferenceable {
                self.dereferenceable.insert(load.address.bits, load);
            }
        }
        let addresses: FxHashSet<Term> =
            output.loads.iter().map(|load| load.address.bits).collect();
        let mut by_kind = FxHashMap::<Symbol, Vec<Loaded>>::default();
        for load in input
            .loads
            .iter()
            .rev()
            .filter(|load| !addresses.contains(&load.address.bits))
        {
            by_kind.entry(load.symbol).or_default().push(load.into());
        }
        for load in &output.loads {
            let theirs = Loaded::from(load);
            let given = terms.and(given[load.before_event], load.lanes);
            let mut found = by_address
                .get(&load.address.bits)
                .cloned()
                .unwrap_or_else(|| {
                    by_kind
                        .get_mut(&load.symbol)
                        .and_then(Vec::pop)
                        .into_iter()
                        .collect()
                });
            let is_unmatched = found.is_empty();
            found.retain(|ours| theirs.claims.follow_from(ours.claims));
            let what = if is_unmatched || !found.is_empty() {
                "the input reads this address too"
            } else {
                CLAIMS
            };
            let (subject, origin) = (Subject::Fact(what), load.origin);
            if let Some(ours) = found.first() {
                self.add(given, ours.address, load.address, origin, subject);
            }
            let lanes = found
                .iter()
                .fold(Term::FALSE, |lanes, ours| terms.or(lanes, ours.lanes));
            if !terms.implies(given, lanes) {
                let (input, output) = (Value::defined(Term::TRUE), Value::defined(lanes));
                self.loads.push((
                    theirs,
                    Obligation {
                        given,
                        input,
                        output,
                        origin,
                        subject,
                    },
                ));
            }
        }
    }
}
