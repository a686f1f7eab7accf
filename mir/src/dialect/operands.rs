//! Opcodes whose names or operand lists have changed.
//!
//! The table records how many operands each opcode had in each release. Nearly every change added or removed one of a
//! few groups of immediates that are 0 in plain code, so the count tells which.

use crate::{
    Function, Instr, OpFlags, OpName, Opcode, Operand, PhysReg, RegFlags, RegOperand, Release, op,
};

/// The groups of operands that opcodes have gained.
const GAINED: [&[OpName]; 7] = [
    &[OpName::OpSel],
    &[OpName::Src1Modifiers],
    &[OpName::Cpol],
    &[OpName::Omod, OpName::OpSel],
    &[OpName::Src0Modifiers, OpName::OpSel],
    &[OpName::Src0Modifiers, OpName::Src1Modifiers, OpName::OpSel],
    &[
        OpName::Src0Modifiers,
        OpName::Src1Modifiers,
        OpName::Src2Modifiers,
        OpName::Clamp,
    ],
];

/// How today's operand list differs from an older one.
enum Change {
    /// The operands at these positions are new.
    Gained(Vec<usize>),
    /// So many operands stood before this position.
    Lost(usize, usize),
}

fn change(opcode: Opcode, old_count: usize) -> Option<Change> {
    let count = opcode.operands().len();
    match old_count.checked_sub(count) {
        _ if opcode == op::V_SET_INACTIVE_B32 => Some(Change::Gained(vec![1, 3, 5])),
        // `tfe` of the buffer instructions.
        Some(1) => Some(Change::Lost(1, opcode.operand_index(OpName::Swz)?)),
        // `op_sel` and `op_sel_hi` of the integer dot products.
        Some(2) if opcode.is(OpFlags::DOT) => {
            Some(Change::Lost(2, opcode.operand_index(OpName::NegLo)?))
        }
        Some(_) => None,
        None => {
            let groups = GAINED
                .iter()
                .filter(|group| group.len() == count - old_count);
            groups
                .filter_map(|group| {
                    group
                        .iter()
                        .map(|&name| opcode.operand_index(name))
                        .collect()
                })
                .map(Change::Gained)
                .next()
        }
    }
}

fn twin(opcode: Opcode, from: &str, to: &str) -> Option<Opcode> {
    let name = opcode
        .is(OpFlags::VALU)
        .then(|| opcode.name())
        .filter(|name| name.contains(from))?;
    Opcode::from_name(&name.replace(from, to))
}

/// Whether a 32-bit vector register stands where the opcode takes a 16-bit one.
fn has_whole_vgprs(instr: &Instr, function: &Function) -> bool {
    let takes_halves = instr.opcode.operands().any(|info| {
        info.class(&function.subtarget)
            .is_some_and(|class| class.bits() == 16)
    });
    let mut vector = instr
        .explicit_operands()
        .iter()
        .filter_map(Operand::as_reg)
        .filter(|reg| function.is_vector(reg.reg))
        .peekable();
    takes_halves && vector.peek().is_some() && vector.all(|reg| function.operand_size(reg) > 1)
}

