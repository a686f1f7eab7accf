//! Corpora: files of MIR or LLVM IR that record the verdict expected of each compiler.
//!
//! Entries are text, because a fuzzer's bytes change their meaning whenever a generator changes.

mod entry;
mod folder;
mod known;
mod minimize;
mod replay;
mod table;

use std::io;
use std::path::PathBuf;

pub use entry::Entry;
pub use folder::{Folder, Shelf};
pub use known::Known;
pub use minimize::{Minimized, paths_of};
pub use replay::{Replayed, read_module, replay};
pub use table::table;

/// Why a corpus cannot be read, checked or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or compiled.
    #[error(transparent)]
    Check(#[from] laneproof_driver::check::Error),
    /// An entry's record is malformed, or in a later format.
    #[error("{}:{line}: {problem}", file.display())]
    Entry {
        /// The path.
        file: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A file cannot be written or removed.
    #[error("cannot write {}: {source}", file.display())]
    Write {
        /// The path.
        file: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}
