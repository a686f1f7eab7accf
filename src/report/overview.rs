//! Counts the verdicts of a run, and picks the failures that its report shows in full: the first of each cause.
//!
//! Against a baseline, what is new comes first. A failure that the baseline cannot be asked about waits for the end,
//! and is told in short.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use laneproof_driver::check::{Outcome, Severity};
use laneproof_fuzzer::campaign::VERDICTS;
use serde::{Deserialize, Serialize};

use super::style::{BOLD, inert};
use super::{cause, terminal};
use crate::status::{Error, Status};

/// The most failures that are named as having the cause of an earlier one.
const NAMED: usize = 3;

/// How a verdict counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Standing {
    #[default]
    Counted,
    /// It counts too, but the baseline gave no verdict to compare with.
    NoBaseline,
    Suppressed,
    NoWorse,
}

/// A verdict that is not clean, as the overview needs it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) standing: Standing,
    cause: String,
    /// The pass, the function and the file.
    subject: String,
    /// The first two.
    name: String,
    /// The failure in full, where it had to be written down in advance.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) report: String,
}

impl Entry {
    pub(super) fn new(outcome: &Outcome, is_suppressed: bool, has_baseline: bool) -> Self {
        let is_clean = outcome.severity() == Severity::Clean;
        let standing = match outcome.baseline {
            _ if is_clean => return Self::default(),
            _ if is_suppressed => Standing::Suppressed,
            _ if outcome.is_no_worse => Standing::NoWorse,
            None | Some("invalid") if has_baseline => Standing::NoBaseline,
            _ => Standing::Counted,
        };
        Self {
            standing,
            cause: cause::of(outcome),
            subject: terminal::subject(outcome),
            name: format!("{} on {}", terminal::pass_label(outcome), outcome.function),
            report: String::new(),
        }
    }

    pub(super) fn counts(&self) -> bool {
        self.standing <= Standing::NoBaseline
    }
}

/// The failures with one cause.
struct Group {
    verdict: &'static str,
    example: String,
    /// The example's report, while it waits for the end.
    held: Option<String>,
    others: usize,
    named: Vec<String>,
}

#[derive(Default)]
pub(super) struct Overview {
    counts: BTreeMap<(Standing, &'static str), usize>,
    groups: Vec<Group>,
    /// Each cause's position among the groups.
    positions: HashMap<String, usize>,
    pub(super) skipped_files: usize,
    pub(super) failed_files: usize,
}

impl Overview {
    pub(super) fn count(&mut self, verdict: &'static str, entry: &Entry) {
        *self.counts.entry((entry.standing, verdict)).or_default() += 1;
    }

    /// Takes a failure that counts. Gives its report if that is to be shown now.
    pub(super) fn group(
        &mut self,
        verdict: &'static str,
        entry: &Entry,
        report: impl FnOnce() -> String,
    ) -> Option<String> {
        let is_new = entry.standing == Standing::Counted;
        let Some(&position) = self.positions.get(&entry.cause) else {
            let (shown, held) = if is_new {
                (Some(report()), None)
            } else {
                (None, Some(without_excerpts(&report())))
            };
            self.positions
                .insert(entry.cause.clone(), self.groups.len());
            self.groups.push(Group {
                verdict,
                example: entry.subject.clone(),
                held,
                others: 0,
                named: Vec::new(),
            });
            return shown;
        };
        let group = &mut self.groups[position];
        group.others += 1;
        if is_new && group.held.take().is_some() {
            group.example.clone_from(&entry.subject);
            return Some(report());
        }
        if group.named.len() < NAMED && !group.named.contains(&entry.name) {
            group.named.push(entry.name.clone());
        }
        None
    }

    /// The reports that have waited, and a line for each cause that had more than its example.
    pub(super) fn closing(&self) -> String {
        let mut text: String = self
            .groups
            .iter()
            .filter_map(|group| group.held.as_deref())
            .collect();
        if !text.is_empty() {
            text = format!("{BOLD}With no usable baseline, so perhaps not new:{BOLD:#}\n\n{text}");
        }
        for group in self.groups.iter().filter(|group| group.others > 0) {
            let Group {
                verdict,
                example,
                others,
                named,
                ..
            } = group;
            let names = match named.len() {
                0 => String::new(),
                count if count < *others => format!(", such as {}", named.join(", ")),
                _ => format!(": {}", named.join(", ")),
            };
            _ = writeln!(
                text,
                "{}",
                inert(&format!("{others} more {verdict} like {example}{names}"))
            );
        }
        text
    }

    fn sum(&self, is_wanted: impl Fn(Standing, &str) -> bool) -> usize {
        let wanted = self
            .counts
            .iter()
            .filter(|((standing, verdict), _)| is_wanted(*standing, verdict));
        wanted.map(|(_, count)| count).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Such as `3 files: 10 proved, 1 refuted`.
    pub(super) fn summary(&self, files: usize) -> String {
        let list = |counts: &mut dyn Iterator<Item = (usize, &str)>| {
            let parts = counts.filter(|(count, _)| *count > 0);
            parts
                .map(|(count, what)| format!("{count} {what}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let verdicts = |wanted| {
            VERDICTS.map(|name| {
                (
                    self.sum(|standing, verdict| (standing, verdict) == (wanted, name)),
                    name,
                )
            })
        };
        let all = |wanted| self.sum(|standing, _| standing == wanted);
        let apart = format!(
            "with no usable baseline ({})",
            list(&mut verdicts(Standing::NoBaseline).into_iter())
        );
        let others = [
            (all(Standing::NoBaseline), apart.as_str()),
            (all(Standing::Suppressed), "suppressed"),
            (all(Standing::NoWorse), "no worse than the baseline"),
            (self.skipped_files, "skipped with nothing to check"),
            (self.failed_files, "not checked after an error"),
        ];
        let parts = list(&mut verdicts(Standing::Counted).into_iter().chain(others));
        format!("{files} file{}: {parts}", if files == 1 { "" } else { "s" })
    }

    /// A run that compared nothing is an error.
    pub(super) fn status(&self) -> Result<Status, Error> {
        if !self.is_empty() && self.sum(|_, verdict| verdict != "vacuous") == 0 {
            return Err("every verdict is `vacuous`, so no value was compared".into());
        }
        let counted = self
            .counts
            .keys()
            .filter(|(standing, _)| *standing <= Standing::NoBaseline);
        let statuses = counted.map(|(_, verdict)| Status::of_verdict(verdict));
        let failed = (self.failed_files > 0).then_some(Status::BadInput);
        Ok(statuses.chain(failed).max().unwrap_or_default())
    }
}

/// A report's first paragraph, and the one with its commands.
fn without_excerpts(report: &str) -> String {
    let mut paragraphs = report.trim_end().split("\n\n");
    let first = paragraphs.next().into_iter();
    let commands = paragraphs.last().filter(|last| last.contains("replay:"));
    first.chain(commands).collect::<Vec<_>>().join("\n") + "\n\n"
}
