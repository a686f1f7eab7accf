//! Scratch accesses on terms: private cells, and events for all other memory.

use std::ops::Range;

use super::Side;
use super::execute::{Dwords, Machine, anchor_address};
use super::memory;
use super::term::Term;
use super::value::Value;
use crate::program::{Access, Anchor, EventKind, Lanes, Pair, Scratch, Source};
use crate::semantics::{BinaryOp, Domain, Symbol};

/// The output's private memory, as vector locations that follow its others.
pub(super) struct Cells {
    regions: Vec<Region>,
}

struct Region {
    anchor: Anchor,
    /// The private bytes, in order, with neighbours joined.
    bytes: Vec<Range<i64>>,
    /// The unit that would hold byte 0.
    origin: i64,
}

impl Cells {
    pub(super) fn new(pair: &Pair) -> Self {
        let mut extents = pair.private.clone();
        extents.sort_by_key(|extent| extent.offset);
        let mut regions = Vec::<Region>::new();
        for extent in extents {
            let bytes =
                i64::from(extent.offset)..i64::from(extent.offset) + i64::from(extent.bytes);
            let Some(region) = regions
                .iter_mut()
                .find(|region| region.anchor == extent.anchor)
            else {
                regions.push(Region {
                    anchor: extent.anchor,
                    bytes: vec![bytes],
                    origin: 0,
                });
                continue;
            };
            match region
                .bytes
                .last_mut()
                .filter(|last| last.end >= bytes.start)
            {
                Some(last) => last.end = last.end.max(bytes.end),
                None => region.bytes.push(bytes),
            }
        }
        let mut next_dword = pair.output.locations.count() as i64;
        for region in &mut regions {
            let (first, end) = (
                region.bytes[0].start >> 2,
                (region.bytes[region.bytes.len() - 1].end + 3) >> 2,
            );
            region.origin = 2 * (next_dword - first);
            next_dword += end - first;
        }
        Self { regions }
    }
}

/// Where an access goes.
#[derive(Clone, Copy)]
enum Target {
    /// The private cells from this unit on.
    Cells(u32),
    /// Private memory, but not whole cells of it.
    Astride,
    Elsewhere,
}

impl Region {
    /// A dword must be aligned, since the next one of its lane is not its neighbour in memory.
    fn target(&self, offset: u64, bytes: u16) -> Target {
        let (start, bytes) = (i64::from(offset as u32 as i32), i64::from(bytes));
        let next = self.bytes.partition_point(|range| range.end <= start);
        let Some(range) = self
            .bytes
            .get(next)
            .filter(|range| range.start < start + bytes)
        else {
            return Target::Elsewhere;
        };
        let fits = bytes >= 2
            && start % bytes.min(4) == 0
            && range.start <= start
            && start + bytes <= range.end;
        match fits {
            true => Target::Cells((self.origin + start / 2) as u32),
            false => Target::Astride,
        }
    }
}

impl Machine<'_, '_> {
    pub(super) fn scratch(&mut self, scratch: &Scratch) {
        let active = self.lanes(Lanes::Active);
        if active == Term::FALSE {
            return;
        }
        let (address, misalignment) = self.address(scratch, active);
        let descriptor = self.foreign_descriptor(scratch);
        let units = scratch.bytes.div_ceil(2);
        let target = match self.side {
            Side::Output => self.target(address.bits, scratch.bytes, active),
            Side::Input => Target::Elsewhere,
        };
        if let Target::Cells(_) = target {
            self.demand_sound_access(active, address, misalignment, &descriptor);
        }
        let (mode, bytes) = (Symbol::named("scratch"), scratch.bytes);
        let symbol = mode.with(bytes.into()).with(scratch.policy);
        let mut operands = Dwords::from_slice(&[misalignment]);
        operands.extend(descriptor);
        let counted_from: Vec<Term> = operands.iter().map(|part| part.bits).collect();
        let range = memory::Range {
            origin: self.terms().opaque(mode, &counted_from, 64),
            address: address.bits,
            is_undefined: address.is_undefined(),
            bytes,
        };
        let reached = memory::Target {
            footprint: scratch.footprint,
            range: Some(range),
        };
        operands.push(address);
        match (scratch.access, target) {
            (Access::Store(source), Target::Cells(unit)) => {
                let data = self.stored_data(source, bytes, active);
                self.write_units(unit, &data, active);
            }
            (Access::Store(source), Target::Astride | Target::Elsewhere) => {
                let kind = if scratch.is_ordered {
                    EventKind::Effect
                } else {
                    EventKind::Store
                };
                self.store(kind, symbol, reached, operands, source, active);
            }
            (Access::Load { to, signed }, _) => {
                let data = match target {
                    Target::Cells(unit) => self.read_units(unit, units, active),
                    // It depends on private stores, which are no events.
                    Target::Astride => self.read_dwords(Source::Undef { units }, active),
                    Target::Elsewhere => {
                        // Each lane has its own memory at an address.
                        operands.push(Value::defined(Term::LANE));
                        self.load(symbol, reached, &operands, active, units)
                    }
                };
                self.deliver(to, data, bytes, signed, active);
            }
        }
    }

