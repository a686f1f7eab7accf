//! Physical registers as runs of 16-bit units in one flat space.

use std::fmt;
use std::ops::Range;

use super::SubReg;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bank {
    /// Scalar registers.
    Sgpr,
    /// The trap handler's scalar registers.
    Ttmp,
    /// The named scalar registers: VCC, EXEC, M0, SCC, MODE, the constants and the placeholders.
    Special,
    /// Vector registers.
    Vgpr,
    /// Accumulation registers.
    Agpr,
}

impl Bank {
    /// The bank's dwords in the flat space.
    const fn dwords(self) -> Range<u16> {
        match self {
            Bank::Sgpr => 0..106,
            Bank::Ttmp => 106..122,
            Bank::Special => 122..192,
            Bank::Vgpr => 192..1216,
            Bank::Agpr => 1216..1472,
        }
    }

    /// How many 32-bit registers of this bank have names. A subtarget may have fewer.
    #[doc(hidden)]
    pub const fn capacity(self) -> u32 {
        (self.dwords().end - self.dwords().start) as u32
    }

    /// Whether each lane has its own value.
    pub const fn is_vector(self) -> bool {
        matches!(self, Bank::Vgpr | Bank::Agpr)
    }

    const fn prefix(self) -> &'static str {
        match self {
            Bank::Sgpr => "sgpr",
            Bank::Ttmp => "ttmp",
            Bank::Special => "special",
            Bank::Vgpr => "vgpr",
            Bank::Agpr => "agpr",
        }
    }
}

/// Sixteen bits of a physical register. Unit `2n` is the low half of a dword and `2n + 1` its high half.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit(u16);

impl Unit {
    /// The number of units; [`Unit::index`] is below it.
    pub const COUNT: usize = 2 * Bank::Agpr.dwords().end as usize;

    /// The unit at this position, which must be below [`Unit::COUNT`].
    pub const fn from_index(index: usize) -> Self {
        Self(index as u16)
    }

    /// The position in the flat space. Scalar units come first.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The register file.
    pub const fn bank(self) -> Bank {
        match self.0 / 2 {
            dword if dword < Bank::Sgpr.dwords().end => Bank::Sgpr,
            dword if dword < Bank::Ttmp.dwords().end => Bank::Ttmp,
            dword if dword < Bank::Special.dwords().end => Bank::Special,
            dword if dword < Bank::Vgpr.dwords().end => Bank::Vgpr,
            _ => Bank::Agpr,
        }
    }

    /// Whether this is the high half of its dword.
    pub const fn is_high(self) -> bool {
        self.0 % 2 == 1
    }

    /// The 32-bit register that holds this unit.
    pub const fn dword(self) -> PhysReg {
        PhysReg {
            first: self.0 & !1,
            size: 2,
        }
    }

    /// The 16-bit register.
    pub const fn reg(self) -> PhysReg {
        PhysReg {
            first: self.0,
            size: 1,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reg().fmt(f)
    }
}

/// A physical register: a run of units within one bank. SCC and MODE count as one dword each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhysReg {
    first: u16,
    size: u8,
}

macro_rules! special_registers {
    ($($constant:ident $name:literal $dword:literal $count:literal,)*) => {
        impl PhysReg {
            $(#[doc = concat!("`$", $name, "`")]
            pub const $constant: Self = Self::at(Bank::Special, $dword, $count);)*

            fn special_from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$constant),)*
                    _ => None,
                }
            }

            fn special_name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

