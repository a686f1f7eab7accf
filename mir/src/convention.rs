//! Calling conventions: which registers a callee keeps, and which are reserved.

use std::ops::Range;

use crate::{Bank, CallingConv, Features, Function, PhysReg, RegMask, Release, Subtarget, UnitSet};

fn registers(bank: Bank, numbers: Range<u32>) -> impl Iterator<Item = PhysReg> {
    numbers.map(move |index| PhysReg::tuple(bank, index, 1))
}

fn striped(reg: &PhysReg, first: u32) -> bool {
    (reg.index() - first) % 16 < 8
}

fn saved_vgprs() -> impl Iterator<Item = PhysReg> {
    registers(Bank::Vgpr, 40..256).filter(|reg| striped(reg, 40))
}

fn saved_sgprs(gfx: bool, release: Release) -> UnitSet {
    let (major, sgprs) = (release.major(), |numbers| registers(Bank::Sgpr, numbers));
    // Up to LLVM 14 the return address was handled apart.
    let mut set: UnitSet = sgprs(if major >= 15 { 30..32 } else { 0..0 }).collect();
    match major {
        14.. if gfx => set.extend(sgprs(4..30).chain(sgprs(64..106))),
        21.. => set.extend(
            sgprs(32..96)
                .filter(|reg| striped(reg, 32))
                .chain(sgprs(96..106)),
        ),
        _ => set.extend(sgprs(32..106)),
    }
    set
}

fn saved_registers(gfx: bool, agprs: bool, release: Release) -> UnitSet {
    let mut set = saved_sgprs(gfx, release);
    set.extend(saved_vgprs().chain(registers(Bank::Agpr, if agprs { 32..256 } else { 0..0 })));
    set
}

impl CallingConv {
    /// The registers that a function of this convention gives back unchanged in its active lanes.
    fn callee_saved(self, subtarget: &Subtarget, release: Release) -> UnitSet {
        let agprs = subtarget.has(Features::GFX90A_INSTS) && subtarget.has_agprs();
        match self {
            Self::C | Self::Fast | Self::Cold => saved_registers(false, agprs, release),
            Self::Gfx | Self::GfxWholeWave => saved_registers(true, agprs, release),
            Self::CsChainPreserve => registers(Bank::Vgpr, 8..256).collect(),
            _ => UnitSet::new(),
        }
    }
}

#[doc(hidden)]
impl RegMask {
    /// The mask of a call to a function in the C convention or, with `gfx`, in `amdgpu_gfx`.
    pub fn for_call(gfx: bool, subtarget: &Subtarget) -> Self {
        let agprs = if subtarget.has(Features::GFX90A_INSTS) {
            "_gfx90ainsts"
        } else {
            ""
        };
        Self::Named(format!(
            "csr_amdgpu{}{agprs}",
            if gfx { "_si_gfx" } else { "" }
        ))
    }

    /// The SGPRs, VGPRs and AGPRs that the mask keeps, or `None` for an unknown name.
    ///
    /// Reserved registers such as EXEC and SP are kept by a call whether or not its mask says so.
    pub fn preserved(&self, subtarget: &Subtarget, release: Release) -> Option<UnitSet> {
        let name = match self {
            Self::Custom(regs) => return Some(regs.iter().copied().collect()),
            Self::Named(name) => name.as_str(),
        };
        let vgprs = |first| registers(Bank::Vgpr, first..subtarget.addressable_vgprs());
        let agprs = |first| registers(Bank::Agpr, first..256);
        Some(match name {
            "csr_amdgpu" => saved_registers(false, false, release),
            "csr_amdgpu_gfx90ainsts" => saved_registers(false, true, release),
            "csr_amdgpu_si_gfx" => saved_registers(true, false, release),
            "csr_amdgpu_si_gfx_gfx90ainsts" => saved_registers(true, true, release),
            "csr_amdgpu_highregs" => saved_registers(false, false, Release::OLDEST),
            "csr_amdgpu_highregs_with_agprs" => saved_registers(false, true, Release::OLDEST),
            "csr_amdgpu_si_gfx_with_agprs" => saved_registers(true, true, Release::new(14)?),
            "csr_amdgpu_sgprs" => saved_sgprs(false, release),
            "csr_amdgpu_si_gfx_sgprs" => saved_sgprs(true, release),
            "csr_amdgpu_vgprs" => saved_vgprs().collect(),
            "csr_amdgpu_agprs" => agprs(32).collect(),
            "csr_amdgpu_cs_chainpreserve" => vgprs(8).collect(),
            "csr_amdgpu_noregs" => UnitSet::new(),
            _ => match name.trim_start_matches("csr_") {
                "amdgpu_allvgprs" => vgprs(0).collect(),
                "amdgpu_allagprs" => agprs(0).collect(),
                "amdgpu_allvectorregs" => vgprs(0).chain(agprs(0)).collect(),
                "amdgpu_allallocatablesregs" => registers(Bank::Sgpr, 0..106)
                    .chain([PhysReg::VCC])
                    .collect(),
                _ => return None,
            },
        })
    }
}

