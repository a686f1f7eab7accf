//! Integer and bit operations. Each takes its width from its arguments.

use super::domain::BinaryOp::{self, AShr, Add, And, Eq, LShr, Mul, Or, SLt, Shl, Sub, ULt, Xor};
use super::domain::{Domain, UnaryOp, Width, ones};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Unsigned,
    Signed,
}

/// An operation on two values, of which the three-source instructions chain two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basic {
    Add,
    Mul,
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    /// The first and the inverse of the second.
    AndNot,
    OrNot,
    /// A shift takes the value, then a count of any width, which wraps at the value's width.
    Shl,
    LShr,
    AShr,
    /// A left shift by three bits of the count.
    ShortShl,
    Min(Sign),
    Max(Sign),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IntTest {
    Never,
    Always,
    Equal,
    NotEqual,
    Less(Sign),
    NotLess(Sign),
    /// The bit of the first argument that the second names has this value.
    BitIs(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IntOp {
    Identity,
    Unary(UnaryOp),
    Primitive(BinaryOp),
    /// The flag of a minimum or maximum says that the first argument won.
    Basic(Basic),
    /// The second operation on the first's result and the third argument.
    Chain(Basic, Basic),
    /// A third argument is a one-bit carry. The flag is the carry out, or the overflow if signed.
    Add(Sign),
    Sub(Sign),
    /// The product of the low `bits` of each factor, plus the third argument if there is one, in
    /// `width` bits. The flag is the bit above those.
    MulAdd {
        sign: Sign,
        bits: Width,
        width: Width,
    },
    /// Bits 32 and up of the product of the low `bits` of each factor.
    MulHigh {
        sign: Sign,
        bits: Width,
    },
    /// The first argument shifted by this, plus the second. The flag says that bits were lost.
    ShiftAdd(u8),
    Median(Sign),
    Test(IntTest),
    /// A condition bit, the value for 1, the value for 0.
    Select,
    /// `bits` from `low` on, extended to `width`.
    Extend {
        sign: Sign,
        low: Width,
        bits: Width,
        width: Width,
    },
    /// The first argument's low `bits` at `low`, with zeros below them and their extension above.
    /// Given a second argument, the other bits are its own instead.
    Deposit {
        sign: Sign,
        low: Width,
        bits: Width,
    },
    /// A value, an offset and a size. With two arguments the second holds both.
    Field(Sign),
    /// A mask, the bits where it is set, the bits where it is clear.
    Insert,
    /// A size and an offset give a run of ones of this width.
    FieldMask(Width),
    /// A high word, a low word, and a count in units of 2 to this power bits.
    Align(u8),
    Permute,
    /// One half of each argument, the first one lowest.
    Pack {
        high: [bool; 2],
    },
    /// The number of bits with this value, plus the second argument if there is one.
    Count(bool),
    /// The position of the lowest set bit, or -1.
    FindLowest,
    /// The number of leading zeros, or of leading copies of the sign, or -1 if that is all there is.
    FindHighest(Sign),
    /// The magnitude of the one argument, or of the difference of two.
    Magnitude,
    /// A mask, an addend and the lane number: counts the mask's bits for lower lanes, from this lane on.
    CountBelowLane(u8),
    /// A truth table over three arguments.
    Table(u8),
    /// Sets each group of four bits in which one is set.
    WholeQuads,
}

/// Shorthand over a domain.
struct Ops<'a, D>(&'a mut D);

impl IntOp {
    /// Whether the clamp bit has a modelled meaning.
    pub(super) fn saturates(self) -> bool {
        matches!(
            self,
            Self::Add(_) | Self::Sub(_) | Self::MulAdd { width: ..=32, .. }
        )
    }

    /// The result, and the operation's own flag if it has one and it is wanted.
    pub(super) fn eval<D: Domain>(
        self,
        d: &mut D,
        args: &[D::Value],
        clamp: bool,
        wants_flag: bool,
    ) -> (D::Value, Option<D::Value>) {
        let mut ops = Ops(d);
        match self {
            Self::Add(sign) => ops.add_or_sub(Add, sign, args, clamp, wants_flag),
            Self::Sub(sign) => ops.add_or_sub(Sub, sign, args, clamp, wants_flag),
            Self::MulAdd { sign, bits, width } => {
                let (value, flag) =
                    ops.mul_add(sign, bits, if clamp { 64 } else { width }, args, wants_flag);
                (
                    if clamp {
                        ops.saturate(sign, value, width)
                    } else {
                        value
                    },
                    flag,
                )
            }
            Self::ShiftAdd(count) => {
                let shifted = ops.with(Shl, args[0], count.into());
                let flag = wants_flag.then(|| {
                    let [a, b] = [args[0], args[1]].map(|arg| ops.0.zero_extend(arg, 64));
                    let a = ops.with(Shl, a, count.into());
                    let sum = ops.0.binary(Add, a, b);
                    let lost = ops.0.extract(sum, 32, 32);
                    ops.nonzero(lost)
                });
                (ops.0.binary(Add, shifted, args[1]), flag)
            }
            Self::Basic(op @ (Basic::Min(sign) | Basic::Max(sign))) if wants_flag => {
                let first_is_less = ops.less(sign, args[0], args[1]);
                let flag = ops.where_equal(first_is_less, op == Basic::Min(sign));
                (ops.basic(op, args[0], args[1]), Some(flag))
            }
            _ => (self.value(&mut ops, args), None),
        }
    }

    fn value<D: Domain>(self, ops: &mut Ops<'_, D>, args: &[D::Value]) -> D::Value {
        let a = args[0];
        match self {
            Self::Add(_) | Self::Sub(_) | Self::MulAdd { .. } | Self::ShiftAdd(_) => {
                unreachable!("these have flags")
            }
            Self::Identity => a,
            Self::Unary(op) => ops.0.unary(op, a),
            Self::Primitive(op) => ops.0.binary(op, a, args[1]),
            Self::Basic(op) => ops.basic(op, a, args[1]),
            Self::Chain(first, second) => {
                let inner = ops.basic(first, a, args[1]);
                ops.basic(second, inner, args[2])
            }
            Self::MulHigh { sign, bits } => {
                let (product, _) = ops.mul_add(sign, bits, 64, args, false);
                ops.0.extract(product, 32, 32)
            }
            Self::Median(sign) => {
                let low = ops.basic(Basic::Min(sign), a, args[1]);
                let high = ops.basic(Basic::Max(sign), a, args[1]);
                let capped = ops.basic(Basic::Min(sign), high, args[2]);
                ops.basic(Basic::Max(sign), low, capped)
            }
            Self::Test(test) => ops.test(test, a, args[1]),
            Self::Select => ops.0.select(a, args[1], args[2]),
            Self::Extend {
                sign,
                low,
                bits,
                width,
            } => {
                let field = ops.bits(a, low, bits);
                ops.resize(sign, field, width)
            }
            Self::Deposit { sign, low, bits } => {
                ops.deposit(sign, low, bits, a, args.get(1).copied())
            }
            Self::Field(sign) => ops.field(sign, args),
            Self::Insert => {
                let set = ops.0.binary(And, a, args[1]);
                let clear = ops.basic(Basic::AndNot, args[2], a);
                ops.0.binary(Or, set, clear)
            }
            Self::FieldMask(width) => {
                let one = ops.0.constant(width, 1);
                let above = ops.basic(Basic::Shl, one, a);
                let run = ops.0.binary(Sub, above, one);
                ops.basic(Basic::Shl, run, args[1])
            }
            Self::Align(scale) => {
                let both = ops.0.concat(a, args[1]);
                let count = ops.bits(args[2], 0, 5 - scale);
                let count = ops.0.zero_extend(count, 64);
                let count = if scale == 0 {
                    count
                } else {
                    ops.with(Shl, count, scale.into())
                };
                let shifted = ops.0.binary(LShr, both, count);
                ops.0.extract(shifted, 0, 32)
            }
            Self::Permute => ops.permute(a, args[1], args[2]),
            Self::Pack { high } => {
                let [low, high] = [0, 1].map(|index| {
                    ops.0
                        .extract(args[index], 16 * Width::from(high[index]), 16)
                });
                ops.0.concat(high, low)
            }
            Self::Count(value) => {
                let bits = ops.where_equal(a, value);
                let count = ops.0.unary(UnaryOp::CountOnes, bits);
                let count = ops.resize(Sign::Unsigned, count, 32);
                args.get(1)
                    .map_or(count, |&addend| ops.0.binary(Add, count, addend))
            }
            Self::FindLowest => {
                let reversed = ops.0.unary(UnaryOp::Reverse, a);
                ops.leading_zeros(reversed)
            }
            Self::FindHighest(Sign::Unsigned) => ops.leading_zeros(a),
            Self::FindHighest(Sign::Signed) => {
                let signs = ops.with(AShr, a, 63);
                let differing = ops.0.binary(Xor, a, signs);
                ops.leading_zeros(differing)
            }
            Self::Magnitude => {
                let value = args.get(1).map_or(a, |&b| ops.0.binary(Sub, a, b));
                let signs = ops.with(AShr, value, 63);
                let flipped = ops.0.binary(Xor, value, signs);
                ops.0.binary(Sub, flipped, signs)
            }

            Self::CountBelowLane(first) => {
                let (one, lane) = (ops.0.constant(64, 1), ops.0.zero_extend(args[2], 64));
                let own = ops.0.binary(Shl, one, lane);
                let lower = ops.0.binary(Sub, own, one);
                let lower = ops.0.extract(lower, first, 32);
                let counted = ops.0.binary(And, a, lower);
                Self::Count(true).value(ops, &[counted, args[1]])
            }
            Self::Table(table) => ops.table(table, args),
            Self::WholeQuads => {
                let any = [1, 2].into_iter().fold(a, |bits, count| {
                    let shifted = ops.with(LShr, bits, count);
                    ops.0.binary(Or, bits, shifted)
                });
                let firsts = ops.with(And, any, 0x1111_1111_1111_1111);
                [1, 2].into_iter().fold(firsts, |bits, count| {
                    let shifted = ops.with(Shl, bits, count);
                    ops.0.binary(Or, bits, shifted)
                })
            }
        }
    }
}

impl<D: Domain> Ops<'_, D> {
    fn with(&mut self, op: BinaryOp, a: D::Value, constant: u64) -> D::Value {
        let b = self.0.constant(self.0.width(a), constant);
        self.0.binary(op, a, b)
    }

    fn not(&mut self, a: D::Value) -> D::Value {
        self.0.unary(UnaryOp::Not, a)
    }

    fn where_equal(&mut self, a: D::Value, value: bool) -> D::Value {
        if value { a } else { self.not(a) }
    }

    fn nonzero(&mut self, a: D::Value) -> D::Value {
        let is_zero = self.with(Eq, a, 0);
        self.not(is_zero)
    }

    fn top_bit(&mut self, a: D::Value) -> D::Value {
        self.0.extract(a, self.0.width(a) - 1, 1)
    }

    fn less(&mut self, sign: Sign, a: D::Value, b: D::Value) -> D::Value {
        self.0
            .binary(if sign == Sign::Signed { SLt } else { ULt }, a, b)
    }

    fn bits(&mut self, a: D::Value, low: Width, width: Width) -> D::Value {
        if width == self.0.width(a) {
            a
        } else {
            self.0.extract(a, low, width)
        }
    }

    fn resize(&mut self, sign: Sign, a: D::Value, width: Width) -> D::Value {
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

    fn basic(&mut self, op: Basic, a: D::Value, b: D::Value) -> D::Value {
        let mut shift = |op| {
            let count = self.count(b, self.0.width(a));
            self.0.binary(op, a, count)
        };
        match op {
            Basic::Shl => shift(Shl),
            Basic::LShr => shift(LShr),
            Basic::AShr => shift(AShr),
            Basic::ShortShl => {
                let count = self.0.extract(b, 0, 3);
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

    fn test(&mut self, test: IntTest, a: D::Value, b: D::Value) -> D::Value {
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

    fn add_or_sub(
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

    fn mul_add(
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
    fn saturate(&mut self, sign: Sign, value: D::Value, width: Width) -> D::Value {
        let (low, high) = match sign {
            Sign::Unsigned => (0, ones(width)),
            Sign::Signed => (!ones(width - 1), ones(width - 1)),
        };
        let (low, high) = (self.0.constant(64, low), self.0.constant(64, high));
        let capped = self.basic(Basic::Min(sign), value, high);
        let limited = self.basic(Basic::Max(sign), capped, low);
        self.0.extract(limited, 0, width)
    }

    fn deposit(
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

    fn field(&mut self, sign: Sign, args: &[D::Value]) -> D::Value {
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

    fn permute(&mut self, high: D::Value, low: D::Value, selectors: D::Value) -> D::Value {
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
    fn leading_zeros(&mut self, a: D::Value) -> D::Value {
        let count = self.0.unary(UnaryOp::LeadingZeros, a);
        let count = self.resize(Sign::Unsigned, count, 32);
        let (is_zero, none) = (self.with(Eq, a, 0), self.0.constant(32, u64::MAX));
        self.0.select(is_zero, none, count)
    }

    fn table(&mut self, table: u8, args: &[D::Value]) -> D::Value {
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
