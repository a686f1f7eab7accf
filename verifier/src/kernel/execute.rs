//! Runs one path of one program on terms.

use smallvec::SmallVec;

use super::holes::Fillings;
use super::memory::Target;
use super::observe::{self, Demand, Observation, Read, Trace};
use super::order::Order;
use super::scratch::Cells;
use super::{CutId, Description, Goals, Half, Node, Side, State, Term, Terms, Value, Var};
use crate::program::{
    Anchor, Event, EventKind, Exit, Label, Lanes, Loc, Origin, Pair, Permute, Place, SCRATCH_LIMIT,
    STACK_ALIGN, Source, Step,
};
use crate::semantics::{BinaryOp, Domain, LaneOp, Symbol, UnaryOp, Width};

/// The dwords of a value of any size. The last may be narrower.
pub(super) type Dwords = SmallVec<[Value; 4]>;

/// What all runs of one pair share.
pub(crate) struct Context<'a> {
    pub(super) pair: &'a Pair,
    pub(super) cells: Cells,
    pub(super) solves_addresses: bool,
}

pub(crate) struct Machine<'a, 'g> {
    pub(super) goals: &'a mut Goals<'g>,
    pub(super) context: &'a Context<'a>,
    pub(super) side: Side,
    pub(super) origin: Origin,
    pub(super) trace: Trace,
    pub(super) fillings: Fillings,
    pub(super) order: Order<'a>,
    cut: CutId,
    state: State,
    /// This lane's bit of EXEC.
    active: Term,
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

impl<'a> Context<'a> {
    pub(super) fn new(pair: &'a Pair, solves_addresses: bool) -> Self {
        Self {
            pair,
            cells: Cells::new(pair),
            solves_addresses,
        }
    }

    /// Private cells follow the program's locations, and are vectors.
    pub(crate) fn is_vector(&self, side: Side, loc: Loc) -> bool {
        let locations = &self.pair.program(side).locations;
        loc.index() >= locations.count() || locations.is_vector(loc)
    }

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
                terms.lowest_bit(Value::defined(dword)).bits
            }
            _ if loc == locations.mode().loc() => terms.constant(32, self.pair.mode.into()),
            _ if exec.overlaps(loc.into()) => {
                let mask = terms.var(Var::EntryExec, terms.wave(), false);
                terms.extract(mask, 32 * (loc.0 - exec.loc().0) as Width, 32)
            }
            _ => terms.var(Var::Entry(loc), 32, reg.is_vector()),
        })
    }

    /// An omitted location is taken at its worst: the input's has some value, and the output's none.
    pub(crate) fn value(&self, terms: &mut Terms, state: &State, loc: Loc) -> Value {
        match (state.written(loc), state.owner) {
            (Some(value), _) => value,
            _ if !state.is_omitted(loc) => self.entry_value(terms, loc),
            (_, Some((Side::Input, cut))) => {
                let bits = terms.var(
                    Var::Omitted { cut, loc },
                    32,
                    self.is_vector(Side::Input, loc),
                );
                let has_high = !self.pair.input.locations.lacks_high_half(loc);
                Value {
                    bits,
                    defined: terms
                        .of_units([Term::TRUE, if has_high { Term::TRUE } else { Term::FALSE }]),
                }
            }
            _ => Value::UNDEFINED,
        }
    }

    pub(crate) fn exec(&self, terms: &mut Terms, state: &State) -> Value {
        let mut exec = None;
        for loc in self.pair.input.locations.exec().locs() {
            let dword = self.value(terms, state, loc);
            exec = Some(exec.map_or(dword, |low| terms.splice(dword, low)));
        }
        exec.expect("EXEC has a dword")
    }
}

impl<'a, 'g> Machine<'a, 'g> {
    pub(crate) fn new(
        goals: &'a mut Goals<'g>,
        context: &'a Context<'a>,
        side: Side,
        cut: CutId,
        start: &Description,
    ) -> Self {
        let mut state = start.states[side].clone();
        state.owner = Some((side, cut));
        let mut machine = Machine {
            order: Order::new(&mut goals.terms, cut, start.memory),
            goals,
            context,
            side,
            origin: None,
            trace: Trace::new(start.facts),
            fillings: Fillings::default(),
            cut,
            state,
            active: Term::TRUE,
        };
        machine.read_exec();
        machine
    }

    /// Runs the blocks, up to the last one's exit.
    pub(super) fn follow(&mut self, path: &[Label]) {
        for (position, label) in path.iter().enumerate() {
            let block = &self.context.pair.program(self.side).blocks[label.index()];
            block
                .steps
                .iter()
                .for_each(|(origin, step)| self.step(*origin, step));
            let Exit::Branch {
                origin, condition, ..
            } = block.exit
            else {
                continue;
            };
            self.origin = origin;
            let nonzero = self.is_nonzero(condition);
            let Some(&next) = path.get(position + 1) else {
                return self.trace.condition = Some((origin, nonzero));
            };
            if let Some(decision) =
                observe::decision(&mut self.goals.terms, &block.exit, nonzero, next)
            {
                self.trace.taken = self.goals.terms.and(self.trace.taken, decision.bits);
                let goes = self.terms().and(decision.bits, decision.defined);
                self.rely_on(goes, "both branch alike");
            }
        }
    }

