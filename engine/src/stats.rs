//! Counters for the paths through the engine, which let a campaign show what it reached.

use std::fmt;

use crate::fold::FoldPath;
use crate::spill::SpillPath;
use crate::subreg::SubregPath;

/// Declares a family of paths: an enum whose variants each carry a stable name.
macro_rules! paths {
    ($(#[$doc:meta])* $family:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $family {
            $($(#[$about])* $variant,)*
        }

        impl $family {
            pub(crate) const NAMES: &[&str] = &[$($name),*];
        }
    };
}
pub(crate) use paths;

const FIRST_FOLD: usize = SpillPath::NAMES.len();
const FIRST_SUBREG: usize = FIRST_FOLD + FoldPath::NAMES.len();
const COUNT: usize = FIRST_SUBREG + SubregPath::NAMES.len();

/// One way of lowering, folding or rewriting something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(u16);

impl Path {
    /// Every path, family by family.
    pub const ALL: &'static [Path] = &{
        let mut all = [Path(0); COUNT];
        let mut index = 0;
        while index < COUNT {
            all[index] = Path(index as u16);
            index += 1;
        }
        all
    };

    /// The name in reports and corpora, such as `sgpr-to-virtual-lanes`.
    pub fn name(self) -> &'static str {
        match self.index() {
            index if index < FIRST_FOLD => SpillPath::NAMES[index],
            index if index < FIRST_SUBREG => FoldPath::NAMES[index - FIRST_FOLD],
            index => SubregPath::NAMES[index - FIRST_SUBREG],
        }
    }

    /// The path with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Path> {
        Path::ALL.iter().copied().find(|path| path.name() == name)
    }

    /// The position in [`Path::ALL`].
    fn index(self) -> usize {
        usize::from(self.0)
    }
}

impl From<SpillPath> for Path {
    fn from(path: SpillPath) -> Path {
        Path(path as u16)
    }
}

impl From<FoldPath> for Path {
    fn from(path: FoldPath) -> Path {
        Path(FIRST_FOLD as u16 + path as u16)
    }
}

impl From<SubregPath> for Path {
    fn from(path: SubregPath) -> Path {
        Path(FIRST_SUBREG as u16 + path as u16)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How often each [`Path`] has fired.
#[derive(Clone, PartialEq, Eq)]
pub struct Stats([u64; COUNT]);

impl Stats {
    /// How often `path` has fired.
    pub fn count(&self, path: Path) -> u64 {
        self.0[path.index()]
    }

    /// The paths that have fired, with their counts, in the order of [`Path::ALL`].
    pub fn fired(&self) -> impl Iterator<Item = (Path, u64)> + '_ {
        let counts = Path::ALL.iter().map(|&path| (path, self.count(path)));
        counts.filter(|&(_, count)| count > 0)
    }

    pub(crate) fn hit(&mut self, path: impl Into<Path>) {
        self.0[path.into().index()] += 1;
    }
}

impl Default for Stats {
    fn default() -> Stats {
        Stats([0; COUNT])
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.fired()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_belongs_to_one_path() {
        for &path in Path::ALL {
            assert_eq!(Path::from_name(path.name()), Some(path));
        }
    }
}
