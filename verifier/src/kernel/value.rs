//! Values with their definedness.

use super::term::{Half, Node, Term, Terms};
use crate::semantics::{BinaryOp, Domain, Width, ones};

/// How many merges that the lanes do not decide a view looks through.
const NESTED_MERGES: u32 = 3;

/// Up to 64 bits. Where they are undefined, `bits` is whatever makes terms agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) bits: Term,
    /// One bit for the whole value, or a mask as wide as the value.
    pub(crate) defined: Term,
}

impl Value {
    pub(crate) const UNDEFINED: Self = Self {
        bits: Term::ZERO,
        defined: Term::FALSE,
    };

    pub(crate) fn defined(bits: Term) -> Self {
        Self {
            bits,
            defined: Term::TRUE,
        }
    }

    pub(crate) fn is_undefined(self) -> bool {
        self.defined == Term::FALSE
    }
}

impl Terms {
    pub(crate) fn undefined(&mut self, width: Width) -> Value {
        Value {
            bits: self.constant(width, 0),
            defined: Term::FALSE,
        }
    }

    pub(crate) fn is_uniform(&self, value: Value) -> bool {
        !self.is_varying(value.bits) && !self.is_varying(value.defined)
    }

    /// Definedness as one bit, if it is the same for all bits.
    pub(crate) fn narrow(&self, defined: Term) -> Term {
        self.splat_of(defined).unwrap_or(defined)
    }

    /// Definedness as a mask.
    pub(crate) fn widen(&mut self, defined: Term, width: Width) -> Term {
        self.sign_extend(defined, width)
    }

    /// The definedness of a dword's low and high unit, if each has one bit for it.
    pub(crate) fn by_units(&mut self, defined: Term) -> Option<[Term; 2]> {
        match self.width(defined) {
            1 => Some([defined; 2]),
            32 if matches!(self.node(defined), Node::Const(_) | Node::Concat(..)) => {
                let (low, high) = (self.extract(defined, 0, 16), self.extract(defined, 16, 16));
                Some([self.splat_of(low)?, self.splat_of(high)?])
            }
            _ => None,
        }
    }

    pub(crate) fn of_units(&mut self, [low, high]: [Term; 2]) -> Term {
        if low == high {
            return low;
        }
        let (low, high) = (self.widen(low, 16), self.widen(high, 16));
        self.concat(high, low)
    }

    pub(crate) fn slice(&mut self, value: Value, low: Width, width: Width) -> Value {
        let defined = match self.width(value.defined) {
            1 => value.defined,
            _ => {
                let mask = self.extract(value.defined, low, width);
                self.narrow(mask)
            }
        };
        Value {
            bits: self.extract(value.bits, low, width),
            defined,
        }
    }

    pub(crate) fn splice(&mut self, high: Value, low: Value) -> Value {
        let defined = if high.defined == low.defined && self.width(low.defined) == 1 {
            low.defined
        } else {
            let upper = self.widen(high.defined, self.width(high.bits));
            let lower = self.widen(low.defined, self.width(low.bits));
            let mask = self.concat(upper, lower);
            self.narrow(mask)
        };
        Value {
            bits: self.concat(high.bits, low.bits),
            defined,
        }
    }

    /// Whether every bit is defined.
    pub(crate) fn wholly(&mut self, defined: Term) -> Term {
        let defined = self.narrow(defined);
        match (self.width(defined), self.node(defined)) {
            (1, _) => defined,
            (_, Node::Const(_)) => Term::FALSE,
            (_, Node::Concat(high, low)) => {
                let (high, low) = (self.wholly(high), self.wholly(low));
                self.both(high, low)
            }
            (_, Node::Merge(condition, set, clear))
                if [set, clear].iter().any(|&arm| self.as_const(arm).is_some()) =>
            {
                let (set, clear) = (self.wholly(set), self.wholly(clear));
                self.choose_defined(condition, set, clear, 1)
            }
            // The lanes must reach every bit.
            (width @ (32 | 64), _) if width <= self.wave() && !self.is_varying(defined) => {
                let half = self.half_of(defined);
                let (bit, lanes) = (self.lane_bit(defined, half), self.in_half(half));
                let bit = self.select(lanes, bit, Term::TRUE);
                let bit = self.canonical(bit);
                self.for_all(bit)
            }
            (width, _) => self.with_const(BinaryOp::Eq, defined, ones(width)),
        }
    }

