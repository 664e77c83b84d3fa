//! Finds the values that are live at the points where a kernel is cut, and which of them are cheap to recompute.

use falx_hal::{Error, Result};
use falx_ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Inst, Kernel, Kind, Region};

/// The most instructions that are run again to get one value back.
pub(super) const RECOMPUTED: usize = 24;
/// The most instructions in all the segments. Code that several barriers lead to is copied for each.
pub(super) const MAX_INSTRUCTIONS: usize = 1 << 22;

pub(super) fn too_large() -> Error {
    Error::Build(format!(
        "split at its barriers, it has over {MAX_INSTRUCTIONS} instructions; use fewer, or several kernels"
    ))
}

/// The regions that enclose an instruction, the outermost first, each with the index of the next step of the path.
type Path<'k> = Vec<(&'k Region, usize)>;

/// The place just before an instruction.
pub(super) struct Point<'k> {
    pub inst: &'k Inst,
    pub path: Path<'k>,
    /// The values that are live here, in the order of their definition.
    pub live: Vec<Value>,
    position: usize,
}

/// For each value that can be recomputed, its instruction and the number of instructions that takes in all.
pub(super) type Recipes<'k> = FxHashMap<Value, (&'k Inst, usize)>;

/// Returns the point before each chosen instruction, in program order, and the values that can be recomputed.
pub(super) fn live_values<'k>(
    kernel: &Kernel,
    body: &'k Region,
    is_chosen: &dyn Fn(&Inst) -> bool,
) -> Result<(Vec<Point<'k>>, Recipes<'k>)> {
    let mut scan = Scan::default();
    scan.region(kernel, body, is_chosen);
    scan.find_live_values()?;
    Ok((scan.points, scan.recipes))
}

/// Numbers the instructions in program order, and notes where each value is defined and last needed.
#[derive(Default)]
struct Scan<'k> {
    position: usize,
    path: Path<'k>,
    points: Vec<Point<'k>>,
    /// In the order of definition.
    values: Vec<Value>,
    lives: FxHashMap<Value, (usize, usize)>,
    /// The start of each open loop, and the outer values that it needs until its end.
    loops: Vec<(usize, Vec<Value>)>,
    recipes: Recipes<'k>,
    /// The values that cannot be recomputed, and must be saved.
    saved: FxHashSet<Value>,
}

impl<'k> Scan<'k> {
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

    fn region(&mut self, kernel: &Kernel, region: &'k Region, is_chosen: &dyn Fn(&Inst) -> bool) {
        for (index, inst) in region.insts.iter().enumerate() {
            self.path.push((region, index));
            if is_chosen(inst) {
                self.position += 1;
                self.points.push(Point { inst, path: self.path.clone(), live: Vec::new(), position: self.position });
            }
            if let Some(first) = inst.regions.first() {
                self.need(&inst.args);
                self.loops.extend(inst.kind.is_loop().then(|| (self.position, Vec::new())));
                self.define(&first.params);
                inst.regions.iter().for_each(|inner| self.region(kernel, inner, is_chosen));
                if let Some((_, outer)) = self.loops.pop_if(|_| inst.kind.is_loop()) {
                    self.need(&outer);
                }
                self.define(&inst.results);
            } else {
                self.inst(kernel, inst);
            }
            self.path.pop();
        }
        self.need(&region.end.args);
    }

    fn inst(&mut self, kernel: &Kernel, inst: &'k Inst) {
        self.need(&inst.args);
        self.define(&inst.results);
        let Some(&result) = inst.results.first() else { return };
        let cost = |arg: &Value| match self.recipes.get(arg) {
            Some(&(_, cost)) => cost,
            None if self.saved.contains(arg) => RECOMPUTED,
            None => usize::from(kernel.bits(*arg).is_none()),
        };
        let cost = 1 + inst.args.iter().map(cost).sum::<usize>();
        let is_cheap = inst.kind.is_pure() && !matches!(inst.kind, Kind::Math(_)) && !kernel.ty(result).is_float();
        if matches!(inst.kind, Kind::Word(_)) || is_cheap && cost <= RECOMPUTED {
            self.recipes.insert(result, (inst, cost));
        } else {
            self.saved.insert(result);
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
            if count > MAX_INSTRUCTIONS {
                return Err(too_large());
            }
        }
        Ok(())
    }
}
