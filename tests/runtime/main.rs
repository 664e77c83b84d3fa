//! The runtime's rules, on every device.

#[path = "../devices/mod.rs"]
mod devices;

use falx::prelude::*;

#[test]
fn copies_fills_and_host_tasks_are_ordered() {
    devices::on_every_device(|queue| {
        let (a, b) = (Buffer::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?, Buffer::<i32, 2>::new([3, 3]));
        let total = Buffer::<i32>::new(1);
        let mut guard = a.host_write()?;
        let copied = queue.copy(a.slice((.., 1..))?, b.slice([1..3, 0..2])?)?;
        queue.fill(b.slice((..1, ..))?, 7)?;
        queue.host_task((b.read_only(), total.write_only(), 100), |(b, total, k)| {
            total[0] = k + b.iter().sum::<i32>()
        })?;
        assert_eq!(copied.wait().unwrap_err().kind(), falx::ErrorKind::Deadlock);
        guard[[0, 1]] = 20;
        drop(guard);
        assert_eq!(b.to_vec()?, [7, 7, 7, 20, 3, 0, 5, 6, 0]);
        assert_eq!(total.into_vec()?, [155]);
        for k in 0..2000 {
            queue.fill(&a, k)?;
        }
        assert_eq!(a.to_vec()?, [1999; 6]);
        queue.wait()
    });
}
