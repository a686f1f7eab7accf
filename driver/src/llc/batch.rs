//! Runs passes on many functions per process, without letting one function sink the others.
//!
//! Starting llc costs as much as compiling a hundred small functions, but llc prints nothing until
//! it has compiled them all. After a failure the function that llc names is set aside and the rest
//! go round again; where llc names none, the batch is halved.

use std::collections::VecDeque;

use super::diagnosis::{Diagnosis, Failure};
use super::documents::Documents;
use super::{Config, Error, Llc, is_whole};

/// How many functions go to one process after a failure. llc parses them all before it reaches the
/// next failure, and failures come in runs.
const RETRY_SIZE: usize = 200;

/// An impatient llc gives up on a batch once this many of its functions have hung.
const MOST_HANGS: usize = 2;

/// The functions to compile.
pub struct Batch<'a> {
    pub names: Vec<&'a str>,
    /// The indices in `names` to compile, sorted.
    pub wanted: Vec<usize>,
    /// The most functions for one process.
    pub size: usize,
    /// The text of a module that has these functions.
    pub render: &'a dyn Fn(&[usize]) -> String,
}

#[derive(Debug, Default)]
pub(crate) struct Outputs {
    /// Each module that llc printed, with the functions that it should hold.
    pub(crate) modules: Vec<(String, Vec<usize>)>,
    pub(crate) failures: Vec<(usize, Failure)>,
}

/// How one process failed.
struct Setback {
    failure: Failure,
    /// A position in the list of functions that the process was given.
    culprit: Option<usize>,
}

impl Llc {
    /// Runs the configuration's passes. With no passes, llc prints the input as it understands it.
    pub(crate) fn run_batch(&self, batch: &Batch, config: &Config) -> Result<Outputs, Error> {
        let mut outputs = Outputs::default();
        if let Some(text) = self.output.as_deref().filter(|_| !config.passes.is_empty()) {
            outputs
                .modules
                .push((text.to_owned(), batch.wanted.clone()));
            return Ok(outputs);
        }
        let mut queue: VecDeque<Vec<usize>> = batch
            .wanted
            .chunks(batch.size.max(1))
            .map(Vec::from)
            .collect();
        // Functions that llc got past before it failed. They will most likely pass together.
        let mut cleared = Vec::new();
        let mut widened = Vec::new();
        let (mut empty_module_passes, mut hangs) = (false, 0);
        loop {
            let part = match queue.pop_front() {
                Some(part) => part,
                None if cleared.is_empty() => return Ok(outputs),
                None => {
                    cleared.sort_unstable();
                    cleared
                        .drain(..cleared.len().min(batch.size.max(1)))
                        .collect()
                }
            };
            if hangs == MOST_HANGS && self.pace.is_some() {
                outputs
                    .failures
                    .extend(part.into_iter().map(|index| (index, Failure::Untried)));
                continue;
            }
            let setback = match self.attempt(batch, &part, config, &mut widened)? {
                Ok(text) => {
                    outputs.modules.push((text, part));
                    continue;
                }
                Err(setback) => setback,
            };
            if let Some(culprit) = setback.culprit.or((part.len() == 1).then_some(0)) {
                // The time may have gone on the others, so a function has hung only if it does so alone.
                if setback.failure.is_hang() && part.len() > 1 {
                    queue.push_front(vec![part[culprit]]);
                } else {
                    hangs += usize::from(setback.failure.is_hang());
                    outputs.failures.push((part[culprit], setback.failure));
                }
                cleared.extend(&part[..culprit]);
                queue.extend(part[culprit + 1..].chunks(RETRY_SIZE).map(Vec::from));
            } else if empty_module_passes || self.attempt(batch, &[], config, &mut widened)?.is_ok()
            {
                empty_module_passes = true;
                queue.extend(part.chunks(part.len().div_ceil(2)).map(Vec::from));
            } else {
                // No function is to blame, so halving would only repeat the failure.
                let rest = part
                    .into_iter()
                    .chain(queue.drain(..).flatten())
                    .chain(cleared.drain(..));
                outputs
                    .failures
                    .extend(rest.map(|index| (index, setback.failure.clone())));
            }
        }
    }

    /// Runs one process, and gives the first function that llc fails on. The others are not compiled.
    pub fn first_failure(
        &self,
        batch: &Batch,
        config: &Config,
    ) -> Result<Option<(usize, Failure)>, Error> {
        let setback = self
            .attempt(batch, &batch.wanted, config, &mut Vec::new())?
            .err();
        Ok(setback.and_then(|setback| Some((batch.wanted[setback.culprit?], setback.failure))))
    }

    /// Runs one process. `widened` collects the opcodes whose `$vcc_lo` this llc cannot read.
    fn attempt(
        &self,
        batch: &Batch,
        part: &[usize],
        config: &Config,
        widened: &mut Vec<String>,
    ) -> Result<Result<String, Setback>, Error> {
        let names: Vec<_> = config
            .passes
            .iter()
            .map(|pass| pass.name_in(self.release))
            .collect();
        let names = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(",")
        };
        let passes = match config.new_pipeline() {
            Some(pipeline) => format!("-passes={pipeline}"),
            None => format!("-run-pass={names}"),
        };
        let args = ["-x=mir".to_owned(), passes];
        let mut text = widen_vcc((batch.render)(part), widened);
        loop {
            let done = self.run(config, &args, text.as_bytes())?;
            let Some(diagnosis) = Diagnosis::of(&done) else {
                if done.stdout.is_empty() || is_whole(&done.stdout) {
                    return Ok(Ok(done.stdout));
                }
                return Ok(Err(Setback {
                    failure: Failure::cut_off(),
                    culprit: None,
                }));
            };
            if let Some(opcode) = opcode_that_wants_vcc(&diagnosis, &text)
                && !widened.contains(&opcode)
            {
                widened.push(opcode);
                text = widen_vcc(text, widened);
                continue;
            }
            let mut names = part.iter().map(|&index| batch.names[index]);
            let culprit = match diagnosis.line {
                Some(line) => {
                    let documents = Documents::new(&text);
                    let blamed = documents
                        .at_line(line)
                        .map(|index| &documents.functions[index].name);
                    blamed.and_then(|blamed| names.position(|name| name == blamed))
                }
                None => diagnosis.culprit(names),
            };
            return Ok(Err(Setback {
                failure: diagnosis.failure,
                culprit,
            }));
        }
    }
}

/// In wave32, llc prints `implicit $vcc_lo` where its own parser insists on `implicit $vcc`.
fn opcode_that_wants_vcc(diagnosis: &Diagnosis, text: &str) -> Option<String> {
    let message = diagnosis.failure.to_string();
    let line = text.lines().nth(diagnosis.line?.checked_sub(1)?)?;
    let wants_vcc =
        message.contains("missing implicit register operand") && message.ends_with("$vcc'");
    opcode(line)
        .filter(|_| wants_vcc && line.contains("$vcc_lo"))
        .map(str::to_owned)
}

fn opcode(line: &str) -> Option<&str> {
    line.split_whitespace()
        .find(|word| word.starts_with(|c: char| c.is_ascii_uppercase()))
}

fn widen_vcc(text: String, opcodes: &[String]) -> String {
    if opcodes.is_empty() {
        return text;
    }
    let widen = |line: &str| match line.find("implicit") {
        Some(at) if opcode(line).is_some_and(|opcode| opcodes.iter().any(|o| o == opcode)) => {
            format!("{}{}", &line[..at], line[at..].replace("$vcc_lo", "$vcc"))
        }
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(widen).collect()
}
