//! Float operations on concrete bits. They are done in software, but for the commonest ones that round to nearest,
//! which Rust defines as IEEE 754 does.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{FloatKind, FloatOp, Format, MODE_DX10_CLAMP, MODE_FP16_OVERFLOW, MODE_IEEE};
use crate::semantics::domain::{Symbol, ones, signed};

impl Format {
    fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign_bit() > self.infinity()
    }

    pub(crate) fn is_zero(self, bits: u64) -> bool {
        bits & ones(self.width() - 1) == 0
    }

    fn flush(self, bits: u64, flushes: bool) -> u64 {
        if flushes && bits & self.infinity() == 0 {
            bits & self.sign_bit()
        } else {
            bits
        }
    }

    fn rounding(self, mode: u32) -> Round {
        match self.mode_field().map_or(0, |field| mode >> field & 3) {
            0 => Round::NearestTiesToEven,
            1 => Round::TowardPositive,
            2 => Round::TowardNegative,
            _ => Round::TowardZero,
        }
    }

    /// The number that `bits` stand for.
    pub(crate) fn to_f64(self, bits: u64) -> f64 {
        f64::from_bits(self.widen(bits).to_bits() as u64)
    }

    fn widen(self, bits: u64) -> Double {
        let (bits, inexact) = (u128::from(bits), &mut false);
        match self {
            Self::F16 => Half::from_bits(bits).convert(inexact).value,
            Self::BF16 => BFloat::from_bits(bits).convert(inexact).value,
            Self::F32 => Single::from_bits(bits).convert(inexact).value,
            Self::F64 => Double::from_bits(bits),
        }
    }

    /// A number of either sign between 1/16 and 4, where clamps and comparisons go both ways.
    pub(crate) fn moderate(self, hash: u64) -> u64 {
        let exponent = ((hash >> 56) % 6) as i64 - 4;
        let sign = if hash >> 53 & 3 == 0 {
            self.sign_bit()
        } else {
            0
        };
        sign | self.power_of_two(exponent) | hash & ones(self.fraction_bits())
    }
}

impl FloatOp {
    pub(crate) fn eval(self, mode: u32, args: &[u64]) -> u64 {
        let result = (self.on_host(mode, args)).unwrap_or_else(|| self.in_software(mode, args));
        match self.result_format() {
            Some(format) if format.is_nan(result) => format.nan(),
            Some(Format::F16)
                if mode >> MODE_FP16_OVERFLOW & 1 == 1 && self.overflows(args, result) =>
            {
                result - 1
            }
            Some(format) => format.flush(result, format.flushes_outputs(mode)),
            None => result & ones(self.result_width()),
        }
    }

    fn on_host(self, mode: u32, args: &[u64]) -> Option<u64> {
        let format = self.format;
        if format.rounding(mode) != Round::NearestTiesToEven {
            return None;
        }
        macro_rules! eval_as {
            ($float:ty) => {{
                let flushed = |index: usize| format.flush(args[index], format.flushes_inputs(mode));
                let arg = |index| <$float>::from_bits(flushed(index) as _);
                match self.kind {
                    FloatKind::Add => (arg(0) + arg(1)).to_bits().into(),
                    FloatKind::Mul => (arg(0) * arg(1)).to_bits().into(),
                    FloatKind::Fma => arg(0).mul_add(arg(1), arg(2)).to_bits().into(),
                    FloatKind::Less => (arg(0) < arg(1)).into(),
                    FloatKind::LessEqual => (arg(0) <= arg(1)).into(),
                    FloatKind::Equal => (arg(0) == arg(1)).into(),
                    FloatKind::Unordered => (arg(0).is_nan() || arg(1).is_nan()).into(),
                    _ => return None,
                }
            }};
        }
        match format {
            Format::F32 => Some(eval_as!(f32)),
            Format::F64 => Some(eval_as!(f64)),
            Format::F16 | Format::BF16 => None,
        }
    }

