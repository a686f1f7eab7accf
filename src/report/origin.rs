//! The commands that repeat one outcome of a run.

use std::path::Path;

use laneproof_driver::check::{Checker, Compiler, Outcome};
use laneproof_driver::llc::{DEFAULT_TRIPLE, shell_word};
use laneproof_mir::Release;

use super::files::SavedPair;

/// Where a run's outputs come from.
pub(crate) struct Origin {
    llc: Option<String>,
    /// The second file of `verify`.
    output: Option<String>,
    release: Option<Release>,
}

impl Origin {
    pub(crate) fn of(checker: &Checker) -> Self {
        let llc = matches!(checker.compiler, Compiler::Llc(_))
            .then(|| checker.compiler.name().to_owned());
        Self {
            llc,
            output: None,
            release: checker.release,
        }
    }

    pub(crate) fn with_output(self, file: &Path) -> Self {
        Self {
            output: Some(file.display().to_string()),
            ..self
        }
    }

    /// What the user may want to run next, each with a word for its purpose.
    pub(super) fn commands(
        &self,
        outcome: &Outcome,
        saved: Option<&SavedPair>,
    ) -> Vec<(&'static str, String)> {
        let file = if outcome.file == "<stdin>" {
            "-"
        } else {
            &outcome.file
        };
        if let Some(output) = &self.output {
            return vec![("replay", self.command(&["verify", file, output], outcome))];
        }
        let replay = ("replay", self.command(&["check", file], outcome));
        let next = match saved {
            Some(saved) => ("reduce", self.words(&["reduce", &saved.before]).join(" ")),
            None if outcome.is_from_pipeline && outcome.pair.is_some() => (
                "reduce",
                "add --save-pairs DIR to get MIR for `laneproof reduce`".to_owned(),
            ),
            None if outcome.is_from_pipeline => return Vec::new(),
            None => ("reduce", self.command(&["reduce", file], outcome)),
        };
        vec![replay, next]
    }

    fn words(&self, start: &[&str]) -> Vec<String> {
        // A path that starts with a dash would read as an option.
        let word = |word: &&str| {
            if word.len() > 1 && word.starts_with('-') {
                shell_word(&format!("./{word}"))
            } else {
                shell_word(word)
            }
        };
        let mut words = vec!["laneproof".to_owned()];
        words.extend(start.iter().map(word));
        words.extend(self.llc.iter().map(|llc| option("llc", llc)));
        words
    }

    fn command(&self, start: &[&str], outcome: &Outcome) -> String {
        let config = &outcome.config;
        let release = self.release.map(|release| release.major().to_string());
        let options = [
            ("pass", Some(outcome.pass.as_str())),
            (
                "mtriple",
                config
                    .triple
                    .as_deref()
                    .filter(|triple| *triple != DEFAULT_TRIPLE),
            ),
            ("mcpu", config.cpu.as_deref()),
            ("mattr", config.attrs.as_deref()),
            ("llvm", release.as_deref()),
            ("function", Some(outcome.function.as_str())),
        ];
        let mut words = self.words(start);
        words.extend(
            options
                .iter()
                .filter_map(|(name, value)| Some(option(name, value.filter(|v| !v.is_empty())?))),
        );
        if !config.flags.is_empty() && self.output.is_none() {
            words.push("--".to_owned());
            words.extend(config.flags.iter().map(|flag| shell_word(flag)));
        }
        words.join(" ")
    }
}

fn option(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{separator}{}", shell_word(value))
}
