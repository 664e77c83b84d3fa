//! Random programs on slices of buffers, over devices that are far too small, against the same steps on vectors.

use falx::prelude::*;
use falx_test_harness::every_device;

use crate::kernels::*;
use crate::meter::*;

/// A little more than the largest buffer that a device always holds in full.
const LEN: usize = 66 * KIB;

#[kernel]
fn smooth(it: Item, from: &[u32], to: &mut [u32]) {
    let i = it.index();
    to[i] = from[i.saturating_sub(3)] / 2 + from[(i + 2).min(from.len() - 1)] / 2;
}

fn run(seed: u64, queues: &[Queue]) -> falx::Result<()> {
    let (mut rng, mut models) = (fastrand::Rng::with_seed(seed), [1, 2, 3].map(|salt| numbers(LEN, salt)));
    let mut buffers = models.clone().map(Buffer::from);
    for _ in 0..30 {
        let (queue, len) = (&queues[rng.usize(..queues.len())], [1, 700, 9000, 30_000][rng.usize(..4)]);
        let (a, [x, y]) = (rng.usize(..3), [(); 2].map(|()| rng.usize(..=LEN - len)));
        let (b, from, to) = ((a + 1 + rng.usize(..2)) % 3, x..x + len, y..y + len);
        let (source, target, old) =
            (buffers[a].slice(from.clone())?, buffers[b].slice(to.clone())?, models[a][from].to_vec());
        let new = &mut models[b][to];
        match rng.u8(..10) {
            0 | 1 => {
                queue.parallel_for(len, add(1, target))?;
                new.iter_mut().for_each(|it| *it += 1);
            }
            2 | 3 => {
                queue.parallel_for(len, smooth(source, target.write_only().no_init()))?;
                (0..len).for_each(|i| new[i] = old[i.saturating_sub(3)] / 2 + old[(i + 2).min(len - 1)] / 2);
            }
            4 | 5 => {
                let temporary = Buffer::new(len);
                queue.parallel_for(len, mirror(source, &temporary))?;
                queue.copy(&temporary, target)?;
                (0..len).for_each(|i| new[i] = old[len - 1 - i] + 1);
            }
            6 => {
                queue.fill(target, 5)?;
                new.fill(5);
            }
            7 => {
                queue.host_task(target.read_write(), |data| data[0] += 2)?;
                new[0] += 2;
            }
            8 => assert!(source.to_vec()? == old, "seed {seed}"),
            _ => (buffers[a], models[a]) = (Buffer::new(LEN), vec![0; LEN]),
        }
    }
    buffers
        .iter()
        .zip(models)
        .try_for_each(|(buffer, model)| buffer.to_vec().map(|it| assert!(it == model, "seed {seed}")))
}

/// `FALX_MEMORY_CASES` asks for a longer run.
#[test]
fn random_programs_on_small_and_shared_devices_agree_with_the_host() -> falx::Result<()> {
    let (small, present) = ([60, 150, 400].map(|size| device_of(2 * QUEUE + size * KIB)), every_device());
    let mut queues = small.iter().chain(&present).map(Queue::on).collect::<falx::Result<Vec<_>>>()?;
    queues.extend([Queue::over(&small)?, Queue::over(&present)?]);
    let cases = std::env::var("FALX_MEMORY_CASES").map_or(12, |cases| cases.parse().unwrap());
    (0..cases).try_for_each(|seed| run(seed, &queues))
}
