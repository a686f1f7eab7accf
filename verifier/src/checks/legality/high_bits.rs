//! gfx1250 has 1,024 VGPRs, and an encoding has eight bits for each. `S_SET_VGPR_MSB` gives the other two: one pair
//! for each of three sources, and one for the result. They are all 0 on entry, at calls and at returns.

use laneproof_mir::{Bank, Cfg, Function, Instr, InstrRef, OpFlags, OpName, op};

/// The four pairs of bits, or `None` where two paths disagree.
type Bits = [Option<u32>; 4];

const CLEAR: Bits = [Some(0); 4];

/// The operands that the four pairs of bits go with.
fn slots(instr: &Instr) -> [Option<OpName>; 4] {
    use OpName::{
        Addr, Data0, Data1, Src0, Src1, Src2, Vaddr, Vaddr0, Vaddr1, Vaddr2, Vdata, Vdst,
    };
    let is_tied = |name| {
        instr
            .opcode
            .operand_index(name)
            .is_some_and(|index| instr.tied_def(index).is_some())
    };
    match () {
        () if instr.is(OpFlags::DS) => [Addr, Data0, Data1, Vdst].map(Some),
        () if instr.is(OpFlags::FLAT) => [Some(Vaddr), Some(Vdata), None, Some(Vdst)],
        () if instr.is(OpFlags::MUBUF | OpFlags::MTBUF) => [Some(Vaddr), None, None, Some(Vdata)],
        () if instr.is(OpFlags::MIMG) => [Vaddr0, Vaddr1, Vaddr2, Vdata].map(Some),
        () if instr.opcode.stem().starts_with("V_FMAMK") => {
            [Some(Src0), None, Some(Src1), Some(Vdst)]
        }
        () if is_tied(Src2) && !instr.is(OpFlags::VOP3P) => {
            [Some(Src0), Some(Src1), None, Some(Vdst)]
        }
        () => [Src0, Src1, Src2, Vdst].map(Some),
    }
}

fn problem(instr: &Instr, bits: Bits) -> Option<String> {
    if instr.is(OpFlags::CALL | OpFlags::RETURN) && !instr.opcode.stem().starts_with("S_ENDPGM") {
        return (bits != CLEAR).then(|| "the high bits of register numbers are not 0".to_owned());
    }
    if let Some(halves) = instr.dual_halves() {
        return halves.iter().find_map(|half| problem(half, bits));
    }
    slots(instr).into_iter().zip(bits).find_map(|(name, high)| {
        let reg = instr
            .operand(name?)?
            .as_phys()
            .filter(|reg| reg.bank() == Bank::Vgpr)?;
        (high != Some(reg.index() >> 8))
            .then(|| format!("S_SET_VGPR_MSB has not given {reg} its high bits"))
    })
}

/// The first instruction that reaches other registers than it names.
pub(super) fn misnumbered(function: &Function) -> Option<(InstrRef, String)> {
    let cfg = Cfg::new(function);
    let mut entries: Vec<Option<Bits>> = vec![None; function.blocks.len()];
    *entries.first_mut()? = Some(CLEAR);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in cfg.reverse_post_order() {
            let Some(mut bits) = entries[block.index()] else {
                continue;
            };
            for (index, instr) in function[block].instrs.iter().enumerate() {
                if instr.opcode == op::S_SET_VGPR_MSB {
                    let all = instr.operands.first().and_then(|operand| operand.as_imm());
                    bits = [0, 2, 4, 6].map(|shift| all.map(|all| (all >> shift & 3) as u32));
                } else if let Some(problem) = problem(instr, bits) {
                    return Some((InstrRef { block, index }, problem));
                }
            }
            for next in &function[block].successors {
                let old = entries[next.index()];
                let new = std::array::from_fn(|slot| {
                    bits[slot].filter(|_| old.is_none_or(|old| old[slot] == bits[slot]))
                });
                has_changed |= entries[next.index()].replace(new) != Some(new);
            }
        }
    }
    None
}
