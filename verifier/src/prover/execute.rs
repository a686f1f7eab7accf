//! Runs one block of one program on terms.

use smallvec::SmallVec;

use super::divergence::Watch;
use super::goals::Goals;
use super::holes::Fillings;
use super::observe::{Demand, Observation, Read, Trace};
use super::state::State;
use super::term::{Half, Term, Terms, Var};
use super::value::Value;
use super::{Setting, Side};
use crate::program::{
    Anchor, Event, EventKind, Exit, Label, Lanes, Loc, Origin, Place, SCRATCH_LIMIT, STACK_ALIGN,
    Source, Step,
};
use crate::semantics::{BinaryOp, Domain, Symbol, Width};

/// The dwords of a value of any size. The last may be narrower.
pub(super) type Dwords = SmallVec<[Value; 4]>;

pub(super) struct Machine<'a, 'g> {
    pub(super) goals: &'a mut Goals<'g>,
    pub(super) setting: &'a Setting<'a>,
    pub(super) side: Side,
    pub(super) origin: Origin,
    pub(super) trace: Trace,
    pub(super) fillings: &'a mut Fillings,
    block: Label,
    state: State,
    /// This lane's bit of EXEC.
    active: Term,
    /// The number of events so far in this block that may change memory.
    effects: u32,
}

/// The per-lane address of an anchor.
pub(super) fn anchor_address(terms: &mut Terms, anchor: Anchor) -> Term {
    let aligned = |terms: &mut Terms, var, align: u32| {
        let free = terms.var(var, 32, false);
        terms.with_const(
            BinaryOp::And,
            free,
            ((SCRATCH_LIMIT - 1) & align.wrapping_neg()).into(),
        )
    };
    match anchor {
        Anchor::Zero => Term::ZERO,
        Anchor::Object { index, align } => aligned(terms, Var::Object(index), align),
        Anchor::Stack { align } if align <= STACK_ALIGN => aligned(terms, Var::Stack, STACK_ALIGN),
        Anchor::Stack { align } => {
            let entry = aligned(terms, Var::Stack, STACK_ALIGN);
            let raised = terms.with_const(BinaryOp::Add, entry, (align - 1).into());
            terms.with_const(BinaryOp::And, raised, align.wrapping_neg().into())
        }
    }
}

/// SCC is kept so, since its other bits would only stop equal values from being one term.
pub(super) fn lowest_bit(terms: &mut Terms, dword: Value) -> Value {
    let bit = terms.slice(dword, 0, 1);
    Value {
        bits: terms.zero_extend(bit.bits, 32),
        ..bit
    }
}

impl Setting<'_> {
    /// What a location holds on entry.
    fn entry_value(&self, terms: &mut Terms, loc: Loc) -> Value {
        let Some(reg) = loc.physical() else {
            return Value::UNDEFINED;
        };
        let locations = &self.pair.input.locations;
        let exec = locations.exec();
        Value::defined(match self.pair.stack_pointer {
            Some((stack_pointer, scale)) if loc == stack_pointer => {
                let address = anchor_address(terms, Anchor::Stack { align: STACK_ALIGN });
                terms.with_const(BinaryOp::Mul, address, scale.into())
            }
            _ if loc == locations.scc().loc() => {
                let dword = terms.var(Var::Entry(loc), 32, false);
                lowest_bit(terms, Value::defined(dword)).bits
            }
            _ if loc == locations.mode().loc() => terms.constant(32, self.pair.mode.into()),
            _ if exec.overlaps(loc.into()) => {
                let mask = terms.var(Var::EntryExec, terms.wave(), false);
                terms.extract(mask, 32 * (loc.0 - exec.loc().0) as Width, 32)
            }
            _ => terms.var(Var::Entry(loc), 32, reg.is_vector()),
        })
    }

    pub(super) fn value(&self, terms: &mut Terms, state: &State, loc: Loc) -> Value {
        state
            .get(loc)
            .unwrap_or_else(|| self.entry_value(terms, loc))
    }

    pub(super) fn exec(&self, terms: &mut Terms, state: &State) -> Value {
        let mut exec = None;
        for loc in self.pair.input.locations.exec().locs() {
            let dword = self.value(terms, state, loc);
            exec = Some(exec.map_or(dword, |low| terms.splice(dword, low)));
        }
        exec.expect("EXEC has a dword")
    }
}

