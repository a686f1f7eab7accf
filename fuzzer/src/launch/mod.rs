//! Launches a kernel on the bare machine, and compares its stores with what `lli` computes from the same IR.

mod demonstration;
mod host;
mod inputs;

use std::fmt;

use laneproof_driver::check::{Config, Failure};
use laneproof_driver::llc::{self, Llc};
use laneproof_mir::{Function, ParseOptions, parse};
use laneproof_verifier::bare::{Code, Halt};

pub use demonstration::Demonstration;
pub use host::Expectation;
pub use inputs::{Argument, Inputs};

use crate::ir::{Module, SLOT};

/// The cause of a difference that the first snapshot has too.
pub const SELECTION: &str = "instruction selection";

/// Some inputs of a kernel, each with what it should leave.
type Rounds = Vec<(Inputs, Expectation)>;

/// Which code of a compilation is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snapshot {
    /// After `finalize-isel`. That is the first in which every copy can be run.
    Selected,
    /// After every machine pass.
    Final,
}

/// How a kernel's result is not what the IR says.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// What it was launched with.
    pub inputs: Inputs,
    /// What `lli` has computed.
    pub expected: Expectation,
    /// The buffers that the bare machine has left, or why it has stopped.
    pub actual: Result<Vec<Vec<u8>>, String>,
}

/// What became of a kernel.
#[derive(Clone, Debug)]
pub enum Comparison {
    /// Every store that the IR determines is right, on each input.
    Agrees,
    /// It could not be run on one side, for this reason.
    NotRun(String),
    /// It is wrong.
    Differs(Box<Difference>),
}

/// A dword that is wrong in some lanes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WrongDword {
    /// The buffer's position.
    pub buffer: usize,
    /// Where in each lane's part of it the dword is.
    pub offset: usize,
    /// Each wrong lane, with the expected and the actual value.
    pub lanes: Vec<(usize, u32, u32)>,
}

impl Difference {
    /// The first dword that is wrong, unless the kernel has not ended.
    pub fn first_wrong(&self) -> Option<WrongDword> {
        let (actual, slot) = (self.actual.as_ref().ok()?, SLOT as usize);
        let dword =
            |bytes: &[u8], at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[at + byte]));
        let buffers = self
            .expected
            .buffers
            .iter()
            .zip(actual)
            .enumerate()
            .filter(|(_, (expected, actual))| expected != actual);
        let mut places =
            buffers.flat_map(|buffer| (0..slot).step_by(4).map(move |offset| (buffer, offset)));
        places.find_map(|((buffer, (expected, actual)), offset)| {
            let lanes = (0..expected.len() / slot).filter(|&lane| self.expected.determines(lane));
            let values = lanes.map(|lane| {
                (
                    lane,
                    dword(expected, lane * slot + offset),
                    dword(actual, lane * slot + offset),
                )
            });
            let lanes: Vec<_> = values
                .filter(|(_, expected, actual)| expected != actual)
                .collect();
            (!lanes.is_empty()).then_some(WrongDword {
                buffer,
                offset,
                lanes,
            })
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.actual, self.first_wrong()) {
            (Err(fault), _) => f.write_str(fault),
            (
                _,
                Some(WrongDword {
                    buffer,
                    offset,
                    lanes,
                }),
            ) => {
                let ((lane, expected, actual), name) = (lanes[0], self.inputs.buffer_name(buffer));
                let (count, all) = (lanes.len(), self.inputs.work_items);
                write!(
                    f,
                    "{name} differs at byte {offset} in {count} of {all} lanes: lane {lane}, expected {expected:#010x}, got {actual:#010x}"
                )
            }
            _ => f.write_str("nothing differs"),
        }
    }
}

/// A compiler, and the `lli` that it is compared with.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    /// Compiles for the GPU.
    pub llc: &'a Llc,
    /// Runs the IR on the host.
    pub lli: &'a Llc,
    /// How many inputs each kernel is launched with.
    pub rounds: u64,
}

/// Why a module is not run.
const HANGS: &str = "llc hangs on its batch";

/// Runs `work` on all modules linked, and on each half of them where that fails as a whole.
fn bisect<T: Clone>(
    modules: &[&Module],
    work: &impl Fn(&[&Module]) -> Result<Result<Vec<T>, String>, llc::Error>,
) -> Result<Vec<Result<T, String>>, llc::Error> {
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    Ok(match work(modules)? {
        Ok(results) => results.into_iter().map(Ok).collect(),
        // Each step towards the one that hangs would take the whole limit.
        Err(why) if modules.len() == 1 || why == HANGS => vec![Err(why); modules.len()],
        Err(_) => {
            let (first, second) = modules.split_at(modules.len() / 2);
            [bisect(first, work)?, bisect(second, work)?].concat()
        }
    })
}

