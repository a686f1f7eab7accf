//! Damaged files give an error or a module, and never a panic.

use laneproof_mir::{Cfg, ParseOptions, Release, parse};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{files, tests};

tests! { damaged_files_never_panic }

fn damage(text: &str, random: &mut ChaCha8Rng) -> String {
    let mut pieces: Vec<&str> = text
        .split_inclusive([' ', '\n', ',', '.', ':', '(', '_'])
        .collect();
    let strangers = [
        "é",
        "\"",
        "'",
        "(",
        ")",
        "{",
        "\n",
        "-",
        "%",
        "$noreg",
        "4294967295",
        "/*",
        "\t",
        "::",
        "\\",
    ];
    for _ in 0..random.random_range(1..4) {
        let (at, other) = (
            random.random_range(0..pieces.len()),
            random.random_range(0..pieces.len()),
        );
        match random.random_range(0..4) {
            0 => pieces[at] = "",
            1 => pieces[at] = pieces[other],
            2 => pieces.insert(at, pieces[other]),
            _ => pieces.insert(at, strangers[other % strangers.len()]),
        }
    }
    pieces.concat()
}

/// `DAMAGED_FILES` sets the number of tries for each file.
fn damaged_files_never_panic() {
    let tries = std::env::var("DAMAGED_FILES").map_or(500, |count| count.parse().unwrap());
    let (mut random, mut read, mut refused) = (ChaCha8Rng::seed_from_u64(1), 0, 0);
    for (_, original) in files("accepted") {
        for _ in 0..tries {
            let text = damage(&original, &mut random);
            match parse(&text, &ParseOptions::default()) {
                Err(error) => {
                    assert!(
                        error.line >= 1 && error.line as usize <= text.lines().count() + 1,
                        "{error}\n{text}"
                    );
                    refused += 1;
                }
                Ok(module) => {
                    parse(&module.to_string(), &ParseOptions::default())
                        .unwrap_or_else(|error| panic!("{error}\n{module}\n{text}"));
                    for function in &module.functions {
                        let _ = (
                            function.check_shape(),
                            function.check_writable(Release::OLDEST),
                            function.print(Release::OLDEST),
                        );
                        let _ = (
                            Cfg::new(function),
                            function.register_budget(),
                            function.reserved(),
                        );
                        function
                            .instrs()
                            .for_each(|(_, instr)| drop(instr.illegalities(function)));
                    }
                    read += 1;
                }
            }
        }
    }
    assert!(read > tries / 5 && refused > tries / 5, "{read} {refused}");
}
