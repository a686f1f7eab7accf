//! How much of a whole pipeline a run has proved.

use laneproof_driver::check::Outcome;

/// The most passes that the closing line names.
const NAMED: usize = 8;

/// The runs of passes that changed the code.
#[derive(Default)]
pub(super) struct Coverage {
    changing: usize,
    proved: usize,
    /// The passes with a run that is not proved, in the order of the first such runs.
    unproved: Vec<String>,
    /// Whether some passes did not run, or their results are lost.
    is_partial: bool,
    /// Whether some of the runs lie inside spans, and may have changed nothing.
    has_spans: bool,
    has_pipeline: bool,
}

impl Coverage {
    pub(super) fn add(&mut self, outcome: &Outcome) {
        if !outcome.is_from_pipeline {
            return;
        }
        self.has_pipeline = true;
        self.is_partial |= outcome.instance.is_none() || outcome.config.is_partial();
        if !outcome.changes {
            return;
        }
        self.changing += 1;
        self.has_spans |= !outcome.is_listed;
        if outcome.verdict() == "proved" {
            self.proved += 1;
        } else if !self.unproved.contains(&outcome.pass) {
            self.unproved.push(outcome.pass.clone());
        }
    }

    /// The line that ends a report, if there was a pipeline.
    pub(super) fn line(&self) -> Option<String> {
        let Self {
            changing, proved, ..
        } = self;
        let mut names = self.unproved[..self.unproved.len().min(NAMED)].join(", ");
        if self.unproved.len() > NAMED {
            names += &format!(" and {} more", self.unproved.len() - NAMED);
        }
        if !names.is_empty() {
            names = format!(" (not {names})");
        }
        let rest = match self.is_partial {
            true => "instruction selection, the assembler and the passes with no verdict",
            false => "instruction selection and the assembler",
        };
        let changed = if self.has_spans {
            "may have changed"
        } else {
            "changed"
        };
        self.has_pipeline.then(|| {
            format!("{proved} of {changing} passes that {changed} the code are proved{names}; {rest} are not checked")
        })
    }
}
