//! The prologue of a kernel or shader, which points the scratch descriptor and `$flat_scr` at this wave's memory.

use laneproof_mir::{
    Bank, CallingConv, Features, Function, Generation, InstrFlags, Opcode, Operand, Os, PhysReg,
    Subtarget, Symbol, op,
};

use super::plan::Plan;
use super::{prologue, rename};
use crate::emit::{Emitter, killed};
use crate::registers::{Usage, add_live_in};
use crate::spill::SpillPath;
use crate::{Error, Resource, Stats};

/// `hwreg(HW_REG_FLAT_SCR_LO)` and `hwreg(HW_REG_FLAT_SCR_HI)`, all 32 bits of each.
const FLAT_SCRATCH_HARDWARE_REGISTERS: [i64; 2] = [-2028, -2027];

/// Where a 64-bit scratch base, or a descriptor that holds one, comes from.
#[derive(Clone, Copy)]
enum Source {
    /// It arrives in these SGPRs.
    Preloaded(PhysReg),
    /// PAL's global information table has it. The low half of the table's address arrives in this SGPR.
    Table(PhysReg),
    /// A graphics shader finds it at the address in these SGPRs.
    Pointer(PhysReg),
    /// The loader patches it in.
    Relocation,
}

/// What an entry function sets up before its body.
pub(super) struct Setup {
    wave_offset: Option<PhysReg>,
    flat_scratch: Option<Source>,
    descriptor: Option<(PhysReg, Source)>,
}

