//! Operands as sources and places.
//!
//! An operand of the wrong size or bank is the legality check's to report. Here it gets the
//! nearest meaning, so that the values can still be compared: a register that is too small is
//! undefined beyond its end, and a scalar that reads a vector register gets the first active lane.

use laneproof_mir::{Operand, PhysReg, Reg, RegOperand, Traits, ValueType, op};

use super::{Decoded, Decoder};
use crate::program::{Lanes, Place, Source, Step, Taint};
use crate::semantics::domain::{Symbol, Width, ones};
use crate::semantics::integer::{IntOp, IntTest, Sign};

pub(super) fn constant(width: Width, bits: u64) -> Source {
    Source::Const {
        width,
        bits: bits & ones(width),
    }
}

pub(super) fn units(source: Source) -> u16 {
    source.width().div_ceil(16) as u16
}

impl<'a> Decoder<'a> {
    pub(super) fn operand(&self, index: usize) -> Decoded<&'a Operand> {
        self.instr()
            .operands
            .get(index)
            .ok_or_else(|| self.unsupported("too few operands"))
    }

    pub(super) fn register(&self, index: usize) -> Decoded<&'a RegOperand> {
        self.operand(index)?
            .as_reg()
            .ok_or_else(|| self.unsupported(format_args!("no register as operand {index}")))
    }

    pub(super) fn immediate(&self, index: usize) -> Decoded<i64> {
        self.operand(index)?
            .as_imm()
            .ok_or_else(|| self.unsupported(format_args!("no immediate as operand {index}")))
    }

    pub(super) fn place(&self, operand: &RegOperand) -> Decoded<Place> {
        let mut repeated = self.repeating.iter().flat_map(|open| &open.values);
        let is_named =
            |(own, _): &&(RegOperand, Place)| (own.reg, own.sub) == (operand.reg, operand.sub);
        let place = repeated
            .find(is_named)
            .map(|&(_, value)| value)
            .or_else(|| self.locations.operand(operand));
        place.ok_or_else(|| {
            self.unsupported(format_args!(
                "{}, which has no class or lacks that piece",
                operand.reg
            ))
        })
    }

    /// The number of units in a lane mask.
    pub(super) fn mask_units(&self) -> u16 {
        self.locations.exec().units()
    }

    pub(super) fn exec(&self) -> Source {
        Source::Reg(self.locations.exec())
    }

    pub(super) fn is_uniform(&self, source: Source) -> bool {
        source.is_uniform(|loc| self.locations.is_vector(loc))
    }

    /// Whether the instruction passes a `vreg_1` on as it is. Any other takes it for a lane mask.
    fn moves_bits(&self) -> bool {
        matches!(self.instr().opcode, op::COPY | op::PHI)
    }

    /// The whole of what a register operand reads.
    pub(super) fn read(&mut self, operand: &RegOperand) -> Decoded<Source> {
        let test = |decoder: &mut Self, mask: PhysReg| {
            let args = [Source::Reg(mask.into()), constant(mask.bits() as Width, 0)];
            Source::Reg(decoder.computed(IntOp::Test(IntTest::Equal), &args, 2, Taint::Strict))
        };
        Ok(match operand.reg.phys() {
            Some(PhysReg::NONE) => Source::Undef { units: 2 },
            _ if operand.is_undef() => Source::Undef {
                units: self.place(operand)?.units(),
            },
            Some(reg) if reg.is_null() && reg.bits() <= 64 => constant(reg.bits() as Width, 0),
            Some(PhysReg::SCC | PhysReg::SRC_SCC) => Source::Reg(self.computed(
                IntOp::Identity,
                &[Source::Bit(self.locations.scc())],
                2,
                Taint::Strict,
            )),
            Some(PhysReg::SRC_VCCZ) => test(self, self.subtarget.vcc()),
            Some(PhysReg::SRC_EXECZ) => test(self, self.subtarget.exec()),
            _ => match self.place(operand)? {
                bits if self.locations.is_bit(bits.loc()) && !self.moves_bits() => {
                    self.as_mask(bits)
                }
                place => Source::Reg(place),
            },
        })
    }

    /// Operand `index` as a value of `units` units. An immediate gives its low bits.
    pub(super) fn source(&mut self, index: usize, units: u16) -> Decoded<Source> {
        let width = (16 * units.min(4)) as Width;
        if let Some(&(_, source)) = self.replaced.iter().find(|(at, _)| *at == index) {
            return Ok(source);
        }
        let source = match self.operand(index)? {
            Operand::Reg(operand) if operand.reg.phys().is_some_and(PhysReg::is_null) => {
                constant(width, 0)
            }
            Operand::Reg(operand) => self.read(operand)?,
            Operand::Imm(bits) => constant(width, self.delivered(index, *bits)),
            Operand::FrameIndex(index) if self.function.frame.object(*index).is_some() => {
                (self.frame)(*index)
            }
            Operand::Symbol(symbol) => self.address(symbol, width.max(32))?,
            Operand::Other(text) => Source::Symbol {
                symbol: Symbol::named(text),
                width,
            },
            Operand::Block(block) => Source::Symbol {
                symbol: Symbol::named("block").with(block.0.into()),
                width,
            },
            _ => return Err(self.unsupported(format_args!("no value as operand {index}"))),
        };
        Ok(self.fit(source, units))
    }

    /// A literal has 32 bits, which a 64-bit integer operand extends as its opcode's type says. A
    /// pseudo is expanded so as to keep all 64.
    fn delivered(&self, index: usize, immediate: i64) -> u64 {
        let opcode = self.instr().opcode;
        match self.value_type(index) {
            Some(ValueType::I64) if !opcode.has(Traits::EXPANDED) => {
                ValueType::I64.delivered(immediate, opcode.has(Traits::I64), self.subtarget)
            }
            _ => immediate as u64,
        }
    }

    /// Like [`Self::source`], for a scalar instruction.
    pub(super) fn scalar(&mut self, index: usize, units: u16) -> Decoded<Source> {
        let source = self.source(index, units)?;
        Ok(self.uniform(source))
    }

    /// A register that the opcode reads without naming it.
    pub(super) fn implicit(&self, reg: PhysReg) -> Source {
        let mut uses = self.instr().uses().filter(|operand| operand.is_implicit());
        match uses.find(|operand| operand.reg.phys().is_some_and(|named| named.overlaps(reg))) {
            Some(operand) if operand.is_undef() => Source::Undef {
                units: reg.size() as u16,
            },
            _ => Source::Reg(reg.into()),
        }
    }

    pub(super) fn scc(&mut self) -> Source {
        if let Some((mask, _)) = self.scc_mask.filter(|_| self.runs_per_lane()) {
            return Source::LaneBit(mask);
        }
        let scc = self.implicit(PhysReg::SCC);
        Source::Bit(self.in_place(scc))
    }

    /// A place that holds `source`.
    pub(super) fn in_place(&mut self, source: Source) -> Place {
        match source {
            Source::Reg(place) => place,
            _ => self.snapshot(source),
        }
    }

    /// A copy of `source` that later writes do not disturb.
    pub(super) fn snapshot(&mut self, source: Source) -> Place {
        let to = self.temporary(units(source), !self.is_uniform(source));
        self.emit(Step::Move {
            to,
            from: source,
            lanes: self.lanes,
        });
        to
    }

    pub(super) fn slice(&mut self, source: Source, offset: u16, count: u16) -> Source {
        match source {
            _ if count == units(source) => source,
            Source::Const { bits, .. } => constant(16 * count as Width, bits >> (16 * offset)),
            Source::Undef { .. } => Source::Undef { units: count },
            _ => Source::Reg(self.in_place(source).slice(offset, count)),
        }
    }

    /// Cuts `source` down, or fills it up with undefined bits.
    pub(super) fn fit(&mut self, source: Source, count: u16) -> Source {
        match source {
            _ if count <= units(source) => self.slice(source, 0, count),
            Source::Undef { .. } => Source::Undef { units: count },
            Source::Frame { .. } if count <= 4 => {
                let widen = IntOp::extend(Sign::Unsigned, 32, 16 * count as Width);
                Source::Reg(self.computed(widen, &[source], count, Taint::Strict))
            }
            _ => {
                let wide = self.temporary(count, !self.is_uniform(source));
                self.assign(wide.slice(0, units(source)), source);
                Source::Reg(wide)
            }
        }
    }

    pub(super) fn uniform(&mut self, source: Source) -> Source {
        let Source::Reg(place) = source else {
            return source;
        };
        if !self.is_vector(place) {
            return source;
        }
        if self.reading.selected.is_some() {
            self.emit(Step::Uniform(place));
        }
        let scalars = self.temporary(2 * place.locs().len() as u16, false);
        for (to, from) in scalars.dwords().zip(place.locs()) {
            self.emit(Step::ReadLane {
                to,
                from: Source::Reg(from.into()),
                lane: None,
            });
        }
        Source::Reg(scalars.slice(place.is_high_half().into(), place.units()))
    }

    /// Moves `from` to `to` in the instruction's lanes.
    pub(super) fn assign(&mut self, to: Place, from: Source) {
        self.assign_in(to, from, self.lanes);
    }

    pub(super) fn assign_in(&mut self, to: Place, from: Source, lanes: Lanes) {
        let from = self.converted(from, to);
        let from = self.fit(from, to.units());
        let from = if self.is_vector(to) {
            from
        } else {
            self.uniform(from)
        };
        if from != Source::Reg(to) {
            self.emit(Step::Move { to, from, lanes });
        }
    }

    pub(super) fn undefine(&mut self, place: Place) {
        self.assign(
            place,
            Source::Undef {
                units: place.units(),
            },
        );
    }

    /// The place that a def writes. The null register's is one that nothing reads.
    pub(super) fn written(&mut self, operand: &RegOperand) -> Decoded<Place> {
        match operand.reg {
            Reg::Phys(reg) if reg.is_null() || reg == PhysReg::NONE => {
                Ok(self.temporary(reg.size().max(2) as u16, false))
            }
            _ => self.place(operand),
        }
    }

    pub(super) fn def(&mut self, index: usize) -> Decoded<Place> {
        match self.replaced.iter().find(|(at, _)| *at == index) {
            Some(&(_, Source::Reg(place))) => Ok(place),
            _ => self.written(self.register(index)?),
        }
    }

    /// The def at `index` as a place of this size and bank, through a temporary if it is not one.
    pub(super) fn def_as(&mut self, index: usize, units: u16, is_vector: bool) -> Decoded<Place> {
        let place = self.def(index)?;
        if place.units() == units
            && self.is_vector(place) == is_vector
            && !self.locations.is_bit(place.loc())
        {
            return Ok(place);
        }
        let temporary = self.temporary(units, is_vector);
        self.deferred.push((place, Source::Reg(temporary)));
        Ok(temporary)
    }

    /// An early-clobber def may be written before the sources are read, so one that it overlaps finds other bits there.
    pub(super) fn clobber_early(&mut self) -> Decoded {
        for (_, def, _) in self.instr().clobbered_sources(self.function) {
            for to in self.written(def)?.dwords() {
                let symbol = Symbol::named("a result that is not yet complete");
                self.assign(to, Source::Symbol { symbol, width: 32 });
            }
        }
        Ok(())
    }

    /// An `undef` def of a piece leaves undefined what the instruction does not define of that register.
    pub(super) fn discard_other_pieces(&mut self) {
        let instr = self.instr();
        for def in instr
            .defs()
            .filter(|def| def.is_undef() && def.sub.is_some())
        {
            let pieces = instr.defs().filter(|other| other.reg == def.reg);
            let defined = pieces.fold(0, |mask, other| {
                mask | other.sub.map_or(u64::MAX, |sub| sub.mask())
            });
            self.undefine_except(self.locations.register(def.reg), defined);
        }
    }

    /// Leaves undefined each unit of `place` whose bit in `kept` is clear.
    pub(super) fn undefine_except(&mut self, place: Place, kept: u64) {
        let is_kept = |unit: u16| {
            kept.checked_shr(unit.into())
                .is_some_and(|rest| rest & 1 == 1)
        };
        let mut start = 0;
        while start < place.units() {
            let end = (start..place.units())
                .find(|&unit| is_kept(unit))
                .unwrap_or(place.units());
            if start < end {
                self.undefine(place.slice(start, end - start));
            }
            start = end + 1;
        }
    }
}
