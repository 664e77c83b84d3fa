//! Turns a private variable into SSA values if every access to it has a constant base and a constant offset.

use rustc_hash::FxHashMap;

use super::lifetimes::{Lifetime, lifetimes};
use crate::{Base, Inst, Jump, Kernel, Kind, Region, Type, Value, Values};

/// Returns whether anything changed.
pub(super) fn mem2reg(kernel: &mut Kernel) -> bool {
    let lifetimes = lifetimes(kernel);
    if !lifetimes.iter().any(|lifetime| lifetime.used && !lifetime.needs_memory) {
        return false;
    }
    let mut scan = Scan {
        values: &kernel.values,
        lifetimes: &lifetimes,
        position: 0,
        numbers: FxHashMap::default(),
        cells: Vec::new(),
        accesses: Vec::new(),
        merges: Vec::new(),
    };
    scan.region(&kernel.body, &mut Vec::new());
    let Scan { cells, accesses, merges, .. } = scan;

    let current = cells.iter().map(|cell| kernel.values.any(cell.ty)).collect();
    let mut rewrite = Rewrite {
        loaded: vec![None; kernel.values.len()],
        values: &mut kernel.values,
        lifetimes: &lifetimes,
        cells,
        accesses: accesses.into_iter(),
        merges: merges.into_iter(),
        exits: vec![Vec::new(); kernel.labels],
        current,
        undo: Vec::new(),
    };
    rewrite.region(&mut kernel.body, &[]);
    true
}

/// One scalar of a variable.
struct Cell {
    base: Base,
    ty: Type,
}

type CellIndex = usize;

/// The cells that a construct changes.
#[derive(Default)]
struct Merge {
    /// The cells that are live after the construct.
    results: Vec<CellIndex>,
    /// The cells that are live in a loop's next iteration.
    carried: Vec<CellIndex>,
}

/// The variable that an instruction accesses or declares, if that variable becomes values.
fn promoted_base(inst: &Inst, values: &Values, lifetimes: &[Lifetime]) -> Option<Base> {
    let base =
        matches!(inst.kind, Kind::Load | Kind::Store | Kind::Declare).then(|| values.as_base(inst.args[0]))??;
    (!lifetimes[base.index()].needs_memory).then_some(base)
}

/// Finds the cells. It lists the cell of each access and the merge of each construct, in program order.
struct Scan<'k> {
    values: &'k Values,
    lifetimes: &'k [Lifetime],
    position: u32,
    numbers: FxHashMap<(Base, Value, Type), CellIndex>,
    cells: Vec<Cell>,
    accesses: Vec<CellIndex>,
    merges: Vec<Merge>,
}

impl Scan<'_> {
    fn region(&mut self, region: &Region, written: &mut Vec<CellIndex>) {
        for inst in &region.insts {
            self.position += 1;
            if !inst.regions.is_empty() {
                self.construct(inst, written);
            } else if let Some(base) = promoted_base(inst, self.values, self.lifetimes)
                && inst.kind != Kind::Declare
            {
                let ty = self.values.ty(if inst.kind == Kind::Load { inst.results[0] } else { inst.args[2] });
                let cell = *self.numbers.entry((base, inst.args[1], ty)).or_insert_with(|| {
                    self.cells.push(Cell { base, ty });
                    self.cells.len() - 1
                });
                self.accesses.push(cell);
                written.extend((inst.kind == Kind::Store).then_some(cell));
            }
        }
    }

    fn construct(&mut self, inst: &Inst, outer: &mut Vec<CellIndex>) {
        let (start, slot) = (self.position, self.merges.len());
        self.merges.push(Merge::default());
        let mut written = Vec::new();
        inst.regions.iter().for_each(|region| self.region(region, &mut written));
        self.position += 1;
        written.sort_unstable();
        written.dedup();

        let lifetime = |cell: CellIndex| self.lifetimes[self.cells[cell].base.index()];
        let merge = &mut self.merges[slot];
        if inst.kind.is_loop() {
            merge.carried = written.iter().copied().filter(|&cell| lifetime(cell).start < start).collect();
        }
        written.retain(|&cell| lifetime(cell).end > self.position);
        outer.extend(&written);
        merge.results = written;
    }
}

struct Rewrite<'k> {
    values: &'k mut Values,
    lifetimes: &'k [Lifetime],
    cells: Vec<Cell>,
    accesses: std::vec::IntoIter<CellIndex>,
    merges: std::vec::IntoIter<Merge>,
    /// The cells that an exit to each label passes.
    exits: Vec<Vec<CellIndex>>,
    /// The value that replaces the result of each removed load.
    loaded: Vec<Option<Value>>,
    current: Vec<Value>,
    undo: Vec<(CellIndex, Value)>,
}

impl Rewrite<'_> {
    fn set(&mut self, cell: CellIndex, value: Value) {
        self.undo.push((cell, std::mem::replace(&mut self.current[cell], value)));
    }

    /// Gives a cell a value that the caller will define.
    fn renew(&mut self, cell: CellIndex) -> Value {
        let value = self.values.fresh(self.cells[cell].ty);
        self.set(cell, value);
        value
    }

    fn substitute(&self, args: &mut [Value]) {
        for arg in args {
            *arg = self.loaded.get(arg.index()).copied().flatten().unwrap_or(*arg);
        }
    }

    fn region(&mut self, region: &mut Region, yields: &[CellIndex]) {
        let mark = self.undo.len();
        region.insts.retain_mut(|inst| self.inst(inst));
        self.substitute(&mut region.end.args);
        let passed = match region.end.jump {
            Jump::Yield => yields,
            Jump::Exit(label) => &self.exits[label.index()],
            Jump::Never => &[],
        };
        region.end.args.extend(passed.iter().map(|&cell| self.current[cell]));
        for (cell, value) in self.undo.drain(mark..).rev() {
            self.current[cell] = value;
        }
    }

    /// Returns whether the instruction stays.
    fn inst(&mut self, inst: &mut Inst) -> bool {
        // The scan saw the base before any substitution.
        let promoted = promoted_base(inst, self.values, self.lifetimes).is_some();
        self.substitute(&mut inst.args);
        if promoted {
            if inst.kind != Kind::Declare {
                let cell = self.accesses.next().expect("the scan saw each access");
                match inst.kind {
                    Kind::Load => self.loaded[inst.results[0].index()] = Some(self.current[cell]),
                    _ => self.set(cell, inst.args[2]),
                }
            }
            return false;
        }
        if !inst.regions.is_empty() {
            let Merge { results, carried } = self.merges.next().expect("the scan saw each construct");
            if let Some(label) = inst.kind.label() {
                self.exits[label.index()].clone_from(&results);
            }
            let before: Vec<Value> = carried.iter().map(|&cell| self.current[cell]).collect();
            inst.args.extend_from_slice(&before);
            for &cell in &carried {
                let param = self.renew(cell);
                inst.regions[0].params.push(param);
            }
            let yields = if inst.kind.is_loop() { &carried } else { &results };
            inst.regions.iter_mut().for_each(|region| self.region(region, yields));
            carried.iter().zip(before).for_each(|(&cell, value)| self.set(cell, value));
            inst.results.extend(results.iter().map(|&cell| self.renew(cell)));
        }
        true
    }
}
