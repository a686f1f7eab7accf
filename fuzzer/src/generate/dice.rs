//! Choices drawn from a fuzzer's bytes.

use arbitrary::Unstructured;

/// Once the bytes run out, every number is the lowest and no chance comes true. Generators list
/// their simplest choice first, so that they always finish.
pub(crate) struct Dice<'a>(Unstructured<'a>);

impl<'a> Dice<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }

    /// A number from `low` to `high`, both included.
    pub(crate) fn between(&mut self, low: u32, high: u32) -> u32 {
        self.0.int_in_range(low..=high.max(low)).unwrap_or(low)
    }

    pub(crate) fn index(&mut self, len: usize) -> usize {
        self.between(0, len.saturating_sub(1) as u32) as usize
    }

    pub(crate) fn chance(&mut self, percent: u32) -> bool {
        percent > 0 && (255 - self.between(0, 255)) * 100 < percent * 255
    }

    /// One of the choices, of which there must be at least one.
    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    pub(crate) fn try_pick<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(self.index(choices.len())).copied()
    }

    /// One of the choices, each as often as its weight says. There must be at least one.
    pub(crate) fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        let total: u32 = choices.iter().map(|choice| choice.0).sum();
        // Two bytes, because one byte modulo a total near 256 would favour the early choices.
        let mut roll = self.between(0, 0xffff) % total.max(1);
        for &(weight, choice) in choices {
            match roll.checked_sub(weight) {
                Some(rest) => roll = rest,
                None => return choice,
            }
        }
        choices[0].1
    }

    /// The position of one of the set bits of a mask that is not zero.
    pub(crate) fn set_bit(&mut self, mut mask: u64) -> u32 {
        for _ in 0..self.index(mask.count_ones() as usize) {
            mask &= mask - 1;
        }
        mask.trailing_zeros()
    }
}
