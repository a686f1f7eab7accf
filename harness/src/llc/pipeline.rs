//! Takes the MIR around chosen passes out of llc's real pipeline.
//!
//! llc writes complete MIR only where it stops, and resuming from that MIR is not the same
//! compilation: some of a function's state is never written out. So each dump is a run from the
//! start. One survey run with `-print-before` and `-print-after` first shows how often each pass runs
//! and which runs change anything. Its listings lack `machineFunctionInfo` and cannot be verified,
//! but most runs change nothing and then need no dump.

use std::collections::HashMap;

use super::config::BOUNDS;
use super::diagnosis::{Diagnosis, Failure};
use super::passes::{self, CORE_PASSES};
use super::{Config, Error, Llc};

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
    pub(crate) functions: Vec<String>,
    /// False only if the survey showed that no function changes.
    pub(crate) changes: bool,
}

impl Stage {
    /// Whether the pass is right by having changed nothing.
    pub(crate) fn is_idle(&self) -> bool {
        !self.changes && !passes::has_duties(&self.pass)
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
    /// In pipeline order. After a breakdown, those that llc reached.
    pub(crate) stages: Vec<Stage>,
    pub(crate) breakdown: Option<Breakdown>,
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
        let mut wanted: Vec<&str> = config.passes.iter().map(String::as_str).collect();
        if wanted.is_empty() {
            wanted.extend(CORE_PASSES);
        }
        let names: Vec<_> = wanted
            .iter()
            .map(|pass| passes::spelling(pass, self.release))
            .collect();
        let mut args = vec![
            language(program),
            format!("-print-before={}", names.join(",")),
            format!("-print-after={}", names.join(",")),
        ];
        // Passes after `prologepilog` feed a callee's register use back into its callers, so only a
        // survey that stops there sees the same code as the dumps.
        let is_bounded = config
            .flag("stop-before")
            .or(config.flag("stop-after"))
            .is_some();
        let stops_early =
            !is_bounded && !program.is_mir && wanted.iter().all(|pass| CORE_PASSES.contains(pass));
        if stops_early {
            args.push("-stop-after=prologepilog".to_owned());
        }
        let done = self.run(config, &args, program.bytes)?;
        let mut stages = read_listings(&done.stderr);
        let breakdown = Diagnosis::of(&done).map(|diagnosis| Breakdown {
            function: diagnosis.function().map(str::to_owned),
            pass: diagnosis
                .pass
                .map(|title| pass_with_title(&done.stderr, title)),
            failure: diagnosis.failure,
        });
        let skipped = self.skipped_passes(config)?;
        for stage in &mut stages {
            stage.changes |= !stops_early || breakdown.is_some();
            stage.instance += skipped.iter().filter(|pass| **pass == stage.pass).count();
        }
        if breakdown.is_none()
            && !stages.is_empty()
            && let Some(pass) = config
                .passes
                .iter()
                .find(|pass| stages.iter().all(|s| s.pass != **pass))
        {
            return Err(Error::NotInPipeline {
                llc: self.name.clone(),
                pass: pass.clone(),
            });
        }
        let ends_here = stages
            .last()
            .is_some_and(|stage| stage.pass == "prologepilog");
        let last_dump = (stops_early && ends_here && breakdown.is_none()).then_some(done.stdout);
        Ok(Survey {
            stages,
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
        let pass = passes::spelling(&stage.pass, self.release);
        let args = [
            language(program),
            format!("-stop-{side}={pass},{}", stage.instance),
        ];
        let done = self.run(&without(config, &BOUNDS[2..]), &args, program.bytes)?;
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
            &without(config, &BOUNDS),
            &[stop, "-debug-pass=Arguments".to_owned()],
            b"",
        )?;
        let listed = done
            .stderr
            .lines()
            .find_map(|line| line.strip_prefix("Pass Arguments:"));
        let listed = listed.unwrap_or_default().split_whitespace();
        Ok(listed
            .map(|pass| passes::canonical(pass.trim_start_matches('-')).to_owned())
            .collect())
    }
}

fn language(program: Program) -> String {
    if program.is_mir { "-x=mir" } else { "-x=ir" }.to_owned()
}

fn without(config: &Config, options: &[&str]) -> Config {
    let mut config = config.clone();
    config.flags.retain(|flag| {
        !options
            .iter()
            .any(|name| flag.trim_start_matches('-').starts_with(name))
    });
    config
}

/// A pass's name, given the title that a stack dump shows. Only the listings relate the two.
fn pass_with_title(stderr: &str, title: &str) -> String {
    let header = format!("*** IR Dump Before {title} (");
    let name = stderr
        .split_once(&header)
        .and_then(|(_, rest)| rest.split_once(')'));
    name.map_or(title, |(name, _)| passes::canonical(name))
        .to_owned()
}

/// Pairs each listing before a pass with the one after it.
fn read_listings(stderr: &str) -> Vec<Stage> {
    let mut stages: Vec<Stage> = Vec::new();
    let mut runs: HashMap<(&str, &str), usize> = HashMap::new();
    let mut before = None;
    for listing in stderr.split("# *** IR Dump ").skip(1) {
        let Some((pass, function, text)) = split_listing(listing) else {
            continue;
        };
        if listing.starts_with("Before") {
            before = Some((pass, text));
            continue;
        }
        let count = runs.entry((pass, function)).or_default();
        let instance = std::mem::replace(count, *count + 1);
        let position = stages
            .iter()
            .position(|stage| stage.pass == pass && stage.instance == instance);
        let position = position.unwrap_or_else(|| {
            stages.push(Stage {
                pass: pass.to_owned(),
                instance,
                functions: Vec::new(),
                changes: false,
            });
            stages.len() - 1
        });
        stages[position].functions.push(function.to_owned());
        stages[position].changes |= before.take() != Some((pass, text));
    }
    stages
}

/// The pass, the function and the text below the function's properties.
fn split_listing(listing: &str) -> Option<(&str, &str, &str)> {
    let (header, rest) = listing.split_once(") ***:\n")?;
    let (title, rest) = rest
        .strip_prefix("# Machine code for function ")?
        .split_once('\n')?;
    let (text, _) = rest.rsplit_once("# End machine code for function ")?;
    Some((
        passes::canonical(header.rsplit_once('(')?.1),
        title.rsplit_once(':')?.0,
        text,
    ))
}
