//! Copies and fills touch exactly their boxes.

use falx_hal::{Allocate, Error, Fill, Location, Side};
use falx_reference_rig::Rig;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug)]
struct Layout {
    offset: usize,
    pitch: [usize; 2],
    extent: [usize; 3],
}

impl Layout {
    /// A box with the given gaps before it, between its rows and between its planes.
    fn new(extent: [usize; 3], [offset, row_gap, plane_gap]: [usize; 3]) -> Self {
        let row = extent[0] + row_gap;
        let plane =
            if plane_gap % 2 == 0 { row * (extent[1] + plane_gap / 2) } else { row * extent[1] - row_gap + plane_gap };
        Self { offset, pitch: [row, plane], extent }
    }

    fn positions(self) -> impl Iterator<Item = usize> {
        let [width, rows, planes] = self.extent;
        (0..width * rows * planes)
            .map(move |n| self.offset + n % width + n / width % rows * self.pitch[0] + n / width / rows * self.pitch[1])
    }

    fn end(self) -> usize {
        self.positions().last().unwrap() + 1
    }

    fn side(self, location: Location) -> Side {
        Side::new(location, self.offset, self.pitch)
    }
}

fn noise(bytes: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

fn check_fill(layout: Layout, pattern: &[u8]) {
    let before = noise(layout.end(), 1);
    let mut expected = before.clone();
    layout.positions().zip(pattern.iter().cycle()).for_each(|(at, &byte)| expected[at] = byte);
    for rig in Rig::all() {
        let memory = rig.upload(&before);
        let fill = Fill::new(memory, layout.offset, layout.pitch, layout.extent, pattern);
        // SAFETY: the memory ends where the box does.
        unsafe { rig.device.fill(&rig.submission(), &fill) }.unwrap();
        assert!(rig.download::<u8>(memory, before.len()) == expected, "{}: {layout:?}", rig.name());
    }
}

fn gaps() -> impl Strategy<Value = [usize; 3]> {
    (0..40usize, 0..4usize, 0..5usize).prop_map(Into::into)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_copy_moves_its_box_in_every_direction(extent in [1..9usize, 1..5, 1..5], from in gaps(), to in gaps()) {
        let (from, to) = (Layout::new(extent, from), Layout::new(extent, to));
        let (mut source, before) = (noise(from.end(), 2), noise(to.end(), 3));
        let mut expected = before.clone();
        from.positions().zip(to.positions()).for_each(|(from, to)| expected[to] = source[from]);

        for rig in Rig::all() {
            let on_device = Location::Device(rig.upload(&source));
            for origin in [on_device, Location::Host(source.as_mut_ptr())] {
                let target = rig.upload(&before);
                // SAFETY: each memory ends where its box does.
                unsafe { rig.copy(from.side(origin), to.side(Location::Device(target)), extent) };
                prop_assert_eq!(&rig.download::<u8>(target, before.len()), &expected, "{}", rig.name());
            }

            let mut host = before.clone();
            // SAFETY: as above.
            unsafe { rig.copy(from.side(on_device), to.side(Location::Host(host.as_mut_ptr())), extent) };
            prop_assert_eq!(&host, &expected, "{}", rig.name());

            let both = rig.upload(&[&source[..], &before].concat());
            let later = Layout { offset: to.offset + source.len(), ..to };
            // SAFETY: the target starts after the source ends.
            unsafe { rig.copy(from.side(Location::Device(both)), later.side(Location::Device(both)), extent) };
            prop_assert_eq!(rig.download::<u8>(both, later.end()), [&source[..], &expected].concat());
        }
    }

    #[test]
    fn a_fill_repeats_any_pattern_over_its_box(
        size in prop::sample::select(&[1, 2, 3, 4, 8, 12, 16, 128, 129, 256][..]),
        is_uniform: bool,
        [count, rows, planes] in [1..6usize, 1..4, 1..4],
        gaps in gaps(),
    ) {
        let pattern = if is_uniform { vec![9; size] } else { noise(size, 4) };
        check_fill(Layout::new([size * count, rows, planes], gaps), &pattern);
    }
}

#[test]
fn fills_larger_than_any_staging_are_whole() {
    check_fill(Layout::new([3 * 100_003, 1, 1], [5, 0, 0]), &[1, 2, 3]);
    check_fill(Layout::new([3 << 20, 3, 1], [1, 1, 0]), &[1, 2, 3]);
}

#[test]
fn a_column_is_copied_to_another_of_the_same_memory() {
    for rig in Rig::all() {
        let memory = rig.upload(&[1u8, 2, 3, 4, 5, 6]);
        let column = |offset| Side::new(Location::Device(memory), offset, [2, 0]);
        // SAFETY: the columns are disjoint and in bounds.
        unsafe { rig.copy(column(1), column(0), [1, 3, 1]) };
        assert_eq!(rig.download::<u8>(memory, 6), [2, 2, 4, 4, 6, 6], "{}", rig.name());
    }
}

#[test]
fn the_reference_device_runs_out_of_its_chosen_memory_and_gets_it_back() {
    let rig = Rig::reference(|options| options.limits.memory_bytes = 100);
    // SAFETY: the memory is unused, and released once.
    unsafe {
        let first = rig.device.allocate(&Allocate::new(60)).unwrap();
        assert!(matches!(rig.device.allocate(&Allocate::new(60)), Err(Error::OutOfMemory(_))));
        rig.device.release_memory(first);
    }
    rig.allocate(100);
}
