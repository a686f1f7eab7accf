//! The opcodes of the table that a subtarget and a release both have, sorted by what they do.
//!
//! Drawing evenly from the table would give mostly compares and matrix products. A generator draws
//! a [`Group`] first, so that each kind of operation is common and every opcode is possible.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use laneproof_mir::{
    Bank, Features, Function, Instr, OpFlags, OpName, Opcode, Operand, OperandType, PhysReg,
    RegClass, Release, Subtarget, op,
};
use rustc_hash::FxHashMap;

/// A kind of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Group {
    Bitwise,
    Shift,
    Integer,
    Carry,
    Select,
    Compare,
    /// Float add, multiply and maximum.
    Float,
    MultiplyAdd,
    Convert,
    Lane,
    Packed,
    Matrix,
    Move,
    /// SDWA and DPP forms.
    Swizzle,
    Memory,
    Other,
}

fn is_type(word: &str) -> bool {
    let digits = word.trim_start_matches(['B', 'F', 'I', 'U', 'P']);
    digits.len() < word.len() && !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit())
}

/// An opcode's name without its unit, types and encoding: `ADD_CO` for `V_ADD_CO_U32_e64`.
pub(crate) fn stem(opcode: Opcode) -> &'static str {
    let name = opcode.name();
    let name = name
        .strip_prefix("V_")
        .or(name.strip_prefix("S_"))
        .unwrap_or(name);
    let words = name
        .split('_')
        .take_while(|word| !is_type(word) && !word.starts_with('e'));
    &name[..words
        .map(|word| word.len() + 1)
        .sum::<usize>()
        .saturating_sub(1)]
}

/// The first type in an opcode's name, which is that of its result.
pub(crate) fn result_type(opcode: Opcode) -> &'static str {
    opcode
        .name()
        .split('_')
        .find(|word| is_type(word))
        .unwrap_or("")
}

pub(super) fn gives_float(opcode: Opcode) -> bool {
    result_type(opcode).contains('F')
}

impl Group {
    pub(crate) fn of(opcode: Opcode) -> Self {
        match stem(opcode) {
            _ if opcode.is(OpFlags::MAY_LOAD | OpFlags::MAY_STORE) => Self::Memory,
            _ if opcode.is(OpFlags::SDWA | OpFlags::DPP) => Self::Swizzle,
            "MOV" | "AV_MOV" | "ACCVGPR_READ" | "ACCVGPR_WRITE" | "ACCVGPR_MOV" => Self::Move,
            _ if opcode.is(OpFlags::MAI | OpFlags::WMMA | OpFlags::SWMMAC) => Self::Matrix,
            _ if opcode.is(OpFlags::VOP3P) => Self::Packed,
            "AND" | "OR" | "XOR" | "NOT" | "XNOR" | "NAND" | "NOR" | "ANDN2" | "ORN2" => {
                Self::Bitwise
            }
            "LSHL" | "LSHR" | "ASHR" | "LSHLREV" | "LSHRREV" | "ASHRREV" => Self::Shift,
            "ADD_CO" | "SUB_CO" | "SUBREV_CO" | "ADDC" | "SUBB" | "SUBBREV" => Self::Carry,
            "ADD" | "MUL" | "MAX" if gives_float(opcode) => Self::Float,
            "ADD" | "SUB" | "SUBREV" | "MUL" | "MUL_LO" if !gives_float(opcode) => Self::Integer,
            "MAC" | "MAD" | "FMAC" | "FMA" | "MADAK" | "MADMK" | "FMAAK" | "FMAMK" => {
                Self::MultiplyAdd
            }
            "CNDMASK" | "CSELECT" => Self::Select,
            "READLANE" | "READFIRSTLANE" | "WRITELANE" => Self::Lane,
            stem if stem.starts_with("CMP") || stem.starts_with("BITCMP") => Self::Compare,
            stem if stem.starts_with("CVT") => Self::Convert,
            _ => Self::Other,
        }
    }
}

/// Stems with rules that the table does not state, such as an untied read of the result.
const IRREGULAR: [&str; 14] = [
    "SET_INACTIVE",
    "CMOV",
    "GETPC",
    "GETREG",
    "SWAP",
    "PERMLANE",
    "DIV_SCALE",
    "MOVREL",
    "SETVSKIP",
    "SCREEN",
    "MULLIT",
    "SMFMAC",
    "SCALE",
    "INTERP",
];

const MEMORY: [&str; 6] = [
    "GLOBAL_LOAD_DWORD",
    "GLOBAL_STORE_DWORD",
    "DS_READ_B",
    "DS_WRITE_B",
    "GLOBAL_ATOMIC_ADD",
    "S_LOAD_DWORD",
];

