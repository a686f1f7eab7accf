//! The YAML keys of a function.

use super::documents::Excerpt;
use super::yaml::Node;
use super::{Result, operand};
use crate::dialect::{self, keys};
use crate::{
    Argument, ArgumentPlace, Extra, Frame, FrameIndex, Function, FunctionInfo, Generation, Mode,
    ObjectKind, PhysReg, Reg, StackId, StackObject, VirtReg, VirtRegInfo,
};

/// Larger objects and offsets than any scratch memory are refused, so that sums of them cannot overflow.
const MAX_BYTES: u64 = 1 << 40;
const MAX_OBJECT_ID: u32 = 1 << 18;

pub(super) fn vreg_entry(function: &mut Function, reg: VirtReg) -> &mut VirtRegInfo {
    if reg.index() >= function.vregs.len() {
        function
            .vregs
            .resize_with(reg.index() + 1, VirtRegInfo::default);
    }
    &mut function[reg]
}

/// Keeps a key that the model does not interpret, unless it has its default value.
fn keep(extra: &mut Extra, key: &str, node: &Node<'_>) {
    if !node.is_empty() && !node.text().is_ok_and(|value| keys::is_default(key, value)) {
        extra.push((key.to_owned(), node.to_string()));
    }
}

fn phys(node: &Node<'_>) -> Result<PhysReg> {
    node.text()?
        .strip_prefix('$')
        .and_then(PhysReg::from_name)
        .ok_or_else(|| node.expected("a physical register"))
}

fn optional_phys(node: &Node<'_>) -> Result<Option<PhysReg>> {
    Ok(if node.is_empty() {
        None
    } else {
        Some(phys(node)?).filter(|reg| *reg != PhysReg::NONE)
    })
}

fn phys_list(node: &Node<'_>) -> Result<Vec<PhysReg>> {
    node.items()?.iter().map(phys).collect()
}

/// A numbered virtual register. A named one is only a hint here, and gives `None`.
fn virt(node: &Node<'_>) -> Result<Option<VirtReg>> {
    Ok(node
        .text()?
        .strip_prefix('%')
        .and_then(operand::virtual_register))
}

fn bytes(node: &Node<'_>) -> Result<u64> {
    Some(node.number()?)
        .filter(|bytes| *bytes < MAX_BYTES)
        .ok_or_else(|| node.expected("a size below 2^40").over_limit())
}

fn offset(node: &Node<'_>) -> Result<i64> {
    Some(node.number::<i64>()?)
        .filter(|offset| offset.unsigned_abs() < MAX_BYTES)
        .ok_or_else(|| node.expected("an offset within 2^40").over_limit())
}

fn alignment(node: &Node<'_>) -> Result<u64> {
    Some(bytes(node)?.max(1))
        .filter(|bytes| bytes.is_power_of_two())
        .ok_or_else(|| node.expected("a power of two"))
}

/// Fills in the function. Returns the body if it was not cut out before, as in an indented document.
pub(super) fn read<'a>(root: &'a Node<'_>, function: &mut Function) -> Result<Option<Excerpt<'a>>> {
    let mut body = None;
    for (key, node) in root.entries()? {
        match &**key {
            // llc derives these, and a pass may make them stale.
            "name" | "noPhis" | "noVRegs" | "hasFakeUses" => {}
            "body" => {
                body = Some(Excerpt {
                    text: node.text()?,
                    line: node.line,
                    indent: node.column - 1,
                })
            }
            "tracksRegLiveness" => function.tracks_reg_liveness = node.flag()?,
            "isSSA" => function.declared_ssa = Some(node.flag()?),
            "calleeSavedRegisters" => function.callee_saved_registers = Some(phys_list(node)?),
            "registers" => node
                .items()?
                .iter()
                .try_for_each(|item| read_register(item, function))?,
            "liveins" => {
                for item in node.items()? {
                    let receiver = item.get("virtual-reg")?.map(virt).transpose()?.flatten();
                    function
                        .liveins
                        .push((phys(item.require("reg")?)?, receiver));
                }
            }
            "frameInfo" => read_frame_info(node, &mut function.frame)?,
            "stack" => read_objects(node, FrameIndex::Stack, &mut function.frame)?,
            "fixedStack" => read_objects(node, FrameIndex::Fixed, &mut function.frame)?,
            "machineFunctionInfo" => read_info(node, &mut function.info)?,
            key => keep(&mut function.extra, key, node),
        }
    }
    if function.subtarget.generation() >= Generation::Gfx12 {
        // The hardware has lost these two bits, and llc ignores what the text says of them.
        let convention = function.calling_conv;
        let is_shader = (convention.is_entry() && !convention.is_kernel()) || convention.is_chain();
        function.info.mode.ieee = !is_shader;
        function.info.mode.dx10_clamp = true;
    }
    Ok(body)
}

