//! Solves `A x = 1` by Jacobi-preconditioned conjugate gradients, for a symmetric positive definite matrix.
//!
//! `cargo run --release --example cg -- FILE.mtx`

mod matrix_market;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use falx::prelude::*;

use crate::matrix_market::Matrix;

/// The length of the residual at which to stop, relative to that of the right-hand side.
const TOLERANCE: f64 = 1e-8;

/// One stored value of a sparse row.
#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Entry {
    column: usize,
    value: f64,
}

/// `w = A p`, and `p · w`.
#[kernel]
fn multiply(it: Item, starts: &[usize], entries: &[Entry], p: &[f64], w: &mut [f64], pw: &mut Reducer<f64, Sum>) {
    let (i, mut sum) = (it.index(), 0.0);
    for entry in &entries[starts[i]..starts[i + 1]] {
        sum += entry.value * p[entry.column];
    }
    w[i] = sum;
    pw.combine(p[i] * sum);
}

/// Moves the solution `x` along `p`, and the residual `r` with it.
#[kernel]
fn step(it: Item, rz: &[f64], pw: &[f64], p: &[f64], w: &[f64], x: &mut [f64], r: &mut [f64]) {
    let (i, length) = (it.index(), rz[0] / pw[0]);
    x[i] += length * p[i];
    r[i] -= length * w[i];
}

/// `r · r`, and `r · z` for the preconditioned residual `z`.
#[kernel]
fn measure(it: Item, r: &[f64], diagonal: &[f64], rr: &mut Reducer<f64, Sum>, rz: &mut Reducer<f64, Sum>) {
    let i = it.index();
    rr.combine(r[i] * r[i]);
    rz.combine(r[i] * r[i] / diagonal[i]);
}

/// Chooses the next direction.
#[kernel]
fn turn(it: Item, rz: &[f64], old_rz: &[f64], r: &[f64], diagonal: &[f64], p: &mut [f64]) {
    let i = it.index();
    p[i] = r[i] / diagonal[i] + rz[0] / old_rz[0] * p[i];
}

/// Returns the number of iterations, and the solution.
fn solve(queue: &Queue, matrix: Matrix) -> Result<(usize, Vec<f64>), Box<dyn Error>> {
    let (n, diagonal) = (matrix.size(), Buffer::from(matrix.diagonal()));
    let (starts, entries) = (Buffer::from(matrix.starts), Buffer::from(matrix.entries));
    let (x, p, w, r) = (Buffer::new(n), Buffer::new(n), Buffer::new(n), Buffer::from(vec![1.0; n]));
    let [rr, pw, even_rz, odd_rz] = [(); 4].map(|()| Buffer::from(vec![1.0]));
    let measure_into = |q: &Queue, rz: &Buffer<f64>| {
        q.parallel_for(n, measure(&r, &diagonal, rr.write_only().no_init(), rz.write_only().no_init())).map(drop)
    };
    // `step` and `measure` fuse, so that `r` is read once. Two graphs alternate, to swap old and new `rz`.
    let record = |rz: &Buffer<f64>, other_rz: &Buffer<f64>| {
        queue.record(|q| {
            q.parallel_for(n, turn(rz, other_rz, &r, &diagonal, &p))?;
            q.parallel_for(n, multiply(&starts, &entries, &p, &w, pw.write_only().no_init()))?;
            q.parallel_for(n, step(rz, &pw, &p, &w, &x, &r))?;
            measure_into(q, other_rz)
        })
    };
    let graphs = [record(&even_rz, &odd_rz)?, record(&odd_rz, &even_rz)?];
    measure_into(queue, &even_rz)?;

    // Exact arithmetic needs at most `n` iterations. Rounding can need several times as many.
    let limit = 10 * n + 100;
    for iteration in 0..=limit {
        let residual = (rr.host_read()?[0] / n as f64).sqrt();
        if pw.host_read()?[0] <= 0.0 || !residual.is_finite() {
            return Err(format!(
                "no convergence: iteration {iteration} shows that the matrix is not positive definite"
            )
            .into());
        }
        if residual <= TOLERANCE {
            return Ok((iteration, x.into_vec()?));
        }
        queue.replay(&graphs[iteration % 2])?;
    }
    let residual = (rr.host_read()?[0] / n as f64).sqrt();
    Err(format!("no convergence in {limit} iterations: the relative residual is still {residual:.1e}").into())
}

fn run(arguments: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    let [path] = arguments else { return Err("usage: cg FILE.mtx".into()) };
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let matrix = Matrix::parse(&String::from_utf8_lossy(&bytes)).map_err(|why| format!("{}: {why}", path.display()))?;
    let queue = Queue::new()?;
    println!("device: {}", queue.device());
    let (iterations, solution) = solve(&queue, matrix)?;
    println!("iterations: {iterations}");
    println!("2-norm: {}", six_digits(solution.into_iter().fold(0.0, f64::hypot)));
    Ok(())
}

/// Formats six significant digits, which is what the tolerance supports for a well-conditioned matrix.
fn six_digits(value: f64) -> String {
    if (1e-3..1e6).contains(&value) {
        format!("{value:.*}", (5.0 - value.log10().floor()) as usize)
    } else {
        format!("{value:.5e}")
    }
}

fn main() -> ExitCode {
    let outcome = run(&std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<PathBuf>>());
    outcome.map_err(|error| eprintln!("cg: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[test]
fn the_second_difference_has_a_parabola_for_its_solution() {
    let n = 50;
    let rows: String = (1..=n)
        .map(|i| format!("{i} {i} 2\n") + &if i > 1 { format!("{i} {} -1\n", i - 1) } else { String::new() })
        .collect();
    let text = format!("%%MatrixMarket matrix coordinate real symmetric\n{n} {n} {}\n{rows}", 2 * n - 1);
    falx_test_harness::on_every_device(|queue| {
        let (iterations, x) = solve(queue, Matrix::parse(&text).unwrap()).unwrap();
        assert_eq!(iterations, n / 2);
        assert!((1..=n).all(|i| (x[i - 1] - (i * (n + 1 - i)) as f64 / 2.0).abs() < 1e-6), "{x:?}");
        Ok(())
    });
}

#[test]
fn an_indefinite_matrix_does_not_converge() {
    let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 1\n2 1 -5\n2 2 2\n";
    falx_test_harness::on_every_device(|queue| {
        let error = solve(queue, Matrix::parse(text).unwrap()).unwrap_err();
        assert!(error.to_string().contains("not positive definite"), "{error}");
        Ok(())
    });
}
