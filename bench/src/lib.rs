//! The names of the workloads and of their groups, which `yardstick` and `compare` share.
#![forbid(unsafe_code)]

use anyhow::{Result, bail};

/// Workloads that can be named together on the command line, and that have a geometric mean of their own.
pub struct Group {
    /// What the command line calls it.
    pub name: &'static str,
    /// The names of its workloads.
    pub workloads: &'static [&'static str],
}

/// The twelve workloads that Falx was tuned on. They run when no workload is named.
pub const YARDSTICK: Group = Group {
    name: "yardstick",
    workloads: &[
        "chain",
        "roundtrip",
        "triad",
        "dot",
        "matmul",
        "nbody",
        "jacobi",
        "histogram",
        "transcend",
        "mandelbrot",
        "pipeline",
        "cg",
    ],
};

/// Eight common kernels, written plainly. They have no `fast_math` form.
pub const FIELD: Group = Group {
    name: "field",
    workloads: &["median", "moldyn", "lbm", "blackscholes", "montecarlo", "needle", "fft", "atax"],
};

/// Four plain kernels of other kinds, for which nothing was tuned. They have no `fast_math` form either.
pub const UNSEEN: Group = Group { name: "unseen", workloads: &["search", "crc", "rays", "warp"] };

/// Three more kernels, whose only peer is DPC++.
pub const OTHERS: Group = Group { name: "others", workloads: &["transpose", "stencil3d", "kmeans"] };

/// Copies to and on the device, whose only peer is CUDA.
pub const TRANSFERS: Group =
    Group { name: "transfers", workloads: &["upload_pageable", "upload_pinned", "device_copy"] };

/// Kernels that only memory should limit. Their peer is CUDA's device copy of as many bytes.
pub const BANDWIDTH: Group = Group { name: "bandwidth", workloads: &["triad_f16", "triad_bf16", "copy_structs"] };

pub const GROUPS: [Group; 6] = [YARDSTICK, FIELD, UNSEEN, OTHERS, TRANSFERS, BANDWIDTH];

/// The workloads that measure the cost of a launch or of a wait. All others measure throughput.
pub const LATENCY: [&str; 2] = ["chain", "roundtrip"];

/// Turns names of workloads and of groups into names of workloads, each once and in the order of [`GROUPS`].
///
/// # Errors
///
/// A name is unknown, or `fast_math` is set and a workload has no such form.
pub fn select(names: &[String], fast_math: bool) -> Result<Vec<&'static str>> {
    if names.is_empty() {
        return Ok(YARDSTICK.workloads.to_vec());
    }
    let is_known = |name: &str| GROUPS.iter().any(|group| group.name == name || group.workloads.contains(&name));
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        let list: String = GROUPS.iter().map(|it| format!("\n  {}: {}", it.name, it.workloads.join(", "))).collect();
        bail!("there is no workload or group `{unknown}`; the groups and their workloads are:{list}");
    }
    let is_named = |wanted: &str| names.iter().any(|name| name == wanted);
    let chosen: Vec<&str> = (GROUPS.iter())
        .flat_map(|group| group.workloads.iter().copied().filter(|name| is_named(group.name) || is_named(name)))
        .collect();
    if let Some(name) =
        chosen.iter().find(|name| fast_math && [FIELD, UNSEEN].iter().any(|it| it.workloads.contains(name)))
    {
        bail!("`{name}` is written plainly, and has no `fast_math` form; leave out `--fast-math`");
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(names: &str, fast_math: bool) -> Result<Vec<&'static str>> {
        select(&names.split_whitespace().map(String::from).collect::<Vec<String>>(), fast_math)
    }

    #[test]
    fn a_group_stands_for_its_workloads_and_none_runs_twice() {
        assert_eq!(selected("others kmeans dot", false).unwrap(), ["dot", "transpose", "stencil3d", "kmeans"]);
        assert_eq!(["", "field", "yardstick field"].map(|names| selected(names, false).unwrap().len()), [12, 8, 20]);
    }

    #[test]
    fn an_unknown_name_is_refused_and_so_is_fast_math_for_field() {
        assert!(selected("dot feild", false).unwrap_err().to_string().contains("`feild`"));
        assert!(selected("nbody fft", true).unwrap_err().to_string().contains("`fft`"));
    }
}
