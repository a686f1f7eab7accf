//! Subtargets: a processor with its features.

use std::fmt;

use super::{PhysReg, RegClass};

include!(concat!(env!("OUT_DIR"), "/processors.rs"));

/// An instruction set generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Generation {
    /// Southern Islands.
    Gfx6,
    /// Sea Islands.
    Gfx7,
    /// Volcanic Islands.
    Gfx8,
    /// Vega and the CDNA parts.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4 and gfx1250.
    Gfx12,
}

/// The operating system of the target triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Os {
    /// None named.
    Unknown,
    /// `amdhsa`
    Hsa,
    /// `amdpal`
    Pal,
    /// `mesa3d`
    Mesa,
}

macro_rules! features {
    ($($name:ident $key:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name,)* }

        bitflags::bitflags! {
            /// The subtarget features that laneproof consults.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct Features: u64 {
                $(#[doc = concat!("`", $key, "`")] const $name = 1 << Bit::$name as u32;)*
            }
        }

        impl Features {
            const KEYS: &[(Features, &str)] = &[$((Features::$name, $key),)*];

            fn from_key(key: &str) -> Self {
                match key {
                    $($key => Self::$name,)*
                    _ => Self::empty(),
                }
            }
        }
    };
}

features! {
    WAVE32 "wavefrontsize32", ENABLE_FLAT_SCRATCH "enable-flat-scratch",
    ARCHITECTED_FLAT_SCRATCH "architected-flat-scratch", ARCHITECTED_SGPRS "architected-sgprs",
    FLAT_ADDRESS_SPACE "flat-address-space", FLAT_INST_OFFSETS "flat-inst-offsets",
    FLAT_SCRATCH_INSTS "flat-scratch-insts", FLAT_GLOBAL_INSTS "flat-global-insts",
    FLAT_SEGMENT_OFFSET_BUG "flat-segment-offset-bug", NEGATIVE_SCRATCH_OFFSET_BUG "negative-scratch-offset-bug",
    NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG "negative-unaligned-scratch-offset-bug",
    RESTRICTED_SOFFSET "restricted-soffset", BLOCK_VGPR_CSR "block-vgpr-csr",
    MAI_INSTS "mai-insts", GFX90A_INSTS "gfx90a-insts", GFX940_INSTS "gfx940-insts", GFX950_INSTS "gfx950-insts",
    GFX10_3_INSTS "gfx10-3-insts", GFX1250_INSTS "gfx1250-insts", MFMA_INLINE_LITERAL_BUG "mfma-inline-literal-bug",
    ALIGNED_VGPRS "vgpr-align2", VGPRS_1024 "1024-addressable-vgprs", VGPRS_1_5X "allocate1_5xvgprs",
    TRUE16 "true16", REAL_TRUE16 "real-true16", INSTS_16_BIT "16-bit-insts", ADD_NO_CARRY "add-no-carry-insts",
    VOP3P "vop3p", VOP3_LITERAL "vop3-literal", LITERALS_64_BIT "64-bit-literals", INV_2PI "inv-2pi-inline-imm",
    PACKED_FP32 "packed-fp32-ops", SALU_FLOAT "salu-float", MAD_MAC_F32 "mad-mac-f32-insts", DL_INSTS "dl-insts",
    FMAC_F64 "fmacf64-inst", INT_CLAMP "int-clamp-insts", SDWA "sdwa", SDWA_SCALAR "sdwa-scalar", DPP "dpp",
    DPP_SRC1_SGPR "dpp-src1-sgpr", NO_SDST_CMPX "no-sdst-cmpx", SGPR_INIT_BUG "sgpr-init-bug",
    XNACK_SUPPORT "xnack-support", XNACK "xnack", SRAMECC_SUPPORT "sramecc-support", SRAMECC "sramecc",
    TRAP_HANDLER "trap-handler", CU_MODE "cumode", D16_WRITES_VGPR32 "d16-write-vgpr32",
    MAD_INTRA_FWD_BUG "mad-intra-fwd-bug", CVT_FP8_VOP1_BUG "cvt-fp8-vop1-bug", VGPR_INDEX_MODE "vgpr-index-mode",
    PRIVATE_ELEMENT_8 "max-private-element-size-8", PRIVATE_ELEMENT_16 "max-private-element-size-16",
    TG_SPLIT "tgsplit", PRECISE_MEMORY "precise-memory", TRANS_USE_HAZARD "valu-trans-use-hazard",
    EXPORT_PRIORITY "required-export-priority",
}

