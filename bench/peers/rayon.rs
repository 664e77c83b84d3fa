//! The yardstick as a Rust user would write it with rayon.
use rayon::prelude::*;
use std::{hint::black_box, mem::swap, time::Instant};

/// Median milliseconds and checksum.
type Outcome = (f64, f64);

fn mix(i: usize, salt: u32) -> u32 {
    let h = (i as u32).wrapping_add(salt.wrapping_mul(0x9E37_79B9));
    let h = (h ^ (h >> 16)).wrapping_mul(0x85EB_CA6B);
    let h = (h ^ (h >> 13)).wrapping_mul(0xC2B2_AE35);
    h ^ (h >> 16)
}

fn uniform<T: From<f32>>(n: usize, salt: u32) -> Vec<T> {
    (0..n).map(|i| T::from((mix(i, salt) >> 8) as f32 / (1 << 24) as f32)).collect()
}

fn checksum<T: Copy + Into<f64>>(v: &[T]) -> f64 {
    v.iter().enumerate().map(|(i, &x)| x.into() * (1 + i % 7) as f64).sum()
}

fn median_ms<S>(state: &mut S, reset: impl Fn(&mut S), run: impl Fn(&mut S)) -> f64 {
    let mut time = |_| {
        reset(state);
        let start = Instant::now();
        run(black_box(state));
        start.elapsed().as_secs_f64() * 1e3
    };
    time(0);
    let mut ms: Vec<f64> = (0..7).map(time).collect();
    ms.sort_by(f64::total_cmp);
    ms[3]
}

/// Times a job that overwrites all of an `n`-element output.
fn produce<T: Copy + Default + Into<f64>>(n: usize, run: impl Fn(&mut Vec<T>)) -> Outcome {
    let mut out = vec![T::default(); n];
    (median_ms(&mut out, |_| {}, run), checksum(&out))
}

fn map2<T: Copy + Send + Sync>(o: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T) -> T + Sync) {
    o.par_iter_mut().zip(a).zip(b).for_each(|((o, &a), &b)| *o = f(a, b));
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.par_iter().zip(b).map(|(a, b)| a * b).sum()
}

fn step(a: &mut [u32], k: u32) {
    a.par_iter_mut().enumerate().for_each(|(i, a)| *a = a.wrapping_mul(3).wrapping_add(k).wrapping_add(i as u32));
}

fn chain(n: usize) -> Outcome {
    let mut a = [0; 64];
    (median_ms(&mut a, |a| a.fill(0), |a| (0..n as u32).for_each(|k| step(a, k))), checksum(&a))
}

fn roundtrip(n: usize) -> Outcome {
    let mut a = [0; 64];
    let run = |a: &mut [u32; 64]| {
        let mut seen = 1;
        for _ in 0..n {
            step(a, seen);
            seen = a[1] >> 3;
        }
    };
    (median_ms(&mut a, |a| a.fill(0), run), checksum(&a))
}

fn triad(n: usize) -> Outcome {
    let (b, c) = (uniform::<f64>(n, 1), uniform(n, 2));
    produce(n, |a| map2(a, &b, &c, |b, c| b + 0.4 * c))
}

fn dot(n: usize) -> Outcome {
    let (a, b) = (uniform(n, 1), uniform(n, 2));
    produce(1, |s| s[0] = inner(&a, &b))
}

/// Multiplies each row by the matrix, in the loop order that suits a CPU. The other peers use tiles in local memory.
fn matmul(n: usize) -> Outcome {
    let (a, b) = (uniform::<f32>(n * n, 1), uniform::<f32>(n * n, 2));
    produce(n * n, |c: &mut Vec<f32>| {
        c.par_chunks_mut(n).zip(a.par_chunks(n)).for_each(|(c, a)| {
            c.fill(0.0);
            for (a, b) in a.iter().zip(b.chunks(n)) {
                c.iter_mut().zip(b).for_each(|(c, b)| *c += a * b);
            }
        })
    })
}

fn nbody(n: usize) -> Outcome {
    let (x, y, z) = (uniform::<f32>(n, 1), uniform::<f32>(n, 2), uniform::<f32>(n, 3));
    produce(n, |f: &mut Vec<f32>| {
        f.par_iter_mut().enumerate().for_each(|(i, f)| {
            let (mut ax, mut ay, mut az) = (0.0f32, 0.0, 0.0);
            for ((xj, yj), zj) in x.iter().zip(&y).zip(&z) {
                let (dx, dy, dz) = (xj - x[i], yj - y[i], zj - z[i]);
                let inv = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
                let w = inv * inv * inv;
                (ax, ay, az) = (ax + dx * w, ay + dy * w, az + dz * w);
            }
            *f = (ax * ax + ay * ay + az * az).sqrt();
        })
    })
}

fn jacobi(n: usize) -> Outcome {
    let first = uniform::<f32>(n * n, 1);
    let mut grids = (first.clone(), first.clone());
    let run = |(a, b): &mut (Vec<f32>, Vec<f32>)| {
        for _ in 0..50 {
            b[n..n * (n - 1)].par_chunks_mut(n).enumerate().for_each(|(r, b)| {
                let [up, mid, down] = [0, 1, 2].map(|k| &a[(r + k) * n..][..n]);
                for (((b, up), mid), down) in b[1..].iter_mut().zip(&up[1..]).zip(mid.windows(3)).zip(&down[1..]) {
                    *b = 0.25 * (up + mid[0] + mid[2] + down);
                }
            });
            swap(a, b);
        }
    };
    (median_ms(&mut grids, |g| *g = (first.clone(), first.clone()), run), checksum(&grids.0))
}

