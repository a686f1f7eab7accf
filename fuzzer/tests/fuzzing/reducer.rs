use std::convert::Infallible;
use std::fmt::Write;

use laneproof_driver::check::Config;
use laneproof_engine::Stats;
use laneproof_fuzzer::generate::{CASE_BYTES, Scope};
use laneproof_fuzzer::reduce::reduce;
use laneproof_mir::{Function, OpFlags, ParseOptions, Release, parse};
use laneproof_verifier::faults;
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A loop in which llc 22 folds `x | -1` to `x`, with this many harmless instructions on each side.
pub(crate) fn padded_bug(padding: usize) -> (Function, Config) {
    let mut text =
        "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0, $sgpr4\n"
            .to_owned();
    text += "    %v0:vgpr_32 = COPY $vgpr0\n    %n:sreg_32 = COPY $sgpr4\n    %ones:vgpr_32 = V_MOV_B32_e32 -1, implicit $exec\n";
    text += "  bb.1:\n    %i:sreg_32 = PHI %n, %bb.0, %j, %bb.1\n";
    for index in 0..=2 * padding {
        let step = if index == padding {
            "V_OR_B32_e32 %ones"
        } else {
            "V_ADD_U32_e32 %i"
        };
        writeln!(
            text,
            "    %v{}:vgpr_32 = {step}, %v{index}, implicit $exec",
            index + 1
        )
        .unwrap();
    }
    text += "    %j:sreg_32 = S_LSHR_B32 %i, 8, implicit-def $scc\n    S_CBRANCH_SCC1 %bb.1, implicit $scc\n";
    writeln!(
        text,
        "  bb.2:\n    S_ENDPGM 0, implicit %v{}",
        2 * padding + 1
    )
    .unwrap();

    for_folding(&text)
}

fn for_folding(text: &str) -> (Function, Config) {
    let (config, _) = Config::from_llc_args(&[
        "-mtriple=amdgcn-amd-amdhsa",
        "-mcpu=gfx900",
        "-run-pass=si-fold-operands",
    ]);
    let mut options = ParseOptions::default();
    options.triple = config.triple.clone();
    options.cpu = config.cpu.clone();
    (parse(text, &options).unwrap().functions.remove(0), config)
}

#[test]
fn a_miscompile_in_a_long_loop_shrinks_to_a_few_instructions() {
    let llc = super::llc();
    let (function, config) = padded_bug(300);
    let trial = llc
        .try_one(function, &config, &mut Stats::default())
        .unwrap();
    let reduced = llc.reduce(&[trial], &config).unwrap().remove(0);
    assert_eq!(reduced.verdict(), "refuted");
    assert!(
        reduced.input.function().unwrap().blocks.len() == 1
            && reduced.input.instruction_count() <= 5,
        "{}",
        reduced.input
    );
}

#[test]
fn an_inner_loop_that_only_varies_a_value_goes() {
    let llc = super::llc();
    let (function, config) = for_folding(include_str!("nested-loops.mir"));
    let trial = llc
        .try_one(function, &config, &mut Stats::default())
        .unwrap();
    let reduced = llc.reduce(&[trial], &config).unwrap().remove(0);
    assert_eq!(reduced.verdict(), "refuted");
    assert_eq!(
        reduced.input.function().unwrap().blocks.len(),
        3,
        "{}",
        reduced.input
    );
}

#[test]
fn generated_functions_shrink_to_the_instruction_that_is_asked_for() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    let cases = std::iter::repeat_with(|| {
        let mut bytes = [0; CASE_BYTES];
        random.fill_bytes(&mut bytes);
        Scope::default().case(&bytes).unwrap().1
    });
    let computes =
        |function: &Function| function.instrs().any(|(_, instr)| instr.is(OpFlags::VOP3));
    let functions: Vec<_> = cases.filter(computes).take(20).collect();
    let reduced = reduce(functions, |round| {
        let answers = round.iter().map(|(_, function)| {
            computes(function) && faults(function, Release::LATEST).is_empty()
        });
        Ok::<_, Infallible>(answers.collect())
    });
    for function in reduced.unwrap() {
        assert!(
            computes(&function) && function.instrs().count() <= 8,
            "{function}"
        );
    }
}
