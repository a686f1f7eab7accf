//! Runs kernels on the host, one lane after another.
//!
//! That is what a GPU computes only if no operation looks at another lane, and the IR leaves nothing open. The first is
//! checked in the text. Of the second, the bits of a NaN and the sign of a minimum of zeros are found out as the lane
//! runs, and its results are then not compared.

use std::fmt::Write;

use laneproof_driver::llc::{self, Llc};

use super::Rounds;
use super::inputs::{Argument, BUFFER_BYTES, Inputs, pool};
use crate::ir::{Function, Instr, Module, Type, doubts, lane_dependence};

/// What the IR says that a launch leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expectation {
    /// The buffers.
    pub buffers: Vec<Vec<u8>>,
    /// The lanes whose results the IR leaves open.
    pub open_lanes: u64,
}

impl Expectation {
    /// Whether the IR determines a lane's part of the buffers. All lanes share the first.
    pub fn determines(&self, lane: usize) -> bool {
        self.open_lanes >> lane & 1 == 0 && (lane > 0 || self.open_lanes == 0)
    }
}

/// `@host.report` prints each quadword of a buffer that is not what it started as.
const PRELUDE: &str = r#"
@host.lane = global i32 0
@host.open = global i64 0
@host.word = constant [11 x i8] c"%d %d %lx\0A\00"
@host.end = constant [9 x i8] c"end %lx\0A\00"
declare i32 @printf(ptr, ...)
declare ptr @memcpy(ptr, ptr, i64)
define void @host.leave_open(i1 %is_open) {
  %lane = load i32, ptr @host.lane
  %wide = zext i32 %lane to i64
  %one = zext i1 %is_open to i64
  %bit = shl i64 %one, %wide
  %old = load i64, ptr @host.open
  %new = or i64 %old, %bit
  store i64 %new, ptr @host.open
  ret void
}
define void @host.report(i32 %buffer, ptr %now, ptr %before, i32 %words) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  %p = getelementptr i64, ptr %now, i32 %i
  %q = getelementptr i64, ptr %before, i32 %i
  %new = load i64, ptr %p
  %old = load i64, ptr %q
  %same = icmp eq i64 %new, %old
  br i1 %same, label %latch, label %print
print:
  call i32 (ptr, ...) @printf(ptr @host.word, i32 %buffer, i32 %i, i64 %new)
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %words
  br i1 %more, label %loop, label %done
done:
  ret void
}
define void @host.launch(ptr %kernel, i32 %items) {
entry:
  store i64 0, ptr @host.open
  br label %loop
loop:
  %lane = phi i32 [0, %entry], [%next, %loop]
  store i32 %lane, ptr @host.lane
  call void %kernel()
  %next = add i32 %lane, 1
  %more = icmp ult i32 %next, %items
  br i1 %more, label %loop, label %done
done:
  ret void
}
define void @host.finish() {
  %open = load i64, ptr @host.open
  call i32 (ptr, ...) @printf(ptr @host.end, i64 %open)
  ret void
}
"#;

/// The most buffers of a kernel.
const BUFFERS: usize = 32;

/// The intrinsics that give a lane its first argument, once [`lane_dependence`] has nothing against them.
const COPIES: [&str; 3] = [
    "amdgcn.readfirstlane",
    "amdgcn.set.inactive",
    "amdgcn.strict.wwm",
];

/// The text without what only AMDGPU has.
fn plain(text: &str) -> String {
    let mut text = text.to_owned();
    for start in [", addrspace(", " addrspace(", " syncscope("] {
        while let Some((before, rest)) = text.split_once(start) {
            text = format!(
                "{before}{}",
                rest.split_once(')').map_or("", |(_, after)| after)
            );
        }
    }
    [" inreg", " amdgpu_gfx", " fastcc", " noalias"]
        .iter()
        .fold(text, |text, word| text.replace(word, ""))
}

