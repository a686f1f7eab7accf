//! llc's own pipeline as a source of snapshots.

use super::{Config, Error, Llc, Spooled, Work};
use crate::snapshots::Backend;

/// An llc with an input for its pipeline.
pub(crate) struct Pipeline<'a> {
    pub(crate) llc: &'a Llc,
    pub(crate) input: &'a [u8],
    /// MIR enters the pipeline where the configuration's `-start-before` or `-start-after` says.
    pub(crate) is_mir: bool,
}

impl Llc {
    /// The text of bitcode, as the start of a MIR file. It is empty if llc cannot read the bitcode.
    pub(crate) fn disassemble(&self, bitcode: &[u8], config: &Config) -> Result<String, Error> {
        let args = ["-x=ir", "-stop-before=pre-isel-intrinsic-lowering"].map(str::to_owned);
        Ok(self
            .run(&config.clone().for_whole_pipeline(), &args, bitcode)?
            .stdout)
    }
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
        let input = ir.unwrap_or(self.input);
        self.llc.spool(&args, input, Work::Pipeline(input.len()))
    }
}
