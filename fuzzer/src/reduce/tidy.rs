//! Makes an edited function valid and well defined again.

use laneproof_mir::{
    Bank, BlockId, Cfg, FrameIndex, Function, Instr, OpFlags, Operand, PhysReg, Reg, RegFlags,
    UnitSet, VirtReg, op,
};
use rustc_hash::FxHashSet;

use crate::generate::repair;

/// Whether an instruction only copies a physical register to a virtual one, or gives SCC some value.
pub(super) fn is_argument(instr: &Instr) -> bool {
    match &instr.operands[..] {
        [Operand::Reg(result), source] if instr.opcode == op::COPY => {
            result.reg.virt().is_some()
                && result.sub.is_none()
                && source
                    .as_phys()
                    .is_some_and(|reg| reg.bank() != Bank::Special)
        }
        [_, Operand::Imm(0), _] => instr.opcode == op::S_CMP_LG_U32,
        _ => false,
    }
}

fn enters_with_scc(function: &Function) -> bool {
    function
        .blocks
        .first()
        .is_some_and(|entry| entry.liveins.contains(&PhysReg::SCC.into()))
}

/// Removes what no path reaches, gives every register that lost its def an argument, and recomputes liveness.
pub(crate) fn tidy(function: &mut Function, holes: &UnitSet) {
    let had_scc = enters_with_scc(function);
    prune(function);
    supply_arguments(function);
    renumber(function);
    renumber_objects(function);
    repair(function, holes);
    if !had_scc && enters_with_scc(function) {
        // No caller passes SCC, and a prologue is free to overwrite it.
        let compare = Instr::build(op::S_CMP_LG_U32, &function.subtarget)
            .arg(PhysReg::sgpr(8))
            .imm(0);
        function[BlockId::ENTRY].instrs.insert(0, compare.finish());
        repair(function, holes);
    }
    let Some(entry) = function.blocks.first() else {
        return;
    };
    let live: UnitSet = entry.liveins.iter().map(|live| live.reg).collect();
    function.liveins.retain(|&(reg, _)| live.covers(reg));
    function.frame.has_calls &= function
        .blocks
        .iter()
        .flat_map(|block| &block.instrs)
        .any(|instr| instr.is(OpFlags::CALL));
}

/// Keeps the blocks that `keep` accepts. Nothing may refer to the others.
fn retain_blocks(function: &mut Function, keep: &[bool]) {
    let positions: Vec<u32> = keep
        .iter()
        .scan(0, |next, &kept| {
            Some(std::mem::replace(next, *next + u32::from(kept)))
        })
        .collect();
    function.rename_blocks(|block| BlockId(positions[block.index()]));
    let mut keep = keep.iter();
    function.blocks.retain(|_| keep.next() == Some(&true));
    for (number, block) in function.blocks.iter_mut().enumerate() {
        block.number = number as u32;
    }
}

/// Brings the successors and the PHIs in line with the branches.
fn prune(function: &mut Function) {
    for block in function.block_ids() {
        let instrs = &mut function[block].instrs;
        let jump = instrs.iter().position(|instr| instr.opcode == op::S_BRANCH);
        instrs.truncate(jump.map_or(instrs.len(), |jump| jump + 1));
        if !instrs
            .iter()
            .any(|instr| instr.is(OpFlags::INDIRECT_BRANCH) && !instr.is(OpFlags::RETURN))
        {
            function[block].successors = function.implied_successors(block);
            function[block].probabilities.clear();
        }
    }
    let cfg = Cfg::new(function);
    let reached: Vec<_> = function
        .block_ids()
        .map(|block| cfg.is_reachable(block))
        .collect();
    for block in function.block_ids() {
        let is_edge =
            |from: BlockId| reached[from.index()] && cfg.predecessors(block).contains(&from);
        for phi in function[block]
            .instrs
            .iter_mut()
            .filter(|instr| instr.opcode == op::PHI)
        {
            let inputs = phi.operands.split_off(1.min(phi.operands.len()));
            let inputs = inputs.chunks(2).filter(|input| {
                input
                    .last()
                    .and_then(Operand::as_block)
                    .is_some_and(is_edge)
            });
            phi.operands.extend(inputs.flatten().cloned());
            if phi.operands.len() == 3 {
                phi.operands.pop();
                phi.opcode = op::COPY;
            }
        }
    }
    retain_blocks(function, &reached);
}

/// Joins each block to the one before it, if that is the only way in and out.
pub(super) fn straighten(function: &mut Function) {
    prune(function);
    let cfg = Cfg::new(function);
    let mut keep = vec![true; function.blocks.len()];
    let mut heads: Vec<BlockId> = function.block_ids().collect();
    for block in function.block_ids().skip(1) {
        let before = BlockId(block.0 - 1);
        let head = heads[before.index()];
        let instrs = &mut function[head].instrs;
        instrs.pop_if(|last| {
            last.opcode == op::S_BRANCH
                && last.operands == [block.into()]
                && cfg.predecessors(block) == [before]
        });
        let ends = instrs
            .last()
            .is_some_and(|last| last.is(OpFlags::TERMINATOR));
        if !ends && cfg.predecessors(block) == [before] {
            let moved = std::mem::take(&mut function[block].instrs);
            function[head].instrs.extend(moved);
            (keep[block.index()], heads[block.index()]) = (false, head);
        }
    }
    function.rename_blocks(|block| heads[block.index()]);
    retain_blocks(function, &keep);
}

