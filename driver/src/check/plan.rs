//! Chooses the configurations for a file, from the options, the RUN lines and the embedded IR.

use laneproof_mir::{ParseOptions, Subtarget, parse};

use super::checker::ANY_FUNCTION;
use super::compiler::Engine;
use super::input::Content;
use super::{Checker, Compiler, Config, Error, Input};
use crate::llc::{DEFAULT_TRIPLE, Documents, RunLines};
use crate::reading::located;

const UNOPTIMIZED: &str =
    "every function is `optnone`, so llc runs at -O0 as clang would; `-- -O2` overrides that";

impl Checker {
    /// Each distinct configuration to check. `notes` receives what was passed over.
    pub(super) fn plan(
        &self,
        input: &Input,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Config>, Error> {
        let is_mir = matches!(input.content, Content::Mir(_));
        let mut candidates = Vec::new();
        if self.explicit.passes.is_empty() && self.reads_run_lines {
            let found = RunLines::read(input.text());
            // A test of another tool or target, or one that expects llc to fail, is not for the default CPU.
            if found.configs.is_empty() && found.has_any && self.explicit.cpu.is_none() {
                return Err(Error::NoPass {
                    file: input.name().to_owned(),
                });
            }
            if !found.ignored.is_empty() {
                notes.push(format!(
                    "left out of the RUN lines: {}",
                    found.ignored.join(" ")
                ));
            }
            candidates.extend(found.configs.into_iter().map(|config| {
                if is_mir {
                    config
                } else {
                    config.for_whole_pipeline()
                }
            }));
        }
        if candidates.is_empty() {
            candidates.push(Config::default());
        }

        let (mut configs, mut obstacles) = (Vec::new(), Vec::new());
        for config in candidates {
            let mut config = config
                .overridden_by(&self.explicit)
                .with_triple(input.triple());
            if matches!(self.compiler, Compiler::Engine) {
                config.new_pipeline = None;
            }
            if self.infers_level(&config, input)? {
                config.flags.push("-O0".to_owned());
                if !notes.iter().any(|note| note == UNOPTIMIZED) {
                    notes.push(UNOPTIMIZED.to_owned());
                }
            }
            match self.obstacle(&config, input) {
                Some(obstacle) => obstacles.push(obstacle),
                None if configs.contains(&config) => {}
                None => configs.push(config),
            }
        }
        if configs.is_empty() {
            return Err(obstacles.swap_remove(0));
        }
        if !obstacles.is_empty() {
            notes.push(format!(
                "RUN lines skipped because their passes cannot be checked: {}",
                obstacles.len()
            ));
        }
        notes.extend(self.note_on_cpu(&configs, input));
        Ok(configs)
    }

    /// Whether the input comes from `clang -O0`, and nothing gives a level. A stand-in for llc must do as llc did.
    fn infers_level(&self, config: &Config, input: &Input) -> Result<bool, Error> {
        let Compiler::Llc(llc) = &self.compiler else {
            return Ok(false);
        };
        Ok(match &input.content {
            _ if config.has_level() || config.is_for_other_target() || !self.reads_run_lines => {
                false
            }
            Content::Mir(_) => false,
            Content::Ir(text) => is_all_optnone(text),
            Content::Bitcode(bytes) => is_all_optnone(&llc.disassemble(bytes, config)?),
        })
    }

    /// A warning that llc will not compile for the GPU that the user has in mind.
    fn note_on_cpu(&self, configs: &[Config], input: &Input) -> Option<String> {
        if matches!(self.compiler, Compiler::Engine) {
            return None;
        }
        let is_unnamed = || {
            matches!(input.content, Content::Ir(_))
                && configs.iter().all(|config| config.cpu.is_none())
                && input
                    .triple()
                    .is_none_or(|triple| !triple.starts_with("amdgpu"))
                && !RunLines::read(input.text()).has_any
        };
        match (input.cpu(), &self.explicit.cpu) {
            (Some(own), Some(cpu)) if own != *cpu => Some(format!(
                "llc compiles a function with \"target-cpu\"=\"{own}\" for {own}, whatever --mcpu says"
            )),
            (None, _) if is_unnamed() => Some(
                "the IR names no GPU, so llc compiles for a generic one; give --mcpu".to_owned(),
            ),
            _ => None,
        }
    }

    fn obstacle(&self, config: &Config, input: &Input) -> Option<Error> {
        let is_engine = matches!(self.compiler, Compiler::Engine);
        if self.explicit.is_for_other_target() {
            let advice = format!("the triple is not for AMDGPU; give one such as {DEFAULT_TRIPLE}");
            return Some(Error::Usage(advice));
        }
        if config.is_for_other_target() {
            return Some(Error::NoFunction {
                file: input.name().to_owned(),
                wanted: ANY_FUNCTION.to_owned(),
            });
        }
        let is_checkable = match (&input.content, config.passes.is_empty()) {
            (Content::Mir(_), true) => !is_engine && config.resumes_pipeline(),
            (Content::Mir(_), false) => {
                !self.explicit.passes.is_empty()
                    || config.passes.iter().any(|pass| pass.known().is_some())
            }
            _ if is_engine => return input.mir().err(),
            _ => true,
        };
        if !is_checkable {
            return Some(no_pass(input));
        }
        if is_engine {
            Engine::new(config, self.release)
                .err()
                .or_else(|| check_target(config).err())
        } else {
            None
        }
    }
}

fn is_all_optnone(ir: &str) -> bool {
    if !ir.contains("optnone") {
        return false;
    }
    let statements = |keyword| {
        ir.lines()
            .filter_map(move |line| line.trim_start().strip_prefix(keyword))
    };
    let groups =
        statements("attributes ").filter(|group| group.split(' ').any(|word| word == "optnone"));
    let marks: Vec<_> = groups
        .filter_map(|group| group.split(' ').next())
        .chain(["optnone"])
        .collect();
    let mut definitions = statements("define ").peekable();
    definitions.peek().is_some()
        && definitions.all(|line| line.split(' ').any(|word| marks.contains(&word)))
}

/// A file with no function is better told what it is than asked for a pass.
fn no_pass(input: &Input) -> Error {
    let file = input.name().to_owned();
    if Documents::new(input.text()).functions.is_empty()
        && let Err(error) = parse(input.text(), &ParseOptions::default())
    {
        return Error::NotMir(located(&file, &error));
    }
    Error::NoPass { file }
}

pub(super) fn check_target(config: &Config) -> Result<(), Error> {
    let [triple, cpu, attrs] = [&config.triple, &config.cpu, &config.attrs]
        .map(|part| part.as_deref().unwrap_or_default());
    Subtarget::new(triple, cpu, attrs)
        .map(drop)
        .map_err(|error| Error::Usage(error.to_string()))
}
