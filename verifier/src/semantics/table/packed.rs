//! Opcodes that work on the halves of their operands.

use laneproof_mir::{OpName, Opcode};

use super::Row;
use crate::semantics::float::Format;

/// How the halves of the result come from the sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::semantics) enum Halves {
    /// Each from the halves of all sources that `op_sel` and `op_sel_hi` pick.
    Both,
    /// Each from one source.
    OnePerSource,
    /// One result from sources that are each 32 bits or a half. A 16-bit result may replace one half.
    Mixed { high: bool },
}

/// The row of one half, and how the halves are made.
pub(in crate::semantics) fn packed(opcode: Opcode, stem: &str) -> Option<(Row, Halves)> {
    let format = super::result_format(stem);
    let one_each = |format, width| {
        (
            super::opaque(stem, Some(format), &[width], 16),
            Halves::OnePerSource,
        )
    };
    Some(match stem {
        "V_PK_MOV_B32" => (super::row("V_MOV_B32")?, Halves::OnePerSource),
        "V_PACK_B32_F16" => one_each(Format::F16, 16),
        "V_CVT_PKRTZ_F16_F32" | "V_CVT_PK_F16_F32" | "V_CVT_PK_BF16_F32" => one_each(format?, 32),
        _ if stem.starts_with("V_FMA_MIX") || stem.starts_with("V_MAD_MIX") => {
            let row = super::opaque(
                &stem.replace("MIXLO", "MIX").replace("MIXHI", "MIX"),
                format,
                &[32; 3],
                32,
            );
            (
                row,
                Halves::Mixed {
                    high: stem.contains("MIXHI"),
                },
            )
        }
        _ => {
            let half = format!(
                "V_{}",
                stem.strip_prefix("V_PK_")
                    .filter(|_| stem != "V_PK_FMAC_F16")?
            );
            let width = format.map_or(16, Format::width);
            let count = 2 + usize::from(opcode.operand_index(OpName::Src2).is_some());
            (
                super::row(&half)
                    .unwrap_or_else(|| super::opaque(&half, format, &[width; 3][..count], width)),
                Halves::Both,
            )
        }
    })
}
