//! Turns `cases.txt` into LLVM IR for the host and for AMDGPU.

use std::collections::BTreeMap;

use laneproof_mir::{Features, Opcode, Subtarget};

use crate::semantics::{Format, Symbol, Width, ones};

const BRANCH: &str = "br i1 %t, label %then, label %join
then:
call void asm sideeffect \"\", \"\"()
%both = xor i64 %a.0, %b.0
%low = trunc i64 %both to i32
%odd = or i32 %low, 16
br label %join
join:
%r = phi i32 [%odd, %then], [9, %entry]";

/// Where a function runs. A uniform one takes its arguments in SGPRs, which leads llc to the scalar unit.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Place {
    Host,
    Lanes,
    Uniform,
}

#[derive(Clone, Copy)]
pub(super) struct Type {
    elements: u8,
    width: Width,
    format: Option<Format>,
}

impl Type {
    fn parse(name: &str) -> Self {
        let (elements, name) = name
            .strip_prefix('v')
            .map_or((1, name), |rest| (rest[..1].parse().unwrap(), &rest[1..]));
        let formats = [
            ("half", Format::F16),
            ("bfloat", Format::BF16),
            ("float", Format::F32),
            ("double", Format::F64),
        ];
        let format = formats
            .into_iter()
            .find(|&(word, _)| word == name)
            .map(|(_, format)| format);
        Self {
            elements,
            width: format.map_or_else(|| name[1..].parse().unwrap(), Format::width),
            format,
        }
    }

    fn element(self) -> String {
        match self.format {
            None => format!("i{}", self.width),
            Some(Format::F16) => "half".to_owned(),
            Some(Format::BF16) => "bfloat".to_owned(),
            Some(Format::F32) => "float".to_owned(),
            Some(Format::F64) => "double".to_owned(),
        }
    }

    fn spelled(self) -> String {
        if self.elements == 1 {
            self.element()
        } else {
            format!("<{} x {}>", self.elements, self.element())
        }
    }

    fn bits(self) -> Width {
        self.elements * self.width
    }

    fn each(self, mut element: impl FnMut(Width) -> u64) -> u64 {
        (0..self.elements)
            .map(|index| index * self.width)
            .map(|low| (element(low) & ones(self.width)) << low)
            .sum()
    }

    /// `bits` with every NaN made the same one.
    pub(super) fn canonical(self, bits: u64) -> u64 {
        bits & !ones(self.bits())
            | self.each(|low| match (bits >> low & ones(self.width), self.format) {
                (bits, Some(format)) if format.to_f64(bits).is_nan() => format.nan(),
                (bits, _) => bits,
            })
    }

    /// An edge case as often as not. Few values are drawn often, so that arguments meet as equals.
    fn draw(self, key: Symbol, only_moderate: bool) -> u64 {
        self.each(|low| {
            let (choice, noise) = (key.with(low.into()).0, key.with(low.into()).with(0).0);
            let top = 1 << (self.width - 1);
            match (self.format, choice % 8) {
                (Some(format), _) if only_moderate => format.moderate(noise),
                (Some(format), 0..3) => {
                    let [half, one, big] =
                        [-1, 0, 15].map(|exponent| format.power_of_two(exponent));
                    let edges = [
                        0,
                        1,
                        format.nan() ^ format.infinity(),
                        half,
                        one,
                        big,
                        format.infinity(),
                        format.nan(),
                    ];
                    edges[(noise % 8) as usize] | noise & top
                }
                (Some(format), 3..6) => format.moderate(noise),
                (None, 0..3) => [0, 1, u64::MAX, top, top - 1, 1000, 40000, -1000_i64 as u64]
                    [(noise % 8) as usize],
                (None, 3) => noise >> (choice >> 8 & 63),
                _ => noise,
            }
        })
    }
}

pub(super) struct Case {
    pub(super) name: String,
    argument: Type,
    pub(super) result: Type,
    flushes: bool,
    needs: Option<Opcode>,
    body: String,
}

