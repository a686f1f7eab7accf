//! The names that llc's releases and its two pass managers give to one pass.

/// The passes that are checked in llc's pipeline unless the user names others, in pipeline order.
pub(crate) const CORE_PASSES: [&str; 4] = [
    "si-fold-operands",
    "rewrite-partial-reg-uses",
    "si-lower-sgpr-spills",
    "prologepilog",
];

/// The other passes whose output the verifier's contract describes.
pub(crate) const NEIGHBOUR_PASSES: [&str; 5] = [
    "register-coalescer",
    "si-shrink-instructions",
    "peephole-opt",
    "postrapseudos",
    "branch-relaxation",
];

/// The name by which `-run-pass` of llc 22 knows a pass, from any of its names.
pub(super) fn canonical(name: &str) -> &str {
    match name {
        "simple-register-coalescing" => "register-coalescer",
        "amdgpu-rewrite-partial-reg-uses" => "rewrite-partial-reg-uses",
        "prolog-epilog" => "prologepilog",
        "post-ra-pseudos" => "postrapseudos",
        _ => name,
    }
}

/// The name that a release's `-run-pass` and `-stop-after` want.
pub(super) fn spelling(name: &str, release: u32) -> &str {
    match canonical(name) {
        "register-coalescer" if release < 17 => "simple-register-coalescing",
        name => name,
    }
}

/// The name of the pass that a stack dump calls by `title`, or else the title.
pub(super) fn with_title(title: &str) -> &str {
    match title {
        "SI Fold Operands" => "si-fold-operands",
        "Rewrite Partial Register Uses" => "rewrite-partial-reg-uses",
        "SI lower SGPR spill instructions" => "si-lower-sgpr-spills",
        "Prologue/Epilogue Insertion & Frame Finalization" => "prologepilog",
        _ => title,
    }
}

/// Whether the verifier's contract describes a pass.
pub(crate) fn is_covered(name: &str) -> bool {
    CORE_PASSES.contains(&name) || NEIGHBOUR_PASSES.contains(&name)
}

/// Whether leaving a function as it is can break the pass's contract, as a missing save does.
pub(super) fn has_duties(name: &str) -> bool {
    matches!(
        name,
        "si-lower-sgpr-spills" | "prologepilog" | "postrapseudos"
    )
}

/// Splits the value of `-run-pass` or `-passes`, without the adaptors, analyses and printers of the latter.
pub(super) fn split(list: &str) -> Vec<String> {
    list.split([',', '(', ')'])
        .map(str::trim)
        .filter(|name| {
            let plumbing = [
                "",
                "module",
                "cgscc",
                "function",
                "machine-function",
                "verify",
                "print",
            ];
            let stem = name.split('<').next().unwrap_or(name);
            !plumbing.contains(&stem) && !["require", "invalidate"].contains(&stem)
        })
        .map(|name| canonical(name).to_owned())
        .collect()
}
