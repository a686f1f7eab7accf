//! Drops the pieces of a term that its reader does not see.
//!
//! A register that is half undefined holds one thing there in the input and another in the output. Once the half that
//! no result depends on is gone, both results are one term again.

use super::{Node, Term, Terms};
use crate::semantics::BinaryOp::{Add, And, LShr, Mul, Or, Shl, Sub, Xor};
use crate::semantics::{Domain, UnaryOp, ones};

/// How many operations may lie between a reader and the concatenation that it sees part of.
pub(super) const REACH: u8 = 6;

impl Terms {
    /// The number of operations that pass bits on between this node and a concatenation, or more than [`REACH`].
    pub(super) fn distance_to_concat(&self, node: Node) -> u8 {
        let of = |term| self.entry(term).distance_to_concat.saturating_add(1);
        match node {
            Node::Concat(..) => 0,
            Node::Unary(UnaryOp::Not, a) | Node::Binary(Shl | LShr, a, _) => of(a),
            Node::Binary(Add | Sub | Mul | And | Or | Xor, a, b) | Node::Select(_, a, b) => {
                of(a).min(of(b))
            }
            _ => u8::MAX,
        }
    }

    /// Another term with the same bits of `mask`, if one has fewer pieces.
    pub(super) fn fewer_pieces(&mut self, term: Term, mask: u64) -> Option<Term> {
        // The halves of a lane mask stay those of one term.
        let is_logic = matches!(
            self.node(term),
            Node::Unary(..) | Node::Binary(And | Or | Xor, ..) | Node::Select(..)
        );
        let is_mask = is_logic && self.width(term) == 64 && !self.is_varying(term);
        let reach = if is_mask { 0 } else { REACH };
        if self.entry(term).distance_to_concat > reach {
            return None;
        }
        let known = self.fewer.get(&(term, mask)).copied();
        let fewer = known.unwrap_or_else(|| self.demanded(term, mask, reach));
        self.fewer.insert((term, mask), fewer);
        Some(fewer).filter(|&fewer| fewer != term)
    }

    fn demanded(&mut self, term: Term, mask: u64, reach: u8) -> Term {
        let width = self.width(term);
        let mask = mask & ones(width);
        if self.entry(term).distance_to_concat > reach || mask == ones(width) || mask == 0 {
            return term;
        }
        let (node, below) = (self.node(term), u64::MAX >> mask.leading_zeros());
        let amount = |amount| {
            self.as_const(amount)
                .filter(|&amount| amount < width.into())
        };
        let masks = match node {
            Node::Concat(high, low) => {
                return self.demanded_pieces(high, low, mask).unwrap_or(term);
            }
            Node::Binary(Add | Sub | Mul, ..) => [below; 2],
            Node::Binary(Shl, _, b) => [amount(b).map_or(below, |amount| mask >> amount), u64::MAX],
            Node::Binary(LShr, _, b) => [
                amount(b).map_or(u64::MAX, |amount| mask << amount),
                u64::MAX,
            ],
            _ => [mask; 2],
        };
        let mut fewer = |arg, index: usize| self.demanded(arg, masks[index], reach - 1);
        let new = match node {
            Node::Unary(op, a) => Node::Unary(op, fewer(a, 0)),
            Node::Binary(op, a, b) => Node::Binary(op, fewer(a, 0), fewer(b, 1)),
            Node::Select(c, a, b) => Node::Select(c, fewer(a, 0), fewer(b, 1)),
            _ => node,
        };
        if new == node {
            term
        } else {
            self.build(new, width)
        }
    }

    /// A piece of some term goes back to that term, and any other gets zeros beside it.
    fn demanded_pieces(&mut self, high: Term, low: Term, mask: u64) -> Option<Term> {
        let (seam, width) = (self.width(low), self.width(low) + self.width(high));
        let (kept, at) = match (mask >> seam, mask & ones(seam)) {
            (0, _) => (low, 0),
            (_, 0) => (high, seam),
            _ => return None,
        };
        Some(match self.node(kept) {
            Node::Extract(whole, first) if first == at && self.width(whole) == width => whole,
            _ if at == 0 => self.zero_extend(low, width),
            _ => {
                let zeros = self.constant(seam, 0);
                self.concat(high, zeros)
            }
        })
    }
}
