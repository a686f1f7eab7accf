//! The only module that talks to Z3.
//!
//! A query is SMT-LIB text, which is also what `--emit-smt` writes and what answers are cached by.
//! Names in it follow the order of first use, so queries of one shape have one text.

use std::cell::RefCell;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;
use z3::ast::BV;
use z3::{Context, Params, SatResult, Solver, Tactic};

use super::smtlib::Query;
use crate::semantics::Symbol;

/// The cache is emptied when its queries take this many bytes, so a campaign does not grow.
const CACHE_BYTES: usize = 8 << 20;

#[derive(Clone, Debug)]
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

/// The version of the Z3 library in use.
pub fn z3_version() -> &'static str {
    z3::full_version()
}

/// `work` is in Z3's resource units, which unlike `time` give the same answer on every machine.
pub(super) fn solve(query: &Query, work: u32, time: Duration) -> Answer {
    if let Some(answer) = CACHE.with_borrow(|cache| cache.answers.get(&query.text).cloned()) {
        return answer;
    }
    let answer = ask(query, work, time);
    if !matches!(answer, Answer::GaveUp) {
        CACHE.with_borrow_mut(|cache| {
            if cache.bytes > CACHE_BYTES {
                *cache = Cache::default();
            }
            cache.bytes += query.text.len();
            cache.answers.insert(query.text.clone(), answer.clone());
        });
    }
    answer
}

/// Z3 shares global state while it makes or deletes a context and reads parameters, and older
/// releases do not guard all of it. So one thread at a time sets a solver up, and a thread's context
/// outlives it. Only solving runs in parallel.
fn prepare(query: &Query, work: u32, time: Duration) -> Solver {
    static SETUP: Mutex<()> = Mutex::new(());
    let _alone = SETUP.lock().unwrap_or_else(PoisonError::into_inner);
    std::mem::forget(Context::thread_local());
    // Z3's default solver takes 25 times as long to start, and is no better on these queries.
    let solver = Tactic::new("simplify")
        .and_then(&Tactic::new("smt"))
        .solver();
    let mut params = Params::new();
    params.set_u32("rlimit", work);
    params.set_u32("timeout", time.as_millis().clamp(1, u32::MAX.into()) as u32);
    // Otherwise Z3 replaces the process's handler of Ctrl-C while it solves.
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    // If Z3 cannot read the text it asserts nothing, which is satisfiable: an error never proves anything.
    solver.from_string(query.text.as_str());
    solver
}

fn ask(query: &Query, work: u32, time: Duration) -> Answer {
    let solver = prepare(query, work, time);
    match solver.check() {
        SatResult::Unsat => Answer::Unsatisfiable,
        SatResult::Unknown => Answer::GaveUp,
        SatResult::Sat => {
            let model = solver.get_model();
            let value = |name: &str, width| {
                model
                    .as_ref()?
                    .eval(&BV::new_const(name, width), true)?
                    .as_u64()
            };
            Answer::Satisfiable(
                query
                    .inputs
                    .iter()
                    .map(|input| value(&input.name, input.width.into()).unwrap_or(0))
                    .collect(),
            )
        }
    }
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
