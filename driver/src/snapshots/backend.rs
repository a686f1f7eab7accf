//! The programs whose pipelines are a source of snapshots.

use crate::llc::{Config, Error, Llc, Spooled, Work};

/// LLVM's code generator, in llc or in clang, with the input that it is to compile.
pub(crate) trait Backend {
    /// The program as the user named it.
    fn name(&self) -> &str;

    /// The major version of its LLVM.
    fn major_version(&self) -> u32;

    /// Compiles the input, or else this LLVM IR, with the configuration's flags and further options of LLVM.
    fn run(&self, config: &Config, options: &[String], ir: Option<&[u8]>)
    -> Result<Spooled, Error>;
}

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
        let input = ir.unwrap_or(self.input);
        self.llc.spool(&args, input, Work::Pipeline(input.len()))
    }
}
