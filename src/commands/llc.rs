use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use laneproof_driver::check::{Checker, Compiler, Outcome, Severity, Suppressions};
use laneproof_driver::llc::{Invocation, Llc, exit_like};

use crate::args::{Depth, Effort};
use crate::report::{LogWriter, PairFolder};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
The output and the exit status are llc's own. Verdicts go only to the log, one JSON object a line,
and any number of processes can share one log. `laneproof summary` reports on it.

Examples:
  laneproof llc --llc llc-22 --log lanes.jsonl -- -mtriple=amdgcn -mcpu=gfx942 kernel.ll -o kernel.s
  llvm-lit -Dllc=\"laneproof llc --llc $PWD/bin/llc --log $PWD/lanes.jsonl --\" test/CodeGen/AMDGPU";

/// Stand in for llc, and verify the covered passes on the side
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// llc's arguments
    #[arg(last = true, value_name = "ARGS")]
    llc_args: Vec<OsString>,
    /// The real llc
    #[arg(
        long,
        value_name = "PATH",
        env = "LANEPROOF_LLC",
        default_value = "llc"
    )]
    llc: PathBuf,
    /// The file that verdicts are appended to
    #[arg(
        long,
        value_name = "FILE",
        env = "LANEPROOF_LOG",
        default_value = "laneproof.jsonl"
    )]
    log: PathBuf,
    /// Keep the MIR before and after each pass that is refuted or unknown
    #[arg(long, value_name = "DIR")]
    save_pairs: Option<PathBuf>,
    /// Count only the verdicts that are worse than this other llc's
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Known failures, which do not count
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
    #[command(flatten)]
    effort: Effort,
    #[command(flatten)]
    depth: Depth,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let invocation = Invocation::new(&args.llc_args)?;
    let (status, output) = invocation.run(&args.llc)?;
    // From here on nothing may change what the caller sees.
    if let Some((name, bytes)) = invocation.amdgpu_input().filter(|_| status.success()) {
        let lines = check(&args, &invocation, (name, bytes), output).unwrap_or_else(|error| {
            serde_json::json!({ "file": name, "error": error.to_string() }).to_string() + "\n"
        });
        if let Err(error) = append(&args.log, &lines) {
            crate::report::error(&format!("cannot write {}: {error}", args.log.display()));
        }
    }
    exit_like(status)
}

/// One write, so that the lines of parallel processes do not mix.
fn append(log: &Path, lines: &str) -> std::io::Result<()> {
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(log)?
        .write_all(lines.as_bytes())
}

fn check(
    args: &Args,
    invocation: &Invocation,
    (name, bytes): (&str, &[u8]),
    output: Option<String>,
) -> Result<String, Error> {
    let llc = Llc::open(&args.llc)?.with_timeout(args.effort.llc_timeout);
    let mut checker = Checker::new(Compiler::Llc(llc.with_output(output)));
    args.effort.apply(&mut checker)?;
    args.depth.apply(&mut checker)?;
    let suppressions = args.suppressions.as_deref().map(Suppressions::read);
    let mut writer = LogWriter {
        pairs: args.save_pairs.clone().map(PairFolder::new).transpose()?,
        suppressions: suppressions.transpose()?.unwrap_or_default(),
    };
    let mut checked = checker.check_invocation(invocation, name, bytes)?;
    // Most tests are clean, and need not wait for the baseline to start.
    let is_clean = |outcome: &Outcome| outcome.severity() == Severity::Clean;
    if args.baseline.is_some() && !checked.outcomes.iter().all(is_clean) {
        checker.set_baseline(args.effort.compiler(args.baseline.as_deref())?)?;
        checked = checker.check_invocation(invocation, name, bytes)?;
    }
    writer.lines(&checker, &checked.outcomes)
}
