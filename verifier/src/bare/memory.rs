//! Global memory, LDS and each lane's scratch memory.

use rustc_hash::FxHashMap;

use super::{Done, Finished, Halt};
use crate::semantics::Symbol;

/// The high halves of the flat addresses of LDS and of scratch memory.
pub(super) const LDS_APERTURE: u32 = 0x1_0000;
pub(super) const SCRATCH_APERTURE: u32 = 0x2_0000;
/// gfx1250 tells a flat address of scratch memory by its top six bits, and has the lane's number in the six below.
pub(super) const FLAT_SCRATCH_BASE: u64 = 1 << 58;
const LDS_BYTES: u64 = 1 << 16;
const SCRATCH_BYTES: u64 = 1 << 18;

/// The address of a launch's buffer. Each lies across a multiple of 2^32, so that a lost carry shows.
pub fn buffer_address(index: usize) -> u64 {
    ((0x700 + 2 * index as u64) << 32) - 0x400
}

/// Where a byte is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Global,
    Lds,
    /// That of this lane.
    Scratch(usize),
}

pub(super) struct Memory {
    /// By address: the buffers, and after them what only the launch writes.
    global: Vec<(u64, Vec<u8>)>,
    buffer_count: usize,
    reads: Vec<(usize, usize)>,
    /// The bytes of the other spaces that have been written.
    written: FxHashMap<(Space, u64), u8>,
    junk: Symbol,
}

impl Memory {
    pub(super) fn new(buffers: &[Vec<u8>], constants: Vec<(u64, Vec<u8>)>, junk: Symbol) -> Self {
        let placed = buffers
            .iter()
            .enumerate()
            .map(|(index, bytes)| (buffer_address(index), bytes.clone()));
        Self {
            global: placed.chain(constants).collect(),
            buffer_count: buffers.len(),
            reads: Vec::new(),
            written: FxHashMap::default(),
            junk,
        }
    }

    pub(super) fn finish(self) -> Finished {
        let buffers = self
            .global
            .into_iter()
            .take(self.buffer_count)
            .map(|(_, bytes)| bytes);
        Finished {
            buffers: buffers.collect(),
            reads: self.reads,
        }
    }

    fn byte(&mut self, space: Space, address: u64, writes: bool) -> Done<&mut u8> {
        let outside = || {
            Halt::Fault(format!(
                "{} at {address:#x}, outside its memory",
                if writes { "writes" } else { "reads" }
            ))
        };
        let (limit, lane) = match space {
            Space::Lds => (LDS_BYTES, 0),
            Space::Scratch(lane) => (SCRATCH_BYTES, lane as u64 + 1),
            Space::Global => {
                let regions = self.global.iter_mut().take(if writes {
                    self.buffer_count
                } else {
                    usize::MAX
                });
                let found = regions.enumerate().find_map(|(index, (start, bytes))| {
                    let offset = usize::try_from(address.checked_sub(*start)?).ok()?;
                    Some(((index, offset), bytes.get_mut(offset)?))
                });
                let (place, byte) = found.ok_or_else(outside)?;
                self.reads
                    .extend((!writes && place.0 < self.buffer_count).then_some(place));
                return Ok(byte);
            }
        };
        if address >= limit {
            return Err(outside());
        }
        Ok(self
            .written
            .entry((space, address))
            .or_insert_with(|| self.junk.with(lane).with(address).0 as u8))
    }

    pub(super) fn read(&mut self, space: Space, address: u64, bytes: &mut [u8]) -> Done {
        for (byte, offset) in bytes.iter_mut().zip(0..) {
            *byte = *self.byte(space, address.wrapping_add(offset), false)?;
        }
        Ok(())
    }

    pub(super) fn write(&mut self, space: Space, address: u64, bytes: &[u8]) -> Done {
        for (&byte, offset) in bytes.iter().zip(0..) {
            *self.byte(space, address.wrapping_add(offset), true)? = byte;
        }
        Ok(())
    }
}
