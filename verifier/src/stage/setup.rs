//! Starts the input's body in the state that a prologue has to make.
//!
//! Before `prologepilog` a function has no prologue, yet its body may read SP, FP and the scratch descriptor. A kernel
//! builds its descriptor and FLAT_SCR from what the hardware preloads. Where `argumentInfo` names those inputs, the
//! input starts with what the ABI makes of them, and the output has to get there by itself. Elsewhere they come from
//! tables or symbols, and what the output's prologue builds is assumed to be right.

use laneproof_mir::{Features, Function, Generation, Instr, OpFlags, Operand, Os, PhysReg, op};
use smallvec::smallvec;

use super::frame::Layout;
use super::{Decoded, Pending};
use crate::program::{
    Access, Compute, Dest, Lanes, Meaning, Origin, Place, Side, Source, Step, Taint,
};
use crate::semantics::{BinaryOp, LaneOp};

/// The operands by which `S_SETREG` names the halves of FLAT_SCR.
const HW_FLAT_SCR: [u16; 2] = [31 << 11 | 20, 31 << 11 | 21];

/// The bit of MODE that lets gfx1250 replay several groups of memory accesses.
const REPLAY_MODE: u32 = 25;

fn copy(to: Place, from: Source) -> Step {
    Step::Move {
        to,
        from,
        lanes: Lanes::All,
    }
}

fn compute(op: BinaryOp, to: Place, a: Source, b: Source) -> Step {
    let (args, results) = (smallvec![a, b], smallvec![Dest::Reg(to)]);
    Step::Compute(Compute {
        op: LaneOp::binary(op),
        args,
        results,
        lanes: Lanes::All,
        taint: Taint::Strict,
        free_zero: None,
    })
}

fn dword(bits: u32) -> Source {
    Source::Const {
        width: 32,
        bits: bits.into(),
    }
}

/// Gives, for each side, a place that always holds the function's own scratch descriptor.
pub(super) fn bind(sides: &mut [Decoded; 2], layout: &Layout) -> Option<[Place; 2]> {
    let [input, output] = sides;
    let (before, after, subtarget) = (input.function, output.function, output.function.subtarget);
    let flat_scratch =
        (!subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)).then_some([PhysReg::FLAT_SCR; 2]);
    let descriptor = Some([before.info.scratch_rsrc_reg, after.info.scratch_rsrc_reg]);
    let own = if subtarget.uses_flat_scratch() {
        flat_scratch
    } else {
        descriptor
    };
    let holders = own.map(|regs| {
        [&mut *input, &mut *output].map(|side| {
            let holder = side.program.locations.add(
                Meaning::Temporary,
                regs[Side::Input].size() as u16,
                false,
            );
            side.on_entry([copy(holder, Source::Entry(regs[Side::Input].into()))]);
            holder
        })
    });
    if !layout.transition.does(Pending::FRAME) {
        return holders;
    }

    let scaled = |to: PhysReg, anchor, offset| {
        compute(
            BinaryOp::Mul,
            to.into(),
            Source::Frame { anchor, offset },
            dword(layout.scale()),
        )
    };
    input.on_entry(layout.stack_top.map(|top| {
        scaled(
            before.info.stack_ptr_offset_reg,
            layout.bottom(),
            top as i32,
        )
    }));
    input.on_entry(
        layout
            .sets_frame_pointer
            .then(|| scaled(before.info.frame_offset_reg, layout.base, 0)),
    );
    input.on_entry(
        renamed_registers(before, after)
            .into_iter()
            .map(|(old, new)| copy(old.into(), Source::Entry(new.into()))),
    );
    if !after.info.is_entry_function {
        return holders;
    }
    if subtarget.has(Features::GFX1250_INSTS)
        && replay_mode_writes(after) > replay_mode_writes(before)
    {
        let mode = input.program.locations.mode();
        input.on_entry([compute(
            BinaryOp::Or,
            mode,
            Source::Reg(mode),
            dword(1 << REPLAY_MODE),
        )]);
    }
    for regs in [
        flat_scratch,
        descriptor.filter(|_| !subtarget.uses_flat_scratch()),
    ]
    .into_iter()
    .flatten()
    {
        let [old, new] = regs;
        let name = if old == PhysReg::FLAT_SCR {
            old
        } else {
            PhysReg::PRIVATE_RSRC_REG
        };
        if old.size() != name.size() || new.size() != name.size() {
            continue;
        }
        let holders = holders.filter(|_| own == Some(regs));
        let value = |to: Place| {
            recipe(after, name, to).unwrap_or_else(|| vec![copy(to, Source::Entry(name.into()))])
        };
        if recipe(after, name, old.into()).is_some() || assume_set_up(before, output, regs, name) {
            input.on_entry(value(old.into()));
            for (side, holder) in [&mut *input, &mut *output]
                .into_iter()
                .zip(holders.into_iter().flatten())
            {
                side.on_entry(value(holder));
            }
        }
    }
    holders
}

/// How often the entry block turns [`REPLAY_MODE`] on, as a kernel's prologue may.
fn replay_mode_writes(function: &Function) -> usize {
    let field = i64::from(REPLAY_MODE) << 6 | 1;
    let instrs = function
        .blocks
        .iter()
        .take(1)
        .flat_map(|block| &block.instrs);
    instrs
        .filter(|instr| instr.opcode == op::S_SETREG_IMM32_B32)
        .filter(|instr| {
            instr
                .operands
                .iter()
                .map_while(Operand::as_imm)
                .eq([1, field])
        })
        .count()
}

