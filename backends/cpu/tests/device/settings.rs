//! The options, and the variables that set them.

use falx_cpu::{Cpu, Options};
use falx_hal::Backend;

#[test]
fn options_out_of_range_are_refused_by_name() {
    let refusal = |threads, lanes| {
        let mut options = Options::default();
        (options.threads, options.lanes) = (threads, lanes);
        falx_cpu::device(&options).err().unwrap().to_string()
    };
    assert!(refusal(Some(0), None).starts_with("`threads` is `0`; set it to a number from 1 to 1024"));
    assert!(refusal(None, Some(2)).starts_with("`lanes` is `2`; set it to 1, 4, 8, 16 or 32"));
}

#[test]
fn the_environment_sets_the_threads() {
    const CHILD: &str = "FALX_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        return println!("{:?}", Cpu.devices().map(|devices| devices[0].info().compute_units));
    }
    let cores = format!("Ok({})", std::thread::available_parallelism().unwrap());
    for (name, value, expected) in [
        ("FALX_CPU_THREADS", " 5 ", "Ok(5)"),
        ("FALX_CPU_THREADS", "", &cores),
        ("FALX_CPU_THREADS", "0", "FALX_CPU_THREADS is `0`; set it to a number from 1 to 1024"),
        ("FALX_CPU_THREADS", "all", "FALX_CPU_THREADS is `all`"),
        ("FALX_CPU_LANES", "64", "FALX_CPU_LANES is `64`; set it to 1, 4, 8, 16 or 32"),
        ("FALX_CPU_CACHE_BYTES", "32M", "FALX_CPU_CACHE_BYTES is `32M`; set it to a whole number of bytes"),
        ("FALX_CPU_ISA", "avx", "FALX_CPU_ISA is `avx`; set it to one of "),
    ] {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]).env_remove("FALX_CPU_THREADS");
        let printed = String::from_utf8(child.env(CHILD, "1").env(name, value).output().unwrap().stdout).unwrap();
        assert!(printed.contains(expected), "{name}={value}: {printed}");
    }
}
