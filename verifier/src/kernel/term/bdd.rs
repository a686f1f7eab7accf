//! Decides the logic of one-bit terms with binary decision diagrams.
//!
//! EXEC and definedness are built from a few comparisons by `&`, `|` and `!`. Their diagrams
//! are small and canonical, so "these lanes are among those" costs a lookup, not a solver. Any term
//! that is not logic is an atom, and so is one whose diagram would cost too much: atoms only lose
//! knowledge, so every implication found is true.
//!
//! The six bits of the lane's number come first in the order, which makes fixed masks exact. Newer
//! atoms come before older ones, so that narrowing EXEC adds one node.

use rustc_hash::{FxHashMap, FxHashSet};

use super::tables::Index;
use super::{Entry, Node, Rule, Term, Terms};
use crate::semantics::{BinaryOp, Domain, UnaryOp};

/// The most steps that one operation may take.
const STEPS: u32 = 4000;
const FIRST_LANE_LEVEL: u32 = u32::MAX - 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bdd(u32);

impl Bdd {
    /// Stands for a diagram that has not been built.
    pub(super) const UNKNOWN: Self = Self(u32::MAX);
}

const NO: Bdd = Bdd(0);
const YES: Bdd = Bdd(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    /// Higher levels are nearer the root. The leaves have level 0.
    level: u32,
    set: Bdd,
    clear: Bdd,
}

pub(super) struct Diagrams {
    /// The nodes after the two leaves.
    decisions: Vec<Decision>,
    unique: Index,
    /// It forgets nothing: a result that is worked out again costs steps, and an operation that runs out of them is lost.
    choices: FxHashMap<(Bdd, Bdd, Bdd), Bdd>,
    /// For each diagram, or [`Term::NONE`].
    oldest_term: Vec<Term>,
    /// The conjunctions that have taken too many steps.
    too_costly: FxHashSet<(Bdd, Bdd)>,
    atoms: u32,
    steps_left: u32,
}

impl Diagrams {
    pub(super) fn new() -> Self {
        Self {
            decisions: Vec::new(),
            unique: Index::default(),
            choices: FxHashMap::default(),
            oldest_term: vec![Term::NONE; 2],
            too_costly: FxHashSet::default(),
            atoms: 0,
            steps_left: 0,
        }
    }

    fn decision(&self, bdd: Bdd) -> Decision {
        match bdd.0.checked_sub(2) {
            Some(index) => self.decisions[index as usize],
            None => Decision {
                level: 0,
                set: bdd,
                clear: bdd,
            },
        }
    }

    fn decide(&mut self, level: u32, set: Bdd, clear: Bdd) -> Bdd {
        if set == clear {
            return set;
        }
        let decision = Decision { level, set, clear };
        let next = self.decisions.len() as u32;
        let is_it = |index: u32| self.decisions[index as usize] == decision;
        let index = self.unique.number(decision, next, is_it);
        if index == next {
            self.decisions.push(decision);
            self.oldest_term.push(Term::NONE);
        }
        Bdd(index + 2)
    }

    fn atom(&mut self) -> Bdd {
        self.atoms += 1;
        self.decide(self.atoms, YES, NO)
    }

    /// The low `2^bits` bits of `mask`, as a function of the lane's number.
    fn fixed(&mut self, mask: u64, bits: u32) -> Bdd {
        let Some(below) = bits.checked_sub(1) else {
            return Bdd(mask as u32 & 1);
        };
        let (set, clear) = (
            self.fixed(mask >> (1 << below), below),
            self.fixed(mask, below),
        );
        self.decide(FIRST_LANE_LEVEL + below, set, clear)
    }

    fn choose(&mut self, condition: Bdd, then: Bdd, otherwise: Bdd) -> Option<Bdd> {
        self.steps_left = STEPS;
        self.choose_within_budget(condition, then, otherwise)
    }

