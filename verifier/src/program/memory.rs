//! Loads and stores, and what is known of the memory that they reach.

use laneproof_mir::Provenance;
use smallvec::SmallVec;

use super::{Lanes, Place, Source};
use crate::semantics::Symbol;

bitflags::bitflags! {
    /// Memories that share no byte.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(crate) struct Spaces: u8 {
        const GLOBAL = 1;
        const LDS = 1 << 1;
        const SCRATCH = 1 << 2;
    }
}

impl Spaces {
    pub(crate) const COUNT: usize = 3;

    pub(crate) fn indices(self) -> impl Iterator<Item = usize> + Clone {
        (0..Self::COUNT).filter(move |index| self.bits() >> index & 1 == 1)
    }
}

/// Whose memory an access reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    Unknown,
    /// A spill slot, which no pointer of the program reaches.
    Compiler,
    /// The arguments of the next call, which none reaches either.
    Callee,
    Program,
}

/// What an instruction's memory operands say. The input's are believed, and the output's must follow from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Claims {
    pub(crate) spaces: Spaces,
    pub(crate) owner: Owner,
    pub(crate) provenance: Provenance,
    /// It is an ordinary access of LLVM IR, which no other work-item's conflicts with between two fences.
    pub(crate) is_plain: bool,
    pub(crate) is_invariant: bool,
    /// The address can be read wherever the load is put.
    pub(crate) is_dereferenceable: bool,
    /// A digest of the pointer that it names, or 0. No proof uses it.
    pub(crate) pointer: u64,
}

impl Claims {
    pub(crate) fn follow_from(self, input: Self) -> bool {
        self.spaces.contains(input.spaces)
            && (self.owner == Owner::Unknown || self.owner == input.owner)
            && self.provenance.common(input.provenance) == self.provenance
            && self.is_plain <= input.is_plain
            && self.is_invariant <= input.is_invariant
            && self.is_dereferenceable <= input.is_dereferenceable
    }

    /// Whether the two accesses, one of them a store, are said never to meet.
    pub(crate) fn are_apart(self, other: Self) -> bool {
        !self.spaces.intersects(other.spaces)
            || self.is_invariant
            || other.is_invariant
            || self.is_plain && other.is_plain && self.provenance.excludes(other.provenance)
            || self.owner != other.owner && ![self.owner, other.owner].contains(&Owner::Unknown)
    }
}

/// The memory that an access may reach.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    /// By its opcode alone.
    pub(crate) spaces: Spaces,
    /// Their spaces are among those.
    pub(crate) claims: Claims,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Access {
    /// Stores the source's low bytes.
    Store(Source),
    /// A place wider than the access is filled with zeros, or with the sign.
    Load { to: Place, signed: bool },
}

/// A load or store of at most a dword that is neither volatile nor atomic. A wider instruction is one for each dword,
/// so merged and split accesses agree.
///
/// A load is a function of all that names its memory, and of the events before it that may change that memory. A
/// store is an event, which observes EXEC too.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub(crate) access: Access,
    pub(crate) bytes: u16,
    pub(crate) lanes: Lanes,
    /// The way of addressing. Two accesses that agree in it and in their resource count addresses alike.
    pub(crate) mode: Symbol,
    /// What selects the memory besides the address, such as a descriptor. At most 64 bits each.
    pub(crate) resource: SmallVec<[Source; 4]>,
    /// 32 or 64 bits.
    pub(crate) address: Source,
    /// Whether that is a whole virtual address, which names the same byte of global memory in any such access.
    pub(crate) is_virtual: bool,
    /// The part of the address that the hardware treats specially, so that a proof needs it to stay the same.
    pub(crate) base: Option<Source>,
    /// Cache policy and the like, which a pass must keep.
    pub(crate) policy: Symbol,
    pub(crate) footprint: Footprint,
}

/// A load or store of the active lanes' private memory.
///
/// The address is `wave_offset / wave size + the sum of lane_offsets + offset`. An access inside
/// [`Pair::private`](super::Pair::private) touches memory that only the output knows of, which starts undefined and
/// keeps definedness. Any other is as a [`Transfer`].
#[derive(Clone, Debug)]
pub(crate) struct Scratch {
    pub(crate) access: Access,
    /// 1, 2, or a multiple of 4.
    pub(crate) bytes: u16,
    /// MUBUF's `soffset`. For a private access it must be a multiple of 4 times the wave size.
    pub(crate) wave_offset: Option<Source>,
    /// 32 bits each.
    pub(crate) lane_offsets: SmallVec<[Source; 2]>,
    pub(crate) offset: i32,
    /// What locates the wave's scratch memory: the resource descriptor, or FLAT_SCR where the
    /// subtarget does not set it. The access must find [`Pair::descriptor`](super::Pair::descriptor) there.
    pub(crate) descriptor: Option<Place>,
    /// Cache policy and the like, which an event must keep.
    pub(crate) policy: u64,
    /// It is volatile or atomic.
    pub(crate) is_ordered: bool,
    pub(crate) footprint: Footprint,
}
