//! Pairs whose verdict is known. Each `.pair` file here is one test.
//!
//! A file is one MIR function in which a line that starts with `-` is only in the input, and one with `+`
//! only in the output. Its first line is `# VERDICT [cpu=CPU] [attr=FEATURES] [pass=PASS,...]`, where a
//! refutation goes by its kind. If a line ends in `; culprit`, the verdict must point at it.
//! If a line is `# says: WORDS`, the reason must contain them.
//!
//! `scope=NAME` names synchronization scope 2. The lines that start with `# ir: ` are the IR that memory operands refer to.
//!
//! A proved pair must also pass the interpreter, and be proved by Z3 alone unless its first line says `needs-rules`.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use laneproof_mir::{Aliasing, Function, ParseOptions, parse};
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
    let ir = text.lines().filter_map(|line| line.strip_prefix("# ir: "));
    let mut aliasing = Aliasing::of_functions(&Vec::from_iter(ir).join("\n"));
    options.aliasing = aliasing.remove(&before.name).unwrap_or_default();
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
    let reason = verdict.reason().unwrap_or_default();
    let mut phrases = text
        .lines()
        .filter_map(|line| line.strip_prefix("# says: "));
    if let Some(phrase) = phrases.find(|phrase| !reason.contains(phrase)) {
        return Err(format!("expected {phrase:?} in {reason:?}").into());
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

/// The call's mask comes to keep `$vgpr1`, which is true of a callee that writes only `$vgpr0`.
fn narrowed_mask() -> Result<(), Failed> {
    let mut target = ParseOptions::default();
    target.triple = Some("amdgcn-amd-amdhsa".into());
    target.cpu = Some("gfx900".into());
    let caller = "name: f\nbody: |\n  bb.0:
-   $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, @g, CustomRegMask($vgpr40)
+   $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, @g, CustomRegMask($vgpr1,$vgpr40)
    S_ENDPGM 0, implicit $vgpr40\n";
    let (before, after) = (
        side(caller, '-', '+', &target)?,
        side(caller, '+', '-', &target)?,
    );
    for (written, expected) in [
        (None, "unknown"),
        (Some("$vgpr0"), "proved"),
        (Some("$vgpr1"), "refuted"),
    ] {
        let mut options = Options::default();
        options.contract = Contract::of_passes(["reg-usage-propagation"])?;
        if let Some(reg) = written {
            let callee = format!(
                "name: g\nbody: |\n  bb.0:\n    {reg} = V_MOV_B32_e32 0, implicit $exec\n    SI_RETURN\n"
            );
            let callee = side(&callee, '-', '+', &target)?;
            Arc::make_mut(&mut options.callees).insert(&callee, &Options::default());
        }
        let verdict = verify(&before, &after, &options).verdict;
        assert_eq!(verdict.name(), expected, "{:?}", verdict.reason());
    }
    assert!(Contract::of_passes(["reg-usage-propagator"]).is_err());
    Ok(())
}

fn main() {
    let mut trials = vec![
        Trial::test("wrong-constant-in-a-long-loop", || check(&long_loop())),
        Trial::test("narrowed-mask-against-its-callee", narrowed_mask),
    ];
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
