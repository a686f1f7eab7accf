//! A difference, as a report shows it.

use std::fmt;

use laneproof_mir::{Function, InstrRef, PhysReg};

use super::blame::{self, Blame, Site};
use super::cause::{self, Need, Runs};
use super::compare::{Difference, Lockstep, Subject, WrongValue};
use super::log::Cell;
use super::state::WaveState;
use super::value::{Dword, Word, each_lane};
use crate::program::{Loc, Locations, Meaning, Origin, Place, Role, Source};
use crate::semantics::Format;

/// A state from which the interpreter saw the output differ from the input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// What kind of thing differs.
    pub discrepancy: Discrepancy,
    /// The input's instruction that observes it. `None` at the end of a function without a terminator.
    pub observed_before: Option<InstrRef>,
    /// The output's instruction that observes it.
    pub observed_after: Option<InstrRef>,
    /// The opcode of that instruction, or "the end of the function".
    pub site: String,
    /// What differs: a register of the output such as `$vgpr1` or `%7.sub1`, or words such as "the address".
    pub register: String,
    /// The [`TraceStep::epoch`](crate::TraceStep::epoch) of the steps that lead up to it.
    #[doc(hidden)]
    pub epoch: u32,
    /// 32 or 64.
    pub wave_size: u32,
    /// The input's EXEC where the difference is observed.
    pub exec: u64,
    /// The lowest wrong lane. For a scalar, which all lanes see alike, the lowest active one.
    pub lane: u32,
    /// The wrong lanes of a vector, and `None` for a scalar.
    pub wrong_lanes: Option<u64>,
    /// The input's value in each lane. It is empty for [`Discrepancy::Order`].
    pub expected: Vec<Word>,
    /// The output's value in each lane.
    pub actual: Vec<Word>,
    /// How to read the value as a float, if float arithmetic made it.
    pub float_format: Option<FloatFormat>,
    /// Whether the wrong value passed through an opcode without a model, whose results are made up.
    pub involves_opaque: bool,
    /// The output's instruction that last wrote the wrong value.
    pub last_writer: Option<InstrRef>,
    /// The output's instruction that destroyed the value: the earliest that it depends on and that
    /// the input does not mirror. This is a heuristic.
    pub culprit: Option<InstrRef>,
    /// How the value was lost, if that can be told: "the spill of %7 runs before EXEC is restored in bb.2".
    pub cause: Option<String>,
    /// The input's instruction that made the value which the output lacks.
    #[doc(hidden)]
    pub maker: Option<InstrRef>,
    /// The register that the culprit left undefined, if that is how the value was lost.
    #[doc(hidden)]
    pub lost: Option<PhysReg>,
    /// The registers whose entry values matter. The others that the functions read are 0.
    pub initial: Vec<InitialValue>,
    /// The whole state, for a replay.
    pub state: WaveState,
}

/// The kinds of difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Discrepancy {
    /// An observed value is wrong or undefined.
    Value,
    /// A branch goes the other way, or its condition is undefined.
    Branch,
    /// A store or another side effect is missing, added or out of order.
    Order,
}

/// A register's value on entry.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InitialValue {
    /// Such as `$vgpr0`.
    pub register: String,
    /// The lane that is meant, for a vector.
    pub lane: Option<u32>,
    /// The value.
    pub value: u64,
}

impl fmt::Display for InitialValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lane {
            Some(lane) => write!(f, "{}[{lane}] = {:#x}", self.register, self.value),
            None => write!(f, "{} = {:#x}", self.register, self.value),
        }
    }
}

/// How a 32-bit word holds floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatFormat {
    /// Half precision, in the low half and perhaps the high.
    F16,
    /// bfloat16, in the low half and perhaps the high.
    Bf16,
    /// Single precision.
    F32,
    /// One half of a double.
    F64,
}

