//! Runs both programs from one state, observation by observation, until they differ.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Side;
use super::log::Log;
use super::machine::{Machine, Reading, Seen, Stop};
use super::state::WaveState;
use super::value::{Dword, Word};
use crate::program::{Access, EventKind, Origin, Pair, Role, Source, Step};
use crate::search::Product;
use crate::semantics::Symbol;

pub(super) enum Outcome {
    Same,
    /// The input left the contract before any difference.
    NotCovered,
    OutOfFuel,
    /// The programs part ways, but only in something whose meaning is unknown.
    Inconclusive(&'static str),
    Differs(Box<Difference>),
}

pub(super) struct Difference {
    pub(super) origins: [Origin; 2],
    /// The input's EXEC.
    pub(super) exec: u64,
    pub(super) subject: Subject,
}

pub(super) enum Subject {
    Value(WrongValue),
    /// The output's condition is undefined, or leads elsewhere.
    Branch(WrongValue),
    /// One does something that the other does not do at this point.
    Order,
}

pub(super) struct WrongValue {
    pub(super) role: Option<Role>,
    /// What each side read, and which dword of it.
    pub(super) sources: [Option<Source>; 2],
    pub(super) dword: u16,
    /// `None` for a scalar.
    pub(super) lanes: Option<u64>,
    pub(super) expected: Dword,
    pub(super) actual: Dword,
}

impl WrongValue {
    fn scalar(source: Source, expected: Word, actual: Word) -> Self {
        let (expected, actual) = (Dword::Uniform(expected), Dword::Uniform(actual));
        Self {
            role: None,
            sources: [None, Some(source)],
            dword: 0,
            lanes: None,
            expected,
            actual,
        }
    }
}

/// Both programs, part of the way through their runs.
pub(super) struct Lockstep<'a> {
    pub(super) input: Machine<'a>,
    pub(super) output: Machine<'a>,
    /// Without it, branches do not correspond and only events are compared.
    product: Option<&'a Product>,
    /// What the input has done ahead of the output, which may have moved a store up.
    ahead: VecDeque<Done>,
}

/// A stop of the input, with its instruction and EXEC.
struct Done(Stop, Origin, u64);

/// The most stores that one is looked for among.
const REACH: usize = 256;

fn crosses_lanes(stop: &Stop) -> bool {
    matches!(stop, Stop::Event(seen) if seen.kind == EventKind::CrossLane)
}

fn may_move(stop: &Stop) -> bool {
    matches!(stop, Stop::Event(seen) if matches!(seen.kind, EventKind::Store | EventKind::CrossLane))
}

impl<'a> Lockstep<'a> {
    /// The input may take `fuel` steps.
    pub(super) fn new(
        pair: &'a Pair,
        product: Option<&'a Product>,
        state: &'a WaveState,
        fuel: u64,
        with_log: bool,
    ) -> Self {
        let machine =
            |side, fuel| Machine::new(pair, side, state, fuel, with_log.then(Log::default));
        // Spill code takes many steps for one of the input's.
        Self {
            product,
            ahead: VecDeque::new(),
            input: machine(Side::Input, fuel),
            output: machine(Side::Output, fuel.saturating_mul(64)),
        }
    }