/// Why a triple, processor and feature string name no subtarget.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubtargetError {
    /// The architecture is neither `amdgcn` nor one such as `amdgpu9.42`.
    #[error("the triple '{0}' is not an amdgcn triple")]
    Triple(String),
    /// The processor is not in the table.
    #[error("unknown processor '{0}'; expected a name such as gfx90a or gfx1100")]
    Processor(String),
}

/// A processor, its features and the triple's operating system.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subtarget {
    processor: u8,
    cpu: &'static str,
    os: Os,
    generation: Generation,
    features: Features,
    defaults: Features,
}

/// The processor that an architecture such as `amdgpu9.42` or `amdgpu10.3` stands for.
fn processor_of(arch: &str) -> Option<String> {
    let version = arch.strip_prefix("amdgpu")?;
    let (major, minor) = version.split_once('.').unwrap_or((version, ""));
    major.parse::<u8>().ok()?;
    Some(match minor.len() {
        0 => format!("gfx{major}-generic"),
        1 => format!("gfx{major}-{minor}-generic"),
        _ => format!("gfx{major}{minor}"),
    })
}

impl Subtarget {
    /// The subtarget for llc's `-mtriple`, `-mcpu` and `-mattr`. Each may be empty.
    ///
    /// Features that bear on nothing in laneproof are ignored.
    pub fn new(triple: &str, cpu: &str, attrs: &str) -> Result<Self, SubtargetError> {
        let implied = match triple.split('-').next().unwrap_or_default() {
            "" | "amdgcn" | "amdgpu" => String::new(),
            arch => processor_of(arch).ok_or_else(|| SubtargetError::Triple(triple.to_owned()))?,
        };
        let cpu = if cpu.is_empty() { &implied } else { cpu };
        let systems = [
            ("amdhsa", Os::Hsa),
            ("amdpal", Os::Pal),
            ("mesa3d", Os::Mesa),
        ];
        let os = systems
            .iter()
            .find(|(name, _)| triple.contains(name))
            .map_or(Os::Unknown, |&(_, os)| os);
        // Older releases have two more names for gfx942.
        let retired = ["gfx940", "gfx941"].into_iter().find(|name| *name == cpu);
        let wanted = match cpu {
            "" if os == Os::Hsa => "generic-hsa",
            "" => "generic",
            _ if retired.is_some() => "gfx942",
            _ => cpu,
        };
        let processor = PROCESSORS.iter().position(|(name, _)| *name == wanted);
        let processor = processor.ok_or_else(|| SubtargetError::Processor(cpu.to_owned()))?;
        let (name, keys) = PROCESSORS[processor];
        let mut generation = if os == Os::Hsa {
            Generation::Gfx7
        } else {
            Generation::Gfx6
        };
        let mut defaults = if os == Os::Hsa {
            Features::TRAP_HANDLER
        } else {
            Features::empty()
        };
        for key in keys.split(' ') {
            defaults |= Features::from_key(key);
            generation = match key {
                "southern-islands" => Generation::Gfx6,
                "sea-islands" => Generation::Gfx7,
                "volcanic-islands" => Generation::Gfx8,
                "gfx9" => Generation::Gfx9,
                "gfx10" => Generation::Gfx10,
                "gfx11" => Generation::Gfx11,
                "gfx12" => Generation::Gfx12,
                _ => generation,
            };
        }
        // llc assumes XNACK wherever it is supported and not turned off.
        if defaults.contains(Features::XNACK_SUPPORT) {
            defaults |= Features::XNACK;
        }
        let cpu = retired.unwrap_or(name);
        Ok(Self {
            processor: processor as u8,
            cpu,
            os,
            generation,
            features: defaults,
            defaults,
        }
        .with_attrs(attrs))
    }

    /// This subtarget with a feature string such as `+wavefrontsize64,-real-true16` applied.
    pub fn with_attrs(mut self, attrs: &str) -> Self {
        for attr in attrs.split(',').map(str::trim) {
            let (enable, key) = (!attr.starts_with('-'), attr.trim_start_matches(['+', '-']));
            match key {
                "wavefrontsize64" if enable => self.features.remove(Features::WAVE32),
                // Without either size, llc falls back on the processor's own.
                "wavefrontsize32" if !enable => {}
                // Code runs with SRAM ECC on or off, unless this says which.
                "sramecc" if self.defaults.contains(Features::SRAMECC_SUPPORT) => {
                    self.features
                        .set(Features::SRAMECC | Features::SRAMECC_SUPPORT, enable);
                }
                _ => self.features.set(Features::from_key(key), enable),
            }
        }
        self
    }

