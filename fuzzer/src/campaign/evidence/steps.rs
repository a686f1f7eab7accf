//! Sets a pass's output against its input, and finds the change that an instruction depends on.

use std::collections::{BTreeSet, HashMap};

use laneproof_driver::check::{Pair, brief};
use laneproof_mir::{Function, Instr, InstrRef, OpFlags, Operand, PhysReg, Reg, VirtReg, op};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::kinds::{kind, source_kind, traits};
use crate::generate::result_type;

/// The most kinds of step that a pass may have taken, for all of them to count as one.
const MOST_KINDS: usize = 3;
/// How many instructions a wrong value is followed back, to one that has changed.
const MOST_HOPS: usize = 12;

/// What a pass has done to one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deed {
    Added,
    Removed,
    Moved,
    /// It has other operands of the same sorts, and nothing else is new.
    Rewired,
    Rewritten,
}

/// One thing that a pass has done.
pub(super) struct Step {
    pub(super) deed: Deed,
    /// What kind of thing it is.
    pub(super) words: String,
    /// The text of the input's instruction, unless one was added.
    pub(super) old: Option<String>,
    /// The output's instruction, or the one that now follows the gap.
    pub(super) at: InstrRef,
}

/// The two functions of a pair, with the instructions that the pass has left alone paired off.
pub(super) struct Alignment<'a> {
    functions: [&'a Function; 2],
    instrs: [Vec<(InstrRef, &'a Instr)>; 2],
    /// The output's numbers for the input's virtual registers, where llc has given them new ones.
    numbers: HashMap<VirtReg, VirtReg>,
    /// Whether the registers of the two can be compared. After an allocator they cannot.
    has_registers: bool,
    changes: Vec<DiffOp>,
}

impl<'a> Alignment<'a> {
    pub(super) fn new(pair: &'a Pair, has_registers: bool) -> Self {
        let functions = [&pair.before, &pair.after];
        let is_code =
            |(_, instr): &(_, &Instr)| !instr.opcode.is_debug() && instr.opcode != op::BUNDLE;
        let aligned = |numbers| {
            let instrs =
                functions.map(|function| function.instrs().filter(is_code).collect::<Vec<_>>());
            let mut alignment = Self {
                functions,
                instrs,
                numbers,
                has_registers,
                changes: Vec::new(),
            };
            let outlines = |side: usize| {
                alignment.instrs[side]
                    .iter()
                    .map(|(_, instr)| alignment.outline(side, instr))
                    .collect::<Vec<_>>()
            };
            let (old, new) = (outlines(0), outlines(1));
            let changes = capture_diff_slices(Algorithm::Myers, &old, &new).into_iter();
            alignment.changes = changes
                .filter(|change| !matches!(change, DiffOp::Equal { .. }))
                .collect();
            alignment
        };
        // llc numbers the registers of MIR that it reads in the order in which they appear.
        let mut numbers = HashMap::new();
        for reg in pair
            .before
            .instrs()
            .flat_map(|(_, instr)| instr.regs())
            .filter_map(|operand| operand.reg.virt())
        {
            let next = VirtReg(numbers.len() as u32);
            numbers.entry(reg).or_insert(next);
        }
        let [same, renumbered] = [HashMap::new(), numbers].map(aligned);
        if renumbered.removed().count() < same.removed().count() {
            renumbered
        } else {
            same
        }
    }

    /// A register of one side, as the output calls it.
    fn name(&self, side: usize, reg: Reg) -> Reg {
        reg.virt()
            .and_then(|reg| self.numbers.get(&reg))
            .filter(|_| side == 0)
            .map_or(reg, |&reg| reg.into())
    }

    fn def(&self, side: usize, instr: &Instr) -> Option<Reg> {
        instr
            .defs()
            .next()
            .filter(|def| !def.is_implicit())
            .map(|def| self.name(side, def.reg))
    }

    /// An instruction without its flags.
    fn outline(&self, side: usize, instr: &Instr) -> String {
        let operands = instr
            .explicit_operands()
            .iter()
            .map(|operand| match operand {
                Operand::Reg(reg) if self.has_registers => {
                    format!("{}.{:?}", self.name(side, reg.reg), reg.sub)
                }
                Operand::Reg(_) | Operand::Block(_) | Operand::RegMask(_) => String::new(),
                other => format!("{other:?}"),
            });
        format!(
            "{} {}",
            instr.opcode,
            operands.collect::<Vec<_>>().join(",")
        )
    }

    /// The input's instructions that the output does not have in their place.
    fn removed(&self) -> impl Iterator<Item = (InstrRef, &'a Instr)> {
        self.changes
            .iter()
            .flat_map(DiffOp::old_range)
            .map(|index| self.instrs[0][index])
    }

    /// How one instruction differs from the one that it was made of.
    fn rewriting(&self, old: &Instr, new: &Instr) -> (Deed, String) {
        let (had, has) = (
            traits(self.functions[0], old),
            traits(self.functions[1], new),
        );
        let is_alike = kind(old) == kind(new);
        // What replaces a frame index is a register or a constant, as the frame has it.
        let is_placed = had.contains("frame index") && !has.contains("frame index");
        let gained = has.difference(&had).filter(|&&word| {
            word != "subregister" && !(is_placed && matches!(word, "sgpr" | "constant"))
        });
        let lost = had.difference(&has).filter(|&&word| {
            !matches!(word, "sgpr" | "constant") && (is_alike || word != "subregister")
        });
        let mut words = vec![if is_alike {
            kind(new)
        } else if new.is(OpFlags::SDWA) && old.is(OpFlags::VALU) {
            format!("{} to sdwa", source_kind(old))
        } else {
            format!("{} to {}", kind(old), kind(new))
        }];
        words.extend(
            gained
                .map(|word| format!("gains {word}"))
                .chain(lost.map(|word| format!("loses {word}"))),
        );
        // It may have taken over the work of the instruction that used its result.
        let reads_old = |user: &&Instr| {
            user.uses().any(|used| {
                used.reg.virt().is_some() && Some(self.name(0, used.reg)) == self.def(0, old)
            })
        };
        let user = self
            .removed()
            .map(|(_, user)| user)
            .find(reads_old)
            .filter(|_| has.contains("clamp") || has.contains("omod"));
        if user.is_some_and(|user| {
            kind(user) == kind(old) && result_type(user.opcode) != result_type(old.opcode)
        }) {
            words.push("from another type".to_owned());
        }
        (
            if is_alike && words.len() == 1 {
                Deed::Rewired
            } else {
                Deed::Rewritten
            },
            words.join(" "),
        )
    }

    /// How the output's instruction at this position has come about, if the pass has touched it.
    fn step(&self, position: usize) -> Option<Step> {
        let change = self
            .changes
            .iter()
            .find(|change| change.new_range().contains(&position))?;
        let (at, new) = self.instrs[1][position];
        let step = |(deed, words), old: Option<&Instr>| {
            Some(Step {
                deed,
                words,
                old: old.map(|old| brief(old, self.functions[0])),
                at,
            })
        };
        let (text, def) = (self.outline(1, new), self.def(1, new));
        if let Some((from, old)) = self
            .removed()
            .find(|(_, old)| self.has_registers && self.outline(0, old) == text)
        {
            let stays = self.functions[0][from.block].number == self.functions[1][at.block].number;
            return step(
                (
                    Deed::Moved,
                    format!(
                        "{} moved{}",
                        kind(new),
                        if stays { "" } else { " to another block" }
                    ),
                ),
                Some(old),
            );
        }
        let nearby = || {
            self.instrs[0][change.old_range()]
                .iter()
                .map(|&(_, old)| old)
        };
        let defines = |old: &&Instr| def.is_some() && self.def(0, old) == def;
        let same_value = self
            .removed()
            .map(|(_, old)| old)
            .find(defines)
            .filter(|_| def.is_some_and(|reg| reg.virt().is_some()));
        if let Some(old) = same_value
            .or_else(|| nearby().find(defines))
            .or_else(|| nearby().find(|old| old.opcode.stem() == new.opcode.stem()))
        {
            return step(self.rewriting(old, new), Some(old));
        }
        // A new constant only serves the instruction that reads it.
        let reads = |&(_, user): &(_, &Instr)| {
            user.uses()
                .any(|used| Some(used.reg) == def && used.reg.virt().is_some())
        };
        if new.is(OpFlags::MOVE_IMM)
            && new.uses().all(|used| used.is_implicit())
            && let Some(distance) = self.instrs[1][position + 1..].iter().position(reads)
            && let Some(served) = self
                .step(position + 1 + distance)
                .filter(|step| step.deed == Deed::Rewritten)
        {
            return Some(served);
        }
        let replaced = nearby().next().map(|old| {
            match traits(self.functions[0], old).contains("frame index")
                && old.opcode.spill().is_none()
            {
                true => " for a frame index".to_owned(),
                false => format!(" for {}", kind(old)),
            }
        });
        step(
            (
                Deed::Added,
                format!("new {}{}", kind(new), replaced.unwrap_or_default()),
            ),
            None,
        )
    }

    fn removal(&self, change: &DiffOp, old: &Instr) -> Option<Step> {
        let (at, _) = *self.instrs[1]
            .get(change.new_range().start)
            .or(self.instrs[1].last())?;
        Some(Step {
            deed: Deed::Removed,
            words: format!("{} removed", kind(old)),
            old: Some(brief(old, self.functions[0])),
            at,
        })
    }

    /// The nearest change on the way to the instruction: itself, one that feeds it, or the loss of one that did.
    /// An instruction that only reads another register is the answer where nothing behind it has changed more.
    pub(super) fn step_towards(&self, at: InstrRef) -> Option<Step> {
        let (mut open, mut rewired) = (
            vec![self.instrs[1].iter().position(|(own, _)| *own == at)?],
            None,
        );
        for hop in 0..MOST_HOPS {
            let Some(&position) = open.get(hop) else {
                break;
            };
            let instr = self.instrs[1][position].1;
            match self.step(position) {
                Some(step) if step.deed == Deed::Rewired => _ = rewired.get_or_insert(step),
                Some(step) => return Some(step),
                None => {}
            }
            let reads = instr
                .uses()
                .filter(|used| !used.is_implicit() || used.reg == PhysReg::SCC.into() || hop == 0);
            for used in reads.map(|used| used.reg) {
                let is_same = |reg: Reg| {
                    reg == used
                        || reg
                            .phys()
                            .zip(used.phys())
                            .is_some_and(|(a, b)| a.overlaps(b))
                };
                let writes =
                    |side, instr: &Instr| instr.defs().any(|def| is_same(self.name(side, def.reg)));
                let writer = self.instrs[1][..position]
                    .iter()
                    .rposition(|(_, instr)| writes(1, instr));
                let between = self.changes.iter().filter(|change| {
                    change.new_range().start <= position && Some(change.new_range().start) > writer
                });
                let mut lost = between.flat_map(|change| {
                    self.instrs[0][change.old_range()]
                        .iter()
                        .map(move |&(_, old)| (change, old))
                });
                if let Some((change, old)) = lost.rfind(|(_, old)| writes(0, old)) {
                    return self.removal(change, old);
                }
                open.extend(writer.filter(|writer| !open.contains(writer)));
            }
        }
        rewired
    }

    /// The last instruction that has gained an `undef`, where the two have the same instructions.
    fn undefining(&self) -> Option<Step> {
        let undefined = |instr: &Instr| instr.uses().filter(|used| used.is_undef()).count();
        let mut pairs = self.instrs[0].iter().zip(&self.instrs[1]);
        let (&(_, old), &(at, _)) =
            pairs.rfind(|(old, new)| undefined(new.1) > undefined(old.1))?;
        Some(Step {
            deed: Deed::Rewritten,
            words: "a read becomes undef".to_owned(),
            old: Some(brief(old, self.functions[0])),
            at,
        })
    }

    /// All that the pass has done, if that is little. The first step stands for it.
    pub(super) fn whole(&self) -> Option<Step> {
        if self.changes.is_empty() {
            return self.undefining();
        }
        let mut steps: Vec<_> = self
            .changes
            .iter()
            .flat_map(DiffOp::new_range)
            .filter_map(|position| self.step(position))
            .collect();
        if steps.iter().any(|step| step.deed != Deed::Rewired) {
            steps.retain(|step| step.deed != Deed::Rewired);
        }
        if steps.is_empty() {
            let removals = self.changes.iter().flat_map(|change| {
                self.instrs[0][change.old_range()]
                    .iter()
                    .filter_map(|(_, old)| self.removal(change, old))
            });
            steps = removals.collect();
        }
        let kinds: BTreeSet<_> = steps.iter().map(|step| step.words.clone()).collect();
        let first = steps
            .into_iter()
            .next()
            .filter(|_| kinds.len() <= MOST_KINDS)?;
        Some(Step {
            words: Vec::from_iter(kinds).join(" and "),
            ..first
        })
    }
}
