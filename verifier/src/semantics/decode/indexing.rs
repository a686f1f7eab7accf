//! Reads and writes of one element of a register tuple, picked by a scalar index.
//!
//! They become a select for each element. An index outside the tuple reads an undefined value and
//! writes nothing, since the source program's access was out of bounds.

use laneproof_mir::{Indexing, OpFlags, Opcode, PhysReg, RegFlags, RegOperand, op};

use super::family::Family;
use super::operands::constant;
use super::{Decoded, Decoder};
use crate::program::{Dest, Place, Source, Taint};
use crate::semantics::integer::{IntOp, IntTest};

#[derive(Clone, Copy, Debug)]
pub(super) enum Indexed {
    /// Names the tuple, the index and the first element.
    ReadPseudo,
    /// The index is an operand, or else M0. An element has this many units.
    WritePseudo {
        names_index: bool,
        units: u16,
    },
    /// As instruction selection leaves it: the tuple, an index that may differ between lanes, and a constant to add.
    Selected {
        writes: bool,
    },
    /// Names the first element, and the tuple in an implicit operand. The index is M0.
    Read(u16),
    Write(u16),
}

impl Indexed {
    pub(super) fn of(opcode: Opcode) -> Option<Family> {
        let indexing = opcode.facts().indexing?;
        let value = opcode.operand(if indexing == Indexing::WritePseudo {
            2
        } else {
            1
        });
        let is_wide = value
            .and_then(|info| info.ty.value_type())
            .is_some_and(|ty| ty.bits() == 64);
        let units = if is_wide || opcode == op::S_MOVRELS_B64 {
            4
        } else {
            2
        };
        Some(Family::Indexed(match indexing {
            _ if opcode.is(OpFlags::CUSTOM_INSERTER) => Self::Selected {
                writes: opcode.name().starts_with("SI_INDIRECT_DST"),
            },
            Indexing::Read => Self::Read(units),
            Indexing::Write => Self::Write(units),
            Indexing::ReadPseudo => Self::ReadPseudo,
            Indexing::WritePseudo => Self::WritePseudo {
                names_index: opcode.implicit_defs().contains(&PhysReg::M0),
                units,
            },
            Indexing::Other => return Some(Family::Unmodelled),
        }))
    }
}

/// A tuple, and where in it element 0 lies.
#[derive(Clone, Copy)]
struct Elements {
    tuple: Place,
    /// In units, as is `size`.
    first: u16,
    size: u16,
}

impl Decoder<'_> {
    pub(super) fn indexed(&mut self, kind: Indexed) -> Decoded {
        let m0 = self.implicit(PhysReg::M0);
        match kind {
            Indexed::ReadPseudo => {
                let Some(first) = self.sub_register(3) else {
                    return Err(self.unsupported("no known first element"));
                };
                let (tuple, index) = (self.read(self.register(1)?)?, self.scalar(2, 2)?);
                let tuple = self.in_place(tuple);
                self.read_element(
                    Elements {
                        tuple,
                        first: first.offset() as u16,
                        size: 2,
                    },
                    index,
                )?;
                self.undefine(PhysReg::M0.into());
            }
            Indexed::WritePseudo {
                names_index,
                units: size,
            } => {
                let Some(first) = self.sub_register(3 + usize::from(names_index)) else {
                    return Err(self.unsupported("no known first element"));
                };
                let (tuple, index) = (
                    self.def(0)?,
                    if names_index { self.scalar(3, 2)? } else { m0 },
                );
                let value = self.source(2, size)?;
                let value = Source::Reg(self.snapshot(value));
                self.move_operand(tuple, 1)?;
                self.write_element(
                    Elements {
                        tuple,
                        first: first.offset() as u16,
                        size,
                    },
                    index,
                    value,
                );
                if names_index {
                    self.undefine(PhysReg::M0.into());
                }
            }
            Indexed::Selected { writes } => {
                let (index, offset) = (self.source(2, 2)?, self.immediate(3)?);
                let (index, whole) = (self.plus(index, offset), self.read(self.register(1)?)?);
                let of = |tuple| Elements {
                    tuple,
                    first: 0,
                    size: 2,
                };
                if writes {
                    let (tuple, value) = (self.def(0)?, self.source(4, 2)?);
                    let [index, value] =
                        [index, value].map(|source| Source::Reg(self.snapshot(source)));
                    self.assign(tuple, whole);
                    self.write_element(of(tuple), index, value);
                } else {
                    let tuple = self.in_place(whole);
                    self.read_element(of(tuple), index)?;
                }
                self.undefine(PhysReg::M0.into());
                self.undefine(self.locations.scc());
            }
            Indexed::Read(size) => match self.surrounding(1, size) {
                Some(elements) => self.read_element(elements, m0)?,
                None => return Err(self.unsupported("no tuple to index")),
            },
            Indexed::Write(size) => match self.surrounding(0, size) {
                Some(elements) => {
                    let value = self.source(1, size)?;
                    let value = Source::Reg(self.snapshot(value));
                    self.write_element(elements, m0, value);
                }
                None => return Err(self.unsupported("no tuple to index")),
            },
        }
        Ok(())
    }

    /// The implicit operand that holds the element at operand `index`.
    fn surrounding(&self, index: usize, size: u16) -> Option<Elements> {
        let instr = self.instr();
        let named = instr
            .operands
            .get(index)?
            .as_reg()
            .filter(|_| instr.explicit_operands().len() == 2)?;
        let element = self.locations.operand(&RegOperand {
            flags: RegFlags::empty(),
            ..*named
        })?;
        let tuples = instr
            .regs()
            .filter(|operand| operand.is_implicit())
            .filter_map(|operand| self.locations.operand(operand));
        let tuple = tuples
            .filter(|tuple| tuple.overlaps(element))
            .max_by_key(|tuple| tuple.units())?;
        Some(Elements {
            tuple,
            first: element.first_unit().checked_sub(tuple.first_unit())? as u16,
            size,
        })
    }

    /// Each element, with the bit that says whether `index` picks it.
    fn choices(
        &mut self,
        Elements { tuple, first, size }: Elements,
        index: Source,
    ) -> Vec<(Place, Source)> {
        let starts = (0..(tuple.units() + 1).saturating_sub(size)).step_by(2);
        let choices = starts.map(|start| {
            let number = constant(32, ((i64::from(start) - i64::from(first)) / 2) as u64);
            let is_picked = self.computed(
                IntOp::Test(IntTest::Equal),
                &[index, number],
                2,
                Taint::Strict,
            );
            (tuple.slice(start, size), Source::Bit(is_picked))
        });
        choices.collect()
    }

    fn read_element(&mut self, elements: Elements, index: Source) -> Decoded {
        let value = self.temporary(
            elements.size,
            self.is_vector(elements.tuple) || !self.is_uniform(index),
        );
        self.undefine(value);
        for (element, is_picked) in self.choices(elements, index) {
            let args = [is_picked, Source::Reg(element), Source::Reg(value)];
            self.compute(IntOp::Select, &args, &[Dest::Reg(value)], Taint::Select);
        }
        let to = self.def(0)?;
        self.assign(to, Source::Reg(value));
        Ok(())
    }

    fn write_element(&mut self, elements: Elements, index: Source, value: Source) {
        let [index, value] = [index, value].map(|source| match self.is_vector(elements.tuple) {
            true => source,
            false => self.uniform(source),
        });
        for (element, is_picked) in self.choices(elements, index) {
            self.compute(
                IntOp::Select,
                &[is_picked, value, Source::Reg(element)],
                &[Dest::Reg(element)],
                Taint::Select,
            );
        }
    }
}
