//! Loads a module, and sets up a launch as AMDGPUUsage's "Initial Kernel Execution State" says.

use laneproof_mir::{FrameIndex, Function, Generation, OpFlags, Operand, PhysReg, RegFlags, op};
use rustc_hash::FxHashMap;

use super::memory::{FLAT_SCRATCH_BASE, LDS_APERTURE, Memory, SCRATCH_APERTURE};
use super::registers::{File, Registers};
use super::wave::Wave;
use super::{Done, Halt, Launch};
use crate::program::{Anchor, Place, Program, Source};
use crate::semantics::{Symbol, decode, mode_register};

/// The address of the first function, and the distance between two. The program counter reads as 0.
const CODE: [u64; 2] = [0x10_0000_0000, 0x1_0000];
const GLOBAL_OFFSET_TABLE: u64 = 0x20_0000_0000;
const ARGUMENTS: u64 = 0x30_0000_0000;
const DISPATCH_PACKET: u64 = 0x40_0000_0000;

/// Where the dispatch's scratch memory is, and where in that the wave's. Their sum carries into the high half.
const SCRATCH: [u64; 2] = [0x50_ffff_0000, 0x3_0000];
/// The fields of the scratch descriptor besides its address.
const DESCRIPTOR_FIELDS: [u64; 2] = [1 << 63, 0x00e0_0000_ffff_ffff];

/// Before frames are built, each function's objects have a place of their own above this address. The stack lies below.
const OBJECTS: u32 = 0x1_0000;

/// The offsets of the apertures among the implicit arguments, and the size of those.
const IMPLICIT_ARGUMENTS: [usize; 3] = [192, 196, 256];

pub(super) struct Routine {
    pub(super) function: Function,
    pub(super) program: Program,
    pub(super) objects: FxHashMap<FrameIndex, Source>,
}

/// The position of the function at an address.
pub(super) fn function_at(address: u64) -> Option<usize> {
    let offset = address
        .checked_sub(CODE[0])
        .filter(|offset| offset % CODE[1] == 0)?;
    usize::try_from(offset / CODE[1]).ok()
}

/// What the scratch descriptor holds once the wave's offset has been added.
pub(super) fn wave_descriptor() -> [u64; 2] {
    [
        DESCRIPTOR_FIELDS[0] | (SCRATCH[0] + SCRATCH[1]),
        DESCRIPTOR_FIELDS[1],
    ]
}

/// The same for FLAT_SCR. Before gfx9 it has a size, which nothing here checks, below an offset in units of 256.
pub(super) fn is_wave_flat_scratch(bits: u64, generation: Generation) -> bool {
    let base = SCRATCH[0] + SCRATCH[1];
    if generation < Generation::Gfx9 {
        bits >> 32 == u64::from(base as u32 >> 8)
    } else {
        bits == base
    }
}

/// Puts in each relocation's value, and takes away the flag that would have an operand read as nothing.
fn link(function: &mut Function, names: &[String]) -> Done {
    for instr in function.instrs_mut() {
        instr
            .regs_mut()
            .for_each(|reg| reg.flags.remove(RegFlags::UNDEF));
        let is_whole = matches!(
            instr.opcode,
            op::SI_PC_ADD_REL_OFFSET64 | op::S_ADD_U64 | op::S_MOV_B64
        );
        if instr.is(OpFlags::CALL) || instr.opcode == op::INLINEASM {
            continue;
        }
        for operand in &mut instr.operands {
            let Operand::Symbol(symbol) = operand else {
                continue;
            };
            let index = names
                .iter()
                .position(|name| *name == symbol.name.trim_matches('"'));
            let index = index
                .ok_or_else(|| Halt::Unsupported(format!("address for @{}", symbol.name)))?
                as u64;
            let address = if symbol.target_flags.contains("gotprel") {
                GLOBAL_OFFSET_TABLE + 8 * index
            } else {
                CODE[0] + CODE[1] * index
            };
            let is_high = symbol.target_flags.ends_with("-hi");
            *operand = Operand::Imm(if is_whole {
                address as i64
            } else {
                i64::from((address >> (32 * u8::from(is_high))) as i32)
            });
        }
    }
    Ok(())
}