    fn in_software(self, mode: u32, args: &[u64]) -> u64 {
        match self.format {
            Format::F16 => self.eval_as::<Half>(mode, args),
            Format::BF16 => self.eval_as::<BFloat>(mode, args),
            Format::F32 => self.eval_as::<Single>(mode, args),
            Format::F64 => self.eval_as::<Double>(mode, args),
        }
    }

    /// Whether the result is infinite although no argument is.
    fn overflows(self, args: &[u64], result: u64) -> bool {
        let is_infinite = |format: Format, bits| bits & !format.sign_bit() == format.infinity();
        let (format, floats) = match self.kind {
            FloatKind::ConvertFrom(source) => (source, args),
            FloatKind::FromInt { .. } => (self.format, &[][..]),
            FloatKind::Ldexp(_) => (self.format, &args[..1]),
            _ => (self.format, args),
        };
        is_infinite(self.format, result) && !floats.iter().any(|&arg| is_infinite(format, arg))
    }

    fn eval_as<F: Float>(self, mode: u32, args: &[u64]) -> u64
    where
        Double: FloatConvert<F>,
    {
        let format = self.format;
        let round = format.rounding(mode);
        let flushed = |bits, flushes| F::from_bits(format.flush(bits, flushes).into());
        let arg = |index: usize| flushed(args[index], format.flushes_inputs(mode));
        let integral = |round| arg(0).round_to_integral(round).value;
        let any_zero = |a: F, b: F| a.is_zero() || b.is_zero();
        let result = match self.kind {
            FloatKind::Add => arg(0).add_r(arg(1), round).value,
            FloatKind::MulLegacy if any_zero(arg(0), arg(1)) => F::ZERO,
            FloatKind::Mul | FloatKind::MulLegacy => arg(0).mul_r(arg(1), round).value,
            FloatKind::FmaLegacy if any_zero(arg(0), arg(1)) => arg(2),
            FloatKind::Fma | FloatKind::FmaLegacy => arg(0).mul_add_r(arg(1), arg(2), round).value,
            FloatKind::Mad | FloatKind::MadLegacy => {
                let [a, b, c] = [0, 1, 2].map(|index| flushed(args[index], true));
                let is_zero = self.kind == FloatKind::MadLegacy && any_zero(a, b);
                let product = if is_zero {
                    F::ZERO
                } else {
                    flushed(bits(a.mul_r(b, round).value), true)
                };
                flushed(bits(product.add_r(c, round).value), true)
            }
            FloatKind::Min | FloatKind::Max => {
                let (a, b) = (arg(0), arg(1));
                match (a.is_nan(), b.is_nan()) {
                    _ if mode >> MODE_IEEE & 1 == 1 && (a.is_signaling() || b.is_signaling()) => {
                        F::NAN
                    }
                    (true, _) => b,
                    (_, true) => a,
                    _ => extreme(a, b, self.kind == FloatKind::Max),
                }
            }
            FloatKind::Minimum | FloatKind::Maximum if arg(0).is_nan() || arg(1).is_nan() => F::NAN,
            FloatKind::Minimum | FloatKind::Maximum => {
                extreme(arg(0), arg(1), self.kind == FloatKind::Maximum)
            }
            FloatKind::Clamp if format.is_nan(args[0]) && mode >> MODE_DX10_CLAMP & 1 == 0 => {
                F::NAN
            }
            FloatKind::Clamp if format.is_nan(args[0]) || args[0] & format.sign_bit() != 0 => {
                F::ZERO
            }
            FloatKind::Clamp => return args[0].min(format.power_of_two(0)),
            FloatKind::PositiveZero => match flushed(args[0], format.flushes_outputs(mode)) {
                value if value.is_zero() => F::ZERO,
                value => value,
            },
            FloatKind::Floor => integral(Round::TowardNegative),
            FloatKind::Ceil => integral(Round::TowardPositive),
            FloatKind::Trunc => integral(Round::TowardZero),
            FloatKind::RoundEven => integral(Round::NearestTiesToEven),
            FloatKind::Ldexp(width) => {
                arg(0).scalbn_r(signed(args[1], width).clamp(-4096, 4096) as i32, round)
            }
            FloatKind::FrexpMantissa => arg(0).frexp(&mut 0),
            FloatKind::FrexpExponent(_) if !arg(0).is_finite_non_zero() => return 0,
            FloatKind::FrexpExponent(_) => return (arg(0).ilogb() + 1) as u64,
            FloatKind::ConvertFrom(source) => {
                source
                    .widen(source.flush(args[0], source.flushes_inputs(mode)))
                    .convert_r(round, &mut false)
                    .value
            }
            FloatKind::FromInt {
                signed: true,
                width,
            } => F::from_i128_r(signed(args[0], width).into(), round).value,
            FloatKind::FromInt { signed: false, .. } => F::from_u128_r(args[0].into(), round).value,
            FloatKind::ToInt {
                signed: true,
                width,
            } => return arg(0).to_i128(width.into()).value as u64,
            FloatKind::ToInt {
                signed: false,
                width,
            } => return arg(0).to_u128(width.into()).value as u64,
            FloatKind::FromByte(byte) => F::from_u128((args[0] >> (8 * byte) & 0xff).into()).value,
            FloatKind::Less => return (arg(0) < arg(1)).into(),
            FloatKind::LessEqual => return (arg(0) <= arg(1)).into(),
            FloatKind::Equal => return (arg(0) == arg(1)).into(),
            FloatKind::Unordered => return (arg(0).is_nan() || arg(1).is_nan()).into(),
            FloatKind::Class => return args[1] >> class(flushed(args[0], false)),
            FloatKind::Opaque { symbol, commutes } => {
                return format.moderate(hash(symbol, commutes, mode, args));
            }
        };
        bits(result)
    }
}