fn read_register(item: &Node<'_>, function: &mut Function) -> Result<()> {
    let (id, class) = (item.require("id")?, item.require("class")?);
    let reg = operand::virtual_register(id.text()?)
        .ok_or_else(|| id.expected("a register number below 2^20").over_limit())?;
    let subtarget = function.subtarget;
    let info = vreg_entry(function, reg);
    match class.text()? {
        bank if operand::is_generic_bank(bank) => info.generic = Some(bank.into()),
        name => {
            info.class = Some(
                dialect::class(name, &subtarget)
                    .ok_or_else(|| class.expected("a register class"))?,
            )
        }
    }
    if let Some(preferred) = item
        .get("preferred-register")?
        .filter(|node| !node.is_empty())
    {
        let is_physical = preferred.text()?.starts_with('$');
        info.preferred = if is_physical {
            Some(Reg::Phys(phys(preferred)?))
        } else {
            virt(preferred)?.map(Reg::Virt)
        };
    }
    for flag in item.get("flags")?.map_or(Ok(&[][..]), Node::items)? {
        info.wwm |= flag.text()? == "WWM_REG";
    }
    Ok(())
}

fn read_frame_info(map: &Node<'_>, frame: &mut Frame) -> Result<()> {
    for (key, node) in map.entries()? {
        match &**key {
            "stackSize" => frame.stack_size = bytes(node)?,
            "maxAlignment" => frame.max_alignment = alignment(node)?,
            "adjustsStack" => frame.adjusts_stack = node.flag()?,
            "hasCalls" => frame.has_calls = node.flag()?,
            "hasTailCall" => frame.has_tail_call = node.flag()?,
            "isFrameAddressTaken" => frame.is_frame_address_taken = node.flag()?,
            "isReturnAddressTaken" => frame.is_return_address_taken = node.flag()?,
            "isCalleeSavedInfoValid" => frame.is_callee_saved_info_valid = node.flag()?,
            "maxCallFrameSize" => {
                frame.max_call_frame_size =
                    Some(bytes(node)?).filter(|size| *size != u32::MAX.into())
            }
            "localFrameSize" => frame.local_frame_size = bytes(node)?,
            key => keep(&mut frame.extra, key, node),
        }
    }
    Ok(())
}

fn read_objects(list: &Node<'_>, index: fn(u32) -> FrameIndex, frame: &mut Frame) -> Result<()> {
    for item in list.items()? {
        let id = item.require("id")?;
        let index = index(
            Some(id.number()?)
                .filter(|id| *id < MAX_OBJECT_ID)
                .ok_or_else(|| id.expected("an id below 2^18").over_limit())?,
        );
        // This size is LLVM's mark of a deleted object.
        if item
            .get("size")?
            .is_some_and(|size| size.number() == Ok(u64::MAX))
        {
            continue;
        }
        if frame.objects.insert(index, read_object(item)?).is_some() {
            return Err(id.error(format!("{index} is defined twice")));
        }
    }
    Ok(())
}

