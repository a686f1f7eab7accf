//! One file of a corpus: a lit test whose opening comments say what to expect of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use super::Error;
use crate::campaign::{Case, VERDICTS};
use laneproof_driver::check::{Config, Input};
use laneproof_driver::llc::without_run_lines;
use laneproof_mir::Release;

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = " laneproof-corpus:";
const CAUSE_KEY: &str = " cause:";
const VERDICTS_KEY: &str = " verdicts:";

/// A file of MIR or LLVM IR, with the verdicts that compilers are expected to get on it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The names of the bugs that it shows. A case that is kept for its paths has none.
    pub causes: BTreeSet<String>,
    /// The verdict for `engine` and for each `llvm-N`.
    pub verdicts: BTreeMap<String, String>,
    /// What starts a comment: `#` in MIR, and `;` in LLVM IR.
    comment: char,
    /// The other lines, as they were.
    rest: String,
}

impl Entry {
    /// A new entry. `notes` become comments.
    pub fn new(config: &Config, notes: &str, case: &Case, release: Release) -> Self {
        let (mut config, mut comment) = (config.clone(), '#');
        if case.module().is_some() {
            (config.passes, comment) = (Vec::new(), ';');
        }
        let mut rest = format!("{comment}{}\n", &config.run_line()[1..]);
        for line in notes.lines() {
            // lit would run whatever a quoted message says after the keyword.
            let line = line.replace(char::is_control, " ").replace("RUN:", "RUN ");
            rest += format!("{comment} {line}").trim_end();
            rest += "\n";
        }
        Self {
            causes: BTreeSet::new(),
            verdicts: BTreeMap::new(),
            comment,
            rest: rest + &without_run_lines(&case.print(release)),
        }
    }

    /// Reads a file. One with no record of verdicts is an entry that expects nothing.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let input = Input::read(path)?;
        let (text, comment) = match input.ir() {
            Some(text) => (text, ';'),
            None => (input.mir()?, '#'),
        };
        let mut entry = Self {
            causes: BTreeSet::new(),
            verdicts: BTreeMap::new(),
            comment,
            rest: String::new(),
        };
        for (index, line) in text.lines().enumerate() {
            entry.take(line).map_err(|problem| Error::Entry {
                file: path.to_owned(),
                line: index + 1,
                problem,
            })?;
        }
        Ok(entry)
    }

    fn take(&mut self, line: &str) -> Result<(), String> {
        let record = line.strip_prefix(self.comment).unwrap_or_default();
        if let Some(format) = record.strip_prefix(FORMAT_KEY).map(str::trim) {
            if format.parse() != Ok(FORMAT) {
                return Err(format!(
                    "this is corpus format {format}, and this laneproof reads format {FORMAT}"
                ));
            }
        } else if let Some(cause) = record.strip_prefix(CAUSE_KEY) {
            self.causes.insert(cause.trim().to_owned());
        } else if let Some(verdicts) = record.strip_prefix(VERDICTS_KEY) {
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

    /// Whether it is LLVM IR.
    pub fn is_ir(&self) -> bool {
        self.comment == ';'
    }

    /// The text of the opening comment `key: text`.
    pub fn field(&self, key: &str) -> Option<&str> {
        let mut comments = self
            .rest
            .lines()
            .map_while(|line| line.strip_prefix(self.comment));
        comments.find_map(|line| {
            Some(
                line.trim_start()
                    .strip_prefix(key)?
                    .strip_prefix(':')?
                    .trim(),
            )
        })
    }

    /// The name of its bug, which is that of its file unless a comment `bug:` gives another.
    pub fn bug(&self, file: &Path) -> String {
        let stem = || {
            file.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        self.field("bug").map_or_else(stem, str::to_owned)
    }

    /// The length of the code, without comments.
    pub(super) fn size(&self) -> usize {
        self.rest
            .lines()
            .filter(|line| !line.starts_with(self.comment))
            .map(str::len)
            .sum()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run_lines = self
            .rest
            .split_inclusive('\n')
            .take_while(|line| line.starts_with(self.comment) && line.contains("RUN:"));
        let (run_lines, rest) = self.rest.split_at(run_lines.map(str::len).sum());
        let comment = self.comment;
        writeln!(f, "{run_lines}{comment}{FORMAT_KEY} {FORMAT}")?;
        self.causes
            .iter()
            .try_for_each(|cause| writeln!(f, "{comment}{CAUSE_KEY} {cause}"))?;
        if !self.verdicts.is_empty() {
            let verdicts: Vec<_> = self
                .verdicts
                .iter()
                .map(|(label, verdict)| format!("{label}={verdict}"))
                .collect();
            writeln!(f, "{comment}{VERDICTS_KEY} {}", verdicts.join(" "))?;
        }
        f.write_str(rest)
    }
}
