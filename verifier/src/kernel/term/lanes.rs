//! Terms about lanes: masks and their bits, masked writes, and reads of one lane.

use super::{Node, Rule, Term, Terms, Var};
use crate::semantics::BinaryOp::{And, Or, Xor};
use crate::semantics::{Domain, UnaryOp, ones};

type Rewritten = Option<(Rule, Term)>;

/// The lanes for which a bit of a mask is wanted. A dword of a 64-lane mask serves half of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Half {
    Both,
    Low,
    High,
}

impl Terms {
    /// `new` in the lanes where `lanes` is set, else `old`.
    pub(crate) fn merge(&mut self, lanes: Term, new: Term, old: Term) -> Term {
        self.build(Node::Merge(lanes, new, old), self.width(new))
    }

    pub(crate) fn ballot(&mut self, bit: Term) -> Term {
        self.build(Node::Ballot(bit), self.wave)
    }

    pub(crate) fn for_all(&mut self, bit: Term) -> Term {
        self.build(Node::ForAll(bit), 1)
    }

    /// Whether a bit is set in some lane. Bits that logic equates give one term.
    pub(crate) fn any_lane(&mut self, bit: Term) -> Term {
        let bit = self.canonical(bit);
        let clear = self.not(bit);
        let none = self.for_all(clear);
        self.not(none)
    }

    /// The bit that is clear in some lane, if the term says that of one.
    pub(crate) fn missed_by_some_lane(&self, term: Term) -> Option<Term> {
        match self.node(self.negated(term)?) {
            Node::ForAll(bit) => Some(bit),
            _ => None,
        }
    }

    pub(crate) fn at(&mut self, value: Term, lane: Term) -> Term {
        self.build(Node::At(value, lane), self.width(value))
    }

    pub(crate) fn first_lane(&mut self, mask: Term) -> Term {
        self.build(Node::FirstLane(mask), 32)
    }

    /// The bit that is set in exactly these lanes.
    pub(crate) fn in_lanes(&mut self, mask: u64) -> Term {
        match mask & ones(self.wave) {
            0 => Term::FALSE,
            mask if mask == ones(self.wave) => Term::TRUE,
            mask => {
                let mask = self.constant(self.wave, mask);
                self.intern(Node::Bit(mask), 1)
            }
        }
    }

    pub(crate) fn in_half(&mut self, half: Half) -> Term {
        self.in_lanes(match half {
            Half::Both => u64::MAX,
            Half::Low => ones(32),
            Half::High => !ones(32),
        })
    }

    /// The bit that is set in lane number `lane` alone.
    pub(crate) fn in_lane(&mut self, lane: Term) -> Term {
        match self.as_const(lane) {
            Some(lane) => self.in_lanes(1 << lane),
            None => self.eq(Term::LANE, lane),
        }
    }

    /// The lanes in which the bit is set, if they are fixed.
    pub(super) fn fixed_lanes(&self, bit: Term) -> Option<u64> {
        match self.node(bit) {
            Node::Bit(mask) if self.width(mask) == self.wave => self.as_const(mask),
            _ => None,
        }
    }

    pub(crate) fn only_lane(&self, bit: Term) -> Option<u32> {
        self.fixed_lanes(bit)
            .filter(|mask| mask.is_power_of_two())
            .map(u64::trailing_zeros)
    }

    /// The lanes that the merges in `value` write one at a time, or the one lane in which it is set.
    pub(crate) fn written_lanes(&self, value: Term) -> u64 {
        if !self.entry(value).lane_written {
            return self.only_lane(value).map_or(0, |lane| 1 << lane);
        }
        // Merges share their arms, and taking the youngest first visits each once.
        let (mut found, mut pending) = (0, std::collections::BTreeSet::from([value]));
        while let Some(mut term) = pending.pop_last() {
            while let Node::Merge(lanes, new, old) = self.node(term) {
                match self.only_lane(lanes) {
                    Some(lane) => (found, term) = (found | 1 << lane, old),
                    None => {
                        pending.extend(
                            [new, old]
                                .into_iter()
                                .filter(|&arm| self.entry(arm).lane_written),
                        );
                        break;
                    }
                }
            }
        }
        found
    }

    /// The value that was written last, in whichever lanes.
    pub(crate) fn newest(&self, mut value: Term) -> Term {
        while let Node::Merge(_, new, _) = self.node(value) {
            value = new;
        }
        value
    }

