//! Drives any build of llc as a child process.

mod batch;
pub(crate) mod config;
pub(crate) mod diagnosis;
mod documents;
mod invocation;
mod pace;
mod passes;
mod process;
mod run_line;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use laneproof_mir::Release;

pub use batch::Batch;
pub use config::Config;
pub use config::{DEFAULT_TRIPLE, shell_word};
pub(crate) use diagnosis::Failure;
pub(crate) use documents::Documents;
pub use invocation::Invocation;
use pace::Pace;
pub use passes::Pass;
pub(crate) use process::{End, Finished, Spooled};
use process::{Fault, Limits};
pub use process::{exit_like, exit_with_children};
pub(crate) use run_line::RunLines;
pub use run_line::without_run_lines;

/// What a process is asked to do, and on how many bytes. Its limits follow from that.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    Passes(usize),
    Pipeline(usize),
}

impl Work {
    /// A debug build of llc on a busy machine must not be taken for one that hangs.
    fn time(self) -> Duration {
        Duration::from_secs(match self {
            Self::Passes(bytes) => 60 + bytes as u64 / 10_000,
            Self::Pipeline(bytes) => 60 + bytes as u64 / 500,
        })
    }

    /// In bytes. A pipeline's listings take up to two megabytes for each call.
    fn output(self) -> usize {
        (128 << 20)
            + match self {
                Self::Passes(bytes) => bytes.saturating_mul(1000).min(2 << 30),
                Self::Pipeline(bytes) => bytes.saturating_mul(50_000).min(32 << 30),
            }
    }
}

/// A fault of the llc or of its arguments, rather than of one function.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program could not be started.
    #[error(
        "cannot run {llc}: {source}; install LLVM (Debian: llvm-22) or give --llc the path of an llc"
    )]
    Start {
        /// The program as the user named it.
        llc: String,
        /// The system's reason.
        source: io::Error,
    },
    /// The program does not answer `--version` as llc does.
    #[error("{llc} is no working llc: `--version` {problem}")]
    NotLlc {
        /// The program as the user named it.
        llc: String,
        /// What it did instead.
        problem: String,
    },
    /// llc does not know a CPU, feature, pass, target or option.
    #[error(
        "{llc} does not know the {kind} '{name}'; check the spelling, or use another LLVM release"
    )]
    Unknown {
        /// The program as the user named it.
        llc: String,
        /// What sort of name it is.
        kind: &'static str,
        /// The name.
        name: String,
    },
    /// A pass that was asked for never runs.
    #[error(
        "the pipeline of {llc} never runs '{pass}'; `-debug-pass=Arguments` lists the passes that it runs"
    )]
    NotInPipeline {
        /// The program as the user named it.
        llc: String,
        /// The pass.
        pass: String,
    },
    /// The files that take a compiler's output could not be made or read.
    #[error("cannot use a temporary file in {folder}: {0}; set TMPDIR to a folder with room", folder = std::env::temp_dir().display())]
    Spool(io::Error),
    /// llc's complaint about an option's value.
    #[error("{0}")]
    Usage(String),
}

/// The nearest release whose syntax and calling convention laneproof knows.
pub(crate) fn nearest_release(major: u32) -> Release {
    let nearest = major.clamp(Release::OLDEST.major(), Release::LATEST.major());
    Release::new(nearest).unwrap_or(Release::LATEST)
}

/// Whether MIR has its last end marker.
fn is_whole(mir: &str) -> bool {
    mir.trim_end().ends_with("\n...")
}

/// One build of llc.
#[derive(Clone, Debug)]
pub struct Llc {
    path: PathBuf,
    name: String,
    release: u32,
    timeout: Option<Duration>,
    pace: Option<Arc<Pace>>,
    output: Option<Arc<str>>,
}