special_registers! {
    VCC "vcc" 0 2, VCC_LO "vcc_lo" 0 1, VCC_HI "vcc_hi" 1 1,
    EXEC "exec" 2 2, EXEC_LO "exec_lo" 2 1, EXEC_HI "exec_hi" 3 1,
    M0 "m0" 4 1, SCC "scc" 5 1, MODE "mode" 6 1, PC_REG "pc_reg" 8 2,
    FLAT_SCR "flat_scr" 10 2, FLAT_SCR_LO "flat_scr_lo" 10 1, FLAT_SCR_HI "flat_scr_hi" 11 1,
    XNACK_MASK "xnack_mask" 12 2, XNACK_MASK_LO "xnack_mask_lo" 12 1, XNACK_MASK_HI "xnack_mask_hi" 13 1,
    TBA "tba" 14 2, TBA_LO "tba_lo" 14 1, TBA_HI "tba_hi" 15 1,
    TMA "tma" 16 2, TMA_LO "tma_lo" 16 1, TMA_HI "tma_hi" 17 1,
    PRIVATE_RSRC_REG "private_rsrc_reg" 18 4, SP_REG "sp_reg" 22 1, FP_REG "fp_reg" 23 1,
    ASYNCCNT "asynccnt" 24 1, TENSORCNT "tensorcnt" 25 1,
    SGPR_NULL "sgpr_null" 26 1, SGPR_NULL_HI "sgpr_null_hi" 27 1, SGPR_NULL64 "sgpr_null64" 26 2,
    SGPR_NULL128 "sgpr_null128" 26 4, SGPR_NULL256 "sgpr_null256" 26 8,
    SRC_SHARED_BASE "src_shared_base" 34 2, SRC_SHARED_BASE_LO "src_shared_base_lo" 34 1,
    SRC_SHARED_LIMIT "src_shared_limit" 36 2, SRC_SHARED_LIMIT_LO "src_shared_limit_lo" 36 1,
    SRC_PRIVATE_BASE "src_private_base" 38 2, SRC_PRIVATE_BASE_LO "src_private_base_lo" 38 1,
    SRC_PRIVATE_LIMIT "src_private_limit" 40 2, SRC_PRIVATE_LIMIT_LO "src_private_limit_lo" 40 1,
    SRC_SHARED_BASE_HI "src_shared_base_hi" 35 1, SRC_SHARED_LIMIT_HI "src_shared_limit_hi" 37 1,
    SRC_PRIVATE_BASE_HI "src_private_base_hi" 39 1, SRC_PRIVATE_LIMIT_HI "src_private_limit_hi" 41 1,
    SRC_FLAT_SCRATCH_BASE "src_flat_scratch_base" 42 2, SRC_FLAT_SCRATCH_BASE_LO "src_flat_scratch_base_lo" 42 1,
    SRC_FLAT_SCRATCH_BASE_HI "src_flat_scratch_base_hi" 43 1,
    SRC_POPS_EXITING_WAVE_ID "src_pops_exiting_wave_id" 44 1,
    SRC_VCCZ "src_vccz" 45 1, SRC_EXECZ "src_execz" 46 1, SRC_SCC "src_scc" 47 1, LDS_DIRECT "lds_direct" 48 1,
}

impl PhysReg {
    /// `$noreg`, which has no units.
    pub const NONE: Self = Self::at(Bank::Special, 0, 0);

    const fn at(bank: Bank, index: u32, dwords: u32) -> Self {
        Self {
            first: 2 * (bank.dwords().start + index as u16),
            size: 2 * dwords as u8,
        }
    }

    /// The tuple of `dwords` registers from number `index`, or `None` if it leaves the bank or is over 32 dwords wide.
    pub const fn new(bank: Bank, index: u32, dwords: u32) -> Option<Self> {
        if dwords == 0 || dwords > 32 || index.saturating_add(dwords) > bank.capacity() {
            return None;
        }
        Some(Self::at(bank, index, dwords))
    }

    /// Like [`PhysReg::new`], for numbers known to be in range.
    ///
    /// # Panics
    /// If there is no such register.
    pub const fn tuple(bank: Bank, index: u32, dwords: u32) -> Self {
        Self::new(bank, index, dwords).expect("the register is within its bank")
    }

    /// `$sgprN`; panics like [`PhysReg::tuple`].
    pub const fn sgpr(index: u32) -> Self {
        Self::tuple(Bank::Sgpr, index, 1)
    }

    /// `$vgprN`; panics like [`PhysReg::tuple`].
    pub const fn vgpr(index: u32) -> Self {
        Self::tuple(Bank::Vgpr, index, 1)
    }

    /// `$agprN`; panics like [`PhysReg::tuple`].
    pub const fn agpr(index: u32) -> Self {
        Self::tuple(Bank::Agpr, index, 1)
    }

    pub(crate) const fn from_units(first: Unit, size: u32) -> Self {
        Self {
            first: first.0,
            size: size as u8,
        }
    }

    /// The lowest unit.
    #[doc(hidden)]
    pub const fn first_unit(self) -> Unit {
        Unit(self.first)
    }

    /// The register file.
    pub const fn bank(self) -> Bank {
        self.first_unit().bank()
    }

    /// Whether this is a VGPR or an AGPR.
    pub const fn is_vector(self) -> bool {
        self.first >= 2 * Bank::Vgpr.dwords().start
    }

    /// The number of the first dword within the bank: 4 for `$sgpr4_sgpr5`.
    pub const fn index(self) -> u32 {
        (self.first / 2 - self.bank().dwords().start) as u32
    }

    /// The number of 16-bit units.
    pub const fn size(self) -> u32 {
        self.size as u32
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        16 * self.size()
    }

