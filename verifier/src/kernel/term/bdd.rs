//! Decides the logic of one-bit terms with binary decision diagrams.
//!
//! EXEC and definedness are built from a few comparisons by `&`, `|` and `!`. Their diagrams
//! are small and canonical, so "these lanes are among those" costs a lookup, not a solver. Any term
//! that is not logic is an atom, and so is one whose diagram would cost too much: atoms only lose
//! knowledge, so every implication found is true.
//!
//! The six bits of the lane's number come first in the order, which makes fixed masks exact. Newer
//! atoms come before older ones, so that narrowing EXEC adds one node.

use rustc_hash::FxHashMap;

use super::{Node, Rule, Term, Terms};
use crate::semantics::{BinaryOp, Domain, UnaryOp};

/// The most steps that one operation may take.
const STEPS: u32 = 4000;
const FIRST_LANE_LEVEL: u32 = u32::MAX - 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bdd(u32);

const NO: Bdd = Bdd(0);
const YES: Bdd = Bdd(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    /// Higher levels are nearer the root. The leaves have level 0.
    level: u32,
    set: Bdd,
    clear: Bdd,
}

#[derive(Default)]
pub(super) struct Diagrams {
    /// The nodes after the two leaves.
    decisions: Vec<Decision>,
    unique: FxHashMap<Decision, Bdd>,
    choices: FxHashMap<(Bdd, Bdd, Bdd), Bdd>,
    of_term: FxHashMap<Term, Bdd>,
    oldest_term: FxHashMap<Bdd, Term>,
    decided: FxHashMap<(Term, Term), Option<bool>>,
    atoms: u32,
    steps_left: u32,
}

impl Diagrams {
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
        *self.unique.entry(decision).or_insert_with(|| {
            self.decisions.push(decision);
            Bdd(self.decisions.len() as u32 + 1)
        })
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
        if let Some(&known) = self.diagrams.of_term.get(&bit) {
            return known;
        }
        let bdd = self
            .diagram_by_structure(bit)
            .unwrap_or_else(|| self.diagrams.atom());
        self.diagrams.of_term.insert(bit, bdd);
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
        if let Some(&known) = self.diagrams.decided.get(&(given, bit)) {
            return known;
        }
        let (lanes, wanted) = (self.diagram(given), self.diagram(bit));
        let decided = match self.diagrams.choose(lanes, wanted, NO) {
            Some(both) if both == lanes => Some(true),
            Some(NO) => Some(false),
            _ => None,
        };
        self.diagrams.decided.insert((given, bit), decided);
        decided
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
                let known = *self.diagrams.oldest_term.entry(bdd).or_insert(bit);
                let (old, new) = (self.entry(known), self.entry(bit));
                if old.scope > new.scope || (old.varying && !new.varying) {
                    self.diagrams.oldest_term.insert(bdd, bit);
                    return bit;
                }
                known
            }
        };
        if known == bit {
            bit
        } else {
            self.rewrote(Rule::Canonical, self.node(bit), known)
        }
    }
}
