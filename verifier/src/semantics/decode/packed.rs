//! Instructions that work on the halves of their operands: packed arithmetic, packing
//! conversions and mixed-precision multiply-adds.

use laneproof_mir::{Features, OpFlags, OpName, Operand, ValueType};
use smallvec::SmallVec;

use super::arithmetic::{Input, OP_SEL, OP_SEL_HI};
use super::family::Plan;
use super::operands::constant;
use super::sdwa::sdwa_field;
use super::{Decoded, Decoder};
use crate::program::{Dest, Source, Taint};
use crate::semantics::domain::Symbol;
use crate::semantics::lane::{ABS, Kind, LaneOp, NEG};
use crate::semantics::table::{Halves, Row};

impl Decoder<'_> {
    pub(super) fn packed(&mut self, plan: &Plan, row: &Row, halves: Halves) -> Decoded {
        if let Halves::Mixed { high } = halves {
            return self.mixed(plan, row, high);
        }
        let units = u16::from(row.result / 16);
        let field = self.instr().imm(OpName::DstSel).and_then(sdwa_field);
        let to = match field {
            Some(_) => self.temporary(2 * units, true),
            None => self.def_as(0, 2 * units, true)?,
        };
        let mut steps = SmallVec::<[(LaneOp, SmallVec<[Source; 4]>); 2]>::new();
        for half in 0..2 {
            let mut inputs = SmallVec::<[Input; 4]>::new();
            for position in row
                .order
                .into_iter()
                .map(usize::from)
                .filter(|&position| position < row.sources.len())
            {
                let index = *plan
                    .sources
                    .get(if halves == Halves::Both {
                        position
                    } else {
                        half
                    })
                    .ok_or_else(|| self.unsupported("too few sources"))?;
                let modifiers = self.modifiers(index)?;
                inputs.push(match (halves, row.sources[position]) {
                    _ if self.instr().is(OpFlags::SDWA) => {
                        let selector = [OpName::Src0Sel, OpName::Src1Sel][half];
                        self.sdwa_input(index, selector, 2, modifiers)?
                    }
                    (Halves::Both, _) => Input {
                        source: self.element(
                            index,
                            units,
                            modifiers & [OP_SEL, OP_SEL_HI][half] != 0,
                        )?,
                        modifiers: if modifiers & [NEG, ABS][half] != 0 {
                            NEG
                        } else {
                            0
                        },
                    },
                    (_, width) if width == row.result => Input {
                        source: self.element(index, units, modifiers & OP_SEL != 0)?,
                        modifiers: modifiers & (NEG | ABS),
                    },
                    _ => Input {
                        source: self.source(index, 2)?,
                        modifiers: modifiers & (NEG | ABS),
                    },
                });
            }
            let op = self.specialise(plan, row, &mut inputs, row.op.result_format().is_some())?;
            steps.push((
                LaneOp { omod: None, ..op },
                inputs.iter().map(|input| input.source).collect(),
            ));
        }
        let mut low = to.slice(0, units);
        if steps[1]
            .1
            .iter()
            .any(|arg| matches!(arg, Source::Reg(place) if place.overlaps(low)))
        {
            let temporary = self.temporary(units, true);
            self.deferred.insert(0, (low, Source::Reg(temporary)));
            low = temporary;
        }
        for ((op, args), to) in steps.into_iter().zip([low, to.slice(units, units)]) {
            self.apply(op, &args, &[Dest::Reg(to)], Taint::Strict);
        }
        field.map_or(Ok(()), |field| self.deposit(to, field))
    }

    /// One element, of `units` units, of a packed source.
    fn element(&mut self, index: usize, units: u16, high: bool) -> Decoded<Source> {
        if units == 1 {
            return self.half(index, high);
        }
        // On gfx1250 both elements of a scalar are its low dword.
        let is_vector =
            (self.operand(index)?.as_reg()).is_some_and(|reg| self.function.is_vector(reg.reg));
        let high = high && (is_vector || !self.subtarget.has(Features::GFX1250_INSTS));
        // Only 32 bits of a constant are encoded. Whether the high element then repeats them or
        // extends them depends on the target, so it is known only when the constant asks for neither
        // (it is wrong both ways) or repeats them itself.
        if let (&Operand::Imm(bits), true, Some(ValueType::V2F32 | ValueType::V2I32)) =
            (self.operand(index)?, high, self.value_type(index))
        {
            let low = constant(32, bits as u64);
            if bits as u32 == (bits >> 32) as u32
                || bits != i64::from(bits as u32) && bits != i64::from(bits as i32)
            {
                return Ok(low);
            }
            let element = Kind::Opaque {
                symbol: Symbol::named("high element of a constant"),
                width: 32,
                commutes: false,
            };
            return Ok(Source::Reg(self.computed(
                element,
                &[low],
                2,
                Taint::Strict,
            )));
        }
        let whole = self.source(index, 4)?;
        Ok(self.slice(whole, 2 * u16::from(high), 2))
    }

    fn mixed(&mut self, plan: &Plan, row: &Row, high: bool) -> Decoded {
        let mut inputs = SmallVec::<[Input; 4]>::new();
        for &index in plan.sources.iter().take(3) {
            let modifiers = self.modifiers(index)?;
            let source = match modifiers & OP_SEL_HI {
                0 => self.source(index, 2)?,
                _ => self.half(index, modifiers & OP_SEL != 0)?,
            };
            inputs.push(Input {
                source,
                modifiers: modifiers & !OP_SEL,
            });
        }
        let op = self.specialise(plan, row, &mut inputs, true)?;
        let args: SmallVec<[Source; 4]> = inputs.iter().map(|input| input.source).collect();
        let to = match plan.sources.get(3) {
            None => self.def_as(0, u16::from(row.result / 16), true)?,
            Some(&old) => {
                let (whole, old) = (self.def_as(0, 2, true)?, self.half(old, !high)?);
                let value = self.temporary(1, true);
                self.deferred.splice(
                    0..0,
                    [
                        (whole.slice((!high).into(), 1), old),
                        (whole.slice(high.into(), 1), Source::Reg(value)),
                    ],
                );
                value
            }
        };
        self.apply(op, &args, &[Dest::Reg(to)], Taint::Strict);
        Ok(())
    }
}
