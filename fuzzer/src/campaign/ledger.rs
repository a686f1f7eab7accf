//! The state that a campaign's workers share.
//!
//! Workers finish in any order, but their results are entered in the order in which the work was
//! handed out. Which failures get reduced depends only on the batches before, and never on the
//! results of reductions. So one seed and case count give the same findings with any number of workers.
//! The exception is LLVM IR, whose batches are steered by whichever have been entered.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use laneproof_engine::Path;
use laneproof_mir::Release;

use super::bare::{Blame, Unexplained};
use super::evidence::{cause, is_vague};
use super::pipeline::{Compiled, is_wrong_code, worst};
use super::steering::{Seed, Steering};
use super::summary::{Discovery, Summary, VERDICTS};
use super::symptom::{Fingerprint, pass_at_fault};
use super::{Campaign, Case, Error, Finding, MOST_INSTRUCTIONS, Trial};
use crate::corpus::{Entry, Shelf};
use crate::ir::Module;
use laneproof_driver::check::{Config, Failure, Outcome, Severity};

/// The most failures of one batch and compiler that are reduced.
const REDUCTIONS_PER_BATCH: usize = 8;
/// A cause is reduced again when it has been seen this many times as often as at its last reduction.
const BACKOFF: u64 = 3;

/// In LLVM IR, a reduction takes as long as dozens of cases. A failure that is not wrong code gets one in this many.
const CASES_PER_LESSER_REDUCTION: u64 = 100;

/// What a worker learned from a batch.
#[derive(Default)]
pub(super) struct Harvest {
    pub(super) config: Config,
    pub(super) counts: Summary,
    pub(super) unexplained: Vec<Unexplained>,
    /// For each engine path, a proved case that reached it.
    witnesses: BTreeMap<Path, (Case, &'static str)>,
    /// The trials to consider for reduction, each with the number of its oracle.
    notable: Vec<(usize, Trial)>,
    /// What the snapshots of each program have shown.
    programs: Vec<(BTreeSet<u64>, Option<Seed>)>,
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
        self.counts.instructions += trial.input.instruction_count() as u64;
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
            let pass = trial
                .input
                .module()
                .map(|_| format!("{}: ", pass_at_fault(&trial)));
            let reason = pass.unwrap_or_default() + &Fingerprint::of(&trial).to_string();
            *self.counts.undecided.entry(reason).or_default() += 1;
        }
        if trial.is_failure() || undecided && keep_undecided {
            self.notable.push((oracle, trial));
        }
    }

    /// Counts a program under its worst outcome. One bug must not hide another, so every pass that fails is notable.
    pub(super) fn add_program(
        &mut self,
        oracle: usize,
        module: &Module,
        Compiled { outcomes, features }: Compiled,
        keep_undecided: bool,
    ) {
        let Some(worst) = worst(&outcomes) else {
            return;
        };
        let trial = |outcome: &Outcome| Trial {
            input: module.clone().into(),
            outcome: outcome.clone(),
        };
        self.add(oracle, trial(worst), std::iter::empty(), keep_undecided);
        let mut seen = BTreeSet::from([pass_at_fault(worst)]);
        // A later pass may well crash on an illegal instruction.
        let has_illegal = outcomes
            .iter()
            .any(|outcome| outcome.kind() == Some("illegal"));
        let others = outcomes.iter().filter(|outcome| {
            outcome.is_failure()
                && !(has_illegal && outcome.result.is_err())
                && seen.insert(pass_at_fault(outcome))
        });
        self.notable
            .extend(others.map(|outcome| (oracle, trial(outcome))));
        let seed = (worst.severity() == Severity::Clean)
            .then(|| Arc::new((self.config.clone(), module.clone())));
        self.programs.push((features, seed));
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
    /// The count at which the cause is next reduced.
    due: u64,
}

