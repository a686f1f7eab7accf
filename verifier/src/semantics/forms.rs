//! Sweeps of the opcode table: opcodes of every kind decode and run, the forms of one operation agree, and no field is overlooked.

use laneproof_mir::{
    Bank, BlockId, Function, Generation, Instr, OpFlags, OpName, Opcode, Operand, OperandType,
    PhysReg, Subtarget, op,
};

use super::decode::sdwa::SDWA_DWORD;
use super::table;
use crate::{Options, RunOptions, WaveState, find_difference, prover_accepts, run};

fn subtargets() -> Vec<Subtarget> {
    let cpus = [
        "gfx900", "gfx950", "gfx1030", "gfx1100", "gfx1250", "gfx700",
    ];
    cpus.iter()
        .map(|cpu| Subtarget::new("", cpu, "").unwrap())
        .collect()
}

/// A function that runs one instruction and observes its results. An operand's register depends only on
/// its name, and `rename` may give it another's.
fn function(opcode: Opcode, subtarget: Subtarget, rename: impl Fn(OpName) -> OpName) -> Function {
    let operand = |index: usize| -> Operand {
        let info = opcode.operand(index).unwrap();
        let name = info
            .tied_to
            .and_then(|def| opcode.operand(def.into()))
            .unwrap_or(info)
            .name
            .map(&rename);
        let first = 32
            * name.map_or(index % 4, |name| {
                [OpName::Src0, OpName::Src1, OpName::Src2]
                    .iter()
                    .position(|&source| source == name)
                    .map_or(0, |at| at + 1)
            }) as u32;
        let is_mask = matches!(name, Some(OpName::Sdst | OpName::Src2));
        match info.class(&subtarget) {
            _ if info.ty == OperandType::Mods && opcode.is(OpFlags::VOP3P) => 8.into(),
            None if matches!(
                name,
                Some(OpName::DstSel | OpName::Src0Sel | OpName::Src1Sel)
            ) =>
            {
                SDWA_DWORD.into()
            }
            None => i64::from(matches!(info.ty, OperandType::Constant(_))).into(),
            Some(class) if class.has_bank(Bank::Vgpr) && class.bits() == 16 => {
                PhysReg::vgpr(first).lo16().into()
            }
            Some(class) if class.has_bank(Bank::Vgpr) => {
                PhysReg::tuple(Bank::Vgpr, first, class.bits() / 32).into()
            }
            Some(class) if class.has_bank(Bank::Agpr) => {
                PhysReg::tuple(Bank::Agpr, first, class.bits() / 32).into()
            }
            Some(_) if opcode.is(OpFlags::VALU) && is_mask => subtarget.vcc().into(),
            Some(class) => PhysReg::tuple(Bank::Sgpr, first / 2, class.bits().div_ceil(32)).into(),
        }
    };
    let instr = Instr::build(opcode, &subtarget)
        .args((0..opcode.operands().len()).map(operand))
        .finish();
    let end = [
        PhysReg::tuple(Bank::Vgpr, 0, 2),
        PhysReg::tuple(Bank::Sgpr, 0, 2),
        subtarget.vcc(),
        subtarget.exec(),
        PhysReg::SCC,
    ];
    let end = end
        .into_iter()
        .fold(Instr::build(op::S_ENDPGM, &subtarget).imm(0), |end, reg| {
            end.implicit(reg)
        });
    let mut function = Function::new("f", subtarget);
    function.tracks_reg_liveness = false;
    let block = function.add_block();
    function[block].instrs = vec![instr, end.finish()];
    function
}

#[test]
fn a_sample_of_all_opcodes_runs_or_is_refused() {
    let (subtargets, mut ran) = (subtargets(), 0);
    let is_alike = OpFlags::MIMG | OpFlags::MTBUF | OpFlags::MUBUF | OpFlags::DPP;
    for opcode in Opcode::all().filter(|opcode| {
        opcode
            .index()
            .is_multiple_of(if opcode.is(is_alike) { 32 } else { 3 })
    }) {
        let Some(&subtarget) = subtargets
            .iter()
            .find(|subtarget| opcode.exists_on(subtarget))
        else {
            continue;
        };
        let function = function(opcode, subtarget, |name| name);
        match run(&function, &WaveState::new(0), RunOptions::default()) {
            Ok(_) => ran += 1,
            // What needs a block, a frame index or a sub-register index has none here.
            Err(why) => assert!(
                opcode.is_indexed()
                    || opcode == op::S_RFE_RESTORE_B64
                    || opcode == op::S_CBRANCH_G_FORK
                    || !opcode.is(OpFlags::VOP1
                        | OpFlags::VOP2
                        | OpFlags::VOP3
                        | OpFlags::VOPC
                        | OpFlags::SOP2),
                "{why}"
            ),
        }
    }
    assert!(ran > 1_500, "only {ran} opcodes ran");
}