impl FloatFormat {
    /// The number in the word's low bits, unless they are undefined or only half of a double.
    pub fn read(self, word: Word) -> Option<f64> {
        let format = match self {
            Self::F16 => Format::F16,
            Self::Bf16 => Format::BF16,
            Self::F32 => Format::F32,
            Self::F64 => return None,
        };
        let bits = crate::semantics::ones(format.width());
        (u64::from(word.undefined) & bits == 0).then(|| format.to_f64(u64::from(word.bits) & bits))
    }
}

fn float_format(format: Format) -> FloatFormat {
    match format {
        Format::F16 => FloatFormat::F16,
        Format::BF16 => FloatFormat::Bf16,
        Format::F32 => FloatFormat::F32,
        Format::F64 => FloatFormat::F64,
    }
}

impl Counterexample {
    /// Whether a vector is wrong only in lanes that are off.
    #[doc(hidden)]
    pub fn is_in_inactive_lanes(&self) -> bool {
        self.wrong_lanes.is_some_and(|lanes| lanes & self.exec == 0)
    }

    /// The input's and the output's value in [`Counterexample::lane`].
    pub fn values(&self) -> Option<(Word, Word)> {
        Some((
            *self.expected.get(self.lane as usize)?,
            *self.actual.get(self.lane as usize)?,
        ))
    }

    /// `runs` have logs, and have stopped at `difference`. `matter` are the registers to list.
    pub(super) fn new(
        runs: &Lockstep<'_>,
        difference: &Difference,
        functions: [&Function; 2],
        matter: &[Loc],
    ) -> Self {
        let (state, registers) = (runs.input.state, &runs.input.registers);
        let wave_size = registers.locations.wave_size();
        let (discrepancy, wrong) = match &difference.subject {
            Subject::Value(wrong) => (Discrepancy::Value, Some(wrong)),
            Subject::Branch(wrong) => (Discrepancy::Branch, Some(wrong)),
            Subject::Order => (Discrepancy::Order, None),
        };
        let wrong_lanes = wrong.and_then(|wrong| wrong.lanes);
        let lane = each_lane(wrong_lanes.unwrap_or(difference.exec))
            .next()
            .unwrap_or(0);
        let by_lane = |value: &Dword| {
            (0..wave_size as usize)
                .map(|lane| value.lane(lane))
                .collect()
        };
        let blame = wrong
            .and_then(|wrong| blame_for(runs, wrong, lane))
            .unwrap_or_default();
        let logs = runs.input.registers.log.as_ref();
        let logs = logs.zip(runs.output.registers.log.as_ref());
        let cause = logs.and_then(|logs| {
            let runs = Runs {
                logs: logs.into(),
                locations: [registers.locations, runs.output.registers.locations],
                output: functions[1],
            };
            runs.cause(&blame.needs, blame.lost.is_some())
        });
        let (cause, maker) = cause.unzip();
        let (culprit, cause) = cause.unzip();
        let [observed_before, observed_after] = difference.origins;
        let exec = InitialValue {
            register: functions[0].subtarget.exec().to_string(),
            lane: None,
            value: state.exec(wave_size),
        };
        let initial = matter.iter().map(|&loc| InitialValue {
            register: registers.locations.name(loc.into()),
            lane: registers.locations.is_vector(loc).then_some(lane as u32),
            value: registers.entry(loc).lane(lane).bits.into(),
        });
        Self {
            discrepancy,
            observed_before,
            observed_after,
            site: site(functions[1], observed_after),
            register: wrong.map_or_else(
                || site(functions[0], observed_before),
                |wrong| name(runs, wrong),
            ),
            epoch: runs.output.epoch.saturating_sub(1),
            wave_size,
            exec: difference.exec,
            lane: lane as u32,
            wrong_lanes,
            expected: wrong.map_or(Vec::new(), |wrong| by_lane(&wrong.expected)),
            actual: wrong.map_or(Vec::new(), |wrong| by_lane(&wrong.actual)),
            float_format: blame.format.map(float_format),
            involves_opaque: blame.through_opaque,
            last_writer: blame.last_writer,
            culprit: culprit.or(blame.culprit).or(observed_after),
            cause,
            maker: maker.unwrap_or_else(|| blame.needs.last()?.maker),
            lost: match blame.lost {
                Some(Cell::Register(loc)) => loc.physical(),
                _ => None,
            },
            initial: std::iter::once(exec).chain(initial).collect(),
            state: state.clone(),
        }
    }
}

