//! Matrix tiles. A tile is a record of the components that one work-item holds.
//!
//! Components lie as tensor cores want them, on every device. A sub-group's part of a tile is cut into blocks of 16 x 8,
//! in rows. Of each block, lane `l` holds two neighbours in row `l / 4`, from column `l % 4 * 2`, and then the two that
//! are 8 rows further down. A right factor lies as its transpose would.

mod local;
mod pipeline;
mod product;
mod window;

use falx_hal::Capabilities;
use falx_ir::{Op, Scope, TILE_LANES, Value};

use super::types::Record;
use super::{Accumulator, Address, Cause, Describe, Operand, Shape, Traced, Tracer, Ty, Types};

const LANES: u64 = TILE_LANES as u64;
/// Each extent of a tile is a multiple of this.
const UNIT: u64 = 16;
/// The most elements of one tile that a work-item may hold.
const MAX_COMPONENTS: u64 = 256;
/// No device has more sub-groups than this in a work-group.
const MAX_SUB_GROUPS: u64 = 1 << 16;

/// Who holds a tile, and in which order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    Left,
    Right,
    /// A whole work-group of this size.
    Group(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TileShape {
    pub extents: [usize; 2],
    pub spread: Spread,
}

impl TileShape {
    fn holders(self) -> u64 {
        if let Spread::Group(size) = self.spread { size as u64 } else { LANES }
    }

    fn components(self) -> u64 {
        (self.extents[0] as u64).saturating_mul(self.extents[1] as u64) / self.holders().max(1)
    }

    /// Swaps the row and the column for a right factor.
    fn oriented<T>(self, [row, column]: [T; 2]) -> [T; 2] {
        if self.spread == Spread::Right { [column, row] } else { [row, column] }
    }
}

impl Types {
    pub(crate) fn tile(&mut self, element: Describe, shape: TileShape) -> Ty {
        let (element, count) = (element(self), shape.components().clamp(1, MAX_COMPONENTS));
        self.record(Record::Tile(shape), std::iter::repeat_n(("", element), count as usize))
    }
}

/// One work-item's share of a tile. Rows and columns are [oriented](TileShape::oriented).
#[derive(Clone, Copy)]
struct Share {
    shape: TileShape,
    element: Ty,
    /// The extents of its sub-group's part, and where that starts.
    part: [u64; 2],
    corner: [Value; 2],
    lane: Value,
    /// The position of its first component.
    first: [Value; 2],
}

impl Share {
    /// The row and the column of a component in the tile, less those of the first.
    fn distance(&self, t: &mut Tracer, component: Value) -> [Value; 2] {
        let mut digit = |divisor: u64, radix: u64, weight: u64| {
            let quotient = t.b.op_with(Op::UDiv, component, divisor);
            let digit = t.b.op_with(Op::URem, quotient, radix);
            t.b.op_with(Op::Mul, digit, weight)
        };
        let blocks = self.part[1] / 8;
        let terms = [[digit(4 * blocks, MAX_COMPONENTS, 16), digit(2, 2, 8)], [digit(4, blocks, 8), digit(1, 2, 1)]];
        self.shape.oriented(terms.map(|terms| t.b.op(Op::Add, &terms)))
    }
}

/// The index of a component in a part that has `columns`, given its band of 8 rows, its block of 8 columns, and which
/// of the two neighbours it is.
fn component_at(columns: u64, band: u64, block: u64, neighbour: u64) -> usize {
    (((band / 2 * (columns / 8) + block) * 2 + band % 2) * 2 + neighbour) as usize
}

impl Tracer {
    fn sum_of(&mut self, [a, b]: [Value; 2], [c, d]: [Value; 2]) -> [Value; 2] {
        [self.b.op(Op::Add, &[a, c]), self.b.op(Op::Add, &[b, d])]
    }

    /// The size of the work-group, if this variant is built for one size.
    fn known_group_size(&self) -> Option<u64> {
        self.b.kernel.group_size.map(|size| size.iter().map(|&extent| u64::from(extent)).product())
    }

    fn expect_units(&self, [rows, columns]: [usize; 2]) -> Traced<()> {
        if [rows, columns].iter().all(|&extent| extent > 0 && (extent as u64).is_multiple_of(UNIT)) {
            return Ok(());
        }
        self.refuse(format_args!("a tile is {rows} x {columns}; make both extents positive multiples of {UNIT}"))
    }

    /// The extents of each sub-group's part of a tile.
    fn part_of(&self, shape: TileShape) -> Traced<[u64; 2]> {
        self.expect_units(shape.extents)?;
        let ([rows, columns], size) = (shape.oriented(shape.extents).map(|it| it as u64), shape.holders());
        if shape.components() > MAX_COMPONENTS {
            return self.exceed(format_args!(
                "each work-item would hold {} elements of a tile, and the limit is {MAX_COMPONENTS}; use a smaller tile",
                shape.components()
            ));
        }
        let count = size / LANES;
        let splits = |&down: &u64| {
            count.is_multiple_of(down)
                && rows.is_multiple_of(down * UNIT)
                && columns.is_multiple_of(count / down * UNIT)
        };
        let parts = (1..=count.min(MAX_SUB_GROUPS)).filter(splits).map(|down| [rows / down, columns / (count / down)]);
        // Hopper wants a strip of 16 rows for each sub-group. Elsewhere a square part needs the fewest loads.
        let wants_strips = self.capabilities.contains(Capabilities::LOCAL_PRODUCTS) && count.is_multiple_of(4);
        let best = parts.min_by_key(|part| (wants_strips && *part != [UNIT, columns], part[0] + part[1]));
        match best.filter(|_| size.is_multiple_of(LANES)) {
            Some(part) => Ok(part),
            None => self.refuse(format_args!(
                "a tile of {rows} x {columns} cannot be shared among {size} work-items; each {LANES} of them must get \
                 the same number of blocks of {UNIT} x {UNIT}"
            )),
        }
    }

    fn share(&mut self, ty: Ty) -> Traced<Share> {
        let &Shape::Record(Record::Tile(shape), _) = self.types.shape(ty) else { return self.mismatch("this tile") };
        let (part, (index, _)) = (self.part_of(shape)?, self.b.local_index_and_size());
        let mut corner = [self.b.size(0); 2];
        if let Spread::Group(_) = shape.spread {
            let (sub_group, across) = (self.b.op_with(Op::UDiv, index, LANES), shape.extents[1] as u64 / part[1]);
            for (axis, op) in [Op::UDiv, Op::URem].into_iter().enumerate() {
                let place = self.b.op_with(op, sub_group, across);
                corner[axis] = self.b.op_with(Op::Mul, place, part[axis]);
            }
        }
        let (lane, pair) = (self.b.op_with(Op::And, index, LANES - 1), self.b.op_with(Op::And, index, 3));
        let own = [self.b.op_with(Op::UShr, lane, 2), self.b.op_with(Op::Mul, pair, 2)];
        Ok(Share { shape, element: self.types.first_field(ty), part, corner, lane, first: self.sum_of(corner, own) })
    }

    /// Makes room for a tile that comes from no other. Work-groups that cannot hold it are refused or, in a variant for
    /// groups of any size, fault.
    fn new_tile(&mut self, ty: Ty) -> Traced<(Share, Address)> {
        let (share, (_, size)) = (self.share(ty)?, self.b.local_index_and_size());
        let (wanted, is_whole_group) = (share.shape.holders(), matches!(share.shape.spread, Spread::Group(_)));
        match self.known_group_size() {
            Some(size) if is_whole_group && size != wanted => {
                return self.refuse(format_args!("a tile is for work-groups of {wanted}, and these have {size}"));
            }
            Some(size) if size % LANES != 0 => {
                return self
                    .refuse(format_args!("tiles need work-groups of a multiple of {LANES}, and these have {size}"));
            }
            _ => {}
        }
        let excess = self.b.op_with(if is_whole_group { Op::Sub } else { Op::URem }, size, wanted);
        let fits = self.b.op_with(Op::Eq, excess, 0);
        self.check(Cause::Plain("made a tile in a work-group of the wrong size"), fits, size, &[]);
        self.b.kernel.has_tiles = true;
        Ok((share, self.allocate(ty)))
    }

    /// The places of the components of the tile behind any number of references.
    fn components(&mut self, tile: &Operand) -> Traced<Vec<Operand>> {
        let tile = self.peeled(tile.clone())?;
        let (ty, address) = (tile.ty, self.address(tile, false)?);
        self.parts_of(Operand::place(ty, address))
    }

    /// A tile of what a closure gives for each position.
    pub(crate) fn tile_from_fn(&mut self, closure: &Operand, ty: Ty) -> Traced {
        let (closure, (share, address)) = (self.variable(closure.clone())?, self.new_tile(ty)?);
        let tile = Operand::place(ty, address);
        for (k, place) in (0..).zip(self.components(&tile)?) {
            let k = self.b.size(k);
            let distance = share.distance(self, k);
            let position = self.sum_of(share.shape.oriented(share.first), distance);
            let value = self.sizes(&position).and_then(|position| self.invoke_closure(closure.clone(), [position]))?;
            self.assign(&place, value)?;
        }
        self.consume(tile)
    }

    /// A tile of what a closure gives for the elements at each position of `tiles`.
    pub(crate) fn map_tiles(&mut self, closure: &Operand, tiles: &[Operand], ty: Ty) -> Traced {
        let (closure, result) = (self.variable(closure.clone())?, Operand::place(ty, self.allocate(ty)));
        let tiles = tiles.iter().map(|tile| self.components(tile)).collect::<Traced<Vec<Vec<Operand>>>>()?;
        for (k, place) in self.components(&result)?.iter().enumerate() {
            let args = tiles.iter().map(|tile| self.snapshot(tile[k].clone())).collect::<Traced<Vec<Operand>>>()?;
            let value = self.invoke_closure(closure.clone(), args)?;
            self.assign(place, value)?;
        }
        self.consume(result)
    }

    /// Replaces each element of a left tile by the combination of its row, which four neighbouring lanes hold.
    pub(crate) fn reduce_rows(&mut self, tile: &Operand, accumulator: Accumulator) -> Traced {
        let tile = self.variable(tile.clone())?;
        let (Share { part, lane, element, .. }, components) = (self.share(tile.ty)?, self.components(&tile)?);
        let combiner = accumulator.partials;
        for band in 0..part[0] / 8 {
            let places = (0..part[1] / 4).map(|k| &components[component_at(part[1], band, k / 2, k % 2)]);
            let total = combiner.identity(self).and_then(|identity| self.variable(identity))?;
            for place in places.clone() {
                // Floats of 16 bits are summed in `f32`.
                let value = self.convert(place.clone(), total.ty)?;
                combiner.combine_into(self, &total, total.clone(), value)?;
            }
            for bit in [1, 2] {
                // Both lanes of a pair combine in the same order, so they get the same bits.
                let pair = [self.b.op_with(Op::And, lane, !bit), self.b.op_with(Op::Or, lane, bit)];
                let [lower, upper] = pair.map(|source| self.shuffle(Scope::SubGroup, total.clone(), source));
                combiner.combine_into(self, &total, lower?, upper?)?;
            }
            let total = self.convert(total, element)?;
            places.into_iter().try_for_each(|place| self.assign(place, total.clone()))?;
        }
        self.consume(tile)
    }

    /// The same components as a tile of another type.
    pub(crate) fn retype_tile(&mut self, tile: &Operand, ty: Ty) -> Traced {
        let components = self.components(tile)?;
        self.assemble(ty, components)
    }
}