fn histogram(n: usize) -> Outcome {
    let v: Vec<u32> = (0..n).map(|i| mix(i, 1)).collect();
    let count = |chunk: &[u32]| {
        let mut part = [0u32; 256];
        chunk.iter().for_each(|v| part[(v >> 24) as usize] += 1);
        part
    };
    let add = |a: [u32; 256], b: [u32; 256]| std::array::from_fn(|i| a[i] + b[i]);
    produce(256, |bins| *bins = v.par_chunks(256 * 64).map(count).reduce(|| [0; 256], add).to_vec())
}

fn transcend(n: usize) -> Outcome {
    let (a, b) = (uniform::<f32>(n, 1), uniform(n, 2));
    produce(n, |o| map2(o, &a, &b, |x, y| (-x * y).exp() * (1.0 + x).ln() + (3.0 * y).sin() * x.sqrt()))
}

fn mandelbrot(n: usize) -> Outcome {
    let pixel = 2.5 / n as f32;
    produce(n * n, |o: &mut Vec<u32>| {
        o.par_chunks_mut(n).enumerate().for_each(|(row, o)| {
            for (col, o) in o.iter_mut().enumerate() {
                let (cx, cy) = (col as f32 * pixel - 2.0, row as f32 * pixel - 1.25);
                let (mut x, mut y, mut k) = (0.0f32, 0.0f32, 0);
                while k < 256 && x * x + y * y <= 4.0 {
                    (x, y, k) = (x * x - y * y + cx, 2.0 * x * y + cy, k + 1);
                }
                *o = k;
            }
        })
    })
}

fn pipeline(n: usize) -> Outcome {
    let (a, b) = (uniform::<f32>(n, 1), uniform(n, 2));
    let mut arrays = [(); 3].map(|()| vec![0.0; n]);
    let run = |[o, s, t]: &mut [Vec<f32>; 3]| {
        map2(s, &a, &b, |x, y| x + y);
        map2(t, s, &a, |x, y| x * y);
        map2(s, t, &b, |x, y| x - 0.5 * y);
        map2(t, s, &a, |x, y| x.max(0.25 * y));
        map2(s, t, &b, |x, y| x * x + y);
        map2(o, s, &a, |x, y| 0.5 * (x + y));
    };
    (median_ms(&mut arrays, |_| {}, run), checksum(&arrays[0]))
}

fn cg(side: usize) -> Outcome {
    let n = side * side;
    let (mut start, mut column, mut value) = (vec![0u32], vec![], vec![]);
    for i in 0..n {
        let near = [
            (i >= side, i.wrapping_sub(side)),
            (i % side > 0, i.wrapping_sub(1)),
            (true, i),
            (i % side < side - 1, i + 1),
            (i < n - side, i + side),
        ];
        for (_, c) in near.into_iter().filter(|(inside, _)| *inside) {
            column.push(c as u32);
            value.push(if c == i { 4.0 } else { -1.0 });
        }
        start.push(column.len() as u32);
    }
    let rhs = uniform::<f64>(n, 1);
    let fresh = || [vec![0.0; n], rhs.clone(), rhs.clone(), vec![0.0; n]];
    let run = |[x, r, p, w]: &mut [Vec<f64>; 4]| {
        let mut rr = inner(r, r);
        for _ in 0..100 {
            w.par_iter_mut().enumerate().for_each(|(i, w)| {
                *w = (start[i] as usize..start[i + 1] as usize).map(|j| value[j] * p[column[j] as usize]).sum();
            });
            let alpha = rr / inner(p, w);
            (&mut x[..], &mut r[..], &p[..], &w[..]).into_par_iter().for_each(|(x, r, p, w)| {
                *x += alpha * p;
                *r -= alpha * w;
            });
            let next = inner(r, r);
            let beta = next / rr;
            p.par_iter_mut().zip(&r[..]).for_each(|(p, r)| *p = r + beta * *p);
            rr = next;
        }
    };
    let mut arrays = fresh();
    (median_ms(&mut arrays, |a| *a = fresh(), run), checksum(&arrays[0]))
}

fn main() {
    type Workload = (&'static str, fn(usize) -> Outcome, [usize; 2]);
    let all: [Workload; 12] = [
        ("chain", chain, [10000, 10000]),
        ("roundtrip", roundtrip, [2000, 2000]),
        ("triad", triad, [1 << 25, 1 << 28]),
        ("dot", dot, [1 << 25, 1 << 28]),
        ("matmul", matmul, [1024, 4096]),
        ("nbody", nbody, [8192, 131072]),
        ("jacobi", jacobi, [2048, 8192]),
        ("histogram", histogram, [1 << 24, 1 << 28]),
        ("transcend", transcend, [1 << 22, 1 << 27]),
        ("mandelbrot", mandelbrot, [1024, 8192]),
        ("pipeline", pipeline, [1 << 24, 1 << 28]),
        ("cg", cg, [512, 2048]),
    ];
    let args: Vec<String> = std::env::args().skip(1).collect();
    let Some(size) = ["small", "large"].iter().position(|s| args.first().is_some_and(|a| a == s)) else {
        eprintln!("usage: yardstick-rayon small|large [WORKLOAD...]");
        std::process::exit(2);
    };
    for (name, run, sizes) in all {
        if args.len() == 1 || args[1..].iter().any(|a| a == name) {
            let n = black_box(sizes[size]);
            let (ms, checksum) = run(n);
            println!(r#"{{"workload":"{name}","n":{n},"ms":{ms:.4},"checksum":{checksum:.10e}}}"#);
        }
    }
}
