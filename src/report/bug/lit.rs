//! A lit test that fails on the faulty llc.
//!
//! Nobody knows yet what the right output will be, so the test forbids the wrong one: the fewest adjacent lines of the
//! pass's output that hold the fault, and that its input does not have.

use laneproof_driver::check::{Outcome, Pair};
use laneproof_driver::llc::without_run_lines;
use laneproof_fuzzer::campaign::{changed_at, pass_at_fault};
use laneproof_mir::{Function, InstrRef, ParseOptions, parse};
use laneproof_verifier::Refutation;

use super::Bug;
use crate::status::Error;

/// The most lines that a test forbids in a row.
const MOST_LINES: usize = 40;

/// A line as FileCheck's pattern, in which virtual registers may have any number.
fn pattern(line: &str) -> String {
    let line = line
        .split(" :: ")
        .next()
        .unwrap_or_default()
        .split("CustomRegMask(")
        .next()
        .unwrap_or_default()
        .trim();
    let mut pieces = line.split('%');
    let first = pieces.next().unwrap_or_default().to_owned();
    let general = pieces.fold(first, |text, piece| {
        match piece.trim_start_matches(|c: char| c.is_ascii_digit()) {
            rest if rest.len() < piece.len() => format!("{text}%\0{rest}"),
            _ => format!("{text}%{piece}"),
        }
    });
    general
        .replace("{{", "{{[{][{]}}")
        .replace("[[", "{{[[][[]}}")
        .replace('\0', "{{[0-9]+}}")
}

fn outlines(function: &Function) -> Vec<String> {
    function
        .instrs()
        .map(|(_, instr)| pattern(&instr.display(function).to_string()))
        .collect()
}

/// The positions of the output's instructions to forbid.
fn window(outcome: &Outcome, pair: &Pair) -> Option<std::ops::RangeInclusive<usize>> {
    let position = |at: InstrRef| pair.after.instrs().position(|(own, _)| own == at);
    let (before, after) = (outlines(&pair.before), outlines(&pair.after));
    let (last, reach) = match outcome.refutation()? {
        // What is missing would stand right before the instruction.
        Refutation::Wait(fault) | Refutation::Hazard(fault) => {
            return position(fault.at?).map(|at| at.saturating_sub(1)..=at);
        }
        _ => (position(changed_at(outcome)?)?, 0..MOST_LINES),
    };
    let mut windows = reach
        .map(|more| last.saturating_sub(more.div_ceil(2))..=(last + more / 2).min(after.len() - 1));
    windows.find(|window| {
        !before
            .windows(window.clone().count())
            .any(|own| *own == after[window.clone()])
    })
}

/// The further arguments of llc, and the lines of its MIR to forbid.
fn in_mir(bug: &Bug, outcome: &Outcome) -> Result<Option<[Vec<String>; 2]>, Error> {
    let Some((pair, window)) = outcome
        .pair
        .as_ref()
        .and_then(|pair| Some((pair, window(outcome, pair)?)))
    else {
        return Ok(None);
    };
    let stop = bug.is_ir.then(|| match outcome.instance {
        Some(instance @ 1..) => format!("-stop-after={},{instance}", pass_at_fault(outcome)),
        _ => format!("-stop-after={}", pass_at_fault(outcome)),
    });
    let text = bug
        .compile(&Vec::from_iter(stop.as_deref()))?
        .unwrap_or_default();
    let mut options = ParseOptions::default();
    (options.triple, options.cpu, options.release) = (
        bug.config.triple.clone(),
        bug.config.cpu.clone(),
        Some(bug.llc.release()),
    );
    options.attrs.clone_from(&bug.config.attrs);
    let module = parse(&text, &options).ok();
    // A compilation that stops early may differ from the whole one.
    let is_same = |function: &&Function| {
        function
            .instrs()
            .map(|(_, instr)| instr.opcode)
            .eq(pair.after.instrs().map(|(_, instr)| instr.opcode))
    };
    let Some(function) = module
        .as_ref()
        .and_then(|module| module.function(&outcome.function))
        .filter(is_same)
    else {
        return Ok(None);
    };
    let [first, last] = [window.start(), window.end()].map(|&index| {
        function
            .instrs()
            .nth(index)
            .map_or(1, |(_, instr)| instr.line as usize)
    });
    let lines = text
        .lines()
        .take(last)
        .skip(first.max(1) - 1)
        .filter(|line| !line.trim().is_empty());
    Ok(Some([
        Vec::from_iter(stop),
        lines.map(str::to_owned).collect(),
    ]))
}

/// The test, unless there is no output to forbid.
pub(super) fn test(bug: &Bug, assembly: &[String]) -> Result<Option<String>, Error> {
    let (comment, source) = (
        if bug.is_ir { ';' } else { '#' },
        without_run_lines(&bug.source),
    );
    if bug
        .outcome()
        .is_some_and(|outcome| outcome.refutation().is_none())
    {
        return Ok(Some(format!(
            "{comment} RUN: {} %s\n{source}",
            bug.command(&["-o", "/dev/null"])
        )));
    }
    let in_mir = bug
        .outcome()
        .map(|outcome| in_mir(bug, outcome))
        .transpose()?
        .flatten();
    let (more, lines, gap) = match in_mir {
        Some([more, lines]) => (more, lines, "{{.*[[:space:]]+}}"),
        None if assembly.is_empty() => return Ok(None),
        // Comments and directives may stand between the lines of assembly.
        None => {
            let code = assembly
                .iter()
                .filter(|line| line.starts_with(' '))
                .cloned();
            let function =
                code.take_while(|line| !line.contains("s_endpgm") && !line.contains("s_setpc"));
            (
                Vec::new(),
                function.take(MOST_LINES).collect(),
                "{{(.*[[:space:]]+[;.])*.*[[:space:]]+}}",
            )
        }
    };
    let more: Vec<_> = more.iter().map(String::as_str).chain(["-o", "-"]).collect();
    let forbidden: Vec<_> = lines.iter().map(|line| pattern(line)).collect();
    Ok(Some(format!(
        "{comment} RUN: {} %s | FileCheck %s\n{comment} CHECK-NOT: {}\n{source}",
        bug.command(&more),
        forbidden.join(gap)
    )))
}
