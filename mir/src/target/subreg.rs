//! Sub-register indices.

use std::fmt;
use std::ops::Range;

/// A sub-register index: a run of 16-bit units, counted from the low end of a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubReg {
    offset: u8,
    size: u8,
}

impl SubReg {
    /// `lo16`
    pub const LO16: Self = Self::new(0, 1);
    /// `hi16`
    pub const HI16: Self = Self::new(1, 1);
    /// `sub0`
    pub const SUB0: Self = Self::dwords(0, 1);

    /// The index of `size` units from unit `offset`. No register has more than 64 units.
    pub const fn new(offset: u32, size: u32) -> Self {
        Self {
            offset: offset as u8,
            size: size as u8,
        }
    }

    /// The index of `count` dwords from dword `first`.
    pub const fn dwords(first: u32, count: u32) -> Self {
        Self::new(2 * first, 2 * count)
    }

    /// The first unit.
    pub const fn offset(self) -> u32 {
        self.offset as u32
    }

    /// The number of units.
    pub const fn size(self) -> u32 {
        self.size as u32
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        16 * self.size()
    }

    /// The units that the index selects.
    pub const fn units(self) -> Range<u32> {
        self.offset()..self.offset() + self.size()
    }

    /// One bit for each selected unit.
    #[doc(hidden)]
    pub fn mask(self) -> u64 {
        let low = u64::MAX
            .checked_shr(64u32.saturating_sub(self.size()))
            .unwrap_or(0);
        low.checked_shl(self.offset()).unwrap_or(0)
    }

    /// The index of the piece `inner` of this piece, or `None` if it does not fit.
    #[doc(hidden)]
    pub fn compose(self, inner: Self) -> Option<Self> {
        (inner.units().end <= self.size())
            .then(|| Self::new(self.offset() + inner.offset(), inner.size()))
    }

    /// Whether LLVM has a plain name for this index: one unit, or 1 to 6, 8 or 16 whole dwords.
    #[doc(hidden)]
    pub fn exists(self) -> bool {
        let dwords =
            self.offset.is_multiple_of(2) && matches!(self.size, 2 | 4 | 6 | 8 | 10 | 12 | 16 | 32);
        self.units().end <= 64 && (self.size == 1 || dwords)
    }

    /// The index that LLVM 22 gives this number, which old tests write in place of a name.
    pub(crate) fn from_number(number: i64) -> Option<Self> {
        let indices = (0..32).flat_map(|dword| {
            let (whole, hi, lo) = (
                Self::dwords(dword, 1),
                Self::new(2 * dword + 1, 1),
                Self::new(2 * dword, 1),
            );
            let tuples = (2..=16).map(move |count| Self::dwords(dword, count));
            if dword == 0 {
                [hi, lo, whole]
            } else {
                [whole, hi, lo]
            }
            .into_iter()
            .chain(tuples)
        });
        indices
            .filter(|index| index.exists())
            .nth(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    /// Reads a name such as `sub1_sub2` or `sub3_hi16`.
    pub fn from_name(name: &str) -> Option<Self> {
        let mut words = name.split('_').peekable();
        let mut units: Option<Range<u32>> = None;
        let half = |word: &str| {
            ["lo16", "hi16"]
                .iter()
                .position(|half| *half == word)
                .map(|half| half as u32)
        };
        while let Some(word) = words.next() {
            let (first, size) = match half(word) {
                Some(half) => (half, 1),
                None => {
                    let dword = word
                        .strip_prefix("sub")?
                        .parse::<u32>()
                        .ok()
                        .filter(|&dword| dword < 32)?;
                    match words.next_if(|word| half(word).is_some()).and_then(half) {
                        Some(half) => (2 * dword + half, 1),
                        None => (2 * dword, 2),
                    }
                }
            };
            let so_far = units.get_or_insert(first..first);
            if so_far.end != first {
                return None;
            }
            so_far.end += size;
        }
        units.map(|units| Self::new(units.start, units.end - units.start))
    }
}

impl fmt::Display for SubReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by_dword = self.size > 1 && self.exists();
        for unit in self.units().step_by(if by_dword { 2 } else { 1 }) {
            if unit != self.offset() {
                f.write_str("_")?;
            }
            let half = ["lo16", "hi16"][unit as usize % 2];
            match unit / 2 {
                dword if by_dword => write!(f, "sub{dword}")?,
                0 => f.write_str(half)?,
                dword => write!(f, "sub{dword}_{half}")?,
            }
        }
        Ok(())
    }
}

debug_as_display!(SubReg);
