//! The YAML keys of a function. Keys that have their default value are left out.

use std::fmt::{self, Display, Write};

use crate::dialect::keys;
use crate::{
    ArgumentPlace, Extra, Frame, FrameIndex, Function, FunctionInfo, ObjectKind, PhysReg, Release,
    StackId, StackObject,
};

/// A YAML scalar, quoted if it needs to be.
pub(crate) struct YamlText<'a>(pub(crate) &'a str);

impl Display for YamlText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if text.bytes().all(is_plain)
            && text.bytes().any(|byte| byte.is_ascii_alphanumeric())
            && text != "null"
        {
            f.write_str(text)
        } else if text.contains(char::is_control) {
            f.write_char('"')?;
            text.chars().try_for_each(|c| match c {
                c if c.is_control() || c == '"' || c == '\\' => {
                    write!(f, "\\x{:02x}", u32::from(c))
                }
                c => f.write_char(c),
            })?;
            f.write_char('"')
        } else {
            write!(f, "'{}'", text.replace('\'', "''"))
        }
    }
}

/// The entries of a map, as far as the release knows their keys.
struct Map {
    release: Release,
    entries: Vec<String>,
}

impl Map {
    fn new(release: Release) -> Self {
        Self {
            release,
            entries: Vec::new(),
        }
    }

    fn put(&mut self, key: &str, value: impl Display) {
        if keys::exists(key, self.release) {
            self.entries.push(format!("{}: {value}", YamlText(key)));
        }
    }

    fn put_unless<T: Display + PartialEq>(&mut self, key: &str, value: T, default: T) {
        if value != default {
            self.put(key, value);
        }
    }

    fn put_quoted(&mut self, key: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.put(key, format_args!("'{value}'"));
        }
    }

    fn put_regs(&mut self, key: &str, regs: &[PhysReg]) {
        let regs: Vec<_> = regs.iter().map(|reg| format!("'{reg}'")).collect();
        self.put(key, format_args!("[ {} ]", regs.join(", ")));
    }

    fn put_extra(&mut self, extra: &Extra) {
        extra.iter().for_each(|(key, value)| self.put(key, value));
    }

    /// Nests lines under a key, each after `prefix`.
    fn put_lines(&mut self, key: &str, prefix: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.entries.push(format!("{key}:"));
            self.entries
                .extend(lines.into_iter().map(|line| format!("  {prefix}{line}")));
        }
    }

    fn flow(self) -> String {
        format!("{{ {} }}", self.entries.join(", "))
    }
}

pub(super) fn write(out: &mut String, function: &Function, release: Release) -> fmt::Result {
    let mut map = Map::new(release);
    map.put("name", YamlText(&function.name));
    map.put_unless("tracksRegLiveness", function.tracks_reg_liveness, false);
    map.put_unless("isSSA", function.declared_ssa.unwrap_or(true), true);
    map.put_extra(&function.extra);
    map.put_lines("registers", "- ", registers(function, release));
    let liveins = function.liveins.iter().map(|&(reg, receiver)| {
        let mut entry = Map::new(release);
        entry.put_quoted("reg", Some(reg));
        entry.put_quoted(
            "virtual-reg",
            receiver.filter(|reg| function.class(*reg).is_some()),
        );
        entry.flow()
    });
    map.put_lines("liveins", "- ", liveins.collect());
    if let Some(regs) = &function.callee_saved_registers {
        map.put_regs("calleeSavedRegisters", regs);
    }
    map.put_lines("frameInfo", "", frame_info(&function.frame, release));
    let (fixed, stack) = objects(&function.frame, release);
    map.put_lines("fixedStack", "- ", fixed);
    map.put_lines("stack", "- ", stack);
    map.put_lines(
        "machineFunctionInfo",
        "",
        function_info(&function.info, &function.frame, release),
    );
    map.entries
        .iter()
        .try_for_each(|line| writeln!(out, "{line}"))
}

/// The entries for the registers that the body does not describe in full.
fn registers(function: &Function, release: Release) -> Vec<String> {
    // Whether each register is mentioned, and whether some mention carries its class.
    let mut mentions = vec![(false, false); function.vregs.len()];
    let in_body = function.instrs().flat_map(|(_, instr)| instr.regs());
    let in_body =
        in_body.map(|operand| (operand.reg.virt(), operand.is_def() || operand.is_undef()));
    let hints = function
        .vregs
        .iter()
        .map(|info| info.preferred.and_then(|reg| reg.virt()));
    let in_header = hints
        .chain(function.liveins.iter().map(|(_, receiver)| *receiver))
        .map(|reg| (reg, false));
    for (reg, has_class) in in_body.chain(in_header) {
        if let Some(mention) = reg.and_then(|reg| mentions.get_mut(reg.index())) {
            *mention = (true, mention.1 || has_class);
        }
    }
    let entries = function.vregs.iter().zip(mentions).enumerate().filter_map(
        |(id, (info, (mentioned, has_class)))| {
            let class = info.class.filter(|_| mentioned && info.name.is_none())?;
            (!has_class || info.wwm || info.preferred.is_some()).then(|| {
                let mut entry = Map::new(release);
                entry.put("id", id);
                entry.put("class", class);
                let exists =
                    |reg: &crate::Reg| reg.virt().is_none_or(|reg| function.class(reg).is_some());
                entry.put_quoted("preferred-register", info.preferred.filter(exists));
                if info.wwm {
                    entry.put("flags", "[ WWM_REG ]");
                }
                entry.flow()
            })
        },
    );
    entries.collect()
}

