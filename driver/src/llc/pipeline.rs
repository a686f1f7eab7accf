//! Takes the MIR around chosen passes out of llc's real pipeline.
//!
//! llc writes complete MIR only where it stops, and resuming from that MIR is not the same
//! compilation: some of a function's state is never written out. So each dump is a run from the
//! start. One survey run first shows how often each pass runs and, through `-print-changed`, which
//! runs change anything. Its listings lack `machineFunctionInfo` and cannot be verified, but most
//! runs change nothing and then need no dump. The survey's own output is the last dump.

use std::collections::HashMap;

use super::config::STOPS;
use super::diagnosis::{Diagnosis, Failure};
use super::process::End;
use super::{Config, Error, Llc, Pass};

const LIST_PASSES: &str = "-debug-pass=Arguments";

/// The first release whose `-print-changed` covers machine passes.
const FIRST_TO_PRINT_CHANGES: u32 = 16;

/// An input for llc's pipeline.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Program<'a> {
    pub(crate) bytes: &'a [u8],
    /// MIR enters the pipeline where the configuration's `-start-before` or `-start-after` says.
    pub(crate) is_mir: bool,
}

/// One run of one pass in the pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stage {
    pub(crate) pass: String,
    /// Which run of the pass this is, from 0, as `-stop-after=PASS,N` counts.
    pub(crate) instance: usize,
    /// Empty if llc is too old to say.
    pub(crate) functions: Vec<String>,
    /// False only if the survey showed that no function changes.
    pub(crate) changes: bool,
}

impl Stage {
    /// Whether the pass is right by having changed nothing.
    pub(crate) fn is_idle(&self) -> bool {
        !self.changes && !matches!(&*self.pass, "si-lower-sgpr-spills" | "prologepilog")
    }
}

/// Where and how the pipeline broke off.
#[derive(Debug)]
pub(crate) struct Breakdown {
    pub(crate) failure: Failure,
    pub(crate) function: Option<String>,
    pub(crate) pass: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Survey {
    /// In pipeline order.
    pub(crate) stages: Vec<Stage>,
    pub(crate) breakdown: Option<Breakdown>,
    /// The passes before a crash or a refusal can still be checked, but each dump could hang or flood.
    pub(crate) is_worth_dumping: bool,
    /// The MIR after the last stage, if that is where the survey stopped.
    pub(crate) last_dump: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Before,
    After,
}

impl Llc {
    /// Finds the runs of the configuration's passes, or of the core passes if it names none.
    pub(crate) fn survey(&self, program: Program, config: &Config) -> Result<Survey, Error> {
        let mut wanted: Vec<&str> = config.passes.iter().map(Pass::name).collect();
        if wanted.is_empty() {
            let all = laneproof_mir::MachinePass::all();
            wanted.extend(
                all.filter(|&pass| Pass::Known(pass).is_default())
                    .map(|pass| pass.name()),
            );
        }
        let mut args = vec![language(program), LIST_PASSES.to_owned()];
        // Passes after `prologepilog` feed a callee's register use back into its callers, so only a
        // survey that stops there sees the same code as the dumps.
        let is_bounded = config
            .flag("stop-before")
            .or(config.flag("stop-after"))
            .is_some();
        let stops_early = !is_bounded
            && !program.is_mir
            && wanted.iter().all(|pass| Pass::named(pass).is_default());
        if stops_early {
            args.push("-stop-after=prologepilog".to_owned());
            if self.release >= FIRST_TO_PRINT_CHANGES {
                // `-print-after` would cost five compilations: it writes a few bytes per system call.
                args.extend([
                    "-print-changed".to_owned(),
                    format!("-filter-passes={}", wanted.join(",")),
                ]);
            }
        }
        let done = self.run(config, &args, program.bytes)?;
        let breakdown = Diagnosis::of(&done).map(|diagnosis| Breakdown {
            function: diagnosis.function().map(str::to_owned),
            pass: diagnosis
                .pass
                .map(|title| Pass::with_title(title).to_string()),
            failure: diagnosis.failure,
        });
        let breakdown = breakdown.or_else(|| {
            let failure = Failure::Crashed("llc reported success, but ran no pass".to_owned());
            let is_silent = listed_passes(&done.stderr).next().is_none();
            is_silent.then_some(Breakdown {
                failure,
                function: None,
                pass: None,
            })
        });
        let skipped = self.skipped_passes(config)?;
        let mut stages: Vec<Stage> = Vec::new();
        for pass in listed_passes(&done.stderr).filter(|pass| wanted.contains(pass)) {
            let earlier = skipped.iter().chain(stages.iter().map(|stage| &stage.pass));
            let instance = earlier.filter(|other| *other == pass).count();
            stages.push(Stage {
                pass: pass.to_owned(),
                instance,
                functions: Vec::new(),
                changes: true,
            });
        }
        if breakdown.is_none() {
            note_changes(&done.stderr, &mut stages);
            if let Some(pass) = config
                .passes
                .iter()
                .find(|pass| stages.iter().all(|s| s.pass != pass.name()))
            {
                return Err(Error::NotInPipeline {
                    llc: self.name.clone(),
                    pass: pass.to_string(),
                });
            }
        }
        let ends_here = stages
            .last()
            .is_some_and(|stage| stage.pass == "prologepilog");
        let last_dump = (stops_early && ends_here && breakdown.is_none()).then_some(done.stdout);
        Ok(Survey {
            stages,
            is_worth_dumping: matches!(done.end, End::Exited(_) | End::Signalled(_)),
            breakdown,
            last_dump,
        })
    }

