//! What an immediate means to an operand, and whether an encoding can hold it.
//!
//! MIR stores a signed 64-bit number. An operand narrower than that takes its low bits, so -3 and 4294967293 are the
//! same 32-bit value. A 64-bit operand usually has only a 32-bit literal to draw on, so most numbers do not fit it.

use super::{Features, Generation, Subtarget, ValueType};

/// ±0.5, ±1, ±2, ±4 and 1/(2π) in each format.
const F16: [u64; 9] = [
    0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118,
];
const BF16: [u64; 9] = [
    0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22,
];
const F32: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const F64: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

/// How an instruction holds a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// In the operand field, at no cost.
    Inline,
    /// In a dword after the instruction.
    Literal(u32),
    /// In two dwords after the instruction, which only the 32-bit encodings of gfx1250 allow.
    Literal64(u64),
}

#[doc(hidden)]
impl ValueType {
    /// The bit patterns of the floats that are inline constants for this type.
    fn inline_floats(self, subtarget: &Subtarget) -> &'static [u64] {
        let all: &[u64] = match self {
            Self::I16 => return &[],
            Self::F16 | Self::V2F16 | Self::V2F16Splat => &F16,
            Self::Bf16 | Self::V2Bf16 => &BF16,
            Self::I32 | Self::F32 | Self::V2I16 | Self::V2I32 | Self::V2F32 => &F32,
            Self::I64 | Self::F64 => &F64,
        };
        &all[..all.len() - usize::from(!subtarget.has(Features::INV_2PI))]
    }

    /// Whether the immediate is an inline constant for an operand of this type.
    pub fn is_inline(self, imm: i64, subtarget: &Subtarget) -> bool {
        let (signed, bits) = match self {
            Self::I64 | Self::F64 => (imm, imm as u64),
            Self::I16 | Self::F16 | Self::Bf16 => ((imm as i16).into(), (imm as u16).into()),
            Self::V2F16Splat if subtarget.generation() >= Generation::Gfx11 && imm as u32 != 0 => {
                return imm as u16 == (imm >> 16) as u16 && Self::F16.is_inline(imm, subtarget);
            }
            _ => ((imm as i32).into(), (imm as u32).into()),
        };
        // LLVM encodes 65535 as a literal for a 16-bit integer, although -1 is the same value.
        let signed = if self == Self::I16 {
            (imm as i32).into()
        } else {
            signed
        };
        (-16..=64).contains(&signed) || self.inline_floats(subtarget).contains(&bits)
    }

    /// The shortest way to hold the immediate, or `None` if no encoding delivers it.
    ///
    /// A 64-bit integer from 2^31 to 2^32 - 1, or a negative one, counts as a literal although its value then depends on
    /// how the opcode extends it. [`ValueType::is_exact`] rules those out.
    pub fn encode(self, imm: i64, subtarget: &Subtarget) -> Option<Encoding> {
        let wide = subtarget
            .has(Features::LITERALS_64_BIT)
            .then_some(Encoding::Literal64(imm as u64));
        let fits_dword = i32::try_from(imm).is_ok() || u32::try_from(imm).is_ok();
        match self {
            _ if self.is_inline(imm, subtarget) => Some(Encoding::Inline),
            Self::I16 | Self::F16 | Self::Bf16 => Some(Encoding::Literal((imm as u16).into())),
            Self::F64 if imm as u32 == 0 => Some(Encoding::Literal((imm >> 32) as u32)),
            Self::F64 => wide,
            Self::I64 if !(0..1 << 31).contains(&imm) && wide.is_some() => wide,
            Self::I64 if !fits_dword => None,
            _ => Some(Encoding::Literal(imm as u32)),
        }
    }

    /// The bits that the operand receives. `signed` is whether the opcode sign-extends a literal to 64 bits.
    ///
    /// A packed 32-bit operand receives the low dword in both elements. An immediate without an encoding is returned
    /// as it is.
    pub fn delivered(self, imm: i64, signed: bool, subtarget: &Subtarget) -> u64 {
        match (self, self.encode(imm, subtarget)) {
            (Self::I64, Some(Encoding::Literal(dword))) if signed => i64::from(dword as i32) as u64,
            (Self::I64, Some(Encoding::Literal(dword))) => dword.into(),
            (Self::V2I32 | Self::V2F32, _) => u64::from(imm as u32) * 0x1_0000_0001,
            _ => imm as u64 & u64::MAX >> (64 - self.bits()),
        }
    }

    /// Whether the immediate has an encoding that delivers its own bits, whichever opcode reads it.
    pub fn is_exact(self, imm: i64, subtarget: &Subtarget) -> bool {
        let own = imm as u64 & u64::MAX >> (64 - self.bits());
        self.encode(imm, subtarget).is_some()
            && [false, true]
                .iter()
                .all(|&signed| self.delivered(imm, signed, subtarget) == own)
    }
}
