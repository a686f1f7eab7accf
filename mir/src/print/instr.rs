//! Instructions and operands as text.

use std::fmt::{self, Display, Formatter};

use crate::{Function, Instr, InstrFlags, Operand, Reg, RegFlags, RegMask, RegOperand, Symbol};

/// The flags that follow `implicit` or `def`, in the order that llc prints them.
pub(crate) const REG_FLAG_WORDS: [(RegFlags, &str); 7] = [
    (RegFlags::INTERNAL, "internal"),
    (RegFlags::DEAD, "dead"),
    (RegFlags::KILL, "killed"),
    (RegFlags::UNDEF, "undef"),
    (RegFlags::EARLY_CLOBBER, "early-clobber"),
    (RegFlags::RENAMABLE, "renamable"),
    (RegFlags::DEBUG, "debug-use"),
];

/// A value with the function that gives names to its registers and blocks.
struct Within<'a, T>(T, Option<&'a Function>);

impl Display for Within<'_, Reg> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let info = self
            .0
            .virt()
            .zip(self.1)
            .and_then(|(reg, function)| function.vregs.get(reg.index()));
        match info.and_then(|info| info.name.as_deref()) {
            Some(name) => write!(f, "%{name}"),
            None => self.0.fmt(f),
        }
    }
}

/// `leading` is whether the operand stands before the `=`.
fn write_reg(
    f: &mut Formatter<'_>,
    operand: &RegOperand,
    function: Option<&Function>,
    leading: bool,
) -> fmt::Result {
    f.write_str(match (operand.is_implicit(), operand.is_def()) {
        (true, true) => "implicit-def ",
        (true, false) => "implicit ",
        (false, true) if !leading => "def ",
        _ => "",
    })?;
    for (flag, word) in REG_FLAG_WORDS {
        if operand.flags.contains(flag)
            && (flag != RegFlags::RENAMABLE || operand.reg.phys().is_some())
        {
            f.write_str(word)?;
            f.write_str(" ")?;
        }
    }
    Within(operand.reg, function).fmt(f)?;
    if let Some(sub) = operand.sub {
        write!(f, ".{sub}")?;
    }
    let info = operand
        .reg
        .virt()
        .zip(function)
        .and_then(|(reg, function)| function.vregs.get(reg.index()));
    // A register that is never defined still needs its class written somewhere.
    if let Some(info) = info.filter(|_| operand.is_def() || operand.is_undef()) {
        match (&info.generic, info.class) {
            (Some(generic), None) => write!(f, ":{generic}")?,
            (generic, Some(class)) => {
                let ty = generic
                    .as_deref()
                    .and_then(|generic| Some(&generic[generic.find('(')?..]));
                write!(f, ":{class}{}", ty.unwrap_or(""))?;
            }
            (None, None) => {}
        }
    }
    operand
        .tied_to
        .map_or(Ok(()), |def| write!(f, "(tied-def {def})"))
}

impl Display for Symbol {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.target_flags.is_empty() {
            write!(f, "target-flags({}) ", self.target_flags)?;
        }
        write!(f, "{}{}", if self.external { '&' } else { '@' }, self.name)?;
        match self.offset {
            0 => Ok(()),
            offset => write!(
                f,
                " {} {}",
                if offset < 0 { '-' } else { '+' },
                offset.unsigned_abs()
            ),
        }
    }
}

impl Display for RegMask {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            RegMask::Named(name) => f.write_str(name),
            RegMask::Custom(regs) => {
                write!(
                    f,
                    "CustomRegMask({})",
                    regs.iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(",")
                )
            }
        }
    }
}

impl Display for Within<'_, &Operand> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Operand::Reg(reg) => write_reg(f, reg, self.1, false),
            Operand::Imm(value) => value.fmt(f),
            Operand::FrameIndex(index) => index.fmt(f),
            Operand::Block(id) => match self.1.and_then(|function| function.blocks.get(id.index()))
            {
                Some(block) => write!(f, "%bb.{}", block.number),
                None => id.fmt(f),
            },
            Operand::SubRegIndex(index) => write!(f, "%subreg.{index}"),
            Operand::Symbol(symbol) => symbol.fmt(f),
            Operand::RegMask(mask) => mask.fmt(f),
            Operand::Other(text) => f.write_str(text),
        }
    }
}

impl Display for Within<'_, &Instr> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Within(instr, function) = self;
        let mut leading = 0;
        for def in instr
            .operands
            .iter()
            .map_while(Operand::as_reg)
            .take_while(|reg| reg.is_def() && !reg.is_implicit())
        {
            f.write_str(if leading == 0 { "" } else { ", " })?;
            write_reg(f, def, function, true)?;
            leading += 1;
        }
        f.write_str(if leading == 0 { "" } else { " = " })?;
        for (_, word) in InstrFlags::WORDS
            .iter()
            .filter(|(flag, _)| instr.flags.contains(*flag))
        {
            write!(f, "{word} ")?;
        }
        instr.opcode.fmt(f)?;
        let mut separator = " ";
        for operand in &instr.operands[leading..] {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            Within(operand, function).fmt(f)?;
        }
        if let Some(trailer) = &instr.trailer {
            write!(f, "{separator}{trailer}")?;
        }
        instr
            .memory
            .as_ref()
            .map_or(Ok(()), |memory| write!(f, " :: {memory}"))
    }
}

impl Instr {
    /// The instruction as it stands in its function, with register names, classes and block numbers.
    pub fn display<'a>(&'a self, function: &'a Function) -> impl Display + 'a {
        Within(self, Some(function))
    }
}

impl Operand {
    /// The operand as it stands in its function.
    pub fn display<'a>(&'a self, function: &'a Function) -> impl Display + 'a {
        Within(self, Some(function))
    }
}

impl Reg {
    /// The register under the name that its function gives it.
    pub fn display(self, function: &Function) -> impl Display + '_ {
        Within(self, Some(function))
    }
}

impl Display for Instr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Within(self, None).fmt(f)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Within(self, None).fmt(f)
    }
}

debug_as_display!(Instr, Operand);
