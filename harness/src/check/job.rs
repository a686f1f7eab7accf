//! Runs one configuration's passes on MIR, and has each function judged.

use std::collections::HashMap;

use laneproof_engine::Stats;
use laneproof_mir::Function;
use laneproof_verifier::{Contract, Report};
use rayon::prelude::*;

use super::compiler::{Engine, compile_batch};
use super::reading::{invalid, parse_options, read};
use super::{Checker, Config, Error, Failure, Outcome, Pair, Severity, judge, numbering};
use crate::llc::{Batch, Documents, Llc};

/// A function's name, with its two versions or the reason why there are none.
pub(super) type Candidate = (String, Result<(Function, Function), Failure>);

/// One pass, or one list of passes, on one file.
pub(super) struct Job<'a> {
    pub(super) checker: &'a Checker,
    pub(super) file: &'a str,
    pub(super) config: Config,
    pub(super) is_in_pipeline: bool,
    pub(super) instance: Option<usize>,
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
                    .map(|after| (before, after))
            });
            self.judge((name, pair))
        });
        Ok(outcomes.collect())
    }

    /// llc gets the user's own text, and its output is paired with its own copy of that text.
    pub(super) fn check_with_llc(&self, llc: &Llc, text: &str) -> Result<Vec<Outcome>, Error> {
        let documents = Documents::new(text);
        let written = read(text, &parse_options(&self.config, Some(llc.release())));
        if let (Err(error), []) = (&written, &documents.functions[..]) {
            return Ok(vec![
                self.outcome(String::new(), Err(invalid(self.file, error))),
            ]);
        }
        // The driver finds functions by their `name:` lines. It must not pass over one that has none.
        let parsed = written.as_ref().map_or(0, Vec::len);
        if parsed > documents.functions.len() {
            let why = "a function's `name:` does not start a line; write its document in YAML's block style";
            return Ok(vec![
                self.outcome(String::new(), Err(Failure::Refused(why.to_owned()))),
            ]);
        }
        let names: Vec<_> = documents
            .functions
            .iter()
            .map(|document| document.name.as_str())
            .collect();
        let mut batch = Batch {
            wanted: (0..names.len())
                .filter(|&index| self.checker.wants(names[index]))
                .collect(),
            size: names.len(),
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

        let written = written.into_iter().flatten();
        let written: HashMap<_, _> = written
            .filter_map(|(name, function)| Some((name, function.ok()?)))
            .collect();
        let candidates = copies.into_iter().map(|(index, before)| {
            let name = batch.names[index];
            let pair = before.and_then(|mut before| {
                let mut after = outputs
                    .remove(&index)
                    .expect("each function that llc read was compiled")?;
                if let Some(written) = written.get(name) {
                    numbering::restore(written, &mut before, &mut after);
                }
                Ok((before, after))
            });
            (name.to_owned(), pair)
        });
        Ok(self.judge_all(candidates.collect()))
    }

    pub(super) fn judge_all(&self, candidates: Vec<Candidate>) -> Vec<Outcome> {
        let wanted = candidates
            .into_par_iter()
            .filter(|(name, _)| self.checker.wants(name));
        wanted.map(|candidate| self.judge(candidate)).collect()
    }

    fn judge(&self, (name, pair): Candidate) -> Outcome {
        let (before, after) = match pair {
            Ok(pair) => pair,
            Err(failure) => return self.outcome(name, Err(failure)),
        };
        let mut options = self.checker.options.clone();
        options.contract = Contract::of_passes(&self.config.passes);
        options.release = self
            .checker
            .release
            .unwrap_or(self.checker.compiler.release());
        let mut outcome = self.outcome(name, Ok(judge(&before, &after, &options)));
        if outcome.severity() > Severity::Clean {
            let after_file = self.after_file.map(str::to_owned);
            outcome.pair = Some(Box::new(Pair {
                before,
                after,
                after_file,
                options,
            }));
        }
        outcome
    }

    pub(super) fn outcome(&self, function: String, result: Result<Report, Failure>) -> Outcome {
        Outcome {
            is_from_pipeline: self.is_in_pipeline,
            instance: self.instance,
            ..Outcome::new(self.file, function, &self.config, result)
        }
    }
}