impl Llc {
    /// Asks the program at `path`, or of that name on `PATH`, for its release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_program(path.as_ref(), "LLVM version ")
    }

    /// Any program that holds LLVM's code generator, and prints its release after `marker`.
    pub(crate) fn open_program(path: &Path, marker: &str) -> Result<Self, Error> {
        let path = path.to_owned();
        let mut llc = Self {
            name: path.display().to_string(),
            path,
            release: 0,
            timeout: None,
            pace: None,
            output: None,
        };
        let done = llc.spawn(&["--version".to_owned()], b"")?;
        let problem = |problem| Error::NotLlc {
            llc: llc.name.clone(),
            problem,
        };
        if let Some(diagnosis) = diagnosis::Diagnosis::of(&done) {
            return Err(problem(format!("failed: {}", diagnosis.failure)));
        }
        let version = done.stdout.split_once(marker).map(|(_, version)| version);
        let release =
            version.and_then(|v| v.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        llc.release = release.ok_or_else(|| problem("names no LLVM version".to_owned()))?;
        Ok(llc)
    }

    /// Limits the wall time of each compilation. `None` gives a limit that grows with the input.
    #[must_use]
    pub fn with_timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// For thousands of runs, among which a few hangs would otherwise take all the time. Unless the user
    /// has set a limit, it follows from how long this llc has taken so far.
    #[must_use]
    pub fn impatient(self) -> Self {
        Self {
            pace: Some(Arc::default()),
            ..self
        }
    }

    /// For one input and one list of passes, whose output this llc has printed already.
    #[must_use]
    pub fn with_output(self, output: Option<String>) -> Self {
        Self {
            output: output.filter(|text| is_whole(text)).map(Arc::from),
            ..self
        }
    }

    /// The program as the user named it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The major version of LLVM.
    pub fn major_version(&self) -> u32 {
        self.release
    }

    /// The nearest release whose syntax and calling convention laneproof knows.
    pub fn release(&self) -> Release {
        nearest_release(self.release)
    }

    /// The command line that compiles to standard output. A named output file would be deleted on an error.
    pub(crate) fn arguments(&self, config: &Config, args: &[String]) -> Result<Vec<String>, Error> {
        let mut all = config.target_args();
        if config.only_informs() {
            let command = format!("{} {}", self.name, all.join(" "));
            return Err(Error::Usage(format!(
                "`{command}` compiles nothing; run it yourself to see what it prints"
            )));
        }
        all.extend_from_slice(args);
        // Builds with expensive checks verify by default.
        all.extend(["-verify-machineinstrs=0", "-o", "-"].map(str::to_owned));
        Ok(all)
    }

    /// Runs a few passes on `input`.
    fn run(&self, config: &Config, args: &[String], input: &[u8]) -> Result<Finished, Error> {
        let done = self.spawn(&self.arguments(config, args)?, input)?;
        diagnosis::check_arguments(&self.name, config, &done)?;
        Ok(done)
    }

    /// The text of bitcode, as the start of a MIR file. It is empty if llc cannot read the bitcode.
    pub(crate) fn disassemble(&self, bitcode: &[u8], config: &Config) -> Result<String, Error> {
        let args = ["-x=ir", "-stop-before=pre-isel-intrinsic-lowering"].map(str::to_owned);
        Ok(self
            .run(&config.clone().for_whole_pipeline(), &args, bitcode)?
            .stdout)
    }

    /// What the program prints when it is given these arguments and `input`.
    pub fn output(
        &self,
        args: &[String],
        input: &[u8],
    ) -> Result<Result<String, diagnosis::Failure>, Error> {
        let done = self.spool(args, input, Work::Pipeline(input.len()))?;
        let done = done.read().map_err(Error::Spool)?;
        diagnosis::check_arguments(&self.name, &Config::default(), &done)?;
        let failure = diagnosis::Diagnosis::of(&done).map(|diagnosis| diagnosis.failure);
        Ok(failure.map_or(Ok(done.stdout), Err))
    }

    fn spawn(&self, args: &[String], input: &[u8]) -> Result<Finished, Error> {
        self.spool(args, input, Work::Passes(input.len()))?
            .read()
            .map_err(Error::Spool)
    }

    pub(crate) fn spool(
        &self,
        args: &[String],
        input: &[u8],
        work: Work,
    ) -> Result<Spooled, Error> {
        let mut command = Command::new(&self.path);
        command
            .args(args)
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .env("LLVM_DISABLE_CRASH_REPORT", "1");
        let pace = self.pace.as_ref().filter(|_| self.timeout.is_none());
        let limits = Limits {
            time: self.timeout.unwrap_or(work.time()),
            cpu: pace.and_then(|pace| pace.limit(input.len())),
            output: work.output(),
        };
        let start = Instant::now();
        let done = process::spool(command, input, limits).map_err(|fault| match fault {
            Fault::Start(source) => Error::Start {
                llc: self.name.clone(),
                source,
            },
            Fault::Spool(source) => Error::Spool(source),
        })?;
        if let (Some(pace), End::Exited(0)) = (&self.pace, done.end) {
            pace.record(input.len(), start.elapsed());
        }
        Ok(done)
    }
}
