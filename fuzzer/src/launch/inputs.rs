//! What a kernel is launched with. It depends only on the kernel's parameters and on the number of the round.

use std::fmt::Write;

use laneproof_verifier::bare::{Launch, buffer_address};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::ir::{Function, Module, SLOT, Type, address_space};

/// The work-items of the rounds, in turn. The rest of the wave holds junk.
const WORK_ITEMS: [u32; 4] = [32, 21, 64, 5];
/// The bytes of each buffer.
pub(super) const BUFFER_BYTES: usize = 64 * SLOT as usize;

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The address of the buffer at this position.
    Buffer(usize),
    /// A value, as text and as it lies in memory.
    Value(String, Vec<u8>),
}

/// The arguments and the memory of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inputs {
    /// Each parameter's name and type, with its argument.
    pub arguments: Vec<(String, String, Argument)>,
    /// The size of the one work-group.
    pub work_items: u32,
    round: u64,
}

/// Small numbers, edges and moderate floats, with few NaNs of any format.
fn dword(random: &mut ChaCha8Rng) -> u32 {
    let bits: u32 = random.random();
    match random.random_range(0..16) {
        0..=2 => bits % 8,
        3 => [
            0,
            1,
            0x8000_0000,
            0xffff_ffff,
            0x7fff_ffff,
            0xffff,
            0x8000,
            0xffff_fff0,
        ][bits as usize % 8],
        4 => bits,
        5 | 6 => bits & 0x83ff_83ff | 0x3c00_3c00,
        7..=10 => bits & 0x80ff_bfff | 0x3f00_0000,
        11 => bits & 0x81ff_bfff | 0x4000_0000,
        _ => bits & 0xbfff_bfff,
    }
}

/// The bytes that every buffer starts from.
static POOL: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    (0..BUFFER_BYTES / 2)
        .flat_map(|_| dword(&mut random).to_le_bytes())
        .collect()
});

pub(super) fn pool() -> &'static [u8] {
    &POOL
}

impl Inputs {
    pub(super) fn new(kernel: &Function, round: u64) -> Result<Self, String> {
        let (mut random, mut buffers) = (ChaCha8Rng::seed_from_u64(round), 0..);
        let mut arguments = Vec::new();
        for param in &kernel.params {
            let argument = match Type::parse(&param.ty)
                .filter(|ty| matches!(ty.width(), 8 | 16 | 32 | 64))
            {
                Some(ty) => {
                    // A NaN here would be one in every lane.
                    let mask = !(u64::from(ty.is_float()) << (ty.width() - 2));
                    let element = |_| {
                        (u64::from(dword(&mut random)) << 32 | u64::from(dword(&mut random))) & mask
                    };
                    let elements: Vec<_> = (0..ty.len).map(element).collect();
                    let bytes = elements.iter().flat_map(|bits| {
                        bits.to_le_bytes().into_iter().take(ty.width() as usize / 8)
                    });
                    let mut each = elements.iter().copied();
                    Argument::Value(ty.constant(|| each.next().unwrap_or(0)), bytes.collect())
                }
                None if matches!(address_space(&param.ty), Some(0 | 1 | 4)) => {
                    Argument::Buffer(buffers.next().unwrap_or(0))
                }
                None => return Err(format!("there is no input of type {}", param.ty)),
            };
            arguments.push((param.name.clone(), param.ty.clone(), argument));
        }
        Ok(Self {
            arguments,
            work_items: WORK_ITEMS[round as usize % WORK_ITEMS.len()],
            round,
        })
    }

    /// The names of the parameters that point to buffers, in order.
    pub fn buffer_names(&self) -> impl Iterator<Item = &str> {
        let buffers = self
            .arguments
            .iter()
            .filter(|(_, _, argument)| matches!(argument, Argument::Buffer(_)));
        buffers.map(|(name, _, _)| name.as_str())
    }

    /// The name of the parameter that points to a buffer.
    pub fn buffer_name(&self, index: usize) -> &str {
        self.buffer_names().nth(index).unwrap_or_default()
    }

    /// Where in the pool a buffer's bytes start.
    pub(super) fn start(&self, buffer: usize) -> usize {
        (1040 * buffer + 4112 * self.round as usize) % BUFFER_BYTES
    }

