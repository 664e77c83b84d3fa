//! Reducers as the arguments of commands.

use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::kernels::*;

#[test]
fn a_reduction_gives_the_serial_result_for_any_range_and_group_size() {
    on_every_device(|queue| {
        for count in [1, 3, 1001] {
            let (data, sums) = ((1..=count).collect::<Buffer<i32>>(), Buffer::<i32>::new(3));
            queue.parallel_for(data.len(), total(&data, sums.slice(..1)?))?;
            queue.parallel_for(NdRange::covering(data.len(), 1), total_by_groups(&data, sums.slice(1..2)?))?;
            queue.parallel_for(NdRange::covering(data.len(), 24), total_by_groups(&data, sums.slice(2..)?))?;
            assert_eq!(sums.to_vec()?, [count * (count + 1) / 2; 3]);
        }
        Ok(())
    });
}

#[test]
fn min_and_max_start_from_their_identities_and_not_from_zero() {
    on_every_device(|queue| {
        for values in [100..1124, -1124..-100] {
            let (data, found) = (Buffer::from_vec([32, 32], values.clone().collect())?, Buffer::<i32>::new(2));
            let [least, most] = [found.slice(..1)?, found.slice(1..)?].map(|one| one.write_only().no_init());
            queue.parallel_for([32, 32], extremes(&data, least, most))?;
            assert_eq!(found.to_vec()?, [values.start, values.end - 1]);
        }
        Ok(())
    });
}
