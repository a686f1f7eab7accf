//! Runs both programs over the control flow until every loop is stable.
//!
//! Blocks are swept in order. On passing a loop's last back edge its header is joined again, with
//! all edges, and if that changes its states the sweep goes back to it. A block runs only when the
//! states on entering it have changed.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::divergence::Watch;
use super::goals::Goals;
use super::holes::Fillings;
use super::join::{Join, Lessons};
use super::observe::Obligations;
use super::term::Term;
use super::{Setting, Side, States, execute, unknown};
use crate::program::Label;
use crate::{Doubt, Unknown};

/// A loop header is joined at most this often. Each time but the last drops a relation.
const MAX_JOINS: u32 = 2000;

pub(super) struct Walked {
    pub(super) blocks: Vec<Obligations>,
    /// Some branch of the input is never defined.
    pub(super) undefined_branch: bool,
}

#[derive(Default)]
struct Progress {
    entry: Option<States>,
    exit: Option<States>,
    /// The successors that some run may go to.
    taken: SmallVec<[Label; 2]>,
    forward_edge_changed: bool,
    /// `entry` has not been checked against the back edges as they are now.
    unchecked: bool,
    must_run: bool,
    lessons: Lessons,
    joins: u32,
    obligations: Obligations,
    unsupported: Option<Unknown>,
    undefined_branch: bool,
}

struct Walk<'a, 'g> {
    goals: &'a mut Goals<'g>,
    setting: &'a Setting<'a>,
    blocks: Vec<Progress>,
    produced: FxHashMap<Term, Term>,
    watch: Option<&'a mut Watch>,
}

pub(super) fn walk(
    goals: &mut Goals,
    setting: &Setting,
    watch: Option<&mut Watch>,
) -> Result<Walked, Unknown> {
    let mut blocks: Vec<Progress> = setting
        .pair
        .input
        .blocks
        .iter()
        .map(|_| Progress::default())
        .collect();
    blocks[0] = Progress {
        entry: Some(States::default()),
        must_run: true,
        ..Progress::default()
    };
    let mut walk = Walk {
        goals,
        setting,
        blocks,
        produced: FxHashMap::default(),
        watch,
    };
    let mut next = 0;
    while next < walk.blocks.len() {
        let block = Label(next as u32);
        if std::mem::take(&mut walk.blocks[next].forward_edge_changed) {
            walk.enter(block, false)?;
        }
        if std::mem::take(&mut walk.blocks[next].must_run) {
            walk.run(block)?;
        }
        next += 1;
        for &header in &setting.flow.closes[block.index()] {
            if walk.blocks[header.index()].unchecked && walk.enter(header, true)? {
                next = header.index();
                break;
            }
        }
    }
    if let Some(unsupported) = walk
        .blocks
        .iter_mut()
        .find_map(|block| block.unsupported.take())
    {
        return Err(unsupported);
    }
    let undefined_branch = walk.blocks.iter().any(|block| block.undefined_branch);
    Ok(Walked {
        blocks: walk
            .blocks
            .into_iter()
            .map(|block| block.obligations)
            .collect(),
        undefined_branch,
    })
}

impl Walk<'_, '_> {
    /// Works out the states on entering `block`, and tells whether they changed.
    fn enter(&mut self, block: Label, with_back_edges: bool) -> Result<bool, Unknown> {
        let mut lessons = std::mem::take(&mut self.blocks[block.index()].lessons);
        let predecessors = &self.setting.flow.predecessors[block.index()];
        let is_header = predecessors.last().is_some_and(|&last| last >= block);
        let reaching = predecessors
            .iter()
            .filter(|&&from| with_back_edges || from < block);
        let reaching: SmallVec<[Label; 2]> = reaching
            .copied()
            .filter(|from| self.blocks[from.index()].taken.contains(&block))
            .collect();
        if reaching.first().is_none_or(|&first| first >= block) {
            return Err(unknown(
                Doubt::Unsupported,
                None,
                "a loop is entered only in its middle",
            ));
        }
        let edges: SmallVec<[&States; 2]> = reaching
            .iter()
            .filter_map(|from| self.blocks[from.index()].exit.as_ref())
            .collect();
        let entry = match edges[..] {
            [only] if !is_header => only.clone(),
            _ => Join {
                goals: self.goals,
                setting: self.setting,
                block,
                edges: &edges,
                is_complete: with_back_edges || !is_header,
                lessons: &mut lessons,
                produced: &self.produced,
            }
            .run(),
        };
        drop(edges);
        let progress = &mut self.blocks[block.index()];
        let changed = progress.entry.as_ref() != Some(&entry);
        if is_header {
            progress.lessons = lessons;
            progress.unchecked = changed || !with_back_edges;
            progress.joins += 1;
            if progress.joins > MAX_JOINS {
                return Err(unknown(
                    Doubt::Timeout,
                    None,
                    "no stable description of a loop was found",
                ));
            }
        }
        if changed {
            (progress.entry, progress.must_run) = (Some(entry), true);
        }
        Ok(changed)
    }

    fn run(&mut self, block: Label) -> Result<(), Unknown> {
        if self.goals.out_of_time() {
            return Err(unknown(
                Doubt::Timeout,
                None,
                "the time ran out before all blocks were described",
            ));
        }
        let progress = &mut self.blocks[block.index()];
        let [input, output] = progress
            .entry
            .clone()
            .expect("a block is entered before it runs");
        // The output goes first, so that the input can follow its choices.
        let mut fillings = Fillings::default();
        let (output, theirs) = execute::run(
            self.goals,
            self.setting,
            Side::Output,
            block,
            output,
            &mut fillings,
            self.watch.as_deref_mut(),
        );
        let (input, ours) = execute::run(
            self.goals,
            self.setting,
            Side::Input,
            block,
            input,
            &mut fillings,
            self.watch.as_deref_mut(),
        );
        self.watch.iter_mut().for_each(|watch| watch.compare());
        for value in theirs.produced.iter().rev() {
            self.produced.entry(value.bits).or_insert(value.defined);
        }
        progress.obligations = Obligations::of(&mut self.goals.terms, &ours, &theirs);
        progress.unsupported = match (ours.unsupported, theirs.unsupported) {
            (_, Some((at, what))) => Some(unknown(Doubt::Unsupported, at, what)),
            (Some((_, what)), _) => Some(unknown(Doubt::Unsupported, None, what)),
            _ => None,
        };
        let mut targets = self.setting.pair.input.blocks[block.index()].exit.targets();
        targets.sort_unstable();
        progress.undefined_branch = ours.assumed == Term::FALSE
            || ours
                .decision
                .is_some_and(|(_, decision)| decision.is_undefined());
        match ours.decision.map(|(_, decision)| decision) {
            _ if progress.undefined_branch && self.setting.ends_at_undefined_branch => {
                targets.clear()
            }
            Some(decision) if !progress.undefined_branch => match decision.bits {
                Term::TRUE => targets.truncate(1),
                Term::FALSE => drop(targets.remove(0)),
                _ => {}
            },
            _ => {}
        }
        let exit = Some([input, output]);
        targets.retain(|target| !progress.taken.contains(target));
        progress.taken.extend(targets.iter().copied());
        if progress.exit != exit {
            (progress.exit, targets) = (exit, progress.taken.clone());
        }
        for target in targets {
            let successor = &mut self.blocks[target.index()];
            *(if target > block {
                &mut successor.forward_edge_changed
            } else {
                &mut successor.unchecked
            }) = true;
        }
        Ok(())
    }
}
