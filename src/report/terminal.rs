//! An outcome as text for a terminal. A failure should fit one screen.

use std::collections::BTreeSet;
use std::fmt::Write;

use laneproof_driver::check::{Outcome, Severity};
use laneproof_mir::InstrRef;

use super::evidence::{Evidence, Listing, Mark};
use super::style::{self, BAD, BOLD, DIM, GOOD, inert};

/// A function of at most this many instructions is shown whole.
const SHORT_FUNCTION: usize = 10;

/// The instructions shown before a marked one.
const CONTEXT: usize = 2;

/// Longer instructions are cut here, unless the mark is further on.
const WIDEST: usize = 150;

/// The pass, and in a pipeline which of its runs, as `-stop-after` spells that.
pub(super) fn pass_label(outcome: &Outcome) -> String {
    match outcome.instance {
        Some(instance @ 1..) => format!("{},{instance}", outcome.pass),
        _ => outcome.pass.clone(),
    }
}

/// Which pass ran on which function of which file.
pub(super) fn subject(outcome: &Outcome) -> String {
    subject_with(pass_label(outcome), outcome)
}

fn subject_with(mut text: String, outcome: &Outcome) -> String {
    let config = &outcome.config;
    let target: Vec<_> = config
        .cpu
        .iter()
        .chain(&config.attrs)
        .chain(&config.flags)
        .map(String::as_str)
        .chain(config.new_pipeline().map(|_| "new pass manager"))
        .collect();
    if !outcome.function.is_empty() {
        _ = write!(text, " on {}", outcome.function);
    }
    _ = write!(text, " in {}", outcome.file);
    if !target.is_empty() {
        _ = write!(text, " ({})", target.join(" "));
    }
    text.trim_start_matches(" on")
        .trim_start_matches(" in")
        .trim_start()
        .to_owned()
}

/// One line for a function's whole pipeline, in which every verdict is clean.
pub(super) fn clean_pipeline(outcomes: &[Outcome]) -> String {
    let changing = || outcomes.iter().filter(|outcome| outcome.changes);
    let verdict = match changing().find(|outcome| outcome.verdict() != "proved") {
        Some(outcome) => outcome.verdict(),
        None if changing().next().is_none() => "unchanged",
        None => "proved",
    };
    let count = changing().filter(|outcome| outcome.verdict() == verdict);
    let passes = match count.count() {
        0 => "every pass".to_owned(),
        1 => "1 pass".to_owned(),
        count => format!("{count} passes"),
    };
    let subject = subject_with(passes, &outcomes[0]);
    format!("{GOOD}{verdict:<9}{GOOD:#} {}\n", inert(&subject))
}

/// One line, and the verifier's notes.
pub(super) fn brief(outcome: &Outcome, is_suppressed: bool) -> String {
    let style = style::of_severity(outcome.severity());
    let remark = if is_suppressed { " (suppressed)" } else { "" };
    let mut text = format!(
        "{style}{:<9}{style:#} {}{remark}\n",
        outcome.verdict(),
        inert(&subject(outcome))
    );
    for note in outcome
        .result
        .iter()
        .flat_map(|report| &report.notes)
        .take(3)
    {
        _ = writeln!(text, "  {DIM}note: {}{DIM:#}", inert(note));
    }
    text
}

