//! How a product with few rows is shared among work-items.

use falx::device;

use crate::problem::Sizes;
use crate::split::{GRAIN, MOST_PARTS, Split};
use crate::target::Target;

pub(crate) const MOST_ROWS: usize = 8;
pub(super) const MOST_COLUMNS: usize = 8;
/// The most elements of each factor that a lane loads at once.
pub(super) const MOST_LOADED: usize = 64;
/// The widest load of a GPU.
const LOAD_BYTES: usize = 16;
/// A product is short if each compute unit reads less than this.
const SHORT_BYTES: usize = 128 << 10;
/// A launch to add up the parts of a split takes about as long as this many rounds of loads.
const ROUNDS_OF_A_LAUNCH: usize = 4;

/// The shape of the work of a group. All but `loads` are powers of two.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Teams {
    /// The rows of the product, rounded up.
    pub rows: usize,
    /// The columns of a team.
    pub columns: usize,
    /// The neighbouring steps that a lane takes together.
    pub run: usize,
    /// The runs that a lane loads in each round.
    pub loads: usize,
    /// The work-items of a team.
    pub lanes: usize,
    /// The teams of a work-group.
    pub teams: usize,
}

impl Teams {
    /// The shape of the local memory. A spare lane puts neighbouring elements in different banks.
    pub(super) fn shared(self) -> [usize; 2] {
        [self.rows * self.teams * self.columns, self.lanes + 1]
    }

    /// Gives each lane a few wide loads, and the device enough lanes. Returns `None` if no group fits the device.
    pub fn choose(target: Target, sizes: Sizes) -> Option<(Self, Split)> {
        let sizes @ Sizes { batch, n, k, sum_bytes, .. } = sizes.with_fewest_rows();
        let mut shape =
            if sizes.are_transposed[1] { Self::along_steps(target, sizes) } else { Self::along_columns(target, sizes) };
        shape.teams = shape.teams.min(n.div_ceil(shape.columns).next_power_of_two());
        while shape.teams * shape.lanes > target.group_size
            || shape.shared().iter().product::<usize>() * sum_bytes > target.local_bytes
        {
            match shape {
                Self { teams: 1, lanes: 1, .. } => return None,
                Self { teams, lanes, .. } if teams > lanes => shape.teams /= 2,
                _ => shape.lanes /= 2,
            }
        }
        // Runs that fill no round are loaded one at a time, so as few as possible are left over.
        let runs = (k / shape.run / shape.lanes).max(1);
        shape.loads = (1..=shape.loads).min_by_key(|loads| runs / loads + runs % loads)?;

        let (groups, rounds) = (batch.saturating_mul(n.div_ceil(shape.teams * shape.columns)), runs / shape.loads);
        let parts = (4 * target.compute_units / groups).min(rounds).min(MOST_PARTS);
        if parts <= 1 || rounds <= ROUNDS_OF_A_LAUNCH {
            return Some((shape, Split::new(k, 1)));
        }
        let steps = rounds.div_ceil(parts) * shape.loads * shape.lanes * shape.run;
        Some((shape, Split::with_grains(k, steps.div_ceil(GRAIN))))
    }

    /// For a second factor whose columns are contiguous. A load takes several steps of one column.
    fn along_steps(target: Target, Sizes { batch, m, n, k, element_bytes, .. }: Sizes) -> Self {
        let (rows, run) = (m.next_power_of_two(), LOAD_BYTES / element_bytes);
        // The columns of a team share the loads of the first factor.
        let columns = if rows > 2 && element_bytes > 2 { 4 } else { 2 };
        let loads = (MOST_LOADED / run.max(4) / rows.max(columns)).min(4);
        // With several rows, adding up the lanes' sums is costly. So teams are large only if they are few.
        let are_few = batch.saturating_mul(n) < 32 * columns * target.compute_units;
        let lanes = (k / run).div_ceil(loads).next_power_of_two().min(if rows == 1 || are_few { 128 } else { 32 });
        Self { rows, columns, run, loads, lanes, teams: 128 / lanes }
    }

    /// For a second factor whose rows are contiguous. A load takes one step of several columns.
    fn along_columns(target: Target, Sizes { batch, m, n, k, element_bytes, .. }: Sizes) -> Self {
        let rows = m.next_power_of_two();
        let widest = (LOAD_BYTES / element_bytes).min(32 / rows);
        // Rows that are not aligned are loaded an element at a time, and more teams make up for that.
        let columns = if n.is_multiple_of(widest) { widest } else { widest.min(2) };
        // A group reads a whole cache line of each row. In a short product it reads a quarter, to save a split.
        let line = 128 / (columns * element_bytes);
        let is_short = batch.saturating_mul(n).saturating_mul(k) < SHORT_BYTES / element_bytes * target.compute_units;
        let is_narrow = rows <= 2 && is_short && batch.saturating_mul(n) < 2 * line * columns * target.compute_units;
        let (teams, items) = if is_narrow { (line / 4, 512) } else { (line, 256) };
        let lanes = (items / teams).min(k.div_ceil(4).next_power_of_two());
        Self { rows, columns, run: 1, loads: if rows <= 2 { 8 } else { 4 }, lanes, teams: teams.max(128 / lanes) }
    }
}
