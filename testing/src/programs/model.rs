//! The oracle for programs: runs the commands one at a time, on `Vec`s.

use super::submit::{ROW_TERMS, term};
use super::{Action, Command, Outcome, Program, Window, recorded};

/// Returns `None` for a program whose results depend on the device.
pub(super) fn run(program: &Program) -> Option<Outcome> {
    let mut buffers: Vec<Vec<u32>> = (0..program.buffers()).map(|buffer| program.first_values(buffer)).collect();
    let mut reads = Vec::new();
    let rounds = if program.is_recorded { recorded::REPLAYS } else { 1 };
    for Command { action, extent: [height, width], from, to, value, .. } in program.commands.repeat(rounds) {
        let indices = |Window { origin: [top, left], .. }| {
            (0..height * width).map(move |k| (top + k / width) * program.shape[1] + left + k % width)
        };
        let [source, mut target] =
            [from, to].map(|window| indices(window).map(|index| buffers[window.buffer][index]).collect::<Vec<u32>>());
        let pairs = target.iter_mut().zip(&source);
        match action {
            Action::Map { .. } => pairs.for_each(|(to, from)| *to = from.wrapping_mul(value).wrapping_add(1)),
            Action::Add => pairs.for_each(|(to, from)| *to = to.wrapping_add(*from)),
            Action::Choose => pairs.filter(|pair| pair.1 % 2 == 1).for_each(|(to, from)| *to = from / 2),
            Action::Task => pairs.for_each(|(to, from)| *to = to.wrapping_sub(*from)),
            Action::Copy => target = source,
            Action::Mix => target.iter_mut().zip(source.iter().rev()).for_each(|(to, it)| *to = to.rotate_left(5) ^ it),
            Action::Scan => {
                for (to, from) in target.chunks_mut(width).zip(source.chunks(width)) {
                    (0..width).for_each(|k| to[k] = sum(0, &from[width - 1 - k..]));
                }
            }
            Action::Sum { no_init } => target[0] = sum(if no_init { 0 } else { target[0] }, &source),
            Action::FloatSum => return None,
            Action::RowSums => {
                for (to, from) in target.chunks_mut(width).zip(source.chunks(width)) {
                    to[0] = (0..ROW_TERMS).fold(0.0f32, |sum, k| sum + term(from[width - 1], k)).to_bits();
                }
            }
            Action::Histogram => source
                .iter()
                .map(|&it| it as usize % width)
                .for_each(|bin| target[bin] = target[bin].wrapping_add(value)),
            Action::Fill | Action::HostWrite => target.fill(value),
            Action::HostRead => reads.push(source),
            Action::UpdateHost | Action::Wait => {}
        }
        indices(to).zip(target).for_each(|(index, value)| buffers[to.buffer][index] = value);
    }
    Some(Outcome { reads, buffers })
}

fn sum(start: u32, values: &[u32]) -> u32 {
    values.iter().fold(start, |sum, &value| sum.wrapping_add(value))
}