fn frame_info(frame: &Frame, release: Release) -> Vec<String> {
    let mut map = Map::new(release);
    map.put_unless("isFrameAddressTaken", frame.is_frame_address_taken, false);
    map.put_unless("isReturnAddressTaken", frame.is_return_address_taken, false);
    map.put_unless("stackSize", frame.stack_size, 0);
    map.put_unless("maxAlignment", frame.max_alignment, 0);
    map.put_unless("adjustsStack", frame.adjusts_stack, false);
    map.put_unless("hasCalls", frame.has_calls, false);
    if let Some(size) = frame.max_call_frame_size {
        map.put("maxCallFrameSize", size);
    }
    map.put_unless("hasTailCall", frame.has_tail_call, false);
    map.put_unless(
        "isCalleeSavedInfoValid",
        frame.is_callee_saved_info_valid,
        false,
    );
    map.put_unless("localFrameSize", frame.local_frame_size, 0);
    map.put_extra(&frame.extra);
    map.entries
}

fn object(id: u32, object: &StackObject, release: Release) -> String {
    let mut map = Map::new(release);
    map.put("id", id);
    if !object.name.is_empty() {
        map.put("name", YamlText(&object.name));
    }
    match object.kind {
        ObjectKind::Default => {}
        ObjectKind::SpillSlot => map.put("type", "spill-slot"),
        ObjectKind::VariableSized => map.put("type", "variable-sized"),
    }
    map.put_unless("offset", object.offset, 0);
    if object.kind != ObjectKind::VariableSized {
        map.put("size", object.size);
    }
    map.put("alignment", object.alignment.max(1));
    match object.stack_id {
        StackId::Default => {}
        StackId::SgprSpill => map.put("stack-id", "sgpr-spill"),
        StackId::NoAlloc => map.put("stack-id", "noalloc"),
    }
    map.put_quoted("callee-saved-register", object.callee_saved_register);
    if let Some(offset) = object.local_offset {
        map.put("local-offset", offset);
    }
    map.put_extra(&object.extra);
    map.flow()
}

/// The entries of `fixedStack` and `stack`, arranged so that llc's output has the same ids.
///
/// llc numbers objects by position, and fixed ones backwards. A deleted object fills each gap.
fn objects(frame: &Frame, release: Release) -> (Vec<String>, Vec<String>) {
    let (mut fixed, mut stack) = (Vec::new(), Vec::new());
    for (&index, entry) in &frame.objects {
        let (list, id) = match index {
            FrameIndex::Fixed(id) => (&mut fixed, id),
            FrameIndex::Stack(id) => (&mut stack, id),
        };
        let gap = list.len() as u32..id;
        list.extend(gap.map(|id| format!("{{ id: {id}, size: {}, alignment: 1 }}", u64::MAX)));
        list.push(object(id, entry, release));
    }
    fixed.reverse();
    (fixed, stack)
}

fn function_info(info: &FunctionInfo, frame: &Frame, release: Release) -> Vec<String> {
    let mut map = Map::new(release);
    map.put_unless("isEntryFunction", info.is_entry_function, false);
    map.put_unless("isChainFunction", info.is_chain_function, false);
    map.put_unless("isWholeWaveFunction", info.is_whole_wave_function, false);
    map.put_unless("hasInitWholeWave", info.has_init_whole_wave, false);
    map.put_unless("hasSpilledSGPRs", info.has_spilled_sgprs, false);
    map.put_unless("hasSpilledVGPRs", info.has_spilled_vgprs, false);
    map.put_unless("returnsVoid", info.returns_void, true);
    for (key, reg, placeholder) in [
        (
            "scratchRSrcReg",
            info.scratch_rsrc_reg,
            PhysReg::PRIVATE_RSRC_REG,
        ),
        ("frameOffsetReg", info.frame_offset_reg, PhysReg::FP_REG),
        (
            "stackPtrOffsetReg",
            info.stack_ptr_offset_reg,
            PhysReg::SP_REG,
        ),
    ] {
        map.put_quoted(key, (reg != placeholder).then_some(reg));
    }
    let mut arguments = Map::new(release);
    for (name, argument) in &info.arguments {
        let mut entry = Map::new(release);
        match argument.place {
            ArgumentPlace::Reg(reg) => entry.put_quoted("reg", Some(reg)),
            ArgumentPlace::Stack(offset) => entry.put("offset", offset),
        }
        if let Some(mask) = argument.mask {
            entry.put("mask", mask);
        }
        arguments.put(name, entry.flow());
    }
    map.put_lines("argumentInfo", "", arguments.entries);
    let mut mode = Map::new(release);
    info.mode
        .clone()
        .fields()
        .into_iter()
        .for_each(|(key, value)| mode.put_unless(key, *value, true));
    map.put_lines("mode", "", mode.entries);
    map.put_unless("occupancy", info.occupancy, 0);
    for (key, regs) in [
        ("spillPhysVGPRs", &info.spill_phys_vgprs),
        ("wwmReservedRegs", &info.wwm_reserved_regs),
    ] {
        if !regs.is_empty() {
            map.put_regs(key, regs);
        }
    }
    map.put_quoted(
        "scavengeFI",
        info.scavenge_fi
            .filter(|index| frame.object(*index).is_some()),
    );
    map.put_quoted("vgprForAGPRCopy", info.vgpr_for_agpr_copy);
    map.put_quoted("sgprForEXECCopy", info.sgpr_for_exec_copy);
    map.put_quoted("longBranchReservedReg", info.long_branch_reserved_reg);
    map.put_extra(&info.extra);
    map.entries
}
