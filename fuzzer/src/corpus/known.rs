//! The causes that a campaign counts without reporting them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use laneproof_mir::Release;

use super::Entry;

/// Causes, each with the labels of the compilers that are known to have it.
///
/// A cause that shows in a release not listed for it is news: the bug has come back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Known(BTreeMap<String, BTreeSet<String>>);

impl Known {
    /// The findings in the corpus that laneproof was built with.
    pub fn built_in() -> Self {
        let rows = include_str!("known.txt")
            .lines()
            .filter_map(|line| line.split_once('\t'));
        Self(
            rows.map(|(cause, labels)| {
                (
                    cause.to_owned(),
                    labels.split(' ').map(str::to_owned).collect(),
                )
            })
            .collect(),
        )
    }

    /// Adds the causes of an entry.
    pub fn learn(&mut self, entry: &Entry) {
        for (cause, label) in entry
            .causes
            .iter()
            .flat_map(|cause| entry.failing().map(move |label| (cause, label)))
        {
            self.0
                .entry(cause.clone())
                .or_default()
                .insert(label.to_owned());
        }
    }

    /// Whether the compiler of this label is known to have the cause. A later release than laneproof
    /// knows is taken to have the bugs of the latest.
    pub fn has(&self, cause: &str, label: &str) -> bool {
        let release = label
            .strip_prefix("llvm-")
            .and_then(|major| major.parse::<Release>().ok());
        let inherited = release
            .filter(|&release| release > Release::LATEST)
            .map(|_| format!("llvm-{}", Release::LATEST));
        self.0.get(cause).is_some_and(|labels| {
            labels.contains(label) || inherited.is_some_and(|label| labels.contains(&label))
        })
    }
}

impl fmt::Display for Known {
    /// The form that [`Known::built_in`] reads: a cause, a tab and its labels on each line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (cause, labels) in &self.0 {
            writeln!(
                f,
                "{cause}\t{}",
                labels
                    .iter()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(" ")
            )?;
        }
        Ok(())
    }
}
