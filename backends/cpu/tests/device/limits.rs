//! The largest kernels that the language allows, from a thread with little stack.

use falx::NdRange;
use falx::prelude::*;
use falx_ir::{Builder, Builtin, Op, Type, Value};

use crate::streams::module;
use crate::{hal, queue};

#[test]
fn the_largest_group_keeps_the_most_private_memory_across_a_barrier() {
    #[kernel]
    fn hoard(it: NdItem, out: &mut [u32]) {
        let mut cells = [0; 4000];
        for (k, cell) in cells.iter_mut().enumerate() {
            *cell = (k * it.index()) as u32;
        }
        it.barrier();
        out[it.index()] = cells[3999 - it.index()];
    }
    let out = Buffer::new(2048);
    queue(crate::USUAL).parallel_for(NdRange::new(2048, 1024), hoard(&out)).unwrap();
    assert_eq!(out.into_vec().unwrap(), (0..2048).map(|i| (3999 - i) * i).collect::<Vec<u32>>());
}

/// Runs 16 work-items, each given the offset of its own word, and gives the words.
fn run(mut words: [u64; 16], body: impl FnOnce(&mut Builder, Value, Value) + Send) -> [u64; 16] {
    let device = hal(2, (None, Some(16)));
    let body = |b: &mut Builder, cells| {
        let id = b.builtin(Builtin::LocalId(0));
        let own = b.op_with(Op::Mul, id, 8);
        body(b, cells, own);
    };
    let thread = |bytes| std::thread::Builder::new().stack_size(bytes);
    let device = &*device;
    let module = &std::thread::scope(|scope| {
        thread(64 << 20).spawn_scoped(scope, || module(device, body)).unwrap().join().unwrap()
    });
    let launch = || crate::streams::run(device, module, 16, &mut words);
    std::thread::scope(|scope| thread(64 << 10).spawn_scoped(scope, launch).unwrap().join().unwrap());
    words
}

#[test]
fn branches_nest_deeply() {
    let start = std::array::from_fn(|k| 20 * k as u64);
    let found = run(start, |b, cells, own| {
        let limit = b.load(Type::I64, cells, own);
        for depth in 0..250 {
            let (depth, marked) = (b.size(depth), b.size(1000 + depth));
            let goes_on = b.op(Op::ULe, &[depth, limit]);
            b.open_if(goes_on);
            b.store(cells, own, marked);
        }
        (0..250).for_each(|_| b.close());
    });
    assert_eq!(found, start.map(|limit| 1000 + limit.min(249)));
}

#[test]
fn more_values_are_alive_than_the_callers_stack_holds() {
    let start = std::array::from_fn(|k| 0x0123_4567_89ab_cdef << k);
    let found = run(start, |b, cells, own| {
        let mut values = vec![b.load(Type::I64, cells, own)];
        for k in 0..700 {
            values.push(b.op_with(if k % 2 == 0 { Op::Add } else { Op::Xor }, values[k], 77 * k as u64 + 1));
        }
        let total = values.into_iter().rev().reduce(|total, value| b.op(Op::Sub, &[value, total])).unwrap();
        b.store(cells, own, total);
    });
    let expected = start.map(|first| {
        let next = |value: u64, k: u64| {
            if k.is_multiple_of(2) { value.wrapping_add(77 * k + 1) } else { value ^ (77 * k + 1) }
        };
        let values = (0..700).fold(vec![first], |values, k| [&values[..], &[next(values[k as usize], k)]].concat());
        values.into_iter().rev().reduce(|total, value| value.wrapping_sub(total)).unwrap()
    });
    assert_eq!(found, expected);
}

#[test]
fn a_kernel_with_too_many_functions_to_inline_calls_them() {
    let start: [f64; 16] = std::array::from_fn(|k| k as f64 - 7.5);
    let found = run(start.map(f64::to_bits), |b, cells, own| {
        let first = b.load(Type::F64, cells, own);
        let last = (0..450).fold(first, |x, _| b.op(Op::Tanh, &[x]));
        b.store(cells, own, last);
    });
    for (found, first) in found.map(f64::from_bits).into_iter().zip(start) {
        assert!((found - (0..450).fold(first, |x, _| x.tanh())).abs() < 1e-13, "{first} gave {found}");
    }
}
