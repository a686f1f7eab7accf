//! A counterexample's two runs, as the data that `stepper.js` draws.

use std::collections::{BTreeMap, BTreeSet};

use laneproof_driver::check::Outcome;
use laneproof_mir::InstrRef;
use laneproof_verifier::{RegisterValue, Run, TraceStep, Word};
use serde::Serialize;

use crate::report::evidence::{Evidence, Listing};
use crate::report::path;

/// The steps kept before the difference. Those before them are folded into the initial registers.
const MOST_STEPS: usize = 500;

/// A register's name, and its value in each lane or the one value of a scalar.
type Register = (String, Vec<String>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Replay {
    wave_size: u32,
    lane: u32,
    /// Lane masks are text, since JavaScript's numbers have 53 bits.
    wrong: String,
    runs: [SideRun; 2],
}

#[derive(Serialize)]
struct SideRun {
    side: &'static str,
    lines: Vec<Line>,
    initial: Vec<Register>,
    skipped: usize,
    steps: Vec<Step>,
    /// The step that destroyed the value.
    culprit: Option<usize>,
    observed: Option<Register>,
}

#[derive(Serialize)]
struct Line {
    place: String,
    text: String,
    marks: Vec<String>,
}

#[derive(Serialize)]
struct Step {
    line: usize,
    exec: String,
    writes: Vec<Register>,
}

/// The JSON for an outcome that has a counterexample.
pub(super) fn data(outcome: &Outcome) -> Option<String> {
    let Evidence {
        listings,
        counterexample,
        ..
    } = Evidence::of(outcome)?;
    let counterexample = counterexample?;
    let [before, after] = path::runs(outcome, counterexample)?;
    let replay = Replay {
        wave_size: counterexample.wave_size,
        lane: counterexample.lane,
        wrong: counterexample.wrong_lanes.unwrap_or(u64::MAX).to_string(),
        runs: [
            side_run(
                &listings[0],
                &before,
                None,
                ("expected", &counterexample.expected),
            ),
            side_run(
                &listings[1],
                &after,
                counterexample.culprit,
                ("actual", &counterexample.actual),
            ),
        ],
    };
    serde_json::to_string(&replay).ok()
}

fn side_run(
    listing: &Listing,
    run: &Run,
    culprit: Option<InstrRef>,
    (name, words): (&str, &[Word]),
) -> SideRun {
    let (skipped, steps) = run
        .trace
        .split_at(run.trace.len().saturating_sub(MOST_STEPS));
    let earlier = run
        .initial
        .iter()
        .chain(skipped.iter().flat_map(|step| &step.writes));
    let initial: BTreeMap<_, _> = earlier.map(|value| (&value.name, value)).collect();

    // A long function is listed only where it ran or is marked.
    let code = listing
        .function
        .instrs()
        .filter(|(_, instr)| !instr.opcode.is_debug());
    let mut shown: BTreeSet<InstrRef> = code.map(|(at, _)| at).collect();
    if shown.len() > MOST_STEPS {
        shown = steps
            .iter()
            .map(|step| step.at)
            .chain(listing.marks.iter().map(|mark| mark.at))
            .collect();
    }
    let line = |&at: &InstrRef| Line {
        place: listing.place(at),
        text: listing.text(at),
        marks: listing
            .marks
            .iter()
            .filter(|mark| mark.at == at)
            .map(|mark| mark.label.clone())
            .collect(),
    };
    let step = |step: &TraceStep| Step {
        line: shown.range(..step.at).count(),
        exec: step.exec.to_string(),
        writes: step.writes.iter().map(register).collect(),
    };
    SideRun {
        side: listing.side,
        lines: shown.iter().map(line).collect(),
        initial: initial.into_values().map(register).collect(),
        skipped: skipped.len(),
        steps: steps.iter().map(step).collect(),
        culprit: steps.iter().rposition(|step| Some(step.at) == culprit),
        observed: (!words.is_empty()).then(|| (name.to_owned(), texts(words))),
    }
}

fn register(value: &RegisterValue) -> Register {
    (value.name.clone(), texts(&value.words))
}

fn texts(words: &[Word]) -> Vec<String> {
    words.iter().map(Word::to_string).collect()
}