impl Setup {
    /// Decides what is needed, and moves the descriptor to the lowest SGPRs that are free.
    pub(super) fn choose(function: &mut Function, usage: &mut Usage, stats: &mut Stats) -> Setup {
        let (subtarget, info) = (function.subtarget, &function.info);
        let argument = |key: &str, dwords: u32| {
            info.argument_reg(key)
                .filter(|reg| reg.bank() == Bank::Sgpr && reg.size() == 2 * dwords)
        };
        let merged = matches!(function.calling_conv, CallingConv::Hs | CallingConv::Gs)
            && subtarget.generation() >= Generation::Gfx9;
        let table = (subtarget.os() == Os::Pal)
            .then_some(Source::Table(PhysReg::sgpr(if merged { 8 } else { 0 })));
        let (flat, has_frame) = (subtarget.uses_flat_scratch(), function.frame.stack_size > 0);
        let needs_flat_scratch = !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)
            && (usage.named.overlaps(PhysReg::FLAT_SCR) || usage.calls || (flat && has_frame));
        let flat_scratch = table
            .filter(|_| flat)
            .or(argument("flatScratchInit", 2).map(Source::Preloaded));
        // A function that is an entry only by its `machineFunctionInfo` has the C convention's inputs.
        let conventional =
            (!function.calling_conv.is_entry()).then_some(PhysReg::tuple(Bank::Sgpr, 0, 4));
        let buffer = argument("privateSegmentBuffer", 4).or(conventional);
        let pointer = argument("implicitBufferPtr", 2).map(|reg| match function.calling_conv {
            CallingConv::Cs => Source::Preloaded(reg),
            _ => Source::Pointer(reg),
        });
        let source = table
            .or(pointer)
            .or(buffer.map(Source::Preloaded))
            .unwrap_or(Source::Relocation);
        let mut rsrc = info.scratch_rsrc_reg;
        let mut setup = Setup {
            wave_offset: argument("privateSegmentWaveByteOffset", 1),
            flat_scratch: flat_scratch.filter(|_| needs_flat_scratch),
            descriptor: None,
        };
        if !flat
            && rsrc.bank() == Bank::Sgpr
            && rsrc.size() == 8
            && (has_frame || usage.named.overlaps(rsrc))
        {
            setup.descriptor = Some((rsrc, source));
            let mut candidates = usage.untouched();
            setup
                .inputs()
                .filter(|&input| Some(input) != buffer)
                .for_each(|input| candidates.remove(input));
            if !subtarget.has(Features::SGPR_INIT_BUG) {
                rsrc = rename::move_to(function, usage, &candidates, rsrc, true, stats)
                    .unwrap_or(rsrc);
            }
            function.info.scratch_rsrc_reg = rsrc;
            setup.descriptor = Some((rsrc, source));
        }
        setup
    }

    /// The preloaded SGPRs that the prologue reads.
    fn inputs(&self) -> impl Iterator<Item = PhysReg> + use<> {
        let sources = [self.flat_scratch, self.descriptor.map(|(_, source)| source)];
        let regs = sources
            .into_iter()
            .flatten()
            .filter_map(|source| match source {
                Source::Preloaded(reg) | Source::Table(reg) | Source::Pointer(reg) => Some(reg),
                Source::Relocation => None,
            });
        regs.chain(
            self.wave_offset
                .filter(|_| sources.iter().any(Option::is_some)),
        )
    }

    pub(super) fn declare_inputs(&self, function: &mut Function) {
        for input in self.inputs() {
            add_live_in(&mut function.blocks[..1], input);
            if !function.liveins.iter().any(|&(reg, _)| reg == input) {
                function.liveins.push((input, None));
            }
        }
    }

    pub(super) fn emit(&self, emitter: &mut Emitter, plan: &Plan) -> Result<(), Error> {
        // The pair that arrives with the base can be worked on in place, unless the body reads it too.
        let in_place = match self.flat_scratch {
            Some(Source::Preloaded(pair)) => emitter.take(pair),
            _ => None,
        };
        self.inputs().for_each(|input| emitter.avoid(input));
        let scc = if self.inputs().next().is_some() {
            emitter.park_scc()?
        } else {
            None
        };
        if let Some(source) = self.flat_scratch {
            self.set_flat_scratch(emitter, source, in_place)?;
        }
        if let Some((rsrc, source)) = self.descriptor {
            self.set_descriptor(emitter, rsrc, source)?;
        }
        prologue::start_stack(emitter, plan);
        emitter.restore_scc(scc);
        emitter.flag_all(InstrFlags::FRAME_SETUP);
        Ok(())
    }

    fn set_flat_scratch(
        &self,
        emitter: &mut Emitter,
        source: Source,
        in_place: Option<PhysReg>,
    ) -> Result<(), Error> {
        emitter.hit(SpillPath::KernelFlatScratch);
        let generation = emitter.subtarget.generation();
        let pair = match (generation, source) {
            (Generation::Gfx9, Source::Preloaded(_)) => Some(PhysReg::FLAT_SCR),
            _ => in_place.or_else(|| emitter.take_sgprs(2)),
        };
        let pair = pair.ok_or_else(|| {
            emitter.exhausted(Resource::Sgpr, "to compute the flat scratch base in")
        })?;
        let base = match source {
            Source::Preloaded(base) => base,
            _ => {
                load_from_table(emitter, op::S_LOAD_DWORDX2_IMM, pair, source);
                // The base is the descriptor's low 48 bits.
                emitter.binary(op::S_AND_B32, dword(pair, 1), dword(pair, 1), 0xffff);
                pair
            }
        };
        let wave_offset = self.wave_offset.map_or(Operand::Imm(0), Operand::from);
        if generation < Generation::Gfx9 {
            // These parts take a size, and an offset in units of 256 bytes.
            emitter.scalar_move(PhysReg::FLAT_SCR_LO, dword(base, 1));
            emitter.binary(op::S_ADD_I32, dword(pair, 0), dword(base, 0), wave_offset);
            emitter.binary(
                op::S_LSHR_B32,
                PhysReg::FLAT_SCR_HI,
                killed(dword(pair, 0)),
                8,
            );
        } else if generation == Generation::Gfx9 {
            add_wide(emitter, PhysReg::FLAT_SCR, base, wave_offset);
        } else {
            add_wide(emitter, pair, base, wave_offset);
            for (half, register) in pair.dwords().zip(FLAT_SCRATCH_HARDWARE_REGISTERS) {
                emitter.push(
                    emitter
                        .build(op::S_SETREG_B32)
                        .arg(killed(half))
                        .imm(register),
                );
            }
        }
        Ok(())
    }

    fn set_descriptor(
        &self,
        emitter: &mut Emitter,
        rsrc: PhysReg,
        source: Source,
    ) -> Result<(), Error> {
        emitter.hit(SpillPath::KernelDescriptor);
        let mut wave_offset = self.wave_offset.map(Operand::from);
        if let Some(offset) = self.wave_offset.filter(|offset| offset.overlaps(rsrc)) {
            let copy = emitter.take_sgprs(1).ok_or_else(|| {
                emitter.exhausted(Resource::Sgpr, "to keep the wave's scratch offset in")
            })?;
            emitter.scalar_move(copy, offset);
            wave_offset = Some(killed(copy).into());
        }
        let base = PhysReg::tuple(Bank::Sgpr, rsrc.index(), 2);
        match source {
            Source::Preloaded(buffer) if buffer == rsrc => {}
            Source::Preloaded(buffer) if buffer.size() == rsrc.size() => {
                emitter.unary(op::COPY, rsrc, buffer)
            }
            Source::Table(_) => {
                load_from_table(emitter, op::S_LOAD_DWORDX4_IMM, rsrc, source);
                // The driver's descriptor has the stride of a wave of 64.
                if emitter.subtarget.is_wave32() {
                    emitter.binary(op::S_BITSET0_B32, dword(rsrc, 3), 21, dword(rsrc, 3));
                }
            }
            Source::Preloaded(_) | Source::Pointer(_) | Source::Relocation => {
                match source {
                    Source::Preloaded(pair) => emitter.scalar_move(base, pair),
                    Source::Pointer(pointer) => {
                        load_constant(emitter, op::S_LOAD_DWORDX2_IMM, base, pointer, 0)
                    }
                    _ => (0..2).for_each(|word| {
                        let name = format!("SCRATCH_RSRC_DWORD{word}");
                        emitter.scalar_move(
                            dword(rsrc, word),
                            Symbol {
                                name,
                                external: true,
                                ..Symbol::default()
                            },
                        );
                    }),
                }
                emitter.scalar_move(dword(rsrc, 2), -1);
                emitter.scalar_move(dword(rsrc, 3), descriptor_flags(&emitter.subtarget));
            }
        }
        if let Some(wave_offset) = wave_offset {
            add_wide(emitter, base, base, wave_offset);
        }
        Ok(())
    }
}

