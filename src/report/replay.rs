//! The table of a replay: a row for each file that shows something, a column for each compiler.

use std::path::{Path, PathBuf};

use laneproof_fuzzer::campaign::Oracle;
use laneproof_fuzzer::corpus::Replayed;
use serde_json::json;

use super::style::inert;
use crate::status::Error;

pub(crate) struct ReplayTable {
    json: bool,
    labels: Vec<String>,
    width: usize,
    /// The heading, until the first row needs it.
    heading: Option<String>,
    differences: Vec<String>,
    agreed: usize,
    unrecorded: usize,
}

fn print(line: &str) -> Result<(), Error> {
    super::print(&format!("{}\n", inert(line.trim_end())))
}

impl ReplayTable {
    pub(crate) fn new(oracles: &[Oracle], files: &[PathBuf], json: bool) -> Self {
        let labels: Vec<_> = oracles.iter().map(Oracle::label).collect();
        let width = files
            .iter()
            .map(|file| file.display().to_string().chars().count())
            .max()
            .unwrap_or(0);
        let heading = labels.iter().fold(" ".repeat(width), |row, label| {
            format!("{row}  {label:<10}")
        });
        Self {
            json,
            labels,
            width,
            heading: Some(heading),
            differences: Vec::new(),
            agreed: 0,
            unrecorded: 0,
        }
    }

    pub(crate) fn add(&mut self, file: &Path, results: &[Replayed]) -> Result<(), Error> {
        let file = file.display().to_string();
        let (mut row, mut shows_something) = (format!("{file:<0$}", self.width), false);
        for (label, result) in self.labels.iter().zip(results) {
            let verdict = result.verdict.unwrap_or("-");
            let mark = match &result.recorded {
                Some(recorded) if result.differs() => {
                    let reason = result
                        .reason
                        .as_ref()
                        .map_or_else(String::new, |reason| format!(": {reason}"));
                    self.differences.push(format!(
                        "{file}: {label} was {recorded}, and is now {verdict}{reason}"
                    ));
                    "!"
                }
                None if result.verdict.is_some() => "?",
                _ => "",
            };
            self.agreed += usize::from(mark.is_empty() && result.verdict.is_some());
            self.unrecorded += usize::from(mark == "?");
            shows_something |= !mark.is_empty() || matches!(verdict, "refuted" | "crashed");
            row += &format!("  {:<10}", format!("{verdict}{mark}"));
            if self.json && (result.verdict.is_some() || result.differs()) {
                let (verdict, recorded, reason) =
                    (result.verdict, &result.recorded, &result.reason);
                print(&json!({ "file": file, "compiler": label, "verdict": verdict, "recorded": recorded, "reason": reason }).to_string())?;
            }
        }
        if shows_something && !self.json {
            self.heading
                .take()
                .into_iter()
                .chain([row])
                .try_for_each(|line| print(&line))?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        if self.json {
            return Ok(());
        }
        self.differences.iter().try_for_each(|line| print(line))?;
        let differing = self.differences.len();
        print(&format!(
            "{} verdicts as recorded, {differing} different (!), {} not recorded (?)",
            self.agreed, self.unrecorded
        ))
    }
}
