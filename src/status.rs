//! How a command ends.

use std::process::ExitCode;

use laneproof_driver::check::Severity;

/// An error that ends a command with [`Status::BadInput`]. Its text says what to do next.
pub(crate) type Error = Box<dyn std::error::Error + Send + Sync>;

/// The exit status. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Success,
    /// Something is `unknown`.
    Unknown,
    /// Bad usage, an unreadable or `invalid` input, or nothing to check.
    BadInput,
    /// Something is `refuted` or `crashed`.
    Failure,
}

impl Status {
    pub(crate) fn of_verdict(verdict: &str) -> Self {
        match verdict {
            "refuted" | "crashed" => Self::Failure,
            "invalid" => Self::BadInput,
            "unknown" => Self::Unknown,
            _ => Self::Success,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Success => 0,
            Status::Failure => 1,
            Status::BadInput => 2,
            Status::Unknown => 3,
        })
    }
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Clean => Self::Success,
            Severity::Unknown => Self::Unknown,
            Severity::Invalid => Self::BadInput,
            Severity::Wrong => Self::Failure,
        }
    }
}
