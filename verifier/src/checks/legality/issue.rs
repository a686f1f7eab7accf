//! Rules on instructions that issue together: the two operations of a VOPD instruction, and the members of a clause.

use laneproof_mir::{
    Bank, Features, Function, Generation, Instr, InstrRef, MemoryEffect, OpFlags, OpName, Operand,
    PhysReg, Segment, Subtarget, op,
};

/// Why a VOPD instruction cannot be encoded.
pub(super) fn dual_problem(function: &Function, instr: &Instr) -> Option<String> {
    let (halves, subtarget) = (instr.dual_halves()?, &function.subtarget);
    if !subtarget.is_wave32() || subtarget.generation() < Generation::Gfx11 {
        return Some("VOPD needs gfx11 or later, and a wave of 32 lanes".to_owned());
    }
    if let Some(illegal) = halves.iter().find_map(|half| {
        let mut whole = Instr::build(half.opcode, subtarget)
            .args(half.operands.iter().cloned())
            .finish();
        whole.flags = half.flags;
        whole.illegalities(function).into_iter().next()
    }) {
        return Some(illegal.to_string());
    }
    let is_long = instr.opcode.is_long_dual_issue();
    let problem = bank_conflict(&halves, is_long, subtarget)
        .or_else(|| halves.iter().filter(|_| is_long).find_map(long_problem));
    if problem.is_some() {
        return problem;
    }
    let (mut literals, mut scalars) = (Vec::new(), Vec::new());
    for half in &halves {
        scalars.extend(
            half.opcode
                .implicit_uses()
                .contains(&PhysReg::VCC)
                .then_some(PhysReg::VCC_LO),
        );
        for (operand, info) in half.operands.iter().zip(half.opcode.operands()) {
            match (operand, info.ty.value_type()) {
                (&Operand::Imm(bits), Some(ty))
                    if info.name == Some(OpName::Imm) || !ty.is_inline(bits, subtarget) =>
                {
                    literals.push(bits as u32)
                }
                _ => scalars.extend(
                    operand
                        .as_phys()
                        .filter(|reg| !reg.is_vector() && !reg.is_null()),
                ),
            }
        }
    }
    literals.dedup();
    scalars.sort_by_key(|reg| reg.first_unit());
    scalars.dedup();
    if is_long && !literals.is_empty() {
        return Some("the long encoding has no room for a literal".to_owned());
    }
    (literals.len() > 1 || literals.len() + scalars.len() > 2).then(|| {
        "the two operations have room for one literal, and for two scalar values in all".to_owned()
    })
}

/// Two VGPRs that the operations cannot reach in one cycle.
fn bank_conflict(halves: &[Instr; 2], is_long: bool, subtarget: &Subtarget) -> Option<String> {
    // From gfx12 on, the second of two moves reads through the port of the third source.
    let are_moves = subtarget.generation() >= Generation::Gfx12
        && halves.iter().all(|half| half.opcode.stem() == "V_MOV_B32");
    let banks = [
        (OpName::Vdst, if is_long { u32::MAX } else { 2 }),
        (OpName::Src0, 4),
        (OpName::Src1, 4),
        (OpName::Src2, if is_long { 4 } else { 2 }),
    ];
    let checked = if are_moves { &banks[..1] } else { &banks };
    checked.iter().find_map(|&(name, count)| {
        let vgpr = |half: &Instr| {
            // The addend of `V_FMAMK_F32` is a third source.
            let name = match name {
                OpName::Src1 if half.opcode == op::V_FMAMK_F32 => return None,
                OpName::Src2 if half.opcode == op::V_FMAMK_F32 => OpName::Src1,
                name => name,
            };
            half.operand(name)?
                .as_phys()
                .filter(|reg| reg.bank() == Bank::Vgpr)
        };
        let (x, y) = (vgpr(&halves[0])?, vgpr(&halves[1])?);
        let banks = |reg: PhysReg| reg.dwords().map(move |dword| dword.index() % count);
        let is_shared = x == y && name != OpName::Vdst && subtarget.has(Features::GFX1250_INSTS);
        (!is_shared && banks(x).any(|bank| banks(y).any(|other| bank == other)))
            .then(|| format!("{x} and {y} are in one bank"))
    })
}

/// What VOP3 can say and the long encoding of VOPD cannot.
fn long_problem(half: &Instr) -> Option<String> {
    const NEG: i64 = 1;
    let modifiers = [
        OpName::Src0Modifiers,
        OpName::Src1Modifiers,
        OpName::Src2Modifiers,
    ];
    if modifiers
        .into_iter()
        .filter_map(|name| half.imm(name))
        .any(|bits| bits & !NEG != 0)
    {
        return Some("the only modifier of VOPD is neg".to_owned());
    }
    let has_third = !matches!(half.opcode, op::V_CNDMASK_B32_e64 | op::V_BITOP3_B32_e64);
    let later = [Some(OpName::Src1), has_third.then_some(OpName::Src2)];
    let mut later = later.into_iter().filter_map(|name| half.operand(name?));
    later
        .any(|source| source.as_phys().is_none_or(|reg| reg.bank() != Bank::Vgpr))
        .then(|| "only the first source of each operation can be other than a VGPR".to_owned())
}

/// What the members of a clause must have in common.
fn clause_kind(instr: &Instr, subtarget: &Subtarget) -> Option<(Segment, Option<MemoryEffect>)> {
    let (access, generation) = (instr.opcode.facts().access?, subtarget.generation());
    let segment = match access.segment {
        _ if subtarget.has(Features::GFX1250_INSTS)
            && instr.is(OpFlags::FLAT | OpFlags::MUBUF | OpFlags::MTBUF) =>
        {
            return Some((Segment::Buffer, None));
        }
        Segment::Global | Segment::Scratch => Segment::Buffer,
        Segment::Image if generation < Generation::Gfx11 => Segment::Buffer,
        segment => segment,
    };
    let is_typed =
        generation >= Generation::Gfx11 && !matches!(segment, Segment::Scalar | Segment::Lds);
    Some((segment, is_typed.then_some(access.effect)))
}

/// Why the clause that `S_CLAUSE` opens at `at` is illegal.
pub(super) fn clause_problem(function: &Function, at: InstrRef) -> Option<String> {
    let subtarget = &function.subtarget;
    let length = (function[at].operands.first()?.as_imm()? & 63) as usize + 1;
    let rest = function[at.block].instrs[at.index + 1..].iter();
    let members: Vec<&Instr> = rest
        .filter(|instr| {
            !instr.is(OpFlags::META) && !instr.opcode.is_debug() && instr.opcode != op::BUNDLE
        })
        .take(length)
        .collect();
    if members.len() < length || length > 63 {
        return Some(format!("a clause of {length} instructions does not fit"));
    }
    let kind = clause_kind(members[0], subtarget);
    let is_foreign =
        |instr: &&&Instr| instr.opcode != op::S_NOP && clause_kind(instr, subtarget) != kind;
    let stranger = if kind.is_some() {
        members.iter().find(is_foreign)
    } else {
        members.first()
    };
    stranger.map(|instr| format!("{} cannot be in this clause", instr.opcode))
}
