//! The output of `si-memory-legalizer` has the code sequence of each fence and access of its input.
//!
//! The two functions are aligned block by block. Between two instructions that they share, the input may have fences
//! and waits, and the output waits and cache operations. Each fence must find its duties, in order, in that gap of
//! the output, and each access in the gaps on its two sides. A duty to wait is met where nothing is outstanding.
//!
//! Values are then compared on copies without the fences, the added cache operations and the added policy bits. None
//! of these changes what one wave computes.

use std::ops::Range;

use laneproof_mir::{BlockId, Function, Instr, InstrRef, OpName, Operand, Traits, op};

use super::memory_model::{Duty, Model, Scope};
use super::outstanding::{Bounds, Outstanding};
use crate::checks::executed::{Code, Executed, Found, blank};

fn is_cache_operation(instr: &Instr) -> bool {
    matches!(
        instr.opcode,
        op::BUFFER_WBINVL1
            | op::BUFFER_WBINVL1_VOL
            | op::BUFFER_INVL2
            | op::BUFFER_WBL2
            | op::BUFFER_INV
            | op::BUFFER_GL0_INV
            | op::BUFFER_GL1_INV
            | op::GLOBAL_INV
            | op::GLOBAL_WB
    )
}

fn is_filler(instr: &Instr) -> bool {
    instr.opcode == op::BUNDLE || instr.opcode.has(Traits::WAIT)
}

/// Where an instruction of the input is in the output.
struct Place {
    source: usize,
    /// `None` for a fence.
    index: Option<usize>,
    /// The output's instructions since the last shared one.
    gap: Range<usize>,
}

/// Places each instruction of the input but its fillers. The last place is the block's end.
fn align(input: &[Instr], output: &[Instr]) -> Option<Vec<Place>> {
    let (mut places, mut fences, mut start) = (Vec::new(), Vec::new(), 0);
    for source in 0..=input.len() {
        let wanted = input.get(source);
        match wanted {
            Some(instr) if instr.opcode == op::ATOMIC_FENCE => fences.push(source),
            Some(instr) if is_filler(instr) => {}
            _ => {
                let is_added = |instr: &&Instr| {
                    is_filler(instr)
                        || is_cache_operation(instr)
                            && wanted.is_none_or(|wanted| wanted.opcode != instr.opcode)
                };
                let end = start + output[start..].iter().take_while(is_added).count();
                let opcode = |instr: &Instr| instr.opcode;
                if output.get(end).map(opcode) != wanted.map(opcode) {
                    return None;
                }
                let fences = fences.drain(..).map(|fence| (fence, None));
                places.extend(
                    fences
                        .chain([(source, Some(end))])
                        .map(|(source, index)| Place {
                            source,
                            index,
                            gap: start..end,
                        }),
                );
                start = end + 1;
            }
        }
    }
    Some(places)
}

fn align_blocks(before: &Function, after: &Function) -> Option<Vec<Vec<Place>>> {
    let blocks = before.blocks.iter().zip(&after.blocks);
    let places = blocks.map(|(ours, theirs)| align(&ours.instrs, &theirs.instrs));
    places
        .collect::<Option<_>>()
        .filter(|_| before.blocks.len() == after.blocks.len())
}

struct Checker<'a> {
    output: &'a Code<'a>,
    bounds: Bounds,
    model: Model,
    copies_to_lds: bool,
}

