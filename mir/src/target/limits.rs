//! The limits of encodings that LLVM's tables do not hold: offsets and the constant bus.

use std::ops::RangeInclusive;

use super::{Features, Generation, OpFlags, OpName, Opcode, Segment, Subtarget, op};

fn unsigned(bits: u32) -> RangeInclusive<i64> {
    0..=(1 << bits) - 1
}

fn signed(bits: u32) -> RangeInclusive<i64> {
    -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
}

#[doc(hidden)]
impl Subtarget {
    /// The immediate offsets of MUBUF and MTBUF instructions.
    pub fn buffer_offset_range(&self) -> RangeInclusive<i64> {
        unsigned(if self.generation() >= Generation::Gfx12 {
            23
        } else {
            12
        })
    }

    /// The immediate offsets of `SCRATCH_` instructions.
    pub fn scratch_offset_range(&self) -> RangeInclusive<i64> {
        self.flat_offset_range(!self.has(Features::NEGATIVE_SCRATCH_OFFSET_BUG))
    }

    fn flat_offset_range(&self, negative: bool) -> RangeInclusive<i64> {
        let bits = match self.generation() {
            _ if !self.has(Features::FLAT_INST_OFFSETS) => return 0..=0,
            Generation::Gfx10 => 12,
            Generation::Gfx12 => 24,
            _ => 13,
        };
        if negative {
            signed(bits)
        } else {
            unsigned(bits - 1)
        }
    }

    /// The most bytes that a MUBUF access of scratch memory can move. Before gfx9 it cannot leave one swizzled element.
    pub(crate) fn widest_buffer_scratch_access(&self) -> u16 {
        if self.generation() >= Generation::Gfx9 || self.has(Features::PRIVATE_ELEMENT_16) {
            16
        } else if self.has(Features::PRIVATE_ELEMENT_8) {
            8
        } else {
            4
        }
    }

    /// How many SGPRs an instruction can name.
    pub(crate) fn addressable_sgprs(&self) -> u32 {
        match self.generation() {
            Generation::Gfx6 | Generation::Gfx7 => 104,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => 106,
        }
    }

    /// How many VGPRs an instruction can name.
    pub(crate) fn addressable_vgprs(&self) -> u32 {
        if self.has(Features::VGPRS_1024) {
            1024
        } else {
            256
        }
    }
}

#[doc(hidden)]
impl Opcode {
    /// The values that a memory instruction's `offset` (or `offset0` and `offset1`) may take.
    ///
    /// It is `None` for other opcodes, spill pseudo instructions among them. Scalar loads count dwords before gfx8.
    pub fn offset_range(self, subtarget: &Subtarget) -> Option<RangeInclusive<i64>> {
        let generation = subtarget.generation();
        if self.is(OpFlags::DS) && self.operand_index(OpName::Offset0).is_some() {
            return Some(unsigned(8));
        }
        self.operand_index(OpName::Offset)?;
        Some(match self {
            // Their offset is a bit pattern, which is printed signed or not.
            op::DS_SWIZZLE_B32 | op::DS_ORDERED_COUNT => -(1 << 15)..=0xffff,
            _ if self.is(OpFlags::DS) => unsigned(16),
            _ if self.is(OpFlags::MUBUF | OpFlags::MTBUF) => subtarget.buffer_offset_range(),
            _ if self.is(OpFlags::FLAT_SCRATCH) => subtarget.scratch_offset_range(),
            _ if self.is(OpFlags::FLAT) => subtarget.flat_offset_range(
                self.is(OpFlags::FLAT_GLOBAL) || generation >= Generation::Gfx12,
            ),
            _ if self.is(OpFlags::SMRD) => match (generation, self.name().contains("BUFFER")) {
                (Generation::Gfx6 | Generation::Gfx7, _) => unsigned(8),
                (Generation::Gfx12, true) => unsigned(23),
                (Generation::Gfx12, false) => signed(24),
                (Generation::Gfx8, _) | (_, true) => unsigned(20),
                _ => signed(21),
            },
            _ => return None,
        })
    }

    /// Whether the offset is within [`Opcode::offset_range`] and clear of gfx10's faults.
    pub(crate) fn is_legal_offset(self, offset: i64, subtarget: &Subtarget) -> bool {
        let is_mishandled = match self.facts().access.map(|access| access.segment) {
            Some(Segment::Scratch) => {
                subtarget.has(Features::NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG)
                    && offset < 0
                    && offset % 4 != 0
            }
            Some(Segment::Flat) => subtarget.has(Features::FLAT_SEGMENT_OFFSET_BUG) && offset != 0,
            _ => false,
        };
        self.offset_range(subtarget)
            .is_none_or(|range| range.contains(&offset))
            && !is_mishandled
    }

    /// How many distinct scalar values a vector instruction may read: SGPRs, a literal, and an implicit VCC or M0.
    pub fn constant_bus_limit(self, subtarget: &Subtarget) -> u32 {
        let is_wide_shift = matches!(
            self,
            op::V_LSHLREV_B64_e64
                | op::V_LSHLREV_B64_pseudo_e32
                | op::V_LSHLREV_B64_pseudo_e64
                | op::V_LSHRREV_B64_e64
                | op::V_ASHRREV_I64_e64
        );
        if subtarget.generation() < Generation::Gfx10
            || (is_wide_shift && !subtarget.has(Features::GFX1250_INSTS))
        {
            1
        } else {
            2
        }
    }
}
