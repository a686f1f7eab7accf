use clap::CommandFactory;
use clap_complete::Shell;

use crate::status::{Error, Status};

const EXAMPLES: &str = "\
Examples:
  laneproof completions bash > ~/.local/share/bash-completion/completions/laneproof
  laneproof completions fish > ~/.config/fish/completions/laneproof.fish";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "laneproof",
        &mut script,
    );
    crate::report::print(&String::from_utf8(script)?)?;
    Ok(Status::Success)
}
