//! Plain loads and stores whose address is known, a dword at a time.

use laneproof_mir::{
    Features, Generation, LaneUse, MemoryEffect, OpFlags, OpName, Operand, Segment, Traits,
};
use smallvec::SmallVec;

use super::claims::Ordering;
use super::operands::{constant, units};
use super::scratch::SCALE_OFFSET;
use super::{Decoded, Decoder};
use crate::program::{Access, Source, Step, Taint, Transfer};
use crate::semantics::domain::{Symbol, Width};
use crate::semantics::integer::{Basic, IntOp, Sign};

/// Where an instruction's accesses are.
struct Addressing {
    mode: Symbol,
    resource: Vec<Source>,
    start: Source,
    /// The hardware does more with `start` than to add it.
    is_special: bool,
}

/// A part of the data that lies in one piece in memory.
struct Element {
    /// The operand that holds it, for a store.
    data: Option<usize>,
    offset: i64,
}

impl Decoder<'_> {
    fn field(&self, name: OpName) -> i64 {
        self.instr().imm(name).unwrap_or(0)
    }

    fn index_of(&self, name: OpName) -> Option<usize> {
        self.instr().opcode.operand_index(name)
    }

    fn whole_operand(&mut self, name: OpName) -> Decoded<Option<Source>> {
        let Some(index) = self.index_of(name) else {
            return Ok(None);
        };
        let info = self.instr().opcode.operand(index);
        let size = info
            .and_then(|info| info.class(self.subtarget))
            .map_or(2, |class| class.size());
        self.source(index, size as u16).map(Some)
    }

    pub(super) fn plus(&mut self, start: Source, offset: i64) -> Source {
        let width = start.width() as Width;
        match start {
            _ if offset == 0 => start,
            Source::Const { bits, .. } => constant(width, bits.wrapping_add_signed(offset)),
            _ => {
                let args = [start, constant(width, offset as u64)];
                Source::Reg(self.computed(
                    IntOp::Basic(Basic::Add),
                    &args,
                    units(start),
                    Taint::Strict,
                ))
            }
        }
    }

    fn scales_offset(&self) -> bool {
        self.subtarget.has(Features::GFX1250_INSTS) && self.field(OpName::Cpol) & SCALE_OFFSET != 0
    }

    /// The sum of a global instruction's `saddr` and `vaddr`.
    pub(super) fn global_address(&mut self) -> Decoded<Option<Source>> {
        let instr = self.instr();
        if !instr.is(OpFlags::FLAT_GLOBAL)
            || self.scales_offset()
            || instr.opcode.has(Traits::ADDS_LANE)
        {
            return Ok(None);
        }
        let Some(vaddr) = self.whole_operand(OpName::Vaddr)? else {
            return Ok(None);
        };
        let Some(mut saddr) = self.whole_operand(OpName::Saddr)? else {
            return Ok(Some(vaddr).filter(|&vaddr| units(vaddr) == 4));
        };
        if !self.moves_address_to_lanes() {
            saddr = self.uniform(saddr);
        }
        let sign = if self.subtarget.has(Features::GFX1250_INSTS) {
            Sign::Signed
        } else {
            Sign::Unsigned
        };
        let wide =
            Source::Reg(self.computed(IntOp::extend(sign, 32, 64), &[vaddr], 4, Taint::Strict));
        let sum = self.computed(IntOp::Basic(Basic::Add), &[saddr, wide], 4, Taint::Strict);
        Ok(Some(Source::Reg(sum)))
    }

    fn addressing(&mut self, segment: Segment) -> Decoded<Option<Addressing>> {
        // `S_SCRATCH_LOAD` has the segment and the operands of `S_LOAD`, but counts from elsewhere.
        let words = self.instr().opcode.stem().split('_');
        let family = words.take_while(|word| {
            !["LOAD", "STORE", "READ", "WRITE"]
                .iter()
                .any(|verb| word.starts_with(verb))
        });
        let mut mode = family.fold(Symbol(segment as u64), |mode, word| {
            mode.with(Symbol::named(word).0)
        });
        let mut resource = self.implicit_values()?;
        let (start, is_special) = match segment {
            Segment::Global => (self.global_address()?, false),
            // The aperture goes by `vaddr` alone.
            Segment::Flat if self.index_of(OpName::Saddr).is_none() => {
                (self.whole_operand(OpName::Vaddr)?, true)
            }
            Segment::Lds => (
                self.whole_operand(OpName::Addr)?,
                self.subtarget.generation() == Generation::Gfx6,
            ),
            Segment::Scalar | Segment::Buffer => {
                let base = self
                    .whole_operand(OpName::Sbase)?
                    .map(|base| self.uniform(base));
                let (pointer, descriptor) = (
                    base.filter(|&base| units(base) == 4),
                    base.filter(|&base| units(base) != 4),
                );
                resource.extend(descriptor);
                for name in [OpName::Srsrc, OpName::Vaddr, OpName::Soffset] {
                    let part = self.whole_operand(name)?;
                    let part = part.map(|part| {
                        if segment == Segment::Scalar {
                            self.uniform(part)
                        } else {
                            part
                        }
                    });
                    mode = mode.with(part.map_or(0, units).into());
                    resource.extend(part);
                }
                mode = mode.with(self.instr().opcode.has(Traits::BY_INDEX).into());
                (pointer.or(Some(constant(32, 0))), pointer.is_some())
            }
            _ => (None, false),
        };
        Ok(start.map(|start| Addressing {
            mode: mode.with(start.width().into()),
            resource,
            start,
            is_special,
        }))
    }

    /// The size of the elements, and each of them.
    fn elements(&self, bytes: Option<u16>, segment: Segment) -> Option<(u16, Vec<Element>)> {
        let (instr, data) = (self.instr(), |name| self.index_of(name));
        let element = |data, offset| Element { data, offset };
        if self.index_of(OpName::Offset1).is_some() {
            let (first, second) = (instr.imm(OpName::Offset0)?, instr.imm(OpName::Offset1)?);
            let bytes = match instr.reg(OpName::Data0) {
                Some(data) => 2 * self.function.operand_size(data),
                None => self.function.operand_size(instr.reg(OpName::Vdst)?),
            };
            let stride = i64::from(bytes)
                * if instr.opcode.has(Traits::STRIDE_64) {
                    64
                } else {
                    1
                };
            let both = [
                element(data(OpName::Data0), first * stride),
                element(data(OpName::Data1), second * stride),
            ];
            return matches!(bytes, 4 | 8).then(|| (bytes as u16, both.into()));
        }
        let offset = instr
            .operand(OpName::Offset)
            .map_or(Some(0), Operand::as_imm)?;
        let counts_dwords =
            segment == Segment::Scalar && self.subtarget.generation() < Generation::Gfx8;
        let offset = offset.checked_mul(if counts_dwords { 4 } else { 1 })?;
        Some((
            bytes?,
            vec![element(data(OpName::Vdata).or(data(OpName::Data0)), offset)],
        ))
    }

    /// Decodes the instruction if it is such an access, and tells whether it is.
    pub(super) fn transfers(&mut self) -> Decoded<bool> {
        let (instr, ordering) = (self.instr(), Ordering::of(self.instr()));
        let facts = instr.opcode.facts();
        let Some(access) = facts.access.filter(|access| match access.effect {
            MemoryEffect::Load => instr.opcode.def_count() == 1,
            MemoryEffect::Store => access.segment != Segment::Scalar,
            MemoryEffect::Update => false,
        }) else {
            return Ok(false);
        };
        let is_atomic = instr
            .memory_operands()
            .any(|access| access.ordering != laneproof_mir::AtomicOrdering::NotAtomic);
        if ordering.is_ordered
            || is_atomic
            || instr.is(OpFlags::SIDE_EFFECTS | OpFlags::CONVERGENT)
            || !matches!(facts.lanes, LaneUse::Scalar | LaneUse::LaneWise)
            || instr.opcode.has(Traits::TFE | Traits::ADDS_LANE)
            || self.field(OpName::Gds) | self.field(OpName::Swz) != 0
            || self.scales_offset()
        {
            return Ok(false);
        }
        let Some((bytes, elements)) = self.elements(access.bytes, access.segment) else {
            return Ok(false);
        };
        let Some(addressing) = self.addressing(access.segment)? else {
            return Ok(false);
        };
        let mut resource = SmallVec::new();
        for part in addressing.resource {
            resource.extend(self.in_pieces(part));
        }
        // LDS wants a wider element aligned.
        let width = if access.segment == Segment::Lds {
            bytes
        } else {
            0
        };
        let policy = Symbol(self.field(OpName::Cpol) as u64).with(width.into());
        let template = Transfer {
            access: Access::Store(constant(32, 0)),
            bytes: bytes.min(4),
            lanes: self.lanes,
            mode: addressing.mode,
            resource,
            address: addressing.start,
            is_virtual: matches!(access.segment, Segment::Global | Segment::Flat),
            base: addressing.is_special.then_some(addressing.start),
            policy: ordering.mark(policy),
            footprint: self.footprint(self.spaces()),
        };
        let size = (bytes / 2).max(2);
        let count = size * elements.len() as u16;
        // The result may overwrite the address, so it is put together elsewhere.
        let result = match access.effect {
            MemoryEffect::Store => None,
            _ if self.d16_half().is_some() => Some(self.load_target()?),
            _ if count == 2 => Some(self.def_as(0, 2, access.segment != Segment::Scalar)?),
            _ => {
                let (def, whole) = (
                    self.def(0)?,
                    self.temporary(count, access.segment != Segment::Scalar),
                );
                self.deferred.push((def, Source::Reg(whole)));
                Some(whole)
            }
        };
        for (element, first) in elements.iter().zip((0..).step_by(size.into())) {
            let data = match (result, element.data) {
                (Some(to), _) if count == 2 => Source::Reg(to),
                (Some(whole), _) => Source::Reg(whole.slice(first, size)),
                (None, Some(index)) if bytes < 4 => self.half(index, self.d16_half() == Some(1))?,
                (None, Some(index)) => self.source(index, size)?,
                (None, None) => return Err(self.unsupported("no data")),
            };
            for dword in 0..size / 2 {
                let piece = self.slice(data, 2 * dword, units(data).min(2));
                let access = match piece {
                    Source::Reg(to) if result.is_some() => Access::Load {
                        to,
                        signed: access.is_signed,
                    },
                    piece => Access::Store(piece),
                };
                let address = self.plus(
                    addressing.start,
                    element.offset.wrapping_add(4 * i64::from(dword)),
                );
                self.emit(Step::Transfer(Box::new(Transfer {
                    access,
                    address,
                    ..template.clone()
                })));
            }
        }
        Ok(true)
    }

    /// The source in pieces of at most 64 bits.
    pub(super) fn in_pieces(&mut self, whole: Source) -> Vec<Source> {
        let starts = (0..units(whole)).step_by(4);
        starts
            .map(|start| self.slice(whole, start, (units(whole) - start).min(4)))
            .collect()
    }
}
