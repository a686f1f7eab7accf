//! Groups the runs of passes into the units that are judged, and follows the stage along them.

use std::collections::HashMap;

use laneproof_mir::{MachinePass, Span, Stage};
use laneproof_verifier::Contract;

use super::log::{Event, FunctionLog, Listing};
use crate::llc::Pass;

/// The pass that writes the final MIR.
pub(crate) const PRINTER: &str = "mir-printer";

/// One run of a pass.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) pass: Pass,
    /// Which run of the pass this is, from 0, as `-stop-after=PASS,N` counts.
    pub(crate) instance: usize,
    /// False only if the log shows that the listing stays as it is.
    pub(crate) changes: bool,
    /// Whether the log does not show what it did.
    pub(crate) is_hidden: bool,
}

/// One run, the runs from an allocator to its rewriter, or several such steps that are joined.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) members: Vec<Member>,
    pub(crate) from: Stage,
    pub(crate) to: Stage,
    /// Whether it is several steps, so that a closer look can tell more.
    pub(crate) is_joined: bool,
    /// Whether the stage jumps between two of those, which no one contract describes.
    pub(crate) skips_stage: bool,
    pub(super) before: Option<Listing>,
    pub(super) after: Option<Listing>,
}

impl Step {
    fn known(&self) -> impl Iterator<Item = MachinePass> {
        self.members.iter().filter_map(|member| member.pass.known())
    }

    pub(crate) fn contract(&self) -> Contract {
        Contract::at_stage(self.from, &Vec::from_iter(self.known()))
    }

    pub(crate) fn changes(&self) -> bool {
        self.members.iter().any(|member| member.changes)
    }

    /// Whether it is right by having changed nothing. A pass that leads to another stage has work that it must do.
    pub(crate) fn is_idle(&self) -> bool {
        !self.changes() && self.from == self.to
    }

    /// Whether a pass of this name is among the runs, and changes the function.
    pub(super) fn is_changed_by(&self, name: &str) -> bool {
        let mut members = self.members.iter();
        members.any(|member| member.changes && member.pass.name() == name)
    }

    /// Whether it shows that `localstackalloc` has made use of its layout, which then binds `prologepilog`.
    pub(crate) fn uses_local_block(&self) -> bool {
        let mut members = self.members.iter();
        members.any(|run| run.changes && !run.is_hidden && run.pass.name() == "localstackalloc")
    }

    /// Whether an allocator has run, and its rewriter has not.
    pub(crate) fn is_open(&self) -> bool {
        self.known().any(|pass| pass.span() == Span::Opens)
            && self.known().all(|pass| pass.span() != Span::Closes)
    }

    /// Whether it leads from the last listing to the MIR that the compiler wrote, with no pass between.
    pub(crate) fn is_printing(&self) -> bool {
        !self.is_joined && self.ends_in_final_mir()
    }

    pub(crate) fn ends_in_final_mir(&self) -> bool {
        self.after.is_some_and(|after| after.is_final_mir)
    }

    /// Takes in the next step.
    fn join(&mut self, next: Self) {
        // After the frame is built, a contract allows for the stages that a pipeline leaves out.
        self.skips_stage |= next.from != self.to && next.from <= Stage::FrameBuilt;
        (self.to, self.after, self.is_joined) = (next.to, next.after, true);
        self.members.extend(next.members);
        self.members.retain(|member| !member.pass.is_analysis());
    }

    /// Sets the stages, given the one that the previous step has led to.
    fn place(&mut self, stage: Stage) {
        (self.from, self.to) = (stage, stage);
        let Some(pass) = self.known().last() else {
            return;
        };
        let runs = pass.runs();
        // A log that omits idle passes may not show the one that led here.
        if runs[0].0 >= Stage::VgprsAllocated {
            self.from = stage.max(runs[0].0.min(Stage::PseudosExpanded));
            self.to = self.from;
        }
        // Up to LLVM 19 allocation has two rounds, so only the listing tells which is the last.
        let is_allocated = |side: Option<Listing>| side.is_some_and(|side| side.is_allocated);
        let is_last_round = is_allocated(self.after) && !is_allocated(self.before);
        let mut transitions = runs
            .iter()
            .filter(|(from, to)| from != to && *from >= stage);
        let transition = if is_last_round {
            transitions.next_back()
        } else {
            transitions.next()
        };
        if let Some(&(from, to)) = transition {
            (self.from, self.to) = (from, to);
        }
    }
}

