//! Removes what an edit has left without a use, and numbers what remains.

use std::collections::{HashMap, HashSet};

use crate::ir::flow::Flow;
use crate::ir::module::defined_by;
use crate::ir::words::names;
use crate::ir::{Function, Instr, Module};

/// Replaces every use of a name.
pub(super) fn replace_uses(function: &mut Function, name: &str, value: &str) {
    let rename = |own: &str| (own == name).then(|| value.to_owned());
    function
        .instrs_mut()
        .for_each(|instr| instr.rename(&rename));
}

/// Leaves each PHI one value for each edge that its block still has.
fn trim_phis(function: &mut Function) {
    let labels: Vec<_> = function
        .blocks
        .iter()
        .map(|block| block.label.clone())
        .collect();
    let predecessors = Flow::new(function).predecessors();
    for (block, predecessors) in function.blocks.iter_mut().zip(predecessors) {
        for phi in block
            .instrs
            .iter_mut()
            .take_while(|instr| instr.opcode() == "phi")
        {
            let incoming = phi.incoming();
            if incoming.len() != predecessors.len() {
                let edges = predecessors
                    .iter()
                    .filter_map(|&from| incoming.iter().find(|(_, label)| *label == labels[from]));
                let edges: Vec<_> = edges
                    .map(|(value, label)| format!("[{value}, {label}]"))
                    .collect();
                phi.rewrite(&format!("phi {} {}", phi.first_type(), edges.join(", ")));
            }
        }
    }
}

/// Replaces a PHI of one edge by its value, and joins a block to a predecessor that leads nowhere else.
fn straighten(function: &mut Function) {
    loop {
        let flow = Flow::new(function);
        let predecessors = flow.predecessors();
        let joint = (1..function.blocks.len()).find_map(|block| match predecessors[block][..] {
            [from] if from != block && flow.successors[from].len() == 1 => Some((from, block)),
            _ => None,
        });
        let Some((from, block)) = joint else {
            return;
        };
        while let Some(phi) = function.blocks[block]
            .instrs
            .first()
            .filter(|instr| instr.opcode() == "phi")
            .cloned()
        {
            function.blocks[block].instrs.remove(0);
            if let (Some(name), Some(value)) = (&phi.result, phi.operand(0)) {
                replace_uses(function, name, value.value);
            }
        }
        let (label, instrs) = (
            function.blocks[from].label.clone(),
            std::mem::take(&mut function.blocks[block].instrs),
        );
        function.blocks[from].instrs.pop();
        function.blocks[from].instrs.extend(instrs);
        let gone = function.blocks.remove(block).label;
        replace_uses(function, &gone, &label);
    }
}

fn remove_dead(function: &mut Function) {
    let definitions: HashMap<_, _> = function
        .instrs()
        .filter_map(|instr| Some((instr.result.as_deref()?, instr)))
        .collect();
    let mut open: Vec<&Instr> = function
        .instrs()
        .filter(|instr| instr.has_effect())
        .collect();
    let mut live: HashSet<_> = open.iter().map(|instr| instr.id).collect();
    while let Some(instr) = open.pop() {
        let used = names(instr.text()).filter_map(|name| definitions.get(&instr.text()[name]));
        open.extend(used.filter(|definition| live.insert(definition.id)));
    }
    function
        .blocks
        .iter_mut()
        .for_each(|block| block.instrs.retain(|instr| live.contains(&instr.id)));
}

pub(super) fn tidy_function(function: &mut Function) {
    let (flow, mut position) = (Flow::new(function), 0..);
    function.blocks.retain(|_| {
        position
            .next()
            .is_some_and(|block| flow.is_reachable(block))
    });
    trim_phis(function);
    straighten(function);
    remove_dead(function);
}

/// Removes the declarations, variables, types, attribute groups and metadata that no function leads to.
pub(super) fn tidy_globals(module: &mut Module) {
    let is_root = |line: &str| {
        defined_by(line).is_none() && !line.starts_with("source_filename")
            || line.starts_with("!llvm.")
            || line.starts_with('$')
    };
    let lines: HashMap<_, _> = module
        .globals
        .iter()
        .filter_map(|line| Some((defined_by(line)?, line.as_str())))
        .collect();
    let in_line =
        |line| names(line).map(move |name: std::ops::Range<usize>| -> &str { &line[name] });
    let roots = module
        .globals
        .iter()
        .map(String::as_str)
        .filter(|line| is_root(line));
    let mut open: Vec<_> = module
        .functions
        .iter()
        .flat_map(Function::mentions)
        .chain(roots.flat_map(in_line))
        .collect();
    let mut used = HashSet::new();
    while let Some(name) = open.pop() {
        if used.insert(name.to_owned()) {
            open.extend(lines.get(name).copied().into_iter().flat_map(in_line));
        }
    }
    module
        .globals
        .retain(|line| is_root(line) || defined_by(line).is_some_and(|name| used.contains(name)));
}

/// Names the parameters, blocks and values by their order.
pub(super) fn renumber(function: &mut Function) {
    let is_number = |name: &&String| name.ends_with(|c: char| c.is_ascii_digit());
    let params = function
        .params
        .iter()
        .map(|param| &param.name)
        .filter(is_number)
        .zip(0..)
        .map(|(name, n)| (name, format!("%a{n}")));
    let labels = function
        .blocks
        .iter()
        .map(|block| &block.label)
        .filter(is_number)
        .zip(1..)
        .map(|(name, n)| (name, format!("%bb{n}")));
    let results = function
        .instrs()
        .filter_map(|instr| instr.result.as_ref())
        .filter(is_number)
        .zip(0..)
        .map(|(name, n)| (name, format!("%v{n}")));
    let new: HashMap<_, _> = params
        .chain(labels)
        .chain(results)
        .map(|(old, new)| (old.clone(), new))
        .collect();
    function.rename(&|name| new.get(name).cloned());
}