    /// The number of dwords that the register touches.
    pub const fn dword_count(self) -> u32 {
        self.size().div_ceil(2)
    }

    /// The [`Unit::index`] of each unit.
    #[doc(hidden)]
    pub const fn unit_range(self) -> Range<usize> {
        self.first as usize..self.first as usize + self.size as usize
    }

    /// The units, lowest first.
    #[doc(hidden)]
    pub fn units(self) -> impl DoubleEndedIterator<Item = Unit> + ExactSizeIterator + Clone {
        self.unit_range().map(Unit::from_index)
    }

    /// The 32-bit registers that this one touches, lowest first.
    pub fn dwords(self) -> impl DoubleEndedIterator<Item = PhysReg> + ExactSizeIterator + Clone {
        self.unit_range()
            .step_by(2)
            .map(|unit| Unit::from_index(unit).dword())
    }

    /// The piece that an index selects, or `None` if it does not fit.
    #[allow(clippy::should_implement_trait, reason = "LLVM's word for a piece")]
    pub fn sub(self, index: SubReg) -> Option<Self> {
        (index.units().end <= self.size()).then(|| Self {
            first: self.first + index.offset() as u16,
            size: index.size() as u8,
        })
    }

    /// The low half of the first dword.
    pub const fn lo16(self) -> Self {
        Self {
            first: self.first & !1,
            size: 1,
        }
    }

    /// The high half of the first dword.
    pub const fn hi16(self) -> Self {
        Self {
            first: self.first | 1,
            size: 1,
        }
    }

    /// Whether the two share a unit.
    pub fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.unit_range(), other.unit_range());
        a.start.max(b.start) < a.end.min(b.end)
    }

    /// Whether `other` is this register or a piece of it.
    pub fn contains(self, other: Self) -> bool {
        other.size > 0
            && self.first <= other.first
            && other.unit_range().end <= self.unit_range().end
    }

    /// Whether this is the null register in any width, which reads as 0 and ignores writes.
    pub fn is_null(self) -> bool {
        Self::SGPR_NULL256.contains(self)
    }

    /// Reads a name without its `$`.
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(whole) = name.strip_suffix("_lo16") {
            return Self::whole_from_name(whole)
                .filter(|reg| reg.size == 2)
                .map(Self::lo16);
        }
        if let Some(whole) = name.strip_suffix("_hi16") {
            return Self::whole_from_name(whole)
                .filter(|reg| reg.size == 2)
                .map(Self::hi16);
        }
        Self::whole_from_name(name)
    }

    fn whole_from_name(name: &str) -> Option<Self> {
        let mut rest = name.as_bytes();
        let bank = match rest {
            [b's', b'g', b'p', b'r', b'0'..=b'9', ..] => Bank::Sgpr,
            [b'v', b'g', b'p', b'r', ..] => Bank::Vgpr,
            [b'a', b'g', b'p', b'r', ..] => Bank::Agpr,
            [b't', b't', b'm', b'p', ..] => Bank::Ttmp,
            b"noreg" => return Some(Self::NONE),
            _ => return Self::special_from_name(name),
        };
        let (mut first, mut count) = (0, 0);
        loop {
            rest = rest.strip_prefix(bank.prefix().as_bytes())?;
            let digits = rest
                .iter()
                .take(4)
                .take_while(|byte| byte.is_ascii_digit())
                .count();
            let index = rest[..digits]
                .iter()
                .fold(0, |index, digit| 10 * index + u32::from(digit - b'0'));
            if count == 0 {
                first = index;
            }
            if digits == 0 || index != first + count {
                return None;
            }
            count += 1;
            rest = match &rest[digits..] {
                [] => return Self::new(bank, first, count),
                more => more.strip_prefix(b"_")?,
            };
        }
    }

    fn write_name(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.size == 0 {
            return f.write_str("noreg");
        }
        if self.size == 1 {
            self.first_unit().dword().write_name(f)?;
            return f.write_str(if self.first_unit().is_high() {
                "_hi16"
            } else {
                "_lo16"
            });
        }
        let bank = self.bank();
        if let Some(name) = (bank == Bank::Special)
            .then(|| self.special_name())
            .flatten()
        {
            return f.write_str(name);
        }
        for dword in 0..self.dword_count() {
            write!(
                f,
                "{}{}{}",
                if dword == 0 { "" } else { "_" },
                bank.prefix(),
                self.index() + dword
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for PhysReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("$")?;
        self.write_name(f)
    }
}

debug_as_display!(Unit, PhysReg);
