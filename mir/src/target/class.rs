//! Register classes.

use std::fmt;

use super::{Bank, PhysReg, Subtarget, Unit};

/// Evenly spaced members of a class, by their first units.
struct Run {
    first: u16,
    count: u16,
    step: u16,
    /// The width of a special register, which may exceed that of a 16-bit class; 0 for the class's own width.
    size: u8,
}

impl Run {
    const fn bank(bank: Bank, first: u16, count: u16, step: u16) -> Self {
        let base = PhysReg::tuple(bank, 0, 1).first_unit().index() as u16;
        Self {
            first: base + first,
            count,
            step,
            size: 0,
        }
    }

    const fn one(reg: PhysReg) -> Self {
        Self {
            first: reg.first_unit().index() as u16,
            count: 1,
            step: 1,
            size: reg.size() as u8,
        }
    }

    const fn first_unit(&self) -> Unit {
        Unit::from_index(self.first as usize)
    }

    fn contains(&self, unit: u16) -> bool {
        unit.checked_sub(self.first)
            .is_some_and(|gap| gap % self.step == 0 && gap / self.step < self.count)
    }

    fn includes(&self, other: &Self) -> bool {
        let ends = self.contains(other.first)
            && self.contains(other.first + (other.count - 1) * other.step);
        ends && (other.count == 1 || other.step.is_multiple_of(self.step))
    }
}

struct ClassInfo {
    name: &'static str,
    bits: u32,
    allocatable: bool,
    banks: u8,
    runs: &'static [Run],
}

impl ClassInfo {
    const fn new(name: &'static str, bits: u32, allocatable: bool, runs: &'static [Run]) -> Self {
        let (mut banks, mut index) = (0, 0);
        while index < runs.len() {
            banks |= 1 << runs[index].first_unit().bank() as u8;
            index += 1;
        }
        Self {
            name,
            bits,
            allocatable,
            banks,
            runs,
        }
    }
}

/// A register class. There is a constant for each, such as [`RegClass::VREG_64_ALIGN2`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegClass(u8);

include!(concat!(env!("OUT_DIR"), "/classes.rs"));

impl RegClass {
    fn info(self) -> &'static ClassInfo {
        &CLASSES[usize::from(self.0)]
    }

    /// Every class; within one width, larger classes come first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..CLASSES.len()).map(|index| Self(index as u8))
    }

    /// Reads a name as MIR spells it. A class that TableGen derives (`A_with_...`, `A_and_B`) reads as `A`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::lookup(name).or_else(|| {
            let end = ["_with_", "_and_"]
                .iter()
                .filter_map(|word| name.find(word))
                .min()?;
            Self::from_name(&name[..end])
        })
    }

    /// The name as MIR spells it.
    pub fn name(self) -> &'static str {
        self.info().name
    }

    /// The width in bits; 1 for `vreg_1` and SCC's class.
    pub fn bits(self) -> u32 {
        self.info().bits
    }

    /// The width in 16-bit units. The one-bit classes count as 2 (SCC) and 4 (`vreg_1`, a lane mask).
    pub fn size(self) -> u32 {
        match self {
            Self::SCC_CLASS => 2,
            Self::VREG_1 => 4,
            _ => self.bits() / 16,
        }
    }

    /// Whether a virtual register may have this class.
    #[doc(hidden)]
    pub fn is_allocatable(self) -> bool {
        self.info().allocatable
    }

    /// Whether some member is in this bank.
    pub fn has_bank(self, bank: Bank) -> bool {
        self.info().banks >> bank as u8 & 1 == 1
    }

    /// Whether every member is a VGPR or an AGPR.
    pub fn is_vector(self) -> bool {
        !self.is_scalar()
            && ![Bank::Sgpr, Bank::Ttmp, Bank::Special]
                .iter()
                .any(|&bank| self.has_bank(bank))
    }

    /// Whether no member is a VGPR or an AGPR.
    pub fn is_scalar(self) -> bool {
        !self.has_bank(Bank::Vgpr) && !self.has_bank(Bank::Agpr)
    }

    /// The distance in dwords between neighbouring members of a bank: 2 for `vreg_64_align2`.
    fn alignment_in(self, bank: Bank) -> u32 {
        let run = self
            .info()
            .runs
            .iter()
            .find(|run| run.first_unit().bank() == bank && run.count > 1);
        run.map_or(1, |run| u32::from(run.step).div_ceil(2))
    }

    /// The alignment in dwords of the class's vector members, or of its SGPRs if it has none.
    #[doc(hidden)]
    pub fn alignment(self) -> u32 {
        let bank = [Bank::Vgpr, Bank::Agpr]
            .into_iter()
            .find(|&bank| self.has_bank(bank));
        self.alignment_in(bank.unwrap_or(Bank::Sgpr))
    }

    fn member_size(self, run: &Run) -> u32 {
        match run.size {
            // The 16-bit source class holds whole SGPRs.
            0 if matches!(self, Self::VS_16 | Self::VS_16_LO128)
                && !run.first_unit().bank().is_vector() =>
            {
                2
            }
            0 => self.size(),
            size => u32::from(size),
        }
    }

    /// Whether the register is a member.
    pub fn contains(self, reg: PhysReg) -> bool {
        let first = reg.first_unit().index() as u16;
        self.info()
            .runs
            .iter()
            .rev()
            .any(|run| run.contains(first) && self.member_size(run) == reg.size())
    }

    /// The members: special registers first, then each bank from its lowest register.
    #[doc(hidden)]
    pub fn members(self) -> impl Iterator<Item = PhysReg> + Clone {
        self.info().runs.iter().flat_map(move |run| {
            let units = (0..run.count)
                .map(|index| Unit::from_index(usize::from(run.first + index * run.step)));
            units.map(move |unit| PhysReg::from_units(unit, self.member_size(run)))
        })
    }

    /// Whether every member is also in `other`. A class is its own subclass.
    #[doc(hidden)]
    pub fn is_subclass_of(self, other: Self) -> bool {
        let within = |run: &Run| {
            let mut outer = other.info().runs.iter();
            outer.any(|outer| {
                outer.includes(run) && other.member_size(outer) == self.member_size(run)
            })
        };
        let banks = self.info().banks;
        self == other
            || (banks != 0
                && banks & !other.info().banks == 0
                && self.info().runs.iter().all(within))
    }

    /// The largest allocatable class that is a subclass of both.
    #[doc(hidden)]
    pub fn common_subclass(self, other: Self) -> Option<Self> {
        let fits = |class: &Self| {
            class.is_allocatable() && class.is_subclass_of(self) && class.is_subclass_of(other)
        };
        [self, other]
            .into_iter()
            .chain(Self::all().filter(|class| class.bits() == self.bits().min(other.bits())))
            .find(fits)
    }

    /// The usual class for a virtual register of this bank and width, aligned if the subtarget needs that.
    pub fn for_bank(bank: Bank, bits: u32, subtarget: &Subtarget) -> Option<Self> {
        let aligned = bits > 32 && subtarget.needs_aligned_vgprs();
        match (bank, bits) {
            (Bank::Sgpr, 16) => Some(Self::SGPR_LO16),
            (Bank::Sgpr, 32) => Some(Self::SREG_32),
            (Bank::Sgpr, 64) => Some(Self::SREG_64),
            _ => Self::all().find(|class| {
                class.bits() == bits
                    && class.info().banks == 1 << bank as u8
                    && class.is_allocatable()
                    && (!bank.is_vector() || (class.alignment() == 2) == aligned)
            }),
        }
    }
}

impl fmt::Display for RegClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

debug_as_display!(RegClass);