/// The tests that find a float instruction's result left open.
fn watch(instr: &Instr, lines: &mut Vec<String>) {
    let (Some(name), Some(ty)) = (
        &instr.result,
        instr
            .ty()
            .and_then(|ty| Type::parse(&ty))
            .filter(|ty| ty.is_float()),
    ) else {
        return;
    };
    let intrinsic = instr
        .intrinsic()
        .and_then(|name| name.split('.').next())
        .unwrap_or_default();
    let computes = matches!(
        instr.opcode(),
        "fadd" | "fsub" | "fmul" | "fpext" | "fptrunc"
    ) || !matches!(intrinsic, "" | "fabs" | "copysign" | "amdgcn");
    let (truths, bits) = (Type::I1.times(ty.len), ty.with_integers());
    match (intrinsic, instr.operand(0).zip(instr.operand(1))) {
        ("minnum" | "maxnum", Some((a, b))) => {
            let (a, b) = (a.value, b.value);
            lines.extend([
                format!("{name}.tie = fcmp ueq {ty} {a}, {b}"),
                format!("{name}.a = bitcast {ty} {a} to {bits}"),
                format!("{name}.b = bitcast {ty} {b} to {bits}"),
                format!("{name}.differ = icmp ne {bits} {name}.a, {name}.b"),
                format!("{name}.nan = fcmp uno {ty} {a}, {b}"),
                format!("{name}.either = or {truths} {name}.differ, {name}.nan"),
                format!("{name}.open = and {truths} {name}.tie, {name}.either"),
            ]);
        }
        _ if computes => lines.push(format!("{name}.open = fcmp uno {ty} {name}, {name}")),
        _ => return,
    }
    lines.extend([
        format!("{name}.mask = bitcast {truths} {name}.open to i{}", ty.len),
        format!("{name}.any = icmp ne i{} {name}.mask, 0", ty.len),
        format!("call void @host.leave_open(i1 {name}.any)"),
    ]);
}

fn translate_instr(instr: &Instr, lines: &mut Vec<String>) -> Result<(), String> {
    let (name, first) = (instr.result.as_deref(), instr.operand(0));
    let intrinsic = instr.intrinsic().filter(|name| name.starts_with("amdgcn."));
    let is_copy = instr.opcode() == "addrspacecast"
        || instr
            .constraints()
            .is_some_and(|constraints| constraints.ends_with(",0"))
        || intrinsic.is_some_and(|name| COPIES.iter().any(|start| name.starts_with(start)));
    if instr.constraints().is_some() && !instr.text().contains(" \"\", ") {
        return Err("lli has no assembler for AMDGPU".to_owned());
    }
    match (name, first, intrinsic) {
        (Some(name), Some(value), _) if is_copy => lines.push(plain(&format!(
            "{name} = freeze {} {}",
            value.ty, value.value
        ))),
        (Some(name), _, Some("amdgcn.workitem.id.x")) => {
            lines.push(format!("{name} = load i32, ptr @host.lane"))
        }
        (None, _, Some(intrinsic))
            if ["barrier", "sleep", "setprio"]
                .iter()
                .any(|hint| intrinsic.ends_with(hint)) => {}
        (_, _, Some(intrinsic)) => return Err(format!("lli has no llvm.{intrinsic}")),
        (None, ..) if instr.constraints().is_some() => {}
        _ => {
            lines.push(plain(&instr.to_string()));
            watch(instr, lines);
        }
    }
    Ok(())
}

/// The module for the host, or why it has none. Its kernel is its last function.
pub(super) fn translate(module: &Module) -> Result<Module, String> {
    if let Some(risk) = doubts(module)
        .first()
        .map(|doubt| doubt.risk)
        .or_else(|| lane_dependence(module))
    {
        return Err(format!("the program risks {risk}"));
    }
    let (kernels, others): (Vec<_>, Vec<_>) = module
        .functions
        .iter()
        .partition(|function| function.is_kernel());
    if kernels.len() != 1 || kernels[0].params.len() > BUFFERS {
        return Err("the module has no one kernel with few parameters".to_owned());
    }
    Inputs::new(kernels[0], 0)?;
    let is_kept = |line: &&String| {
        line.starts_with(['@', '%'])
            || line.starts_with("declare ") && !line.contains("@llvm.amdgcn.")
    };
    let globals = module.globals.iter().filter(is_kept);
    if globals
        .clone()
        .any(|line| line.starts_with("declare ") && !line.contains("@llvm."))
    {
        return Err("it calls a function that has no body".to_owned());
    }
    let mut lines: Vec<_> = globals
        .map(|line| plain(line.split(" #").next().unwrap_or(line)))
        .collect();
    for function in others.into_iter().chain(kernels) {
        let params: Vec<_> = function.params.iter().map(ToString::to_string).collect();
        lines.push(plain(&format!(
            "define internal {} {}({}) {{",
            function.ty,
            function.name,
            params.join(", ")
        )));
        for block in &function.blocks {
            lines.push(format!("{}:", &block.label[1..]));
            block
                .instrs
                .iter()
                .try_for_each(|instr| translate_instr(instr, &mut lines))?;
        }
        lines.push("}".to_owned());
    }
    Module::parse(&lines.join("\n")).map_err(|error| error.problem.to_owned())
}

