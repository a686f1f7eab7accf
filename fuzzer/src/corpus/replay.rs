//! Checks a corpus entry again, and compares with what it records.

use std::path::Path;

use laneproof_engine::Stats;

use super::folder::overwrite;
use super::{Entry, Error};
use crate::campaign::{self, Oracle, cause, has_passes, pass_at_fault};
use crate::ir::Module;
use crate::launch::{Comparison, SELECTION, Snapshot};
use laneproof_driver::check::{self, Checker, Compiler, Input, Outcome};
use laneproof_driver::llc;

/// The verdicts from best to worst. A file gets the worst of its functions'.
const RANKING: [&str; 7] = [
    "unchanged",
    "vacuous",
    "proved",
    "unknown",
    "invalid",
    "crashed",
    "refuted",
];

/// One compiler's result on one entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The verdict, or `None` if the compiler lacks the pass or the target.
    pub verdict: Option<&'static str>,
    /// Why it is not proved.
    pub reason: Option<String>,
    /// The cause of a refutation or a crash.
    pub cause: Option<String>,
    /// The verdict that the entry records for this compiler.
    pub recorded: Option<String>,
}

impl Replayed {
    /// Whether there is a recorded verdict, and this is another.
    pub fn differs(&self) -> bool {
        self.recorded.is_some() && self.recorded.as_deref() != self.verdict
    }
}

/// The module of a file of LLVM IR.
pub fn read_module(name: &str, text: &str) -> Result<Module, Error> {
    Module::parse(text).map_err(|error| Error::Entry {
        file: name.into(),
        line: error.line,
        problem: error.problem.to_owned(),
    })
}

/// The outcome of llc's pipeline that an entry is about: a failure of a pass that its causes name, or else the worst.
///
/// A later release may have another bug, and an earlier one a false flag elsewhere. Neither is this entry's.
fn of_pipeline(input: &Input, entry: &Entry, oracle: &Oracle) -> Result<Option<Outcome>, Error> {
    if matches!(oracle.compiler, Compiler::Engine) {
        return Ok(None);
    }
    let mut checker = Checker::new(oracle.compiler.clone());
    (checker.options, checker.proves_spans) = (oracle.options.clone(), true);
    let mut outcomes = match checker.check(input) {
        Err(check::Error::Llc(llc::Error::Unknown { .. })) => return Ok(None),
        checked => checked?.outcomes,
    };
    let passes: Vec<_> = entry
        .causes
        .iter()
        .filter_map(|cause| Some(cause.split_once(": ")?.0))
        .collect();
    if !passes.is_empty() {
        let concerns = |outcome: &Outcome| {
            outcome.result.is_err()
                || outcome.verdict() == "proved"
                || passes.contains(&pass_at_fault(outcome))
        };
        outcomes.retain(concerns);
    }
    Ok(campaign::worst(&outcomes).cloned())
}

fn worst(input: &Input, entry: &Entry, oracle: &Oracle) -> Result<Option<Outcome>, Error> {
    if entry.is_ir() {
        return of_pipeline(input, entry, oracle);
    }
    let (module, config) = Checker::new(oracle.compiler.clone()).load(input)?;
    if config.passes.is_empty() {
        return Err(check::Error::NoPass {
            file: input.name().to_owned(),
        }
        .into());
    }
    if !has_passes(&oracle.compiler, &config) {
        return Ok(None);
    }
    let trials = match oracle.try_all(module.functions, &config, &mut Stats::default()) {
        Err(check::Error::Llc(llc::Error::Unknown { .. })) => return Ok(None),
        trials => trials?,
    };
    let worst = trials.into_iter().max_by_key(|trial| {
        RANKING
            .iter()
            .position(|&verdict| verdict == trial.verdict())
    });
    Ok(worst.map(|trial| trial.outcome))
}

/// No proof covers a fault of instruction selection. It is `refuted` if the bare machine shows it, and has no verdict
/// without an `lli` to compare with.
fn launch(input: &Input, entry: &Entry, oracle: &Oracle) -> Result<Replayed, Error> {
    let nothing = Replayed {
        verdict: None,
        reason: None,
        cause: None,
        recorded: None,
    };
    let (Some(bench), Some(text)) = (oracle.bench(), input.ir()) else {
        return Ok(nothing);
    };
    let config = check::Config::from_run_lines(text)
        .into_iter()
        .next()
        .unwrap_or_default();
    let compared = match bench.compare(
        &[&read_module(input.name(), text)?],
        &config,
        Snapshot::Final,
    ) {
        Err(llc::Error::Unknown { .. }) => return Ok(nothing),
        compared => compared.map_err(check::Error::from)?.swap_remove(0),
    };
    let (verdict, reason) = match compared {
        Comparison::Differs(difference) => ("refuted", difference.to_string()),
        Comparison::Agrees => (
            "unknown",
            "the bare machine agrees with lli on every input that it tried".to_owned(),
        ),
        Comparison::NotRun(why) => ("unknown", why),
    };
    Ok(Replayed {
        verdict: Some(verdict),
        reason: Some(reason),
        cause: None,
        recorded: entry.verdicts.get(&oracle.label()).cloned(),
    })
}

/// Runs each compiler on a file. With `update`, the file then records their verdicts, and the
/// cause of the last failure.
pub fn replay(file: &Path, oracles: &[Oracle], update: bool) -> Result<Vec<Replayed>, Error> {
    let (input, recorded) = (Input::read(file)?, Entry::read(file)?);
    let mut updated = recorded.clone();
    let mut results = Vec::new();
    for oracle in oracles {
        if recorded
            .causes
            .iter()
            .any(|cause| cause.starts_with(SELECTION))
        {
            let result = launch(&input, &recorded, oracle)?;
            updated.verdicts.extend(
                result
                    .verdict
                    .map(|verdict| (oracle.label(), verdict.to_owned())),
            );
            results.push(result);
            continue;
        }
        let outcome = worst(&input, &recorded, oracle)?;
        let trial = outcome.as_ref();
        results.push(Replayed {
            verdict: trial.map(Outcome::verdict),
            reason: trial.and_then(Outcome::reason),
            cause: trial.filter(|trial| trial.is_failure()).map(cause),
            recorded: recorded.verdicts.get(&oracle.label()).cloned(),
        });
        updated.verdicts.remove(&oracle.label());
        // That a release cannot read the file says nothing about its passes.
        let Some(trial) = outcome.filter(|trial| update && trial.verdict() != "invalid") else {
            continue;
        };
        updated
            .verdicts
            .insert(oracle.label(), trial.verdict().to_owned());
    }
    updated
        .causes
        .extend(results.iter().rev().find_map(|result| result.cause.clone()));
    if update && updated != recorded {
        overwrite(file, &updated)?;
    }
    Ok(results)
}
