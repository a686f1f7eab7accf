//! Cases for the comparisons and EXEC operations, many of which llc never selects.
//!
//! Here the instruction is put into a function directly. The IR for `lli` follows from the opcode's name
//! alone, by the manuals' naming, and not from the table of semantics.

use std::collections::BTreeMap;

use laneproof_mir::{
    Bank, BlockId, Function, Instr, Opcode, Operand, ParseOptions, PhysReg, Subtarget, op,
};

use super::cases::{Case, Place};

/// The constant of an `S_CMPK`. Sign and zero extension differ on it, and arguments equal the former.
const SHORT: i16 = -1000;

pub(super) struct Placed {
    pub(super) case: Case,
    pub(super) function: Function,
    pub(super) place: Place,
}

pub(super) fn all() -> Vec<Placed> {
    let placed =
        Opcode::all().filter_map(
            |opcode| match opcode.name().split('_').collect::<Vec<_>>()[..] {
                ["V", "CMP" | "CMPX" | "CMPS" | "CMPSX", test, ty, "e32"] => {
                    vector_compare(opcode, test, ty)
                }
                ["S", "CMP" | "CMPK", test, ty @ ("I32" | "U32")] => {
                    scalar_compare(opcode, test, ty)
                }
                ["S", logic, "SAVEEXEC" | "WREXEC", ty] => exec_logic(opcode, logic, ty),
                _ => None,
            },
        );
    placed.collect()
}

/// The IR's type, and the instruction that compares `%a` with `right`.
fn comparison(test: &str, ty: &str, right: &str) -> Option<(String, String)> {
    let (kind, bits) = ty.split_at(1);
    let ty = match (kind, bits) {
        ("F", "16") => "half".to_owned(),
        ("F", "32") => "float".to_owned(),
        ("F", _) => "double".to_owned(),
        _ => format!("i{bits}"),
    };
    let sign = if kind == "I" { "s" } else { "u" };
    let predicate = match (kind, test) {
        (_, "F") => return Some((ty, "%r = or i1 false, false".to_owned())),
        (_, "T" | "TRU") => return Some((ty, "%r = or i1 true, true".to_owned())),
        ("F", "LT" | "LE" | "GT" | "GE" | "EQ") => format!("fcmp o{}", test.to_lowercase()),
        ("F", _) => {
            let others = [
                ("LG", "one"),
                ("O", "ord"),
                ("U", "uno"),
                ("NLT", "uge"),
                ("NLE", "ugt"),
                ("NGT", "ule"),
                ("NGE", "ult"),
                ("NEQ", "une"),
                ("NLG", "ueq"),
            ];
            format!("fcmp {}", others.iter().find(|(name, _)| *name == test)?.1)
        }
        (_, "EQ") => "icmp eq".to_owned(),
        (_, "NE" | "LG") => "icmp ne".to_owned(),
        _ => format!("icmp {sign}{}", test.to_lowercase()),
    };
    Some((ty, format!("%r = {predicate} $T %a, {right}")))
}

fn case(opcode: Opcode, ty: &str, result: &str, body: &str) -> Case {
    Case::new(opcode.name(), &BTreeMap::from([("T", ty)]), result, body)
}

/// `body` with the instruction in place of its `S_NOP`, on the first of the processors that has the opcode.
fn function(cpus: &[&str], body: &str, opcode: Opcode, operands: [Operand; 2]) -> Option<Function> {
    let has_opcode = |cpu: &&&str| opcode.exists_on(&Subtarget::new("", cpu, "").unwrap());
    let mut options = ParseOptions::default();
    options.cpu = Some((*cpus.iter().find(has_opcode)?).to_owned());
    let lines: String = body
        .lines()
        .flat_map(|line| ["    ", line.trim(), "\n"])
        .collect();
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n{lines}    SI_RETURN implicit $vgpr0, implicit $vgpr1\n"
    );
    let mut function = laneproof_mir::parse(&text, &options)
        .unwrap()
        .functions
        .remove(0);
    let instr = Instr::build(opcode, &function.subtarget)
        .args(operands)
        .finish();
    let mut instrs = function[BlockId::ENTRY].instrs.iter_mut();
    *instrs.find(|instr| instr.opcode == op::S_NOP)? = instr;
    Some(function)
}