/// Runs `block` from `state`. Gives the state at its end, and what was observed on the way.
pub(super) fn run(
    goals: &mut Goals,
    setting: &Setting,
    side: Side,
    block: Label,
    state: State,
    fillings: &mut Fillings,
    mut watch: Option<&mut Watch>,
) -> (State, Trace) {
    let exec = setting.exec(&mut goals.terms, &state).bits;
    // This makes the mask known, so that EXEC is the same term whenever it returns to these lanes.
    goals.terms.canonical_mask(exec);
    let active = goals.terms.lane_bit(exec, Half::Both);
    let active = goals.terms.canonical(active);
    let mut machine = Machine {
        goals,
        setting,
        side,
        origin: None,
        trace: Trace::new(),
        fillings,
        block,
        state,
        active,
        effects: 0,
    };
    let code = &setting.program(side).blocks[block.index()];
    for (origin, step) in &code.steps {
        machine.origin = *origin;
        match &mut watch {
            Some(watch) => machine.step_watched(step, watch),
            None => machine.step(step),
        }
    }
    if let Exit::Branch {
        origin,
        condition,
        nonzero,
        zero,
    } = code.exit
    {
        machine.origin = origin;
        machine.branch(condition, nonzero < zero);
    }
    (machine.state, machine.trace)
}

impl Machine<'_, '_> {
    pub(super) fn terms(&mut self) -> &mut Terms {
        &mut self.goals.terms
    }

    pub(super) fn lanes(&mut self, lanes: Lanes) -> Term {
        match lanes {
            Lanes::Active => self.active,
            Lanes::Inactive => self.goals.terms.not(self.active),
            Lanes::All => Term::TRUE,
        }
    }

    pub(super) fn exec(&mut self) -> Value {
        self.setting.exec(&mut self.goals.terms, &self.state)
    }

    /// A unit or a dword, from any unit on.
    fn piece(&mut self, state: Option<&State>, unit: u32, units: u16, lanes: Term) -> Value {
        if unit % 2 == 1 && units == 2 {
            let (low, high) = (
                self.piece(state, unit, 1, lanes),
                self.piece(state, unit + 1, 1, lanes),
            );
            return self.terms().splice(high, low);
        }
        let terms = &mut self.goals.terms;
        let dword = self
            .setting
            .value(terms, state.unwrap_or(&self.state), Loc(unit / 2));
        let piece = if units == 1 {
            terms.slice(dword, 16 * (unit % 2) as Width, 16)
        } else {
            dword
        };
        if lanes == Term::TRUE {
            piece
        } else {
            terms.view(lanes, piece)
        }
    }

    pub(super) fn read_units(&mut self, first: u32, units: u16, lanes: Term) -> Dwords {
        (0..units)
            .step_by(2)
            .map(|offset| {
                self.piece(
                    None,
                    first + u32::from(offset),
                    (units - offset).min(2),
                    lanes,
                )
            })
            .collect()
    }

    /// A source of any size, as the lanes in which `lanes` is set see it.
    pub(super) fn read_dwords(&mut self, source: Source, lanes: Term) -> Dwords {
        match source {
            Source::Reg(place) => {
                let lanes = if self.is_vector(place.loc()) {
                    lanes
                } else {
                    Term::TRUE
                };
                self.read_units(place.first_unit(), place.units(), lanes)
            }
            Source::Entry(place) => {
                let entry = State::default();
                place
                    .dwords()
                    .map(|piece| {
                        self.piece(Some(&entry), piece.first_unit(), piece.units(), Term::TRUE)
                    })
                    .collect()
            }
            Source::Undef { units } => (0..units)
                .step_by(2)
                .map(|offset| {
                    self.terms()
                        .undefined(16 * (units - offset).min(2) as Width)
                })
                .collect(),
            _ => {
                let value = self.read(source, lanes);
                self.split(value)
            }
        }
    }