    pub(super) fn run(&mut self) -> Outcome {
        loop {
            let first = self
                .ahead
                .pop_front()
                .unwrap_or_else(|| self.advance_input());
            match first.0 {
                Stop::OutOfFuel => return Outcome::OutOfFuel,
                Stop::Uncovered(_) | Stop::Broken { .. } => return Outcome::NotCovered,
                Stop::Branch { value, .. } if value.undefined != 0 => return Outcome::NotCovered,
                _ => {}
            }
            if matches!(first.0, Stop::Branch { .. }) && self.product.is_none() {
                continue;
            }
            let mut actual = self.output.advance();
            while self.product.is_none()
                && matches!(actual, Stop::Branch { value, .. } if value.undefined == 0)
            {
                actual = self.output.advance();
            }
            let Done(expected, origin, exec) = self.partner(first, &actual);
            let subject = match (expected, actual) {
                (_, Stop::OutOfFuel) => return Outcome::OutOfFuel,
                (_, Stop::Uncovered(_)) => return Outcome::NotCovered,
                (Stop::End, Stop::End) => return Outcome::Same,
                (
                    ours,
                    Stop::Broken {
                        place,
                        expected,
                        actual,
                    },
                ) if !crosses_lanes(&ours) => {
                    let expected = expected.unwrap_or(Word::defined(self.input.exec as u32));
                    Subject::Value(WrongValue::scalar(Source::Reg(place), expected, actual))
                }
                (
                    Stop::Branch {
                        condition: our_condition,
                        value: ours,
                        target,
                    },
                    Stop::Branch {
                        condition,
                        value: theirs,
                        target: taken,
                    },
                ) => {
                    if theirs.undefined == 0
                        && self
                            .product
                            .is_some_and(|product| product.has_cut_at([target, taken]))
                    {
                        continue;
                    }
                    let low = if (ours.bits ^ theirs.bits | theirs.undefined) as u32 == 0 {
                        32
                    } else {
                        0
                    };
                    let wrong = WrongValue::scalar(condition, ours.word(low), theirs.word(low));
                    Subject::Branch(WrongValue {
                        dword: u16::from(low / 32),
                        sources: [Some(our_condition), Some(condition)],
                        ..wrong
                    })
                }
                (Stop::Event(ours), Stop::Event(theirs))
                    if (ours.kind, ours.symbol) == (theirs.kind, theirs.symbol) =>
                {
                    match self.first_wrong_value(&ours, &theirs) {
                        Ok(None) => continue,
                        Ok(Some(WrongValue {
                            lanes: Some(lanes), ..
                        })) if lanes & exec == 0
                            && (ours.kind == EventKind::CrossLane
                                || lanes & whole_quads(exec) == 0
                                    && ours.kind == EventKind::Effect) =>
                        {
                            return Outcome::Inconclusive(
                                "an operation across lanes may not read the inactive ones",
                            );
                        }
                        Ok(Some(wrong)) => Subject::Value(wrong),
                        Err(doubt) => return Outcome::Inconclusive(doubt),
                    }
                }
                (ours, theirs) => match doubt_about_order(self.input.pair, [&ours, &theirs]) {
                    Some(doubt) => return Outcome::Inconclusive(doubt),
                    None => Subject::Order,
                },
            };
            let origins = [origin, self.output.origin];
            return Outcome::Differs(Box::new(Difference {
                origins,
                exec,
                subject,
            }));
        }
    }

    fn advance_input(&mut self) -> Done {
        Done(self.input.advance(), self.input.origin, self.input.exec)
    }

    /// The input's event that goes with the output's: `first`, or a later one that does the same and overlaps none between.
    fn partner(&mut self, first: Done, theirs: &Stop) -> Done {
        let Stop::Event(theirs) = theirs else {
            return first;
        };
        let is_same = |Done(ours, ..): &Done| {
            let starts = |seen: &Seen| seen.touched.as_ref().map(|touched| touched.starts.clone());
            matches!(ours, Stop::Event(ours) if ours.symbol == theirs.symbol && starts(ours) == starts(theirs))
        };
        if is_same(&first) || !may_move(&first.0) {
            return first;
        }
        let bytes: FxHashSet<_> = theirs
            .touched
            .iter()
            .flat_map(|touched| touched.bytes())
            .map(|(_, byte)| byte)
            .collect();
        let may_pass = |Done(ours, ..): &Done| match ours {
            Stop::Event(Seen {
                kind: EventKind::CrossLane,
                ..
            }) => true,
            Stop::Event(Seen {
                kind: EventKind::Store,
                touched,
                ..
            }) => {
                theirs.kind != EventKind::Effect
                    && touched
                        .iter()
                        .flat_map(|touched| touched.bytes())
                        .all(|(_, byte)| !bytes.contains(&byte))
            }
            _ => false,
        };
        self.ahead.push_front(first);
        for position in 1..REACH {
            if !may_pass(&self.ahead[position - 1]) {
                break;
            }
            if position == self.ahead.len() {
                let next = self.advance_input();
                self.ahead.push_back(next);
            }
            if is_same(&self.ahead[position]) {
                return self.ahead.remove(position).expect("it is there");
            }
        }
        self.ahead.pop_front().expect("it was put back")
    }

