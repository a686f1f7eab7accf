//! Proves that one value refines another.
//!
//! Two terms that are not one node are compared from the top down: a merge splits the goal by
//! lanes, and equal operators pass it to their arguments. Z3 gets what is left where the operators
//! differ, cut off at the subterms that both sides share, and then with fewer cuts. Each equality
//! is remembered, so what is built on it costs no further query.
//!
//! Every goal has a premise, a bit that may vary by lane, and must hold in each lane where that is set.

mod ask;

use std::path::Path;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::term::{Func, Half, Node, Samples, Term, Terms, Var};
use super::value::Value;
use crate::semantics::{BinaryOp, Domain};

/// Z3 is asked about the parts of one goal only until so many have failed.
const FAILED_PARTS: u32 = 8;
/// The most pairs of subterms that one goal may compare.
const STEPS: u32 = 300_000;

/// Values of variables under which a goal fails, with the lane in which it does.
pub(crate) type Model = Vec<(Option<Var>, u64)>;

pub(crate) struct Goals<'a> {
    pub(crate) terms: Terms,
    pub(crate) samples: Samples,
    pub(crate) models: Vec<Model>,
    pub(crate) gave_up: bool,
    /// Whether it last did so with time to spare.
    pub(crate) is_beyond_limits: bool,
    pub(crate) emit_error: Option<std::io::Error>,
    /// Asked before Z3 is, so that none of its time goes to a pair that is easily seen to differ.
    pub(crate) is_refuted: &'a dyn Fn() -> bool,
    /// Z3 is asked even about goals that no sample speaks for, as most guesses at a join are.
    is_obligation: bool,
    deadline: Instant,
    emit: Option<&'a Path>,
    equalities: FxHashMap<(Term, Term, Term, bool), bool>,
    queries: FxHashMap<(Term, Term), bool>,
    /// Whether the goal at hand may use Z3.
    solves: bool,
    steps_left: u32,
    failures_left: u32,
}

impl<'a> Goals<'a> {
    pub(crate) fn new(terms: Terms, deadline: Instant, emit: Option<&'a Path>) -> Self {
        Self {
            is_obligation: !terms.simplifies(),
            terms,
            samples: Samples::default(),
            models: Vec::new(),
            gave_up: false,
            is_beyond_limits: false,
            emit_error: None,
            is_refuted: &|| false,
            deadline,
            emit,
            equalities: FxHashMap::default(),
            queries: FxHashMap::default(),
            solves: false,
            steps_left: 0,
            failures_left: 0,
        }
    }

    pub(crate) fn out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Whether, given the premise, `output` is defined and equal wherever `input` is defined.
    pub(crate) fn refines(
        &mut self,
        given: Term,
        input: Value,
        output: Value,
        may_solve: bool,
    ) -> bool {
        if input == output || input.is_undefined() {
            return true;
        }
        self.attempt(may_solve, |goals| {
            goals.refines_by_parts(given, input, output)
        })
    }

    /// As [`Goals::refines`], for a goal on which the proof rests.
    pub(super) fn proves(&mut self, given: Term, input: Value, output: Value) -> bool {
        let outer = std::mem::replace(&mut self.is_obligation, true);
        self.gave_up = false;
        let holds = self.refines(given, input, output, true);
        self.is_obligation = outer;
        holds
    }

    /// Whether a bit is set wherever the premise is, without Z3.
    pub(crate) fn follows(&mut self, given: Term, bit: Term) -> bool {
        self.attempt(false, |goals| goals.holds(given, bit))
    }

    fn attempt(&mut self, may_solve: bool, goal: impl Fn(&mut Self) -> bool) -> bool {
        [false, true]
            .into_iter()
            .filter(|&solves| may_solve || !solves)
            .any(|solves| {
                (self.solves, self.steps_left, self.failures_left) = (solves, STEPS, FAILED_PARTS);
                goal(self)
            })
    }

