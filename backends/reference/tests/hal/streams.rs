//! Streams, events and timestamps.

use falx_hal::{BoxCopy, Fill, Location};
use falx_reference_rig::{Rig, whole};

#[test]
fn an_event_orders_one_stream_after_another() {
    const BYTES: usize = 1 << 20;
    for first in Rig::all() {
        let (second, device) = (Rig::on(first.device.clone()), &first.device);
        let (from, to) = (first.allocate(BYTES), first.allocate(BYTES));
        // SAFETY: the event orders the copy after the fills, and everything is in bounds.
        unsafe {
            for value in 1..=20 {
                device.fill(&first.submission(), &Fill::new(from, 0, [0; 2], [BYTES, 1, 1], &[value])).unwrap();
            }
            let filled = device.marker(first.stream).unwrap();
            device.flush(first.stream).unwrap();
            device.order_after(second.stream, filled).unwrap();
            device.release_event(filled);
            let copy = BoxCopy::new(whole(Location::Device(from)), whole(Location::Device(to)), [BYTES, 1, 1]);
            assert_eq!(device.copy(&second.submission(), &copy), Ok(None));
        }
        assert!(second.download::<u8>(to, BYTES) == [20; BYTES], "{}", first.name());
    }
}

#[test]
fn flushed_work_ends_by_itself_and_is_timed() {
    for rig in Rig::all() {
        let (memory, device) = (rig.allocate(3 << 20), &rig.device);
        let mut submission = rig.submission();
        submission.event = true;
        // SAFETY: the fill is in bounds, and the event is released once.
        unsafe {
            let fill = Fill::new(memory, 0, [0; 2], [3 << 20, 1, 1], &[1, 2, 3]);
            let event = device.fill(&submission, &fill).unwrap().unwrap();
            device.flush(rig.stream).unwrap();
            while !device.has_ended(event).unwrap() {
                std::thread::yield_now();
            }
            device.wait(event).unwrap();
            let times = device.timestamps(event).unwrap();
            assert!(times.queued <= times.started && times.started < times.ended, "{}: {times:?}", rig.name());
            device.release_event(event);
        }
    }
}