    pub(super) fn split(&mut self, value: Value) -> Dwords {
        let width = self.goals.terms.width(value.bits);
        (0..width)
            .step_by(32)
            .map(|low| self.terms().slice(value, low, (width - low).min(32)))
            .collect()
    }

    /// A source of at most 64 bits.
    pub(super) fn read(&mut self, source: Source, lanes: Term) -> Value {
        let terms = &mut self.goals.terms;
        match source {
            Source::Reg(_) | Source::Entry(_) | Source::Undef { .. } => {
                match self.read_dwords(source, lanes)[..] {
                    [only] => only,
                    [low, high] => self.terms().splice(high, low),
                    _ => unreachable!("{source:?} is no single value"),
                }
            }
            Source::Const { width, bits } => Value::defined(terms.constant(width, bits)),
            Source::Bit(place) => {
                let value = self.read(Source::Reg(place), lanes);
                self.terms().slice(value, 0, 1)
            }
            Source::LaneBit(place) => {
                let mask = self.read(Source::Reg(place), Term::TRUE);
                let terms = self.terms();
                let defined = match terms.width(mask.defined) {
                    1 => mask.defined,
                    _ => terms.lane_bit(mask.defined, Half::Both),
                };
                Value {
                    bits: terms.lane_bit(mask.bits, Half::Both),
                    defined: terms.view_defined(lanes, defined),
                }
            }
            Source::LaneId => Value::defined(Term::LANE),
            Source::Frame { anchor, offset } => {
                let base = anchor_address(terms, anchor);
                Value::defined(terms.with_const(BinaryOp::Add, base, offset as u64))
            }
            Source::Symbol { symbol, width } => {
                Value::defined(terms.var(Var::Symbol(symbol), width, false))
            }
        }
    }

    fn is_vector(&self, loc: Loc) -> bool {
        self.setting.is_vector(self.side, loc)
    }

    fn write_piece(&mut self, unit: u32, value: Value, lanes: Term) {
        let (loc, terms) = (Loc(unit / 2), &mut self.goals.terms);
        let is_dword = terms.width(value.bits) == 32;
        if is_dword && unit % 2 == 1 {
            let (low, high) = (terms.slice(value, 0, 16), terms.slice(value, 16, 16));
            self.write_piece(unit, low, lanes);
            return self.write_piece(unit + 1, high, lanes);
        }
        let written = match is_dword {
            true if loc == self.setting.pair.input.locations.scc().loc() => {
                lowest_bit(terms, value)
            }
            true if lanes == Term::TRUE => value,
            true => {
                let old = self.setting.value(terms, &self.state, loc);
                terms.write_lanes(lanes, value, old)
            }
            false => {
                let old = self.setting.value(terms, &self.state, loc);
                let mut units = [terms.slice(old, 0, 16), terms.slice(old, 16, 16)];
                let half = &mut units[unit as usize % 2];
                *half = terms.write_lanes(lanes, value, *half);
                terms.splice(units[1], units[0])
            }
        };
        if self.setting.follows_copies && self.side == Side::Output {
            self.trace.produced.push(written);
        }
        self.state.set(loc, written);
    }

    pub(super) fn write_units(&mut self, first: u32, dwords: &[Value], lanes: Term) {
        for (index, &dword) in dwords.iter().enumerate() {
            self.write_piece(first + 2 * index as u32, dword, lanes);
        }
    }

    pub(super) fn write(&mut self, place: Place, dwords: &[Value], lanes: Term) {
        if self.is_vector(place.loc()) {
            return self.write_units(place.first_unit(), dwords, lanes);
        }
        let terms = &self.goals.terms;
        if dwords
            .iter()
            .any(|dword| terms.is_varying(dword.bits) || terms.is_varying(dword.defined))
        {
            self.trace.unsupported.get_or_insert((
                self.origin,
                "a scalar register is given a value for each lane",
            ));
            return;
        }
        self.write_units(place.first_unit(), dwords, Term::TRUE);
        if place.overlaps(self.setting.pair.input.locations.exec()) {
            self.exec_written();
        }
    }

