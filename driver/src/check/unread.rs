//! Makes a pair show the results that nothing reads.
//!
//! A test of a pass often leaves its results unread, so that any output refines its input. But a result that the output
//! still computes, into the same register, was meant to be the same. This adds an `S_NOP` to the end of each block of
//! both sides, which reads the registers that are last written there and then never read, on either side.
//!
//! Such a test also writes `IMPLICIT_DEF` for "some value", and all that is computed from that is undefined. Where both
//! sides keep one, it becomes an `S_NOP` that defines the register, which gives both the same arbitrary value.
//!
//! A pass may use an unread register for something else, but it then reads it, or marks it dead, and the register is left
//! out. So are those that an epilogue restores. Still, this asks more than refinement does, so it is a mode of its own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use laneproof_mir::{Block, Function, Instr, Reg, RegOperand, Release, UnitSet, VirtReg, op};

/// The pair with its readers and its values, unless that is the pair as it is.
pub(super) fn with_readers(
    before: &Function,
    after: &Function,
    release: Release,
) -> Option<[Function; 2]> {
    let mut restored = before.callee_saved(release);
    restored.union_with(&before.reserved());
    restored.union_with(&after.reserved());
    let [ours, theirs] = [before, after].map(|function| unread(function, &restored));
    let mut sides = [before.clone(), after.clone()];
    let mut is_changed = define_values(&mut sides);
    for (number, regs) in ours {
        let Some(kept) = theirs.get(&number) else {
            continue;
        };
        let common = regs.intersection(kept).copied();
        let common: Vec<_> = common
            .filter(|&reg| before.reg_size(reg) == after.reg_size(reg))
            .collect();
        // One instruction may have only so many operands.
        for regs in common.chunks(1000) {
            is_changed = true;
            for side in &mut sides {
                let nop = Instr::build(op::S_NOP, &side.subtarget).imm(0);
                let nop = regs
                    .iter()
                    .fold(nop, |nop, &reg| nop.implicit(RegOperand::new(reg)));
                let block = side
                    .blocks
                    .iter_mut()
                    .find(|block| block.number == number)?;
                block.instrs.insert(block.first_terminator(), nop.finish());
            }
        }
    }
    is_changed.then_some(sides)
}

/// Says whether the sides have any `IMPLICIT_DEF` in common.
fn define_values([before, after]: &mut [Function; 2]) -> bool {
    let undefined = |instr: &Instr| {
        let def = instr
            .defs()
            .next()
            .filter(|_| instr.opcode == op::IMPLICIT_DEF)?;
        (def.sub.is_none() && instr.operands.len() == 1 && !instr.bundled).then_some(def.reg)
    };
    let (subtarget, mut has_any) = (before.subtarget, false);
    for (ours, theirs) in before.blocks.iter_mut().zip(&mut after.blocks) {
        // They pair in order, since the values come in the order of the side effects.
        let mut next = 0;
        for instr in &mut ours.instrs {
            let Some(reg) = undefined(instr) else {
                continue;
            };
            let is_same = |other: &Instr| undefined(other) == Some(reg);
            let Some(distance) = theirs.instrs[next..].iter().position(is_same) else {
                continue;
            };
            next += distance + 1;
            for instr in [instr, &mut theirs.instrs[next - 1]] {
                let nop = Instr::build(op::S_NOP, &subtarget)
                    .imm(0)
                    .implicit_def(RegOperand::new(reg))
                    .finish();
                (instr.opcode, instr.operands) = (nop.opcode, nop.operands);
            }
            has_any = true;
        }
    }
    has_any
}

/// By the number of each block, the virtual registers and physical dwords.
fn unread(function: &Function, restored: &UnitSet) -> BTreeMap<u32, BTreeSet<Reg>> {
    let uses = function
        .instrs()
        .filter(|(_, instr)| !instr.opcode.is_debug());
    let read = uses.flat_map(|(_, instr)| instr.uses());
    let read: HashSet<_> = read.filter_map(|operand| operand.reg.virt()).collect();
    let of_block = |block: &Block| (block.number, unread_in(block, &read, restored));
    function.blocks.iter().map(of_block).collect()
}

fn unread_in(block: &Block, read: &HashSet<VirtReg>, restored: &UnitSet) -> BTreeSet<Reg> {
    let mut found = BTreeSet::new();
    for instr in block.instrs[..block.first_terminator()]
        .iter()
        .filter(|instr| !instr.opcode.is_debug())
    {
        let operands = instr.operands.iter().enumerate();
        let operands = operands.filter_map(|(index, operand)| Some((index, operand.as_reg()?)));
        let (defs, uses): (Vec<_>, Vec<_>) = operands.partition(|(_, operand)| operand.is_def());
        for (index, operand) in uses.into_iter().chain(defs) {
            // A marker only keeps a tuple alive across the instructions that write its parts.
            if instr.is_marker(index) && !operand.is_kill() {
                continue;
            }
            let parts: Vec<Reg> = match operand.reg {
                Reg::Virt(reg) if read.contains(&reg) => continue,
                Reg::Virt(_) => vec![operand.reg],
                Reg::Phys(reg) if restored.overlaps(reg) || reg.is_null() => continue,
                Reg::Phys(reg) if reg.size() == 1 => vec![operand.reg],
                Reg::Phys(reg) => reg.dwords().map(Reg::Phys).collect(),
            };
            for part in parts {
                match operand.is_def() && !operand.is_dead() && !operand.is_implicit() {
                    true => found.insert(part),
                    false => found.remove(&part),
                };
            }
        }
    }
    found
}
