//! LLVM releases.

use std::fmt;
use std::str::FromStr;

/// The major version of LLVM whose syntax and calling conventions apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u32);

impl Release {
    /// The oldest release that is read and written.
    pub const OLDEST: Self = Self(13);
    /// The release that the opcode table comes from. Later ones are treated like it.
    pub const LATEST: Self = Self(22);

    /// The release with this major version, or `None` if it is older than [`Release::OLDEST`].
    pub fn new(major: u32) -> Option<Self> {
        (major >= Self::OLDEST.0).then_some(Self(major))
    }

    /// The major version.
    pub const fn major(self) -> u32 {
        self.0
    }
}

impl Default for Release {
    fn default() -> Self {
        Self::LATEST
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let release = text.parse().ok().and_then(Self::new);
        release.ok_or_else(|| {
            format!(
                "expected a major version of LLVM, {} or later",
                Self::OLDEST
            )
        })
    }
}
