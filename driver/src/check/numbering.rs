//! Gives a pair that llc printed the numbers that the user wrote.
//!
//! llc renumbers as it parses, so its output is paired with its own copy of the input. A report
//! should still speak of the user's lines, blocks and registers. Both sides are renamed alike and
//! one to one, which changes no meaning.

use laneproof_mir::{Function, Operand, Reg, VirtReg, VirtRegInfo};

pub(super) fn restore(written: &Function, before: &mut Function, after: &mut Function) {
    // The copy is llc's word for what the user wrote. Where it is no true copy, the user's text counts.
    if !is_copy(written, before) {
        before.clone_from(written);
        return;
    }
    for (copy, (_, original)) in before.instrs_mut().zip(written.instrs()) {
        copy.line = original.line;
    }
    if [&*before, &*after]
        .iter()
        .all(|side| side.blocks.len() == written.blocks.len())
    {
        for side in [&mut *before, &mut *after] {
            side.blocks
                .iter_mut()
                .zip(&written.blocks)
                .for_each(|(copy, original)| copy.number = original.number);
        }
    }
    if let Some(numbers) = written_numbers(written, before, after) {
        rename(before, &numbers);
        rename(after, &numbers);
    }
}

/// Whether two functions have the same opcodes, constants and physical registers in the same places.
fn is_copy(written: &Function, copy: &Function) -> bool {
    let agree = |operands: (&Operand, &Operand)| match operands {
        (Operand::Imm(a), Operand::Imm(b)) => a == b,
        (Operand::Reg(a), Operand::Reg(b)) => a.reg.phys() == b.reg.phys() && a.sub == b.sub,
        _ => true,
    };
    written.instrs().count() == copy.instrs().count()
        && written
            .instrs()
            .zip(copy.instrs())
            .all(|((at, a), (copy_at, b))| {
                (at, a.opcode) == (copy_at, b.opcode)
                    && a.operands.iter().zip(&b.operands).all(agree)
            })
}

/// For each of llc's registers, the user's number or an unused one. `None` if there is nothing to do.
fn written_numbers(
    written: &Function,
    before: &Function,
    after: &Function,
) -> Option<Vec<VirtReg>> {
    // Named registers keep their names, but where they stand among the numbers is the parser's choice.
    if [written, before, after]
        .iter()
        .any(|side| side.vregs.iter().any(|info| info.name.is_some()))
    {
        return None;
    }
    let mut numbers = vec![None; before.vregs.len().max(after.vregs.len())];
    let mut is_taken = vec![false; written.vregs.len()];
    for ((_, copy), (_, original)) in before.instrs().zip(written.instrs()) {
        for (copy, original) in copy.regs().zip(original.regs()) {
            if let (Reg::Virt(copy), Reg::Virt(original)) = (copy.reg, original.reg)
                && numbers[copy.index()].is_none()
                && !std::mem::replace(&mut is_taken[original.index()], true)
            {
                numbers[copy.index()] = Some(original);
            }
        }
    }
    if numbers
        .iter()
        .enumerate()
        .all(|(index, number)| number.is_none_or(|number| number.index() == index))
    {
        return None;
    }
    let mut unused = (written.vregs.len() as u32..).map(VirtReg);
    numbers
        .into_iter()
        .map(|number| number.or_else(|| unused.next()))
        .collect()
}

fn rename(function: &mut Function, numbers: &[VirtReg]) {
    let renamed = |reg: Reg| {
        reg.virt()
            .map_or(reg, |reg| Reg::Virt(numbers[reg.index()]))
    };
    let count = numbers
        .iter()
        .map(|number| number.index() + 1)
        .max()
        .unwrap_or_default();
    let old = std::mem::replace(&mut function.vregs, vec![VirtRegInfo::default(); count]);
    for (mut info, number) in old.into_iter().zip(numbers) {
        info.preferred = info.preferred.map(renamed);
        function.vregs[number.index()] = info;
    }
    for (_, copy) in &mut function.liveins {
        *copy = copy.map(|reg| numbers[reg.index()]);
    }
    for operand in function.instrs_mut().flat_map(|instr| instr.regs_mut()) {
        operand.reg = renamed(operand.reg);
    }
}
