//! Snapshots against what llc itself writes. `ci/test` installs each llc that is named here.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use laneproof_mir::{Function, Module, Stage};

use super::{Listed, Pipeline, Snapshots, Step, capture, steps};
use crate::llc::{Config, Llc};
use crate::reading::Printed;

const CALLS: &str = include_str!("../../../tests/programs/calls.ll");
const SPILLS: &str = include_str!("../../../tests/programs/spills.ll");

fn config(flags: &str) -> Config {
    let flags: Vec<_> = ["-mtriple=amdgcn-amd-amdhsa"]
        .into_iter()
        .chain(flags.split(' '))
        .collect();
    Config::from_llc_args(&flags).0
}

/// For each function, every step with the function after it.
fn snapshots(llc: &Llc, config: &Config, ir: &str) -> Vec<Vec<(Step, Arc<Function>)>> {
    let pipeline = Pipeline {
        llc,
        input: ir.as_bytes(),
        is_mir: false,
    };
    let (capture, breakdown) = capture(
        &pipeline,
        config,
        Listed::Around(&|pass| !pass.is_analysis()),
        &[],
    )
    .unwrap();
    assert!(breakdown.is_none(), "{breakdown:?}");
    let capture = capture.unwrap();
    let functions = capture.functions.iter().map(|function| {
        let header = capture.ending.header(&function.name).unwrap();
        let mut snapshots = Snapshots::new(&capture, header, None, &[]);
        let with_output = |step: Step| {
            let [_, after] = snapshots
                .sides(&step)
                .unwrap_or_else(|failure| panic!("{step:?}: {failure}"));
            (step, after)
        };
        steps(function, &[]).into_iter().map(with_output).collect()
    });
    functions.collect()
}