/// The verdict with its evidence, and the commands to go on with.
pub(super) fn full(outcome: &Outcome, commands: &[(&str, String)]) -> String {
    let mut text = brief(outcome, false);
    let kind = outcome
        .kind()
        .map(|kind| format!("{kind}: "))
        .unwrap_or_default();
    _ = writeln!(
        text,
        "  {BOLD}{kind}{}{BOLD:#}",
        inert(&outcome.reason().unwrap_or_default())
    );
    if let Some(baseline) = outcome.baseline {
        _ = writeln!(text, "  the baseline's verdict: {baseline}");
    }
    let is_wrong = outcome.severity() == Severity::Wrong;
    if let Some(evidence) = Evidence::of(outcome) {
        for listing in &evidence.listings {
            write_listing(&mut text, listing, is_wrong);
        }
        if let Some(counterexample) = evidence.counterexample {
            text.push('\n');
            super::lanes::write(&mut text, counterexample);
        }
    }
    if is_wrong && !commands.is_empty() {
        text.push('\n');
        for (purpose, command) in commands {
            _ = writeln!(text, "  {BOLD}{purpose}:{BOLD:#} {}", inert(command));
        }
    }
    text + "\n"
}

fn write_listing(text: &mut String, listing: &Listing, shows_short_whole: bool) {
    let all = || listing.function.instrs().map(|(at, _)| at);
    let near = |mark: &Mark| {
        let at = mark.at;
        (at.index.saturating_sub(CONTEXT)..=at.index).map(move |index| InstrRef { index, ..at })
    };
    let shown: BTreeSet<_> = if shows_short_whole && all().count() <= SHORT_FUNCTION {
        all().collect()
    } else {
        listing.marks.iter().flat_map(near).collect()
    };
    if shown.is_empty() {
        return;
    }
    let file = listing
        .file
        .map(|file| format!(" {DIM}{}{DIM:#}", inert(file)))
        .unwrap_or_default();
    _ = writeln!(text, "\n  {BOLD}{}{BOLD:#}{file}", listing.side);

    let place = |at| listing.place(at);
    let width = shown
        .iter()
        .map(|&at| place(at).len())
        .max()
        .unwrap_or_default()
        + 2;
    let mut next = None;
    for (position, at) in all().enumerate().filter(|(_, at)| shown.contains(at)) {
        if next
            .replace(position + 1)
            .is_some_and(|next| next != position)
        {
            _ = writeln!(text, "  {DIM}{:>width$}{DIM:#}", "...");
        }
        let line = inert(&listing.text(at));
        let marks = listing.marks.iter().filter(|mark| mark.at == at);
        let spans: Vec<_> = marks
            .map(|mark| (span(listing, mark, &line), &mark.label))
            .collect();
        let widest = spans
            .iter()
            .map(|((start, length), _)| start + length)
            .fold(WIDEST, usize::max);
        let ellipsis = if line.chars().count() > widest {
            " ..."
        } else {
            ""
        };
        _ = writeln!(
            text,
            "  {DIM}{:>width$} |{DIM:#} {line:.widest$}{ellipsis}",
            place(at)
        );
        for ((start, length), label) in spans {
            let carets = "^".repeat(length);
            _ = writeln!(
                text,
                "  {DIM}{:width$} |{DIM:#} {:start$}{BAD}{carets} {}{BAD:#}",
                "",
                "",
                inert(label)
            );
        }
    }
}

/// The column and the length of the marked operand in `line`, or else of the opcode.
fn span(listing: &Listing, mark: &Mark, line: &str) -> (usize, usize) {
    let instr = &listing.function[mark.at];
    let opcode = instr.opcode.to_string();
    let opcode_start = line.find(&opcode).unwrap_or_default();
    // Explicit defs stand before the opcode, and commas part the operands on either side of it.
    let (defs, rest) = (
        line[..opcode_start].split_once(" = ").map(|(defs, _)| defs),
        line.get(opcode_start + opcode.len() + 1..),
    );
    let operands = defs
        .into_iter()
        .chain(rest)
        .flat_map(|list| list.split(", "));
    let operand = mark
        .operand
        .filter(|_| operands.clone().count() >= instr.operands.len())
        .and_then(|index| operands.clone().nth(index));
    let (start, piece) = operand.map_or((opcode_start, &*opcode), |piece| {
        (piece.as_ptr().addr() - line.as_ptr().addr(), piece)
    });
    (line[..start].chars().count(), piece.chars().count())
}
