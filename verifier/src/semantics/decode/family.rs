//! Which part of the decoder an opcode goes to. This is worked out once for each opcode, and pinned in `opcodes.txt`.

use std::cell::RefCell;
use std::rc::Rc;

use laneproof_mir::{LaneUse, OpFlags, OpName, Opcode, Subtarget, Traits};
use rustc_hash::FxHashMap;

use super::control::Control;
use super::copies::Copying;
use super::events::Eventful;
use super::indexing::Indexed;
use super::memory::Memory;
use super::special::Special;
use crate::semantics::domain::Symbol;
use crate::semantics::table::{self, Halves, Row};

pub(super) enum Family {
    Nothing,
    /// It changes how later instructions run, or reaches registers that it does not name.
    Unmodelled,
    Copy(Copying),
    Control(Control),
    Arithmetic(Row),
    Dpp(Row),
    /// The row is that of one half.
    Packed(Row, Halves),
    /// The row combines the source with EXEC.
    SaveExec {
        row: Row,
        saves_old: bool,
    },
    Memory(Memory),
    Indexed(Indexed),
    Special(Special),
    Event(Eventful),
}

pub(super) struct Plan {
    pub(super) family: Family,
    pub(super) stem: &'static str,
    pub(super) symbol: Symbol,
    /// The positions of an arithmetic instruction's explicit sources.
    pub(super) sources: Vec<usize>,
    /// The positions of the immediates that are no sources or source modifiers, and mean something.
    pub(super) fields: Vec<(usize, Option<OpName>)>,
}

/// The subtarget only resolves operand classes, whose widths are the same on all.
pub(super) fn plan(opcode: Opcode, subtarget: &Subtarget) -> Rc<Plan> {
    thread_local!(static PLANS: RefCell<FxHashMap<Opcode, Rc<Plan>>> = RefCell::default());
    PLANS.with_borrow_mut(|plans| {
        plans
            .entry(opcode)
            .or_insert_with(|| Rc::new(Plan::new(opcode, subtarget)))
            .clone()
    })
}

/// For an arithmetic opcode with a model: its stem, and a text that is the same for all opcodes that
/// compute the same function of their sources.
#[cfg(test)]
pub(in crate::semantics) fn modelled(opcode: Opcode) -> Option<(String, String)> {
    let Plan { family, stem, .. } = Plan::new(opcode, &Subtarget::new("", "gfx900", "").ok()?);
    let (Family::Arithmetic(row) | Family::Packed(row, _) | Family::SaveExec { row, .. }) = family
    else {
        return None;
    };
    (!row.op.is_opaque()).then(|| {
        (
            stem.to_owned(),
            format!(
                "{:?} {} {:?}",
                row.op.kind,
                row.op.neg,
                row.sources.iter().max()
            ),
        )
    })
}

/// Whether an operand only repeats what the source modifiers say, and is not kept in step with them.
pub(super) fn is_echo(name: Option<OpName>) -> bool {
    matches!(
        name,
        Some(OpName::OpSel | OpName::OpSelHi | OpName::NegLo | OpName::NegHi)
    )
}

fn is_dpp_operand(name: Option<OpName>) -> bool {
    use OpName::{BankMask, BoundCtrl, DppCtrl, Fi, Old, RowMask};
    matches!(
        name,
        Some(Old | DppCtrl | RowMask | BankMask | BoundCtrl | Fi)
    )
}

/// Whether a DPP form takes whole dwords from another lane, and has one result, of whole dwords too.
fn is_simple_dpp(opcode: Opcode, row: &Row) -> bool {
    opcode.operand_index(OpName::DppCtrl).is_some()
        && opcode.def_count() == 1
        && opcode.implicit_defs().is_empty()
        && row.result >= 32
        && row.sources[0] >= 32
}

impl Plan {
    fn new(opcode: Opcode, subtarget: &Subtarget) -> Self {
        let mut stem = opcode.stem();
        let plain = stem.strip_suffix("_dpp").or(stem.strip_suffix("_DPP"));
        let dpp = plain
            .and_then(table::row)
            .filter(|row| is_simple_dpp(opcode, row));
        stem = plain.filter(|_| dpp.is_some()).unwrap_or(stem);
        let is_dpp = dpp.is_some();
        let uses = || {
            let uses = opcode.operands().enumerate().skip(opcode.def_count());
            uses.filter(move |(_, info)| !(is_dpp && is_dpp_operand(info.name)))
        };
        let fields = uses().filter(|(_, info)| {
            info.ty == laneproof_mir::OperandType::Imm
                && !table::is_source(info)
                && !is_echo(info.name)
        });
        Self {
            family: dpp.map_or_else(|| family(opcode, stem, subtarget), Family::Dpp),
            symbol: Symbol::named(stem.trim_end_matches("_TERMINATOR")),
            stem,
            sources: uses()
                .filter(|(_, info)| table::is_source(info))
                .map(|(index, _)| index)
                .collect(),
            fields: fields.map(|(index, info)| (index, info.name)).collect(),
        }
    }
}

