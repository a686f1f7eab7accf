//! Starts the input's body in the state that the output's prologue makes.
//!
//! Before `prologepilog` a function has no prologue, yet its body may read SP, FP and the scratch
//! descriptor. A kernel builds its descriptor and FLAT_SCR from what the hardware preloads. That is
//! checked against `argumentInfo` where it names the inputs, and from there on both sides hold one token.

use laneproof_mir::{Features, Function, Generation, Instr, Operand, Os, PhysReg, op};
use smallvec::smallvec;

use super::dead::undefine;
use super::frame::Layout;
use super::{Decoded, Obstacle, Pending};
use crate::Fault;
use crate::program::{
    Compute, Dest, Event, EventKind, Lanes, Meaning, Observed, Origin, Place, Role, Source, Step,
    Taint,
};
use crate::semantics::{BinaryOp, LaneOp, Symbol};

/// The numbers by which `S_SETREG` names the halves of FLAT_SCR.
const HW_FLAT_SCR: [(i64, PhysReg); 2] = [(20, PhysReg::FLAT_SCR_LO), (21, PhysReg::FLAT_SCR_HI)];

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

/// Gives the place whose entry value the output's spills must use as their descriptor.
pub(super) fn bind(
    input: &mut Decoded,
    output: &mut Decoded,
    layout: &Layout,
) -> Result<Option<Place>, Obstacle> {
    let (before, after) = (&input.function.info, &output.function.info);
    let subtarget = output.function.subtarget;
    let own = match subtarget.uses_flat_scratch() {
        true => (!subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)).then_some(PhysReg::FLAT_SCR),
        false => Some(after.scratch_rsrc_reg),
    };
    if !layout.contract.does(Pending::FRAME) {
        return Ok(own.map(Place::from));
    }
    keep_frame_registers(input, layout);
    keep_frame_registers(output, layout);
    let scaled = |to: PhysReg, anchor, offset| {
        compute(
            BinaryOp::Mul,
            to.into(),
            Source::Frame { anchor, offset },
            dword(layout.scale()),
        )
    };
    input.on_entry(
        layout
            .stack_top
            .map(|top| scaled(before.stack_ptr_offset_reg, layout.bottom(), top as i32)),
    );
    input.on_entry(
        layout
            .sets_frame_pointer
            .then(|| scaled(before.frame_offset_reg, layout.base, 0)),
    );
    let renamed = renamed_registers(input.function, output.function);
    input.on_entry(
        renamed
            .into_iter()
            .map(|(old, new)| copy(old.into(), Source::Entry(new.into()))),
    );
    if !after.is_entry_function {
        return Ok(own.map(Place::from));
    }
    if subtarget.has(Features::GFX1250_INSTS)
        && replay_mode_writes(output.function) > replay_mode_writes(input.function)
    {
        let mode = input.program.locations.mode();
        let set = compute(
            BinaryOp::Or,
            mode,
            Source::Reg(mode),
            dword(1 << REPLAY_MODE),
        );
        input.on_entry([set]);
    }
    let flat_is_set = bind_token(input, output, Token::FlatScratch);
    let descriptor_is_set = bind_token(input, output, Token::Descriptor);
    let is_set = if subtarget.uses_flat_scratch() {
        flat_is_set
    } else {
        descriptor_is_set
    };
    let inputs = [
        "privateSegmentWaveByteOffset",
        if subtarget.uses_flat_scratch() {
            "flatScratchInit"
        } else {
            "privateSegmentBuffer"
        },
    ];
    let mut steps = output.program.blocks.iter().flat_map(|block| &block.steps);
    if let Some(own) =
        own.filter(|_| !is_set && inputs.iter().all(|key| after.argument_reg(key).is_some()))
        && let Some((at, _)) = steps.find(|(_, step)| matches!(step, Step::Scratch(_)))
    {
        return Err(Obstacle::Illegal(Fault::new(
            "scratch-not-set-up",
            *at,
            format!("the kernel uses scratch memory without setting up {own}"),
        )));
    }
    Ok(own.map(|own| {
        if descriptor_is_set && own != PhysReg::FLAT_SCR {
            PhysReg::PRIVATE_RSRC_REG
        } else {
            own
        }
        .into()
    }))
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

/// Tests exhaust the SGPRs with an `S_NOP` that defines them all. It cannot mean those that locate the frame.
fn keep_frame_registers(side: &mut Decoded, layout: &Layout) {
    let info = &side.function.info;
    let frame_pointer = layout.sets_frame_pointer.then_some(info.frame_offset_reg);
    let descriptor =
        (!side.function.subtarget.uses_flat_scratch()).then_some(info.scratch_rsrc_reg);
    let pinned: Vec<Place> = [Some(info.stack_ptr_offset_reg), frame_pointer, descriptor]
        .into_iter()
        .flatten()
        .map(Place::from)
        .collect();
    let is_pinned = |place: &Place| pinned.iter().any(|pinned| pinned.overlaps(*place));
    for (_, step) in side
        .program
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.steps)
    {
        if let Step::Event(event) = step
            && event.results.iter().any(|(place, _)| is_pinned(place))
        {
            let dwords = event
                .results
                .iter()
                .flat_map(|&(place, lanes)| place.dwords().map(move |dword| (dword, lanes)));
            event.results = dwords.filter(|(dword, _)| !is_pinned(dword)).collect();
        }
    }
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Descriptor,
    FlatScratch,
}

