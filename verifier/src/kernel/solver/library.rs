//! The only module that names the `z3` crate.

use z3::ast::BV;
use z3::{Params, SatResult, Tactic};

use super::{Answer, Request};

/// The version of the Z3 library in use.
pub fn z3_version() -> &'static str {
    z3::full_version()
}

/// Solves in this process, which must not solve again after [`Answer::GaveUp`].
pub(super) fn solve(request: &Request) -> Answer {
    // Z3's default solver takes 25 times as long to start, and is no better on these queries.
    let solver = Tactic::new("simplify")
        .and_then(&Tactic::new("smt"))
        .solver();
    let mut params = Params::new();
    params.set_u32("rlimit", request.work);
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    // If Z3 cannot read the text it asserts nothing, which is satisfiable: an error never proves anything.
    solver.from_string(request.text.as_str());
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
            let constants = request.constants.iter();
            Answer::Satisfiable(
                constants
                    .map(|(name, width)| value(name, (*width).into()).unwrap_or(0))
                    .collect(),
            )
        }
    }
}
