//! A device, with the streams that belong to no queue.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock};

use falx_hal as hal;
use falx_hal::trace::__private::Traced;

use crate::device::stream::Stream;
use crate::device::{Context, Hooks, Program, untraced_if};
use crate::error::{Error, ErrorKind, Result};
use crate::executor::{LaneHandle, locked, locked_briefly};
use crate::state::replica::{TransferLane, TransferLanes};
use crate::sync::{Mutex, catch_panic};

/// How many idle streams a device keeps for its native tasks.
const SPARE_STREAMS: usize = 8;

/// A HAL device under the runtime's control. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    context: Arc<Context>,
    /// The lane for transfers, which lets them run beside kernels. A device that works in place has none.
    transfers: OnceLock<Arc<LaneHandle>>,
    /// A second one, which lets the results of one piece of a launch leave while the data of the next arrives.
    write_backs: OnceLock<Arc<LaneHandle>>,
    /// The streams for native tasks that no task is using.
    native_streams: Mutex<Vec<Stream>>,
}

impl Device {
    pub fn new(hal: Arc<dyn hal::Device>) -> Self {
        let hooks = Hooks {
            // The caller may be in the middle of a fence or an issue, and runs the deferred work afterwards.
            on_loss: |context, error| locked_briefly(|state| state.lose_device(context, error)),
            on_out_of_memory: |context, bytes| locked(|state| state.make_room_for_overhead(context, bytes)),
        };
        let context = Arc::new(Context::new(hal, hooks));
        Self(Arc::new(Shared {
            context,
            transfers: OnceLock::new(),
            write_backs: OnceLock::new(),
            native_streams: Mutex::default(),
        }))
    }

    /// A number that no other device of this process has, or has had.
    #[inline]
    pub fn id(&self) -> u64 {
        self.context().id
    }

    /// The HAL device, in the layer that tracers attach to.
    pub fn traced(&self) -> &Traced {
        self.context().hal()
    }

    /// Builds a program.
    ///
    /// # Safety
    ///
    /// The module is valid, keeps to the HAL's kernel ABI, asks only for what the device has, and touches nothing
    /// but the operands, the scratch memory and the records that its launches are given.
    pub unsafe fn build(&self, request: &hal::Build<'_>) -> Result<Program> {
        // SAFETY: the caller's promise.
        let built = self.context().call(|hal| unsafe { hal.build(request) })?;
        Ok(Program { context: Arc::clone(self.context()), built })
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(super) fn open_transfer_lane(&self) -> Result<()> {
        self.open(&self.0.transfers)
    }

    pub(super) fn open_write_back_lane(&self) -> Result<()> {
        self.open(&self.0.write_backs)
    }

    fn open(&self, lane: &OnceLock<Arc<LaneHandle>>) -> Result<()> {
        if !self.context().works_in_place() && lane.get().is_none() {
            let _ = lane.set(Arc::new(LaneHandle::new(Stream::without_kernels(self.context())?)));
        }
        Ok(())
    }

    pub(super) fn transfer_lanes(&self) -> Option<TransferLanes> {
        let held = |lane: &Arc<LaneHandle>| -> TransferLane { (lane.id, Arc::clone(lane) as _) };
        let main: &Arc<LaneHandle> = self.0.transfers.get()?;
        Some(TransferLanes { main: held(main), write_back: held(self.0.write_backs.get().unwrap_or(main)) })
    }

    /// Lends a stream to a native task. However `body` ends, the work that it added has ended on return.
    pub(super) fn lend_stream(&self, untraced: bool, body: impl FnOnce(hal::Stream) -> Result<()>) -> Result<()> {
        if let Some(lost) = self.context().lost() {
            return Err(lost.error().clone());
        }
        let spare = self.0.native_streams.lock().pop();
        let stream = spare.map_or_else(|| untraced_if(untraced, || Stream::without_kernels(self.context())), Ok)?;
        let panicked = |message| Err(Error::new(ErrorKind::Panic, format!("a native task panicked: {message}")));
        let result = catch_panic(|| body(stream.handle)).unwrap_or_else(panicked);
        untraced_if(untraced, move || {
            // A stream that is not kept is released in here, where it is untraced too.
            let stream = stream;
            stream.wait(None)?;
            let mut spares = self.0.native_streams.lock();
            if spares.len() < SPARE_STREAMS {
                spares.push(stream);
            }
            result
        })
    }
}

impl UnwindSafe for Device {}
impl RefUnwindSafe for Device {}
