//! A machine function with its meaning spelled out, which the interpreter and the prover both run.
//!
//! Decoding turns each instruction into a few [`Step`]s, and the contract adds steps for what the
//! calling convention and the frame promise. Nothing after that knows an opcode, a PHI, a spill
//! slot or a convention: it knows locations, lanes and events.
//!
//! Every bit of a location holds a value or is undefined. Physical registers start with their
//! entry values, defined, and the same in both functions. All other locations start undefined.
//!
//! A run's observations are its events and its branch decisions, in order. The output refines the
//! input if they pair off, but for stores that cannot overlap and may change places, and every bit that the input's defines is defined and equal in the
//! output's. The input's run owes nothing more once it branches on an undefined value, writes an
//! undefined bit to EXEC, or breaks a [`Step::Assume`]. The output's must not do the first two
//! before that.

mod memory;
mod places;
mod touch;

use laneproof_mir::{FrameIndex, InstrRef};
use smallvec::SmallVec;

pub(crate) use memory::{Access, Claims, Footprint, Owner, Scratch, Spaces, Transfer};
pub(crate) use places::{Loc, Locations, Meaning, Place};
pub(crate) use touch::Touch;

use crate::semantics::{Format, LaneOp, Symbol, Width};

/// A block of a [`Program`]. These are not the function's blocks: some are split, some merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Label(pub(crate) u32);

impl Label {
    pub(crate) const ENTRY: Self = Self(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub(crate) locations: Locations,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) steps: Vec<(Origin, Step)>,
    pub(crate) exit: Exit,
}

/// The instruction that a step stands for, if there is one.
pub(crate) type Origin = Option<InstrRef>;

#[derive(Clone, Debug)]
pub(crate) enum Exit {
    Jump(Label),
    /// Goes by whether any bit of `condition` (at most 64) is set. The decision is defined if
    /// every bit is. A branch and its inverse decode alike, with their targets exchanged.
    Branch {
        origin: Origin,
        condition: Source,
        nonzero: Label,
        zero: Label,
    },
    /// The run ends. A return or `S_ENDPGM` is the block's last event.
    End,
}

impl Exit {
    pub(crate) fn targets(&self) -> SmallVec<[Label; 2]> {
        match *self {
            Self::Jump(to) => SmallVec::from_slice(&[to]),
            Self::Branch { nonzero, zero, .. } => SmallVec::from_slice(&[nonzero, zero]),
            Self::End => SmallVec::new(),
        }
    }
}

/// The lanes in which a vector location is written or observed, by the EXEC before the step.
/// Scalar locations ignore this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lanes {
    Active,
    Inactive,
    All,
}

/// What a step reads. A scalar is the same in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Reg(Place),
    /// What a physical register held on entry, whatever has been written to it since.
    Entry(Place),
    /// At most 64 bits.
    Const {
        width: Width,
        bits: u64,
    },
    /// Any whole number of units, all undefined.
    Undef {
        units: u16,
    },
    /// One bit: the lowest of a place. SCC is always read so.
    Bit(Place),
    /// One bit: this lane's, of a scalar lane mask.
    LaneBit(Place),
    /// The lane's number, 32 bits.
    LaneId,
    /// A per-lane scratch address, 32 bits.
    Frame {
        anchor: Anchor,
        offset: i32,
    },
    /// A uniform, defined value of at most 64 bits that is fixed for the run: a global's address.
    Symbol {
        symbol: Symbol,
        width: Width,
    },
}

impl Source {
    /// Whether it is the same in all lanes whatever the state.
    pub(crate) fn is_uniform(self, is_vector: impl FnOnce(Loc) -> bool) -> bool {
        match self {
            Self::Reg(place) | Self::Entry(place) | Self::Bit(place) => !is_vector(place.loc()),
            Self::LaneBit(_) | Self::LaneId => false,
            _ => true,
        }
    }

    /// The number of bits.
    pub(crate) fn width(self) -> u32 {
        match self {
            Self::Reg(place) | Self::Entry(place) => 16 * u32::from(place.units()),
            Self::Const { width, .. } | Self::Symbol { width, .. } => width.into(),
            Self::Undef { units } => 16 * u32::from(units),
            Self::Bit(_) | Self::LaneBit(_) => 1,
            Self::LaneId | Self::Frame { .. } => 32,
        }
    }
}