/// The virtual registers that the entry block reads before it has written any part of them.
fn read_before_written(function: &Function) -> impl Iterator<Item = VirtReg> {
    let (mut written, mut early) = (FxHashSet::default(), Vec::new());
    for instr in function
        .blocks
        .iter()
        .take(1)
        .flat_map(|entry| &entry.instrs)
    {
        let reads = instr.uses().filter(|read| !read.is_undef());
        early.extend(
            reads
                .filter_map(|read| read.reg.virt())
                .filter(|reg| !written.contains(reg)),
        );
        written.extend(instr.defs().filter_map(|def| def.reg.virt()));
    }
    early.into_iter()
}

fn supply_arguments(function: &mut Function) {
    let (mut defined, mut used) = (
        vec![false; function.vregs.len()],
        vec![false; function.vregs.len()],
    );
    let mut taken = function.reserved();
    taken.insert(PhysReg::tuple(Bank::Sgpr, 0, 4));
    for operand in function.instrs_mut().flat_map(Instr::regs_mut) {
        match operand.reg {
            Reg::Phys(reg) => taken.insert(reg),
            Reg::Virt(reg) if operand.is_use() => used[reg.index()] |= !operand.is_undef(),
            Reg::Virt(reg) => {
                if !std::mem::replace(&mut defined[reg.index()], true) && operand.sub.is_some() {
                    operand.flags |= RegFlags::UNDEF;
                }
            }
        }
    }
    read_before_written(function).for_each(|reg| defined[reg.index()] = false);
    let mut arguments = Vec::new();
    for reg in (0..used.len())
        .filter(|&index| used[index] && !defined[index])
        .map(|index| VirtReg(index as u32))
    {
        let members = function
            .class(reg)
            .into_iter()
            .flat_map(|class| class.members());
        let members =
            members.filter(|member| matches!(member.bank(), Bank::Sgpr | Bank::Vgpr | Bank::Agpr));
        // When the registers run out, two arguments share one.
        let source = members
            .clone()
            .find(|&member| !taken.overlaps(member))
            .or_else(|| members.clone().nth(4));
        taken.extend(source);
        let opcode = if source.is_some() {
            op::COPY
        } else {
            op::IMPLICIT_DEF
        };
        arguments.push(
            Instr::build(opcode, &function.subtarget)
                .def(reg)
                .args(source.map(Operand::from))
                .finish(),
        );
    }
    if let Some(entry) = function.blocks.first_mut() {
        entry.instrs.retain(|instr| {
            !is_argument(instr)
                || instr.operands[0]
                    .as_virt()
                    .is_none_or(|reg| used[reg.index()])
        });
        entry.instrs.splice(0..0, arguments);
    }
}

/// Numbers the virtual registers in the order of their first mention, and forgets the others.
fn renumber(function: &mut Function) {
    let old = std::mem::take(&mut function.vregs);
    let mut numbers = vec![None; old.len()];
    for operand in function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.instrs)
        .flat_map(Instr::regs_mut)
    {
        if let Reg::Virt(reg) = operand.reg {
            operand.reg = Reg::Virt(*numbers[reg.index()].get_or_insert_with(|| {
                function.vregs.push(old[reg.index()].clone());
                VirtReg(function.vregs.len() as u32 - 1)
            }));
        }
    }
    function
        .vregs
        .iter_mut()
        .for_each(|info| info.preferred = None);
    function
        .liveins
        .iter_mut()
        .for_each(|(_, copy)| *copy = None);
}

/// Closes the gaps in the numbers of the stack objects.
fn renumber_objects(function: &mut Function) {
    let old: Vec<_> = function
        .frame
        .objects
        .range(FrameIndex::Stack(0)..)
        .map(|(&index, _)| index)
        .collect();
    for (old, new) in old
        .into_iter()
        .zip((0..).map(FrameIndex::Stack))
        .filter(|(old, new)| old != new)
    {
        let object = function.frame.objects.remove(&old);
        function
            .frame
            .objects
            .extend(object.map(|object| (new, object)));
        function
            .info
            .scavenge_fi
            .iter_mut()
            .filter(|index| **index == old)
            .for_each(|index| *index = new);
        for instr in function.instrs_mut() {
            instr
                .operands
                .iter_mut()
                .filter(|operand| operand.as_frame_index() == Some(old))
                .for_each(|operand| *operand = new.into());
            if let Some(memory) = &mut instr.memory {
                let renamed = [",", ")", ".", " "]
                    .iter()
                    .fold(memory.to_string(), |text, end| {
                        text.replace(&format!("{old}{end}"), &format!("{new}{end}"))
                    });
                *memory = renamed.into();
            }
        }
    }
}
