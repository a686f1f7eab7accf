//! The parts from which [`IntOp`](super::integer::IntOp)s are built, each in terms of a domain's primitives.

use super::domain::BinaryOp::{self, AShr, Add, And, Eq, LShr, Mul, Or, SLt, Shl, Sub, ULt, Xor};
use super::domain::{Domain, UnaryOp, Width, ones};
use super::integer::{Basic, IntTest, Sign};

/// Shorthand over a domain.
pub(super) struct Ops<'a, D>(pub(super) &'a mut D);

impl<D: Domain> Ops<'_, D> {
    pub(super) fn with(&mut self, op: BinaryOp, a: D::Value, constant: u64) -> D::Value {
        let b = self.0.constant(self.0.width(a), constant);
        self.0.binary(op, a, b)
    }

    fn not(&mut self, a: D::Value) -> D::Value {
        self.0.unary(UnaryOp::Not, a)
    }

    pub(super) fn where_equal(&mut self, a: D::Value, value: bool) -> D::Value {
        if value { a } else { self.not(a) }
    }

    pub(super) fn nonzero(&mut self, a: D::Value) -> D::Value {
        let is_zero = self.with(Eq, a, 0);
        self.not(is_zero)
    }

    pub(super) fn top_bit(&mut self, a: D::Value) -> D::Value {
        self.0.extract(a, self.0.width(a) - 1, 1)
    }

    pub(super) fn less(&mut self, sign: Sign, a: D::Value, b: D::Value) -> D::Value {
        self.0
            .binary(if sign == Sign::Signed { SLt } else { ULt }, a, b)
    }

    pub(super) fn bits(&mut self, a: D::Value, low: Width, width: Width) -> D::Value {
        if width == self.0.width(a) {
            a
        } else {
            self.0.extract(a, low, width)
        }
    }

    pub(super) fn resize(&mut self, sign: Sign, a: D::Value, width: Width) -> D::Value {
        match sign {
            _ if width <= self.0.width(a) => self.bits(a, 0, width),
            Sign::Unsigned => self.0.zero_extend(a, width),
            Sign::Signed => self.0.sign_extend(a, width),
        }
    }

    /// The bits of `count` that a shift of `width` bits uses, as a value of that width.
    fn count(&mut self, count: D::Value, width: Width) -> D::Value {
        let used = self.bits(count, 0, width.ilog2() as Width);
        self.0.zero_extend(used, width)
    }

    pub(super) fn basic(&mut self, op: Basic, a: D::Value, b: D::Value) -> D::Value {
        let mut shift = |op| {
            let count = self.count(b, self.0.width(a));
            self.0.binary(op, a, count)
        };
        match op {
            Basic::Shl => shift(Shl),
            Basic::LShr => shift(LShr),
            Basic::AShr => shift(AShr),
            Basic::ShortShl => {
                let (count, most) = (self.0.extract(b, 0, 3), self.0.constant(3, 4));
                let (is_unsupported, none) = (
                    self.less(Sign::Unsigned, most, count),
                    self.0.constant(3, 0),
                );
                let count = self.0.select(is_unsupported, none, count);
                let count = self.0.zero_extend(count, self.0.width(a));
                self.0.binary(Shl, a, count)
            }
            Basic::Add => self.0.binary(Add, a, b),
            Basic::Mul => self.0.binary(Mul, a, b),
            Basic::And => self.0.binary(And, a, b),
            Basic::Or => self.0.binary(Or, a, b),
            Basic::Xor => self.0.binary(Xor, a, b),
            Basic::Nand | Basic::Nor | Basic::Xnor => {
                let inner = match op {
                    Basic::Nand => And,
                    Basic::Nor => Or,
                    _ => Xor,
                };
                let inner = self.0.binary(inner, a, b);
                self.not(inner)
            }
            Basic::AndNot | Basic::OrNot => {
                let b = self.not(b);
                self.0
                    .binary(if op == Basic::AndNot { And } else { Or }, a, b)
            }
            Basic::Min(sign) | Basic::Max(sign) => {
                let [a, b] = self.0.ordered(a, b);
                let a_is_less = self.less(sign, a, b);
                if op == Basic::Min(sign) {
                    self.0.select(a_is_less, a, b)
                } else {
                    self.0.select(a_is_less, b, a)
                }
            }
        }
    }

    pub(super) fn test(&mut self, test: IntTest, a: D::Value, b: D::Value) -> D::Value {
        let (holds, value) = match test {
            IntTest::Never | IntTest::Always => {
                return self.0.constant(1, (test == IntTest::Always).into());
            }
            IntTest::Equal => (self.0.binary(Eq, a, b), true),
            IntTest::NotEqual => (self.0.binary(Eq, a, b), false),
            IntTest::Less(sign) => (self.less(sign, a, b), true),
            IntTest::NotLess(sign) => (self.less(sign, a, b), false),
            IntTest::BitIs(value) => {
                let shifted = self.basic(Basic::LShr, a, b);
                (self.0.extract(shifted, 0, 1), value)
            }
        };
        self.where_equal(holds, value)
    }

    pub(super) fn add_or_sub(
        &mut self,
        op: BinaryOp,
        sign: Sign,
        args: &[D::Value],
        clamp: bool,
        wants_flag: bool,
    ) -> (D::Value, Option<D::Value>) {
        let (a, b, width) = (args[0], args[1], self.0.width(args[0]));
        let partial = self.0.binary(op, a, b);
        let carry = args.get(2).map(|&carry| self.0.zero_extend(carry, width));
        let result = carry.map_or(partial, |carry| self.0.binary(op, partial, carry));
        if !clamp && !wants_flag {
            return (result, None);
        }
        let flag = match sign {
            Sign::Signed => {
                let from_a = self.0.binary(Xor, a, result);
                let from_b = if op == Add {
                    self.0.binary(Xor, b, result)
                } else {
                    self.0.binary(Xor, a, b)
                };
                let both = self.0.binary(And, from_a, from_b);
                self.top_bit(both)
            }
            Sign::Unsigned if op == Add => {
                let [first, _] = self.0.ordered(a, b);
                let wrapped = self.0.binary(ULt, partial, first);
                let again = carry.map(|_| self.0.binary(ULt, result, partial));
                again.map_or(wrapped, |again| self.0.binary(Or, wrapped, again))
            }
            Sign::Unsigned => {
                let wrapped = self.0.binary(ULt, a, b);
                let again = carry.map(|carry| self.0.binary(ULt, partial, carry));
                again.map_or(wrapped, |again| self.0.binary(Or, wrapped, again))
            }
        };
        if !clamp {
            return (result, Some(flag));
        }
        let limit = match sign {
            Sign::Unsigned => self.0.constant(width, if op == Add { u64::MAX } else { 0 }),
            Sign::Signed => {
                // A result that overflowed has the wrong sign.
                let signs = self.with(AShr, result, 63);
                self.with(Xor, signs, 1 << (width - 1))
            }
        };
        (self.0.select(flag, limit, result), Some(flag))
    }

    pub(super) fn mul_add(
        &mut self,
        sign: Sign,
        bits: Width,
        width: Width,
        args: &[D::Value],
        wants_flag: bool,
    ) -> (D::Value, Option<D::Value>) {
        let [a, b] = [args[0], args[1]].map(|factor| {
            let factor = self.bits(factor, 0, bits);
            self.resize(sign, factor, width)
        });
        let product = self.0.binary(Mul, a, b);
        let Some(&addend) = args.get(2) else {
            return (product, None);
        };
        let addend = self.resize(sign, addend, width);
        let (sum, flag) = self.add_or_sub(Add, sign, &[product, addend], false, wants_flag);
        let above = flag.map(|flag| match sign {
            Sign::Unsigned => flag,
            Sign::Signed => {
                let top = self.top_bit(sum);
                self.0.binary(Xor, top, flag)
            }
        });
        (sum, above)
    }

    /// The number of `width` bits that is nearest to the 64-bit `value`.
    pub(super) fn saturate(&mut self, sign: Sign, value: D::Value, width: Width) -> D::Value {
        let (low, high) = match sign {
            Sign::Unsigned => (0, ones(width)),
            Sign::Signed => (!ones(width - 1), ones(width - 1)),
        };
        let (low, high) = (self.0.constant(64, low), self.0.constant(64, high));
        let capped = self.basic(Basic::Min(sign), value, high);
        let limited = self.basic(Basic::Max(sign), capped, low);
        self.0.extract(limited, 0, width)
    }

    pub(super) fn deposit(
        &mut self,
        sign: Sign,
        low: Width,
        bits: Width,
        value: D::Value,
        old: Option<D::Value>,
    ) -> D::Value {
        let field = self.bits(value, 0, bits);
        let upper = match old {
            Some(old) if low + bits < 32 => {
                let above = self.0.extract(old, low + bits, 32 - low - bits);
                self.0.concat(above, field)
            }
            _ => self.resize(sign, field, 32 - low),
        };
        if low == 0 {
            return upper;
        }
        let below = match old {
            Some(old) => self.0.extract(old, 0, low),
            None => self.0.constant(low, 0),
        };
        self.0.concat(upper, below)
    }

    pub(super) fn field(&mut self, sign: Sign, args: &[D::Value]) -> D::Value {
        let width = self.0.width(args[0]);
        let size = match args.get(2) {
            Some(&size) => self.0.extract(size, 0, 5),
            None => self.0.extract(args[1], 16, 7),
        };
        let size = self.0.zero_extend(size, width);
        let shifted = self.basic(
            if sign == Sign::Signed {
                Basic::AShr
            } else {
                Basic::LShr
            },
            args[0],
            args[1],
        );
        let all = self.0.constant(width, u64::MAX);
        let above = self.0.binary(Shl, all, size);
        let field = self.basic(Basic::AndNot, shifted, above);
        if sign == Sign::Unsigned {
            return field;
        }
        // A size of 0 wraps to a shift that moves the 1 out, and so gives no sign bit.
        let (one, last) = (self.0.constant(width, 1), self.with(Sub, size, 1));
        let sign_bit = self.0.binary(Shl, one, last);
        let flipped = self.0.binary(Xor, field, sign_bit);
        self.0.binary(Sub, flipped, sign_bit)
    }

    pub(super) fn permute(
        &mut self,
        high: D::Value,
        low: D::Value,
        selectors: D::Value,
    ) -> D::Value {
        let both = self.0.concat(high, low);
        let [b0, b1, b2, b3] = [0, 8, 16, 24].map(|at| {
            let selector = self.0.extract(selectors, at, 8);
            let mut byte = self.0.constant(8, 0xff);
            for choice in 0..=12 {
                let chosen = match choice {
                    0..8 => self.0.extract(both, choice * 8, 8),
                    8..12 => {
                        let sign = self.0.extract(both, (choice - 8) * 16 + 15, 1);
                        self.0.sign_extend(sign, 8)
                    }
                    _ => self.0.constant(8, 0),
                };
                let is_chosen = self.with(Eq, selector, choice.into());
                byte = self.0.select(is_chosen, chosen, byte);
            }
            byte
        });
        let (low, high) = (self.0.concat(b1, b0), self.0.concat(b3, b2));
        self.0.concat(high, low)
    }

    /// As 32 bits, and -1 for zero.
    pub(super) fn leading_zeros(&mut self, a: D::Value) -> D::Value {
        let count = self.0.unary(UnaryOp::LeadingZeros, a);
        let count = self.resize(Sign::Unsigned, count, 32);
        let (is_zero, none) = (self.with(Eq, a, 0), self.0.constant(32, u64::MAX));
        self.0.select(is_zero, none, count)
    }

    pub(super) fn table(&mut self, table: u8, args: &[D::Value]) -> D::Value {
        let mut result = self.0.constant(self.0.width(args[0]), 0);
        for row in (0..8).filter(|row| table >> row & 1 == 1) {
            let [a, b, c] =
                [0, 1, 2].map(|index| self.where_equal(args[index], row >> (2 - index) & 1 == 1));
            let both = self.0.binary(And, a, b);
            let all = self.0.binary(And, both, c);
            result = self.0.binary(Or, result, all);
        }
        result
    }
}
