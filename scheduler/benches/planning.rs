//! What the scheduler alone costs: `cargo bench -p falx-scheduler`.

use std::alloc::System;
use std::collections::VecDeque;
use std::hint::black_box;
use std::time::{Duration, Instant};

use falx_scheduler::{Access, Action, BufferId, CommandId, Initial, Lane, Memory, Mode, Region, Request, Scheduler};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const BYTES: usize = 1 << 24;
const MEMORY: Memory = Memory::host(0);
/// Commands in flight, as in a stream that is kept busy.
const WINDOW: usize = 250;

/// The access of the nth command.
type Pattern = fn(usize) -> (Region, Mode);

struct Bench {
    scheduler: Scheduler<()>,
    buffers: [BufferId; 3],
    started: VecDeque<CommandId>,
}

impl Bench {
    fn new() -> Self {
        let mut scheduler = Scheduler::default();
        let buffers = [(); 3].map(|()| scheduler.create_buffer(BYTES, Initial::Data(MEMORY), MEMORY));
        Self { scheduler, buffers, started: VecDeque::new() }
    }

    fn access(&self, buffer: usize, region: Region, mode: Mode) -> Access {
        Access::on_host(self.buffers[buffer], region, mode, MEMORY)
    }

    fn submit(&mut self, lane: Option<Lane>, accesses: &[Access]) {
        self.scheduler.submit(Request::new(lane, black_box(accesses)));
        self.take_actions();
    }

    fn take_actions(&mut self) {
        while let Some(action) = self.scheduler.next_action() {
            if let Action::Start { command, .. } = action {
                self.started.push_back(command);
            }
        }
    }

    fn complete_all_but(&mut self, left: usize) {
        while self.started.len() > left {
            let command = self.started.pop_front().unwrap();
            self.scheduler.complete(command, Ok(()));
            self.take_actions();
        }
    }

    /// Nanoseconds to plan a command on whole buffers, and to complete it, as medians over batches of `WINDOW`.
    fn steady(&mut self, modes: &[Mode], commands: usize) -> [f64; 2] {
        let accesses: Vec<_> =
            modes.iter().enumerate().map(|(buffer, &mode)| self.access(buffer, Region::span(0..BYTES), mode)).collect();
        let mut times = [(); 2].map(|()| Vec::with_capacity(commands / WINDOW));
        for _ in 0..commands / WINDOW {
            times[0].push(time(|| (0..WINDOW).for_each(|_| self.submit(Some(Lane(0)), &accesses))));
            times[1].push(time(|| self.complete_all_but(WINDOW)));
        }
        times.map(|times| median(times) / WINDOW as f64)
    }
}

fn time(body: impl FnOnce()) -> Duration {
    let start = Instant::now();
    body();
    start.elapsed()
}

/// In nanoseconds.
fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_nanos() as f64
}

fn held_bytes() -> usize {
    ALLOCATOR.stats().bytes_allocated - ALLOCATOR.stats().bytes_deallocated
}

fn allocations() -> usize {
    ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations
}

fn main() {
    println!("ns to [plan, complete] a command on whole buffers, with at least {WINDOW} in flight");
    for modes in [&[Mode::Write][..], &[Mode::Read, Mode::Write], &[Mode::Read, Mode::Read, Mode::Overwrite]] {
        let mut bench = Bench::new();
        bench.steady(modes, 10_000);
        let (held_early, early) = (held_bytes(), bench.steady(modes, 50_000));
        let before = allocations();
        bench.steady(modes, 940_000);
        // The benchmark itself allocates one list of accesses and two lists of times.
        let allocated = allocations() - before - 3;
        let (held_late, late) = (held_bytes(), bench.steady(modes, 50_000));
        println!(
            "  {modes:?}: after 10,000 commands {early:.0?} and {held_early} bytes held; \
             after 1,000,000 {late:.0?} and {held_late} bytes; {allocated} allocations between"
        );
    }
    println!("n commands held behind one writer and then completed, in ns a command");
    let cases: [(&str, Pattern); 3] = [
        ("readers of one buffer", |_| (Region::span(0..BYTES), Mode::Read)),
        ("writers of disjoint slices", |i| (Region::span(i * 64..(i + 1) * 64), Mode::Write)),
        ("writers of disjoint tiles", |i| {
            (Region::new(i / 64 * 16384 + i % 64 * 64, [64, 4, 1], [4096, 0]), Mode::Write)
        }),
    ];
    for (name, access) in cases {
        let costs = [1000, 4000, 16_000].map(|count| {
            let run = || {
                let mut bench = Bench::new();
                let whole = bench.access(0, Region::span(0..BYTES), Mode::Write);
                bench.submit(None, &[whole]);
                for (region, mode) in (0..count).map(access) {
                    bench.submit(Some(Lane(0)), &[bench.access(0, region, mode)]);
                }
                bench.submit(None, &[whole]);
                bench.complete_all_but(0);
            };
            format!("n = {count}: {:.0}", median((0..7).map(|_| time(run)).collect()) / count as f64)
        });
        println!("  {name}: {}", costs.join(", "));
    }
}