/// The steps after instruction selection. `skipped` are the passes before the point where the compiler resumed.
pub(crate) fn steps(function: &FunctionLog, skipped: &[Pass]) -> Vec<Step> {
    let skipped_events = skipped.iter().map(|pass| (pass, Event::Hidden));
    let logged = function.events.iter().map(|(pass, event)| (pass, *event));
    let (mut steps, mut current) = (Vec::<Step>::new(), None::<Listing>);
    let mut counts = HashMap::new();
    let (mut first_logged, mut is_open) = (0, false);
    for (position, (pass, event)) in skipped_events.chain(logged).enumerate() {
        let before = current;
        let changes = match event {
            Event::Before(listing) => {
                current = Some(listing);
                continue;
            }
            Event::After(listing) => {
                let changes = before.is_none_or(|before| before.digest != listing.digest);
                current = if changes { Some(listing) } else { before };
                changes
            }
            Event::Idle => false,
            Event::Hidden if pass.is_analysis() => false,
            Event::Hidden => {
                current = None;
                true
            }
        };
        let count = counts.entry(pass).or_insert(0);
        let member = Member {
            pass: pass.clone(),
            instance: std::mem::replace(count, *count + 1),
            changes,
            is_hidden: event == Event::Hidden,
        };
        match steps.last_mut().filter(|_| is_open) {
            _ if pass.is_selector() => steps.clear(),
            Some(_) if pass.is_analysis() && !changes => {}
            Some(step) => {
                step.members.push(member);
                step.after = current;
            }
            None => steps.push(Step {
                members: vec![member],
                from: Stage::Ssa,
                to: Stage::Ssa,
                is_joined: false,
                skips_stage: false,
                before,
                after: current,
            }),
        }
        is_open = steps.last().is_some_and(Step::is_open);
        if position < skipped.len() {
            first_logged = steps.len() - usize::from(is_open);
        }
    }
    let (mut stage, mut reached_by_fast) = (Stage::Ssa, None);
    for step in &mut steps {
        let first = step.members[0].pass.known();
        // Under `-sgpr-regalloc=fast` a rewriter still follows, with nothing left to do.
        if first.is_some_and(|pass| pass.span() == Span::Closes) && reached_by_fast == Some(stage) {
            (step.from, step.to) = (stage, stage);
            continue;
        }
        step.place(stage);
        if first.is_some_and(|pass| pass.name() == "regallocfast") {
            reached_by_fast = Some(step.to);
        }
        stage = step.to;
    }
    let mut steps = steps.split_off(first_logged.min(steps.len()));
    // Where the compiler resumes, what its first pass requires is part of reading the input.
    let is_preparation = |step: &Step| {
        let pass = &step.members[0].pass;
        step.before.is_none() && (pass.is_analysis() || pass.is_scheduled_on_demand())
    };
    let prepared = steps
        .iter()
        .take_while(|step| !skipped.is_empty() && is_preparation(step));
    steps.split_off(prepared.count())
}

/// Ends the steps with one that leads to the final MIR. That is the code which ships, whatever the listings say.
pub(super) fn add_printing(steps: &mut Vec<Step>, mir: Option<Listing>) {
    let Some((last, mir)) = steps.last().zip(mir) else {
        return;
    };
    steps.push(Step {
        members: vec![Member {
            pass: Pass::named(PRINTER),
            instance: 0,
            changes: true,
            is_hidden: false,
        }],
        from: last.to,
        before: last.after,
        after: Some(mir),
        ..*last
    });
}

/// Joins each step with the next if the log lacks its output, or if `goes_on` holds of its last run.
pub(crate) fn join(steps: Vec<Step>, goes_on: impl Fn(&Member) -> bool) -> Vec<Step> {
    let (mut joined, mut is_open) = (Vec::<Step>::new(), false);
    for step in steps {
        let last = step.members.last().filter(|last| !last.pass.is_analysis());
        let stays_open = step.after.is_none() || last.map_or(is_open, &goes_on);
        match joined.last_mut().filter(|_| is_open) {
            Some(open) => open.join(step),
            None => joined.push(step),
        }
        is_open = stays_open;
    }
    joined
}
