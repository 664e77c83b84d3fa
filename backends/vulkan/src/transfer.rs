//! Carries out a large copy between the host and the device, and blocks until it has ended.

use std::sync::Arc;

use ash::vk;
use falx_hal::Result;
use falx_hal::exit::CallGuard;
use parking_lot::Mutex;

use crate::buffer::{Area, Buffer};
use crate::context::Context;
use crate::copy_kernel::{CopyKernels, Move};
use crate::encoder::Encoder;
use crate::fence::Fence;
use crate::memory_types::Purpose;
use crate::pinned::Pins;
use crate::queues::Queue;
use crate::strided::{self, Extent, Place};
use crate::uncached;

const BLOCK_BYTES: usize = 2 << 20;
/// One thread cannot copy as fast as the bus can.
const MAX_THREADS: usize = 8;
/// A thread is started only if it gets this many blocks.
const BLOCKS_FOR_A_THREAD: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

/// A copy between the host and the device.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub direction: Direction,
    pub host: Place,
    pub device: Area,
    /// Where the host finds the device's box, if it should copy it itself.
    pub mapped: Option<Place>,
    pub extent: Extent,
}

impl Transfer {
    fn piece(&self, (corner, extent): ([usize; 3], Extent)) -> Self {
        let device = Area { place: self.device.place.moved(corner), ..self.device };
        Self { host: self.host.moved(corner), device, mapped: self.mapped.map(|it| it.moved(corner)), extent, ..*self }
    }

    /// The device's part, given memory that it can reach in place of the host's box.
    pub fn on_device(&self, stand_in: Area) -> Move {
        match self.direction {
            Direction::Upload => Move::copy(stand_in, self.device, self.extent),
            Direction::Download => Move::copy(self.device, stand_in, self.extent),
        }
    }

    /// Does the host's part, given memory that it can reach in place of the device's box.
    ///
    /// # Safety
    ///
    /// Nothing else uses either box meanwhile.
    pub unsafe fn on_host(&self, stand_in: Place) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.direction {
                Direction::Upload => strided::copy_on_host(self.host, stand_in, self.extent),
                Direction::Download => uncached::read(stand_in, self.host, self.extent),
            }
        }
    }
}

/// One copy at a time on some queue, with a block to stage it in.
struct Slot {
    /// Declared first, because dropping it waits for the copy that uses the rest.
    fence: Fence,
    family: u32,
    encoder: Encoder,
    block: Buffer,
}

impl Slot {
    fn new(context: &Arc<Context>, family: u32) -> Result<Self> {
        let encoder = Encoder::new(context, family, vk::CommandBufferLevel::PRIMARY)?;
        let block = Buffer::new(context, BLOCK_BYTES, Purpose::Staging)?;
        Ok(Self { fence: Fence::new(context)?, family, encoder, block })
    }

    /// Where the device and the host find a piece in the block.
    fn staging(&self, piece: &Transfer) -> (Area, Place) {
        let place = Place::dense(0, piece.extent);
        (self.block.area(place), self.block.on_host(place).expect("staging memory is mapped"))
    }

    /// # Safety
    ///
    /// The slot is idle, the queue is of its family and can do the move, and both boxes are lent until the next wait.
    unsafe fn start(&mut self, queue: &Queue, kernels: &CopyKernels, work: Move) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.encoder.begin()?;
            self.encoder.copy(kernels, work)?;
            self.encoder.show_to_host();
            self.encoder.commands.end()?;
            self.fence.submit(queue, self.encoder.commands.raw)
        }
    }
}

/// What the copies of one device share.
pub(crate) struct Copier {
    pub context: Arc<Context>,
    pub kernels: CopyKernels,
    pub pins: Pins,
    idle: Mutex<Vec<Slot>>,
}

impl Copier {
    pub fn new(context: &Arc<Context>) -> Self {
        let (kernels, pins, idle) = Default::default();
        Self { context: Arc::clone(context), kernels, pins, idle }
    }

