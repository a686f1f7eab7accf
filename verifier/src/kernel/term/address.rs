//! Finds the constant in a 64-bit address that was added half by half.

use super::{Node, Term, Terms};
use crate::semantics::BinaryOp::{Add, ULt};
use crate::semantics::Domain;

impl Terms {
    /// The same value as a base plus a constant, with as much as possible in the constant.
    pub(crate) fn as_sum(&mut self, address: Term) -> Term {
        let (Some(base), offset) = self.base_and_offset(address) else {
            return address;
        };
        let Node::Concat(high, low) = self.node(base) else {
            return address;
        };
        if !self.simplifies || self.width(base) != 64 || self.width(low) != 32 {
            return address;
        }
        let (rest, upper) = self.base_and_offset(high);
        let rest = rest.unwrap_or(Term::ZERO);
        let splits = match self.node(rest) {
            Node::Binary(Add, a, b) => [(a, b), (b, a)],
            _ => [(Term::ZERO, rest); 2],
        };
        let carried = splits
            .into_iter()
            .find_map(|(high, carry)| Some((high, self.carry_into(carry, low)?)));
        let (inner, lower) = match carried {
            Some((high, (low, lower))) => {
                let inner = self.concat(high, low);
                (self.as_sum(inner), lower)
            }
            None => (self.concat(rest, low), 0),
        };
        self.with_const(Add, inner, offset.wrapping_add(upper << 32 | lower))
    }

    /// If `carry` is that of adding a constant to something, which gives `sum`: those two.
    fn carry_into(&self, carry: Term, sum: Term) -> Option<(Term, u64)> {
        let Node::Concat(zeros, bit) = self.node(carry) else {
            return None;
        };
        let Node::Binary(ULt, result, addend) = self.node(bit) else {
            return None;
        };
        let ((base, total), (same, part)) =
            (self.base_and_offset(sum), self.base_and_offset(addend));
        (self.as_const(zeros) == Some(0) && result == sum && base == same)
            .then_some((addend, total.wrapping_sub(part) & 0xffff_ffff))
    }
}
