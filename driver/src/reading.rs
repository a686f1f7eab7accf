//! Parses MIR so that one bad function does not hide the others.

use std::collections::HashMap;

use laneproof_mir::{Function, ParseError, ParseOptions, Release, parse_parts};

use crate::llc::{Config, Documents, Failure};

/// Parsing functions one by one reads the embedded IR again for each, so it has a limit.
const MOST_PARSED_ALONE: usize = 2000;

/// A function that is parsed alone escapes the reader's limit on the registers of a whole file, which is about this.
const MOST_REGISTERS: usize = 1 << 20;

/// A module's functions by name, each either read or not.
pub(crate) type Parsed = Vec<(String, Result<Function, ParseError>)>;

/// Reads the target as llc does, where a function's own `target-cpu` beats `-mcpu`.
pub(crate) fn parse_options(config: &Config, release: Option<Release>) -> ParseOptions {
    let mut options = ParseOptions::default();
    options.triple.clone_from(&config.triple);
    options.default_cpu.clone_from(&config.cpu);
    options.attrs = config.features();
    options.release = release;
    options
}

pub(crate) fn read(text: &str, options: &ParseOptions) -> Result<Parsed, ParseError> {
    let error = match parse_parts(text, options) {
        Ok((_, functions)) => {
            return Ok(functions
                .into_iter()
                .map(|f| (f.name.clone(), Ok(f)))
                .collect());
        }
        Err(error) => error,
    };
    let documents = Documents::new(text);
    if documents.at_line(error.line as usize).is_none()
        || documents.functions.len() > MOST_PARSED_ALONE
    {
        return Err(error);
    }
    let (mut parsed, mut registers) = (Parsed::new(), 0);
    for (index, document) in documents.functions.iter().enumerate() {
        let function = parse_parts(&documents.alone(index), options)
            .and_then(|(_, mut functions)| functions.pop().ok_or_else(|| error.clone()));
        registers += function.as_ref().map_or(0, |function| function.vregs.len());
        if registers > text.len() + MOST_REGISTERS {
            return Err(error);
        }
        parsed.push((document.name.clone(), function));
    }
    // A fault between functions, such as a repeated name, shows in none of them.
    if parsed.iter().all(|(_, function)| function.is_ok()) {
        Err(error)
    } else {
        Ok(parsed)
    }
}

/// The first place at which a text is beyond the documented limits. It is `invalid` even if llc reads it.
pub(crate) fn over_limit(parsed: &Result<Parsed, ParseError>) -> Option<&ParseError> {
    let functions = parsed.iter().flatten();
    let mut errors = (parsed.as_ref().err().into_iter())
        .chain(functions.filter_map(|(_, function)| function.as_ref().err()));
    errors.find(|error| error.is_over_limit)
}

/// A parse error with its place, in the form that editors jump to.
pub(crate) fn located(file: &str, error: &ParseError) -> String {
    match error.line {
        0 => format!("{file}: {}", error.message),
        line => format!("{file}:{line}:{}: {}", error.column, error.message),
    }
}

pub(crate) fn invalid(file: &str, error: &ParseError) -> Failure {
    Failure::Invalid(located(file, error))
}

/// A module that llc printed.
#[derive(Debug, Default)]
pub(crate) struct Printed {
    /// In llc's order.
    pub(crate) names: Vec<String>,
    functions: HashMap<String, Result<Function, Failure>>,
}

impl Printed {
    pub(crate) fn read(text: &str, config: &Config, release: Release) -> Self {
        let options = parse_options(config, Some(release));
        let parsed = read(text, &options).unwrap_or_else(|error| {
            let documents = Documents::new(text).functions.into_iter();
            documents.map(|d| (d.name, Err(error.clone()))).collect()
        });
        let mut printed = Self::default();
        for (name, function) in parsed {
            let mut function = function.map_err(|error| Failure::unreadable(text, &error));
            // The user never sees this text, so its line numbers would only mislead.
            function
                .iter_mut()
                .flat_map(Function::instrs_mut)
                .for_each(|instr| instr.line = 0);
            printed.names.push(name.clone());
            printed.functions.insert(name, function);
        }
        printed
    }

    pub(crate) fn take(&mut self, name: &str) -> Result<Function, Failure> {
        self.functions
            .remove(name)
            .unwrap_or_else(|| Err(missing()))
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Function, Failure> {
        let function = self.functions.get(name).ok_or_else(missing)?;
        function.as_ref().map_err(Failure::clone)
    }
}

fn missing() -> Failure {
    Failure::Crashed("llc reported success, but its output lacks the function".to_owned())
}
