//! Modules and functions: read from text, printed, and linked.

use std::collections::HashSet;
use std::fmt;

use super::instr::{Instr, split_type};
use super::words::{names, parenthesized, pieces, renamed, without_comment, words};

/// Text that is not laid out as LLVM prints IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {problem}")]
pub struct SyntaxError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub problem: &'static str,
}

/// A parameter of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its type.
    pub ty: String,
    /// Such as `inreg`.
    pub attributes: String,
    /// With its `%`.
    pub name: String,
}

/// A basic block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// With its `%`.
    pub label: String,
    /// Its instructions, of which the last is the terminator.
    pub instrs: Vec<Instr>,
}

/// A function with a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The words between `define` and the type of the result: the linkage and the convention.
    pub prefix: Vec<String>,
    /// The type of its result.
    pub ty: String,
    /// With its `@`.
    pub name: String,
    /// Its parameters.
    pub params: Vec<Param>,
    /// The words after the parameters.
    pub attributes: Vec<String>,
    /// Its blocks, of which there is at least one.
    pub blocks: Vec<Block>,
}

/// A module of LLVM IR, without its comments. Numbered values have been given names, so that any may be removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// The lines outside functions.
    pub globals: Vec<String>,
    /// The functions that have a body.
    pub functions: Vec<Function>,
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl Function {
    fn parse_header(line: &str) -> Option<Self> {
        let line = line.strip_prefix("define ")?.strip_suffix('{')?;
        let all = words(line);
        let texts = |words: &[std::ops::Range<usize>]| {
            words
                .iter()
                .map(|word| line[word.clone()].to_owned())
                .collect()
        };
        let at = all
            .iter()
            .position(|word| line[word.clone()].starts_with('@'))?;
        let (ty, _) = split_type(line, &all[..at])?;
        let list = parenthesized(line, all[at].clone())?;
        let mut unnamed = 0..;
        let param = |text: &str| {
            let all = words(text);
            let (ty, rest) = split_type(text, &all)?;
            let name = rest
                .last()
                .map(|word| &text[word.clone()])
                .filter(|word| word.starts_with('%'));
            let attributes = &text[ty.end..text.len() - name.map_or(0, str::len)];
            let name = match name.filter(|name| !is_number(&name[1..])) {
                Some(name) => name.to_owned(),
                None => format!("%{}", unnamed.next()?),
            };
            Some(Param {
                ty: text[ty].to_owned(),
                attributes: attributes.trim().to_owned(),
                name,
            })
        };
        let params = pieces(&line[list.clone()])
            .into_iter()
            .map(param)
            .collect::<Option<_>>()?;
        Some(Self {
            prefix: texts(&all[..all.iter().position(|word| word.start == ty.start)?]),
            ty: line[ty].to_owned(),
            name: line[all[at].start..list.start - 1].to_owned(),
            params,
            attributes: texts(&all[at + 1..]),
            blocks: vec![Block {
                label: format!("%{}", unnamed.next()?),
                instrs: Vec::new(),
            }],
        })
    }

    /// Its instructions, block by block.
    pub fn instrs(&self) -> impl Iterator<Item = &Instr> + Clone {
        self.blocks.iter().flat_map(|block| &block.instrs)
    }

    pub(super) fn instrs_mut(&mut self) -> impl Iterator<Item = &mut Instr> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instrs)
    }

    /// Its calling convention, if that is one of AMDGPU's own.
    pub fn convention(&self) -> Option<&str> {
        self.prefix
            .iter()
            .find_map(|word| word.strip_prefix("amdgpu_"))
    }

    /// Whether it is a compute kernel.
    pub fn is_kernel(&self) -> bool {
        self.convention() == Some("kernel")
    }

    /// Renames values and blocks, where they are defined and where they are used.
    pub(super) fn rename(&mut self, rename: &dyn Fn(&str) -> Option<String>) {
        let apply =
            |name: &mut String| *name = rename(name).unwrap_or_else(|| std::mem::take(name));
        apply(&mut self.name);
        self.params
            .iter_mut()
            .for_each(|param| apply(&mut param.name));
        self.blocks
            .iter_mut()
            .for_each(|block| apply(&mut block.label));
        for instr in self.instrs_mut() {
            instr.result.iter_mut().for_each(apply);
            instr.rename(rename);
        }
    }

    /// The names of its parameters, blocks and results.
    pub(super) fn locals(&self) -> impl Iterator<Item = &String> {
        let params = self.params.iter().map(|param| &param.name);
        let labels = self.blocks.iter().map(|block| &block.label);
        params
            .chain(labels)
            .chain(self.instrs().filter_map(|instr| instr.result.as_ref()))
    }

    /// A start of names, such as `%n`, that no name in it has.
    pub(super) fn unused_prefix(&self, stem: &str) -> String {
        let mut prefix = format!("%{stem}");
        while self
            .locals()
            .any(|name| name.strip_prefix(&prefix).is_some_and(is_number))
        {
            prefix += stem;
        }
        prefix
    }

    pub(super) fn number_instrs(&mut self) {
        self.instrs_mut()
            .zip(0..)
            .for_each(|(instr, id)| instr.id = id);
    }

    fn finish(&mut self) {
        let numbered: HashSet<_> = self
            .locals()
            .filter(|name| is_number(&name[1..]))
            .cloned()
            .collect();
        if !numbered.is_empty() {
            let prefix = self.unused_prefix("t");
            self.rename(&|name| {
                numbered
                    .contains(name)
                    .then(|| format!("{prefix}{}", &name[1..]))
            });
        }
        self.number_instrs();
    }

    /// Every name that it mentions outside its own.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        let params = self
            .params
            .iter()
            .flat_map(|param| [&param.ty, &param.attributes]);
        let header = params
            .chain(&self.attributes)
            .chain([&self.ty])
            .map(String::as_str);
        let texts = header.chain(self.instrs().map(Instr::text));
        texts.flat_map(|text| names(text).map(|name| &text[name]))
    }
}

