//! Copies and fills as host tasks, for data that is too large for the device and so belongs on the host anyway.

use falx_scheduler::Region;

use super::plan::CopyShape;
use crate::device::HostAddress;
use crate::state::host_pool::TaskBody;

/// Copies the task's first operand to its second.
pub(super) fn copy((extent, pitches): CopyShape) -> TaskBody {
    let rows = move |[row, plane]: [usize; 2]| {
        (0..extent[2]).flat_map(move |z| (0..extent[1]).map(move |y| z * plane + y * row))
    };
    Box::new(move |operands: &[HostAddress]| {
        for (from, to) in rows(pitches[0]).zip(rows(pitches[1])).filter(|_| extent[0] > 0) {
            // SAFETY: the rows lie in the two operands, which are the task's own and do not overlap.
            unsafe { operands[1].offset(to).0.copy_from_nonoverlapping(operands[0].offset(from).0, extent[0]) };
        }
        Ok(())
    })
}

/// Repeats a pattern over the task's operand, which has this region.
pub(super) fn fill(region: Region, pattern: Vec<u8>) -> TaskBody {
    Box::new(move |operands: &[HostAddress]| {
        for row in region.rows().filter(|row| !row.is_empty()) {
            let (start, mut done) = (operands[0].offset(row.start - region.offset()).0, pattern.len());
            // SAFETY: the row lies in the operand, which is the task's own, and holds a whole number of patterns.
            unsafe {
                start.copy_from_nonoverlapping(pattern.as_ptr(), done);
                while done < row.len() {
                    let more: usize = done.min(row.len() - done);
                    start.add(done).copy_from_nonoverlapping(start, more);
                    done += more;
                }
            }
        }
        Ok(())
    })
}
