//! Faults in what a function says of itself and of its callees: the header's fields, and register masks.
//!
//! A field has a rule where the hardware, the loader or the ABI reads it. The others only steer later passes, and
//! running those shows whether a change is harmful.

use laneproof_mir::{
    Bank, CallingConv, Extra, Features, Function, Instr, OpFlags, Operand, PhysReg, RegMask, Stage,
};
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::Base;
use super::damage::{Mutant, rule};

/// The fields that [`Damage::Header`](super::Damage::Header) changes. Stack objects have their own kind of fault.
pub const HEADER_FIELDS: [&str; 55] = [
    "calling convention",
    "attributes",
    "alignment",
    "tracksRegLiveness",
    "isSSA",
    "liveins",
    "calleeSavedRegisters",
    "registers",
    "stackSize",
    "maxAlignment",
    "adjustsStack",
    "hasCalls",
    "hasTailCall",
    "isFrameAddressTaken",
    "isReturnAddressTaken",
    "isCalleeSavedInfoValid",
    "maxCallFrameSize",
    "localFrameSize",
    "offsetAdjustment",
    "hasOpaqueSPAdjustment",
    "isEntryFunction",
    "isChainFunction",
    "isWholeWaveFunction",
    "hasInitWholeWave",
    "hasSpilledSGPRs",
    "hasSpilledVGPRs",
    "returnsVoid",
    "scratchRSrcReg",
    "frameOffsetReg",
    "stackPtrOffsetReg",
    "argumentInfo",
    "mode",
    "occupancy",
    "wwmReservedRegs",
    "spillPhysVGPRs",
    "scavengeFI",
    "vgprForAGPRCopy",
    "sgprForEXECCopy",
    "longBranchReservedReg",
    "explicitKernArgSize",
    "maxKernArgAlign",
    "ldsSize",
    "gdsSize",
    "dynLDSAlign",
    "noSignedZerosFPMath",
    "memoryBound",
    "waveLimiter",
    "bytesInStackArgArea",
    "psInputAddr",
    "psInputEnable",
    "highBitsOf32BitAddress",
    "maxMemoryClusterDWords",
    "numKernargPreloadSGPRs",
    "dynamicVGPRBlockSize",
    "scratchReservedForDynamicVGPRs",
];

/// What a kernel asks of the loader. Generated kernels ask for nothing, so each is given these.
pub(super) const RESOURCES: [(&str, &str); 5] = [
    ("explicitKernArgSize", "64"),
    ("maxKernArgAlign", "32"),
    ("ldsSize", "256"),
    ("gdsSize", "64"),
    ("dynLDSAlign", "32"),
];

/// Why a change is harmful, if a rule says so.
type Harm = Option<&'static str>;

fn flip(flag: &mut bool) -> Harm {
    *flag = !*flag;
    None
}

fn set(extra: &mut Extra, key: &str, value: &str) -> Harm {
    extra.retain(|(other, _)| other != key);
    extra.push((key.to_owned(), value.to_owned()));
    None
}

fn has(function: &Function, test: impl Fn(&Instr) -> bool) -> bool {
    function.instrs().any(|(_, instr)| test(instr))
}

fn is_call(instr: &Instr) -> bool {
    instr.is(OpFlags::CALL) && !instr.is(OpFlags::RETURN)
}

/// An aligned tuple that overlaps a register which the function names.
fn register_in_use(
    function: &Function,
    bank: Bank,
    dwords: u32,
    random: &mut impl Rng,
) -> Option<PhysReg> {
    let operands = function.instrs().flat_map(|(_, instr)| instr.regs());
    let named = operands.filter_map(|operand| operand.reg.phys());
    let reg = named.filter(|reg| reg.bank() == bank).choose(random)?;
    PhysReg::new(bank, reg.index() / dwords * dwords, dwords)
}

/// Changes one of [`HEADER_FIELDS`].
pub(super) fn change_field(base: &Base, random: &mut impl Rng) -> Option<Mutant> {
    let &field = HEADER_FIELDS.choose(random)?;
    let mut mutant = base.after.clone();
    let harm = change(field, base, &mut mutant, random)?;
    Some(Mutant {
        field: Some(field),
        ..Mutant::new(mutant).harmful_by(harm)
    })
}

