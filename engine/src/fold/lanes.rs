//! Which lanes can be active where.
//!
//! An *epoch* is a stretch of a block in which EXEC is not written. [`LaneFlow`] is a graph of epochs and saved
//! lane masks, with an edge wherever a lane can pass from one to the next, and from a root to everything whose
//! origin is unknown. If epoch `a` dominates epoch `b` in that graph, every lane that is active in `b` was active in
//! `a`. It was so on the *latest* visit to `a`: a mask that is live across `a` is defined before `a`, so the lanes in
//! it have a path from the root that avoids `a`.

use laneproof_mir::{
    Block, BlockId, Cfg, Function, InstrRef, Operand, PhysReg, RegOperand, VirtReg, op,
};
use rustc_hash::FxHashMap;

use super::body::Body;
use crate::flow::{ExecWrite, writes};

/// An epoch, a saved mask, or the root.
type Node = usize;

const ROOT: Node = 0;

fn as_block(node: Node) -> BlockId {
    BlockId(node as u32)
}

/// The epoch of every position, the end of each block included.
pub(super) struct Epochs {
    block_start: Vec<usize>,
    epoch: Vec<Node>,
}

impl Epochs {
    pub(super) fn new(function: &Function) -> Self {
        let (mut block_start, mut epoch, mut current) = (Vec::new(), Vec::new(), ROOT);
        for block in &function.blocks {
            current += 1;
            block_start.push(epoch.len());
            for instr in &block.instrs {
                epoch.push(current);
                current += usize::from(writes(instr, PhysReg::EXEC));
            }
            epoch.push(current);
        }
        Self { block_start, epoch }
    }

    fn at(&self, at: InstrRef) -> Node {
        self.epoch[self.block_start[at.block.index()] + at.index]
    }

    /// Whether the two are in one block, with no write of EXEC between them.
    pub(super) fn same(&self, a: InstrRef, b: InstrRef) -> bool {
        self.at(a) == self.at(b)
    }
}

/// The graph that the module describes, with each node in the role of a block.
pub(super) struct LaneFlow(Cfg);

impl Body<'_> {
    /// Whether each lane that is active at `inner` was active when `outer` last ran.
    pub(super) fn covers(&self, outer: InstrRef, inner: InstrRef) -> bool {
        let (outer, inner) = (self.epochs.at(outer), self.epochs.at(inner));
        let flow = || self.lazy.lanes.get_or_init(|| Builder::build(self));
        outer == inner || flow().0.dominates(as_block(outer), as_block(inner))
    }
}

struct Builder<'a> {
    body: &'a Body<'a>,
    successors: Vec<Vec<Node>>,
    masks: FxHashMap<VirtReg, Node>,
    unexplained: Vec<(InstrRef, Node)>,
}

impl<'a> Builder<'a> {
    fn build(body: &'a Body<'a>) -> LaneFlow {
        let epochs = body.epochs.epoch.last().map_or(1, |last| last + 1);
        let mut builder = Self {
            body,
            successors: vec![Vec::new(); epochs],
            masks: FxHashMap::default(),
            unexplained: Vec::new(),
        };
        let entry = builder.entry(BlockId::ENTRY);
        builder.successors[ROOT].push(entry);
        for &block in body.cfg.reverse_post_order() {
            builder.add_block(block);
        }
        while let Some((def, node)) = builder.unexplained.pop() {
            builder.add_mask(def, node);
        }
        let mut graph = Function::new("", body.subtarget);
        graph
            .blocks
            .resize_with(builder.successors.len(), Block::default);
        for (block, successors) in graph.blocks.iter_mut().zip(builder.successors) {
            block
                .successors
                .extend(successors.into_iter().map(as_block));
        }
        LaneFlow(Cfg::new(&graph))
    }

    fn entry(&self, block: BlockId) -> Node {
        self.body.epochs.at(InstrRef { block, index: 0 })
    }

    fn exit(&self, block: BlockId) -> Node {
        let index = self.body.function[block].instrs.len();
        self.body.epochs.at(InstrRef { block, index })
    }

    fn add_block(&mut self, block: BlockId) {
        let body = self.body;
        let (entry, exit) = (self.entry(block), self.exit(block));
        for &next in &body.function[block].successors {
            let next = self.entry(next);
            self.successors[exit].push(next);
        }
        for (index, instr) in body.function[block].instrs.iter().enumerate() {
            let Some(write) = ExecWrite::of(instr, &body.subtarget) else {
                continue;
            };
            let at = InstrRef { block, index };
            let before = body.epochs.at(at);
            self.successors[before].push(before + 1);
            let origin = match write {
                ExecWrite::Narrows => continue,
                ExecWrite::Adds(mask) | ExecWrite::Within(mask) => self.mask(&mask, at),
                ExecWrite::Any => ROOT,
            };
            self.successors[origin].push(before + 1);
            // Lowering hoists the part of these that enables lanes to the top of the block.
            if matches!(instr.opcode, op::SI_END_CF | op::SI_ELSE) {
                self.successors[origin].push(entry);
            }
        }
    }

    /// The node that bounds the lanes of a mask that is read at `at`.
    fn mask(&mut self, mask: &RegOperand, at: InstrRef) -> Node {
        if mask.reg.phys() == Some(self.body.subtarget.exec()) {
            return self.body.epochs.at(at);
        }
        let Some((reg, def)) = self.body.whole(mask) else {
            return ROOT;
        };
        *self.masks.entry(reg).or_insert_with(|| {
            self.unexplained.push((def, self.successors.len()));
            self.successors.push(Vec::new());
            self.successors.len() - 1
        })
    }

    fn add_mask(&mut self, def: InstrRef, node: Node) {
        let body = self.body;
        let instr = &body.function[def];
        let inputs = match instr.opcode {
            op::SI_IF | op::S_AND_SAVEEXEC_B32 | op::S_AND_SAVEEXEC_B64 => Some(0..0),
            op::COPY | op::SI_ELSE | op::S_MOV_B32 | op::S_MOV_B64 => Some(1..2),
            op::SI_IF_BREAK => Some(2..3),
            op::PHI => Some(1..instr.operands.len()),
            _ => None,
        };
        let Some(inputs) = inputs.and_then(|inputs| instr.operands.get(inputs)) else {
            return self.successors[ROOT].push(node);
        };
        // A PHI is live across its block's entry, so it hangs on the predecessors instead.
        if instr.opcode != op::PHI {
            self.successors[body.epochs.at(def)].push(node);
        }
        for input in inputs {
            let origin = match input {
                Operand::Block(from) => self.exit(*from),
                _ if body.constant(input) == Some(0) => continue,
                Operand::Reg(mask) => self.mask(mask, def),
                _ => ROOT,
            };
            self.successors[origin].push(node);
        }
    }
}
