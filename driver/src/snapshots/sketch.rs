//! What a log alone tells of a function's header.
//!
//! Nothing is guessed. Where the log leaves a few possibilities, a pair is judged under each. Where it leaves too
//! many, the pair is not judged.

use laneproof_mir::{
    CallingConv, Function, Instr, Mode, OpFlags, Opcode, ParseOptions, PhysReg, Stage, op, parse,
    parse_listing,
};

use super::{Capture, FunctionLog, Sides, Step, steps};
use crate::llc::Failure;

/// The attributes under which a function may use every register.
const NO_LIMITS: [(&str, &str); 2] = [
    ("amdgpu-flat-work-group-size", "1,64"),
    ("amdgpu-waves-per-eu", "1"),
];

/// A header made from the ABI, from the listings and from the IR in the log.
#[derive(Debug)]
pub(crate) struct Sketch {
    header: Function,
    knows_convention: bool,
    /// Only a function that is `norecurse` can be excused from saving registers.
    may_skip_saves: bool,
}

/// One way to fill in what a sketch leaves open.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Possibility {
    pub(crate) convention: CallingConv,
    pub(crate) has_only_known_callers: bool,
    pub(crate) mode: Mode,
}

fn lacks(what: &str) -> Failure {
    Failure::Unreadable(format!("the log lacks {what}; give --final-mir"))
}

impl Sketch {
    pub(crate) fn new(
        capture: &Capture,
        function: &FunctionLog,
        options: &ParseOptions,
    ) -> Result<Self, Failure> {
        let document = format!("---\nname: {}\n", serde_json::Value::from(&*function.name));
        let read = |text: &str| parse(text, options).ok()?.functions.pop();
        let declared = function
            .module
            .as_ref()
            .and_then(|ir| read(&format!("--- |\n{ir}...\n{document}")));
        let knows_convention = declared.is_some();
        let header = declared.or_else(|| read(&document));
        let header = header.filter(|header| !header.subtarget.cpu().starts_with("generic"));
        let mut header = header.ok_or_else(|| {
            Failure::Unreadable("the log does not name the GPU; give --mcpu".to_owned())
        })?;
        let may_skip_saves = !knows_convention || header.attribute("norecurse").is_some();
        header.attributes = NO_LIMITS
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into();

        // Up to allocation, the stack objects are the program's own.
        let early = steps(function, &[])
            .into_iter()
            .take_while(|step| step.to <= Stage::OutOfSsa);
        let listing = early.filter_map(|step| step.after.or(step.before)).last();
        let listing = listing.ok_or_else(|| lacks("the function as it was before allocation"))?;
        let text = capture.log.read(listing.start..listing.end)?;
        let early = parse_listing(&text, &header, capture.release)
            .map_err(|error| Failure::unreadable(&text, &error))?;
        let instrs = || early.instrs().map(|(_, instr)| instr);
        let mut ends = instrs()
            .filter(|instr| instr.is(OpFlags::RETURN))
            .map(|instr| instr.opcode);
        let is_entry_end = |end: &Opcode| [op::S_ENDPGM, op::SI_RETURN_TO_EPILOG].contains(end);
        let is_plain_end = |end: Opcode| {
            is_entry_end(&end)
                || [
                    op::SI_RETURN,
                    op::S_SETPC_B64_return,
                    op::SI_TCRETURN,
                    op::SI_TCRETURN_GFX,
                ]
                .contains(&end)
        };
        if header.calling_conv.is_chain() || !ends.clone().all(is_plain_end) {
            return Err(lacks(
                "the header of a chain function or a whole-wave function",
            ));
        }
        if !knows_convention && ends.clone().next().is_some() && ends.all(|end| is_entry_end(&end))
        {
            header.calling_conv = CallingConv::Kernel;
        }
        header.frame.has_calls =
            instrs().any(|instr| instr.is(OpFlags::CALL) && !instr.is(OpFlags::RETURN));
        header.frame.adjusts_stack = header.frame.has_calls;
        header.frame.objects = early.frame.objects.clone();
        let info = &mut header.info;
        info.is_entry_function = header.calling_conv.is_entry();
        info.has_spilled_sgprs = true;
        if !info.is_entry_function || header.frame.has_calls {
            info.stack_ptr_offset_reg = PhysReg::sgpr(32);
        }
        if !info.is_entry_function {
            info.frame_offset_reg = PhysReg::sgpr(33);
            if !header.subtarget.uses_flat_scratch() {
                info.scratch_rsrc_reg = PhysReg::tuple(laneproof_mir::Bank::Sgpr, 0, 4);
            }
        }
        Ok(Self {
            header,
            knows_convention,
            may_skip_saves,
        })
    }

