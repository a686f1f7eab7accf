//! What the commands print and write.

mod bug;
mod campaign;
mod cause;
mod change;
mod coverage;
mod evidence;
mod files;
mod html;
mod json;
mod junit;
mod lanes;
mod log;
mod markup;
mod origin;
mod overview;
mod path;
mod progress;
mod replay;
mod reporter;
mod style;
mod terminal;
pub(crate) mod trace;

pub(crate) use bug::{Bug, Fault, Releases};
pub(crate) use campaign::CampaignReporter;
pub(crate) use files::{PairFolder, create_folder, prepare_report, print, write_file, write_state};
pub(crate) use json::Record;
pub(crate) use log::{LogWriter, summarize};
pub(crate) use origin::{Origin, Source};
pub(crate) use replay::ReplayTable;
pub(crate) use reporter::{Reporter, Reports};
pub(crate) use style::{error, note, print_aside};
