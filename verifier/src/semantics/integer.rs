//! Integer and bit operations. Each takes its width from its arguments.

use super::circuits::Ops;
use super::domain::BinaryOp::{self, AShr, Add, And, LShr, Or, Shl, Sub, Xor};
use super::domain::{Domain, UnaryOp, Width};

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
    /// A left shift by three bits of the count, or by none if they exceed 4.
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
    /// This constant if the argument is negative, and else the argument.
    IfNegative(u32),
    /// This constant if the sum of the two arguments carries out of bit 1, and else the first.
    IfLowBitsCarry(u32),
}

impl IntOp {
    /// The low `bits` of the argument, extended to `width`.
    pub(super) fn extend(sign: Sign, bits: Width, width: Width) -> Self {
        Self::Extend {
            sign,
            low: 0,
            bits,
            width,
        }
    }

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
            Self::IfNegative(other) => {
                let (is_negative, other) = (ops.top_bit(a), ops.0.constant(32, other.into()));
                ops.0.select(is_negative, other, a)
            }
            Self::IfLowBitsCarry(other) => {
                let [x, y] = [a, args[1]].map(|arg| ops.with(And, arg, 3));
                let sum = ops.0.binary(Add, x, y);
                let (carries, other) = (ops.0.extract(sum, 2, 1), ops.0.constant(32, other.into()));
                ops.0.select(carries, other, a)
            }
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