/// Rewrites an instruction of `release`, or of whichever release has its shape.
pub(super) fn upgrade(instr: &mut Instr, function: &Function, release: Option<Release>) {
    if release >= Some(Release::LATEST) {
        return;
    }
    if !instr.opcode.is_known() && instr.opcode.name() == "S_SETPC_B64_return_gfx" {
        instr.opcode = op::S_SETPC_B64_return;
    }
    if !instr.opcode.has_changed() {
        return;
    }
    let (written, given) = (instr.opcode, instr.explicit_operands().len());
    let mut candidates =
        Release::all().filter(|&other| release.is_none_or(|release| release == other));
    // A `_t16` opcode took whole VGPRs until it got a `_fake16` twin.
    if let Some(fake) = twin(written, "_t16", "_fake16")
        && candidates.clone().any(|release| {
            fake.operand_count_in(release).is_none()
                && written.operand_count_in(release) == Some(given)
        })
        && (release.is_some() || has_whole_vgprs(instr, function))
    {
        instr.opcode = fake;
    }
    if given == instr.opcode.operands().len()
        || !candidates.any(|release| written.operand_count_in(release) == Some(given))
    {
        return;
    }
    match change(instr.opcode, given) {
        Some(Change::Gained(positions)) => {
            for position in positions {
                let is_mask = instr.opcode == op::V_SET_INACTIVE_B32 && position == 5;
                let mask = RegOperand::new(function.subtarget.exec()).with(RegFlags::UNDEF);
                instr.operands.insert(
                    position,
                    if is_mask {
                        mask.into()
                    } else {
                        Operand::Imm(0)
                    },
                );
            }
        }
        Some(Change::Lost(count, position))
            if instr.operands[position..][..count]
                .iter()
                .all(|lost| *lost == Operand::Imm(0)) =>
        {
            instr.operands.drain(position..position + count);
        }
        _ => {}
    }
}

/// The opcode that means the same in a release, and its number of operands there.
fn old_opcode(opcode: Opcode, release: Release) -> Option<(Opcode, usize)> {
    let lacks = |opcode: Opcode| opcode.operand_count_in(release).is_none();
    let old = match opcode {
        op::SI_SPILL_S32_TO_VGPR if lacks(opcode) => op::V_WRITELANE_B32,
        op::SI_RESTORE_S32_FROM_VGPR if lacks(opcode) => op::V_READLANE_B32,
        _ if lacks(opcode) => twin(opcode, "_fake16", "_t16")?,
        _ if twin(opcode, "_t16", "_fake16").is_some_and(lacks) => return None,
        _ => opcode,
    };
    Some((old, old.operand_count_in(release)?))
}

/// An implicit def that a release demands and today's opcode lacks.
fn old_implicit_def(opcode: Opcode, release: Release) -> Option<PhysReg> {
    match (opcode, release.major()) {
        (op::V_SET_INACTIVE_B32, ..20) | (op::S_MULK_I32, ..16) => Some(PhysReg::SCC),
        (op::V_ADD_U64_PSEUDO | op::V_SUB_U64_PSEUDO, ..18) => Some(PhysReg::EXEC),
        _ => None,
    }
}

/// The instruction in an older release, or `None` if that cannot express it.
pub(super) fn downgrade(instr: &Instr, release: Release) -> Option<Instr> {
    let (opcode, old_count) = old_opcode(instr.opcode, release)?;
    let (mut old, count) = (
        Instr {
            opcode,
            ..instr.clone()
        },
        instr.opcode.operands().len(),
    );
    if old_count != count {
        (instr.explicit_operands().len() == count).then_some(())?;
        match change(instr.opcode, old_count)? {
            Change::Gained(positions) => {
                for position in positions.into_iter().rev() {
                    old.operands
                        .remove(position)
                        .as_imm()
                        .is_none_or(|imm| imm == 0)
                        .then_some(())?;
                }
            }
            Change::Lost(count, position) => drop(
                old.operands
                    .splice(position..position, vec![Operand::Imm(0); count]),
            ),
        }
    }
    if let Some(reg) = old_implicit_def(opcode, release)
        .filter(|&reg| instr.defs().all(|def| def.reg != reg.into()))
    {
        old.operands.push(
            RegOperand::new(reg)
                .with(RegFlags::IMPLICIT | RegFlags::DEF | RegFlags::DEAD)
                .into(),
        );
    }
    Some(old)
}

/// Whether [`downgrade`] could change or refuse the instruction.
pub(super) fn may_differ(opcode: Opcode, release: Release) -> bool {
    release < Release::LATEST
        && (opcode.has_changed() || old_implicit_def(opcode, release).is_some())
}
