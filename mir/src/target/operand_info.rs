//! What an opcode expects of each explicit operand.

use super::{RegClass, Subtarget};

macro_rules! operand_names {
    ($($name:ident)*) => {
        /// LLVM's name for an operand: `Src0Modifiers` is `src0_modifiers`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum OpName {
            $(#[doc = concat!("The operand `", stringify!($name), "`.")] $name,)*
        }
    };
}

operand_names! {
    Vdst Vdst1 VdstIn Sdst SdstIn Dst Old Src Src0 Src1 Src2 Src3 Src0Out Src0Modifiers Src1Modifiers Src2Modifiers
    Clamp Omod OpSel OpSelHi NegLo NegHi Imm Simm16 Round Bitop3 ByteSel ScaleSel
    Vdata VdataIn Sdata Data Data0 Data1 Vaddr Vaddr0 Vaddr1 Vaddr2 Vaddr3 Saddr Addr AddrIn Sbase Srsrc Soffset
    Offset Offset0 Offset1 Cpol Swz Gds Format R128 Mask
    DppCtrl RowMask BankMask BoundCtrl Fi DstSel DstUnused Src0Sel Src1Sel
    Cbsz Abid Blgp ScaleSrc0 ScaleSrc1 Waitvdst Waitvsrc Waitexp Attr Attrchan High Tgt Vm Compr En
    Callee Fpdiff Exec OrigExec Idx Val
}

/// The type of the value that a source operand delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueType {
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A half-precision float.
    F16,
    /// A bfloat16.
    Bf16,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
    /// Two 16-bit integers.
    V2I16,
    /// Two half-precision floats.
    V2F16,
    /// Two half-precision floats, where from gfx11 an inline constant fills both.
    V2F16Splat,
    /// Two bfloat16 values.
    V2Bf16,
    /// Two 32-bit integers.
    V2I32,
    /// Two single-precision floats.
    V2F32,
}

impl ValueType {
    /// The width of the whole value.
    pub const fn bits(self) -> u32 {
        match self {
            Self::I16 | Self::F16 | Self::Bf16 => 16,
            Self::I64 | Self::F64 | Self::V2I32 | Self::V2F32 => 64,
            _ => 32,
        }
    }
}

/// The constants that a source operand's encoding has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constants {
    /// Inline constants, and literals where the subtarget allows them.
    Any,
    /// Inline constants only.
    Inline,
    /// Literals only.
    Literal,
}

/// What an explicit operand may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OperandType {
    /// Anything: the operands of COPY and of some pseudo instructions.
    Unknown,
    /// A register.
    Reg,
    /// An immediate field, such as an offset or a clamp bit.
    Imm,
    /// The source modifiers of the next operand.
    Mods,
    /// A branch target.
    Label,
    /// A register or a constant.
    Source(ValueType, Constants),
    /// The mandatory literal of an `AK` or `MK` opcode.
    Constant(ValueType),
}

impl OperandType {
    /// The value's type, for a source or a mandatory literal.
    pub const fn value_type(self) -> Option<ValueType> {
        match self {
            Self::Source(ty, _) | Self::Constant(ty) => Some(ty),
            _ => None,
        }
    }
}

/// The description of one explicit operand.
#[derive(Debug, PartialEq, Eq)]
pub struct OperandInfo {
    /// Its name, if the opcode has named operands.
    pub name: Option<OpName>,
    /// What it may hold.
    pub ty: OperandType,
    /// For a use, the index of the def that must be the same register after register allocation.
    pub tied_to: Option<u8>,
    /// Whether this def is written before the sources are read.
    pub early_clobber: bool,
    pub(super) classes: [Option<RegClass>; 4],
}

impl OperandInfo {
    /// The class that a register in this position must belong to.
    pub fn class(&self, subtarget: &Subtarget) -> Option<RegClass> {
        self.classes[subtarget.class_mode()]
    }
}
