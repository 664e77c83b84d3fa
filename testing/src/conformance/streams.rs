//! Checks of order, events and threads.

use std::time::{Duration, Instant};

use falx_hal::{Capabilities, Event, Fill, Location, Memory, Stream};

use super::rig::{Checked, Rig, ensure, ensure_equal, noise, plain};

/// Enough for a copy to be still running when the next call comes.
const BYTES: usize = 1 << 18;
const PATIENCE: Duration = Duration::from_secs(20);

fn fill_with_event(rig: &Rig, stream: Stream, memory: Memory, byte: u8) -> Checked<Event> {
    let event = rig.fill((stream, true), &Fill::new(memory, 0, [0; 2], [BYTES, 1, 1], &[byte]))?;
    Ok(event.ok_or("a fill gave no event")?)
}

/// Copies some bytes through a chain of memories on a stream, and returns the last memory.
fn relay(rig: &Rig, stream: Stream, bytes: &[u8]) -> Checked<Memory> {
    let (mut from, memories) = (rig.host(bytes).location(), [rig.allocate(BYTES)?, rig.allocate(BYTES)?]);
    for memory in memories.repeat(8) {
        rig.fill((stream, false), &Fill::new(memory, 0, [0; 2], [BYTES, 1, 1], &[0]))?;
        rig.copy(stream, &plain(from, Location::Device(memory), BYTES))?;
        from = Location::Device(memory);
    }
    Ok(memories[1])
}

pub(super) fn order(rig: &Rig) -> Checked {
    let last = relay(rig, rig.stream, &noise(BYTES, 1))?;
    ensure_equal(&noise(BYTES, 1), &rig.download(last, BYTES)?, "a chain of fills and copies")
}

/// A backend may stage copies, in ways that depend on their size.
pub(super) fn through_the_host(rig: &Rig) -> Checked {
    let (other, most) = (rig.new_stream(false)?, rig.device.info().limits.max_allocation_bytes / 8);
    for (bytes, later) in [(1000, rig.stream), (1000, other), (most.min(17 << 20) as usize, other)] {
        let data = &noise(4099, bytes as u64).repeat(bytes.div_ceil(4099))[..bytes];
        let (first, second) = (rig.allocate(bytes)?, rig.allocate(bytes)?);
        let between = rig.host(&vec![0; bytes]).location();
        rig.copy(rig.stream, &plain(rig.host(data).location(), Location::Device(first), bytes))?;
        rig.copy(rig.stream, &plain(Location::Device(first), between, bytes))?;
        if later != rig.stream {
            let event = rig.marker(rig.stream)?;
            // SAFETY: the event is of another stream of this device, which is flushed first.
            unsafe { rig.device.flush(rig.stream).and_then(|()| rig.device.order_after(later, event)) }?;
        }
        rig.copy(later, &plain(between, Location::Device(second), bytes))?;
        rig.finish(later)?;
        ensure_equal(data, &rig.download(second, bytes)?, "bytes that went to the host and back")?;
    }
    Ok(())
}

pub(super) fn events(rig: &Rig) -> Checked {
    let (memory, host) = (rig.allocate(BYTES)?, rig.host(&vec![0; BYTES]));
    let earlier = fill_with_event(rig, rig.stream, memory, 7)?;
    rig.copy(rig.stream, &plain(Location::Device(memory), host.location(), BYTES))?;
    let marker = rig.marker(rig.stream)?;
    // SAFETY: the stream and the events are this device's, and an event may be released before it has ended.
    let have_ended = unsafe {
        rig.device.release_event(rig.device.marker(rig.stream)?);
        rig.device.wait(marker)?;
        rig.device.wait(marker)?;
        rig.device.has_ended(marker)? && rig.device.has_ended(earlier)?
    };
    ensure(have_ended, "after a wait, its event or an earlier one has not ended")?;
    ensure_equal(&vec![7; BYTES], &rig.read(host), "the host's memory after a wait")
}

pub(super) fn order_after(rig: &Rig) -> Checked {
    let other = rig.new_stream(false)?;
    for salt in 0..4 {
        let (last, event) = (relay(rig, other, &noise(BYTES, salt))?, rig.marker(other)?);
        // SAFETY: the event is of another stream of this device, which is flushed first.
        unsafe { rig.device.flush(other).and_then(|()| rig.device.order_after(rig.stream, event)) }?;
        ensure_equal(&noise(BYTES, salt), &rig.download(last, BYTES)?, "what the other stream wrote")?;
    }
    rig.finish(other)
}

pub(super) fn flush(rig: &Rig) -> Checked {
    let (event, start) = (fill_with_event(rig, rig.stream, rig.allocate(BYTES)?, 1)?, Instant::now());
    // SAFETY: the stream is this device's.
    unsafe { rig.device.flush(rig.stream) }?;
    // SAFETY: the event is this device's.
    while !unsafe { rig.device.has_ended(event) }? {
        ensure(start.elapsed() < PATIENCE, "a flushed fill has not ended after 20 seconds")?;
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

pub(super) fn timestamps(rig: &Rig) -> Checked {
    if !rig.has(Capabilities::TIMESTAMPS) {
        return Ok(());
    }
    let (stream, memory) = (rig.new_stream(true)?, rig.allocate(BYTES)?);
    let events = [fill_with_event(rig, stream, memory, 1)?, fill_with_event(rig, stream, memory, 2)?];
    rig.finish(stream)?;
    // SAFETY: the events have ended, on a stream with timestamps.
    let [first, second] = events.map(|event| unsafe { rig.device.timestamps(event) });
    let (first, second) = (first?, second?);
    let rises = [first, second].iter().all(|it| [it.queued, it.submitted, it.started, it.ended].is_sorted());
    ensure(rises && first.ended <= second.ended && first.queued < second.ended, &format!("{first:?}, then {second:?}"))
}

pub(super) fn threads(rig: &Rig) -> Checked {
    let device = &rig.device;
    std::thread::scope(|scope| {
        let work = move || Rig::new(device).and_then(|rig| order(&rig).and_then(|()| super::kernels::ids(&rig)));
        let threads = [(); 3].map(|()| scope.spawn(work));
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
    })
}
