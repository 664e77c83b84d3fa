//! The peers: which workloads each has, and how it is built and started.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use falx_bench::{ALGORITHMS, BANDWIDTH, FIELD, FOURIER, LINALG, OTHERS, TRANSFERS, UNSEEN, YARDSTICK};

/// The headers that the peers' sources include, by name.
const HEADERS: [(&str, &str); 3] = [
    ("device_array.hpp", include_str!("../../../peers/device_array.hpp")),
    ("harness.hpp", include_str!("../../../peers/harness.hpp")),
    ("portable.hpp", include_str!("../../../peers/portable.hpp")),
];

/// One program of a peer.
struct Program {
    /// The name of a binary of this package, or of a source file.
    name: &'static str,
    /// The sources are built in, so that the binaries alone can be taken to another machine.
    source: Option<&'static str>,
    workloads: &'static [&'static str],
    /// The flags that link a source file with its libraries.
    link: &'static [&'static str],
}

impl Program {
    const fn binary(name: &'static str, workloads: &'static [&'static str]) -> Self {
        Self { name, source: None, workloads, link: &[] }
    }
}

macro_rules! source {
    ($name:literal, $workloads:expr $(, $link:literal)*) => {
        Program {
            name: $name,
            source: Some(include_str!(concat!("../../../peers/", $name))),
            workloads: $workloads,
            link: &[$($link),*],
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
}

impl Peer {
    /// The device that Falx uses when it is compared with this peer.
    pub fn device(self) -> &'static str {
        match self {
            Self::Rayon => "cpu",
            Self::Dpcpp | Self::Opencl | Self::Faer | Self::Rustfft => "opencl:intel",
            Self::Cuda => "cuda",
        }
    }

    fn programs(self) -> &'static [Program] {
        match self {
            Self::Rayon => const { &[Program::binary("peer-rayon", YARDSTICK.workloads)] },
            Self::Opencl => const { &[Program::binary("peer-opencl", &["chain"])] },
            Self::Faer => const { &[Program::binary("peer-faer", &["gemm_f32"])] },
            Self::Rustfft => const { &[Program::binary("peer-rustfft", FOURIER.workloads)] },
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

    fn program(self, workload: &str) -> Option<&'static Program> {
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
        })
    }
}

/// The folder that holds this program and the package's other binaries. The peers are built there too.
pub struct Workshop {
    folder: PathBuf,
    fast_math: bool,
}

impl Workshop {
    /// Under `cargo run`, builds the other binaries of the package first.
    pub fn open(fast_math: bool) -> Result<Self> {
        ensure!(!cfg!(debug_assertions), "this is a debug build; add `--release`");
        if let Some(cargo) = env::var_os("CARGO") {
            let mut build = Command::new(cargo);
            build.args(["build", "--quiet", "--release", "-p", env!("CARGO_PKG_NAME"), "--bins"]);
            build.args(cfg!(feature = "rustfft").then_some("--features=rustfft"));
            run(build.args(cfg!(feature = "faer").then_some("--features=faer")))?;
        }
        Ok(Self { folder: env::current_exe()?.parent().context("this program is in no folder")?.into(), fast_math })
    }

    pub fn sibling(&self, name: &str) -> Command {
        Command::new(self.folder.join(name))
    }

    pub fn prepare(&self, peer: Peer, device: &str, workloads: &[&str]) -> Result<()> {
        ensure!(peer != Peer::Faer || cfg!(feature = "faer"), "it is not built; add `--features faer`");
        ensure!(peer != Peer::Rustfft || cfg!(feature = "rustfft"), "it is not built; add `--features rustfft`");
        falx::Device::find(device)?;
        workloads.iter().try_for_each(|workload| self.command(peer, workload).map(drop))
    }

    /// Builds the program that has the workload, unless it has been built from the same sources.
    pub fn command(&self, peer: Peer, workload: &str) -> Result<Command> {
        let program = peer.program(workload).with_context(|| format!("{peer} has no `{workload}`"))?;
        let Some(source) = program.source else { return Ok(self.sibling(program.name)) };
        let (compiler, flavour, flags): (&str, &str, &[&str]) = match peer {
            Peer::Cuda if self.fast_math => ("nvcc", "cuda-fast", &["--use_fast_math"]),
            Peer::Cuda => ("nvcc", "cuda", &[]),
            _ if self.fast_math => ("icpx", "fast", &[]),
            _ => ("icpx", "precise", &["-fp-model=precise"]),
        };
        let language: &[&str] = match peer {
            Peer::Cuda => &["-x", "cu", "-std=c++17", "-arch=native", "--extended-lambda"],
            _ => &["-fsycl"],
        };
        let folder = self.folder.join("peers").join(format!("{}-{flavour}", program.name));
        let binary = folder.join("peer");
        fs::create_dir_all(&folder)?;
        for (name, text) in [(program.name, source)].into_iter().chain(HEADERS) {
            if !fs::read_to_string(folder.join(name)).is_ok_and(|old| old == text) {
                let _ = fs::remove_file(&binary);
                fs::write(folder.join(name), text)?;
            }
        }
        if !binary.exists() {
            let mut build = Command::new(compiler);
            build.arg("-O3").args(language).args(flags).arg(folder.join(program.name)).args(program.link);
            run(build.arg("-o").arg(&binary))?;
        }
        let mut command = Command::new(binary);
        if peer == Peer::Dpcpp {
            // By default DPC++ rounds a range up and wraps the kernel in a loop, which slows a stencil badly.
            command.env("SYCL_DISABLE_PARALLEL_FOR_RANGE_ROUNDING", "1");
        }
        Ok(command)
    }
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}
