//! One function's run, for people to read.

use laneproof_mir::{Function, InstrRef};

use super::Side;
use super::counterexample::{describe, site};
use super::log::{Cell, Log};
use super::machine::{Machine, Seen, Stop};
use super::state::WaveState;
use super::value::{Dword, Word};
use crate::program::{EventKind, Locations, Meaning, Pair, Role};

/// How to run a function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// Whether to record what each instruction writes.
    pub trace: bool,
    /// The run stops after about this many instructions.
    pub max_steps: u64,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            trace: false,
            max_steps: 1_000_000,
        }
    }
}

/// What a function did from one state.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// 32 or 64.
    pub wave_size: u32,
    /// The entry values of the physical registers that it used.
    pub initial: Vec<RegisterValue>,
    /// Its stores, calls and other side effects in order, and its last instruction.
    pub observations: Vec<Observation>,
    /// Each instruction that ran, if [`RunOptions::trace`] was set.
    pub trace: Vec<TraceStep>,
    /// Why it stopped.
    pub ending: Ending,
}

impl Run {
    /// Gives each instruction another position, and leaves those that have none out of the trace.
    pub(crate) fn relocate(&mut self, new: impl Fn(InstrRef) -> Option<InstrRef>) {
        (self.trace).retain_mut(|step| new(step.at).inspect(|&at| step.at = at).is_some());
        for observation in &mut self.observations {
            observation.at = observation.at.and_then(&new);
        }
        if let Ending::Undefined { at, .. } = &mut self.ending {
            *at = at.and_then(&new);
        }
    }
}

/// A dword in every lane.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisterValue {
    /// Such as `$vgpr1`, `%7.sub1`, `%stack.0` or `scratch[0x10]`.
    pub name: String,
    /// One word for each lane of a vector, and a single one for a scalar.
    pub words: Vec<Word>,
    /// The lanes that were written or observed. All bits are set for a scalar.
    pub lanes: u64,
}

/// An instruction whose operands the outside world sees.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observation {
    /// `None` at the end of a function without a terminator.
    pub at: Option<InstrRef>,
    /// Its opcode, or "the end of the function".
    pub site: String,
    /// EXEC there.
    pub exec: u64,
    /// Its operands, and what it passes in registers.
    pub values: Vec<RegisterValue>,
}

/// One run of one instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceStep {
    /// The instruction.
    pub at: InstrRef,
    /// EXEC before it.
    pub exec: u64,
    /// The number of branches and side effects before it, which lines up the traces of two functions.
    pub epoch: u32,
    /// What it wrote, each with its whole new value.
    pub writes: Vec<RegisterValue>,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The function ended or returned.
    Finished,
    /// It reached [`RunOptions::max_steps`].
    OutOfSteps,
    /// It did something whose outcome is undefined.
    Undefined {
        /// Where.
        at: Option<InstrRef>,
        /// What.
        reason: String,
    },
}

/// `function` is the one that `side` of `pair` stands for.
pub(crate) fn run(
    pair: &Pair,
    side: Side,
    function: &Function,
    state: &WaveState,
    options: RunOptions,
) -> Run {
    let mut machine = Machine::new(
        pair,
        side,
        state,
        options.max_steps,
        options.trace.then(Log::default),
    );
    let locations = machine.registers.locations;
    let (mut observations, mut has_branched) = (Vec::new(), false);
    let ending = loop {
        let reason = match machine.advance() {
            Stop::Event(seen) => {
                let values = observed(&mut machine, &seen);
                // A store is an event for each dword.
                if let Some(last) = observations.last_mut().filter(|last: &&mut Observation| {
                    last.at == machine.origin && seen.kind == EventKind::Store && !has_branched
                }) {
                    last.values.extend(values.into_iter().last());
                    continue;
                }
                has_branched = false;
                observations.push(Observation {
                    at: machine.origin,
                    site: site(function, machine.origin),
                    exec: machine.exec,
                    values,
                });
                continue;
            }
            Stop::Branch { value, .. } if value.undefined == 0 => {
                has_branched = true;
                continue;
            }
            Stop::End => break Ending::Finished,
            Stop::OutOfFuel => break Ending::OutOfSteps,
            Stop::Branch { .. } => "it branches on an undefined value".to_owned(),
            Stop::Uncovered(reason) => reason.to_owned(),
            Stop::Broken { place, actual, .. } => {
                format!("{} is {actual}", locations.name(place.dword(0)))
            }
        };
        break Ending::Undefined {
            at: machine.origin,
            reason,
        };
    };
    let registers = &machine.registers;
    let mut used = registers.entries_read.clone();
    used.sort_unstable();
    let entry = |loc| {
        value(
            locations,
            locations.name(Into::into(loc)),
            &registers.entry(loc),
            locations.is_vector(loc).then_some(registers.all),
        )
    };
    Run {
        wave_size: locations.wave_size(),
        initial: used.into_iter().map(entry).collect(),
        observations,
        trace: registers
            .log
            .as_ref()
            .map_or(Vec::new(), |log| trace(locations, log)),
        ending,
    }
}

/// `lanes` is `None` for a scalar.
fn value(locations: &Locations, name: String, dword: &Dword, lanes: Option<u64>) -> RegisterValue {
    let count = lanes.map_or(1, |_| locations.wave_size() as usize);
    RegisterValue {
        name,
        words: (0..count).map(|lane| dword.lane(lane)).collect(),
        lanes: lanes.unwrap_or(u64::MAX),
    }
}

fn observed(machine: &mut Machine<'_>, seen: &Seen) -> Vec<RegisterValue> {
    let locations = machine.registers.locations;
    let mut values = Vec::new();
    for reading in seen.readings.iter().filter(|reading| {
        matches!(
            reading.role,
            Role::Address | Role::Operand(_) | Role::Passed(_)
        )
    }) {
        for (dword, index) in machine.dwords(reading).iter().zip(0..) {
            values.push(value(
                locations,
                describe(locations, Some(reading.role), reading.source, index),
                dword,
                reading.lanes,
            ));
        }
    }
    values
}

fn trace(locations: &Locations, log: &Log) -> Vec<TraceStep> {
    let mut steps = Vec::<TraceStep>::new();
    for record in &log.records {
        let Some(at) = record.origin else { continue };
        if steps.last().is_none_or(|last| last.at != at) {
            steps.push(TraceStep {
                at,
                exec: record.exec,
                epoch: record.epoch,
                writes: Vec::new(),
            });
        }
        let Some(TraceStep { writes, .. }) = steps.last_mut() else {
            continue;
        };
        for write in &record.writes {
            let (name, is_vector) = match write.cell {
                Cell::Register(loc)
                    if matches!(locations.meaning(loc), Meaning::Temporary | Meaning::Phi(_)) =>
                {
                    continue;
                }
                Cell::Register(loc) => (locations.name(loc.into()), locations.is_vector(loc)),
                Cell::Memory(address) => (format!("scratch[{address:#x}]"), true),
            };
            let mut new = value(
                locations,
                name,
                &write.new,
                is_vector.then_some(write.lanes),
            );
            if let Some(position) = writes.iter().position(|earlier| earlier.name == new.name) {
                new.lanes |= writes.remove(position).lanes;
            }
            writes.push(new);
        }
    }
    steps
}
