//! The `llc` flags that change what the engine's passes do.

use laneproof_mir::Release;

/// Settings for [`run`](crate::run). The default is `llc`'s.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// `-amdgpu-spill-sgpr-to-vgpr`: keep spilled SGPRs in VGPR lanes.
    pub spill_sgpr_to_vgpr: bool,
    /// `-amdgpu-spill-vgpr-to-agpr`: keep spilled vector registers in the other bank.
    pub spill_vgpr_to_agpr: bool,
    /// `-amdgpu-s-branch-bits`: the width of a branch's signed offset, which counts dwords.
    pub branch_bits: u32,
    /// The LLVM release whose calling convention applies.
    pub release: Release,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            spill_sgpr_to_vgpr: true,
            spill_vgpr_to_agpr: true,
            branch_bits: 16,
            release: Release::LATEST,
        }
    }
}

impl Options {
    /// Applies one `llc` flag, such as `-amdgpu-s-branch-bits=6`, and says whether the engine knows it.
    #[doc(hidden)]
    pub fn apply_flag(&mut self, flag: &str) -> Result<bool, BadFlag> {
        let bare = flag.trim_start_matches('-');
        let (name, value) = bare.split_once('=').unwrap_or((bare, "true"));
        let bad = |expected| BadFlag {
            flag: flag.to_owned(),
            expected,
        };
        let switch = || match value {
            "1" | "true" | "True" | "TRUE" => Ok(true),
            "0" | "false" | "False" | "FALSE" => Ok(false),
            _ => Err(bad("true or false")),
        };
        match name {
            "amdgpu-spill-sgpr-to-vgpr" => self.spill_sgpr_to_vgpr = switch()?,
            "amdgpu-spill-vgpr-to-agpr" => self.spill_vgpr_to_agpr = switch()?,
            "amdgpu-s-branch-bits" => {
                let bits = value.parse().ok().filter(|bits| (1..=16).contains(bits));
                self.branch_bits = bits.ok_or_else(|| bad("a number from 1 to 16"))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// A known flag with a value that it cannot take.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{flag}` takes {expected}")]
pub struct BadFlag {
    flag: String,
    expected: &'static str,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_applied_passed_over_or_rejected() {
        let mut options = Options::default();
        assert_eq!(
            options.apply_flag("--amdgpu-spill-sgpr-to-vgpr=0"),
            Ok(true)
        );
        assert_eq!(options.apply_flag("-amdgpu-s-branch-bits=6"), Ok(true));
        assert_eq!(options.apply_flag("-verify-machineinstrs"), Ok(false));
        assert!(options.apply_flag("-amdgpu-s-branch-bits=0").is_err());
        assert!(options.apply_flag("-amdgpu-spill-vgpr-to-agpr=no").is_err());
        assert!(!options.spill_sgpr_to_vgpr && options.spill_vgpr_to_agpr);
        assert_eq!(options.branch_bits, 6);
    }
}