fn family(opcode: Opcode, stem: &str, subtarget: &Subtarget) -> Family {
    if !opcode.is_known() || opcode.is(OpFlags::GENERIC) {
        return Family::Event(Eventful::Declared);
    }
    let named = Copying::of(opcode, stem)
        .map(Family::Copy)
        .or_else(|| Control::of(stem).map(Family::Control))
        .or_else(|| Special::of(stem).map(Family::Special))
        .or_else(|| Indexed::of(opcode))
        .or_else(|| save_exec(stem))
        .or_else(|| Memory::of(opcode).map(Family::Memory));
    named.unwrap_or_else(|| match stem {
        "INLINEASM" | "INLINEASM_BR" | "S_NOP" => Family::Event(Eventful::Declared),
        "S_SET_GPR_IDX_IDX" | "S_SET_GPR_IDX_MODE" | "S_SETVSKIP" | "S_RFE_B64"
        | "S_RFE_RESTORE_B64" | "S_CBRANCH_G_FORK" | "S_CBRANCH_I_FORK" | "S_CBRANCH_JOIN" => {
            Family::Unmodelled
        }
        _ if opcode.is(OpFlags::RETURN) && stem.starts_with("S_ENDPGM") => {
            Family::Event(Eventful::End)
        }
        _ if opcode.is(OpFlags::RETURN) => Family::Event(Eventful::Return),
        _ if opcode.is(OpFlags::CALL) => Family::Event(Eventful::Call),
        _ if does_nothing(opcode, stem) => Family::Nothing,
        _ if opcode.is(OpFlags::SIDE_EFFECTS | OpFlags::MAY_LOAD | OpFlags::MAY_STORE)
            || opcode.def_count() == 0
            || is_wide_and_lane_wise(stem) =>
        {
            arithmetic(opcode, stem, subtarget).unwrap_or(Family::Event(Eventful::Effect))
        }
        _ => arithmetic(opcode, stem, subtarget).unwrap_or(Family::Event(Eventful::CrossLane)),
    })
}

/// Arithmetic whose operands may be too wide for a row, but that reads no other lane.
fn is_wide_and_lane_wise(stem: &str) -> bool {
    ["V_MQSAD_", "V_CVT_SCALEF32_", "V_PERM_PK16_"]
        .iter()
        .any(|start| stem.starts_with(start))
}

/// Debug information, scheduling hints and waits. Those have rules of their own, as do the high bits of register numbers.
fn does_nothing(opcode: Opcode, stem: &str) -> bool {
    let is_wait = opcode.has(Traits::WAIT);
    let is_hint = matches!(
        stem,
        "BUNDLE" | "S_CLAUSE" | "S_DELAY_ALU" | "V_NOP" | "S_SET_VGPR_MSB" | "S_INST_PREFETCH"
    );
    opcode.is_debug() || is_wait || is_hint || opcode.is(OpFlags::META) && stem != "WAVE_BARRIER"
}

fn save_exec(stem: &str) -> Option<Family> {
    let (word, saves_old) = if stem.contains("_SAVEEXEC") {
        ("_SAVEEXEC", true)
    } else {
        ("_WREXEC", false)
    };
    let (before, after) = stem.split_once(word)?;
    Some(Family::SaveExec {
        row: table::row(&format!("{before}{after}"))?,
        saves_old,
    })
}

fn arithmetic(opcode: Opcode, stem: &str, subtarget: &Subtarget) -> Option<Family> {
    if matches!(opcode.facts().lanes, LaneUse::Quad | LaneUse::CrossLane)
        || opcode.is(OpFlags::MAI | OpFlags::MAY_LOAD | OpFlags::MAY_STORE)
    {
        return None;
    }
    if let Some((row, halves)) = table::packed(opcode, stem) {
        return Some(Family::Packed(row, halves));
    }
    let is_pure = !opcode.is(OpFlags::SIDE_EFFECTS | OpFlags::CONVERGENT)
        && ["V_", "S_"].iter().any(|unit| stem.starts_with(unit));
    let opaque = || is_pure.then(|| table::opaque_row(opcode, stem, subtarget))?;
    table::row(stem).or_else(opaque).map(Family::Arithmetic)
}
