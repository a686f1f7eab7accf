//! Pairs whose verdict is known. Each `.pair` file here is one test.
//!
//! A file is one MIR function in which a line that starts with `-` is only in the input, and one with `+`
//! only in the output. Its first line is `# VERDICT [cpu=CPU] [attr=FEATURES] [pass=PASS,...]`, where a
//! refutation goes by its kind. If a line ends in `; culprit`, the verdict must point at it.
//!
//! `scope=NAME` names synchronization scope 2.
//!
//! A proved pair must also pass the interpreter, and be proved by Z3 alone unless its first line says `needs-rules`.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use laneproof_mir::{Function, ParseOptions, parse};
use laneproof_verifier::{Contract, Options, Refutation, Verdict, find_difference, verify};
use libtest_mimic::{Arguments, Failed, Trial};

/// One side, with the other's lines left blank so that line numbers stay.
fn side(text: &str, own: char, other: char, options: &ParseOptions) -> Result<Function, Failed> {
    let line = |line: &str| match line.strip_prefix(own) {
        _ if line.starts_with("---") => format!("{line}\n"),
        Some(rest) => format!(" {rest}\n"),
        None if line.starts_with(other) => "\n".to_owned(),
        None => format!("{line}\n"),
    };
    Ok(parse(&text.lines().map(line).collect::<String>(), options)?
        .functions
        .remove(0))
}

fn check(text: &str) -> Result<(), Failed> {
    let words: Vec<&str> = text.lines().next().unwrap_or_default().split(' ').collect();
    let setting = |key| words.iter().find_map(|word| word.strip_prefix(key));
    let mut target = ParseOptions::default();
    target.triple = Some("amdgcn-amd-amdhsa".into());
    target.cpu = Some(setting("cpu=").unwrap_or("gfx900").into());
    target.attrs = setting("attr=").map(String::from);
    let (before, after) = (
        side(text, '-', '+', &target)?,
        side(text, '+', '-', &target)?,
    );
    let mut options = Options::default();
    options.contract =
        Contract::of_passes(setting("pass=").unwrap_or("si-fold-operands").split(','))?;
    options.sync_scopes = setting("scope=").map(String::from).into_iter().collect();
    options.timeout = std::time::Duration::from_secs(120);
    let verdict = verify(&before, &after, &options).verdict;
    let (outcome, pointed) = match &verdict {
        Verdict::Refuted(Refutation::Value(difference)) => ("value", difference.culprit),
        Verdict::Refuted(refutation) => (refutation.kind(), None),
        Verdict::Unknown(unknown) => ("unknown", unknown.at),
        verdict => (verdict.name(), None),
    };
    if outcome != words[1] {
        return Err(format!(
            "expected {}, got {outcome}: {:?}",
            words[1],
            verdict.reason()
        )
        .into());
    }
    let (marked, pointed) = (
        text.lines().position(|line| line.ends_with("; culprit")),
        pointed.map(|at| after[at].line as usize),
    );
    if let Some(index) = marked.filter(|index| pointed != Some(index + 1)) {
        return Err(format!("expected line {} to be blamed, got {pointed:?}", index + 1).into());
    }
    if outcome == "proved" {
        (options.states, options.solver_only) = (16, true);
        if let Ok(Some(difference)) = find_difference(&before, &after, &options, &[]) {
            return Err(format!("proved, but {difference}").into());
        }
        if words.contains(&"needs-rules") {
            return Ok(());
        }
        let alone = verify(&before, &after, &options).verdict;
        if !matches!(alone, Verdict::Proved) {
            return Err(format!("Z3 alone says {}: {:?}", alone.name(), alone.reason()).into());
        }
    }
    Ok(())
}

/// A loop of 2,000 instructions with one wrong constant. Only a branch on a rare value sees its result,
/// so no random state shows the difference.
fn long_loop() -> String {
    let mut text =
        "# unknown\nname: f\nbody: |\n  bb.0:\n    S_NOP 0, implicit-def $sgpr5\n  bb.1:\n"
            .to_owned();
    for round in 0..1000 {
        let add =
            |constant| format!("   $sgpr5 = S_ADD_I32 $sgpr5, {constant}, implicit-def dead $scc");
        text += "    $sgpr5 = S_QUADMASK_B32 $sgpr5, implicit-def dead $scc\n";
        let _ = if round == 700 {
            writeln!(text, "-{}\n+{} ; culprit", add(round), add(round + 1))
        } else {
            writeln!(text, " {}", add(round))
        };
    }
    text + "    S_CMP_EQ_U32 $sgpr5, 305419896, implicit-def $scc\n    S_CBRANCH_SCC0 %bb.1, implicit $scc\n  bb.2:\n    S_ENDPGM 0\n"
}

fn main() {
    let mut trials = vec![Trial::test("wrong-constant-in-a-long-loop", || {
        check(&long_loop())
    })];
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pairs")).unwrap() {
        let path = entry.unwrap().path();
        if path
            .extension()
            .is_some_and(|extension| extension == "pair")
        {
            let name = path.file_stem().unwrap().display().to_string();
            trials.push(Trial::test(name, move || check(&fs::read_to_string(path)?)));
        }
    }
    assert!(trials.len() > 20);
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
