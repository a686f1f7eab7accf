//! llc's own pipeline as a source of snapshots.

use super::{Config, Error, Llc, Spooled};
use crate::snapshots::Backend;

/// An llc with an input for its pipeline.
pub(crate) struct Pipeline<'a> {
    pub(crate) llc: &'a Llc,
    pub(crate) input: &'a [u8],
    /// MIR enters the pipeline where the configuration's `-start-before` or `-start-after` says.
    pub(crate) is_mir: bool,
}

impl Backend for Pipeline<'_> {
    fn name(&self) -> &str {
        self.llc.name()
    }

    fn major_version(&self) -> u32 {
        self.llc.major_version()
    }

    fn run(
        &self,
        config: &Config,
        options: &[String],
        ir: Option<&[u8]>,
    ) -> Result<Spooled, Error> {
        let language = if self.is_mir && ir.is_none() {
            "-x=mir"
        } else {
            "-x=ir"
        };
        let args = self
            .llc
            .arguments(config, &[&[language.to_owned()], options].concat())?;
        self.llc.spool(&args, ir.unwrap_or(self.input), true)
    }
}
