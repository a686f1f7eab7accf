//! Runs one program on a whole wave, from one observation to the next.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Side;
use super::arithmetic::{self, Bits};
use super::columns::Columns;
use super::log::{Application, Log, Nature, Touched};
use super::registers::{Argument, Dwords, Registers};
use super::scratch::Memory;
use super::shared::SharedMemory;
use super::state::{Purpose, WaveState};
use super::value::{Dword, MAX_LANES, Word, each_lane, mask_of};
use crate::program::{
    Compute, Dest, Event, EventKind, Exit, Label, Origin, Pair, Place, Program, Role, Source,
    Spaces, Step,
};
use crate::semantics::Symbol;

/// What an event saw of one value.
pub(super) struct Reading {
    pub(super) role: Role,
    pub(super) source: Option<Source>,
    /// `None` for a scalar.
    pub(super) lanes: Option<u64>,
    /// `None` for a register that still holds its entry value, which most at a return do.
    pub(super) dwords: Option<Dwords>,
}

pub(super) struct Seen {
    pub(super) kind: EventKind,
    pub(super) symbol: Symbol,
    pub(super) readings: Vec<Reading>,
    /// For a store whose address is known.
    pub(super) touched: Option<Touched>,
}

pub(super) enum Stop {
    Event(Seen),
    Branch {
        condition: Source,
        value: Bits,
        target: Label,
    },
    End,
    OutOfFuel,
    /// The run has left what the contract covers.
    Uncovered(&'static str),
    /// A value that must be right for the run to go on is not: EXEC, or the scratch descriptor.
    Broken {
        place: Place,
        expected: Option<Word>,
        actual: Word,
    },
}

pub(super) struct Machine<'a> {
    pub(super) pair: &'a Pair,
    pub(super) state: &'a WaveState,
    pub(super) side: Side,
    program: &'a Program,
    pub(super) registers: Registers<'a>,
    pub(super) memory: Memory,
    pub(super) shared: SharedMemory,
    /// Whether the input has stored to an undefined address, so that any byte may have changed.
    pub(super) has_stored_anywhere: bool,
    block: Label,
    position: usize,
    /// The instruction of the latest step, and EXEC before it.
    pub(super) origin: Origin,
    pub(super) exec: u64,
    pub(super) fuel: u64,
    /// The number of events so far: of each operation across lanes, and of all others but stores.
    events: FxHashMap<Option<Symbol>, u64>,
    /// The number of events that may have changed any memory.
    pub(super) effects: u64,
    /// The number of stores to each space.
    pub(super) stores: [u64; Spaces::COUNT],
    /// Picks what the output finds in the holes of a partly defined operand.
    pub(super) holes: Symbol,
    /// The number of branches and events so far.
    pub(super) epoch: u32,
    columns: Columns,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        pair: &'a Pair,
        side: Side,
        state: &'a WaveState,
        fuel: u64,
        log: Option<Log>,
    ) -> Self {
        let program = pair.program(side);
        Self {
            pair,
            state,
            side,
            program,
            registers: Registers::new(pair, &program.locations, state, log),
            memory: Memory::new(pair, state),
            block: Label::ENTRY,
            position: 0,
            origin: None,
            exec: 0,
            fuel,
            shared: SharedMemory::default(),
            has_stored_anywhere: false,
            events: FxHashMap::default(),
            stores: Default::default(),
            effects: 0,
            holes: state.key("holes"),
            epoch: 0,
            columns: Columns::default(),
        }
    }

    pub(super) fn advance(&mut self) -> Stop {
        let stop = loop {
            if let Some(stop) = self.step() {
                break stop;
            }
        };
        self.epoch += 1;
        stop
    }

    fn step(&mut self) -> Option<Stop> {
        let Some(exec) = self.registers.exec() else {
            return Some(Stop::Broken {
                place: self.program.locations.exec(),
                expected: None,
                actual: Word::UNDEFINED,
            });
        };
        let Some(fuel) = self.fuel.checked_sub(1) else {
            return Some(Stop::OutOfFuel);
        };
        (self.exec, self.fuel) = (exec, fuel);
        let block = &self.program.blocks[self.block.index()];
        if let Some((origin, step)) = block.steps.get(self.position) {
            self.position += 1;
            self.begin(*origin);
            return self.execute(step);
        }
        match block.exit {
            Exit::Jump(to) => {
                (self.block, self.position) = (to, 0);
                None
            }
            Exit::Branch {
                origin,
                condition,
                nonzero,
                zero,
            } => {
                self.begin(origin);
                let value = self.registers.argument(condition).lane(0);
                (self.block, self.position) = (if value.bits == 0 { zero } else { nonzero }, 0);
                Some(Stop::Branch {
                    condition,
                    value,
                    target: self.block,
                })
            }
            Exit::End => Some(Stop::End),
        }
    }

    fn begin(&mut self, origin: Origin) {
        self.origin = origin;
        if let Some(log) = &mut self.registers.log {
            log.begin(origin, self.epoch, self.exec);
        }
    }

    fn execute(&mut self, step: &Step) -> Option<Stop> {
        let (registers, exec) = (&mut self.registers, self.exec);
        match *step {
            Step::Move { to, from, lanes } => {
                let values = registers.read(from);
                registers.write(to, &values, registers.mask(lanes, exec));
                registers.note(|record| record.nature = Nature::Copy);
            }
            Step::Compute(ref compute) => self.compute(compute),
            Step::ReadLane { to, from, lane } => self.read_lane(to, from, lane),
            Step::WriteLane { to, from, lane } => {
                let value = registers.read(from);
                registers.note(|record| record.nature = Nature::Stash);
                match self.lane_number(lane) {
                    Some(lane) => self.registers.write(to, &value, 1 << lane),
                    None => self
                        .registers
                        .write(to, &[Dword::UNDEFINED], self.registers.all),
                }
            }
            Step::Load {
                to,
                lanes,
                symbol,
                ref args,
                footprint,
            } => {
                let lanes = registers.mask(lanes, exec);
                let stores: u64 = footprint
                    .claims
                    .spaces
                    .indices()
                    .map(|space| self.stores[space])
                    .sum();
                let version = if footprint.claims.is_invariant {
                    0
                } else {
                    self.effects << 32 | stores
                };
                self.load(to, lanes, symbol, args, version);
            }
            Step::Transfer(ref transfer) => {
                let stop = self.transfer(transfer);
                self.count_store(transfer.footprint.claims.spaces, stop.is_some());
                return stop;
            }
            Step::Permute(ref permute) => {
                let (lanes, from) = (
                    registers.mask(permute.lanes, exec),
                    registers.read(permute.from),
                );
                let source =
                    |lane: usize| permute.sources[lane].filter(|source| lanes >> source & 1 == 1);
                let value = Dword::from_fn(lanes, |lane| {
                    source(lane).map_or(Word::defined(0), |source| from[0].lane(source.into()))
                });
                registers.note(|record| record.nature = Nature::Compute(None));
                registers.write(permute.to, &[value], lanes);
            }
            Step::Uniform(place) => {
                let differs = |dword: &Dword| {
                    each_lane(exec)
                        .any(|lane| dword.lane(lane) != dword.lane(exec.trailing_zeros() as usize))
                };
                if registers.read(Source::Reg(place)).iter().any(differs) {
                    return Some(Stop::Uncovered(
                        "a scalar instruction reads a value that differs between lanes",
                    ));
                }
            }
            Step::Event(ref event) if event.footprint.is_some() && exec == 0 => {}
            Step::Scratch(ref access) => {
                let stop = self.access_scratch(access);
                self.count_store(Spaces::SCRATCH, stop.is_some());
                return stop;
            }
            Step::Event(ref event) => return Some(Stop::Event(self.event(event))),
            Step::Forget(ref locs, lanes) => {
                let lanes = registers.mask(lanes, exec);
                locs.iter()
                    .for_each(|&loc| registers.write_cell(loc, &Dword::UNDEFINED, u32::MAX, lanes));
            }
            Step::Deny(to) => {
                let values = registers.read(Source::Undef { units: to.units() });
                registers.write(to, &values, exec);
            }
            Step::Assume(a, b) => {
                let (a, b) = (registers.argument(a).lane(0), registers.argument(b).lane(0));
                if a.bits != b.bits || a.undefined | b.undefined != 0 {
                    return Some(Stop::Uncovered(
                        "the function breaks an assumption of the contract",
                    ));
                }
            }
        }
        None
    }

    fn count_store(&mut self, spaces: Spaces, is_store: bool) {
        spaces
            .indices()
            .for_each(|space| self.stores[space] += u64::from(is_store));
    }

    fn lane_number(&mut self, source: Source) -> Option<usize> {
        let number = self.registers.argument(source).lane(0);
        let used = u64::from(self.program.locations.wave_size() - 1);
        (number.undefined & used == 0).then_some((number.bits & used) as usize)
    }

    fn read_lane(&mut self, to: Place, from: Source, lane: Option<Source>) {
        let lane = match lane {
            Some(lane) => self.lane_number(lane),
            None => Some(each_lane(self.exec).next().unwrap_or(0)),
        };
        self.registers.note(|record| record.reads.clear());
        let value = self.registers.read(from);
        self.registers.note(|record| {
            record.nature = Nature::Copy;
            record.reads.iter_mut().for_each(|read| read.lane = lane);
        });
        let value = lane.map_or(Word::UNDEFINED, |lane| value[0].lane(lane));
        self.registers
            .write(to, &[Dword::Uniform(value)], self.registers.all);
    }

    fn arguments(&mut self, sources: &[Source]) -> SmallVec<[Argument; 4]> {
        sources
            .iter()
            .map(|&source| self.registers.argument(source))
            .collect()
    }

    fn compute(&mut self, step: &Compute) {
        let args = self.arguments(&step.args);
        let lanes = self.registers.mask(step.lanes, self.exec);
        self.registers
            .note(|record| record.nature = Nature::Compute(step.op.result_format()));
        if let Some(symbol) = step.op.symbol() {
            self.note_application(symbol, false, &args, lanes);
        }
        let is_uniform = args.iter().all(Argument::is_uniform);
        if !is_uniform && self.compute_defined(step, &args, lanes).is_some() {
            return;
        }
        let mut values: SmallVec<[Bits; 4]> = args.iter().map(|arg| arg.lane(0)).collect();
        // For each lane in turn, or once for all, the results in order.
        let mut results = Vec::with_capacity(if is_uniform { 2 } else { 2 * MAX_LANES });
        for lane in each_lane(if is_uniform { 1 } else { lanes }) {
            for (value, arg) in values.iter_mut().zip(&args) {
                *value = arg.lane(lane);
            }
            results.extend_from_slice(&arithmetic::evaluate(step, &values, self.side, self.holes));
        }
        for (position, &dest) in step.results.iter().enumerate() {
            let column = || results.iter().skip(position).step_by(step.results.len());
            let uniform = |value: Bits| [0, 32].map(|low| Dword::Uniform(value.word(low)));
            match dest {
                Dest::Reg(place) if is_uniform => {
                    self.registers
                        .write(place, &uniform(results[position]), lanes)
                }
                Dest::Reg(place) => {
                    let half = |low| {
                        let mut column = column();
                        Dword::from_fn(lanes, |_| {
                            column
                                .next()
                                .map_or(Word::UNDEFINED, |value| value.word(low))
                        })
                    };
                    let values: Dwords = [0, 32]
                        .into_iter()
                        .take(place.dwords().len())
                        .map(half)
                        .collect();
                    self.registers.write(place, &values, lanes);
                }
                Dest::Mask(place) => {
                    let bits = each_lane(lanes).zip(column().cycle());
                    let mask = bits.fold(Bits::default(), |mask, (lane, bit)| {
                        Bits::new(
                            64,
                            mask.bits | bit.bits << lane,
                            mask.undefined | bit.undefined << lane,
                        )
                    });
                    self.registers.write(place, &uniform(mask), lanes);
                }
            }
        }
    }

    /// Does all lanes at once, if no argument or result has an undefined bit in them.
    fn compute_defined(&mut self, step: &Compute, args: &[Argument], lanes: u64) -> Option<()> {
        const FEW_LANES: u32 = 3;
        let columns = &mut self.columns;
        (lanes.count_ones() > FEW_LANES).then(|| columns.begin(lanes))?;
        let args = args.iter().map(|arg| arg.column(lanes, columns));
        let args: SmallVec<[_; 4]> = args.collect::<Option<_>>()?;
        let results = step.op.eval(columns, &args);
        if let Some(format) = step.free_zero.filter(|_| self.side == Side::Input)
            && each_lane(lanes).any(|lane| format.is_zero(columns.get(results[0])[lane]))
        {
            return None;
        }
        for (&dest, result) in step.results.iter().zip(results) {
            let column = columns.get(result);
            let (place, values): (Place, Dwords) = match dest {
                Dest::Reg(place) => {
                    let half = |low| {
                        Dword::from_fn(lanes, |lane| Word::defined((column[lane] >> low) as u32))
                    };
                    (
                        place,
                        [0, 32]
                            .into_iter()
                            .take(place.dwords().len())
                            .map(half)
                            .collect(),
                    )
                }
                Dest::Mask(place) => {
                    let mask = mask_of(lanes, |lane| column[lane] != 0);
                    (
                        place,
                        [0, 32]
                            .map(|low| Dword::defined((mask >> low) as u32))
                            .into(),
                    )
                }
            };
            self.registers.write(place, &values, lanes);
        }
        Some(())
    }

    pub(super) fn note_application(
        &mut self,
        symbol: Symbol,
        is_load: bool,
        args: &[Argument],
        lanes: u64,
    ) {
        self.registers.note(|record| {
            let hash = |arg: &Argument| {
                each_lane(lanes.max(1)).fold(symbol, |hash, lane| hash.with(arg.lane(lane).bits))
            };
            let ordered = args.iter().fold(symbol, |all, arg| all.with(hash(arg).0)).0;
            let unordered = args
                .iter()
                .fold(symbol.0, |all, arg| all.wrapping_add(hash(arg).0));
            record.application = Some(Application {
                symbol,
                is_load,
                ordered,
                unordered,
            });
        });
    }

    fn load(&mut self, to: Place, lanes: u64, symbol: Symbol, sources: &[Source], version: u64) {
        let args = self.arguments(sources);
        let is_vector = self.program.locations.is_vector(to.loc());
        let purpose = if is_vector {
            Purpose::Other
        } else {
            Purpose::ScalarLoad
        };
        let (state, key) = (self.state, symbol.with(self.state.seed()));
        let value = |lane, dword| {
            let mut args = args.iter().map(|arg| match self.side {
                Side::Input => arg.lane(lane),
                Side::Output => arg.lane(lane).plugged(self.holes),
            });
            let hash = args.try_fold(key.with(version), |hash, arg| {
                (arg.undefined == 0).then(|| hash.with(arg.bits))
            });
            hash.map_or(Word::UNDEFINED, |hash| {
                Word::defined(state.draw(purpose, key.with(dword), hash.with(dword)))
            })
        };
        let dwords = (0..to.dwords().count() as u64).map(|dword| {
            match args.iter().all(Argument::is_uniform) {
                true => Dword::Uniform(value(0, dword)),
                false => Dword::from_fn(lanes | 1, |lane| value(lane, dword)),
            }
        });
        let dwords: Dwords = dwords.collect();
        self.registers
            .note(|record| record.nature = Nature::Compute(None));
        self.note_application(symbol, true, &args, lanes);
        self.registers.write(to, &dwords, lanes);
    }

    pub(super) fn reading(&mut self, role: Role, source: Source, lanes: u64) -> Reading {
        let is_untouched = match source {
            Source::Reg(place) => place.locs().all(|loc| self.registers.is_untouched(loc)),
            _ => matches!(source, Source::Entry(_)),
        };
        Reading {
            role,
            source: Some(source),
            lanes: (!self.registers.is_scalar(source)).then_some(lanes),
            dwords: (!is_untouched).then(|| self.registers.read(source)),
        }
    }

    /// The dwords that `reading` saw.
    pub(super) fn dwords(&mut self, reading: &Reading) -> Dwords {
        match (&reading.dwords, reading.source) {
            (Some(dwords), _) => dwords.clone(),
            (None, Some(Source::Reg(place) | Source::Entry(place))) => {
                self.registers.read(Source::Entry(place))
            }
            (None, _) => Dwords::new(),
        }
    }

    fn event(&mut self, event: &Event) -> Seen {
        let reads = event.reads.iter();
        let readings = reads.map(|read| {
            self.reading(
                read.role,
                read.source,
                self.registers.mask(read.lanes, self.exec),
            )
        });
        let seen = Seen {
            kind: event.kind,
            symbol: event.symbol,
            readings: readings.collect(),
            touched: None,
        };
        let family = (event.kind == EventKind::CrossLane).then_some(event.symbol);
        let count = self.events.entry(family).or_default();
        *count += u64::from(event.kind != EventKind::Store);
        let number = family.map_or(*count, |symbol| symbol.with(*count).0);
        match (event.kind, event.footprint) {
            (EventKind::CrossLane, _) => {}
            (EventKind::Store, Some(footprint)) => self.count_store(footprint.claims.spaces, true),
            _ => {
                self.effects += 1;
                self.shared.clear();
            }
        }
        for (position, &(place, lanes)) in event.results.iter().enumerate() {
            let lanes = self.registers.mask(lanes, self.exec);
            let name = |index| u64::from(event.result_name(position, index));
            let key = |index| self.state.key("event").with(number).with(name(index) >> 8);
            let fresh = |(index, piece): (usize, Place)| match self
                .program
                .locations
                .is_vector(piece.loc())
            {
                true => self.state.draw_lanes(
                    Purpose::Other,
                    key(index).with(name(index) & 0xff),
                    lanes,
                ),
                false => Dword::defined(self.state.draw(
                    Purpose::Other,
                    key(index),
                    key(index).with(name(index) & 0xff),
                )),
            };
            let values: Dwords = place.dwords().enumerate().map(fresh).collect();
            self.registers.write(place, &values, lanes);
        }
        seen
    }
}
