//! Checks a compiler's real pipeline.
//!
//! To list a function after every pass costs the compiler four times its own work, and each listing then needs a proof.
//! But refinement is transitive, so one proof from the start of a span of passes to its end vouches for the code as
//! well as a proof of each. The first round therefore lists few passes and tries the spans between them, briefly.
//! If one is not proved, a second round compiles again, lists that span's passes too, and judges each. So only a proof
//! is ever given to a span: any other verdict names its pass.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use laneproof_mir::Function;
use laneproof_verifier::Contract;
use rayon::prelude::*;

use super::input::Content;
use super::job::{Job, Source};
use super::runs::{Judged, Round};
use super::{Error, Failure, Input, Outcome, Pass};
use crate::llc::{Llc, RunLines};
use crate::reading::{invalid, over_limit, parse_options, read};
use crate::snapshots::{
    Backend, Breakdown, Capture, FIRST_TO_PRINT_CHANGES, Listed, Pipeline, capture,
};

/// What stands for the pass in an outcome that concerns no one pass.
const NO_PASS: &str = "pipeline";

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
        // A test of the compiler is about the outputs of its passes, and not only about the code that ships.
        let is_test = self.checker.reads_run_lines && RunLines::read(input.text()).has_any;
        let mut outcomes = match is_mir || is_test {
            true => self.check_each_pass(&pipeline, &written.collect()),
            false => self.check_compilation(&pipeline),
        }?;
        for outcome in outcomes.iter_mut().filter(|_| !is_mir) {
            if let Err(Failure::Invalid(why)) = &mut outcome.result {
                let major = llc.major_version();
                *why += &format!("; if the IR is newer than LLVM {major}, use a newer llc");
            }
        }
        Ok(outcomes)
    }

    /// Checks a compilation from LLVM IR, by spans where nothing asks for more.
    pub(super) fn check_compilation(&self, backend: &dyn Backend) -> Result<Vec<Outcome>, Error> {
        let checker = self.checker;
        let may_join = checker.proves_spans
            && !(checker.keeps_proved_pairs || checker.keeps_diffs || checker.compares_unread)
            && self.config.passes.is_empty()
            && !self.config.is_partial()
            && backend.major_version() >= FIRST_TO_PRINT_CHANGES;
        let by_spans = may_join.then(|| self.check_spans(backend)).transpose()?;
        match by_spans.flatten() {
            Some(outcomes) => Ok(outcomes),
            None => self.check_each_pass(backend, &HashMap::new()),
        }
    }

    /// `written` are the functions of the MIR that the compiler resumes from.
    fn check_each_pass(
        &self,
        backend: &dyn Backend,
        written: &HashMap<String, Function>,
    ) -> Result<Vec<Outcome>, Error> {
        let listed = Listed::Around(&|pass| self.is_wanted(pass));
        let function = self.checker.function.as_deref();
        let (capture, breakdown) = capture(backend, &self.config, listed, function.as_slice())?;
        let mut outcomes =
            capture.map_or_else(Vec::new, |capture| self.check_capture(&capture, written));
        outcomes.extend(breakdown.map(|breakdown| self.broken(breakdown)));
        Ok(outcomes)
    }

    /// `None` if the compiler fails. The passes before the failure then need their own listings.
    fn check_spans(&self, backend: &dyn Backend) -> Result<Option<Vec<Outcome>>, Error> {
        let mut listed = Pass::span_ends();
        let function = self.checker.function.as_deref();
        let first = match capture(
            backend,
            &self.config,
            Listed::After(&listed),
            function.as_slice(),
        )? {
            (_, Some(breakdown)) if !breakdown.has_ended => {
                return Ok(Some(vec![self.broken(breakdown)]));
            }
            (Some(first), None) if !first.functions.is_empty() => first,
            _ => return Ok(None),
        };
        let mut judged = self.judge_functions(&first, &HashMap::new(), |_| Some(Round::First));
        let lost = self.lost_functions(&first);
        drop(first);

        let open = judged
            .iter()
            .filter(|(_, found)| !found.unproved.is_empty());
        let open: HashMap<_, _> = open.map(|(name, found)| (name.as_str(), found)).collect();
        if !open.is_empty() {
            let unproved: HashSet<_> = open.values().flat_map(|found| &found.unproved).collect();
            listed.extend(unproved.into_iter().cloned());
            let names: Vec<_> = open.keys().copied().collect();
            let (Some(second), None) =
                capture(backend, &self.config, Listed::After(&listed), &names)?
            else {
                return Ok(None);
            };
            let again = |name: &str| open.get(name).map(|first| Round::Second(first));
            let closer = self.judge_functions(&second, &HashMap::new(), again);
            let mut closer: HashMap<_, _> = closer.into_iter().collect();
            for (name, found) in judged
                .iter_mut()
                .filter(|(_, found)| !found.unproved.is_empty())
            {
                let Some(closer) = closer.remove(name) else {
                    return Ok(None);
                };
                *found = closer;
            }
        }
        let outcomes = judged.into_iter().flat_map(|(_, found)| found.outcomes);
        Ok(Some(outcomes.chain(lost).collect()))
    }

    /// Judges each run of a compilation in which all that are wanted are listed.
    pub(super) fn check_capture(
        &self,
        capture: &Capture,
        written: &HashMap<String, Function>,
    ) -> Vec<Outcome> {
        let judged = self.judge_functions(capture, written, |_| Some(Round::Only));
        let outcomes = judged.into_iter().flat_map(|(_, found)| found.outcomes);
        outcomes.chain(self.lost_functions(capture)).collect()
    }

    /// Each wanted function for which `round` has an answer, with its name.
    fn judge_functions<'r>(
        &self,
        capture: &Capture,
        written: &HashMap<String, Function>,
        round: impl Fn(&str) -> Option<Round<'r>> + Sync,
    ) -> Vec<(String, Judged)> {
        let callees = Arc::new(capture.callees(&self.options(Contract::default())));
        let judged = capture.functions.par_iter().filter_map(|function| {
            let name = &function.name;
            let round = round(name).filter(|_| self.checker.wants(name))?;
            let mut checker = self.checker.clone();
            let header = capture.ending.header(name);
            checker.options.callees = Arc::clone(&callees);
            checker.options.sync_scopes = capture.sync_scopes(function);
            checker.options.annotates_only_lds = capture.annotates_only_lds(function);
            checker.options.aliasing = Arc::new(capture.ending.aliasing(name));
            checker.options.has_only_known_callers =
                header.is_ok_and(|header| capture.has_only_known_callers(header));
            let job = self.under(&checker);
            Some((
                name.clone(),
                job.judge_runs(capture, function, written.get(name), round),
            ))
        });
        judged.collect()
    }

    /// The functions that the final MIR has and the log lacks.
    fn lost_functions(&self, capture: &Capture) -> Vec<Outcome> {
        let logged: HashSet<_> = capture
            .functions
            .iter()
            .map(|function| &function.name)
            .collect();
        let names = capture.ending.names().iter();
        let lost = names.filter(|name| {
            self.source != Source::Log && self.checker.wants(name) && !logged.contains(name)
        });
        let why = "llc reported success, but listed no pass on the function";
        lost.map(|name| self.failure(name.clone(), None, Failure::Crashed(why.to_owned())))
            .collect()
    }

    fn broken(&self, breakdown: Breakdown) -> Outcome {
        let function = breakdown.function.unwrap_or_default();
        self.failure(function, breakdown.pass, breakdown.failure)
    }

    pub(super) fn is_wanted(&self, pass: &Pass) -> bool {
        match &self.config.passes[..] {
            [] => !pass.is_analysis(),
            named => named.contains(pass),
        }
    }

    pub(super) fn for_passes(&self, passes: Vec<Pass>) -> Self {
        let mut config = self.config.clone();
        config.passes = passes;
        Self { config, ..*self }
    }

    pub(super) fn failure(
        &self,
        function: String,
        pass: Option<Pass>,
        failure: Failure,
    ) -> Outcome {
        let job = self.for_passes(vec![pass.unwrap_or_else(|| Pass::named(NO_PASS))]);
        job.outcome(function, Err(failure))
    }
}
