//! Reading and printing.

use laneproof_mir::{
    CallingConv, FrameIndex, Function, Instr, ObjectKind, OpName, ParseOptions, PhysReg, RegClass,
    Release, StackObject, op, parse,
};

use crate::{read, subtarget, tests};

tests! {
    older_operand_lists_become_todays, a_release_refuses_what_it_lacks, options_override_the_ir, a_built_function_reads_back,
    sizes_beyond_the_limits_are_refused, what_llc_cannot_reread_is_accepted, malformed_operand_lists_fail_the_shape_check,
    odd_memory_operands_print_readably, rare_spellings_mean_what_they_do_to_llc,
}

/// The file reads the same after printing, and however an editor has saved it.
pub(crate) fn accepted(text: &str) {
    let module = read(text);
    assert!(!module.functions.is_empty());
    module
        .functions
        .iter()
        .for_each(|function| function.check_shape().unwrap());
    let printed = module.to_string();
    assert_eq!(read(&printed).to_string(), printed);
    let variants = [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.replace('\n', "  \n"),
        format!("# größer\n\n{text}\n# the end"),
        text.trim_end()
            .trim_end_matches("...")
            .trim_end()
            .to_owned(),
    ];
    for variant in variants {
        assert_eq!(read(&variant).functions, module.functions, "{variant}");
    }
}

/// The first line of the file gives the error.
pub(crate) fn refused(text: &str) {
    let expected = text
        .lines()
        .next()
        .unwrap()
        .strip_prefix("# error: ")
        .unwrap();
    assert_eq!(
        parse(text, &ParseOptions::default())
            .unwrap_err()
            .to_string(),
        expected
    );
}

fn body(cpu: &str, release: Option<u32>, lines: &str) -> Function {
    let mut options = ParseOptions::default();
    options.cpu = Some(cpu.to_owned());
    options.release = release.and_then(Release::new);
    parse(
        &format!("name: f\nbody: |\n  bb.0:\n    {lines}\n"),
        &options,
    )
    .unwrap()
    .functions
    .remove(0)
}

fn older_operand_lists_become_todays() {
    let load = "$vgpr0 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 8, 1";
    let compare =
        |suffix| format!("$sgpr0 = V_CMP_EQ_U16_{suffix}_e64 $vgpr0, $vgpr1, implicit $exec");
    let fma = "$vgpr0 = V_FMA_F16_gfx9_e64 0, $vgpr0, 1, $vgpr1, 0, $vgpr2, 1, 2";
    for (cpu, release, old, new) in [
        ("gfx900", 15, format!("{load}, 0, 1, implicit $exec"), format!("{load}, 1, implicit $exec")),
        ("gfx1100", 17, compare("t16"), compare("fake16")),
        ("gfx900", 15, format!("{fma}, implicit $mode, implicit $exec"), format!("{fma}, 0, implicit $mode, implicit $exec")),
        (
            "gfx900",
            19,
            "$vgpr0 = V_SET_INACTIVE_B32 $vgpr0, 7, implicit-def $scc, implicit $exec".to_owned(),
            "$vgpr0 = V_SET_INACTIVE_B32 0, $vgpr0, 0, 7, undef $exec, implicit-def $scc, implicit $exec".to_owned(),
        ),
    ] {
        let expected = body(cpu, Some(22), &new);
        expected.check_shape().unwrap();
        assert_eq!(body(cpu, Some(release), &old), expected);
        assert_eq!(body(cpu, None, &old), expected);
        assert_ne!(body(cpu, Some(22), &old), expected);
        assert!(expected.print(Release::new(release).unwrap()).contains(&old), "{old}");
    }
}

fn a_release_refuses_what_it_lacks() {
    for (cpu, line, first) in [
        ("gfx1200", "S_ENDPGM 0", 18),
        (
            "gfx90a",
            "%0:av_32 = AV_MOV_B32_IMM_PSEUDO 1, implicit $exec",
            21,
        ),
        ("gfx900", "%0:vreg_288 = IMPLICIT_DEF", 16),
        (
            "gfx900",
            "$vgpr0 = V_FMA_F16_gfx9_e64 0, $vgpr0, 0, $vgpr1, 0, $vgpr2, 0, 0, 1, implicit $mode, implicit $exec",
            16,
        ),
    ] {
        let function = body(cpu, None, line);
        for release in Release::all() {
            assert_eq!(
                function.check_writable(release).is_ok(),
                release.major() >= first,
                "{line} for {release}"
            );
        }
    }
}

fn options_override_the_ir() {
    let text = "--- |\n  define amdgpu_ps void @f() \"target-cpu\"=\"gfx1030\" { ret void }\n...\n---\nname: f\n";
    let with = |options: ParseOptions| parse(text, &options).unwrap();
    let (gfx900, wave64) = (
        Some("gfx900".to_owned()),
        Some("+wavefrontsize64".to_owned()),
    );
    let mut options = ParseOptions::default();
    (options.default_cpu, options.attrs) = (gfx900.clone(), wave64);
    let module = with(options);
    assert_eq!(
        module.functions[0].subtarget.to_string(),
        "gfx1030 +wavefrontsize64"
    );
    assert_eq!(module.functions[0].calling_conv, CallingConv::Ps);
    let mut options = ParseOptions::default();
    options.cpu = gfx900;
    let module = with(options);
    assert_eq!(
        read(&module.to_string()).functions[0].subtarget.cpu(),
        "gfx900"
    );
}

