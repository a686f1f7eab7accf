//! Rules on bit-vectors, and the known zeros that some of them need.

use super::demanded::REACH;
use super::{Node, Rule, Term, Terms, Var};
use crate::semantics::BinaryOp::{
    self, AShr, Add, And, Eq, LShr, Mul, Or, SLt, Shl, Sub, ULt, Xor,
};
use crate::semantics::{Domain, UnaryOp, Width, ones};

type Rewritten = Option<(Rule, Term)>;

/// The bits below the `count`th.
fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

impl Terms {
    /// No value of the term is greater.
    fn greatest(&self, term: Term) -> u64 {
        !self.known_zeros(term)
    }

    fn sum_fits(&self, a: Term, b: u64) -> Option<u64> {
        self.greatest(a)
            .checked_add(b)
            .filter(|&sum| sum <= ones(self.width(a)))
    }

    pub(super) fn zeros_of(&self, node: Node, width: Width) -> u64 {
        let zeros = |term| self.known_zeros(term);
        let amount = |term| {
            self.as_const(term)
                .filter(|&amount| amount < u64::from(width))
                .map(|amount| amount as u32)
        };
        match node {
            Node::Const(bits) => !bits,
            Node::Lane | Node::FirstLane(_) => !u64::from(self.wave - 1),
            Node::Binary(And, a, b) => zeros(a) | zeros(b),
            Node::Binary(Or | Xor, a, b) | Node::Select(_, a, b) | Node::Merge(_, a, b) => {
                zeros(a) & zeros(b)
            }
            Node::Binary(Add, a, b) => {
                let high = self
                    .sum_fits(a, self.greatest(b))
                    .map_or(0, |sum| !low_bits(64 - sum.leading_zeros()));
                high | low_bits((zeros(a) & zeros(b)).trailing_ones())
            }
            Node::Binary(Shl, a, b) => amount(b).map_or(0, |amount| !(!zeros(a) << amount)),
            Node::Binary(LShr, a, b) => amount(b).map_or(0, |amount| !(!zeros(a) >> amount)),
            Node::Extract(a, low) => !(!zeros(a) >> low),
            Node::Concat(high, low) => !(!zeros(high) << self.width(low) | !zeros(low)),
            Node::At(value, _) => zeros(value),
            _ => 0,
        }
    }

    /// The term as `op` of something and a constant.
    fn split_const(&self, op: BinaryOp, term: Term) -> Option<(Term, u64)> {
        match self.node(term) {
            Node::Binary(found, a, b) if found == op => Some((a, self.as_const(b)?)),
            _ => None,
        }
    }

    /// The term as a base plus a constant. A constant has no base.
    pub(crate) fn base_and_offset(&self, term: Term) -> (Option<Term>, u64) {
        match (self.as_const(term), self.split_const(Add, term)) {
            (Some(bits), _) => (None, bits),
            (_, Some((base, offset))) => (Some(base), offset),
            _ => (Some(term), 0),
        }
    }

    fn select_of_constants(&self, term: Term) -> Option<(Term, u64, u64)> {
        let Node::Select(condition, then, otherwise) = self.node(term) else {
            return None;
        };
        Some((condition, self.as_const(then)?, self.as_const(otherwise)?))
    }

    pub(crate) fn negated(&self, term: Term) -> Option<Term> {
        match self.node(term) {
            Node::Unary(UnaryOp::Not, inner) => Some(inner),
            _ => None,
        }
    }

    pub(super) fn rewrite_unary(&mut self, op: UnaryOp, a: Term) -> Rewritten {
        match op {
            UnaryOp::Not => self.negated(a).map(|inner| (Rule::DoubleNot, inner)),
            UnaryOp::Reverse => {
                let (reversed, amount) = self.split_const(Shl, a)?;
                let Node::Unary(UnaryOp::Reverse, inner) = self.node(reversed) else {
                    return None;
                };
                Some((Rule::ReversedShift, self.with_const(LShr, inner, amount)))
            }
            UnaryOp::CountOnes | UnaryOp::LeadingZeros => None,
        }
    }