    /// Every processor name.
    pub fn processors() -> impl Iterator<Item = &'static str> {
        PROCESSORS.iter().map(|(name, _)| *name)
    }

    /// The processor's name, for `-mcpu`.
    pub fn cpu(&self) -> &'static str {
        self.cpu
    }

    /// The triple, for `-mtriple`.
    pub fn triple(&self) -> &'static str {
        match self.os {
            Os::Unknown => "amdgcn--",
            Os::Hsa => "amdgcn-amd-amdhsa",
            Os::Pal => "amdgcn-amd-amdpal",
            Os::Mesa => "amdgcn-mesa-mesa3d",
        }
    }

    /// The features that differ from the processor's defaults, for `-mattr`.
    pub(crate) fn attrs(&self) -> String {
        let changed = Features::KEYS
            .iter()
            .filter(|(feature, _)| (self.features ^ self.defaults).contains(*feature));
        let attrs = changed.map(|&(feature, key)| match self.has(feature) {
            true => format!("+{key}"),
            false if feature == Features::WAVE32 => "+wavefrontsize64".to_owned(),
            false if feature == Features::SRAMECC_SUPPORT => "-sramecc".to_owned(),
            false => format!("-{key}"),
        });
        attrs.collect::<Vec<_>>().join(",")
    }

    /// The operating system.
    pub fn os(&self) -> Os {
        self.os
    }

    /// The instruction set generation.
    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Whether all of these features are on.
    #[doc(hidden)]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether a wave has 32 lanes.
    pub fn is_wave32(&self) -> bool {
        self.has(Features::WAVE32)
    }

    /// The number of lanes.
    pub fn wave_size(&self) -> u32 {
        if self.is_wave32() { 32 } else { 64 }
    }

    /// `$exec`, or `$exec_lo` in wave32.
    pub fn exec(&self) -> PhysReg {
        if self.is_wave32() {
            PhysReg::EXEC_LO
        } else {
            PhysReg::EXEC
        }
    }

    /// `$vcc`, or `$vcc_lo` in wave32.
    pub fn vcc(&self) -> PhysReg {
        if self.is_wave32() {
            PhysReg::VCC_LO
        } else {
            PhysReg::VCC
        }
    }

    /// The class of a virtual register that holds a lane mask.
    #[doc(hidden)]
    pub fn lane_mask_class(&self) -> RegClass {
        if self.is_wave32() {
            RegClass::SREG_32_XM0_XEXEC
        } else {
            RegClass::SREG_64_XEXEC
        }
    }

    /// Whether the stack is reached by `SCRATCH_` instructions rather than MUBUF, so that SP counts bytes per lane.
    #[doc(hidden)]
    pub fn uses_flat_scratch(&self) -> bool {
        self.has(Features::ARCHITECTED_FLAT_SCRATCH)
            || self.has(Features::ENABLE_FLAT_SCRATCH | Features::FLAT_SCRATCH_INSTS)
    }

    /// Whether a D16 load is sure to keep the other half of its register. With SRAM ECC on, it writes zeros there.
    #[doc(hidden)]
    pub fn d16_loads_keep_other_half(&self) -> bool {
        !self.has(Features::SRAMECC_SUPPORT)
    }

    /// Whether there are AGPRs.
    #[doc(hidden)]
    pub fn has_agprs(&self) -> bool {
        self.has(Features::MAI_INSTS)
    }

    /// Whether vector tuples must start at an even register.
    #[doc(hidden)]
    pub fn needs_aligned_vgprs(&self) -> bool {
        self.has(Features::ALIGNED_VGPRS)
    }

    /// Whether 16-bit instructions name 16-bit registers.
    #[doc(hidden)]
    pub fn uses_true16(&self) -> bool {
        self.has(Features::TRUE16 | Features::REAL_TRUE16)
    }

    /// The column of the operand table that holds this subtarget's classes.
    pub(super) fn class_mode(&self) -> usize {
        usize::from(self.is_wave32()) + 2 * usize::from(self.needs_aligned_vgprs())
    }

    pub(super) fn processor_index(&self) -> u8 {
        self.processor
    }
}

impl fmt::Display for Subtarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.attrs().as_str() {
            "" => f.write_str(self.cpu),
            attrs => write!(f, "{} {attrs}", self.cpu),
        }
    }
}

debug_as_display!(Subtarget);
