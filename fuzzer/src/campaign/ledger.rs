//! The state that a campaign's workers share.
//!
//! Workers finish in any order, but their results are entered in the order in which the work was
//! handed out. Which failures get reduced depends only on the batches before, and never on the
//! results of reductions. So one seed and case count give the same findings with any number of workers.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use laneproof_engine::Path;
use laneproof_mir::Function;

use super::summary::{Discovery, Summary, VERDICTS};
use super::symptom::{Fingerprint, symptom};
use super::{Campaign, Error, Finding, Trial};
use crate::corpus::{Entry, Shelf};
use laneproof_driver::check::{Config, Failure};

/// The most failures of one batch and compiler that are reduced.
const REDUCTIONS_PER_BATCH: usize = 8;
/// A symptom is reduced again when it has been seen this many times as often as at its last reduction.
const BACKOFF: u64 = 3;

/// What a worker learned from a batch.
#[derive(Default)]
pub(super) struct Harvest {
    pub(super) config: Config,
    counts: Summary,
    /// For each engine path, a proved case that reached it.
    witnesses: BTreeMap<Path, (Function, &'static str)>,
    /// The trials to consider for reduction, each with the number of its oracle.
    notable: Vec<(usize, Trial)>,
}

impl Harvest {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            ..Self::default()
        }
    }

    pub(super) fn add(
        &mut self,
        oracle: usize,
        trial: Trial,
        paths: impl Iterator<Item = Path>,
        keep_undecided: bool,
    ) {
        if matches!(trial.result, Err(Failure::Untried)) {
            return;
        }
        let verdict = trial.verdict();
        let column = VERDICTS.iter().position(|&name| name == verdict);
        column
            .into_iter()
            .for_each(|column| self.counts.verdicts[column] += 1);
        self.counts.instructions += trial
            .input
            .blocks
            .iter()
            .map(|block| block.instrs.len() as u64)
            .sum::<u64>();
        for path in paths {
            *self.counts.paths.entry(path).or_default() += 1;
            if matches!(verdict, "proved" | "unchanged") {
                self.witnesses
                    .entry(path)
                    .or_insert_with(|| (trial.input.clone(), verdict));
            }
        }
        let undecided = matches!(verdict, "unknown" | "invalid");
        if undecided {
            *self
                .counts
                .undecided
                .entry(Fingerprint::of(&trial).to_string())
                .or_default() += 1;
        }
        if trial.is_failure() || undecided && keep_undecided {
            self.notable.push((oracle, trial));
        }
    }
}

/// Failures of one oracle and configuration, to be reduced together.
pub(super) struct Errand {
    pub(super) number: u64,
    pub(super) oracle: usize,
    pub(super) config: Config,
    pub(super) trials: Vec<Trial>,
    /// Where the failures wait, so that killing the process does not lose them.
    pub(super) drafts: Vec<PathBuf>,
}

/// Values that arrive in any order and leave in order.
struct Sorter<T> {
    waiting: BTreeMap<u64, T>,
    next: u64,
}

impl<T> Sorter<T> {
    fn new() -> Self {
        Self {
            waiting: BTreeMap::new(),
            next: 0,
        }
    }

    fn pop(&mut self) -> Option<T> {
        let value = self.waiting.remove(&self.next)?;
        self.next += 1;
        Some(value)
    }
}

#[derive(Default)]
struct Sightings {
    seen: u64,
    /// The count at which the symptom is next reduced.
    due: u64,
}

pub(super) struct Ledger<'a> {
    campaign: &'a Campaign,
    pub(super) summary: Summary,
    pub(super) started: Instant,
    pub(super) batches_begun: u64,
    pub(super) errands: VecDeque<Errand>,
    errands_begun: u64,
    harvests: Sorter<Harvest>,
    reduced: Sorter<(Vec<Finding>, Vec<PathBuf>)>,
    symptoms: BTreeMap<(usize, String), Sightings>,
    witnessed: Vec<Path>,
}

impl<'a> Ledger<'a> {
    pub(super) fn new(campaign: &'a Campaign) -> Self {
        Self {
            campaign,
            summary: Summary::default(),
            started: Instant::now(),
            batches_begun: 0,
            errands: VecDeque::new(),
            errands_begun: 0,
            harvests: Sorter::new(),
            reduced: Sorter::new(),
            symptoms: BTreeMap::new(),
            witnessed: Vec::new(),
        }
    }

