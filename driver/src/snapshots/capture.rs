//! Runs a compiler so that it lists each function around the passes that are wanted.

use std::io;

use laneproof_mir::{Function, LISTED_MASK_REGISTERS, Release, Span};
use laneproof_verifier::{Callees, Options};

use super::log::Log;
use super::{Ending, FunctionLog, Spool, steps};
use crate::check::Failure;
use crate::llc::diagnosis::{Diagnosis, check_arguments};
use crate::llc::{Config, DEFAULT_TRIPLE, End, Error, Finished, Pass, Spooled, nearest_release};

/// The first release whose `-print-changed` covers machine passes.
const FIRST_TO_PRINT_CHANGES: u32 = 16;

/// A point that no pipeline reaches. Every machine pass runs, and MIR still takes the place of the assembly.
const NEVER_STOP: &str = "-stop-after=prologepilog,999";

/// Compiles in no time, and shows the pipeline.
const PROBE: &str = "define amdgpu_kernel void @probe() {\n  ret void\n}\n";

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

/// Where and how the pipeline broke off.
#[derive(Debug)]
pub(crate) struct Breakdown {
    pub(crate) failure: Failure,
    pub(crate) function: Option<String>,
    pub(crate) pass: Option<Pass>,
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

/// Compiles once. After a breakdown it compiles again up to there, so that the passes before it can be checked.
///
/// Every pass that the configuration names must be in the pipeline.
pub(crate) fn capture(
    backend: &dyn Backend,
    config: &Config,
    is_wanted: &dyn Fn(&Pass) -> bool,
    function: Option<&str>,
) -> Result<(Option<Capture>, Option<Breakdown>), Error> {
    let mut probe = probe(backend, config)?;
    let Some(probed) = probe
        .log
        .functions
        .first()
        .filter(|_| probe.breakdown.is_none())
    else {
        let silent = || Breakdown {
            failure: Failure::Crashed("llc reported success, but ran no pass".to_owned()),
            function: None,
            pass: None,
        };
        return Ok((None, Some(probe.breakdown.take().unwrap_or_else(silent))));
    };
    let pipeline: Vec<_> = probed.events.iter().map(|(pass, _)| pass.clone()).collect();
    let (skipped, pipeline) = pipeline.split_at(start(config, &pipeline));
    if let Some(pass) = config.passes.iter().find(|pass| !pipeline.contains(pass)) {
        return Err(Error::NotInPipeline {
            llc: backend.name().to_owned(),
            pass: pass.to_string(),
        });
    }

    let mut options = printing(
        backend.major_version(),
        pipeline,
        is_wanted,
        !skipped.is_empty(),
    );
    let function = function.filter(|name| !name.contains(','));
    options.extend(function.map(|name| format!("-filter-print-funcs={name}")));
    let run = |config: &Config, stop: Option<String>| {
        let options = [&options[..], stop.as_slice()].concat();
        attempt(backend, config, &options, None, Some(&probe.log))
    };
    let mut done = run(
        config,
        (!config.stops_early()).then(|| NEVER_STOP.to_owned()),
    )?;
    let breakdown = done.breakdown.take();
    if breakdown.is_some() {
        // After a hang or a flood, another run could do the same.
        let has_ended = matches!(done.output.end, End::Exited(_) | End::Signalled(_));
        let stop = last_stop(&done.log, skipped, backend.major_version()).filter(|_| has_ended);
        let Some(stop) = stop else {
            return Ok((None, breakdown));
        };
        done = run(&config.clone().without_stop(), Some(stop))?;
        if done.breakdown.is_some() {
            return Ok((None, breakdown));
        }
    }
    let release = nearest_release(backend.major_version());
    let capture = Capture {
        ending: Ending::read(Spool(done.output.stdout), config, release).map_err(Error::Spool)?,
        log: Spool(done.output.stderr),
        functions: done.log.functions,
        skipped: skipped.to_vec(),
        release,
        has_ipra: probed.events.iter().any(|(pass, _)| pass.narrows_masks()),
        is_cut_short: config.stops_early() || breakdown.is_some(),
    };
    Ok((Some(capture), breakdown))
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
        None,
    )
}

fn attempt(
    backend: &dyn Backend,
    config: &Config,
    options: &[String],
    ir: Option<&[u8]>,
    probed: Option<&Log>,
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
        pass: diagnosis.pass.map(|title| {
            let known = probed.and_then(|probed| probed.titles.get(title));
            known.cloned().unwrap_or_else(|| Pass::named(title))
        }),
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

/// The options that list a function on both sides of each wanted pass.
///
/// Printing costs several times what compiling does, so it is limited to a stretch of the pipeline. Within that
/// only analyses are left out, and the stretch starts at a pass that changes every function.
fn printing(
    major: u32,
    pipeline: &[Pass],
    is_wanted: &dyn Fn(&Pass) -> bool,
    is_resumed: bool,
) -> Vec<String> {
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

    // A title with blanks stands for a pass that has no name.
    let printed = stretch
        .filter(|pass| (!pass.is_analysis() || is_wanted(pass)) && !pass.name().contains(' '));
    let names: Vec<_> = printed.map(|pass| pass.name_in(major)).collect();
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
    let entry = names.first().filter(|_| is_resumed);
    options.extend(entry.map(|pass| format!("-print-before={pass}")));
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
