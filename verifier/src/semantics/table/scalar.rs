//! The scalar unit's integer and bit operations, with what each leaves in SCC.

use super::Type::{Bits, Int};
use super::{Row, Type};
use crate::program::Taint;
use crate::semantics::domain::UnaryOp;
use crate::semantics::integer::Sign::{Signed, Unsigned};
use crate::semantics::integer::{Basic, IntOp, IntTest};
use crate::semantics::lane::Flag::{NonZero, Own};

pub(super) fn row(root: &str, ty: Type) -> Option<Row> {
    let bitwise = |op, width| {
        Row::same(IntOp::Basic(op), 2, width)
            .flag(NonZero)
            .taint(Taint::Bitwise)
    };
    let shift = |op, width| Row::new(IntOp::Basic(op), &[width, 32], width).flag(NonZero);
    Some(match (root, ty) {
        ("AND", Bits(width)) => bitwise(Basic::And, width),
        ("OR", Bits(width)) => bitwise(Basic::Or, width),
        ("XOR", Bits(width)) => bitwise(Basic::Xor, width),
        ("NAND", Bits(width)) => bitwise(Basic::Nand, width),
        ("NOR", Bits(width)) => bitwise(Basic::Nor, width),
        ("XNOR", Bits(width)) => bitwise(Basic::Xnor, width),
        ("ANDN2", Bits(width)) => bitwise(Basic::AndNot, width),
        ("ORN2", Bits(width)) => bitwise(Basic::OrNot, width),
        ("ANDN1", Bits(width)) => bitwise(Basic::AndNot, width).reversed(),
        ("ORN1", Bits(width)) => bitwise(Basic::OrNot, width).reversed(),
        ("NOT", Bits(width)) => Row::same(IntOp::Unary(UnaryOp::Not), 1, width)
            .flag(NonZero)
            .taint(Taint::Bitwise),
        ("BREV", Bits(width)) => Row::same(IntOp::Unary(UnaryOp::Reverse), 1, width),
        ("WQM", Bits(width)) => Row::same(IntOp::WholeQuads, 1, width).flag(NonZero),
        ("LSHL", Bits(width)) => shift(Basic::Shl, width),
        ("LSHR", Bits(width)) => shift(Basic::LShr, width),
        ("ASHR", Int(_, width)) => shift(Basic::AShr, width),
        ("CSELECT" | "CMOV", Bits(width)) | ("CMOVK", Int(_, width)) => {
            Row::select(width).order([2, 0, 1, 3])
        }
        ("ADD" | "ADDK", Int(sign, 32)) => Row::same(IntOp::Add(sign), 2, 32).flag(Own),
        ("SUB", Int(sign, 32)) => Row::same(IntOp::Sub(sign), 2, 32).flag(Own),
        ("ADD", Int(sign, 64)) => Row::same(IntOp::Add(sign), 2, 64),
        ("SUB", Int(sign, 64)) => Row::same(IntOp::Sub(sign), 2, 64),
        ("ADDC", Int(sign, 32)) => Row::new(IntOp::Add(sign), &[32, 32, 1], 32).flag(Own),
        ("SUBB", Int(sign, 32)) => Row::new(IntOp::Sub(sign), &[32, 32, 1], 32).flag(Own),
        ("LSHL1_ADD" | "LSHL2_ADD" | "LSHL3_ADD" | "LSHL4_ADD", _) => {
            Row::same(IntOp::ShiftAdd(root.as_bytes()[4] - b'0'), 2, 32).flag(Own)
        }
        ("MUL" | "MULK", Int(_, width)) => Row::same(IntOp::Basic(Basic::Mul), 2, width),
        ("MUL_HI", Int(sign, 32)) => Row::same(IntOp::MulHigh { sign, bits: 32 }, 2, 32),
        ("MIN", Int(sign, 32)) => Row::same(IntOp::Basic(Basic::Min(sign)), 2, 32).flag(Own),
        ("MAX", Int(sign, 32)) => Row::same(IntOp::Basic(Basic::Max(sign)), 2, 32).flag(Own),
        ("ABS", Int(Signed, 32)) => Row::same(IntOp::Magnitude, 1, 32).flag(NonZero),
        ("ABSDIFF", Int(Signed, 32)) => Row::same(IntOp::Magnitude, 2, 32).flag(NonZero),
        ("SEXT_I32", Int(sign, bits)) => Row::extend(sign, bits),
        ("BFE", Int(sign, width)) => {
            Row::new(IntOp::Field(sign), &[width, 32], width).flag(NonZero)
        }
        ("BFM", Bits(width)) => Row::new(IntOp::FieldMask(width), &[32, 32], width),
        // The decoder turns the bit's number into a mask, so that definedness is that of an AND or OR.
        ("BITSET0" | "BITSET1", Bits(width)) => {
            let op = if root == "BITSET1" {
                Basic::Or
            } else {
                Basic::AndNot
            };
            let row = Row::new(IntOp::Basic(op), &[32, width], width);
            Row {
                takes_bit: true,
                ..row.reversed().taint(Taint::Bitwise)
            }
        }
        ("BITCMP0" | "BITCMP1", Bits(width)) => Row::new(
            IntOp::Test(IntTest::BitIs(root == "BITCMP1")),
            &[width, 32],
            1,
        ),
        ("BCNT0_I32" | "BCNT1_I32", Bits(width)) => {
            Row::new(IntOp::Count(root == "BCNT1_I32"), &[width], 32).flag(NonZero)
        }
        ("FF1_I32", Bits(width)) => Row::new(IntOp::FindLowest, &[width], 32),
        ("FLBIT_I32", Bits(width)) => Row::new(IntOp::FindHighest(Unsigned), &[width], 32),
        ("FLBIT", Int(Signed, 32)) => Row::same(IntOp::FindHighest(Signed), 1, 32),
        ("PACK_LL_B32" | "PACK_LH_B32" | "PACK_HL_B32" | "PACK_HH_B32", _) => {
            let high = [5, 6].map(|at| root.as_bytes()[at] == b'H');
            Row::same(IntOp::Pack { high }, 2, 32).taint(Taint::Pieces(2))
        }
        _ => return None,
    })
}