    /// This lane's bit of a uniform mask of 32 or 64 bits. Outside `half` the result means nothing.
    pub(crate) fn lane_bit(&mut self, mask: Term, half: Half) -> Term {
        if let Some(&bit) = self.lane_bits.get(&(mask, half)) {
            return bit;
        }
        let bit = match self.lane_bit_by_structure(mask, half) {
            Some(bit) if half == Half::Both => self.rewrote(Rule::LaneBit, Node::Bit(mask), bit),
            Some(bit) => bit,
            None => self.intern(Node::Bit(mask), 1),
        };
        self.lane_bits.insert((mask, half), bit);
        bit
    }

    fn lane_bit_by_structure(&mut self, mask: Term, half: Half) -> Option<Term> {
        let width = self.width(mask);
        Some(match self.node(mask) {
            Node::Const(bits) => self.in_lanes(if width == 32 { bits << 32 | bits } else { bits }),
            _ if !self.simplifies => return None,
            Node::Ballot(bit) => bit,
            Node::SignExtend(bit) if self.width(bit) == 1 => bit,
            Node::Unary(UnaryOp::Not, a) => {
                let a = self.lane_bit(a, half);
                self.not(a)
            }
            Node::Binary(op @ (And | Or | Xor), a, b) => {
                let (a, b) = (self.lane_bit(a, half), self.lane_bit(b, half));
                self.binary(op, a, b)
            }
            Node::Select(condition, a, b) | Node::Merge(condition, a, b) => {
                let (a, b) = (self.lane_bit(a, half), self.lane_bit(b, half));
                self.select(condition, a, b)
            }
            Node::Concat(high, low) if width == 64 && self.width(low) == 32 => {
                let (high, low) = (
                    self.lane_bit(high, Half::High),
                    self.lane_bit(low, Half::Low),
                );
                let in_high = self.in_half(Half::High);
                self.select(in_high, high, low)
            }
            Node::Extract(whole, low)
                if self.width(whole) == self.wave
                    && matches!((low, half), (0, Half::Low) | (32, Half::High)) =>
            {
                self.lane_bit(whole, Half::Both)
            }
            _ => return None,
        })
    }

    /// The oldest mask known to have the same lanes. EXEC is thus one term again after a branch has rejoined.
    pub(crate) fn canonical_mask(&mut self, mask: Term) -> Term {
        let bit = self.lane_bit(mask, Half::Both);
        let bit = self.canonical(bit);
        if let Some(set) = self.as_const(bit) {
            return self.constant(self.wave, set.wrapping_neg());
        }
        let known = *self.masks.entry(bit).or_insert(mask);
        if self.entry(known).scope > self.entry(mask).scope {
            self.masks.insert(bit, mask);
            return mask;
        }
        known
    }

    /// A term that equals `value` in the lanes where `lanes` is set, without the merges that those lanes decide.
    pub(crate) fn within(&mut self, lanes: Term, mut value: Term) -> Term {
        while self.entry(value).merged && self.simplifies {
            value = match self.node(value) {
                Node::Merge(condition, new, old) => match self.decides(lanes, condition) {
                    Some(true) => new,
                    Some(false) => old,
                    None => break,
                },
                Node::Concat(high, low) => {
                    let (high, low) = (self.within(lanes, high), self.within(lanes, low));
                    return self.concat(high, low);
                }
                _ => break,
            };
        }
        value
    }

    /// A bit that equals `bit` where `lanes` is set, without the conjuncts that those lanes imply.
    pub(crate) fn bit_within(&mut self, lanes: Term, bit: Term) -> Term {
        match self.node(bit) {
            Node::Binary(And, a, b) if lanes != Term::TRUE && self.implies(lanes, a) => {
                self.bit_within(lanes, b)
            }
            Node::Binary(And, a, b) if lanes != Term::TRUE && self.implies(lanes, b) => {
                self.bit_within(lanes, a)
            }
            _ => bit,
        }
    }

    /// As [`Terms::within`], and also in the arms of up to `depth` merges that the lanes do not decide.
    pub(crate) fn within_cases(&mut self, lanes: Term, value: Term, depth: u32) -> Term {
        let value = self.within(lanes, value);
        match self.node(value) {
            Node::Merge(condition, new, old)
                if depth > 0
                    && lanes != Term::TRUE
                    && self.simplifies
                    && !self.entry(value).lane_written =>
            {
                let inverse = self.not(condition);
                let [new, old] = [(condition, new), (inverse, old)].map(|(case, arm)| {
                    match self.entry(arm).merged {
                        true => {
                            let lanes = self.both(lanes, case);
                            self.within_cases(lanes, arm, depth - 1)
                        }
                        false => arm,
                    }
                });
                self.merge(condition, new, old)
            }
            _ => value,
        }
    }

