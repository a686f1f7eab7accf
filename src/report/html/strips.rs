//! Each function's passes as a row of cells, coloured by verdict. `strips.js` shows the one that is clicked.

use std::fmt::Write;

use laneproof_driver::check::Outcome;

use super::Escaped;
use crate::report::terminal;

/// The diffs of one page take at most this many bytes.
const MOST_DIFF_BYTES: usize = 30 << 20;

const LEGEND: &str = "<p class=\"legend\">A cell is a run of a pass. Click one for what it changed.\
    <i class=\"cell proved\"></i>proved<i class=\"cell unchanged\"></i>unchanged or vacuous\
    <i class=\"cell unknown\"></i>unknown<i class=\"cell refuted\"></i>refuted, crashed or invalid\
    <i class=\"cell refuted excused\"></i>suppressed or no worse than the baseline</p>";

#[derive(Default)]
pub(super) struct Strips {
    rows: String,
    /// The heading of the row that is open.
    subject: Option<String>,
    diff_bytes: usize,
}

impl Strips {
    /// `failure` is the number of the section that explains the verdict. A repeat has the diff of the cell before it.
    pub(super) fn add(
        &mut self,
        outcome: &Outcome,
        is_excused: bool,
        is_repeat: bool,
        failure: Option<usize>,
    ) {
        let subject = terminal::subject_with(String::new(), outcome);
        if self.subject.as_ref() != Some(&subject) {
            self.rows += if self.subject.is_some() {
                "</div></div>\n"
            } else {
                ""
            };
            _ = write!(
                self.rows,
                "<div class=\"strip\"><h3>{}</h3><div class=\"cells\">",
                Escaped(&subject)
            );
            self.subject = Some(subject);
        }
        let verdict = outcome.verdict();
        let mut title = format!("{}: {verdict}", terminal::pass_label(outcome));
        if let span @ [_, ..] = &outcome.span()[..] {
            title += &format!(", in the span {}", span.join(", "));
        }
        let excused = if is_excused { " excused" } else { "" };
        _ = write!(
            self.rows,
            "<button class=\"cell {verdict}{excused}\" title=\"{0}\" aria-label=\"{0}\"",
            Escaped(&title)
        );
        if let Some(number) = failure {
            _ = write!(self.rows, " data-failure=\"failure-{number}\"");
        }
        if !is_repeat {
            self.diff_bytes += outcome.diff.as_deref().map_or(0, str::len);
            let diff = match outcome.diff.as_deref() {
                None | Some("") => "@@ no instruction is shown as changed",
                Some(_) if self.diff_bytes > MOST_DIFF_BYTES => {
                    "@@ the page is full; check fewer functions to see this diff"
                }
                Some(diff) => diff,
            };
            _ = write!(self.rows, " data-diff=\"{}\"", Escaped(diff));
        }
        self.rows += "></button>";
    }

    pub(super) fn html(&self) -> String {
        match self.subject {
            Some(_) => format!("{LEGEND}\n{}</div></div>\n", self.rows),
            None => String::new(),
        }
    }
}
