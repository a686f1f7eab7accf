//! One run of one function, as text and as JSON.

use std::fmt::Write;

use laneproof_mir::{Function, InstrRef};
use laneproof_verifier::{Ending, RegisterValue, Run};
use serde_json::{Value, json};

use super::evidence::Listing;
use super::style::{BOLD, DIM, inert};

/// The most runs of equal lanes shown for one register.
const MOST_RANGES: usize = 4;

/// With `lane`, vectors show that lane alone.
pub(crate) fn text(file: &str, function: &Function, run: &Run, lane: Option<usize>) -> String {
    let listing = Listing::new("", function, Some(file));
    let mut text = format!(
        "{BOLD}{}{BOLD:#} in {}, wave{}\n",
        inert(&function.name),
        inert(file),
        run.wave_size
    );
    let mut section = |title: String, values: &[RegisterValue]| {
        _ = writeln!(text, "{title}");
        for value in values {
            _ = writeln!(text, "    {} = {}", inert(&value.name), lanes(value, lane));
        }
    };
    let title = |at: InstrRef, exec: u64| {
        format!(
            "{DIM}{} |{DIM:#} {}  {DIM}EXEC {exec:#x}{DIM:#}",
            listing.place(at),
            inert(&listing.text(at))
        )
    };
    section(format!("{BOLD}start{BOLD:#}"), &run.initial);
    for step in &run.trace {
        section(title(step.at, step.exec), &step.writes);
    }
    for observation in &run.observations {
        let site = observation.at.map_or_else(
            || observation.site.clone(),
            |at| title(at, observation.exec),
        );
        section(
            format!("{BOLD}observed{BOLD:#} {site}"),
            &observation.values,
        );
    }
    text + &inert(&ending(&listing, &run.ending)) + "\n"
}

/// Runs of lanes with one value, such as `0-31: 0x00000001`.
fn lanes(value: &RegisterValue, only: Option<usize>) -> String {
    if let [scalar] = value.words[..] {
        return scalar.to_string();
    }
    let is_shown = |lane: usize| only.map_or(value.lanes >> lane & 1 == 1, |only| lane == only);
    let words: Vec<_> = value
        .words
        .iter()
        .enumerate()
        .filter(|(lane, _)| is_shown(*lane))
        .collect();
    let mut ranges =
        words
            .chunk_by(|(a, x), (b, y)| a + 1 == *b && x == y)
            .map(|range| match range {
                [(first, word), .., (last, _)] => format!("{first}-{last}: {word}"),
                _ => format!("{}: {}", range[0].0, range[0].1),
            });
    let shown: Vec<_> = ranges.by_ref().take(MOST_RANGES).collect();
    format!(
        "[{}{}]",
        shown.join(", "),
        if ranges.next().is_some() { ", ..." } else { "" }
    )
}

fn ending(listing: &Listing, ending: &Ending) -> String {
    match ending {
        Ending::Finished => "finished".to_owned(),
        Ending::Undefined {
            at: Some(at),
            reason,
        } => format!("undefined at {}: {reason}", listing.place(*at)),
        Ending::Undefined { at: None, reason } => format!("undefined: {reason}"),
        _ => "stopped: out of steps; raise --max-steps".to_owned(),
    }
}

/// Every lane of every value. An undefined word is `null`.
pub(crate) fn json(file: &str, function: &Function, run: &Run) -> String {
    let listing = Listing::new("", function, Some(file));
    let values = |values: &[RegisterValue]| -> Value {
        let words = |value: &RegisterValue| {
            value
                .words
                .iter()
                .map(|word| word.value())
                .collect::<Vec<_>>()
        };
        values
            .iter()
            .map(|value| json!({ "name": value.name, "words": words(value) }))
            .collect()
    };
    let event = |at: Option<InstrRef>, exec: u64, list: &[RegisterValue]| {
        json!({
            "line": at.and_then(|at| listing.line(at)),
            "instruction": at.map(|at| listing.text(at)),
            "exec": format!("{exec:#x}"),
            "values": values(list),
        })
    };
    let object = json!({
        "file": file,
        "function": function.name,
        "initial": values(&run.initial),
        "trace": run.trace.iter().map(|step| event(Some(step.at), step.exec, &step.writes)).collect::<Value>(),
        "observations": run.observations.iter().map(|seen| event(seen.at, seen.exec, &seen.values)).collect::<Value>(),
        "ending": ending(&listing, &run.ending),
    });
    object.to_string() + "\n"
}
