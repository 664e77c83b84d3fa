//! Tiles in local memory: their layout, and copies into them.
//!
//! A tile is stored as *lines*, which are the rows of the grid that it was copied from, in the swizzled layout that the
//! HAL describes. On a CPU the lines are not swizzled, so that the lanes of a load lie at constant distances.

use falx_hal::Capabilities;
use falx_ir::{Op, TileOp, Type, Value};

use super::window::Window;
use crate::kernel::trace::types::Record;
use crate::kernel::trace::{Address, Describe, Operand, Shape, Traced, Tracer, Ty, Types};

/// The bytes of a line that lie together.
const PANEL: u64 = 128;
/// The bytes that one asynchronous copy moves.
const CHUNK: u64 = 16;
/// The most chunks for each work-item that are copied without a loop.
const MAX_UNROLLED_CHUNKS: u64 = 32;

impl Types {
    pub(crate) fn local_tile(&mut self, element: Describe, extents: [usize; 2], is_transposed: bool) -> Ty {
        let element = element(self);
        let [lines, length] = (if is_transposed { [extents[1], extents[0]] } else { extents }).map(|it| it as u64);
        let per_panel = PANEL / self.layout(element).bytes;
        let count = lines.saturating_mul(length.div_ceil(per_panel).saturating_mul(per_panel));
        let elements = self.intern(Shape::Array(element, count));
        self.record(Record::LocalTile { extents, is_transposed }, [("", elements)])
    }
}

pub(super) struct LocalTile {
    pub start: Address,
    pub element: Ty,
    pub element_bytes: u64,
    pub extents: [u64; 2],
    pub is_transposed: bool,
}

impl LocalTile {
    /// Turns a row and a column into a line and a place in it, or back.
    fn stored<T>(&self, [row, column]: [T; 2]) -> [T; 2] {
        if self.is_transposed { [column, row] } else { [row, column] }
    }

    pub fn address(&self, t: &mut Tracer, position: [Value; 2]) -> Address {
        self.in_line(t, self.stored(position))
    }

    fn in_line(&self, t: &mut Tracer, place: [Value; 2]) -> Address {
        let (b, lines, turns) = (&mut t.b, self.stored(self.extents)[0], if t.swizzles_tiles { 7 } else { 0 });
        let [line, index] = place.map(|it| b.resize(it, false, Type::I32));
        let byte = b.op_with(Op::Mul, index, self.element_bytes);
        let (panel, within) = (b.op_with(Op::UDiv, byte, PANEL), b.op_with(Op::And, byte, PANEL - 1));
        let (lines_before, turn) = (b.op_with(Op::Mul, panel, lines), b.op_with(Op::And, line, turns));
        let (lines_before, turn) = (b.op(Op::Add, &[lines_before, line]), b.op_with(Op::Mul, turn, CHUNK));
        let parts = [b.op_with(Op::Mul, lines_before, PANEL), b.op(Op::Xor, &[within, turn])];
        let offset = b.op(Op::Add, &parts);
        let offset = b.resize(offset, false, Type::I64);
        Address { offset: b.op(Op::Add, &[self.start.offset, offset]), ..self.start.clone() }
    }
}

/// A copy from a grid into a tile. A place is a line of the tile, and an index in that.
struct Transfer<'a> {
    from: &'a Window,
    to: &'a LocalTile,
}

impl Transfer<'_> {
    /// The place of the `number`th run of `length` elements.
    fn place(&self, t: &mut Tracer, number: Value, length: u64) -> [Value; 2] {
        let per_line = self.to.stored(self.to.extents)[1] / length;
        let run = t.b.op_with(Op::URem, number, per_line);
        [t.b.op_with(Op::UDiv, number, per_line), t.b.op_with(Op::Mul, run, length)]
    }

    /// Copies `length` elements one by one. The loads come first, so that they overlap.
    fn elements(&self, t: &mut Tracer, [line, first]: [Value; 2], length: u64) -> Traced<()> {
        let mut loaded = Vec::new();
        for k in 0..length {
            let (place, value) = ([line, t.b.offset(first, k)], t.zero(self.to.element).and_then(|it| t.variable(it))?);
            let position = t.sum_of(self.from.origin, place);
            let is_inside = self.from.contains(t, position);
            t.when(is_inside, |t| {
                let element = Operand::place(self.to.element, self.from.address(t, position));
                t.assign(&value, element)
            })?;
            loaded.push(value);
        }
        let start = self.to.in_line(t, [line, first]);
        (0..).zip(loaded).try_for_each(|(k, value)| {
            let to = t.past(&start, k * self.to.element_bytes);
            t.store(self.to.element, &to, value)
        })
    }

    /// Starts to copy the chunk at the offset `from`, or to write zeros if it is not inside.
    fn start_chunk(&self, t: &mut Tracer, to: &Address, from: Value, is_inside: Value) {
        let to = t.address_of(to);
        t.b.tile_effect(TileOp::CopyAsync, &[self.from.base, from, to, is_inside]);
    }

    /// Copies a chunk that may be misaligned, or partly outside the grid.
    fn any_chunk(&self, t: &mut Tracer, place: [Value; 2], length: u64) -> Traced<()> {
        let first = t.sum_of(self.from.origin, place);
        let (last, from) = ([first[0], t.b.offset(first[1], length - 1)], self.from.address(t, first).offset);
        let tests = [self.from.contains_all(t, first, last), t.are_aligned(&[from])];
        let is_plain = t.b.op(Op::And, &tests);
        t.b.open_if(is_plain);
        let to = self.to.in_line(t, place);
        let always = t.b.constant(Type::Bool, 1);
        self.start_chunk(t, &to, from, always);
        t.b.otherwise();
        let outcome = self.elements(t, place, length);
        t.b.close();
        outcome
    }

    /// Copies a work-item's `count` chunks, which lie `step` lines apart. Each is aligned, and is wholly inside the grid
    /// or wholly outside it. This is the inner loop of a product, so it does as little as it can for each chunk.
    fn aligned_chunks(&self, t: &mut Tracer, place: [Value; 2], count: u64, step: u64) {
        let first = t.sum_of(self.from.origin, place);
        let (is_inside, below) = (self.from.contains(t, first), t.b.op(Op::Sub, &[self.from.extents[0], first[0]]));
        let below = t.b.op_with(Op::UMin, below, count * step);
        let choices = [is_inside, t.b.resize(below, false, Type::I32), t.b.constant(Type::I32, 0)];
        let lines_inside = t.b.op(Op::Select, &choices);
        let (mut from, gap) = (self.from.address(t, first).offset, t.b.op_with(Op::Mul, self.from.stride, step));
        for lines in (0..count).map(|k| k * step) {
            // The swizzle repeats every 8 lines.
            let line = t.b.offset(place[0], lines % 8);
            let to = self.to.in_line(t, [line, place[1]]);
            let (to, passed) = (t.past(&to, lines / 8 * 8 * PANEL), t.b.constant(Type::I32, lines));
            let is_inside = t.b.op(Op::ULt, &[passed, lines_inside]);
            self.start_chunk(t, &to, from, is_inside);
            from = t.b.op(Op::Add, &[from, gap]);
        }
    }
}

