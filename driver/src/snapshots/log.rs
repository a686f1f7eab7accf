//! Finds the runs of passes in the output of `-print-changed`, `-print-before` and `-print-after`.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use laneproof_mir::{Stage, without_slot_index};

use super::Spool;
use crate::digest::Digest;
use crate::llc::Pass;

/// How much is kept of the lines that are no listings. A crash's message is at their end.
const MESSAGE_BYTES: usize = 256 << 10;

/// Where a function's text is in the log, or in the final MIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Listing {
    pub(super) start: u64,
    pub(super) end: u64,
    /// `-print-after` lists a function whether or not it has changed.
    pub(super) digest: Digest,
    /// Whether it has the property `NoVRegs`, which the last round of allocation sets.
    pub(super) is_allocated: bool,
    pub(super) is_final_mir: bool,
}

/// What the log says of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// It is about to run on this.
    Before(Listing),
    /// It has run, and left this.
    After(Listing),
    /// It has run, and changed nothing.
    Idle,
    /// It has run, with a result that is not shown.
    Hidden,
}

/// One compilation of one function.
#[derive(Debug)]
pub(crate) struct FunctionLog {
    pub(crate) name: String,
    pub(super) events: Vec<(Pass, Event)>,
    /// The last module that the log shows before it, without the bodies of its functions.
    pub(super) module: Option<Arc<str>>,
}

impl FunctionLog {
    /// Whether it starts at instruction selection, and is not limited to a few named passes.
    pub(crate) fn is_whole(&self) -> bool {
        let has = |wanted: &dyn Fn(&Pass) -> bool| self.events.iter().any(|(pass, _)| wanted(pass));
        let is_late = |pass: &Pass| {
            pass.known()
                .is_some_and(|pass| pass.runs()[0].0 > Stage::Ssa)
        };
        // These two change every function, so no way of printing omits them.
        let has_next = |name| has(&|pass| pass.name() == name);
        has(&Pass::is_selector)
            && (!has(&is_late)
                || (has_next("phi-node-elimination") && has_next("twoaddressinstruction")))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Log {
    /// In the order in which they were compiled.
    pub(crate) functions: Vec<FunctionLog>,
    /// The pass that each title stands for, as in a stack dump.
    pub(super) titles: HashMap<String, Pass>,
    /// The last of the other lines.
    pub(super) messages: String,
}

/// A line such as `*** IR Dump After TITLE (NAME) on FUNCTION ***` or `# *** IR Dump Before TITLE (NAME) ***:`.
struct Banner<'a> {
    is_before: bool,
    title: &'a str,
    /// A pass that is not registered has none.
    name: Option<&'a str>,
    function: Option<&'a str>,
    /// What stands in place of a listing.
    event: Option<Event>,
}

impl<'a> Banner<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let text = line.trim_start_matches(['#', ';', ' ']);
        let text = text.strip_prefix("*** IR Dump ")?;
        let text = text.trim_end_matches(':').strip_suffix(" ***")?;
        let (side, text) = text.split_once(' ')?;
        let endings = [
            (" omitted because no change", Event::Idle),
            (" filtered out", Event::Hidden),
        ];
        let ending = endings
            .into_iter()
            .find_map(|(ending, event)| Some((text.strip_suffix(ending)?, Some(event))));
        let (text, event) = ending.unwrap_or((text, None));
        let (pass, function) = match (text.find(") on "), text.split_once(" on ")) {
            _ if line.starts_with('#') => (text, None),
            (Some(end), _) => (&text[..=end], Some(&text[end + ") on ".len()..])),
            (None, Some((pass, function))) => (pass, Some(function)),
            (None, None) => (text, None),
        };
        let named = pass
            .strip_suffix(')')
            .and_then(|pass| pass.rsplit_once(" ("));
        Some(Self {
            is_before: side == "Before",
            title: named.map_or(pass, |(title, _)| title),
            name: named.map(|(_, name)| name),
            function,
            event,
        })
    }
}

/// A listing whose end has not come yet.
struct Open {
    function: String,
    start: u64,
    is_allocated: bool,
    hasher: BufWriter<blake3::Hasher>,
}

#[derive(Default)]
struct Reader {
    log: Log,
    /// Where each name's latest compilation is in the log's functions.
    latest: HashMap<String, usize>,
    /// The pass of the last banner, and whether that says `Before`.
    announced: Option<(Pass, bool)>,
    open: Option<Open>,
    /// The module that is being printed, and the last one that was.
    draft: Option<String>,
    module: Option<Arc<str>>,
}