fn dword(reg: PhysReg, position: u32) -> PhysReg {
    PhysReg::tuple(reg.bank(), reg.index() + position, 1)
}

fn add_wide(emitter: &mut Emitter, dst: PhysReg, source: PhysReg, addend: Operand) {
    emitter.push(
        emitter
            .build(op::S_ADD_U32)
            .def(dword(dst, 0))
            .arg(dword(source, 0))
            .arg(addend),
    );
    emitter.binary(op::S_ADDC_U32, dword(dst, 1), dword(source, 1), 0);
}

/// Loads the start of the scratch descriptor that PAL provides into `dst`.
fn load_from_table(emitter: &mut Emitter, load: Opcode, dst: PhysReg, source: Source) {
    let Source::Table(low) = source else {
        return;
    };
    let function = emitter.function;
    let pointer = PhysReg::tuple(dst.bank(), dst.index(), 2);
    let high =
        function
            .attribute("amdgpu-git-ptr-high")
            .and_then(|text| match text.strip_prefix("0x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            });
    // The table is in the code's own 4 GB unless the attribute says otherwise.
    let mut low = Operand::from(low);
    if low.as_phys().is_some_and(|low| low.overlaps(pointer))
        && let Some(copy) = emitter.take_sgprs(1)
    {
        emitter.scalar_move(copy, low);
        low = killed(copy).into();
    }
    match high.filter(|&high| high != u32::MAX) {
        Some(high) => emitter.scalar_move(dword(pointer, 1), i64::from(high)),
        None => emitter.push(emitter.build(op::S_GETPC_B64_pseudo).def(pointer)),
    }
    emitter.scalar_move(dword(pointer, 0), low);
    let entry = if function.calling_conv == CallingConv::Cs {
        16
    } else {
        0
    };
    let unit = if emitter.subtarget.generation() < Generation::Gfx8 {
        4
    } else {
        1
    };
    load_constant(emitter, load, dst, pointer, entry / unit);
}

fn load_constant(emitter: &mut Emitter, load: Opcode, dst: PhysReg, pointer: PhysReg, offset: i64) {
    let memory = format!(
        "(dereferenceable invariant load (s{}), align 4, addrspace 4)",
        dst.bits()
    );
    emitter.push(
        emitter
            .build(load)
            .def(dst)
            .arg(pointer)
            .imm(offset)
            .memory(memory),
    );
}

/// The last dword of a swizzled scratch descriptor.
fn descriptor_flags(subtarget: &Subtarget) -> i64 {
    const ADD_LANE_ID: i64 = 1 << 23;
    const ELEMENT_OF_4_BYTES: i64 = 1 << 19;
    let index_stride = if subtarget.is_wave32() {
        2 << 21
    } else {
        3 << 21
    };
    let hsa = i64::from(subtarget.os() == Os::Hsa);
    let (translated, uncached) = (hsa << 24, hsa << 28);
    let format = match subtarget.generation() {
        Generation::Gfx6 | Generation::Gfx7 => 0xf000 | ELEMENT_OF_4_BYTES | translated,
        Generation::Gfx8 => ELEMENT_OF_4_BYTES | translated | uncached,
        Generation::Gfx9 => 0,
        // 32-bit floats, resource level 1, and raw bounds checks.
        _ => 22 << 12 | 1 << 24 | 3 << 28,
    };
    ADD_LANE_ID | index_stride | format
}