impl Tracer {
    /// The local tile behind any number of references.
    pub(super) fn local_tile(&mut self, tile: &Operand) -> Traced<LocalTile> {
        let tile = self.peeled(tile.clone())?;
        let &Shape::Record(Record::LocalTile { extents, is_transposed }, _) = self.types.shape(tile.ty) else {
            return self.mismatch("this local tile");
        };
        self.expect_units(extents)?;
        let (elements, extents) = (self.part(tile, 0).and_then(|it| self.elements(it))?, extents.map(|it| it as u64));
        let element_bytes = self.types.layout(elements.ty).bytes;
        Ok(LocalTile { start: elements.start, element: elements.ty, element_bytes, extents, is_transposed })
    }

    pub(crate) fn local_tile_element(&mut self, tile: &Operand, position: &Operand) -> Traced {
        let (tile, mut checked) = (self.local_tile(tile)?, [self.b.size(0); 2]);
        for (axis, index) in checked.iter_mut().enumerate() {
            let (given, extent) = (self.part(position.clone(), axis)?, self.b.size(tile.extents[axis]));
            *index = self.scalar(&given).map(|given| self.below(given, extent))?;
        }
        let element = Operand::place(tile.element, tile.address(self, checked));
        self.snapshot(element)
    }

    /// A place in local memory as one number.
    pub(super) fn address_of(&mut self, place: &Address) -> Value {
        self.b.tile(TileOp::Address, &[place.base, place.offset], Type::I64, 1)[0]
    }

    /// Whether every one of these numbers of bytes is a whole number of chunks.
    fn are_aligned(&mut self, sizes: &[Value]) -> Value {
        let all = sizes[1..].iter().fold(sizes[0], |all, &size| self.b.op(Op::Or, &[all, size]));
        let excess = self.b.op_with(Op::And, all, CHUNK - 1);
        self.b.op_with(Op::Eq, excess, 0)
    }

    /// Has the work-group start to fill a tile, with zeros for the elements that are outside the grid.
    pub(super) fn start_copy(&mut self, to: &LocalTile, from: &Window) -> Traced<()> {
        let (transfer, (index, size)) = (Transfer { from, to }, self.b.local_index_and_size());
        let is_async = self.capabilities.contains(Capabilities::ASYNC_COPIES);
        let length = if is_async { CHUNK / to.element_bytes } else { 1 };
        let [lines, per_line] = to.stored(to.extents);
        let (runs, per_line) = (lines.saturating_mul(per_line / length), per_line / length);
        let divides = |&size: &u64| size % per_line == 0 && runs % size == 0 && runs / size <= MAX_UNROLLED_CHUNKS;
        self.block(|t, done| {
            if let Some(size) = t.known_group_size().filter(divides).filter(|_| is_async) {
                let [left, right] =
                    [from.origin[1], from.extents[1]].map(|it| t.b.op_with(Op::Mul, it, to.element_bytes));
                // A tile that starts above the grid, by wrapping round, counts as misaligned.
                let is_above = t.b.op_with(Op::UShr, from.origin[0], 63);
                let is_aligned = t.are_aligned(&[from.start, from.stride, right, left, is_above]);
                t.when(is_aligned, |t| {
                    let place = transfer.place(t, index, length);
                    transfer.aligned_chunks(t, place, runs / size, size / per_line);
                    t.b.exit(done);
                    Ok(())
                })?;
            }
            let runs = t.b.size(runs);
            t.advance((index, runs), true, |t, number| {
                let place = transfer.place(t, number, length);
                if is_async { transfer.any_chunk(t, place, length) } else { transfer.elements(t, place, length) }?;
                Ok(t.b.op(Op::Add, &[number, size]))
            })
        })
    }
}
