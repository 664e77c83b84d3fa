//! SPIR-V that clang and llvm-spirv made from the OpenCL C in `foreign/`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use falx_hal::{Argument, Error, Result};
use falx_reference_rig::{Rig, skip_without};

const ITEMS: usize = 256;
/// This must match `foreign/prelude.h`.
const OUTPUTS_PER_ITEM: usize = 32;

/// Finds a clang and an llvm-spirv of the same LLVM version, since llvm-spirv reads clang's bitcode.
fn tools() -> Option<(String, String)> {
    let exists = |tool: &String| Command::new(tool).arg("--version").output().is_ok_and(|run| run.status.success());
    let pairs = (14..30).rev().map(|version| (format!("clang-{version}"), format!("llvm-spirv-{version}")));
    pairs.into_iter().find(|(clang, translator)| exists(translator) && exists(clang))
}

fn compile(tools: &(String, String), source: &Path, level: &str) -> Vec<u32> {
    let name = format!("{}{level}-{}", source.file_stem().unwrap().display(), std::process::id());
    let [bitcode, module] =
        ["bc", "spv"].map(|end| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.{end}")));
    let run = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    };
    let flags = ["-c", "-emit-llvm", "--target=spir64", "-cl-std=CL2.0", level];
    // The llvm-spirv of these versions needs typed pointers, which their clang no longer gives by default.
    let is_typed = matches!(tools.0.as_str(), "clang-15" | "clang-16");
    let pointers: &[&str] = if is_typed { &["-Xclang", "-no-opaque-pointers"] } else { &[] };
    run(Command::new(&tools.0).args(flags).args(pointers).arg(source).arg("-o").arg(&bitcode));
    run(Command::new(&tools.1).arg(&bitcode).arg("-o").arg(&module));
    let words = bytemuck::pod_collect_to_vec(&std::fs::read(&module).unwrap());
    [bitcode, module].iter().for_each(|file| std::fs::remove_file(file).unwrap());
    words
}

/// Each kernel's name and module, at two levels of optimisation.
fn modules() -> &'static [(String, Vec<u32>)] {
    static MODULES: OnceLock<Vec<(String, Vec<u32>)>> = OnceLock::new();
    MODULES.get_or_init(|| {
        let Some(tools) = tools() else {
            skip_without("llvm-spirv");
            return Vec::new();
        };
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hal/foreign")).unwrap();
        let mut sources: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
        sources.retain(|path| path.extension().is_some_and(|end| end == "cl"));
        sources.sort();
        assert!(sources.len() >= 20);
        let named = |source: &Path, level| format!("{} {level}", source.file_stem().unwrap().display());
        let builds = sources.iter().flat_map(|source| ["-O0", "-O2"].map(|level| (source, level)));
        builds.map(|(source, level)| (named(source, level), compile(&tools, source, level))).collect()
    })
}

fn run(rig: &Rig, words: &[u32]) -> Result<Vec<u32>> {
    let program = rig.build(words)?;
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = [0, 1, u32::MAX, 1 << 31, u32::MAX >> 1];
    let input: Vec<u32> = edges.into_iter().chain(std::iter::repeat_with(|| rng.u32(..))).take(ITEMS).collect();
    let out = rig.upload(&[0u32; ITEMS * OUTPUTS_PER_ITEM]);
    let count = Argument::Scalar { bits: ITEMS as u64, bytes: 4 };
    let arguments = [Argument::Memory(rig.upload(&input)), Argument::Memory(out), Argument::Local(1024), count];
    rig.launch(program, ([2, 1, 2], [16, 4, 1]), &arguments)?;
    Ok(rig.download(out, ITEMS * OUTPUTS_PER_ITEM))
}

#[test]
fn the_reference_device_agrees_with_the_drivers() {
    let mut failures = Vec::new();
    for (name, words) in modules() {
        let outcomes: Vec<_> = Rig::all().iter().map(|rig| (rig.name().to_owned(), run(rig, words))).collect();
        let Ok(expected) = &outcomes[0].1 else {
            failures.push(format!("{name}: {:?}", outcomes[0]));
            continue;
        };
        assert!(expected.iter().any(|&word| word != 0), "{name} writes nothing");
        // The kernels that call inexact functions write floats of moderate size.
        let agree = |a: u32, b: u32| {
            let (x, y) = (f32::from_bits(a), f32::from_bits(b));
            a == b || name.starts_with("inexact") && (x - y).abs() <= 4e-6 * x.abs().max(1.0)
        };
        for (device, outcome) in &outcomes[1..] {
            match outcome.as_ref().map(|got| (got, (0..got.len()).find(|&at| !agree(expected[at], got[at])))) {
                Ok((_, None)) => {}
                Ok((got, Some(at))) => {
                    let (item, output) = (at / OUTPUTS_PER_ITEM, at % OUTPUTS_PER_ITEM);
                    let (ours, theirs) = (expected[at], got[at]);
                    failures
                        .push(format!("{name}: output {output} of item {item} is {ours:#x}, {theirs:#x} on {device}"));
                }
                Err(error) => failures.push(format!("{name} on {device}: {error}")),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn damaged_modules_give_errors_and_never_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut refused, mut built) = (0, 0);
    for (name, original) in modules() {
        for _ in 0..150 {
            let (mut words, at) = (original.clone(), rng.usize(..original.len()));
            match rng.u8(..8) {
                0 => words.truncate(at),
                1 => words[at] = rng.u32(..),
                2 | 3 => words[at] ^= 1 << rng.u8(..20),
                4 | 5 => words[at] = words[at].wrapping_add_signed(rng.i32(-3..4)),
                _ => words[at] = words[rng.usize(..original.len())],
            }
            match run(&Rig::reference(|options| options.branch_limit = Some(2000)), &words) {
                Err(Error::Build(_) | Error::Unsupported(_)) => refused += 1,
                Err(Error::Driver(text)) => assert!(text.contains("cannot be launched"), "{name}, word {at}: {text}"),
                _ => built += 1,
            }
        }
    }
    assert!(refused >= 30 * modules().len() && built >= 10 * modules().len(), "{refused} refused, {built} built");
}
