//! The peers, and the programs that have their workloads.

use std::fmt;

use clap::ValueEnum;
use falx_bench::{ALGORITHMS, BANDWIDTH, FIELD, FOURIER, LINALG, OTHERS, TRANSFERS, UNSEEN, YARDSTICK};

/// One program of a peer.
pub struct Program {
    /// The name of a binary, or of a source file.
    pub name: &'static str,
    pub origin: Origin,
    workloads: &'static [&'static str],
}

pub enum Origin {
    /// A binary of this package.
    Sibling,
    /// The binary of a package of its own, in this folder of `peers/`.
    Package(&'static str),
    /// A file of C++, with the flags that link it with its libraries. The text is built in, so that the binaries alone
    /// can be taken to another machine.
    Source { text: &'static str, link: &'static [&'static str] },
}

impl Program {
    const fn binary(name: &'static str, workloads: &'static [&'static str]) -> Self {
        Self { name, origin: Origin::Sibling, workloads }
    }
}

macro_rules! package {
    ($folder:literal, $workloads:expr) => {
        Program { name: concat!("peer-", $folder), origin: Origin::Package($folder), workloads: $workloads }
    };
}

macro_rules! source {
    ($name:literal, $workloads:expr $(, $link:literal)*) => {
        Program {
            name: $name,
            origin: Origin::Source { text: include_str!(concat!("../../../peers/", $name)), link: &[$($link),*] },
            workloads: $workloads,
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Peer {
    /// Needs nothing.
    Rayon,
    /// Needs this package's feature `rustfft`.
    Rustfft,
    /// Needs `icpx`, and its libraries in LD_LIBRARY_PATH.
    Dpcpp,
    /// A bare loop of launches on the first OpenCL device.
    Opencl,
    /// Needs this package's feature `faer`.
    Faer,
    /// Needs `nvcc`.
    Cuda,
    /// WGSL on wgpu. It is built only if it is named.
    Wgpu,
    /// CubeCL on its wgpu runtime. It is built only if it is named.
    Cubecl,
}

impl Peer {
    /// The device that Falx uses when it is compared with this peer.
    pub fn device(self) -> &'static str {
        match self {
            Self::Rayon => "cpu",
            Self::Dpcpp | Self::Opencl | Self::Faer | Self::Rustfft => "opencl:intel",
            Self::Cuda => "cuda",
            Self::Wgpu | Self::Cubecl => "vulkan",
        }
    }

    /// Whether its floats are always as loose as with fast maths. WGSL promises no more.
    pub fn is_approximate(self) -> bool {
        matches!(self, Self::Wgpu | Self::Cubecl)
    }

    fn programs(self) -> &'static [Program] {
        match self {
            Self::Rayon => const { &[Program::binary("peer-rayon", YARDSTICK.workloads)] },
            Self::Opencl => const { &[Program::binary("peer-opencl", &["chain"])] },
            Self::Faer => const { &[Program::binary("peer-faer", &["gemm_f32"])] },
            Self::Rustfft => const { &[Program::binary("peer-rustfft", FOURIER.workloads)] },
            Self::Wgpu => &[package!("wgpu", YARDSTICK.workloads), package!("wgpu", FIELD.workloads)],
            Self::Cubecl => &[package!("cubecl", &["chain", "triad", "dot", "matmul", "nbody"])],
            Self::Dpcpp => &[
                source!("sycl.cpp", YARDSTICK.workloads),
                source!("field.cpp", FIELD.workloads),
                source!("unseen.cpp", UNSEEN.workloads),
                source!("sycl_others.cpp", OTHERS.workloads),
            ],
            Self::Cuda => &[
                source!("cuda.cu", YARDSTICK.workloads),
                source!("field.cpp", FIELD.workloads),
                source!("unseen.cpp", UNSEEN.workloads),
                source!("cuda_transfers.cu", TRANSFERS.workloads),
                source!("cuda_bandwidth.cu", BANDWIDTH.workloads),
                source!("cub.cu", ALGORITHMS.workloads),
                source!("cublas.cu", LINALG.workloads, "-lcublas"),
                source!("cufft.cu", FOURIER.workloads, "-lcufft"),
            ],
        }
    }

    pub fn program(self, workload: &str) -> Option<&'static Program> {
        self.programs().iter().find(|program| program.workloads.contains(&workload))
    }

    pub fn has(self, workload: &str) -> bool {
        self.program(workload).is_some()
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rayon => "rayon",
            Self::Rustfft => "rustfft",
            Self::Dpcpp => "DPC++",
            Self::Opencl => "bare OpenCL",
            Self::Faer => "faer",
            Self::Cuda => "CUDA",
            Self::Wgpu => "wgpu",
            Self::Cubecl => "CubeCL",
        })
    }
}
