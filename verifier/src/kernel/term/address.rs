//! Addresses as sums: the constant in one that was added half by half, and the distance between two.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{Node, Term, Terms};
use crate::semantics::BinaryOp::{Add, Or, ULt};
use crate::semantics::{Domain, signed};

/// The most terms of one sum that are told apart.
const ADDENDS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Addend {
    term: Term,
    /// Otherwise the term is an OR, and this is what its smaller operand adds to the other.
    is_whole: bool,
    most: u64,
}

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

    /// Bounds on `to - from`, which are well within the range of their width.
    pub(crate) fn distance(&self, from: Term, to: Term) -> Option<RangeInclusive<i128>> {
        let plain = self.bounds([from, to], false);
        if plain
            .as_ref()
            .is_some_and(|range| range.start() == range.end())
        {
            return plain;
        }
        let both = plain.into_iter().chain(self.bounds([from, to], true));
        both.min_by_key(|range| range.end() - range.start())
    }

    fn bounds(&self, [from, to]: [Term; 2], splits_or: bool) -> Option<RangeInclusive<i128>> {
        let [(mut ours, first), (mut theirs, second)] =
            [from, to].map(|sum| self.addends(sum, splits_or));
        ours.retain(|term| {
            let same = theirs.iter().position(|other| other == term);
            same.map(|at| theirs.swap_remove(at)).is_none()
        });
        let most =
            |terms: &[Addend]| -> i128 { terms.iter().map(|each| i128::from(each.most)).sum() };
        let width = self.width(from);
        let middle = i128::from(signed(second.wrapping_sub(first), width));
        let (least, most) = (middle - most(&ours), middle + most(&theirs));
        (width == self.width(to) && most.max(-least) < 1 << (width - 2)).then_some(least..=most)
    }

    fn addends(&self, sum: Term, splits_or: bool) -> (SmallVec<[Addend; ADDENDS]>, u64) {
        let whole = |term| Addend {
            term,
            is_whole: true,
            most: !self.known_zeros(term),
        };
        let (mut terms, mut constant, mut next) = (SmallVec::from_slice(&[whole(sum)]), 0u64, 0);
        while let Some(&Addend { term, is_whole, .. }) = terms.get(next) {
            match self.node(term) {
                Node::Const(bits) => {
                    constant = constant.wrapping_add(bits);
                    terms.remove(next);
                }
                Node::Binary(Add, a, b) if terms.len() < ADDENDS => {
                    terms[next] = whole(a);
                    terms.push(whole(b));
                }
                Node::Binary(Or, a, b) if splits_or && is_whole && terms.len() < ADDENDS => {
                    let mut both = [a, b].map(whole);
                    both.sort_by_key(|each| each.most);
                    terms[next] = both[1];
                    terms.push(Addend {
                        term,
                        is_whole: false,
                        most: both[0].most,
                    });
                }
                _ => next += 1,
            }
        }
        (terms, constant)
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
