//! Comparisons with llc.

use laneproof_mir::{
    Bank, CallingConv, Function, Instr, Module, ParseOptions, PhysReg, RegFlags, RegOperand,
    Release, op, parse,
};

use crate::{llvm, read, subtarget, tests};

tests! { callee_saved_registers_are_those_that_llc_saves, reserved_registers_are_those_that_llc_keeps }

fn llc(arguments: &[&str], text: &str) -> String {
    let output = llvm(
        "LLC",
        "llc",
        &[&["-mtriple=amdgcn-amd-amdhsa", "-o", "-"], arguments].concat(),
        text,
    );
    assert!(
        output.status.success(),
        "{}\n{text}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// llc makes the same of the file and of its printed form, and reads each function taken out of its module.
pub(crate) fn reads_the_same(text: &str) {
    let normalize = |text: &str| llc(&["-x=mir", "-run-pass=none"], text);
    let mut options = ParseOptions::default();
    options.triple = Some("amdgcn-amd-amdhsa".to_owned());
    let module = parse(text, &options).unwrap();
    let (original, printed) = (normalize(text), normalize(&module.to_string()));
    assert_eq!(read(&printed).functions, read(&original).functions);
    let detached = read(&normalize(
        &Module::new(module.functions.clone()).to_string(),
    ));
    for (alone, function) in detached.functions.iter().zip(&module.functions) {
        assert_eq!(
            (&alone.name, alone.calling_conv, alone.subtarget.cpu()),
            (
                &function.name,
                function.calling_conv,
                function.subtarget.cpu()
            )
        );
        assert!(alone.frame.objects.keys().eq(function.frame.objects.keys()));
    }
}

fn callee_saved_registers_are_those_that_llc_saves() {
    let candidates = (4..32)
        .chain(34..100)
        .map(PhysReg::sgpr)
        .chain((0..64).flat_map(|index| [PhysReg::vgpr(index), PhysReg::agpr(index)]));
    for convention in [CallingConv::C, CallingConv::Gfx] {
        let functions = candidates.clone().enumerate().map(|(index, reg)| {
            let mut function = Function::new(format!("f{index}"), subtarget("gfx90a"));
            function.calling_conv = convention;
            function.info.stack_ptr_offset_reg = PhysReg::sgpr(32);
            function.info.frame_offset_reg = PhysReg::sgpr(33);
            function.info.scratch_rsrc_reg = PhysReg::tuple(Bank::Sgpr, 0, 4);
            let clobber = Instr::build(op::S_NOP, &function.subtarget)
                .implicit_def(RegOperand::new(reg).with(RegFlags::DEAD));
            let block = function.add_block();
            function[block].instrs = vec![clobber.finish(), Instr::new(op::SI_RETURN, Vec::new())];
            function
        });
        let text = Module::new(functions.collect()).to_string();
        let lowered = read(&llc(
            &["-x=mir", "-run-pass=si-lower-sgpr-spills,prologepilog"],
            &text,
        ));
        assert_eq!(lowered.functions.len(), candidates.clone().count());
        for (function, reg) in lowered.functions.iter().zip(candidates.clone()) {
            assert_eq!(
                function.callee_saved(Release::LATEST).covers(reg),
                function.blocks[0].instrs.len() > 2,
                "{reg} in {convention:?}"
            );
        }
    }
}

/// llc deletes an unused def unless its register is reserved or beyond the budget.
fn reserved_registers_are_those_that_llc_keeps() {
    let attributes: [&[(&str, &str)]; 6] = [
        &[],
        &[("amdgpu-num-vgpr", "40"), ("amdgpu-num-sgpr", "48")],
        &[
            ("amdgpu-num-vgpr", "24"),
            ("amdgpu-num-sgpr", "32"),
            ("amdgpu-waves-per-eu", "4,4"),
        ],
        &[("amdgpu-flat-work-group-size", "1,256")],
        &[("amdgpu-waves-per-eu", "8"), ("stackrealign", "")],
        &[
            ("amdgpu-flat-work-group-size", "1,64"),
            ("amdgpu-waves-per-eu", "3,5"),
            ("amdgpu-agpr-alloc", "16"),
        ],
    ];
    let mut functions = Vec::new();
    for cpu in [
        "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030",
        "gfx1100", "gfx1200", "gfx1250",
    ] {
        for (attributes, convention) in attributes.iter().flat_map(|list| {
            [CallingConv::Kernel, CallingConv::Ps, CallingConv::C]
                .map(|convention| (list, convention))
        }) {
            let mut function = Function::new(format!("f{}", functions.len()), subtarget(cpu));
            function.calling_conv = convention;
            function.info.is_entry_function = convention.is_entry();
            function.attributes.extend(
                attributes
                    .iter()
                    .map(|&(key, value)| (key.to_owned(), value.to_owned())),
            );
            let (block, budget) = (function.add_block(), function.register_budget());
            let edges = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr]
                .into_iter()
                .flat_map(|bank| {
                    (budget.of(bank).saturating_sub(2)..=budget.of(bank))
                        .filter_map(move |index| PhysReg::new(bank, index, 1))
                });
            let defs = edges.chain([PhysReg::sgpr(34), PhysReg::M0]).map(|reg| {
                Instr::build(op::IMPLICIT_DEF, &subtarget(cpu))
                    .def(reg)
                    .finish()
            });
            function[block].instrs = defs
                .chain([Instr::build(op::S_ENDPGM, &subtarget(cpu)).finish()])
                .collect();
            functions.push(function);
        }
    }
    let module = Module::new(functions);
    let cleaned = read(&llc(
        &["-x=mir", "-run-pass=dead-mi-elimination"],
        &module.to_string(),
    ));
    assert_eq!(cleaned.functions.len(), 198);
    let defs = |function: &Function| -> Vec<_> {
        function
            .instrs()
            .filter_map(|(_, instr)| instr.operands[0].as_phys())
            .collect()
    };
    for (before, after) in module.functions.iter().zip(&cleaned.functions) {
        let mut expected = defs(before);
        expected
            .retain(|&reg| before.reserved().covers(reg) || !before.register_budget().allows(reg));
        assert_eq!(
            expected,
            defs(after),
            "{} {:?} {:?}",
            before.subtarget,
            before.calling_conv,
            before.attributes
        );
    }
}
