//! Files that the user asked for.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use laneproof_driver::check::Outcome;
use laneproof_driver::files::{check_writable, is_stream, replace};
use laneproof_driver::llc::without_run_lines;
use laneproof_verifier::WaveState;

use super::evidence::Evidence;
use crate::status::Error;

/// Writes a whole file or leaves the old one. `-` is standard output.
pub(crate) fn write_file(path: &Path, text: &str) -> Result<(), Error> {
    if path == Path::new("-") {
        return write_out(io::stdout(), text);
    }
    unless_closed(replace(path, text))
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

/// Writes to standard output, with colour only where that is wanted.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    write_out(anstream::stdout(), text)
}

fn write_out(mut out: impl Write, text: &str) -> Result<(), Error> {
    unless_closed(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
        .map_err(|error| format!("cannot write to standard output: {error}").into())
}

/// A reader such as `head` may leave when it has seen enough.
fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub(crate) fn write_state(path: &Path, state: &WaveState) -> Result<(), Error> {
    write_file(path, &(serde_json::to_string_pretty(state)? + "\n"))
}

pub(crate) fn create_folder(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path)
        .map_err(|error| format!("cannot create {}: {error}", path.display()).into())
}

/// Makes the folder for a report that starts with `first`. One that cannot be written should fail before the work.
///
/// In `--html *.mir` the shell makes an input the report's name, so only an earlier report is written over.
pub(crate) fn prepare_report(path: &Path, first: u8) -> Result<(), Error> {
    let name = path.display();
    if path.is_dir() {
        return Err(format!("{name} is a folder; give the report a file name").into());
    }
    if path == Path::new("-") || is_stream(path) {
        return Ok(());
    }
    let mut start = [0];
    let has_start = fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    if has_start.is_ok() && start != [first] {
        return Err(format!(
            "{name} exists and is not what this option writes; give another name, or delete it"
        )
        .into());
    }
    path.parent().map_or(Ok(()), create_folder)?;
    check_writable(path).map_err(|error| format!("cannot write {name}: {}", error.kind()).into())
}

/// The folder of `--save-pairs`.
pub(crate) struct PairFolder(PathBuf);

/// The files of one saved pair.
#[derive(serde::Serialize)]
pub(crate) struct SavedPair {
    pub(super) before: String,
    pub(super) after: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
}

impl PairFolder {
    pub(crate) fn new(path: PathBuf) -> Result<Self, Error> {
        create_folder(&path).map(|()| Self(path))
    }

    /// Saves the outcome's pair, if it has one. A RUN line makes the input a test of its own.
    pub(crate) fn save(&self, outcome: &Outcome) -> Result<Option<SavedPair>, Error> {
        let Some(pair) = &outcome.pair else {
            return Ok(None);
        };
        let [before, after] = [&pair.before, &pair.after]
            .map(|function| without_run_lines(&function.print(pair.options.release)));
        let before = format!("{}\n{before}", outcome.config.run_line());

        // The hash keeps apart what the readable part does not: folders, targets and long names.
        let mut hasher = DefaultHasher::new();
        (&before, &after).hash(&mut hasher);
        let file = Path::new(&outcome.file)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let [file, function, pass] =
            [&*file, &outcome.function, &outcome.config.pass_names()].map(file_name_part);
        let path = |ending| {
            let name = format!(
                "{file}.{function}.{pass}.{:08x}.{ending}",
                hasher.finish() as u32
            );
            self.0.join(name).display().to_string()
        };
        let state = Evidence::of(outcome)
            .and_then(|evidence| evidence.counterexample)
            .map(|found| &found.state);
        let saved = SavedPair {
            state: state.map(|_| path("state.json")),
            before: path("before.mir"),
            after: path("after.mir"),
        };
        write_file(Path::new(&saved.before), &before)?;
        write_file(Path::new(&saved.after), &after)?;
        if let Some((path, state)) = saved.state.as_ref().zip(state) {
            write_state(Path::new(path), state)?;
        }
        Ok(Some(saved))
    }
}

fn file_name_part(text: &str) -> String {
    text.chars()
        .take(60)
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect()
}
