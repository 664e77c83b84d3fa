//! What is refused, and with which words.

use falx::prelude::*;
use falx::tile::{InGroup, Layout, Left, LocalTile, Pipeline, Tile};
use falx::{ErrorKind, Launch, NdItem};
use half::f16;

use crate::{everywhere, like_hopper};

#[device]
fn ones<const R: usize, const C: usize, L: Layout, const D: usize>(owner: L::Owner, out: &mut Grid<f32, D>) {
    Tile::<f32, R, C, L>::splat(owner, 1.0).store(out, [0; D]);
}

#[kernel]
fn in_sub_group<const R: usize, const C: usize>(it: NdItem, out: &mut Grid<f32, 2>) {
    ones::<R, C, Left, 2>(it.sub_group(), out);
}

#[kernel]
fn in_group<const R: usize, const SIZE: usize>(it: NdItem, out: &mut Grid<f32, 2>) {
    ones::<R, 16, InGroup<SIZE>, 2>(it.group(), out);
}

#[kernel]
fn in_half_the_lanes(it: NdItem, out: &mut Grid<f32, 2>) {
    let mut sum = Tile::<f32, 16, 16>::splat(it.sub_group(), 1.0);
    let factor = sum.map(f16::from_f32);
    if it.local_index() < 16 {
        sum.add_product(&factor, &factor.transpose());
    }
    sum.store(out, [0, 0]);
}

#[kernel]
fn staged<const ROWS: usize, const STAGES: usize>(it: NdItem, out: &mut Grid<f32, 2>) {
    let (from, mut last) = (&*out, 0.0);
    Pipeline::<LocalTile<f32, ROWS, 1024>, STAGES>::run(
        it.group(),
        1,
        |_| (from, [0, 0]),
        |_, tile| last = tile.at([0, 0]),
    );
    out[[0, 0]] = last;
}

#[test]
fn tiles_that_do_not_fit_are_refused_by_name_and_change_nothing() {
    everywhere(|queue| {
        let out = Buffer::<f32, 2>::new([2, 2]);
        let cases: [(usize, Launch<'_, NdItem>, ErrorKind, &str); 11] = [
            (32, in_sub_group::<16, 8>(&out), ErrorKind::Invalid, "a tile is 16 x 8"),
            (32, in_sub_group::<0, 16>(&out), ErrorKind::Invalid, "a tile is 0 x 16"),
            (32, in_sub_group::<128, 128>(&out), ErrorKind::Limit, "would hold 512 elements"),
            (48, in_sub_group::<16, 16>(&out), ErrorKind::Invalid, "a multiple of 32, and these have 48"),
            (32, in_group::<32, 64>(&out), ErrorKind::Invalid, "work-groups of 64, and these have 32"),
            (64, in_group::<48, 64>(&out), ErrorKind::Invalid, "cannot be shared among 64"),
            (32, in_group::<16, 0>(&out), ErrorKind::Invalid, "cannot be shared among 0"),
            (32, in_half_the_lanes(&out), ErrorKind::Invalid, "might skip the sub-group"),
            (32, staged::<16, 0>(&out), ErrorKind::Invalid, "a pipeline has 0 stages"),
            (32, staged::<{ 1 << 62 }, 1>(&out), ErrorKind::Limit, "local memory"),
            (32, staged::<65536, 2>(&out), ErrorKind::Limit, "local memory"),
        ];
        for (size, launch, kind, words) in cases {
            let error = queue.parallel_for(NdRange::new(size, size), launch).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains(words), "{error:?} lacks `{words}`");
        }
        assert_eq!(out.to_vec()?, [0.0; 4]);
        Ok(())
    });
}

#[kernel]
fn of_either_tile(it: NdItem, a: &Grid<f16, 2>, out: &mut Grid<f32, 2>) {
    let mut sum = Tile::<f32, 64, 64, InGroup<128>>::splat(it.group(), 0.0);
    Pipeline::<(LocalTile<f16, 64, 64>, LocalTile<f16, 64, 64>), 1>::run(
        it.group(),
        1,
        |_| ((a, [0, 0]), (a, [1, 1])),
        |_, (x, y)| sum.add_product(if it.local_index() < 5 { x } else { y }, y),
    );
    sum.store(out, [0, 0]);
}

#[kernel]
fn in_some_sub_groups(it: NdItem, a: &Grid<f16, 2>, out: &mut Grid<f32, 2>) {
    let mut sum = Tile::<f32, 64, 64, InGroup<128>>::splat(it.group(), 0.0);
    Pipeline::<LocalTile<f16, 64, 64>, 1>::run(
        it.group(),
        1,
        |_| (a, [0, 0]),
        |_, tile| {
            if it.sub_group().group_index() < 2 {
                sum.add_product(tile, tile);
            }
        },
    );
    sum.store(out, [0, 0]);
}

#[kernel]
fn given_a_tile(_: NdItem, tile: Option<Tile<f32, 16, 16>>, out: &mut Grid<f32, 2>) {
    if let Some(tile) = tile {
        tile.store(out, [0, 0]);
    }
}

#[test]
fn every_device_refuses_a_product_that_a_work_group_does_not_share_and_a_tile_from_the_host() {
    everywhere(|queue| {
        let (a, out) = (Buffer::new([2, 2]), Buffer::new([2, 2]));
        for (launch, words) in [
            (of_either_tile(&a, &out), "might name different local tiles"),
            (in_some_sub_groups(&a, &out), "might skip the group operation"),
            (given_a_tile(None, &out), "only kernels can make"),
        ] {
            let error = queue.parallel_for(NdRange::new(128, 128), launch).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Invalid && error.to_string().contains(words),
                "{error:?} lacks `{words}`"
            );
        }
        Ok(())
    });
}

#[kernel]
fn in_first_sub_group(it: NdItem, out: &mut Grid<f32, 2>) {
    if it.sub_group().group_index() == 0 {
        ones::<16, 16, Left, 2>(it.sub_group(), out);
    }
}

#[test]
fn once_a_kernel_has_a_variant_for_any_group_a_wrong_size_is_a_fault() -> falx::Result<()> {
    let (queue, out) = (Queue::on(&Device::reference_with(like_hopper())?)?, Buffer::new([2, 2]));
    for size in (1..=17).map(|count| 32 * count) {
        queue.fill(&out, 0.0)?;
        queue.parallel_for(NdRange::new(size, size), in_first_sub_group(&out))?;
        assert_eq!(out.to_vec()?, [1.0; 4]);
    }
    let error = queue.parallel_for(NdRange::new(40, 40), in_first_sub_group(&out))?.wait().unwrap_err();
    assert!(error.to_string().contains("made a tile in a work-group of the wrong size"), "{error}");
    Ok(())
}