    fn choose_within_budget(&mut self, condition: Bdd, then: Bdd, otherwise: Bdd) -> Option<Bdd> {
        let then = if then == condition { YES } else { then };
        let otherwise = if otherwise == condition {
            NO
        } else {
            otherwise
        };
        match (condition, then, otherwise) {
            (YES, ..) => return Some(then),
            (NO, ..) => return Some(otherwise),
            (_, YES, NO) => return Some(condition),
            _ if then == otherwise => return Some(then),
            _ => {}
        }
        if let Some(&known) = self.choices.get(&(condition, then, otherwise)) {
            return Some(known);
        }
        self.steps_left = self.steps_left.checked_sub(1)?;
        let parts = [condition, then, otherwise].map(|bdd| (bdd, self.decision(bdd)));
        let level = parts.iter().map(|(_, decision)| decision.level).max()?;
        let set = parts.map(|(bdd, decision)| {
            if decision.level == level {
                decision.set
            } else {
                bdd
            }
        });
        let clear = parts.map(|(bdd, decision)| {
            if decision.level == level {
                decision.clear
            } else {
                bdd
            }
        });
        let set = self.choose_within_budget(set[0], set[1], set[2])?;
        let clear = self.choose_within_budget(clear[0], clear[1], clear[2])?;
        let result = self.decide(level, set, clear);
        self.choices.insert((condition, then, otherwise), result);
        Some(result)
    }
}

impl Terms {
    fn diagram(&mut self, bit: Term) -> Bdd {
        if let Some(set) = self.as_const(bit) {
            return Bdd(set as u32);
        }
        if self.entry(bit).diagram != Bdd::UNKNOWN {
            return self.entry(bit).diagram;
        }
        let bdd = self
            .diagram_by_structure(bit)
            .unwrap_or_else(|| self.diagrams.atom());
        self.entries[bit.index()].diagram = bdd;
        bdd
    }

    fn diagram_by_structure(&mut self, bit: Term) -> Option<Bdd> {
        let (condition, then, otherwise) = match self.node(bit) {
            Node::Bit(_) => {
                return Some(
                    self.diagrams
                        .fixed(self.fixed_lanes(bit)?, self.wave.ilog2()),
                );
            }
            Node::Unary(UnaryOp::Not, a) => (self.diagram(a), NO, YES),
            Node::Binary(BinaryOp::And, a, b) => (self.diagram(a), self.diagram(b), NO),
            Node::Binary(BinaryOp::Or, a, b) => (self.diagram(a), YES, self.diagram(b)),
            Node::Binary(op @ (BinaryOp::Xor | BinaryOp::Eq), a, b) if self.width(a) == 1 => {
                let (a, b) = (self.diagram(a), self.diagram(b));
                let inverse = self.diagrams.choose(b, NO, YES)?;
                if op == BinaryOp::Xor {
                    (a, inverse, b)
                } else {
                    (a, b, inverse)
                }
            }
            Node::Select(c, a, b) | Node::Merge(c, a, b) => {
                (self.diagram(c), self.diagram(a), self.diagram(b))
            }
            _ => return None,
        };
        self.diagrams.choose(condition, then, otherwise)
    }

    /// The value that `bit` has wherever `given` is set, if logic alone settles it.
    pub(crate) fn decides(&mut self, given: Term, bit: Term) -> Option<bool> {
        if bit == Term::TRUE || given == Term::FALSE || given == bit {
            return Some(true);
        }
        if !self.simplifies {
            return None;
        }
        if let (Some(given), Some(bit)) = (self.fixed_lanes(given), self.fixed_lanes(bit)) {
            return (given & bit == 0 || given & bit == given).then_some(given & bit != 0);
        }
        let (lanes, wanted) = (self.diagram(given), self.diagram(bit));
        if self.diagrams.too_costly.contains(&(lanes, wanted)) {
            return None;
        }
        match self.diagrams.choose(lanes, wanted, NO) {
            Some(both) if both == lanes => Some(true),
            Some(both) => (both == NO).then_some(false),
            None => {
                self.diagrams.too_costly.insert((lanes, wanted));
                None
            }
        }
    }

    pub(crate) fn implies(&mut self, given: Term, bit: Term) -> bool {
        self.decides(given, bit) == Some(true)
    }

    /// The oldest term known to be logically the same as `bit` that is valid and uniform wherever `bit` is.
    pub(crate) fn canonical(&mut self, bit: Term) -> Term {
        if !self.simplifies {
            return bit;
        }
        let known = match self.diagram(bit) {
            NO => Term::FALSE,
            YES => Term::TRUE,
            bdd => {
                let known = &mut self.diagrams.oldest_term[bdd.0 as usize];
                let new = &self.entries[bit.index()];
                let is_better =
                    |old: &Entry| old.scope > new.scope || (old.varying && !new.varying);
                if self.entries.get(known.index()).is_none_or(is_better) {
                    *known = bit;
                }
                *known
            }
        };
        if known == bit {
            bit
        } else {
            self.rewrote(Rule::Canonical, self.node(bit), known)
        }
    }
}
