//! A reduced failure, with what each compiler makes of it.

use std::fmt::Write;

use laneproof_mir::{Function, Release};

use laneproof_verifier::Refutation;

use super::evidence::cause;
use super::oracle::{Oracle, Trial};
use super::symptom::pass_at_fault;
use crate::corpus::Entry;
use laneproof_driver::check::{Compiler, Config, Error};
use laneproof_driver::llc;

/// One failure of a compiler, as small as the reducer made it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the bug. Failures with one cause mostly share it.
    pub cause: String,
    /// The failing compiler's name.
    pub compiler: String,
    /// Its label in a corpus.
    pub label: String,
    /// The release that the input is written for.
    pub release: Release,
    /// How it was compiled.
    pub config: Config,
    /// The input, the output and the verdict.
    pub trial: Trial,
}

fn listing(notes: &mut String, title: &str, function: &Function) {
    _ = writeln!(notes, "\n{title}");
    for block in &function.blocks {
        if function.blocks.len() > 1 {
            _ = writeln!(notes, "  bb.{}:", block.number);
        }
        block
            .instrs
            .iter()
            .for_each(|instr| _ = writeln!(notes, "    {instr}"));
    }
}

impl Finding {
    /// Describes a failing trial of an oracle.
    pub fn new(oracle: &Oracle, config: &Config, trial: Trial) -> Self {
        Self {
            cause: cause(&trial),
            compiler: oracle.compiler.name().to_owned(),
            label: oracle.label(),
            release: oracle.compiler.release(),
            config: config.clone(),
            trial,
        }
    }

    /// The finding as a lit test and corpus entry. It records the verdict of each of `others` and of
    /// the engine, and shows the first output among them that is right.
    pub fn entry(&self, others: &[Oracle]) -> Result<Entry, Error> {
        let is_mir = self.trial.input.function().is_some();
        let place = match &self.trial.function[..] {
            _ if is_mir => String::new(),
            "" => format!(" in {}", self.trial.pass),
            function => format!(" in {} on @{function}", pass_at_fault(&self.trial)),
        };
        let mut notes = format!(
            "{} is {}{place}: {}\n",
            self.compiler,
            if self.trial.is_failure() {
                "wrong"
            } else {
                "not proved"
            },
            self.trial.reason().unwrap_or_default()
        );
        if let Some(output) = self.trial.output().filter(|_| is_mir) {
            if let Some(Refutation::Value(difference)) = self.trial.refutation() {
                difference
                    .initial
                    .iter()
                    .for_each(|value| _ = writeln!(notes, "  on entry {value}"));
            }
            listing(&mut notes, "Its output:", output);
        }
        let mut verdicts = vec![(self.label.clone(), self.trial.verdict())];
        let mut shown = false;
        let engine = Oracle::new(Compiler::Engine);
        let has_engine = others
            .iter()
            .any(|other| matches!(other.compiler, Compiler::Engine));
        for other in others.iter().chain((!has_engine).then_some(&engine)) {
            let name = other.compiler.name();
            if name == self.compiler
                || !super::can_try(&other.compiler, &self.trial.input, &self.config)
            {
                continue;
            }
            let trial = match other.try_again(&self.trial, &self.config) {
                Err(Error::Llc(llc::Error::Unknown { .. })) => continue,
                trial => trial?,
            };
            match trial.output() {
                _ if trial.is_failure() => {
                    _ = writeln!(
                        notes,
                        "\n{name} is wrong too: {}",
                        trial.reason().unwrap_or_default()
                    )
                }
                Some(output)
                    if is_mir
                        && matches!(trial.verdict(), "proved" | "unchanged")
                        && !std::mem::replace(&mut shown, true) =>
                {
                    listing(&mut notes, &format!("A right output, from {name}:"), output);
                }
                _ => {}
            }
            verdicts.push((other.label(), trial.verdict()));
        }
        let mut entry = Entry::new(&self.config, &notes, &self.trial.input, self.release);
        entry.causes.insert(self.cause.clone());
        // Of two builds of one release, the failing one counts.
        entry.verdicts.extend(
            verdicts
                .into_iter()
                .rev()
                .map(|(label, verdict)| (label, verdict.to_owned())),
        );
        Ok(entry)
    }
}
