//! Constants on either side of each boundary that an encoding or a fold knows.

use laneproof_mir::ValueType;

use super::dice::Dice;

const INTEGERS: [i64; 27] = [
    1,
    2,
    5,
    31,
    32,
    35,
    63,
    64,
    65,
    -2,
    -16,
    -33,
    -17,
    0xff,
    0x7fff,
    0x8000,
    0xffff,
    0xffff,
    0x1_0000,
    -0x8000,
    -0x8001,
    -1000,
    100_000,
    -100_000,
    0x7fff_ffff,
    -0x8000_0000,
    -0x1_0000,
];

/// Each row holds one number as bf16, f16, f32 and f64. The factors of an output modifier lead.
const FLOATS: [[u64; 4]; 14] = [
    [0x4000, 0x4000, 0x4000_0000, 0x4000 << 48],
    [0x3f00, 0x3800, 0x3f00_0000, 0x3fe0 << 48],
    [0x4080, 0x4400, 0x4080_0000, 0x4010 << 48],
    [0x3f80, 0x3c00, 0x3f80_0000, 0x3ff0 << 48],
    [0xbf80, 0xbc00, 0xbf80_0000, 0xbff0 << 48],
    [0xc000, 0xc000, 0xc000_0000, 0xc000 << 48],
    [0xbf00, 0xb800, 0xbf00_0000, 0xbfe0 << 48],
    [0x3e22, 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882], // 1 / 2 pi
    [0x8000, 0x8000, 0x8000_0000, 0x8000 << 48],          // -0
    [0x4120, 0x4900, 0x4120_0000, 0x4024 << 48],          // 10
    [0x4049, 0x4248, 0x4049_0fdb, 0x4009_21fb_5444_2d18], // pi
    [0x7f80, 0x7c00, 0x7f80_0000, 0x7ff0 << 48],          // infinity
    [0x7fc0, 0x7e00, 0x7fc0_0000, 0x7ff8 << 48],          // NaN
    [0x007f, 0x03ff, 0x007f_ffff, 0x000f_ffff << 32],     // a denormal
];

fn integer(dice: &mut Dice) -> i64 {
    match dice.between(0, 15) {
        0..=1 => 0,
        2..=3 => -1,
        4..=6 => i64::from(dice.between(0, 80)) - 16,
        7 => 1 << dice.between(0, 31),
        8 => (1 << dice.between(6, 31)) ^ -i64::from(dice.chance(50)),
        9 => i64::from(dice.bits() as i32),
        _ => dice.pick(&INTEGERS),
    }
}

fn float(dice: &mut Dice, column: usize) -> i64 {
    let rows = if dice.chance(55) { FLOATS.len() } else { 3 };
    FLOATS[dice.index(rows)][column] as i64
}

/// Two elements of `bits` each: equal, one of them zero, or unrelated.
fn pair(dice: &mut Dice, element: ValueType) -> i64 {
    let mask = (1 << element.bits()) - 1;
    let first = constant(dice, element) & mask;
    let (low, high) = match dice.between(0, 4) {
        0 => (first, first),
        1 => (first, 0),
        2 => (0, first),
        3 => (first, mask),
        _ => (first, constant(dice, element) & mask),
    };
    high << element.bits() | low
}

/// A constant that suits the type, or now and then one that suits another.
pub(super) fn constant(dice: &mut Dice, ty: ValueType) -> i64 {
    use ValueType::{Bf16, F16, F32, F64, I16, I32, I64, V2Bf16, V2F16, V2F16Splat, V2F32, V2I16};
    let ty = match ty.bits() {
        _ if !dice.chance(20) => ty,
        16 => dice.pick(&[I16, F16, Bf16]),
        32 => dice.pick(&[I32, I32, F32, V2I16, V2F16]),
        _ => dice.pick(&[I64, I64, F64, V2F32]),
    };
    let value = match ty {
        Bf16 => float(dice, 0),
        F16 => float(dice, 1),
        F32 => float(dice, 2),
        F64 => float(dice, 3),
        V2I16 => pair(dice, I16),
        V2F16 | V2F16Splat => pair(dice, F16),
        V2Bf16 => pair(dice, Bf16),
        V2F32 => pair(dice, F32),
        _ if ty.bits() == 64 && dice.chance(35) => pair(dice, I32),
        _ => integer(dice),
    };
    match ty.bits() {
        16 => i64::from(value as i16),
        32 => i64::from(value as i32),
        _ => value,
    }
}

/// The integer type of a value of this many 16-bit units.
pub(super) fn integer_type(size: u32) -> ValueType {
    match size {
        1 => ValueType::I16,
        2 => ValueType::I32,
        _ => ValueType::I64,
    }
}

pub(super) fn is_float(ty: ValueType) -> bool {
    use ValueType::{I16, I32, I64, V2I16, V2I32};
    !matches!(ty, I16 | I32 | I64 | V2I16 | V2I32)
}
