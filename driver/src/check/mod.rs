//! Runs a compiler on files, and has the verifier judge what it made.

mod baseline;
mod bitcode;
mod cache;
mod checker;
mod compiler;
mod device;
mod diff;
mod guard;
mod input;
mod job;
mod log;
mod memory;
mod numbering;
mod outcome;
mod pair;
mod pipeline;
mod plan;
mod runs;
mod sources;
mod suppress;
mod text;
mod unread;

use std::io;

use laneproof_mir::Function;
use laneproof_verifier::{Doubt, Options, Report, Unknown, Verdict};

pub use crate::llc::Pass;
pub use crate::llc::config::Config;
pub use crate::llc::diagnosis::Failure;
pub use cache::Cache;
pub use checker::{Checked, Checker, Watcher};
pub use compiler::Compiler;
pub use diff::{brief, unified};
pub use input::{Input, find_inputs, read_text};
pub use outcome::{Outcome, Pair, Severity};
pub use sources::Sources;
pub use suppress::Suppressions;

/// Why a whole file, or a whole run, could not be checked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A fault of llc or of its arguments.
    #[error(transparent)]
    Llc(#[from] crate::llc::Error),
    /// A file or folder could not be read.
    #[error("cannot read {file}: {source}")]
    Read {
        /// The path.
        file: String,
        /// The system's reason.
        source: io::Error,
    },
    /// LLVM IR was given where only MIR will do.
    #[error("{file} is LLVM IR, not MIR. Only llc compiles that: use `laneproof check --llc PATH`")]
    NeedsLlc {
        /// The path.
        file: String,
    },
    /// A file is in some other language.
    #[error("{0}")]
    NotMir(String),
    /// A single file was given to `verify`, and is no log.
    #[error(
        "{file} lists no machine function, as -print-changed does; to verify a pair, give both files"
    )]
    NotLog {
        /// The path.
        file: String,
    },
    /// MIR does not parse.
    #[error("{0}")]
    Parse(String),
    /// Neither the options nor the file say which pass to run.
    #[error("{file} has no RUN line with a pass that can be checked; name one with --pass")]
    NoPass {
        /// The path.
        file: String,
    },
    /// A file has no function, or none of the name asked for.
    #[error("{file} has no {wanted} to check")]
    NoFunction {
        /// The path.
        file: String,
        /// What was looked for.
        wanted: String,
    },
    /// The engine or the verifier does not know a pass, a flag or the target.
    #[error("{0}")]
    Usage(String),
    /// A suppression file does not parse.
    #[error("{file}:{line}: {problem}")]
    Suppression {
        /// The path.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    /// Whether the file is in order, but holds nothing that the compiler could be checked on.
    pub fn is_nothing_to_check(&self) -> bool {
        matches!(
            self,
            Self::NoPass { .. } | Self::NoFunction { .. } | Self::NeedsLlc { .. } | Self::NotMir(_)
        )
    }
}

/// Verifies a pair. A panic of the verifier is `unknown`, never a verdict on the compiler.
pub fn judge(before: &Function, after: &Function, options: &Options) -> Report {
    guard::guarded(|| laneproof_verifier::verify(before, after, options)).unwrap_or_else(|panic| {
        let detail = format!("a bug in laneproof, please report it: the verifier {panic}");
        Verdict::Unknown(Unknown::new(Doubt::Unsupported, detail)).into()
    })
}
