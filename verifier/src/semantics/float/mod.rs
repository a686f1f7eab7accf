//! Floating-point formats and operations, and what the MODE register does to them.
//!
//! Registers hold bits, so moves and selects keep a NaN's payload. Every arithmetic result that is
//! a NaN is the one canonical NaN, because the compiler may exchange operands and so payloads.

mod concrete;
mod output;

use laneproof_mir::{Function, Generation};

pub(super) use output::{Omod, modify_output};

use super::domain::{BinaryOp, Domain, Symbol, UnaryOp, Width, ones};
use super::integer::Sign;

/// The bits of MODE that keep denormals.
pub(super) const MODE_DENORMALS: u64 = 0xf0;
/// The bit of MODE that turns a 16-bit overflow into the largest finite number.
pub(super) const MODE_FP16_OVERFLOW: u8 = 23;
/// The bit of MODE that makes a clamp turn NaN into 0.
pub(super) const MODE_DX10_CLAMP: u8 = 8;
/// The bit of MODE that makes minimum and maximum notice signalling NaNs, and turns omod off.
pub(super) const MODE_IEEE: u8 = 9;

/// MODE on entry, which rounds to nearest.
pub(crate) fn mode_register(function: &Function) -> u32 {
    let mode = function.info.mode;
    // From gfx12 the last two bits are gone, and the hardware acts as if they were 1 and 0.
    let has_both = function.subtarget.generation() < Generation::Gfx12;
    let bits = [
        (4, mode.fp32_input_denormals),
        (5, mode.fp32_output_denormals),
        (6, mode.fp64_fp16_input_denormals),
        (7, mode.fp64_fp16_output_denormals),
        (MODE_DX10_CLAMP, mode.dx10_clamp || !has_both),
        (MODE_IEEE, mode.ieee && has_both),
    ];
    bits.into_iter()
        .map(|(bit, set)| u32::from(set) << bit)
        .sum()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    F16,
    BF16,
    F32,
    F64,
}

