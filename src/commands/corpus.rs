use std::path::{Path, PathBuf};

use laneproof_driver::check::find_inputs;
use laneproof_fuzzer::corpus::{Entry, Folder, Known, Shelf, table};

use crate::report::{note, write_file};
use crate::status::{Error, Status};

/// Maintain a corpus: a folder with findings/ and paths/, as `fuzz --out` writes it
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Keep the fewest, smallest cases that cover the same engine paths and findings
    Minimize {
        /// The corpus, which is changed in place
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Copy the cases of other corpora into one, then minimize it
    Merge {
        /// The corpora to read
        #[arg(required = true, value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// The corpus to add to, which need not exist
        #[arg(long, short = 'o', visible_alias = "out", value_name = "DIR")]
        into: PathBuf,
    },
    /// List the causes in a corpus, each with the compilers that have it
    Causes {
        /// The corpus
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Give each bug of a cause a line, with its name
        #[arg(long)]
        bugs: bool,
    },
    /// Print a corpus's bugs as a Markdown table
    Table {
        /// The corpus
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The folder that the links lead to [default: DIR/findings]
        #[arg(long, value_name = "PATH")]
        links: Option<String>,
    },
}

fn existing(path: &Path) -> Result<Folder, Error> {
    let found = path.is_dir().then(|| Folder::new(path));
    found.ok_or_else(|| format!("{} is no folder", path.display()).into())
}

fn minimize(folder: &Folder) -> Result<String, Error> {
    let done = folder.minimize()?;
    for file in &done.removed {
        note(&format_args!("removed {}", file.display()));
    }
    let all = laneproof_engine::Path::ALL.len();
    Ok(format!(
        "kept {}, removed {}; {} of {all} engine paths are reached\n",
        done.kept,
        done.removed.len(),
        done.paths.len()
    ))
}

pub(crate) fn run(args: Args) -> Result<Status, Error> {
    let text = match args.action {
        Action::Minimize { folder } => minimize(&existing(&folder)?)?,
        Action::Merge { folders, into } => {
            let into = Folder::new(into);
            for folder in folders
                .iter()
                .map(|folder| existing(folder))
                .collect::<Result<Vec<_>, _>>()?
            {
                into.merge(&folder)?;
            }
            minimize(&into)?
        }
        Action::Causes { folder, bugs } => {
            let mut known = Known::default();
            for file in find_inputs(&[existing(&folder)?.path().to_owned()])? {
                known.learn(&file, &Entry::read(&file)?);
            }
            known.list(bugs)
        }
        Action::Table { folder, links } => {
            let links = links.unwrap_or_else(|| folder.join("findings").display().to_string());
            table(&existing(&folder)?.entries(Shelf::Findings)?, &links)
        }
    };
    write_file(Path::new("-"), &text)?;
    Ok(Status::Success)
}
