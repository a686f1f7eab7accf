//! One module per command.

mod check;
mod completions;
mod llc;
mod opt;
mod verify;

use crate::status::{Error, Status};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Check(check::Args),
    Verify(verify::Args),
    Opt(opt::Args),
    Llc(llc::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Status, Error> {
        match self {
            Self::Check(args) => check::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Opt(args) => opt::run(args),
            Self::Llc(args) => llc::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