    pub(super) fn enter_harvest(&mut self, number: u64, harvest: Harvest) -> Result<(), Error> {
        self.harvests.waiting.insert(number, harvest);
        while let Some(Harvest {
            config,
            counts,
            witnesses,
            mut notable,
        }) = self.harvests.pop()
        {
            self.count(counts);
            for (path, (function, verdict)) in witnesses {
                if !self.witnessed.contains(&path) {
                    self.witnessed.push(path);
                    let mut entry = Entry::new(&config, "", &function.to_string());
                    entry
                        .verdicts
                        .insert("engine".to_owned(), verdict.to_owned());
                    self.campaign.out.add(Shelf::Paths, path.name(), &entry)?;
                }
            }
            for oracle in 0..self.campaign.oracles.len() {
                let trials = notable
                    .extract_if(.., |(owner, _)| *owner == oracle)
                    .map(|(_, trial)| trial);
                self.schedule(oracle, &config, trials.collect())?;
            }
        }
        Ok(())
    }

    fn count(&mut self, counts: Summary) {
        let summary = &mut self.summary;
        summary
            .verdicts
            .iter_mut()
            .zip(counts.verdicts)
            .for_each(|(total, more)| *total += more);
        summary.instructions += counts.instructions;
        for (path, cases) in counts.paths {
            if !summary.paths.contains_key(&path) {
                summary.first_reached.push((path, summary.cases()));
            }
            *summary.paths.entry(path).or_default() += cases;
        }
        for (reason, cases) in counts.undecided {
            *summary.undecided.entry(reason).or_default() += cases;
        }
    }

    /// Chooses the failures to reduce: those whose symptom is due, the rarest and smallest first.
    fn schedule(
        &mut self,
        oracle: usize,
        config: &Config,
        trials: Vec<Trial>,
    ) -> Result<(), Error> {
        let mut ranked: Vec<_> = trials
            .into_iter()
            .map(|trial| ((oracle, symptom(&trial, config)), trial))
            .collect();
        ranked
            .iter()
            .for_each(|(key, _)| self.symptoms.entry(key.clone()).or_default().seen += 1);
        ranked.sort_by_cached_key(|(key, trial)| {
            (self.symptoms[key].seen, trial.input.instrs().count())
        });
        let mut trials = Vec::new();
        for (key, trial) in ranked {
            let sightings = self.symptoms.entry(key).or_default();
            if sightings.seen < sightings.due || trials.len() == REDUCTIONS_PER_BATCH {
                continue;
            }
            sightings.due = (BACKOFF * sightings.due).max(sightings.seen + 1);
            // A crash's cause needs no reduction, and reducing it costs a process for each step.
            if trial.result.is_err() {
                sightings.due = u64::MAX;
                let finding = Finding::new(&self.campaign.oracles[oracle], config, trial.clone());
                if self.campaign.known.has(&finding.cause, &finding.label) {
                    self.file(finding)?;
                    continue;
                }
            }
            trials.push(trial);
        }
        if trials.is_empty() {
            return Ok(());
        }
        let release = self.campaign.oracles[oracle].compiler.release();
        let drafts = trials.iter().map(|trial| {
            let entry = Entry::new(
                config,
                &trial.reason().unwrap_or_default(),
                &trial.input.print(release),
            );
            self.campaign.out.add_draft(&entry)
        });
        let drafts = drafts.collect::<Result<_, _>>()?;
        if !self.campaign.reduces {
            return Ok(());
        }
        self.errands.push_back(Errand {
            number: self.errands_begun,
            oracle,
            config: config.clone(),
            trials,
            drafts,
        });
        self.errands_begun += 1;
        Ok(())
    }

    pub(super) fn enter_findings(
        &mut self,
        errand: Errand,
        findings: Vec<Finding>,
    ) -> Result<(), Error> {
        self.reduced
            .waiting
            .insert(errand.number, (findings, errand.drafts));
        while let Some((findings, drafts)) = self.reduced.pop() {
            findings
                .into_iter()
                .try_for_each(|finding| self.file(finding))?;
            // Another campaign in the same folder may have removed the same draft.
            drafts
                .iter()
                .for_each(|draft| _ = std::fs::remove_file(draft));
        }
        Ok(())
    }

    fn file(&mut self, finding: Finding) -> Result<(), Error> {
        let Campaign {
            out,
            known,
            oracles,
            ..
        } = self.campaign;
        if !finding.trial.is_failure() {
            out.add(Shelf::Undecided, &finding.cause, &finding.entry(&[])?)?;
            return Ok(());
        }
        let is_known = known.has(&finding.cause, &finding.label);
        let mut earlier = self.summary.findings.iter_mut();
        // A cause that is known for one compiler is still news for another.
        let same = earlier
            .find(|seen| seen.finding.cause == finding.cause && (is_known || seen.file.is_some()));
        if let Some(same) = same {
            same.count += 1;
            return Ok(());
        }
        let file = if is_known {
            None
        } else {
            Some(out.add(Shelf::Findings, &finding.cause, &finding.entry(oracles)?)?)
        };
        self.summary.findings.push(Discovery {
            finding,
            file,
            after: self.started.elapsed(),
            count: 1,
        });
        Ok(())
    }
}
