//! `falx fuzz` and the conformance suite against devices with planted bugs.
//!
//! When it is run as `planted fuzz ...`, this program acts as `falx fuzz` on those devices.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use clap::Parser;
use falx_cli::fuzz;
use falx_hal::{
    Allocate, BoxCopy, Build, Built, Code, CreateStream, Device, DeviceInfo, DeviceKind, Event, Fill, Launch, Memory,
    Program, Result, Stream, Submission,
};
use libtest_mimic::{Arguments, Trial};
use spirv::Op;

/// The reference device, with a bug that the device's name selects.
struct Planted {
    info: DeviceInfo,
    inner: Arc<dyn Device>,
}

fn planted(bug: &str) -> Arc<dyn Device> {
    let inner = falx_reference::device(falx_reference::Options::default());
    Arc::new(Planted { info: DeviceInfo::new("planted", bug, DeviceKind::Accelerator), inner })
}

/// Where each instruction with this opcode starts.
fn find(words: &[u32], op: Op) -> Vec<usize> {
    let starts =
        std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize).filter(|&it| it < words.len()));
    starts.filter(|&at| words[at] & 0xffff == op as u32).collect()
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        unsafe fn $name(&self, $($argument: $ty),*) -> $result {
            // SAFETY: the caller's promises are passed on.
            unsafe { self.inner.$name($($argument),*) }
        }
    )*};
}

// SAFETY: the reference device does the work, and the bugs give wrong values within the bytes that were named.
unsafe impl Device for Planted {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn build(&self, request: &Build<'_>) -> Result<Built> {
        let Code::Spirv(words) = request.code else { unreachable!("this device gives no binaries") };
        let mut words = words.to_vec();
        for at in find(&words, Op::AtomicXor) {
            match &self.info.name[..] {
                "miscompiles" => words[at] = words[at] & !0xffff | Op::AtomicOr as u32,
                "crashes" => {
                    eprintln!("the compiler gives up");
                    std::process::abort()
                }
                "hangs" => loop {
                    std::thread::park();
                },
                _ => {}
            }
        }
        // SAFETY: the module is still valid.
        let built = unsafe { self.inner.build(&Build::new(Code::Spirv(&words), request.entry_point)) }?;
        // This is no bug: a driver may allow a kernel smaller work-groups than its device has.
        Ok(if self.info.name == "cramped" { Built::new(built.program, 1) } else { built })
    }

