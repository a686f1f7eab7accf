//! Comparisons, scalar and vector. "Greater" is "less" with the sources exchanged.

use super::{Row, Type};
use crate::semantics::float::{FloatKind, FloatOp, FloatTest, Relation};
use crate::semantics::integer::{IntOp, IntTest};
use crate::semantics::lane::Kind;

pub(super) fn row(root: &str, ty: Type) -> Option<Row> {
    let (family, test) = root.split_once('_')?;
    // The signalling forms differ only in the exceptions that they raise.
    if !["CMP", "CMPX", "CMPS", "CMPSX", "CMPK"].contains(&family) {
        return None;
    }
    let (kind, width, reversed) = match ty {
        Type::Int(sign, width) => {
            let (test, reversed) = match test {
                "F" => (IntTest::Never, false),
                "T" => (IntTest::Always, false),
                "EQ" => (IntTest::Equal, false),
                "NE" | "LG" => (IntTest::NotEqual, false),
                "LT" | "GT" => (IntTest::Less(sign), test == "GT"),
                "GE" | "LE" => (IntTest::NotLess(sign), test == "LE"),
                _ => return None,
            };
            (Kind::Int(IntOp::Test(test)), width, reversed)
        }
        Type::Float(format) if test == "CLASS" => {
            let class = Kind::Float(FloatOp {
                kind: FloatKind::Class,
                format,
            });
            return Some(Row::new(
                class,
                &[format.width(), format.width().min(32)],
                1,
            ));
        }
        Type::Float(format) => {
            let (positive, inverted) = match test {
                "TRU" | "T" => ("F", true),
                "O" => ("U", true),
                _ => test
                    .strip_prefix('N')
                    .map_or((test, false), |rest| (rest, true)),
            };
            let relation = match positive {
                "F" => Relation::Never,
                "LT" | "GT" => Relation::Less,
                "LE" | "GE" => Relation::LessEqual,
                "EQ" => Relation::Equal,
                "LG" => Relation::LessOrGreater,
                "U" => Relation::Unordered,
                _ => return None,
            };
            (
                Kind::FloatTest(FloatTest { relation, inverted }, format),
                format.width(),
                positive.starts_with('G'),
            )
        }
        Type::Bits(_) => return None,
    };
    let row = Row::new(kind, &[width, width], 1);
    Some(if reversed { row.reversed() } else { row })
}