    /// What each buffer holds at the start.
    pub fn buffers(&self) -> Vec<Vec<u8>> {
        (0..self.buffer_names().count())
            .map(|index| POOL[self.start(index)..][..BUFFER_BYTES].to_vec())
            .collect()
    }

    /// The kernel's argument segment, given the address of each buffer. It also gives where in it each address is.
    pub fn segment(&self, address: impl Fn(usize) -> u64) -> (Vec<u8>, Vec<usize>) {
        let (mut segment, mut offsets) = (Vec::new(), Vec::new());
        for (_, _, argument) in &self.arguments {
            let mut bytes = match argument {
                Argument::Buffer(index) => address(*index).to_le_bytes().to_vec(),
                Argument::Value(_, bytes) => bytes.clone(),
            };
            bytes.resize(bytes.len().next_power_of_two(), 0);
            segment.resize(segment.len().next_multiple_of(bytes.len()), 0);
            offsets.extend(matches!(argument, Argument::Buffer(_)).then_some(segment.len()));
            segment.extend(bytes);
        }
        (segment, offsets)
    }

    pub(super) fn launch(&self, kernel: &str) -> Launch {
        let (arguments, buffers) = (self.segment(buffer_address).0, self.buffers());
        Launch {
            kernel: kernel.to_owned(),
            arguments,
            buffers,
            work_items: self.work_items,
            seed: self.round,
        }
    }
}

/// The module with a kernel that can be launched. If it has none, one is added that calls its last function with
/// arguments from memory, and stores the result.
pub(super) fn with_kernel(module: &Module) -> Result<Module, String> {
    let function = module.functions.last().ok_or("it has no function")?;
    if module.functions.iter().any(Function::is_kernel) {
        return Ok(module.clone());
    }
    if let Some(convention) = function
        .convention()
        .filter(|&convention| convention != "gfx")
    {
        return Err(format!("no kernel can call an amdgpu_{convention} shader"));
    }
    let (mut params, mut arguments) = (vec!["ptr addrspace(1) %result".to_owned()], Vec::new());
    let mut body = "%id = call i32 @llvm.amdgcn.workitem.id.x()\n".to_owned();
    let own = |name: &str| {
        format!("{name}.own = getelementptr [{SLOT} x i8], ptr addrspace(1) {name}, i32 %id\n")
    };
    for (index, param) in function.params.iter().enumerate() {
        let (ty, name, is_uniform) = (
            &param.ty,
            format!("%p{index}"),
            param.attributes.contains("inreg"),
        );
        params.push(format!(
            "{} {name}",
            if is_uniform { ty } else { "ptr addrspace(1)" }
        ));
        let value = match (address_space(ty), Type::parse(ty)) {
            _ if is_uniform => name,
            (Some(1), _) => {
                body += &own(&name);
                format!("{name}.own")
            }
            (_, Some(number)) if !number.is_bool() => {
                _ = writeln!(
                    body,
                    "{}{name}.value = load {ty}, ptr addrspace(1) {name}.own, align 16",
                    own(&name)
                );
                format!("{name}.value")
            }
            _ => return Err(format!("there is no input of type {ty}")),
        };
        arguments.push(format!("{ty} {} {value}", param.attributes));
    }
    let convention = function
        .prefix
        .iter()
        .find(|word| word.starts_with("amdgpu_") || word.ends_with("cc"));
    let call = format!(
        "call {} {} {}({})",
        convention.map_or("", String::as_str),
        function.ty,
        function.name,
        arguments.join(", ")
    );
    let call = call.split_whitespace().collect::<Vec<_>>().join(" ");
    body += &match function.ty.as_str() {
        "void" => call,
        "i1" => format!(
            "%bit = {call}\n%value = zext i1 %bit to i32\n{}store i32 %value, ptr addrspace(1) %result.own, align 16",
            own("%result")
        ),
        ty => format!(
            "%value = {call}\n{}store {ty} %value, ptr addrspace(1) %result.own, align 16",
            own("%result")
        ),
    };
    let declaration = "declare i32 @llvm.amdgcn.workitem.id.x()";
    let declared = if module
        .to_string()
        .contains("declare i32 @llvm.amdgcn.workitem.id.x(")
    {
        ""
    } else {
        declaration
    };
    let text = format!(
        "{module}define amdgpu_kernel void @launch({}) {{\nentry:\n{body}\nret void\n}}\n{declared}",
        params.join(", ")
    );
    Module::parse(&text).map_err(|error| error.problem.to_owned())
}
