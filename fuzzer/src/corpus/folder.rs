//! A corpus on disk. Every write is atomic, and none replaces a file that another process wrote,
//! so campaigns can share a folder.

use std::hash::{Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHasher;

use super::{Entry, Error};
use laneproof_driver::check::find_inputs;
use laneproof_driver::files::{self, replace};

/// A part of a corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shelf {
    /// `findings/`: reduced failures.
    Findings,
    /// `paths/`: cases that reach the engine's paths.
    Paths,
    /// `undecided/`: reduced cases whose verdict is `unknown` or `invalid`.
    Undecided,
    /// `unreduced/`: failures that wait for the reducer, or that it could not make small.
    Unreduced,
}

impl Shelf {
    fn name(self) -> &'static str {
        match self {
            Self::Findings => "findings",
            Self::Paths => "paths",
            Self::Undecided => "undecided",
            Self::Unreduced => "unreduced",
        }
    }
}

/// A corpus, or a campaign's output.
#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::Write {
        file: path.to_owned(),
        source,
    }
}

/// Replaces a file by an entry.
pub(super) fn overwrite(path: &Path, entry: &Entry) -> Result<(), Error> {
    replace(path, &entry.to_string()).map_err(failed(path))
}

/// Writes a new file, and says whether the name was free.
fn create(path: &Path, entry: &Entry) -> Result<bool, Error> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    match folder.and_then(|()| files::create(path, &entry.to_string())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_file() => Ok(false),
        written => written.map(|_| true).map_err(failed(path)),
    }
}

/// The name that an entry with this title gets.
pub(super) fn file_stem(title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_lowercase();
    name.truncate(100);
    name
}

fn extension(entry: &Entry) -> &'static str {
    if entry.is_ir() { "ll" } else { "mir" }
}

fn digest(entry: &Entry) -> u32 {
    let mut hasher = FxHasher::default();
    entry.to_string().hash(&mut hasher);
    hasher.finish() as u32
}

impl Folder {
    /// The folder at this path. It is made when something is first written to it.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The entries of a shelf, sorted by path.
    pub fn entries(&self, shelf: Shelf) -> Result<Vec<(PathBuf, Entry)>, Error> {
        let folder = self.0.join(shelf.name());
        let files = if folder.is_dir() {
            find_inputs(&[folder])?
        } else {
            Vec::new()
        };
        files
            .into_iter()
            .map(|file| Entry::read(&file).map(|entry| (file, entry)))
            .collect()
    }

    /// Adds an entry under a name made from `title`, and gives its path. If that name holds an entry
    /// with the same causes and failing compilers, that one stays.
    pub fn add(&self, shelf: Shelf, title: &str, entry: &Entry) -> Result<PathBuf, Error> {
        let (name, extension) = (file_stem(title), extension(entry));
        let path = self
            .0
            .join(shelf.name())
            .join(format!("{name}.{extension}"));
        let covers = |old: Entry| {
            old.causes == entry.causes
                && entry
                    .failing()
                    .all(|label| old.failing().any(|own| own == label))
        };
        if create(&path, entry)? || Entry::read(&path).is_ok_and(covers) {
            return Ok(path);
        }
        let path = path.with_file_name(format!("{name}-{:08x}.{extension}", digest(entry)));
        create(&path, entry).map(|_| path)
    }

    /// Keeps a failure in `unreduced/` until it has been reduced.
    pub(crate) fn add_draft(&self, entry: &Entry) -> Result<PathBuf, Error> {
        let path = self.0.join(Shelf::Unreduced.name()).join(format!(
            "{:08x}.{}",
            digest(entry),
            extension(entry)
        ));
        create(&path, entry).map(|_| path)
    }

    /// Copies in the findings and the path cases of another corpus, and says how many it had.
    pub fn merge(&self, other: &Self) -> Result<usize, Error> {
        let mut count = 0;
        for shelf in [Shelf::Findings, Shelf::Paths] {
            for (file, entry) in other.entries(shelf)? {
                let path = self
                    .0
                    .join(shelf.name())
                    .join(file.file_name().unwrap_or_default());
                if !create(&path, &entry)? && Entry::read(&path)? != entry {
                    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                    create(
                        &path.with_file_name(format!(
                            "{stem}-{:08x}.{}",
                            digest(&entry),
                            extension(&entry)
                        )),
                        &entry,
                    )?;
                }
                count += 1;
            }
        }
        Ok(count)
    }
}