/// Whether the table says all that is needed to write the opcode, and it computes a value.
fn is_regular(opcode: Opcode) -> bool {
    use OpName as N;
    let name = opcode.name();
    if let Some(rest) = MEMORY.iter().find_map(|start| name.strip_prefix(start)) {
        let rest = rest.trim_start_matches(|c: char| c == 'X' || c.is_ascii_digit());
        return ["", "_SADDR", "_RTN", "_gfx9", "_IMM"].contains(&rest)
            && !opcode.implicit_uses().contains(&PhysReg::M0);
    }
    let encoded = OpFlags::SOP1
        | OpFlags::SOP2
        | OpFlags::SOPC
        | OpFlags::SOPK
        | OpFlags::VOP1
        | OpFlags::VOP2
        | OpFlags::VOPC
        | OpFlags::VOP3
        | OpFlags::SDWA
        | OpFlags::DPP;
    let effects = OpFlags::SIDE_EFFECTS
        | OpFlags::MAY_LOAD
        | OpFlags::MAY_STORE
        | OpFlags::TERMINATOR
        | OpFlags::CALL
        | OpFlags::SWMMAC;
    let flags = [PhysReg::SCC, PhysReg::VCC, PhysReg::EXEC, PhysReg::MODE];
    let operands_known = opcode.operands().all(|operand| match operand.ty {
        OperandType::Imm => operand.name.is_some_and(|name| {
            matches!(
                name,
                N::Clamp
                    | N::Omod
                    | N::OpSel
                    | N::OpSelHi
                    | N::NegLo
                    | N::NegHi
                    | N::Simm16
                    | N::Bitop3
                    | N::DppCtrl
                    | N::RowMask
                    | N::BankMask
                    | N::BoundCtrl
                    | N::DstSel
                    | N::DstUnused
                    | N::Src0Sel
                    | N::Src1Sel
                    | N::Cbsz
                    | N::Abid
                    | N::Blgp
            )
        }),
        OperandType::Unknown | OperandType::Label => false,
        _ => operand.name.is_some(),
    });
    opcode.is(encoded)
        && !opcode.is(effects)
        && operands_known
        && opcode.def_count() + opcode.implicit_defs().len() > 0
        && opcode
            .implicit_defs()
            .iter()
            .all(|reg| flags[..2].contains(reg))
        && opcode.implicit_uses().iter().all(|reg| flags.contains(reg))
        && !IRREGULAR.iter().any(|word| name.contains(word))
        && (!name.contains("PSEUDO") || opcode == op::V_MOV_B64_PSEUDO)
        && !name.ends_with("_e64_dpp")
}

/// Subtargets that share an encoding do not all have each of its instructions.
fn is_implemented(opcode: Opcode, subtarget: &Subtarget, release: Release) -> bool {
    let name = opcode.name();
    let needs = |feature| subtarget.has(feature);
    let halves = release.major() >= 21 && needs(Features::TRUE16);
    opcode.exists_on(subtarget)
        && match (stem(opcode), result_type(opcode)) {
            // On gfx8 it writes only VCC, although its operand's class is wider.
            _ if opcode.is(OpFlags::SDWA)
                && opcode.operand_index(OpName::Sdst).is_some()
                && !needs(Features::SDWA_SCALAR) =>
            {
                false
            }
            _ if opcode.is(OpFlags::DPP) && (name.contains("64") || name.contains("PK_F32")) => {
                false
            }
            _ if name.contains("_t16") => halves && subtarget.uses_true16(),
            _ if name.contains("_fake16") => halves && !subtarget.uses_true16(),
            _ if name.contains("vgprcd") || name.contains("ACCVGPR_MOV") => {
                needs(Features::GFX90A_INSTS)
            }
            _ if opcode.is(OpFlags::MAI) || name.contains("ACCVGPR") => subtarget.has_agprs(),
            _ if opcode.is(OpFlags::SALU) && opcode.implicit_uses().contains(&PhysReg::MODE) => {
                needs(Features::SALU_FLOAT)
            }
            ("MAC" | "MAD" | "MADAK" | "MADMK", "F32") => needs(Features::MAD_MAC_F32),
            ("FMAC", "F32") => needs(Features::DL_INSTS),
            ("FMAC", "F64") => needs(Features::FMAC_F64),
            (_, "F32" | "B32") if name.starts_with("V_PK_") => needs(Features::PACKED_FP32),
            _ => !opcode.is(OpFlags::VOP3P) || needs(Features::VOP3P),
        }
}

fn is_in_release(opcode: Opcode, subtarget: &Subtarget, release: Release) -> bool {
    let mut function = Function::new(
        "f",
        subtarget.with_attrs("-enable-flat-scratch,-block-vgpr-csr"),
    );
    let entry = function.add_block();
    let blank = opcode.operands().map(|_| Operand::Imm(0));
    function[entry]
        .instrs
        .push(Instr::build(opcode, subtarget).args(blank).finish());
    function.check_writable(release).is_ok()
}

