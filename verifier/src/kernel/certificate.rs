//! What search hands to the kernel: a simulation relation between the two programs.

use smallvec::SmallVec;

use super::memory::Versions;
use super::{Loaded, Rejection, Side, State, Term, Terms, Var};
use crate::program::{Label, Pair, Spaces};
use crate::semantics::Domain;

/// A cut point, by its position in the certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CutId(pub(crate) u32);

impl CutId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The first cut point is the entry. Any other counts only once an earlier one leads to it.
#[derive(Clone, Default)]
pub(crate) struct Certificate {
    pub(crate) cuts: Vec<CutPoint>,
}

#[derive(Clone)]
pub(crate) struct CutPoint {
    /// The block that each program is about to run.
    pub(crate) at: [Label; 2],
    pub(crate) description: Description,
    pub(crate) paths: Vec<PathPair>,
}

/// Both states, over the cut point's own [`Var::Fresh`] and the variables of earlier ones.
///
/// The input's location may be less defined than its term says, and the output's more. An omitted one holds anything.
#[derive(Clone, PartialEq)]
pub(crate) struct Description {
    pub(crate) states: [State; 2],
    /// One bit, the same in all lanes, that is set.
    pub(crate) facts: Term,
    /// The version of each space of memory, where it is an earlier cut point's. Otherwise it is [`Term::NONE`].
    pub(crate) memory: Versions,
    /// Loads that the input has made.
    pub(crate) loaded: Vec<Loaded>,
}

impl Default for Description {
    /// The entry states.
    fn default() -> Self {
        Self {
            states: Default::default(),
            facts: Term::TRUE,
            memory: [Term::NONE; Spaces::COUNT],
            loaded: Vec::new(),
        }
    }
}

/// Blocks that run one after another. With none, the program waits for the other.
pub(crate) type Path = SmallVec<[Label; 2]>;

/// Where the input takes its path and `guard` is set, the output takes its own.
#[derive(Clone)]
pub(crate) struct PathPair {
    /// One bit, the same in all lanes. It tells apart the pairs of one path of the input.
    pub(crate) guard: Term,
    pub(crate) blocks: [Path; 2],
    /// `None` if both programs end here, or the input owes nothing more.
    pub(crate) next: Option<Edge>,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) to: CutId,
    /// A value for each variable of the target, over those in scope at the paths' end. One that is left out keeps its own.
    pub(crate) witness: Vec<(Term, Term)>,
}

impl Certificate {
    /// The rules that need no run.
    pub(super) fn check_form(&self, pair: &Pair, terms: &Terms) -> Result<(), Rejection> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(Rejection::Malformed(rule));
        let is_fact = |term| terms.width(term) == 1 && !terms.is_varying(term);
        let is_entry = |first: &CutPoint| {
            first.at == [Label::ENTRY; 2] && first.description == Description::default()
        };
        require(
            self.cuts.first().is_some_and(is_entry),
            "the first cut point is not the entry",
        )?;
        for (cut, point) in (0..).map(CutId).zip(&self.cuts) {
            let facts = point.description.facts;
            require(
                is_fact(facts) && terms.is_in_scope(facts, cut),
                "a fact is ill-formed",
            )?;
            for path in &point.paths {
                require(is_fact(path.guard), "a guard is ill-formed")?;
                let mut target = None;
                if let Some(Edge { to, witness }) = &path.next {
                    target = self.cuts.get(to.index()).map(|point| (*to, point));
                    let fits = |&(var, value): &(Term, Term)| {
                        matches!(terms.as_var(var), Some(Var::Fresh { cut, .. }) if cut == *to)
                            && terms.width(var) == terms.width(value)
                            && (terms.is_varying(var) || !terms.is_varying(value))
                    };
                    require(target.is_some(), "an edge leads nowhere")?;
                    require(
                        witness.iter().all(fits),
                        "a witness does not fit its variable",
                    )?;
                }
                for side in Side::BOTH {
                    let (own, blocks) = (&path.blocks[side], &pair.program(side).blocks);
                    let labels: Path = own
                        .iter()
                        .copied()
                        .chain(target.map(|(_, next)| next.at[side]))
                        .collect();
                    let leads =
                        |from: Label, to: Label| blocks[from.index()].exit.targets().contains(&to);
                    let is_path = labels.first().is_none_or(|&first| first == point.at[side])
                        && labels.iter().all(|label| label.index() < blocks.len())
                        && labels.windows(2).all(|step| leads(step[0], step[1]));
                    require(is_path, "a path leaves the control flow")?;
                    // Every cycle has an edge that goes back.
                    let moves = |path: &PathPair| !path.blocks[side].is_empty();
                    let goes_on =
                        |(to, next): (CutId, &CutPoint)| to > cut || next.paths.iter().all(moves);
                    require(
                        moves(path) || target.is_none_or(goes_on),
                        "a program may wait for ever",
                    )?;
                }
            }
        }
        Ok(())
    }
}
