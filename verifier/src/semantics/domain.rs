//! The values that one lane computes with: concrete bits in the interpreter, terms in the prover.

use super::float::FloatOp;

/// The number of bits in a value, from 1 to 64. A truth value has one.
pub(crate) type Width = u8;

/// The low `width` bits set.
#[inline]
pub(crate) const fn ones(width: Width) -> u64 {
    u64::MAX >> (64 - width as u32)
}

/// The low `width` bits of `bits`, read as a signed number.
pub(crate) const fn signed(bits: u64, width: Width) -> i64 {
    ((bits << (64 - width as u32)) as i64) >> (64 - width as u32)
}

/// An operation on two values of one width, with SMT-LIB's meaning: a shift by the width or
/// more moves every bit out. Comparisons give one bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BinaryOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    Eq,
    ULt,
    SLt,
}

impl BinaryOp {
    pub(crate) fn result_width(self, width: Width) -> Width {
        match self {
            Self::Eq | Self::ULt | Self::SLt => 1,
            _ => width,
        }
    }

    pub(crate) fn commutes(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::Eq
        )
    }

    #[inline]
    pub(crate) fn eval(self, width: Width, a: u64, b: u64) -> u64 {
        let shifts_out = b >= u64::from(width);
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl | Self::LShr if shifts_out => 0,
            Self::Shl => a << b,
            Self::LShr => a >> b,
            Self::AShr => (signed(a, width) >> b.min(63)) as u64,
            Self::Eq => u64::from(a == b),
            Self::ULt => u64::from(a < b),
            Self::SLt => u64::from(signed(a, width) < signed(b, width)),
        };
        result & ones(width)
    }
}

/// An operation on one value that keeps its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum UnaryOp {
    Not,
    Reverse,
    CountOnes,
    /// The width for zero.
    LeadingZeros,
}

impl UnaryOp {
    pub(crate) fn eval(self, width: Width, a: u64) -> u64 {
        let unused = 64 - u32::from(width);
        match self {
            Self::Not => !a & ones(width),
            Self::Reverse => a.reverse_bits() >> unused,
            Self::CountOnes => u64::from(a.count_ones()),
            Self::LeadingZeros => u64::from(a.leading_zeros() - unused),
        }
    }
}

/// Names something of which only its identity is known: an opcode family without semantics, a
/// global's address, a kind of event. It is a hash of the name, so both functions agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol(pub(crate) u64);

impl Symbol {
    pub(crate) fn named(name: &str) -> Self {
        name.bytes().fold(Self(name.len() as u64), |symbol, byte| {
            symbol.with(byte.into())
        })
    }

    /// A different symbol for each `detail`. It also serves as a keyed hash.
    pub(crate) fn with(self, detail: u64) -> Self {
        let mut x = (self.0.rotate_left(23) ^ detail).wrapping_add(0x9e37_79b9_7f4a_7c15);
        x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(x ^ (x >> 31))
    }
}

/// The primitives from which every lane operation is built.
pub(crate) trait Domain {
    type Value: Copy + PartialEq;

    fn width(&self, value: Self::Value) -> Width;
    /// The low `width` bits of `bits`.
    fn constant(&mut self, width: Width, bits: u64) -> Self::Value;
    fn unary(&mut self, op: UnaryOp, a: Self::Value) -> Self::Value;
    fn binary(&mut self, op: BinaryOp, a: Self::Value, b: Self::Value) -> Self::Value;
    fn select(
        &mut self,
        condition: Self::Value,
        then: Self::Value,
        otherwise: Self::Value,
    ) -> Self::Value;
    fn extract(&mut self, a: Self::Value, low: Width, width: Width) -> Self::Value;
    fn concat(&mut self, high: Self::Value, low: Self::Value) -> Self::Value;
    fn sign_extend(&mut self, a: Self::Value, width: Width) -> Self::Value;
    /// `mode` is the 32-bit MODE register.
    fn float(&mut self, op: FloatOp, mode: Self::Value, args: &[Self::Value]) -> Self::Value;
    /// Some function of `args`, the same one wherever `symbol` is the same.
    fn opaque(&mut self, symbol: Symbol, args: &[Self::Value], width: Width) -> Self::Value;
    /// The same two values, in an order that does not depend on which came first. It is for the
    /// arguments of an opaque function that is known to commute.
    fn ordered(&mut self, a: Self::Value, b: Self::Value) -> [Self::Value; 2];

    fn zero_extend(&mut self, a: Self::Value, width: Width) -> Self::Value {
        match width - self.width(a) {
            0 => a,
            extra => {
                let zeros = self.constant(extra, 0);
                self.concat(zeros, a)
            }
        }
    }
}
