//! Compares the classification of every opcode with `opcodes.txt`.

use std::collections::BTreeMap;
use std::fmt::Write;

use laneproof_mir::{OpFlags, Opcode, Subtarget, Traits};

use super::family::{Family, plan};
use crate::semantics::table::Row;

const PATH: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/src/semantics/decode/opcodes.txt"
);
const HEADING: &str = "\
# Every opcode, under what is known of it: family; lanes; memory access; wait counters; indexing; matrix shape; traits.
# A name is a stem, without the words that pick an addressing form. After it come the number of its opcodes and the
# processors that have one of them, as a column each of
#   gfx600 gfx700 gfx803 gfx900 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1200 gfx1250.
# `LANEPROOF_BLESS=1 cargo test -p laneproof-verifier pinned` rewrites this file.
";
const ADDRESSING: &str =
    "OFFEN OFFSET IDXEN BOTHEN ADDR64 VBUFFER SADDR ST SVS IMM SGPR RTN agpr nsa nortn a16 g16";

fn family(opcode: Opcode, subtarget: &Subtarget) -> String {
    let model = |row: &Row| {
        if row.op.is_opaque() {
            "opaque"
        } else {
            "modelled"
        }
    };
    match &plan(opcode, subtarget).family {
        Family::Nothing => "nothing".to_owned(),
        Family::Unmodelled => "unmodelled".to_owned(),
        Family::Copy(kind) => format!("copy {kind:?}"),
        Family::Control(kind) => format!("control {kind:?}"),
        Family::Arithmetic(row) => format!("arithmetic {}", model(row)),
        Family::Packed(row, halves) => format!("packed {} {halves:?}", model(row)),
        Family::SaveExec { .. } => "save-exec".to_owned(),
        Family::Dpp(row) => format!("dpp {}", model(row)),
        Family::Memory(kind) => format!("memory {kind:?}"),
        Family::Indexed(kind) => format!("indexed {kind:?}"),
        Family::Special(kind) => format!("special {kind:?}"),
        Family::Event(kind) => format!("event {kind:?}"),
    }
}

fn facts(opcode: Opcode, subtarget: &Subtarget) -> String {
    let facts = opcode.facts();
    let access = facts.access.map(|access| {
        let bytes = access
            .bytes
            .map_or(String::new(), |bytes| format!(" {bytes}"));
        let sign = if access.is_signed { " signed" } else { "" };
        let half = access
            .half
            .map_or(String::new(), |half| format!(" half {half}"));
        format!(
            "{:?} {:?}{bytes}{sign}{half}",
            access.segment, access.effect
        )
    });
    let names = |names: Vec<&str>| Some(names.join(" ")).filter(|names| !names.is_empty());
    // The word `t16` alone gives this trait.
    let traits = facts.traits - Traits::TRUE16;
    let all = [
        Some(family(opcode, subtarget)),
        Some(format!("{:?}", facts.lanes)),
        access,
        names(facts.counters.iter_names().map(|(name, _)| name).collect()),
        facts.indexing.map(|indexing| format!("{indexing:?}")),
        (facts.matrix).map(|shape| format!("M {} K {} {:?}", shape.rows, shape.depth, shape.input)),
        names(traits.iter_names().map(|(name, _)| name).collect()),
    ];
    all.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// One name for a run of like opcodes.
fn run_of(opcode: Opcode) -> String {
    let is_count = |word: &str| {
        word.strip_prefix('V')
            .is_some_and(|count| count.parse::<u8>().is_ok())
    };
    let is_memory = opcode.is(OpFlags::MAY_LOAD | OpFlags::MAY_STORE | OpFlags::MIMG);
    let is_addressing =
        |word: &str| ADDRESSING.split(' ').any(|form| form == word) || word.starts_with("gfx");
    let words = opcode.stem().split('_');
    let words = words.filter(|word| !(is_count(word) || is_memory && is_addressing(word)));
    match words.collect::<Vec<_>>()[..] {
        _ if opcode.is(OpFlags::GENERIC) => "G_*".to_owned(),
        [unit, compare, _, ref rest @ ..] if compare.starts_with("CMP") && !rest.is_empty() => {
            format!("{unit}_{compare}_*_{}", rest.join("_"))
        }
        ["IMAGE", operation, ..] => format!("IMAGE_{operation}*"),
        [segment, "ATOMIC", ..] => format!("{segment}_ATOMIC_*"),
        ref all => all.join("_"),
    }
}

fn table() -> String {
    let columns = HEADING
        .lines()
        .nth(3)
        .unwrap_or_default()
        .trim_matches(['#', ' ', '.']);
    let subtargets = columns
        .split(' ')
        .map(|cpu| Subtarget::new("", cpu, "").unwrap());
    let subtargets: Vec<_> = subtargets.collect();
    let mut groups = BTreeMap::<String, BTreeMap<String, (usize, u16)>>::new();
    for opcode in Opcode::all() {
        let runs = groups.entry(facts(opcode, &subtargets[3])).or_default();
        let (count, processors) = runs.entry(run_of(opcode)).or_default();
        *count += 1;
        for (column, subtarget) in subtargets.iter().rev().enumerate() {
            let sizes = [*subtarget, subtarget.with_attrs("+wavefrontsize64")];
            *processors |= u16::from(sizes.iter().any(|on| opcode.exists_on(on))) << column;
        }
    }
    let mut text = HEADING.to_owned();
    for (facts, runs) in groups {
        writeln!(text, "\n{facts}").unwrap();
        for (name, (count, processors)) in runs {
            writeln!(text, "  {name} {count} {processors:013b}").unwrap();
        }
    }
    text
}

#[test]
fn every_opcode_is_classified_as_the_table_says() {
    let actual = table();
    if std::env::var_os("LANEPROOF_BLESS").is_some() {
        std::fs::write(PATH, &actual).unwrap();
    }
    let expected = std::fs::read_to_string(PATH).unwrap();
    let [old, new] = [&expected, &actual].map(|text| text.lines().collect::<Vec<_>>());
    let edits = similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new);
    let changes = edits.iter().flat_map(|edit| edit.iter_changes(&old, &new));
    let diff: String = changes
        .filter(|change| change.tag() != similar::ChangeTag::Equal)
        .map(|change| format!("{}{}\n", change.tag(), change.value()))
        .collect();
    assert!(diff.is_empty(), "opcodes.txt is out of date:\n{diff}");
}
