//! Reading a listing: a function as `-print-changed` and `-print-after` show it.
//!
//! Its instructions are MIR but for register masks and the flags of inline assembly, so each line is respelt and
//! goes to the reader of bodies. Its head has the stack objects and the live-ins, and nothing else of MIR's header.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::documents::Excerpt;
use super::{ParseError, Result, body, operand};
use crate::{
    Bank, Frame, FrameIndex, Function, Instr, ObjectKind, OpName, Operand, PhysReg, RegMask,
    Release, StackId, StackObject, Subtarget, UnitSet, dialect,
};

/// The value of `-print-regmask-num-regs` with which a listing shows enough of each mask. LLVM prints every
/// 32-bit register before the first half or tuple, and the whole of a mask takes a megabyte.
pub const LISTED_MASK_REGISTERS: usize = 1800;

/// The masks that MIR prints by name.
const MASK_NAMES: [&str; 7] = [
    "csr_amdgpu",
    "csr_amdgpu_gfx90ainsts",
    "csr_amdgpu_si_gfx",
    "csr_amdgpu_si_gfx_gfx90ainsts",
    "csr_amdgpu_cs_chainpreserve",
    "csr_amdgpu_noregs",
    "amdgpu_allvgprs",
];

/// Reads the text from `# Machine code for function` to `# End machine code`.
///
/// What no listing shows comes from `header`, the same function at some other point of its compilation: the target,
/// the attributes, `machineFunctionInfo`, `frameInfo`, and the names and kinds of the stack objects that it has.
pub fn parse_listing(text: &str, header: &Function, release: Release) -> Result<Function> {
    let mut function = Function {
        blocks: Vec::new(),
        vregs: Vec::new(),
        liveins: Vec::new(),
        ..header.clone()
    };
    let (mut objects, mut body) = (Vec::new(), String::with_capacity(text.len()));
    let mut lines = text.lines().map(without_slot_index).zip(1..).peekable();
    while let Some((line, number)) = lines.next_if(|(line, _)| !line.starts_with("bb.")) {
        let error = |what| ParseError::new(number, 1, format!("expected {what}"));
        if let Some(title) = line.strip_prefix("# Machine code for function ") {
            let properties = title.rsplit(": ").next().unwrap_or_default();
            let has = |wanted| properties.split(", ").any(|property| property == wanted);
            function.tracks_reg_liveness = has("TracksLiveness");
            function.declared_ssa = Some(has("IsSSA"));
        } else if let Some(row) = line.strip_prefix("  fi#") {
            objects.push(stack_object(row).ok_or_else(|| error("a stack object"))?);
        } else if let Some(list) = line.strip_prefix("Function Live Ins: ") {
            for item in list.split(", ") {
                let (reg, receiver) = item.split_once(" in %").unwrap_or((item, ""));
                let reg = reg.strip_prefix('$').and_then(PhysReg::from_name);
                let reg = reg.ok_or_else(|| error("a register"))?;
                function
                    .liveins
                    .push((reg, operand::virtual_register(receiver)));
            }
        }
        body.push('\n');
    }
    function.frame.objects = number_objects(objects, &header.frame);
    for (line, number) in lines.take_while(|(line, _)| !line.starts_with("# End machine code")) {
        let line = respell(line, &function.subtarget, release);
        body += &line.map_err(|message| ParseError::new(number, 1, message))?;
        body.push('\n');
    }
    let body = Excerpt {
        text: &body,
        line: 1,
        indent: 0,
    };
    body::read(body, &mut function)?;
    function.instrs_mut().for_each(drop_implied_ties);
    // LLVM remembers a live-in's virtual register after the last mention of it is gone.
    for index in 0..function.liveins.len() {
        let receiver = function.liveins[index].1;
        function.liveins[index].1 = receiver.filter(|&reg| function.class(reg).is_some());
    }
    dialect::upgrade(&mut function, Some(release));
    Ok(function)
}

/// A function that was read from MIR, with its register masks and inline assembly as its listing would give them.
pub fn as_listed(mut function: Function, release: Release) -> Function {
    let subtarget = function.subtarget;
    for instr in function.instrs_mut() {
        if instr.opcode.name().starts_with("INLINEASM") {
            drop_assembly_classes(instr);
        }
        for operand in &mut instr.operands {
            if let Operand::RegMask(mask) = operand
                && let RegMask::Custom(regs) = &**mask
            {
                let whole = regs.iter().copied().filter(|&reg| !is_composite(reg));
                *operand = named_if_known(whole.collect(), &subtarget, release).into();
            }
        }
    }
    function
}

