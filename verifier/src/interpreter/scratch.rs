//! Scratch memory, byte by byte.
//!
//! The hardware interleaves the lanes' dwords, so a wave offset that is no multiple of a whole row
//! of dwords makes one lane reach into another's memory. What the program stores outside the private
//! extents is an event, and can be loaded back too: that is one way for a load to depend on the
//! events before it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Side;
use super::log::{Cell, Nature, Read, Touched, Write};
use super::machine::{Machine, Reading, Seen, Stop};
use super::registers::Dwords;
use super::state::{Purpose, WaveState};
use super::value::{Dword, MAX_LANES, Word, each_lane, mask_of};
use crate::program::{Access, EventKind, Pair, Role, Scratch, Source};
use crate::semantics::{Symbol, ones};

/// The roles in the event of a store.
const DATA: Role = Role::Operand(1);
const DESCRIPTOR: Role = Role::Operand(2);

pub(super) struct Memory {
    /// Sorted, with neighbours joined.
    private: Vec<Range<u64>>,
    dwords: FxHashMap<u32, Dword>,
}

impl Memory {
    pub(super) fn new(pair: &Pair, state: &WaveState) -> Self {
        let extents = pair.private.iter().map(|extent| {
            let start = u64::from(
                state
                    .anchor(extent.anchor)
                    .wrapping_add_signed(extent.offset),
            );
            start..start + u64::from(extent.bytes)
        });
        let mut private: Vec<_> = extents.filter(|range| !range.is_empty()).collect();
        private.sort_by_key(|range| range.start);
        private.dedup_by(|next, joined| {
            let touches = next.start <= joined.end;
            if touches {
                joined.end = joined.end.max(next.end);
            }
            touches
        });
        Self {
            private,
            dwords: FxHashMap::default(),
        }
    }

    /// How many of the `bytes` bytes at `address` lie in the first private extent that they meet.
    fn private_bytes(&self, address: u32, bytes: u16) -> u64 {
        let (start, end) = (u64::from(address), u64::from(address) + u64::from(bytes));
        let first = self
            .private
            .get(self.private.partition_point(|range| range.end <= start));
        first.map_or(0, |range| {
            range.end.min(end).saturating_sub(range.start.max(start))
        })
    }
}

/// Where each lane's access starts.
struct Addresses {
    of_lane: Dword,
    /// The lanes that take part and whose address is defined.
    lanes: u64,
    /// How many bytes of a row of dwords the wave offset adds, beyond whole rows.
    skew: u32,
}

impl Addresses {
    /// The one address of an access that moves whole dwords in all its lanes.
    fn plain(&self, bytes: u16) -> Option<u32> {
        let address = self.of_lane.lane(each_lane(self.lanes).next()?).bits;
        let is_shared = self.of_lane.is_uniform()
            || each_lane(self.lanes).all(|lane| self.of_lane.lane(lane).bits == address);
        (is_shared && self.skew == 0 && address.is_multiple_of(4) && bytes.is_multiple_of(4))
            .then_some(address)
    }

    /// The lane and the address whose memory holds byte `byte` of `lane`'s access.
    fn byte(&self, lane: usize, byte: u16, wave_size: u32) -> (usize, u32) {
        let address = self
            .of_lane
            .lane(lane)
            .bits
            .wrapping_sub(self.skew / wave_size)
            .wrapping_add(byte.into());
        let in_row = 4 * lane as u32 + address % 4 + self.skew;
        let row = (address / 4).wrapping_add(in_row / (4 * wave_size));
        (
            (in_row / 4 % wave_size) as usize,
            row.wrapping_mul(4) + in_row % 4,
        )
    }
}

