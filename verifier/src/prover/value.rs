//! Values with their definedness.

use super::term::{Half, Node, Term, Terms};
use crate::semantics::{BinaryOp, Domain, Width, ones};

/// Up to 64 bits. Where they are undefined, `bits` is whatever makes terms agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value {
    pub(super) bits: Term,
    /// One bit for the whole value, or a mask as wide as the value.
    pub(super) defined: Term,
}

impl Value {
    pub(super) const UNDEFINED: Self = Self {
        bits: Term::ZERO,
        defined: Term::FALSE,
    };

    pub(super) fn defined(bits: Term) -> Self {
        Self {
            bits,
            defined: Term::TRUE,
        }
    }

    pub(super) fn is_undefined(self) -> bool {
        self.defined == Term::FALSE
    }
}

impl Terms {
    pub(super) fn undefined(&mut self, width: Width) -> Value {
        Value {
            bits: self.constant(width, 0),
            defined: Term::FALSE,
        }
    }

    /// Definedness as one bit, if it is the same for all bits.
    pub(super) fn narrow(&self, defined: Term) -> Term {
        self.splat_of(defined).unwrap_or(defined)
    }

    /// Definedness as a mask.
    pub(super) fn widen(&mut self, defined: Term, width: Width) -> Term {
        self.sign_extend(defined, width)
    }

    /// The definedness of a dword's low and high unit, if each has one bit for it.
    pub(super) fn by_units(&mut self, defined: Term) -> Option<[Term; 2]> {
        match self.width(defined) {
            1 => Some([defined; 2]),
            32 if matches!(self.node(defined), Node::Const(_) | Node::Concat(..)) => {
                let (low, high) = (self.extract(defined, 0, 16), self.extract(defined, 16, 16));
                Some([self.splat_of(low)?, self.splat_of(high)?])
            }
            _ => None,
        }
    }

    pub(super) fn of_units(&mut self, [low, high]: [Term; 2]) -> Term {
        if low == high {
            return low;
        }
        let (low, high) = (self.widen(low, 16), self.widen(high, 16));
        self.concat(high, low)
    }

    pub(super) fn slice(&mut self, value: Value, low: Width, width: Width) -> Value {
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

    pub(super) fn splice(&mut self, high: Value, low: Value) -> Value {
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
    pub(super) fn wholly(&mut self, defined: Term) -> Term {
        let defined = self.narrow(defined);
        match (self.width(defined), self.node(defined)) {
            (1, _) => defined,
            (_, Node::Const(_)) => Term::FALSE,
            (_, Node::Concat(high, low)) => {
                let (high, low) = (self.wholly(high), self.wholly(low));
                self.both(high, low)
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
    pub(super) fn half_of(&self, mask: Term) -> Half {
        match self.node(mask) {
            Node::Extract(_, 0) if self.wave() == 64 => Half::Low,
            Node::Extract(_, 32) if self.wave() == 64 => Half::High,
            _ => Half::Both,
        }
    }

    /// The conjunction of two bits, in canonical form.
    pub(super) fn both(&mut self, a: Term, b: Term) -> Term {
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
    pub(super) fn combine(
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
        self.narrow(combined)
    }

    /// Defined where both are.
    pub(super) fn meet(&mut self, a: Term, b: Term, width: Width) -> Term {
        self.combine([a, b], width, Self::both, Self::and)
    }

    /// The definedness of a choice between two values.
    pub(super) fn choose_defined(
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

    /// A write in some lanes. Where only one of the two values can be defined its bits stand for all
    /// lanes, so a value's term does not depend on the EXEC under which it was copied.
    pub(super) fn write_lanes(&mut self, lanes: Term, new: Value, old: Value) -> Value {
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
    pub(super) fn write_lane(&mut self, lane: Term, new: Value, old: Value) -> Value {
        let lanes = self.in_lane(lane);
        let merge = |terms: &mut Self, a, b| terms.merge(lanes, a, b);
        Value {
            bits: self.merge(lanes, new.bits, old.bits),
            defined: self.combine([new.defined, old.defined], 32, merge, merge),
        }
    }

    pub(super) fn read_lane(&mut self, value: Value, lane: Term) -> Value {
        let defined = self.at(value.defined, lane);
        Value {
            bits: self.at(value.bits, lane),
            defined: self.narrow(defined),
        }
    }

    /// The value as the lanes in which `lanes` is set see it.
    pub(super) fn view(&mut self, lanes: Term, value: Value) -> Value {
        Value {
            bits: self.within(lanes, value.bits),
            defined: self.view_defined(lanes, value.defined),
        }
    }

    pub(super) fn view_defined(&mut self, lanes: Term, defined: Term) -> Term {
        if defined == Term::TRUE || defined == Term::FALSE || lanes == Term::FALSE {
            return defined;
        }
        if self.width(defined) == 1 {
            return self
                .decides(lanes, defined)
                .map_or(defined, |set| self.constant(1, set.into()));
        }
        let mask = self.within(lanes, defined);
        match self.by_units(self.narrow(mask)) {
            Some(units) if self.width(mask) == 32 => {
                let units = units.map(|unit| self.view_defined(lanes, unit));
                self.of_units(units)
            }
            _ => self.narrow(mask),
        }
    }
}
