//! The calling conventions of LLVM IR, by keyword and number.

macro_rules! calling_conventions {
    ($($name:ident $keyword:literal $number:literal,)*) => {
        /// The calling convention of the IR function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum CallingConv {
            $(#[doc = concat!("`", $keyword, "`")] $name,)*
        }

        impl CallingConv {
            /// The keyword in LLVM IR.
            pub(crate) fn keyword(self) -> &'static str {
                match self {
                    $(Self::$name => $keyword,)*
                }
            }

            /// Reads a keyword, or the form `cc91`.
            pub(crate) fn from_keyword(word: &str) -> Option<Self> {
                match word {
                    $($keyword | concat!("cc", $number) => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

calling_conventions! {
    C "ccc" 0, Fast "fastcc" 8, Cold "coldcc" 9, Kernel "amdgpu_kernel" 91, SpirKernel "spir_kernel" 76,
    Vs "amdgpu_vs" 87, Gs "amdgpu_gs" 88, Ps "amdgpu_ps" 89, Cs "amdgpu_cs" 90, Hs "amdgpu_hs" 93, Ls "amdgpu_ls" 95,
    Es "amdgpu_es" 96, Gfx "amdgpu_gfx" 100, CsChain "amdgpu_cs_chain" 104,
    CsChainPreserve "amdgpu_cs_chain_preserve" 105, GfxWholeWave "amdgpu_gfx_whole_wave" 124,
}

impl CallingConv {
    /// Whether this is a compute kernel.
    pub(crate) fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::SpirKernel)
    }

    /// Whether the hardware starts such a function: a kernel or a shader.
    pub fn is_entry(self) -> bool {
        self.is_kernel()
            || matches!(
                self,
                Self::Vs | Self::Gs | Self::Ps | Self::Cs | Self::Hs | Self::Ls | Self::Es
            )
    }

    /// Whether this is one of the chain conventions.
    pub fn is_chain(self) -> bool {
        matches!(self, Self::CsChain | Self::CsChainPreserve)
    }
}
