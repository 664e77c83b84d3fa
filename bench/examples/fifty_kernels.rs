//! A crate of 50 kernels, for timing rustc: five copies of ten. Build it once, and then time
//! `touch bench/examples/fifty_kernels.rs && CARGO_INCREMENTAL=0 cargo build -p falx-bench --example fifty_kernels`.

macro_rules! ten_kernels {
    ($($copy:ident)*) => {$(
        mod $copy {
            use falx::prelude::*;

            #[device]
            #[derive(Element, Clone, Copy, PartialEq)]
            #[repr(C)]
            struct Body {
                position: [f32; 3],
                mass: f32,
            }

            #[device]
            impl Body {
                fn distance(&self, other: &Self) -> f32 {
                    let mut square = 0.0;
                    for (a, b) in self.position.iter().zip(other.position.iter()) {
                        square += (a - b).powi(2);
                    }
                    square.sqrt()
                }
            }

            #[kernel]
            fn saxpy(it: Item, a: f32, x: &[f32], y: &mut [f32]) {
                y[it.index()] += a * x[it.index()];
            }

            #[kernel]
            fn dot(it: Item, x: &[f32], y: &[f32], sum: &mut Reducer<f32, Sum>) {
                sum.combine(x[it.index()] * y[it.index()]);
            }

            #[kernel]
            fn product(it: Item<2>, a: &Grid<f32, 2>, b: &Grid<f32, 2>, c: &mut Grid<f32, 2>) {
                let ([row, column], mut sum) = (it.id(), 0.0);
                for k in 0..a.shape()[1] {
                    sum = a[[row, k]].mul_add(b[[k, column]], sum);
                }
                c[[row, column]] = sum;
            }

            #[kernel]
            fn blur(it: Item, input: &[f32], out: &mut [f32]) {
                let (i, mut sum) = (it.index(), 0.0);
                for k in i.saturating_sub(2)..(i + 3).min(input.len()) {
                    sum += input[k];
                }
                out[i] = (sum / 5.0).clamp(0.0, 1.0);
            }

            #[kernel]
            fn histogram(it: Item, values: &[f32], bins: &[Atomic<u32>]) {
                if let Some(bin) = bins.get((values[it.index()].abs() * 8.0) as usize) {
                    bin.fetch_add(1);
                }
            }

            #[kernel]
            fn potential(it: Item, bodies: &[Body], out: &mut [f32]) {
                let own = bodies[it.index()];
                for other in bodies {
                    if *other != own {
                        out[it.index()] -= other.mass / own.distance(other).max(1e-3);
                    }
                }
            }

            #[kernel]
            fn mandelbrot(it: Item, out: &mut [u32]) {
                let (c, mut z, mut steps) = (it.index() as f32 / 64.0 - 2.0, (0.0f32, 0.0f32), 0);
                while steps < 100 && z.0.hypot(z.1) < 2.0 {
                    z = (z.0 * z.0 - z.1 * z.1 + c, 2.0 * z.0 * z.1 + 0.5);
                    steps += 1;
                }
                out[it.index()] = steps;
            }

            #[kernel]
            fn hash(it: Item, out: &mut [u32]) {
                let mut state = it.index() as u32;
                for round in (0..8u32).rev() {
                    state = state.wrapping_mul(0x9e37_79b9).rotate_left(round) ^ state >> 7;
                }
                out[it.index()] = match state % 4 {
                    0 => state.count_ones(),
                    1 | 2 => state.leading_zeros(),
                    _ => state.checked_add(7).unwrap_or(0),
                };
            }

            #[kernel]
            fn softmax(it: Item, width: usize, values: &mut [f32]) {
                let (row, mut largest, mut sum) = (&mut values[it.index() * width..][..width], f32::MIN, 0.0);
                for &value in row.iter() {
                    largest = largest.max(value);
                }
                for value in row.iter_mut() {
                    *value = (*value - largest).exp();
                    sum += *value;
                }
                for value in row {
                    *value /= sum;
                }
            }

            #[kernel]
            fn tree_sum(it: NdItem, values: &[f32], part: &mut [f32], out: &mut [f32]) {
                let (lane, mut half) = (it.local_index(), part.len() / 2);
                part[lane] = values[it.index()];
                while half > 0 {
                    it.barrier();
                    if lane < half {
                        part[lane] += part[lane + half];
                    }
                    half /= 2;
                }
                if lane == 0 {
                    out[it.group_index()] = part[0];
                }
            }

            pub fn run(queue: &Queue) -> falx::Result<()> {
                let ([x, y], [a, b], counts) = ([(); 2].map(|()| Buffer::new(8)), [(); 2].map(|()| Buffer::new([2, 2])), Buffer::new(8));
                queue.parallel_for(8, saxpy(2.0, &x, &y))?;
                queue.parallel_for(8, dot(&x, &y, &Buffer::new(1)))?;
                queue.parallel_for([2, 2], product(&a, &a, &b))?;
                queue.parallel_for(8, blur(&x, &y))?;
                queue.parallel_for(8, histogram(&x, &counts))?;
                queue.parallel_for(8, potential(&Buffer::new(8), &y))?;
                queue.parallel_for(8, mandelbrot(&counts))?;
                queue.parallel_for(8, hash(&counts))?;
                queue.parallel_for(2, softmax(4, &y))?;
                queue.parallel_for(NdRange::new(8, 4), tree_sum(&x, Local::new(4), &y))?.wait()
            }
        }
    )*

        fn main() -> falx::Result<()> {
            let queue = falx::Queue::new()?;
            $($copy::run(&queue)?;)*
            Ok(())
        }
    };
}
ten_kernels!(first second third fourth fifth);
