//! The SGPR hazard of gfx12, which gfx1250 does not have.
//!
//! Once the VALU has read one SGPR of an aligned pair, the hardware no longer orders a later write to that pair with
//! the reads that follow it. The state has a bit for each SGPR, TTMP and half of VCC.

use laneproof_mir::{Features, Generation, OpFlags, PhysReg, op};

use super::{Dependency, drains};
use crate::checks::executed::{Code, Executed, Found, State, VMEM};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Sgprs {
    /// Those in a pair that the VALU may have read.
    exposed: u128,
    /// The exposed ones whose write may be unfinished.
    by_salu: u128,
    by_valu: u128,
}

impl State for Sgprs {
    fn join(&mut self, other: &Self) -> bool {
        let old = *self;
        self.exposed |= other.exposed;
        self.by_salu |= other.by_salu;
        self.by_valu |= other.by_valu;
        old != *self
    }
}

/// The registers up to VCC are the first of the flat space, and each pair starts at an even dword.
fn bits(reg: PhysReg) -> u128 {
    let units = reg
        .unit_range()
        .filter(|&unit| unit < PhysReg::VCC.unit_range().end);
    units.fold(0, |bits, unit| bits | 1 << (unit / 2))
}

fn whole_pairs(bits: u128) -> u128 {
    const EVEN: u128 = u128::MAX / 3;
    bits | (bits & EVEN) << 1 | (bits >> 1) & EVEN
}

impl Sgprs {
    /// Drops the writes that are finished by the time that the instruction reads.
    fn settle(&mut self, executed: &Executed, reads: u128) {
        let vcc = bits(PhysReg::VCC);
        let is_salu = executed.is(OpFlags::SALU);
        // Scalar and buffer accesses wait for all writes, and the SALU for those of the VALU.
        let is_access = executed.is(OpFlags::SMRD | (VMEM - OpFlags::FLAT));
        if is_access || drains(executed, Dependency::SaSdst) {
            self.by_salu = 0;
        }
        if is_access || drains(executed, Dependency::VaSdst) || is_salu && reads & !vcc != 0 {
            self.by_valu &= vcc;
        }
        if is_access || drains(executed, Dependency::VaVcc) || is_salu && reads & vcc != 0 {
            self.by_valu &= !vcc;
        }
    }
}

pub(in crate::checks) fn check(code: &Code) -> Found {
    let (subtarget, mut found) = (&code.function.subtarget, Found::default());
    if subtarget.generation() != Generation::Gfx12 || subtarget.has(Features::GFX1250_INSTS) {
        return found;
    }
    // With this attribute, each function hides its reads from the others by a run of `DS_NOP`.
    let culls = code
        .function
        .attribute("amdgpu-sgpr-hazard-boundary-cull")
        .is_some();
    if culls
        || code
            .instrs()
            .any(|(_, executed)| executed.opcode == op::DS_NOP)
    {
        found.doubt(None, || {
            "there is no model of how DS_NOP ends the SGPR hazard".into()
        });
        return found;
    }
    let entry = Sgprs {
        exposed: if code.has_caller() { u128::MAX } else { 0 },
        ..Sgprs::default()
    };
    code.forward(entry, |state, at, executed| {
        let reads = executed.reads.iter().fold(0, |all, read| all | bits(read.reg));
        state.settle(executed, reads);
        if !executed.is(OpFlags::SALU | OpFlags::VALU) {
            return;
        }
        // Another function cannot know which writes are unfinished.
        let leaves = executed.is(OpFlags::CALL) || executed.returns();
        let awaited = if leaves { u128::MAX } else { reads };
        for (unfinished, unit) in [(state.by_salu, "SALU"), (state.by_valu, "VALU")] {
            if unfinished & awaited != 0 {
                found.fault("sgpr-write-unfinished", at, || {
                    let dword = (unfinished & awaited).trailing_zeros() as usize;
                    format!(
                        "{} needs an S_WAITCNT_DEPCTR for the {unit}'s write of {}, whose pair the VALU may have read before",
                        executed.opcode,
                        laneproof_mir::Unit::from_index(2 * dword).dword()
                    )
                });
            }
        }
        if leaves {
            *state = Sgprs { exposed: u128::MAX, ..Sgprs::default() };
            return;
        }
        if executed.is(OpFlags::VALU) {
            state.exposed |= whole_pairs(reads);
        }
        let writes = state.exposed & executed.writes.iter().fold(0, |all, &reg| all | bits(reg));
        // A write of VCC waits for the other unit's.
        let replaced = writes & bits(PhysReg::VCC);
        let (own, other) = match executed.is(OpFlags::VALU) {
            true => (&mut state.by_valu, &mut state.by_salu),
            false => (&mut state.by_salu, &mut state.by_valu),
        };
        *own |= writes;
        *other &= !replaced;
    });
    found
}
