//! What an instruction's memory operands say.

use laneproof_mir::{
    AtomicOrdering, FrameIndex, Instr, MemoryFlags, MemoryOperand, ObjectKind, OpFlags, Provenance,
    Segment,
};

use super::Decoder;
use crate::program::{Claims, Footprint, Owner, Spaces};
use crate::semantics::domain::Symbol;

/// How an access is ordered, which no pass may change.
pub(super) struct Ordering {
    /// The orderings and scopes of its memory operands, or 0 if there are none.
    digest: u64,
    pub(super) is_ordered: bool,
}

impl Ordering {
    pub(super) fn of(instr: &Instr) -> Self {
        let (mut digests, mut is_ordered) = (Vec::new(), false);
        for access in instr.memory_operands() {
            let flags = access.flags & MemoryFlags::VOLATILE;
            is_ordered |= access.is_ordered();
            if !flags.is_empty() || access.ordering != AtomicOrdering::NotAtomic {
                let details = [
                    flags.bits(),
                    access.ordering as u8,
                    access.failure_ordering as u8,
                ];
                let details = details.map(u64::from).into_iter();
                digests.push(details.fold(Symbol::named(access.scope), Symbol::with).0);
            }
        }
        // `si-wqm` keeps helper lanes from running such a form.
        digests.extend(instr.is(OpFlags::DISABLE_WQM).then_some(1));
        digests.sort_unstable();
        digests.dedup();
        Self {
            digest: digests.into_iter().fold(0, u64::wrapping_add),
            is_ordered,
        }
    }

    pub(super) fn mark(&self, symbol: Symbol) -> Symbol {
        match self.digest {
            0 => symbol,
            digest => symbol.with(digest),
        }
    }
}

impl Decoder<'_> {
    /// The memory that the instruction may reach, by its opcode.
    pub(super) fn spaces(&self) -> Spaces {
        let opcode = self.instr().opcode;
        match opcode.facts().access.map(|access| access.segment) {
            Some(Segment::Global | Segment::Image) => Spaces::GLOBAL,
            Some(Segment::Scalar) if opcode.implicit_uses().is_empty() => Spaces::GLOBAL,
            Some(Segment::Lds) => Spaces::LDS,
            Some(Segment::Scratch) => Spaces::SCRATCH,
            Some(Segment::Buffer) => Spaces::GLOBAL | Spaces::SCRATCH,
            _ => Spaces::all(),
        }
    }

    pub(super) fn footprint(&self, spaces: Spaces) -> Footprint {
        let claims = self.instr().memory_operands().map(|access| Claims {
            spaces: match access.address_space {
                Some(1 | 4 | 6..=9) => Spaces::GLOBAL,
                Some(2 | 3) => Spaces::LDS,
                Some(5) => Spaces::SCRATCH,
                _ => Spaces::all(),
            },
            owner: self.owner(&access),
            provenance: self.reading.aliasing.provenance(&access),
            is_plain: !access.is_ordered() && access.ordering == AtomicOrdering::NotAtomic,
            is_invariant: access
                .flags
                .contains(MemoryFlags::INVARIANT | MemoryFlags::LOAD)
                && !access.is_ordered()
                && !self.instr().is(OpFlags::MAY_STORE),
            is_dereferenceable: access.flags.contains(MemoryFlags::DEREFERENCEABLE),
            pointer: if access.pointer.is_empty() {
                0
            } else {
                Symbol::named(access.pointer).0
            },
        });
        let mut claims = claims
            .reduce(|a, b| Claims {
                spaces: a.spaces | b.spaces,
                owner: if a.owner == b.owner {
                    a.owner
                } else {
                    Owner::Unknown
                },
                provenance: a.provenance.common(b.provenance),
                is_plain: a.is_plain && b.is_plain,
                is_invariant: a.is_invariant && b.is_invariant,
                is_dereferenceable: a.is_dereferenceable && b.is_dereferenceable,
                pointer: a.pointer,
            })
            .unwrap_or(Claims {
                spaces,
                owner: Owner::Unknown,
                provenance: Provenance::default(),
                is_plain: false,
                is_invariant: false,
                is_dereferenceable: false,
                pointer: 0,
            });
        claims.spaces = Some(claims.spaces & spaces)
            .filter(|both| !both.is_empty())
            .unwrap_or(spaces);
        Footprint { spaces, claims }
    }

    fn owner(&self, access: &MemoryOperand) -> Owner {
        if access.pointer.starts_with("%ir.") || access.pointer.starts_with('@') {
            return Owner::Program;
        }
        // A dynamic `alloca` takes the same bytes at another time.
        if access.pointer == "stack" && !self.function.frame.has_variable_sized_objects() {
            return Owner::Callee;
        }
        let mut words = access.pointer.split('.');
        let index = match (words.next(), words.next().and_then(|id| id.parse().ok())) {
            (Some("%stack"), Some(id)) => FrameIndex::Stack(id),
            (Some("%fixed-stack"), Some(id)) => FrameIndex::Fixed(id),
            _ => return Owner::Unknown,
        };
        match self.function.frame.object(index).map(|object| object.kind) {
            Some(ObjectKind::SpillSlot) => Owner::Compiler,
            Some(_) if matches!(index, FrameIndex::Stack(_)) => Owner::Program,
            _ => Owner::Unknown,
        }
    }
}