    fn first_wrong_value(
        &mut self,
        ours: &Seen,
        theirs: &Seen,
    ) -> Result<Option<WrongValue>, &'static str> {
        // A wrong EXEC makes every vector wrong too, so it goes first.
        let readings = |of_exec| {
            ours.readings
                .iter()
                .enumerate()
                .filter(move |(_, ours)| (ours.role == Role::Exec) == of_exec)
        };
        for (position, ours) in readings(true).chain(readings(false)) {
            let same_role = |theirs: &&Reading| theirs.role == ours.role;
            let theirs = theirs
                .readings
                .get(position)
                .filter(same_role)
                .or_else(|| theirs.readings.iter().find(same_role));
            if let Some(wrong) = self.wrong_value(ours, theirs)? {
                return Ok(Some(wrong));
            }
        }
        Ok(None)
    }

    fn wrong_value(
        &mut self,
        ours: &Reading,
        theirs: Option<&Reading>,
    ) -> Result<Option<WrongValue>, &'static str> {
        let entry = |reading: &Reading| match reading.source {
            Some(Source::Reg(place) | Source::Entry(place)) if reading.dwords.is_none() => {
                Some(place)
            }
            _ => None,
        };
        if entry(ours).is_some() && entry(ours) == theirs.and_then(entry) {
            return Ok(None);
        }
        let expected = self.input.dwords(ours);
        let actual = theirs.map(|theirs| self.output.dwords(theirs));
        if matches!(ours.role, Role::Operand(_) | Role::Address)
            && actual
                .as_ref()
                .is_none_or(|actual| actual.len() != expected.len())
        {
            return Err("the pass changed the operands of an instruction whose meaning is unknown");
        }
        let lanes = ours.lanes.or(theirs.and_then(|theirs| theirs.lanes));
        Ok(expected.into_iter().zip(0..).find_map(|(expected, dword)| {
            let actual = actual
                .as_ref()
                .and_then(|actual| actual.get(usize::from(dword)))
                .unwrap_or(&Dword::UNDEFINED);
            let wrong = expected.missed_by(actual, lanes.unwrap_or(1));
            (wrong != 0).then(|| WrongValue {
                role: Some(ours.role),
                sources: [ours.source, theirs.and_then(|theirs| theirs.source)],
                dword,
                lanes: lanes.map(|_| wrong),
                expected,
                actual: actual.clone(),
            })
        }))
    }
}

/// The lanes of the quads that have one in `exec`.
fn whole_quads(exec: u64) -> u64 {
    ((exec | exec >> 1 | exec >> 2 | exec >> 3) & 0x1111_1111_1111_1111) * 0xf
}

/// Why two observations that do not pair off need not show a fault.
fn doubt_about_order(pair: &Pair, stops: [&Stop; 2]) -> Option<&'static str> {
    if stops.into_iter().any(crosses_lanes) {
        return Some("the pass changed, moved or removed an operation across lanes");
    }
    let mut surplus = FxHashMap::<Symbol, i64>::default();
    let mut scratch = 0;
    for (program, sign) in [(&pair.input, -1), (&pair.output, 1)] {
        for (_, step) in program.blocks.iter().flat_map(|block| &block.steps) {
            match step {
                Step::Event(event) => *surplus.entry(event.symbol).or_default() += sign,
                Step::Transfer(store) if matches!(store.access, Access::Store(_)) => {
                    *surplus
                        .entry(store.mode.with(store.policy.0).with(store.bytes.into()))
                        .or_default() += sign
                }
                Step::Scratch(_) => scratch += sign,
                _ => {}
            }
        }
    }
    let (gained, lost) = (
        surplus.values().any(|&count| count > 0),
        surplus.values().any(|&count| count < 0),
    );
    (gained || lost && scratch > 0)
        .then_some("the pass changed an instruction whose meaning is unknown")
}
