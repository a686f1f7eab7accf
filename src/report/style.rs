//! Colours. `anstream` drops them where the output is no terminal or `NO_COLOR` is set.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use laneproof_driver::check::Severity;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

pub(super) fn of_severity(severity: Severity) -> Style {
    match severity {
        Severity::Clean => GOOD,
        Severity::Unknown => DOUBTFUL,
        Severity::Invalid | Severity::Wrong => BAD,
    }
}

/// Text from an input, with no character left that a terminal would obey.
pub(super) fn inert(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() {
                char::REPLACEMENT_CHARACTER
            } else {
                c
            }
        })
        .collect()
}

/// Prints an error on standard error.
pub(crate) fn error(message: &dyn Display) {
    print_aside(&format!(
        "{BAD}error:{BAD:#} {}",
        inert(&message.to_string())
    ));
}

/// Prints a remark on standard error.
pub(crate) fn note(message: &dyn Display) {
    print_aside(&format!(
        "{BOLD}note:{BOLD:#} {}",
        inert(&message.to_string())
    ));
}

/// Prints a line on standard error. If that fails, there is nowhere left to say so.
pub(crate) fn print_aside(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}
