//! Each function before and after each machine pass, from one compilation.
//!
//! LLVM writes complete MIR only where it stops, and a compilation that stops early is not the one that ships: it
//! never learns which registers its callees use. So the compiler runs once, to its end, with `-print-changed`. That
//! lists a function after each pass that changes it, and MIR takes the place of the assembly.
//!
//! - [`capture`] runs the compiler, which is a [`backend`], and leaves both outputs in files.
//! - [`log`] finds each function's listings in the one, and [`ending`] its final header in the other.
//! - [`calls`] finds out from the final MIR who may call each function.
//! - [`steps`] groups the runs into the units that are judged, and follows the stage along them.
//! - [`history`] derives the header that a listing had at its stage.
//! - [`sketch`] stands in for the final header where a saved log comes without one.
//!
//! Only positions in the files stay in memory, so a function costs nothing until its turn comes.

mod backend;
mod calls;
mod capture;
mod ending;
mod history;
mod log;
mod scopes;
mod sketch;
mod spool;
mod steps;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::sync::Arc;

use laneproof_mir::{Function, Stage, add_kept_halves, as_listed, parse_listing};

pub(crate) use backend::{Backend, Pipeline};
pub(crate) use capture::{Breakdown, Capture, FIRST_TO_PRINT_CHANGES, Listed, capture};
pub(crate) use ending::Ending;
pub(crate) use log::{FunctionLog, Log};
pub(crate) use sketch::Sketch;
pub(crate) use spool::Spool;
pub(crate) use steps::{Member, PRINTER, Step, join, steps};

use crate::digest::{Digest, Digester};
use crate::llc::Failure;
use history::History;
use log::Listing;

/// A function before and after a step.
pub(crate) type Sides = [Arc<Function>; 2];

/// Reads the listings of one function. It must be shown every step, in order.
pub(crate) struct Snapshots<'a> {
    capture: &'a Capture,
    history: History<'a>,
    /// One step's output is most often the next one's input.
    latest: Option<(Listing, Stage, Arc<Function>)>,
    /// The final MIR, once a listing needs more of it than its header.
    printed: OnceCell<Option<Function>>,
}

impl<'a> Snapshots<'a> {
    /// `last` is the function's header where the compiler stopped, and `first` its header where that resumed.
    pub(crate) fn new(
        capture: &'a Capture,
        last: &'a Function,
        first: Option<&'a Function>,
        steps: &[Step],
    ) -> Self {
        let uses_local_block = steps.iter().any(Step::uses_local_block);
        Self {
            capture,
            history: History::new(last, first, capture.release, uses_local_block),
            latest: None,
            printed: OnceCell::new(),
        }
    }

    /// A digest of the next step's sides and contract, made without reading them. `start` must have the two headers.
    pub(crate) fn digest(&self, step: &Step, start: Digester) -> Digest {
        let listings = [step.before, step.after].map(|side| side.map(|side| side.digest));
        let passes = (History::teachers(step), step.from, step.to, step.contract());
        start
            .with(&(listings, passes, self.history.state()))
            .digest()
    }

    /// Passes a step whose sides nobody asks for.
    pub(crate) fn skip(&mut self, step: &Step) {
        if self.history.needs(step) {
            // The history keeps a failure for the later steps that it concerns.
            _ = self.sides(step);
        }
    }

    pub(crate) fn sides(&mut self, step: &Step) -> Result<Sides, Failure> {
        let sides = self.read_sides(step);
        if let (Err(failure), true) = (&sides, self.history.needs(step)) {
            self.history.lose(failure);
        }
        sides
    }

    fn read_sides(&mut self, step: &Step) -> Result<Sides, Failure> {
        let (Some(input), Some(output)) = (step.before, step.after) else {
            let why = "the log lacks the function as it was on one side of this pass";
            return Err(Failure::Unreadable(why.to_owned()));
        };
        let before = match self.latest.take() {
            Some((listing, stage, function)) if (listing, stage) == (input, step.from) => function,
            _ => {
                let listed = self.read(input)?;
                Arc::new(self.history.complete(listed, step.from)?)
            }
        };
        let after = if (input, step.from) == (output, step.to) {
            Arc::clone(&before)
        } else {
            let listed = self.read(output)?;
            self.history.learn(step, &before, &listed);
            Arc::new(self.history.complete(listed, step.to)?)
        };
        self.latest = Some((output, step.to, Arc::clone(&after)));
        Ok([before, after])
    }

    fn read(&self, listing: Listing) -> Result<Function, Failure> {
        let (
            Capture {
                log,
                ending,
                release,
                ..
            },
            header,
        ) = (self.capture, self.history.last);
        let mut function = if listing.is_final_mir {
            let function = ending
                .function(&header.name)
                .map(|function| as_listed(function, *release));
            function.ok_or_else(|| Failure::Unreadable("cannot read llc's final MIR".to_owned()))?
        } else {
            let text = log.read(listing.start..listing.end)?;
            let parsed = parse_listing(&text, header, *release);
            parsed.map_err(|error| Failure::unreadable(&text, &error))?
        };
        if header.subtarget.uses_true16()
            && ending.calls.has_narrowed_mask()
            && header.frame.has_calls
            && let Some(printed) = self.printed.get_or_init(|| ending.function(&header.name))
        {
            add_kept_halves(&mut function, printed);
        }
        // The user never sees this text, so its line numbers would only mislead.
        function.instrs_mut().for_each(|instr| instr.line = 0);
        Ok(function)
    }
}
