//! Keeps vector spill slots in registers of the other bank that the function never uses.
//!
//! Such a register is dead throughout, so its active lanes are free wherever the program's own lanes are active.
//! A slot that is touched in whole-wave code stays in memory, because there the caller's lanes are active too.

use std::collections::BTreeMap;

use laneproof_mir::{Bank, FrameIndex, Function, ObjectKind, PhysReg, StackId};

use super::{Kind, Spill};
use crate::Error;
use crate::emit::Cell;
use crate::error::Place;
use crate::registers::{Convention, Usage, WholeWave, add_live_in, lowest_in};

/// The registers that stand in for the highest dwords of some slots.
#[derive(Default)]
pub(crate) struct OtherBank {
    /// For each slot, the first dword that is in a register, and the registers from there up.
    slots: BTreeMap<FrameIndex, (usize, Vec<PhysReg>)>,
}

/// What the accesses to a slot ask for.
#[derive(Clone, Copy)]
struct Demand {
    bank: Bank,
    dwords: usize,
}

impl OtherBank {
    /// Hands out the spare registers, and takes out of memory the slots that they cover.
    pub(crate) fn assign(
        function: &mut Function,
        convention: &Convention,
        usage: &mut Usage,
    ) -> Result<OtherBank, Error> {
        let mut spare = usage.spare(convention);
        let mut slots = BTreeMap::new();
        for (index, demand) in demands(function)? {
            let slot = function.frame.objects.get_mut(&index);
            let slot = slot.filter(|slot| {
                slot.kind == ObjectKind::SpillSlot && matches!(index, FrameIndex::Stack(_))
            });
            let (Some(Demand { bank, dwords }), Some(slot)) = (demand, slot) else {
                continue;
            };
            let take = || lowest_in(&spare, bank, 1).inspect(|&reg| spare.remove(reg));
            let regs: Vec<_> = std::iter::from_fn(take).take(dwords).collect();
            if regs.len() == dwords {
                slot.stack_id = StackId::NoAlloc;
            }
            for &reg in &regs {
                usage.claim(reg);
                add_live_in(&mut function.blocks, reg);
            }
            slots.insert(index, (dwords - regs.len(), regs));
        }
        Ok(OtherBank { slots })
    }

    /// The register that holds the dword `dword` places after `cell`.
    pub(crate) fn home(&self, cell: Cell, dword: usize) -> Option<PhysReg> {
        let (first, regs) = self.slots.get(&cell.object)?;
        regs.get((cell.offset as usize / 4 + dword).checked_sub(*first)?)
            .copied()
    }

    /// Whether no part of the slot is in memory.
    pub(crate) fn holds_all_of(&self, slot: FrameIndex) -> bool {
        self.slots.get(&slot).is_some_and(|&(first, _)| first == 0)
    }
}

/// The demand of each object that is accessed, or `None` for one that must stay in memory.
fn demands(function: &Function) -> Result<BTreeMap<FrameIndex, Option<Demand>>, Error> {
    let mut demands = BTreeMap::new();
    for block in &function.blocks {
        let mut whole_wave = WholeWave::default();
        for instr in &block.instrs {
            whole_wave.step(instr);
            let spill = Spill::decode(instr, Place::of(block, instr))?.filter(|spill| {
                let whole_dwords =
                    spill.data.size() > 1 && spill.cell.offset % 4 == 0 && spill.cell.offset >= 0;
                spill.kind == Kind::Vector && whole_dwords && !whole_wave.is_on()
            });
            if let Some(spill) = spill {
                let bank = if spill.data.bank() == Bank::Vgpr {
                    Bank::Agpr
                } else {
                    Bank::Vgpr
                };
                let dwords = spill.cell.offset as usize / 4 + spill.data.dword_count() as usize;
                let entry = demands
                    .entry(spill.cell.object)
                    .or_insert(Some(Demand { bank, dwords }));
                // A tuple has at most 32 dwords; a larger slot is an array and would drain the bank.
                *entry = entry
                    .map(|old| Demand {
                        dwords: old.dwords.max(dwords),
                        ..old
                    })
                    .filter(|all| all.dwords <= 32);
            } else if !instr.opcode.is_debug() {
                demands.extend(
                    instr
                        .operands
                        .iter()
                        .filter_map(|operand| Some((operand.as_frame_index()?, None))),
                );
            }
        }
    }
    Ok(demands)
}
