//! The kernels of the groups `yardstick` and `others`, once exact and once with `fast_math`.

/// Makes a launch of the exact kernel, or of the `fast_math` one if the harness asks for that.
macro_rules! launch {
    ($harness:expr, $kernel:ident $(::<$generic:literal>)? ($($argument:expr),*)) => {
        if $harness.fast_math {
            $crate::kernels::fast::$kernel$(::<$generic>)?($($argument),*)
        } else {
            $crate::kernels::exact::$kernel$(::<$generic>)?($($argument),*)
        }
    };
}
pub(crate) use launch;

macro_rules! kernels {
    ($($kernel:item)*) => {
        pub mod exact {
            use falx::prelude::*;
            $(#[kernel] $kernel)*
        }

        pub mod fast {
            use falx::prelude::*;
            $(#[kernel(fast_math)] $kernel)*
        }
    };
}

kernels! {
    pub fn step(it: Item, k: u32, a: &mut [u32]) {
        let i = it.index();
        a[i] = a[i].wrapping_mul(3).wrapping_add(k).wrapping_add(i as u32);
    }

    pub fn triad(it: Item, b: &[f64], c: &[f64], a: &mut [f64]) {
        let i = it.index();
        a[i] = c[i].mul_add(0.4, b[i]);
    }

    pub fn inner(it: Item, a: &[f64], b: &[f64], sum: &mut Reducer<f64, Sum>) {
        sum.combine(a[it.index()] * b[it.index()]);
    }

    pub fn matmul(it: NdItem<2>, n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
        let (ta, tb) = (it.local::<[[f32; 16]; 16]>(), it.local::<[[f32; 16]; 16]>());
        let ([row, col], [y, x]) = (it.id(), it.local_id());
        let mut sum = 0.0;
        for t in (0..n).step_by(16) {
            (ta[y][x], tb[y][x]) = (a[row * n + t + x], b[(t + y) * n + col]);
            it.barrier();
            for k in 0..16 {
                sum = ta[y][k].mul_add(tb[k][x], sum);
            }
            it.barrier();
        }
        c[row * n + col] = sum;
    }

    pub fn nbody(it: Item, x: &[f32], y: &[f32], z: &[f32], force: &mut [f32]) {
        let i = it.index();
        let (mut ax, mut ay, mut az) = (0.0f32, 0.0f32, 0.0f32);
        for j in 0..x.len() {
            let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
            let inverse = 1.0 / (dz.mul_add(dz, dx.mul_add(dx, dy * dy)) + 0.01).sqrt();
            let w = inverse * inverse * inverse;
            (ax, ay, az) = (dx.mul_add(w, ax), dy.mul_add(w, ay), dz.mul_add(w, az));
        }
        force[i] = (ax * ax + ay * ay + az * az).sqrt();
    }

    pub fn jacobi(it: Item<2>, n: usize, a: &[f32], b: &mut [f32]) {
        let [row, col] = it.id();
        let i = (row + 1) * n + col + 1;
        b[i] = 0.25 * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]);
    }

    pub fn histogram(it: NdItem, values: &[u32], bins: &[Atomic<u32>]) {
        let part = it.local::<[Atomic<u32>; 256]>();
        let (l, base) = (it.local_index(), it.group_index() * 256 * 64);
        part[l].store(0);
        it.barrier();
        for k in 0..64 {
            part[(values[base + k * 256 + l] >> 24) as usize].fetch_add(1);
        }
        it.barrier();
        bins[l].fetch_add(part[l].load());
    }

    pub fn transcend(it: Item, a: &[f32], b: &[f32], o: &mut [f32]) {
        let (x, y) = (a[it.index()], b[it.index()]);
        o[it.index()] = (-x * y).exp() * (1.0 + x).ln() + (3.0 * y).sin() * x.sqrt();
    }

    pub fn mandelbrot(it: Item<2>, pixel: f32, o: &mut Grid<u32, 2>) {
        let [row, col] = it.id();
        let (cx, cy) = (col as f32 * pixel - 2.0, row as f32 * pixel - 1.25);
        let (mut x, mut y, mut k) = (0.0f32, 0.0f32, 0);
        while k < 256 && x * x + y * y <= 4.0 {
            (x, y) = (x * x - y * y + cx, (2.0 * x).mul_add(y, cy));
            k += 1;
        }
        o[it.id()] = k;
    }

    /// One of the six stages of the pipeline.
    pub fn stage<const STAGE: u32>(it: Item, a: &[f32], b: &[f32], o: &mut [f32]) {
        let (x, y) = (a[it.index()], b[it.index()]);
        o[it.index()] = match STAGE {
            1 => x + y,
            2 => x * y,
            3 => x - 0.5 * y,
            4 => x.max(0.25 * y),
            5 => x.mul_add(x, y),
            _ => 0.5 * (x + y),
        };
    }

    pub fn multiply(it: Item, start: &[u32], column: &[u32], value: &[f64], p: &[f64], w: &mut [f64]) {
        let (i, mut sum) = (it.index(), 0.0);
        for j in start[i] as usize..start[i + 1] as usize {
            sum = value[j].mul_add(p[column[j] as usize], sum);
        }
        w[i] = sum;
    }

    pub fn advance(it: Item, rr: &[f64], pw: &[f64], p: &[f64], w: &[f64], x: &mut [f64], r: &mut [f64]) {
        let (i, alpha) = (it.index(), rr[0] / pw[0]);
        x[i] = alpha.mul_add(p[i], x[i]);
        r[i] = (-alpha).mul_add(w[i], r[i]);
    }

    pub fn turn(it: Item, next: &[f64], rr: &[f64], r: &[f64], p: &mut [f64]) {
        let i = it.index();
        p[i] = (next[0] / rr[0]).mul_add(p[i], r[i]);
    }

    pub fn transpose(it: NdItem<2>, n: usize, a: &[f32], o: &mut [f32]) {
        let tile = it.local::<[[f32; 17]; 16]>();
        let ([y, x], top, left) = (it.local_id(), it.group_id()[0] * 16, it.group_id()[1] * 16);
        tile[y][x] = a[(top + y) * n + left + x];
        it.barrier();
        o[(left + y) * n + top + x] = tile[x][y];
    }

    pub fn stencil3d(it: Item<3>, a: &Grid<f32, 3>, b: &mut Grid<f32, 3>) {
        let (z, y, x) = (it.id()[0] + 1, it.id()[1] + 1, it.id()[2] + 1);
        let around = a[[z - 1, y, x]] + a[[z + 1, y, x]] + a[[z, y - 1, x]] + a[[z, y + 1, x]] + a[[z, y, x - 1]]
            + a[[z, y, x + 1]];
        b[[z, y, x]] = 0.125 * (around + a[[z, y, x]] + a[[z, y, x]]);
    }

    pub fn kmeans(it: Item, x: &[f32], y: &[f32], cx: &[f32], cy: &[f32], label: &mut [u32], cost: &mut Reducer<f64, Sum>) {
        let (i, mut least, mut nearest) = (it.index(), f32::INFINITY, 0);
        for c in 0..cx.len() {
            let (dx, dy) = (x[i] - cx[c], y[i] - cy[c]);
            let distance = dx.mul_add(dx, dy * dy);
            if distance < least {
                (least, nearest) = (distance, c as u32);
            }
        }
        label[i] = nearest;
        cost.combine(least as f64);
    }
}
