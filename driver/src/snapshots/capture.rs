//! Runs a compiler so that it lists each function around the passes that are wanted.

use std::io;

use laneproof_mir::{Function, LISTED_MASK_REGISTERS, Release, Span};
use laneproof_verifier::{Callees, Options};

use super::log::Log;
use super::steps::add_printing;
use super::{Backend, Ending, FunctionLog, Spool, Step, steps};
use crate::llc::Failure;
use crate::llc::diagnosis::{Diagnosis, check_arguments};
use crate::llc::{Config, DEFAULT_TRIPLE, End, Error, Finished, Pass, Spooled, nearest_release};

/// The first release whose `-print-changed` covers machine passes.
pub(crate) const FIRST_TO_PRINT_CHANGES: u32 = 16;

/// A point that no pipeline reaches. Every machine pass runs, and MIR still takes the place of the assembly.
const NEVER_STOP: &str = "-stop-after=prologepilog,999";

/// The longest list of functions that goes into one argument. With more, all are listed.
const LONGEST_FILTER: usize = 100_000;

/// Compiles in no time, and shows the pipeline.
const PROBE: &str = "define amdgpu_kernel void @probe() {\n  ret void\n}\n";

/// Which passes have their outputs listed.
#[derive(Clone, Copy)]
pub(crate) enum Listed<'a> {
    /// Enough to have both sides of each run of the passes that are wanted.
    Around(&'a dyn Fn(&Pass) -> bool),
    /// Only these, in a pipeline that runs from its start and can print changes.
    After(&'a [Pass]),
}

/// Where and how the pipeline broke off.
#[derive(Clone, Debug)]
pub(crate) struct Breakdown {
    pub(crate) failure: Failure,
    pub(crate) function: Option<String>,
    pub(crate) pass: Option<Pass>,
    /// False after a hang or a flood, which another run could repeat.
    pub(crate) has_ended: bool,
}

/// What a compilation left.
#[derive(Debug)]
pub(crate) struct Capture {
    pub(crate) log: Spool,
    pub(crate) functions: Vec<FunctionLog>,
    pub(crate) ending: Ending,
    /// The passes before the point where the configuration starts.
    pub(crate) skipped: Vec<Pass>,
    pub(crate) release: Release,
    /// Whether the compiler tells callers which registers their callees use.
    pub(crate) has_ipra: bool,
    /// Whether a flag or a crash has kept the last passes from running.
    pub(crate) is_cut_short: bool,
}

impl Capture {
    /// A function's steps. With `to_final_mir`, the last leads to that, if the compilation ran to its end.
    pub(crate) fn steps(&self, function: &FunctionLog, to_final_mir: bool) -> Vec<Step> {
        let mut steps = steps(function, &self.skipped);
        if to_final_mir && !self.is_cut_short {
            add_printing(&mut steps, self.ending.listing(&function.name));
        }
        steps
    }

    /// The listings on either side of a step.
    pub(crate) fn texts(&self, step: &Step) -> impl Iterator<Item = String> {
        let listings = [step.before, step.after].into_iter().flatten();
        let logged = listings.filter(|listing| !listing.is_final_mir);
        logged.filter_map(|listing| self.log.read(listing.start..listing.end).ok())
    }

    /// The names of the scopes of a function's fences, as [`Options::sync_scopes`] wants them.
    pub(crate) fn sync_scopes(&self, function: &FunctionLog) -> std::sync::Arc<[String]> {
        let first = || {
            self.steps(function, false)
                .iter()
                .find_map(|step| self.texts(step).next())
        };
        self.ending.fences.names(&function.name, first)
    }

    /// As [`Options::annotates_only_lds`].
    pub(crate) fn annotates_only_lds(&self, function: &FunctionLog) -> bool {
        self.ending.fences.annotates_only_lds(&function.name)
    }

    fn has_final_code(&self) -> bool {
        !self.is_cut_short || self.ending.calls.has_narrowed_mask()
    }

    /// Whether a function need not save the callee-saved registers, by LLVM's rule. That is right only if no call
    /// counts on them, which a compilation shows once it has run to its end.
    pub(crate) fn has_only_known_callers(&self, function: &Function) -> bool {
        let (calls, name) = (&self.ending.calls, &function.name);
        self.has_ipra
            && function.attribute("norecurse").is_some()
            && calls.is_only_called_directly(name)
            && !(self.has_final_code() && calls.is_trusted_to_save(name))
    }

    /// The final code of the functions that are called, as the verifier sees it under `options`.
    pub(crate) fn callees(&self, options: &Options) -> Callees {
        let (mut callees, mut options) = (Callees::default(), options.clone());
        let names = self.ending.names().iter();
        let called =
            names.filter(|name| self.has_final_code() && self.ending.calls.is_known_callee(name));
        // A mask that is narrowed for a callee that cannot be read is `unknown`.
        for function in called.filter_map(|name| self.ending.function(name)) {
            options.has_only_known_callers = self.has_only_known_callers(&function);
            callees.insert(&function, &options);
        }
        callees
    }
}

/// One process, with its log read.
struct Attempt {
    output: Spooled,
    log: Log,
    breakdown: Option<Breakdown>,
}

/// Compiles once, and lists the named functions, or else all. Every pass that the configuration names must be in the
/// pipeline.
///
/// After a breakdown with [`Listed::Around`], it compiles again up to there, so that the earlier passes can be checked.
pub(crate) fn capture(
    backend: &dyn Backend,
    config: &Config,
    listed: Listed,
    functions: &[&str],
) -> Result<(Option<Capture>, Option<Breakdown>), Error> {
    let major = backend.major_version();
    let (mut options, probed, skipped) = match listed {
        Listed::After(passes) => (printing(major, passes.iter()), None, Vec::new()),
        Listed::Around(is_wanted) => {
            let probe = probe(backend, config)?;
            let pipeline = match pipeline(&probe) {
                Ok(pipeline) => pipeline,
                Err(breakdown) => return Ok((None, Some(breakdown))),
            };
            let (skipped, pipeline) = pipeline.split_at(start(config, &pipeline));
            if let Some(pass) = config.passes.iter().find(|pass| !pipeline.contains(pass)) {
                return Err(Error::NotInPipeline {
                    llc: backend.name().to_owned(),
                    pass: pass.to_string(),
                });
            }
            let stretch = stretch(pipeline, is_wanted);
            // A resumed pipeline runs these again where the next pass needs them.
            let on_demand = skipped.iter().filter(|pass| pass.is_scheduled_on_demand());
            let mut options = printing(major, stretch.iter().copied().chain(on_demand));
            let entry = stretch.first().filter(|_| !skipped.is_empty());
            options.extend(entry.map(|pass| format!("-print-before={}", pass.name_in(major))));
            (options, Some(probe.log), skipped.to_vec())
        }
    };
    let filter = functions.join(",");
    if !functions.is_empty() && filter.len() <= LONGEST_FILTER && !functions.concat().contains(',')
    {
        options.push(format!("-filter-print-funcs={filter}"));
    }
    let run = |config: &Config, stop: Option<String>| {
        let options = [&options[..], stop.as_slice()].concat();
        attempt(backend, config, &options, None)
    };
    let mut done = run(
        config,
        (!config.stops_early()).then(|| NEVER_STOP.to_owned()),
    )?;
    let mut breakdown = done.breakdown.take();
    if let Some(breakdown) = &mut breakdown {
        if let Some(Pass::Other(title)) = &breakdown.pass {
            let known = match &probed {
                Some(log) => log.titles.get(title).cloned(),
                None => probe(backend, config)?.log.titles.remove(title),
            };
            breakdown.pass = known.or(breakdown.pass.take());
        }
        let stop = last_stop(&done.log, &skipped, major);
        let Some(stop) = stop.filter(|_| breakdown.has_ended && probed.is_some()) else {
            return Ok((None, Some(breakdown.clone())));
        };
        done = run(&config.clone().without_stop(), Some(stop))?;
        if done.breakdown.is_some() {
            return Ok((None, Some(breakdown.clone())));
        }
    }
    let release = nearest_release(major);
    let logged = probed.as_ref().unwrap_or(&done.log).functions.iter();
    let has_ipra =
        (logged.flat_map(|function| &function.events)).any(|(pass, _)| pass.narrows_masks());
    let capture = Capture {
        ending: Ending::read(Spool(done.output.stdout), config, release).map_err(Error::Spool)?,
        log: Spool(done.output.stderr),
        functions: done.log.functions,
        skipped,
        release,
        has_ipra,
        is_cut_short: config.stops_early() || breakdown.is_some(),
    };
    Ok((Some(capture), breakdown))
}

/// The passes that a probe has shown.
fn pipeline(probe: &Attempt) -> Result<Vec<Pass>, Breakdown> {
    match (&probe.breakdown, probe.log.functions.first()) {
        (Some(breakdown), _) => Err(breakdown.clone()),
        (None, Some(probed)) => Ok(probed.events.iter().map(|(pass, _)| pass.clone()).collect()),
        (None, None) => Err(Breakdown {
            failure: Failure::Crashed("llc reported success, but ran no pass".to_owned()),
            function: None,
            pass: None,
            has_ended: true,
        }),
    }
}

/// Has the compiler name the machine passes that it runs, which a fork's may do in any order.
fn probe(backend: &dyn Backend, config: &Config) -> Result<Attempt, Error> {
    let options: &[&str] = if backend.major_version() < FIRST_TO_PRINT_CHANGES {
        &[NEVER_STOP, "-print-after-all"]
    } else {
        &[NEVER_STOP, "-print-changed", "-filter-passes=none"]
    };
    let triple = config.triple.as_deref().unwrap_or(DEFAULT_TRIPLE);
    let ir = format!("target triple = {triple:?}\n{PROBE}");
    let options: Vec<_> = options.iter().map(|&option| option.to_owned()).collect();
    attempt(
        backend,
        &config.clone().for_whole_pipeline(),
        &options,
        Some(ir.as_bytes()),
    )
}

fn attempt(
    backend: &dyn Backend,
    config: &Config,
    options: &[String],
    ir: Option<&[u8]>,
) -> Result<Attempt, Error> {
    let output = backend.run(config, options, ir)?;
    let read = || -> io::Result<Log> { Log::read(&Spool(output.stderr.try_clone()?)) };
    let mut log = read().map_err(Error::Spool)?;
    let done = Finished {
        end: output.end,
        stdout: String::new(),
        stderr: std::mem::take(&mut log.messages),
    };
    check_arguments(backend.name(), config, &done)?;
    let breakdown = Diagnosis::of(&done).map(|diagnosis| Breakdown {
        function: diagnosis
            .function()
            .filter(|_| ir.is_none())
            .map(str::to_owned),
        // A stack dump has the pass's title, not its name.
        pass: diagnosis.pass.map(Pass::named),
        has_ended: matches!(output.end, End::Exited(_) | End::Signalled(_)),
        failure: diagnosis.failure,
    });
    Ok(Attempt {
        output,
        log,
        breakdown,
    })
}

/// How many of the machine passes `-start-before` or `-start-after` leaves out.
fn start(config: &Config, pipeline: &[Pass]) -> usize {
    let Some((bound, is_after)) = config.start() else {
        return 0;
    };
    let (name, instance) = bound.split_once(',').unwrap_or((bound, "0"));
    let pass = Pass::named(name);
    let mut positions = (0..pipeline.len()).filter(|&position| pipeline[position] == pass);
    let position = instance
        .parse()
        .ok()
        .and_then(|instance| positions.nth(instance));
    position.map_or(0, |position| position + usize::from(is_after))
}

/// The passes to list, so that a function shows on both sides of each wanted one.
///
/// Printing costs several times what compiling does, so it is limited to a stretch of the pipeline. Within that
/// only analyses are left out, and the stretch starts at a pass that changes every function.
fn stretch<'a>(pipeline: &'a [Pass], is_wanted: &dyn Fn(&Pass) -> bool) -> Vec<&'a Pass> {
    let first = pipeline.iter().position(is_wanted).unwrap_or_default();
    let last = pipeline.iter().rposition(is_wanted).unwrap_or_default();
    let is_start = |pass: &Pass| pass.is_selector() || pass.name() == "twoaddressinstruction";
    let mut starts = (0..first).filter(|&position| is_start(&pipeline[position]));
    // Where GlobalISel may fall back, either selector may be the one that makes the code.
    let start = starts
        .clone()
        .next_back()
        .filter(|&start| !pipeline[start].is_selector());
    let start = start.or(starts.next()).unwrap_or_default();
    // A wanted allocator is judged with its rewriter.
    let rewriter = Pass::named("virtregrewriter");
    let in_span = pipeline
        .get(last)
        .and_then(Pass::known)
        .is_some_and(|pass| pass.span() != Span::Alone);
    let beyond = pipeline
        .iter()
        .skip(last)
        .position(|pass| *pass == rewriter)
        .filter(|_| in_span);
    let stretch = pipeline
        .iter()
        .take(last + beyond.unwrap_or_default() + 1)
        .skip(start);
    stretch
        .filter(|pass| !pass.is_analysis() || is_wanted(pass))
        .collect()
}