impl Format {
    pub(crate) const fn width(self) -> Width {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    const fn fraction_bits(self) -> Width {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub(crate) const fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub(crate) const fn infinity(self) -> u64 {
        ones(self.width() - 1) & !ones(self.fraction_bits())
    }

    /// The canonical NaN.
    pub(crate) const fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }

    /// 2 to the power `exponent`, which must give a normal number.
    pub(crate) const fn power_of_two(self, exponent: i64) -> u64 {
        let bias = (self.infinity() >> (self.fraction_bits() + 1)) as i64;
        ((bias + exponent) as u64) << self.fraction_bits()
    }

    /// Where MODE has this format's two rounding bits. Its two denormal bits are four higher.
    /// BF16 has none: it rounds to nearest and keeps denormals.
    pub(super) const fn mode_field(self) -> Option<u8> {
        match self {
            Self::F32 => Some(0),
            Self::F16 | Self::F64 => Some(2),
            Self::BF16 => None,
        }
    }

    pub(crate) fn flushes_inputs(self, mode: u32) -> bool {
        self.mode_field()
            .is_some_and(|field| mode >> (field + 4) & 1 == 0)
    }

    pub(crate) fn flushes_outputs(self, mode: u32) -> bool {
        self.mode_field()
            .is_some_and(|field| mode >> (field + 5) & 1 == 0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FloatKind {
    /// A subtraction is an addition with the second sign flipped.
    Add,
    Mul,
    /// Zero times anything is zero.
    MulLegacy,
    Fma,
    FmaLegacy,
    /// Rounds twice and flushes all denormals.
    Mad,
    MadLegacy,
    /// A number wins against a NaN, unless that is signalling in IEEE mode.
    Min,
    Max,
    /// A NaN wins.
    Minimum,
    Maximum,
    /// Limits to [0, 1].
    Clamp,
    /// Turns -0 into +0, and a denormal too if the mode flushes outputs.
    PositiveZero,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    /// The second argument is a signed integer of this width.
    Ldexp(Width),
    FrexpMantissa,
    /// The result is a signed integer of this width.
    FrexpExponent(Width),
    ConvertFrom(Format),
    FromInt {
        signed: bool,
        width: Width,
    },
    /// From this unsigned byte of 32 bits.
    FromByte(u8),
    /// Rounds toward zero and saturates. A NaN gives 0.
    ToInt {
        signed: bool,
        width: Width,
    },
    Less,
    LessEqual,
    Equal,
    Unordered,
    /// The second argument is a mask of the ten classes.
    Class,
    /// Some function of the arguments and the mode with a canonical result.
    Opaque {
        symbol: Symbol,
        commutes: bool,
    },
}

impl FloatKind {
    pub(super) const fn from_int(sign: Sign, width: Width) -> Self {
        Self::FromInt {
            signed: matches!(sign, Sign::Signed),
            width,
        }
    }

    pub(super) const fn to_int(sign: Sign, width: Width) -> Self {
        Self::ToInt {
            signed: matches!(sign, Sign::Signed),
            width,
        }
    }
}

/// `format` is that of the result, or of the arguments if the result is no float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FloatOp {
    pub(crate) kind: FloatKind,
    pub(crate) format: Format,
}

impl FloatOp {
    fn integer_width(self) -> Option<Width> {
        use FloatKind::{Class, Equal, FrexpExponent, Less, LessEqual, ToInt, Unordered};
        match self.kind {
            Less | LessEqual | Equal | Unordered | Class => Some(1),
            FrexpExponent(width) | ToInt { width, .. } => Some(width),
            _ => None,
        }
    }

    pub(crate) fn result_width(self) -> Width {
        self.integer_width().unwrap_or(self.format.width())
    }

    /// The format of the result, if it is a float. Such a result is canonical: it is no NaN but
    /// [`Format::nan`], and no denormal if the mode flushes outputs.
    pub(crate) fn result_format(self) -> Option<Format> {
        self.integer_width().is_none().then_some(self.format)
    }

    /// Whether the first two arguments may be exchanged.
    pub(crate) fn commutes(self) -> bool {
        use FloatKind::{
            Add, Equal, Fma, FmaLegacy, Mad, MadLegacy, Max, Maximum, Min, Minimum, Mul, MulLegacy,
        };
        match self.kind {
            Add | Mul | MulLegacy | Fma | FmaLegacy | Mad | MadLegacy => true,
            Min | Max | Minimum | Maximum | Equal | FloatKind::Unordered => true,
            FloatKind::Opaque { commutes, .. } => commutes,
            _ => false,
        }
    }

    /// Whether [`Self::eval`] only makes a value up, so that no proof may use it.
    pub(crate) fn is_opaque(self) -> bool {
        matches!(self.kind, FloatKind::Opaque { .. })
    }
}

/// A comparison, with "greater" expressed by exchanging the arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FloatTest {
    pub(super) relation: Relation,
    pub(super) inverted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    Never,
    Less,
    LessEqual,
    Equal,
    LessOrGreater,
    Unordered,
}

impl FloatTest {
    pub(super) fn eval<D: Domain>(
        self,
        d: &mut D,
        format: Format,
        mode: D::Value,
        a: D::Value,
        b: D::Value,
    ) -> D::Value {
        let mut compare = |kind, a, b| d.float(FloatOp { kind, format }, mode, &[a, b]);
        let holds = match self.relation {
            Relation::Less => compare(FloatKind::Less, a, b),
            Relation::LessEqual => compare(FloatKind::LessEqual, a, b),
            Relation::Equal => compare(FloatKind::Equal, a, b),
            Relation::Unordered => compare(FloatKind::Unordered, a, b),
            Relation::LessOrGreater => {
                let (less, greater) = (
                    compare(FloatKind::Less, a, b),
                    compare(FloatKind::Less, b, a),
                );
                d.binary(BinaryOp::Or, less, greater)
            }
            Relation::Never => d.constant(1, 0),
        };
        if self.inverted {
            d.unary(UnaryOp::Not, holds)
        } else {
            holds
        }
    }
}