    unsafe fn fill(&self, submission: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> {
        let mut fill = *fill;
        if self.info.name == "underfills" {
            fill.extent[1] = 1;
        }
        // SAFETY: the box has not grown.
        unsafe { self.inner.fill(submission, &fill) }
    }

    forward! {
        allocate(request: &Allocate) -> Result<Memory>;
        release_memory(memory: Memory) -> ();
        release_program(program: Program) -> ();
        create_stream(request: &CreateStream) -> Result<Stream>;
        release_stream(stream: Stream) -> ();
        launch(submission: &Submission, launch: &Launch) -> Result<Option<Event>>;
        copy(submission: &Submission, copy: &BoxCopy) -> Result<Option<Event>>;
        marker(stream: Stream) -> Result<Event>;
        order_after(stream: Stream, event: Event) -> Result<()>;
        flush(stream: Stream) -> Result<()>;
        finish(stream: Stream) -> Result<()>;
        wait(event: Event) -> Result<()>;
        has_ended(event: Event) -> Result<bool>;
        release_event(event: Event) -> ();
    }
}

#[derive(Parser)]
struct Fuzz {
    #[command(flatten)]
    options: fuzz::Options,
}

/// Runs a command line that starts with `falx`, and returns its exit code and output.
fn run(line: &str, out: &Path) -> (i32, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(line.split(' ').skip(1)).arg("--out").arg(out).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Fuzzes until there is a finding, and gives the report, the lines of the shrunk case, and its folder.
fn finding(bug: &str, options: &str) -> (String, Vec<String>, PathBuf) {
    let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("findings-{bug}"));
    let _ = std::fs::remove_dir_all(&out);
    let (code, text) = run(&format!("falx fuzz --device {bug} --seed 0 {options}"), &out);
    assert_eq!(code, 1, "{text}");
    let folder = std::fs::read_dir(&out).unwrap().next().unwrap().unwrap().path();
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    (read("report.txt"), read("case.txt").lines().map(|line| line.trim().into()).collect(), folder)
}

fn a_miscompile_is_shrunk_written_out_and_repeated() {
    let (report, case, folder) = finding("miscompiles", "--cases 200");
    assert!(report.contains("the results differ first at index") && report.contains("on miscompiles"), "{report}");
    assert!(case.len() == 3 && case[2].starts_with("atomic Xor"), "{case:#?}");

    let bytes = std::fs::read(folder.join("kernel.spv")).unwrap();
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    assert_eq!(find(&words, Op::AtomicXor).len(), 1);
    let launches = std::fs::read_to_string(folder.join("launches.txt")).unwrap();
    let inputs: Vec<&str> = launches.split_whitespace().filter(|word| word.ends_with(".bin")).collect();
    assert!(!inputs.is_empty() && inputs.iter().all(|name| folder.join(name).exists()), "{launches}");

    let repeat = report.split_once("to repeat it: ").unwrap().1.trim();
    assert_eq!(run(repeat, &folder).0, 1);
    assert_eq!(run(&repeat.replace("miscompiles", "sound"), &folder).0, 0);
}

fn a_wrong_transfer_is_shrunk_to_one_command() {
    let (report, case, _) = finding("underfills", "--cases 200");
    assert!(case.len() == 3 && case[2].contains("Fill of [2, 1]"), "{report}");
}

fn a_crash_is_a_finding_with_its_last_words() {
    let (report, case, _) = finding("crashes", "--cases 200");
    assert!(report.contains("the process crashed") && report.contains("the compiler gives up"), "{report}");
    assert_eq!(case.len(), 3, "{case:#?}");
}

fn a_hang_is_a_finding() {
    let (report, ..) = finding("hangs", "--cases 200 --timeout 3 --shrink-time 0");
    assert!(report.contains("the process hung") && report.contains("shrinking was cut short"), "{report}");
}

fn a_case_whose_groups_are_too_large_for_its_module_is_skipped() {
    let out = Path::new(env!("CARGO_TARGET_TMPDIR")).join("findings-cramped");
    for (device, summary) in [("cramped", "and 2 were skipped (0 kernels"), ("sound", "and 0 were skipped")] {
        let (code, text) = run(&format!("falx fuzz --device {device} --seed 0 --cases 2 --only kernels"), &out);
        assert!(code == 0 && text.contains(&format!("0 of 2 cases failed, {summary}")), "{text}");
    }
    let (code, text) = run("falx fuzz --device cramped --replay k0", &out);
    assert!(code == 0 && text.contains("it is skipped: the driver runs the module in groups of up to 1,"), "{text}");
}

fn the_conformance_suite_names_the_broken_call() {
    let failures = falx_testing::check_conformance(planted("underfills")).unwrap_err();
    let has_failed = |word| failures.failures().any(|(check, _)| check.contains(word));
    assert!(has_failed("a fill repeats") && !has_failed("a strided copy"), "{failures}");
}

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("fuzz") {
        let find = |bug: &str| Ok(falx::__private::device_from_hal(planted(bug)));
        return fuzz::run(&Fuzz::parse_from(std::env::args().skip(1)).options, find).unwrap();
    }
    macro_rules! trials {
        ($($test:ident)*) => { vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),*] };
    }
    let trials = trials! {
        a_miscompile_is_shrunk_written_out_and_repeated
        a_wrong_transfer_is_shrunk_to_one_command
        a_crash_is_a_finding_with_its_last_words
        a_hang_is_a_finding
        a_case_whose_groups_are_too_large_for_its_module_is_skipped
        the_conformance_suite_names_the_broken_call
    };
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
