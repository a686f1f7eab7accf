//! Checks each run of a pass in llc's real pipeline.

use laneproof_verifier::Verdict;
use rayon::prelude::*;

use super::input::Content;
use super::job::Job;
use super::reading::Printed;
use super::{Error, Failure, Input, Outcome};
use crate::llc::{Llc, Pass, Program, Side, Stage};

impl Job<'_> {
    pub(super) fn check_pipeline(&self, llc: &Llc, input: &Input) -> Result<Vec<Outcome>, Error> {
        let program = Program {
            bytes: input.bytes(),
            is_mir: matches!(input.content, Content::Mir(_)),
        };
        let survey = llc.survey(program, &self.config)?;
        let breakdown = survey.breakdown.map(|breakdown| {
            let job = self.for_pass(breakdown.pass.as_deref().unwrap_or("pipeline"), None);
            let failure = match breakdown.failure {
                Failure::Invalid(why) if !program.is_mir => Failure::Invalid(format!(
                    "{why}; if the IR is newer than LLVM {}, use a newer llc",
                    llc.major_version()
                )),
                failure => failure,
            };
            job.outcome(breakdown.function.unwrap_or_default(), Err(failure))
        });
        if let Some(breakdown) = breakdown.as_ref().filter(|_| !survey.is_worth_dumping) {
            return Ok(vec![breakdown.clone()]);
        }
        let check = |(index, stage): (usize, &Stage)| {
            let known = survey
                .last_dump
                .as_deref()
                .filter(|_| index + 1 == survey.stages.len());
            let job = self.for_pass(&stage.pass, Some(stage.instance));
            Ok(match job.check_stage(llc, program, stage, known)? {
                Ok(outcomes) => outcomes,
                Err(_) if breakdown.is_some() => Vec::new(),
                Err(failure) => vec![job.outcome(String::new(), Err(failure))],
            })
        };
        let stages: Vec<_> = survey
            .stages
            .par_iter()
            .enumerate()
            .map(check)
            .collect::<Result<_, Error>>()?;
        let mut outcomes: Vec<_> = stages.into_iter().flatten().collect();
        outcomes.extend(breakdown);
        Ok(outcomes)
    }

    fn for_pass(&self, pass: &str, instance: Option<usize>) -> Self {
        let mut config = self.config.clone();
        config.passes = vec![Pass::named(pass)];
        Self {
            config,
            is_in_pipeline: true,
            instance,
            ..*self
        }
    }

    /// `known` is the MIR after the stage, if llc has printed it already.
    fn check_stage(
        &self,
        llc: &Llc,
        program: Program,
        stage: &Stage,
        known: Option<&str>,
    ) -> Result<Result<Vec<Outcome>, Failure>, Error> {
        if stage.is_idle() {
            let wanted = stage
                .functions
                .iter()
                .filter(|name| self.checker.wants(name));
            return Ok(Ok(wanted
                .map(|name| self.outcome(name.clone(), Ok(Verdict::Unchanged.into())))
                .collect()));
        }
        let read = |text: &str| Printed::read(text, &self.config, llc.release());
        let dump = |side| {
            Ok::<_, Error>(
                llc.dump(program, &self.config, stage, side)?
                    .map(|text| read(&text)),
            )
        };
        let (before, after) = rayon::join(
            || stage.changes.then(|| dump(Side::Before)),
            || known.map_or_else(|| dump(Side::After), |text| Ok(Ok(read(text)))),
        );
        let (mut before, mut after) = match (before.transpose()?.transpose(), after?) {
            (Ok(before), Ok(after)) => (before, after),
            (Err(failure), _) | (_, Err(failure)) => return Ok(Err(failure)),
        };
        // The survey's list counts too, so that a function that both dumps lack is reported.
        let mut names = before.as_ref().unwrap_or(&after).names.clone();
        let is_listed: std::collections::HashSet<_> = names.iter().cloned().collect();
        names.extend(
            stage
                .functions
                .iter()
                .filter(|name| !is_listed.contains(*name))
                .cloned(),
        );
        let candidates = names.into_iter().map(|name| {
            let pair = after.take(&name).and_then(|output| match &mut before {
                Some(before) => Ok((before.take(&name)?, Some(output))),
                None => Ok((output, None)),
            });
            (name, pair)
        });
        Ok(Ok(self.judge_all(candidates.collect())))
    }
}