    /// The lane's address, and the bits of the wave's offset that a whole number of dwords per lane leaves over.
    fn address(&mut self, scratch: &Scratch, active: Term) -> (Value, Value) {
        let mut address = Value::defined(self.terms().constant(32, scratch.offset as u64));
        let mut misalignment = Value::defined(Term::ZERO);
        let mut parts: Dwords = scratch
            .lane_offsets
            .iter()
            .map(|&offset| self.read(offset, active))
            .collect();
        if let Some(offset) = scratch.wave_offset {
            let offset = self.read(offset, Term::TRUE);
            let terms = self.terms();
            let wave = u64::from(terms.wave());
            misalignment.bits = terms.with_const(BinaryOp::And, offset.bits, 4 * wave - 1);
            misalignment.defined = terms.wholly(offset.defined);
            parts.push(Value {
                bits: terms.with_const(BinaryOp::LShr, offset.bits, wave.ilog2().into()),
                ..offset
            });
        }
        let terms = self.terms();
        for part in parts {
            let defined = terms.wholly(part.defined);
            address = Value {
                bits: terms.binary(BinaryOp::Add, address.bits, part.bits),
                defined: terms.both(address.defined, defined),
            };
        }
        (address, misalignment)
    }

    /// The descriptor that the access uses, unless that plainly is the function's own.
    fn foreign_descriptor(&mut self, scratch: &Scratch) -> Dwords {
        let Some(used) = scratch.descriptor else {
            return Dwords::new();
        };
        let used = self.read_dwords(Source::Reg(used), Term::TRUE);
        if used == self.own_descriptor() && used.iter().all(|dword| dword.defined == Term::TRUE) {
            Dwords::new()
        } else {
            used
        }
    }

    fn own_descriptor(&mut self) -> Dwords {
        self.context
            .pair
            .descriptor
            .map_or_else(Dwords::new, |own| {
                self.read_dwords(Source::Reg(own[self.side]), Term::TRUE)
            })
    }

    fn demand_sound_access(
        &mut self,
        active: Term,
        address: Value,
        misalignment: Value,
        descriptor: &[Value],
    ) {
        let own = self.own_descriptor();
        let terms = self.terms();
        let mut is_own = terms.constant(
            1,
            (descriptor.is_empty() || descriptor.len() == own.len()).into(),
        );
        for (used, own) in descriptor.iter().zip(own) {
            let (equal, defined) = (terms.eq(used.bits, own.bits), terms.wholly(used.defined));
            is_own = terms.and(is_own, equal);
            is_own = terms.and(is_own, defined);
            let known = terms.wholly(own.defined);
            is_own = terms.and(is_own, known);
        }
        let aligned = terms.with_const(BinaryOp::Eq, misalignment.bits, 0);
        let facts = [
            (
                is_own,
                "a spill goes through the function's scratch descriptor",
            ),
            (
                aligned,
                "a spill's wave offset is a whole number of dwords per lane",
            ),
            (address.defined, "a spill's address is defined"),
        ];
        for (fact, what) in facts {
            let fact = self.terms().select(active, fact, Term::TRUE);
            self.rely_on(fact, what);
        }
    }

    /// An address counts as private only if it is a constant away from the frame's base.
    fn target(&mut self, address: Term, bytes: u16, active: Term) -> Target {
        let (base, offset) = self.goals.terms.base_and_offset(address);
        for region in &self.context.cells.regions {
            let anchor = anchor_address(self.terms(), region.anchor);
            if base.unwrap_or(Term::ZERO) == anchor {
                return region.target(offset, bytes);
            }
            if !self.context.solves_addresses {
                continue;
            }
            let distance = self.terms().binary(BinaryOp::Sub, address, anchor);
            if let Some(offset) =
                self.goals
                    .samples
                    .common_value(&self.goals.terms, active, distance)
                && let target @ (Target::Cells(_) | Target::Astride) = region.target(offset, bytes)
            {
                let expected =
                    Value::defined(self.terms().with_const(BinaryOp::Add, anchor, offset));
                if self
                    .goals
                    .refines(active, expected, Value::defined(address), true)
                {
                    return target;
                }
            }
        }
        Target::Elsewhere
    }
}
