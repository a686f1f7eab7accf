//! The stack frame: `frameInfo`, `fixedStack` and `stack`.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Extra, PhysReg};

/// The name of a stack object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameIndex {
    /// `%fixed-stack.N`: an object at a given offset from the entry SP.
    Fixed(u32),
    /// `%stack.N`
    Stack(u32),
}

impl fmt::Display for FrameIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            FrameIndex::Fixed(id) => write!(f, "%fixed-stack.{id}"),
            FrameIndex::Stack(id) => write!(f, "%stack.{id}"),
        }
    }
}

debug_as_display!(FrameIndex);

/// An object's `type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ObjectKind {
    /// Memory that the program addresses.
    #[default]
    Default,
    /// `spill-slot`
    SpillSlot,
    /// `variable-sized`
    VariableSized,
}

/// An object's `stack-id`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StackId {
    /// Scratch memory.
    #[default]
    Default,
    /// `sgpr-spill`: meant for VGPR lanes.
    SgprSpill,
    /// `noalloc`
    NoAlloc,
}

/// An entry of `stack` or `fixedStack`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackObject {
    /// The name of its `alloca`, or empty.
    pub name: String,
    /// Its `type`.
    pub kind: ObjectKind,
    /// Bytes per lane from the frame's base; meaningful for fixed objects, and for the others after `prologepilog`.
    pub offset: i64,
    /// Bytes per lane.
    pub size: u64,
    /// In bytes, at least 1.
    pub alignment: u64,
    /// Its `stack-id`.
    pub stack_id: StackId,
    /// The callee-saved register that it holds.
    pub callee_saved_register: Option<PhysReg>,
    /// Its place in the preallocated local block.
    pub local_offset: Option<i64>,
    /// The other keys.
    #[doc(hidden)]
    pub extra: Extra,
}

impl StackObject {
    /// An object at offset 0 in scratch memory.
    pub fn new(kind: ObjectKind, size: u64, alignment: u64) -> Self {
        Self {
            kind,
            size,
            alignment,
            ..Self::default()
        }
    }
}

/// A function's stack frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The objects, fixed ones first. Ids may have gaps.
    pub objects: BTreeMap<FrameIndex, StackObject>,
    /// `stackSize`, in bytes per lane.
    pub stack_size: u64,
    /// `maxAlignment` as written, or 0; see [`Frame::alignment`].
    pub max_alignment: u64,
    /// `adjustsStack`
    pub adjusts_stack: bool,
    /// `hasCalls`
    pub has_calls: bool,
    /// `hasTailCall`
    pub has_tail_call: bool,
    /// `isFrameAddressTaken`
    pub is_frame_address_taken: bool,
    /// `isReturnAddressTaken`
    pub is_return_address_taken: bool,
    /// `isCalleeSavedInfoValid`
    pub is_callee_saved_info_valid: bool,
    /// `maxCallFrameSize`, once computed.
    pub max_call_frame_size: Option<u64>,
    /// `localFrameSize`
    pub local_frame_size: u64,
    /// Whether the code relies on the objects' `local-offset`. MIR has no key for that.
    #[doc(hidden)]
    pub uses_local_block: bool,
    /// The other keys of `frameInfo`.
    #[doc(hidden)]
    pub extra: Extra,
}

impl Frame {
    /// Adds an object under the next free `%stack.N`.
    pub fn add(&mut self, object: StackObject) -> FrameIndex {
        let index = match self.objects.keys().next_back() {
            Some(FrameIndex::Stack(last)) => FrameIndex::Stack(last + 1),
            _ => FrameIndex::Stack(0),
        };
        self.objects.insert(index, object);
        index
    }

    /// The object of this name.
    pub fn object(&self, index: FrameIndex) -> Option<&StackObject> {
        self.objects.get(&index)
    }

    /// The largest of `maxAlignment` and the alignments of the objects that are not fixed.
    pub fn alignment(&self) -> u64 {
        let objects = self.objects.range(FrameIndex::Stack(0)..);
        objects
            .map(|(_, object)| object.alignment)
            .fold(self.max_alignment.max(1), u64::max)
    }

    /// Whether some object is variable-sized.
    pub fn has_variable_sized_objects(&self) -> bool {
        self.objects
            .values()
            .any(|object| object.kind == ObjectKind::VariableSized)
    }
}
