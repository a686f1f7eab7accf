//! Sets of physical registers, one bit for each 16-bit unit.

use std::fmt;

use super::{PhysReg, Unit};

/// A set of units.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UnitSet([u64; Unit::COUNT / 64]);

impl UnitSet {
    /// The empty set.
    pub const fn new() -> Self {
        Self([0; Unit::COUNT / 64])
    }

    /// The word that a register starts in, and its bits in that word and the next.
    fn place(reg: PhysReg) -> (usize, u64, u64) {
        let first = reg.first_unit().index();
        let bits = ((1u128 << reg.size()) - 1) << (first % 64);
        (first / 64, bits as u64, (bits >> 64) as u64)
    }

    /// Adds a register's units.
    pub fn insert(&mut self, reg: PhysReg) {
        let (word, low, high) = Self::place(reg);
        self.0[word] |= low;
        if high != 0 {
            self.0[word + 1] |= high;
        }
    }

    /// Removes a register's units.
    pub fn remove(&mut self, reg: PhysReg) {
        let (word, low, high) = Self::place(reg);
        self.0[word] &= !low;
        if high != 0 {
            self.0[word + 1] &= !high;
        }
    }

    /// Bit `n` says whether the register's unit `n` is in the set.
    pub fn mask_of(&self, reg: PhysReg) -> u64 {
        let (word, low, high) = Self::place(reg);
        let upper = if high == 0 {
            0
        } else {
            self.0[word + 1] & high
        };
        ((u128::from(upper) << 64 | u128::from(self.0[word] & low))
            >> (reg.first_unit().index() % 64)) as u64
    }

    /// Whether some unit of the register is in the set.
    pub fn overlaps(&self, reg: PhysReg) -> bool {
        self.mask_of(reg) != 0
    }

    /// Whether every unit of the register is in the set.
    pub fn covers(&self, reg: PhysReg) -> bool {
        self.mask_of(reg).count_ones() == reg.size()
    }

    /// Adds the units of `other`.
    pub fn union_with(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word |= other);
    }

    /// Keeps only the units that are also in `other`.
    pub fn intersect_with(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word &= other);
    }

    /// Removes the units of `other`.
    pub fn subtract(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(word, other)| *word &= !other);
    }

    /// The units, in order.
    pub fn iter(&self) -> impl Iterator<Item = Unit> + '_ {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0)
                .map(move |word| Unit::from_index(64 * index + word.trailing_zeros() as usize))
        })
    }
}

impl Default for UnitSet {
    fn default() -> Self {
        Self::new()
    }
}

impl Extend<PhysReg> for UnitSet {
    fn extend<I: IntoIterator<Item = PhysReg>>(&mut self, regs: I) {
        regs.into_iter().for_each(|reg| self.insert(reg));
    }
}

impl FromIterator<PhysReg> for UnitSet {
    fn from_iter<I: IntoIterator<Item = PhysReg>>(regs: I) -> Self {
        let mut set = Self::new();
        set.extend(regs);
        set
    }
}

impl fmt::Debug for UnitSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