fn compile(llc: &Llc, config: &Config, options: &[&str], input: &str) -> String {
    let mut command = Command::new(llc.name());
    command
        .args(config.target_args())
        .args(options)
        .args(["-o", "-"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?} fails");
    String::from_utf8(output.stdout).unwrap()
}

/// The labels and instructions, with each label named by the order of first mentions.
fn code(assembly: &str) -> Vec<String> {
    let lines = assembly.lines().filter_map(|line| line.split(';').next());
    let lines = lines.take_while(|line| !line.contains(".amdgpu_metadata"));
    let is_code = |line: &&str| {
        line.starts_with(".LBB")
            || line
                .strip_prefix('\t')
                .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
    };
    let mut labels = Vec::new();
    let mut rename = |line: &str| match line.trim().trim_end_matches(':').split_once(".LBB") {
        Some((start, label)) => {
            labels.push(label.to_owned());
            format!(
                "{start}label {:?}",
                labels.iter().position(|known| known == label)
            )
        }
        None => line.trim().to_owned(),
    };
    lines.filter(is_code).map(&mut rename).collect()
}

fn last_snapshot_is_what_ships(llc: &str, flags: &str) {
    let (llc, config) = (Llc::open(llc).unwrap(), config(flags));
    let mut last = Vec::new();
    for mut steps in snapshots(&llc, &config, CALLS) {
        let (step, function) = steps.pop().unwrap();
        assert_eq!(step.to, Stage::Final);
        last.push(Function::clone(&function));
    }
    assert_eq!(last.len(), 3);
    let mir = Module::new(last).print(llc.release());
    let ours = code(&compile(
        &llc,
        &config,
        &["-x=mir", "-start-after=stack-frame-layout"],
        &mir,
    ));
    assert!(ours.len() > 100);
    assert_eq!(ours, code(&compile(&llc, &config, &[], CALLS)));
}

#[test]
fn the_last_snapshot_assembles_to_what_a_plain_run_emits() {
    for flags in [
        "-mcpu=gfx90a -O3",
        "-mcpu=gfx1100 -O0",
        "-mcpu=gfx942 -O3 -global-isel",
    ] {
        last_snapshot_is_what_ships("llc-22", flags);
    }
    last_snapshot_is_what_ships("llc-19", "-mcpu=gfx1030 -O0 -global-isel");
    last_snapshot_is_what_ships("llc-16", "-mcpu=gfx900 -O3");
}

/// What the verifier reads of a header.
fn claims(function: &Function) -> String {
    let (info, frame) = (&function.info, &function.frame);
    let objects = frame.objects.iter();
    let objects = objects.map(|(index, object)| {
        (
            index,
            object.kind,
            object.size,
            object.alignment,
            object.offset,
        )
    });
    let whole_wave = (0..function.vregs.len())
        .filter(|&index| function.vregs[index].wwm && is_used(function, index));
    let mut reserved = info.wwm_reserved_regs.clone();
    reserved.sort();
    format!(
        "{:#?}",
        (
            (
                info.scratch_rsrc_reg,
                info.stack_ptr_offset_reg,
                info.frame_offset_reg
            ),
            (reserved, &info.spill_phys_vgprs, whole_wave.count()),
            (
                objects.collect::<Vec<_>>(),
                frame.stack_size,
                info.scavenge_fi
            ),
            (&info.arguments, info.mode, info.is_entry_function),
        )
    )
}

fn is_used(function: &Function, index: usize) -> bool {
    let mut operands = function.instrs().flat_map(|(_, instr)| instr.regs());
    operands.any(|operand| operand.reg.virt().is_some_and(|reg| reg.index() == index))
}

/// Without calls, a compilation that stops early is the same up to there.
#[test]
fn a_header_is_the_one_that_llc_writes_when_it_stops_there() {
    let llc = Llc::open("llc-22").unwrap();
    for flags in [
        "-mcpu=gfx900 -O3",
        "-mcpu=gfx900 -O0 -mtriple=amdgcn--amdpal",
        "-mcpu=gfx1100 -O2",
    ] {
        let config = config(flags);
        let mut compared = 0;
        for (step, ours) in snapshots(&llc, &config, SPILLS).into_iter().flatten() {
            // At -O0, llc does not stop between `twoaddressinstruction` and `si-wqm`.
            if (step.from == step.to || step.from == Stage::Ssa)
                && !step.is_changed_by("si-pre-allocate-wwm-regs")
            {
                continue;
            }
            let last = step.members.last().unwrap();
            let stop = format!("-stop-after={},{}", last.pass, last.instance);
            let printed = Printed::read(
                &compile(&llc, &config, &[&stop], SPILLS),
                &config,
                llc.release(),
            );
            let theirs = printed.get(&ours.name).unwrap();
            assert_eq!(
                claims(&ours),
                claims(theirs),
                "{} with {flags} {stop}",
                ours.name
            );
            let opcodes = |function: &Function| {
                function
                    .instrs()
                    .map(|(_, instr)| instr.opcode)
                    .collect::<Vec<_>>()
            };
            assert_eq!(opcodes(&ours), opcodes(theirs));
            compared += 1;
        }
        assert!(compared >= 16, "{compared}");
    }
}

#[test]
fn each_allocator_leads_through_the_stages_in_order() {
    for (llc, flags, rounds) in [
        ("llc-22", "-O2", 3),
        (
            "llc-22",
            "-O2 -sgpr-regalloc=fast -wwm-regalloc=fast -vgpr-regalloc=basic",
            3,
        ),
        ("llc-19", "-O2", 2),
        ("llc-19", "-O0", 2),
    ] {
        let config = config(&format!("-mcpu=gfx900 {flags}"));
        let steps = snapshots(&Llc::open(llc).unwrap(), &config, SPILLS).swap_remove(0);
        let allocators = ["greedy", "regallocbasic", "regallocfast"];
        let allocations = steps
            .iter()
            .filter(|(step, _)| allocators.contains(&step.members[0].pass.name()));
        let reached: Vec<_> = allocations.map(|(step, _)| step.to).collect();
        let mut expected = vec![
            Stage::SgprsAllocated,
            Stage::WholeWaveAllocated,
            Stage::VgprsAllocated,
        ];
        expected.retain(|&stage| rounds == 3 || stage != Stage::WholeWaveAllocated);
        assert_eq!(reached, expected, "{llc} {flags}");
        assert!(steps.is_sorted_by_key(|(step, _)| step.to));
    }
}
