//! The commands that repeat one outcome of a run.

use laneproof_driver::check::{Checker, Compiler, Outcome};
use laneproof_driver::llc::{self, DEFAULT_TRIPLE};
use laneproof_fuzzer::corpus::Known;
use laneproof_mir::Release;

use super::files::SavedPair;

/// Where a run's outputs come from.
pub(crate) struct Origin {
    llc: Option<String>,
    /// The major version of that llc.
    major: Option<u32>,
    source: Source,
    compares_unread: bool,
    release: Option<Release>,
    /// Whether the user named the passes. Otherwise a pipeline is checked whole.
    pub(super) names_passes: bool,
}

pub(crate) enum Source {
    /// A compiler ran on the outcome's file.
    File,
    /// The second file of `verify`.
    Output(String),
    /// The outcome's file is a log, which may come with its final MIR.
    Log(Option<String>),
    /// The command line of `cc`.
    Command(Vec<String>),
}

impl Origin {
    pub(crate) fn new(checker: &Checker, source: Source) -> Self {
        let llc = matches!(checker.compiler, Compiler::Llc(_))
            .then(|| checker.compiler.name().to_owned());
        Self {
            major: match &checker.compiler {
                Compiler::Llc(llc) => Some(llc.major_version()),
                Compiler::Engine => None,
            },
            llc,
            source,
            compares_unread: checker.compares_unread,
            release: checker.release,
            names_passes: !checker.explicit.passes.is_empty(),
        }
    }

    /// The name of LLVM's known bug that a failure matches. The engine has none, and a pair may be anyone's.
    pub(super) fn known_bug(&self, outcome: &Outcome) -> Option<&'static str> {
        let is_of_llvm =
            self.llc.is_some() || matches!(self.source, Source::Log(_) | Source::Command(_));
        let release = outcome
            .pair
            .as_ref()
            .map(|pair| pair.options.release.major());
        let major = self
            .major
            .or(release)
            .filter(|_| is_of_llvm && outcome.is_failure())?;
        Known::built_in().bug_of(outcome, major)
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
        let replay = match &self.source {
            Source::File => None,
            Source::Output(output) => Some(self.command(&["verify", file, output], outcome)),
            Source::Log(mir) => {
                let mir = mir
                    .iter()
                    .map(|mir| format!(" {}", option("final-mir", mir)));
                Some(self.command(&["verify", file], outcome) + &mir.collect::<String>())
            }
            Source::Command(command) => {
                let is_one = outcome.instance.is_some() && !outcome.is_of_final_mir();
                let narrowed = [
                    option("pass", &outcome.pass),
                    option("function", &outcome.function),
                ];
                let mut words = self.words(&["cc"]);
                words.extend(
                    narrowed
                        .into_iter()
                        .filter(|_| is_one)
                        .chain(["--".to_owned()]),
                );
                words.extend(command.iter().map(|word| shell_word(word)));
                Some(words.join(" "))
            }
        };
        if let Some(replay) = replay {
            return vec![("replay", replay)];
        }
        let replay = ("replay", self.command(&["check", file], outcome));
        let next = match saved {
            Some(saved) => ("reduce", self.words(&["reduce", &saved.before]).join(" ")),
            None if self.compares_unread => return vec![replay],
            None if outcome.is_from_pipeline && outcome.pair.is_some() && file.ends_with(".ll") => {
                ("reduce", self.command(&["reduce", file], outcome))
            }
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
        let new_pipeline = config.new_pipeline().filter(|_| self.llc.is_some());
        let new_pipeline = new_pipeline.map(|passes| format!("-passes={passes}"));
        let options = [
            (
                "pass",
                (new_pipeline.is_none() && !outcome.is_of_final_mir())
                    .then_some(outcome.pass.as_str()),
            ),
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
        words.extend(self.compares_unread.then(|| "--compare-unread".to_owned()));
        let flags: Vec<_> = config.flags.iter().chain(&new_pipeline).collect();
        if !flags.is_empty() && matches!(self.source, Source::File) {
            words.push("--".to_owned());
            words.extend(flags.iter().map(|flag| shell_word(flag)));
        }
        words.join(" ")
    }
}

/// `word` as a shell reads it back. A report shows no control character, so those are spelt out.
fn shell_word(word: &str) -> String {
    if !word.contains(char::is_control) {
        return llc::shell_word(word);
    }
    format!("$'{}'", word.as_bytes().escape_ascii())
}

fn option(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{separator}{}", shell_word(value))
}
