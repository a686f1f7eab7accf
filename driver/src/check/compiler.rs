//! The engine and llc behind one interface.

use laneproof_engine::{self as engine, Pass, Stats};
use laneproof_mir::{Function, Module, Release};

use super::guard::guarded;
use super::{Config, Error, Failure};
use crate::llc::{Batch, Llc};
use crate::reading::Printed;

/// The most functions for one llc process. More gain nothing, and lose more to a crash.
const BATCH_SIZE: usize = 1000;

/// Something that runs passes on MIR.
#[derive(Clone, Debug)]
pub enum Compiler {
    /// laneproof's own passes, in this process.
    Engine,
    /// A build of LLVM.
    Llc(Llc),
}

impl Compiler {
    /// `engine`, or the llc as the user named it.
    pub fn name(&self) -> &str {
        match self {
            Self::Engine => "engine",
            Self::Llc(llc) => llc.name(),
        }
    }

    /// The same compiler, for thousands of runs: an llc gets a limit that follows from its speed so far.
    #[must_use]
    pub fn impatient(self) -> Self {
        match self {
            Self::Engine => Self::Engine,
            Self::Llc(llc) => Self::Llc(llc.impatient()),
        }
    }

    /// The release whose syntax and calling convention the compiler uses.
    pub fn release(&self) -> Release {
        match self {
            Self::Engine => Release::LATEST,
            Self::Llc(llc) => llc.release(),
        }
    }

    /// Runs the configuration's passes on each function. The results are in the module's order.
    ///
    /// Only the engine counts into `stats`.
    pub fn compile(
        &self,
        module: &Module,
        config: &Config,
        stats: &mut Stats,
    ) -> Result<Vec<Result<Function, Failure>>, Error> {
        match self {
            Self::Engine => {
                let engine = Engine::new(config, None)?;
                Ok(module
                    .functions
                    .iter()
                    .map(|function| engine.compile(function, stats))
                    .collect())
            }
            Self::Llc(llc) => compile_module(llc, module, config),
        }
    }
}

fn compile_module(
    llc: &Llc,
    module: &Module,
    config: &Config,
) -> Result<Vec<Result<Function, Failure>>, Error> {
    let Some(first) = module.functions.first() else {
        return Ok(Vec::new());
    };
    let mut config = config.clone();
    config
        .triple
        .get_or_insert_with(|| first.subtarget.triple().to_owned());
    let unwritable: Vec<_> = module
        .functions
        .iter()
        .map(|f| f.check_writable(llc.release()).err())
        .collect();
    let render = |part: &[usize]| {
        if part.len() == module.functions.len() {
            return module.print(llc.release());
        }
        Module::new(
            part.iter()
                .map(|&index| module.functions[index].clone())
                .collect(),
        )
        .print(llc.release())
    };
    let batch = Batch {
        names: module
            .functions
            .iter()
            .map(|function| function.name.as_str())
            .collect(),
        wanted: (0..unwritable.len())
            .filter(|&index| unwritable[index].is_none())
            .collect(),
        size: BATCH_SIZE,
        render: &render,
    };
    let mut compiled = compile_batch(llc, &batch, &config)?.into_iter();
    let results = unwritable
        .into_iter()
        .filter_map(|unwritable| match unwritable {
            Some(why) => Some(Err(Failure::Refused(why.to_string()))),
            None => compiled.next().map(|(_, result)| result),
        });
    Ok(results.collect())
}

/// Each wanted function's index and result, in order.
type Compiled = Vec<(usize, Result<Function, Failure>)>;

pub(super) fn compile_batch(llc: &Llc, batch: &Batch, config: &Config) -> Result<Compiled, Error> {
    let outputs = llc.run_batch(batch, config)?;
    let failures = outputs
        .failures
        .into_iter()
        .map(|(index, failure)| (index, Err(failure)));
    let mut compiled: Compiled = failures.collect();
    for (text, part) in outputs.modules {
        let mut printed = Printed::read(&text, config, llc.release());
        compiled.extend(
            part.into_iter()
                .map(|index| (index, printed.take(batch.names[index]))),
        );
    }
    compiled.sort_by_key(|(index, _)| *index);
    Ok(compiled)
}

/// The engine, set up for one configuration.
pub(super) struct Engine {
    passes: Vec<Pass>,
    options: engine::Options,
}

impl Engine {
    pub(super) fn new(config: &Config, release: Option<Release>) -> Result<Self, Error> {
        let passes = config
            .passes
            .iter()
            .map(|pass| pass.name().parse())
            .collect::<Result<_, engine::UnknownPass>>();
        let passes =
            passes.map_err(|error| Error::Usage(format!("{error}. For other passes use --llc")))?;
        let mut options = engine::Options::default();
        options.release = release.unwrap_or_default();
        for flag in &config.flags {
            options
                .apply_flag(flag)
                .map_err(|error| Error::Usage(error.to_string()))?;
        }
        Ok(Self { passes, options })
    }

    pub(super) fn compile(&self, input: &Function, stats: &mut Stats) -> Result<Function, Failure> {
        input
            .check_shape()
            .map_err(|error| match error.at.map(|at| input[at].line) {
                Some(line @ 1..) => Failure::at_line(line, &error.message),
                _ => Failure::Invalid(error.message),
            })?;
        let mut function = input.clone();
        for &pass in &self.passes {
            match guarded(|| engine::run(pass, &mut function, &self.options, stats)) {
                Ok(Ok(())) => {}
                Ok(Err(error @ engine::Error::Invalid { .. })) => {
                    return Err(Failure::Invalid(error.to_string()));
                }
                Ok(Err(error)) => return Err(Failure::Refused(error.to_string())),
                Err(panic) => return Err(Failure::Crashed(format!("the engine's {pass} {panic}"))),
            }
        }
        Ok(function)
    }
}
