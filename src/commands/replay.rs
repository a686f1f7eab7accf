use std::path::PathBuf;

use laneproof_driver::check::{Checker, Compiler, find_inputs};
use laneproof_fuzzer::corpus::replay;

use crate::args::{Compilers, Effort};
use crate::ordered::in_order;
use crate::report::{ReplayTable, error};
use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof replay corpus                                  the built-in engine
  laneproof replay corpus --llc llc-19 --llc llc-22        a table of the findings by release
  laneproof replay corpus --llc llc-23 --update            record a new release's verdicts";

/// Check a corpus again, and compare with the verdicts that it records
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// .mir and .ll files, or folders of them
    #[arg(value_name = "PATH", default_value = "corpus")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    compilers: Compilers,
    /// Write the verdicts into the files
    #[arg(long)]
    update: bool,
    /// Print one JSON object for each file and compiler
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    effort: Effort,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut checker = Checker::new(Compiler::Engine);
    args.effort.apply(&mut checker)?;
    let oracles = args.compilers.oracles(&args.effort, &checker.options)?;
    let files = find_inputs(&args.paths)?;
    if files.is_empty() {
        return Err("there is no file to replay".into());
    }
    let mut table = ReplayTable::new(&oracles, &files, args.json);
    let mut status = Status::Success;
    let mut written = Ok(());
    let work = |file: &PathBuf| (file.clone(), replay(file, &oracles, args.update));
    in_order(&files, work, |(file, results)| match results {
        Ok(results) => {
            if written.is_ok() {
                written = table.add(&file, &results);
            }
            if !args.update && results.iter().any(|result| result.differs()) {
                status = Status::Failure;
            }
        }
        Err(problem) => {
            error(&problem);
            status = status.max(Status::BadInput);
        }
    });
    if let Err(problem) = written.and_then(|()| table.finish()) {
        error(&problem);
        status = status.max(Status::BadInput);
    }
    Ok(status)
}
