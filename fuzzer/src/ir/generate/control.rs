//! Statements, branches and loops.
//!
//! Branches are a few blocks, each of which may go to any later one. That covers `if`, `else`, `switch` and conditions
//! that are cut short. In a loop a block may also leave. Variables cross blocks in PHIs, and each loop has a counter.

use super::builder::{Builder, Spread, Value, Want};
use super::calls::Role;
use super::mix::Statement;
use crate::ir::types::Type;

/// How deep branches and loops nest.
const MOST_NESTING: u32 = 2;

/// A way into a block: where it comes from, and the values of the variables there.
type Edge = (String, Vec<Value>);

/// A block that is still to be written.
struct Target {
    label: String,
    edges: Vec<Edge>,
}

impl Builder<'_, '_, '_> {
    /// At least one statement, and more while the fuel is above `reserve`.
    pub(super) fn statements(&mut self, most: u32, reserve: u32) {
        for done in 0..most {
            if done > 0 && self.fuel <= reserve {
                break;
            }
            match self.program.dice.weighted(&self.program.mix.statements) {
                Statement::Store => {
                    let value = self.any_value();
                    self.output(&value);
                }
                Statement::Define => self.define_for_later(),
                Statement::Branches | Statement::Loop
                    if self.nesting >= MOST_NESTING || self.fuel == 0 => {}
                Statement::Branches => {
                    let (variables, spread) = (self.variables(), self.any_spread());
                    let merged = self.branches(variables, spread, None);
                    self.scope
                        .extend(merged.into_iter().map(|value| (value, false)));
                }
                Statement::Loop => self.counted_loop(),
                Statement::Call => self.call(),
                Statement::Clobber => self.clobber(),
                Statement::Stash => self.stash(),
                Statement::Allocate => self.allocate(),
                Statement::Atomic => self.atomic_statement(),
                Statement::Synchronize => self.synchronize(),
                Statement::Hint => self.hint(),
                Statement::Graphics => self.graphics_statement(),
            }
        }
    }

    fn any_value(&mut self) -> Value {
        let (ty, spread) = (self.any_type(), self.any_spread());
        self.value(ty, spread)
    }

    pub(super) fn define_for_later(&mut self) {
        let value = self.any_value();
        if value.text.starts_with('%') {
            self.scope.push((value, false));
        }
    }

    /// The names of the values in scope.
    fn mark(&self) -> Vec<String> {
        self.scope
            .iter()
            .map(|(value, _)| value.text.clone())
            .collect()
    }

    /// Takes the values out of scope that have come since the mark, and stores those that nothing has used.
    pub(super) fn close_scope(&mut self, mark: &[String]) {
        let params = &self.params;
        let is_local = |value: &Value| {
            !mark.contains(&value.text) && params.iter().all(|param| param.text != value.text)
        };
        let local: Vec<_> = self
            .scope
            .extract_if(.., |(value, _)| is_local(value))
            .collect();
        local
            .iter()
            .filter(|(_, is_used)| !is_used)
            .for_each(|(value, _)| self.output(value));
    }

    fn variables(&mut self) -> Vec<Value> {
        let variable = |builder: &mut Self| {
            let (ty, spread) = (builder.any_type(), builder.any_spread());
            if builder.chance(30) {
                builder.literal(ty)
            } else {
                builder.small(ty, spread)
            }
        };
        (0..self.pick(&[1, 1, 2, 3, 0]))
            .map(|_| variable(self))
            .collect()
    }

    fn target(&mut self) -> Target {
        Target {
            label: self.name().replace("%v", "%bb"),
            edges: Vec::new(),
        }
    }

    fn start_block(&mut self, label: &str) {
        self.lines.push(format!("{}:", &label[1..]));
        label.clone_into(&mut self.block);
    }

    fn phi_text(ty: Type, edges: &[Edge], index: usize) -> String {
        let incoming: Vec<_> = edges
            .iter()
            .map(|(from, values)| format!("[{}, {from}]", values[index].text))
            .collect();
        format!("phi {ty} {}", incoming.join(", "))
    }

    /// Starts a block that has an edge, and gives the variables there. `spread` is that of the branches on the way.
    fn enter(&mut self, target: &Target, spread: Spread) -> Vec<Value> {
        self.start_block(&target.label);
        let merge = |(index, first): (usize, &Value)| {
            let all: Vec<_> = target
                .edges
                .iter()
                .map(|(_, values)| &values[index])
                .collect();
            if all.iter().all(|value| value.text == first.text) {
                return first.clone();
            }
            let merged = self.define(
                first.ty,
                &all,
                Self::phi_text(first.ty, &target.edges, index),
            );
            let spread = merged.spread.max(spread).max(Spread::SameWay);
            merged.spread(spread)
        };
        target.edges[0].1.iter().enumerate().map(merge).collect()
    }

    /// Gives some variables new values, most often made from the old.
    fn assign(&mut self, variables: &mut [Value], spread_of: impl Fn(&Value) -> Spread) {
        for variable in variables {
            if self.chance(75) {
                self.scope.push((variable.clone(), false));
                let (position, spread) = (variable.text.clone(), spread_of(variable));
                *variable = if self.chance(12) {
                    self.literal(variable.ty)
                } else {
                    self.value(variable.ty, spread)
                };
                self.scope
                    .iter_mut()
                    .filter(|(value, _)| value.text == position)
                    .for_each(|(_, is_used)| *is_used = true);
            }
        }
    }

    /// Whether lanes may leave a loop or the function here under a condition of this spread, with no barrier missed.
    fn may_leave(&self, spread: Spread) -> bool {
        spread.max(self.control) < Spread::Divergent
            || self.role != Role::Kernel
            || !self.program.mix.has(Statement::Synchronize)
    }

    /// Ends the block with a branch to the first target, or to some of the others too.
    fn branch(
        &mut self,
        targets: &mut [&mut Target],
        variables: &[Value],
        spread: Spread,
        mark: &[String],
    ) {
        let labels: Vec<_> = targets
            .iter()
            .map(|target| format!("label {}", target.label))
            .collect();
        let text = match &labels[..] {
            [only] => format!("br {only}"),
            [a, b] => {
                let condition = self.value(Type::I1, spread);
                if self.chance(50) {
                    format!("br {condition}, {b}, {a}")
                } else {
                    format!("br {condition}, {a}, {b}")
                }
            }
            all => {
                let selector = self.below(
                    Want {
                        ty: Type::I32,
                        spread,
                        depth: 2,
                    },
                    Type::I32,
                    4,
                );
                let cases: Vec<_> = all[1..]
                    .iter()
                    .zip(0..)
                    .map(|(label, case)| format!("i32 {case}, {label}"))
                    .collect();
                format!("switch {selector}, {} [ {} ]", all[0], cases.join(" "))
            }
        };
        self.close_scope(mark);
        self.emit(text);
        targets
            .iter_mut()
            .for_each(|target| target.edges.push((self.block.clone(), variables.to_vec())));
    }

    /// Gives the variables where the branches have met again. `exit` is the way out of the loop around them.
    fn branches(
        &mut self,
        mut variables: Vec<Value>,
        spread: Spread,
        mut exit: Option<&mut Target>,
    ) -> Vec<Value> {
        let mut targets: Vec<_> = (0..self.pick(&[2, 3, 2, 3, 4, 5]))
            .map(|_| self.target())
            .collect();
        let (outer, mut mark) = (self.control, None);
        self.nesting += 1;
        while !targets.is_empty() {
            let (is_first, last) = (mark.is_none(), targets.len() - 1);
            // Each block needs a way in. The last may be entered from anywhere, so it is the usual way out.
            let needs_next = targets[0].edges.is_empty();
            let mut chosen = vec![if needs_next || self.chance(25) {
                0
            } else {
                last
            }];
            for _ in 0..if is_first {
                self.pick(&[1, 1, 1, 2])
            } else {
                self.pick(&[0, 0, 1])
            } {
                let other = if is_first {
                    self.dice().between(1, last as u32) as usize
                } else {
                    self.dice().index(last + 1)
                };
                chosen.push(other);
            }
            let leaves = exit.is_some() && self.chance(30);
            let mut ways: Vec<_> = targets
                .iter_mut()
                .enumerate()
                .filter(|(index, _)| chosen.contains(index))
                .map(|(_, target)| target)
                .collect();
            ways.extend(exit.as_deref_mut().filter(|_| leaves));
            let returns = !is_first && ways.len() == 1 && self.may_leave(spread) && self.chance(6);
            let mut early = self.target();
            ways.extend(returns.then_some(&mut early));
            let kept = mark.get_or_insert_with(|| self.mark()).clone();
            self.branch(&mut ways, &variables, spread, &kept);
            self.control = outer.max(spread);
            if returns {
                self.start_block(&early.label);
                self.return_early(&kept);
            }

            variables = self.enter(&targets.remove(0), spread);
            if !targets.is_empty() {
                let count = self.pick(&[0, 1, 1, 2]);
                self.statements(count, 0);
                self.assign(&mut variables, |old| old.spread.max(spread));
            }
        }
        self.nesting -= 1;
        self.control = outer;
        variables
    }

    fn counted_loop(&mut self) {
        let spread = self.any_spread();
        let limit = match self.chance(25) && spread < Spread::Divergent {
            true => Value::i32(self.dice().between(2, 5)),
            false => self.below(
                Want {
                    ty: Type::I32,
                    spread,
                    depth: 1,
                },
                Type::I32,
                4,
            ),
        };
        let (mut initial, header, mut exit) = (self.variables(), self.target(), self.target());
        initial.push(Value::i32(0));
        self.emit(format!("br label {}", header.label));
        let (entry, mark, outer) = (
            (self.block.clone(), initial.clone()),
            self.mark(),
            self.control,
        );
        self.start_block(&header.label);
        (self.control, self.nesting) = (outer.max(spread), self.nesting + 1);

        // The PHIs are written once the values along the back edge are known.
        let first_phi = self.lines.len();
        let phi = |value: &Value| {
            self.define(value.ty, &[], String::new())
                .spread(value.spread.max(Spread::SameWay))
        };
        let mut phis: Vec<_> = initial.iter().map(phi).collect();
        let counter = phis.pop().expect("the counter was pushed last");
        for phi in &mut phis {
            phi.spread = phi.spread.max(self.any_spread());
        }
        self.scope.extend(
            phis.iter()
                .chain([&counter])
                .map(|value| (value.clone(), true)),
        );
        let count = self.pick(&[1, 0, 2, 3]);
        self.statements(count, 0);
        let mut variables = phis.clone();
        if self.fuel > 0 && self.chance(30) {
            let inner = self.any_spread();
            let way_out = (inner <= spread || self.may_leave(inner)).then_some(&mut exit);
            variables = self.branches(variables, inner, way_out);
        }
        self.assign(&mut variables, |_| Spread::Divergent);
        for (variable, phi) in variables.iter_mut().zip(&phis) {
            if variable.spread > phi.spread {
                self.scope.push((variable.clone(), false));
                *variable = self.value(phi.ty, phi.spread);
            }
        }

        let next = self.with_constant("add", &counter, 1);
        let mut goes_on = self.define(Type::I1, &[], format!("icmp ult {next}, {}", limit.text));
        if self.chance(20) {
            let also = self.small(Type::I1, spread);
            goes_on = self.binary("and", &goes_on, &also);
        }
        let is_left_early = !exit.edges.is_empty();
        let inside = self
            .scope
            .iter()
            .filter(|(value, _)| !is_left_early && !mark.contains(&value.text));
        let mut survivors: Vec<_> = inside.map(|(value, _)| value.clone()).collect();
        self.close_scope(&mark);
        self.emit(format!(
            "br {goes_on}, label {}, label {}",
            header.label, exit.label
        ));
        exit.edges.push((self.block.clone(), variables.clone()));
        variables.push(next);
        let edges = [entry, (self.block.clone(), variables)];
        for (index, value) in initial.iter().enumerate() {
            self.lines[first_phi + index] += &Self::phi_text(value.ty, &edges, index);
        }

        (self.control, self.nesting) = (outer, self.nesting - 1);
        // Lanes that have left in different rounds agree on nothing that the loop has computed.
        let spread = if is_left_early {
            Spread::Divergent
        } else {
            spread
        };
        let results = self.enter(&exit, spread);
        survivors.retain(|value| {
            self.params.iter().all(|param| param.text != value.text) && self.program.dice.chance(35)
        });
        for value in results
            .into_iter()
            .chain(survivors)
            .filter(|value| value.text.starts_with('%'))
        {
            let spread = value.spread.max(spread);
            self.scope.push((value.spread(spread), false));
        }
    }
}
