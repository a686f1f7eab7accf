//! Chooses the configurations for a file, from the options, the RUN lines and the embedded IR.

use laneproof_mir::{Function, Subtarget, op};

use super::compiler::Engine;
use super::input::Content;
use super::{Checker, Compiler, Config, Error, Input};
use crate::llc::{DEFAULT_TRIPLE, RunLines, is_amdgpu, is_covered};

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
            let config = with_triple(config.overridden_by(&self.explicit), input);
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
        if matches!(self.compiler, Compiler::Engine) {
            let unused = self
                .explicit
                .flags
                .iter()
                .filter(|flag| !Engine::knows(flag));
            notes.extend(unused.map(|flag| format!("the engine ignores {flag}")));
        }
        if let (Compiler::Llc(_), Some(cpu)) = (&self.compiler, &self.explicit.cpu)
            && let Some(own) = ir_string(input.text(), "\"target-cpu\"=").filter(|own| own != cpu)
        {
            notes.push(format!("llc compiles a function with \"target-cpu\"=\"{own}\" for {own}, whatever --mcpu says"));
        }
        Ok(configs)
    }

    fn obstacle(&self, config: &Config, input: &Input) -> Option<Error> {
        let is_engine = matches!(self.compiler, Compiler::Engine);
        if self.explicit.triple.is_none()
            && config
                .triple
                .as_deref()
                .is_some_and(|triple| !is_amdgpu(triple))
        {
            return Some(self.no_function(input));
        }
        let is_checkable = match (&input.content, config.passes.is_empty()) {
            (Content::Mir(_), true) => !is_engine && config.resumes_pipeline(),
            (Content::Mir(_), false) => {
                !self.explicit.passes.is_empty()
                    || config.passes.iter().any(|pass| is_covered(pass))
            }
            _ if is_engine => return input.mir().err(),
            _ => true,
        };
        if !is_checkable {
            return Some(Error::NoPass {
                file: input.name().to_owned(),
            });
        }
        if is_engine {
            Engine::new(config, self.release)
                .err()
                .or_else(|| check_target(config).err())
        } else {
            None
        }
    }

    /// The configuration under which a pair was made, as far as the options and the two files tell.
    pub(super) fn plan_pair(&self, before: &Input, after: &Input) -> Result<Config, Error> {
        if let Some(pass) = self.explicit.passes.iter().find(|pass| !is_covered(pass))
            && !self.explicit.passes.iter().any(|pass| is_covered(pass))
        {
            let known = [&crate::llc::CORE_PASSES[..], &crate::llc::NEIGHBOUR_PASSES]
                .concat()
                .join(", ");
            return Err(Error::Usage(format!(
                "there is no contract for the pass `{pass}`; there is for {known}"
            )));
        }
        let cpu_of = |input: &Input| ir_string(input.text(), "\"target-cpu\"=");
        let output_cpu = cpu_of(after);
        let mut run_lines = Config::from_run_lines(before.text());
        run_lines.retain(|config| !config.passes.is_empty());
        // Of several RUN lines, the output's own target tells which one made it.
        let is_named =
            |config: &Config| config.cpu == self.explicit.cpu.clone().or(output_cpu.clone());
        let chosen = run_lines.iter().position(is_named).unwrap_or_default();
        let mut config = run_lines.into_iter().nth(chosen).unwrap_or_default();
        if !self.explicit.passes.is_empty() && self.explicit.cpu.is_some() {
            config = Config::default();
        }
        // llc writes the target into the IR that it prints, which a typed input often lacks.
        if let (None, Some(cpu)) = (cpu_of(before), output_cpu) {
            (config.cpu, config.attrs) =
                (Some(cpu), ir_string(after.text(), "\"target-features\"="));
        }
        config.triple = ir_string(after.text(), TRIPLE).or(config.triple);
        let config = with_triple(config.overridden_by(&self.explicit), before);
        check_target(&config)?;
        Ok(config)
    }
}

/// The passes that have left their traces in pairs that come with no word on what made them.
/// Under the contract of a fold, a correct frame would look like a fault.
pub(super) fn evident_passes(pairs: &[&(Function, Function)]) -> Vec<String> {
    let frame = |function: &Function| {
        (
            function.frame.stack_size,
            function.frame.max_call_frame_size,
        )
    };
    let sgpr_saves = |function: &Function| {
        let writes = [op::SI_SPILL_S32_TO_VGPR, op::V_WRITELANE_B32];
        let count = function
            .instrs()
            .filter(|(_, instr)| writes.contains(&instr.opcode))
            .count();
        (function.frame.is_callee_saved_info_valid, count)
    };
    let pass = if pairs
        .iter()
        .any(|(before, after)| frame(before) != frame(after))
    {
        Some("prologepilog")
    } else {
        pairs
            .iter()
            .any(|(before, after)| sgpr_saves(after) > sgpr_saves(before))
            .then_some("si-lower-sgpr-spills")
    };
    pass.map(str::to_owned).into_iter().collect()
}

const TRIPLE: &str = "target triple = ";

/// Bitcode is left to name its own triple.
pub(super) fn with_triple(mut config: Config, input: &Input) -> Config {
    if config.triple.is_none() && !matches!(input.content, Content::Bitcode(_)) {
        config.triple = ir_string(input.text(), TRIPLE).or_else(|| Some(DEFAULT_TRIPLE.to_owned()));
    }
    config
}

/// The first string in quotes that follows `key` in LLVM IR.
fn ir_string(text: &str, key: &str) -> Option<String> {
    let (_, rest) = text.split_once(key)?;
    let (value, _) = rest.strip_prefix('"')?.split_once('"')?;
    Some(value.to_owned()).filter(|value| !value.is_empty())
}

fn check_target(config: &Config) -> Result<(), Error> {
    let [triple, cpu, attrs] = [&config.triple, &config.cpu, &config.attrs]
        .map(|part| part.as_deref().unwrap_or_default());
    Subtarget::new(triple, cpu, attrs)
        .map(drop)
        .map_err(|error| Error::Usage(error.to_string()))
}
