//! Asks Z3, and remembers its answers.
//!
//! A query is SMT-LIB text, which is also what `--emit-smt` writes and what answers are cached by.
//! Names in it follow the order of first use, so queries of one shape have one text.

mod library;
mod worker;

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use library::z3_version;

use super::smtlib::Query;
use crate::semantics::{Symbol, Width};

/// The cache is emptied when its queries take this many bytes, so a campaign does not grow.
const CACHE_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
struct Request {
    text: String,
    /// The names and widths of the constants whose values are wanted.
    constants: Vec<(String, Width)>,
    work: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Answer {
    Unsatisfiable,
    /// With a value for each of the query's inputs.
    Satisfiable(Vec<u64>),
    GaveUp,
}

#[derive(Default)]
struct Cache {
    answers: FxHashMap<String, Answer>,
    bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// `work` is in Z3's resource units, which unlike `time` give the same answer on every machine.
pub(super) fn solve(query: &Query, work: u32, time: Duration) -> Answer {
    if let Some(answer) = CACHE.with_borrow(|cache| cache.answers.get(&query.text).cloned()) {
        return answer;
    }
    let request = Request {
        text: query.text.clone(),
        constants: query
            .inputs
            .iter()
            .map(|input| (input.name.clone(), input.width))
            .collect(),
        work,
    };
    let answer = worker::ask(&request, time);
    if !matches!(answer, Answer::GaveUp) {
        CACHE.with_borrow_mut(|cache| {
            if cache.bytes > CACHE_BYTES {
                *cache = Cache::default();
            }
            cache.bytes += query.text.len();
            cache.answers.insert(request.text, answer.clone());
        });
    }
    answer
}

/// Writes a query with the answer it got. The name comes from the text, so threads and runs can share a folder.
pub(super) fn emit(folder: &Path, query: &Query, answer: &Answer) -> std::io::Result<()> {
    let status = match answer {
        Answer::Unsatisfiable => "unsat",
        Answer::Satisfiable(_) => "sat",
        Answer::GaveUp => "unknown",
    };
    let path = folder.join(format!("{:016x}.smt2", Symbol::named(&query.text).0));
    std::fs::write(
        path,
        format!(
            "(set-logic QF_UFBV)\n(set-info :status {status})\n{}(check-sat)\n",
            query.text
        ),
    )
}
