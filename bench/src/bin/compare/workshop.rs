//! Builds the programs that are timed, and starts them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::peers::{Origin, Peer, Program};

/// The headers that the peers' sources include, by name.
const HEADERS: [(&str, &str); 3] = [
    ("device_array.hpp", include_str!("../../../peers/device_array.hpp")),
    ("harness.hpp", include_str!("../../../peers/harness.hpp")),
    ("portable.hpp", include_str!("../../../peers/portable.hpp")),
];

/// The folder that holds this program and the package's other binaries. The peers are built there too.
pub struct Workshop {
    folder: PathBuf,
    fast_math: bool,
}

impl Workshop {
    /// Under `cargo run`, builds the other binaries of the package first.
    pub fn open(fast_math: bool) -> Result<Self> {
        ensure!(!cfg!(debug_assertions), "this is a debug build; add `--release`");
        if let Some(mut build) = cargo_build() {
            build.args(["--quiet", "-p", env!("CARGO_PKG_NAME"), "--bins"]);
            build.args(cfg!(feature = "rustfft").then_some("--features=rustfft"));
            run(build.args(cfg!(feature = "faer").then_some("--features=faer")))?;
        }
        Ok(Self { folder: env::current_exe()?.parent().context("this program is in no folder")?.into(), fast_math })
    }

    pub fn sibling(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{}", env::consts::EXE_SUFFIX))
    }

    /// Builds the peer's programs for these workloads, all at once. A package takes minutes, so it is built only if
    /// the peer `is_named`.
    pub fn prepare(&self, peer: Peer, workloads: &[&str], is_named: bool) -> Result<()> {
        ensure!(peer != Peer::Faer || cfg!(feature = "faer"), "it is not built; add `--features faer`");
        ensure!(peer != Peer::Rustfft || cfg!(feature = "rustfft"), "it is not built; add `--features rustfft`");
        let mut programs: Vec<&Program> = workloads.iter().filter_map(|workload| peer.program(workload)).collect();
        programs.sort_by_key(|program| program.name);
        programs.dedup_by_key(|program| program.name);
        let build = |program: &Program| match program.origin {
            Origin::Sibling => Ok(()),
            Origin::Package(folder) => self.build_package(program.name, folder, is_named),
            Origin::Source { text, link } => self.compile(peer, program.name, text, link),
        };
        thread::scope(|scope| {
            let builds: Vec<_> = programs.iter().map(|program| scope.spawn(move || build(program))).collect();
            builds.into_iter().try_for_each(|build| build.join().expect("a build does not panic"))
        })
    }

    fn build_package(&self, name: &str, folder: &str, is_named: bool) -> Result<()> {
        if let Some(mut build) = cargo_build() {
            ensure!(is_named, "it takes minutes to build; add `--peer {folder}`");
            let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(folder).join("Cargo.toml");
            // With this target folder, the binary lands beside this program.
            run(build.arg("--manifest-path").arg(manifest).arg("--target-dir").arg(self.folder.join("..")))?;
        }
        let binary = self.sibling(name);
        ensure!(binary.exists(), "there is no {}; build bench/peers/{folder}, and put it there", binary.display());
        Ok(())
    }

    /// The folder in which a file of C++ is compiled.
    fn folder_of(&self, peer: Peer, name: &str) -> PathBuf {
        let flavour = match (peer, self.fast_math) {
            (Peer::Cuda, true) => "cuda-fast",
            (Peer::Cuda, false) => "cuda",
            (_, true) => "fast",
            (_, false) => "precise",
        };
        self.folder.join("peers").join(format!("{name}-{flavour}"))
    }

    /// Compiles a file of C++, unless it has been compiled from the same sources.
    fn compile(&self, peer: Peer, name: &str, text: &str, link: &[&str]) -> Result<()> {
        let folder = self.folder_of(peer, name);
        let binary = folder.join("peer");
        fs::create_dir_all(&folder)?;
        for (name, text) in [(name, text)].into_iter().chain(HEADERS) {
            if !fs::read_to_string(folder.join(name)).is_ok_and(|old| old == text) {
                let _ = fs::remove_file(&binary);
                fs::write(folder.join(name), text)?;
            }
        }
        if binary.exists() {
            return Ok(());
        }
        let mut build = Command::new(if peer == Peer::Cuda { "nvcc" } else { "icpx" });
        if peer == Peer::Cuda {
            build.args(["-x", "cu", "-std=c++17", "-arch=native", "--extended-lambda"]);
            build.args(self.fast_math.then_some("--use_fast_math"));
        } else {
            build.arg("-fsycl").args((!self.fast_math).then_some("-fp-model=precise"));
        }
        run(build.arg("-O3").arg(folder.join(name)).args(link).arg("-o").arg(binary))
    }

    /// The program that has the workload, which [`prepare`](Self::prepare) has built.
    pub fn command(&self, peer: Peer, workload: &str) -> Result<Command> {
        let program = peer.program(workload).with_context(|| format!("{peer} has no `{workload}`"))?;
        let mut command = Command::new(match program.origin {
            Origin::Source { .. } => self.folder_of(peer, program.name).join("peer"),
            Origin::Sibling | Origin::Package(_) => self.sibling(program.name),
        });
        if peer == Peer::Dpcpp {
            // By default DPC++ rounds a range up and wraps the kernel in a loop, which slows a stencil badly.
            command.env("SYCL_DISABLE_PARALLEL_FOR_RANGE_ROUNDING", "1");
        }
        Ok(command)
    }
}

/// The start of a release build, if this program runs under `cargo run`.
fn cargo_build() -> Option<Command> {
    let mut build = Command::new(env::var_os("CARGO")?);
    build.args(["build", "--release"]);
    Some(build)
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}
