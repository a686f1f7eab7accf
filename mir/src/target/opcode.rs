//! Opcodes and the generated table that describes them.

use std::fmt;
use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::layout::{Field, NONE, SLOTS, name_hash};
use super::{
    Constants, Features, Generation, OpName, OperandInfo, OperandType, PhysReg, RegClass,
    Subtarget, Traits, ValueType,
};

macro_rules! op_flags {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name,)* }

        bitflags::bitflags! {
            /// An opcode's properties: LLVM's `MCID` flags and the target's `TSFlags`.
            ///
            /// `GENERIC` marks GlobalISel's opcodes, and `UNKNOWN` a name that is not in the table.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct OpFlags: u128 {
                $(#[doc = concat!("`", stringify!($name), "`")] const $name = 1 << Bit::$name as u32;)*
            }
        }
    };
}

op_flags! {
    UNKNOWN GENERIC VARIADIC META RETURN CALL BARRIER TERMINATOR BRANCH INDIRECT_BRANCH COMPARE MOVE_IMM MOVE_REG
    MAY_LOAD MAY_STORE MAY_RAISE_FP_EXCEPTION SIDE_EFFECTS COMMUTABLE CONVERTIBLE_TO_3_ADDR CUSTOM_INSERTER
    REMATERIALIZABLE CONVERGENT TRAP
    SALU VALU SOP1 SOP2 SOPC SOPK SOPP VOP1 VOP2 VOPC VOP3 VOP3P VINTRP SDWA DPP TRANS MUBUF MTBUF SMRD MIMG EXP FLAT DS
    SPILL LDSDIR VINTERP WQM DISABLE_WQM SCALAR_STORE FIXED_SIZE VOP3_OPSEL FP_CLAMP INT_CLAMP CLAMP_LO CLAMP_HI PACKED
    D16_BUF FLAT_GLOBAL FP_DP_ROUNDING FP_ATOMIC MAI DOT FLAT_SCRATCH ATOMIC_NO_RET ATOMIC_RET WMMA
    TIED_SOURCE_NOT_READ NEVER_UNIFORM GWS SWMMAC
}

struct Properties {
    size: u8,
    flags: OpFlags,
    defs: &'static [PhysReg],
    uses: &'static [PhysReg],
}

static UNKNOWN: Properties = Properties {
    size: 0,
    flags: OpFlags::UNKNOWN
        .union(OpFlags::VARIADIC)
        .union(OpFlags::SIDE_EFFECTS)
        .union(OpFlags::MAY_LOAD)
        .union(OpFlags::MAY_STORE),
    defs: &[],
    uses: &[],
};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));
static NAMES: &str = include_str!(concat!(env!("OUT_DIR"), "/names.txt"));
static ROWS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/rows.bin"));
static NAME_SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/slots.bin"));
/// For each signature: the number of defs, the number of operands, and an index into `OPERANDS` for each.
static SIGNATURES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/signatures.bin"));

fn word(blob: &[u8], index: usize) -> u16 {
    u16::from_le_bytes([blob[2 * index], blob[2 * index + 1]])
}

/// Names met outside the table. They are kept until the process ends, so that an [`Opcode`] can stay `Copy`.
#[derive(Default)]
struct Strangers {
    names: Vec<&'static str>,
    opcodes: FxHashMap<&'static str, Opcode>,
}

static STRANGERS: LazyLock<RwLock<Strangers>> = LazyLock::new(RwLock::default);

/// A constant for each opcode, spelled as in MIR and usable in patterns.
///
/// Image, formatted-buffer and GlobalISel opcodes have none; use [`Opcode::from_name`].
#[allow(missing_docs, non_upper_case_globals)]
pub mod op {
    use super::Opcode;

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// An opcode of LLVM 22, or any other name that an input used as one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(u32);

impl Opcode {
    /// The number of opcodes in the table.
    #[doc(hidden)]
    pub fn count() -> usize {
        ROWS.len() / (2 * Field::COUNT)
    }

    /// Every opcode in the table.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..Self::count() as u32).map(Self)
    }

