//! A counterexample's lanes, values and initial state, as text for a terminal.

use std::fmt::Write;

use laneproof_verifier::{Counterexample, FloatFormat, InitialValue, Word};

use super::style::{BAD, BOLD, DIM, GOOD, inert};

/// The most registers listed under `start`. The saved state has all of them.
const MOST_INITIAL: usize = 12;

/// The most results of loads that are listed.
const MOST_LOADED: usize = 4;

/// `loaded` are the results of loads that the wrong value comes from. Where there are any, the registers that only
/// gave their addresses do not matter, and `entry` are those that do.
pub(super) fn write(
    text: &mut String,
    counterexample: &Counterexample,
    loaded: &[String],
    entry: &[String],
) {
    let Counterexample {
        lane,
        register,
        float_format,
        ..
    } = counterexample;
    let mut row = |label: &str, value: &str| {
        _ = writeln!(text, "  {BOLD}{label:<9}{BOLD:#} {}", value.trim_end())
    };
    let groups = || (0..counterexample.wave_size).step_by(8);
    row(
        "lanes",
        &format!(
            "{DIM}{}{DIM:#}",
            groups()
                .map(|lane| format!("{lane:<9}"))
                .collect::<String>()
                .trim_end()
        ),
    );
    let group = |first| {
        (first..first + 8)
            .map(|lane| symbol(counterexample, lane))
            .collect::<String>()
            + " "
    };
    row("", &groups().map(group).collect::<String>());
    let legend = if counterexample.wrong_lanes.is_some() {
        "  X wrong  x wrong and inactive"
    } else {
        ""
    };
    row("", &format!("{DIM}o active  . inactive{legend}{DIM:#}"));

    if let Some((expected, actual)) = counterexample.values() {
        let place = match counterexample.wrong_lanes {
            Some(_) => format!("{}, lane {lane}", inert(register)),
            None => inert(register),
        };
        row(
            "expected",
            &format!(
                "{GOOD}{}{GOOD:#}  {DIM}{place}{DIM:#}",
                number(expected, *float_format)
            ),
        );
        row(
            "actual",
            &format!("{BAD}{}{BAD:#}", number(actual, *float_format)),
        );
    }
    for (line, label) in loaded.iter().take(MOST_LOADED).zip(["loaded", "", "", ""]) {
        row(label, &inert(line));
    }
    let matters = |value: &&InitialValue| {
        loaded.is_empty() || value.register.starts_with("$exec") || entry.contains(&value.register)
    };
    let initial: Vec<_> = counterexample.initial.iter().filter(matters).collect();
    let shown = initial.iter().take(MOST_INITIAL);
    let mut values: Vec<_> = shown.map(|value| inert(&value.to_string())).collect();
    if let Some(more @ 1..) = initial.len().checked_sub(MOST_INITIAL) {
        values.push(format!("and {more} more"));
    }
    for (line, label) in values
        .chunks(4)
        .zip(["start"].into_iter().chain(std::iter::repeat("")))
    {
        row(label, &line.join("   "));
    }
}

fn symbol(counterexample: &Counterexample, lane: u32) -> String {
    let has = |mask: u64| mask >> lane & 1 == 1;
    match (
        counterexample.wrong_lanes.is_some_and(has),
        has(counterexample.exec),
    ) {
        (true, true) => format!("{BAD}X{BAD:#}"),
        (true, false) => format!("{BAD}x{BAD:#}"),
        (false, true) => format!("{GOOD}o{GOOD:#}"),
        (false, false) => format!("{DIM}.{DIM:#}"),
    }
}

/// The bits, and the float that they hold if float arithmetic made them.
fn number(word: Word, format: Option<FloatFormat>) -> String {
    let Some((format, value)) = format.and_then(|format| Some((format, format.read(word)?))) else {
        return word.to_string();
    };
    // Every format that fits a word fits an `f32`, whose shortest digits are the familiar ones.
    format!(
        "{word} = {:?} as {}",
        value as f32,
        format!("{format:?}").to_lowercase()
    )
}
