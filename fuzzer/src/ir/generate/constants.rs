//! Constants on either side of what an encoding can hold.

use crate::generate::Dice;
use crate::ir::types::{Scalar, Type};

/// The inline constants, and a few that are not.
const FLOATS: [f32; 14] = [
    1.0, 0.0, 2.0, 0.5, 4.0, -1.0, -0.5, -2.0, -4.0, -0.0, 3.0, 0.25, 10.0, 255.0,
];

/// The bits of a number that every format holds exactly.
pub(super) fn float_bits(scalar: Scalar, value: f32) -> u64 {
    let bits = u64::from(value.to_bits());
    match scalar {
        Scalar::Double => f64::from(value).to_bits(),
        Scalar::Bfloat => bits >> 16,
        Scalar::Half if value == 0.0 => bits >> 16,
        Scalar::Half => bits >> 31 << 15 | ((bits >> 23 & 0xff) - 112) << 10 | (bits >> 13 & 0x3ff),
        _ => bits,
    }
}

fn integer(dice: &mut Dice, width: u32) -> u64 {
    let bit = |dice: &mut Dice| 1u64 << dice.between(0, width.min(64) - 1);
    match dice.between(0, 11) {
        0..=2 => dice.pick(&[1, 0, -1i64, 2, 4, 8, 16]) as u64,
        3 => dice.pick(&[64, 65, -16i64, -17, 63, -64]) as u64,
        4 => bit(dice),
        5 => !bit(dice),
        6 => bit(dice) - 1,
        7 => dice.pick(&[
            0xff,
            0xffff,
            0xff00,
            0xffff_0000,
            0x7fff,
            0x8000,
            0xff_ffff,
            0x8000_0000,
            0x7fff_ffff,
            !0x7fff,
        ]),
        8 if width >= 16 => {
            let format = [Scalar::Half, Scalar::Float, Scalar::Double][width.min(64) as usize / 32];
            float_bits(format, dice.pick(&FLOATS))
        }
        9 | 10 if width >= 32 => {
            let half = width.min(64) / 2;
            integer(dice, half) << half | integer(dice, half) & ((1 << half) - 1)
        }
        _ => dice.bits(),
    }
}

fn element(dice: &mut Dice, ty: Type) -> u64 {
    match (ty.is_float(), dice.chance(25)) {
        (false, _) => integer(dice, ty.width()),
        (true, false) => float_bits(ty.scalar, dice.pick(&FLOATS)),
        // Without the highest bit of the exponent, any bits are a number.
        (true, true) => integer(dice, ty.width()) & !(1 << (ty.width() - 2)),
    }
}

/// A constant of the type, which is no NaN.
pub(crate) fn constant(dice: &mut Dice, ty: Type) -> String {
    let splat = (ty.len == 1 || dice.chance(50)).then(|| element(dice, ty));
    ty.constant(|| splat.unwrap_or_else(|| element(dice, ty)))
}
