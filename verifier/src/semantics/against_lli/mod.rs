//! Checks the semantics against an oracle that shares nothing with them.
//!
//! llc compiles small IR functions for AMDGPU and the interpreter runs the MIR. `lli` runs the same IR
//! on the host. Every lane must agree, NaN payloads aside. `$LLC` and `$LLI` name the programs.

mod cases;
mod placed;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::{Command, Stdio};

use laneproof_mir::{Function, Opcode, ParseOptions, Subtarget};

use self::cases::{Case, Place};
use super::decode::modelled;
use crate::program::{EventKind, Source, Step};
use crate::{Ending, RunOptions, WaveState};

/// The runs of each case on the host. Run `n` stands for lane `n % 64`.
const RUNS: usize = 128;
const UNIFORM_RUNS: usize = 48;

/// Before register allocation, with PHIs and the SI_IF family, and just before the code is emitted.
const EARLY: &str = "-stop-before=si-fold-operands";
const LATE: &str = "-stop-before=branch-relaxation";

fn tool(variable: &str, default: &str, args: &[&str], input: &str) -> String {
    let program = std::env::var(variable).unwrap_or_else(|_| default.to_owned());
    let child = Command::new(&program)
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = child.unwrap_or_else(|error| {
        panic!("cannot run {program}: {error}; run ci/setup llvm or set ${variable}")
    });
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{program} {args:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// For each case, the result of each run.
fn host_results(cases: &[Case]) -> Vec<Vec<u64>> {
    let mut module = format!(
        r#"@format = constant [6 x i8] c"%llx\0A\00"
declare i32 @printf(ptr, ...)
define void @each(ptr %function, ptr %table) {{
entry:
  br label %loop
loop:
  %run = phi i64 [0, %entry], [%next, %loop]
  %row = getelementptr [3 x i64], ptr %table, i64 %run
  %arguments = load [3 x i64], ptr %row
  %a = extractvalue [3 x i64] %arguments, 0
  %b = extractvalue [3 x i64] %arguments, 1
  %c = extractvalue [3 x i64] %arguments, 2
  %lane = and i64 %run, 63
  %result = call i64 %function(i64 %a, i64 %b, i64 %c, i64 %lane)
  call i32 (ptr, ...) @printf(ptr @format, i64 %result)
  %next = add i64 %run, 1
  %more = icmp ult i64 %next, {RUNS}
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"#
    );
    let mut main = "define i32 @main() {\n".to_owned();
    for (index, case) in cases.iter().enumerate() {
        let words: Vec<_> = (0..RUNS)
            .flat_map(|run| case.arguments(run))
            .map(|word| format!("i64 {}", word as i64))
            .collect();
        module += &format!(
            "@t{index} = constant [{} x i64] [{}]\n",
            words.len(),
            words.join(", ")
        );
        module += &case.definition(&format!("f{index}"), Place::Host);
        main += &format!("call void @each(ptr @f{index}, ptr @t{index})\n");
    }
    let printed = tool(
        "LLI",
        "lli-22",
        &[],
        &format!("{module}{main}ret i32 0\n}}\n"),
    );
    let results: Vec<u64> = printed
        .lines()
        .map(|line| u64::from_str_radix(line, 16).unwrap())
        .collect();
    assert_eq!(results.len(), cases.len() * RUNS);
    results.chunks(RUNS).map(<[u64]>::to_vec).collect()
}

/// Whether the function's result rests on nothing that the interpreter makes up.
fn is_modelled(function: &Function) -> bool {
    let program = super::decode(
        function,
        &|_| Source::Const { width: 32, bits: 0 },
        &Default::default(),
    )
    .unwrap();
    program
        .blocks
        .iter()
        .flat_map(|block| &block.steps)
        .all(|(_, step)| match step {
            Step::Compute(compute) => !compute.op.is_opaque(),
            Step::Event(event) => event.kind != EventKind::CrossLane,
            step => !matches!(step, Step::Load { .. } | Step::Transfer(_)),
        })
}

#[derive(Default)]
struct Tally {
    functions: usize,
    skipped: usize,
    lanes: usize,
    reached: BTreeSet<Opcode>,
    mismatches: Vec<String>,
}

impl Tally {
    fn compare_on(&mut self, cases: &[Case], expected: &[Vec<u64>], target: &[&str]) {
        let subtarget = Subtarget::new("", target[0].trim_start_matches("-mcpu="), "").unwrap();
        let suitable = || (0..cases.len()).filter(|&index| cases[index].suits(&subtarget));
        let variants = || {
            suitable().flat_map(|index| [Place::Lanes, Place::Uniform].map(|place| (index, place)))
        };
        let name = |index, place| format!("f{index}{place:?}");
        let module: String = variants()
            .map(|(index, place)| cases[index].definition(&name(index, place), place))
            .collect();
        let args = [
            &[
                "-mtriple=amdgcn-amd-amdpal",
                "-amdgpu-enable-vopd=0",
                "-amdgpu-enable-delay-alu=0",
                "-o",
                "-",
            ],
            target,
        ]
        .concat();
        let module = laneproof_mir::parse(
            &tool("LLC", "llc-22", &args, &module),
            &ParseOptions::default(),
        )
        .unwrap();
        for ((index, place), function) in variants().zip(&module.functions) {
            assert_eq!(function.name, name(index, place));
            if !is_modelled(function) {
                self.skipped += 1;
                continue;
            }
            self.functions += 1;
            if let Err(mismatch) = self.compare(&cases[index], &expected[index], function, place) {
                self.mismatches.push(format!(
                    "{} ({place:?}) with {target:?}: {mismatch}\n{function}",
                    cases[index].name
                ));
            }
        }
    }

    fn compare_placed(&mut self) {
        let (cases, functions): (Vec<_>, Vec<_>) = placed::all()
            .into_iter()
            .map(|placed| (placed.case, (placed.function, placed.place)))
            .unzip();
        for ((case, expected), (function, place)) in
            cases.iter().zip(host_results(&cases)).zip(functions)
        {
            self.functions += 1;
            if let Err(mismatch) = self.compare(case, &expected, &function, place) {
                self.mismatches
                    .push(format!("{}: {mismatch}\n{function}", case.name));
            }
        }
    }

    fn compare(
        &mut self,
        case: &Case,
        expected: &[u64],
        function: &Function,
        place: Place,
    ) -> Result<(), String> {
        let wave_size = function.subtarget.wave_size() as usize;
        for wave in 0..if place == Place::Uniform {
            UNIFORM_RUNS
        } else {
            RUNS / 64
        } {
            // Each active lane, with the host's run that it stands for.
            let runs: Vec<(usize, usize)> = match place {
                Place::Uniform if wave % 64 < wave_size => vec![(wave % 64, wave)],
                Place::Uniform => continue,
                _ => (0..wave_size)
                    .filter(|lane| wave == 0 || lane % 5 != 0)
                    .map(|lane| (lane, 64 * wave + lane))
                    .collect(),
            };
            let mut state = WaveState::new(4 * wave as u64);
            state.set_exec(runs.iter().map(|(lane, _)| 1 << lane).sum());
            for &(lane, run) in &runs {
                for (dword, index) in case
                    .arguments(run)
                    .into_iter()
                    .flat_map(|word| [word as u32, (word >> 32) as u32])
                    .zip(0..)
                {
                    match place {
                        Place::Uniform => state.set_register(&format!("$sgpr{}", 4 + index), dword),
                        _ => state.set_register_lane(&format!("$vgpr{index}"), lane as u8, dword),
                    }
                }
            }
            let result = crate::run(
                function,
                &state,
                RunOptions {
                    trace: wave < 2,
                    ..RunOptions::default()
                },
            )
            .map_err(|why| why.to_string())?;
            if result.ending != Ending::Finished {
                return Err(format!("{:?}", result.ending));
            }
            self.reached
                .extend(result.trace.iter().map(|step| function[step.at].opcode));
            let returned = &result
                .observations
                .last()
                .ok_or("it did not return")?
                .values;
            for (lane, run) in runs {
                let half = |name| {
                    returned.iter().find(|value| value.name == name)?.words[lane]
                        .value()
                        .map(u64::from)
                };
                let actual = half("$vgpr0")
                    .zip(half("$vgpr1"))
                    .map(|(low, high)| high << 32 | low);
                let same =
                    |actual| case.result.canonical(actual) == case.result.canonical(expected[run]);
                if !actual.is_some_and(same) {
                    return Err(format!(
                        "lane {lane} of {:x?} is {actual:x?}, not {:x}",
                        case.arguments(run),
                        expected[run]
                    ));
                }
                self.lanes += 1;
            }
        }
        Ok(())
    }

    /// Prints how much of the model was reached, and gives the share of its opcodes.
    fn report(&self) -> f64 {
        println!(
            "{} functions and {} lanes compared; {} functions skipped for an opcode without a model",
            self.functions, self.lanes, self.skipped
        );
        let (mut stems, mut operations) = (
            BTreeMap::<String, bool>::new(),
            BTreeMap::<String, (String, bool)>::new(),
        );
        for (opcode, (stem, operation)) in
            Opcode::all().filter_map(|opcode| Some((opcode, modelled(opcode)?)))
        {
            let reached = self.reached.contains(&opcode);
            *stems.entry(stem.clone()).or_default() |= reached;
            operations.entry(operation).or_insert((stem, false)).1 |= reached;
        }
        let share = |what, all: Vec<(String, bool)>| {
            let missed: Vec<&str> = all
                .iter()
                .filter(|(_, reached)| !reached)
                .map(|(stem, _)| stem.as_str())
                .collect();
            println!(
                "{} of {} {what} reached. Not reached: {}",
                all.len() - missed.len(),
                all.len(),
                missed.join(" ")
            );
            1.0 - missed.len() as f64 / all.len() as f64
        };
        share("operations", operations.into_values().collect());
        share("opcodes", stems.into_iter().collect())
    }
}

fn compare(cases: &[Case], targets: &[&[&str]]) -> Tally {
    let (expected, mut tally) = (host_results(cases), Tally::default());
    targets
        .iter()
        .for_each(|target| tally.compare_on(cases, &expected, target));
    tally
        .mismatches
        .iter()
        .for_each(|mismatch| println!("{mismatch}"));
    tally
}

#[test]
fn a_sample_agrees_with_lli() {
    let cases: Vec<Case> = cases::all().into_iter().step_by(7).collect();
    let tally = compare(
        &cases,
        &[&["-mcpu=gfx90a", EARLY], &["-mcpu=gfx1200", LATE]],
    );
    assert_eq!(tally.mismatches.len(), 0);
    assert!(
        tally.functions > 3 * cases.len(),
        "only {} functions ran",
        tally.functions
    );
}

#[test]
fn placed_instructions_agree_with_lli() {
    let mut tally = Tally::default();
    tally.compare_placed();
    assert_eq!(tally.mismatches, [""; 0]);
    assert!(tally.functions > 250, "only {} ran", tally.functions);
}

#[test]
#[ignore = "compiles every case for many subtargets"]
fn every_case_agrees_with_lli() {
    let targets: &[&[&str]] = &[
        &["-mcpu=gfx700", LATE],
        &["-mcpu=gfx803", LATE],
        &["-mcpu=gfx900", EARLY],
        &["-mcpu=gfx90a", LATE],
        &["-mcpu=gfx950", LATE],
        &["-mcpu=gfx1030", LATE, "-mattr=+wavefrontsize64"],
        &["-mcpu=gfx1100", LATE],
        &["-mcpu=gfx1200", EARLY],
        &["-mcpu=gfx1250", LATE],
    ];
    let mut tally = compare(&cases::all(), targets);
    println!("As llc selects them:");
    tally.report();
    tally.compare_placed();
    println!("With the instructions that are placed directly:");
    let share = tally.report();
    assert_eq!(tally.mismatches, [""; 0]);
    assert!(
        share >= 0.9,
        "the cases reach only {share:.2} of the modelled opcodes"
    );
}