    /// The table's opcode of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        let slots = (name_hash(name.as_bytes())..).map(|slot| word(NAME_SLOTS, slot % SLOTS));
        slots
            .take_while(|&index| index != NONE)
            .map(|index| Self(index.into()))
            .find(|opcode| opcode.name() == name)
    }

    /// The opcode of this name, whether or not the table has it.
    ///
    /// An unknown opcode takes any operands, may load and store, and has side effects.
    pub(crate) fn intern(name: &str) -> Self {
        Self::from_name(name).unwrap_or_else(|| {
            let mut strangers = STRANGERS.write().unwrap_or_else(PoisonError::into_inner);
            strangers.opcodes.get(name).copied().unwrap_or_else(|| {
                let opcode = Self((Self::count() + strangers.names.len()) as u32);
                let name = String::leak(name.to_owned());
                strangers.names.push(name);
                strangers.opcodes.insert(name, opcode);
                opcode
            })
        })
    }

    /// The position in the table. For an unknown opcode it is at least [`Opcode::count`] and varies between runs.
    #[doc(hidden)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether the table describes this opcode.
    #[inline]
    pub fn is_known(self) -> bool {
        self.index() < Self::count()
    }

    #[inline]
    fn field(self, field: Field) -> Option<usize> {
        self.is_known()
            .then(|| usize::from(word(ROWS, self.index() * Field::COUNT + field as usize)))
    }

    /// The name as MIR spells it.
    pub fn name(self) -> &'static str {
        match [Field::NameLow, Field::NameHigh, Field::NameLength].map(|field| self.field(field)) {
            [Some(low), Some(high), Some(length)] => &NAMES[high << 16 | low..][..length],
            _ => {
                STRANGERS
                    .read()
                    .unwrap_or_else(PoisonError::into_inner)
                    .names[self.index() - Self::count()]
            }
        }
    }

    #[inline]
    fn traits(self) -> &'static Properties {
        self.field(Field::Traits)
            .map_or(&UNKNOWN, |row| &TRAITS[row])
    }

    /// All properties.
    #[inline]
    pub fn flags(self) -> OpFlags {
        self.traits().flags
    }

    /// Whether the opcode has any of these properties.
    #[inline]
    pub fn is(self, flags: OpFlags) -> bool {
        self.flags().intersects(flags)
    }

    /// The size in bytes without a literal; 0 for many pseudo instructions.
    #[doc(hidden)]
    pub fn size(self) -> u32 {
        self.traits().size.into()
    }

    /// The registers that the opcode writes without naming them. `$vcc` stands for `$vcc_lo` in wave32.
    pub fn implicit_defs(self) -> &'static [PhysReg] {
        self.traits().defs
    }

    /// The registers that the opcode reads without naming them. `$vcc` stands for `$vcc_lo` in wave32.
    pub fn implicit_uses(self) -> &'static [PhysReg] {
        self.traits().uses
    }

    /// The number of explicit defs, which come first.
    #[inline]
    pub fn def_count(self) -> usize {
        self.field(Field::Signature)
            .map_or(0, |start| word(SIGNATURES, start).into())
    }

    /// The descriptions of the explicit operands, defs first. A variadic opcode may take more.
    #[inline]
    #[doc(hidden)]
    pub fn operands(
        self,
    ) -> impl DoubleEndedIterator<Item = &'static OperandInfo> + ExactSizeIterator + Clone {
        let start = self.field(Field::Signature);
        let words = start.map_or(0..0, |start| {
            start + 2..start + 2 + usize::from(word(SIGNATURES, start + 1))
        });
        words.map(|index| &OPERANDS[usize::from(word(SIGNATURES, index))])
    }

    /// The description of one explicit operand.
    #[inline]
    #[doc(hidden)]
    pub fn operand(self, index: usize) -> Option<&'static OperandInfo> {
        let start = self.field(Field::Signature)?;
        (index < usize::from(word(SIGNATURES, start + 1)))
            .then(|| &OPERANDS[usize::from(word(SIGNATURES, start + 2 + index))])
    }

    /// The position of a named operand.
    pub fn operand_index(self, name: OpName) -> Option<usize> {
        self.operands()
            .position(|operand| operand.name == Some(name))
    }

    fn partner(self, field: Field) -> Option<Self> {
        self.field(field)
            .filter(|&index| index != usize::from(NONE))
            .map(|index| Self(index as u32))
    }

    /// The 32-bit encoding of this VOP3 opcode.
    #[doc(hidden)]
    pub fn e32(self) -> Option<Self> {
        self.partner(Field::E32)
    }

    /// The VOP3 encoding of this 32-bit opcode.
    #[doc(hidden)]
    pub fn e64(self) -> Option<Self> {
        self.partner(Field::E64)
    }

    /// The opcode that computes the same with its first two sources exchanged: itself, or SUBREV for SUB.
    /// It need not exist on every subtarget that this one does.
    #[doc(hidden)]
    pub fn commuted(self) -> Option<Self> {
        self.is(OpFlags::COMMUTABLE)
            .then(|| self.partner(Field::Swapped).unwrap_or(self))
    }

    /// The early-clobber twin of an MFMA whose accumulator is tied.
    #[doc(hidden)]
    pub fn untied_mfma(self) -> Option<Self> {
        self.partner(Field::Untied)
    }

    /// Whether the subtarget has this instruction. A pseudo instruction that is expanded later exists everywhere.
    pub fn exists_on(self, subtarget: &Subtarget) -> bool {
        // LLVM's tables miss these, or assume the processor's default features.
        let needs = [
            (self.is(OpFlags::FLAT), Features::FLAT_ADDRESS_SPACE),
            (self.is(OpFlags::SDWA), Features::SDWA),
            (self.is(OpFlags::DPP), Features::DPP),
            (self.has(Traits::TRUE16), Features::TRUE16),
            (self.has(Traits::WAVE32), Features::WAVE32),
        ];
        needs
            .iter()
            .all(|&(is_needed, feature)| !is_needed || subtarget.has(feature))
            && self
                .facts()
                .plain
                .is_none_or(|plain| plain.exists_on(subtarget))
            && !(self.facts().is_from_gfx7 && subtarget.generation() == Generation::Gfx6)
            && !(self.has(Traits::WAVE64) && subtarget.is_wave32())
            && self
                .field(Field::Availability)
                .is_some_and(|row| AVAILABILITY[row] >> subtarget.processor_index() & 1 == 1)
    }

    pub(super) fn history_row(self) -> Option<usize> {
        self.field(Field::History)
    }

    /// Whether some release lacks the opcode or gives it other operands.
    pub(crate) fn has_changed(self) -> bool {
        self.history_row().is_some_and(|row| row != 0)
    }

    /// Whether this is one of the `DBG_` opcodes, which do not affect the program.
    pub fn is_debug(self) -> bool {
        matches!(
            self,
            op::DBG_VALUE | op::DBG_VALUE_LIST | op::DBG_INSTR_REF | op::DBG_PHI | op::DBG_LABEL
        )
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

debug_as_display!(Opcode);
