use std::convert::Infallible;
use std::io::Write;
use std::process::{Command, Stdio};

use laneproof_fuzzer::ir::generate::{PROGRAM_BYTES, Scope, Setup};
use laneproof_fuzzer::ir::reduce::reduce;
use laneproof_fuzzer::ir::{Module, doubts, mutate};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn random_bytes(seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    std::iter::repeat_with(move || {
        let mut bytes = vec![0; PROGRAM_BYTES];
        random.fill_bytes(&mut bytes);
        bytes
    })
}

pub(crate) fn programs(scope: &Scope, seed: u64, count: usize) -> Vec<(Setup, Module)> {
    let cases = random_bytes(seed).map(|bytes| scope.case(&bytes).unwrap());
    cases.take(count).collect()
}

/// What LLVM's parser and verifier have against a module.
fn complaint(module: &Module) -> Option<String> {
    let mut llc = Command::new(super::llc().compiler.name())
        .args([
            "-mtriple=amdgcn-amd-amdhsa",
            "-stop-before=pre-isel-intrinsic-lowering",
            "-o",
            "-",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    llc.stdin
        .take()
        .unwrap()
        .write_all(module.to_string().as_bytes())
        .unwrap();
    let done = llc.wait_with_output().unwrap();
    (!done.status.success()).then(|| String::from_utf8_lossy(&done.stderr).into_owned())
}

/// Finds the first module that is not valid by halving, so that one process is enough if all are.
fn assert_sound(modules: &[Module]) {
    for module in modules {
        assert_eq!(doubts(module), [], "{module}");
    }
    match (complaint(&Module::link(modules)), modules) {
        (None, _) => {}
        (Some(complaint), [module]) => panic!("{complaint}\n{module}"),
        (Some(complaint), _) => {
            modules
                .chunks(modules.len().div_ceil(2))
                .for_each(assert_sound);
            panic!("only when linked: {complaint}");
        }
    }
}

#[test]
fn generated_programs_are_valid_and_leave_no_doubt() {
    let mut scope = Scope::default();
    let mut cases = programs(&scope, 1, 3000);
    scope.is_portable = true;
    cases.extend(programs(&scope, 2, 500));
    // A fuzzer's inputs are often short.
    cases.extend(
        random_bytes(3)
            .take(200)
            .zip(0..)
            .map(|(bytes, len)| Scope::default().case(&bytes[..2 * len]).unwrap()),
    );
    let modules: Vec<_> = cases.into_iter().map(|(_, module)| module).collect();
    for module in &modules {
        assert_eq!(Module::parse(&module.to_string()).as_ref(), Ok(module));
    }
    assert_sound(&modules);
}

#[test]
fn mutants_are_valid_and_leave_no_doubt() {
    let cases = programs(&Scope::default(), 4, 500)
        .into_iter()
        .zip(random_bytes(5));
    let mutants: Vec<_> = cases
        .filter_map(|((setup, module), bytes)| mutate(&module, &setup, &bytes))
        .collect();
    assert!(mutants.len() > 400, "{}", mutants.len());
    assert_sound(&mutants);
}

#[test]
fn every_candidate_of_the_reducer_is_valid_and_leaves_no_doubt() {
    let mut candidates = Vec::new();
    for (_, module) in programs(&Scope::default(), 6, 60) {
        // What computes a stored value in the middle of the last function stands for the cause of a failure.
        let function = module.functions.last().unwrap();
        let stores = function.instrs().filter(|instr| instr.opcode() == "store");
        let stored: Vec<_> = stores
            .filter_map(|store| Some(store.operand(0)?.value))
            .collect();
        let is_stored = |name: &String| stored.contains(&name.as_str());
        let instrs: Vec<_> = function
            .instrs()
            .filter(|instr| instr.result.as_ref().is_some_and(is_stored))
            .collect();
        let wanted = instrs[instrs.len() / 2].opcode().to_owned();
        let has_it = |module: &Module| {
            module
                .functions
                .iter()
                .any(|function| function.instrs().any(|instr| instr.opcode() == wanted))
        };
        let reduced = reduce(module, |round| {
            candidates.extend_from_slice(round);
            Ok::<_, Infallible>(round.iter().map(has_it).collect())
        });
        let reduced = reduced.unwrap();
        assert!(
            has_it(&reduced) && reduced.instruction_count() <= 16,
            "{wanted}\n{reduced}"
        );
    }
    assert_sound(&candidates);
}

#[test]
fn each_kind_of_undefined_behaviour_is_doubted() {
    let cases = [
        ("%r = shl i32 %x, %x", "a shift by the width or more"),
        (
            "%r = udiv i32 1, %x",
            "a division by zero, or one that overflows",
        ),
        (
            "%d = or i32 %x, 1\n%r = sdiv i32 %x, %d",
            "a division by zero, or one that overflows",
        ),
        ("%r = add nsw i32 %x, 1", "poison"),
        (
            "%r = extractelement <2 x i32> zeroinitializer, i32 %x",
            "an index outside its vector",
        ),
        (
            "%p = getelementptr i8, ptr addrspace(1) %own, i32 %x\n%r = load i32, ptr addrspace(1) %p, align 1",
            "an access outside its object",
        ),
        (
            "%p = getelementptr i8, ptr addrspace(1) %own, i32 2\n%r = load i32, ptr addrspace(1) %p, align 4",
            "a misaligned access",
        ),
        (
            "%p = alloca i32, align 4, addrspace(5)\n%r = load i32, ptr addrspace(5) %p, align 4",
            "a read of uninitialized memory",
        ),
        ("store i32 %x, ptr addrspace(1) %shared, align 4", "a race"),
        (
            "%r = call i32 asm \"\", \"=s,0\"(i32 %x)",
            "a divergent value where a uniform one is required",
        ),
        (
            "br label %l\nl:\nbr i1 %c, label %l, label %e\ne:",
            "an endless loop",
        ),
        (
            "br i1 %c, label %t, label %e\nt:\ncall void @llvm.amdgcn.s.barrier()\nbr label %e\ne:",
            "a barrier that only some lanes reach",
        ),
    ];
    for (body, risk) in cases {
        let header = "define void @f(ptr addrspace(1) %own, ptr addrspace(1) inreg %shared, i32 %x, i1 %c) {";
        let found = doubts(&Module::parse(&format!("{header}\n{body}\nret void\n}}")).unwrap());
        assert_eq!(
            found.iter().map(|doubt| doubt.risk).collect::<Vec<_>>(),
            [risk],
            "{body}"
        );
    }
}

#[test]
fn text_that_is_cut_anywhere_gives_an_error_or_a_module() {
    let text = programs(&Scope::default(), 7, 1)[0].1.to_string();
    let errors = (0..text.len()).filter(|&len| {
        Module::parse(&format!("{}\n}}", &text[..len]))
            .map(|module| doubts(&module))
            .is_err()
    });
    assert!(errors.count() > 0);
    assert_eq!(
        Module::parse("\ndefine void @f() {\n  ret void\n")
            .unwrap_err()
            .line,
        2
    );
}