/// The whole-wave registers that moved: the highest goes to the lowest free one.
pub(super) fn renamed_registers(before: &Function, after: &Function) -> Vec<(PhysReg, PhysReg)> {
    let only_in = |ours: &Function, theirs: &Function| {
        let mut regs = ours.info.wwm_reserved_regs.clone();
        regs.retain(|reg| reg.size() == 2 && !theirs.info.wwm_reserved_regs.contains(reg));
        regs.sort_by_key(|reg| reg.index());
        regs
    };
    only_in(before, after)
        .into_iter()
        .rev()
        .zip(only_in(after, before))
        .collect()
}

/// Whether an instruction writes part of a register, by name or as a hardware register.
fn writes(instr: &Instr, reg: PhysReg) -> bool {
    match instr.operands[..] {
        [Operand::Reg(def), ..] if def.is_def() => {
            def.reg.phys().is_some_and(|def| def.overlaps(reg))
        }
        [_, Operand::Imm(field), ..] => {
            instr.opcode == op::S_SETREG_B32
                && reg == PhysReg::FLAT_SCR
                && HW_FLAT_SCR.contains(&(field as u16))
        }
        _ => false,
    }
}

/// If the output's prologue builds the register, lets it hold the entry value of `name` from there on.
fn assume_set_up(
    before: &Function,
    output: &mut Decoded,
    [old, new]: [PhysReg; 2],
    name: PhysReg,
) -> bool {
    let after = output.function;
    let positions = |function: &'_ Function, reg| -> Vec<usize> {
        let instrs = function
            .blocks
            .iter()
            .take(1)
            .flat_map(|block| &block.instrs);
        instrs
            .enumerate()
            .filter(|(_, instr)| writes(instr, reg))
            .map(|(index, _)| index)
            .collect()
    };
    let is_scalar = |instr: &Instr| {
        instr.is(OpFlags::SALU | OpFlags::SMRD | OpFlags::META) || instr.opcode == op::COPY
    };
    let end = positions(after, new)
        .into_iter()
        .nth_back(positions(before, old).len());
    let Some(end) = end.filter(|&end| after.blocks[0].instrs[..end].iter().all(is_scalar)) else {
        return false;
    };
    let in_prologue = |origin: &Origin| origin.is_some_and(|at| at.block.0 == 0 && at.index <= end);
    let steps = &mut output.program.blocks[1].steps;
    let Some(last) = steps.iter().rposition(|(origin, _)| in_prologue(origin)) else {
        return false;
    };
    // The tables that it reads are no memory of the program's.
    for (_, step) in &mut steps[..=last] {
        let access = match step {
            Step::Transfer(transfer) => Some(transfer.access),
            _ => None,
        };
        if let (&Step::Load { to, .. }, _) | (_, Some(Access::Load { to, .. })) = (&*step, access) {
            *step = copy(to, Source::Undef { units: to.units() });
        }
    }
    steps.insert(
        last + 1,
        (steps[last].0, copy(new.into(), Source::Entry(name.into()))),
    );
    true
}

/// Steps that leave in `result` what FLAT_SCR or the descriptor must be, if the function's arguments settle it.
fn recipe(function: &Function, name: PhysReg, result: Place) -> Option<Vec<Step>> {
    let argument = |key, units| {
        function
            .info
            .argument_reg(key)
            .filter(|reg| reg.size() == units)
            .map(Place::from)
    };
    let wave_offset = Source::Entry(argument("privateSegmentWaveByteOffset", 2)?);
    let (low, high) = (result.dword(0), result.dword(1));
    // A dword at a time, as a prologue does it, so that no solver is needed. The carry waits in `high`.
    let offset_from = |start: Place| {
        let add = |args, results| {
            Step::Compute(Compute {
                op: LaneOp::add_with_carry(),
                args,
                results,
                lanes: Lanes::All,
                taint: Taint::Strict,
                free_zero: None,
            })
        };
        vec![
            add(
                smallvec![Source::Entry(start.dword(0)), wave_offset],
                smallvec![Dest::Reg(low), Dest::Reg(high)],
            ),
            compute(
                BinaryOp::Add,
                high,
                Source::Entry(start.dword(1)),
                Source::Reg(high),
            ),
        ]
    };
    match name {
        PhysReg::PRIVATE_RSRC_REG => {
            let preloaded = argument("privateSegmentBuffer", 8)
                .filter(|_| function.subtarget.os() == Os::Hsa)?;
            Some(
                [
                    offset_from(preloaded),
                    vec![copy(
                        result.slice(4, 4),
                        Source::Entry(preloaded.slice(4, 4)),
                    )],
                ]
                .concat(),
            )
        }
        _ => {
            let init =
                argument("flatScratchInit", 4).filter(|_| function.subtarget.os() != Os::Pal)?;
            if function.subtarget.generation() >= Generation::Gfx9 {
                return Some(offset_from(init));
            }
            // Before gfx9 it holds the size, and the offset in units of 256 bytes.
            Some(vec![
                copy(low, Source::Entry(init.dword(1))),
                compute(
                    BinaryOp::Add,
                    high,
                    Source::Entry(init.dword(0)),
                    wave_offset,
                ),
                compute(BinaryOp::LShr, high, Source::Reg(high), dword(8)),
            ])
        }
    }
}
