//! Which recorded kernels are fused into one launch. Fusion must change no result.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use falx::prelude::*;
use falx::trace::{FunctionId, Site, Tracer};
use falx::{Graph, Result};
use falx_test_harness::on_every_device;

use crate::fixtures::{elsewhere, probed};
use crate::probe::Call;

#[kernel]
fn scale(it: Item, factor: f32, from: &[f32], to: &mut [f32]) {
    to[it.index()] = factor * from[it.index()];
}

#[kernel]
fn accumulate(it: Item, from: &[f32], to: &mut [f32]) {
    to[it.index()] += from[it.index()];
}

#[kernel]
fn set(it: Item, to: &mut [f32]) {
    to[it.index()] = 0.7;
}

#[kernel]
fn sine(it: Item, from: &[f32], to: &mut [f32]) {
    to[it.index()] = (from[it.index()] * 37.0).sin() + from[it.index()].abs().powf(0.3);
}

#[kernel]
fn cosine(it: Item, from: &[f32], to: &mut [f32]) {
    to[it.index()] = (from[it.index()] * 37.0).cos() + from[it.index()].exp();
}

#[kernel]
fn clip(it: Item, data: &mut [f32]) {
    if data[it.index()] < 0.0 {
        return;
    }
    data[it.index()] = 1.0;
}

#[kernel]
fn total(it: Item, from: &[f32], sum: &mut Reducer<f32, Sum>) {
    sum.combine(from[it.index()]);
}

#[kernel]
fn normalize(it: Item, sum: &[f32], data: &mut [f32]) {
    data[it.index()] /= sum[0];
}

#[kernel(fast_math)]
fn hasty(it: Item, data: &mut [f32]) {
    data[it.index()] *= 2.0;
}

#[kernel]
fn in_groups(it: NdItem, data: &mut [f32]) {
    data[it.index()] *= 2.0;
}

#[kernel]
fn scatter(it: Item, from: &[f32], to: &mut [f32]) {
    if it.index() == 0 {
        to[from[0].abs() as usize] = 1.0;
    }
}

/// Runs the commands one by one, and as a graph, twice each. All the bits must agree.
#[track_caller]
fn checked(queue: &Queue, n: usize, commands: impl Fn(&Queue, &[Buffer<f32>; 4]) -> Result<()>) -> Graph {
    let [plain, fused] = [(); 2].map(|()| {
        let mut rng = fastrand::Rng::with_seed(1);
        ["a", "b", "c", "d"].map(|label| Buffer::from_iter((0..n).map(|_| rng.f32() - 0.4)).with_label(label))
    });
    let graph = queue.record(|q| commands(q, &fused)).unwrap();
    for _ in 0..2 {
        commands(queue, &plain).and_then(|()| queue.replay(&graph)).unwrap();
    }
    let bits = |buffer: &Buffer<f32>| buffer.reinterpret::<u32>().unwrap().to_vec().unwrap();
    for (plain, fused) in plain.iter().zip(&fused) {
        let differences = bits(plain).into_iter().zip(bits(fused)).filter(|(a, b)| a != b).count();
        assert_eq!(differences, 0, "in {:?}, after\n{}", plain.label(), graph.explain());
    }
    graph
}

#[test]
fn maps_fuse_with_each_other_and_into_the_reductions_that_follow() {
    on_every_device(|queue| {
        for n in [5, 20_011] {
            let graph = checked(queue, n, |q, [a, b, c, d]| {
                q.parallel_for(n, scale(0.3, a, b))?;
                q.parallel_for(n, accumulate(b, c))?;
                q.parallel_for(n, total(c, d.slice(..1)?.write_only().no_init()))?;
                q.parallel_for(n, clip(b))?;
                q.parallel_for(n, total(b, d.slice(1..2)?))?;
                q.parallel_for(n, normalize(d.slice(..1)?, a)).map(drop)
            });
            assert_eq!(graph.launches(), 3, "{}", graph.explain());
            assert!(graph.explain().contains("`normalize` uses the result that `total` reduces into buffer `d`"));
        }
        Ok(())
    });
}

#[test]
fn inexact_functions_round_the_same_when_they_are_fused() {
    on_every_device(|queue| {
        let n = 5003;
        checked(queue, n, |q, [a, b, c, d]| {
            q.parallel_for(n, sine(a, b))?;
            q.parallel_for(n, cosine(a, c))?;
            q.parallel_for(n, total(c, d.slice(..1)?)).map(drop)
        });
        let graph = checked(queue, n, |q, [a, b, c, d]| {
            q.parallel_for(n, set(a))?;
            q.parallel_for(n, sine(a, b))?;
            q.parallel_for(n, scale(2.0, d, a))?;
            q.parallel_for(n, accumulate(a, c)).map(drop)
        });
        assert!(graph.launches() == 1 || graph.explain().contains("round differently"), "{}", graph.explain());
        Ok(())
    });
}

