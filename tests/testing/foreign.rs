//! SPIR-V that clang and llvm-spirv made, through the public API.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, ReferenceOptions, SpirvArgument, SpirvKernel};
use falx_test_harness::on_every_device;

/// The SPIR-V of `foreign.cl`, or `None` if the tools are missing and not required.
static MODULE: LazyLock<Option<Vec<u32>>> = LazyLock::new(|| {
    let exists = |tool: String| Command::new(tool).arg("--version").output().is_ok_and(|run| run.status.success());
    let Some(version) = (14..30).rev().find(|n| exists(format!("llvm-spirv-{n}")) && exists(format!("clang-{n}")))
    else {
        assert!(!std::env::var("FALX_TEST_REQUIRE").unwrap_or_default().contains("llvm-spirv"), "no llvm-spirv");
        eprintln!("skipped: no llvm-spirv");
        return None;
    };
    let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("foreign-{}", std::process::id()));
    let [bitcode, module] = ["bc", "spv"].map(|end| stem.with_extension(end));
    let mut clang = Command::new(format!("clang-{version}"));
    clang.args(["-c", "-emit-llvm", "--target=spir64", "-cl-std=CL2.0", "-O2", "tests/testing/foreign.cl"]);
    // The llvm-spirv of these versions needs typed pointers.
    clang.args(["-Xclang", "-no-opaque-pointers"].iter().filter(|_| matches!(version, 15 | 16)));
    let mut translator = Command::new(format!("llvm-spirv-{version}"));
    for command in [clang.arg("-o").arg(&bitcode), translator.arg(&bitcode).arg("-o").arg(&module)] {
        assert!(command.status().unwrap().success(), "{command:?}");
    }
    let words = std::fs::read(&module).unwrap().as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
    [bitcode, module].iter().for_each(|file| std::fs::remove_file(file).unwrap());
    Some(words)
});

fn on_reference(words: &[u32], name: &str) -> falx::Result<SpirvKernel> {
    // SAFETY: a reference device takes any module.
    unsafe { SpirvKernel::new(&Device::reference(), words, name) }
}