/// Gives each narrowed mask of a listing the halves of VGPRs that it keeps in `printed`, a later MIR of the function.
/// They come too late in a mask to be listed.
pub fn add_kept_halves(listed: &mut Function, printed: &Function) {
    fn narrowed(call: &Instr) -> Option<(&Operand, usize)> {
        let callee = call
            .operand(OpName::Callee)
            .filter(|callee| matches!(callee, Operand::Symbol(_)))?;
        Some((callee, call.narrowed_mask()?))
    }
    let regs = |operand: &Operand| match operand {
        Operand::RegMask(mask) => mask
            .preserved(&printed.subtarget, Release::LATEST)
            .unwrap_or_default(),
        _ => UnitSet::new(),
    };
    let mut halves = Vec::<(&Operand, Vec<PhysReg>)>::new();
    for (_, call) in printed.instrs() {
        if let Some((callee, mask)) =
            narrowed(call).filter(|(callee, _)| halves.iter().all(|known| known.0 != *callee))
        {
            let kept = regs(&call.operands[mask]);
            let alone = kept
                .iter()
                .filter(|unit| unit.reg().bank() == Bank::Vgpr && !kept.covers(unit.dword()));
            halves.push((callee, alone.map(|unit| unit.reg()).collect()));
        }
    }
    for call in listed.instrs_mut() {
        if let Some((callee, index)) = narrowed(call)
            && let Some((_, kept)) = halves.iter().find(|known| known.0 == callee)
            && let Operand::RegMask(mask) = &call.operands[index]
            && let RegMask::Custom(regs) = &**mask
        {
            call.operands[index] = RegMask::Custom([&regs[..], kept].concat()).into();
        }
    }
}

/// Each group of operands starts with a word that has its size in bits 3 to 15, and a tie or a class above them.
fn drop_assembly_classes(instr: &mut Instr) {
    let mut index = 2;
    while let Some(Operand::Imm(flag)) = instr.operands.get_mut(index) {
        *flag &= if *flag & 1 << 31 == 0 {
            0xffff
        } else {
            0xffff_ffff
        };
        index += 1 + (*flag as usize & 0xffff) / 8;
    }
}

/// The line without the `16B` and the tab that `-print-after` puts before it while slot indexes exist.
pub fn without_slot_index(line: &str) -> &str {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = rest.strip_prefix('B').unwrap_or(rest);
    rest.strip_prefix('\t').unwrap_or(line)
}

/// Reads `N: id=1 size=4, align=4, at location [SP+8]`. A dead object is `None`.
fn stack_object(row: &str) -> Option<(i32, Option<StackObject>)> {
    let (number, mut rest) = row.split_once(": ")?;
    let mut object = StackObject::new(ObjectKind::Default, 0, 1);
    if let Some((id, after)) = rest.strip_prefix("id=").and_then(|id| id.split_once(' ')) {
        rest = after;
        object.stack_id = match id {
            "1" => StackId::SgprSpill,
            "255" => StackId::NoAlloc,
            _ => return None,
        };
    }
    let bounded = |text: &str| {
        text.parse::<i64>()
            .ok()
            .filter(|n| n.unsigned_abs() < 1 << 40)
    };
    for field in rest.split(", ") {
        if field == "dead" {
            return Some((number.parse().ok()?, None));
        } else if field == "variable sized" {
            object.kind = ObjectKind::VariableSized;
        } else if let Some(size) = field.strip_prefix("size=") {
            object.size = bounded(size)?.try_into().ok()?;
        } else if let Some(bytes) = field.strip_prefix("align=") {
            let bytes = u64::try_from(bounded(bytes)?).ok();
            object.alignment = bytes.filter(|bytes| bytes.is_power_of_two())?;
        } else if let Some(offset) = field.strip_prefix("at location [SP") {
            object.offset = match offset.strip_suffix(']')? {
                "" => 0,
                offset => bounded(offset)?,
            };
        }
    }
    Some((number.parse().ok()?, Some(object)))
}

