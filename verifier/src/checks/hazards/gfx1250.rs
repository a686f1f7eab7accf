//! The hazards that gfx1250 has beside those of gfx12. No manual is public, so all are LLVM's.

use laneproof_mir::{BlockId, Features, InstrRef, OpFlags, PhysReg, Subtarget, op};

use super::Ends::When;
use super::Next::{Broken, Closed, Open};
use super::Source::Llvm;
use super::gcn::{MODE, got_register, set_register};
use super::{Code, Dependency, Next, Pair, Rule, drains, reads_where, writes_where};

fn is_gfx1250(subtarget: &Subtarget) -> bool {
    subtarget.has(Features::GFX1250_INSTS)
}

/// What an instruction is, if it has hazards which no rule covers.
pub(super) fn without_rules(code: &Code, at: InstrRef) -> Option<&'static str> {
    // STATUS, STATE_PRIV, the exception flags and the scratch base.
    const UNSETTLED: [i64; 6] = [2, 4, 17, 18, 20, 21];
    let executed = &code[at];
    // Before that, the high bits of VGPR numbers, which MODE holds too, are all 0.
    let is_in_prologue = || {
        let earlier = code.instrs().take_while(|&(other, _)| other != at);
        let mut earlier = earlier.map(|(_, each)| each);
        at.block == BlockId::ENTRY
            && !code.has_caller()
            && !earlier.any(|each| each.is(OpFlags::VALU) || each.opcode == op::S_SET_VGPR_MSB)
    };
    match () {
        () if executed.is(OpFlags::WMMA | OpFlags::SWMMAC) => Some("matrix instructions"),
        () if executed.opcode.stem().starts_with("V_PERM_PK16") => Some("V_PERM_PK16"),
        () if set_register(executed) == Some(MODE) && !is_in_prologue() => Some("a write of MODE"),
        () if got_register(executed).is_some_and(|got| UNSETTLED.contains(&got)) => {
            Some("a read of the wave's status")
        }
        () => None,
    }
}

/// A transcendental instruction runs beside the next VALU instruction, unless that is one too.
fn beside_transcendental(pair: &Pair, conflicts: bool) -> Next {
    match pair.second {
        second if !second.is(OpFlags::VALU) => Open(0),
        second if conflicts && !second.is(OpFlags::TRANS) => Broken,
        _ => Closed,
    }
}

/// The SGPRs that the hardware confuses with the two halves of the scratch base.
const ALIASES: [(u32, PhysReg); 2] = [
    (102, PhysReg::SRC_FLAT_SCRATCH_BASE_LO),
    (103, PhysReg::SRC_FLAT_SCRATCH_BASE_HI),
];

/// The age counts the instructions that write scalar registers.
fn after_alias_write(pair: &Pair) -> Next {
    const FORGOTTEN: u8 = 10;
    let second = pair.second;
    let writes_scalar = second.is(OpFlags::SALU | OpFlags::VALU)
        && (second.writes.iter()).any(|&reg| !reg.is_vector() && reg != PhysReg::MODE);
    match pair.age + u8::from(writes_scalar) {
        _ if second.reads(pair.reg) => Broken,
        _ if drains(second, Dependency::SaSdst) && drains(second, Dependency::VaSdst) => Closed,
        FORGOTTEN => Closed,
        age => Open(age),
    }
}

pub(super) static RULES: &[Rule] = &[
    Rule {
        name: "trans-result-coexecuted",
        source: Llvm,
        applies: is_gfx1250,
        opens: |first| writes_where(first, |_| first.is(OpFlags::TRANS)),
        ends: When(|pair| beside_transcendental(pair, pair.second.reads_explicitly(pair.reg))),
    },
    Rule {
        name: "trans-source-coexecuted",
        source: Llvm,
        applies: is_gfx1250,
        opens: |first| reads_where(first, |reg| first.is(OpFlags::TRANS) && reg.is_vector()),
        ends: When(|pair| beside_transcendental(pair, pair.second.writes(pair.reg))),
    },
    Rule {
        name: "scratch-base-forwarding",
        source: Llvm,
        applies: is_gfx1250,
        opens: |first| {
            let written = ALIASES
                .into_iter()
                .filter(|&(sgpr, _)| first.writes(PhysReg::sgpr(sgpr)));
            written.map(|(_, half)| half).collect()
        },
        ends: When(after_alias_write),
    },
];
