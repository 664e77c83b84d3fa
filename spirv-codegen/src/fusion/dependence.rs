//! Whether two accesses to one buffer can bring different work-items to the same byte.

use std::ops::Range;

use crate::analysis::Affine;

/// The reasoning below ignores wrapping, so it is applied only to offsets smaller than this.
const REACH: i128 = 1 << 62;

/// The bytes that one access reaches over a whole launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Where each work-item's access starts, if that is known.
    pub affine: Option<Affine>,
    /// How many bytes each work-item moves.
    pub bytes: u64,
    /// The extents of the launch, the fastest first. None is zero.
    pub range: [u64; 3],
}

fn signed(offset: u64) -> i128 {
    offset.cast_signed().into()
}

impl Footprint {
    /// The range from its lowest byte to its highest.
    fn hull(&self) -> Option<Range<i128>> {
        let Affine { start, steps } = self.affine?;
        let mut hull = signed(start)..signed(start) + i128::from(self.bytes);
        for (step, extent) in steps.into_iter().zip(self.range) {
            let travel = Some(signed(step) * i128::from(extent - 1)).filter(|travel| travel.abs() < REACH)?;
            hull = hull.start + travel.min(0)..hull.end + travel.max(0);
        }
        (-REACH < hull.start && hull.end < REACH).then_some(hull)
    }
}

/// Returns `true` only if no byte is reached through `a` by one work-item and through `b` by another.
pub fn are_independent(a: &Footprint, b: &Footprint) -> bool {
    let range: [u64; 3] = std::array::from_fn(|axis| a.range[axis].max(b.range[axis]));
    if range == [1; 3] {
        return true;
    }
    let (Some(first), Some(second), Some(mine), Some(theirs)) = (a.hull(), b.hull(), a.affine, b.affine) else {
        return false;
    };
    if first.end <= second.start || second.end <= first.start {
        return true;
    }
    // Each work-item has a window that holds both accesses. The windows must not meet.
    let ends = [signed(mine.start) + i128::from(a.bytes), signed(theirs.start) + i128::from(b.bytes)];
    let mut width = ends[0].max(ends[1]) - signed(mine.start).min(signed(theirs.start));
    let mut axes = [0, 1, 2];
    axes.sort_by_key(|&axis| signed(mine.steps[axis]).abs());
    axes.into_iter().filter(|&axis| range[axis] > 1).all(|axis| {
        let step = signed(mine.steps[axis]).abs();
        let is_clear = mine.steps[axis] == theirs.steps[axis] && step >= width;
        width = width.saturating_add(step * i128::from(range[axis] - 1));
        is_clear
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reached(footprint: &Footprint) -> Vec<([u64; 3], u64)> {
        let (Affine { start, steps }, [x, y, z]) = (footprint.affine.unwrap(), footprint.range);
        let ids = (0..x * y * z).map(|k| [k % x, k / x % y, k / x / y]);
        let first = |id: [u64; 3]| (0..3).fold(start, |at, axis| at.wrapping_add(steps[axis].wrapping_mul(id[axis])));
        ids.flat_map(|id| (0..footprint.bytes).map(move |byte| (id, first(id).wrapping_add(byte)))).collect()
    }

    #[test]
    fn accesses_that_are_said_to_be_independent_are_so_when_every_work_item_is_tried() {
        let (mut rng, mut apart_though_near) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..30_000 {
            let step = |rng: &mut fastrand::Rng| match rng.u8(..12) {
                0 => 1 << 63,
                1 => (1 << 62) + 4,
                _ => rng.choice([-24i64, -4, 0, 2, 4, 4, 8, 12, 16, 24, 48, 96]).unwrap() as u64,
            };
            let shared = [(); 3].map(|()| step(&mut rng));
            let [a, b] = [(); 2].map(|()| {
                let steps = shared.map(|it| if rng.u8(..8) == 0 { step(&mut rng) } else { it });
                let affine = Some(Affine { start: (2 * rng.i64(-2..4)) as u64, steps });
                Footprint { affine, bytes: 1 << rng.u8(..3), range: [rng.u64(1..4), rng.u64(1..3), rng.u64(1..3)] }
            });
            let theirs = reached(&b);
            let meetings = reached(&a).into_iter().flat_map(|(id, byte)| {
                theirs.iter().filter(move |other| other.1 == byte).map(move |other| other.0 == id)
            });
            let meetings: Vec<bool> = meetings.collect();
            if are_independent(&a, &b) {
                assert!(!meetings.contains(&false), "{a:?} {b:?}");
                apart_though_near += usize::from(meetings.len() > 4);
            }
        }
        assert!(apart_though_near > 100, "{apart_though_near}");
    }
}
