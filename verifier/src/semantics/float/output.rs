//! The output modifiers: omod, and then the clamp.
//!
//! Omod acts on the rounded result. It turns a zero or a denormal into +0, multiplies, and flushes an underflow
//! to a zero of its sign. `docs/instructions.md` gives the evidence for this, and for when MODE turns omod off.

use laneproof_mir::{Generation, OpFlags, Opcode, Subtarget, ValueType};

use super::{FloatKind, FloatOp, MODE_IEEE};
use crate::semantics::domain::{BinaryOp, Domain};

/// An omod field that is not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::semantics) struct Omod {
    /// The factor is 2 to this power.
    exponent: i8,
    is_off_in_ieee_mode: bool,
    is_off_with_denormals: bool,
}

impl Omod {
    pub(in crate::semantics) fn new(
        field: i64,
        opcode: Opcode,
        subtarget: &Subtarget,
    ) -> Option<Self> {
        let heeds_mode = subtarget.generation() < Generation::Gfx12;
        let has_no_denormals = opcode.is(OpFlags::TRANS)
            && matches!(opcode.float_operation(), Some((name, ValueType::F32)) if name != "SIN");
        Some(Self {
            exponent: [None, Some(1), Some(2), Some(-1)][field as usize & 3]?,
            is_off_in_ieee_mode: heeds_mode,
            is_off_with_denormals: heeds_mode && !has_no_denormals,
        })
    }
}

/// Modifies `value`, the result of `op`. Neither modifier touches an integer.
pub(in crate::semantics) fn modify_output<D: Domain>(
    d: &mut D,
    op: FloatOp,
    mode: D::Value,
    mut value: D::Value,
    omod: Option<Omod>,
    clamp: bool,
) -> D::Value {
    let Some(format) = op.result_format() else {
        return value;
    };
    let of = |kind| FloatOp { kind, format };
    if let Some(omod) = omod {
        let keeps_denormals = format.mode_field().unwrap_or(0) + 5;
        let others = d.constant(32, !(1u32 << keeps_denormals) as u64);
        let flushing = d.binary(BinaryOp::And, mode, others);
        let factor = d.constant(format.width(), format.power_of_two(omod.exponent.into()));
        let operand = d.float(of(FloatKind::PositiveZero), flushing, &[value]);
        let mut scaled = d.float(of(FloatKind::Mul), flushing, &[operand, factor]);
        for (is_off, bit) in [
            (omod.is_off_in_ieee_mode, MODE_IEEE),
            (omod.is_off_with_denormals, keeps_denormals),
        ] {
            if is_off {
                let is_set = d.extract(mode, bit, 1);
                scaled = d.select(is_set, value, scaled);
            }
        }
        value = scaled;
    }
    if clamp {
        d.float(of(FloatKind::Clamp), mode, &[value])
    } else {
        value
    }
}
