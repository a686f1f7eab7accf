//! Runs steps on all lanes, and goes from function to function.

use laneproof_mir::{Bank, Instr, OpFlags, Operand, PhysReg, op};
use smallvec::SmallVec;

use super::arithmetic::{Bits, Plain};
use super::memory::Memory;
use super::registers::{File, Registers, lanes_of};
use super::setup::{Routine, function_at, wave_descriptor};
use super::{Done, Halt};
use crate::program::{Compute, Dest, EventKind, Exit, Label, Lanes, Place, Source, Step};
use crate::semantics::{Symbol, Width, ones};

/// The steps after which a kernel is taken not to end.
const FUEL: u64 = 400_000;
const MOST_CALLS: usize = 64;
const STACK_POINTER: PhysReg = PhysReg::tuple(Bank::Sgpr, 32, 1);
const RETURN_ADDRESS: PhysReg = PhysReg::tuple(Bank::Sgpr, 30, 2);
/// Before frames are built, the bytes of stack that each call sets aside for the arguments that it was given.
const ARGUMENT_ROOM: u64 = 1024;

/// Before frames are built, where the stack starts. It is far from 0, so that an offset of the wave is no lane's address.
const FIRST_STACK: u64 = 0x8000;

/// How a function has ended.
enum Leaving<'a> {
    Kernel,
    /// To this address.
    Return(u64),
    TailCall(&'a Routine),
}

pub(super) struct Wave<'a> {
    routines: &'a [Routine],
    pub(super) routine: &'a Routine,
    pub(super) registers: Registers<'a>,
    pub(super) memory: Memory,
    /// Whether the code is final. If not, no prologue sets up the stack and scratch memory.
    pub(super) has_frames: bool,
    /// The stack pointer on entry to the function, in bytes of one lane.
    stack: u64,
    junk: Symbol,
    fuel: u64,
    depth: usize,
}

impl<'a> Wave<'a> {
    pub(super) fn new(
        routines: &'a [Routine],
        routine: &'a Routine,
        registers: Registers<'a>,
        memory: Memory,
        junk: Symbol,
    ) -> Self {
        let has_frames = routines.iter().all(|routine| {
            routine
                .function
                .instrs()
                .all(|(_, instr)| instr.regs().all(|reg| reg.reg.virt().is_none()))
        });
        Self {
            routines,
            routine,
            registers,
            memory,
            has_frames,
            stack: 0,
            junk,
            fuel: FUEL,
            depth: 0,
        }
    }

    pub(super) fn run(&mut self) -> Done {
        if !self.has_frames {
            self.registers
                .set(STACK_POINTER.into(), 0, FIRST_STACK * self.stack_scale());
            let own = Place::from(self.routine.function.info.scratch_rsrc_reg);
            for (unit, bits) in [0, 4]
                .into_iter()
                .zip(wave_descriptor())
                .filter(|_| own.units() == 8)
            {
                self.registers.set(own.slice(unit, 4), 0, bits);
            }
        }
        match self.activate(self.routine)? {
            Leaving::Kernel => Ok(()),
            _ => Err(Halt::Fault("the kernel returns".to_owned())),
        }
    }

    fn new_junk(&mut self) -> Symbol {
        self.junk = self.junk.with(1);
        self.junk
    }

    /// What the stack pointer counts for each byte of a lane.
    fn stack_scale(&self) -> u64 {
        let subtarget = &self.routine.function.subtarget;
        if subtarget.uses_flat_scratch() {
            1
        } else {
            subtarget.wave_size().into()
        }
    }