#[test]
fn kernels_over_ranges_of_different_sizes_run_side_by_side() {
    on_every_device(|queue| {
        let graph = checked(queue, 300, |q, [a, b, c, d]| {
            q.parallel_for(7, scale(2.0, a.slice(100..)?, b))?;
            q.parallel_for(300, accumulate(c, d))?;
            q.parallel_for(100, accumulate(b, a))?;
            q.parallel_for(100, scale(3.0, a, b)).map(drop)
        });
        assert_eq!(graph.launches(), 1, "{}", graph.explain());
        Ok(())
    });
}

#[test]
fn each_kernel_that_stays_apart_is_explained() {
    on_every_device(|queue| {
        let graph = checked(queue, 8, |q, [a, b, c, _]| {
            q.parallel_for(7, scale(2.0, a, b))?;
            q.parallel_for(7, accumulate(b.slice(1..)?, c))?;
            q.parallel_for(7, set(b))?;
            q.parallel_for(3, total(a, c.slice(7..)?))?;
            q.fill(a, 1.0)?;
            q.parallel_for(NdRange::new(8, 4), in_groups(b))?;
            q.parallel_for(8, hasty(b))?;
            q.parallel_for(8, scatter(a, c))?;
            q.parallel_for(0, set(a)).map(drop)
        });
        let expected = [
            "9 commands in 9 launches",
            "0: `scale`",
            "1: `accumulate`, apart from the kernel before: `accumulate` may read elements of buffer `b` that other \
             work-items of `scale` write",
            "2: `set`, apart from the kernel before: `set` may write elements of buffer `b` that other work-items of \
             `accumulate` read",
            "3: `total`, apart from the kernel before: `total` would give a reduction a launch of several ranges",
            "4: `fill`, which is not a kernel",
            "5: `in_groups`, which is not fused: it runs in work-groups",
            "6: `hasty`, which is not fused: it is `fast_math`",
            "7: `scatter`, which is not fused: it may fault, at tests/runtime/fusion.rs:",
            "8: `set`, which is not fused: it has an empty range",
        ];
        let lines: Vec<_> = graph.explain().lines().collect();
        assert!(lines.len() == 10 && lines.iter().zip(expected).all(|(a, b)| a.starts_with(b)), "{lines:#?}");
        Ok(())
    });
}

#[test]
fn rule_26_a_temporary_is_never_allocated_unless_its_old_values_or_its_neighbours_are_read() {
    let ((queue, probe), input, output) = (probed(|_| {}), Buffer::from(vec![1.0; 10]), Buffer::<f32>::new(10));
    queue.copy(&input, &output).unwrap();
    let outcome = |middle: &dyn Fn(&Queue, &Buffer<f32>) -> Result<falx::Event>| {
        let graph = queue.record(|q| {
            let (first, second) = (Buffer::<f32>::new(100), Buffer::<f32>::new(200).with_label("second"));
            middle(q, &first)?;
            q.parallel_for(10, scale(3.0, &first, &second))?;
            q.parallel_for(10, scale(1.0, &second, &output)).map(drop)
        });
        let graph = graph.unwrap();
        assert!(graph.explain().contains("never allocated: buffer `second`"), "{}", graph.explain());
        probe.take();
        (0..2).for_each(|_| drop(queue.replay(&graph).unwrap()));
        // The graph is kept alive, or the next graph would reuse its memory from the pool.
        (output.to_vec().unwrap()[0], probe.take().sizes(Call::Allocate), graph)
    };
    let written = outcome(&|q, first| q.parallel_for(10, scale(2.0, &input, first)));
    let kept = outcome(&|q, first| q.parallel_for(10, accumulate(&input, first)));
    let shifted = outcome(&|q, first| q.parallel_for(10, scale(2.0, &input, first.slice(1..)?)));
    assert_eq!([written, kept, shifted].map(|it| (it.0, it.1)), [(6.0, vec![]), (6.0, vec![400]), (0.0, vec![400])]);
}

#[test]
fn a_long_chain_is_cut_into_bounded_kernels_which_a_later_recording_reuses() {
    let (queue, builds) = (elsewhere(), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&builds);
    let count = move |call: &mut falx::trace::Call<'_>| {
        counter.fetch_add((call.site() == Site::Enter).into(), Ordering::Relaxed);
    };
    let tracer = Tracer::new(queue.device(), count);
    tracer.set_tracing_point(FunctionId::Build, true);
    tracer.enable().unwrap();
    for (n, factor) in [(3, 1.0), (5, -1.0)] {
        let (a, b) = (Buffer::from(vec![1.0; n]), Buffer::<f32>::new(n));
        let step = |q: &Queue| q.parallel_for(n, accumulate(&a, &b)).and(q.parallel_for(n, scale(factor, &b, &a)));
        let graph = queue.record(|q| (0..70).try_for_each(|_| step(q).map(drop))).unwrap();
        queue.replay(&graph).unwrap();
        assert_eq!(b.to_vec().unwrap()[0], if factor > 0.0 { 2f32.powi(69) } else { 0.0 });
        assert_eq!((graph.launches(), builds.load(Ordering::Relaxed)), (3, 2), "{}", graph.explain());
    }
}

