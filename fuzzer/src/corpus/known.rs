//! The causes that belong to known bugs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use laneproof_driver::check::Outcome;
use laneproof_mir::Release;

use super::Entry;
use crate::campaign::{cause, is_vague};

/// For each cause, the bugs that have it, each with the labels of the compilers that have the bug.
///
/// A cause that shows in a release not listed for it is news: the bug has come back, or this is another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

static BUILT_IN: LazyLock<Known> = LazyLock::new(|| {
    let mut known = Known::default();
    for line in include_str!("known.txt").lines() {
        if let [cause, labels, bug] = line.split('\t').collect::<Vec<_>>()[..] {
            known.add(cause, bug, labels.split(' '));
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
            let bugs = self.0.entry(cause.to_owned()).or_default();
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
        let mut bugs = self.0.get(cause).filter(|_| !is_vague(cause))?.iter();
        let found = bugs.find(|(_, labels)| {
            labels.contains(label)
                || inherited
                    .as_ref()
                    .is_some_and(|label| labels.contains(label))
        });
        found.map(|(bug, _)| bug.as_str())
    }

    /// The bug that a failure of this release of LLVM matches.
    pub fn bug_of(&self, outcome: &Outcome, major: u32) -> Option<&str> {
        outcome
            .is_failure()
            .then(|| self.bug(&cause(outcome), &format!("llvm-{major}")))?
    }

    /// A line for each cause: the cause, a tab and its labels. `with_bugs` gives the form that [`Known::built_in`] reads,
    /// which has a line for each bug of a cause, and the bug's name after another tab.
    pub fn list(&self, with_bugs: bool) -> String {
        let joined = |labels: BTreeSet<&String>| {
            labels
                .into_iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let lines = self.0.iter().flat_map(|(cause, bugs)| match with_bugs {
            true => bugs
                .iter()
                .map(|(bug, labels)| {
                    format!("{cause}\t{}\t{bug}\n", joined(labels.iter().collect()))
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
