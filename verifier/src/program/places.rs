//! Where values live: physical and virtual registers, spill slots and the decoder's own registers,
//! all numbered as dwords in one dense space.

use laneproof_mir::{
    FrameIndex, Function, PhysReg, Reg, RegClass, RegOperand, SubReg, Unit, VirtReg,
};

const PHYSICAL_DWORDS: usize = Unit::COUNT / 2;

/// A dword. Physical registers come first, and have the same number in every program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Loc(pub(crate) u32);

impl Loc {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    /// The 32-bit register, if this is a physical one.
    pub(crate) fn physical(self) -> Option<PhysReg> {
        (self.index() < PHYSICAL_DWORDS).then(|| Unit::from_index(2 * self.index()).dword())
    }
}

/// A run of 16-bit units within one register or slot. Unit `2n` is the low half of `Loc(n)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    first: u32,
    units: u16,
}

impl From<PhysReg> for Place {
    fn from(reg: PhysReg) -> Self {
        Self {
            first: reg.first_unit().index() as u32,
            units: reg.size() as u16,
        }
    }
}

impl From<Loc> for Place {
    fn from(loc: Loc) -> Self {
        Self {
            first: 2 * loc.0,
            units: 2,
        }
    }
}

impl Place {
    pub(crate) fn first_unit(self) -> u32 {
        self.first
    }

    pub(crate) fn units(self) -> u16 {
        self.units
    }

    /// The dword that holds the first unit.
    pub(crate) fn loc(self) -> Loc {
        Loc(self.first / 2)
    }

    /// Whether the first unit is the high half of its dword.
    pub(crate) fn is_high_half(self) -> bool {
        self.first % 2 == 1
    }

    /// The dwords that it touches.
    pub(crate) fn locs(self) -> impl ExactSizeIterator<Item = Loc> + Clone + use<> {
        (self.first / 2..(self.first + u32::from(self.units)).div_ceil(2)).map(Loc)
    }

    pub(crate) fn slice(self, offset: u16, units: u16) -> Self {
        debug_assert!(offset + units <= self.units);
        Self {
            first: self.first + u32::from(offset),
            units,
        }
    }

    /// Its units `2 * index` and `2 * index + 1`, or only the first if it ends there.
    pub(crate) fn dword(self, index: u16) -> Self {
        self.slice(2 * index, (self.units - 2 * index).min(2))
    }

    pub(crate) fn dwords(self) -> impl ExactSizeIterator<Item = Self> + Clone + use<> {
        (0..self.units.div_ceil(2)).map(move |index| self.dword(index))
    }

    /// Its units within one dword, as two bits.
    pub(crate) fn units_of(self, loc: Loc) -> u64 {
        let has =
            |unit| u64::from((self.first..self.first + u32::from(self.units)).contains(&unit));
        has(2 * loc.0) | has(2 * loc.0 + 1) << 1
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first < other.first + u32::from(other.units)
            && other.first < self.first + u32::from(self.units)
    }
}

/// What a dword is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Meaning {
    Physical,
    Virtual(VirtReg),
    /// A slot that spill pseudos name. SGPR and vector pseudos do not share their dwords.
    Slot(FrameIndex),
    /// The hidden register that the predecessors fill for the PHI that defines this one.
    Phi(VirtReg),
    /// An EXEC that the decoder keeps from one block to another.
    SavedExec,
    /// It holds a value from one step of an instruction to another.
    Temporary,
}

#[derive(Clone, Copy, Debug)]
struct Description {
    meaning: Meaning,
    whole: Place,
    is_vector: bool,
}

/// The dwords of one program.
#[derive(Clone, Debug)]
pub(crate) struct Locations {
    wave_size: u32,
    /// For each dword after the physical ones.
    others: Vec<Description>,
    /// For each virtual register. One without a class has no units.
    virtuals: Vec<Place>,
    /// The dwords of the `vreg_1` registers, in order.
    bits: Vec<Loc>,
}

impl Locations {
    /// A `vreg_1` is a dword of 0 or 1 in each lane. `is_per_lane` picks other registers to take for vectors.
    pub(crate) fn new(function: &Function, is_per_lane: impl Fn(VirtReg) -> bool) -> Self {
        let mut locations = Self {
            wave_size: function.subtarget.wave_size(),
            others: Vec::new(),
            virtuals: Vec::new(),
            bits: Vec::new(),
        };
        for reg in (0..function.vregs.len() as u32).map(VirtReg) {
            let is_bit = function.class(reg) == Some(RegClass::VREG_1);
            let units = if is_bit {
                2
            } else {
                function.reg_size(reg.into()) as u16
            };
            let place = locations.add(
                Meaning::Virtual(reg),
                units,
                is_bit || function.is_vector(reg.into()) || is_per_lane(reg),
            );
            locations.virtuals.push(place);
            locations.bits.extend(is_bit.then_some(place.loc()));
        }
        locations
    }

