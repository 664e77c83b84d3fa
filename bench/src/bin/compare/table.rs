//! The results against one peer, as a Markdown table.

use std::fmt::Write;

/// The workloads whose results are integers, and so must be equal.
const EXACT: [&str; 6] = ["chain", "roundtrip", "histogram", "upload_pageable", "upload_pinned", "device_copy"];
const TOLERANCE: f64 = 1e-5;

#[derive(Clone, Copy)]
pub struct Run {
    pub ms: f64,
    pub checksum: f64,
}

/// One workload: for each round, Falx's run and the peer's.
pub struct Row {
    name: String,
    rounds: Vec<(Run, Run)>,
}

impl Row {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), rounds: Vec::new() }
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

    /// A round in which the checksums differ.
    fn disagreement(&self) -> Option<&(Run, Run)> {
        let tolerance = if EXACT.contains(&&*self.name) { 0.0 } else { TOLERANCE };
        let is_close = |falx: f64, peer: f64| (falx - peer).abs() <= tolerance * peer.abs();
        self.rounds.iter().find(|(falx, peer)| !is_close(falx.checksum, peer.checksum))
    }

    pub fn agrees(&self) -> bool {
        self.disagreement().is_none()
    }
}

pub fn show(falx: &str, peer: &str, rows: &[Row]) -> String {
    let mut table = format!("| workload | {falx}, ms | {peer}, ms | ratio | checksum |\n|---|--:|--:|--:|---|\n");
    for row in rows {
        let verdict = row
            .disagreement()
            .map_or("same".into(), |(falx, peer)| format!("DIFFERS: {:e} and {:e}", falx.checksum, peer.checksum));
        let (ours, theirs) = (row.median(|round| round.0.ms), row.median(|round| round.1.ms));
        let _ = writeln!(table, "| {} | {ours:.3} | {theirs:.3} | {:.2} | {verdict} |", row.name, row.ratio());
    }
    let mean = (rows.iter().map(|row| row.ratio().ln()).sum::<f64>() / rows.len() as f64).exp();
    table + &format!("| geometric mean | | | {mean:.2} | |\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(name: &str, rounds: &[[f64; 4]]) -> Row {
        let run = |ms, checksum| Run { ms, checksum };
        Row { name: name.into(), rounds: rounds.iter().map(|&[a, b, x, y]| (run(a, x), run(b, y))).collect() }
    }

    #[test]
    fn a_ratio_is_the_median_of_the_rounds_own_ratios() {
        let rows = [row("dot", &[[1.0, 8.0, 1.0, 1.0], [10.0, 20.0, 1.0, 1.0], [2.0, 30.0, 1.0, 1.0]])];
        assert!(show("a", "b", &rows).contains("| dot | 2.000 | 20.000 | 8.00 | same |"));
    }

    #[test]
    fn checksums_of_floats_may_differ_a_little_and_those_of_integers_not_at_all() {
        let agrees = |name, ours| row(name, &[[1.0, 1.0, ours, 1e6]]).agrees();
        assert!(agrees("dot", 1e6 + 9.0) && agrees("chain", 1e6));
        assert!(!agrees("dot", 1e6 + 11.0) && !agrees("chain", 1e6 + 1.0) && !agrees("dot", f64::NAN));
    }
}