/// No mask is read, and those that llc has narrowed are most of the text.
fn without_masks(text: &str) -> String {
    let mut pieces = text.split("CustomRegMask(");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |short, piece| {
        short + "csr_amdgpu" + piece.split_once(')').map_or("", |(_, rest)| rest)
    })
}

/// The functions of each module, under the names that linking has given them.
fn compile(
    llc: &Llc,
    modules: &[&Module],
    config: &Config,
    snapshot: Snapshot,
) -> Result<Result<Vec<Vec<Function>>, String>, llc::Error> {
    // No pipeline gets to that run of `prologepilog`, so every pass runs, and MIR still takes the place of the assembly.
    let stop = if snapshot == Snapshot::Final {
        "-stop-after=prologepilog,999"
    } else {
        "-stop-after=finalize-isel"
    };
    let args = [
        config.target_args(),
        [stop, "-o", "-"].map(str::to_owned).to_vec(),
    ]
    .concat();
    let text = match llc.output(
        &args,
        Module::link(modules.iter().copied()).to_string().as_bytes(),
    )? {
        Ok(text) => without_masks(&text),
        Err(failure) if failure.is_hang() => return Ok(Err(HANGS.to_owned())),
        Err(Failure::Crashed(_)) => return Ok(Err("llc crashes".to_owned())),
        Err(_) => return Ok(Err("llc refuses the program".to_owned())),
    };
    let mut options = ParseOptions::default();
    (options.triple, options.cpu, options.attrs) = (
        config.triple.clone(),
        config.cpu.clone(),
        config.attrs.clone(),
    );
    options.release = Some(llc.release());
    let mut functions = vec![Vec::new(); modules.len()];
    match parse(&text, &options) {
        Err(error) => return Ok(Err(format!("cannot read llc's output: {}", error.message))),
        Ok(module) => {
            for function in module.functions {
                let owner = Module::origin(&function.name)
                    .and_then(|(_, position)| functions.get_mut(position));
                owner
                    .into_iter()
                    .for_each(|owner: &mut Vec<_>| owner.push(function.clone()));
            }
        }
    }
    Ok(Ok(functions))
}

impl Bench<'_> {
    /// What `lli` computes for each of a module's inputs.
    fn expect(&self, modules: &[&Module]) -> Result<Vec<Result<Rounds, String>>, llc::Error> {
        let translated: Vec<_> = modules
            .iter()
            .map(|module| host::translate(module))
            .collect();
        let runnable: Vec<_> = translated.iter().flatten().collect();
        let mut results = bisect(&runnable, &|modules| {
            host::run(self.lli, modules, self.rounds)
        })?
        .into_iter();
        let result = |translated: &Result<_, String>| {
            translated
                .as_ref()
                .map_err(String::clone)
                .and_then(|_| results.next().unwrap_or(Err(String::new())))
        };
        Ok(translated.iter().map(result).collect())
    }

    /// Compares the one kernel of each module.
    pub fn compare(
        &self,
        modules: &[&Module],
        config: &Config,
        snapshot: Snapshot,
    ) -> Result<Vec<Comparison>, llc::Error> {
        let compiled = bisect(modules, &|modules| {
            compile(self.llc, modules, config, snapshot)
        })?;
        let both = compiled.into_iter().zip(self.expect(modules)?);
        Ok(both
            .map(|(functions, expected)| {
                functions
                    .and_then(|functions| run(functions, expected?))
                    .unwrap_or_else(Comparison::NotRun)
            })
            .collect())
    }
}

/// The name of the first kernel, and the size of its waves.
fn kernel_of(functions: &[Function]) -> Result<(String, u32), String> {
    let kernel = functions
        .iter()
        .find(|function| function.info.is_entry_function)
        .ok_or("llc has compiled no kernel")?;
    Ok((kernel.name.clone(), kernel.subtarget.wave_size()))
}

fn run(functions: Vec<Function>, rounds: Rounds) -> Result<Comparison, String> {
    let (name, wave_size) = kernel_of(&functions)?;
    let (code, mut has_compared) = (
        Code::load(functions).map_err(|halt| halt.to_string())?,
        false,
    );
    for (inputs, expected) in rounds
        .into_iter()
        .filter(|(inputs, _)| inputs.work_items <= wave_size)
    {
        let actual = match code.launch(&inputs.launch(&name)) {
            Err(halt @ Halt::Unsupported(_)) => return Err(halt.to_string()),
            result => result
                .map(|finished| finished.buffers)
                .map_err(|fault| fault.to_string()),
        };
        has_compared |= expected.open_lanes.count_ones() < inputs.work_items;
        let difference = Difference {
            inputs,
            expected,
            actual,
        };
        if difference.actual.is_err() || difference.first_wrong().is_some() {
            return Ok(Comparison::Differs(Box::new(difference)));
        }
    }
    if has_compared {
        Ok(Comparison::Agrees)
    } else {
        Err("a NaN leaves the result of every lane open".to_owned())
    }
}
