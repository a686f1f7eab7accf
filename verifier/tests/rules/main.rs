//! The rules that need no solver. Each `.cases` file here covers one rule, and each case in it is a test.
//!
//! A case starts with `case NAME: OUTCOME [cpu=CPU] [attr=FEATURES] [pass=PASS] [kernel]` and goes on with a function's
//! body. A line that starts with `-` is only in the input, and one with `+` only in the output. The outcome is the rule that refutes the pair,
//! `invalid`, `unknown`, `noted` for a fault that the input already has, or `accepted`.

use std::fs;
use std::path::Path;

use laneproof_mir::{Function, ParseOptions, parse};
use laneproof_verifier::{Contract, Options, Refutation, Verdict, faults, screen};
use libtest_mimic::{Arguments, Failed, Trial};

const HEADER: &str = "\
name: f
tracksRegLiveness: true
stack: [ { id: 0, type: spill-slot, size: 16, alignment: 4 } ]
machineFunctionInfo: { stackPtrOffsetReg: $sgpr32, wwmReservedRegs: [ $vgpr63 ] }
body: |
";

/// One side of a case: the lines that do not start with `other`.
fn side(body: &str, other: char, options: &ParseOptions) -> Result<Function, Failed> {
    let lines = body
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with([other, '#']));
    let text = lines.fold(HEADER.to_owned(), |text, line| {
        format!("{text} {}\n", &line[1..])
    });
    Ok(parse(&text, options)?.functions.remove(0))
}

fn check(settings: &str, body: &str) -> Result<(), Failed> {
    let setting = |key| settings.split(' ').find_map(|word| word.strip_prefix(key));
    let mut target = ParseOptions::default();
    target.cpu = Some(setting("cpu=").unwrap_or("gfx900").to_owned());
    target.attrs = setting("attr=").map(String::from);
    let (mut before, mut after) = (side(body, '+', &target)?, side(body, '-', &target)?);
    for function in [&mut before, &mut after] {
        function.info.is_entry_function = setting("kernel").is_some();
    }
    let mut options = Options::default();
    options.contract = Contract::of_passes(setting("pass=").or(Some("si-fold-operands")))?;
    let result = screen(&before, &after, &options);
    let outcome = match result.as_ref().map_err(|report| &report.verdict) {
        Ok((_, Some(_))) => "unknown",
        Ok((notes, _)) if notes.is_empty() => "accepted",
        Ok(_) if !faults(&before, options.release).is_empty() => "noted",
        Err(Verdict::Refuted(
            Refutation::Annotation(fault)
            | Refutation::Illegal(fault)
            | Refutation::Wait(fault)
            | Refutation::Hazard(fault),
        )) => fault.rule,
        Err(verdict) => verdict.name(),
        Ok(_) => "a note without a fault",
    };
    if settings.split(' ').next() == Some(outcome) {
        Ok(())
    } else {
        Err(format!("expected {settings}, got {result:?}").into())
    }
}

fn main() {
    let mut trials = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rules")).unwrap() {
        let path = entry.unwrap().path();
        if path
            .extension()
            .is_none_or(|extension| extension != "cases")
        {
            continue;
        }
        for case in fs::read_to_string(&path).unwrap().split("\ncase ").skip(1) {
            let (title, body) = case.split_once('\n').unwrap();
            let (name, settings) = title.split_once(": ").unwrap();
            let (settings, body) = (settings.to_owned(), body.to_owned());
            let name = format!("{}::{name}", path.file_stem().unwrap().display());
            trials.push(Trial::test(name, move || check(&settings, &body)));
        }
    }
    assert!(trials.len() > 50);
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
