//! Which [`LaneOp`] each arithmetic opcode is.
//!
//! A row is found by the opcode's stem, its name without the words that only tell encodings apart,
//! so all forms of an operation share one row. An opcode without a row is opaque.

mod compare;
mod float;
mod packed;
mod scalar;
mod vector;

use laneproof_mir::{OpFlags, OpName, Opcode, OperandInfo, OperandType, PhysReg, Subtarget};
use smallvec::SmallVec;

pub(super) use self::packed::{Halves, packed};
use super::domain::{Symbol, Width};
use super::float::{FloatKind, FloatOp, Format};
use super::integer::{IntOp, Sign};
use super::lane::{Flag, Kind, LaneOp};
use crate::program::Taint;

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) op: LaneOp,
    /// The width of each source, in the instruction's order. A width of 1 is a lane's bit of a mask, or SCC.
    pub(super) sources: SmallVec<[Width; 4]>,
    /// For each argument of `op`, which source it is.
    pub(super) order: [u8; 4],
    pub(super) result: Width,
    pub(super) taint: Taint,
    /// A 16-bit immediate among the sources is zero-extended.
    pub(super) is_unsigned: bool,
    /// The first source is the number of a bit, and the operation takes the mask of that bit.
    pub(super) takes_bit: bool,
}

impl Row {
    fn new(op: impl Into<LaneOp>, sources: &[Width], result: Width) -> Self {
        Self {
            op: op.into(),
            sources: sources.into(),
            order: [0, 1, 2, 3],
            result,
            taint: Taint::Strict,
            is_unsigned: false,
            takes_bit: false,
        }
    }

    /// `count` sources and a result of one width.
    fn same(op: impl Into<LaneOp>, count: usize, width: Width) -> Self {
        Self::new(op, &[width; 4][..count], width)
    }

    fn order(self, order: [u8; 4]) -> Self {
        Self { order, ..self }
    }

    /// Exchanges the first two sources.
    fn reversed(self) -> Self {
        self.order([1, 0, 2, 3])
    }

    fn taint(self, taint: Taint) -> Self {
        Self { taint, ..self }
    }

    fn flag(self, flag: Flag) -> Self {
        Self {
            op: self.op.with_flag(flag),
            ..self
        }
    }

    /// The low `bits` of a 16-bit source, extended to 32.
    fn extend(sign: Sign, bits: Width) -> Self {
        Self::new(IntOp::extend(sign, bits, 32), &[16], 32)
    }

    /// The sources are the value for 0, the value for 1 and the condition.
    fn select(width: Width) -> Self {
        Self::new(IntOp::Select, &[width, width, 1], width)
            .order([2, 1, 0, 3])
            .taint(Taint::Select)
    }
}

/// What a word of a name such as `U32` or `F16` says.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Bits(Width),
    Int(Sign, Width),
    Float(Format),
}

impl Type {
    fn parse(word: &str) -> Option<Self> {
        let format = match word {
            "F16" => Format::F16,
            "BF16" => Format::BF16,
            "F32" => Format::F32,
            "F64" => Format::F64,
            _ => {
                let (letter, width) = word.split_at_checked(1)?;
                let width = width
                    .parse()
                    .ok()
                    .filter(|width| [4, 8, 16, 24, 32, 64].contains(width))?;
                return match letter {
                    "B" => Some(Self::Bits(width)),
                    "U" => Some(Self::Int(Sign::Unsigned, width)),
                    "I" => Some(Self::Int(Sign::Signed, width)),
                    _ => None,
                };
            }
        };
        Some(Self::Float(format))
    }
}

/// The modelled operation with this stem.
pub(super) fn row(stem: &str) -> Option<Row> {
    let (unit, rest) = stem.split_once('_')?;
    let (root, last) = rest.rsplit_once('_')?;
    let Some(ty) = Type::parse(last) else {
        return float::byte_conversion(rest);
    };
    let is_scalar = match unit {
        "S" => true,
        "V" => false,
        _ => return None,
    };
    let is_unsigned = matches!(ty, Type::Int(Sign::Unsigned, _));
    compare::row(root, ty)
        .or_else(|| float::row(root, ty))
        .or_else(|| match is_scalar {
            true => scalar::row(root, ty),
            false => vector::row(root, ty),
        })
        .map(|row| Row { is_unsigned, ..row })
}

