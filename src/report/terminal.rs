//! An outcome as text for a terminal. A failure should fit one screen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use laneproof_driver::check::{Outcome, Severity};
use laneproof_mir::{Instr, InstrRef, OpFlags, Operand};
use laneproof_verifier::Word;

use super::evidence::{Evidence, Listing, Mark};
use super::style::{self, BAD, BOLD, DIM, GOOD, inert};
use super::{change, path};

/// A function of at most this many instructions is shown whole.
const SHORT_FUNCTION: usize = 10;

/// The instructions shown before a marked one.
const CONTEXT: usize = 2;

/// A driver such as hipcc adds many flags. Those beyond this width are left out of a heading.
const LONGEST_TARGET: usize = 80;

/// JSON has all the notes.
const MOST_NOTES: usize = 3;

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

/// `text`, and then the function, the file and the target.
pub(super) fn subject_with(mut text: String, outcome: &Outcome) -> String {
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
        let fits = |count: &usize| target[..*count].join(" ").len() <= LONGEST_TARGET;
        let shown = (2..=target.len()).take_while(fits).last().unwrap_or(1);
        let rest = if shown < target.len() { " ..." } else { "" };
        _ = write!(text, " ({}{rest})", target[..shown].join(" "));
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
    heading(outcome, is_suppressed) + &notes(outcome)
}

fn heading(outcome: &Outcome, is_suppressed: bool) -> String {
    let style = style::of_severity(outcome.severity());
    let remark = if is_suppressed { " (suppressed)" } else { "" };
    let subject = inert(&subject(outcome));
    format!(
        "{style}{:<9}{style:#} {subject}{remark}\n",
        outcome.verdict()
    )
}

fn notes(outcome: &Outcome) -> String {
    let notes = outcome.notes().iter().take(MOST_NOTES);
    notes
        .map(|note| format!("  {DIM}note: {}{DIM:#}\n", inert(note)))
        .collect()
}

/// The verdict with its evidence, and the commands to go on with.
pub(super) fn full(outcome: &Outcome, commands: &[(&str, String)]) -> String {
    let mut text = heading(outcome, false);
    let kind = outcome
        .kind()
        .map(|kind| format!("{kind}: "))
        .unwrap_or_default();
    _ = writeln!(
        text,
        "  {BOLD}{kind}{}{BOLD:#}",
        inert(&outcome.reason().unwrap_or_default())
    );
    let is_wrong = outcome.severity() == Severity::Wrong;
    let evidence = Evidence::of(outcome);
    let remarks = [
        ("what changed", evidence.as_ref().and_then(change::describe)),
        (
            "source",
            evidence
                .as_ref()
                .and_then(|evidence| evidence.source(outcome)),
        ),
        (
            "the baseline's verdict",
            outcome.baseline.map(str::to_owned),
        ),
    ];
    for (label, remark) in remarks {
        _ = remark.map(|remark| writeln!(text, "  {label}: {}", inert(&remark)));
    }
    text += &notes(outcome);
    if let Some(evidence) = &evidence {
        write_evidence(&mut text, outcome, evidence, is_wrong);
    }
    if is_wrong && !commands.is_empty() {
        text.push('\n');
        for (purpose, command) in commands {
            _ = writeln!(text, "  {BOLD}{purpose}:{BOLD:#} {}", inert(command));
        }
    }
    text + "\n"
}

fn write_evidence(text: &mut String, outcome: &Outcome, evidence: &Evidence, is_wrong: bool) {
    let counterexample = evidence.counterexample;
    let runs = counterexample.and_then(|found| path::runs(outcome, found));
    let starts = [evidence.original, evidence.culprit];
    for (side, listing) in evidence.listings.iter().enumerate() {
        let branches = match (&runs, counterexample, starts[side]) {
            (Some(runs), Some(found), Some(start)) => {
                let end = [found.observed_before, found.observed_after][side];
                path::branches(listing.function, &runs[side].trace, start, end)
            }
            _ => branches_between_marks(listing),
        };
        write_listing(text, listing, &branches, is_wrong);
    }
    let Some(found) = counterexample else { return };
    let input = &evidence.listings[0];
    let root = evidence.original.or(found.observed_before);
    let inputs = runs.zip(root).map(|([run, _], root)| {
        path::inputs(input.function, &run.trace, root, found.lane as usize)
    });
    let inputs = inputs.unwrap_or_default();
    let describe = |(name, value, at): &(String, Word, InstrRef)| {
        let load = &input.function[*at];
        let place = outcome
            .sources
            .of(load)
            .map_or_else(|| input.place(*at), str::to_owned);
        format!("{name} = {value}  by {} at {place}", load.opcode)
    };
    let loaded: Vec<_> = inputs.loaded.iter().map(describe).collect();
    text.push('\n');
    super::lanes::write(text, found, &loaded, &inputs.entry);
}

/// Where the second mark does not follow the first in one block, the branches that leave the first one's block.
fn branches_between_marks(listing: &Listing) -> BTreeMap<InstrRef, String> {
    let [first, second] = &listing.marks[..] else {
        return BTreeMap::new();
    };
    let (first, second) = (first.at, second.at);
    let is_straight = first.block == second.block && first.index < second.index;
    let branches = listing
        .function
        .instrs()
        .filter(|(at, instr)| !is_straight && at.block == first.block && instr.is(OpFlags::BRANCH));
    let describe = |(at, instr): (InstrRef, &Instr)| {
        let mut targets = instr.operands.iter().filter_map(Operand::as_block);
        let is_back = targets.any(|target| target <= at.block);
        (at, if is_back { "back edge" } else { "" }.to_owned())
    };
    branches.map(describe).collect()
}

/// `branches` are shown too, each with a remark.
fn write_listing(
    text: &mut String,
    listing: &Listing,
    branches: &BTreeMap<InstrRef, String>,
    shows_short_whole: bool,
) {
    let function = listing.function;
    let all = || {
        let instrs = function
            .instrs()
            .filter(|(_, instr)| !instr.opcode.is_debug());
        instrs.map(|(at, _)| at)
    };
    let near = |mark: &Mark| {
        let at = mark.at;
        let earlier = (0..=at.index)
            .rev()
            .map(move |index| InstrRef { index, ..at });
        earlier
            .filter(|&at| !function[at].opcode.is_debug())
            .take(CONTEXT + 1)
    };
    let shown: BTreeSet<_> = if shows_short_whole && all().count() <= SHORT_FUNCTION {
        all().collect()
    } else {
        listing
            .marks
            .iter()
            .flat_map(near)
            .chain(branches.keys().copied())
            .collect()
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
    let (mut next, mut block) = (None, None);
    for (position, at) in all().enumerate().filter(|(_, at)| shown.contains(at)) {
        if next
            .replace(position + 1)
            .is_some_and(|next| next != position)
        {
            _ = writeln!(text, "  {DIM}{:>width$}{DIM:#}", "...");
        }
        // A line number does not tell the block, which a branch names.
        if block.replace(at.block) != Some(at.block)
            && !branches.is_empty()
            && listing.line(at).is_some()
        {
            _ = writeln!(
                text,
                "  {DIM}{:width$} | bb.{}:{DIM:#}",
                "", function[at.block].number
            );
        }
        let remark = branches.get(&at).filter(|remark| !remark.is_empty());
        let remark = remark
            .map(|remark| format!("  {DIM}; {remark}{DIM:#}"))
            .unwrap_or_default();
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
            "  {DIM}{:>width$} |{DIM:#} {line:.widest$}{ellipsis}{remark}",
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