/// The opcodes that a subtarget has and a release can read.
fn opcodes(subtarget: &Subtarget, release: Release) -> impl Iterator<Item = Opcode> {
    static REGULAR: LazyLock<Vec<Opcode>> =
        LazyLock::new(|| Opcode::all().filter(|&opcode| is_regular(opcode)).collect());
    // The table gives some opcodes of new processors to all. One that LLVM learned long after a
    // processor is not that processor's, unless it is a new spelling of a 16-bit instruction.
    let contemporary =
        Release::all().find(|first| first.major() >= 16 && first.has_processor(subtarget));
    let is_own = move |opcode: Opcode| {
        let respelled = opcode.name().contains("16_e") && subtarget.has(Features::TRUE16);
        respelled || contemporary.is_none_or(|first| is_in_release(opcode, subtarget, first))
    };
    REGULAR.iter().copied().filter(move |&opcode| {
        is_implemented(opcode, subtarget, release)
            && is_in_release(opcode, subtarget, release)
            && is_own(opcode)
    })
}

/// The bank and the number of 16-bit units of a value.
pub(super) type Shape = (Bank, u32);

/// The banks that hold values.
pub(super) const BANKS: [Bank; 3] = [Bank::Vgpr, Bank::Sgpr, Bank::Agpr];

#[derive(Default)]
pub(super) struct Vocabulary {
    groups: FxHashMap<Group, Vec<Opcode>>,
    producers: FxHashMap<(Group, Shape), Vec<Opcode>>,
    classes: FxHashMap<Shape, Vec<RegClass>>,
}

impl Vocabulary {
    pub(super) fn shared(subtarget: Subtarget, release: Release) -> Arc<Self> {
        type Cache = FxHashMap<(Subtarget, Release), Arc<Vocabulary>>;
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = cache.entry((subtarget, release));
        entry
            .or_insert_with(|| Arc::new(Self::new(&subtarget, release)))
            .clone()
    }

    fn new(subtarget: &Subtarget, release: Release) -> Self {
        let mut vocabulary = Self::default();
        for bank in BANKS
            .into_iter()
            .filter(|&bank| bank != Bank::Agpr || subtarget.has_agprs())
        {
            for size in (1..=64).filter(|&size| has_shape((bank, size), subtarget, release)) {
                let classes = classes((bank, size), subtarget, release);
                vocabulary
                    .classes
                    .extend(classes.map(|classes| ((bank, size), classes)));
            }
        }
        for opcode in opcodes(subtarget, release) {
            vocabulary.add(opcode, subtarget);
        }
        vocabulary
    }

    fn add(&mut self, opcode: Opcode, subtarget: &Subtarget) {
        let group = Group::of(opcode);
        // Most code, and most of what the passes look for, is 32 bits wide.
        let weight = if result_type(opcode).ends_with("32") {
            3
        } else {
            1
        };
        let weight = weight
            * if group == Group::Float && opcode.is(OpFlags::VOP3) {
                3
            } else {
                1
            };
        let weight = weight
            * if group == Group::Packed && matches!(stem(opcode), "PK_ADD" | "PK_SUB") {
                4
            } else {
                1
            };
        let copies = || std::iter::repeat_n(opcode, weight);
        self.groups.entry(group).or_default().extend(copies());
        let result = opcode.operand(0).filter(|_| opcode.def_count() > 0);
        if let Some(class) = result.and_then(|result| result.class(subtarget)) {
            for bank in BANKS.into_iter().filter(|&bank| class.has_bank(bank)) {
                self.producers
                    .entry((group, (bank, class.size())))
                    .or_default()
                    .extend(copies());
            }
        }
    }

    pub(super) fn group(&self, group: Group) -> &[Opcode] {
        self.groups.get(&group).map_or(&[], Vec::as_slice)
    }

    /// The opcodes of a group whose first result has this shape.
    pub(super) fn producers(&self, group: Group, shape: Shape) -> &[Opcode] {
        self.producers
            .get(&(group, shape))
            .map_or(&[], Vec::as_slice)
    }

    /// The classes for virtual registers of this shape, the usual one first. Empty if the shape does not exist.
    pub(super) fn classes(&self, shape: Shape) -> &[RegClass] {
        self.classes.get(&shape).map_or(&[], Vec::as_slice)
    }
}

fn has_shape((bank, size): Shape, subtarget: &Subtarget, release: Release) -> bool {
    match size {
        1 => bank == Bank::Vgpr && subtarget.uses_true16() && release.major() >= 21,
        6 => bank != Bank::Sgpr || release.major() >= 17,
        18..=24 => release.major() >= 16,
        _ => true,
    }
}

fn classes((bank, size): Shape, subtarget: &Subtarget, release: Release) -> Option<Vec<RegClass>> {
    let usual = RegClass::for_bank(bank, 16 * size, subtarget)?;
    let mut classes = vec![usual];
    match (bank, size) {
        (Bank::Sgpr, 2) => classes.extend([
            RegClass::SGPR_32,
            RegClass::SREG_32_XM0,
            RegClass::SREG_32_XM0_XEXEC,
        ]),
        (Bank::Sgpr, 4) => classes.extend([RegClass::SGPR_64, RegClass::SREG_64_XEXEC]),
        (Bank::Agpr, _) if release.major() >= 15 => {
            let either = usual.name().replace("areg", "av").replace("agpr", "av");
            classes.extend(RegClass::from_name(&either));
        }
        _ => {}
    }
    Some(classes)
}
