//! Each setting, and when it may be given.

use std::path::Path;
use std::sync::Mutex;

use falx::ErrorKind::{Invalid, NoDevice};
use falx::prelude::*;
use falx::{Backend, Config, configure};
use falx_test_harness::alone;
use falx_test_harness::on_every_device;

use crate::assert_refused;

#[kernel]
fn count(it: Item, out: &mut [u32]) {
    out[it.index()] = it.index() as u32;
}

fn run_a_kernel(queue: &Queue) -> falx::Result<()> {
    let out = Buffer::new(4);
    queue.parallel_for(4, count(&out))?;
    assert_eq!(out.into_vec()?, [0, 1, 2, 3]);
    Ok(())
}

fn files_in(folder: &Path) -> usize {
    folder.read_dir().map_or(0, Iterator::count)
}

#[test]
fn bad_settings_change_nothing_and_good_ones_are_taken_once() {
    alone(&[], || {
        assert_refused(configure(Config::new().cpu_threads(0)), Invalid, "from 1 to 1024");
        assert_refused(configure(Config::new().backends(["OpenCL"])), Invalid, "\"OpenCL\" cannot name a backend");
        assert_refused(configure(Config::new().cache_folder("")), Invalid, "cannot be the cache's folder");
        configure(Config::new().cpu_threads(3))?;
        assert_refused(configure(Config::new().cpu_threads(5)), Invalid, "configured already");
        assert_eq!(Device::find("cpu")?.info().compute_units, 3);
        Ok(())
    });
}

#[test]
fn a_buffer_settles_the_settings() {
    alone(&[], || {
        let _buffer = Buffer::<u8>::new(1);
        assert_refused(configure(Config::new()), Invalid, "in use already");
        Ok(())
    });
}

#[test]
fn a_device_settles_the_settings() {
    alone(&[], || {
        Device::reference();
        assert_refused(configure(Config::new()), Invalid, "in use already");
        Ok(())
    });
}

#[test]
fn a_setting_wins_over_its_variable_and_the_others_are_still_read() {
    alone(&[("FALX_CPU_THREADS", "many"), ("FALX_DEVICE", "cpu")], || {
        configure(Config::new().cpu_threads(3))?;
        let queue = Queue::new()?;
        assert_eq!((&*queue.device().info().backend, queue.device().info().compute_units), ("cpu", 3));
        run_a_kernel(&queue)
    });
}

#[test]
fn no_variable_is_read_if_the_program_says_so() {
    let home = tempfile::tempdir().unwrap();
    let (cache, graph) = (home.path().join("cache"), home.path().join("graph.dot"));
    let variables = [
        ("FALX_CACHE", cache.to_str().unwrap()),
        ("FALX_CPU_LANES", "3"),
        ("FALX_CPU_THREADS", "0"),
        ("FALX_DEVICE", "nothing"),
        ("FALX_TRACE", &format!("calls,graph={}", graph.display())),
        // Where the cache goes by default.
        ("HOME", home.path().to_str().unwrap()),
        ("XDG_CACHE_HOME", home.path().to_str().unwrap()),
    ];
    let stderr = alone(&variables, || {
        configure(Config::new().read_environment(false))?;
        on_every_device(run_a_kernel);
        run_a_kernel(&Queue::new()?)
    });
    assert!(stderr.is_none_or(|text| text.is_empty()) && !cache.exists() && !graph.exists());
}

#[test]
fn kernels_are_kept_in_the_chosen_folder() {
    alone(&[("FALX_CACHE", "off")], || {
        let home = tempfile::tempdir().unwrap();
        configure(Config::new().cache_folder(home.path().join("kernels")))?;
        on_every_device(|queue| {
            let before = files_in(&home.path().join("kernels"));
            run_a_kernel(queue)?;
            let has_a_driver = ["opencl", "cuda", "vulkan"].contains(&&*queue.device().info().backend);
            assert_eq!(files_in(&home.path().join("kernels")) - before, usize::from(has_a_driver));
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn no_kernel_is_kept_without_a_cache() {
    let home = tempfile::tempdir().unwrap();
    alone(&[("FALX_CACHE", home.path().join("cache").to_str().unwrap())], || {
        configure(Config::new().without_cache())?;
        on_every_device(run_a_kernel);
        Ok(())
    });
    assert_eq!(files_in(home.path()), 0);
}

#[test]
fn only_the_chosen_backends_are_loaded() {
    alone(&[], || {
        configure(Config::new().backends(["cpu"]))?;
        assert_eq!(Device::all(), [Device::find("cpu")?]);
        assert_refused(Device::find("reference"), NoDevice, "no device matches");
        for backend in Backend::all().iter().filter(|backend| backend.name() != "cpu") {
            assert_eq!(backend.failure(), Some("the program has left it out"));
        }
        if cfg!(target_os = "linux") {
            assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libOpenCL"));
        }
        run_a_kernel(&Queue::new()?)
    });
}

#[test]
fn a_mistyped_backend_is_named_and_the_reference_device_does_not_stand_in() {
    alone(&[("FALX_CPU_THREADS", "0")], || {
        configure(Config::new().backends(["opnecl"]))?;
        assert_refused(Queue::new(), NoDevice, "none from opnecl: it is named in `Config::backends`");
        Ok(())
    });
}

struct Logger(Mutex<Vec<String>>);

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
fn a_mistake_in_falx_trace_goes_to_the_logger_alone() {
    static LOGGER: Logger = Logger(Mutex::new(Vec::new()));
    let stderr = alone(&[("FALX_TRACE", "sumary")], || {
        log::set_logger(&LOGGER).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        Device::reference();
        let lines = LOGGER.0.lock().unwrap();
        assert!(matches!(&lines[..], [line] if line.starts_with("FALX_TRACE: \"sumary\" is not known")), "{lines:?}");
        Ok(())
    });
    assert_eq!(stderr.unwrap_or_default(), "");
}
