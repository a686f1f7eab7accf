//! Float arithmetic and conversions, scalar and vector.
//!
//! Approximations such as the reciprocal have no row: the manuals give their error, not their bits.

use super::{Row, Type};
use crate::semantics::float::{FloatKind, FloatOp, Format};
use crate::semantics::lane::Kind;

pub(super) fn row(root: &str, ty: Type) -> Option<Row> {
    // No manual at hand says how bfloat16 arithmetic rounds and flushes. A clamp needs only the maximum.
    if ty == Type::Float(Format::BF16) && !matches!(root, "MAX" | "MAX_NUM") {
        return None;
    }
    if let Some(row) = root
        .strip_prefix("CVT_")
        .and_then(Type::parse)
        .and_then(|to| conversion(to, ty))
    {
        return Some(row);
    }
    let Type::Float(format) = ty else { return None };
    let width = format.width();
    let of = |kind| Kind::Float(FloatOp { kind, format });
    let same = |kind, count| Row::same(of(kind), count, width);
    let subtract = || {
        let mut row = same(FloatKind::Add, 2);
        row.op.neg = 0b10;
        row
    };
    Some(match root {
        "ADD" => same(FloatKind::Add, 2),
        "SUB" => subtract(),
        "SUBREV" => subtract().reversed(),
        "MUL" => same(FloatKind::Mul, 2),
        "MUL_LEGACY" => same(FloatKind::MulLegacy, 2),
        // The literal of an AK or MK form stands where its operand does: last, or second.
        "FMA" | "FMAC" | "FMAAK" | "FMAMK" => same(FloatKind::Fma, 3),
        "MAD" | "MAC" | "MADAK" | "MADMK" => same(FloatKind::Mad, 3),
        "FMA_LEGACY" | "FMAC_LEGACY" => same(FloatKind::FmaLegacy, 3),
        "MAD_LEGACY" | "MAC_LEGACY" => same(FloatKind::MadLegacy, 3),
        "MIN" | "MIN_NUM" => same(FloatKind::Min, 2),
        "MAX" | "MAX_NUM" => same(FloatKind::Max, 2),
        "MINIMUM" => same(FloatKind::Minimum, 2),
        "MAXIMUM" => same(FloatKind::Maximum, 2),
        "FLOOR" => same(FloatKind::Floor, 1),
        "CEIL" => same(FloatKind::Ceil, 1),
        "TRUNC" => same(FloatKind::Trunc, 1),
        "RNDNE" => same(FloatKind::RoundEven, 1),
        "LDEXP" => Row::new(
            of(FloatKind::Ldexp(width.min(32))),
            &[width, width.min(32)],
            width,
        ),
        "FREXP_MANT" => same(FloatKind::FrexpMantissa, 1),
        "FREXP_EXP_I16" | "FREXP_EXP_I32" => Row::new(
            of(FloatKind::FrexpExponent(width.min(32))),
            &[width],
            width.min(32),
        ),
        _ => return None,
    })
}

fn conversion(to: Type, from: Type) -> Option<Row> {
    let (kind, format, source, result) = match (to, from) {
        (Type::Float(to), Type::Float(from)) => {
            (FloatKind::ConvertFrom(from), to, from.width(), to.width())
        }
        (Type::Float(to), Type::Int(sign, width)) => {
            (FloatKind::from_int(sign, width), to, width, to.width())
        }
        (Type::Int(sign, width), Type::Float(from)) => {
            (FloatKind::to_int(sign, width), from, from.width(), width)
        }
        _ => return None,
    };
    Some(Row::new(
        Kind::Float(FloatOp { kind, format }),
        &[source],
        result,
    ))
}

/// `CVT_F32_UBYTE0` to `CVT_F32_UBYTE3`.
pub(super) fn byte_conversion(name: &str) -> Option<Row> {
    let byte = name.strip_prefix("CVT_F32_UBYTE")?.parse().ok()?;
    Some(Row::new(
        Kind::Float(FloatOp {
            kind: FloatKind::FromByte(byte),
            format: Format::F32,
        }),
        &[32],
        32,
    ))
}