/// The opcodes whose `partner` the prover does not find equal. The interpreter must see no difference in any.
fn unproved(
    partner: impl Fn(Opcode) -> Option<Opcode>,
    rename: fn(OpName) -> OpName,
) -> (usize, Vec<Opcode>) {
    let (subtargets, mut count, mut unproved) = (subtargets(), 0, Vec::new());
    let options = Options {
        states: 1,
        ..Options::default()
    };
    for (opcode, other) in Opcode::all().filter_map(|opcode| Some((opcode, partner(opcode)?))) {
        let Some(&subtarget) = subtargets
            .iter()
            .find(|on| opcode.exists_on(on) && other.exists_on(on))
        else {
            continue;
        };
        let (before, after) = (
            function(opcode, subtarget, |name| name),
            function(other, subtarget, rename),
        );
        count += 1;
        if !prover_accepts(&before, &after, &options) {
            unproved.push(opcode);
        } else if let Some(difference) = find_difference(&before, &after, &options, &[]).unwrap() {
            panic!("{opcode} and {other} are proved equal, but {difference}");
        }
    }
    (count, unproved)
}

#[test]
fn both_encodings_of_an_opcode_are_proved_equal() {
    // An indexed move has no meaning without its tuple.
    let short = |opcode: Opcode| opcode.e32().filter(|_| !opcode.is_indexed());
    let (count, unproved) = unproved(short, |name| name);
    assert!(count > 700, "only {count} opcodes were compared");
    assert_eq!(unproved, []);
}

#[test]
fn an_sdwa_form_of_whole_registers_is_proved_equal_to_the_plain_one() {
    // LLVM also has SDWA pseudos for opcodes of later processors, which cannot encode them.
    let mut with_sdwa = subtargets();
    with_sdwa.retain(|on| on.generation() < Generation::Gfx11);
    let plain = |opcode: Opcode| {
        let name = opcode.name().strip_suffix("_sdwa")?;
        Opcode::from_name(&format!("{name}_e32"))
            .filter(|plain| with_sdwa.iter().any(|on| plain.exists_on(on)))
    };
    let (count, unproved) = unproved(plain, |name| name);
    assert!(count > 300, "only {count} opcodes were compared");
    assert_eq!(unproved, []);
}

#[test]
fn what_llvm_commutes_is_proved_equal() {
    let exchange = |name| match name {
        OpName::Src0 => OpName::Src1,
        OpName::Src1 => OpName::Src0,
        _ => name,
    };
    let plain = |opcode: &Opcode| {
        !opcode.is(OpFlags::DPP | OpFlags::SDWA | OpFlags::GENERIC | OpFlags::SOPK)
            && opcode.operand_index(OpName::Src1).is_some()
    };
    let (count, unproved) = unproved(|opcode| Some(opcode).filter(plain)?.commuted(), exchange);
    assert!(count > 700, "only {count} opcodes were compared");
    // These do not commute: the first four say in SCC which source won, and the last moves each to its own half.
    assert_eq!(
        unproved,
        [
            op::S_MAX_I32,
            op::S_MAX_U32,
            op::S_MIN_I32,
            op::S_MIN_U32,
            op::V_PK_MOV_B32
        ]
    );
}

/// Whether the prover accepts a change of `field` from `values[0]` to `values[1]`, in a mode where omod acts.
fn is_overlooked(opcode: Opcode, subtarget: Subtarget, field: OpName, values: [i64; 2]) -> bool {
    let [before, after] = values.map(|value| {
        let mut function = function(opcode, subtarget, |name| name);
        let mode = &mut function.info.mode;
        (mode.ieee, mode.fp32_output_denormals) = (false, false);
        mode.fp64_fp16_output_denormals = false;
        let index = opcode.operand_index(field).unwrap();
        function[BlockId::ENTRY].instrs[0].operands[index] = value.into();
        function
    });
    let options = Options {
        states: 1,
        shrink: false,
        ..Options::default()
    };
    !matches!(find_difference(&before, &after, &options, &[]), Ok(Some(_)))
        && prover_accepts(&before, &after, &options)
}

/// The interpreter and the prover share the decoder, so no mutant shows a field that it drops.
#[test]
fn omod_and_the_sdwa_selectors_reach_the_result() {
    let (subtargets, mut count, mut overlooked) = (subtargets(), 0, Vec::new());
    for opcode in Opcode::all().filter(|opcode| !opcode.is(OpFlags::DPP)) {
        let Some(&subtarget) = subtargets.iter().find(|on| opcode.exists_on(on)) else {
            continue;
        };
        let stem = opcode.stem();
        // These comparisons are always false or always true.
        if stem
            .split('_')
            .any(|word| ["F", "T", "TRU"].contains(&word))
        {
            continue;
        }
        let fields = [
            (OpName::Omod, [0, 1]),
            (OpName::DstSel, [SDWA_DWORD, 5]),
            (OpName::Src0Sel, [4, 5]),
            (OpName::Src1Sel, [4, 5]),
        ];
        for (field, values) in fields {
            let is_integer = field == OpName::Omod && table::result_format(stem).is_none();
            if opcode.operand_index(field).is_some() && !is_integer {
                count += 1;
                if is_overlooked(opcode, subtarget, field, values) {
                    overlooked.push(format!("{opcode} {field:?}"));
                }
            }
        }
    }
    assert!(count > 800, "only {count} fields were changed");
    // Omod does nothing to a packed result.
    assert_eq!(
        overlooked,
        [
            "V_CVT_PKRTZ_F16_F32_e64 Omod",
            "V_CVT_PKRTZ_F16_F32_sdwa Omod",
            "V_CVT_PK_BF16_F32_e64 Omod",
            "V_CVT_PK_F16_F32_e64 Omod"
        ]
    );
}