fn a_built_function_reads_back() {
    let gfx1100 = subtarget("gfx1100");
    let mut function = Function::new("it's \"f\"", gfx1100);
    function.calling_conv = CallingConv::Gfx;
    function
        .attributes
        .insert("amdgpu-num-vgpr".to_owned(), "32".to_owned());
    function.frame.objects.insert(
        FrameIndex::Stack(2),
        StackObject::new(ObjectKind::SpillSlot, 4, 4),
    );
    let (block, sum) = (function.add_block(), function.add_vreg(RegClass::VGPR_32));
    let add = Instr::build(op::V_ADD_CO_U32_e64, &gfx1100)
        .set(OpName::Src0, FrameIndex::Stack(2))
        .set(OpName::Clamp, 1);
    let add = add
        .def(sum)
        .def(PhysReg::VCC_LO)
        .arg(PhysReg::vgpr(1))
        .finish();
    assert_eq!(
        add.to_string(),
        "%0, $vcc_lo = V_ADD_CO_U32_e64 %stack.2, $vgpr1, 1, implicit $exec"
    );
    let select = Instr::build(op::V_CNDMASK_B32_e32, &gfx1100)
        .def(PhysReg::vgpr(0))
        .imm(0)
        .arg(sum)
        .finish();
    function[block].instrs = vec![add, select];
    assert_eq!(read(&function.to_string()).functions, [function]);
}

fn sizes_beyond_the_limits_are_refused() {
    let one = |line: &str| format!("---\nname: f\nbody: |\n  bb.0:\n    {line}\n");
    let sparse = one("%1000000:vgpr_32 = IMPLICIT_DEF");
    for (text, words) in [
        (
            one(&format!("S_NOP 0{}", ", implicit $m0".repeat(10_000))),
            "10000 operands at most",
        ),
        (one("%1048576:vgpr_32 = IMPLICIT_DEF"), "below 2^20"),
        (
            sparse.clone() + &sparse.replace("name: f", "name: g"),
            "renumber them",
        ),
        (
            format!("name: f\nx: {}{}", "[".repeat(100), "]".repeat(100)),
            "nested too deeply",
        ),
        (
            "name: f\nstack: [ { id: 0, size: 9000000000000 } ]".to_owned(),
            "below 2^40",
        ),
    ] {
        let error = parse(&text, &ParseOptions::default()).unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

fn what_llc_cannot_reread_is_accepted() {
    let line = "$sgpr0 = S_ADD_U32 $sgpr0, target-flags(<unknown target flag>) <mcsymbol >, implicit-def $scc, post-instr-symbol <mcsymbol >";
    let function = body("gfx900", None, line);
    assert_eq!(function.blocks[0].instrs[0].to_string(), line);
    assert!(function.check_writable(Release::LATEST).is_err());
    let unknown = body("gfx900", None, "$vgpr0 = V_NOT_YET_INVENTED 1, $vgpr1");
    assert!(!unknown.blocks[0].instrs[0].opcode.is_known() && unknown.check_shape().is_ok());
    let select = |vcc| {
        body(
            "gfx1100",
            None,
            &format!("$vgpr0 = V_CNDMASK_B32_e32 0, $vgpr1, implicit {vcc}, implicit $exec"),
        )
    };
    assert_eq!(select("$vcc"), select("$vcc_lo"));
}

fn malformed_operand_lists_fail_the_shape_check() {
    for (line, words) in [
        (
            "$vgpr0 = V_MOV_B32_e32 implicit $exec",
            "expected 2 explicit operands, found 1",
        ),
        (
            "V_MOV_B32_e32 $vgpr0, 1, implicit $exec",
            "operand 0 must be a register def",
        ),
        (
            "$vgpr0 = V_SQRT_F32_e64 $vgpr1, 0, 0, 0",
            "operand 1 must be an immediate",
        ),
        ("%0:vgpr_32 = COPY undef %0.sub1", "outside its register"),
        (
            "%0:vreg_64 = REG_SEQUENCE undef %1:vgpr_32, %subreg.sub2",
            "lies outside",
        ),
        ("%0:vgpr_32 = PHI %0", "pairs of a register and a block"),
        ("$vgpr0 = COPY 1", "a register as the source"),
    ] {
        let error = body("gfx900", None, line).check_shape().unwrap_err();
        assert!(error.message.contains(words), "{error}");
    }
}

fn odd_memory_operands_print_readably() {
    for memory in [
        "(load (s32), !a >",
        "(load (s32), !a<b, c>)",
        r#"(load (s32) from custom "a, !b")"#,
    ] {
        let line =
            format!("$vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec :: {memory}");
        let printed = body("gfx900", None, &line).to_string();
        assert_eq!(read(&printed).functions[0].to_string(), printed);
    }
}

fn rare_spellings_mean_what_they_do_to_llc() {
    let function = &read(include_str!("../accepted/spellings.mir")).functions[0];
    assert_eq!(function.subtarget.cpu(), "gfx1100");
    assert_eq!(function.calling_conv, CallingConv::Kernel);
    assert!(function.tracks_reg_liveness && function.callee_saved_registers.is_none());
    let objects = function.frame.objects.values();
    let objects: Vec<_> = objects.map(|object| (object.size, object.offset)).collect();
    assert_eq!(objects, [(4, -16), (8, 0)]);
    assert_eq!(
        function.blocks[0].instrs[1].to_string(),
        "S_CBRANCH_SCC1 %bb.1, implicit undef $scc"
    );
}
