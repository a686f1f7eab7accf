//! Rewrites `releases.txt` by showing each opcode to each release of llc, newest first:
//!
//! ```sh
//! LLC="llc-22 llc-21 ... llc-13" cargo test -p laneproof-harness --lib -- --ignored releases
//! ```

use std::collections::BTreeMap;

use laneproof_engine::Stats;
use laneproof_mir::{
    Bank, Function, Instr, Module, OpName, Opcode, Operand, RegFlags, RegOperand, Subtarget, op,
};

use super::setup::TARGETS;
use super::vocabulary::candidates;
use crate::check::{Compiler, Config, Failure};
use crate::llc::{DEFAULT_TRIPLE, Llc};

/// A function that holds the opcode, with plain operands.
fn sample(opcode: Opcode, subtarget: Subtarget) -> Function {
    let mut function = Function::new(opcode.name(), subtarget);
    let operands = opcode.operands().enumerate().map(|(index, info)| {
        let class = info
            .class(&subtarget)
            .filter(|_| info.name != Some(OpName::Src1) || !opcode.name().contains("WRITELANE"));
        let bank = class.and_then(|class| {
            [Bank::Vgpr, Bank::Agpr, Bank::Sgpr]
                .into_iter()
                .find(|&bank| class.has_bank(bank))
        });
        let reg = class.and_then(|class| class.members().find(|reg| Some(reg.bank()) == bank));
        let flags = if index < opcode.def_count() {
            RegFlags::DEF
        } else {
            RegFlags::UNDEF
        };
        reg.map_or(Operand::Imm(0), |reg| {
            RegOperand::new(reg).with(flags).into()
        })
    });
    let mut instr = Instr::build(opcode, &subtarget).args(operands).finish();
    instr
        .regs_mut()
        .filter(|reg| reg.is_use())
        .for_each(|reg| reg.flags |= RegFlags::UNDEF);
    let entry = function.add_block();
    function[entry].instrs = vec![instr, Instr::build(op::S_ENDPGM, &subtarget).finish()];
    function
}

#[test]
#[ignore = "needs an llc of every release, and rewrites releases.txt"]
fn probe_releases() {
    let mut first = BTreeMap::new();
    for path in std::env::var("LLC").unwrap().split_whitespace() {
        let llc = Compiler::Llc(Llc::open(path).unwrap());
        let (release, mut shown) = (llc.release(), Vec::new());
        for (_, (_, cpu, attrs)) in TARGETS
            .into_iter()
            .filter(|(_, (since, _, _))| *since <= release.major())
        {
            let subtarget = Subtarget::new(DEFAULT_TRIPLE, cpu, attrs).unwrap();
            let mut opcodes: Vec<_> = candidates(&subtarget, release).collect();
            opcodes.retain(|opcode| !first.contains_key(opcode.name()) && !shown.contains(opcode));
            let module = Module::new(
                opcodes
                    .iter()
                    .map(|&opcode| sample(opcode, subtarget))
                    .collect(),
            );
            let config = Config {
                cpu: Some(cpu.to_owned()),
                attrs: Some(attrs.to_owned()),
                ..Config::default()
            };
            for (opcode, result) in opcodes.iter().zip(
                llc.compile(&module, &config, &mut Stats::default())
                    .unwrap(),
            ) {
                if let Err(
                    why @ (Failure::Invalid(_) | Failure::Refused(_) | Failure::Crashed(_)),
                ) = result
                {
                    println!("{release} {cpu} {opcode}: {why}");
                    first.insert(opcode.name(), release.major() + 1);
                }
            }
            shown.extend(opcodes);
        }
    }
    assert!(
        !first.is_empty(),
        "every release read every opcode; is LLC a list of all releases?"
    );
    let rows: String = first
        .iter()
        .map(|(name, major)| format!("{name} {major}\n"))
        .collect();
    let heading = "# Opcodes, each with the first release that reads it as laneproof writes it. See releases.rs.\n";
    std::fs::write(
        concat!(env!("CARGO_MANIFEST_DIR"), "/src/generate/releases.txt"),
        format!("{heading}{rows}"),
    )
    .unwrap();
}
