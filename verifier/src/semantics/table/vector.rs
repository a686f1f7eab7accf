//! The vector unit's integer and bit operations. A packed opcode takes the row of one half.

use super::Type::{Bits, Int};
use super::{Row, Type};
use crate::program::Taint;
use crate::semantics::domain::UnaryOp;
use crate::semantics::integer::{Basic, IntOp};
use crate::semantics::lane::Flag::Own;

pub(super) fn row(root: &str, ty: Type) -> Option<Row> {
    if let Some((before, after)) = root.split_once("REV").filter(|_| root != "BFREV") {
        let mut row = row(&format!("{before}{after}"), ty)?;
        row.sources.swap(0, 1);
        return Some(row.reversed());
    }
    let basic = |op, width| Row::same(IntOp::Basic(op), 2, width);
    let bitwise = |op, width| basic(op, width).taint(Taint::Absorbing);
    let shift = |op, width: u8| Row::new(IntOp::Basic(op), &[width, width.min(32)], width);
    let chain = |first, second, width| Row::same(IntOp::Chain(first, second), 3, width);
    let mul_add = |sign, bits, width| IntOp::MulAdd { sign, bits, width };
    Some(match (root, ty) {
        ("AND", Bits(width)) => bitwise(Basic::And, width),
        ("OR", Bits(width)) => bitwise(Basic::Or, width),
        ("XOR", Bits(width)) => bitwise(Basic::Xor, width),
        ("XNOR", Bits(width)) => bitwise(Basic::Xnor, width),
        ("NOT", Bits(width)) => {
            Row::same(IntOp::Unary(UnaryOp::Not), 1, width).taint(Taint::Absorbing)
        }
        ("BFREV", Bits(32)) => Row::same(IntOp::Unary(UnaryOp::Reverse), 1, 32),
        ("MOV", Bits(width)) => Row::same(IntOp::Identity, 1, width),
        ("CNDMASK", Bits(width)) => Row::select(width),
        ("LSHL", Bits(width)) => shift(Basic::Shl, width),
        ("LSHR", Bits(width)) => shift(Basic::LShr, width),
        ("ASHR", Int(_, width)) => shift(Basic::AShr, width),
        ("ADD" | "ADD_NC", Int(sign, width)) => Row::same(IntOp::Add(sign), 2, width),
        ("SUB" | "SUB_NC", Int(sign, width)) => Row::same(IntOp::Sub(sign), 2, width),
        ("ADD_CO", Int(sign, 32)) => Row::same(IntOp::Add(sign), 2, 32).flag(Own),
        ("SUB_CO", Int(sign, 32)) => Row::same(IntOp::Sub(sign), 2, 32).flag(Own),
        ("ADDC", Int(sign, 32)) => Row::new(IntOp::Add(sign), &[32, 32, 1], 32).flag(Own),
        ("SUBB", Int(sign, 32)) => Row::new(IntOp::Sub(sign), &[32, 32, 1], 32).flag(Own),
        ("MUL_LO", Int(_, width)) | ("MUL", Int(_, width @ 64)) => basic(Basic::Mul, width),
        ("MUL_HI", Int(sign, bits)) | ("MUL_HI_U32" | "MUL_HI_I32", Int(sign, bits)) => {
            Row::same(IntOp::MulHigh { sign, bits }, 2, 32)
        }
        ("MUL_U32" | "MUL_I32", Int(sign, bits)) => Row::same(mul_add(sign, bits, 32), 2, 32),
        ("MAD", Int(sign, width @ 16)) => Row::same(mul_add(sign, width, width), 3, width),
        ("MAD", Int(_, 32)) => chain(Basic::Mul, Basic::Add, 32),
        ("MAD_U32" | "MAD_I32", Int(sign, bits)) => {
            let factor = bits.next_power_of_two();
            Row::new(mul_add(sign, bits, 32), &[factor, factor, 32], 32)
        }
        ("MAD_U64" | "MAD_I64" | "MAD_NC_U64" | "MAD_NC_I64", Int(sign, bits @ 32)) => {
            let row = Row::new(mul_add(sign, bits, 64), &[32, 32, 64], 64);
            if root.contains("NC") {
                row
            } else {
                row.flag(Own)
            }
        }
        ("MIN", Int(sign, width)) => basic(Basic::Min(sign), width),
        ("MAX", Int(sign, width)) => basic(Basic::Max(sign), width),
        ("MIN3", Int(sign, width)) => chain(Basic::Min(sign), Basic::Min(sign), width),
        ("MAX3", Int(sign, width)) => chain(Basic::Max(sign), Basic::Max(sign), width),
        ("MINMAX", Int(sign, width)) => chain(Basic::Min(sign), Basic::Max(sign), width),
        ("MAXMIN", Int(sign, width)) => chain(Basic::Max(sign), Basic::Min(sign), width),
        ("MED3", Int(sign, width)) => Row::same(IntOp::Median(sign), 3, width),
        ("ADD3", _) => chain(Basic::Add, Basic::Add, 32),
        ("OR3", _) => chain(Basic::Or, Basic::Or, 32),
        ("XOR3", _) => chain(Basic::Xor, Basic::Xor, 32),
        ("XAD", _) => chain(Basic::Xor, Basic::Add, 32),
        ("AND_OR", _) => chain(Basic::And, Basic::Or, 32),
        ("ADD_LSHL", _) => chain(Basic::Add, Basic::Shl, 32),
        ("LSHL_OR", _) => chain(Basic::Shl, Basic::Or, 32),
        ("LSHL_ADD", Int(_, 32)) => chain(Basic::Shl, Basic::Add, 32),
        ("LSHL_ADD", Int(_, 64)) => {
            Row::new(IntOp::Chain(Basic::ShortShl, Basic::Add), &[64, 32, 64], 64)
        }
        ("BFE", Int(sign, 32)) => Row::same(IntOp::Field(sign), 3, 32),
        ("BFI", _) => Row::same(IntOp::Insert, 3, 32).taint(Taint::Pieces(3)),
        ("BFM", _) => Row::same(IntOp::FieldMask(32), 2, 32),
        ("ALIGNBIT", _) => Row::new(IntOp::Align(0), &[32, 32, 16], 32).taint(Taint::Pieces(2)),
        ("ALIGNBYTE", _) => Row::new(IntOp::Align(3), &[32, 32, 16], 32).taint(Taint::Pieces(2)),
        ("PERM", Bits(32)) => Row::same(IntOp::Permute, 3, 32).taint(Taint::Pieces(2)),
        ("BITOP3", Bits(width)) => Row::same(IntOp::Table(0), 3, width).taint(Taint::Pieces(3)),
        ("BCNT_U32", _) => Row::same(IntOp::Count(true), 2, 32),
        ("FFBL", _) => Row::same(IntOp::FindLowest, 1, 32),
        ("FFBH", Int(sign, 32)) => Row::same(IntOp::FindHighest(sign), 1, 32),
        ("MBCNT_LO_U32", _) => Row::same(IntOp::CountBelowLane(0), 2, 32),
        ("MBCNT_HI_U32", _) => Row::same(IntOp::CountBelowLane(32), 2, 32),
        ("CVT_I32" | "CVT_U32", Int(sign, bits @ 16)) => Row::extend(sign, bits),
        _ => return None,
    })
}
