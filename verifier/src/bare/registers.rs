//! Registers, as bits in lanes.

use crate::program::{Loc, Locations, Place};
use crate::semantics::Symbol;

pub(super) const MOST_LANES: usize = 64;

/// The set bits of a mask.
pub(super) fn lanes_of(mask: u64) -> impl Iterator<Item = usize> {
    (0..MOST_LANES).filter(move |lane| mask >> lane & 1 == 1)
}

/// Some dwords, which hold junk until they are written. A scalar is in lane 0.
#[derive(Clone)]
pub(super) struct File {
    dwords: Vec<Option<Box<[u32; MOST_LANES]>>>,
    junk: Symbol,
}

impl File {
    pub(super) fn new(junk: Symbol) -> Self {
        Self {
            dwords: Vec::new(),
            junk,
        }
    }

    fn dword(&mut self, loc: Loc) -> &mut [u32; MOST_LANES] {
        if self.dwords.len() <= loc.index() {
            self.dwords.resize(loc.index() + 1, None);
        }
        let junk = self.junk.with(loc.0.into());
        self.dwords[loc.index()].get_or_insert_with(|| {
            Box::new(std::array::from_fn(|lane| junk.with(lane as u64).0 as u32))
        })
    }
}

/// The registers that one activation of a function sees.
pub(super) struct Registers<'a> {
    pub(super) physical: File,
    /// Its virtual registers, and the decoder's temporaries.
    pub(super) own: File,
    pub(super) locations: &'a Locations,
}

impl Registers<'_> {
    fn cell(&mut self, unit: u32, lane: usize) -> &mut u32 {
        let loc = Loc(unit / 2);
        let lane = if self.locations.is_vector(loc) {
            lane
        } else {
            0
        };
        let file = if self.locations.is_physical(loc) {
            &mut self.physical
        } else {
            &mut self.own
        };
        &mut file.dword(loc)[lane]
    }

    pub(super) fn unit(&mut self, place: Place, index: u16, lane: usize) -> u16 {
        let unit = place.first_unit() + u32::from(index);
        (*self.cell(unit, lane) >> (16 * (unit % 2))) as u16
    }

    pub(super) fn set_unit(&mut self, place: Place, index: u16, lane: usize, bits: u16) {
        let unit = place.first_unit() + u32::from(index);
        let (cell, shift) = (self.cell(unit, lane), 16 * (unit % 2));
        *cell = *cell & !(0xffff << shift) | u32::from(bits) << shift;
    }

    /// The first 64 bits.
    pub(super) fn get(&mut self, place: Place, lane: usize) -> u64 {
        (0..place.units().min(4)).fold(0, |bits, index| {
            bits | u64::from(self.unit(place, index, lane)) << (16 * index)
        })
    }

    /// Sets the first 64 bits.
    pub(super) fn set(&mut self, place: Place, lane: usize, bits: u64) {
        (0..place.units().min(4))
            .for_each(|index| self.set_unit(place, index, lane, (bits >> (16 * index)) as u16));
    }

    pub(super) fn bytes(&mut self, place: Place, lane: usize) -> Vec<u8> {
        (0..place.units())
            .flat_map(|index| self.unit(place, index, lane).to_le_bytes())
            .collect()
    }

    pub(super) fn set_bytes(&mut self, place: Place, lane: usize, bytes: &[u8]) {
        for (pair, index) in bytes.chunks_exact(2).zip(0..place.units()) {
            self.set_unit(place, index, lane, u16::from_le_bytes([pair[0], pair[1]]));
        }
    }

    pub(super) fn exec(&mut self) -> u64 {
        self.get(self.locations.exec(), 0)
    }

    pub(super) fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.locations.wave_size())
    }

    /// Of these lanes, those in which a place has bits of its own. A scalar has them once, whatever the lanes are.
    pub(super) fn lanes_in(&self, place: Place, lanes: u64) -> u64 {
        if self.locations.is_vector(place.loc()) {
            lanes
        } else {
            1
        }
    }
}
