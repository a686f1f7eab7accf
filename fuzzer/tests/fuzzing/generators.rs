use std::cell::Cell;

use laneproof_engine::Stats;
use laneproof_fuzzer::campaign::targets;
use laneproof_fuzzer::generate::{CASE_BYTES, Family, SETUP_BYTES, Scope, mutate};
use laneproof_mir::{ParseOptions, Release, parse};
use laneproof_verifier::faults;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Checks a property on seeded inputs, and gives the number on which it said `true`.
fn count(cases: u32, property: impl Fn(&[u8]) -> Result<bool, targets::Reproducer>) -> u32 {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    };
    let hits = Cell::new(0);
    let result = TestRunner::new(config).run(&vec(any::<u8>(), CASE_BYTES / 2), |bytes| {
        let hit =
            property(&bytes).map_err(|reproducer| TestCaseError::fail(reproducer.to_string()))?;
        hits.set(hits.get() + u32::from(hit));
        Ok(())
    });
    if let Err(
        proptest::test_runner::TestError::Fail(reason, _)
        | proptest::test_runner::TestError::Abort(reason),
    ) = result
    {
        panic!("{reason}");
    }
    hits.get()
}

fn bytes(random: &mut ChaCha8Rng, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    random.fill_bytes(&mut bytes);
    bytes
}

#[test]
fn the_engine_is_proved_on_most_cases_and_refuted_on_none() {
    for family in [
        Family::Spill,
        Family::Fold,
        Family::Subreg,
        Family::Sequence,
    ] {
        let proved = count(40, |bytes| Ok(targets::engine(family, bytes)? == "proved"));
        assert!(proved >= 25, "{family}: {proved} of 40 proved");
    }
}

#[test]
fn the_prover_never_proves_what_the_interpreter_sees_differ() {
    let differences = count(200, targets::prover);
    assert!(
        differences >= 30,
        "only {differences} of 200 mutants differed"
    );
}

#[test]
fn no_allocation_is_refuted_intact_or_accepted_with_a_harmful_fault() {
    let harmful = count(100, targets::allocation);
    assert!(harmful >= 25, "only {harmful} of 100 mutants were harmful");
}

#[test]
fn printed_cases_parse() {
    let parsed = count(100, |bytes| {
        let (setup, function) = Scope::default().case(bytes).unwrap();
        targets::parser(format!("{}\n{function}", setup.config().run_line()).as_bytes())
    });
    assert_eq!(parsed, 100);
}

#[test]
fn cases_are_valid_for_every_release_and_any_number_of_bytes() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (mut scope, mut instrs) = (Scope::default(), 0);
    for round in 0..1500 {
        let release = Release::new([13, 16, 19, 22][round % 4]).unwrap();
        scope.llc = Some(release);
        let length = if round < 1000 {
            CASE_BYTES
        } else {
            round - 1000
        };
        let (setup, function) = scope.case(&bytes(&mut random, length)).unwrap();
        let context = || format!("{}\n{function}", setup.config().run_line());
        assert_eq!(
            function.check_shape().map_err(|error| error.message),
            Ok(()),
            "{}",
            context()
        );
        assert_eq!(faults(&function, release), [], "{}", context());
        assert_eq!(
            function
                .check_writable(release)
                .map_err(|why| why.to_string()),
            Ok(()),
            "{}",
            context()
        );
        instrs += if length == CASE_BYTES {
            function.instrs().count()
        } else {
            0
        };
    }
    assert!(instrs >= 20 * 1000, "{instrs} instructions in 1000 cases");
}

#[test]
fn the_machine_verifier_of_llc_accepts_the_cases() {
    let llc = super::llc();
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut scope = Scope::default();
    scope.llc = Some(llc.compiler.release());
    for _ in 0..16 {
        let setup = scope.setup(&bytes(&mut random, SETUP_BYTES)).unwrap();
        let functions = (0..40).map(|number| {
            let mut function = setup.function(&bytes(&mut random, CASE_BYTES));
            function.name = format!("f{number}");
            function
        });
        let module = laneproof_mir::Module::new(functions.collect());
        let mut config = setup.config().clone();
        config.passes.clear();
        let results = llc
            .compiler
            .compile(&module, &config, &mut Stats::default())
            .unwrap();
        for (function, result) in module.functions.iter().zip(results) {
            assert_eq!(result.err(), None, "{}\n{function}", config.run_line());
        }
    }
}

#[test]
fn mutants_vary_and_stay_readable() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let mut changed = 0;
    for _ in 0..200 {
        let (setup, seed) = Scope::default()
            .case(&bytes(&mut random, CASE_BYTES))
            .unwrap();
        let donor = setup.function(&bytes(&mut random, CASE_BYTES));
        let [first, second] =
            [(); 2].map(|()| mutate(&seed, &donor, Release::LATEST, &bytes(&mut random, 64)));
        if let Some(mutant) = first.filter(|first| Some(first) != second.as_ref()) {
            assert!(
                parse(&mutant.to_string(), &ParseOptions::default()).is_ok(),
                "{mutant}"
            );
            changed += 1;
        }
    }
    assert!(changed >= 100, "{changed} of 200");
}
