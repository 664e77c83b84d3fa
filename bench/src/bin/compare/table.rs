//! The results against one peer, as a Markdown table.

use std::fmt::Write;

use falx_bench::{GROUPS, LATENCY, group_of};

/// The relative difference that checksums may have, unless the workload has a tolerance of its own.
const TOLERANCE: f64 = 1e-5;
/// The tolerance under fast maths, where each compiler rounds differently. A point of `mandelbrot` near
/// the edge of the set then escapes at another step.
const FAST_MATH_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Run {
    pub ms: f64,
    pub checksum: f64,
}

/// One workload: for each round, Falx's run and the peer's.
pub struct Row {
    name: String,
    tolerance: f64,
    rounds: Vec<(Run, Run)>,
}

impl Row {
    pub fn new(name: &str, fast_math: bool) -> Self {
        let tolerance = match group_of(name).and_then(|group| group.tolerances.iter().find(|own| own.0 == name)) {
            Some(&(_, own)) => own,
            None if fast_math => FAST_MATH_TOLERANCE,
            None => TOLERANCE,
        };
        Self { name: name.into(), tolerance, rounds: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn add(&mut self, falx: Run, peer: Run) {
        self.rounds.push((falx, peer));
    }

    fn median(&self, of: impl Fn(&(Run, Run)) -> f64) -> f64 {
        let mut values: Vec<f64> = self.rounds.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
    }

    fn ratio(&self) -> f64 {
        self.median(|(falx, peer)| peer.ms / falx.ms)
    }

    /// Finds a round in which the checksums differ.
    fn disagreement(&self) -> Option<&(Run, Run)> {
        let is_close = |falx: f64, peer: f64| (falx - peer).abs() <= self.tolerance * peer.abs();
        self.rounds.iter().find(|(falx, peer)| !is_close(falx.checksum, peer.checksum))
    }

    pub fn agrees(&self) -> bool {
        self.disagreement().is_none()
    }
}

pub fn show(falx: &str, peer: &str, rows: &[Row]) -> String {
    let mut table = format!("| workload | {falx}, ms | {peer}, ms | ratio | checksum |\n|---|--:|--:|--:|---|\n");
    for row in rows {
        if row.rounds.is_empty() {
            let _ = writeln!(table, "| {} | | | | FAILED |", row.name);
            continue;
        }
        let verdict = row
            .disagreement()
            .map_or("agrees".into(), |(falx, peer)| format!("DIFFERS: {:e} and {:e}", falx.checksum, peer.checksum));
        let (ours, theirs) = (row.median(|round| round.0.ms), row.median(|round| round.1.ms));
        let _ = writeln!(table, "| {} | {ours:.3} | {theirs:.3} | {:.2} | {verdict} |", row.name, row.ratio());
    }
    for group in GROUPS {
        let all: Vec<&Row> =
            rows.iter().filter(|row| !row.rounds.is_empty() && group.workloads.contains(&&*row.name)).collect();
        let (latency, throughput): (Vec<&Row>, Vec<&Row>) = all.iter().partition(|row| LATENCY.contains(&&*row.name));
        if !latency.is_empty() && !throughput.is_empty() {
            table += &mean(&format!("{}, latency", group.name), &latency);
            table += &mean(&format!("{}, throughput", group.name), &throughput);
        }
        if !all.is_empty() {
            table += &mean(group.name, &all);
        }
    }
    table
}

/// The line of the table with the geometric mean of some rows' ratios, and the number of those rows.
fn mean(label: &str, rows: &[&Row]) -> String {
    let mean = (rows.iter().map(|row| row.ratio().ln()).sum::<f64>() / rows.len() as f64).exp();
    format!("| geometric mean of {label} ({}) | | | {mean:.2} | |\n", rows.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(name: &str, rounds: &[[f64; 4]]) -> Row {
        let run = |ms, checksum| Run { ms, checksum };
        Row { rounds: rounds.iter().map(|&[a, b, x, y]| (run(a, x), run(b, y))).collect(), ..Row::new(name, false) }
    }

    #[test]
    fn a_ratio_is_the_median_of_the_rounds_own_ratios() {
        let rows = [row("dot", &[[1.0, 8.0, 1.0, 1.0], [10.0, 20.0, 1.0, 1.0], [2.0, 30.0, 1.0, 1.0]])];
        assert!(show("a", "b", &rows).contains("| dot | 2.000 | 20.000 | 8.00 | agrees |"));
    }

    #[test]
    fn each_group_has_its_own_mean_and_latency_is_kept_apart_from_throughput() {
        let ratios = [("chain", 2.0), ("roundtrip", 8.0), ("dot", 0.25), ("cg", 4.0), ("fft", 1.0), ("lbm", 0.25)];
        let table = show("a", "b", &ratios.map(|(name, ratio)| row(name, &[[1.0, ratio, 1.0, 1.0]])));
        let means: Vec<&str> = table.lines().filter(|line| line.contains("mean")).collect();
        assert_eq!(
            means,
            [
                "| geometric mean of yardstick, latency (2) | | | 4.00 | |",
                "| geometric mean of yardstick, throughput (2) | | | 1.00 | |",
                "| geometric mean of yardstick (4) | | | 2.00 | |",
                "| geometric mean of field (2) | | | 0.50 | |",
            ]
        );
    }

    #[test]
    fn a_workload_that_never_ran_is_marked_and_stays_out_of_the_mean() {
        let table = show("a", "b", &[row("dot", &[]), row("cg", &[[1.0, 3.0, 1.0, 1.0]])]);
        assert!(table.ends_with("| geometric mean of yardstick (1) | | | 3.00 | |\n"));
        assert!(table.contains("| dot | | | | FAILED |"));
    }

    #[test]
    fn fast_maths_widens_the_tolerance_for_floats_and_can_still_fail() {
        let agrees =
            |name, ours| Row { rounds: row(name, &[[1.0, 1.0, ours, 1e6]]).rounds, ..Row::new(name, true) }.agrees();
        assert!(agrees("mandelbrot", 1e6 + 99.0));
        assert!(!agrees("mandelbrot", 1e6 + 101.0) && !agrees("histogram", 1e6 + 1.0));
    }

    #[test]
    fn checksums_of_floats_may_differ_a_little_and_those_of_integers_not_at_all() {
        let agrees = |name, ours| row(name, &[[1.0, 1.0, ours, 1e6]]).agrees();
        assert!(agrees("dot", 1e6 + 9.0) && agrees("chain", 1e6));
        assert!(!agrees("dot", 1e6 + 11.0) && !agrees("chain", 1e6 + 1.0) && !agrees("dot", f64::NAN));
    }
}