    fn exec_written(&mut self) {
        let exec = self.exec();
        let defined = self.terms().wholly(exec.defined);
        self.rely_on(defined, "EXEC is defined");
        let terms = self.terms();
        let mask = terms.canonical_mask(exec.bits);
        let bit = terms.lane_bit(mask, Half::Both);
        self.active = terms.canonical(bit);
        let dwords = self.split(Value::defined(mask));
        self.write_units(
            self.setting.pair.input.locations.exec().first_unit(),
            &dwords,
            Term::TRUE,
        );
    }

    /// The input's run owes nothing unless `fact` holds. The output must show that it does.
    pub(super) fn rely_on(&mut self, fact: Term, what: &'static str) {
        match self.side {
            _ if fact == Term::TRUE => {}
            Side::Input => self.trace.assumed = self.goals.terms.and(self.trace.assumed, fact),
            Side::Output => self.trace.demands.push(Demand {
                before_event: self.trace.events.len(),
                origin: self.origin,
                fact,
                what,
            }),
        }
    }

    /// What loads here depend on besides their operands.
    pub(super) fn memory(&mut self) -> Term {
        self.goals.terms.var(
            Var::Memory {
                block: self.block,
                effects: self.effects,
            },
            64,
            false,
        )
    }

    pub(super) fn step(&mut self, step: &Step) {
        match step {
            &Step::Move { to, from, lanes } => {
                let lanes = self.lanes(lanes);
                let dwords = self.read_dwords(from, lanes);
                self.write(to, &dwords, lanes);
            }
            Step::Compute(compute) => self.compute(compute),
            &Step::ReadLane { to, from, lane } => {
                let lane = self.lane_number(lane);
                let value = self.read(from, Term::TRUE);
                let terms = self.terms();
                let value = terms.read_lane(value, lane.bits);
                let defined = terms.meet(value.defined, lane.defined, terms.width(value.bits));
                self.write(to, &[Value { defined, ..value }], Term::TRUE);
            }
            &Step::WriteLane { to, from, lane } => {
                let lane = self.lane_number(Some(lane));
                let (new, old) = (
                    self.read(from, Term::TRUE),
                    self.read(Source::Reg(to), Term::TRUE),
                );
                let terms = self.terms();
                let value = terms.write_lane(lane.bits, new, old);
                let defined = terms.meet(value.defined, lane.defined, 32);
                self.write(to, &[Value { defined, ..value }], Term::TRUE);
            }
            Step::Load {
                to,
                lanes,
                symbol,
                args,
                ..
            } => {
                let lanes = self.lanes(*lanes);
                let args: Dwords = args.iter().map(|&arg| self.read(arg, lanes)).collect();
                let dwords = self.load(*symbol, &args, to.units());
                self.write(*to, &dwords, lanes);
            }
            Step::Scratch(scratch) => self.scratch(scratch),
            Step::Event(event) => self.event(event),
            Step::Forget(locs) => locs
                .iter()
                .for_each(|loc| self.write_piece(2 * loc.0, Value::UNDEFINED, self.active)),
            Step::Reset(locs) => locs
                .iter()
                .for_each(|&loc| self.state.set(loc, Value::UNDEFINED)),
            &Step::Assume(a, b) => {
                let (a, b) = (self.read(a, Term::TRUE).bits, self.read(b, Term::TRUE).bits);
                let terms = self.terms();
                let mut equal = terms.eq(a, b);
                if terms.width(a) == terms.wave() {
                    let (a, b) = (terms.lane_bit(a, Half::Both), terms.lane_bit(b, Half::Both));
                    let agree = terms.eq(a, b);
                    let agree = terms.for_all(agree);
                    equal = terms.and(equal, agree);
                }
                self.rely_on(equal, "the contract's assumption holds");
            }
        }
    }

