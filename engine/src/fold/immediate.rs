//! Immediates that deliver given bits to an operand.

use laneproof_mir::{Instr, OpFlags, OpName, Opcode, Subtarget, ValueType, op};

use super::FoldPath;

/// The bit of a source's modifiers that makes the low half of the operation read the high half of the source.
pub(super) const OP_SEL: i64 = 4;
/// The same for the high half of a packed operation. On `src0` of any other, it selects the half that is written.
pub(super) const OP_SEL_HI: i64 = 8;

/// The bits that a move writes for an immediate, unless they depend on how the move is encoded.
pub(super) fn moved_bits(opcode: Opcode, imm: i64, subtarget: &Subtarget) -> Option<u64> {
    let exact = match opcode {
        op::S_MOV_B64 | op::V_MOV_B64_e32 | op::V_MOV_B64_e64 => {
            ValueType::I64.is_exact(imm, subtarget)
        }
        _ => true,
    };
    exact.then_some(imm as u64)
}

/// The position of the modifiers of the source at `index`.
pub(super) fn modifiers_index(instr: &Instr, index: usize) -> Option<usize> {
    let name = match instr.opcode.operand(index)?.name? {
        OpName::Src0 => OpName::Src0Modifiers,
        OpName::Src1 => OpName::Src1Modifiers,
        OpName::Src2 => OpName::Src2Modifiers,
        _ => return None,
    };
    instr.opcode.operand_index(name)
}

/// The modifiers of the source at `index`; 0 if it has none.
pub(super) fn modifiers(instr: &Instr, index: usize) -> i64 {
    let imm = modifiers_index(instr, index).and_then(|index| instr.operands.get(index)?.as_imm());
    imm.unwrap_or(0)
}

/// An immediate, with the changes to its instruction that make it mean the right thing.
pub(super) struct Immediate {
    pub(super) imm: i64,
    pub(super) modifiers: i64,
    pub(super) opcode: Opcode,
    /// The fold that was needed beyond the plain one.
    pub(super) path: Option<FoldPath>,
}

/// How the source at `index`, of type `ty`, can be given what it reads from a register that holds `bits`.
/// An inline constant is preferred. Whether there is room for a literal is not decided here.
pub(super) fn encode(
    instr: &Instr,
    index: usize,
    ty: ValueType,
    bits: u64,
    subtarget: &Subtarget,
) -> Option<Immediate> {
    let modifiers = modifiers(instr, index);
    let plain = |imm: i64| Immediate {
        imm,
        modifiers,
        opcode: instr.opcode,
        path: None,
    };
    let dword = i64::from(bits as i32);
    match ty {
        _ if bits == 0 => Some(plain(0)),
        ValueType::I32 | ValueType::F32 => Some(plain(dword)),
        ValueType::I64 | ValueType::F64 => Some(plain(bits as i64)),
        // The mixed-precision opcodes choose the source's width by its modifiers, whatever the table says.
        ValueType::I16 | ValueType::F16 | ValueType::Bf16 => {
            let signed = i64::from(bits as i16);
            let imm = if (-16..0).contains(&signed) {
                signed
            } else {
                signed & 0xffff
            };
            (modifiers & OP_SEL == 0 && !instr.is(OpFlags::VOP3P)).then(|| plain(imm))
        }
        ValueType::V2I16 | ValueType::V2F16 | ValueType::V2Bf16 if selects_halves(instr) => Some(
            inline_pair(instr, index, ty, bits as u32, subtarget).unwrap_or_else(|| plain(dword)),
        ),
        // What the high element of such an immediate is depends on the target, so it must stay unread.
        ValueType::V2I32 | ValueType::V2F32 if selects_halves(instr) => {
            let element = |select| {
                if modifiers & select == 0 {
                    bits as i32
                } else {
                    (bits >> 32) as i32
                }
            };
            (element(OP_SEL) == element(OP_SEL_HI)).then(|| Immediate {
                modifiers: modifiers & !(OP_SEL | OP_SEL_HI),
                path: (modifiers & (OP_SEL | OP_SEL_HI) != 0).then_some(FoldPath::PackedSelect),
                ..plain(i64::from(element(OP_SEL) as u32))
            })
        }
        // Elsewhere the generations disagree on the high half of an inline constant, but not of a literal.
        _ => (ty.bits() == 32 && !ty.is_inline(dword, subtarget)).then(|| plain(dword)),
    }
}

/// Whether `op_sel` picks the halves of each packed source in the plain way.
fn selects_halves(instr: &Instr) -> bool {
    let special = OpFlags::DOT | OpFlags::MAI | OpFlags::WMMA | OpFlags::SWMMAC;
    instr.is(OpFlags::VOP3P) && !instr.is(special) && instr.opcode != op::V_PK_MOV_B32
}

/// An inline constant and `op_sel` bits that deliver the pair that the old bits pick from `bits`.
fn inline_pair(
    instr: &Instr,
    index: usize,
    ty: ValueType,
    bits: u32,
    subtarget: &Subtarget,
) -> Option<Immediate> {
    let modifiers = modifiers(instr, index);
    let pair = |bits: u32, modifiers: i64| {
        [OP_SEL, OP_SEL_HI].map(|select| {
            (if modifiers & select == 0 {
                bits
            } else {
                bits >> 16
            }) as u16
        })
    };
    let search = |[low, high]: [u16; 2], opcode, path| {
        let join = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
        let values = [
            bits,
            join(low, high),
            join(high, low),
            join(low, 0),
            join(low, 0xffff),
            join(0, low),
        ];
        let selects = [
            modifiers & (OP_SEL | OP_SEL_HI),
            OP_SEL_HI,
            0,
            OP_SEL,
            OP_SEL | OP_SEL_HI,
        ];
        let mut inline = values
            .into_iter()
            .filter(|&value| ty.is_inline((value as i32).into(), subtarget));
        inline.find_map(|value| {
            let select = selects
                .into_iter()
                .find(|&select| pair(value, select) == [low, high])?;
            let new = modifiers & !(OP_SEL | OP_SEL_HI) | select;
            let changed = (value, new, opcode) != (bits, modifiers, instr.opcode);
            Some(Immediate {
                imm: (value as i32).into(),
                modifiers: new,
                opcode,
                path: changed.then_some(path),
            })
        })
    };
    let wanted = pair(bits, modifiers);
    search(wanted, instr.opcode, FoldPath::PackedSelect).or_else(|| {
        let opposite = match instr.opcode {
            op::V_PK_ADD_U16 => op::V_PK_SUB_U16,
            op::V_PK_SUB_U16 => op::V_PK_ADD_U16,
            _ => return None,
        };
        let second = instr.opcode.operand_index(OpName::Src1) == Some(index);
        let wraps = instr.imm(OpName::Clamp) == Some(0) && modifiers & !(OP_SEL | OP_SEL_HI) == 0;
        (second && wraps).then(|| {
            search(
                wanted.map(u16::wrapping_neg),
                opposite,
                FoldPath::PackedNegate,
            )
        })?
    })
}
