//! Sub-dword addressing: sources that are a byte or a half of a register, and results that go into one.

use laneproof_mir::{OpName, ValueType};

use super::arithmetic::Input;
use super::{Decoded, Decoder};
use crate::program::{Dest, Place, Source, Taint};
use crate::semantics::domain::Width;
use crate::semantics::integer::{IntOp, Sign};
use crate::semantics::lane::NEG;

/// SDWA's sign extension. Releases before 21 use [`NEG`] for it.
const SEXT: u8 = 16;
/// The SDWA selector of the whole register. Below it come the four bytes and the two halves.
pub(in crate::semantics) const SDWA_DWORD: i64 = 6;

/// The position and size of an SDWA selector's field.
pub(super) fn sdwa_field(selector: i64) -> Option<(Width, Width)> {
    match selector {
        0..4 => Some((8 * selector as Width, 8)),
        4..SDWA_DWORD => Some((16 * (selector - 4) as Width, 16)),
        _ => None,
    }
}

impl Decoder<'_> {
    pub(super) fn sdwa_input(
        &mut self,
        index: usize,
        selector: OpName,
        units: u16,
        modifiers: u8,
    ) -> Decoded<Input> {
        let is_float = matches!(
            self.value_type(index),
            Some(ValueType::F16 | ValueType::F32 | ValueType::Bf16)
        );
        let extension = if is_float { SEXT } else { SEXT | NEG };
        // The encoding of a float source has no bit for the extension.
        let sign = if is_float || modifiers & extension == 0 {
            Sign::Unsigned
        } else {
            Sign::Signed
        };
        let source = match self.instr().imm(selector).and_then(sdwa_field) {
            None => self.source(index, units)?,
            Some((low, bits)) => match self.half(index, low >= 16)? {
                half if u16::from(bits) == 16 * units => half,
                half => {
                    let extend = IntOp::Extend {
                        sign,
                        low: low % 16,
                        bits,
                        width: 16 * units as Width,
                    };
                    Source::Reg(self.computed(extend, &[half], units, Taint::Strict))
                }
            },
        };
        Ok(Input {
            source,
            modifiers: modifiers & !extension,
        })
    }

    /// Puts an SDWA result in its field. The other bits are zeros, its sign, or the tied operand's.
    pub(super) fn deposit(&mut self, value: Place, (low, bits): (Width, Width)) -> Decoded {
        let (instr, to) = (self.instr(), self.def_as(0, 2, true)?);
        let unused = instr.imm(OpName::DstUnused).unwrap_or(0);
        let sign = if unused == 1 {
            Sign::Signed
        } else {
            Sign::Unsigned
        };
        let mut args = vec![Source::Reg(value)];
        if unused == 2 {
            let tied = instr.operands.iter().position(|old| {
                old.is_implicit()
                    && old
                        .as_reg()
                        .is_some_and(|old| old.is_use() && old.tied_to.is_some())
            });
            args.push(tied.map_or(Ok(Source::Reg(to)), |index| self.source(index, 2))?);
        }
        self.compute(
            IntOp::Deposit { sign, low, bits },
            &args,
            &[Dest::Reg(to)],
            Taint::Pieces(args.len() as u8),
        );
        Ok(())
    }
}
