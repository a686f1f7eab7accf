//! The page of `check` and `verify`.

use std::fmt::Write;

use laneproof_driver::check::{Outcome, Severity};

use super::strips::Strips;
use super::{Escaped, page, replay};
use crate::report::terminal;

/// A replay can take a megabyte, so later failures get their text alone.
const MOST_REPLAYS: usize = 20;

const LEGEND: &str = "<p class=\"legend\">A row is a register and a cell is a lane. Equal values have equal colours. \
    Click a lane to read its values, or an instruction to run to it.\
    <span class=\"lanes\"><i></i></span>active\
    <span class=\"lanes\"><i class=\"inactive\"></i></span>inactive\
    <span class=\"lanes\"><i class=\"undefined\"></i></span>undefined\
    <span class=\"lanes\"><i class=\"wrong\"></i></span>wrong</p>";

#[derive(Default)]
pub(in crate::report) struct VerdictPage {
    /// A table row for each failure.
    rows: String,
    /// A section for each failure. The nth has the id `failure-N`.
    pub(super) sections: String,
    pub(super) failures: usize,
    replays: usize,
    strips: Strips,
}

impl VerdictPage {
    /// Adds an outcome of a check, which has a cell in its function's strip. A repeat shares the last one's verdict.
    pub(in crate::report) fn add_run(
        &mut self,
        outcome: &Outcome,
        is_excused: bool,
        is_repeat: bool,
        details: &str,
    ) {
        let is_failure = !is_excused && outcome.severity() > Severity::Clean;
        if is_failure && !is_repeat {
            self.add(outcome, false, details);
        }
        self.strips.add(
            outcome,
            is_excused,
            is_repeat,
            is_failure.then_some(self.failures),
        );
    }

    /// `details` is the report for the terminal, without colour.
    pub(in crate::report) fn add(&mut self, outcome: &Outcome, is_excused: bool, details: &str) {
        let (verdict, subject) = (outcome.verdict(), terminal::subject(outcome));
        let subject = Escaped(&subject);
        let cell = format!("<td class=\"{verdict}\">{verdict}");
        if is_excused || outcome.severity() == Severity::Clean {
            return;
        }
        self.failures += 1;
        let (id, reason) = (self.failures, outcome.reason().unwrap_or_default());
        _ = writeln!(
            self.rows,
            "<tr>{cell}<td><a href=\"#failure-{id}\">{subject}</a><td>{}",
            Escaped(&reason)
        );
        _ = writeln!(
            self.sections,
            "<section id=\"failure-{id}\">\n<h2><span class=\"{verdict}\">{verdict}</span> {subject}</h2>"
        );
        let details = details
            .split_once('\n')
            .map_or(details, |(_, below_title)| below_title);
        let details = format!("<pre>{}</pre>", Escaped(details.trim_end()));
        match (self.replays < MOST_REPLAYS)
            .then(|| replay::data(outcome))
            .flatten()
        {
            Some(data) => {
                self.replays += 1;
                _ = writeln!(
                    self.sections,
                    "<p>{}</p>\n<div class=\"sides\" data-replay=\"{}\"></div>\n{LEGEND}\n\
                     <details><summary>The report as text</summary>{details}</details>",
                    Escaped(&reason),
                    Escaped(&data)
                );
            }
            None => _ = writeln!(self.sections, "{details}"),
        }
        self.sections += "</section>\n";
    }

    pub(in crate::report) fn add_error(&mut self, file: &str, message: &str) {
        _ = writeln!(
            self.rows,
            "<tr><td class=\"invalid\">error<td>{}<td>{}",
            Escaped(file),
            Escaped(message)
        );
    }

    pub(in crate::report) fn html(&self, summary: &[String]) -> String {
        let mut body = String::new();
        for line in summary {
            _ = writeln!(body, "<p>{}</p>", Escaped(line));
        }
        body += &self.strips.html();
        if !self.rows.is_empty() {
            _ = writeln!(
                body,
                "<h2>Failures</h2>\n<table class=\"list\">\n{}</table>",
                self.rows
            );
        }
        page("laneproof report", &(body + &self.sections))
    }
}
