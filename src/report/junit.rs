//! JUnit XML, which CI systems show as a list of tests.

use std::fmt::Write;

use laneproof_driver::check::{Outcome, Severity};

use super::markup::Escaped;
use super::terminal;

/// One test suite per file, and one test case per function and pass.
#[derive(Default)]
pub(super) struct Junit {
    suites: Vec<Suite>,
}

#[derive(Default)]
struct Suite {
    file: String,
    cases: String,
    counts: Counts,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
}

#[derive(Clone, Copy)]
enum Problem {
    Failure,
    Error,
    Skipped,
}

impl Junit {
    /// `details` is the report for the terminal, without colour.
    pub(super) fn add(&mut self, outcome: &Outcome, is_excused: bool, details: &str) {
        let problem = match outcome.severity() {
            Severity::Clean => None,
            _ if is_excused => Some(Problem::Skipped),
            Severity::Unknown => Some(Problem::Skipped),
            Severity::Invalid => Some(Problem::Error),
            Severity::Wrong => Some(Problem::Failure),
        };
        let name = format!(
            "{} {} {}",
            outcome.function,
            terminal::pass_label(outcome),
            outcome.config.target_args().join(" ")
        );
        let message = format!(
            "{}: {}",
            outcome.verdict(),
            outcome.reason().unwrap_or_default()
        );
        self.add_case(&outcome.file, name.trim(), problem, &message, details);
    }

    pub(super) fn add_error(&mut self, file: &str, message: &str) {
        self.add_case(file, "file", Some(Problem::Error), message, "");
    }

    fn add_case(
        &mut self,
        file: &str,
        name: &str,
        problem: Option<Problem>,
        message: &str,
        details: &str,
    ) {
        if self.suites.last().is_none_or(|suite| suite.file != file) {
            self.suites.push(Suite {
                file: file.to_owned(),
                ..Suite::default()
            });
        }
        let Suite { cases, counts, .. } = self.suites.last_mut().expect("a suite was just added");
        counts.tests += 1;
        _ = write!(
            cases,
            "    <testcase classname=\"{}\" name=\"{}\"",
            Escaped(file),
            Escaped(name)
        );
        let (element, count) = match problem {
            None => return cases.push_str("/>\n"),
            Some(Problem::Failure) => ("failure", &mut counts.failures),
            Some(Problem::Error) => ("error", &mut counts.errors),
            Some(Problem::Skipped) => ("skipped", &mut counts.skipped),
        };
        *count += 1;
        let (message, details) = (Escaped(message), Escaped(details));
        _ = writeln!(
            cases,
            ">\n      <{element} message=\"{message}\">{details}</{element}>\n    </testcase>"
        );
    }

    pub(super) fn xml(&self) -> String {
        let sum = |count: fn(&Counts) -> usize| {
            self.suites.iter().map(|suite| count(&suite.counts)).sum()
        };
        let total = Counts {
            tests: sum(|c| c.tests),
            failures: sum(|c| c.failures),
            errors: sum(|c| c.errors),
            skipped: sum(|c| c.skipped),
        };
        let mut xml = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"laneproof\" {}>\n",
            total.attributes()
        );
        for Suite {
            file,
            cases,
            counts,
        } in &self.suites
        {
            _ = writeln!(
                xml,
                "  <testsuite name=\"{}\" {}>\n{cases}  </testsuite>",
                Escaped(file),
                counts.attributes()
            );
        }
        xml + "</testsuites>\n"
    }
}

impl Counts {
    fn attributes(self) -> String {
        let Self {
            tests,
            failures,
            errors,
            skipped,
        } = self;
        format!(
            "tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\""
        )
    }
}
