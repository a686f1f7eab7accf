//! Runs one configuration's passes on MIR, and has each function judged.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use laneproof_engine::Stats;
use laneproof_mir::{Function, ParseError};
use laneproof_verifier::{Contract, Options, Refutation, Report, Verdict};
use rayon::prelude::*;

use super::compiler::{Engine, compile_batch};
use super::{
    Cache, Checker, Config, Error, Failure, Outcome, Pair, Severity, diff, judge, numbering, unread,
};
use crate::digest::{Digest, Digester};
use crate::llc::{Batch, Documents, Llc};
use crate::reading::{Parsed, invalid, over_limit, parse_options, read};

/// The most functions for one process, where the others can be left out. llc holds 200 kB for each, stubs included.
const INDEPENDENT_BATCH: usize = 400;

const UNREAD: &str = "only --compare-unread shows this, with an S_NOP for each IMPLICIT_DEF and for the unread results";

/// A function's name, with its two versions or the reason why there are none.
/// The second version is `None` if it is known to equal the first.
pub(super) type Candidate = (String, Result<(Function, Option<Function>), Failure>);

/// Where the pairs come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The configuration's passes, run alone.
    Passes,
    /// A compiler's own pipeline.
    Pipeline,
    /// The same, as someone else ran it.
    Log,
}

/// One pass, or one list of passes, on one file.
pub(super) struct Job<'a> {
    pub(super) checker: &'a Checker,
    pub(super) file: &'a str,
    pub(super) config: Config,
    pub(super) source: Source,
    pub(super) after_file: Option<&'a str>,
}