    pub(super) fn finish(mut self) -> (State, Trace) {
        self.trace.memory = self.order.versions;
        (self.state, self.trace)
    }

    /// The number of events so far.
    pub(crate) fn events(&self) -> usize {
        self.trace.events.len()
    }

    pub(super) fn terms(&mut self) -> &mut Terms {
        &mut self.goals.terms
    }

    pub(crate) fn lanes(&mut self, lanes: Lanes) -> Term {
        match lanes {
            Lanes::Active => self.active,
            Lanes::Inactive => self.goals.terms.not(self.active),
            Lanes::All => Term::TRUE,
        }
    }

    pub(super) fn exec(&mut self) -> Value {
        self.context.exec(&mut self.goals.terms, &self.state)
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
            .context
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
    pub(crate) fn read(&mut self, source: Source, lanes: Term) -> Value {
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
                self.terms().own_bit(mask, lanes)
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

    pub(super) fn is_vector(&self, loc: Loc) -> bool {
        self.context.is_vector(self.side, loc)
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
            true if loc == self.context.pair.input.locations.scc().loc() => terms.lowest_bit(value),
            true if lanes == Term::TRUE => value,
            true => {
                let old = self.context.value(terms, &self.state, loc);
                terms.write_lanes(lanes, value, old)
            }
            false => {
                let old = self.context.value(terms, &self.state, loc);
                let mut units = [terms.slice(old, 0, 16), terms.slice(old, 16, 16)];
                let half = &mut units[unit as usize % 2];
                *half = terms.write_lanes(lanes, value, *half);
                terms.splice(units[1], units[0])
            }
        };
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
        if place.overlaps(self.context.pair.input.locations.exec()) {
            let mask = Value::defined(self.read_exec());
            let (exec, dwords) = (self.context.pair.input.locations.exec(), self.split(mask));
            self.write_units(exec.first_unit(), &dwords, Term::TRUE);
        }
    }

    /// Gives EXEC as the oldest mask with its lanes, so that it is one term whenever it returns to them.
    fn read_exec(&mut self) -> Term {
        let exec = self.exec();
        let defined = self.terms().wholly(exec.defined);
        self.rely_on(defined, "EXEC is defined");
        let terms = self.terms();
        let mask = terms.canonical_mask(exec.bits);
        let bit = terms.lane_bit(mask, Half::Both);
        self.active = terms.canonical(bit);
        mask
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

    pub(crate) fn step(&mut self, origin: Origin, step: &Step) {
        self.origin = origin;
        match step {
            &Step::Move { to, from, lanes } => {
                let lanes = self.lanes(lanes);
                let dwords = self.read_dwords(from, lanes);
                self.write(to, &dwords, lanes);
            }
            Step::Compute(compute) => self.compute(compute),
            &Step::ReadLane { to, from, lane } => {
                let lane = self.lane_number(lane);
                let is_active = self.is_active(lane.bits);
                let value = self.read(from, if is_active { self.active } else { Term::TRUE });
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
                let is_active = lane.defined == Term::TRUE && self.is_active(lane.bits);
                self.write(
                    to,
                    &[Value { defined, ..value }],
                    if is_active { self.active } else { Term::TRUE },
                );
            }
            Step::Load {
                to,
                lanes,
                symbol,
                args,
                footprint,
            } => {
                let lanes = if self.is_vector(to.loc()) {
                    self.lanes(*lanes)
                } else {
                    Term::TRUE
                };
                let args: Dwords = args.iter().map(|&arg| self.read(arg, lanes)).collect();
                let target = Target {
                    footprint: *footprint,
                    range: None,
                };
                let dwords = self.load(*symbol, target, &args, lanes, to.units());
                self.write(*to, &dwords, lanes);
            }
            Step::Permute(permute) => self.permute(permute),
            Step::Transfer(transfer) => self.transfer(transfer),
            Step::Scratch(scratch) => self.scratch(scratch),
            Step::Uniform(_) => {}
            Step::Event(event) => self.event(event),
            Step::Forget(locs, lanes) => {
                let lanes = self.lanes(*lanes);
                locs.iter()
                    .for_each(|&loc| self.write(loc.into(), &[Value::UNDEFINED], lanes));
            }
            &Step::Deny(to) => {
                let dwords = self.read_dwords(Source::Undef { units: to.units() }, Term::TRUE);
                self.write(to, &dwords, self.active);
            }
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

    fn permute(&mut self, permute: &Permute) {
        let lanes = self.lanes(permute.lanes);
        let (value, terms) = (self.read(permute.from, lanes), self.terms());
        let mut lanes_where = |holds: &dyn Fn(u8) -> bool| {
            let chosen = (0..64).filter(|&lane| permute.sources[lane].is_some_and(holds));
            terms.in_lanes(chosen.fold(0, |mask, lane| mask | 1 << lane))
        };
        let has_source = lanes_where(&|_| true);
        let bits = [0, 1, 2, 3, 4, 5].map(|bit| lanes_where(&|source| source >> bit & 1 == 1));
        let number = bits.into_iter().reduce(|low, high| terms.concat(high, low));
        let number = terms.zero_extend(number.expect("a lane's number has bits"), 32);
        let (value, is_on) = (terms.read_lane(value, number), terms.at(lanes, number));
        let is_read = terms.and(has_source, is_on);
        let value = Value {
            bits: terms.select(is_read, value.bits, Term::ZERO),
            defined: terms.choose_defined(is_read, value.defined, Term::TRUE, 32),
        };
        self.write(permute.to, &[value], lanes);
    }

    /// Whether a lane's number is the lowest set bit of a mask that is within EXEC and not zero.
    fn is_active(&mut self, lane: Term) -> bool {
        let terms = &mut self.goals.terms;
        let mut inner = std::iter::successors(Some(lane), |&term| match terms.node(term) {
            Node::Select(_, a, b) => Some(if terms.as_const(a).is_some() { b } else { a }),
            node => node
                .args()
                .into_iter()
                .find(|&arg| terms.as_const(arg).is_none()),
        });
        let scanned = inner
            .by_ref()
            .take(6)
            .find_map(|term| match terms.node(term) {
                Node::Unary(UnaryOp::Reverse, mask) if terms.width(mask) == terms.wave() => {
                    Some(mask)
                }
                _ => None,
            });
        let mask = match (terms.node(lane), scanned) {
            (Node::FirstLane(mask), _) => mask,
            (_, Some(mask)) => {
                let lowest = LaneOp::find_lowest().eval(terms, &[mask])[0];
                if terms.with_const(BinaryOp::And, lowest, u64::from(terms.wave() - 1)) != lane {
                    return false;
                }
                mask
            }
            _ => return false,
        };
        let bit = terms.lane_bit(mask, Half::Both);
        let some = terms.any_lane(bit);
        terms.implies(bit, self.active) && self.goals.follows(self.trace.assumed, some)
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

    /// Gives the number that names the event's results.
    pub(super) fn observe(
        &mut self,
        kind: EventKind,
        symbol: Symbol,
        reads: Vec<Read>,
        target: Option<Target>,
    ) -> u32 {
        let (terms, position) = (&mut self.goals.terms, self.trace.events.len());
        let mut event = Observation {
            origin: self.origin,
            kind,
            symbol,
            reads,
            target,
            assumed: self.trace.assumed,
            key: Term::NONE,
            partner: None,
            ranks: Default::default(),
        };
        event.key = event.digest(terms, self.active);
        self.order.place(terms, &mut event, position);
        let number = event
            .partner
            .map_or(u32::MAX - position as u32, |partner| partner as u32);
        self.trace.events.push(event);
        number
    }

    fn event(&mut self, event: &Event) {
        if event.footprint.is_some() && self.active == Term::FALSE {
            return;
        }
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
        let target = (event.footprint).map(|footprint| Target {
            footprint,
            range: None,
        });
        let number = self.observe(event.kind, event.symbol, reads, target);
        let masks: SmallVec<[Term; 2]> = event
            .results
            .iter()
            .map(|&(_, lanes)| self.lanes(lanes))
            .collect();
        for (position, (&(place, _), lanes)) in event.results.iter().zip(masks).enumerate() {
            let (cut, varying) = (self.cut, self.is_vector(place.loc()));
            let fresh = |(index, piece): (usize, Place)| {
                let var = Var::Result {
                    cut,
                    event: number,
                    dword: event.result_name(position, index),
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

    fn is_nonzero(&mut self, condition: Source) -> Value {
        let condition = self.read(condition, Term::TRUE);
        let terms = self.terms();
        // SCC after logic on masks says what a branch on the mask would.
        let tested = terms.negated(condition.bits).unwrap_or(condition.bits);
        let (mask, is_inverted) = match terms.node(tested) {
            Node::Binary(BinaryOp::Eq, mask, zero)
                if terms.as_const(zero) == Some(0)
                    && matches!(terms.node(mask), Node::Binary(BinaryOp::And, _, b) if terms.as_const(b).is_none()) =>
            {
                (mask, tested == condition.bits)
            }
            _ => (condition.bits, false),
        };
        let bits = if terms.width(mask) == terms.wave() && !terms.is_varying(mask) {
            let bit = terms.lane_bit(mask, Half::Both);
            let some = terms.any_lane(bit);
            if is_inverted { terms.not(some) } else { some }
        } else {
            let is_zero = terms.with_const(BinaryOp::Eq, condition.bits, 0);
            terms.not(is_zero)
        };
        let nonzero = Value {
            bits,
            defined: terms.wholly(condition.defined),
        };
        if !terms.is_uniform(nonzero) {
            self.trace
                .unsupported
                .get_or_insert((self.origin, "a branch goes by a value for each lane"));
        }
        nonzero
    }
}