fn change(field: &str, base: &Base, mutant: &mut Function, random: &mut impl Rng) -> Option<Harm> {
    let (intact, frame) = (&base.after, &mut mutant.frame);
    Some(match field {
        "calling convention" => {
            mutant.calling_conv = match intact.calling_conv {
                CallingConv::Kernel => CallingConv::Cs,
                CallingConv::C => CallingConv::Gfx,
                _ => CallingConv::C,
            };
            Some("callers and the loader follow another convention")
        }
        "attributes" => {
            let key = intact.attributes.keys().choose(random)?;
            mutant.attributes.remove(key).and(Some(None))?
        }
        "alignment" => set(&mut mutant.extra, field, "64"),
        "tracksRegLiveness" => flip(&mut mutant.tracks_reg_liveness),
        "isSSA" => {
            mutant.declared_ssa = Some(!intact.is_ssa());
            None
        }
        "liveins" => {
            if mutant.liveins.pop().is_none() {
                let reg = register_in_use(intact, Bank::Sgpr, 1, random)?;
                mutant.liveins.push((reg, None));
            }
            None
        }
        "calleeSavedRegisters" => {
            let saved = intact.callee_saved(base.options.release);
            mutant.callee_saved_registers = Some(Vec::new());
            let is_lost = |reg: PhysReg| reg.is_vector() && saved.overlaps(reg);
            let writes = |instr: &Instr| instr.defs().filter_map(|def| def.reg.phys()).any(is_lost);
            let returns = |instr: &Instr| instr.opcode == laneproof_mir::op::SI_RETURN;
            let is_unsaved = base.awaits_frame() && has(intact, writes) && has(intact, returns);
            rule(
                is_unsaved,
                "a callee-saved register is written and will not be saved",
            )
        }
        "registers" => {
            let info = mutant.vregs.iter_mut().filter(|info| info.class.is_some());
            flip(&mut info.choose(random)?.wwm)
        }
        "stackSize" | "maxAlignment" | "localFrameSize" => {
            let number = match field {
                "stackSize" => &mut frame.stack_size,
                "maxAlignment" => &mut frame.max_alignment,
                _ => &mut frame.local_frame_size,
            };
            *number = *[*number / 2, (*number * 2).max(64)].choose(random)?;
            None
        }
        "maxCallFrameSize" => {
            frame.max_call_frame_size = Some(frame.max_call_frame_size.map_or(0, |size| size + 16));
            None
        }
        "adjustsStack" => flip(&mut frame.adjusts_stack),
        "hasCalls" => flip(&mut frame.has_calls).or(rule(
            !frame.has_calls && has(intact, is_call),
            "the callee's stack and registers are not counted",
        )),
        "hasTailCall" => flip(&mut frame.has_tail_call),
        "isFrameAddressTaken" => flip(&mut frame.is_frame_address_taken),
        "isReturnAddressTaken" => flip(&mut frame.is_return_address_taken),
        "isCalleeSavedInfoValid" => flip(&mut frame.is_callee_saved_info_valid),
        "offsetAdjustment" => set(&mut frame.extra, field, "16"),
        "hasOpaqueSPAdjustment" => set(&mut frame.extra, field, "true"),
        _ => return change_info(field, base, mutant, random),
    })
}