fn bits(value: impl Float) -> u64 {
    value.to_bits() as u64
}

/// The larger or the smaller of two numbers, with -0 below +0.
fn extreme<F: Float>(a: F, b: F, larger: bool) -> F {
    let a_is_larger = match a.partial_cmp(&b) {
        Some(Ordering::Equal) => b.is_negative(),
        order => order == Some(Ordering::Greater),
    };
    if a_is_larger == larger { a } else { b }
}

/// The bit of a class mask that stands for `value`: the two NaNs, then from minus to plus infinity.
fn class(value: impl Float) -> u32 {
    let from_zero = match () {
        () if value.is_nan() => return (!value.is_signaling()).into(),
        () if value.is_zero() => 0,
        () if value.is_denormal() => 1,
        () if value.is_infinite() => 3,
        () => 2,
    };
    if value.is_negative() {
        5 - from_zero
    } else {
        6 + from_zero
    }
}

fn hash(symbol: Symbol, commutes: bool, mode: u32, args: &[u64]) -> u64 {
    let symbol = symbol.with(mode.into());
    let (symbol, rest) = match args {
        [a, b, rest @ ..] if commutes => (symbol.with(*a.min(b)).with(*a.max(b)), rest),
        _ => (symbol, args),
    };
    rest.iter().fold(symbol, |symbol, &arg| symbol.with(arg)).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_agrees_with_software() {
        use FloatKind::{Add, Equal, Fma, Less, LessEqual, Mul, Unordered};
        for (format, case) in [Format::F32, Format::F64]
            .into_iter()
            .flat_map(|format| (0..4000).map(move |case| (format, case)))
        {
            let args = [0, 1, 2].map(|position| {
                let hash = Symbol(case).with(position).0;
                let sign = hash & format.sign_bit();
                match hash % 7 {
                    0 => sign,
                    1 => sign | format.infinity() | hash >> 8 & 1,
                    2 => sign | hash >> 8 & ones(format.fraction_bits() + 1),
                    3 => hash >> (64 - format.width()),
                    _ => format.moderate(hash),
                }
            });
            let mode = (case as u32 & 15) << 4;
            for kind in [Add, Mul, Fma, Less, LessEqual, Equal, Unordered] {
                let op = FloatOp { kind, format };
                let [ours, theirs] = [
                    op.on_host(mode, &args).unwrap(),
                    op.in_software(mode, &args),
                ];
                let are_nans = format.is_nan(ours) && format.is_nan(theirs);
                assert!(ours == theirs || are_nans, "{op:?} of {args:x?}");
            }
        }
    }
}