fn launch(kernel: &SpirvKernel, range: NdRange, arguments: &[SpirvArgument<'_>]) -> falx::Result<()> {
    // SAFETY: the kernel is on a reference device, where any launch is sound.
    unsafe { Queue::on(kernel.device())?.launch_spirv(range, kernel, arguments) }?.wait()
}

#[test]
fn a_foreign_kernel_runs_on_views_in_order_with_other_commands() {
    let Some(words) = &*MODULE else { return };
    on_every_device(|queue| {
        // SAFETY: clang made the module.
        let mirror = match unsafe { SpirvKernel::new(queue.device(), words, "mirror") } {
            Err(_) if !queue.device().info().capabilities.contains(Capabilities::FOREIGN_SPIRV) => return Ok(()),
            built => built?,
        };
        let (from, to) = (Buffer::from(vec![0, 1, 2, 3, 4, 5, 6]), Buffer::from(vec![[-1; 2]; 6]));
        let table = Buffer::from(vec![7u8, 8, 9]);
        queue.fill(from.slice(6..)?, 10)?;
        let arguments = [
            SpirvArgument::buffer(from.slice(3..)?.read_only()),
            SpirvArgument::buffer(to.slice(1..5)?.write_only()),
            SpirvArgument::local(8),
            SpirvArgument::buffer(table.slice(1..)?.read_only()),
            SpirvArgument::scalar(-2i16),
        ];
        // SAFETY: four work-items in groups of two keep within those arguments, whose elements are aligned.
        unsafe {
            queue.launch_spirv(NdRange::new(4, 2), &mirror, &arguments)?;
            queue.launch_spirv(NdRange::new(0, 2), &mirror, &arguments)?;
        }
        assert_eq!(to.to_vec()?, [[-1, -1], [-8, 8], [-6, 9], [-20, 8], [-10, 9], [-1, -1]]);
        Ok(())
    });
}

#[test]
fn the_reference_device_reports_what_a_foreign_kernel_does_wrong() -> falx::Result<()> {
    let Some(words) = &*MODULE else { return Ok(()) };
    let split = on_reference(words, "split")?;
    let report = |data: Vec<i32>| {
        launch(&split, NdRange::new(2, 2), &[SpirvArgument::buffer(Buffer::from(data).read_only())]).unwrap_err()
    };
    let (divergent, stray) = (report(vec![1, 0]).to_string(), report(vec![0]).to_string());
    assert!(divergent.contains("kernel `split` has a divergent barrier"), "{divergent}");
    assert!(stray.contains("work-item [1] reads out of bounds"), "{stray}");
    Ok(())
}

#[test]
fn a_launch_that_does_not_suit_its_kernel_is_refused() -> falx::Result<()> {
    let Some(words) = &*MODULE else { return Ok(()) };
    let (split, data, pairs) = (on_reference(words, "split")?, Buffer::<i32, 2>::new([2, 4]), NdRange::new(2, 2));
    let (whole, gappy) = (data.read_only(), data.slice([0..2, 0..2])?.read_only());
    let [whole, gappy] = [whole, gappy].map(SpirvArgument::buffer);
    for (range, arguments, reason) in [
        (pairs, &[][..], "it takes 1 arguments, and was given 0"),
        (pairs, &[SpirvArgument::scalar(1.0f32)], "argument 0 must be a buffer, and is a scalar of 32 bits"),
        (pairs, &[gappy], "argument 0 has gaps"),
        (NdRange::new(4, 4), &[whole], "compiled for work-groups of [1, 1, 2]"),
        (NdRange::new(3, 2), &[whole], "does not divide"),
        (NdRange::new(1 << 40, 2), &[whole], "more than one launch"),
    ] {
        let error = launch(&split, range, arguments).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    // SAFETY: both devices are reference devices.
    let elsewhere = unsafe { Queue::on(&Device::reference())?.launch_spirv(pairs, &split, &[whole]) };
    assert!(elsewhere.unwrap_err().to_string().contains("built for another device"));
    Ok(())
}

#[test]
fn a_malformed_module_is_an_error_on_every_device() {
    on_every_device(|queue| {
        let truncated = MODULE.as_ref().map(|words| &words[..words.len() - 3]);
        for words in [&[][..], &[1, 2, 3, 4, 5, 6]].into_iter().chain(truncated) {
            // SAFETY: these fail the check of structure, and so never reach a driver.
            let error = unsafe { SpirvKernel::new(queue.device(), words, "mirror") }.unwrap_err();
            let takes_any = queue.device().info().capabilities.contains(Capabilities::FOREIGN_SPIRV);
            assert!(
                error.to_string().contains(if takes_any { "malformed SPIR-V" } else { "FOREIGN_SPIRV" }),
                "{error}"
            );
        }
        Ok(())
    });
}

#[test]
fn what_is_missing_is_named() -> falx::Result<()> {
    let Some(words) = &*MODULE else { return Ok(()) };
    let absent = on_reference(words, "absent").unwrap_err().to_string();
    assert!(absent.contains("`absent`") && absent.contains(r#""mirror""#), "{absent}");

    let unknown: Vec<u32> = words.iter().map(|&it| if it == 1 << 16 | 253 { 1 << 16 | 252 } else { it }).collect();
    let unknown = on_reference(&unknown, "mirror").unwrap_err();
    assert!(unknown.kind() == ErrorKind::Unsupported && unknown.to_string().contains("Kill"), "{unknown:?}");

    let narrow = Device::reference_with(ReferenceOptions::new().without(Capabilities::FOREIGN_SPIRV))?;
    // SAFETY: clang made the module.
    let refusal = unsafe { SpirvKernel::new(&narrow, words, "mirror") }.unwrap_err();
    assert!(refusal.kind() == ErrorKind::Unsupported && refusal.to_string().contains("FOREIGN_SPIRV"), "{refusal:?}");
    Ok(())
}
