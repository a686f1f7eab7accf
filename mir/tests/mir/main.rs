//! Tests of the MIR crate. Each file in `accepted/` and `refused/` is a test.

mod assembler;
mod cfg;
mod damage;
mod facts;
mod llc;
mod text;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use laneproof_mir::{Module, ParseOptions, Subtarget, parse};
use libtest_mimic::{Arguments, Trial};

fn files(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests")
            .join(folder),
    )
    .unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
        .into_iter()
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn read(text: &str) -> Module {
    parse(text, &ParseOptions::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn subtarget(cpu: &str) -> Subtarget {
    Subtarget::new("amdgcn-amd-amdhsa", cpu, "").unwrap()
}

/// Runs a tool of LLVM 22, which the environment variable may replace.
fn llvm(variable: &str, tool: &str, arguments: &[&str], input: &str) -> Output {
    let tool = std::env::var(variable).unwrap_or_else(|_| format!("{tool}-22"));
    let mut command = Command::new(&tool);
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .unwrap_or_else(|error| panic!("{tool}: {error}; ci/setup llvm installs it"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    })
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() {
    let mut trials = Vec::new();
    for (kind, folder, test) in [
        ("text", "accepted", text::accepted as fn(&str)),
        ("llc", "accepted", llc::reads_the_same),
        ("text", "refused", text::refused),
    ] {
        for (path, contents) in files(folder) {
            let name = format!("{kind}::{folder}/{}", path.file_name().unwrap().display());
            trials.push(trial(name, move || test(&contents)));
        }
    }
    let groups = [
        text::TESTS,
        facts::TESTS,
        cfg::TESTS,
        damage::TESTS,
        llc::TESTS,
        assembler::TESTS,
    ];
    trials.extend(
        groups
            .concat()
            .into_iter()
            .map(|(name, test)| trial(name.trim_start_matches("mir::").to_owned(), test)),
    );
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// The tests of one module, with their names.
type Tests = &'static [(&'static str, fn())];

macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub(crate) const TESTS: crate::Tests = &[$((concat!(module_path!(), "::", stringify!($test)), $test)),*];
    };
}
use tests;
