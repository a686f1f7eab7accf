//! What older releases had: `table/history.txt`.

use super::layout::{ABSENT, UNCHANGED};
use super::{Opcode, RegClass, Release, Subtarget};

include!(concat!(env!("OUT_DIR"), "/history.rs"));

/// The entry of a row of `HISTORY`, which starts at the oldest release and ends before the latest.
fn entry(row: usize, release: Release) -> u8 {
    let position = (release.major() - Release::OLDEST.major()) as usize;
    HISTORY[row].get(position).copied().unwrap_or(UNCHANGED)
}

impl Opcode {
    /// The number of explicit operands in a release, or `None` if it has no such opcode.
    pub(crate) fn operand_count_in(self, release: Release) -> Option<usize> {
        match entry(self.history_row()?, release) {
            ABSENT => None,
            UNCHANGED => Some(self.operands().len()),
            count => Some(count.into()),
        }
    }
}

impl Release {
    /// Every release that has its own facts, oldest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (Self::OLDEST.major()..=Self::LATEST.major()).filter_map(Self::new)
    }

    /// Whether the release has this register class.
    pub(crate) fn has_class(self, class: RegClass) -> bool {
        entry(row_of_name(class.name()), self) != ABSENT
    }

    /// Whether the release has the subtarget's processor.
    #[doc(hidden)]
    pub fn has_processor(self, subtarget: &Subtarget) -> bool {
        entry(row_of_name(subtarget.cpu()), self) != ABSENT
    }
}
