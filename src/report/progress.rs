//! Shows on a terminal how far a check has come.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use laneproof_driver::check::Watcher;

use super::style::inert;
use crate::status::Error;

/// One line on standard error: the files that are done, and the function that was last begun.
#[derive(Debug)]
pub(super) struct Progress(pub(super) ProgressBar);

impl Progress {
    pub(super) fn new(files: usize) -> Result<Self, Error> {
        let style =
            ProgressStyle::with_template("{spinner} {pos}/{len} files, {elapsed}  {wide_msg}")?;
        let bar = ProgressBar::new(files as u64).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Ok(Self(bar))
    }
}

impl Watcher for Progress {
    fn begin(&self, file: &str, function: &str) {
        self.0.set_message(inert(&match function {
            "" => format!("compiling {file}"),
            _ => format!("proving {function} in {file}"),
        }));
    }
}