    /// The term as a sum of anything and an even number.
    fn split_even(&self, term: Term) -> Option<(Term, Term)> {
        let Node::Binary(Add, a, b) = self.node(term) else {
            return None;
        };
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(_, even)| self.known_zeros(even) & 1 == 1)
    }

    pub(super) fn out_of_order(&self, a: Term, b: Term) -> bool {
        (self.as_const(a).is_some(), a) > (self.as_const(b).is_some(), b)
    }

    pub(super) fn rewrite_binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Rewritten {
        let width = self.width(a);
        if op.commutes() && self.out_of_order(a, b) {
            return Some((Rule::OperandOrder, self.binary(op, b, a)));
        }
        if let Some(bits) = self.as_const(b) {
            return self.rewrite_with_const(op, a, bits);
        }
        if a == b {
            let same = match op {
                And | Or => a,
                Sub | Xor => self.constant(width, 0),
                Eq => Term::TRUE,
                ULt | SLt => Term::FALSE,
                Add | Mul | Shl | LShr | AShr => return None,
            };
            return Some((Rule::SameOperands, same));
        }
        match op {
            And | Or | Xor if self.negated(b) == Some(a) => Some((
                Rule::Complements,
                self.constant(width, if op == And { 0 } else { u64::MAX }),
            )),
            Shl | LShr | AShr if self.as_const(a) == Some(0) => Some((Rule::Absorbing, a)),
            Add | Sub => {
                let ((Some(x), i), (Some(y), j)) =
                    (self.base_and_offset(a), self.base_and_offset(b))
                else {
                    return None;
                };
                (i != 0 || j != 0).then(|| {
                    let sum = self.binary(op, x, y);
                    (
                        Rule::GatherOffset,
                        self.with_const(Add, sum, op.eval(width, i, j)),
                    )
                })
            }
            _ => None,
        }
    }

    fn rewrite_with_const(&mut self, op: BinaryOp, a: Term, bits: u64) -> Rewritten {
        let width = self.width(a);
        let possible = self.greatest(a);
        if op == And && width >= 16 && bits == ones(width / 2) && possible & !bits != 0 {
            let half = self.extract(a, 0, width / 2);
            return Some((Rule::MaskOfHalf, self.zero_extend(half, width)));
        }
        let seen = match op {
            And if possible & !bits != 0 => bits,
            Shl if bits < width.into() => ones(width) >> bits,
            LShr if bits < width.into() => u64::MAX << bits,
            _ => u64::MAX,
        };
        if let Some(fewer) = self.fewer_pieces(a, seen) {
            return Some((Rule::Demanded, self.with_const(op, fewer, bits)));
        }
        Some(match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if bits == 0 => (Rule::Identity, a),
            And if possible & !bits == 0 => (Rule::Identity, a),
            And if possible & bits == 0 => (Rule::Absorbing, self.constant(width, 0)),
            Mul if bits == 0 => (Rule::Absorbing, self.constant(width, 0)),
            Or if possible & !bits == 0 => (Rule::Absorbing, self.constant(width, bits)),
            Shl | LShr if bits >= u64::from(width) => (Rule::Absorbing, self.constant(width, 0)),
            Xor if bits == ones(width) => (Rule::XorWithOnes, self.not(a)),
            Sub => (
                Rule::SubtractConstant,
                self.with_const(Add, a, bits.wrapping_neg()),
            ),
            Add => {
                let (base, offset) = self.split_const(Add, a)?;
                (
                    Rule::GatherOffset,
                    self.with_const(Add, base, offset.wrapping_add(bits)),
                )
            }
            Mul if bits.is_power_of_two() => (
                Rule::MultiplyByPowerOfTwo,
                self.with_const(Shl, a, bits.trailing_zeros().into()),
            ),
            And if possible & !bits == 1 && self.split_even(a).is_some() => {
                let (rest, even) = self.split_even(a)?;
                let rest = self.with_const(And, rest, !1);
                (Rule::ClearLowBitOfSum, self.binary(Add, rest, even))
            }
            And => match self.split_const(And, a) {
                Some((inner, mask)) => (Rule::TrimMask, self.with_const(And, inner, mask & bits)),
                None if bits & !possible != 0 => {
                    (Rule::TrimMask, self.with_const(And, a, bits & possible))
                }
                None => return None,
            },
            Or if possible & bits == 0 => (Rule::OrIntoZeros, self.with_const(Add, a, bits)),
            Shl | LShr => return self.rewrite_shift(op, a, bits),
            Eq if bits & !possible != 0 => (Rule::CompareKnown, Term::FALSE),
            ULt if possible < bits => (Rule::CompareKnown, Term::TRUE),
            ULt if bits == 0 => (Rule::CompareKnown, Term::FALSE),
            Eq if self.select_of_constants(a).is_some() => {
                let (condition, then, otherwise) = self.select_of_constants(a)?;
                let [then, otherwise] =
                    [then, otherwise].map(|arm| self.constant(1, (arm == bits).into()));
                (Rule::CompareSelect, self.select(condition, then, otherwise))
            }
            Eq if possible == 1 => {
                let bit = self.extract(a, 0, 1);
                (
                    Rule::CompareBit,
                    if bits == 1 { bit } else { self.not(bit) },
                )
            }
            Eq if bits == 0 && self.as_var(a) == Some(Var::EntryExec) => {
                (Rule::EntryExecNotZero, Term::FALSE)
            }
            _ => return None,
        })
    }

    /// These bring a wave's scratch offset, shifted down to a lane's, to the form of a frame address.
    fn rewrite_shift(&mut self, op: BinaryOp, a: Term, amount: u64) -> Rewritten {
        let width = self.width(a);
        let (back, lost) = match op {
            Shl => (LShr, low_bits(amount as u32)),
            _ => (Shl, ones(width) & !(ones(width) >> amount)),
        };
        if let Some((inner, first)) = self.split_const(back, a)
            && first == amount
            && self.greatest(inner) & lost == 0
        {
            return Some((Rule::ShiftBack, inner));
        }
        let (inner_op, inner, bits) = match (self.split_const(Add, a), self.split_const(And, a)) {
            (Some((inner, bits)), _) => {
                let exact = || {
                    self.greatest(inner) & low_bits(amount as u32) == 0
                        && self.sum_fits(inner, bits).is_some()
                };
                (op == Shl || exact()).then_some((Add, inner, bits))?
            }
            (_, Some((inner, bits))) if op == LShr => (And, inner, bits),
            _ => return None,
        };
        let shifted = self.with_const(op, inner, amount);
        Some((
            Rule::ShiftInward,
            self.with_const(inner_op, shifted, op.eval(width, bits, amount)),
        ))
    }

    pub(super) fn rewrite_select(&mut self, condition: Term, a: Term, b: Term) -> Rewritten {
        if let Some(bit) = self.as_const(condition) {
            return Some((Rule::SelectKnown, if bit == 1 { a } else { b }));
        }
        if a == b {
            return Some((Rule::SelectSame, a));
        }
        if let Some(inner) = self.negated(condition) {
            return Some((Rule::SelectOnNot, self.select(inner, b, a)));
        }
        let logic = match (a, b) {
            (Term::TRUE, _) => self.or(condition, b),
            (_, Term::FALSE) => self.and(condition, a),
            (Term::FALSE, _) => {
                let inverse = self.not(condition);
                self.and(inverse, b)
            }
            (_, Term::TRUE) => {
                let inverse = self.not(condition);
                self.or(inverse, a)
            }
            _ => return None,
        };
        Some((Rule::SelectOfBits, logic))
    }

    pub(super) fn rewrite_extract(&mut self, a: Term, low: Width, width: Width) -> Rewritten {
        if self.greatest(a) >> low & ones(width) == 0 {
            return Some((Rule::ExtractKnownZeros, self.constant(width, 0)));
        }
        if let (0, 1, Some((rest, _))) = (low, width, self.split_even(a)) {
            return Some((Rule::LowBitOfSum, self.extract(rest, 0, 1)));
        }
        let is_vector_half = self.width(a) == 64 && width == 32 && self.is_varying(a);
        Some(match self.node(a) {
            Node::Extract(inner, first) => (
                Rule::ExtractOfExtract,
                self.extract(inner, first + low, width),
            ),
            Node::Concat(upper, lower) => {
                let seam = self.width(lower);
                let piece = if low >= seam {
                    self.extract(upper, low - seam, width)
                } else if low + width <= seam {
                    self.extract(lower, low, width)
                } else {
                    let (upper, lower) = (
                        self.extract(upper, 0, low + width - seam),
                        self.extract(lower, low, seam - low),
                    );
                    self.concat(upper, lower)
                };
                (Rule::ExtractOfConcat, piece)
            }
            Node::SignExtend(inner) => {
                let low = low.min(self.width(inner) - 1);
                let kept = self.extract(inner, low, width.min(self.width(inner) - low));
                (Rule::ExtractOfSignExtend, self.sign_extend(kept, width))
            }
            // A chain of lane writes is long, and is only ever read a lane at a time.
            Node::Merge(lanes, new, old) if !self.entry(a).lane_written => {
                let (new, old) = (self.extract(new, low, width), self.extract(old, low, width));
                (Rule::ExtractOfMerge, self.merge(lanes, new, old))
            }
            Node::Binary(op @ (And | Or | Xor), x, y) if is_vector_half => {
                let (x, y) = (self.extract(x, low, width), self.extract(y, low, width));
                (Rule::ExtractOfLogic, self.binary(op, x, y))
            }
            Node::Unary(UnaryOp::Not, x) if is_vector_half => {
                let x = self.extract(x, low, width);
                (Rule::ExtractOfLogic, self.not(x))
            }
            Node::Select(condition, x, y) if is_vector_half => {
                let (x, y) = (self.extract(x, low, width), self.extract(y, low, width));
                (Rule::ExtractOfLogic, self.select(condition, x, y))
            }
            Node::Binary(LShr | AShr, inner, amount)
                if self.width(a) <= 32
                    && self
                        .as_const(amount)
                        .is_some_and(|amount| amount <= (self.width(a) - low - width).into()) =>
            {
                let low = low + self.as_const(amount)? as Width;
                (Rule::ExtractOfShift, self.extract(inner, low, width))
            }
            Node::Binary(And, inner, mask)
                if (low, width) == (0, 16) && self.as_const(mask) == Some(0xff) =>
            {
                let byte = self.extract(inner, 0, 8);
                (Rule::MaskOfHalf, self.zero_extend(byte, width))
            }
            Node::Binary(LShr, inner, amount)
                if self.width(a) <= 32 && self.as_const(amount).is_some() =>
            {
                let low = low + self.as_const(amount)? as Width;
                let rest = self.extract(inner, low, self.width(a) - low);
                (Rule::ExtractOfShift, self.zero_extend(rest, width))
            }
            _ => {
                let fewer = self.fewer_pieces(a, ones(width) << low)?;
                (Rule::Demanded, self.extract(fewer, low, width))
            }
        })
    }

    /// The bit of which the term is copies.
    pub(crate) fn splat_of(&self, term: Term) -> Option<Term> {
        match self.node(term) {
            _ if self.width(term) == 1 => Some(term),
            Node::Const(0) => Some(Term::FALSE),
            Node::Const(bits) if bits == ones(self.width(term)) => Some(Term::TRUE),
            Node::SignExtend(bit) if self.width(bit) == 1 => Some(bit),
            _ => None,
        }
    }

    pub(super) fn rewrite_concat(&mut self, high: Term, low: Term) -> Rewritten {
        let (seam, width) = (self.width(low), self.width(high) + self.width(low));
        // Either piece may have lost what it does not see of the whole.
        for piece in [high, low] {
            if let Node::Extract(whole, _) = self.node(piece)
                && self.width(whole) == width
                && self.entry(whole).distance_to_concat <= REACH
                && (
                    self.extract(whole, seam, width - seam),
                    self.extract(whole, 0, seam),
                ) == (high, low)
            {
                return Some((Rule::ConcatOfExtracts, whole));
            }
        }
        Some(match (self.node(high), self.node(low)) {
            (Node::Extract(a, upper), Node::Extract(b, lower))
                if a == b && upper == lower + self.width(low) =>
            {
                (Rule::ConcatOfExtracts, self.extract(a, lower, width))
            }
            (Node::Const(0), Node::Extract(whole, at))
                if width <= 32
                    && self.width(whole) == width
                    && self.greatest(whole) >> (at + seam) == 0 =>
            {
                (
                    Rule::ExtendTopField,
                    self.with_const(LShr, whole, at.into()),
                )
            }
            (Node::SignExtend(a), Node::SignExtend(b)) if a == b && self.width(a) == 1 => {
                (Rule::ConcatOfSignExtends, self.sign_extend(a, width))
            }
            (Node::Merge(lanes, new_high, old_high), Node::Merge(same, new_low, old_low))
                if lanes == same && width <= 32 =>
            {
                let (new, old) = (
                    self.concat(new_high, new_low),
                    self.concat(old_high, old_low),
                );
                (Rule::ConcatOfMerges, self.merge(lanes, new, old))
            }
            _ => return None,
        })
    }

    pub(super) fn rewrite_sign_extend(&mut self, a: Term, width: Width) -> Rewritten {
        let Node::SignExtend(inner) = self.node(a) else {
            return None;
        };
        Some((Rule::ExtendTwice, self.sign_extend(inner, width)))
    }
}
