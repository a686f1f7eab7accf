//! Tests of the `laneproof` command, one per file.
//!
//! - `tests/cases/*/*.mir`: one input per spill path or fold, which llc 22 compiles correctly.
//! - `tests/bugs/*/`: an input, a release's wrong output and, where there is one, a later release's fix.
//! - `tests/cli/*.md`, the README and `docs/*.md`: transcripts.
//!
//! They run llc, clang and Chromium, and fail without them. `ci/test` installs them all.

mod transcript;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BINARY: &str = env!("CARGO_BIN_EXE_laneproof");
const LLC: &str = "llc-22";

fn main() -> std::process::ExitCode {
    let name = |path: &Path| path.strip_prefix(ROOT).unwrap().display().to_string();
    let mut trials = Vec::new();

    for case in entries("tests/cases").iter().flat_map(entries) {
        trials.push(Trial::test(name(&case), move || llc_is_proved(&case)));
    }
    for bug in entries("tests/bugs").iter().filter(|path| path.is_dir()) {
        for output in ["bad.mir", "good.mir"]
            .map(|file| bug.join(file))
            .into_iter()
            .filter(|path| path.exists())
        {
            trials.push(Trial::test(name(&output), move || {
                output_gets_its_label(&output)
            }));
        }
    }
    let pages = [
        entries("tests/cli"),
        entries("docs"),
        vec![Path::new(ROOT).join("README.md")],
    ]
    .concat();
    for page in pages
        .iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
    {
        let text = fs::read_to_string(page).unwrap();
        if transcript::has_commands(&text) {
            trials.push(Trial::test(name(page), move || transcript::run(&text)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Runs laneproof, expects an exit status, and returns the JSON records.
fn records(command: &mut Command, status: i32) -> Result<Vec<Value>, Failed> {
    let done = command.arg("--json").output()?;
    let (stdout, stderr) = (
        String::from_utf8(done.stdout)?,
        String::from_utf8(done.stderr)?,
    );
    if done.status.code() != Some(status) {
        return Err(format!(
            "expected status {status}, got {}\n{stdout}{stderr}",
            done.status
        )
        .into());
    }
    Ok(stdout
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?)
}

fn expect_proved(records: &[Value]) -> Result<(), Failed> {
    match records
        .iter()
        .find(|record| record["verdict"] != "proved" && record["verdict"] != "unchanged")
    {
        Some(record) => Err(format!("not proved: {record}").into()),
        None => Ok(()),
    }
}

fn llc_is_proved(case: &Path) -> Result<(), Failed> {
    expect_proved(&records(
        Command::new(BINARY)
            .arg("check")
            .arg(case)
            .args(["--llc", LLC]),
        0,
    )?)
}

fn output_gets_its_label(output: &Path) -> Result<(), Failed> {
    // The input's RUN line gives the pass and the target.
    let mut command = Command::new(BINARY);
    command
        .arg("verify")
        .arg(output.with_file_name("input.mir"))
        .arg(output);
    if output.ends_with("good.mir") {
        return expect_proved(&records(&mut command, 0)?);
    }
    let records = records(&mut command, 1)?;
    let is_refuted = |record: &Value| {
        record["verdict"] == "refuted" && (record["kind"] != "value" || record["replayed"] == true)
    };
    if records.iter().any(is_refuted) {
        Ok(())
    } else {
        Err(format!("not refuted: {records:?}").into())
    }
}
