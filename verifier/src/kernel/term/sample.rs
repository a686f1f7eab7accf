//! Evaluates terms on a few fixed assignments, to drop false goals without asking the solver.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Node, Term, Terms, Var};
use crate::kernel::value::Value;
use crate::semantics::{Domain, Symbol, ones};

const ASSIGNMENTS: u8 = 4;

#[derive(Default)]
pub(crate) struct Samples {
    /// By term, assignment and lane. A uniform term is kept under lane 0.
    values: FxHashMap<(Term, u8, u8), u64>,
}

fn scatter(key: impl Hash) -> u64 {
    Symbol(FxBuildHasher.hash_one(key)).with(0).0
}

impl Samples {
    /// Each assignment with each of a few lanes.
    fn points(terms: &Terms) -> impl Iterator<Item = (u8, u8)> + use<> {
        let lanes = [0, 1, terms.wave - 3];
        (0..ASSIGNMENTS).flat_map(move |assignment| lanes.map(|lane| (assignment, lane)))
    }

    /// Whether some sample sets `given` and clears `goal`.
    pub(crate) fn contradict(&mut self, terms: &Terms, given: Term, goal: Term) -> bool {
        Self::points(terms).any(|(assignment, lane)| {
            self.value(terms, given, assignment, lane) == 1
                && self.value(terms, goal, assignment, lane) == 0
        })
    }

    /// Whether the samples speak for a goal: it is set in one where `given` is, or in all.
    pub(crate) fn support(&mut self, terms: &Terms, given: Term, goal: Term) -> bool {
        !self.contradict(terms, Term::TRUE, goal) || self.contradict(terms, given, Term::FALSE)
    }

    /// The value of `term` in the samples that set `given`, if they agree on one.
    pub(crate) fn common_value(&mut self, terms: &Terms, given: Term, term: Term) -> Option<u64> {
        let mut values = Self::points(terms).filter_map(|(assignment, lane)| {
            let is_given = self.value(terms, given, assignment, lane) == 1;
            is_given.then(|| self.value(terms, term, assignment, lane))
        });
        values
            .next()
            .filter(|&first| values.all(|value| value == first))
    }

    /// Whether the samples have `output` equal to `input` wherever that is defined and `given` is set.
    pub(crate) fn agree(
        &mut self,
        terms: &Terms,
        given: Term,
        input: Value,
        output: Value,
    ) -> bool {
        Self::points(terms).all(|(assignment, lane)| {
            let defined = self.value(terms, input.defined, assignment, lane);
            let defined = if terms.width(input.defined) == 1 {
                defined.wrapping_neg()
            } else {
                defined
            };
            defined == 0
                || self.value(terms, given, assignment, lane) == 0
                || (self.value(terms, input.bits, assignment, lane)
                    ^ self.value(terms, output.bits, assignment, lane))
                    & defined
                    == 0
        })
    }

    /// The term's value in one lane under one assignment of the variables.
    fn value(&mut self, terms: &Terms, term: Term, assignment: u8, lane: u8) -> u64 {
        let (node, width) = (terms.node(term), terms.width(term));
        if let Node::Const(bits) = node {
            return bits;
        }
        let lane = if terms.is_varying(term) { lane } else { 0 };
        if let Some(&known) = self.values.get(&(term, assignment, lane)) {
            return known;
        }
        let mut at = |term, lane| self.value(terms, term, assignment, lane);
        let bits = match node {
            Node::Var(_) => {
                let random = scatter((term, assignment, lane));
                match terms.as_var(term) {
                    // Goals hold trivially where nothing is defined or active.
                    Some(Var::Fresh {
                        is_definedness: true,
                        ..
                    }) if assignment < ASSIGNMENTS - 1 => u64::MAX,
                    Some(Var::EntryExec) if assignment == 0 => u64::MAX,
                    Some(Var::EntryExec) => random | 2,
                    _ => random,
                }
            }
            Node::Lane => lane.into(),
            Node::Bit(mask) => at(mask, 0) >> (lane % terms.width(mask)),
            Node::Ballot(bit) => (0..terms.wave).fold(0, |mask, lane| mask | at(bit, lane) << lane),
            Node::ForAll(bit) => (0..terms.wave).all(|lane| at(bit, lane) == 1).into(),
            Node::At(value, number) => {
                let number = at(number, lane);
                at(value, number as u8)
            }
            // Floats are scattered like any other function: the solver could not tell two equal ones apart either.
            Node::Apply(id, _) => node
                .args()
                .into_iter()
                .fold(scatter((id, assignment)), |hash, arg| {
                    scatter((hash, at(arg, lane)))
                }),
            _ => terms
                .fold(node, width, |_, arg| Some(at(arg, lane)))
                .expect("every argument has a value"),
        } & ones(width);
        self.values.insert((term, assignment, lane), bits);
        bits
    }
}
