//! Random programs: commands on overlapping windows of a few buffers, checked against running them one at a time.

mod model;
mod recorded;
mod submit;

use std::fmt;
use std::sync::LazyLock;

use falx::{Device, DeviceKind, Environment, ReferenceOptions};

use crate::choices::{Choices, Nth};
use crate::{Compare, Mismatch, Tolerance};

const MODEL: &str = "the host, one command at a time";
const UNRECORDED: &str = "the same device, one command at a time";
const BUFFERS: usize = 3;

/// Shared between programs, so that their kernels are compiled once.
static REFERENCES: LazyLock<[Device; 3]> = LazyLock::new(|| {
    [(1, Environment::OpenCl), (2, Environment::OpenCl), (3, Environment::Vulkan)].map(|(seed, environment)| {
        let options = ReferenceOptions::new().seed(seed).environment(environment);
        Device::reference_with(options).expect("the default limits are valid")
    })
});

#[derive(Clone)]
pub(crate) struct Program {
    /// The shape of every buffer.
    shape: [usize; 2],
    commands: Vec<Command>,
    /// Whether the commands are recorded as a graph and replayed.
    is_recorded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Command {
    action: Action,
    queue: QueueKind,
    /// The shape of both windows.
    extent: [usize; 2],
    from: Window,
    to: Window,
    value: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum QueueKind {
    OutOfOrder,
    InOrder,
    OtherDevice,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Window {
    buffer: usize,
    origin: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    /// `to = from * value + 1`.
    Map {
        no_init: bool,
    },
    /// `to += from`.
    Add,
    /// Where `from` is odd, `to = from / 2`. Elsewhere the kernel returns early.
    Choose,
    /// Combines `to` with `from` rotated by 180 degrees.
    Mix,
    /// Work-groups reverse each row through local memory, and scan it.
    Scan,
    /// Reduces `from` into the first element of `to`.
    Sum {
        no_init: bool,
    },
    /// Like `Sum`, with floats and no initial value. The order of the additions depends on the device.
    FloatSum,
    /// Each work-item of a plain range adds up floats from one row of `from`, many times over, into that row of `to`.
    RowSums,
    /// Counts the values of `from` with atomics, in the first row of `to`.
    Histogram,
    Copy,
    /// `to -= from`, as a host task.
    Task,
    Fill,
    HostWrite,
    HostRead,
    UpdateHost,
    Wait,
}

/// The results of the host's reads, and the final contents of the buffers.
struct Outcome {
    reads: Vec<Vec<u32>>,
    buffers: Vec<Vec<u32>>,
}

impl Command {
    fn generate(choices: &mut Choices<'_>, shape: [usize; 2]) -> Self {
        use Action::*;
        let no_init = choices.one_in(2);
        let on_device =
            [Map { no_init }, Mix, Scan, Sum { no_init }, Histogram, Copy, Fill, Map { no_init }, Mix, RowSums];
        let on_host = [Task, HostWrite, HostRead, UpdateHost, Wait, Task];
        let actions: &[Action] = if choices.one_in(4) { &on_host } else { &on_device };
        let extent = shape.map(|size| if choices.one_in(2) { size } else { 1 + choices.below(size) });
        let [from, to] = [(); 2].map(|()| Window {
            buffer: choices.below(BUFFERS),
            origin: [0, 1].map(|axis| choices.below(shape[axis] - extent[axis] + 1)),
        });
        let queue =
            choices.pick(&[QueueKind::OutOfOrder, QueueKind::OutOfOrder, QueueKind::InOrder, QueueKind::OtherDevice]);
        Self { action: choices.pick(actions), queue, extent, from, to, value: choices.bits() as u32 }
            .without_overlap(BUFFERS)
    }

    fn without_overlap(mut self, buffers: usize) -> Self {
        let Self { from, to, extent, .. } = self;
        if from.buffer == to.buffer && [0, 1].iter().all(|&k| from.origin[k].abs_diff(to.origin[k]) < extent[k]) {
            self.to.buffer = (to.buffer + 1) % buffers;
        }
        self
    }

    fn simplify(&mut self, nth: &mut Nth) -> bool {
        nth.replace(&mut self.queue, QueueKind::OutOfOrder)
            || self.extent.iter_mut().any(|size| [1, size.div_ceil(2)].into_iter().any(|it| nth.replace(size, it)))
            || nth.replace(&mut self.value, 1)
    }
}

impl Program {
    pub fn generate(choices: &mut Choices<'_>) -> Self {
        let shape = [choices.pick(&[1, 2, 5, 8, 13, 19]), choices.pick(&[1, 3, 8, 17, 32, 33])];
        let commands = (0..2 + choices.below(40)).map(|_| Command::generate(choices, shape)).collect();
        Self { shape, commands, is_recorded: false }
    }

    pub fn generate_recorded(choices: &mut Choices<'_>) -> Self {
        recorded::generate(choices)
    }

    pub fn is_recorded(&self) -> bool {
        self.is_recorded
    }

    fn buffers(&self) -> usize {
        BUFFERS + if self.is_recorded { recorded::TEMPORARIES } else { 0 }
    }

    pub fn simplified(&self, n: usize) -> Option<Self> {
        let (mut simpler, nth) = (self.clone(), &mut Nth(n));
        let commands = &mut simpler.commands;
        (nth.remove(commands, 0) || commands.iter_mut().any(|command| command.simplify(nth))).then_some(simpler)
    }

    fn first_values(&self, buffer: usize) -> Vec<u32> {
        (0..self.shape[0] * self.shape[1]).map(|index| (1000 * buffer + index) as u32).collect()
    }

    pub fn check(&self, device: &Device) -> Result<(), Mismatch> {
        let (mut program, limits) = (self.clone(), &device.info().limits);
        let widest = limits.max_group_size.min(limits.max_group_extent[0]);
        program.commands.retain(|command| command.action != Action::Scan || command.extent[1] <= widest);

        let [reference, other, vulkan] = &*REFERENCES;
        let modelled = model::run(&program);
        let mut runs = vec![(MODEL.to_owned(), reference), (reference.to_string(), device)];
        runs.extend((device.info().kind == DeviceKind::Reference).then(|| (reference.to_string(), vulkan)));
        for (mut authority, device) in runs {
            let failed = |error| Mismatch::failed(device, error);
            let one_by_one: Outcome;
            let expected = match &modelled {
                Some(outcome) => outcome,
                None => {
                    (authority, one_by_one) =
                        (UNRECORDED.into(), recorded::run_one_by_one(&program, device).map_err(failed)?);
                    &one_by_one
                }
            };
            let found =
                if self.is_recorded { recorded::run(&program, device) } else { submit::run(&program, device, other) };
            let found = found.map_err(failed)?;
            let pairs = [("host read", &expected.reads, &found.reads), ("buffer", &expected.buffers, &found.buffers)];
            for (what, expected, found) in pairs {
                for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                    if let Some(difference) = expected.difference(found, Tolerance::EXACT) {
                        return Err(Mismatch::differs(authority, device, difference).about(format!("{what} {index}")));
                    }
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} buffers of {:?} u32; element i of buffer b starts as 1000 * b + i",
            self.buffers(),
            self.shape
        )?;
        if self.is_recorded {
            writeln!(
                f,
                "recorded, and replayed {} times; only the first {BUFFERS} keep their handles",
                recorded::REPLAYS
            )?;
        }
        self.commands.iter().try_for_each(|Command { action, queue, extent, from, to, value }| {
            let [from, to] = [from, to].map(|window| format!("buffer {} at {:?}", window.buffer, window.origin));
            writeln!(f, "{queue:?}: {action:?} of {extent:?} from {from} to {to}, with {value}")
        })
    }
}
