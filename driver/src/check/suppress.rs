//! Suppression files, which keep known faults of a compiler from failing a run.

use std::path::Path;

use super::{Error, Outcome, Severity, read_text};

/// The first line of a suppression file. The number is the format's version.
const HEADER: &str = "laneproof-suppressions 1";

/// The name of a field that an entry can match on, and how to read it.
type Field = (&'static str, fn(&Outcome) -> String);

const FIELDS: [Field; 7] = [
    ("file", |outcome| outcome.file.clone()),
    ("function", |outcome| outcome.function.clone()),
    ("pass", |outcome| outcome.pass.clone()),
    ("cpu", |outcome| {
        outcome
            .cpu
            .or(outcome.config.cpu.as_deref())
            .unwrap_or_default()
            .to_owned()
    }),
    ("verdict", |outcome| outcome.verdict().to_owned()),
    ("kind", |outcome| {
        outcome.kind().unwrap_or_default().to_owned()
    }),
    ("reason", |outcome| outcome.reason().unwrap_or_default()),
];

#[derive(Debug)]
struct Entry {
    line: usize,
    patterns: Vec<(Field, wildmatch::WildMatch)>,
    has_matched: bool,
}

/// The entries of a suppression file, and which of them have matched.
#[derive(Debug, Default)]
pub struct Suppressions {
    entries: Vec<Entry>,
}

impl Suppressions {
    /// Reads a file with one entry per line, each a list of `field=pattern`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = path.display().to_string();
        let text = read_text(path)?;
        let error = |line, problem| Error::Suppression {
            file: file.clone(),
            line,
            problem,
        };
        let mut lines = (1..)
            .zip(text.lines().map(str::trim))
            .filter(|(_, text)| !text.is_empty() && !text.starts_with('#'));
        match lines.next() {
            None | Some((_, HEADER)) => {}
            Some((line, _)) => {
                return Err(error(line, format!("the file must start with `{HEADER}`")));
            }
        }
        let entries = lines.map(|(line, text)| {
            let patterns = parse_entry(text).map_err(|problem| error(line, problem))?;
            Ok(Entry {
                line,
                patterns,
                has_matched: false,
            })
        });
        Ok(Self {
            entries: entries.collect::<Result<_, Error>>()?,
        })
    }

    /// Whether an entry covers this outcome. Only outcomes that would fail a run are covered.
    pub fn covers(&mut self, outcome: &Outcome) -> bool {
        let mut covered = false;
        for entry in self
            .entries
            .iter_mut()
            .filter(|_| outcome.severity() > Severity::Clean)
        {
            if entry
                .patterns
                .iter()
                .all(|((_, read), pattern)| pattern.matches(&read(outcome)))
            {
                (entry.has_matched, covered) = (true, true);
            }
        }
        covered
    }

    /// The line numbers of the entries that have covered nothing.
    pub fn unused_lines(&self) -> impl Iterator<Item = usize> {
        self.entries
            .iter()
            .filter(|entry| !entry.has_matched)
            .map(|entry| entry.line)
    }
}

fn parse_entry(text: &str) -> Result<Vec<(Field, wildmatch::WildMatch)>, String> {
    let words = shlex::split(text).ok_or("a quote is not closed")?;
    let parse = |word: &String| {
        let (name, pattern) = word.split_once('=').unwrap_or_default();
        let field = FIELDS
            .into_iter()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| {
                let names = FIELDS.map(|(name, _)| name).join(", ");
                format!("`{word}` is not FIELD=PATTERN; the fields are {names}")
            })?;
        Ok((field, wildmatch::WildMatch::new(pattern)))
    };
    words.iter().map(parse).collect()
}
