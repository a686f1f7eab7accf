use laneproof_driver::check::Config;
use laneproof_fuzzer::campaign::Blame;
use laneproof_fuzzer::ir::Module;
use laneproof_fuzzer::ir::generate::Scope;
use laneproof_fuzzer::launch::{Comparison, Snapshot};

fn config(flags: &str) -> Config {
    let flags: Vec<_> = ["-mtriple=amdgcn-amd-amdhsa"]
        .into_iter()
        .chain(flags.split(' '))
        .collect();
    Config::from_llc_args(&flags).0
}

/// A kernel that computes `%r` from the lane's `%x`.
fn kernel(body: &str, declarations: &str) -> Module {
    let text = format!(
        "define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
           %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
           %x = load i32, ptr addrspace(1) %src, align 4
           {body}
           store i32 %r, ptr addrspace(1) %dst, align 4
           ret void
         }}
         declare i32 @llvm.amdgcn.workitem.id.x()
         {declarations}"
    );
    Module::parse(&text).unwrap()
}

#[test]
fn generated_kernels_agree_with_lli_before_and_after_the_machine_passes() {
    let oracle = super::llc_with_lli();
    for (seed, flags) in ["-mcpu=gfx1100", "-mcpu=gfx942 -O0", "-mcpu=gfx900"]
        .into_iter()
        .enumerate()
    {
        let mut scope = Scope::default();
        (scope.fixed, scope.is_portable) = (config(flags), true);
        let programs = super::programs::programs(&scope, seed as u64, 24);
        // llc 22 passes these wrongly where scratch memory has a descriptor.
        let is_wrong = |module: &&Module| {
            ["inreg", "alloca i32, i32"]
                .iter()
                .any(|word| module.to_string().contains(word))
        };
        let modules: Vec<_> = programs
            .iter()
            .map(|(_, module)| module)
            .filter(|module| seed < 2 || !is_wrong(module))
            .collect();
        for snapshot in [Snapshot::Selected, Snapshot::Final] {
            let compared = oracle
                .bench()
                .unwrap()
                .compare(&modules, &scope.fixed, snapshot)
                .unwrap();
            for (module, comparison) in modules.iter().zip(&compared) {
                if let Comparison::Differs(difference) = comparison {
                    panic!("{flags} {snapshot:?}: {difference}\n{module}");
                }
            }
            let agreed = compared
                .iter()
                .filter(|comparison| matches!(comparison, Comparison::Agrees));
            assert!(agreed.count() >= 16, "{flags} {snapshot:?}: {compared:?}");
        }
    }
}

#[test]
fn a_difference_is_blamed_on_a_refuted_pass_or_on_instruction_selection() {
    let oracle = super::llc_with_lli();
    let saturating = kernel(
        "%r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 -1000)",
        "declare i32 @llvm.uadd.sat.i32(i32, i32)",
    );
    let in_sgpr = kernel(
        "%r = call i32 @g(i32 inreg 7)",
        "define hidden i32 @g(i32 inreg %a) {\nret i32 %a\n}",
    );
    let whole_wave = kernel(
        "%w = call i32 @llvm.amdgcn.strict.wwm.i32(i32 8)\n%c = call i32 @g(i32 inreg 7)\n%r = add i32 %c, %w",
        "declare i32 @llvm.amdgcn.strict.wwm.i32(i32)\ndefine hidden i32 @g(i32 inreg %a) {\nret i32 %a\n}",
    );
    for (module, flags, blame) in [
        (&saturating, "-mcpu=gfx803", Some(Blame::Refuted)),
        (&saturating, "-mcpu=gfx900", None),
        (&in_sgpr, "-mcpu=gfx900", Some(Blame::Selection)),
        (&in_sgpr, "-mcpu=gfx1100", None),
        (&whole_wave, "-mcpu=gfx900", Some(Blame::Unplaced)),
    ] {
        assert_eq!(
            oracle.launch(module, &config(flags)).unwrap(),
            Ok(blame),
            "{flags}\n{module}"
        );
    }
}

#[test]
fn a_program_whose_result_is_open_is_not_compared() {
    let oracle = super::llc_with_lli();
    for (body, declarations, reason) in [
        ("%r = shl i32 1, %x", "", "a shift by the width or more"),
        (
            "%r = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)",
            "declare i32 @llvm.amdgcn.readfirstlane.i32(i32)",
            "another lane's value",
        ),
        (
            "%n = or i32 %x, 2143289344\n%f = bitcast i32 %n to float\n%s = fadd float %f, 1.0\n%r = bitcast float %s to i32",
            "",
            "a NaN",
        ),
    ] {
        let why = oracle
            .launch(&kernel(body, declarations), &config("-mcpu=gfx900"))
            .unwrap()
            .unwrap_err();
        assert!(why.contains(reason), "{why}");
    }
}
