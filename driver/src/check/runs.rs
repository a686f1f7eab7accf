//! Judges the runs of passes on one function of a compilation.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use laneproof_mir::Function;
use laneproof_verifier::{Contract, Verdict};
use rayon::prelude::*;

use super::cache::not_proved;
use super::job::{Job, Source};
use super::{Failure, Outcome, Pass, Severity, Sources, diff};
use crate::digest::Digest;
use crate::snapshots::{Capture, FunctionLog, Member, Sides, Sketch, Snapshots, Step, join};

const PARTIAL_LOG: &str =
    "the log shows only some passes; it must come from -print-changed or -print-after-all";

/// Which compilation of a function this is.
#[derive(Clone, Copy)]
pub(super) enum Round<'a> {
    /// Every wanted pass is listed.
    Only,
    /// Few passes are listed, and a span that is not proved can be looked into.
    First,
    /// The passes of those spans are listed too.
    Second(&'a Judged),
}

/// What one compilation has shown of a function.
#[derive(Default)]
pub(super) struct Judged {
    /// In the order of the passes. They are complete if no span is unproved.
    pub(super) outcomes: Vec<Outcome>,
    /// The passes of the spans that are not proved.
    pub(super) unproved: Vec<Pass>,
    /// The runs of the proved spans, but for the last of each.
    inside: HashSet<(Pass, usize)>,
    /// Each step's verdict. The next round may use it only for the very same pair.
    verdicts: HashMap<Digest, Outcome>,
}

/// What there is to do for a step.
enum Task {
    Done(Box<Outcome>),
    Judge(Result<Sides, Failure>),
}

