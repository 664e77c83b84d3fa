//! Tiles in registers, and all that they do but multiply.

use std::convert::Infallible;
use std::marker::PhantomData;

use falx_macros::library;

use crate::kernel::group::Members;
use crate::kernel::trace::{Accumulator, Packed, Spread, TileShape, Ty, Types};
use crate::kernel::{Combine, DeviceType, Element, Grid, Group, Scalar, SubGroup};

pub trait Sealed: DeviceType {
    const __SPREAD: Spread;
}

/// Who holds a [`Tile`], and what it can be in a product. This trait is sealed.
pub trait Layout: Sealed {
    /// The work-items that hold it: a [`SubGroup`] or a [`Group`].
    type Owner: Members;
}

macro_rules! layouts {
    ($($(#[$doc:meta])* $name:ident $(<$size:ident>)?: $owner:ident, $spread:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub enum $name $(<const $size: usize>)? {}

        impl $(<const $size: usize>)? Layout for $name $(<$size>)? {
            type Owner = $owner;
        }

        impl $(<const $size: usize>)? DeviceType for $name $(<$size>)? {
            const __PACKED: usize = 0;

            fn __describe(types: &mut Types) -> Ty {
                types.structure(stringify!($name), &[])
            }

            fn __pack(&self, _: &mut Packed) {}
        }

        impl $(<const $size: usize>)? Sealed for $name $(<$size>)? {
            const __SPREAD: Spread = $spread;
        }
    )*};
}
layouts! {
    /// A sub-group's tile that can be the left factor of a product, or its sum.
    Left: SubGroup, Spread::Left;
    /// A sub-group's tile that can be the right factor of a product.
    Right: SubGroup, Spread::Right;
    /// A tile of a whole work-group of `SIZE` work-items. It can be the sum of products of local tiles.
    InGroup<SIZE>: Group, Spread::Group(SIZE);
}

/// A matrix whose elements are shared out among the work-items of a sub-group or a work-group. Both extents are
/// multiples of 16. It exists only on a device.
///
/// Each work-item handles its own elements, so all must give the same arguments for a tile to be of use.
#[derive(Debug)]
pub struct Tile<T, const ROWS: usize, const COLUMNS: usize, L: Layout = Left>(
    pub(super) Infallible,
    PhantomData<(T, L)>,
);

impl<T, const ROWS: usize, const COLUMNS: usize, L: Layout> Clone for Tile<T, ROWS, COLUMNS, L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const ROWS: usize, const COLUMNS: usize, L: Layout> Copy for Tile<T, ROWS, COLUMNS, L> {}

impl<T: Scalar, const ROWS: usize, const COLUMNS: usize, L: Layout> DeviceType for Tile<T, ROWS, COLUMNS, L> {
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        types.tile(Types::of::<T>, TileShape { extents: [ROWS, COLUMNS], spread: L::__SPREAD })
    }

    fn __pack(&self, _: &mut Packed) {}
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<T: Scalar, const ROWS: usize, const COLUMNS: usize, L: Layout> Tile<T, ROWS, COLUMNS, L> {
    /// A tile with `value` in every element.
    pub fn splat(owner: L::Owner, value: T) -> Self {
        owner.__absent()
    }

    /// A tile of what `element` gives for each row and column.
    pub fn from_fn<F: FnMut([usize; 2]) -> T>(owner: L::Owner, element: F) -> Self {
        owner.__absent()
    }

    /// The tile whose first element is `grid[origin]`. It spans the last two dimensions, and has zeros wherever it lies
    /// outside the grid.
    pub fn load<const D: usize>(owner: L::Owner, grid: &Grid<T, D>, origin: [usize; D]) -> Self {
        owner.__absent()
    }

    /// Writes the tile to where [`load`](Self::load) would read it, leaving out what lies outside the grid.
    pub fn store<const D: usize>(self, grid: &mut Grid<T, D>, origin: [usize; D]) {
        match self.0 {}
    }

    /// Like [`store`](Self::store), but writes `new(value, &grid[index], index)` to each `grid[index]`. It calls `new`
    /// only for elements of the grid.
    pub fn update<U: Element, const D: usize, F: FnMut(T, &U, [usize; D]) -> U>(
        self,
        grid: &mut Grid<U, D>,
        origin: [usize; D],
        new: F,
    ) {
        match self.0 {}
    }

    /// Applies a function to each element.
    pub fn map<U: Scalar, F: FnMut(T) -> U>(self, f: F) -> Tile<U, ROWS, COLUMNS, L> {
        match self.0 {}
    }

    /// Applies a function to each element and the one at its place in `other`.
    pub fn zip_map<U: Scalar, V: Scalar, F: FnMut(T, U) -> V>(
        self,
        other: Tile<U, ROWS, COLUMNS, L>,
        f: F,
    ) -> Tile<V, ROWS, COLUMNS, L> {
        match self.0 {}
    }
}

#[library]
impl<T: Scalar, const ROWS: usize, const COLUMNS: usize, L: Layout> TileMethods<T, ROWS, COLUMNS, L>
    for Tile<T, ROWS, COLUMNS, L>
{
    fn splat(owner: L::Owner, value: T) -> Tile<T, ROWS, COLUMNS, L> {
        Tile::<T, ROWS, COLUMNS, L>::from_fn(owner, |_| value)
    }

    fn from_fn<F: FnMut([usize; 2]) -> T>(owner: L::Owner, element: F) -> Tile<T, ROWS, COLUMNS, L> {
        native!(|t, args, ty| t.tile_from_fn(&args[0], ty), element)
    }

    fn load<const D: usize>(owner: L::Owner, grid: &Grid<T, D>, origin: [usize; D]) -> Tile<T, ROWS, COLUMNS, L> {
        native!(|t, args, ty| t.load_tile(&args[0], &args[1], ty), grid, origin)
    }

    fn store<const D: usize>(self, grid: &mut Grid<T, D>, origin: [usize; D]) {
        self.update(grid, origin, |value, _, _| value)
    }

    fn update<U: Element, const D: usize, F: FnMut(T, &U, [usize; D]) -> U>(
        self,
        grid: &mut Grid<U, D>,
        origin: [usize; D],
        new: F,
    ) {
        native!(|t, args, _| t.update_from_tile([&args[0], &args[1], &args[2], &args[3]]), self, grid, origin, new)
    }

    fn map<U: Scalar, F: FnMut(T) -> U>(self, f: F) -> Tile<U, ROWS, COLUMNS, L> {
        native!(|t, args, ty| t.map_tiles(&args[0], &args[1..], ty), f, self)
    }

    fn zip_map<U: Scalar, V: Scalar, F: FnMut(T, U) -> V>(
        self,
        other: Tile<U, ROWS, COLUMNS, L>,
        f: F,
    ) -> Tile<V, ROWS, COLUMNS, L> {
        native!(|t, args, ty| t.map_tiles(&args[0], &args[1..], ty), f, self, other)
    }
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<T: Scalar, const ROWS: usize, const COLUMNS: usize> Tile<T, ROWS, COLUMNS> {
    /// A tile in which each element is the combination of its row, as in `reduce_rows(Max)`. The whole sub-group must
    /// reach it together.
    pub fn reduce_rows<Op: Combine<T>>(self, operation: Op) -> Self {
        match self.0 {}
    }
}

#[library]
impl<T: Scalar, const ROWS: usize, const COLUMNS: usize> RowMethods<T, ROWS, COLUMNS> for Tile<T, ROWS, COLUMNS> {
    fn reduce_rows<Op: Combine<T>>(self, operation: Op) -> Tile<T, ROWS, COLUMNS> {
        native!(|t, args, _| t.reduce_rows(&args[0], Accumulator::of::<T, Op>()), self)
    }
}

macro_rules! transposes {
    ($($methods:ident: $from:ident $to:ident,)*) => {$(
        impl<T: Scalar, const ROWS: usize, const COLUMNS: usize> Tile<T, ROWS, COLUMNS, $from> {
            /// Its transpose, as a factor for the other side of a product. This costs nothing.
            pub fn transpose(self) -> Tile<T, COLUMNS, ROWS, $to> {
                match self.0 {}
            }
        }

        #[library]
        impl<T: Scalar, const ROWS: usize, const COLUMNS: usize> $methods<T, ROWS, COLUMNS> for Tile<T, ROWS, COLUMNS, $from> {
            fn transpose(self) -> Tile<T, COLUMNS, ROWS, $to> {
                native!(|t, args, ty| t.retype_tile(&args[0], ty), self)
            }
        }
    )*};
}
transposes! {
    LeftTileMethods: Left Right,
    RightTileMethods: Right Left,
}
