//! Verifies a pair of files that any compiler made.

use std::collections::HashMap;

use laneproof_mir::{Function, op};

use super::job::Candidate;
use super::plan::check_target;
use super::{Checked, Checker, Config, Error, Failure, Input};
use crate::llc::Pass;
use crate::reading::{Parsed, invalid, read};
use rayon::prelude::*;

impl Checker {
    /// Verifies a pair of MIR files that any compiler made. Functions pair by name.
    pub fn verify(&self, before: &Input, after: &Input) -> Result<Checked, Error> {
        let is_same_text = before.mir()? == after.mir()?;
        let notes = self.notes_on_passes()?;
        let mut job = self.job(before.name(), self.plan_pair(before, after)?);
        job.after_file = Some(after.name());
        let options = self.parse_options(&job.config);
        let read = |input: &Input| {
            read(input.text(), &options).map_err(|error| invalid(input.name(), &error))
        };
        let candidates = if is_same_text {
            read(before).map(|old| pair_with_itself(before.name(), old))
        } else {
            let (old, new) = rayon::join(|| read(before), || read(after));
            old.and_then(|old| Ok(pair_by_name((before.name(), old), (after.name(), new?))))
        };
        let outcomes = match candidates {
            Err(failure) => vec![job.outcome(String::new(), Err(failure))],
            Ok(candidates) => {
                if job.config.passes.is_empty() {
                    job.config.passes = evident_passes(&candidates);
                }
                let aliasing = match is_same_text {
                    true => HashMap::new(),
                    false => laneproof_mir::Aliasing::of_functions(before.text()),
                };
                let judged = candidates.into_par_iter().flat_map_iter(|candidate| {
                    let mut checker = self.clone();
                    checker.options.aliasing =
                        aliasing.get(&candidate.0).cloned().unwrap_or_default();
                    job.under(&checker).judge_all(vec![candidate])
                });
                judged.collect()
            }
        };
        self.checked(before, outcomes, notes)
    }

    /// A pair may span passes that the table lacks, as long as it has one.
    fn notes_on_passes(&self) -> Result<Vec<String>, Error> {
        let passes = &self.explicit.passes;
        let notes: Vec<_> = passes
            .iter()
            .filter(|pass| pass.known().is_none())
            .map(|pass| format!("laneproof knows no machine pass named `{pass}`; spell it as llc's -run-pass does"))
            .collect();
        match notes.first() {
            Some(note) if notes.len() == passes.len() => Err(Error::Usage(note.clone())),
            _ => Ok(notes),
        }
    }

    /// The configuration under which a pair was made, as far as the options and the two files tell.
    fn plan_pair(&self, before: &Input, after: &Input) -> Result<Config, Error> {
        let output_cpu = after.cpu();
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
        if let (None, Some(cpu)) = (before.cpu(), output_cpu) {
            (config.cpu, config.attrs) = (Some(cpu), after.features());
        }
        config.triple = after.triple().or(config.triple);
        let config = config
            .overridden_by(&self.explicit)
            .with_triple(before.triple());
        check_target(&config)?;
        Ok(config)
    }
}

fn pair_with_itself(file: &str, functions: Parsed) -> Vec<Candidate> {
    let pair = |(name, function): (String, Result<Function, _>)| {
        let function = function.map_err(|error| invalid(file, &error));
        (name, function.map(|function| (function, None)))
    };
    functions.into_iter().map(pair).collect()
}

fn pair_by_name(
    (old_file, old): (&str, Parsed),
    (new_file, new): (&str, Parsed),
) -> Vec<Candidate> {
    let missing = |name: &str, file: &str| {
        Failure::Invalid(format!("function `{name}` is missing from {file}"))
    };
    let order: Vec<_> = new.iter().map(|(name, _)| name.clone()).collect();
    let mut outputs: HashMap<_, _> = new.into_iter().collect();
    let mut candidates = Vec::new();
    for (name, before) in old {
        let after = outputs
            .remove(&name)
            .ok_or_else(|| missing(&name, new_file));
        let pair = before
            .map_err(|error| invalid(old_file, &error))
            .and_then(|before| {
                let after = after?.map_err(|error| invalid(new_file, &error))?;
                Ok((before, Some(after)))
            });
        candidates.push((name, pair));
    }
    let unpaired = order.into_iter().filter(|name| outputs.contains_key(name));
    candidates.extend(unpaired.map(|name| (name.clone(), Err(missing(&name, old_file)))));
    candidates
}

/// The passes that have left their traces in pairs that come with no word on what made them.
/// Under the contract of a fold, a correct frame would look like a fault.
fn evident_passes(candidates: &[Candidate]) -> Vec<Pass> {
    let pairs: Vec<_> = candidates
        .iter()
        .filter_map(|(_, pair)| pair.as_ref().ok())
        .filter_map(|(before, after)| Some((before, after.as_ref()?)))
        .collect();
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
    pass.map(Pass::named).into_iter().collect()
}
