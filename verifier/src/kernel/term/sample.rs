//! Evaluates terms on a few fixed assignments, to drop false goals without asking the solver.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Node, Term, Terms, Var};
use crate::kernel::Model;
use crate::kernel::value::Value;
use crate::semantics::{Domain, Symbol, ones};

/// The first assignments are random. The others favour the values that premises ask for: zero, all ones, small and equal ones.
const ASSIGNMENTS: u8 = 4;
const ALL_ASSIGNMENTS: u8 = 100;

/// A goal that takes this many values to evaluate gets only one of the others.
const MOST_VALUES: usize = 20_000;

#[derive(Default)]
pub(crate) struct Samples {
    /// By term, assignment and lane. A uniform term is kept under lane 0.
    values: FxHashMap<(Term, u8, u8), u64>,
}

fn scatter(key: impl Hash) -> u64 {
    Symbol(FxBuildHasher.hash_one(key)).with(0).0
}

/// A variable's value in a lane under one of the later assignments. `choice` is the same in all lanes, and `random` is not.
fn corner(choice: u64, random: u64, assignment: u8) -> u64 {
    match choice % (3 + u64::from(assignment % 8)) {
        0 | 7 => u64::MAX,
        1 | 8 => 0,
        2 | 9 => random,
        3 => random & 1,
        4 => choice >> 8 & 3,
        5 => 1 << (choice >> 8 & 63),
        _ => random & 63,
    }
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

    /// Looks longer for such a sample. Z3 takes a hundred times as long to find one, most of all for goals about masks.
    pub(crate) fn falsify(terms: &Terms, given: Term, goal: Term) -> Option<Model> {
        let mut samples = Self::default();
        for assignment in ASSIGNMENTS..ALL_ASSIGNMENTS {
            samples.values.clear();
            let mut value = |term, lane| samples.value(terms, term, assignment, lane);
            let fails = |&lane: &u8| value(given, lane) == 1 && value(goal, lane) == 0;
            if let Some(lane) = [0, 1, 2, terms.wave - 1].into_iter().find(fails) {
                let values = samples.values.iter().filter(|&(&(term, _, own), _)| {
                    terms.as_var(term).is_some() && (own == lane || !terms.is_varying(term))
                });
                return Some(
                    values
                        .map(|(key, &value)| (terms.as_var(key.0), value))
                        .collect(),
                );
            }
            if samples.values.len() > MOST_VALUES {
                break;
            }
        }
        None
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
                let (random, choice) = (
                    scatter((term, assignment, lane)),
                    scatter((term, assignment)),
                );
                match terms.as_var(term) {
                    // Goals hold trivially where nothing is defined or active.
                    Some(Var::Fresh {
                        is_definedness: true,
                        ..
                    }) if assignment < ASSIGNMENTS - 1 => u64::MAX,
                    Some(Var::EntryExec) if assignment == 0 => u64::MAX,
                    Some(Var::EntryExec) if assignment >= ASSIGNMENTS => {
                        corner(choice, random, assignment) | 1
                    }
                    Some(Var::EntryExec) => random | 2,
                    Some(Var::Fresh {
                        is_definedness: true,
                        ..
                    }) if assignment >= ASSIGNMENTS && choice >> 32 & 3 != 0 => u64::MAX,
                    _ if assignment >= ASSIGNMENTS => corner(choice, random, assignment),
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
