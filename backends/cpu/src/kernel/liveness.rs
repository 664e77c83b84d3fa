//! Which values are needed past the points at which a kernel is cut, and which of those can be computed again.

use falx_hal::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Form, Inst, Kernel, Kind, Node, Region, Value};

/// The most instructions that are run again to get one value back.
pub(super) const RECOMPUTED: usize = 24;
/// The most nodes in all the segments. Code that several barriers lead to is copied for each.
pub(super) const MAX_NODES: usize = 1 << 22;

pub(super) fn too_large() -> Error {
    Error::Build(format!("split at its barriers, it has over {MAX_NODES} instructions; use fewer, or several kernels"))
}

/// The regions round a node, the outermost first, each with the index of the node that leads on.
type Path<'k> = Vec<(&'k Region, usize)>;

/// The place just before a node.
pub(super) struct Point<'k> {
    pub node: &'k Node,
    pub path: Path<'k>,
    /// In the order of their definition.
    pub live: Vec<Value>,
    position: usize,
}

/// The instruction for each value that can be computed again, and how many that takes in all.
pub(super) type Recipes<'k> = FxHashMap<Value, (&'k Inst, usize)>;

/// The chosen points, in the order of the text.
pub(super) fn survey<'k>(
    kernel: &Kernel,
    body: &'k Region,
    is_chosen: &dyn Fn(&Node) -> bool,
) -> Result<(Vec<Point<'k>>, Recipes<'k>)> {
    let mut survey = Survey::default();
    survey.region(kernel, body, is_chosen);
    survey.find_live_values()?;
    Ok((survey.points, survey.recipes))
}

/// Numbers the places in the text, and notes where each value is defined and last needed.
#[derive(Default)]
struct Survey<'k> {
    position: usize,
    path: Path<'k>,
    points: Vec<Point<'k>>,
    /// In the order of definition.
    values: Vec<Value>,
    lives: FxHashMap<Value, (usize, usize)>,
    /// The start of each open loop, and the outer values that it needs until its end.
    loops: Vec<(usize, Vec<Value>)>,
    recipes: Recipes<'k>,
    /// The values that only the work-item itself can keep.
    personal: FxHashSet<Value>,
}

impl<'k> Survey<'k> {
    fn define(&mut self, values: &[Value]) {
        self.position += 1;
        self.values.extend(values);
        self.lives.extend(values.iter().map(|&value| (value, (self.position, self.position))));
    }

    fn need(&mut self, values: &[Value]) {
        self.position += 1;
        for value in values {
            let Some((defined, needed)) = self.lives.get_mut(value) else { continue };
            *needed = self.position;
            if let Some((_, outer)) = self.loops.iter_mut().find(|(start, _)| start > defined) {
                outer.push(*value);
            }
        }
    }

    fn region(&mut self, kernel: &Kernel, region: &'k Region, is_chosen: &dyn Fn(&Node) -> bool) {
        for (index, node) in region.nodes.iter().enumerate() {
            self.path.push((region, index));
            if is_chosen(node) {
                self.position += 1;
                self.points.push(Point { node, path: self.path.clone(), live: Vec::new(), position: self.position });
            }
            match node {
                Node::Inst(inst) => self.inst(kernel, inst),
                Node::Construct(construct) => {
                    self.need(&construct.args);
                    self.loops.extend((construct.form == Form::Loop).then(|| (self.position, Vec::new())));
                    self.define(&construct.variables);
                    construct.regions.iter().for_each(|inner| self.region(kernel, inner, is_chosen));
                    if let Some((_, outer)) = self.loops.pop_if(|_| construct.form == Form::Loop) {
                        self.need(&outer);
                    }
                    self.define(&construct.results);
                }
            }
            self.path.pop();
        }
        self.need(region.end.args());
    }

    fn inst(&mut self, kernel: &Kernel, inst: &'k Inst) {
        self.need(&inst.args);
        self.define(inst.result.as_slice());

        let Some(result) = inst.result else { return };
        let cost = |arg: &Value| match self.recipes.get(arg) {
            Some(&(_, cost)) => cost,
            None if self.personal.contains(arg) => RECOMPUTED,
            None => usize::from(kernel.bits(*arg).is_none()),
        };
        let cost = 1 + inst.args.iter().map(cost).sum::<usize>();
        let is_cheap = inst.kind.is_pure() && !matches!(inst.kind, Kind::Math(_)) && !kernel.ty(result).is_float();
        if matches!(inst.kind, Kind::Word(_)) || is_cheap && cost <= RECOMPUTED {
            self.recipes.insert(result, (inst, cost));
        } else {
            self.personal.insert(result);
        }
    }

    fn find_live_values(&mut self) -> Result<()> {
        for value in self.values.iter().rev() {
            let needed = self.lives[value].1;
            for arg in self.recipes.get(value).into_iter().flat_map(|(inst, _)| &inst.args) {
                self.lives.entry(*arg).and_modify(|life| life.1 = life.1.max(needed));
            }
        }
        let mut count = 0;
        for &value in &self.values {
            let (defined, needed) = self.lives[&value];
            let [first, end] = [defined, needed].map(|at| self.points.partition_point(|it| it.position < at));
            self.points[first..end].iter_mut().for_each(|point| point.live.push(value));
            count += end - first;
            if count > MAX_NODES {
                return Err(too_large());
            }
        }
        Ok(())
    }
}