/// LLVM counts fixed objects down from -1, and MIR counts them up from the last one made.
fn number_objects(
    rows: Vec<(i32, Option<StackObject>)>,
    known: &Frame,
) -> BTreeMap<FrameIndex, StackObject> {
    let index = |number: i32, fixed: usize| match u32::try_from(number) {
        Ok(id) => FrameIndex::Stack(id),
        Err(_) => FrameIndex::Fixed((fixed as u32).wrapping_add_signed(number)),
    };
    let fixed = rows.iter().filter(|(number, _)| *number < 0).count();
    let known_fixed = known.objects.range(..FrameIndex::Stack(0)).count();
    let live = rows.into_iter().filter_map(|(number, listed)| {
        let mut object = listed?;
        if let Some(known) = known.object(index(number, known_fixed)) {
            object = StackObject {
                offset: object.offset,
                size: object.size,
                alignment: object.alignment,
                stack_id: object.stack_id,
                ..known.clone()
            };
        }
        Some((index(number, fixed), object))
    });
    live.collect()
}

fn respell<'a>(
    line: &'a str,
    subtarget: &Subtarget,
    release: Release,
) -> std::result::Result<Cow<'a, str>, String> {
    if line.starts_with("bb.") {
        // A listing has no line for an empty list, which in MIR would mean that the block falls through.
        return Ok(format!("{}: successors:", label(line)).into());
    }
    if line
        .trim_start()
        .starts_with("Irreducible loop header weight")
    {
        return Ok("".into());
    }
    // The comment with the source's line comes before the brace that opens a bundle.
    if let Some(leader) = line.strip_suffix(" {")
        && let Some(comment) = comment(leader)
    {
        return Ok(format!("{} {{", respell(&leader[..comment], subtarget, release)?).into());
    }
    if line.trim_start().starts_with("INLINEASM") {
        return inline_assembly(line)
            .map(Cow::Owned)
            .ok_or_else(|| "expected the operands of inline assembly".to_owned());
    }
    let Some(start) = memchr::memmem::find(line.as_bytes(), b"<regmask") else {
        return Ok(line.into());
    };
    let list = line[start + "<regmask".len()..].split_once('>');
    let (list, rest) = list.ok_or("the register mask is not closed")?;
    let mask = register_mask(list, subtarget, release).ok_or_else(|| {
        format!(
            "a call's register mask is cut short; print with -print-regmask-num-regs={LISTED_MASK_REGISTERS}"
        )
    })?;
    Ok(format!("{}{mask}{rest}", &line[..start]).into())
}

/// Where the first semicolon outside quotes is.
fn comment(line: &str) -> Option<usize> {
    let mut is_quoted = false;
    line.find(|c| {
        is_quoted ^= c == '"';
        c == ';' && !is_quoted
    })
}

/// A block's label without its colon, and without a name that MIR would have to quote.
fn label(line: &str) -> &str {
    let line = line.trim_end().trim_end_matches(':');
    let named = line.rsplit_once(" (").map_or(line, |(named, _)| named);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(&byte);
    if named.bytes().all(is_plain) {
        return line;
    }
    let digits = line["bb.".len()..].bytes().take_while(u8::is_ascii_digit);
    &line[.."bb.".len() + digits.count()]
}

fn is_general(reg: PhysReg) -> bool {
    matches!(reg.bank(), Bank::Sgpr | Bank::Vgpr | Bank::Agpr)
}

/// Whether it is a half or a tuple.
fn is_composite(reg: PhysReg) -> bool {
    is_general(reg) && reg.size() != 2
}

/// `None` if the list ends before it is certain to have shown every 32-bit register.
fn register_mask(list: &str, subtarget: &Subtarget, release: Release) -> Option<RegMask> {
    let names = list.split(' ').filter_map(|name| name.strip_prefix('$'));
    let mut regs: Vec<_> = names.filter_map(PhysReg::from_name).collect();
    match regs.iter().position(|&reg| is_composite(reg)) {
        Some(first)
            if regs[first..]
                .iter()
                .all(|&reg| is_composite(reg) || !is_general(reg)) =>
        {
            regs.truncate(first)
        }
        _ if list.ends_with("...") => return None,
        _ => regs.retain(|&reg| !is_composite(reg)),
    }
    Some(named_if_known(regs, subtarget, release))
}

