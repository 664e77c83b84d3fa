//! Random programs to record as graphs. Most commands share a range, and many share a window, so that much can fuse.

use falx::{Buffer, Device, Queue};

use super::{Action, BUFFERS, Command, Outcome, Program, QueueKind, Window, submit};
use crate::choices::Choices;

/// The number of extra buffers, whose handles are dropped before the recording ends.
pub(super) const TEMPORARIES: usize = 2;
/// The second replay sees what the first one left, in temporaries too.
pub(super) const REPLAYS: usize = 2;

pub(super) fn generate(choices: &mut Choices<'_>) -> Program {
    use Action::*;
    let shape = [choices.pick(&[1, 2, 5, 8]), choices.pick(&[2, 3, 8, 17, 66])];
    let usual =
        shape.map(|size| if choices.one_in(3) { size } else { size.min(1 + choices.below(size)).max(size / 2) });
    let (mut commands, mut last) = (Vec::new(), Window { buffer: 0, origin: [0, 0] });
    for _ in 0..2 + choices.below(9) {
        let no_init = choices.one_in(2);
        let fusible = [Map { no_init }, Map { no_init }, Add, Add, Mix, Choose, Sum { no_init }];
        let actions: &[Action] = if choices.one_in(10) { &[Scan, Histogram, Copy, Fill, UpdateHost] } else { &fusible };
        let action = choices.pick(actions);
        let extent = if choices.one_in(6) { shape.map(|size| 1 + choices.below(size)) } else { usual };
        let mut window = || {
            let is_shifted = choices.one_in(5);
            let origin = [0, 1].map(|axis| if is_shifted { choices.below(shape[axis] - extent[axis] + 1) } else { 0 });
            Window { buffer: choices.below(BUFFERS + TEMPORARIES), origin }
        };
        let (mut from, to) = (window(), window());
        if choices.one_in(2) {
            from.buffer = last.buffer;
        }
        let command = Command { action, queue: QueueKind::OutOfOrder, extent, from, to, value: choices.bits() as u32 };
        last = commands.push_mut(command.without_overlap(BUFFERS + TEMPORARIES)).to;
    }
    if choices.one_in(4) {
        commands.extend(reductions(choices, shape));
    }
    Program { shape, commands, is_recorded: true }
}

/// Several float sums of one buffer, into different elements of the others, which can all be fused.
fn reductions(choices: &mut Choices<'_>, shape: [usize; 2]) -> Vec<Command> {
    let (from, extent) = (Window { buffer: 0, origin: [0, 0] }, [shape[0], shape[1] - 1]);
    let places = [(1, 0), (2, 0), (1, 1), (2, 1)].into_iter().take(2 + choices.below(3));
    let sum = |(buffer, column): (usize, usize)| {
        let to = Window { buffer, origin: [0, column] };
        Command {
            action: Action::FloatSum,
            queue: QueueKind::OutOfOrder,
            extent,
            from,
            to,
            value: choices.bits() as u32,
        }
    };
    places.map(sum).collect()
}

/// The expected result of a program's replays, from submitting its commands without recording.
pub(super) fn run_one_by_one(program: &Program, device: &Device) -> falx::Result<Outcome> {
    let (queue, buffers) = (Queue::on(device)?, submit::buffers(program)?);
    program
        .commands
        .repeat(REPLAYS)
        .iter()
        .try_for_each(|command| submit::submit(command, &queue, &buffers).map(drop))?;
    let buffers = buffers.into_iter().map(Buffer::into_vec).collect::<falx::Result<_>>()?;
    Ok(Outcome { reads: Vec::new(), buffers })
}

pub(super) fn run(program: &Program, device: &Device) -> falx::Result<Outcome> {
    let (queue, mut buffers) = (Queue::on(device)?, submit::buffers(program)?);
    let graph = queue.record(|q| {
        program.commands.iter().try_for_each(|command| submit::submit(command, q, &buffers).map(drop))?;
        buffers.truncate(BUFFERS);
        Ok(())
    })?;
    (0..REPLAYS).try_for_each(|_| queue.replay(&graph).map(drop))?;
    let buffers = buffers.into_iter().map(Buffer::into_vec).collect::<falx::Result<_>>()?;
    queue.wait().map(|()| Outcome { reads: Vec::new(), buffers })
}

#[test]
fn the_programs_give_fusion_plenty_to_do_and_to_refuse() {
    let queue = Queue::on(&Device::reference()).unwrap();
    let explain = |seed: u64| {
        let program = crate::choices::generate(seed, generate);
        let mut buffers = submit::buffers(&program).unwrap();
        let graph = queue.record(|q| {
            program.commands.iter().try_for_each(|command| submit::submit(command, q, &buffers).map(drop))?;
            buffers.truncate(BUFFERS);
            Ok(())
        });
        graph.unwrap().explain().to_owned()
    };
    let explanations = Vec::from_iter((0..100).map(explain));
    let count = |text: &str| explanations.iter().filter(|it| it.contains(text)).count();
    let counts = [": fused", "other work-items", "never allocated", "reduces into"].map(count);
    assert!(counts[0] > 60 && counts[1] > 30 && counts[2] > 10 && counts[3] > 5, "{counts:?}");
}
