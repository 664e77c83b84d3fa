//! The kernel for tensor cores, on each device that has them and on reference devices that imitate two kinds.

use falx::prelude::*;
use falx::{Capabilities, DeviceKind, ErrorKind, ReferenceOptions, Result};
use half::{bf16, f16};

use super::case::{Case, cases, for_some};
use crate::dispatch::follow;
use crate::plan::Plan;
use crate::problem::{Problem, Sizes};
use crate::split::unchanged;
use crate::target::Target;
use crate::tensor::Block;
use crate::{Factor, Real, matmul, matmul_update};

fn with_tensor_cores() -> Vec<Queue> {
    let gpu = |local_bytes: usize| {
        let options = ReferenceOptions::new().kind(DeviceKind::Gpu).sub_group_size(32).seed(3);
        options.limits(|limits| limits.local_memory_bytes = local_bytes)
    };
    let imitations = [gpu(227 << 10), gpu(99 << 10).without(Capabilities::LOCAL_PRODUCTS)];
    let devices = imitations.map(|options| Device::reference_with(options).unwrap()).into_iter().chain(Device::all());
    let devices = devices.filter(|device| Target::of(device.info()).has_tensor_cores);
    devices.map(|device| Queue::on(&device).unwrap()).collect()
}

fn check<T: Real>(queue: &Queue, case: Case, block: usize, parts: usize) -> Result<()> {
    let checked = case.check::<T>(|a, b, c| {
        let problem = Problem::new(a.into_view(), b.into_view(), c)?;
        let blocks: Vec<Block> = Block::candidates(Target::of(queue.device().info()), problem.sizes()).collect();
        let block = blocks[block % blocks.len()];
        follow(Plan::Tensor(block, block.split(case.k, parts)), queue, problem, c.read_write().no_init(), unchanged())
    });
    checked.map(drop)
}

#[test]
fn every_block_covers_ragged_shapes_in_any_number_of_parts() {
    for queue in with_tensor_cores() {
        let is_real = queue.device().info().backend != "reference";
        for (block, are_transposed) in
            [[false, false], [true, true], [false, true], [true, false]].into_iter().enumerate()
        {
            check::<f16>(&queue, Case { are_transposed, ..Case::plain(136, 40, 72) }, block, 1).unwrap();
        }
        let shapes = (cases(&[9, 32, 67], &[11, 40, 64], &[1, 67, 264]), 0..5usize, 1..4usize);
        for_some(if is_real { 40 } else { 3 }, shapes, |(case, block, parts)| {
            check::<bf16>(&queue, case, block, parts)
        });
    }
}

#[test]
fn work_groups_cover_more_than_one_band_of_tiles_and_odd_rows_are_padded() -> Result<()> {
    with_tensor_cores().iter().try_for_each(|queue| check::<f16>(queue, Case::plain(300, 35, 9), 9, 1))
}

#[test]
fn an_epilogue_is_applied_and_an_output_that_overlaps_a_padded_factor_is_refused() -> Result<()> {
    for queue in with_tensor_cores() {
        let ones = |shape: [usize; 2]| Buffer::from_vec(shape, vec![f16::ONE; shape[0] * shape[1]]);
        let (a, b, c, bias) =
            (ones([16, 8])?, ones([8, 24])?, ones([16, 24])?, Buffer::from((0..24u8).collect::<Vec<u8>>()));
        let bias = bias.read_only();
        let add = closure!(|sum: f32, old: f16, [_, j]: [usize; 2]| old + f16::from_f32(sum + f32::from(bias[j])));
        matmul_update(&queue, &a, &b, &c, add)?;
        assert!(c.to_vec()?.into_iter().eq((0..16 * 24).map(|at| f16::from_f32((9 + at % 24) as f32))));

        let square = ones([257, 257])?;
        assert_eq!(matmul(&queue, &square, &square, &square).unwrap_err().kind(), ErrorKind::Invalid);
    }
    Ok(())
}

#[test]
fn large_products_take_large_blocks_and_long_ones_are_split() {
    let hopper =
        Target { vectors: None, compute_units: 132, group_size: 1024, local_bytes: 227 << 10, has_tensor_cores: true };
    let sizes = |m, n, k| Sizes { batch: 1, m, n, k, are_transposed: [false; 2], element_bytes: 2, sum_bytes: 4 };
    let choice = |sizes| Block::choose(hopper, sizes).map(|(block, split)| (block.tile, split.parts > 1));
    assert_eq!(choice(sizes(4096, 4096, 4096)), Some(([128, 256], false)));
    assert!(matches!(choice(sizes(64, 64, 1 << 16)), Some((_, true))));
    assert_eq!(choice(Sizes { element_bytes: 4, ..sizes(4096, 4096, 4096) }), None);
}

#[test]
fn a_remembered_plan_is_used_only_for_its_own_sizes_and_device() {
    let hopper =
        Target { vectors: None, compute_units: 132, group_size: 1024, local_bytes: 227 << 10, has_tensor_cores: true };
    let sizes = |m| Sizes { batch: 1, m, n: 64, k: 4096, are_transposed: [false; 2], element_bytes: 2, sum_bytes: 4 };
    // Each size comes twice in a row, and again after it has been forgotten.
    for m in (0..20).chain(0..20).flat_map(|power| [1 << power; 2]) {
        for target in [hopper, Target { has_tensor_cores: false, ..hopper }] {
            assert_eq!(Plan::cached(target, sizes(m)), Plan::new(target, sizes(m)));
        }
    }
}
