//! The causes that belong to known bugs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use laneproof_driver::check::Outcome;
use laneproof_mir::Release;

use super::Entry;
use crate::campaign::{cause, is_vague, is_within};

/// For each cause, the bugs that have it, each with the labels of the compilers that have the bug.
///
/// A cause that shows in a release not listed for it is news: the bug has come back, or this is another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known {
    causes: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
    /// The bugs that a file of LLVM IR shows.
    reached: BTreeSet<String>,
}

static BUILT_IN: LazyLock<Known> = LazyLock::new(|| {
    let mut known = Known::default();
    for line in include_str!("known.txt").lines() {
        if let [cause, labels, bug, language] = line.split('\t').collect::<Vec<_>>()[..] {
            known.add(cause, bug, labels.split(' '));
            known
                .reached
                .extend((language == "IR").then(|| bug.to_owned()));
        }
    }
    known
});

impl Known {
    /// The findings in the corpus that laneproof was built with.
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    fn add<'a>(&mut self, cause: &str, bug: &str, labels: impl Iterator<Item = &'a str>) {
        for label in labels {
            let bugs = self.causes.entry(cause.to_owned()).or_default();
            bugs.entry(bug.to_owned())
                .or_default()
                .insert(label.to_owned());
        }
    }

    /// Adds the causes of the entry in this file.
    pub fn learn(&mut self, file: &Path, entry: &Entry) {
        for cause in &entry.causes {
            self.add(cause, &entry.bug(file), entry.failing());
        }
        self.reached.extend(entry.is_ir().then(|| entry.bug(file)));
    }

    /// Whether a program in LLVM IR is known to reach the bug.
    pub fn is_reached(&self, bug: &str) -> bool {
        self.reached.contains(bug)
    }

    /// The bug with this cause that the compiler of this label is known to have. A later release than laneproof knows is
    /// taken to have the bugs of the latest.
    pub fn bug(&self, cause: &str, label: &str) -> Option<&str> {
        let release = label
            .strip_prefix("llvm-")
            .and_then(|major| major.parse::<Release>().ok());
        let inherited = release
            .filter(|&release| release > Release::LATEST)
            .map(|_| format!("llvm-{}", Release::LATEST));
        let same = self.causes.get(cause).filter(|_| !is_vague(cause));
        let within = self
            .causes
            .iter()
            .filter(|(known, _)| !is_vague(known) && is_within(known, cause));
        let bugs = same
            .into_iter()
            .chain(within.map(|(_, bugs)| bugs))
            .flatten();
        let found = bugs.filter(|(_, labels)| {
            labels.contains(label)
                || inherited
                    .as_ref()
                    .is_some_and(|label| labels.contains(label))
        });
        let found = found.map(|(bug, _)| bug.as_str());
        found.min_by_key(|bug| !self.is_reached(bug))
    }

    /// The bug that a failure of this release of LLVM matches.
    pub fn bug_of(&self, outcome: &Outcome, major: u32) -> Option<&str> {
        outcome
            .is_failure()
            .then(|| self.bug(&cause(outcome), &format!("llvm-{major}")))?
    }

    /// A line for each cause: the cause, a tab and its labels. `with_bugs` gives the form that [`Known::built_in`] reads,
    /// which has a line for each bug of a cause, with the bug's name and `IR` or `MIR` after further tabs.
    pub fn list(&self, with_bugs: bool) -> String {
        let joined = |labels: BTreeSet<&String>| {
            labels
                .into_iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let lines = self
            .causes
            .iter()
            .flat_map(|(cause, bugs)| match with_bugs {
                true => bugs
                    .iter()
                    .map(|(bug, labels)| {
                        format!(
                            "{cause}\t{}\t{bug}\t{}\n",
                            joined(labels.iter().collect()),
                            if self.is_reached(bug) { "IR" } else { "MIR" }
                        )
                    })
                    .collect(),
                false => vec![format!(
                    "{cause}\t{}\n",
                    joined(bugs.values().flatten().collect())
                )],
            });
        lines.collect()
    }
}
