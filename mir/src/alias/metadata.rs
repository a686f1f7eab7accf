//! The rules of the Language Reference for `!tbaa`, `!alias.scope` and `!noalias`.

use rustc_hash::FxHashMap;

use super::pieces;

/// A chain of types is followed this far, since damaged metadata may have a cycle.
const DEEPEST_TYPE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Item {
    Node(u32),
    Offset(u64),
    Other,
}

/// The tuples of a module's metadata.
#[derive(Debug, Default)]
pub(super) struct Nodes(FxHashMap<u32, Vec<Item>>);

pub(super) fn number(name: &str) -> Option<u32> {
    name.strip_prefix('!')?.parse().ok()
}

/// An access of the scalar type `access`, at `offset` in an object of the type `base`.
struct TypeTag {
    base: u32,
    access: u32,
    offset: u64,
}

impl Nodes {
    pub(super) fn insert(&mut self, node: u32, definition: &str) {
        let item = |piece: &str| {
            let offset = || Some(Item::Offset(piece.strip_prefix("i64 ")?.parse().ok()?));
            number(piece)
                .map(Item::Node)
                .or_else(offset)
                .unwrap_or(Item::Other)
        };
        if let Some(items) = definition
            .trim_start_matches("distinct ")
            .strip_prefix("!{")
        {
            self.0.insert(node, pieces(items).map(item).collect());
        }
    }

    fn items(&self, node: u32) -> &[Item] {
        self.0.get(&node).map_or(&[], Vec::as_slice)
    }

    /// Whether, in some domain, the list `noalias` has every scope of the list `scopes`, and that has one.
    pub(super) fn covers(&self, noalias: u32, scopes: u32) -> bool {
        let domain = |scope: &Item| match *scope {
            Item::Node(scope) => self
                .items(scope)
                .get(1)
                .copied()
                .filter(|&domain| domain != Item::Other),
            _ => None,
        };
        let (noalias, scopes) = (self.items(noalias), self.items(scopes));
        scopes.iter().filter_map(domain).any(|wanted| {
            let mut within = scopes.iter().filter(|scope| domain(scope) == Some(wanted));
            within.all(|scope| noalias.contains(scope))
        })
    }

    /// Only the format whose types begin with their names is read.
    fn tag(&self, node: u32) -> Option<TypeTag> {
        let &[
            Item::Node(base),
            Item::Node(access),
            Item::Offset(offset),
            ..,
        ] = self.items(node)
        else {
            return None;
        };
        (self.items(base).first() == Some(&Item::Other)).then_some(TypeTag {
            base,
            access,
            offset,
        })
    }

    /// The type `base`, its field at `offset`, and so on up to the root, each with the offset in it.
    fn path(&self, base: u32, offset: u64) -> impl Iterator<Item = (u32, u64)> {
        let field = |&(node, offset): &(u32, u64)| {
            let fields = self.items(node).get(1..)?.chunks(2);
            fields.rev().find_map(|field| match *field {
                [Item::Node(inner), Item::Offset(at)] => Some((inner, offset.checked_sub(at)?)),
                [Item::Node(parent)] => Some((parent, offset)),
                _ => None,
            })
        };
        std::iter::successors(Some((base, offset)), field).take(DEEPEST_TYPE)
    }

    pub(super) fn are_types_apart(&self, a: u32, b: u32) -> bool {
        let (Some(a), Some(b)) = (self.tag(a), self.tag(b)) else {
            return false;
        };
        let root = |tag: &TypeTag| {
            let (last, _) = self.path(tag.base, tag.offset).last()?;
            (self.items(last).len() == 1).then_some(last)
        };
        let may_hold = |outer: &TypeTag, inner: &TypeTag| {
            let found = self
                .path(outer.base, outer.offset)
                .find(|&(node, _)| node == inner.base);
            found.is_some_and(|(node, offset)| {
                offset == inner.offset || node == outer.access || node == inner.access
            })
        };
        root(&a).is_some() && root(&a) == root(&b) && !may_hold(&a, &b) && !may_hold(&b, &a)
    }
}
