//! What a path lets be seen, and the obligations that pairing two such traces gives.

use rustc_hash::{FxHashMap, FxHashSet};

use super::execute::Dwords;
use super::{Goals, Rejection, Side, Term, Terms, Value};
use crate::program::{EventKind, Exit, Label, Loc, Origin, Role, Source};
use crate::semantics::{Domain, Symbol};

/// One program's run along one path.
pub(super) struct Trace {
    pub(super) events: Vec<Observation>,
    pub(super) loads: Vec<Load>,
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
    /// [`Trace::assumed`] as it was then.
    pub(super) assumed: Term,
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
    pub(super) is_dereferenceable: bool,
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
    loads: Vec<(Value, Obligation)>,
    dereferenceable: FxHashSet<Value>,
    /// The input has a defined observable other than EXEC and MODE.
    pub(super) compares_values: bool,
}

impl Obligations {
    pub(super) fn discharge(mut self, goals: &mut Goals) -> Result<bool, Rejection> {
        self.loads
            .retain(|(address, _)| !self.dereferenceable.contains(address));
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
        input: &Trace,
        output: &Trace,
    ) {
        for demand in &output.demands {
            let given = terms.and(guard, input.assumed_at(demand.before_event));
            self.fact(given, demand.fact, demand.origin, demand.what);
        }
        for index in 0..input.events.len().max(output.events.len()) {
            let given = terms.and(guard, input.assumed_at(index));
            match (input.events.get(index), output.events.get(index)) {
                (Some(ours), Some(theirs))
                    if (ours.kind, ours.symbol) == (theirs.kind, theirs.symbol) =>
                {
                    self.event(terms, given, ours, theirs)
                }
                (_, theirs) => {
                    let origin = theirs.and_then(|event| event.origin);
                    self.fact(
                        given,
                        Term::FALSE,
                        origin,
                        "both have the same side effects in order",
                    );
                    break;
                }
            }
        }
        self.loads(terms, guard, input, output);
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

    /// A load of the output needs one of the input that reads its address in all its lanes. That is one with
    /// the same term if there is any, and else the next of its kind.
    fn loads(&mut self, terms: &mut Terms, guard: Term, input: &Trace, output: &Trace) {
        let mut by_address = FxHashMap::<Term, (Term, Value)>::default();
        let mut by_kind = FxHashMap::<Symbol, Vec<&Load>>::default();
        let addresses: FxHashSet<Term> =
            output.loads.iter().map(|load| load.address.bits).collect();
        for load in input.loads.iter().rev() {
            let (lanes, _) = by_address
                .entry(load.address.bits)
                .or_insert((Term::FALSE, load.address));
            *lanes = terms.or(*lanes, load.lanes);
            self.dereferenceable
                .extend(load.is_dereferenceable.then_some(load.address));
            if !addresses.contains(&load.address.bits) {
                by_kind.entry(load.symbol).or_default().push(load);
            }
        }
        for load in &output.loads {
            let assumed = terms.and(guard, input.assumed_at(load.before_event));
            let given = terms.and(assumed, load.lanes);
            let unmatched = (Term::FALSE, load.address);
            let (lanes, address) = match by_address.get(&load.address.bits) {
                Some(&found) => found,
                None => (by_kind.get_mut(&load.symbol).and_then(Vec::pop))
                    .map_or(unmatched, |ours| (ours.lanes, ours.address)),
            };
            let subject = Subject::Fact("the input reads this address too");
            self.add(given, address, load.address, load.origin, subject);
            if !terms.implies(given, lanes) {
                let (input, output) = (Value::defined(Term::TRUE), Value::defined(lanes));
                let obligation = Obligation {
                    given,
                    input,
                    output,
                    origin: load.origin,
                    subject,
                };
                self.loads.push((load.address, obligation));
            }
        }
    }
}