impl Checker<'_> {
    /// The first duty that the gap does not meet.
    fn unmet<'d>(
        &self,
        block: BlockId,
        gap: &Range<usize>,
        duties: &'d [Duty],
    ) -> Option<&'d Duty> {
        let generation = self.output.function.subtarget.generation();
        let at = |index| InstrRef { block, index };
        let instrs = &self.output.function.blocks[block.index()].instrs;
        // `None` in code that never runs.
        let state = |point: usize| match point.checked_sub(1) {
            Some(last) => self.bounds.after(at(last)),
            None => self.bounds.before(at(0)),
        };
        let holds = |point, test: &dyn Fn(Outstanding) -> bool| {
            // An empty block has no state of its own, and no wait either.
            !instrs.is_empty() && state(point).is_none_or(test)
        };
        let mut point = gap.start;
        duties.iter().find(|duty| {
            let met = match duty {
                Duty::Wait(counters) if counters.is_empty() => Some(point),
                Duty::Wait(counters) => (point..=gap.end).find(|&point| {
                    let is_zero = |state: Outstanding| {
                        (counters.iter()).all(|counter| state.count(counter.on(generation)) == 0)
                    };
                    holds(point, &is_zero)
                }),
                Duty::WaitForCopies if !self.copies_to_lds => Some(point),
                Duty::WaitForCopies => {
                    (point..=gap.end).find(|&point| holds(point, &|state| !state.may_copy_to_lds()))
                }
                &&Duty::Cache(opcode, level) => (point..gap.end)
                    .find(|&index| {
                        let instr = &instrs[index];
                        let is_wider =
                            (instr.opcode, opcode) == (op::BUFFER_WBINVL1, op::BUFFER_WBINVL1_VOL);
                        (instr.opcode == opcode || is_wider)
                            && (instr.imm(OpName::Cpol))
                                .is_none_or(|bits| self.model.level(bits) >= level)
                    })
                    .map(|index| index + 1),
            };
            point = met.unwrap_or(point);
            met.is_none()
        })
    }

    fn describe(&self, duty: &Duty) -> (&'static str, String) {
        let generation = self.output.function.subtarget.generation();
        match duty {
            Duty::Cache(opcode, level) => ("cache-operation", format!("{opcode} at {level} scope")),
            Duty::WaitForCopies => ("ordering-wait", "a wait for the copies to LDS".to_owned()),
            Duty::Wait(counters) => {
                let mut names: Vec<_> = counters.iter().map(|c| c.name(generation)).collect();
                names.dedup();
                ("ordering-wait", format!("{}(0)", names.join("(0), ")))
            }
        }
    }

    fn check_fence(
        &self,
        fence: &Instr,
        block: BlockId,
        place: &Place,
        options: &crate::Options,
        found: &mut Found,
    ) {
        let length = self.output.function.blocks[block.index()].instrs.len();
        let at = (length > 0).then(|| InstrRef {
            block,
            index: place.gap.end.min(length - 1),
        });
        let field = |index: usize| fence.operands.get(index).and_then(Operand::as_imm);
        // LLVM numbers two scopes in advance, and the others as it meets them.
        let scope = match field(1) {
            Some(0) => Scope::named("singlethread"),
            Some(1) => Some(Scope::SYSTEM),
            Some(number @ 2..) => {
                (options.sync_scopes.get(number as usize - 2)).and_then(|name| Scope::named(name))
            }
            _ => None,
        };
        let is_annotated = fence
            .trailer
            .as_deref()
            .is_some_and(|text| text.contains("mmra"));
        let is_for_lds = is_annotated && options.annotates_only_lds;
        let duties = field(0).and_then(|ordering| {
            self.model
                .fence(ordering, scope.unwrap_or(Scope::SYSTEM), is_for_lds)
        });
        let Some(duties) = duties else {
            return found.doubt(at, || format!("there is no model of {fence}"));
        };
        let Some(duty) = self.unmet(block, &place.gap, &duties) else {
            return;
        };
        if scope.is_none() {
            found.doubt(at, || format!("MIR does not name the scope of {fence}"));
        } else if is_annotated && !is_for_lds {
            found.doubt(at, || {
                "there is no model of a fence for some address spaces".into()
            });
        } else {
            let (rule, what) = self.describe(duty);
            found.fault(rule, at, || format!("{fence} in {block} needs {what}"));
        }
    }

    fn check_access(
        &self,
        access: &Executed,
        at: InstrRef,
        gaps: [&Range<usize>; 2],
        found: &mut Found,
    ) {
        let opcode = access.opcode;
        let Some(sequences) = self.model.access(access) else {
            return found.doubt(Some(at), || {
                format!("there is no model of the ordering of {opcode}")
            });
        };
        let policy = self.output[at].instr.imm(OpName::Cpol).unwrap_or(0);
        for sequence in sequences {
            if let Some(needed) = sequence
                .policy
                .filter(|&needed| !self.model.meets(policy, needed))
            {
                found.fault("cache-policy", at, || {
                    format!("{opcode} has the cache policy {policy}, and needs {needed}")
                });
            }
            let sides = [("before", &sequence.before), ("after", &sequence.after)];
            for ((side, duties), gap) in sides.into_iter().zip(gaps) {
                if let Some(duty) = self.unmet(at.block, gap, duties) {
                    let (rule, what) = self.describe(duty);
                    found.fault(rule, at, || format!("{opcode} needs {what} {side} it"));
                }
            }
        }
    }
}