pub(super) fn all() -> Vec<Case> {
    let text: String = include_str!("cases.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(|line| [line, "\n"])
        .collect();
    let mut cases = Vec::new();
    for (header, body) in text
        .split("\n@ ")
        .filter_map(|case| case.trim().split_once('\n'))
    {
        let (header, result) = header.split_once(" -> ").unwrap_or((header, "$T"));
        let mut words = header.split(' ');
        let name = words.next().unwrap();
        let mut choices = vec![BTreeMap::new()];
        for (variable, values) in words.map(|word| word.split_once('=').unwrap()) {
            let extended = |chosen: &BTreeMap<_, _>, value| {
                chosen
                    .clone()
                    .into_iter()
                    .chain([(variable, value)])
                    .collect()
            };
            choices = choices
                .iter()
                .flat_map(|chosen| values.split(',').map(|value| extended(chosen, value)))
                .collect();
        }
        cases.extend(
            choices
                .iter()
                .map(|chosen| Case::new(name, chosen, result, body)),
        );
    }
    cases
}

impl Case {
    pub(super) fn new(name: &str, chosen: &BTreeMap<&str, &str>, result: &str, body: &str) -> Self {
        let argument = Type::parse(chosen["T"]);
        let clobbers = |bank, numbers: &mut dyn Iterator<Item = u32>| {
            numbers
                .map(|n| format!("~{{{bank}{n}}}"))
                .collect::<Vec<_>>()
                .join(",")
        };
        let body = body
            .replace("$BRANCH", BRANCH)
            .replace("$VGPRS", &clobbers('v', &mut (0..256)))
            .replace("$SGPRS", &clobbers('s', &mut (4..30).chain(34..96)))
            .replace("$LAST", &(argument.width - 1).to_string())
            .replace("$INT", &format!("i{}", argument.width))
            .replace("$SUFFIX", &format!("f{}", argument.width))
            .replace("$POINTER", "POINTER")
            .replace("$T", &argument.spelled());
        let fill = |text: &str| {
            chosen
                .iter()
                .fold(text.to_owned(), |text, (variable, value)| {
                    text.replace(&format!("${variable}"), value)
                })
        };
        let body = fill(&body);
        let mut pieces = body.split('#');
        let start = pieces.next().unwrap().to_owned();
        let body = pieces.fold(start, |done, piece| {
            let (number, rest) =
                piece.split_at(piece.find([',', ')', '\n']).unwrap_or(piece.len()));
            match argument.elements {
                1 => format!("{done}{piece}"),
                _ => format!("{done}splat ({} {number}){rest}", argument.element()),
            }
        });
        let result = Type::parse(&fill(result));
        Self {
            name: format!("{name} {chosen:?}"),
            argument,
            result,
            flushes: chosen.contains_key("FLUSH"),
            needs: chosen
                .get("NEEDS")
                .map(|name| Opcode::from_name(name).unwrap()),
            body,
        }
    }

    /// Whether the subtarget can run the case as the host does. Without 16-bit instructions, llc
    /// keeps more precision between half operations.
    pub(super) fn suits(&self, subtarget: &Subtarget) -> bool {
        let rounds_alike =
            self.argument.format != Some(Format::F16) || subtarget.has(Features::INSTS_16_BIT);
        rounds_alike && self.needs.is_none_or(|opcode| opcode.exists_on(subtarget))
    }

    /// The three arguments of run `number`.
    pub(super) fn arguments(&self, number: usize) -> [u64; 3] {
        [0, 1, 2].map(|index| {
            self.argument
                .draw(Symbol(number as u64).with(index), self.flushes)
        })
    }

    /// A function of three 64-bit words. The host's also takes the lane's number.
    pub(super) fn definition(&self, name: &str, place: Place) -> String {
        let (convention, passing, lane, pointer, own) = match place {
            Place::Host => ("", "", ", i64 %lane", "ptr", "host: "),
            Place::Lanes => ("amdgpu_gfx", "", "", "ptr addrspace(5)", "amdgpu: "),
            Place::Uniform => ("amdgpu_gfx", "inreg", "", "ptr addrspace(5)", "amdgpu: "),
        };
        let mode = if self.flushes && place != Place::Host {
            "\"denormal-fp-math\"=\"preserve-sign\""
        } else {
            ""
        };
        let resize = |to: Width, from: Width| {
            if to == from {
                "bitcast"
            } else if to < from {
                "trunc"
            } else {
                "zext"
            }
        };
        let (bits, ty) = (self.argument.bits(), self.argument.spelled());
        let mut text = format!(
            "define {convention} i64 @{name}(i64 {passing} %a.0, i64 {passing} %b.0, i64 {passing} %c.0{lane}) {mode} {{\nentry:\n"
        );
        for x in ['a', 'b', 'c'] {
            text += &format!(
                "%{x}.1 = {} i64 %{x}.0 to i{bits}\n%{x} = bitcast i{bits} %{x}.1 to {ty}\n",
                resize(bits, 64)
            );
        }
        for line in self.body.lines().map(|line| line.trim_start_matches(own)) {
            if !line.starts_with("host: ") && !line.starts_with("amdgpu: ") {
                text += &format!("{}\n", line.replace("POINTER", pointer));
            }
        }
        let (bits, ty) = (self.result.bits(), self.result.spelled());
        text + &format!(
            "%r.1 = bitcast {ty} %r to i{bits}\n%r.0 = {} i{bits} %r.1 to i64\nret i64 %r.0\n}}\n",
            resize(64, bits)
        )
    }
}