impl Job<'_> {
    pub(super) fn check_with_engine(&self, text: &str) -> Result<Vec<Outcome>, Error> {
        let engine = Engine::new(&self.config, self.checker.release)?;
        let functions = match read(text, &self.checker.parse_options(&self.config)) {
            Ok(parsed) => parsed,
            Err(error) => {
                return Ok(vec![
                    self.outcome(String::new(), Err(invalid(self.file, &error))),
                ]);
            }
        };
        let wanted = functions
            .into_par_iter()
            .filter(|(name, _)| self.checker.wants(name));
        let outcomes = wanted.map(|(name, before)| {
            let before = before.map_err(|error| invalid(self.file, &error));
            let pair = before.and_then(|before| {
                engine
                    .compile(&before, &mut Stats::default())
                    .map(|after| (before, Some(after)))
            });
            self.judge((name, pair))
        });
        Ok(outcomes.collect())
    }

    /// llc gets the user's own text, and its output is paired with its own copy of that text.
    pub(super) fn check_with_llc(&self, llc: &Llc, text: &str) -> Result<Vec<Outcome>, Error> {
        let documents = Documents::new(text);
        let written = read(text, &parse_options(&self.config, Some(llc.release())));
        let names: Vec<_> = documents
            .functions
            .iter()
            .map(|document| document.name.as_str())
            .collect();
        let too_large = over_limit(&written).map(|error| invalid(self.file, error));
        if let Some(failure) = too_large.or_else(|| self.missed_by_driver(&written, &names)) {
            return Ok(vec![self.outcome(String::new(), Err(failure))]);
        }
        let mut batch = Batch {
            wanted: (0..names.len())
                .filter(|&index| self.checker.wants(names[index]))
                .collect(),
            size: if documents.has_globals() {
                names.len()
            } else {
                INDEPENDENT_BATCH
            },
            names,
            render: &|part| documents.keeping(part),
        };
        let copies = compile_batch(
            llc,
            &batch,
            &Config {
                passes: Vec::new(),
                ..self.config.clone()
            },
        )?;
        batch.wanted = copies
            .iter()
            .filter(|(_, copy)| copy.is_ok())
            .map(|(index, _)| *index)
            .collect();
        let mut outputs: HashMap<_, _> = compile_batch(llc, &batch, &self.config)?
            .into_iter()
            .collect();

        let written: Result<HashMap<_, _>, _> = written.map(HashMap::from_iter);
        let candidates = copies.into_iter().map(|(index, before)| {
            let name = batch.names[index];
            let written = written
                .as_ref()
                .and_then(|all| all.get(name).map(Result::as_ref).transpose());
            let pair = match (before, written) {
                // Only a crash on valid input is llc's fault.
                (Err(Failure::Crashed(_)), Err(error)) => Err(invalid(self.file, error)),
                (Err(failure), _) => Err(failure),
                (Ok(before), _)
                    if before.blocks.is_empty() && matches!(outputs.get(&index), Some(Err(_))) =>
                {
                    let why = format!(
                        "{}: function `{name}` has no blocks; is the file cut off?",
                        self.file
                    );
                    Err(Failure::Invalid(why))
                }
                (Ok(mut before), written) => {
                    let after = outputs
                        .remove(&index)
                        .expect("each function that llc read was compiled");
                    after.map(|mut after| {
                        if let Ok(Some(written)) = written {
                            numbering::restore(written, &mut before, &mut after);
                        }
                        (before, Some(after))
                    })
                }
            };
            (name.to_owned(), pair)
        });
        Ok(self.judge_all(candidates.collect()))
    }

    /// The driver finds functions by their `name:` lines. It must not pass over one, nor misname it.
    fn missed_by_driver(
        &self,
        written: &Result<Parsed, ParseError>,
        found: &[&str],
    ) -> Option<Failure> {
        let written = match written {
            Ok(written) => written,
            Err(error) => return found.is_empty().then(|| invalid(self.file, error)),
        };
        let found: HashSet<_> = found.iter().copied().collect();
        let (missed, _) = written
            .iter()
            .find(|(name, _)| !found.contains(name.as_str()))?;
        Some(Failure::Refused(format!(
            "no line says `name: {missed}`; write the function's document in YAML's block style"
        )))
    }

    pub(super) fn judge_all(&self, candidates: Vec<Candidate>) -> Vec<Outcome> {
        let wanted = candidates
            .into_par_iter()
            .filter(|(name, _)| self.checker.wants(name));
        wanted.map(|candidate| self.judge(candidate)).collect()
    }

    fn judge(&self, (name, pair): Candidate) -> Outcome {
        self.checker.announce(self.file, &name);
        let cpu = pair.as_ref().ok().map(|(before, _)| before.subtarget.cpu());
        Outcome {
            cpu,
            ..self.judge_candidate((name, pair))
        }
    }

    fn judge_candidate(&self, (name, pair): Candidate) -> Outcome {
        match pair {
            Ok((before, after)) => {
                let (after, contract) = (after.as_ref().unwrap_or(&before), self.config.contract());
                let digest = self
                    .cache()
                    .map(|_| self.digester(contract, [&before, after]).digest());
                if let Some(report) = digest.and_then(|digest| self.recall(digest)) {
                    return self.outcome(name, Ok(report));
                }
                let mut outcome = self.judge_pair(&before, after, contract);
                outcome.diff = self
                    .checker
                    .keeps_diffs
                    .then(|| diff::unified(&before, after).into());
                digest.inspect(|&digest| self.remember(digest, &outcome));
                outcome
            }
            Err(failure) => self.outcome(name, Err(failure)),
        }
    }

    /// A verdict from the cache comes with no pair, no diff and no query.
    fn cache(&self) -> Option<&Cache> {
        let checker = self.checker;
        let needs_work =
            checker.keeps_proved_pairs || checker.keeps_diffs || checker.options.emit_smt.is_some();
        checker.cache.as_ref().filter(|_| !needs_work)
    }

    /// The start of a digest: the verifier's options, and these functions.
    pub(super) fn digester<'f>(
        &self,
        contract: Contract,
        functions: impl IntoIterator<Item = &'f Function>,
    ) -> Digester {
        let mut options = self.options(contract);
        // A proof holds however long it took.
        options.timeout = Duration::ZERO;
        let start = Digester::default().with(&(options, self.checker.compares_unread));
        functions.into_iter().fold(start, Digester::with_function)
    }

    pub(super) fn recall(&self, digest: Digest) -> Option<Report> {
        self.cache()?.get(digest)
    }

    pub(super) fn remember(&self, digest: Digest, outcome: &Outcome) {
        if let (Some(cache), Ok(report)) = (self.cache(), &outcome.result)
            && (outcome.severity() == Severity::Clean || outcome.is_not_proved())
        {
            cache.put(digest, report);
        }
    }

    pub(super) fn judge_pair(
        &self,
        before: &Function,
        after: &Function,
        contract: Contract,
    ) -> Outcome {
        let options = self.options(contract);
        let report = judge(before, after, &options);
        if self.checker.compares_unread
            && matches!(report.verdict, Verdict::Proved | Verdict::Vacuous)
            && let Some(outcome) = self.judge_unread(before, after, &options)
        {
            return outcome;
        }
        let mut outcome = self.outcome(before.name.clone(), Ok(report));
        let is_kept = self.checker.keeps_proved_pairs && outcome.verdict() != "unchanged";
        if is_kept || outcome.severity() > Severity::Clean {
            outcome.pair = Some(self.pair(before.clone(), after.clone(), options));
        }
        outcome
    }

    /// The verdict on a clean pair with its unread results compared, if that proves them or shows a wrong value.
    fn judge_unread(
        &self,
        before: &Function,
        after: &Function,
        options: &Options,
    ) -> Option<Outcome> {
        let [before, after] = unread::with_readers(before, after, options.release)?;
        let mut report = judge(&before, &after, options);
        let is_refuted = match &report.verdict {
            Verdict::Proved => false,
            // A pass may leave undefined what nothing reads.
            Verdict::Refuted(Refutation::Value(found)) if found.values()?.1.undefined == 0 => true,
            _ => return None,
        };
        if is_refuted {
            report.notes.insert(0, UNREAD.to_owned());
        }
        let mut outcome = self.outcome(before.name.clone(), Ok(report));
        if is_refuted || self.checker.keeps_proved_pairs {
            outcome.pair = Some(self.pair(before, after, options.clone()));
        }
        Some(outcome)
    }

    /// The same job with other settings.
    pub(super) fn under<'a>(&'a self, checker: &'a Checker) -> Job<'a> {
        Job {
            checker,
            config: self.config.clone(),
            ..*self
        }
    }

    pub(super) fn options(&self, contract: Contract) -> Options {
        let (checker, mut options) = (self.checker, self.checker.options.clone());
        options.contract = contract;
        options.release = checker.release.unwrap_or(checker.compiler.release());
        options
    }

    pub(super) fn pair(&self, before: Function, after: Function, options: Options) -> Arc<Pair> {
        Arc::new(Pair {
            before,
            after,
            after_file: self.after_file.map(str::to_owned),
            options,
        })
    }

    pub(super) fn outcome(&self, function: String, result: Result<Report, Failure>) -> Outcome {
        Outcome {
            is_from_pipeline: self.source != Source::Passes,
            ..Outcome::new(self.file, function, &self.config, result)
        }
    }
}