    pub(super) fn rewrite_merge(&mut self, lanes: Term, new: Term, old: Term) -> Rewritten {
        if lanes == Term::TRUE || new == old {
            return Some((Rule::MergeKnown, new));
        }
        if lanes == Term::FALSE {
            return Some((Rule::MergeKnown, old));
        }
        let inner = self.within(lanes, new);
        let outer = if self.entry(old).merged {
            let others = match self.fixed_lanes(lanes) {
                Some(mask) => self.in_lanes(!mask),
                None => self.not(lanes),
            };
            self.within(others, old)
        } else {
            old
        };
        ((inner, outer) != (new, old)).then(|| (Rule::MergeNested, self.merge(lanes, inner, outer)))
    }

    pub(super) fn rewrite_ballot(&mut self, bit: Term) -> Rewritten {
        match self.node(bit) {
            _ if !self.is_varying(bit) => {
                Some((Rule::BallotUniform, self.sign_extend(bit, self.wave)))
            }
            Node::Bit(mask) if self.width(mask) == self.wave => Some((Rule::BallotOfBit, mask)),
            _ => None,
        }
    }

    pub(super) fn rewrite_for_all(&mut self, bit: Term) -> Rewritten {
        match self.node(bit) {
            _ if !self.is_varying(bit) => Some((Rule::ForAllUniform, bit)),
            Node::Unary(UnaryOp::Not, active) if matches!(self.node(active), Node::Bit(mask) if self.as_var(mask) == Some(Var::EntryExec)) => {
                Some((Rule::EntryExecNotZero, Term::FALSE))
            }
            Node::Binary(And, a, b) => {
                if let Some(&known) = self.lane_values.get(&(bit, Term::NONE)) {
                    return Some((Rule::ForAllOfAnd, known));
                }
                let (a, b) = (self.for_all(a), self.for_all(b));
                let both = self.and(a, b);
                self.lane_values.insert((bit, Term::NONE), both);
                Some((Rule::ForAllOfAnd, both))
            }
            _ => None,
        }
    }

    pub(super) fn rewrite_at(&mut self, value: Term, lane: Term) -> Rewritten {
        if !self.is_varying(value) {
            return Some((Rule::AtUniform, value));
        }
        if value == Term::LANE {
            return Some((Rule::AtOfLane, lane));
        }
        if let Node::FirstLane(mask) = self.node(lane)
            && self.width(value) == 1
        {
            let bit = self.lane_bit(mask, Half::Both);
            if let Some(set) = self.decides(bit, value) {
                let some = self.any_lane(bit);
                if self.implies(value, bit) && set {
                    return Some((Rule::AtFirstLane, some));
                }
                let (fallback, set) = (self.at(value, Term::ZERO), self.constant(1, set.into()));
                return Some((Rule::AtFirstLaneWithin, self.select(some, set, fallback)));
            }
        }
        if let Some(number) = self.as_const(lane) {
            if let Node::Bit(mask) = self.node(value) {
                return Some((
                    Rule::AtOfBit,
                    self.extract(mask, number as u8 % self.width(mask), 1),
                ));
            }
            // A VGPR that holds spills is a long chain of these.
            let mut rest = value;
            while let Node::Merge(lanes, new, old) = self.node(rest)
                && let Some(mask) = self.fixed_lanes(lanes)
            {
                rest = if mask >> number & 1 == 1 { new } else { old };
            }
            if rest != value {
                return Some((Rule::AtInward, self.at(rest, lane)));
            }
        }
        self.at_inward(value, lane)
            .map(|term| (Rule::AtInward, term))
    }

    fn at_inward(&mut self, value: Term, lane: Term) -> Option<Term> {
        if let Some(&known) = self.lane_values.get(&(value, lane)) {
            return Some(known);
        }
        let (node, width) = (self.node(value), self.width(value));
        let node = match node {
            Node::Merge(c, a, b) => {
                Node::Select(self.at(c, lane), self.at(a, lane), self.at(b, lane))
            }
            Node::Concat(high, low) => Node::Concat(self.at(high, lane), self.at(low, lane)),
            Node::Extract(a, low) => Node::Extract(self.at(a, lane), low),
            Node::SignExtend(a) => Node::SignExtend(self.at(a, lane)),
            _ if width != 1 => return None,
            Node::Select(c, a, b) => {
                Node::Select(self.at(c, lane), self.at(a, lane), self.at(b, lane))
            }
            Node::Unary(op, a) => Node::Unary(op, self.at(a, lane)),
            Node::Binary(op @ (And | Or | Xor), a, b) => {
                Node::Binary(op, self.at(a, lane), self.at(b, lane))
            }
            _ => return None,
        };
        let term = self.build(node, width);
        self.lane_values.insert((value, lane), term);
        Some(term)
    }
}
