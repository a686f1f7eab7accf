//! Who may call each function of a module, as its final MIR says.
//!
//! Under interprocedural register allocation a caller's mask lists what its callee really keeps, and a callee whose
//! every caller is told so need not save anything.

use std::collections::{HashMap, HashSet};

/// The linkages of a definition that the linker may replace by another.
const REPLACEABLE: [&str; 5] = [
    "weak",
    "weak_odr",
    "linkonce",
    "linkonce_odr",
    "available_externally",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Linkage {
    Local,
    Exported,
    Replaceable,
}

/// Names are as the IR spells them, without quotes.
#[derive(Debug, Default)]
pub(super) struct Calls {
    defined: HashMap<String, Linkage>,
    /// Globals that the IR uses other than in a direct call that is no tail call.
    escaped: HashSet<String>,
    /// For each function that machine code calls, whether every such call has a mask of its own.
    is_narrowed: HashMap<String, bool>,
}

impl Calls {
    /// Takes a line of the embedded IR.
    pub(super) fn read_ir(&mut self, line: &str) {
        let line = line.trim_start();
        if line.starts_with('!') || line.starts_with("attributes ") {
            return;
        }
        for (position, (before, name, after)) in globals(line).enumerate() {
            let has = |wanted: &[&str]| before.split(' ').any(|word| wanted.contains(&word));
            if position == 0 && line.starts_with("define ") {
                let linkage = match () {
                    () if has(&["internal", "private"]) => Linkage::Local,
                    () if has(&REPLACEABLE) => Linkage::Replaceable,
                    () => Linkage::Exported,
                };
                self.defined.insert(name.to_owned(), linkage);
            } else if !after.starts_with('(') || !has(&["call"]) || has(&["tail", "musttail"]) {
                self.escaped.insert(name.to_owned());
            }
        }
    }

    /// Takes a line of a machine function's body.
    pub(super) fn read_body(&mut self, line: &str) {
        let Some((_, operands)) = line.split_once(" SI_CALL") else {
            return;
        };
        if let Some((_, name, after)) = globals(operands).next() {
            *self.is_narrowed.entry(name.to_owned()).or_insert(true) &=
                after.starts_with(", CustomRegMask(");
        }
    }

    /// Whether any call has a mask of its own, which shows that its callee was compiled to the end.
    pub(super) fn has_narrowed_mask(&self) -> bool {
        self.is_narrowed.values().any(|&is_narrowed| is_narrowed)
    }

    /// Whether machine code calls the function, and this definition is the one that will run.
    pub(super) fn is_known_callee(&self, name: &str) -> bool {
        self.is_narrowed.contains_key(name)
            && self
                .defined
                .get(name)
                .is_some_and(|&linkage| linkage != Linkage::Replaceable)
    }

    /// Whether nothing but the direct calls of this module can reach the function.
    pub(super) fn is_only_called_directly(&self, name: &str) -> bool {
        self.defined.get(name) == Some(&Linkage::Local) && !self.escaped.contains(name)
    }

    /// Whether some call counts on the function to keep what its convention keeps.
    pub(super) fn is_trusted_to_save(&self, name: &str) -> bool {
        self.is_narrowed.get(name) == Some(&false)
    }
}

/// Each `@name` outside strings and comments, between the text before it and the text after it.
pub(super) fn globals(line: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + line[at..].find(['@', '"', ';'])?;
            let (mark, rest) = line[start..].split_at(1);
            let (name, after) = match (mark, rest.strip_prefix('"')) {
                (";", _) => return None,
                ("\"", _) => rest.split_once('"')?,
                (_, Some(quoted)) => quoted.split_once('"')?,
                _ => rest.split_at(
                    rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c))
                        .unwrap_or(rest.len()),
                ),
            };
            at = line.len() - after.len();
            if mark == "@" {
                return Some((&line[..start], name, after));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_only_called_directly(linkage: &str, used: &str) -> bool {
        let mut calls = Calls::default();
        calls.read_ir(&format!("  define {linkage} void @\"f g\"(ptr %p) #0 {{"));
        calls.read_ir(used);
        calls.is_only_called_directly("f g")
    }

    #[test]
    fn any_use_but_a_plain_call_lets_others_reach_a_function() {
        for plain in [
            r#"  %x = notail call fastcc i32 @"f g"(ptr @other) ; @"f g""#,
            r#"  @text = constant [6 x i8] c"@\22f g\22""#,
            r#"  !0 = !{ptr @"f g"}"#,
        ] {
            assert!(is_only_called_directly("internal", plain), "{plain}");
            assert!(!is_only_called_directly("hidden", plain), "{plain}");
        }
        for escape in [
            r#"  tail call void @"f g"(ptr null)"#,
            r#"  call void @other(ptr @"f g")"#,
            r#"  store ptr @"f g", ptr %p"#,
            r#"  @alias = alias void (ptr), ptr @"f g""#,
        ] {
            assert!(!is_only_called_directly("internal", escape), "{escape}");
        }
    }
}
