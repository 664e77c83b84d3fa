//! Loads and stores tiles. No access is made outside the grid, so none needs a check.

use falx_hal::Capabilities;
use falx_ir::{Op, Type, Value};

use super::Share;
use crate::kernel::trace::tracer::Leaves;
use crate::kernel::trace::{Address, Operand, Shape, Traced, Tracer, Ty};

/// How many components are worked on before any of them is stored.
const BATCH: usize = 32;

/// One matrix of a grid, and the position of a tile in it.
pub(super) struct Window {
    pub element: Ty,
    pub base: Value,
    /// The offset of the matrix, and the bytes from one of its rows to the next.
    pub start: Value,
    pub stride: Value,
    pub extents: [Value; 2],
    pub origin: [Value; 2],
    /// The indices that name the matrix, and whether the grid has such a matrix.
    batch: Vec<Value>,
    exists: Value,
}

impl Window {
    pub fn contains(&self, t: &mut Tracer, position: [Value; 2]) -> Value {
        position.into_iter().zip(self.extents).fold(self.exists, |so_far, (index, extent)| {
            let is_within = t.b.op(Op::ULt, &[index, extent]);
            t.b.op(Op::And, &[so_far, is_within])
        })
    }

    /// Whether it has every position from `first` to `last`, which is not far beyond.
    pub fn contains_all(&self, t: &mut Tracer, first: [Value; 2], last: [Value; 2]) -> Value {
        let both = [self.contains(t, first), self.contains(t, last)];
        t.b.op(Op::And, &both)
    }

    pub fn address(&self, t: &mut Tracer, [row, column]: [Value; 2]) -> Address {
        let before = t.b.op(Op::Mul, &[row, self.stride]);
        let row = Address { base: self.base, offset: t.b.op(Op::Add, &[self.start, before]), extent: Leaves::new() };
        t.nth(&row, self.element, column)
    }
}

/// A component of a tile, and its position in the grid.
type Placed = (Operand, [Value; 2]);

impl Tracer {
    pub(super) fn window(&mut self, grid: &Operand, origin: &Operand) -> Traced<Window> {
        let grid = self.peeled(grid.clone())?;
        let &Shape::Grid(element, dimensions @ 2..) = self.types.shape(grid.ty) else {
            return self.refuse("a tile needs a grid of two or more dimensions; `reshape` the buffer");
        };
        let (Address { base, offset: mut start, extent }, mut batch) = (self.address(grid, false)?, Vec::new());
        for axis in 0..dimensions {
            batch.push(self.part(origin.clone(), axis).and_then(|index| self.scalar(&index))?);
        }
        let ((extents, strides), row) = (extent.split_at(dimensions), dimensions - 2);
        let (origin, mut exists) = ([batch[row], batch[row + 1]], self.b.constant(Type::Bool, 1));
        batch.truncate(row);
        for (axis, &index) in batch.iter().enumerate() {
            let (is_within, before) =
                (self.b.op(Op::ULt, &[index, extents[axis]]), self.b.op(Op::Mul, &[index, strides[axis]]));
            (exists, start) = (self.b.op(Op::And, &[exists, is_within]), self.b.op(Op::Add, &[start, before]));
        }
        let extents = [extents[row], extents[row + 1]];
        Ok(Window { element, base, start, stride: strides[row], extents, origin, batch, exists })
    }

    /// Visits the components that lie in the window. Where they all do, a GPU gets straight code, and they are
    /// visited in batches. So neighbouring accesses can be merged, and a batch's loads overlap.
    fn each_inside(
        &mut self,
        (share, tile): (&Share, &Operand),
        window: &Window,
        mut visit: impl FnMut(&mut Self, &[Placed]) -> Traced<()>,
    ) -> Traced<()> {
        let (first, count) = (self.sum_of(window.origin, share.shape.oriented(share.first)), share.shape.components());
        let position = |t: &mut Self, component: Value| {
            let distance = share.distance(t, component);
            t.sum_of(first, distance)
        };
        self.block(|t, done| {
            if t.capabilities.contains(Capabilities::VECTOR_ACCESS) {
                let mut all: Vec<Placed> = Vec::new();
                for (k, component) in (0..).zip(t.components(tile)?) {
                    let k = t.b.size(k);
                    all.push((component, position(t, k)));
                }
                let is_inside = window.contains_all(t, first, all[all.len() - 1].1);
                t.when(is_inside, |t| {
                    all.chunks(BATCH).try_for_each(|batch| visit(t, batch))?;
                    t.b.exit(done);
                    Ok(())
                })?;
            }
            // The loop indexes a copy, so that the tile itself can stay in registers.
            let copy = t.variable(tile.clone())?;
            let (start, count) = (t.address(copy.clone(), true)?, t.b.size(count));
            t.count_to(count, true, |t, k| {
                let placed = (Operand::place(share.element, t.nth(&start, share.element, k)), position(t, k));
                let is_inside = window.contains(t, placed.1);
                t.when(is_inside, |t| visit(t, &[placed]))
            })?;
            t.assign(tile, copy)
        })
    }

    /// The tile at `origin` in a grid, with zeros for the elements that are outside it.
    pub(crate) fn load_tile(&mut self, grid: &Operand, origin: &Operand, ty: Ty) -> Traced {
        let (window, (share, address)) = (self.window(grid, origin)?, self.new_tile(ty)?);
        let (tile, zero) = (Operand::place(ty, address), self.zero(share.element)?);
        self.components(&tile)?.iter().try_for_each(|component| self.assign(component, zero.clone()))?;
        self.each_inside((&share, &tile), &window, |t, components| {
            components.iter().try_for_each(|(component, position)| {
                let element = Operand::place(window.element, window.address(t, *position));
                t.assign(component, element)
            })
        })?;
        self.consume(tile)
    }

    pub(super) fn zero(&mut self, ty: Ty) -> Traced {
        let Some((scalar, _)) = self.types.scalar(ty) else { return self.mismatch("this tile") };
        Ok(Operand::value(ty, self.b.constant(scalar, 0)))
    }

    /// Replaces each element under a tile by what a closure makes of the tile's value, the element and its position.
    pub(crate) fn update_from_tile(&mut self, [tile, grid, origin, closure]: [&Operand; 4]) -> Traced {
        let (closure, tile) = (self.variable(closure.clone())?, self.variable(tile.clone())?);
        let (share, window) = (self.share(tile.ty)?, self.window(grid, origin)?);
        self.each_inside((&share, &tile), &window, |t, components| {
            let mut stores = Vec::new();
            for (component, position) in components {
                let element = Operand::place(window.element, window.address(t, *position));
                let index = t.sizes(&[&window.batch[..], position].concat())?;
                let args = [t.snapshot(component.clone())?, t.reference(element.clone(), false)?, index];
                let value = t.invoke_closure(closure.clone(), args)?;
                stores.push((element, t.snapshot(value)?));
            }
            stores.into_iter().try_for_each(|(element, value)| t.assign(&element, value))
        })?;
        self.nothing()
    }
}