/// Operations without a model whose first two sources may be exchanged. LLVM's own flag for this is
/// one of the things under test, so it is not consulted.
fn commutes(stem: &str) -> bool {
    const ROOTS: &[&str] = &[
        "DOT2",
        "DOT2C",
        "DOT4C",
        "DOT8C",
        "DOT4_I32_I8",
        "DOT4_U32",
        "DOT8_I32_I4",
        "DOT8_U32",
        "SAD",
        "LERP",
        "DIV_FMAS",
        "MED3",
        "MIN3",
        "MAX3",
        "MINMAX",
        "MAXMIN",
        "MINIMUM3",
        "MAXIMUM3",
        "MINIMUMMAXIMUM",
        "MAXIMUMMINIMUM",
        "ADD_MAX",
        "ADD_MIN",
        "FMA_MIX",
        "FMA_MIXLO",
        "FMA_MIXHI",
        "MAD_MIX",
        "MAD_MIXLO",
        "MAD_MIXHI",
        "PK_FMAC",
        "ADD_BF16",
        "MUL_BF16",
        "FMA_BF16",
        "MIN_NUM_BF16",
    ];
    let rest = stem.get(2..).unwrap_or_default();
    ROOTS.iter().any(|root| {
        rest.strip_prefix(root)
            .is_some_and(|after| after.is_empty() || after.starts_with('_'))
    })
}

/// An operation of which only the stem is known, with a float result if `format` is given.
pub(super) fn opaque(stem: &str, format: Option<Format>, sources: &[Width], width: Width) -> Row {
    let symbol = Symbol::named(stem);
    let commutes = commutes(stem) && sources.len() > 1 && sources[0] == sources[1];
    match format {
        Some(format) => {
            let op = FloatOp {
                kind: FloatKind::Opaque { symbol, commutes },
                format,
            };
            Row::new(Kind::Float(op), sources, format.width())
        }
        None => Row::new(
            Kind::Opaque {
                symbol,
                width,
                commutes,
            },
            sources,
            width,
        ),
    }
}

/// The format of a stem's first type, which is its result's.
pub(super) fn result_format(stem: &str) -> Option<Format> {
    match stem.split('_').find_map(Type::parse)? {
        Type::Float(format) => Some(format),
        _ => None,
    }
}

/// Whether an explicit operand is one of the values that an arithmetic instruction reads.
pub(super) fn is_source(info: &OperandInfo) -> bool {
    !matches!(
        info.ty,
        OperandType::Imm | OperandType::Mods | OperandType::Label
    ) || info.name == Some(OpName::Simm16)
}

/// The row of an opcode without a model, from its operands' types, if it works lane by lane on
/// values of at most 64 bits.
pub(super) fn opaque_row(opcode: Opcode, stem: &str, subtarget: &Subtarget) -> Option<Row> {
    let is_vector = stem.starts_with("V_");
    let uses = |reg: &PhysReg| match *reg {
        PhysReg::EXEC | PhysReg::VCC => is_vector,
        reg => reg == PhysReg::MODE,
    };
    let has_carry =
        opcode.def_count() == 2 && is_vector && opcode.operand_index(OpName::Sdst) == Some(1);
    let defs = opcode.implicit_defs();
    let has_scc = !is_vector && defs == [PhysReg::SCC];
    let is_plain = (opcode.def_count() == 1 || has_carry) && (defs.is_empty() || has_scc);
    if !is_plain || !opcode.implicit_uses().iter().all(uses) {
        return None;
    }
    let width = |info: &OperandInfo| {
        let wide_form = || {
            opcode
                .e64()?
                .operands()
                .find(|other| other.name == info.name)?
                .ty
                .value_type()
        };
        let bits = info.ty.value_type().or_else(wide_form).map(|ty| ty.bits());
        let room = info.class(subtarget).map(|class| class.bits());
        Width::try_from(bits.or(room)?)
            .ok()
            .filter(|&bits| bits >= 16 && room.unwrap_or(bits.into()) <= 64)
    };
    let sources = opcode
        .operands()
        .skip(opcode.def_count())
        .filter(|info| is_source(info));
    let mut sources: SmallVec<[Width; 4]> = sources.map(width).collect::<Option<_>>()?;
    sources.extend(opcode.implicit_uses().contains(&PhysReg::VCC).then_some(1));
    let result = width(opcode.operand(0)?)?;
    let is_whole = !stem.contains("_PK") && opcode.operand_index(OpName::VdstIn).is_none();
    let is_float = !is_vector
        || opcode.e64().unwrap_or(opcode).is(OpFlags::FP_CLAMP)
        || opcode.is(OpFlags::SDWA) && opcode.operand_index(OpName::Omod).is_some();
    let format =
        result_format(stem).filter(|format| is_whole && is_float && format.width() <= result);
    let flag = if has_carry || has_scc {
        Flag::Own
    } else {
        Flag::None
    };
    (1..=4)
        .contains(&sources.len())
        .then(|| opaque(stem, format, &sources, result).flag(flag))
}