    /// Whatever the result, nothing uses either box afterwards.
    ///
    /// # Safety
    ///
    /// Both boxes are lent for the call, and all the work that the copy follows has ended.
    pub unsafe fn run(&self, transfer: &Transfer, compute: &Queue) -> Result<()> {
        // The copy engine works beside kernels, but is slow with many short rows.
        let engine = self.context.queues.transfer.as_deref();
        let queue_for = |work: Move| engine.filter(|_| work.has_few_regions()).unwrap_or(compute);
        if let Some(pinned) = self.pins.find(transfer.host, transfer.extent) {
            let (work, queue) = (transfer.on_device(pinned), queue_for(transfer.on_device(pinned)));
            let mut slot = self.take_slot(queue)?;
            // SAFETY: the caller's promise.
            unsafe { slot.start(queue, &self.kernels, work) }.and_then(|()| slot.fence.wait())?;
            self.keep([slot]);
            return Ok(());
        }
        let pieces: Vec<Transfer> =
            strided::pieces(transfer.extent, BLOCK_BYTES).map(|it| transfer.piece(it)).collect();
        // No piece has more rows than the first.
        let queue =
            queue_for(pieces[0].on_device(Area { place: Place::dense(0, pieces[0].extent), ..transfer.device }));
        // SAFETY: the caller's promise, and the pieces are disjoint.
        share_out(&pieces, |pieces| unsafe {
            if transfer.mapped.is_none() {
                return self.stage(pieces, queue);
            }
            pieces.iter().for_each(|piece| piece.mapped.into_iter().for_each(|mapped| piece.on_host(mapped)));
            Ok(())
        })
    }

    /// Copies the pieces through two blocks, so that the host works on one while the device works on the other.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), and the queue can move each piece.
    unsafe fn stage(&self, pieces: &[Transfer], queue: &Queue) -> Result<()> {
        let mut slots = [self.take_slot(queue)?, self.take_slot(queue)?];
        for turn in 0..pieces.len() + slots.len() {
            let slot = &mut slots[turn % 2];
            slot.fence.wait()?;
            // SAFETY: the caller's promise, and the slot is idle. One that is dropped after an error waits first.
            unsafe {
                if let Some(ended) =
                    turn.checked_sub(2).map(|it| &pieces[it]).filter(|it| it.direction == Direction::Download)
                {
                    ended.on_host(slot.staging(ended).1);
                }
                if let Some(next) = pieces.get(turn) {
                    let (on_device, on_host) = slot.staging(next);
                    if next.direction == Direction::Upload {
                        next.on_host(on_host);
                    }
                    slot.start(queue, &self.kernels, next.on_device(on_device))?;
                }
            }
        }
        self.keep(slots);
        Ok(())
    }

    fn take_slot(&self, queue: &Queue) -> Result<Slot> {
        let mut idle = self.idle.lock();
        let found = idle.iter().rposition(|slot| slot.family == queue.family).map(|index| idle.remove(index));
        drop(idle);
        found.map_or_else(|| Slot::new(&self.context, queue.family), Ok)
    }

    /// Keeps idle slots for the next copy, in place of the oldest if there are many.
    fn keep(&self, slots: impl IntoIterator<Item = Slot>) {
        let mut idle = self.idle.lock();
        idle.extend(slots);
        let surplus = idle.len().saturating_sub(2 * MAX_THREADS);
        idle.drain(..surplus);
    }
}

/// Runs `work` on runs of the pieces, on several threads if there are enough pieces and cores.
fn share_out(pieces: &[Transfer], work: impl Fn(&[Transfer]) -> Result<()> + Sync) -> Result<()> {
    let wanted = (pieces.len() / BLOCKS_FOR_A_THREAD).min(MAX_THREADS);
    let threads = if wanted > 1 { wanted.min(std::thread::available_parallelism().map_or(1, usize::from)) } else { 1 };
    let runs = Mutex::new(pieces.chunks(pieces.len().div_ceil(threads)));
    let drain = || std::iter::from_fn(|| runs.lock().next()).try_for_each(&work);
    let help = || {
        let _call = CallGuard::begin();
        drain()
    };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().name("falx-copy".into()).spawn_scoped(scope, help).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = drain();
        helpers.into_iter().map(|helper| helper.join().expect("a copy does not panic")).fold(own, Result::and)
    })
}