#[test]
fn kernels_that_are_too_large_together_go_apart() {
    #[kernel]
    fn hoard(it: Item, data: &mut [f32]) {
        let mut table = [0.0; 3000];
        table[it.index() % 3000] = data[it.index()];
        data[it.index()] = table[it.index() * 2 % 3000] + 1.0;
    }
    #[kernel]
    fn wide(it: Item, values: [f32; 200], data: &mut [f32]) {
        data[it.index()] += values[199];
    }
    on_every_device(|queue| {
        checked(queue, 4, |q, [a, ..]| (0..3).try_for_each(|_| q.parallel_for(4, hoard(a)).map(drop)));
        let graph =
            checked(queue, 4, |q, [a, ..]| (0..3).try_for_each(|_| q.parallel_for(4, wide([1.0; 200], a)).map(drop)));
        assert!(graph.launches() > 1 && graph.explain().contains("limit"), "{}", graph.explain());
        Ok(())
    });
}

#[test]
#[cfg(feature = "full-feature-set")]
fn part_of_a_refused_kernel_keeps_every_work_item() {
    #[device]
    static ONES: [f32; 10_000] = [1.0; 10_000];
    #[device]
    static TWOS: [f32; 10_000] = [2.0; 10_000];
    #[kernel]
    fn ones(it: Item<2>, data: &mut [f32]) {
        data[it.index()] += ONES[it.index() % 10_000];
    }
    #[kernel]
    fn twos(it: Item<2>, data: &mut [f32]) {
        data[it.index()] += TWOS[it.index() % 10_000];
    }
    #[kernel]
    fn threes(it: Item<2>, data: &mut [f32]) {
        data[it.index()] += 3.0;
    }
    on_every_device(|queue| {
        let graph = checked(queue, 16, |q, [a, b, c, _]| {
            q.parallel_for([4, 4], ones(a))?;
            q.parallel_for([4, 2], twos(b))?;
            q.parallel_for([2, 4], threes(c)).map(drop)
        });
        assert!(graph.explain().contains("none of its kernels has a range that holds"), "{}", graph.explain());
        Ok(())
    });
}

#[test]
fn a_chain_of_temporaries_needs_memory_only_between_its_launches() {
    on_every_device(|queue| {
        let graph = checked(queue, 8, |q, [a, b, ..]| {
            let mut last = Buffer::new(8).with_label("0");
            q.parallel_for(8, scale(2.0, a, &last))?;
            for k in 1..200 {
                let next = Buffer::new(8).with_label(k.to_string());
                q.parallel_for(8, scale(-1.0, &last, &next))?;
                last = next;
            }
            q.parallel_for(8, scale(0.5, &last, b)).map(drop)
        });
        let spared = graph.explain().lines().filter(|line| line.starts_with("never allocated"));
        assert_eq!(spared.flat_map(|line| line.matches("buffer `")).count(), 200 - (graph.launches() - 1));
        Ok(())
    });
}

#[kernel]
fn float_total(it: Item, values: &[f32], sum: &mut Reducer<f32, Sum>) {
    sum.combine(values[it.index()]);
}

#[test]
fn fused_float_reductions_give_the_bits_that_they_give_one_by_one() {
    on_every_device(|queue| {
        for length in [7, 1500] {
            let values = Buffer::from_iter([1e8, -1e8, 1.0, 1.0, 0.3, 0.0, 0.0].into_iter().cycle().take(length));
            let sums = [(); 3].map(|()| Buffer::<f32>::new(1));
            let total =
                |q: &Queue, sum: &Buffer<f32>| q.parallel_for(length, float_total(&values, sum.write_only().no_init()));
            let submit = |q: &Queue| sums.iter().try_for_each(|sum| total(q, sum).map(drop));
            let read = || sums.iter().map(Buffer::to_vec).collect::<falx::Result<Vec<_>>>();
            submit(queue)?;
            let (one_by_one, graph) = (read()?, queue.record(submit)?);
            assert!(graph.explain().contains("fused"), "{}", graph.explain());
            queue.replay(&graph)?;
            assert_eq!(read()?, one_by_one);
        }
        Ok(())
    });
}