    /// The MIR on one side of a stage.
    pub(crate) fn dump(
        &self,
        program: Program,
        config: &Config,
        stage: &Stage,
        side: Side,
    ) -> Result<Result<String, Failure>, Error> {
        let side = match side {
            Side::Before => "before",
            Side::After => "after",
        };
        let pass = Pass::named(&stage.pass);
        let pass = pass.name_in(self.release);
        let args = [
            language(program),
            format!("-stop-{side}={pass},{}", stage.instance),
        ];
        let done = self.run(&config.clone().without(&STOPS), &args, program.bytes)?;
        Ok(
            match Diagnosis::of(&done).map(|diagnosis| diagnosis.failure) {
                Some(failure) => Err(failure),
                None => Ok(done.stdout),
            },
        )
    }

    /// The passes before the point where the configuration starts, which instance numbers count too.
    fn skipped_passes(&self, config: &Config) -> Result<Vec<String>, Error> {
        let stop = match (config.flag("start-before"), config.flag("start-after")) {
            (Some(pass), _) => format!("-stop-before={pass}"),
            (_, Some(pass)) => format!("-stop-after={pass}"),
            _ => return Ok(Vec::new()),
        };
        let done = self.run(
            &config.clone().for_whole_pipeline(),
            &[stop, LIST_PASSES.to_owned()],
            b"",
        )?;
        Ok(listed_passes(&done.stderr).map(str::to_owned).collect())
    }
}

fn canonical(name: &str) -> &str {
    Pass::named(name).known().map_or(name, |pass| pass.name())
}

fn language(program: Program) -> String {
    if program.is_mir { "-x=mir" } else { "-x=ir" }.to_owned()
}

fn listed_passes(stderr: &str) -> impl Iterator<Item = &str> {
    let listed = stderr
        .lines()
        .find_map(|line| line.strip_prefix("Pass Arguments:"));
    listed
        .unwrap_or_default()
        .split_whitespace()
        .map(|pass| canonical(pass.trim_start_matches('-')))
}

/// Reads lines such as `*** IR Dump After TITLE (PASS) on FUNCTION omitted because no change ***`.
fn note_changes(stderr: &str, stages: &mut [Stage]) {
    let mut runs: HashMap<(&str, &str), usize> = HashMap::new();
    for line in stderr.lines() {
        let header = line
            .strip_prefix("*** IR Dump After ")
            .and_then(|rest| rest.strip_suffix(" ***"));
        let Some((title, rest)) = header.and_then(|header| header.split_once(") on ")) else {
            continue;
        };
        let pass = canonical(title.rsplit('(').next().unwrap_or(title));
        let idle_function = rest.strip_suffix(" omitted because no change");
        let function = idle_function.unwrap_or(rest);
        let count = runs.entry((pass, function)).or_default();
        let instance = std::mem::replace(count, *count + 1);
        if let Some(stage) = stages
            .iter_mut()
            .find(|stage| stage.pass == pass && stage.instance == instance)
        {
            let changed_so_far = stage.changes && !stage.functions.is_empty();
            stage.changes = changed_so_far || idle_function.is_none();
            stage.functions.push(function.to_owned());
        }
    }
}
