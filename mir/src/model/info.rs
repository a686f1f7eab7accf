//! `machineFunctionInfo`.

use std::collections::BTreeMap;

use crate::{FrameIndex, PhysReg};

/// YAML keys that the model does not interpret, each with its value in flow syntax.
pub type Extra = Vec<(String, String)>;

/// The floating-point mode on entry. `true` for a denormal field means that denormals are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Mode {
    /// `ieee`
    pub ieee: bool,
    /// `dx10-clamp`
    pub dx10_clamp: bool,
    /// `fp32-input-denormals`
    pub fp32_input_denormals: bool,
    /// `fp32-output-denormals`
    pub fp32_output_denormals: bool,
    /// `fp64-fp16-input-denormals`
    pub fp64_fp16_input_denormals: bool,
    /// `fp64-fp16-output-denormals`
    pub fp64_fp16_output_denormals: bool,
}

impl Default for Mode {
    fn default() -> Self {
        Self {
            ieee: true,
            dx10_clamp: true,
            fp32_input_denormals: true,
            fp32_output_denormals: true,
            fp64_fp16_input_denormals: true,
            fp64_fp16_output_denormals: true,
        }
    }
}

/// Where a special input arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArgumentPlace {
    /// In a register.
    Reg(PhysReg),
    /// At an offset in the stack.
    Stack(u32),
}

/// An entry of `argumentInfo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Argument {
    /// Where it arrives.
    pub place: ArgumentPlace,
    /// The bits that it occupies, if not all.
    pub mask: Option<u32>,
}

impl From<PhysReg> for Argument {
    fn from(reg: PhysReg) -> Self {
        Self {
            place: ArgumentPlace::Reg(reg),
            mask: None,
        }
    }
}

/// The target's record of a function. The defaults are those of llc's reader.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// `isEntryFunction`: a kernel or a shader.
    pub is_entry_function: bool,
    /// `isChainFunction`
    pub is_chain_function: bool,
    /// `isWholeWaveFunction`
    pub is_whole_wave_function: bool,
    /// `hasInitWholeWave`
    pub has_init_whole_wave: bool,
    /// `hasSpilledSGPRs`
    pub has_spilled_sgprs: bool,
    /// `hasSpilledVGPRs`
    pub has_spilled_vgprs: bool,
    /// `returnsVoid`
    pub returns_void: bool,
    /// `scratchRSrcReg`, or the placeholder [`PhysReg::PRIVATE_RSRC_REG`].
    pub scratch_rsrc_reg: PhysReg,
    /// `frameOffsetReg`, or the placeholder [`PhysReg::FP_REG`].
    pub frame_offset_reg: PhysReg,
    /// `stackPtrOffsetReg`, or the placeholder [`PhysReg::SP_REG`].
    pub stack_ptr_offset_reg: PhysReg,
    /// `argumentInfo`, by LLVM's keys such as `privateSegmentBuffer`.
    pub arguments: BTreeMap<String, Argument>,
    /// `mode`
    pub mode: Mode,
    /// `occupancy`, or 0 if it is not given.
    pub occupancy: u32,
    /// `wwmReservedRegs`
    pub wwm_reserved_regs: Vec<PhysReg>,
    /// `spillPhysVGPRs`
    pub spill_phys_vgprs: Vec<PhysReg>,
    /// `scavengeFI`. It may name no object, because llc misnumbers it when the ids have gaps.
    pub scavenge_fi: Option<FrameIndex>,
    /// `vgprForAGPRCopy`
    pub vgpr_for_agpr_copy: Option<PhysReg>,
    /// `sgprForEXECCopy`
    pub sgpr_for_exec_copy: Option<PhysReg>,
    /// `longBranchReservedReg`
    pub long_branch_reserved_reg: Option<PhysReg>,
    /// The other keys.
    #[doc(hidden)]
    pub extra: Extra,
}

impl Default for FunctionInfo {
    fn default() -> Self {
        Self {
            is_entry_function: false,
            is_chain_function: false,
            is_whole_wave_function: false,
            has_init_whole_wave: false,
            has_spilled_sgprs: false,
            has_spilled_vgprs: false,
            returns_void: true,
            scratch_rsrc_reg: PhysReg::PRIVATE_RSRC_REG,
            frame_offset_reg: PhysReg::FP_REG,
            stack_ptr_offset_reg: PhysReg::SP_REG,
            arguments: BTreeMap::new(),
            mode: Mode::default(),
            occupancy: 0,
            wwm_reserved_regs: Vec::new(),
            spill_phys_vgprs: Vec::new(),
            scavenge_fi: None,
            vgpr_for_agpr_copy: None,
            sgpr_for_exec_copy: None,
            long_branch_reserved_reg: None,
            extra: Extra::new(),
        }
    }
}

impl FunctionInfo {
    /// The register of an entry of `argumentInfo`.
    pub fn argument_reg(&self, key: &str) -> Option<PhysReg> {
        match self.arguments.get(key)?.place {
            ArgumentPlace::Reg(reg) => Some(reg),
            ArgumentPlace::Stack(_) => None,
        }
    }
}

impl Mode {
    /// Each field with its YAML key.
    pub(crate) fn fields(&mut self) -> [(&'static str, &mut bool); 6] {
        [
            ("ieee", &mut self.ieee),
            ("dx10-clamp", &mut self.dx10_clamp),
            ("fp32-input-denormals", &mut self.fp32_input_denormals),
            ("fp32-output-denormals", &mut self.fp32_output_denormals),
            (
                "fp64-fp16-input-denormals",
                &mut self.fp64_fp16_input_denormals,
            ),
            (
                "fp64-fp16-output-denormals",
                &mut self.fp64_fp16_output_denormals,
            ),
        ]
    }
}