    /// Makes a location, which starts undefined.
    pub(crate) fn add(&mut self, meaning: Meaning, units: u16, is_vector: bool) -> Place {
        let whole = Place {
            first: 2 * self.count() as u32,
            units,
        };
        self.others.extend(whole.locs().map(|_| Description {
            meaning,
            whole,
            is_vector,
        }));
        whole
    }

    pub(crate) fn count(&self) -> usize {
        PHYSICAL_DWORDS + self.others.len()
    }

    pub(crate) fn wave_size(&self) -> u32 {
        self.wave_size
    }

    pub(crate) fn is_physical(&self, loc: Loc) -> bool {
        loc.index() < PHYSICAL_DWORDS
    }

    pub(crate) fn is_vector(&self, loc: Loc) -> bool {
        loc.physical().map_or_else(
            || self.others[loc.index() - PHYSICAL_DWORDS].is_vector,
            PhysReg::is_vector,
        )
    }

    /// Whether the dword holds one bit for each lane: it is a `vreg_1`, or the hidden register of a PHI that defines one.
    pub(crate) fn is_bit(&self, loc: Loc) -> bool {
        !self.bits.is_empty()
            && matches!(self.meaning(loc), Meaning::Virtual(reg) | Meaning::Phi(reg)
                if self.bits.binary_search(&self.virtuals[reg.index()].loc()).is_ok())
    }

    /// Whether the dword is the end of a register of an odd number of units, so that its high half is never written.
    pub(crate) fn lacks_high_half(&self, loc: Loc) -> bool {
        let other = loc
            .index()
            .checked_sub(PHYSICAL_DWORDS)
            .and_then(|index| self.others.get(index));
        other.is_some_and(|other| other.whole.units_of(loc) == 1)
    }

    /// The register that a dword is part of, unless that is a physical one.
    pub(crate) fn whole(&self, loc: Loc) -> Option<Place> {
        Some(self.others[loc.index().checked_sub(PHYSICAL_DWORDS)?].whole)
    }

    pub(crate) fn meaning(&self, loc: Loc) -> Meaning {
        loc.index()
            .checked_sub(PHYSICAL_DWORDS)
            .map_or(Meaning::Physical, |index| self.others[index].meaning)
    }

    /// One dword in a wave of 32 lanes, and two in a wave of 64.
    pub(crate) fn exec(&self) -> Place {
        Place::from(PhysReg::EXEC).slice(0, self.wave_size as u16 / 16)
    }

    pub(crate) fn mode(&self) -> Place {
        PhysReg::MODE.into()
    }

    /// A dword of which only the lowest bit is ever read.
    pub(crate) fn scc(&self) -> Place {
        PhysReg::SCC.into()
    }

    /// A whole register. It has no units if it is `$noreg` or has no class.
    pub(crate) fn register(&self, reg: Reg) -> Place {
        match reg {
            Reg::Phys(reg) => reg.into(),
            Reg::Virt(reg) => self
                .virtuals
                .get(reg.index())
                .copied()
                .unwrap_or(PhysReg::NONE.into()),
        }
    }

    /// The piece that an operand names, unless it is empty or lies outside its register.
    pub(crate) fn operand(&self, operand: &RegOperand) -> Option<Place> {
        let whole = self.register(operand.reg);
        let sub = operand.sub.unwrap_or(SubReg::new(0, whole.units.into()));
        (sub.size() > 0 && sub.units().end <= whole.units.into())
            .then(|| whole.slice(sub.offset() as u16, sub.size() as u16))
    }

    /// As MIR would spell it, for a place of at most one dword.
    pub(crate) fn name(&self, place: Place) -> String {
        if let Some(reg) = place.loc().physical() {
            let half = if place.is_high_half() {
                reg.hi16()
            } else {
                reg.lo16()
            };
            return if place.units == 1 { half } else { reg }.to_string();
        }
        let Description { meaning, whole, .. } = self.others[place.loc().index() - PHYSICAL_DWORDS];
        let piece = match place.units < whole.units {
            true => format!(
                ".{}",
                SubReg::new(place.first - whole.first, place.units.into())
            ),
            false => String::new(),
        };
        match meaning {
            Meaning::Virtual(reg) => format!("{reg}{piece}"),
            Meaning::Slot(index) => format!("{index}{piece}"),
            Meaning::Phi(reg) => format!("the incoming value of {reg}{piece}"),
            Meaning::SavedExec => "a saved EXEC".to_owned(),
            Meaning::Physical | Meaning::Temporary => "an intermediate value".to_owned(),
        }
    }
}