    /// Runs a function with virtual registers of its own.
    fn activate(&mut self, routine: &'a Routine) -> Done<Leaving<'a>> {
        let scale = self.stack_scale();
        let (pointer, fresh) = (
            self.registers.get(STACK_POINTER.into(), 0),
            File::new(self.new_junk()),
        );
        let outer = (
            self.routine,
            self.stack,
            std::mem::replace(&mut self.registers.own, fresh),
        );
        (self.routine, self.stack, self.registers.locations) =
            (routine, pointer / scale, &routine.program.locations);
        if !self.has_frames {
            self.registers
                .set(STACK_POINTER.into(), 0, pointer + ARGUMENT_ROOM * scale);
        }
        let leaving = self.blocks()?;
        if !self.has_frames {
            self.registers.set(STACK_POINTER.into(), 0, pointer);
        }
        (self.routine, self.stack, self.registers.own) = outer;
        self.registers.locations = &self.routine.program.locations;
        Ok(leaving)
    }

    fn blocks(&mut self) -> Done<Leaving<'a>> {
        let (
            Routine {
                function, program, ..
            },
            mut label,
        ) = (self.routine, Label::ENTRY);
        loop {
            let block = &program.blocks[label.index()];
            self.fuel = self
                .fuel
                .checked_sub(1 + block.steps.len() as u64)
                .ok_or_else(|| Halt::Fault("the kernel does not end".to_owned()))?;
            for steps in block.steps.chunk_by(|a, b| a.0 == b.0) {
                let instr = steps[0].0.map(|at| &function[at]);
                let located = |halt| match (halt, instr) {
                    (Halt::Fault(what), Some(instr)) if !instr.is(OpFlags::CALL) => {
                        Halt::Fault(format!("{} {what}", instr.opcode))
                    }
                    (halt, _) => halt,
                };
                match instr {
                    Some(instr) if instr.is(OpFlags::CALL | OpFlags::RETURN) => {
                        if let Some(leaving) = self.transfer(instr)? {
                            return Ok(leaving);
                        }
                    }
                    Some(instr) if instr.opcode == op::INLINEASM => self.assembly(instr)?,
                    Some(instr) if instr.opcode.facts().access.is_some() => {
                        self.access(instr).map_err(located)?
                    }
                    _ => steps
                        .iter()
                        .try_for_each(|(_, step)| self.step(step, instr))?,
                }
            }
            label = match block.exit {
                Exit::Jump(to) => to,
                Exit::Branch {
                    condition,
                    nonzero,
                    zero,
                    ..
                } => {
                    if self.value(condition, 0) == 0 {
                        zero
                    } else {
                        nonzero
                    }
                }
                Exit::End => {
                    return Err(Halt::Fault(
                        "control falls off the end of a function".to_owned(),
                    ));
                }
            };
        }
    }

    /// Whether a place holds the descriptor of the wave's scratch memory.
    pub(super) fn is_descriptor(&mut self, place: Place) -> bool {
        place.units() == 8
            && [0, 4].map(|unit| self.registers.get(place.slice(unit, 4), 0)) == wave_descriptor()
    }

    /// The place of a register operand.
    pub(super) fn place(&self, operand: &Operand) -> Option<Place> {
        self.registers.locations.operand(operand.as_reg()?)
    }

    /// The first 64 bits of an operand.
    pub(super) fn operand(&mut self, operand: &Operand, lane: usize) -> u64 {
        match operand {
            Operand::Imm(bits) => *bits as u64,
            Operand::FrameIndex(index) => self
                .routine
                .objects
                .get(index)
                .map_or(0, |&address| self.value(address, lane)),
            _ if operand.as_phys().is_some_and(PhysReg::is_null) => 0,
            _ => self
                .place(operand)
                .map_or(0, |place| self.registers.get(place, lane)),
        }
    }