    pub(crate) fn header(&self) -> &Function {
        &self.header
    }

    /// Each convention and floating-point mode that the function may have, and that may matter to a step.
    pub(crate) fn possibilities(
        &self,
        step: &Step,
        sides: &Sides,
    ) -> Result<Vec<Possibility>, Failure> {
        let (info, frame) = (&self.header.info, &self.header.frame);
        let has_scratch =
            frame.has_calls || sides.iter().any(|side| !side.frame.objects.is_empty());
        let has_whole_wave = sides
            .iter()
            .flat_map(|side| side.instrs())
            .any(|(_, instr)| uses_whole_wave(instr));
        if step.to >= Stage::FrameBuilt && (has_scratch || has_whole_wave) {
            return Err(lacks("the size of the frame and the whole-wave registers"));
        }
        if step.to == Stage::FrameBuilt
            && step.from < step.to
            && step.changes()
            && info.is_entry_function
        {
            return Err(lacks("the registers that a kernel starts with"));
        }
        if has_scratch && info.is_entry_function && !self.header.subtarget.uses_flat_scratch() {
            return Err(lacks("the kernel's scratch descriptor"));
        }
        let own = self.header.calling_conv;
        let mut duties = vec![(own, false)];
        if !info.is_entry_function && step.to >= Stage::SgprSpillsLowered {
            duties.extend((!self.knows_convention).then_some((CallingConv::Gfx, false)));
            duties.extend(self.may_skip_saves.then_some((own, true)));
        }
        // Where both sides have the same operations on floats, the two extremes have each bit both ways.
        let [ours, theirs] = sides.each_ref().map(|side| float_operations(side));
        let modes: Vec<u8> = match () {
            () if ours != theirs => (0..16).rev().collect(),
            () if ours.is_empty() => vec![15],
            () => vec![15, 0],
        };
        let each = |(convention, has_only_known_callers)| {
            modes.iter().map(move |&bits| Possibility {
                convention,
                has_only_known_callers,
                mode: mode(bits),
            })
        };
        Ok(duties.into_iter().flat_map(each).collect())
    }
}

fn uses_whole_wave(instr: &Instr) -> bool {
    [
        op::SI_SPILL_S32_TO_VGPR,
        op::V_WRITELANE_B32,
        op::ENTER_STRICT_WWM,
    ]
    .contains(&instr.opcode)
        || ([op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64].contains(&instr.opcode)
            && instr
                .operands
                .iter()
                .any(|operand| operand.as_imm() == Some(-1)))
}

/// The instructions that read the mode, without their registers, sorted.
fn float_operations(function: &Function) -> Vec<(&str, Vec<Option<i64>>)> {
    let instrs = function.instrs().map(|(_, instr)| instr);
    let floats = instrs.filter(|instr| {
        instr
            .regs()
            .any(|operand| operand.reg == PhysReg::MODE.into())
    });
    let mut found: Vec<_> = floats
        .map(|instr| {
            (
                instr.opcode.name(),
                instr
                    .operands
                    .iter()
                    .map(|operand| operand.as_imm())
                    .collect(),
            )
        })
        .collect();
    found.sort();
    found
}

fn mode(bits: u8) -> Mode {
    let mut mode = Mode::default();
    [
        mode.ieee,
        mode.dx10_clamp,
        mode.fp32_input_denormals,
        mode.fp64_fp16_input_denormals,
    ] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
    mode.fp32_output_denormals = mode.fp32_input_denormals;
    mode.fp64_fp16_output_denormals = mode.fp64_fp16_input_denormals;
    mode
}
