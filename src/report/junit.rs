//! JUnit XML, which CI systems show as a list of tests.

use laneproof_driver::check::{Outcome, Severity};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal;
use crate::status::Error;

/// One test suite per file, and one test case per function and pass.
#[derive(Default)]
pub(super) struct Junit {
    suites: Vec<(String, TestSuite)>,
}

impl Junit {
    /// `details` is the report for the terminal, without colour.
    pub(super) fn add(&mut self, outcome: &Outcome, is_excused: bool, details: &str) {
        let mut status = match outcome.severity() {
            Severity::Clean => TestCaseStatus::success(),
            _ if is_excused => TestCaseStatus::skipped(),
            Severity::Unknown => TestCaseStatus::skipped(),
            Severity::Invalid => TestCaseStatus::non_success(NonSuccessKind::Error),
            Severity::Wrong => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        let reason = outcome.reason().unwrap_or_default();
        status
            .set_message(format!("{}: {reason}", outcome.verdict()))
            .set_description(details);
        let name = format!(
            "{} {} {}",
            outcome.function,
            terminal::pass_label(outcome),
            outcome.config.target_args().join(" ")
        );
        self.add_case(&outcome.file, name.trim(), status);
    }

    pub(super) fn add_error(&mut self, file: &str, message: &str) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(message);
        self.add_case(file, "file", status);
    }

    fn add_case(&mut self, file: &str, name: &str, status: TestCaseStatus) {
        if self.suites.last().is_none_or(|(last, _)| last != file) {
            self.suites.push((file.to_owned(), TestSuite::new(file)));
        }
        let (_, suite) = self.suites.last_mut().expect("a suite was just added");
        let mut case = TestCase::new(name, status);
        case.set_classname(file);
        suite.add_test_case(case);
    }

    pub(super) fn xml(self) -> Result<String, Error> {
        let mut report = Report::new("laneproof");
        report.add_test_suites(self.suites.into_iter().map(|(_, suite)| suite));
        Ok(report.to_string()?)
    }
}
