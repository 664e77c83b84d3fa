//! Tiles in local memory, and the pipelines that fill them.

use std::convert::Infallible;
use std::marker::PhantomData;

use falx_macros::library;

use crate::kernel::group::Members;
use crate::kernel::trace::{Packed, Ty, Types};
use crate::kernel::{DeviceType, Grid, Group, Scalar};

/// A matrix in local memory, which a [`Pipeline`] has copied from a grid. Both extents are multiples of 16.
///
/// With `TRANSPOSED`, it is the transpose of a box of `COLUMNS` x `ROWS` in the grid.
#[derive(Debug)]
pub struct LocalTile<T, const ROWS: usize, const COLUMNS: usize, const TRANSPOSED: bool = false>(
    Infallible,
    PhantomData<T>,
);

impl<T: Scalar, const ROWS: usize, const COLUMNS: usize, const TRANSPOSED: bool> DeviceType
    for LocalTile<T, ROWS, COLUMNS, TRANSPOSED>
{
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        types.local_tile(Types::of::<T>, [ROWS, COLUMNS], TRANSPOSED)
    }

    fn __pack(&self, _: &mut Packed) {}
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<T: Scalar, const ROWS: usize, const COLUMNS: usize, const TRANSPOSED: bool>
    LocalTile<T, ROWS, COLUMNS, TRANSPOSED>
{
    /// The element at a row and a column. It is a fault if the tile has none there.
    pub fn at(&self, position: [usize; 2]) -> T {
        match self.0 {}
    }
}

#[library]
impl<T: Scalar, const ROWS: usize, const COLUMNS: usize, const TRANSPOSED: bool>
    LocalTileMethods<T, ROWS, COLUMNS, TRANSPOSED> for LocalTile<T, ROWS, COLUMNS, TRANSPOSED>
{
    fn at(&self, position: [usize; 2]) -> T {
        native!(|t, args, _| t.local_tile_element(&args[0], &args[1]), self, position)
    }
}

pub trait Sealed: DeviceType {}

/// What a [`Pipeline`] copies for each step: a [`LocalTile`], or a tuple of up to four. For each tile, `Source` has a
/// grid and the index there of the tile's first element. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Source}` cannot fill the stage `{Self}`",
    note = "give `(grid, [row, column])` for a `LocalTile`, and a tuple of those for a tuple of them"
)]
pub trait Stage<Source>: Sealed {}

impl<T: Scalar, const R: usize, const C: usize, const X: bool> Sealed for LocalTile<T, R, C, X> {}

impl<T: Scalar, const R: usize, const C: usize, const X: bool, const D: usize> Stage<(&Grid<T, D>, [usize; D])>
    for LocalTile<T, R, C, X>
{
}

macro_rules! stages {
    ($($($t:ident $r:ident $c:ident $x:ident $d:ident),*;)*) => {$(
        impl<$($t: Scalar, const $r: usize, const $c: usize, const $x: bool),*> Sealed for ($(LocalTile<$t, $r, $c, $x>,)*) {}

        impl<$($t: Scalar, const $r: usize, const $c: usize, const $x: bool, const $d: usize),*>
            Stage<($((&Grid<$t, $d>, [usize; $d]),)*)> for ($(LocalTile<$t, $r, $c, $x>,)*)
        {
        }
    )*};
}
stages! {
    T0 R0 C0 X0 D0, T1 R1 C1 X1 D1;
    T0 R0 C0 X0 D0, T1 R1 C1 X1 D1, T2 R2 C2 X2 D2;
    T0 R0 C0 X0 D0, T1 R1 C1 X1 D1, T2 R2 C2 X2 D2, T3 R3 C3 X3 D3;
}

/// Streams tiles of grids through local memory, and copies those of later steps while a work-group uses the present ones.
///
/// It takes `STAGES` times the memory of an `S`, or less if the device lacks the room or has no asynchronous copies.
#[derive(Debug)]
pub struct Pipeline<S, const STAGES: usize>(Infallible, PhantomData<S>);

impl<S: Sealed, const STAGES: usize> DeviceType for Pipeline<S, STAGES> {
    const __PACKED: usize = 0;

    fn __describe(types: &mut Types) -> Ty {
        types.structure("Pipeline", &[])
    }

    fn __pack(&self, _: &mut Packed) {}
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl<S: Sealed, const STAGES: usize> Pipeline<S, STAGES> {
    /// For each of `0..steps` in order, copies the tiles that `source(step)` names and calls `consume(step, &tiles)`. An
    /// element that is outside its grid is zero. Like a barrier, it must be reached by the whole work-group.
    ///
    /// A copy is made at some time after `run` starts, so the kernel must not write the elements meanwhile.
    pub fn run<Source: DeviceType, F: Fn(usize) -> Source, C: FnMut(usize, &S)>(
        group: Group,
        steps: usize,
        source: F,
        consume: C,
    ) where
        S: Stage<Source>,
    {
        group.__absent()
    }
}

#[library]
impl<S: Sealed, const STAGES: usize> PipelineMethods<S, STAGES> for Pipeline<S, STAGES> {
    fn run<Source: DeviceType, F: Fn(usize) -> Source, C: FnMut(usize, &S)>(
        group: Group,
        steps: usize,
        source: F,
        consume: C,
    ) where
        S: Stage<Source>,
    {
        native!(|t, args, _| t.pipeline(Types::of::<S>, STAGES, [&args[0], &args[1], &args[2]]), steps, source, consume)
    }
}