/// An address in a lane's scratch memory from which others are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// Address 0, the base of a kernel's frame.
    Zero,
    /// The stack pointer on entry, in bytes per lane, rounded up to a multiple of `align`. Before
    /// rounding it is a multiple of [`STACK_ALIGN`] below [`SCRATCH_LIMIT`].
    Stack { align: u32 },
    /// An object that has no place yet: some multiple of `align` below [`SCRATCH_LIMIT`].
    Object { index: FrameIndex, align: u32 },
}

/// The alignment of the stack pointer on entry, in bytes per lane.
pub(crate) const STACK_ALIGN: u32 = 16;
/// No frame starts beyond this many bytes per lane, which is more than any subtarget can allocate.
pub(crate) const SCRATCH_LIMIT: u32 = 1 << 23;

/// Where a result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dest {
    /// A result narrower than the place (SCC's one bit) is zero-extended.
    Reg(Place),
    /// A scalar lane mask takes a one-bit result from each active lane, and a defined 0 from the others.
    Mask(Place),
}

/// Every step reads all its sources before it writes anything.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// Copies any number of units, with the definedness of each bit. The sizes agree, and a
    /// scalar place takes only a uniform source.
    Move {
        to: Place,
        from: Source,
        lanes: Lanes,
    },
    Compute(Compute),
    /// One lane of a vector dword, whatever EXEC is. `lane` counts modulo the wave size, and
    /// `None` means the first active lane, or lane 0. An undefined lane number gives an undefined result.
    ReadLane {
        to: Place,
        from: Source,
        lane: Option<Source>,
    },
    /// Writes one lane of a vector dword, whatever EXEC is. An undefined lane number leaves all lanes undefined.
    WriteLane {
        to: Place,
        from: Source,
        lane: Source,
    },
    Permute(Box<Permute>),
    /// A load whose address is not known: in each lane of `lanes` (or once, for a scalar place), some function of
    /// `args` (at most 64 bits each) and of the events so far that may change its memory. It is defined where they all are.
    Load {
        to: Place,
        lanes: Lanes,
        symbol: Symbol,
        args: SmallVec<[Source; 4]>,
        footprint: Footprint,
    },
    Transfer(Box<Transfer>),
    Scratch(Box<Scratch>),
    Event(Box<Event>),
    /// These dwords become undefined.
    Forget(Vec<Loc>, Lanes),
    /// A flag says that the place holds nothing in the active lanes, so they become undefined. The hardware keeps them.
    Deny(Place),
    /// The two uniform sources (at most 64 bits) are equal in every run that the contract covers.
    Assume(Source, Source),
    /// Instruction selection says that all active lanes agree on this value. No proof uses that.
    Uniform(Place),
}

/// Arithmetic, once per lane or once per wave.
#[derive(Clone, Debug)]
pub(crate) struct Compute {
    pub(crate) op: LaneOp,
    /// At most 64 bits each.
    pub(crate) args: SmallVec<[Source; 4]>,
    /// One for each result of `op`. The results for a scalar `Dest::Reg` must be uniform.
    pub(crate) results: SmallVec<[Dest; 2]>,
    pub(crate) lanes: Lanes,
    pub(crate) taint: Taint,
    /// The instruction has `nsz`: if its first result is a zero of this format, the input may give either sign.
    pub(crate) free_zero: Option<Format>,
}

/// How the interpreter lets undefined bits in the arguments reach the results. The kernel works that out from the
/// operation itself, and asks only whether this is a select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Taint {
    /// An argument with no defined bit makes every result undefined. Of a partly defined one, such as
    /// a pair with only its low half set, the results are undefined as far as they depend on the rest.
    Strict,
    /// As `Strict`, for operations that pick pieces (permute, align, pack, insert): the first
    /// `n` arguments count as one.
    Pieces(u8),
    /// The first result is a bitwise function of the first two arguments, and a bit of it is defined if the
    /// defined argument bits settle it. Any other result (SCC) is defined if all of the first is.
    /// For scalar operations only.
    Bitwise,
    /// As `Bitwise`, but beside an argument with no defined bit, the other must settle the whole result, as
    /// 0 does in an AND.
    Absorbing,
    /// The arguments begin with a condition bit, the value for 1 and the value for 0. The one result
    /// is as defined as the chosen value, and undefined if the condition is, unless both values are one.
    Select,
}

