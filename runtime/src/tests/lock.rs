//! The rule that no driver is called under the executor's lock. Every test of a debug build checks it at each HAL call,
//! and these tests show that the check works.
#![cfg(debug_assertions)]

use falx_hal::{self as hal, Device as _};
use falx_scheduler::Mode;

use super::rig::{Buffer, device, queue};
use crate::device::stream::Stream;
use crate::executor::{locked, locked_briefly};
use crate::{HostAccess, Status};

#[test]
#[should_panic = "a driver was called under the executor's lock"]
fn a_hal_call_under_the_lock_is_caught() {
    let scenario = || {
        let device = device(falx_reference::Options::default());
        // SAFETY: the size is within the device's limit.
        let _ = locked(|_| unsafe { device.context().hal().allocate(&hal::Allocate::new(16)) });
    };
    shuttle::check_random(scenario, 1);
}

#[test]
#[should_panic = "a driver was called under the executor's lock"]
fn dropping_a_hal_resource_under_the_lock_is_caught() {
    let scenario = || {
        let device = device(falx_reference::Options::default());
        let stream = Stream::without_kernels(device.context()).unwrap();
        locked(|_| drop(stream));
    };
    shuttle::check_random(scenario, 1);
}

#[test]
fn dropping_the_locks_guard_issues_no_job() {
    let scenario = || {
        let (queue, data) = (queue().unwrap(), Buffer::new(1));
        let guard = HostAccess::acquire(&data.requirement(Mode::Write)).unwrap();
        let event = queue.fill(&data, 1).unwrap();
        assert_eq!(event.status(), Status::Pending);
        locked_briefly(|state| state.end_all_guards(data.storage.id));
        assert!(locked_briefly(|state| state.lanes.has_issuable()));
        drop(guard);
        assert_eq!(data.to_vec().unwrap(), [1]);
    };
    shuttle::check_random(scenario, 20);
}
