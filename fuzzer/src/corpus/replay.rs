//! Checks a corpus entry again, and compares with what it records.

use std::path::Path;

use laneproof_engine::Stats;

use super::folder::overwrite;
use super::{Entry, Error};
use crate::campaign::{Finding, Oracle, Trial, has_passes};
use laneproof_driver::check::{self, Checker, Input};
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
    /// The verdict that the entry records for this compiler.
    pub recorded: Option<String>,
}

impl Replayed {
    /// Whether there is a recorded verdict, and this is another.
    pub fn differs(&self) -> bool {
        self.recorded.is_some() && self.recorded.as_deref() != self.verdict
    }
}

fn worst(input: &Input, oracle: &Oracle) -> Result<Option<(check::Config, Trial)>, Error> {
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
    Ok(worst.map(|trial| (config, trial)))
}

/// Runs each compiler on a file. With `update`, the file then records their verdicts, and the
/// causes of their failures if it named none.
pub fn replay(file: &Path, oracles: &[Oracle], update: bool) -> Result<Vec<Replayed>, Error> {
    let (input, recorded) = (Input::read(file)?, Entry::read(file)?);
    let mut updated = recorded.clone();
    let mut results = Vec::new();
    for oracle in oracles {
        let outcome = worst(&input, oracle)?;
        let trial = outcome.as_ref().map(|(_, trial)| trial);
        results.push(Replayed {
            verdict: trial.map(|trial| trial.verdict()),
            reason: trial.and_then(|trial| trial.reason()),
            recorded: recorded.verdicts.get(&oracle.label()).cloned(),
        });
        updated.verdicts.remove(&oracle.label());
        // That a release cannot read the file says nothing about its passes.
        let Some((config, trial)) =
            outcome.filter(|(_, trial)| update && trial.verdict() != "invalid")
        else {
            continue;
        };
        updated
            .verdicts
            .insert(oracle.label(), trial.verdict().to_owned());
        if trial.is_failure() && recorded.causes.is_empty() {
            let reduced = oracle.reduce(&[trial], &config)?.into_iter();
            updated
                .causes
                .extend(reduced.map(|trial| Finding::new(oracle, &config, trial).cause));
        }
    }
    if update && updated != recorded {
        overwrite(file, &updated)?;
    }
    Ok(results)
}