fn register(bank: Bank, first: u32, ty: &str) -> Operand {
    PhysReg::tuple(bank, first, if ty.ends_with("64") { 2 } else { 1 }).into()
}

fn vector_compare(opcode: Opcode, test: &str, ty: &str) -> Option<Placed> {
    let read = match opcode.name().contains("X_") {
        true => "$vgpr6 = V_OR_B32_e32 1, $vgpr6, implicit $exec",
        false => "$vgpr6 = V_CNDMASK_B32_e64 0, 0, 0, 1, $vcc, implicit $exec",
    };
    let body = format!(
        "$sgpr20_sgpr21 = S_MOV_B64 $exec
        $vgpr6 = V_MOV_B32_e32 0, implicit $exec
        S_NOP 0
        {read}
        $exec = S_MOV_B64 $sgpr20_sgpr21
        $vgpr0 = COPY $vgpr6
        $vgpr1 = V_MOV_B32_e32 0, implicit $exec"
    );
    let operands = [0, 2].map(|first| register(Bank::Vgpr, first, ty));
    let (ty, ir) = comparison(test, ty, "%b")?;
    Some(Placed {
        case: case(opcode, &ty, "i1", &ir),
        function: function(&["gfx900", "gfx700"], &body, opcode, operands)?,
        place: Place::Lanes,
    })
}

fn scalar_compare(opcode: Opcode, test: &str, ty: &str) -> Option<Placed> {
    let body = "S_NOP 0
        $sgpr20 = S_CSELECT_B32 1, 0, implicit $scc
        $vgpr0 = COPY $sgpr20
        $vgpr1 = V_MOV_B32_e32 0, implicit $exec";
    let constant = if ty == "I32" {
        i64::from(SHORT)
    } else {
        i64::from(SHORT as u16)
    };
    let (operand, right) = match opcode.name().starts_with("S_CMPK") {
        true => (constant.into(), constant.to_string()),
        false => (PhysReg::sgpr(6).into(), "%b".to_owned()),
    };
    let (ty, ir) = comparison(test, ty, &right)?;
    Some(Placed {
        case: case(opcode, &ty, "i1", &ir),
        function: function(
            &["gfx900"],
            body,
            opcode,
            [PhysReg::sgpr(4).into(), operand],
        )?,
        place: Place::Uniform,
    })
}

/// The result is the new EXEC, from the source `%a` and the old EXEC `%b`.
fn exec_logic(opcode: Opcode, logic: &str, ty: &str) -> Option<Placed> {
    // What the source, EXEC and the result are inverted with.
    let (operation, [a, b, r]) = match logic {
        "AND" | "OR" | "XOR" => (logic, [0, 0, 0]),
        "NAND" | "NOR" => (&logic[1..], [0, 0, -1]),
        "XNOR" => ("XOR", [0, 0, -1]),
        _ if logic.ends_with("N1") => (logic.strip_suffix("N1")?, [-1, 0, 0]),
        _ => (logic.strip_suffix("N2")?, [0, -1, 0]),
    };
    let ir = format!(
        "%x = xor $T %a, {a}\n%y = xor $T %b, {b}\n%z = {} $T %x, %y\n%r = xor $T %z, {r}",
        operation.to_lowercase()
    );
    let (cpu, body) = match ty {
        "B64" => (
            "gfx900",
            "$sgpr20_sgpr21 = S_MOV_B64 $exec
            $exec = S_MOV_B64 $sgpr6_sgpr7
            S_NOP 0
            $sgpr22_sgpr23 = S_MOV_B64 $exec
            $exec = S_MOV_B64 $sgpr20_sgpr21
            $vgpr0_vgpr1 = COPY $sgpr22_sgpr23",
        ),
        _ => (
            "gfx1030",
            "$sgpr20 = S_MOV_B32 $exec_lo
            $exec_lo = S_MOV_B32 $sgpr6
            S_NOP 0
            $sgpr22 = S_MOV_B32 $exec_lo
            $exec_lo = S_MOV_B32 $sgpr20
            $vgpr0 = COPY $sgpr22
            $vgpr1 = V_MOV_B32_e32 0, implicit $exec",
        ),
    };
    let operands = [24, 4].map(|first| register(Bank::Sgpr, first, ty));
    Some(Placed {
        case: case(opcode, &ty.replace('B', "i"), "$T", &ir),
        function: function(&[cpu], body, opcode, operands)?,
        place: Place::Uniform,
    })
}