#[doc(hidden)]
impl Function {
    /// The registers that this function must give back unchanged in its active lanes; none for an entry function.
    ///
    /// In the C convention the set includes SP and FP.
    pub fn callee_saved(&self, release: Release) -> UnitSet {
        match &self.callee_saved_registers {
            _ if self.info.is_entry_function => UnitSet::new(),
            Some(regs) => regs.iter().copied().collect(),
            None => self.calling_conv.callee_saved(&self.subtarget, release),
        }
    }

    /// Whether the prologue must round the frame's base up.
    fn needs_realignment(&self) -> bool {
        const STACK_ALIGNMENT: u64 = 16;
        let is_forced = self
            .attribute("stackrealign")
            .or(self.attribute("alignstack"))
            .is_some();
        !self.info.is_entry_function
            && !self.info.is_chain_function
            && self.attribute("no-realign-stack").is_none()
            && (is_forced || self.frame.alignment() > STACK_ALIGNMENT)
    }

    /// The register that keeps the entry SP of a realigned frame.
    pub fn base_pointer(&self) -> Option<PhysReg> {
        self.needs_realignment().then_some(PhysReg::sgpr(34))
    }

    /// The registers whose liveness LLVM does not track, because they have a fixed job.
    ///
    /// They are every named scalar register except VCC and SCC, the trap registers, SP, FP, the base pointer, the scratch
    /// descriptor, and those that `machineFunctionInfo` sets aside. Registers beyond
    /// [`Function::register_budget`] are not included.
    pub fn reserved(&self) -> UnitSet {
        let whole = |bank: Bank| registers(bank, 0..bank.capacity());
        let mut set: UnitSet = whole(Bank::Special).chain(whole(Bank::Ttmp)).collect();
        set.remove(PhysReg::VCC);
        set.remove(PhysReg::SCC);
        let info = &self.info;
        set.extend([
            info.scratch_rsrc_reg,
            info.frame_offset_reg,
            info.stack_ptr_offset_reg,
        ]);
        set.extend(
            info.wwm_reserved_regs
                .iter()
                .chain(&info.spill_phys_vgprs)
                .copied(),
        );
        let optional = [
            self.vgpr_for_agpr_copy(),
            info.sgpr_for_exec_copy,
            info.long_branch_reserved_reg,
            self.base_pointer(),
        ];
        set.extend(optional.into_iter().flatten());
        set
    }

    /// The VGPR through which gfx908 moves AGPRs: `vgprForAGPRCopy`, or else the last of the budget.
    pub fn vgpr_for_agpr_copy(&self) -> Option<PhysReg> {
        let is_needed = self.subtarget.has_agprs() && !self.subtarget.has(Features::GFX90A_INSTS);
        let last = || PhysReg::vgpr(self.register_budget().vgprs.saturating_sub(1));
        self.info
            .vgpr_for_agpr_copy
            .or_else(|| is_needed.then(last))
    }
}