    fn refines_by_parts(&mut self, given: Term, input: Value, output: Value) -> bool {
        let given = self.with_instances(given);
        let [input, output] = [input, output].map(|value| self.terms.view(given, value));
        if input == output || input.is_undefined() {
            return true;
        }
        if self.terms.width(input.defined) == 1 {
            let given = self.terms.and(given, input.defined);
            let given = self.with_instances(given);
            let defined = self.terms.within(given, output.defined);
            let defined = self.terms.wholly(defined);
            return self.holds(given, defined) && self.equal_at_top(given, input.bits, output.bits);
        }
        let seam = match self.terms.node(input.defined) {
            _ if self.terms.by_units(input.defined).is_some() => Some(16),
            Node::Concat(_, low) if self.terms.simplifies() => Some(self.terms.width(low)),
            _ => None,
        };
        if let Some(seam) = seam {
            let pieces = [(0, seam), (seam, self.terms.width(input.bits) - seam)];
            return pieces.into_iter().all(|(low, width)| {
                let [input, output] =
                    [input, output].map(|value| self.terms.slice(value, low, width));
                self.refines_by_parts(given, input, output)
            });
        }
        if let Node::Merge(lanes, ..) = self.terms.node(input.defined)
            && self.terms.decides(given, lanes).is_none()
            && self.terms.simplifies()
            && self.steps_left > 0
        {
            self.steps_left -= 1;
            return [lanes, self.terms.not(lanes)].into_iter().all(|case| {
                let given = self.terms.and(given, case);
                self.terms.decides(given, lanes).is_some()
                    && self.refines_by_parts(given, input, output)
            });
        }
        if self.refines_by_lanes(given, input, output) {
            return true;
        }
        let width = self.terms.width(input.bits);
        let bits = if self.equal(given, input.bits, output.bits) {
            input.bits
        } else {
            output.bits
        };
        let (differing, defined) = (
            self.terms.xor(input.bits, bits),
            self.terms.widen(output.defined, width),
        );
        let undefined = self.terms.not(defined);
        let wrong = self.terms.or(differing, undefined);
        let wrong = self.terms.and(wrong, input.defined);
        self.is_empty_mask(given, wrong) || {
            let goal = self.terms.with_const(BinaryOp::Eq, wrong, 0);
            self.terms.implies(given, goal) || self.solve(given, goal, [input.defined, wrong])
        }
    }

    /// Compares a dword of a compare mask one lane's bit at a time, where the lanes decide what is defined.
    fn refines_by_lanes(&mut self, given: Term, input: Value, output: Value) -> bool {
        let whole = match self.terms.node(input.defined) {
            Node::Extract(whole, 0 | 32) => whole,
            _ => input.defined,
        };
        let is_mask =
            matches!(self.terms.node(whole), Node::Ballot(_)) && self.terms.width(input.bits) == 32;
        if !is_mask || !self.terms.is_uniform(input) || !self.terms.is_uniform(output) {
            return false;
        }
        let half = self.terms.half_of(input.defined);
        let [input, output] = [input, output].map(|value| {
            let defined = self.terms.widen(value.defined, 32);
            Value {
                bits: self.terms.lane_bit(value.bits, half),
                defined: self.terms.lane_bit(defined, half),
            }
        });
        let (given, lanes) = (self.for_any_lane(given, None), self.terms.in_half(half));
        let given = self.terms.and(given, lanes);
        self.refines_by_parts(given, input, output)
    }

    /// Takes a uniform dword for a lane mask, whose bits logic may know about.
    fn is_empty_mask(&mut self, given: Term, mask: Term) -> bool {
        if self.terms.is_varying(mask) || self.terms.width(mask) != 32 {
            return false;
        }
        let given = self.for_any_lane(given, None);
        let halves: &[Half] = if self.terms.wave() == 64 {
            &[Half::Low, Half::High]
        } else {
            &[Half::Both]
        };
        halves.iter().any(|&half| {
            let (lanes, bit) = (self.terms.in_half(half), self.terms.lane_bit(mask, half));
            let (given, clear) = (self.terms.and(given, lanes), self.terms.not(bit));
            self.terms.implies(given, clear)
        })
    }

