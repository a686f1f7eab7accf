//! The page of `check` and `verify`.

use std::fmt::Write;

use laneproof_driver::check::{Outcome, Severity};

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
    /// Table rows for what needs attention, and for the rest.
    rows: [String; 2],
    /// A section for each failure. The nth has the id `failure-N`.
    pub(super) sections: String,
    pub(super) failures: usize,
    replays: usize,
}

impl VerdictPage {
    /// `details` is the report for the terminal, without colour.
    pub(in crate::report) fn add(&mut self, outcome: &Outcome, is_excused: bool, details: &str) {
        let (verdict, subject) = (outcome.verdict(), terminal::subject(outcome));
        let subject = Escaped(&subject);
        let cell = format!("<td class=\"{verdict}\">{verdict}");
        if is_excused || outcome.severity() == Severity::Clean {
            _ = writeln!(self.rows[1], "<tr>{cell}<td>{subject}");
            return;
        }
        self.failures += 1;
        let (id, reason) = (self.failures, outcome.reason().unwrap_or_default());
        _ = writeln!(
            self.rows[0],
            "<tr>{cell}<td><a href=\"#failure-{id}\">{subject}</a><td>{}",
            Escaped(&reason)
        );
        _ = writeln!(
            self.sections,
            "<h2 id=\"failure-{id}\"><span class=\"{verdict}\">{verdict}</span> {subject}</h2>"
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
    }

    pub(in crate::report) fn add_error(&mut self, file: &str, message: &str) {
        _ = writeln!(
            self.rows[0],
            "<tr><td class=\"invalid\">error<td>{}<td>{}",
            Escaped(file),
            Escaped(message)
        );
    }

    pub(in crate::report) fn html(&self, summary: &str) -> String {
        let [failures, others] = &self.rows;
        let mut body = format!(
            "<p>{}</p>\n<table class=\"list\">\n{failures}</table>\n",
            Escaped(summary)
        );
        if !others.is_empty() {
            let open = if failures.is_empty() { " open" } else { "" };
            _ = writeln!(
                body,
                "<details{open}><summary>Clean and excused verdicts</summary>\n<table class=\"list\">\n{others}</table></details>"
            );
        }
        page("laneproof report", &(body + &self.sections))
    }
}
