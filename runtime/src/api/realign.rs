//! Moves a user's vector to the start of a cache line, once kernels have worked on it in place for a while.
//!
//! glibc starts a large block 16 bytes into a line, so each row of a tile takes one more line than it needs. The data
//! cannot shift within the vector, which has no room and might be given a new address if it grew. So it moves to new
//! memory, and the vector keeps its addresses but gives up its pages, until `into_vec` moves the data back.

use std::alloc::Layout;
use std::time::{Duration, Instant};

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Access, BufferId, Mode, Region};

use super::Requirement;
use crate::device::{HostAddress, HostMemory, pages};
use crate::executor::Locked;
use crate::state::buffer::OWNED;

/// A smaller vector stays in the cache, where a split line costs little.
const LEAST_BYTES: usize = 64 << 10;

/// A vector moves only after it has been in use for about as long as moving it takes.
const BYTES_PER_NANOSECOND: u64 = 2;

pub(super) fn is_worth_moving(start: HostAddress, bytes: usize) -> bool {
    pages::CAN_RELEASE && bytes >= LEAST_BYTES && !start.starts_cache_line()
}

/// Moves those vectors that are due, among the operands of a kernel that works in place. It may release the lock.
#[inline]
pub(super) fn before_kernel(state: &mut Locked, operands: &[Requirement<'_>]) {
    for storage in operands.iter().map(|operand| operand.storage) {
        let Some(vector) = &mut state.buffers[storage.id].misaligned else { continue };
        let Some(first_kernel) = vector.first_kernel else {
            vector.first_kernel = Some(Instant::now());
            continue;
        };
        let patience = Duration::from_nanos(storage.bytes() as u64 / BYTES_PER_NANOSECOND);
        if state.scheduler.user_count(storage.id) == 0 && first_kernel.elapsed() > patience && !is_in_callback() {
            move_vector(state, storage.id, storage.bytes());
        }
    }
}

/// Moves a vector that no command uses. If that cannot be done, the vector stays where it is for good.
#[cold]
fn move_vector(state: &mut Locked, id: BufferId, bytes: usize) {
    let buffer = &mut state.buffers[id];
    let (Ok(old), Ok(new)) = (buffer.host_address(OWNED), HostMemory::zeroed(bytes, Layout::new::<u8>())) else {
        return buffer.misaligned = None;
    };
    // The guard holds back what other threads submit meanwhile. It is not the user's, so nothing else may end it.
    let access = Access::on_host(id, Region::span(0..bytes), Mode::Exclude, OWNED);
    let outcome = state.request_guard(&[access], false);
    state.buffers[id].guards.remove(&outcome.command);
    state.unlocked(|| {
        pages::prefer_huge(new.start(), bytes);
        // SAFETY: the buffer owns the old memory, and the guard is its only command that has started.
        unsafe { pages::evacuate(old, new.start(), bytes) }
    });

    // Another thread may have given the old address to a command, or pinned it.
    let may_move = state.buffers[id].misaligned.take().is_some() && state.scheduler.user_count(id) == 1;
    if may_move {
        let imports = state.buffers[id].replace_owned(new);
        state.scheduler.evict_imports(id);
        state.unlocked(|| drop(imports));
    } else {
        // SAFETY: as above.
        state.unlocked(move || unsafe { pages::evacuate(new.start(), old, bytes) });
    }
    state.end_guard(outcome.command);
    state.deferred.drop_later(outcome);
}