/// The options that list a function after each of these passes.
fn printing<'a>(major: u32, passes: impl Iterator<Item = &'a Pass>) -> Vec<String> {
    // A title with blanks stands for a pass that has no name.
    let named = passes.filter(|pass| !pass.name().contains(' '));
    let names: Vec<_> = named.map(|pass| pass.name_in(major)).collect();
    let mut options = vec![format!("-print-regmask-num-regs={LISTED_MASK_REGISTERS}")];
    if major < FIRST_TO_PRINT_CHANGES {
        options.push(format!("-print-after={}", names.join(",")));
    } else {
        // The empty name lets every pass through that has none.
        options.extend([
            "-print-changed".to_owned(),
            format!("-filter-passes=,{}", names.join(",")),
        ]);
    }
    options
}

/// The option that stops after the last step that the last function completed.
fn last_stop(log: &Log, skipped: &[Pass], major: u32) -> Option<String> {
    let function = log.functions.last()?;
    let steps = steps(function, skipped);
    let mut members = steps
        .iter()
        .filter(|step| !step.is_open())
        .filter_map(|step| step.members.last());
    let last = members
        .rfind(|member| member.pass.known().is_some() && !member.pass.is_scheduled_on_demand())?;
    Some(format!(
        "-stop-after={},{}",
        last.pass.name_in(major),
        last.instance
    ))
}