pub(in crate::checks) fn check(input: &Code, output: &Code, options: &crate::Options) -> Found {
    let mut found = Found::default();
    let has_duties = |instr: &Instr| {
        instr.opcode == op::ATOMIC_FENCE
            || instr.opcode != op::BUNDLE
                && instr.memory_operands().any(|operand| operand.is_ordered())
    };
    if !input.function.instrs().any(|(_, instr)| has_duties(instr)) {
        return found;
    }
    let Some(blocks) = align_blocks(input.function, output.function) else {
        found.doubt(None, || {
            "fences and atomics cannot be followed through changes other than the memory legalizer's".into()
        });
        return found;
    };
    let checker = Checker {
        output,
        bounds: Bounds::of(output, true),
        model: Model::of(&output.function.subtarget),
        copies_to_lds: output
            .instrs()
            .any(|(_, executed)| executed.copies_through_lds()),
    };
    for (block, places) in input.function.block_ids().zip(blocks) {
        for (place, next) in places.iter().zip(&places[1..]) {
            let source = &input[InstrRef {
                block,
                index: place.source,
            }];
            match place.index {
                None => checker.check_fence(source.instr, block, place, options, &mut found),
                Some(index) if has_duties(source.instr) => {
                    let gaps = [&place.gap, &next.gap];
                    checker.check_access(source, InstrRef { block, index }, gaps, &mut found);
                }
                Some(_) => {}
            }
        }
    }
    found
}

/// The pair without what [`check`] has judged. Each instruction keeps its position: an `S_NOP` takes the place of
/// one that is left out.
pub(in crate::checks) fn without_additions(
    before: &Function,
    after: &Function,
) -> Option<[Function; 2]> {
    let blocks = align_blocks(before, after)?;
    let (code, model) = (Code::new(before), Model::of(&before.subtarget));
    let (mut input, mut output) = (before.clone(), after.clone());
    for (block, places) in before.block_ids().zip(blocks) {
        let ours = &mut input.blocks[block.index()].instrs;
        let theirs = &mut output.blocks[block.index()].instrs;
        for place in places {
            let Some(index) = place.index else {
                blank(&mut ours[place.source]);
                continue;
            };
            let added = theirs[place.gap]
                .iter_mut()
                .filter(|instr| is_cache_operation(instr));
            added.for_each(blank);
            let policy = |instrs: &[Instr], index: usize| instrs.get(index)?.imm(OpName::Cpol);
            if let (Some(old), Some(new)) = (policy(ours, place.source), policy(theirs, index))
                && model.only_strengthens(
                    &code[InstrRef {
                        block,
                        index: place.source,
                    }],
                    old,
                    new,
                )
                && let Some(operand) = theirs[index].operand_mut(OpName::Cpol)
            {
                *operand = Operand::Imm(old);
            }
        }
    }
    Some([input, output])
}
