//! The layout of the opcode blobs, shared by the build script that writes them and the code that reads them.

/// The 16-bit fields of one opcode's row.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    NameLow,
    NameHigh,
    NameLength,
    Signature,
    Traits,
    Availability,
    History,
    E32,
    E64,
    Swapped,
    Untied,
}

impl Field {
    pub(crate) const COUNT: usize = Field::Untied as usize + 1;
}

/// An absent partner opcode or an empty hash slot.
pub(crate) const NONE: u16 = u16::MAX;

/// The size of the open-addressed table from names to opcodes.
pub(crate) const SLOTS: usize = 1 << 16;

/// The first slot to probe for a name.
pub(crate) fn name_hash(name: &[u8]) -> usize {
    let hash = name.chunks(8).fold(0u64, |hash, chunk| {
        let word = chunk
            .iter()
            .fold(0, |word, &byte| word << 8 | u64::from(byte));
        (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    (hash >> 48) as usize
}

/// In a release's history: it lacks the opcode, class or processor.
pub(crate) const ABSENT: u8 = u8::MAX;

/// In a release's history: it has the same as the table.
pub(crate) const UNCHANGED: u8 = u8::MAX - 1;
