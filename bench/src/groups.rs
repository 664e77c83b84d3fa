//! The names of the workloads and of their groups.

use anyhow::{Result, bail};

/// Workloads that can be named together on the command line, and that have a geometric mean of their own.
pub struct Group {
    /// What the command line calls it.
    pub name: &'static str,
    /// The names of its workloads.
    pub workloads: &'static [&'static str],
    /// The binary of this package that holds Falx's side of them.
    pub binary: &'static str,
    /// Whether `--fast-math` is allowed.
    pub fast_math: bool,
    /// The relative difference that checksums may have, for workloads that do not take the usual one. With integers
    /// alone it is zero.
    pub tolerances: &'static [(&'static str, f64)],
}

/// The defaults for a group of kernels.
const KERNELS: Group = Group { name: "", workloads: &[], binary: "yardstick", fast_math: true, tolerances: &[] };
/// The defaults for a group of library functions.
const LIBRARY: Group = Group { binary: "libraries", fast_math: false, ..KERNELS };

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
    tolerances: &[("chain", 0.0), ("roundtrip", 0.0), ("histogram", 0.0)],
    ..KERNELS
};

/// Eight common kernels, written plainly. They have no `fast_math` form.
pub const FIELD: Group = Group {
    name: "field",
    workloads: &["median", "moldyn", "lbm", "blackscholes", "montecarlo", "needle", "fft", "atax"],
    fast_math: false,
    tolerances: &[("needle", 0.0)],
    ..KERNELS
};

/// Four plain kernels of other kinds, for which nothing was tuned. They have no `fast_math` form either.
pub const UNSEEN: Group =
    Group { name: "unseen", workloads: &["search", "crc", "rays", "warp"], fast_math: false, ..KERNELS };

/// Three more kernels, whose only peer is DPC++.
pub const OTHERS: Group = Group { name: "others", workloads: &["transpose", "stencil3d", "kmeans"], ..KERNELS };

/// Kernels with sub-groups and tiles. They have no peer, and no `fast_math` form.
pub const LANES: Group =
    Group { name: "lanes", workloads: &["softmax", "register_tiles", "local_tiles"], fast_math: false, ..KERNELS };

/// Copies to and on the device, whose only peer is CUDA.
pub const TRANSFERS: Group = Group {
    name: "transfers",
    workloads: &["upload_pageable", "upload_pinned", "device_copy"],
    tolerances: &[("upload_pageable", 0.0), ("upload_pinned", 0.0), ("device_copy", 0.0)],
    ..KERNELS
};

/// Kernels that only memory should limit. Their peer is CUDA's device copy of as many bytes.
pub const BANDWIDTH: Group =
    Group { name: "bandwidth", workloads: &["triad_f16", "triad_bf16", "copy_structs"], ..KERNELS };

/// `falx::algorithms` on random `u32`s, whose peer is CUB.
pub const ALGORITHMS: Group = Group {
    name: "algorithms",
    workloads: &["reduce", "scan", "compact", "sort", "sort_by_key"],
    tolerances: &[("reduce", 0.0), ("scan", 0.0), ("compact", 0.0), ("sort", 0.0), ("sort_by_key", 0.0)],
    ..LIBRARY
};

/// Matrix products, whose peers are cuBLAS and `faer`.
pub const LINALG: Group = Group {
    name: "linalg",
    workloads: &[
        "gemm_f32",
        "gemm_f16",
        "gemm_bf16",
        "gemm_wide_f32",
        "gemm_wide_f16",
        "gemm_ragged_f32",
        "gemm_ragged_f16",
    ],
    // Tensor cores round their sums towards zero.
    tolerances: &[("gemm_f16", 1e-4), ("gemm_bf16", 1e-4), ("gemm_wide_f16", 1e-4), ("gemm_ragged_f16", 1e-4)],
    ..LIBRARY
};

/// Forward transforms of `falx-fft`, whose peers are cuFFT and `rustfft`.
pub const FOURIER: Group = Group {
    name: "fourier",
    workloads: &["fft_4096", "fft_1000", "fft_prime", "fft_long", "fft_2d", "fft_real"],
    // Results in the wrong order would change these checksums only a little.
    tolerances: &[
        ("fft_4096", 1e-6),
        ("fft_1000", 1e-6),
        ("fft_prime", 1e-6),
        ("fft_long", 1e-6),
        ("fft_2d", 1e-6),
        ("fft_real", 1e-6),
    ],
    ..LIBRARY
};

pub const GROUPS: &[Group] =
    &[YARDSTICK, FIELD, UNSEEN, OTHERS, LANES, TRANSFERS, BANDWIDTH, ALGORITHMS, LINALG, FOURIER];

/// The group that has a workload.
pub fn group_of(workload: &str) -> Option<&'static Group> {
    GROUPS.iter().find(|group| group.workloads.contains(&workload))
}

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
    if let Some(name) = chosen.iter().find(|name| fast_math && group_of(name).is_some_and(|group| !group.fast_math)) {
        bail!("`{name}` has no `fast_math` form; leave out `--fast-math`");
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
    fn no_name_is_used_twice_and_each_tolerance_has_its_workload() {
        let mut names = std::collections::HashSet::new();
        for group in GROUPS {
            assert!(group.workloads.iter().chain([&group.name]).all(|name| names.insert(name)), "in {}", group.name);
            assert!(group.tolerances.iter().all(|(name, _)| group.workloads.contains(name)), "in {}", group.name);
        }
    }

    #[test]
    fn an_unknown_name_is_refused_and_so_is_fast_math_for_field() {
        assert!(selected("dot feild", false).unwrap_err().to_string().contains("`feild`"));
        assert!(selected("nbody fft", true).unwrap_err().to_string().contains("`fft`"));
    }
}
