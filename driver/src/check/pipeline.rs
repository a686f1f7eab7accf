//! Checks each run of a pass in a compiler's real pipeline.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use laneproof_mir::Function;
use laneproof_verifier::{Contract, Verdict};
use rayon::prelude::*;

use super::input::Content;
use super::job::{Job, Source};
use super::reading::{invalid, over_limit, parse_options, read};
use super::{Error, Failure, Input, Outcome, Pass};
use crate::llc::{Llc, Pipeline};
use crate::snapshots::{
    Backend, Breakdown, Capture, FunctionLog, Member, Sides, Sketch, Snapshots, Step, capture,
    steps,
};

/// What stands for the pass in an outcome that concerns no one pass.
const NO_PASS: &str = "pipeline";

const PARTIAL_LOG: &str =
    "the log shows only some passes; it must come from -print-changed or -print-after-all";

impl Job<'_> {
    pub(super) fn check_pipeline(&self, llc: &Llc, input: &Input) -> Result<Vec<Outcome>, Error> {
        let is_mir = matches!(input.content, Content::Mir(_));
        let pipeline = Pipeline {
            llc,
            input: input.bytes(),
            is_mir,
        };
        // llc says what is wrong with MIR that does not parse.
        let written = is_mir.then(|| {
            read(
                input.text(),
                &parse_options(&self.config, Some(llc.release())),
            )
        });
        if let Some(error) = written.as_ref().and_then(over_limit) {
            return Ok(vec![self.failure(
                String::new(),
                None,
                invalid(self.file, error),
            )]);
        }
        let written = written.into_iter().flatten().flatten();
        let written = written.filter_map(|(name, function)| Some((name, function.ok()?)));
        let mut outcomes = self.check_compilation(&pipeline, &written.collect())?;
        for outcome in outcomes.iter_mut().filter(|_| !is_mir) {
            if let Err(Failure::Invalid(why)) = &mut outcome.result {
                let major = llc.major_version();
                *why += &format!("; if the IR is newer than LLVM {major}, use a newer llc");
            }
        }
        Ok(outcomes)
    }

    /// `written` are the functions of the MIR that the compiler resumes from.
    pub(super) fn check_compilation(
        &self,
        backend: &dyn Backend,
        written: &HashMap<String, Function>,
    ) -> Result<Vec<Outcome>, Error> {
        let function = self.checker.function.as_deref();
        let (capture, breakdown) = capture(
            backend,
            &self.config,
            &|pass| self.is_wanted(pass),
            function,
        )?;
        let mut outcomes =
            capture.map_or_else(Vec::new, |capture| self.check_capture(&capture, written));
        if let Some(Breakdown {
            failure,
            function,
            pass,
        }) = breakdown
        {
            outcomes.push(self.failure(function.unwrap_or_default(), pass, failure));
        }
        Ok(outcomes)
    }

    pub(super) fn check_capture(
        &self,
        capture: &Capture,
        written: &HashMap<String, Function>,
    ) -> Vec<Outcome> {
        let callees = Arc::new(capture.callees(&self.options(Contract::default())));
        let wanted = capture
            .functions
            .par_iter()
            .filter(|function| self.checker.wants(&function.name));
        let mut outcomes: Vec<_> = wanted
            .flat_map_iter(|function| {
                let mut checker = self.checker.clone();
                let header = capture.ending.header(&function.name);
                checker.options.callees = Arc::clone(&callees);
                checker.options.has_only_known_callers =
                    header.is_ok_and(|header| capture.has_only_known_callers(header));
                self.under(&checker)
                    .check_function(capture, function, written.get(&function.name))
            })
            .collect();

        let logged: HashSet<_> = capture
            .functions
            .iter()
            .map(|function| &function.name)
            .collect();
        let names = capture.ending.names().iter();
        let names = names.filter(|_| self.source != Source::Log);
        for name in names.filter(|name| self.checker.wants(name) && !logged.contains(name)) {
            let why = "llc reported success, but listed no pass on the function";
            outcomes.push(self.failure(name.clone(), None, Failure::Crashed(why.to_owned())));
        }
        outcomes
    }

    /// The outcomes of one function, in the order of its passes.
    fn check_function(
        &self,
        capture: &Capture,
        function: &FunctionLog,
        written: Option<&Function>,
    ) -> Vec<Outcome> {
        let name = &function.name;
        let is_log = self.source == Source::Log;
        let sketch = (is_log && capture.ending.names().is_empty())
            .then(|| Sketch::new(capture, function, &self.checker.parse_options(&self.config)));
        let header = match &sketch {
            _ if is_log && !function.is_whole() => Err(Failure::Unreadable(PARTIAL_LOG.to_owned())),
            Some(sketch) => sketch.as_ref().map(Sketch::header).map_err(Failure::clone),
            None => capture.ending.header(name),
        };
        let sketch = sketch.as_ref().and_then(|sketch| sketch.as_ref().ok());
        let header = match header {
            Ok(header) => header,
            Err(failure) => return vec![self.failure(name.clone(), None, failure)],
        };
        let mut snapshots = Snapshots::new(&capture.log, capture.release, header, written);
        // The listings are read in order, and only as fast as the threads judge them.
        let steps = steps(function, &capture.skipped).into_iter().enumerate();
        let steps = steps.filter_map(|(position, step)| {
            let is_reported = step
                .members
                .iter()
                .any(|member| self.is_wanted(&member.pass));
            let sides = (is_reported && !step.is_idle()).then(|| snapshots.sides(&step));
            if sides.is_none() {
                snapshots.skip(&step);
            }
            is_reported.then_some((position, step, sides))
        });
        let judged = steps.par_bridge().flat_map_iter(|(position, step, sides)| {
            let outcomes = self.judge_step(name, &step, sides, sketch).into_iter();
            outcomes.map(move |outcome| (position, outcome))
        });
        let mut placed: Vec<_> = judged.collect();
        placed.sort_by_key(|(position, _)| *position);
        placed.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Gives each run of a step the step's verdict. An idle step comes with no sides.
    fn judge_step(
        &self,
        name: &str,
        step: &Step,
        sides: Option<Result<Sides, Failure>>,
        sketch: Option<&Sketch>,
    ) -> Vec<Outcome> {
        let job = self.for_passes(
            step.members
                .iter()
                .map(|member| member.pass.clone())
                .collect(),
        );
        let outcome = match sides {
            None => job.outcome(name.to_owned(), Ok(Verdict::Unchanged.into())),
            Some(Ok(sides)) => match sketch {
                Some(sketch) => job.judge_sketched(sketch, step, &sides),
                None => job.judge_pair(&sides[0], &sides[1], step.contract()),
            },
            Some(Err(failure)) => job.outcome(name.to_owned(), Err(failure)),
        };
        // In a whole pipeline, most runs change nothing and need no record.
        let is_news = |member: &Member| {
            let is_end = [step.members.first(), step.members.last()]
                .iter()
                .flatten()
                .any(|end| end.pass == member.pass);
            member.changes
                || member.pass.is_always_reported()
                || (is_end && outcome.verdict() != "unchanged")
        };
        let members = step.members.iter();
        let reported = members.filter(|member| {
            self.is_wanted(&member.pass) && (!self.config.passes.is_empty() || is_news(member))
        });
        reported
            .map(|member| Outcome {
                pass: member.pass.to_string(),
                instance: Some(member.instance),
                changes: member.changes && outcome.verdict() != "unchanged",
                ..outcome.clone()
            })
            .collect()
    }

    fn is_wanted(&self, pass: &Pass) -> bool {
        match &self.config.passes[..] {
            [] => !pass.is_analysis(),
            named => named.contains(pass),
        }
    }

    fn for_passes(&self, passes: Vec<Pass>) -> Self {
        let mut config = self.config.clone();
        config.passes = passes;
        Self { config, ..*self }
    }

    fn failure(&self, function: String, pass: Option<Pass>, failure: Failure) -> Outcome {
        let job = self.for_passes(vec![pass.unwrap_or_else(|| Pass::named(NO_PASS))]);
        job.outcome(function, Err(failure))
    }
}
