//! The result for one function and one pass.

use std::sync::Arc;

use laneproof_mir::Function;
use laneproof_verifier::{Options, Refutation, Report, Verdict};

use super::cache::not_proved;
use super::{Config, Failure, Pass, Sources};
use crate::snapshots::PRINTER;

/// How bad a verdict is, in rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// `proved`, `unchanged` or `vacuous`.
    Clean,
    /// `unknown`.
    Unknown,
    /// `invalid`.
    Invalid,
    /// `refuted` or `crashed`.
    Wrong,
}

impl Failure {
    /// How bad the failure's verdict is.
    fn severity(&self) -> Severity {
        match self {
            Self::Refused(_) | Self::Unreadable(_) | Self::Untried => Severity::Unknown,
            Self::Invalid(_) => Severity::Invalid,
            Self::Crashed(_) => Severity::Wrong,
        }
    }
}

/// Two versions of a function, as the verifier saw them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pair {
    /// The input. The lines of its instructions, where not 0, are in the outcome's file.
    pub before: Function,
    /// The output.
    pub after: Function,
    /// The file that the output's lines are in, if the user has it.
    pub after_file: Option<String>,
    /// The verifier's settings.
    pub options: Options,
}

/// What became of one function in one pass, or in one list of passes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The input's path. It is empty for a function that was made in memory.
    pub file: String,
    /// The function's name. It is empty if the whole file failed.
    pub function: String,
    /// The passes, separated by commas. In a pipeline it is one, and [`Outcome::span`] has the others.
    pub pass: String,
    /// Whether llc ran its own pipeline, and not the passes alone.
    pub is_from_pipeline: bool,
    /// In llc's pipeline, which run of the pass this is, from 0.
    pub instance: Option<usize>,
    /// In llc's pipeline, whether this run changed more than the function's numbering, or may have.
    pub changes: bool,
    /// False inside a span, where the compiler was not asked what this run did.
    pub is_listed: bool,
    /// The target and the flags.
    pub config: Config,
    /// The processor that the function is compiled for, if it was read. Its own attribute can name another than the flags.
    pub cpu: Option<&'static str>,
    /// The verifier's report, or why there was no pair to verify.
    pub result: Result<Report, Failure>,
    /// The pair, which is kept if the verdict is not clean, or on request.
    pub pair: Option<Arc<Pair>>,
    /// What the passes did, if [`Checker::keeps_diffs`](super::Checker::keeps_diffs) asks for it.
    pub diff: Option<Arc<str>>,
    /// Where the pair's instructions are in the program's source.
    pub sources: Arc<Sources>,
    /// The baseline compiler's verdict, where it was needed and there is one.
    pub baseline: Option<&'static str>,
    /// Whether there is a baseline compiler, and this verdict is no worse than its.
    pub is_no_worse: bool,
}

impl Outcome {
    pub(super) fn new(
        file: &str,
        function: String,
        config: &Config,
        result: Result<Report, Failure>,
    ) -> Self {
        Self {
            file: file.to_owned(),
            function,
            pass: config.pass_names(),
            is_from_pipeline: false,
            instance: None,
            changes: false,
            is_listed: true,
            config: config.clone(),
            cpu: None,
            result: result.map_err(|failure| failure.in_file(file)),
            pair: None,
            diff: None,
            sources: Arc::default(),
            baseline: None,
            is_no_worse: false,
        }
    }

    /// The runs of a pipeline that were judged together, if there are several.
    pub fn span(&self) -> Vec<&str> {
        let passes = self.config.passes.iter().map(Pass::name);
        passes
            .filter(|_| self.is_from_pipeline && self.config.passes.len() > 1)
            .collect()
    }

    /// Whether the two are runs in one pipeline on one function.
    pub fn is_of_same_compilation(&self, other: &Self) -> bool {
        (self.is_from_pipeline && other.is_from_pipeline)
            && (&self.file, &self.function) == (&other.file, &other.function)
            && self.config.target_args() == other.config.target_args()
    }

    /// Whether the two are runs of one span. `other` must be the outcome before this one.
    pub fn shares_verdict_with(&self, other: &Self) -> bool {
        let position =
            |outcome: &Self| outcome.span().iter().position(|pass| *pass == outcome.pass);
        self.is_of_same_compilation(other)
            && self.config.passes == other.config.passes
            && position(self) > position(other)
    }

    /// Whether it compares the last listing with the MIR that the compiler wrote. Only a whole pipeline does.
    pub fn is_of_final_mir(&self) -> bool {
        self.is_from_pipeline && self.pass == PRINTER
    }

    /// The verdict's word in reports and in JSON.
    pub fn verdict(&self) -> &'static str {
        self.result
            .as_ref()
            .map_or_else(Failure::verdict, |report| report.verdict.name())
    }

    /// For a refutation, `value`, `annotation` or `illegal`.
    pub fn kind(&self) -> Option<&'static str> {
        self.refutation().map(Refutation::kind)
    }

    /// Whether it stands for a span that has to be checked pass by pass.
    pub(super) fn is_not_proved(&self) -> bool {
        self.reason() == not_proved().reason()
    }

    /// One line on why the verdict is not clean.
    pub fn reason(&self) -> Option<String> {
        let report = match &self.result {
            Ok(report) => report,
            Err(failure) => return Some(failure.reason()),
        };
        if let (Verdict::Invalid(fault), Some(pair)) = (&report.verdict, &self.pair)
            && !self.file.is_empty()
            && let Some(line @ 1..) = fault.at.map(|at| pair.before[at].line)
        {
            let message = fault.message.strip_prefix(&format!("line {line}: "));
            return Some(format!(
                "{}:{line}: {}",
                self.file,
                message.unwrap_or(&fault.message)
            ));
        }
        report.verdict.reason()
    }

    /// Whether the compiler is at fault: its output is refuted, or it crashed.
    pub fn is_failure(&self) -> bool {
        self.severity() == Severity::Wrong
    }

    /// The compiler's output, if the pair was kept.
    pub fn output(&self) -> Option<&Function> {
        self.pair.as_ref().map(|pair| &pair.after)
    }

    /// How the output is wrong.
    pub fn refutation(&self) -> Option<&Refutation> {
        match &self.result.as_ref().ok()?.verdict {
            Verdict::Refuted(refutation) => Some(refutation),
            _ => None,
        }
    }

    /// The flag and legality faults that the input has of itself.
    pub fn notes(&self) -> &[String] {
        self.result.as_ref().map_or(&[], |report| &report.notes)
    }

    /// How bad the verdict is.
    pub fn severity(&self) -> Severity {
        match self.result.as_ref().map(|report| &report.verdict) {
            Ok(Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous) => Severity::Clean,
            Ok(Verdict::Unknown(_)) => Severity::Unknown,
            Ok(Verdict::Invalid(_)) => Severity::Invalid,
            Ok(Verdict::Refuted(_)) => Severity::Wrong,
            Err(failure) => failure.severity(),
        }
    }
}
