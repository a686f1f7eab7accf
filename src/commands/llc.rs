use std::ffi::OsString;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use laneproof_driver::check::{Checked, Checker};
use laneproof_driver::llc::{Invocation, exit_like};

use crate::args::Effort;
use crate::report::{PairFolder, Record};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
The output and the exit status are llc's own. Verdicts go only to the log, one JSON object a line,
and any number of processes can share one log.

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
    #[command(flatten)]
    effort: Effort,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let invocation = Invocation::new(&args.llc_args)?;
    let status = invocation.run(&args.llc)?;
    // From here on nothing may change what the caller sees.
    if let Some((name, bytes)) = invocation.amdgpu_input().filter(|_| status.success()) {
        let lines = check(&args, &invocation, name, bytes).unwrap_or_else(|error| {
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

fn check(args: &Args, invocation: &Invocation, name: &str, bytes: &[u8]) -> Result<String, Error> {
    let compiler = args.effort.compiler(Some(&args.llc))?;
    let mut checker = Checker::new(compiler);
    args.effort.apply(&mut checker)?;
    let Checked { outcomes, .. } = checker.check_invocation(invocation, name, bytes)?;
    let pairs = args
        .save_pairs
        .as_deref()
        .map(Path::to_owned)
        .map(PairFolder::new)
        .transpose()?;
    let mut lines = String::new();
    for outcome in &outcomes {
        let saved = pairs
            .as_ref()
            .map(|folder| folder.save(outcome))
            .transpose()?
            .flatten();
        lines += &Record::new(outcome, saved.as_ref()).line();
    }
    Ok(lines)
}
