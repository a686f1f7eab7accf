//! Verifies each step of a log that someone saved.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use laneproof_mir::Function;

use super::input::display_name;
use super::job::{Job, Source};
use super::plan::check_target;
use super::{Checked, Checker, Error, Failure, Outcome, Severity};
use crate::snapshots::{Capture, Ending, Log, Sides, Sketch, Spool, Step};

/// The most that is taken from a pipe, which has to be copied to a file first.
const MAX_PIPED_BYTES: u64 = 8 << 30;

const NO_HEADERS: &str = "the log comes without final MIR, so register limits are not checked, and a step that \
                          depends on a header is unknown";

impl Checker {
    /// Verifies the output of `-print-changed` or `-print-after-all`.
    ///
    /// The MIR that the compilation ended with may be in the log, in `final_mir`, or nowhere.
    pub fn verify_log(&self, path: &Path, final_mir: Option<&Path>) -> Result<Checked, Error> {
        let file = display_name(path);
        let unreadable = |path: &Path| {
            let file = display_name(path);
            move |source| Error::Read { file, source }
        };
        let spool = open(path).map_err(unreadable(path))?;
        let log = Log::read(&spool).map_err(unreadable(path))?;
        if log.functions.is_empty() {
            return Err(Error::NotLog { file });
        }
        check_target(&self.explicit)?;
        let release = self.release.unwrap_or_default();
        let ending = match final_mir {
            Some(mir) => open(mir)
                .and_then(|mir| Ending::read(mir, &self.explicit, release))
                .map_err(unreadable(mir)),
            None => spool
                .0
                .try_clone()
                .and_then(|log| Ending::read(Spool(log), &self.explicit, release))
                .map_err(unreadable(path)),
        }?;
        let has_headers = !ending.names().is_empty();
        if let Some(mir) = final_mir.filter(|_| !has_headers) {
            return Err(Error::NotMir(format!(
                "{} is not MIR as llc writes it",
                display_name(mir)
            )));
        }
        let names: Vec<_> = log
            .functions
            .iter()
            .map(|function| function.name.clone())
            .collect();
        let capture = Capture {
            log: spool,
            functions: log.functions,
            ending,
            skipped: Vec::new(),
            release,
            // A log that omits idle passes need not show it. The masks of the final MIR do.
            has_ipra: true,
            is_cut_short: false,
        };
        let job = Job {
            source: Source::Log,
            ..self.job(&file, self.explicit.clone())
        };
        let mut outcomes = job.check_capture(&capture, &HashMap::new());
        for outcome in &mut outcomes {
            // No compiler has failed: the two files do not belong together.
            if let Err(Failure::Crashed(_)) = outcome.result {
                outcome.result = Err(Failure::Invalid(
                    "the final MIR lacks the function, or is cut off".to_owned(),
                ));
            }
        }
        let mut notes = Vec::from_iter((!has_headers).then(|| NO_HEADERS.to_owned()));
        let is_absent =
            |pass: &&super::Pass| outcomes.iter().all(|outcome| outcome.pass != pass.name());
        let absent = self.explicit.passes.iter().filter(is_absent);
        notes.extend(absent.map(|pass| format!("the log shows no run of `{pass}`")));
        match notes.last() {
            _ if !names.iter().any(|name| self.wants(name)) => Err(self.none_among(&file, names)),
            Some(note) if outcomes.is_empty() && !self.explicit.passes.is_empty() => {
                Err(Error::Usage(note.clone()))
            }
            _ => Ok(Checked { outcomes, notes }),
        }
    }
}

impl Job<'_> {
    /// A verdict stands only if it is the same under every header that the log allows.
    pub(super) fn judge_sketched(&self, sketch: &Sketch, step: &Step, sides: &Sides) -> Outcome {
        let unknown = |failure| self.outcome(sides[0].name.clone(), Err(failure));
        let possibilities = match sketch.possibilities(step, sides) {
            Ok(possibilities) => possibilities,
            Err(failure) => return unknown(failure),
        };
        let mut outcomes = possibilities.into_iter().map(|header| {
            let [before, after] = sides.each_ref().map(|side| {
                let mut side = Function::clone(side);
                (side.calling_conv, side.info.mode) = (header.convention, header.mode);
                side
            });
            let mut checker = self.checker.clone();
            checker.options.has_only_known_callers = header.has_only_known_callers;
            self.under(&checker)
                .judge_pair(&before, &after, step.contract())
        });
        let first = outcomes.next().expect("some header is possible");
        if first.severity() == Severity::Unknown {
            return first;
        }
        match outcomes.find(|other| other.verdict() != first.verdict()) {
            None => first,
            Some(other) if other.severity() == Severity::Unknown => other,
            Some(_) => unknown(Failure::Unreadable(
                "the verdict depends on the floating-point mode or on which registers need saving, which the log lacks; \
                 give --final-mir"
                    .to_owned(),
            )),
        }
    }
}

fn open(path: &Path) -> io::Result<Spool> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(Spool(file));
        }
        Box::new(file)
    };
    let mut copy = tempfile::tempfile()?;
    if io::copy(&mut source.take(MAX_PIPED_BYTES + 1), &mut copy)? > MAX_PIPED_BYTES {
        return Err(io::Error::other(
            "it is over the limit of 8 GiB for a pipe; save it to a file",
        ));
    }
    Ok(Spool(copy))
}
