//! Operands.

use std::fmt;
use std::sync::Arc;

use crate::{BlockId, FrameIndex, PhysReg, SubReg};

/// A virtual register: `%N`, and the index of its entry in [`Function::vregs`](crate::Function::vregs).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VirtReg(pub u32);

impl VirtReg {
    /// The number as an index.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for VirtReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A physical or virtual register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reg {
    /// A physical register, or `$noreg` as [`PhysReg::NONE`].
    Phys(PhysReg),
    /// A virtual register.
    Virt(VirtReg),
}

impl Reg {
    /// The register, if it is physical.
    pub const fn phys(self) -> Option<PhysReg> {
        match self {
            Reg::Phys(reg) => Some(reg),
            Reg::Virt(_) => None,
        }
    }

    /// The register, if it is virtual.
    pub const fn virt(self) -> Option<VirtReg> {
        match self {
            Reg::Virt(reg) => Some(reg),
            Reg::Phys(_) => None,
        }
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reg::Phys(reg) => reg.fmt(f),
            Reg::Virt(reg) => reg.fmt(f),
        }
    }
}

debug_as_display!(VirtReg, Reg);

bitflags::bitflags! {
    /// The role and annotations of a register operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// The operand is written.
        const DEF = 1;
        /// `implicit`, or `implicit-def` together with `DEF`.
        const IMPLICIT = 1 << 1;
        /// `killed`: no later instruction reads this value.
        const KILL = 1 << 2;
        /// `dead`: nothing reads this def.
        const DEAD = 1 << 3;
        /// `undef`: a use whose value does not matter, or a sub-register def that discards the other pieces.
        const UNDEF = 1 << 4;
        /// `internal`: the value comes from within the same bundle.
        const INTERNAL = 1 << 5;
        /// `early-clobber`
        const EARLY_CLOBBER = 1 << 6;
        /// `debug-use`
        const DEBUG = 1 << 7;
        /// `renamable`
        const RENAMABLE = 1 << 8;
    }
}

/// A register with its sub-register index and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// The piece of a virtual register that is meant.
    pub sub: Option<SubReg>,
    /// Its role and annotations.
    pub flags: RegFlags,
    /// A written `(tied-def N)`. [`Instr::tied_def`](crate::Instr::tied_def) also knows the opcode's ties.
    pub tied_to: Option<u8>,
}

macro_rules! flag_tests {
    ($($test:ident $flag:ident,)*) => {$(
        #[doc = concat!("Whether [`RegFlags::", stringify!($flag), "`] is set.")]
        pub const fn $test(&self) -> bool {
            self.flags.contains(RegFlags::$flag)
        }
    )*};
}

impl RegOperand {
    /// A plain use of the whole register.
    pub fn new(reg: impl Into<Reg>) -> Self {
        Self {
            reg: reg.into(),
            sub: None,
            flags: RegFlags::empty(),
            tied_to: None,
        }
    }

    /// This operand with more flags.
    pub fn with(mut self, flags: RegFlags) -> Self {
        self.flags |= flags;
        self
    }

    /// This operand with another sub-register index.
    pub fn with_sub(mut self, sub: impl Into<Option<SubReg>>) -> Self {
        self.sub = sub.into();
        self
    }

    /// This operand with `killed` set or cleared.
    pub fn killed_if(mut self, killed: bool) -> Self {
        self.flags.set(RegFlags::KILL, killed);
        self
    }

    /// Whether the operand is a use.
    pub const fn is_use(&self) -> bool {
        !self.is_def()
    }

    flag_tests! {
        is_def DEF, is_implicit IMPLICIT, is_kill KILL, is_dead DEAD, is_undef UNDEF, is_internal INTERNAL,
        is_early_clobber EARLY_CLOBBER,
    }
}

/// A global's address, or an external symbol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The name as written after the `@`, with any quotes.
    pub name: String,
    /// The constant added to the address.
    pub offset: i64,
    /// What stands in `target-flags(...)`, such as `amdgpu-rel32-lo`; empty for none.
    pub target_flags: String,
    /// Whether it is an external symbol, written with `&`.
    pub external: bool,
}

/// The registers that a call preserves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RegMask {
    /// One of the target's masks, such as `csr_amdgpu`.
    Named(String),
    /// `CustomRegMask(...)`
    Custom(Vec<PhysReg>),
}

/// An operand of an instruction.
#[derive(Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Reg(RegOperand),
    /// An immediate. The operand's type gives it its meaning.
    Imm(i64),
    /// The address of a stack object.
    FrameIndex(FrameIndex),
    /// A block.
    Block(BlockId),
    /// `%subreg.NAME`
    SubRegIndex(SubReg),
    /// A global or an external symbol, the text of inline assembly among them.
    Symbol(Arc<Symbol>),
    /// A register mask.
    RegMask(Arc<RegMask>),
    /// Anything else, as written: metadata, MC symbols, CFI directives, typed constants.
    Other(Arc<String>),
}

impl Operand {
    /// The register operand, if this is one.
    pub const fn as_reg(&self) -> Option<&RegOperand> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The register operand, if this is one.
    pub const fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The physical register, if this is one.
    pub fn as_phys(&self) -> Option<PhysReg> {
        self.as_reg()?.reg.phys()
    }

    /// The virtual register, if this is one.
    pub fn as_virt(&self) -> Option<VirtReg> {
        self.as_reg()?.reg.virt()
    }

    /// The immediate, if this is one.
    pub const fn as_imm(&self) -> Option<i64> {
        match *self {
            Operand::Imm(value) => Some(value),
            _ => None,
        }
    }

    /// The frame index, if this is one.
    pub const fn as_frame_index(&self) -> Option<FrameIndex> {
        match *self {
            Operand::FrameIndex(index) => Some(index),
            _ => None,
        }
    }

    /// The block, if this is one.
    pub const fn as_block(&self) -> Option<BlockId> {
        match *self {
            Operand::Block(block) => Some(block),
            _ => None,
        }
    }

    /// The sub-register index, if this is one.
    pub const fn as_sub_reg_index(&self) -> Option<SubReg> {
        match *self {
            Operand::SubRegIndex(index) => Some(index),
            _ => None,
        }
    }

    /// Whether this is an implicit register operand.
    pub const fn is_implicit(&self) -> bool {
        matches!(self, Operand::Reg(reg) if reg.is_implicit())
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ty: $convert:expr,)*) => {$(
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    PhysReg => Reg: Reg::Phys,
    VirtReg => Reg: Reg::Virt,
    PhysReg => RegOperand: RegOperand::new,
    VirtReg => RegOperand: RegOperand::new,
    Reg => RegOperand: RegOperand::new,
    PhysReg => Operand: |reg| Operand::Reg(RegOperand::new(reg)),
    VirtReg => Operand: |reg| Operand::Reg(RegOperand::new(reg)),
    Reg => Operand: |reg| Operand::Reg(RegOperand::new(reg)),
    RegOperand => Operand: Operand::Reg,
    i64 => Operand: Operand::Imm,
    FrameIndex => Operand: Operand::FrameIndex,
    BlockId => Operand: Operand::Block,
    SubReg => Operand: Operand::SubRegIndex,
    Symbol => Operand: |symbol| Operand::Symbol(Arc::new(symbol)),
    RegMask => Operand: |mask| Operand::RegMask(Arc::new(mask)),
}