    fn lane_number(&mut self, lane: Option<Source>) -> Value {
        let Some(lane) = lane else {
            let exec = self.exec().bits;
            return Value::defined(self.terms().first_lane(exec));
        };
        let lane = self.read(lane, Term::TRUE);
        let terms = self.terms();
        if terms.is_varying(lane.bits) {
            self.trace
                .unsupported
                .get_or_insert((self.origin, "a lane number differs between lanes"));
            return Value::UNDEFINED;
        }
        let number = terms.zero_extend(lane.bits, 32);
        Value {
            bits: terms.with_const(BinaryOp::And, number, u64::from(terms.wave() - 1)),
            defined: terms.wholly(lane.defined),
        }
    }

    /// What a load delivers: a function of its operands and of the memory.
    pub(super) fn load(&mut self, symbol: Symbol, args: &[Value], units: u16) -> Dwords {
        let (mut bits, defined) = self.strict_arguments(args, 0);
        bits.push(self.memory());
        let terms = self.terms();
        let request = terms.opaque(symbol, &bits, 64);
        let dword = |offset: u16| {
            let width = 16 * (units - offset).min(2) as Width;
            Value {
                bits: terms.opaque(Symbol(offset.into()), &[request], width),
                defined,
            }
        };
        (0..units).step_by(2).map(dword).collect()
    }

    pub(super) fn observe(&mut self, kind: EventKind, symbol: Symbol, reads: Vec<Read>) {
        self.effects += u32::from(kind != EventKind::CrossLane);
        self.trace.events.push(Observation {
            origin: self.origin,
            kind,
            symbol,
            reads,
            assumed: self.trace.assumed,
        });
    }

    fn event(&mut self, event: &Event) {
        let mut reads = Vec::with_capacity(event.reads.len());
        for read in &event.reads {
            let is_scalar = read.source.is_uniform(|loc| self.is_vector(loc));
            let lanes = if is_scalar && self.side == Side::Output {
                Term::TRUE
            } else {
                self.lanes(read.lanes)
            };
            let dwords = self.read_dwords(read.source, lanes);
            reads.push(Read {
                role: read.role,
                source: Some(read.source),
                lanes,
                is_scalar,
                dwords,
            });
        }
        let number = self.trace.events.len() as u32;
        self.observe(event.kind, event.symbol, reads);
        let masks: SmallVec<[Term; 2]> = event
            .results
            .iter()
            .map(|&(_, lanes)| self.lanes(lanes))
            .collect();
        for (position, (&(place, _), lanes)) in event.results.iter().zip(masks).enumerate() {
            let (block, varying) = (self.block, self.is_vector(place.loc()));
            let fresh = |(index, piece): (usize, Place)| {
                let var = Var::Result {
                    block,
                    event: number,
                    dword: (position << 8 | index) as u32,
                };
                Value::defined(
                    self.goals
                        .terms
                        .var(var, 16 * piece.units() as Width, varying),
                )
            };
            let dwords: Dwords = place.dwords().enumerate().map(fresh).collect();
            self.write(place, &dwords, lanes);
        }
    }

    /// Records whether the branch goes to the earlier of its two targets.
    fn branch(&mut self, condition: Source, nonzero_is_earlier: bool) {
        let condition = self.read(condition, Term::TRUE);
        let terms = self.terms();
        let is_zero = terms.with_const(BinaryOp::Eq, condition.bits, 0);
        let earlier = if nonzero_is_earlier {
            terms.not(is_zero)
        } else {
            is_zero
        };
        let defined = terms.wholly(condition.defined);
        if terms.is_varying(earlier) {
            self.trace
                .unsupported
                .get_or_insert((self.origin, "a branch goes by a value for each lane"));
        }
        self.trace.decision = Some((
            self.origin,
            Value {
                bits: earlier,
                defined,
            },
        ));
    }
}