/// A listing and MIR name different special registers. Of those, a call can destroy only the ones that are kept here.
fn named_if_known(mut regs: Vec<PhysReg>, subtarget: &Subtarget, release: Release) -> RegMask {
    let all: UnitSet = regs.iter().copied().collect();
    let special = [PhysReg::VCC, PhysReg::EXEC, PhysReg::SCC, PhysReg::M0];
    regs.retain(|&reg| is_general(reg));
    regs.extend(
        special
            .iter()
            .flat_map(|reg| reg.dwords())
            .filter(|&reg| all.covers(reg)),
    );
    // A convention's mask also lists registers that nothing can write, but neither VCC nor EXEC.
    let is_compared = |reg: &PhysReg| {
        (is_general(*reg) && reg.index() < subtarget.addressable_vgprs().min(256))
            || special.iter().any(|special| special.overlaps(*reg))
    };
    let listed: UnitSet = regs.iter().copied().filter(is_compared).collect();
    let named = MASK_NAMES.map(|name| RegMask::Named(name.to_owned()));
    let named = named.into_iter().find(|mask| {
        mask.preserved(subtarget, release).is_some_and(|kept| {
            let kept = kept.iter().map(|unit| unit.reg()).filter(is_compared);
            kept.collect::<UnitSet>() == listed
        })
    });
    named.unwrap_or(RegMask::Custom(regs))
}

/// Turns `[sideeffect]` and `$0:[regdef:SReg_32]` back into the numbers that they stand for. The register class is
/// left out, which is valid, because each release numbers the classes in its own way.
fn inline_assembly(line: &str) -> Option<String> {
    const PROPERTIES: [&str; 7] = [
        "[sideeffect]",
        "[alignstack]",
        "[inteldialect]",
        "[mayload]",
        "[maystore]",
        "[isconvergent]",
        "[unwind]",
    ];
    const KINDS: [&str; 7] = [
        "reguse",
        "regdef",
        "regdef-ec",
        "clobber",
        "imm",
        "mem",
        "func",
    ];
    let (opcode, rest) = line.split_once('&')?;
    let (text, rest) = super::ir::split_name(rest);
    let end = [" :: ", "; "]
        .iter()
        .filter_map(|mark| rest.find(mark))
        .min();
    let (operands, tail) = rest.split_at(end.unwrap_or(rest.len()));
    let mut operands = operands.split(", ");
    let properties = operands.next()?;
    let bits = (0..)
        .zip(PROPERTIES)
        .filter(|(_, word)| properties.contains(word));
    let bits: u32 = bits.map(|(bit, _)| 1 << bit).sum();
    let mut result = format!("{opcode}&{text}, {bits}");
    let operands: Vec<_> = operands.collect();
    let descriptor = |operand: &'_ str| {
        let (_, inside) = operand.strip_prefix('$')?.split_once(":[")?;
        inside.strip_suffix(']').map(str::to_owned)
    };
    for (index, operand) in operands.iter().enumerate() {
        result += ", ";
        let Some(described) = descriptor(operand) else {
            result += operand;
            continue;
        };
        let kind = described.split([':', ' ']).next()?;
        let mut flag = KINDS.iter().position(|known| *known == kind)? + 1;
        // Each operand of the source has one machine operand, but for a value that fills several registers.
        let is_member = |operand: &&&str| {
            descriptor(operand).is_none()
                && !operand.starts_with('!')
                && !operand.starts_with("debug-location")
                && !operand.starts_with("implicit ")
        };
        flag |= operands[index + 1..]
            .iter()
            .take_while(is_member)
            .count()
            .max(1)
            << 3;
        if let Some((_, tied)) = described.split_once("tiedto:$") {
            flag |= 1 << 31 | usize::from(tied.split(' ').next()?.parse::<u8>().ok()?) << 16;
        }
        result += &flag.to_string();
    }
    Some(result + tail)
}

/// A listing writes every tie, and MIR only those of an instruction that has one which its opcode does not imply.
fn drop_implied_ties(instr: &mut Instr) {
    let is_implied = instr.operands.iter().enumerate().all(|(index, operand)| {
        let written = operand.as_reg().and_then(|reg| reg.tied_to);
        written.is_none() || written == instr.opcode.operand(index).and_then(|info| info.tied_to)
    });
    if is_implied {
        instr.regs_mut().for_each(|reg| reg.tied_to = None);
    }
}
