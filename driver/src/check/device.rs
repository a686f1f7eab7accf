//! Checks what clang makes of a source file.

use super::job::{Job, Source};
use super::{Checked, Checker, Config, Error};
use crate::clang::DeviceJob;
use crate::llc::nearest_release;
use crate::snapshots::Backend;

impl Checker {
    /// Runs one job of clang, and verifies the passes of its code generator.
    pub fn check_device_job(&self, device: &DeviceJob) -> Result<Checked, Error> {
        self.announce(device.source(), "");
        let checker = Self {
            release: Some(nearest_release(device.major_version())),
            ..self.clone()
        };
        let config = Config {
            passes: self.explicit.passes.clone(),
            ..device.config().clone()
        };
        let job = Job {
            source: Source::Pipeline,
            ..checker.job(device.source(), config)
        };
        let mut outcomes = job.check_compilation(device)?;
        for outcome in &mut outcomes {
            if let Err(failure) = &mut outcome.result {
                *failure = failure.clone().of_program("clang");
            }
        }
        if outcomes.is_empty() {
            return Err(self.none_among(device.source(), Vec::new()));
        }
        Ok(Checked {
            outcomes,
            notes: Vec::new(),
        })
    }
}