    /// A call, a tail call, a return or the kernel's end.
    fn transfer(&mut self, instr: &Instr) -> Done<Option<Leaving<'a>>> {
        let target = instr
            .explicit_operands()
            .get(instr.opcode.def_count())
            .filter(|target| target.as_reg().is_some());
        let address = self.operand(target.unwrap_or(&Operand::Reg(RETURN_ADDRESS.into())), 0);
        if !instr.is(OpFlags::CALL) {
            return Ok(Some(if instr.opcode.stem().starts_with("S_ENDPGM") {
                Leaving::Kernel
            } else {
                Leaving::Return(address)
            }));
        }
        let callee = function_at(address).and_then(|index| self.routines.get(index));
        let mut callee = callee.ok_or_else(|| {
            Halt::Fault(format!(
                "{} jumps to {address:#x}, where no function starts",
                instr.opcode
            ))
        })?;
        // The callee's frame, which is still to come, will need it.
        let descriptor = callee.function.info.scratch_rsrc_reg.into();
        if !self.has_frames && self.stack_scale() > 1 && !self.is_descriptor(descriptor) {
            return Err(Halt::Fault(format!(
                "{} passes no descriptor of the wave's scratch memory",
                instr.opcode
            )));
        }
        if instr.is(OpFlags::RETURN) {
            return Ok(Some(Leaving::TailCall(callee)));
        }
        // Each call has an address of its own to come back to.
        let next = self.new_junk().0 >> 16;
        self.place(&instr.operands[0])
            .into_iter()
            .for_each(|link| self.registers.set(link, 0, next));
        self.depth += 1;
        while self.depth < MOST_CALLS {
            match self.activate(callee)? {
                Leaving::TailCall(other) => callee = other,
                Leaving::Return(to) if to == next || !self.has_frames => {
                    self.depth -= 1;
                    return Ok(None);
                }
                Leaving::Return(_) => {
                    return Err(Halt::Fault(
                        "a function returns to where it was not called from".to_owned(),
                    ));
                }
                Leaving::Kernel => return Ok(Some(Leaving::Kernel)),
            }
        }
        Err(Halt::Unsupported("room for deeper calls".to_owned()))
    }

    /// Assembly without text keeps its tied operands. It is free to overwrite what else it defines, and does.
    fn assembly(&mut self, instr: &Instr) -> Done {
        if !matches!(instr.operands.first(), Some(Operand::Symbol(text)) if text.name.trim_matches('"').is_empty())
        {
            return Err(Halt::Unsupported("assembler".to_owned()));
        }
        let (exec, junk) = (self.registers.exec(), self.new_junk());
        for (index, operand) in instr.operands.iter().enumerate() {
            let Some(to) = self
                .place(operand)
                .filter(|_| operand.as_reg().is_some_and(|reg| reg.is_def()))
            else {
                continue;
            };
            let tied = instr.uses().find(|used| used.tied_to == Some(index as u8));
            let from = tied.and_then(|used| self.registers.locations.operand(used));
            for lane in lanes_of(self.registers.lanes_in(to, exec)) {
                let made_up = || {
                    (0..2 * u64::from(to.units()))
                        .map(|byte| junk.with(byte << 16 | (index << 8 | lane) as u64).0 as u8)
                        .collect()
                };
                let bytes = from.map_or_else(made_up, |from| self.registers.bytes(from, lane));
                self.registers.set_bytes(to, lane, &bytes);
            }
        }
        Ok(())
    }

    /// At most 64 bits. An undefined value is whatever is there, and a symbol that linking has left is 0.
    fn value(&mut self, source: Source, lane: usize) -> u64 {
        match source {
            Source::Reg(place) => self.registers.get(place, lane),
            Source::Const { bits, .. } => bits,
            Source::Bit(place) => self.registers.get(place, lane) & 1,
            Source::LaneBit(place) => self.registers.get(place, 0) >> lane & 1,
            Source::LaneId => lane as u64,
            Source::Frame { offset, .. } => {
                self.stack.wrapping_add_signed(offset.into()) & ones(32)
            }
            Source::Symbol { .. } => 0,
            _ => self.junk.0 & ones(source.width().min(64) as Width),
        }
    }

    fn mask(&mut self, lanes: Lanes) -> u64 {
        match lanes {
            Lanes::Active => self.registers.exec(),
            Lanes::Inactive => self.registers.all_lanes() & !self.registers.exec(),
            Lanes::All => self.registers.all_lanes(),
        }
    }

    fn lane_number(&mut self, source: Source) -> usize {
        self.value(source, 0) as usize % self.registers.locations.wave_size() as usize
    }

    fn step(&mut self, step: &Step, instr: Option<&Instr>) -> Done {
        let stem = instr.map_or("end of a function", |instr| instr.opcode.stem());
        match *step {
            Step::Move {
                from: Source::Undef { .. },
                ..
            }
            | Step::Forget(..)
            | Step::Deny(_)
            | Step::Assume(..)
            | Step::Uniform(_) => {}
            Step::Move { to, from, lanes } => {
                let lanes = self.mask(lanes);
                for lane in lanes_of(self.registers.lanes_in(to, lanes)) {
                    let bytes = match from {
                        Source::Reg(place) => self.registers.bytes(place, lane),
                        _ => self.value(from, lane).to_le_bytes().to_vec(),
                    };
                    self.registers.set_bytes(to, lane, &bytes);
                }
            }
            Step::Compute(ref compute) => return self.compute(compute, stem),
            Step::ReadLane { to, from, lane } => {
                let first = lanes_of(self.registers.exec()).next().unwrap_or(0);
                let lane = lane.map_or(first, |lane| self.lane_number(lane));
                let (bits, all) = (self.value(from, lane), self.registers.all_lanes());
                lanes_of(self.registers.lanes_in(to, all))
                    .for_each(|lane| self.registers.set(to, lane, bits));
            }
            Step::WriteLane { to, from, lane } => {
                let (bits, lane) = (self.value(from, 0), self.lane_number(lane));
                self.registers.set(to, lane, bits);
            }
            Step::Permute(ref permute) => {
                let lanes = self.mask(permute.lanes);
                let source =
                    |lane: usize| permute.sources[lane].filter(|&from| lanes >> from & 1 == 1);
                let values = lanes_of(lanes).map(|lane| {
                    (
                        lane,
                        source(lane).map_or(0, |from| self.value(permute.from, from.into())),
                    )
                });
                let values: Vec<_> = values.collect();
                values
                    .into_iter()
                    .for_each(|(lane, bits)| self.registers.set(permute.to, lane, bits));
            }
            // Barriers, fences and hints change nothing that one wave can see.
            Step::Event(ref event)
                if event.results.is_empty() && event.kind != EventKind::Return => {}
            _ => return Err(Halt::Unsupported(stem.to_owned())),
        }
        Ok(())
    }

    fn compute(&mut self, step: &Compute, stem: &str) -> Done {
        let (lanes, mut domain) = (
            self.mask(step.lanes),
            Plain {
                stem,
                is_made_up: false,
            },
        );
        let is_scalar = |dest: &Dest| matches!(*dest, Dest::Reg(place) if !self.registers.locations.is_vector(place.loc()));
        let lanes = if step.results.iter().all(is_scalar) {
            1
        } else {
            lanes
        };
        let results = lanes_of(lanes).map(|lane| {
            let args: SmallVec<[Bits; 4]> = step
                .args
                .iter()
                .map(|&arg| (self.value(arg, lane), arg.width() as Width))
                .collect();
            (lane, step.op.eval(&mut domain, &args))
        });
        let results: Vec<_> = results.collect();
        if domain.is_made_up {
            return Err(Halt::Unsupported(stem.to_owned()));
        }
        for (position, &dest) in step.results.iter().enumerate() {
            let column = results
                .iter()
                .map(|(lane, values)| (*lane, values[position].0));
            match dest {
                Dest::Reg(place) => {
                    column.for_each(|(lane, bits)| self.registers.set(place, lane, bits))
                }
                Dest::Mask(place) => self.registers.set(
                    place,
                    0,
                    column.fold(0, |mask, (lane, bit)| mask | bit << lane),
                ),
            }
        }
        Ok(())
    }
}
