use std::path::PathBuf;

use laneproof_driver::check::{Compiler, Input};
use laneproof_engine::Stats;
use laneproof_mir::Release;

use crate::args::{Target, note_ignored_flags};
use crate::report;
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof opt test.mir                               the passes of the first RUN line
  laneproof opt in.mir --pass si-lower-sgpr-spills,prologepilog --mcpu gfx90a -o out.mir
  laneproof opt in.mir --pass prologepilog --stats -- -amdgpu-spill-vgpr-to-agpr=0";

/// Run the built-in engine's passes and print the MIR
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A MIR file, or - for standard input
    file: PathBuf,
    /// llc's -amdgpu-* flags
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
    /// Where to write the MIR
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// List on standard error how often each of the engine's paths fired
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    target: Target,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let checker = args.target.checker(Compiler::Engine, &args.flags)?;
    note_ignored_flags(&checker);
    let input = Input::read(&args.file)?;
    let mut stats = Stats::default();
    let module = match checker.transform(&input, &mut stats)? {
        Ok(module) => module,
        Err(outcome) => {
            report::error(&format!(
                "{}: function `{}`: {}",
                outcome.verdict(),
                outcome.function,
                outcome.reason().unwrap_or_default()
            ));
            return Ok(outcome.severity().into());
        }
    };
    let release = checker.release.unwrap_or(Release::LATEST);
    for function in &module.functions {
        if let Err(why) = function.check_writable(release) {
            report::note(&format!("function `{}`: {why}", function.name));
        }
    }
    // A test that is rewritten in place stays a test.
    let is_in_place = args
        .output
        .canonicalize()
        .is_ok_and(|output| args.file.canonicalize().is_ok_and(|file| file == output));
    let lines = input.mir()?.split_inclusive('\n');
    let comments =
        lines.take_while(|line| is_in_place && (line.starts_with('#') || line.trim().is_empty()));
    report::write_file(
        &args.output,
        &(comments.collect::<String>() + &module.print(release)),
    )?;
    for (path, count) in stats.fired().filter(|_| args.stats) {
        report::print_aside(&format!("{count:>8} {}", path.name()));
    }
    Ok(Status::Success)
}
