use std::collections::BTreeSet;
use std::time::Duration;

use laneproof_driver::check::{Compiler, Input};
use laneproof_fuzzer::generate::Scope;
use laneproof_fuzzer::mutants::{Base, Damage, HEADER_FIELDS, Source, Tally, Test};
use laneproof_mir::Function;
use laneproof_verifier::{Verdict, verify};
use rand::Rng;
use rand::seq::IndexedRandom;

const TEST: Test = Test {
    seed: 1,
    timeout: Duration::from_millis(500),
    tampered: 50,
};

fn run(source: Source, compiler: &Compiler, batches: u64) -> Tally {
    let mut tally = Tally::default();
    for number in 0..batches {
        tally.merge(TEST.batch(source, compiler, number).unwrap());
    }
    if let Some((damage, escape)) = tally.escapes.first() {
        panic!("a fault of kind {damage} is accepted:\n{escape}");
    }
    tally
}

fn engine_pairs(count: u64) -> impl Iterator<Item = Base> {
    (0..count).flat_map(|number| {
        let random = &mut TEST.random(Source::Engine, number);
        Base::generated(&Compiler::Engine, &Scope::default(), random).unwrap()
    })
}

#[test]
fn no_harmful_mutant_of_the_engine_is_accepted() {
    let tally = run(Source::Engine, &Compiler::Engine, 100);
    let all = tally.sum(|_, _| true);
    assert!(all.differing >= 300 && all.by_rule >= 5, "{tally}");
    assert!(all.certificates >= 400, "{tally}");
}

#[test]
fn no_harmful_mutant_of_llc_is_accepted() {
    let tally = run(Source::Llc, &super::llc().compiler, 4);
    assert!(tally.sum(|_, _| true).harmful() >= 150, "{tally}");
}

#[test]
fn no_harmful_mutant_of_an_allocation_is_accepted() {
    let tally = run(Source::Allocation, &super::llc().compiler, 3);
    let [proved, unproved] = tally.bases[&Source::Allocation];
    assert!(proved >= 30 && unproved <= 5, "{tally}");
    for kind in [
        Damage::Exec,
        Damage::Target,
        Damage::Access,
        Damage::Ordering,
    ] {
        assert!(
            tally.sum(|_, damage| damage == kind).harmful() >= 8,
            "{tally}"
        );
    }
}

#[test]
fn every_field_of_the_header_and_of_an_object_is_changed() {
    let (mut random, mut changed) = (TEST.random(Source::Given, 0), BTreeSet::new());
    for base in engine_pairs(200) {
        for damage in [Damage::Header, Damage::Object].repeat(10) {
            changed.extend(
                damage
                    .plant(&base, &mut random)
                    .and_then(|mutant| mutant.field),
            );
        }
    }
    let of_objects = ["size", "offset", "alignment", "stack-id", "type", "stack"];
    assert_eq!(
        changed,
        HEADER_FIELDS.into_iter().chain(of_objects).collect()
    );
}

fn verdict(pair: &Base, output: &Function) -> Verdict {
    let mut options = pair.options.clone();
    options.timeout = TEST.timeout;
    verify(&pair.before, output, &options).verdict
}

fn is_proved(pair: &Base, output: &Function) -> bool {
    matches!(
        verdict(pair, output),
        Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous
    )
}

/// The pair's output and some mutants of it, as far as they are proved, each with its kind of fault.
fn proved_outputs(pair: &Base, random: &mut impl Rng) -> Vec<(Option<Damage>, Function)> {
    let flag = *[Damage::Kill, Damage::Dead, Damage::Undef]
        .choose(random)
        .unwrap();
    let any = *Damage::ALL.choose(random).unwrap();
    let kinds = [Damage::Header, Damage::Object, flag, any].into_iter();
    let mutants = kinds.filter_map(|kind| Some((Some(kind), kind.plant(pair, random)?.function)));
    let outputs = mutants.chain([(None, pair.after.clone())]);
    outputs
        .filter(|(_, output)| is_proved(pair, output))
        .collect()
}

/// B is the output of some passes for A, and C the output of later passes for B. Either may have a fault that is proved.
#[test]
fn where_a_to_b_and_b_to_c_are_proved_a_to_c_is_not_refuted() {
    let mut random = TEST.random(Source::Given, 1);
    let llc = super::llc().compiler;
    let of_llc = (0..3).flat_map(|number| {
        Base::generated(
            &llc,
            &Scope::default(),
            &mut TEST.random(Source::Llc, number),
        )
        .unwrap()
    });
    let mut triples = Vec::new();
    for first in engine_pairs(100).chain(of_llc) {
        for (in_b, b) in proved_outputs(&first, &mut random) {
            let Some([second, whole]) = first.continued(&b) else {
                continue;
            };
            for (in_c, c) in proved_outputs(&second, &mut random) {
                if let Verdict::Refuted(why) = verdict(&whole, &c) {
                    let (run, a) = (whole.config.run_line(), &first.before);
                    panic!("{why}, with faults {in_b:?} and {in_c:?}:\n{run}\n{a}{b}{c}");
                }
                triples.push(([in_b, in_c], first.stage != second.stage));
            }
        }
    }
    let with = |side: usize, kinds: &[Damage]| {
        let faults = triples.iter().filter_map(|(faults, _)| faults[side]);
        faults.filter(|fault| kinds.contains(fault)).count()
    };
    let flags = [Damage::Kill, Damage::Dead, Damage::Undef];
    let across_stages = triples.iter().filter(|(_, crosses)| *crosses).count();
    let counts = [
        (triples.len(), 500),
        (across_stages, 150),
        (with(0, &[Damage::Header]), 100),
        (with(1, &[Damage::Header]), 100),
        (with(0, &flags), 30),
        (with(1, &flags), 30),
    ];
    assert!(
        counts.iter().all(|(count, least)| count >= least),
        "{counts:?}"
    );
}

#[test]
fn no_harmful_mutant_of_any_pass_is_accepted() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs/features.ll");
    let input = Input::read(std::path::Path::new(path)).unwrap();
    let (mut random, mut tally) = (TEST.random(Source::Pipeline, 0), Tally::default());
    let bases = Base::compiled(&super::llc().compiler, &input, "gfx942").unwrap();
    for base in bases.iter().step_by(4) {
        tally.merge(TEST.damage(Source::Pipeline, base, &mut random));
    }
    if let Some((damage, escape)) = tally.escapes.first() {
        panic!("a fault of kind {damage} is accepted:\n{escape}");
    }
    assert!(tally.sum(|_, _| true).harmful() >= 150, "{tally}");
}