    /// The half of the wave that a dword is best read in: that of the wider mask it comes from.
    pub(crate) fn half_of(&self, mask: Term) -> Half {
        match self.node(mask) {
            Node::Extract(_, 0) if self.wave() == 64 => Half::Low,
            Node::Extract(_, 32) if self.wave() == 64 => Half::High,
            _ => Half::Both,
        }
    }

    /// The conjunction of two bits, in canonical form.
    pub(crate) fn both(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::TRUE, other) | (other, Term::TRUE) => other,
            _ if a == b => a,
            _ => {
                let both = self.and(a, b);
                self.canonical(both)
            }
        }
    }

    /// Combines the definedness of two values of `width` bits: by `bit` where each unit has one bit
    /// for it, and by `mask` otherwise.
    pub(crate) fn combine(
        &mut self,
        [a, b]: [Term; 2],
        width: Width,
        mut bit: impl FnMut(&mut Self, Term, Term) -> Term,
        mask: impl FnOnce(&mut Self, Term, Term) -> Term,
    ) -> Term {
        if self.width(a) == 1 && self.width(b) == 1 {
            return bit(self, a, b);
        }
        if let (32, Some(a), Some(b)) = (width, self.by_units(a), self.by_units(b)) {
            let units = [bit(self, a[0], b[0]), bit(self, a[1], b[1])];
            return self.of_units(units);
        }
        let (a, b) = (self.widen(a, width), self.widen(b, width));
        let combined = mask(self, a, b);
        match self.node(combined) {
            Node::Merge(lanes, set, clear)
                if [set, clear].iter().all(|&arm| self.splat_of(arm).is_some()) =>
            {
                self.choose_defined(lanes, self.narrow(set), self.narrow(clear), width)
            }
            _ => self.narrow(combined),
        }
    }

    /// Defined where both are.
    pub(crate) fn meet(&mut self, a: Term, b: Term, width: Width) -> Term {
        self.combine([a, b], width, Self::both, Self::and)
    }

    /// The definedness of a choice between two values.
    pub(crate) fn choose_defined(
        &mut self,
        condition: Term,
        a: Term,
        b: Term,
        width: Width,
    ) -> Term {
        if a == b {
            return a;
        }
        let bit = |terms: &mut Self, a, b| {
            let chosen = terms.select(condition, a, b);
            terms.canonical(chosen)
        };
        self.combine([a, b], width, bit, |terms, a, b| {
            terms.merge(condition, a, b)
        })
    }

    /// SCC is kept so, since its other bits would only stop equal values from being one term.
    pub(crate) fn lowest_bit(&mut self, dword: Value) -> Value {
        let bit = self.slice(dword, 0, 1);
        Value {
            bits: self.zero_extend(bit.bits, 32),
            ..bit
        }
    }

    /// A write in some lanes. Where only one of the two values can be defined its bits stand for all
    /// lanes, so a value's term does not depend on the EXEC under which it was copied.
    pub(crate) fn write_lanes(&mut self, lanes: Term, new: Value, old: Value) -> Value {
        if lanes == Term::TRUE {
            return new;
        }
        let bits = match (new.is_undefined(), old.is_undefined()) {
            (true, _) => old.bits,
            // A join learns from the merge that this lane holds a scalar.
            (_, true) if self.only_lane(lanes).is_none() => new.bits,
            _ => self.merge(lanes, new.bits, old.bits),
        };
        Value {
            bits,
            defined: self.choose_defined(lanes, new.defined, old.defined, self.width(bits)),
        }
    }

    /// A write of a dword to one lane. It stays a merge, from which a join learns the lanes in use.
    pub(crate) fn write_lane(&mut self, lane: Term, new: Value, old: Value) -> Value {
        let lanes = self.in_lane(lane);
        let merge = |terms: &mut Self, a, b| terms.merge(lanes, a, b);
        Value {
            bits: self.merge(lanes, new.bits, old.bits),
            defined: self.combine([new.defined, old.defined], 32, merge, merge),
        }
    }

    /// This lane's bit of a lane mask, as the lanes in which `lanes` is set see it.
    pub(crate) fn own_bit(&mut self, mask: Value, lanes: Term) -> Value {
        let defined = match self.width(mask.defined) {
            1 => mask.defined,
            _ => self.lane_bit(mask.defined, Half::Both),
        };
        let bit = self.lane_bit(mask.bits, Half::Both);
        Value {
            bits: self.bit_within(lanes, bit),
            defined: self.view_defined(lanes, defined),
        }
    }

    pub(crate) fn read_lane(&mut self, value: Value, lane: Term) -> Value {
        let defined = self.at(value.defined, lane);
        Value {
            bits: self.at(value.bits, lane),
            defined: self.narrow(defined),
        }
    }

    /// The value as the lanes in which `lanes` is set see it. Its bits do not depend on what undefined lanes once held.
    pub(crate) fn view(&mut self, lanes: Term, value: Value) -> Value {
        self.views.get((lanes, value)).unwrap_or_else(|| {
            let seen = self.view_anew(lanes, value);
            self.views.insert((lanes, value), seen);
            seen
        })
    }

    fn view_anew(&mut self, lanes: Term, value: Value) -> Value {
        let defined = self.view_defined(lanes, value.defined);
        let lanes = match self.width(defined) {
            _ if defined == Term::FALSE => return self.undefined(self.width(value.bits)),
            1 => self.both(lanes, defined),
            _ if self.by_units(defined).is_some() => {
                let units = [0, 16].map(|low| self.slice(Value { defined, ..value }, low, 16));
                let [low, high] = units.map(|unit| self.view(lanes, unit));
                return self.splice(high, low);
            }
            _ => lanes,
        };
        Value {
            bits: self.within_cases(lanes, value.bits, NESTED_MERGES),
            defined,
        }
    }

    /// It is one term whatever the definedness is in the other lanes, as far as logic and a few merges show.
    pub(crate) fn view_defined(&mut self, lanes: Term, defined: Term) -> Term {
        self.view_cases(lanes, defined, NESTED_MERGES)
    }

    fn view_cases(&mut self, lanes: Term, defined: Term, depth: u32) -> Term {
        let (width, defined) = (self.width(defined), self.within(lanes, defined));
        let defined = self.narrow(defined);
        match self.node(defined) {
            Node::Const(_) => defined,
            _ if lanes == Term::FALSE => defined,
            _ if self.width(defined) == 1 => match self.decides(lanes, defined) {
                Some(set) => self.constant(1, set.into()),
                None if self.is_varying(defined) => self.both(lanes, defined),
                None => defined,
            },
            Node::Merge(condition, set, clear) if depth > 0 && self.written_lanes(defined) == 0 => {
                let inverse = self.not(condition);
                let cases = [condition, inverse].map(|case| self.both(lanes, case));
                let [set, clear] =
                    [0, 1].map(|arm| self.view_cases(cases[arm], [set, clear][arm], depth - 1));
                self.choose_defined(
                    if self.is_varying(condition) {
                        cases[0]
                    } else {
                        condition
                    },
                    set,
                    clear,
                    width,
                )
            }
            Node::Concat(high, low) => {
                let [high, low] = [high, low].map(|piece| {
                    let viewed = self.view_cases(lanes, piece, depth);
                    self.widen(viewed, self.width(piece))
                });
                let mask = self.concat(high, low);
                self.narrow(mask)
            }
            _ => defined,
        }
    }
}
