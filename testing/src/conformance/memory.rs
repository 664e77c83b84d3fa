//! Checks of allocations, copies, fills and host memory.

use falx_hal::{BoxCopy, Capabilities, Discard, Fill, HostRange, Location, Side};

use super::rig::{Checked, Owned, Rig, ensure_equal, noise, plain};

const BYTES: usize = 8192;

/// A box of bytes within a memory of at most [`BYTES`].
#[derive(Clone, Copy, Debug)]
struct Place {
    offset: usize,
    pitch: [usize; 2],
}

impl Place {
    /// Random gaps, so planes need not be a whole number of rows apart. A pitch that must be ignored is zero.
    fn random(rng: &mut fastrand::Rng, [row, rows, planes]: [usize; 3]) -> Self {
        let mut gap = || if rng.bool() { 0 } else { rng.usize(1..20) };
        let row_pitch = row + gap();
        let pitch = [if rows > 1 { row_pitch } else { 0 }, if planes > 1 { row_pitch * rows + gap() } else { 0 }];
        Self { offset: gap(), pitch }
    }

    fn indices(self, [row, rows, planes]: [usize; 3]) -> impl Iterator<Item = usize> {
        let start = move |k: usize| self.offset + k % rows * self.pitch[0] + k / rows * self.pitch[1];
        (0..rows * planes).flat_map(move |k| start(k)..start(k) + row)
    }
}

pub(super) fn round_trip(rig: &Rig) -> Checked {
    let sizes = [1, 3, 16, 4097, 300_001];
    let memories = sizes.map(|bytes| rig.upload(&noise(bytes, bytes as u64)));
    sizes.into_iter().zip(memories).try_for_each(|(bytes, memory)| {
        ensure_equal(&noise(bytes, bytes as u64), &rig.download(memory?, bytes)?, format_args!("{bytes} bytes"))
    })
}

pub(super) fn strided_copies(rig: &Rig) -> Checked {
    let mut rng = fastrand::Rng::with_seed(1);
    for direction in ["host to device", "device to host", "device to device", "within one memory"].repeat(48) {
        let extent = [rng.usize(1..40), rng.usize(1..5), rng.usize(1..4)];
        let (from, mut to) = (Place::random(&mut rng, extent), Place::random(&mut rng, extent));
        // Half of the memories end where their box does.
        let is_tight = rng.bool() && direction != "within one memory";
        let bytes = |it: Place| it.indices(extent).last().filter(|_| is_tight).map_or(BYTES, |last| last + 1);
        let (source, mut expected) = (noise(bytes(from), 1), noise(bytes(to), 2));
        let (host_source, host_target) = (rig.host(&source), rig.host(&expected));
        let (device_source, mut device_target) = (rig.upload(&source)?, rig.upload(&expected)?);
        if direction == "within one memory" {
            (device_target, expected, to.offset) = (device_source, source.clone(), to.offset + BYTES / 2);
        }
        let (from_location, to_location) = match direction {
            "host to device" => (host_source.location(), Location::Device(device_target)),
            "device to host" => (Location::Device(device_source), host_target.location()),
            _ => (Location::Device(device_source), Location::Device(device_target)),
        };
        let sides = [(from_location, from), (to_location, to)].map(|(at, it)| Side::new(at, it.offset, it.pitch));
        rig.copy(rig.stream, &BoxCopy::new(sides[0], sides[1], extent))?;
        let on_device = rig.download(device_target, expected.len())?;
        let found = if direction == "device to host" { rig.read(host_target) } else { on_device };
        from.indices(extent).zip(to.indices(extent)).for_each(|(from, to)| expected[to] = source[from]);
        ensure_equal(&expected, &found, format_args!("{direction}, {extent:?} from {from:?} to {to:?}"))?;
    }
    Ok(())
}

pub(super) fn fills(rig: &Rig) -> Checked {
    let mut rng = fastrand::Rng::with_seed(2);
    for size in [1, 2, 3, 4, 8, 12, 16, 128, 129].repeat(6) {
        let extent = [size * rng.usize(1..5), rng.usize(1..4), rng.usize(1..4)];
        let (place, mut expected, mut pattern) = (Place::random(&mut rng, extent), noise(BYTES, 1), noise(size, 2));
        place.indices(extent).zip(pattern.iter().cycle()).for_each(|(index, &byte)| expected[index] = byte);
        let memory = rig.upload(&noise(BYTES, 1))?;
        rig.fill((rig.stream, false), &Fill::new(memory, place.offset, place.pitch, extent, &pattern))?;
        // The device must have copied the pattern during the call.
        pattern.fill(0);
        let what = format_args!("a pattern of {size} bytes over {extent:?} at {place:?}");
        ensure_equal(&expected, &rig.download(memory, BYTES)?, what)?;
    }
    Ok(())
}

pub(super) fn discard(rig: &Rig) -> Checked {
    let memory = rig.upload(&noise(BYTES, 1))?;
    // SAFETY: the box lies within the memory.
    unsafe { rig.device.discard(rig.stream, &Discard::new(memory, 5, [64, 512], [30, 4, 2])) }?;
    ensure_equal(&noise(BYTES, 1), &rig.download(memory, BYTES)?, "after a discard")
}

pub(super) fn import(rig: &Rig) -> Checked {
    if !rig.has(Capabilities::SHARED_HOST_MEMORY) {
        return Ok(());
    }
    let alignment = rig.device.info().limits.import_alignment;
    let mut expected = noise(BYTES + alignment, 1);
    let host = rig.host(&expected);
    let skipped = host.start().align_offset(alignment);
    // SAFETY: the range is aligned, and lies within memory that outlives the import.
    let memory = unsafe { rig.device.import(&HostRange::new(host.start().add(skipped), BYTES)) }?;
    rig.own(Owned::Memory(memory));

    rig.fill((rig.stream, false), &Fill::new(memory, 7, [0; 2], [100, 1, 1], &[0xab]))?;
    rig.finish(rig.stream)?;
    expected[skipped + 7..][..100].fill(0xab);
    ensure_equal(&expected, &rig.read(host), "the host's view of a fill")?;

    expected[skipped + 200] ^= 0xff;
    // SAFETY: the byte lies within the host's memory, and no work is unfinished.
    unsafe { host.start().add(skipped + 200).write(expected[skipped + 200]) };
    ensure_equal(&expected[skipped..][..BYTES], &rig.download(memory, BYTES)?, "the device's view of a store")
}

pub(super) fn pin(rig: &Rig) -> Checked {
    let (host, memory) = (rig.host(&noise(BYTES, 1)), rig.allocate(BYTES)?);
    let range = HostRange::new(host.start(), BYTES);
    // SAFETY: the rig unpins the memory before it frees it.
    unsafe { rig.device.pin(&range) }?;
    rig.own(Owned::Pin(range));
    rig.copy(rig.stream, &plain(host.location(), Location::Device(memory), BYTES))?;
    ensure_equal(&noise(BYTES, 1), &rig.download(memory, BYTES)?, "a copy from pinned memory")
}
