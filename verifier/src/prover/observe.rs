//! What a block lets be seen, and the obligations that pairing two such traces gives.

use super::execute::Dwords;
use super::term::{Term, Terms};
use super::value::Value;
use crate::program::{EventKind, Origin, Role, Source};
use crate::semantics::{Domain, Symbol};

/// One program's run through one block.
pub(super) struct Trace {
    pub(super) events: Vec<Observation>,
    /// Whether the closing branch goes to the earlier of its targets.
    pub(super) decision: Option<(Origin, Value)>,
    /// What holds in every run of the input that still owes anything.
    pub(super) assumed: Term,
    pub(super) demands: Vec<Demand>,
    pub(super) unsupported: Option<(Origin, &'static str)>,
    /// The values that the output wrote, when the proof follows copies.
    pub(super) produced: Vec<Value>,
}

impl Trace {
    pub(super) fn new() -> Self {
        Self {
            events: Vec::new(),
            decision: None,
            assumed: Term::TRUE,
            demands: Vec::new(),
            unsupported: None,
            produced: Vec::new(),
        }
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

/// A fact that the output relies on.
pub(super) struct Demand {
    pub(super) before_event: usize,
    pub(super) origin: Origin,
    pub(super) fact: Term,
    pub(super) what: &'static str,
}

/// Wherever `given` is set, `output` must refine `input`.
pub(super) struct Obligation {
    pub(super) given: Term,
    pub(super) input: Value,
    pub(super) output: Value,
    /// The output's instruction.
    pub(super) origin: Origin,
    pub(super) subject: Subject,
}

#[derive(Clone, Copy)]
pub(super) enum Subject {
    Read(Role, Option<Source>),
    Fact(&'static str),
}

/// What is left to prove of a block.
#[derive(Default)]
pub(super) struct Obligations {
    pub(super) open: Vec<Obligation>,
    /// The input has a defined observable here other than EXEC and MODE.
    pub(super) compares_values: bool,
}

impl Obligations {
    pub(super) fn of(terms: &mut Terms, input: &Trace, output: &Trace) -> Self {
        let mut all = Self::default();
        for demand in &output.demands {
            let assumed = input
                .events
                .get(demand.before_event)
                .map_or(input.assumed, |event| event.assumed);
            all.fact(assumed, demand.fact, demand.origin, demand.what);
        }
        for index in 0..input.events.len().max(output.events.len()) {
            match (input.events.get(index), output.events.get(index)) {
                (Some(ours), Some(theirs))
                    if (ours.kind, ours.symbol) == (theirs.kind, theirs.symbol) =>
                {
                    all.event(terms, ours, theirs)
                }
                (ours, theirs) => {
                    let assumed = ours.map_or(input.assumed, |event| event.assumed);
                    all.fact(
                        assumed,
                        Term::FALSE,
                        theirs.and_then(|event| event.origin),
                        "both have the same side effects in order",
                    );
                    break;
                }
            }
        }
        if let (Some((_, ours)), Some((origin, theirs))) = (input.decision, output.decision) {
            all.compares_values |= !ours.is_undefined() && input.assumed != Term::FALSE;
            all.add(Obligation {
                given: input.assumed,
                input: ours,
                output: theirs,
                origin,
                subject: Subject::Fact("both branch alike"),
            });
        }
        all
    }

    fn add(&mut self, obligation: Obligation) {
        if obligation.input != obligation.output
            && !obligation.input.is_undefined()
            && obligation.given != Term::FALSE
        {
            self.open.push(obligation);
        }
    }

    fn fact(&mut self, given: Term, fact: Term, origin: Origin, what: &'static str) {
        let (input, output) = (
            Value::defined(Term::TRUE),
            Value {
                bits: Term::TRUE,
                defined: fact,
            },
        );
        self.add(Obligation {
            given,
            input,
            output,
            origin,
            subject: Subject::Fact(what),
        });
    }

    fn event(&mut self, terms: &mut Terms, input: &Observation, output: &Observation) {
        let origin = output.origin;
        for (position, ours) in input.reads.iter().enumerate() {
            let same_shape = |theirs: &&Read| {
                let widths = |read: &Read| {
                    read.dwords
                        .iter()
                        .map(|dword| u32::from(terms.width(dword.bits)))
                        .sum::<u32>()
                };
                theirs.role == ours.role
                    && theirs.dwords.len() == ours.dwords.len()
                    && widths(theirs) == widths(ours)
            };
            let Some(theirs) = output
                .reads
                .get(position)
                .filter(same_shape)
                .or_else(|| output.reads.iter().find(same_shape))
            else {
                self.fact(
                    input.assumed,
                    Term::FALSE,
                    origin,
                    "both read the same operands",
                );
                continue;
            };
            // A scalar is seen even when no lane is active, unless the output has put it in lanes.
            let lanes = if ours.is_scalar && theirs.lanes == Term::TRUE {
                Term::TRUE
            } else {
                ours.lanes
            };
            let given = terms.and(input.assumed, lanes);
            if theirs.lanes != lanes {
                self.fact(given, theirs.lanes, origin, "both act in the same lanes");
            }
            let is_value = !matches!(ours.role, Role::Exec | Role::Mode) && given != Term::FALSE;
            self.compares_values |=
                is_value && ours.dwords.iter().any(|dword| !dword.is_undefined());
            for (&input, &output) in ours.dwords.iter().zip(&theirs.dwords) {
                self.add(Obligation {
                    given,
                    input,
                    output,
                    origin,
                    subject: Subject::Read(theirs.role, theirs.source),
                });
            }
        }
    }
}