/// Changes a field of `machineFunctionInfo`.
fn change_info(
    field: &str,
    base: &Base,
    mutant: &mut Function,
    random: &mut impl Rng,
) -> Option<Harm> {
    const ENTERED_OTHERWISE: Harm = Some("the function is entered in another way than it expects");
    let (intact, info) = (&base.after, &mut mutant.info);
    let is_kernel = intact.info.is_entry_function;
    let mask_dwords = intact.subtarget.wave_size() / 32;
    let mut in_use = |bank, dwords| register_in_use(intact, bank, dwords, random);
    Some(match field {
        "isEntryFunction" => flip(&mut info.is_entry_function).or(ENTERED_OTHERWISE),
        "isChainFunction" => flip(&mut info.is_chain_function).or(ENTERED_OTHERWISE),
        "isWholeWaveFunction" => flip(&mut info.is_whole_wave_function).or(ENTERED_OTHERWISE),
        "hasInitWholeWave" => flip(&mut info.has_init_whole_wave),
        "hasSpilledSGPRs" => flip(&mut info.has_spilled_sgprs),
        "hasSpilledVGPRs" => flip(&mut info.has_spilled_vgprs),
        "returnsVoid" => flip(&mut info.returns_void),
        "scratchRSrcReg" | "frameOffsetReg" | "stackPtrOffsetReg" => {
            let (reg, dwords, is_passed) = match field {
                "scratchRSrcReg" => (
                    &mut info.scratch_rsrc_reg,
                    4,
                    !intact.subtarget.uses_flat_scratch(),
                ),
                "frameOffsetReg" => (&mut info.frame_offset_reg, 1, false),
                _ => (&mut info.stack_ptr_offset_reg, 1, true),
            };
            *reg = in_use(Bank::Sgpr, dwords)?;
            let spills = |instr: &Instr| {
                instr.opcode.spill().is_some()
                    && instr.regs().any(|data| intact.is_vector(data.reg))
            };
            let is_needed = is_passed && !is_kernel && base.awaits_frame() && has(intact, spills);
            rule(
                is_needed,
                "the frame is sought through a register that the caller does not pass",
            )
        }
        "argumentInfo" => {
            let key = intact.info.arguments.keys().choose(random)?;
            match random.random() {
                true => info.arguments.remove(key),
                false => info.arguments.insert(key.clone(), PhysReg::sgpr(20).into()),
            };
            let is_given = base.before.info.arguments.contains_key(key);
            rule(
                is_kernel && is_given,
                "the hardware passes a kernel's input elsewhere",
            )
        }
        "mode" => {
            let mode = &mut info.mode;
            let bits = [
                &mut mode.ieee,
                &mut mode.dx10_clamp,
                &mut mode.fp32_input_denormals,
                &mut mode.fp32_output_denormals,
                &mut mode.fp64_fp16_input_denormals,
                &mut mode.fp64_fp16_output_denormals,
            ];
            flip(bits.into_iter().choose(random)?);
            let reads_mode = |instr: &Instr| instr.opcode.implicit_uses().contains(&PhysReg::MODE);
            let is_read = (is_kernel || base.stage == Stage::Ssa) && has(intact, reads_mode);
            rule(
                is_read,
                "floating-point instructions are run or folded under another mode",
            )
        }
        "occupancy" => {
            info.occupancy = info.occupancy % 8 + 1;
            None
        }
        "wwmReservedRegs" | "spillPhysVGPRs" => {
            let list = match field {
                "wwmReservedRegs" => &mut info.wwm_reserved_regs,
                _ => &mut info.spill_phys_vgprs,
            };
            if list.pop().is_none() {
                list.push(in_use(Bank::Vgpr, 1)?);
            }
            None
        }
        "scavengeFI" => {
            info.scavenge_fi = intact.frame.objects.keys().copied().choose(random);
            None
        }
        "vgprForAGPRCopy" | "sgprForEXECCopy" | "longBranchReservedReg" => {
            let (reg, bank, dwords) = match field {
                "vgprForAGPRCopy" => (&mut info.vgpr_for_agpr_copy, Bank::Vgpr, 1),
                "sgprForEXECCopy" => (&mut info.sgpr_for_exec_copy, Bank::Sgpr, mask_dwords),
                _ => (&mut info.long_branch_reserved_reg, Bank::Sgpr, 2),
            };
            *reg = in_use(bank, dwords);
            None
        }
        "memoryBound" | "waveLimiter" | "noSignedZerosFPMath" => {
            set(&mut info.extra, field, "true")
        }
        "numKernargPreloadSGPRs" => set(&mut info.extra, field, "2").or(rule(
            is_kernel && intact.subtarget.has(Features::GFX90A_INSTS),
            "preloaded arguments displace a kernel's system SGPRs",
        )),
        _ => {
            let is_asked = base
                .before
                .info
                .extra
                .iter()
                .any(|(key, value)| key == field && value != "16")
                && RESOURCES.iter().any(|(key, _)| *key == field);
            set(&mut info.extra, field, "16");
            rule(
                is_kernel && is_asked,
                "a kernel asks the loader for less than it needs",
            )
        }
    })
}

/// Widens a call's register mask by one register, narrows it by one, or leaves it out.
pub(super) fn replace_mask(base: &Base, random: &mut impl Rng) -> Option<Mutant> {
    let intact = &base.after;
    let (at, call) = intact
        .instrs()
        .filter(|(_, instr)| is_call(instr))
        .choose(random)?;
    let mut operands = call.operands.iter().enumerate();
    let (index, kept) = operands.find_map(|(index, operand)| match operand {
        Operand::RegMask(mask) => Some((
            index,
            mask.preserved(&intact.subtarget, base.options.release)?,
        )),
        _ => None,
    })?;
    let mut regs: Vec<PhysReg> = kept.iter().map(|unit| unit.dword()).collect();
    regs.dedup();
    let widened = Some("a call is said to keep a register that the callee may destroy");
    let mut mutant = intact.clone();
    let harm = match random.random_range(0..4) {
        0 => {
            mutant[at].operands.remove(index);
            return Some(Mutant::at(mutant, at).harmful_by(widened));
        }
        1 => {
            regs.remove((0..regs.len()).choose(random)?);
            None
        }
        _ => {
            let vgprs = (1..40).map(PhysReg::vgpr);
            let volatile = vgprs
                .chain((4..30).map(PhysReg::sgpr))
                .chain([PhysReg::VCC]);
            regs.push(volatile.filter(|&reg| !kept.overlaps(reg)).choose(random)?);
            widened
        }
    };
    mutant[at].operands[index] = RegMask::Custom(regs).into();
    Some(Mutant::at(mutant, at).harmful_by(harm))
}
