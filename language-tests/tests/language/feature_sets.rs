//! The three features of the full set, and the errors that the reduced set gives for them.

use falx::prelude::*;
use falx_test_harness::on_every_device;

#[device]
fn bump(cell: &mut i32) {
    *cell += 1;
}

#[kernel]
fn at_different_calls(it: NdItem, out: &mut [i32]) {
    let (local, mut private) = (it.local::<i32>(), 10);
    *local = 100;
    bump(local);
    bump(&mut private);
    bump(&mut out[0]);
    out[0] += *local + private;
}

#[test]
fn a_function_may_take_another_address_space_at_each_call_in_either_set() {
    on_every_device(|queue| {
        let out = Buffer::new(1);
        queue.parallel_for(NdRange::new(1, 1), at_different_calls(&out))?;
        assert_eq!(out.to_vec()?, [113]);
        Ok(())
    });
}

#[kernel]
fn at_run_time(it: NdItem, local: &mut [i32], global: &mut [i32], out: &mut [i32]) {
    let (i, mut private) = (it.index(), [300; 2]);
    local[i] = 200;
    let mut choices = [&mut global[i..], &mut local[i..], &mut private[..]];
    let chosen = &mut choices[i % 3];
    bump(&mut chosen[0]);
    out[i] = chosen[0] * 10 + chosen.len() as i32;
}

/// Cargo unifies features, so a build that is meant to be reduced could quietly be full.
#[test]
fn the_feature_is_as_the_build_was_asked() {
    let queue = falx_language_tests::oracle::reference(|_| ());
    let submit = queue.parallel_for(NdRange::new(1, 1), at_run_time(Local::new(1), &Buffer::new(1), &Buffer::new(1)));
    if std::env::var_os("FALX_TEST_REDUCED").is_some() || cfg!(not(feature = "full-feature-set")) {
        falx_language_tests::oracle::refused(
            submit,
            falx::ErrorKind::Unsupported,
            &["feature_sets.rs:", "`full-feature-set`"],
        );
    } else {
        submit.unwrap();
    }
}

#[cfg(feature = "full-feature-set")]
mod full {
    use falx_language_tests::{Vector, twice};

    use super::*;
    use falx_language_tests::oracle::small;

    #[test]
    fn a_slice_may_choose_its_address_space_at_run_time() {
        on_every_device(|queue| {
            let (global, out) = (Buffer::from(vec![100; 4]), Buffer::new(4));
            queue.parallel_for(NdRange::new(4, 4), at_run_time(Local::new(4), &global, &out))?;
            assert_eq!((out.to_vec()?, global.to_vec()?), (vec![1014, 2013, 3012, 1011], vec![101, 100, 100, 101]));
            Ok(())
        });
    }

    #[device]
    static CORNERS: [Vector<i32>; 3] = [Vector::new(1, 2), Vector::new(3, 4), Vector::new(5, 6)];
    #[device]
    static ROWS: [Option<&[u8]>; 4] = [Some(&[1]), None, Some(&[2, 3, 4]), Some(&[])];
    const SEVEN: i32 = 7;

    #[device]
    fn seven() -> &'static i32 {
        &SEVEN
    }

    cases!(statics: i32, small(), |a, b| {
        CORNERS[a as usize].dot(CORNERS[1]); ROWS[a as usize].map(|row| row[b as usize]);
        { let mut sum = 0; for corner in &CORNERS[a as usize..] { sum += corner.y; } sum };
        *match a { 0 => seven(), 1 => &CORNERS[2].x, 2 => &b, _ => &-1 };
    });

    #[test]
    fn every_way_to_launch_takes_an_unnamed_kernel() {
        on_every_device(|queue| {
            let (line, grid, cube) =
                (Buffer::<i32>::new(6), Buffer::<i32, 2>::new([2, 3]), Buffer::<i32, 3>::new([1, 2, 3]));
            let (out, by, shift) = (line.write_only().no_init(), specialize(3), Vector::new(1, 0));
            queue.parallel_for(
                6,
                lambda!(|it: Item| out[it.index()] = twice(|x| x * by, it.index() as i32) + shift.x),
            )?;

            let (from, to) = (line.read_only(), grid.read_write());
            queue.command_group().parallel_for([2, 3], lambda!(|it: Item<2>| to[it.id()] += from[it.index()]))?;

            let (from, to, tile) = (grid.read_only(), cube.write_only(), Local::<i32>::new(3));
            let mirror = lambda!(|it: NdItem<3>| {
                let [_, row, column] = it.id();
                tile[column] = from[[row, column]];
                it.barrier();
                to[it.id()] = tile[2 - column];
            });
            queue.parallel_for(NdRange::new([1, 2, 3], [1, 1, 3]), mirror)?;
            assert_eq!(cube.to_vec()?, [19, 10, 1, 46, 37, 28]);

            let (values, sum) = (cube.read_only(), line.slice(..1)?.write_only().no_init().reducer::<Sum>());
            let parities = line.slice(1..3)?.read_write().atomic();
            let gather = lambda!(|it: Item<3>| {
                sum.combine(values[it.id()]);
                parities[values[it.id()] as usize % 2].fetch_add(100);
            });
            queue.parallel_for([1, 2, 3], gather)?;

            let (all, last) = (line.read_write(), 5);
            queue.single_task(lambda!(|| all[last] = -all[last]))?;
            assert_eq!(line.to_vec()?, [141, 310, 319, 28, 37, -46]);

            let error = queue.single_task(lambda!(|| assert!(all[0] == 0, "not {last}")))?.wait().unwrap_err();
            assert!(error.to_string().contains("`lambda` panicked with \"not 5\" at language-tests/tests"), "{error}");
            Ok(())
        });
    }

    fn fill_with<T: Scalar>(queue: &Queue, value: T) -> falx::Result<Vec<T>> {
        let buffer = Buffer::new(2);
        let out = buffer.write_only();
        queue.parallel_for(2, lambda!(|it: Item| out[it.index()] = value + T::ONE))?;
        buffer.into_vec()
    }

    #[test]
    fn an_unnamed_kernel_may_be_generic() {
        on_every_device(|queue| {
            assert_eq!((fill_with(queue, 1u8)?, fill_with(queue, 0.5)?), (vec![2; 2], vec![1.5; 2]));
            Ok(())
        });
    }
}
