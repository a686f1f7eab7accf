//! A HIP host program that launches the reproducer.

use std::fmt::Write;

use laneproof_fuzzer::ir::SLOT;
use laneproof_fuzzer::launch::Demonstration;

use super::{Bug, block};

const HEAD: &str = r#"#include <hip/hip_runtime.h>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) do { if ((call) != hipSuccess) { std::puts(#call " failed"); std::exit(2); } } while (0)
using Buffers = std::vector<std::vector<uint32_t>>;
"#;

const LAUNCH: &str = r#"
static Buffers launch(const char *path, Buffers buffers) {
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoad(&module, path));
  CHECK(hipModuleGetFunction(&function, module, kernel));
  std::vector<void *> device(buffers.size());
  for (size_t i = 0; i < buffers.size(); i++) {
    CHECK(hipMalloc(&device[i], 4 * buffers[i].size()));
    CHECK(hipMemcpy(device[i], buffers[i].data(), 4 * buffers[i].size(), hipMemcpyHostToDevice));
    std::memcpy(&arguments[pointers[i]], &device[i], 8);
  }
  size_t size = arguments.size();
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(), HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, items, 1, 1, 0, nullptr, nullptr, extra));
  CHECK(hipDeviceSynchronize());
  for (size_t i = 0; i < buffers.size(); i++) {
    CHECK(hipMemcpy(buffers[i].data(), device[i], 4 * buffers[i].size(), hipMemcpyDeviceToHost));
    CHECK(hipFree(device[i]));
  }
  CHECK(hipModuleUnload(module));
  return buffers;
}

int main() {
  Buffers input(pointers.size(), std::vector<uint32_t>(64 * 64));
  int wrong = 0;
"#;

/// Compares with the values that are known to be right.
const WITH_EXPECTED: &str = r#"  for (auto &column : inputs)
    for (size_t lane = 0; lane < column.lanes.size(); lane++)
      input[column.buffer][64 * lane + column.dword] = column.lanes[lane];
  Buffers output = launch("bug.hsaco", input);
  for (auto [lane, value] : expected) {
    uint32_t actual = output[wrong_buffer][64 * lane + wrong_dword];
    if (actual != value)
      std::printf("lane %u: expected %#010x, got %#010x\n", lane, value, actual), wrong = 1;
  }
  return wrong;
}"#;

/// Compares with another build, on many inputs.
const WITH_REFERENCE: &str = r#"  for (int round = 0; round < 1000 && !wrong; round++) {
    for (auto &buffer : input)
      for (auto &dword : buffer)
        dword = std::rand() % 4 ? std::rand() ^ std::rand() << 16 : std::rand() % 4;
    if ((wrong = launch("bug.hsaco", input) != launch("reference.hsaco", input)))
      std::printf("the two builds differ in round %d\n", round);
  }
  return wrong;
}"#;

/// A dword of a lane's part of a buffer.
pub(super) fn dword(buffer: &[u8], lane: usize, offset: usize) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| buffer[lane * SLOT as usize + offset + byte]))
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    format!(
        "{{{}}}",
        items.into_iter().map(show).collect::<Vec<_>>().join(", ")
    )
}

fn program(demonstration: &Demonstration) -> String {
    let inputs = demonstration.inputs();
    let (segment, pointers) = inputs.segment(|_| 0);
    let mut text = format!(
        "{HEAD}\nstatic const char *kernel = {:?};\n",
        &demonstration.kernel_name()[1..]
    );
    _ = writeln!(text, "static const unsigned items = {};", inputs.work_items);
    _ = writeln!(
        text,
        "static std::vector<uint8_t> arguments = {};",
        list(segment, |byte| byte.to_string())
    );
    _ = writeln!(
        text,
        "static const std::vector<size_t> pointers = {};",
        list(pointers, |offset| offset.to_string())
    );
    let Some(difference) = &demonstration.difference else {
        return text + LAUNCH + WITH_REFERENCE;
    };
    let buffers = inputs.buffers();
    text += "struct Column { int buffer, dword; std::vector<uint32_t> lanes; };\nstatic const std::vector<Column> inputs = {\n";
    for (buffer, offset) in demonstration.columns() {
        let lanes = list(0..inputs.work_items as usize, |lane| {
            format!("{:#x}", dword(&buffers[buffer], lane, offset))
        });
        _ = writeln!(text, "    {{{buffer}, {}, {lanes}}},", offset / 4);
    }
    // A kernel that faults has no wrong dword, and makes a call of HIP fail.
    let wrong = difference.first_wrong();
    let (buffer, offset, lanes) = wrong.map_or((0, 0, Vec::new()), |wrong| {
        (wrong.buffer, wrong.offset, wrong.lanes)
    });
    _ = writeln!(
        text,
        "}};\nstatic const int wrong_buffer = {buffer}, wrong_dword = {};",
        offset / 4
    );
    let expected = list(lanes, |(lane, expected, _)| {
        format!("{{{lane}, {expected:#x}}}")
    });
    text + &format!(
        "static const std::vector<std::pair<unsigned, uint32_t>> expected = {expected};\n"
    ) + LAUNCH
        + WITH_EXPECTED
}

/// The report's section on running the reproducer.
pub(super) fn section(bug: &Bug, demonstration: &Demonstration) -> String {
    let mut text = "\n## On a GPU\n\nThis host program was not run on a GPU. ".to_owned();
    let build = |command: String, name| {
        format!("{command} -o {name}.o && ld.lld -shared {name}.o -o {name}.hsaco\n")
    };
    let mut commands = build(bug.command(&["-filetype=obj", "bug.ll"]), "bug");
    if demonstration.difference.is_some() {
        text += "It makes the launch above, and should print the wrong lanes.";
    } else {
        text += "No launch on the simulator has shown the fault, so it compares two builds on random inputs. That may not show it either.";
        let level = if bug.config.flags.iter().any(|flag| flag == "-O0") {
            "-O2"
        } else {
            "-O0"
        };
        let target = bug
            .config
            .target_args()
            .into_iter()
            .filter(|word| word.starts_with("-m"));
        commands += &build(
            format!(
                "llc {} {level} -filetype=obj bug.ll",
                target.collect::<Vec<_>>().join(" ")
            ),
            "reference",
        );
    }
    if let Some(added) = demonstration.added_text() {
        _ = write!(
            text,
            " Add this kernel to `bug.ll`:\n\n{}",
            block("llvm", &added).trim_end()
        );
    }
    commands += "hipcc -std=c++17 host.cpp -o host && ./host";
    format!(
        "{text}\n\n{}\n{}",
        block("sh", &commands),
        block("cpp", &program(demonstration))
    )
}