pub(super) fn load(functions: Vec<Function>) -> Done<Vec<Routine>> {
    let names: Vec<_> = functions
        .iter()
        .map(|function| function.name.clone())
        .collect();
    let mut next = u64::from(OBJECTS);
    let routine = |mut function: Function| {
        link(&mut function, &names)?;
        let place = |(&index, object): (&FrameIndex, &laneproof_mir::StackObject)| {
            if let FrameIndex::Fixed(_) = index {
                return (
                    index,
                    Source::Frame {
                        anchor: Anchor::Stack { align: 1 },
                        offset: object.offset as i32,
                    },
                );
            }
            let bits = next.next_multiple_of(object.alignment.max(1));
            next = bits + object.size;
            (index, Source::Const { width: 32, bits })
        };
        let objects: FxHashMap<_, _> = function.frame.objects.iter().map(place).collect();
        let program = decode(&function, &|index| objects[&index], &Default::default())
            .map_err(|error| Halt::Unsupported(error.to_string()))?;
        Ok(Routine {
            function,
            program,
            objects,
        })
    };
    functions.into_iter().map(routine).collect()
}

fn constants(routines: &[Routine], launch: &Launch) -> Vec<(u64, Vec<u8>)> {
    let [private, shared, size] =
        IMPLICIT_ARGUMENTS.map(|offset| launch.arguments.len().next_multiple_of(8) + offset);
    let mut arguments = launch.arguments.clone();
    arguments.resize(size, 0);
    arguments[private..private + 4].copy_from_slice(&SCRATCH_APERTURE.to_le_bytes());
    arguments[shared..shared + 4].copy_from_slice(&LDS_APERTURE.to_le_bytes());
    let addresses =
        (0..routines.len() as u64).flat_map(|index| (CODE[0] + CODE[1] * index).to_le_bytes());
    // The header, the number of dimensions, and the size of a work-group in each.
    let mut packet: Vec<_> = [0, 1, launch.work_items as u16, 1, 1]
        .into_iter()
        .flat_map(u16::to_le_bytes)
        .collect();
    packet.resize(64, 0);
    vec![
        (ARGUMENTS, arguments),
        (GLOBAL_OFFSET_TABLE, addresses.collect()),
        (DISPATCH_PACKET, packet),
    ]
}

pub(super) fn launch<'a>(routines: &'a [Routine], launch: &Launch) -> Done<Wave<'a>> {
    let kernel = routines
        .iter()
        .find(|routine| routine.function.name == launch.kernel);
    let kernel = kernel.ok_or_else(|| Halt::Unsupported(format!("kernel @{}", launch.kernel)))?;
    let (info, junk) = (&kernel.function.info, Symbol(launch.seed));
    if !(1..=kernel.function.subtarget.wave_size()).contains(&launch.work_items) {
        return Err(Halt::Unsupported(format!(
            "wave of {} work-items",
            launch.work_items
        )));
    }
    let locations = &kernel.program.locations;
    let mut registers = Registers {
        physical: File::new(junk),
        own: File::new(junk.with(1)),
        locations,
    };
    let (lds, scratch) = (
        u64::from(LDS_APERTURE) << 32,
        u64::from(SCRATCH_APERTURE) << 32,
    );
    let argument = |key| info.argument_reg(key);
    let scalars = [
        (argument("dispatchPtr"), DISPATCH_PACKET),
        (argument("kernargSegmentPtr"), ARGUMENTS),
        (argument("flatScratchInit"), SCRATCH[0]),
        (argument("privateSegmentWaveByteOffset"), SCRATCH[1]),
        (
            argument("privateSegmentBuffer"),
            DESCRIPTOR_FIELDS[0] | SCRATCH[0],
        ),
        (argument("workGroupIDX"), 0),
        (argument("workGroupIDY"), 0),
        (argument("workGroupIDZ"), 0),
        (PhysReg::from_name("src_shared_base"), lds),
        (PhysReg::from_name("src_private_base"), scratch),
        (PhysReg::from_name("src_flat_scratch_base_lo"), 0),
        (
            PhysReg::from_name("src_flat_scratch_base_hi"),
            FLAT_SCRATCH_BASE >> 32,
        ),
        (Some(PhysReg::MODE), mode_register(&kernel.function).into()),
        (Some(PhysReg::EXEC), u64::MAX >> (64 - launch.work_items)),
    ];
    for (reg, bits) in scalars {
        reg.into_iter()
            .for_each(|reg| registers.set(reg.into(), 0, bits));
    }
    if let Some(descriptor) = argument("privateSegmentBuffer") {
        registers.set(Place::from(descriptor).slice(4, 4), 0, DESCRIPTOR_FIELDS[1]);
    }
    // Where the three share a register, the last to be set is the one that is not 0.
    for (key, step) in [("workItemIDZ", 0), ("workItemIDY", 0), ("workItemIDX", 1)] {
        for (reg, lane) in argument(key)
            .into_iter()
            .flat_map(|reg| (0..launch.work_items).map(move |lane| (reg, lane)))
        {
            registers.set(reg.into(), lane as usize, (step * lane).into());
        }
    }
    let memory = Memory::new(&launch.buffers, constants(routines, launch), junk);
    Ok(Wave::new(routines, kernel, registers, memory, junk))
}
