//! A function's control flow, and which of its values all lanes agree on.

use std::collections::{HashMap, HashSet};

use super::{Function, Instr};

/// The starts of the names of the intrinsics whose result is the same in all lanes, whatever they are given.
const ALWAYS_UNIFORM: [&str; 7] = [
    "amdgcn.readfirstlane",
    "amdgcn.readlane",
    "amdgcn.ballot",
    "amdgcn.icmp",
    "amdgcn.fcmp",
    "amdgcn.wave.reduce",
    "amdgcn.workgroup.id",
];

/// The same for those whose result depends on the lane.
const NEVER_UNIFORM: [&str; 22] = [
    "workitem",
    "mbcnt",
    "dpp",
    ".ds.",
    "permlane",
    "writelane",
    "inactive",
    "wwm",
    "wqm",
    "live",
    "inverse",
    "mfma",
    "wmma",
    "atomic",
    "image",
    "interp",
    "buffer",
    "param.load",
    "init.",
    "tid",
    "smfmac",
    "swmmac",
];

/// The graph of a function's blocks, by their positions.
pub(super) struct Flow {
    pub(super) successors: Vec<Vec<usize>>,
    /// `None` for a block that cannot be reached. The entry has itself.
    dominator: Vec<Option<usize>>,
}

/// Cooper, Harvey and Kennedy's algorithm.
fn immediate_dominators(successors: &[Vec<usize>], root: usize) -> Vec<Option<usize>> {
    let (mut order, mut seen, mut stack) =
        (Vec::new(), vec![false; successors.len()], vec![(root, 0)]);
    seen[root] = true;
    while let Some((block, next)) = stack.pop() {
        let Some(&successor) = successors[block].get(next) else {
            order.push(block);
            continue;
        };
        stack.push((block, next + 1));
        if !std::mem::replace(&mut seen[successor], true) {
            stack.push((successor, 0));
        }
    }
    let mut rank = vec![0; successors.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(position, &block)| rank[block] = position);
    let predecessors = reversed(successors);
    let mut dominator = vec![None; successors.len()];
    dominator[root] = Some(root);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in order.iter().rev().skip(1) {
            let known = predecessors[block]
                .iter()
                .copied()
                .filter(|&from| dominator[from].is_some());
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let lower = if rank[a] < rank[b] { &mut a } else { &mut b };
                    *lower = dominator[*lower].unwrap_or(root);
                }
                a
            });
            has_changed |= std::mem::replace(&mut dominator[block], common) != common;
        }
    }
    dominator
}

fn reversed(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&to| predecessors[to].push(from));
    }
    predecessors
}

impl Flow {
    pub(super) fn new(function: &Function) -> Self {
        let labels = function.blocks.iter().map(|block| block.label.as_str());
        let positions: HashMap<_, _> = labels.zip(0..).collect();
        let successors = function.blocks.iter().map(|block| {
            let targets = block.instrs.last().map(Instr::targets).unwrap_or_default();
            targets
                .iter()
                .filter_map(|label| positions.get(label).copied())
                .collect()
        });
        let successors: Vec<_> = successors.collect();
        Self {
            dominator: immediate_dominators(&successors, 0),
            successors,
        }
    }

    pub(super) fn predecessors(&self) -> Vec<Vec<usize>> {
        reversed(&self.successors)
    }

    pub(super) fn is_reachable(&self, block: usize) -> bool {
        self.dominator[block].is_some()
    }

    /// The block and those that dominate it, from it up to the entry.
    pub(super) fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(block), |&block| {
            self.dominator[block].filter(|&above| above != block)
        })
    }

    /// The instructions that have run whenever control is at this position of this block, the nearest first.
    pub(super) fn before<'a>(
        &self,
        function: &'a Function,
        block: usize,
        position: usize,
    ) -> impl Iterator<Item = &'a Instr> {
        self.dominators(block).flat_map(move |above| {
            let instrs = &function.blocks[above].instrs;
            instrs[..if above == block {
                position
            } else {
                instrs.len()
            }]
                .iter()
                .rev()
        })
    }

    /// The blocks that can be reached from the successors of `from` along the edges that `may_take`.
    pub(super) fn reach(
        &self,
        from: usize,
        may_take: impl Fn(usize, usize) -> bool,
    ) -> HashSet<usize> {
        let (mut reached, mut open) = (HashSet::new(), vec![from]);
        while let Some(block) = open.pop() {
            let next = self.successors[block].iter();
            open.extend(next.filter(|&&to| may_take(block, to) && reached.insert(to)));
        }
        reached
    }

    /// For each block, the first that every way from it to a return passes.
    fn joins(&self) -> Vec<Option<usize>> {
        let mut backwards = self.predecessors();
        let exits = (0..backwards.len()).filter(|&block| self.successors[block].is_empty());
        backwards.push(exits.collect());
        immediate_dominators(&backwards, self.successors.len())
    }
}

/// What may differ between the lanes of a wave. It errs towards "may".
pub(super) struct Divergence<'a> {
    values: HashSet<&'a str>,
    /// The blocks that only some lanes may run.
    blocks: HashSet<usize>,
}

impl<'a> Divergence<'a> {
    pub(super) fn new(function: &'a Function, flow: &Flow) -> Self {
        let params = function
            .params
            .iter()
            .filter(|param| !function.is_kernel() && !param.attributes.contains("inreg"));
        let mut found = Self {
            values: params.map(|param| param.name.as_str()).collect(),
            blocks: HashSet::new(),
        };
        let (joins, mut merges, mut branches) = (flow.joins(), HashSet::new(), HashSet::new());
        loop {
            let known = found.values.len() + branches.len();
            for (position, block) in function.blocks.iter().enumerate() {
                for instr in &block.instrs {
                    let is_merge = instr.opcode() == "phi"
                        && (merges.contains(&position) || found.blocks.contains(&position));
                    if !is_merge && !found.diverges(instr) {
                        continue;
                    }
                    found.values.extend(instr.result.as_deref());
                    if matches!(instr.opcode(), "br" | "switch") && branches.insert(position) {
                        merges.extend(joins[position]);
                        found
                            .blocks
                            .extend(flow.reach(position, |_, to| Some(to) != joins[position]));
                    }
                }
            }
            if found.values.len() + branches.len() == known {
                return found;
            }
        }
    }

    fn diverges(&self, instr: &Instr) -> bool {
        let by_itself = match (instr.opcode(), instr.intrinsic()) {
            (_, Some(name)) if ALWAYS_UNIFORM.iter().any(|start| name.starts_with(start)) => {
                return false;
            }
            (_, Some(name)) => {
                name.starts_with("amdgcn.") && NEVER_UNIFORM.iter().any(|part| name.contains(part))
            }
            ("call", _) => instr
                .constraints()
                .is_none_or(|constraints| !constraints.starts_with("=s")),
            ("load", _) => instr
                .operand(0)
                .is_none_or(|pointer| matches!(pointer.ty, "ptr" | "ptr addrspace(5)")),
            (opcode, _) => matches!(opcode, "atomicrmw" | "cmpxchg"),
        };
        by_itself
            || instr
                .operands()
                .any(|operand| !self.is_uniform(operand.value))
    }

    pub(super) fn is_uniform(&self, value: &str) -> bool {
        !self.values.contains(value)
    }

    pub(super) fn has_all_lanes(&self, block: usize) -> bool {
        !self.blocks.contains(&block)
    }
}