/// Each lane of `lanes` reads a dword of another lane. It gets 0 if it has no source, or that is not among `lanes`.
#[derive(Clone, Debug)]
pub(crate) struct Permute {
    pub(crate) to: Place,
    pub(crate) from: Source,
    pub(crate) sources: [Option<u8>; 64],
    pub(crate) lanes: Lanes,
}

/// Something that both functions must do in the same order: a store, a call, a return, an
/// operation across lanes, an instruction of unknown meaning.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub(crate) kind: EventKind,
    /// Stands for the opcode's family and all operands that are not values.
    pub(crate) symbol: Symbol,
    /// Each of the input's is compared with the output's of the same role, which must exist and be as wide.
    pub(crate) reads: Vec<Observed>,
    /// Fresh, defined values, the same in both functions where they have one name.
    pub(crate) results: Vec<(Place, Lanes)>,
    /// For an access that does nothing while EXEC is zero.
    pub(crate) footprint: Option<Footprint>,
}

impl Event {
    /// Names a dword of a result: by its position, or by its register where a callee leaves it.
    pub(crate) fn result_name(&self, position: usize, dword: usize) -> u32 {
        let piece = self.results[position].0.dword(dword as u16);
        match piece.loc().physical() {
            Some(_) if self.kind == EventKind::Call => 1 << 31 | piece.first_unit(),
            _ => (position << 8 | dword) as u32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    /// It may change memory, so later loads depend on it.
    Effect,
    /// It changes only the memory of its footprint, and is neither volatile nor atomic.
    Store,
    /// An opaque function of the whole wave's operands. It may be moved, repeated or left out.
    CrossLane,
    /// The contract adds the callee's clobbers, and what the convention passes unsaid.
    Call,
    /// A return or tail call. The contract adds what the convention promises.
    Return,
    /// `S_ENDPGM`, or falling off the function's end.
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Observed {
    pub(crate) role: Role,
    pub(crate) source: Source,
    pub(crate) lanes: Lanes,
}

/// What pairs a read of the input with one of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Role {
    /// The nth value that the instruction reads, in an order that all forms of its opcode share.
    Operand(u16),
    Address,
    /// A dword that a call or return passes in this physical register.
    Passed(Loc),
    /// A dword that the convention keeps, in the given lanes of [`Observed`].
    Kept(Loc),
    /// The inactive lanes of a vector dword at a return.
    Inactive(Loc),
    /// A dword of the address that a return jumps to.
    ReturnAddress(u16),
    Exec,
    Mode,
}

/// Two programs to compare, and what they share.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub(crate) input: Program,
    pub(crate) output: Program,
    /// The output's spill slots and the objects that the input lacks. The contract does not cover
    /// a run in which the input reaches them.
    pub(crate) private: Vec<Extent>,
    /// Where the stack pointer is on entry, unless in a kernel: a scalar dword, and the factor by
    /// which its entry value exceeds `Anchor::Stack` (the wave size under MUBUF, else 1).
    pub(crate) stack_pointer: Option<(Loc, u32)>,
    /// For each side, a place that holds what [`Scratch::descriptor`] must, where it is as wide. An output that
    /// accesses private memory through anything else is wrong; any other access that does so also
    /// observes, or depends on, its descriptor.
    pub(crate) descriptor: Option<[Place; 2]>,
    /// MODE on entry.
    pub(crate) mode: u32,
}

impl Pair {
    pub(crate) fn program(&self, side: Side) -> &Program {
        [&self.input, &self.output][side]
    }

    /// Whether each block leads to the same labels, in the same order.
    pub(crate) fn has_same_exits(&self) -> bool {
        let [ours, theirs] = [&self.input, &self.output]
            .map(|program| program.blocks.iter().map(|block| block.exit.targets()));
        ours.eq(theirs)
    }

    pub(crate) fn steps(&self) -> usize {
        let blocks = self.input.blocks.iter().chain(&self.output.blocks);
        blocks.map(|block| block.steps.len()).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Side {
    Input,
    Output,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Input, Self::Output];
}

impl<T> std::ops::Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> std::ops::IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

/// A range of each lane's scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) anchor: Anchor,
    pub(crate) offset: i32,
    pub(crate) bytes: u32,
}