pub(super) fn site(function: &Function, at: Origin) -> String {
    at.map_or_else(
        || "the end of the function".to_owned(),
        |at| function[at].opcode.to_string(),
    )
}

fn piece(source: Option<Source>, dword: u16) -> Option<Place> {
    match source? {
        Source::Reg(place) | Source::Entry(place) | Source::Bit(place) => {
            place.dwords().nth(dword.into())
        }
        _ => None,
    }
}

/// What to call a dword that an event reads.
pub(super) fn describe(
    locations: &Locations,
    role: Option<Role>,
    source: Option<Source>,
    dword: u16,
) -> String {
    match (role, piece(source, dword)) {
        (Some(Role::Passed(loc) | Role::Kept(loc) | Role::Inactive(loc)), None) => {
            locations.name(loc.into())
        }
        (Some(Role::Address), place)
            if place.is_none_or(|place| locations.meaning(place.loc()) == Meaning::Temporary) =>
        {
            "the address".to_owned()
        }
        (_, Some(place)) => locations.name(place),
        _ => "an operand".to_owned(),
    }
}

fn name(runs: &Lockstep<'_>, wrong: &WrongValue) -> String {
    let side = usize::from(piece(wrong.sources[1], wrong.dword).is_some());
    let locations = [&runs.input, &runs.output][side].registers.locations;
    describe(locations, wrong.role, wrong.sources[side], wrong.dword)
}

fn blame_for(runs: &Lockstep<'_>, wrong: &WrongValue, lane: usize) -> Option<Blame> {
    let logs = [
        runs.input.registers.log.as_ref()?,
        runs.output.registers.log.as_ref()?,
    ];
    let expected = wrong.expected.lane(lane);
    let bits = expected.missed_by(wrong.actual.lane(lane));
    let read = |side: usize| {
        let place = piece(wrong.sources[side], wrong.dword)?;
        let bits = bits << if place.is_high_half() { 16 } else { 0 };
        // An event's own results come after what it observes.
        let before = logs[side]
            .records
            .len()
            .saturating_sub(wrong.role.is_some().into());
        Some((Cell::Register(place.loc()), bits, before))
    };
    let [right, site] = [0, 1].map(|side| {
        let (cell, bits, before) = read(side)?;
        Site::find(logs[side], cell, bits, lane, before)
    });
    let mut blame = site.map_or_else(Blame::default, |site| {
        blame::blame(logs[0], right, site, expected)
    });
    if let Some(((cell, bits, before), right)) = read(1).zip(right) {
        let observed = Need {
            cell,
            bits,
            lane,
            before,
            expected,
            original: right.cell(),
            maker: right.maker(),
        };
        blame.needs.insert(0, observed);
    }
    Some(blame)
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            register,
            site,
            lane,
            exec,
            ..
        } = self;
        match (self.discrepancy, self.values()) {
            (Discrepancy::Order, _) | (_, None) => {
                write!(
                    f,
                    "the side effects differ: the input reaches {register} where the output reaches {site}, EXEC {exec:#x}"
                )?;
            }
            (discrepancy, Some((expected, actual))) => {
                let effect = if discrepancy == Discrepancy::Branch {
                    ", which branches on it"
                } else {
                    ""
                };
                write!(
                    f,
                    "{register} differs at {site}{effect}: lane {lane}, EXEC {exec:#x}, expected {expected}, got {actual}"
                )?;
            }
        }
        if self.involves_opaque {
            f.write_str(" (through an opcode without a model, whose values are made up)")?;
        }
        if let Some(cause) = &self.cause {
            write!(f, "; {cause}")?;
            if let Some(lanes) = self.wrong_lanes {
                write!(f, ", so {}", cause::lost(lanes))?;
            }
        }
        Ok(())
    }
}
