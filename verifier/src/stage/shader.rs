//! The pseudos with which a shader ends some of its lanes, or all of them, written out as what they mean.
//!
//! A shader has a mask of the lanes that are still live, which starts as EXEC. A kill takes active lanes out of that
//! mask and out of EXEC, and ends the wave if no live lane is left. Without helper lanes, a demotion is a kill.

use laneproof_mir::{
    Bank, BlockId, CallingConv, Function, Generation, Instr, InstrBuilder, Job, OpFlags, Opcode,
    Operand, PhysReg, RegClass, RegFlags, RegOperand, UnitSet, VirtReg, op,
};

use super::Contract;
use super::expand::split;
use crate::semantics::{needs_helper_lanes, sets_first_exec};

const KILLS: [Opcode; 3] = [
    op::SI_KILL_I1_TERMINATOR,
    op::SI_KILL_F32_COND_IMM_TERMINATOR,
    op::SI_DEMOTE_I1,
];

/// The input with those of its pseudos written out that the passes have lowered, if there are any.
pub(crate) fn expanded(
    before: &Function,
    after: &Function,
    contract: &Contract,
) -> Option<Function> {
    let lowers = |job, has: fn(&Function) -> bool| contract.does(job) && has(before) && !has(after);
    let [kills, ends] = [
        lowers(Job::ExecModes, has_kills),
        lowers(Job::LateBranches, ends_early),
    ];
    let mut function = (kills || ends).then(|| before.clone())?;
    if kills {
        expand_kills(&mut function);
    }
    if ends {
        expand_early_ends(&mut function);
    }
    Some(function)
}

fn has_kills(function: &Function) -> bool {
    (function.instrs()).any(|(_, instr)| KILLS.contains(&instr.opcode))
}

fn ends_early(function: &Function) -> bool {
    (function.instrs()).any(|(_, instr)| instr.opcode == op::SI_EARLY_TERMINATE_SCC0)
}

/// With helper lanes, the pass chooses where they are on, and a kill has no one meaning. It then stays.
fn expand_kills(function: &mut Function) {
    let has_one_mode = !needs_helper_lanes(function);
    // What a kill becomes cannot stand behind a terminator.
    let are_first = function.blocks.iter().all(|block| {
        let mut later = (block.instrs.iter()).skip_while(|instr| !instr.is(OpFlags::TERMINATOR));
        later.next();
        !later.any(|instr| KILLS.contains(&instr.opcode))
    });
    if !has_one_mode || !are_first {
        return;
    }
    let (subtarget, live) = (function.subtarget, add_mask(function));
    function.declared_ssa = Some(false);
    for block in function.block_ids() {
        for instr in std::mem::take(&mut function[block].instrs) {
            let expanded = match instr.opcode {
                op::SI_LIVE_MASK => instr.operands.first().map(|result| {
                    let copy = Instr::build(op::COPY, &subtarget).arg(result.clone());
                    vec![copy.arg(live).finish()]
                }),
                opcode if KILLS.contains(&opcode) => kill(function, &instr, live),
                _ => None,
            };
            function[block]
                .instrs
                .extend(expanded.unwrap_or(vec![instr]));
        }
    }
    let entry = &mut function[BlockId::ENTRY].instrs;
    let start = entry
        .iter()
        .rposition(sets_first_exec)
        .map_or(0, |at| at + 1);
    let copy = Instr::build(op::COPY, &subtarget).def(live);
    entry.insert(start, copy.arg(subtarget.exec()).finish());
}

fn add_mask(function: &mut Function) -> VirtReg {
    function.add_vreg(match function.subtarget.is_wave32() {
        true => RegClass::SREG_32_XM0_XEXEC,
        false => RegClass::SREG_64_XEXEC,
    })
}

/// The comparison that holds where LLVM's condition code does not.
fn opposite(code: i64) -> Option<Opcode> {
    const NAMES: [&str; 16] = [
        "TRU", "NEQ", "NGT", "NGE", "NLT", "NLE", "NLG", "U", "O", "LG", "LE", "LT", "GE", "GT",
        "EQ", "F",
    ];
    // The codes from 16 on leave NaN open.
    let name = NAMES.get(usize::try_from(code).ok()? & !16)?;
    Opcode::from_name(&format!("V_CMP_{name}_F32_e64"))
}

fn kill(function: &mut Function, instr: &Instr, live: VirtReg) -> Option<Vec<Instr>> {
    let (subtarget, killed) = (function.subtarget, add_mask(function));
    let (build, exec) = (|opcode| Instr::build(opcode, &subtarget), subtarget.exec());
    let [and, and_not] = match subtarget.is_wave32() {
        true => [op::S_AND_B32, op::S_ANDN2_B32],
        false => [op::S_AND_B64, op::S_ANDN2_B64],
    };
    let keep_live = build(and).def(exec).arg(exec).arg(live);
    let drop_killed = build(and_not).def(exec).arg(exec).arg(killed);
    let (find, update): (InstrBuilder, _) = match instr.explicit_operands() {
        [value, bound, Operand::Imm(code)] => {
            let compare = build(opposite(*code)?).def(killed);
            (
                compare.imm(0).arg(value.clone()).imm(0).arg(bound.clone()),
                drop_killed,
            )
        }
        // The second operand is the value of the condition in the lanes that are killed.
        [Operand::Imm(condition), Operand::Imm(fatal)] if condition != fatal => {
            return Some(Vec::new());
        }
        [Operand::Imm(_), _] => (build(op::COPY).def(killed).arg(exec), drop_killed),
        [condition, Operand::Imm(fatal)] => {
            let find = build(if *fatal == 0 { and_not } else { and });
            (find.def(killed).arg(exec).arg(condition.clone()), keep_live)
        }
        _ => return None,
    };
    let steps = [
        find,
        build(and_not).def(live).arg(live).arg(killed),
        build(op::SI_EARLY_TERMINATE_SCC0),
        update,
    ];
    Some(steps.map(Instr::from).to_vec())
}