impl Log {
    pub(crate) fn read(spool: &Spool) -> io::Result<Self> {
        let mut reader = Reader::default();
        spool.scan(|line, bytes| reader.line(line, bytes))?;
        reader.close(None);
        // Passes on LLVM IR have banners too.
        reader.log.functions.retain(|function| {
            let is_machine = |(pass, event): &(Pass, Event)| {
                pass.is_selector() || matches!(event, Event::Before(_) | Event::After(_))
            };
            function.events.iter().any(is_machine)
        });
        Ok(reader.log)
    }
}

impl Reader {
    fn line(&mut self, line: &str, bytes: Range<u64>) {
        if let Some(banner) = Banner::read(line) {
            self.close(None);
            self.module = self.draft.take().map(Arc::from).or(self.module.take());
            let pass = Pass::named(banner.name.unwrap_or(banner.title));
            if !self.log.titles.contains_key(banner.title) {
                self.log
                    .titles
                    .insert(banner.title.to_owned(), pass.clone());
            }
            self.announced = None;
            match banner.function.zip(banner.event) {
                Some((function, event)) => self.add(function, pass, event),
                None => self.announced = Some((pass, banner.is_before)),
            }
        } else if let Some(title) = line.strip_prefix("# Machine code for function ") {
            self.close(None);
            let (function, properties) = title.rsplit_once(':').unwrap_or((title, ""));
            let mut hasher = BufWriter::with_capacity(1 << 16, blake3::Hasher::new());
            _ = writeln!(hasher, "{properties}");
            self.open = Some(Open {
                function: function.to_owned(),
                start: bytes.start,
                is_allocated: properties.contains("NoVRegs"),
                hasher,
            });
        } else if line.starts_with("# End machine code for function ") {
            self.close(Some(bytes.end));
        } else if let Some(open) = &mut self.open {
            _ = open.hasher.write_all(without_slot_index(line).as_bytes());
            _ = open.hasher.write_all(b"\n");
        } else if !line.is_empty() {
            self.announced = None;
            self.remember(line);
            self.outline(line);
        }
    }

    /// Ends the open listing. One with no `end` was cut off.
    fn close(&mut self, end: Option<u64>) {
        let Some(open) = self.open.take() else { return };
        // The machine verifier prints listings with no banner.
        let Some((pass, is_before)) = self.announced.take() else {
            return;
        };
        let listing = end.zip(open.hasher.into_inner().ok());
        let listing = listing.map(|(end, hasher)| Listing {
            start: open.start,
            end,
            digest: hasher.finalize(),
            is_allocated: open.is_allocated,
            is_final_mir: false,
        });
        let event = match listing {
            Some(listing) if is_before => Event::Before(listing),
            Some(listing) => Event::After(listing),
            None => Event::Hidden,
        };
        self.add(&open.function, pass, event);
    }

    fn add(&mut self, name: &str, pass: Pass, event: Event) {
        let functions = &mut self.log.functions;
        // A log may hold several compilations, as for several GPUs.
        let starts_again = |function: &FunctionLog| {
            pass.is_selector()
                && function
                    .events
                    .iter()
                    .any(|(pass, _)| pass.known().is_some())
        };
        let index = match self.latest.get(name) {
            Some(&index) if !starts_again(&functions[index]) => index,
            _ => {
                self.latest.insert(name.to_owned(), functions.len());
                functions.push(FunctionLog {
                    name: name.to_owned(),
                    events: Vec::new(),
                    module: None,
                });
                functions.len() - 1
            }
        };
        if pass.is_selector() {
            functions[index].module.clone_from(&self.module);
        }
        functions[index].events.push((pass, event));
    }

    /// Keeps what a line of LLVM IR says of the target or of a function's convention.
    fn outline(&mut self, line: &str) {
        const KEPT: [&str; 3] = ["target triple", "define ", "attributes #"];
        if line.starts_with("; ModuleID") {
            self.draft = Some(String::new());
        }
        if let Some(draft) = self
            .draft
            .as_mut()
            .filter(|_| KEPT.iter().any(|start| line.starts_with(start)))
        {
            draft.extend([
                "  ",
                line,
                if line.ends_with('{') { "\n  }\n" } else { "\n" },
            ]);
        }
    }

    fn remember(&mut self, line: &str) {
        let messages = &mut self.log.messages;
        messages.extend([line, "\n"]);
        if messages.len() > 2 * MESSAGE_BYTES {
            let mut cuts = messages.len() - MESSAGE_BYTES..;
            let cut = cuts.find(|&at| messages.is_char_boundary(at));
            messages.drain(..cut.unwrap_or_default());
        }
    }
}
