//! One file of a corpus: a lit test whose opening comments say what to expect of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use super::Error;
use crate::campaign::VERDICTS;
use laneproof_driver::check::{Config, Input};
use laneproof_driver::llc::without_run_lines;

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "# laneproof-corpus:";
const CAUSE_KEY: &str = "# cause:";
const VERDICTS_KEY: &str = "# verdicts:";

/// A MIR file, with the verdicts that compilers are expected to get on it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The names of the bugs that it shows. A case that is kept for its paths has none.
    pub causes: BTreeSet<String>,
    /// The verdict for `engine` and for each `llvm-N`.
    pub verdicts: BTreeMap<String, String>,
    /// The other lines, as they were.
    rest: String,
}

impl Entry {
    /// A new entry. `notes` become comments.
    pub fn new(config: &Config, notes: &str, mir: &str) -> Self {
        let mut rest = config.run_line() + "\n";
        for line in notes.lines() {
            // lit would run whatever a quoted message says after the keyword.
            let line = line.replace(char::is_control, " ").replace("RUN:", "RUN ");
            rest += format!("# {line}").trim_end();
            rest += "\n";
        }
        Self {
            causes: BTreeSet::new(),
            verdicts: BTreeMap::new(),
            rest: rest + &without_run_lines(mir),
        }
    }

    /// Reads a MIR file. One with no record of verdicts is an entry that expects nothing.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let input = Input::read(path)?;
        let mut entry = Self {
            causes: BTreeSet::new(),
            verdicts: BTreeMap::new(),
            rest: String::new(),
        };
        for (index, line) in input.mir()?.lines().enumerate() {
            entry.take(line).map_err(|problem| Error::Entry {
                file: path.to_owned(),
                line: index + 1,
                problem,
            })?;
        }
        Ok(entry)
    }

    fn take(&mut self, line: &str) -> Result<(), String> {
        if let Some(format) = line.strip_prefix(FORMAT_KEY).map(str::trim) {
            if format.parse() != Ok(FORMAT) {
                return Err(format!(
                    "this is corpus format {format}, and this laneproof reads format {FORMAT}"
                ));
            }
        } else if let Some(cause) = line.strip_prefix(CAUSE_KEY) {
            self.causes.insert(cause.trim().to_owned());
        } else if let Some(verdicts) = line.strip_prefix(VERDICTS_KEY) {
            for word in verdicts.split_whitespace() {
                let pair = word
                    .split_once('=')
                    .filter(|(_, verdict)| VERDICTS.contains(verdict));
                let (label, verdict) = pair.ok_or_else(|| {
                    format!("expected a verdict such as llvm-22=proved, not `{word}`")
                })?;
                self.verdicts.insert(label.to_owned(), verdict.to_owned());
            }
        } else {
            self.rest += line;
            self.rest += "\n";
        }
        Ok(())
    }

    /// The labels of the compilers that are expected to be wrong.
    pub fn failing(&self) -> impl Iterator<Item = &str> {
        let failing = self
            .verdicts
            .iter()
            .filter(|(_, verdict)| matches!(verdict.as_str(), "refuted" | "crashed"));
        failing.map(|(label, _)| label.as_str())
    }

    /// The length of the MIR, without comments.
    pub(super) fn size(&self) -> usize {
        self.rest
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(str::len)
            .sum()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run_lines = self
            .rest
            .split_inclusive('\n')
            .take_while(|line| line.starts_with('#') && line.contains("RUN:"));
        let (run_lines, rest) = self.rest.split_at(run_lines.map(str::len).sum());
        writeln!(f, "{run_lines}{FORMAT_KEY} {FORMAT}")?;
        self.causes
            .iter()
            .try_for_each(|cause| writeln!(f, "{CAUSE_KEY} {cause}"))?;
        if !self.verdicts.is_empty() {
            let verdicts: Vec<_> = self
                .verdicts
                .iter()
                .map(|(label, verdict)| format!("{label}={verdict}"))
                .collect();
            writeln!(f, "{VERDICTS_KEY} {}", verdicts.join(" "))?;
        }
        f.write_str(rest)
    }
}
