//! The memory that lanes share, byte by byte.
//!
//! A byte holds what was last stored there, or else a value drawn for its address. An event of unknown effect draws
//! all bytes anew. Memories that are addressed in different ways are taken not to overlap, which is one possible world.

use rustc_hash::FxHashMap;

use super::Side;
use super::log::{Nature, Touched};
use super::machine::{Machine, Reading, Seen, Stop};
use super::registers::Argument;
use super::state::Purpose;
use super::value::{Dword, Word, each_lane};
use crate::program::{Access, EventKind, Role, Source, Spaces, Transfer};
use crate::semantics::{Symbol, ones};

/// By the memory and the address of a dword: the bytes that were stored, and those that the input left undefined.
pub(super) type SharedMemory = FxHashMap<(Symbol, u64), (Word, u32)>;

/// A byte of some memory.
pub(super) type Byte = (Symbol, u64);

impl Machine<'_> {
    /// The first byte that a lane accesses, if that is defined.
    fn first_byte(&self, transfer: &Transfer, operands: &[Argument], lane: usize) -> Option<Byte> {
        let mut values = operands.iter().map(|operand| match self.side {
            Side::Input => operand.lane(lane),
            Side::Output => operand.lane(lane).plugged(self.holes),
        });
        let address = values.next().filter(|address| address.undefined == 0)?;
        let spaces = transfer.footprint.spaces;
        // Half the states take a flat address or a descriptor for private.
        let is_private = spaces.contains(Spaces::SCRATCH) && self.state.seed() & 4 != 0;
        let memory = match address.width {
            _ if is_private => transfer.mode.with(lane as u64),
            64 => Symbol::named("global memory"),
            _ => transfer.mode,
        };
        let resource = values.take(if spaces == Spaces::all() || spaces == Spaces::LDS {
            0
        } else {
            usize::MAX
        });
        let memory = { resource }.try_fold(memory, |memory, part| {
            (part.undefined == 0).then(|| memory.with(part.bits))
        })?;
        Some((memory, address.bits))
    }

    fn read_byte(
        &self,
        (memory, address): Byte,
        purpose: Purpose,
        is_invariant: bool,
    ) -> Option<u32> {
        if self.has_stored_anywhere && !is_invariant {
            return None;
        }
        let stored = self
            .shared
            .get(&(memory, address & !3))
            .filter(|_| !is_invariant);
        let shift = 8 * (address % 4);
        if stored.is_some_and(|(_, holes)| holes >> shift & 0xff != 0) {
            return None;
        }
        let stored = stored
            .filter(|(word, _)| word.undefined >> shift & 0xff == 0)
            .map(|(word, _)| word.bits);
        let dword = stored.unwrap_or_else(|| {
            let key =
                memory
                    .with(self.state.seed())
                    .with(if is_invariant { 0 } else { self.effects });
            self.state
                .draw(purpose, key.with(address / 4 % 4), key.with(address & !3))
        });
        Some(dword >> shift & 0xff)
    }

    pub(super) fn transfer(&mut self, transfer: &Transfer) -> Option<Stop> {
        let is_scalar = matches!(transfer.access, Access::Load { to, .. } if !self.registers.locations.is_vector(to.loc()));
        let lanes = if is_scalar {
            1
        } else {
            self.registers.mask(transfer.lanes, self.exec)
        };
        if lanes == 0 {
            return None;
        }
        let sources = [&transfer.address].into_iter().chain(&transfer.resource);
        let operands: Vec<Argument> = sources
            .map(|&source| self.registers.argument(source))
            .collect();
        let mut starts = [None; 64];
        each_lane(lanes).for_each(|lane| starts[lane] = self.first_byte(transfer, &operands, lane));
        let (claims, is_store) = (
            transfer.footprint.claims,
            matches!(transfer.access, Access::Store(_)),
        );
        let touched = Touched::new(&starts, transfer.bytes, claims, is_store);
        let bytes = |(memory, first): Byte| {
            (0..u64::from(transfer.bytes))
                .map(move |byte| ((memory, first.wrapping_add(byte)), 8 * byte))
        };
        let stop = match transfer.access {
            Access::Load { to, signed } => {
                let unused = 32 - 8 * transfer.bytes;
                let purpose = if is_scalar {
                    Purpose::ScalarLoad
                } else {
                    Purpose::Other
                };
                let value = Dword::from_fn(lanes, |lane| {
                    let bits = starts[lane].and_then(|start| {
                        bytes(start).try_fold(0, |bits, (byte, shift)| {
                            Some(
                                bits | self.read_byte(byte, purpose, claims.is_invariant)? << shift,
                            )
                        })
                    });
                    bits.map_or(Word::UNDEFINED, |bits| {
                        Word::defined(if signed {
                            ((bits << unused) as i32 >> unused) as u32
                        } else {
                            bits
                        })
                    })
                });
                self.registers
                    .note(|record| record.nature = Nature::Compute(None));
                // A pass may drop `invariant`, and the two loads then read different memories here.
                let symbol = transfer
                    .mode
                    .with(transfer.policy.0)
                    .with(claims.is_invariant.into());
                self.note_application(symbol, true, &operands, lanes);
                self.registers.write(to, &[value], lanes);
                None
            }
            Access::Store(source) => {
                self.has_stored_anywhere |=
                    self.side == Side::Input && each_lane(lanes).any(|lane| starts[lane].is_none());
                let data = self.registers.read(source)[0]
                    .map(|bits| bits & ones(8 * transfer.bytes as u8) as u32);
                for (lane, start) in each_lane(lanes).filter_map(|lane| Some((lane, starts[lane]?)))
                {
                    for ((memory, address), shift) in bytes(start) {
                        let (to, (word, holes)) = (
                            8 * (address % 4),
                            self.shared
                                .entry((memory, address & !3))
                                .or_insert((Word::UNDEFINED, 0)),
                        );
                        *word = word.merge(
                            Word::defined(data.lane(lane).bits >> shift << to),
                            0xff << to,
                        );
                        if self.side == Side::Input {
                            *holes = *holes & !(0xff << to)
                                | (data.lane(lane).undefined >> shift & 0xff) << to;
                        }
                    }
                }
                let exec = Source::Reg(self.registers.locations.exec());
                let mut readings = vec![
                    self.reading(Role::Exec, exec, lanes),
                    self.reading(Role::Address, transfer.address, lanes),
                ];
                let resource = (1..).zip(&transfer.resource);
                readings.extend(
                    resource.map(|(index, &part)| self.reading(Role::Operand(index), part, lanes)),
                );
                readings.push(Reading {
                    role: Role::Operand(0),
                    source: Some(source),
                    lanes: Some(lanes),
                    dwords: Some([data].into_iter().collect()),
                });
                let symbol = transfer
                    .mode
                    .with(transfer.policy.0)
                    .with(transfer.bytes.into());
                Some(Stop::Event(Seen {
                    kind: EventKind::Store,
                    symbol,
                    readings,
                    touched: Some(touched.clone()),
                }))
            }
        };
        self.registers
            .log
            .iter_mut()
            .for_each(|log| log.touched.push(touched.clone()));
        stop
    }
}