fn read_object(item: &Node<'_>) -> Result<StackObject> {
    let mut object = StackObject::new(ObjectKind::Default, 0, 1);
    for (key, node) in item.entries()? {
        match &**key {
            "id" => {}
            "name" => object.name = node.text()?.to_owned(),
            "type" => {
                object.kind = match node.text()? {
                    "default" => ObjectKind::Default,
                    "spill-slot" => ObjectKind::SpillSlot,
                    "variable-sized" => ObjectKind::VariableSized,
                    _ => return Err(node.expected("default, spill-slot or variable-sized")),
                }
            }
            "offset" => object.offset = offset(node)?,
            "size" => object.size = bytes(node)?,
            "alignment" => object.alignment = alignment(node)?,
            "stack-id" => {
                object.stack_id = match node.text()? {
                    "default" => StackId::Default,
                    "sgpr-spill" => StackId::SgprSpill,
                    "noalloc" => StackId::NoAlloc,
                    _ => return Err(node.expected("default, sgpr-spill or noalloc")),
                }
            }
            "callee-saved-register" => object.callee_saved_register = optional_phys(node)?,
            "local-offset" => object.local_offset = Some(offset(node)?),
            key => keep(&mut object.extra, key, node),
        }
    }
    Ok(object)
}

fn read_info(map: &Node<'_>, info: &mut FunctionInfo) -> Result<()> {
    for (key, node) in map.entries()? {
        match &**key {
            "isEntryFunction" => info.is_entry_function = node.flag()?,
            "isChainFunction" => info.is_chain_function = node.flag()?,
            "isWholeWaveFunction" => info.is_whole_wave_function = node.flag()?,
            "hasInitWholeWave" => info.has_init_whole_wave = node.flag()?,
            "hasSpilledSGPRs" => info.has_spilled_sgprs = node.flag()?,
            "hasSpilledVGPRs" => info.has_spilled_vgprs = node.flag()?,
            "returnsVoid" => info.returns_void = node.flag()?,
            "scratchRSrcReg" => info.scratch_rsrc_reg = phys(node)?,
            "frameOffsetReg" => info.frame_offset_reg = phys(node)?,
            "stackPtrOffsetReg" => info.stack_ptr_offset_reg = phys(node)?,
            "occupancy" => info.occupancy = node.number()?,
            "wwmReservedRegs" => info.wwm_reserved_regs = phys_list(node)?,
            "spillPhysVGPRs" => info.spill_phys_vgprs = phys_list(node)?,
            "vgprForAGPRCopy" => info.vgpr_for_agpr_copy = optional_phys(node)?,
            "sgprForEXECCopy" => info.sgpr_for_exec_copy = optional_phys(node)?,
            "longBranchReservedReg" => info.long_branch_reserved_reg = optional_phys(node)?,
            "scavengeFI" if node.is_empty() => {}
            "scavengeFI" => {
                let index = node
                    .text()?
                    .strip_prefix('%')
                    .and_then(operand::frame_index);
                info.scavenge_fi = Some(index.ok_or_else(|| node.expected("a stack object"))?);
            }
            "mode" => read_mode(node, &mut info.mode)?,
            "argumentInfo" => {
                for (name, entry) in node.entries()? {
                    let place = match entry.get("reg")? {
                        Some(reg) => ArgumentPlace::Reg(phys(reg)?),
                        None => ArgumentPlace::Stack(entry.require("offset")?.number()?),
                    };
                    let mask = entry.get("mask")?.map(Node::number).transpose()?;
                    info.arguments
                        .insert(name.to_string(), Argument { place, mask });
                }
            }
            key => keep(&mut info.extra, key, node),
        }
    }
    Ok(())
}

fn read_mode(map: &Node<'_>, mode: &mut Mode) -> Result<()> {
    for (key, node) in map.entries()? {
        let field = mode.fields().into_iter().find(|(name, _)| name == key);
        *field
            .ok_or_else(|| node.error(format!("'mode' has no key {}", super::quoted(key))))?
            .1 = node.flag()?;
    }
    Ok(())
}
