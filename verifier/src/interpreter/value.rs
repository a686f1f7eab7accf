//! Concrete values with undefined bits.

use std::rc::Rc;

use serde::Serialize;

pub(super) const MAX_LANES: usize = 64;

/// 32 bits, some of which may be undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Word {
    /// The defined bits. The others are 0 here.
    pub bits: u32,
    /// Which bits are undefined.
    pub undefined: u32,
}

impl Word {
    pub(super) const UNDEFINED: Self = Self {
        bits: 0,
        undefined: u32::MAX,
    };

    pub(super) fn new(bits: u32, undefined: u32) -> Self {
        Self {
            bits: bits & !undefined,
            undefined,
        }
    }

    pub(super) fn defined(bits: u32) -> Self {
        Self { bits, undefined: 0 }
    }

    /// The value, if all of it is defined.
    pub fn value(self) -> Option<u32> {
        (self.undefined == 0).then_some(self.bits)
    }

    /// Applies a function that only moves, copies or clears bits.
    pub(super) fn map(self, f: impl Fn(u32) -> u32) -> Self {
        Self {
            bits: f(self.bits),
            undefined: f(self.undefined),
        }
    }

    /// This word with the bits of `mask` taken from `other`.
    pub(super) fn merge(self, other: Self, mask: u32) -> Self {
        Self {
            bits: self.bits & !mask | other.bits & mask,
            undefined: self.undefined & !mask | other.undefined & mask,
        }
    }

    /// The bits that this word defines and `actual` does not deliver.
    pub(super) fn missed_by(self, actual: Self) -> u32 {
        ((self.bits ^ actual.bits) | actual.undefined) & !self.undefined
    }
}

/// Hexadecimal, with `?` for a digit that has an undefined bit.
impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.undefined == u32::MAX {
            return f.pad("undefined");
        }
        let digit = |at: u32| match self.undefined >> at & 15 {
            0 => char::from_digit(self.bits >> at & 15, 16).unwrap_or('?'),
            _ => '?',
        };
        f.pad(&format!(
            "0x{}",
            (0..8)
                .rev()
                .map(|index| digit(4 * index))
                .collect::<String>()
        ))
    }
}

/// One word for each lane.
#[derive(Clone, Debug)]
pub(super) enum Dword {
    Uniform(Word),
    Lanes(Rc<[Word; MAX_LANES]>),
}

impl Dword {
    pub(super) const UNDEFINED: Self = Self::Uniform(Word::UNDEFINED);

    pub(super) fn defined(bits: u32) -> Self {
        Self::Uniform(Word::defined(bits))
    }

    /// Calls `f` for the lanes of `lanes`, and leaves the others undefined.
    pub(super) fn from_fn(lanes: u64, mut f: impl FnMut(usize) -> Word) -> Self {
        let mut shared = Rc::new([Word::UNDEFINED; MAX_LANES]);
        let words = Rc::make_mut(&mut shared);
        each_lane(lanes).for_each(|lane| words[lane] = f(lane));
        Self::Lanes(shared)
    }

    #[inline]
    pub(super) fn lane(&self, lane: usize) -> Word {
        match self {
            Self::Uniform(word) => *word,
            Self::Lanes(words) => words[lane],
        }
    }

    /// With some value for each undefined bit of `lanes`.
    pub(super) fn frozen(&self, lanes: u64) -> Self {
        let freeze = |word: Word| Word::defined(word.bits | word.undefined & 0xa5a5_a5a5);
        match self {
            &Self::Uniform(word) => Self::Uniform(freeze(word)),
            Self::Lanes(_) => Self::from_fn(lanes, |lane| freeze(self.lane(lane))),
        }
    }

    /// Whether every bit of `lanes` is defined.
    pub(super) fn is_defined(&self, lanes: u64) -> bool {
        match self {
            Self::Uniform(word) => word.undefined == 0,
            Self::Lanes(words) => {
                words.iter().fold(0, |any, word| any | word.undefined) == 0
                    || each_lane(lanes).all(|lane| words[lane].undefined == 0)
            }
        }
    }

    pub(super) fn is_uniform(&self) -> bool {
        matches!(self, Self::Uniform(_))
    }

    pub(super) fn map(&self, f: impl Fn(u32) -> u32) -> Self {
        match self {
            Self::Uniform(word) => Self::Uniform(word.map(f)),
            Self::Lanes(words) => Self::Lanes(Rc::new(words.map(|word| word.map(&f)))),
        }
    }

    /// Takes the bits of `bits` from `other` in the lanes of `lanes`. `all` is the whole wave.
    pub(super) fn merge(&mut self, other: &Self, bits: u32, lanes: u64, all: u64) {
        match (&mut *self, other) {
            _ if lanes == 0 => {}
            _ if lanes == all && bits == u32::MAX => *self = other.clone(),
            (Self::Uniform(old), Self::Uniform(new)) if lanes == all || old == new => {
                *old = old.merge(*new, bits)
            }
            (Self::Lanes(words), Self::Lanes(new)) if bits == u32::MAX => {
                if 2 * lanes.count_ones() > all.count_ones() {
                    let old = std::mem::replace(words, new.clone());
                    let words = Rc::make_mut(words);
                    each_lane(all & !lanes).for_each(|lane| words[lane] = old[lane]);
                } else {
                    let words = Rc::make_mut(words);
                    each_lane(lanes).for_each(|lane| words[lane] = new[lane]);
                }
            }
            (Self::Lanes(words), _) => {
                let words = Rc::make_mut(words);
                each_lane(lanes)
                    .for_each(|lane| words[lane] = words[lane].merge(other.lane(lane), bits));
            }
            (&mut Self::Uniform(old), _) => {
                *self = Self::Lanes(Rc::new([old; MAX_LANES]));
                self.merge(other, bits, lanes, all);
            }
        }
    }

    /// The lanes of `lanes` in which `actual` does not deliver what this defines.
    pub(super) fn missed_by(&self, actual: &Self, lanes: u64) -> u64 {
        match (self, actual) {
            (Self::Lanes(a), Self::Lanes(b)) if Rc::ptr_eq(a, b) => 0,
            (Self::Uniform(a), Self::Uniform(b)) if a.missed_by(*b) == 0 => 0,
            _ => mask_of(lanes, |lane| {
                self.lane(lane).missed_by(actual.lane(lane)) != 0
            }),
        }
    }
}

/// The numbers of the set bits, lowest first.
pub(super) fn each_lane(mut lanes: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

/// The lanes of `lanes` for which `holds`.
pub(super) fn mask_of(lanes: u64, mut holds: impl FnMut(usize) -> bool) -> u64 {
    each_lane(lanes).fold(0, |mask, lane| mask | u64::from(holds(lane)) << lane)
}