impl Job<'_> {
    pub(super) fn judge_runs(
        &self,
        capture: &Capture,
        function: &FunctionLog,
        written: Option<&Function>,
        round: Round,
    ) -> Judged {
        let (name, mut found) = (&function.name, Judged::default());
        self.checker.announce(self.file, name);
        let is_log = self.source == Source::Log;
        let sketch = (is_log && capture.ending.names().is_empty())
            .then(|| Sketch::new(capture, function, &self.checker.parse_options(&self.config)));
        let header = match &sketch {
            _ if is_log && !function.is_whole() => Err(Failure::Unreadable(PARTIAL_LOG.to_owned())),
            Some(sketch) => sketch.as_ref().map(Sketch::header).map_err(Failure::clone),
            None => capture.ending.header(name),
        };
        let sketch = sketch.as_ref().and_then(|sketch| sketch.as_ref().ok());
        let header = match header {
            Ok(header) => header,
            Err(failure) => {
                found
                    .outcomes
                    .push(self.failure(name.clone(), None, failure));
                return found;
            }
        };
        let steps = capture.steps(function, self.config.passes.is_empty() && !is_log);
        let steps = match round {
            Round::Only => steps,
            Round::First => join(steps, |_| false),
            Round::Second(first) => join(steps, |run| {
                first.inside.contains(&(run.pass.clone(), run.instance))
            }),
        };
        let is_tentative = |step: &Step| step.is_joined && matches!(round, Round::First);
        let headers = [header].into_iter().chain(written);
        let start = self.digester(Contract::default(), headers).with(&sketch);

        let mut snapshots = Snapshots::new(capture, header, written, &steps);
        // The listings are read in order, and only as fast as the threads judge them.
        let tasks = steps
            .into_iter()
            .enumerate()
            .filter_map(|(position, step)| {
                let is_wanted = |member: &Member| self.is_wanted(&member.pass);
                if !step.members.iter().any(is_wanted) && !step.is_printing() {
                    snapshots.skip(&step);
                    return None;
                }
                let digest = snapshots.digest(&step, start.clone());
                let known = self.known(name, &step, digest, round);
                let known = known.filter(|known| is_tentative(&step) || !known.is_not_proved());
                let task = match known {
                    Some(outcome) => {
                        snapshots.skip(&step);
                        Task::Done(Box::new(outcome))
                    }
                    None => Task::Judge(snapshots.sides(&step)),
                };
                Some((position, step, digest, task))
            });
        let judged = tasks.par_bridge().map(|(position, step, digest, task)| {
            let outcome = match task {
                Task::Done(outcome) => *outcome,
                Task::Judge(sides) => {
                    let job = self.for_step(&step);
                    if let (Some(watcher), Ok([before, after])) = (&self.checker.watcher, &sides) {
                        watcher.sees(&job.config.passes, [before, after]);
                    }
                    let diff = sides.as_ref().ok().filter(|_| self.checker.keeps_diffs);
                    let diff = diff.map(|[before, after]| diff::unified(before, after).into());
                    let mut outcome = match is_tentative(&step) {
                        true => job.try_span(name, &step, sides),
                        false => job.judge_step(name, &step, sides, sketch),
                    };
                    self.remember(digest, &outcome);
                    outcome.diff = diff;
                    if outcome.severity() > Severity::Clean && outcome.pair.is_some() {
                        outcome.sources = Arc::new(Sources::of_listings(capture.texts(&step)));
                    }
                    outcome
                }
            };
            (position, step, digest, outcome)
        });
        let mut judged: Vec<_> = judged.collect();
        judged.sort_by_key(|(position, ..)| *position);

        for (_, step, digest, outcome) in judged {
            let runs = step.members.iter();
            if is_tentative(&step) && outcome.severity() > Severity::Clean {
                found.unproved.extend(runs.map(|run| run.pass.clone()));
                continue;
            }
            let cpu = Some(header.subtarget.cpu());
            let records = self.records(&step, &outcome).into_iter();
            found
                .outcomes
                .extend(records.map(|record| Outcome { cpu, ..record }));
            if matches!(round, Round::First) {
                // The printer is no run of the span that ends in the final MIR.
                let inside = runs.rev().skip(usize::from(!step.ends_in_final_mir()));
                let inside = inside.filter(|_| step.is_joined);
                found
                    .inside
                    .extend(inside.map(|run| (run.pass.clone(), run.instance)));
                found.verdicts.insert(digest, outcome);
            }
        }
        found
    }

    fn for_step(&self, step: &Step) -> Self {
        self.for_passes(
            step.members
                .iter()
                .map(|member| member.pass.clone())
                .collect(),
        )
    }

    /// A step's verdict, if that is known without its sides.
    fn known(&self, name: &str, step: &Step, digest: Digest, round: Round) -> Option<Outcome> {
        if let Round::Second(first) = round
            && let Some(outcome) = first.verdicts.get(&digest)
        {
            return Some(outcome.clone());
        }
        let report = match step.is_idle() {
            true => Verdict::Unchanged.into(),
            false => self.recall(digest)?,
        };
        Some(self.for_step(step).outcome(name.to_owned(), Ok(report)))
    }

    /// A clean verdict, or [`not_proved`].
    fn try_span(&self, name: &str, step: &Step, sides: Result<Sides, Failure>) -> Outcome {
        let mut options = self.options(step.contract());
        (options.timeout, options.refutes) = (options.timeout / 5, false);
        let sides = sides.ok().filter(|_| !step.skips_stage);
        let report = sides.map(|[before, after]| super::judge(&before, &after, &options));
        let report = report.map(|mut report| {
            report.verdict = match report.verdict {
                // Its passes may have undone each other's changes.
                Verdict::Proved | Verdict::Unchanged => Verdict::Proved,
                Verdict::Vacuous => Verdict::Vacuous,
                _ => not_proved(),
            };
            report
        });
        self.outcome(
            name.to_owned(),
            Ok(report.unwrap_or_else(|| not_proved().into())),
        )
    }

    fn judge_step(
        &self,
        name: &str,
        step: &Step,
        sides: Result<Sides, Failure>,
        sketch: Option<&Sketch>,
    ) -> Outcome {
        let result = match (sides, sketch) {
            (Err(failure), _) => Err(failure),
            (Ok(_), _) if step.skips_stage => Err(Failure::Unreadable(
                "llc did not list these passes when it was asked to".to_owned(),
            )),
            (Ok([before, after]), _) if step.is_printing() && is_same_code(&before, &after) => {
                Ok(Verdict::Unchanged.into())
            }
            (Ok(sides), Some(sketch)) => return self.judge_sketched(sketch, step, &sides),
            (Ok([before, after]), None) => {
                return self.judge_pair(&before, &after, step.contract());
            }
        };
        self.outcome(name.to_owned(), result)
    }

    /// Gives the step's verdict to each of its runs that is wanted.
    fn records(&self, step: &Step, outcome: &Outcome) -> Vec<Outcome> {
        let is_unchanged = outcome.verdict() == "unchanged";
        let is_end = |run: &Member| {
            let mut ends = [step.members.first(), step.members.last()]
                .into_iter()
                .flatten();
            !step.is_joined && ends.any(|end| end.pass == run.pass)
        };
        // In a whole pipeline, most runs change nothing and need no record.
        let is_news = |run: &Member| {
            run.changes || run.pass.is_always_reported() || (is_end(run) && !is_unchanged)
        };
        let is_reported = |run: &&Member| match step.is_printing() {
            true => outcome.severity() > Severity::Clean,
            false => self.is_wanted(&run.pass) && (!self.config.passes.is_empty() || is_news(run)),
        };
        let record = |run: &Member| {
            let is_idle = step.is_joined && !run.changes && outcome.severity() == Severity::Clean;
            let verdict = match is_idle {
                true => (self.for_passes(vec![run.pass.clone()]))
                    .outcome(outcome.function.clone(), Ok(Verdict::Unchanged.into())),
                false => outcome.clone(),
            };
            Outcome {
                pass: run.pass.to_string(),
                instance: Some(run.instance),
                changes: run.changes && !is_unchanged,
                is_listed: !run.is_hidden,
                ..verdict
            }
        };
        step.members
            .iter()
            .filter(is_reported)
            .map(record)
            .collect()
    }
}

/// MIR numbers metadata in its own way, so memory operands and debug information are left out. They are not encoded.
fn is_same_code(listed: &Function, printed: &Function) -> bool {
    let code = |function| {
        let instrs = Function::instrs(function).filter(|(_, instr)| !instr.opcode.is_debug());
        instrs.map(|(at, instr)| (at.block, instr.opcode, instr.bundled, &instr.operands))
    };
    listed.blocks.len() == printed.blocks.len() && code(listed).eq(code(printed))
}
