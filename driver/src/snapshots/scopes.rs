//! The names of synchronization scopes, which `ATOMIC_FENCE` has only by number.
//!
//! LLVM numbers them as it meets them, and prints no table. But instruction selection keeps a function's fences and
//! their order, so its first listing can be laid beside its IR.

use std::collections::HashMap;
use std::sync::Arc;

use super::calls::globals;

/// For each function, the scopes of its fences in order. That of the system has no name.
#[derive(Debug, Default)]
pub(super) struct Fences {
    scopes: HashMap<String, Vec<String>>,
    /// For each function, the nodes that its fences are annotated with.
    annotations: HashMap<String, Vec<String>>,
    /// The nodes that limit a fence to LDS.
    lds_nodes: Vec<String>,
    function: String,
}

impl Fences {
    /// Takes a line of the embedded IR.
    pub(super) fn read_ir(&mut self, line: &str) {
        let line = line.trim_start();
        if line.starts_with("define ") {
            self.function = globals(line)
                .next()
                .map_or("", |(_, name, _)| name)
                .to_owned();
        } else if let Some(rest) = line.strip_prefix("fence ") {
            let scope = rest
                .strip_prefix("syncscope(\"")
                .and_then(|rest| rest.split('"').next());
            let scopes = self.scopes.entry(self.function.clone()).or_default();
            scopes.push(scope.unwrap_or_default().to_owned());
            let node = rest
                .split_once("!mmra ")
                .and_then(|(_, rest)| rest.split(',').next());
            (self.annotations.entry(self.function.clone()).or_default())
                .extend(node.map(String::from));
        } else if let Some((
            node,
            r#"!{!"amdgpu-synchronize-as", !"local"}"# | r#"!{!"amdgpu-as", !"local"}"#,
        )) = line.split_once(" = ")
        {
            self.lds_nodes.push(node.to_owned());
        }
    }

    pub(super) fn annotates_only_lds(&self, function: &str) -> bool {
        let nodes = self
            .annotations
            .get(function)
            .filter(|nodes| !nodes.is_empty());
        nodes.is_some_and(|nodes| nodes.iter().all(|node| self.lds_nodes.contains(node)))
    }

    /// The names from number 2 on. One that the function does not show is `?`. There are none if the two disagree.
    pub(super) fn names(
        &self,
        function: &str,
        first_listing: impl FnOnce() -> Option<String>,
    ) -> Arc<[String]> {
        let Some((scopes, listing)) = self
            .scopes
            .get(function)
            .and_then(|scopes| Some((scopes, first_listing()?)))
        else {
            return Arc::default();
        };
        let number = |line: &str| {
            let (_, scope) = line.split_once("ATOMIC_FENCE ")?.1.split_once(", ")?;
            scope.split([',', ' ', ';']).next()?.parse::<u8>().ok()
        };
        let numbers: Vec<u8> = listing.lines().filter_map(number).collect();
        let mut known = HashMap::from([(0, "singlethread"), (1, "")]);
        let mut pairs = numbers.iter().zip(scopes);
        if numbers.len() != scopes.len()
            || !pairs.all(|(&number, name)| *known.entry(number).or_insert(name) == name)
        {
            return Arc::default();
        }
        let name = |number| known.get(&number).map_or("?", |name| name).to_owned();
        (2..=numbers.iter().copied().max().unwrap_or(0))
            .map(name)
            .collect()
    }
}
