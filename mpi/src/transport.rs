//! The only thread that calls MPI. It sends the packets in the outbox, and receives every packet that arrives.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use falx::{Error, ErrorKind, Result};
use mpi::environment::{self, Universe};
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use mpi::{Rank, Tag, Threading};

use crate::mailbox::Mailbox;
use crate::packet::Packet;

/// MPI counts in `int`, so a packet goes in pieces. They keep their order, since one thread sends them all.
const PIECE_BYTES: usize = 16 << 20;
const MORE: Tag = 0;
const LAST: Tag = 1;

/// No MPI wait can be interrupted for a new send, so the thread polls. It naps once nothing has moved for this long.
const SPIN: Duration = Duration::from_micros(200);
const URGENT_NAP: Duration = Duration::from_micros(50);
const IDLE_NAP: Duration = Duration::from_millis(1);

/// A packet that MPI is still reading. Dropping it with requests pending makes `mpi` panic, and leaks the bytes.
struct Sending {
    requests: VecDeque<Request<'static, [u8]>>,
    bytes: Vec<u8>,
}

impl Sending {
    fn has_ended(&mut self) -> bool {
        while let Some(request) = self.requests.pop_front() {
            if let Err(unfinished) = request.test() {
                self.requests.push_front(unfinished);
                return false;
            }
        }
        true
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        if !self.requests.is_empty() {
            std::mem::forget(std::mem::take(&mut self.bytes));
        }
    }
}

pub(crate) struct Transport {
    mailbox: Arc<Mailbox>,
    /// A duplicate of `MPI_COMM_WORLD`, to keep these packets apart from the program's own messages.
    world: SimpleCommunicator,
    /// Its drop finalises MPI, so it comes after `world`. It is `None` if the program started MPI itself.
    _universe: Option<Universe>,
}

impl Transport {
    /// Every rank must call this.
    pub fn start() -> Result<Self> {
        if environment::is_finalized() {
            let message = "MPI has been finalised, and cannot start again; do all the work in one `falx_mpi::run`";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let universe = mpi::initialize_with_threading(Threading::Multiple).map(|(universe, _)| universe);
        let needed = if universe.is_some() { Threading::Funneled } else { Threading::Multiple };
        let provided = environment::threading_support();
        if provided < needed {
            let message = format!("MPI was started with `Threading::{provided:?}`, and Falx needs `{needed:?}`");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let world = SimpleCommunicator::world().duplicate();
        Ok(Self { mailbox: Mailbox::new(world.rank() as usize, world.size() as usize), world, _universe: universe })
    }

    pub fn mailbox(&self) -> Arc<Mailbox> {
        Arc::clone(&self.mailbox)
    }

    /// Moves packets until every rank has closed, and every pending send has ended.
    pub fn serve(self) -> Result<()> {
        let mut sending: Vec<Sending> = Vec::new();
        let mut partial: Vec<Vec<u8>> = vec![Vec::new(); self.mailbox.size];
        let (mut timeout, mut last_moved, mut result) = (Duration::ZERO, Instant::now(), Ok(()));
        loop {
            let round = self.mailbox.next_round(timeout);
            let mut has_moved = !round.packets.is_empty();
            sending.extend(round.packets.into_iter().map(|(rank, packet)| self.send(rank, packet)));
            match self.receive_piece(&mut partial) {
                Ok(has_come) => has_moved |= has_come,
                Err(error) => {
                    self.mailbox.end_transport();
                    result = Err(error);
                }
            }
            sending.retain_mut(|packet| !packet.has_ended());
            if sending.is_empty() && (round.is_last || result.is_err()) {
                return result;
            }
            if has_moved {
                last_moved = Instant::now();
            }
            timeout = match round.is_urgent || !sending.is_empty() {
                _ if has_moved => Duration::ZERO,
                true if last_moved.elapsed() < SPIN => {
                    std::thread::yield_now();
                    Duration::ZERO
                }
                true => URGENT_NAP,
                false => IDLE_NAP,
            };
        }
    }

    fn send(&self, rank: usize, packet: Packet) -> Sending {
        let mut sending = Sending { requests: VecDeque::new(), bytes: packet.into_bytes() };
        // SAFETY: `Sending` never changes its bytes, and frees them only once it has no request left.
        let bytes: &'static [u8] = unsafe { std::slice::from_raw_parts(sending.bytes.as_ptr(), sending.bytes.len()) };
        let (process, pieces) = (self.world.process_at_rank(rank as Rank), bytes.len().div_ceil(PIECE_BYTES));
        for (k, piece) in bytes.chunks(PIECE_BYTES).enumerate() {
            let tag = if k + 1 == pieces { LAST } else { MORE };
            sending.requests.push_back(process.immediate_send_with_tag(StaticScope, piece, tag));
        }
        sending
    }

    /// Receives one piece, and returns whether there was one. `partial` holds each rank's incomplete packet.
    fn receive_piece(&self, partial: &mut [Vec<u8>]) -> Result<bool> {
        let Some((message, status)) = self.world.any_process().immediate_matched_probe() else { return Ok(false) };
        let rank = status.source_rank() as usize;
        let (start, bytes) = (partial[rank].len(), &mut partial[rank]);
        bytes.resize(start + status.count(u8::equivalent_datatype()) as usize, 0);
        message.matched_receive_into(&mut bytes[start..]);
        if status.tag() == LAST {
            let unreadable = || Error::other(format!("rank {rank} does not run this version of `falx-mpi`"));
            self.mailbox.deliver(rank, Packet::from_bytes(std::mem::take(bytes)).ok_or_else(unreadable)?);
        }
        Ok(true)
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.mailbox.end_transport();
    }
}
