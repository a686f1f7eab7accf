//! Looks for a launch in which a wrong compilation shows.

use std::collections::BTreeSet;

use laneproof_driver::check::Config;
use laneproof_driver::llc::{self, Llc};
use laneproof_mir::Function;
use laneproof_verifier::bare::Code;

use super::inputs::with_kernel;
use super::{
    Bench, Comparison, Difference, Expectation, Inputs, Rounds, Snapshot, compile, kernel_of, run,
};
use crate::ir::{self, Module, SLOT};

/// How many inputs are tried.
const ROUNDS: u64 = 24;

/// A program that can be launched, and a launch that goes wrong if one was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Demonstration {
    /// The launch that goes wrong.
    pub difference: Option<Difference>,
    /// Whether the expected results are `lli`'s. If not, they are those of the code after instruction selection.
    pub is_by_lli: bool,
    original: Module,
    module: Module,
    first: Inputs,
    /// The buffers and addresses that the code reads in that launch.
    reads: BTreeSet<(usize, usize)>,
}

/// What the selected code leaves, for each input on which junk plays no part.
fn by_selected(functions: Vec<Function>, kernel: &ir::Function) -> Option<Rounds> {
    let (name, _) = kernel_of(&functions).ok()?;
    let code = Code::load(functions).ok()?;
    let expect = |inputs: Inputs| {
        let mut launch = inputs.launch(&name);
        let buffers = code.launch(&launch).ok()?.buffers;
        launch.seed = !launch.seed;
        (code.launch(&launch).ok()?.buffers == buffers).then_some((
            inputs,
            Expectation {
                buffers,
                open_lanes: 0,
            },
        ))
    };
    Some(
        (0..ROUNDS)
            .filter_map(|round| expect(Inputs::new(kernel, round).ok()?))
            .collect(),
    )
}

impl Demonstration {
    /// Gives a reason instead if the program cannot be launched from HIP.
    pub fn search(
        llc: &Llc,
        lli: Option<&Llc>,
        original: &Module,
        config: &Config,
    ) -> Result<Result<Self, String>, llc::Error> {
        if !config
            .triple
            .as_ref()
            .is_some_and(|triple| triple.ends_with("amdhsa"))
        {
            return Ok(Err("the target is not HSA".to_owned()));
        }
        let launchable = with_kernel(original).and_then(|module| {
            let kernel = module
                .functions
                .iter()
                .find(|function| function.is_kernel())
                .cloned()
                .ok_or("it has no kernel")?;
            Ok((Inputs::new(&kernel, 0)?, kernel, module))
        });
        let (first, kernel, module) = match launchable {
            Ok(parts) => parts,
            Err(why) => return Ok(Err(why)),
        };
        let code = |snapshot| {
            Ok::<_, llc::Error>(
                compile(llc, &[&module], config, snapshot)?
                    .ok()
                    .and_then(|mut all| all.pop())
                    .unwrap_or_default(),
            )
        };
        let (selected, last) = (code(Snapshot::Selected)?, code(Snapshot::Final)?);
        let by_lli = lli
            .map(|lli| {
                Bench {
                    llc,
                    lli,
                    rounds: ROUNDS,
                }
                .expect(&[&module])
            })
            .transpose()?;
        let by_lli = by_lli.and_then(|mut all| all.pop()?.ok());
        let is_by_lli = by_lli.is_some();
        // An object has another address before its frame is built.
        let has_addresses = module
            .functions
            .iter()
            .flat_map(ir::Function::instrs)
            .any(|instr| instr.opcode() == "ptrtoint");
        let expected =
            by_lli.or_else(|| by_selected(selected.clone(), &kernel).filter(|_| !has_addresses));
        let difference = match expected.map(|rounds| run(last.clone(), rounds)) {
            Some(Ok(Comparison::Differs(difference))) => Some(*difference),
            _ => None,
        };
        let reads = [selected, last].into_iter().filter_map(|functions| {
            let launch = difference
                .as_ref()?
                .inputs
                .launch(&kernel_of(&functions).ok()?.0);
            Some(Code::load(functions).ok()?.launch(&launch).ok()?.reads)
        });
        let reads = reads.flatten().collect();
        Ok(Ok(Self {
            difference,
            is_by_lli,
            original: original.clone(),
            module,
            first,
            reads,
        }))
    }

    /// The name of the kernel, with its `@`.
    pub fn kernel_name(&self) -> &str {
        self.module
            .functions
            .iter()
            .find(|function| function.is_kernel())
            .map_or("@", |kernel| &kernel.name)
    }

    /// The IR that had to be added, for a program that has no kernel of its own.
    pub fn added_text(&self) -> Option<String> {
        let functions = self
            .module
            .functions
            .get(self.original.functions.len()..)
            .filter(|added| !added.is_empty())?
            .to_vec();
        let globals = self
            .module
            .globals
            .iter()
            .filter(|line| !self.original.globals.contains(line))
            .cloned()
            .collect();
        Some(Module { globals, functions }.to_string())
    }

    /// The inputs of the launch that goes wrong, or else of any.
    pub fn inputs(&self) -> &Inputs {
        self.difference
            .as_ref()
            .map_or(&self.first, |difference| &difference.inputs)
    }

    /// The dwords whose first values matter: each as its buffer, and its offset in a lane's part.
    pub fn columns(&self) -> BTreeSet<(usize, usize)> {
        let wrong = self
            .difference
            .as_ref()
            .and_then(Difference::first_wrong)
            .map(|wrong| (wrong.buffer, wrong.offset));
        self.reads
            .iter()
            .map(|&(buffer, offset)| (buffer, (offset % SLOT as usize) & !3))
            .chain(wrong)
            .collect()
    }
}
