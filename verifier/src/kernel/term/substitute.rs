//! Puts values in the place of a cut point's variables.

use rustc_hash::FxHashMap;

use super::{Half, Node, Term, Terms};
use crate::kernel::CutId;
use crate::semantics::{Domain, UnaryOp};

impl Terms {
    /// `values` starts with those of the variables of `cut`, and gains the terms that are rebuilt.
    pub(crate) fn substitute(
        &mut self,
        term: Term,
        cut: CutId,
        values: &mut FxHashMap<Term, Term>,
    ) -> Term {
        if term == Term::NONE || self.predates(term, cut) {
            return term;
        }
        if let Some(&known) = values.get(&term) {
            return known;
        }
        let (node, width) = (self.node(term), self.width(term));
        let mut new = |arg| self.substitute(arg, cut, values);
        let node = match node {
            Node::Const(_) | Node::Var(_) | Node::Lane => return term,
            Node::Unary(op, a) => Node::Unary(op, new(a)),
            Node::Binary(op, a, b) => Node::Binary(op, new(a), new(b)),
            Node::Select(c, a, b) => Node::Select(new(c), new(a), new(b)),
            Node::Merge(c, a, b) => Node::Merge(new(c), new(a), new(b)),
            Node::Extract(a, low) => Node::Extract(new(a), low),
            Node::Concat(high, low) => Node::Concat(new(high), new(low)),
            Node::SignExtend(a) => Node::SignExtend(new(a)),
            Node::Apply(id, args) => Node::Apply(id, args.map(new)),
            Node::Bit(mask) => Node::Bit(new(mask)),
            Node::Ballot(bit) => Node::Ballot(new(bit)),
            Node::ForAll(bit) => Node::ForAll(new(bit)),
            Node::At(value, lane) => Node::At(new(value), new(lane)),
            Node::FirstLane(mask) => Node::FirstLane(new(mask)),
        };
        let rebuilt = match node {
            Node::Bit(mask) if self.width(mask) < self.wave => {
                let (high, low) = (
                    self.lane_bit(mask, Half::High),
                    self.lane_bit(mask, Half::Low),
                );
                let in_high = self.in_half(Half::High);
                self.select(in_high, high, low)
            }
            Node::Bit(mask) => self.lane_bit(mask, Half::Both),
            Node::ForAll(bit) => {
                let clear = self.unary(UnaryOp::Not, bit);
                let some = self.any_lane(clear);
                self.not(some)
            }
            _ => self.build(node, width),
        };
        values.insert(term, rebuilt);
        rebuilt
    }
}
