//! The log that any number of stand-ins for llc append to, and its summary.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use laneproof_driver::check::{Checker, Outcome, Severity, Suppressions};
use laneproof_fuzzer::campaign::VERDICTS;
use serde::Deserialize;

use super::overview::{Entry, Overview};
use super::style::inert;
use super::{Origin, PairFolder, Record, Source, error, print, terminal};
use crate::status::{Error, Status};

/// More than any line that the stand-in writes.
const LONGEST_LINE: u64 = 64 << 20;

/// Turns one process's outcomes into lines of the log.
pub(crate) struct LogWriter {
    pub(crate) pairs: Option<PairFolder>,
    pub(crate) suppressions: Suppressions,
}

impl LogWriter {
    pub(crate) fn lines(
        &mut self,
        checker: &Checker,
        outcomes: &[Outcome],
    ) -> Result<String, Error> {
        let origin = Origin::new(checker, Source::File);
        let (mut lines, mut causes) = (String::new(), Overview::default());
        for outcome in outcomes {
            let is_suppressed = self.suppressions.covers(outcome);
            let mut entry = Entry::new(outcome, is_suppressed, checker.has_baseline());
            let folder = self.pairs.as_ref().filter(|_| entry.counts());
            let saved = folder.map_or(Ok(None), |folder| folder.save(outcome))?;
            let mut record = Record::new(outcome, saved.as_ref());
            record.suppressed = is_suppressed;
            if outcome.severity() > Severity::Clean {
                // A summary shows a report only where this process would.
                let mut report = String::new();
                let write = || {
                    let full = terminal::full(outcome, &origin.commands(outcome, saved.as_ref()));
                    report = anstream::adapter::strip_str(&full).to_string();
                    String::new()
                };
                if entry.counts() {
                    causes.group(outcome.verdict(), &entry, write);
                }
                entry.report = report;
                record.summary = Some(entry);
            }
            lines += &record.line();
        }
        Ok(lines)
    }
}

#[derive(Deserialize)]
struct Line {
    file: String,
    verdict: Option<String>,
    error: Option<String>,
    summary: Option<Entry>,
}

/// Prints a log as `check` would have reported its verdicts.
pub(crate) fn summarize(path: &Path) -> Result<Status, Error> {
    let name = path.display();
    let unreadable = |why| format!("cannot read {name}: {why}");
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    let (mut overview, mut files, mut errors) =
        (Overview::default(), HashSet::new(), HashSet::new());
    for number in 1.. {
        let mut text = String::new();
        if (&mut reader)
            .take(LONGEST_LINE)
            .read_line(&mut text)
            .map_err(unreadable)?
            == 0
        {
            break;
        }
        let malformed =
            || format!("{name}:{number}: this is no line of the log of `laneproof llc`");
        let line: Line = serde_json::from_str(&text).map_err(|_| malformed())?;
        if let Some(why) = line.error {
            overview.failed_files += 1;
            if errors.insert(why.clone()) {
                error(&format_args!("{}: {why}", line.file));
            }
        } else {
            let verdict = VERDICTS
                .into_iter()
                .find(|&verdict| Some(verdict) == line.verdict.as_deref());
            let verdict = verdict.ok_or_else(malformed)?;
            let entry = line.summary.unwrap_or_default();
            overview.count(verdict, &entry);
            let report = || {
                entry
                    .report
                    .lines()
                    .map(|line| inert(line) + "\n")
                    .collect()
            };
            if entry.counts() && Status::of_verdict(verdict) != Status::Success {
                print(&overview.group(verdict, &entry, report).unwrap_or_default())?;
            }
        }
        files.insert(line.file);
    }
    if files.is_empty() {
        return Err(format!("nothing was checked: {name} has no verdict").into());
    }
    print(&(overview.closing() + &overview.summary(files.len()) + "\n"))?;
    overview.status()
}
