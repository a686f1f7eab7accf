//! Registers that a function never touches, which can hold a value from its entry to its end.

use laneproof_mir::{Bank, Function, PhysReg, UnitSet, op};

use super::{Convention, is_call, lowest_in};

const BANKS: [Bank; 3] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr];

/// How a whole function uses the physical registers.
pub(crate) struct Usage {
    /// Registers that an instruction names.
    pub named: UnitSet,
    /// Registers that an instruction defines or a call clobbers.
    pub written: UnitSet,
    /// Registers that a call clobbers.
    pub clobbered: UnitSet,
    /// Registers within the function's budget that have no fixed role.
    pub allocatable: UnitSet,
    /// Whether the function makes a call that comes back.
    pub calls: bool,
}

impl Usage {
    pub(crate) fn new(function: &Function, convention: &Convention) -> Usage {
        let general = first_registers(function, BANKS.map(Bank::capacity));
        let budget = function.register_budget();
        let mut allocatable = first_registers(function, [budget.sgprs, budget.vgprs, budget.agprs]);
        allocatable.subtract(&function.reserved());
        let mut usage = Usage {
            named: UnitSet::new(),
            written: UnitSet::new(),
            clobbered: UnitSet::new(),
            allocatable,
            calls: function.frame.has_calls,
        };

        for (_, instr) in function.instrs() {
            // The call frame markers name SP but leave it alone.
            let inert = matches!(instr.opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN);
            if inert || instr.opcode.is_debug() {
                continue;
            }
            for operand in instr.regs() {
                let Some(reg) = operand.reg.phys() else {
                    continue;
                };
                usage.named.insert(reg);
                if operand.is_def() {
                    usage.written.insert(reg);
                }
            }
            if is_call(instr) {
                usage.calls = true;
                let mut clobbered = general.clone();
                let preserved = convention.preserved_by(instr);
                clobbered.subtract(preserved.unwrap_or(&convention.callee_saved));
                usage.clobbered.union_with(&clobbered);
            }
        }
        // Masks leave out the registers that address the stack, although every callee keeps them.
        let info = &function.info;
        for reg in [
            info.stack_ptr_offset_reg,
            info.frame_offset_reg,
            info.scratch_rsrc_reg,
        ] {
            usage.clobbered.remove(reg);
        }
        usage.written.union_with(&usage.clobbered);
        usage
    }

    /// The allocatable registers that nothing names or clobbers. Some may be callee-saved.
    pub(crate) fn untouched(&self) -> UnitSet {
        let mut untouched = self.allocatable.clone();
        untouched.subtract(&self.named);
        untouched.subtract(&self.written);
        untouched
    }

    /// The untouched registers that the function may overwrite without saving them.
    pub(crate) fn spare(&self, convention: &Convention) -> UnitSet {
        let mut spare = self.untouched();
        spare.subtract(&convention.callee_saved);
        spare
    }

    /// Takes the lowest untouched VGPR for a whole-wave role, in which the prologue saves it.
    pub(crate) fn claim_whole_wave_vgpr(&mut self) -> Option<PhysReg> {
        let vgpr = lowest_in(&self.untouched(), Bank::Vgpr, 1)?;
        self.claim(vgpr);
        Some(vgpr)
    }

    /// Gives `reg` a fixed role, in which the function writes it.
    pub(crate) fn claim(&mut self, reg: PhysReg) {
        self.allocatable.remove(reg);
        self.named.insert(reg);
        self.written.insert(reg);
    }
}

/// VCC, and the first so many SGPRs, VGPRs and AGPRs.
fn first_registers(function: &Function, counts: [u32; 3]) -> UnitSet {
    let mut set = UnitSet::new();
    for (bank, count) in BANKS.into_iter().zip(counts) {
        let firsts = (0..count).step_by(32);
        set.extend(firsts.filter_map(|first| PhysReg::new(bank, first, 32.min(count - first))));
    }
    set.insert(function.subtarget.vcc());
    set
}