pub(super) struct Ledger<'a> {
    campaign: &'a Campaign,
    pub(super) summary: Summary,
    pub(super) started: Instant,
    pub(super) batches_begun: u64,
    pub(super) errands: VecDeque<Errand>,
    pub(super) steering: Steering,
    errands_begun: u64,
    lesser_reductions: u64,
    harvests: Sorter<Harvest>,
    reduced: Sorter<(Vec<Finding>, Vec<PathBuf>)>,
    causes: BTreeMap<(usize, String), Sightings>,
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
            steering: Steering::default(),
            errands_begun: 0,
            lesser_reductions: 0,
            harvests: Sorter::new(),
            reduced: Sorter::new(),
            causes: BTreeMap::new(),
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
            programs,
            unexplained,
        }) = self.harvests.pop()
        {
            self.count(counts);
            unexplained
                .into_iter()
                .try_for_each(|difference| self.file_difference(difference))?;
            programs
                .into_iter()
                .for_each(|(features, seed)| self.steering.enter(features, seed));
            self.summary.features = self.steering.feature_count();
            for (path, (case, verdict)) in witnesses {
                if !self.witnessed.contains(&path) {
                    self.witnessed.push(path);
                    let mut entry = Entry::new(&config, "", &case, Release::LATEST);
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
        summary.launches.add(counts.launches);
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

    /// Chooses the failures to reduce: those whose cause is due, the rarest and smallest first.
    fn schedule(
        &mut self,
        oracle: usize,
        config: &Config,
        trials: Vec<Trial>,
    ) -> Result<(), Error> {
        let mut ranked: Vec<_> = trials
            .into_iter()
            .map(|trial| ((oracle, cause(&trial)), trial))
            .collect();
        ranked
            .iter()
            .for_each(|(key, _)| self.causes.entry(key.clone()).or_default().seen += 1);
        ranked.sort_by_cached_key(|(key, trial)| {
            (
                self.causes[key].seen,
                !is_wrong_code(trial),
                trial.input.instruction_count(),
            )
        });
        let mut trials = Vec::new();
        for (key, trial) in ranked {
            let sightings = self.causes.entry(key).or_default();
            if sightings.seen < sightings.due || trials.len() == REDUCTIONS_PER_BATCH {
                continue;
            }
            sightings.due = (BACKOFF * sightings.due).max(sightings.seen + 1);
            // A crash's cause does not change as it is reduced, and each step costs a process.
            if trial.result.is_err() {
                sightings.due = u64::MAX;
            }
            let finding = Finding::new(&self.campaign.oracles[oracle], config, trial);
            let is_reported = finding.trial.input.module().is_some() && self.is_reported(&finding);
            if is_reported || self.is_known(&finding) {
                self.file(finding)?;
                continue;
            }
            if self.postpones(&finding) {
                self.causes
                    .entry((oracle, finding.cause.clone()))
                    .or_default()
                    .due = 0;
                self.leave_unreduced(finding)?;
                continue;
            }
            trials.push(finding.trial);
        }
        if trials.is_empty() {
            return Ok(());
        }
        let release = self.campaign.oracles[oracle].compiler.release();
        let drafts = trials.iter().map(|trial| {
            let entry = Entry::new(
                config,
                &trial.reason().unwrap_or_default(),
                &trial.input,
                release,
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

    /// The first program to reach a bug that was known only in MIR is worth a file.
    fn is_known(&self, finding: &Finding) -> bool {
        let (known, is_mir) = (&self.campaign.known, finding.trial.input.module().is_none());
        known
            .bug(&finding.cause, &finding.label)
            .is_some_and(|bug| is_mir || known.is_reached(bug))
    }

    fn postpones(&mut self, finding: &Finding) -> bool {
        let trial = &finding.trial;
        if trial.input.module().is_none()
            || is_wrong_code(trial)
            || !trial.is_failure()
            || !self.campaign.reduces
        {
            return false;
        }
        let is_early = self.lesser_reductions > self.summary.cases() / CASES_PER_LESSER_REDUCTION;
        self.lesser_reductions += u64::from(!is_early);
        is_early
    }

    fn leave_unreduced(&mut self, finding: Finding) -> Result<(), Error> {
        let draft =
            self.campaign
                .out
                .add(Shelf::Unreduced, &finding.cause, &finding.entry(&[])?)?;
        self.summary.unreduced.insert(finding.cause, draft);
        Ok(())
    }

    fn file_difference(
        &mut self,
        Unexplained {
            blame,
            cause,
            label,
            entry,
        }: Unexplained,
    ) -> Result<(), Error> {
        let known = self
            .campaign
            .known
            .bug(&cause, &label)
            .filter(|_| blame == Blame::Selection);
        let filed = match known {
            Some(bug) => Err(bug.to_owned()),
            None => Ok(self.campaign.out.add(Shelf::Findings, &cause, &entry)?),
        };
        self.summary.launches.causes.insert(cause, filed);
        Ok(())
    }

    /// Whether this campaign has written a finding that leaves no doubt about being the same.
    fn is_reported(&self, finding: &Finding) -> bool {
        let mut written = self
            .summary
            .new_findings()
            .map(|discovery| &discovery.finding);
        !is_vague(&finding.cause) && written.any(|earlier| earlier.cause == finding.cause)
    }

    fn file(&mut self, finding: Finding) -> Result<(), Error> {
        let Campaign {
            out,
            known,
            oracles,
            ..
        } = self.campaign;
        if !finding.trial.is_failure() {
            let title = format!("{} {}", pass_at_fault(&finding.trial), finding.cause);
            out.add(Shelf::Undecided, &title, &finding.entry(&[])?)?;
            return Ok(());
        }
        let bug = known.bug(&finding.cause, &finding.label).map(str::to_owned);
        let is_known = self.is_known(&finding);
        let mut earlier = self.summary.findings.iter_mut();
        // A cause that is known for one compiler is still news for another.
        let same = earlier
            .find(|seen| seen.finding.cause == finding.cause && (is_known || seen.file.is_some()));
        if let Some(same) = same {
            same.count += 1;
            return Ok(());
        }
        let is_long = finding
            .trial
            .input
            .module()
            .is_some_and(|module| module.instruction_count() > MOST_INSTRUCTIONS);
        if is_long && !is_known {
            return self.leave_unreduced(finding);
        }
        if let Some(draft) = self.summary.unreduced.remove(&finding.cause) {
            _ = std::fs::remove_file(draft);
        }
        let file = if is_known {
            None
        } else {
            Some(out.add(Shelf::Findings, &finding.cause, &finding.entry(oracles)?)?)
        };
        self.summary.findings.push(Discovery {
            finding,
            file,
            known: bug,
            after: self.started.elapsed(),
            count: 1,
        });
        Ok(())
    }
}