/// A geometry shader runs on with no lane, since it still has messages to send.
fn expand_early_ends(function: &mut Function) {
    let is_early_end = |instr: &Instr| instr.opcode == op::SI_EARLY_TERMINATE_SCC0;
    if function.calling_conv == CallingConv::Gs {
        let blocks = function.blocks.iter_mut();
        return blocks.for_each(|block| block.instrs.retain(|instr| !is_early_end(instr)));
    }
    let found = function.instrs().filter(|(_, instr)| is_early_end(instr));
    let found = Vec::from_iter(found.map(|(at, _)| at));
    let end = function.add_block();
    function[end].instrs = wave_end(function);
    for at in found.into_iter().rev() {
        let next = split(function, at);
        let end = BlockId(function.blocks.len() as u32 - 1);
        let branch = Instr::build(op::S_CBRANCH_SCC0, &function.subtarget);
        function[at.block]
            .instrs
            .push(branch.arg(Operand::Block(end)).finish());
        function[at.block].successors = vec![next, end];
    }
}

/// The hardware waits for a pixel shader's last export, unless from gfx10 on it is told that there is none.
fn wave_end(function: &Function) -> Vec<Instr> {
    const COLOR: i64 = 0;
    const DEPTH: i64 = 8;
    const NULL: i64 = 9;
    let subtarget = function.subtarget;
    let build = |opcode| Instr::build(opcode, &subtarget);
    let has_color = function.attribute("amdgpu-color-export") != Some("0");
    let has_depth = (function.attribute("amdgpu-depth-export")).is_some_and(|value| value != "0");
    let target = match subtarget.generation() {
        _ if function.calling_conv != CallingConv::Ps => None,
        generation if generation >= Generation::Gfx10 && !has_color && !has_depth => None,
        generation if generation < Generation::Gfx11 => Some(NULL),
        _ => Some(if has_color { COLOR } else { DEPTH }),
    };
    let nothing = Operand::from(RegOperand::new(PhysReg::vgpr(0)).with(RegFlags::UNDEF));
    let export = target.map(|target| {
        let export = build(op::EXP_DONE).imm(target).args(vec![nothing; 4]);
        export.imm(1).imm(0).imm(0)
    });
    let clear = if subtarget.is_wave32() {
        op::S_MOV_B32
    } else {
        op::S_MOV_B64
    };
    let steps = [
        Some(build(clear).def(subtarget.exec()).imm(0)),
        export,
        Some(build(op::S_ENDPGM).imm(0)),
    ];
    steps.into_iter().flatten().map(Instr::from).collect()
}

/// Whether a shader returns values by running off its end, where nothing names their registers.
pub(crate) fn falls_into_epilog(function: &Function) -> bool {
    function.info.is_entry_function
        && !function.info.returns_void
        && function
            .blocks
            .last()
            .is_some_and(|last| last.instrs.is_empty())
        && (function.instrs()).all(|(_, instr)| instr.opcode != op::SI_RETURN_TO_EPILOG)
}

/// The registers that hold an argument, or a result that outlives its block. All that a shader returns are among them.
fn outliving(function: &Function) -> UnitSet {
    let mut all = UnitSet::new();
    let arguments = &function[BlockId::ENTRY].liveins;
    arguments
        .iter()
        .for_each(|argument| all.insert(argument.reg));
    for block in &function.blocks {
        let mut live = UnitSet::new();
        for instr in &block.instrs {
            // A marker's kill may be of more than the instruction ends.
            let reads = instr.explicit_operands().iter().filter_map(Operand::as_reg);
            let killed = reads.filter(|read| read.is_kill());
            killed
                .filter_map(|read| read.reg.phys())
                .for_each(|reg| live.remove(reg));
            instr
                .defs()
                .filter_map(|def| def.reg.phys())
                .for_each(|reg| live.insert(reg));
        }
        all.union_with(&live);
    }
    all
}

/// The function with a return at its end. That names the registers which the input returns, or else all that it may.
pub(crate) fn with_epilog(function: &Function, input: &Function) -> Option<Function> {
    falls_into_epilog(function).then_some(())?;
    let mut instrs = input.instrs().map(|(_, instr)| instr);
    let mut epilog = match instrs.find(|instr| instr.opcode == op::SI_RETURN_TO_EPILOG) {
        Some(named) => named.clone(),
        None => {
            let written = outliving(input);
            let all = [Bank::Sgpr, Bank::Vgpr].into_iter().flat_map(|bank| {
                (0..bank.capacity()).map(move |index| PhysReg::tuple(bank, index, 1))
            });
            let written = all.filter(|&reg| written.overlaps(reg)).map(Operand::from);
            Instr::new(op::SI_RETURN_TO_EPILOG, written.collect())
        }
    };
    epilog
        .regs_mut()
        .for_each(|reg| reg.flags -= RegFlags::KILL);
    let mut function = function.clone();
    function.blocks.last_mut()?.instrs.push(epilog);
    Some(function)
}
