//! Five workloads of the yardstick in CubeCL, on its wgpu runtime, with the algorithms of `cuda.cu`.
//!
//! The launches are CubeCL's checked ones.

mod kernels;
#[path = "../../standalone.rs"]
mod standalone;

use cubecl::Device;
use cubecl::bytes::Bytes;
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::wgpu::WgpuBackend;

use crate::standalone::{Outcome, Workload, checksum, median_ms, rows_of_groups, uniform_parts, uniform_values};

const ALL: [Workload<Client>; 5] = [
    ("chain", chain, [10_000, 10_000]),
    ("triad", triad, [1 << 25, 1 << 28]),
    ("dot", dot, [1 << 25, 1 << 28]),
    ("matmul", matmul, [1024, 4096]),
    ("nbody", nbody, [8192, 131_072]),
];

fn main() -> std::process::ExitCode {
    let device = || Device::Wgpu(Default::default()).on(WgpuBackend::Vulkan).expect("wgpu found no Vulkan device");
    standalone::run_workloads(|| device().client(), &ALL)
}

/// Memory on the device, with its number of elements.
struct Data<T> {
    handle: Handle,
    length: usize,
    element: std::marker::PhantomData<T>,
}

impl<T: CubeElement + Into<f64>> Data<T> {
    fn new(client: &Client, values: Vec<T>) -> Self {
        Self { length: values.len(), handle: client.create(Bytes::from_elems(values)), element: Default::default() }
    }

    fn empty(client: &Client, length: usize) -> Self {
        Self { length, handle: client.empty(length * size_of::<T>()), element: Default::default() }
    }

    fn argument(&self) -> BufferArg {
        // SAFETY: the memory was made for this many elements.
        unsafe { BufferArg::from_raw_parts(self.handle.clone(), self.length) }
    }

    /// The outcome whose result is these parts, end to end.
    fn outcome(client: &Client, ms: f64, parts: &[Self]) -> Outcome {
        let read = |part: &Self| T::from_bytes(&client.read_one(part.handle.clone()).expect("cannot read")).to_vec();
        Outcome { ms, checksum: checksum(parts.iter().flat_map(read)) }
    }
}

fn uniform(client: &Client, n: usize, salt: u32) -> Data<f32> {
    Data::new(client, uniform_values(n, salt).collect())
}

fn doubles(client: &Client, n: usize, salt: u32) -> Vec<Data<f64>> {
    uniform_parts(n, salt, client.properties().memory.max_page_size).map(|part| Data::new(client, part)).collect()
}

/// Times the launches of `run`. `reset` is called before each run, and is not timed.
fn time_after(client: &Client, reset: impl Fn(), run: impl Fn()) -> f64 {
    let to_the_end = |work: &dyn Fn()| {
        work();
        cubecl::future::block_on(client.sync()).expect("the device failed");
    };
    median_ms(&mut (), |()| to_the_end(&reset), |()| to_the_end(&run))
}

fn time(client: &Client, run: impl Fn()) -> f64 {
    time_after(client, || (), run)
}

/// The cubes of 256 units that cover `n` elements.
fn cubes(n: usize) -> CubeCount {
    let [x, y] = rows_of_groups(n);
    CubeCount::Static(x, y, 1)
}

fn chain(client: &Client, n: usize) -> Outcome {
    let a = Data::<u32>::empty(client, 64);
    let reset = || client.write(&a.handle, Bytes::from_elems(vec![0u32; 64]));
    let step = |k| kernels::step::launch(client, CubeCount::new_single(), CubeDim::new_1d(64), a.argument(), k);
    Data::outcome(client, time_after(client, reset, || (0..n as u32).for_each(step)), &[a])
}

fn triad(client: &Client, n: usize) -> Outcome {
    let (b, c) = (doubles(client, n, 1), doubles(client, n, 2));
    let a: Vec<Data<f64>> = b.iter().map(|part| Data::empty(client, part.length)).collect();
    let ms = time(client, || {
        for ((a, b), c) in a.iter().zip(&b).zip(&c) {
            kernels::triad::launch(
                client,
                cubes(a.length),
                CubeDim::new_1d(256),
                b.argument(),
                c.argument(),
                a.argument(),
            );
        }
    });
    Data::outcome(client, ms, &a)
}

fn dot(client: &Client, n: usize) -> Outcome {
    const CUBES: usize = 1056;
    let (a, b) = (doubles(client, n, 1), doubles(client, n, 2));
    let (sums, total) = (Data::<f64>::empty(client, a.len() * CUBES), Data::<f64>::empty(client, 1));
    let units = CubeDim::new_1d(kernels::SUM_UNITS as u32);
    let ms = time(client, || {
        for (part, (a, b)) in a.iter().zip(&b).enumerate() {
            let count = CubeCount::new_1d(CUBES as u32);
            kernels::products::launch(client, count, units, a.argument(), b.argument(), sums.argument(), part * CUBES);
        }
        kernels::total::launch(client, CubeCount::new_single(), units, sums.argument(), total.argument());
    });
    Data::outcome(client, ms, &[total])
}

fn matmul(client: &Client, n: usize) -> Outcome {
    let (c, a, b) = (Data::<f32>::empty(client, n * n), uniform(client, n * n, 1), uniform(client, n * n, 2));
    let ms = time(client, || {
        let (count, units) = (CubeCount::new_2d(n as u32 / 16, n as u32 / 16), CubeDim::new_2d(16, 16));
        kernels::matmul::launch(client, count, units, a.argument(), b.argument(), c.argument(), n);
    });
    Data::outcome(client, ms, &[c])
}

fn nbody(client: &Client, n: usize) -> Outcome {
    let (force, positions) = (Data::<f32>::empty(client, n), [1, 2, 3].map(|salt| uniform(client, n, salt)));
    let ms = time(client, || {
        let [x, y, z] = positions.each_ref().map(Data::argument);
        kernels::nbody::launch(client, cubes(n), CubeDim::new_1d(256), x, y, z, force.argument());
    });
    Data::outcome(client, ms, &[force])
}