/// The lines of `main` that launch a kernel once, and the function that gives it its arguments.
fn launch(kernel: &Function, inputs: &Inputs, number: usize, main: &mut String) -> String {
    let buffers = (0..inputs.buffer_names().count()).map(|index| {
        (
            index,
            format!(
                "ptr @host.buffer{index}, ptr getelementptr (i8, ptr @host.pool, i32 {})",
                inputs.start(index)
            ),
        )
    });
    let buffers: Vec<_> = buffers.collect();
    buffers
        .iter()
        .for_each(|(_, both)| _ = writeln!(main, "call ptr @memcpy({both}, i64 {BUFFER_BYTES})"));
    _ = writeln!(
        main,
        "call void @host.launch(ptr @host.call{number}, i32 {})",
        inputs.work_items
    );
    buffers.iter().for_each(|(index, both)| {
        _ = writeln!(
            main,
            "call void @host.report(i32 {index}, {both}, i32 {})",
            BUFFER_BYTES / 8
        )
    });
    *main += "call void @host.finish()\n";
    let arguments = inputs
        .arguments
        .iter()
        .map(|(_, ty, argument)| match argument {
            Argument::Buffer(index) => format!("ptr @host.buffer{index}"),
            Argument::Value(text, _) => format!("{ty} {text}"),
        });
    let arguments = arguments.collect::<Vec<_>>().join(", ");
    format!(
        "define internal void @host.call{number}() {{\ncall void {}({arguments})\nret void\n}}\n",
        kernel.name
    )
}

fn read(lines: &mut std::str::Lines, inputs: &Inputs) -> Option<Expectation> {
    let mut buffers = inputs.buffers();
    loop {
        let words: Vec<_> = lines.next()?.split(' ').collect();
        let bits = u64::from_str_radix(words.last()?, 16).ok()?;
        let [buffer, index, _] = words[..] else {
            return Some(Expectation {
                buffers,
                open_lanes: bits,
            });
        };
        let buffer = buffers.get_mut(buffer.parse::<usize>().ok()?)?;
        buffer
            .chunks_mut(8)
            .nth(index.parse().ok()?)?
            .copy_from_slice(&bits.to_le_bytes());
    }
}

/// Runs translated modules in one process.
pub(super) fn run(
    lli: &Llc,
    modules: &[&Module],
    rounds: u64,
) -> Result<Result<Vec<Rounds>, String>, llc::Error> {
    let linked = Module::link(modules.iter().copied());
    let (mut text, mut main, mut launches) =
        (format!("{linked}{PRELUDE}"), String::new(), Vec::new());
    let mut functions = linked.functions.iter();
    for kernel in modules
        .iter()
        .filter_map(|module| functions.nth(module.functions.len() - 1))
    {
        for inputs in (0..rounds).filter_map(|round| Inputs::new(kernel, round).ok()) {
            text += &launch(kernel, &inputs, launches.len(), &mut main);
            launches.push(inputs);
        }
    }
    let bytes = pool().iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "\\{byte:02x}");
        text
    });
    _ = writeln!(
        text,
        "@host.pool = constant [{} x i8] c\"{bytes}\", align 16",
        pool().len()
    );
    (0..BUFFERS).for_each(|index| {
        _ = writeln!(
            text,
            "@host.buffer{index} = global [{BUFFER_BYTES} x i8] zeroinitializer, align 256"
        )
    });
    _ = writeln!(text, "define i32 @main() {{\n{main}ret i32 0\n}}");

    let output = match lli.output(&["-O0".to_owned(), "-".to_owned()], text.as_bytes())? {
        Ok(output) => output,
        Err(failure) => return Ok(Err(failure.to_string().replacen("llc", "lli", 1))),
    };
    let mut lines = output.lines();
    let results: Option<Vec<_>> = launches
        .into_iter()
        .map(|inputs| read(&mut lines, &inputs).map(|expected| (inputs, expected)))
        .collect();
    let by_module = results.map(|results| {
        results
            .chunks(rounds.max(1) as usize)
            .map(<[_]>::to_vec)
            .collect()
    });
    Ok(by_module.ok_or_else(|| "lli's output is cut off".to_owned()))
}