impl Machine<'_> {
    pub(super) fn access_scratch(&mut self, access: &Scratch) -> Option<Stop> {
        if self.exec == 0 {
            return None;
        }
        let mut addresses = self.addresses(access);
        let private_bytes = |lane| {
            self.memory
                .private_bytes(addresses.of_lane.lane(lane).bits, access.bytes)
        };
        let is_private = addresses.lanes == self.exec
            && each_lane(self.exec).all(|lane| private_bytes(lane) == u64::from(access.bytes));
        let is_store = matches!(access.access, Access::Store(_));
        if self.side == Side::Input
            && each_lane(addresses.lanes).any(|lane| private_bytes(lane) != 0)
        {
            return Some(Stop::Uncovered("a pointer reaches a spill slot"));
        }
        if self.side == Side::Input && is_store && addresses.lanes != self.exec {
            return Some(Stop::Uncovered("the address of a store is undefined"));
        }
        if self.side == Side::Input && self.has_undefined_descriptor(access) {
            return Some(Stop::Uncovered("the scratch descriptor is undefined"));
        }
        let foreign = self.foreign_descriptor(access);
        if is_private && foreign.is_some() {
            return foreign;
        }
        if !is_private {
            addresses.skew = 0;
        }
        self.registers.note(|record| record.reads.clear());
        let touched = (!is_private).then(|| {
            let mut starts = [None; MAX_LANES];
            for lane in each_lane(addresses.lanes) {
                starts[lane] = Some((
                    Symbol::named("scratch").with(lane as u64),
                    addresses.of_lane.lane(lane).bits.into(),
                ));
            }
            Touched::new(&starts, access.bytes, access.footprint.claims, is_store)
        });
        self.registers
            .log
            .iter_mut()
            .for_each(|log| log.touched.extend(touched.clone()));
        match access.access {
            Access::Load { to, signed } => {
                let mut values = self.load_bytes(&addresses, access.bytes, foreign.is_some());
                if signed && access.bytes < 4 {
                    let unused = 32 - 8 * access.bytes;
                    values[0] = values[0].map(|bits| ((bits << unused) as i32 >> unused) as u32);
                }
                self.registers.note(|record| record.nature = Nature::Copy);
                self.registers.write(to, &values, self.exec);
                None
            }
            Access::Store(source) => {
                let mut values = self.registers.read(source);
                values.truncate(access.bytes.div_ceil(4).into());
                if access.bytes < 4 {
                    values[0] = values[0].map(|bits| bits & ones(8 * access.bytes as u8) as u32);
                }
                self.registers.note(|record| record.nature = Nature::Stash);
                if is_private || self.side == Side::Input {
                    self.store_bytes(&addresses, access.bytes, &values);
                } else {
                    // The prover takes the program's own memory to hold some value in every bit.
                    let frozen: Dwords =
                        values.iter().map(|value| value.frozen(self.exec)).collect();
                    self.store_bytes(&addresses, access.bytes, &frozen);
                }
                (!is_private).then(|| {
                    Stop::Event(Seen {
                        touched,
                        ..self.store_event(access, addresses.of_lane, source, values)
                    })
                })
            }
        }
    }

    fn addresses(&mut self, access: &Scratch) -> Addresses {
        let wave_size = self.registers.locations.wave_size();
        let wave_offset = access.wave_offset.map_or(Word::defined(0), |offset| {
            self.registers.read(offset)[0].lane(0)
        });
        let offsets: Dwords = access
            .lane_offsets
            .iter()
            .map(|&offset| self.registers.read(offset).swap_remove(0))
            .collect();
        let address = |lane| {
            let base = (wave_offset.value()? / wave_size).wrapping_add_signed(access.offset);
            offsets.iter().try_fold(base, |sum, offset| {
                Some(sum.wrapping_add(offset.lane(lane).value()?))
            })
        };
        let word = |lane| address(lane).map_or(Word::UNDEFINED, Word::defined);
        let of_lane = match offsets.iter().all(Dword::is_uniform) {
            true => Dword::Uniform(word(0)),
            false => Dword::from_fn(self.exec, word),
        };
        let lanes = mask_of(self.exec, |lane| of_lane.lane(lane).undefined == 0);
        Addresses {
            of_lane,
            lanes,
            skew: wave_offset.bits % (4 * wave_size),
        }
    }

    fn has_undefined_descriptor(&mut self, access: &Scratch) -> bool {
        access.descriptor.is_some_and(|descriptor| {
            let dwords = self.registers.read(Source::Reg(descriptor));
            dwords.iter().any(|dword| dword.lane(0).undefined != 0)
        })
    }

    /// How the access's descriptor differs from the one that locates the wave's scratch memory.
    fn foreign_descriptor(&mut self, access: &Scratch) -> Option<Stop> {
        let (used, own) = access
            .descriptor
            .zip(self.pair.descriptor.map(|own| own[self.side]))
            .filter(|(a, b)| a.units() == b.units())?;
        used.dwords().zip(own.dwords()).find_map(|(place, own)| {
            let [actual, expected] =
                [Source::Reg(place), Source::Reg(own)].map(|at| self.registers.read(at)[0].lane(0));
            (actual != expected).then_some(Stop::Broken {
                place,
                expected: Some(expected),
                actual,
            })
        })
    }

    fn store_event(
        &mut self,
        access: &Scratch,
        addresses: Dword,
        source: Source,
        data: Dwords,
    ) -> Seen {
        let lanes = Some(self.exec);
        let mut readings = vec![
            self.reading(
                Role::Exec,
                Source::Reg(self.registers.locations.exec()),
                self.exec,
            ),
            Reading {
                role: Role::Address,
                source: None,
                lanes,
                dwords: Some([addresses].into_iter().collect()),
            },
            Reading {
                role: DATA,
                source: Some(source),
                lanes,
                dwords: Some(data),
            },
        ];
        if let Some(descriptor) = access.descriptor {
            readings.push(self.reading(DESCRIPTOR, Source::Reg(descriptor), self.exec));
        }
        let symbol = Symbol::named("scratch store")
            .with(access.bytes.into())
            .with(access.policy);
        Seen {
            kind: if access.is_ordered {
                EventKind::Effect
            } else {
                EventKind::Store
            },
            symbol,
            readings,
            touched: None,
        }
    }

    /// What the dword at `address` held on entry. Another descriptor finds other memory.
    fn initial(&self, address: u32, is_foreign: bool) -> Dword {
        let key = self
            .state
            .key("scratch")
            .with(address.into())
            .with(is_foreign.into());
        let private = (0..4).filter(|byte| self.memory.private_bytes(address + byte, 1) != 0);
        let undefined = private.fold(0, |bits, byte| bits | 0xff << (8 * byte));
        if undefined == u32::MAX {
            return Dword::UNDEFINED;
        }
        let all = self.registers.all;
        let mut value = self.state.draw_lanes(Purpose::Other, key, all);
        value.merge(&Dword::UNDEFINED, undefined, all, all);
        value
    }

    fn read_memory(&mut self, address: u32, is_foreign: bool) -> Dword {
        match self.memory.dwords.get(&address) {
            _ if is_foreign => self.initial(address, true),
            Some(value) => value.clone(),
            None => {
                let value = self.initial(address, false);
                self.memory.dwords.insert(address, value.clone());
                value
            }
        }
    }

    fn write_memory(&mut self, address: u32, value: &Dword, bits: u32, lanes: u64) {
        let old = self.read_memory(address, false);
        let mut new = old.clone();
        new.merge(value, bits, lanes, self.registers.all);
        self.memory.dwords.insert(address, new.clone());
        if let Some(log) = &mut self.registers.log {
            log.write(Write {
                cell: Cell::Memory(address),
                bits,
                lanes,
                old,
                new,
            });
        }
    }

    fn load_bytes(&mut self, addresses: &Addresses, bytes: u16, is_foreign: bool) -> Dwords {
        let starts = (0..bytes).step_by(4);
        if let Some(address) = addresses
            .plain(bytes)
            .filter(|_| addresses.lanes == self.exec)
        {
            let dword = |start: u16| {
                let address = address.wrapping_add(start.into());
                let value = self.read_memory(address, is_foreign);
                let read = || Read {
                    value: value.clone(),
                    cell: Cell::Memory(address),
                    bits: u32::MAX,
                    lane: None,
                };
                self.registers.note(|record| record.reads.push(read()));
                value
            };
            return starts.map(dword).collect();
        }
        let wave_size = self.registers.locations.wave_size();
        let dword = |start: u16| {
            let mut words = [Word::UNDEFINED; MAX_LANES];
            for lane in each_lane(addresses.lanes) {
                words[lane] = (start..bytes.min(start + 4)).fold(Word::defined(0), |word, byte| {
                    let (owner, address) = addresses.byte(lane, byte, wave_size);
                    let held = self.read_memory(address & !3, is_foreign).lane(owner);
                    let (from, to) = (8 * (address % 4), 8 * (byte % 4));
                    word.merge(held.map(|bits| bits >> from << to), 0xff << to)
                });
            }
            Dword::Lanes(words.into())
        };
        starts.map(dword).collect()
    }

    fn store_bytes(&mut self, addresses: &Addresses, bytes: u16, values: &[Dword]) {
        if let Some(address) = addresses.plain(bytes) {
            for (value, index) in values.iter().zip(0..) {
                self.write_memory(
                    address.wrapping_add(4 * index),
                    value,
                    u32::MAX,
                    addresses.lanes,
                );
            }
            return;
        }
        let wave_size = self.registers.locations.wave_size();
        for lane in each_lane(addresses.lanes) {
            for byte in 0..bytes {
                let (owner, address) = addresses.byte(lane, byte, wave_size);
                let (from, to) = (8 * (byte % 4), 8 * (address % 4));
                let value = values[usize::from(byte / 4)]
                    .lane(lane)
                    .map(|bits| bits >> from << to);
                self.write_memory(address & !3, &Dword::Uniform(value), 0xff << to, 1 << owner);
            }
        }
    }
}