/// The half of FLAT_SCR that an `S_SETREG` writes, and the register it comes from.
fn sets_flat_scratch(instr: &Instr) -> Option<(PhysReg, PhysReg)> {
    let [source, Operand::Imm(field), ..] = &instr.operands[..] else {
        return None;
    };
    let &(_, half) = HW_FLAT_SCR.iter().find(|(number, _)| {
        instr.opcode == op::S_SETREG_B32 && *field as u16 == (31 << 11 | number) as u16
    })?;
    Some((half, source.as_phys()?))
}

/// The number of instructions that the output has before the last one of its prologue that writes `reg`.
fn end_of_setup(before: &Function, after: &Function, old: PhysReg, new: PhysReg) -> Option<usize> {
    let writes = |instr: &Instr, reg: PhysReg| {
        let first = instr
            .operands
            .first()
            .and_then(Operand::as_reg)
            .filter(|def| def.is_def())
            .and_then(|def| def.reg.phys());
        first
            .or(sets_flat_scratch(instr).map(|(half, _)| half))
            .is_some_and(|def| def.overlaps(reg))
    };
    let own_writes = before
        .blocks
        .first()?
        .instrs
        .iter()
        .filter(|instr| writes(instr, old))
        .count();
    let mut positions = after
        .blocks
        .first()?
        .instrs
        .iter()
        .enumerate()
        .filter(|(_, instr)| writes(instr, new))
        .map(|(index, _)| index);
    let is_plain = |instr: &Instr| {
        instr.opcode == op::COPY
            || instr.opcode.name().starts_with("S_")
            || instr.opcode.name().starts_with("CFI")
    };
    positions
        .nth_back(own_writes)
        .filter(|&end| after.blocks[0].instrs[..end].iter().all(is_plain))
}

/// If the output's prologue builds the token, checks it and gives it to both sides.
fn bind_token(input: &mut Decoded, output: &mut Decoded, token: Token) -> bool {
    let (before, after) = (input.function, output.function);
    let (old, new, name) = match token {
        Token::Descriptor => (
            before.info.scratch_rsrc_reg,
            after.info.scratch_rsrc_reg,
            PhysReg::PRIVATE_RSRC_REG,
        ),
        Token::FlatScratch => (PhysReg::FLAT_SCR, PhysReg::FLAT_SCR, PhysReg::FLAT_SCR),
    };
    let Some(end) = end_of_setup(before, after, old, new)
        .filter(|_| old.size() == name.size() && new.size() == name.size())
    else {
        return false;
    };
    let in_prologue = |origin: &Origin| origin.is_some_and(|at| at.block.0 == 0 && at.index <= end);
    let steps = &mut output.program.blocks[1].steps;
    let Some(last) = steps.iter().rposition(|(origin, _)| in_prologue(origin)) else {
        return false;
    };
    let origin = steps[last].0;
    let mut prologue = Vec::new();
    for (origin, step) in steps.drain(..=last) {
        match (origin.and_then(|at| sets_flat_scratch(&after[at])), step) {
            (Some((half, source)), Step::Event(event)) if event.kind == EventKind::Effect => {
                prologue.push((origin, copy(half.into(), Source::Reg(source.into()))))
            }
            // Reading the program counter, to find a table.
            (_, Step::Event(event))
                if !event.results.is_empty()
                    && origin.is_some_and(|at| after[at].opcode.name().starts_with("S_GETPC")) =>
            {
                prologue.extend(
                    event
                        .results
                        .iter()
                        .map(|&(place, _)| (origin, undefine(place))),
                );
            }
            (_, step) => prologue.push((origin, step)),
        }
    }
    steps.splice(..0, prologue.iter().cloned());
    let (mut position, expected) = (
        prologue.len(),
        input
            .program
            .locations
            .add(Meaning::Temporary, name.size() as u16, false),
    );
    if let Some(recipe) = recipe(after, token, expected) {
        let check = |place| {
            let reads = vec![Observed {
                role: Role::Operand(0),
                source: Source::Reg(place),
                lanes: Lanes::All,
            }];
            Step::Event(Box::new(Event {
                kind: EventKind::CrossLane,
                symbol: Symbol::named("scratch set-up").with(token as u64),
                reads,
                results: Vec::new(),
            }))
        };
        // Both must be events of one block, in the order in which the output has them.
        let earlier = steps[..position]
            .iter()
            .filter(|(_, step)| matches!(step, Step::Event(_)))
            .count();
        steps.insert(position, (origin, check(new.into())));
        position += 1;
        let body = &mut input.program.blocks[1].steps;
        let after_earlier = body
            .iter()
            .enumerate()
            .filter(|(_, (_, step))| matches!(step, Step::Event(_)))
            .take(earlier)
            .last();
        let at = after_earlier.map_or(0, |(index, _)| index + 1);
        body.splice(
            at..at,
            recipe
                .into_iter()
                .chain([check(expected)])
                .map(|step| (None, step)),
        );
    }
    steps.insert(
        position,
        (origin, copy(new.into(), Source::Entry(name.into()))),
    );
    input.on_entry([copy(old.into(), Source::Entry(name.into()))]);
    true
}

/// Steps that leave in `result` what the token must be, if the function's arguments settle it.
fn recipe(function: &Function, token: Token, result: Place) -> Option<Vec<Step>> {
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
    match token {
        Token::Descriptor => {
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
        Token::FlatScratch => {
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