    fn conjuncts(&self, bit: Term) -> Vec<Term> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![bit], FxHashSet::default());
        while let Some(term) = pending.pop() {
            match self.terms.node(term) {
                _ if !seen.insert(term) => {}
                Node::Binary(BinaryOp::And, a, b) => pending.extend([a, b]),
                _ => found.push(term),
            }
        }
        found
    }

    /// The premise, and for this lane what it says of all lanes.
    pub(crate) fn with_instances(&mut self, given: Term) -> Term {
        self.conjuncts(given)
            .into_iter()
            .fold(given, |all, conjunct| match self.terms.node(conjunct) {
                Node::ForAll(body) => self.terms.and(all, body),
                _ => all,
            })
    }

    /// What the premise says of any lane, or of the lane with this number.
    fn for_any_lane(&mut self, given: Term, number: Option<Term>) -> Term {
        self.conjuncts(given)
            .into_iter()
            .fold(Term::TRUE, |all, conjunct| {
                match self.terms.node(conjunct) {
                    _ if self.terms.is_varying(conjunct) => all,
                    Node::ForAll(body) => {
                        let both = self.terms.and(conjunct, body);
                        self.terms.and(all, both)
                    }
                    Node::At(body, lane) if Some(lane) == number => self.terms.and(all, body),
                    _ => self.terms.and(all, conjunct),
                }
            })
    }

    fn holds(&mut self, given: Term, goal: Term) -> bool {
        if self.terms.implies(given, goal) {
            return true;
        }
        self.conjuncts(goal).into_iter().all(|goal| {
            let (body, number) = match self.terms.node(goal) {
                Node::ForAll(body) => (Some(body), None),
                Node::At(body, number) => (Some(body), Some(number)),
                _ => (None, None),
            };
            self.terms.implies(given, goal)
                || body.is_some_and(|body| {
                    let given = self.for_any_lane(given, number);
                    self.holds(given, body)
                })
                || self.has_lane(given, goal)
                || self.solve(given, goal, [given, goal])
        })
    }

    /// Whether the goal asks for some lane with a property, and the premise has one with a stronger.
    fn has_lane(&mut self, given: Term, goal: Term) -> bool {
        let Some(wanted) = self.terms.missed_by_some_lane(goal) else {
            return false;
        };
        let entry = self.terms.var(Var::EntryExec, self.terms.wave(), false);
        let entry = self.terms.lane_bit(entry, Half::Both);
        let mut known = vec![self.terms.not(entry)];
        known.extend(
            self.conjuncts(given)
                .into_iter()
                .filter_map(|fact| self.terms.missed_by_some_lane(fact)),
        );
        known
            .into_iter()
            .any(|known| self.terms.implies(wanted, known))
    }

    /// Takes two uniform dwords for lane masks.
    fn equal_as_masks(&mut self, given: Term, a: Term, b: Term) -> bool {
        let is_logic = |term| {
            matches!(
                self.terms.node(term),
                Node::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, ..)
                    | Node::Extract(..)
                    | Node::Ballot(_)
            )
        };
        self.terms.width(a) == 32 && !self.terms.is_varying(a) && (is_logic(a) || is_logic(b)) && {
            let differing = self.terms.xor(a, b);
            self.is_empty_mask(given, differing)
        }
    }

    fn equal_at_top(&mut self, given: Term, a: Term, b: Term) -> bool {
        let outer = std::mem::replace(&mut self.is_obligation, !self.terms.simplifies());
        let equal = self.equal(given, a, b);
        self.is_obligation = outer;
        if equal {
            return true;
        }
        let goal = self.terms.eq(a, b);
        self.failures_left = 1;
        self.solve(given, goal, [a, b])
    }

    fn equal(&mut self, given: Term, a: Term, b: Term) -> bool {
        if a == b || self.terms.width(a) != self.terms.width(b) {
            return a == b;
        }
        if let Some(&known) = self.equalities.get(&(given, a, b, self.solves)) {
            return known;
        }
        if self.steps_left.is_multiple_of(64) && self.out_of_time() {
            self.steps_left = 0;
        }
        if self.steps_left == 0 {
            return false;
        }
        self.steps_left -= 1;
        // Splitting a term can lead back to it, and a goal must not prove itself.
        let key = (given, a, b, self.solves);
        self.equalities.insert(key, false);
        let equal = self.terms.implies(given, Term::FALSE) || {
            let (a, b) = (self.terms.within(given, a), self.terms.within(given, b));
            let goal = self.terms.eq(a, b);
            a == b
                || (self.terms.width(a) == 1 && self.terms.implies(given, goal))
                || (!(self.solves && self.samples.contradict(&self.terms, given, goal))
                    && (self.equal_as_masks(given, a, b)
                        || self.equal_by_parts(given, a, b)
                        || self.solve(given, goal, [a, b])))
        };
        if equal || (self.steps_left > 0 && self.failures_left > 0) {
            self.equalities.insert(key, equal);
        } else {
            self.equalities.remove(&key);
        }
        equal
    }

    /// Proves `then` where `condition` is set, and `otherwise` where it is not.
    fn equal_by_cases(
        &mut self,
        given: Term,
        condition: Term,
        then: [Term; 2],
        otherwise: [Term; 2],
    ) -> bool {
        let inverse = self.terms.not(condition);
        [(condition, then), (inverse, otherwise)]
            .into_iter()
            .all(|(case, [a, b])| {
                a == b || {
                    let given = self.terms.both(given, case);
                    self.equal(given, a, b)
                }
            })
    }

    fn equal_args(&mut self, given: Term, a: &[Term], b: &[Term], commutes: bool) -> bool {
        if a.len() != b.len() {
            return false;
        }
        let (pair, rest) = if commutes {
            (2, 2..a.len())
        } else {
            (0, 0..a.len())
        };
        let crossed_first = commutes && (a[0] == b[1] || a[1] == b[0]);
        rest.into_iter()
            .all(|index| self.equal(given, a[index], b[index]))
            && [crossed_first, !crossed_first].into_iter().any(|crossed| {
                (0..pair).all(|index| self.equal(given, a[index], b[index ^ usize::from(crossed)]))
            })
    }

    fn equal_by_parts(&mut self, given: Term, a: Term, b: Term) -> bool {
        let (left, right) = (self.terms.node(a), self.terms.node(b));
        let commutes = match (left, right) {
            // The younger goes first, since the older is often one of its arms.
            (Node::Merge(lanes, new, old), _) if a > b || !matches!(right, Node::Merge(..)) => {
                return self.equal_by_cases(given, lanes, [new, b], [old, b]);
            }
            (_, Node::Merge(lanes, new, old)) => {
                return self.equal_by_cases(given, lanes, [a, new], [a, old]);
            }
            (Node::Select(c, a1, a0), Node::Select(d, b1, b0)) if self.equal(given, c, d) => {
                return (self.equal(given, a1, b1) && self.equal(given, a0, b0))
                    || self.equal_by_cases(given, c, [a1, b1], [a0, b0]);
            }
            (Node::Select(c, then, otherwise), _) if self.terms.decides(given, c).is_some() => {
                return self.equal_by_cases(given, c, [then, b], [otherwise, b]);
            }
            (_, Node::Select(c, then, otherwise)) if self.terms.decides(given, c).is_some() => {
                return self.equal_by_cases(given, c, [a, then], [a, otherwise]);
            }
            (Node::Concat(..), Node::Concat(..)) if !self.terms.simplifies() => false,
            (Node::Concat(_, low), _) | (_, Node::Concat(_, low)) if self.terms.simplifies() => {
                let (seam, width) = (self.terms.width(low), self.terms.width(a));
                return [(0, seam), (seam, width - seam)]
                    .into_iter()
                    .all(|(low, width)| {
                        let (a, b) = (
                            self.terms.extract(a, low, width),
                            self.terms.extract(b, low, width),
                        );
                        self.equal(given, a, b)
                    });
            }
            (Node::Ballot(x), Node::Ballot(y)) | (Node::ForAll(x), Node::ForAll(y)) => {
                let given = self.for_any_lane(given, None);
                return self.equal(given, x, y);
            }
            (Node::At(x, lane), Node::At(y, other)) => {
                let there = self.for_any_lane(given, Some(lane));
                return self.equal(given, lane, other) && self.equal(there, x, y);
            }
            // A lane's bit of a compare mask is EXEC and the comparison, whose operands agree only under EXEC.
            (Node::Binary(BinaryOp::And, x, y), Node::Binary(BinaryOp::And, z, w))
                if self.terms.width(a) == 1 =>
            {
                let shared = [(x, y, z, w), (x, y, w, z), (y, x, z, w), (y, x, w, z)]
                    .into_iter()
                    .find(|(x, _, z, _)| x == z);
                if let Some((guard, x, _, y)) = shared {
                    return self.equal_by_cases(given, guard, [x, y], [guard, guard]);
                }
                true
            }
            (Node::Binary(x, ..), Node::Binary(y, ..)) if x == y => x.commutes(),
            (Node::Apply(x, _), Node::Apply(y, _)) if x == y => {
                matches!(self.terms.func(x), Func::Float(op) if op.commutes())
            }
            (Node::Unary(x, _), Node::Unary(y, _)) if x == y => false,
            (Node::Extract(_, x), Node::Extract(_, y)) if x == y => false,
            (Node::SignExtend(_), Node::SignExtend(_))
            | (Node::Bit(_), Node::Bit(_))
            | (Node::FirstLane(_), Node::FirstLane(_)) => false,
            _ => return false,
        };
        self.equal_args(given, &left.args(), &right.args(), commutes)
    }
}
