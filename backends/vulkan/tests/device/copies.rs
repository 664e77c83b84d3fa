//! Copies and fills that are too large, or have too many rows, for the conformance suite's small boxes to reach.

use falx_hal::{Allocate, BoxCopy, CreateStream, Device, Fill, HostRange, Location, Memory, Side, Stream, Submission};

/// A stream and two memories.
struct Rig<'a> {
    device: &'a dyn Device,
    stream: Stream,
    memories: [Memory; 2],
}

impl<'a> Rig<'a> {
    fn new(device: &'a dyn Device, bytes: usize) -> Self {
        // SAFETY: the size is not zero.
        unsafe {
            let memories = [(); 2].map(|()| device.allocate(&Allocate::new(bytes)).unwrap());
            Self { device, stream: device.create_stream(&CreateStream::default()).unwrap(), memories }
        }
    }

    /// # Safety
    ///
    /// The boxes lie within their memories, which are left alone until the next wait.
    unsafe fn copy(&self, [from, to]: [(Location, Shape); 2], extent: [usize; 3]) {
        let [from, to] = [from, to].map(|(location, shape)| Side::new(location, shape.offset, shape.pitch));
        // SAFETY: the caller's promise.
        unsafe { self.device.copy(&Submission::new(self.stream, 1), &BoxCopy::new(from, to, extent)) }.unwrap();
    }

    fn finish(&self) {
        // SAFETY: the stream is the device's.
        assert!(unsafe {
            self.device.finish(self.stream).is_ok() && self.device.take_failures(self.stream).is_empty()
        });
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        self.finish();
        // SAFETY: the work has ended.
        unsafe {
            self.device.release_stream(self.stream);
            self.memories.into_iter().for_each(|memory| self.device.release_memory(memory));
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Shape {
    offset: usize,
    pitch: [usize; 2],
}

impl Shape {
    /// A box with `gap` bytes before it, and after each row and plane.
    fn new([row, rows, _]: [usize; 3], gap: usize) -> Self {
        Self { offset: gap, pitch: [row + gap, (row + gap) * rows + gap] }
    }

    fn rows(self, [row, rows, planes]: [usize; 3]) -> impl Iterator<Item = std::ops::Range<usize>> {
        (0..rows * planes)
            .map(move |k| self.offset + k % rows * self.pitch[0] + k / rows * self.pitch[1])
            .map(move |at| at..at + row)
    }
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut block = vec![0; 4099];
    fastrand::Rng::with_seed(1).fill(&mut block);
    block.repeat(bytes.div_ceil(block.len()))[..bytes].to_vec()
}

#[test]
fn a_box_of_any_size_and_alignment_goes_up_across_and_down_pinned_or_not() {
    let small = [([3, 50, 3], 1), ([12, 40, 2], 4), ([32, 90, 5], 16)];
    let large = [([9_000_001, 1, 1], 0), ([1024, 700, 4], 16), ([1_300_001, 3, 1], 5)];
    for (device, (extent, gap)) in
        crate::devices().iter().flat_map(|it| small.into_iter().chain(large).map(move |case| (it, case)))
    {
        let shapes = [1, 2, 0, 3].map(|times| Shape::new(extent, times * gap));
        let bytes = shapes[3].rows(extent).last().unwrap().end;
        let (rig, mut source, mut expected) = (Rig::new(&**device, bytes), noise(bytes), vec![0; bytes]);
        shapes[0]
            .rows(extent)
            .zip(shapes[3].rows(extent))
            .for_each(|(from, to)| expected[to].copy_from_slice(&source[from]));
        for is_pinned in [false, true] {
            let mut found = vec![0; bytes];
            let [start, end] = [source.as_mut_ptr(), found.as_mut_ptr()];
            let stops = [
                Location::Host(start),
                Location::Device(rig.memories[0]),
                Location::Device(rig.memories[1]),
                Location::Host(end),
            ];
            let pins = [start, end].map(|it| HostRange::new(it, bytes));
            let pins = if is_pinned { &pins[..] } else { &[] };
            // SAFETY: no shape is larger than the last, and the vectors outlive the wait and the pins.
            unsafe {
                pins.iter().for_each(|range| device.pin(range).unwrap());
                for memory in rig.memories {
                    device
                        .fill(&Submission::new(rig.stream, 1), &Fill::new(memory, 0, [0; 2], [bytes & !3, 1, 1], &[9]))
                        .unwrap();
                }
                (0..3).for_each(|k| rig.copy([k, k + 1].map(|k| (stops[k], shapes[k])), extent));
                rig.finish();
                pins.iter().for_each(|range| device.unpin(range));
            }
            assert!(found == expected, "{extent:?} with gaps of {gap}, pinned: {is_pinned}");
        }
    }
}

#[test]
fn a_fill_of_any_size_keeps_its_pattern_in_step() {
    // The first needs two launches, of which the second starts in the middle of the pattern.
    let cases = [
        (7, [1_250_000, 1, 1], 1),
        (12, [9_000, 2, 1], 4),
        (8, [2, 30, 3], 16),
        (5000, [20, 1, 1], 0),
        (2, [70_002, 1, 1], 3),
    ];
    for (device, (size, [patterns, rows, planes], gap)) in
        crate::devices().iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let (extent, pattern) = ([size * patterns, rows, planes], noise(size));
        let shape = Shape::new(extent, gap);
        let bytes = shape.rows(extent).last().unwrap().end + 16;
        let (rig, mut found, mut expected) = (Rig::new(&**device, bytes), vec![0; bytes], vec![0; bytes]);
        shape.rows(extent).for_each(|row| expected[row].copy_from_slice(&pattern.repeat(patterns)));
        let [host, memory] =
            [Location::Host(found.as_mut_ptr()), Location::Device(rig.memories[0])].map(|it| (it, Shape::default()));
        // SAFETY: the box lies within the memory, and the vector outlives the wait.
        unsafe {
            rig.copy([host, memory], [bytes, 1, 1]);
            let fill = Fill::new(rig.memories[0], shape.offset, shape.pitch, extent, &pattern);
            device.fill(&Submission::new(rig.stream, 1), &fill).unwrap();
            rig.copy([memory, host], [bytes, 1, 1]);
        }
        rig.finish();
        assert!(found == expected, "a pattern of {size} bytes over {extent:?}");
    }
}
