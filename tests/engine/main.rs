//! Tests of the engine, one per file under `tests/engine`, `tests/cases` and `tests/bugs`.
//!
//! The engine runs the passes of the file's RUN line, and the verifier must prove each function that changes. A file
//! can ask for more:
//!
//! - `# PATHS: a b` names paths that must fire.
//! - `# CHECK: text` must occur in the output, after the previous `CHECK`.
//! - `# CHECK-NOT: text` must not occur in the output.
//! - `# UNCHANGED` requires that no function changes.
//! - `# RELEASE: 21` names the LLVM release to follow.
//! - `# ERROR: text` expects the engine to refuse, with these words.

use std::path::Path as FilePath;
use std::sync::Arc;

use laneproof_driver::check::{Checker, Compiler, Input, find_inputs};
use laneproof_engine::{Options, Pass, Path, Stats};
use laneproof_mir::{Module, Release};
use laneproof_verifier::Contract;
use libtest_mimic::{Arguments, Failed, Trial};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn main() -> std::process::ExitCode {
    let folders = ["tests/engine", "tests/cases", "tests/bugs"]
        .map(|folder| FilePath::new(ROOT).join(folder));
    let mut files = find_inputs(&folders).unwrap();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "mir"));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "mir"));
    files.retain(|file| !file.ends_with("bad.mir") && !file.ends_with("good.mir"));
    let (mut trials, mut cases) = (Vec::new(), Vec::new());
    for file in files {
        let name = file.strip_prefix(ROOT).unwrap().display().to_string();
        match Case::read(&file) {
            Ok(Some(case)) => {
                let case = Arc::new(case);
                cases.push(case.clone());
                trials.push(Trial::test(name, move || run(&case)));
            }
            Ok(None) if !name.starts_with("tests/engine") => {}
            Ok(None) => trials.push(Trial::test(name, || {
                Err("the engine has no such pass".into())
            })),
            Err(error) => trials.push(Trial::test(name, move || Err(error))),
        }
    }
    trials.push(Trial::test("every path has a file", move || {
        every_path_fires(&cases)
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn directives<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(move |line| line.strip_prefix(key))
        .map(str::trim)
}

struct Case {
    text: String,
    module: Module,
    passes: Vec<Pass>,
    options: Options,
}

impl Case {
    /// `None` if the engine lacks one of the file's passes.
    fn read(file: &FilePath) -> Result<Option<Self>, Failed> {
        let input = Input::read(file)?;
        let (module, config) = Checker::new(Compiler::Engine).load(&input)?;
        let text = input.mir()?.to_owned();
        let mut options = Options::default();
        for flag in &config.flags {
            options.apply_flag(flag)?;
        }
        if let Some(major) = directives(&text, "# RELEASE:").next() {
            options.release = Release::new(major.parse()?).ok_or("no such release")?;
        }
        let passes = config
            .passes
            .iter()
            .map(|pass| pass.name().parse().ok())
            .collect::<Option<_>>();
        Ok(passes.map(|passes| Self {
            text,
            module,
            passes,
            options,
        }))
    }

    fn transform(&self, stats: &mut Stats) -> Result<Module, laneproof_engine::Error> {
        let mut module = self.module.clone();
        for function in &mut module.functions {
            for &pass in &self.passes {
                laneproof_engine::run(pass, function, &self.options, stats)?;
            }
        }
        Ok(module)
    }
}

fn run(case: &Case) -> Result<(), Failed> {
    let directives = |key| directives(&case.text, key);
    let mut stats = Stats::default();
    let module = match (case.transform(&mut stats), directives("# ERROR:").next()) {
        (Ok(module), None) => module,
        (Err(error), Some(expected)) if error.to_string().contains(expected) => return Ok(()),
        (Err(error), _) => return Err(format!("the engine refused: {error}").into()),
        (Ok(_), Some(expected)) => {
            return Err(format!("the engine did not refuse with `{expected}`").into());
        }
    };
    let output = module.to_string();
    let fail = |problem: String| Err(format!("{problem}\n{output}{stats:?}").into());
    for name in directives("# PATHS:").flat_map(str::split_whitespace) {
        if Path::from_name(name).is_none_or(|path| stats.count(path) == 0) {
            return fail(format!("the path {name} did not fire"));
        }
    }
    let mut rest = output.as_str();
    for expected in directives("# CHECK:") {
        let Some((_, after)) = rest.split_once(expected) else {
            return fail(format!("`{expected}` is missing"));
        };
        rest = after;
    }
    if let Some(found) = directives("# CHECK-NOT:").find(|unwanted| output.contains(unwanted)) {
        return fail(format!("`{found}` is in the output"));
    }
    let allowed: &[_] = match directives("# UNCHANGED").next() {
        Some(_) => &["unchanged"],
        None => &["proved", "unchanged"],
    };
    let mut options = laneproof_verifier::Options::default();
    options.contract = Contract::of_passes(case.passes.iter().map(|pass| pass.name()))?;
    options.release = case.options.release;
    for (before, after) in case.module.functions.iter().zip(&module.functions) {
        let verdict = laneproof_verifier::verify(before, after, &options).verdict;
        if !allowed.contains(&verdict.name()) {
            return fail(format!(
                "{} is {}: {}",
                before.name,
                verdict.name(),
                verdict.reason().unwrap_or_default()
            ));
        }
    }
    Ok(())
}

fn every_path_fires(cases: &[Arc<Case>]) -> Result<(), Failed> {
    let mut stats = Stats::default();
    for case in cases {
        // A refusal is judged by the file's own test.
        case.transform(&mut stats).ok();
    }
    let paths = Path::ALL.iter();
    let missed: Vec<_> = paths.filter(|&&path| stats.count(path) == 0).collect();
    if missed.is_empty() {
        Ok(())
    } else {
        Err(format!("no file reaches {missed:?}").into())
    }
}