/// The name that a line outside functions defines or declares.
pub(super) fn defined_by(line: &str) -> Option<&str> {
    let sign = match line.split(' ').next()? {
        "declare" => '@',
        "attributes" => '#',
        word => word.chars().next()?,
    };
    names(line)
        .map(|name| &line[name])
        .find(|name| name.starts_with(sign))
}

impl Module {
    /// Reads IR that has an instruction on each line, as LLVM prints it. Whether it is valid is for llc to say.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let (mut module, mut open) = (Self::default(), None::<(usize, Function)>);
        let mut lines = text.lines().map(without_comment).zip(1..);
        while let Some((line, number)) = lines.next() {
            let fail = |problem| SyntaxError {
                line: number,
                problem,
            };
            let Some((_, function)) = &mut open else {
                if line.starts_with("define ") {
                    let header = Function::parse_header(line);
                    open = Some((
                        number,
                        header.ok_or(fail(
                            "expected a function's header, with `{` at the end of the line",
                        ))?,
                    ));
                } else if !line.is_empty() {
                    module.globals.push(line.to_owned());
                }
                continue;
            };
            let last = function.blocks.len() - 1;
            match line.strip_suffix(':') {
                _ if line.is_empty() => {}
                _ if line == "}" && function.blocks.iter().any(|block| block.instrs.is_empty()) => {
                    return Err(fail("the function has an empty block"));
                }
                _ if line == "}" => {
                    function.finish();
                    module
                        .functions
                        .extend(open.take().map(|(_, function)| function));
                }
                Some(label) if last == 0 && function.blocks[0].instrs.is_empty() => {
                    function.blocks[0].label = format!("%{label}")
                }
                Some(label) => function.blocks.push(Block {
                    label: format!("%{label}"),
                    instrs: Vec::new(),
                }),
                None => {
                    let mut line = line.to_owned();
                    while line.starts_with("switch ") && !line.contains(']') {
                        line.extend([" ", lines.next().ok_or(fail("the switch has no `]`"))?.0]);
                    }
                    function.blocks[last].instrs.push(Instr::parse(&line));
                }
            }
        }
        match open {
            Some((line, _)) => Err(SyntaxError {
                line,
                problem: "the function has no `}` on a line of its own",
            }),
            None => Ok(module),
        }
    }

    /// The number of instructions in all functions.
    pub fn instruction_count(&self) -> usize {
        self.functions.iter().flat_map(Function::instrs).count()
    }

    /// The function of this name, which has its `@`.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }

    /// Whether anything calls the function, or takes its address.
    pub(crate) fn refers_to(&self, name: &str) -> bool {
        let mut in_globals = self
            .globals
            .iter()
            .flat_map(|line| names(line).map(|name| &line[name]));
        self.functions
            .iter()
            .flat_map(Function::mentions)
            .any(|own| own == name)
            || in_globals.any(|own| own == name)
    }

    /// For each function that no other refers to, a module with that and what it needs, and without metadata.
    pub fn programs(&self) -> Vec<Self> {
        let is_root = |root: &&Function| {
            self.functions
                .iter()
                .flat_map(Function::mentions)
                .all(|name| name != root.name)
        };
        self.functions
            .iter()
            .filter(is_root)
            .map(|root| super::reduce::extract(self, &root.name))
            .collect()
    }

    /// One module with the functions and variables of all, so that one process can compile them. Those of module `n`
    /// get the suffix `.n`, which [`Module::origin`] reads. Other lines must agree where they define the same name.
    pub fn link<'a>(modules: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut linked, mut seen) = (Self::default(), HashSet::new());
        for (index, module) in modules.into_iter().enumerate() {
            let variables = module
                .globals
                .iter()
                .filter(|line| line.starts_with('@') && !line.starts_with("@llvm."));
            let functions = module
                .functions
                .iter()
                .map(|function| function.name.as_str());
            let own: HashSet<_> = variables
                .filter_map(|line| defined_by(line))
                .chain(functions)
                .collect();
            let rename = |name: &str| {
                own.contains(name).then(|| match name.strip_suffix('"') {
                    Some(open) => format!("{open}.{index}\""),
                    None => format!("{name}.{index}"),
                })
            };
            for line in &module.globals {
                let line = renamed(line, &rename).unwrap_or_else(|| line.clone());
                if seen.insert(defined_by(&line).unwrap_or(&line).to_owned()) {
                    linked.globals.push(line);
                }
            }
            for mut function in module.functions.iter().cloned() {
                function.rename(&rename);
                linked.functions.push(function);
            }
        }
        linked
    }

    /// For a function of a linked module: the name that it had, and the position of its module.
    pub fn origin(linked_name: &str) -> Option<(&str, usize)> {
        let (name, index) = linked_name.rsplit_once('.')?;
        Some((name, index.parse().ok()?))
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.attributes.is_empty() { "" } else { " " };
        write!(f, "{} {}{gap}{}", self.ty, self.attributes, self.name)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(Param::to_string).collect();
        f.write_str("define ")?;
        self.prefix
            .iter()
            .try_for_each(|word| write!(f, "{word} "))?;
        write!(f, "{} {}({}) ", self.ty, self.name, params.join(", "))?;
        self.attributes
            .iter()
            .try_for_each(|word| write!(f, "{word} "))?;
        f.write_str("{\n")?;
        for block in &self.blocks {
            writeln!(f, "{}:", &block.label[1..])?;
            block
                .instrs
                .iter()
                .try_for_each(|instr| writeln!(f, "  {instr}"))?;
        }
        f.write_str("}\n")
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_trailing = |line: &&String| {
            ["declare ", "attributes ", "!"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        let (last, first): (Vec<_>, Vec<_>) = self.globals.iter().partition(is_trailing);
        first.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        self.functions
            .iter()
            .try_for_each(|function| function.fmt(f))?;
        last.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
