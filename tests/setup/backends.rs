//! Registering backends, good and bad. `examples/backend` has one with devices.

mod descriptions;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use falx::ErrorKind::{Invalid, NoDevice};
use falx::{Backend, Config, Device, configure, register};
use falx_hal as hal;
use falx_test_harness::alone;

use crate::assert_refused;

type Found = hal::Result<Vec<Arc<dyn hal::Device>>>;

struct Scripted<F>(&'static str, F);

impl<F: Fn() -> Found + Send + Sync + 'static> hal::Backend for Scripted<F> {
    fn name(&self) -> &str {
        self.0
    }

    fn devices(&self) -> Found {
        self.1()
    }
}

fn absent() -> Found {
    Err(hal::Error::Unavailable("no card; plug one in".into()))
}

fn failure_of(name: &str) -> String {
    Backend::all().iter().find(|backend| backend.name() == name).unwrap().failure().unwrap().into()
}

#[test]
fn a_name_is_one_word_that_nobody_has() {
    alone(&[], || {
        for name in ["", "Card", "a:b", "a b", "1st", "größe"] {
            assert_refused(register(Scripted(name, absent)), Invalid, "cannot name a backend");
        }
        for name in ["cpu", "cuda", "opencl", "reference"] {
            assert_refused(register(Scripted(name, absent)), Invalid, "of Falx's own");
        }
        register(Scripted("my-card_2", absent))?;
        assert_refused(register(Scripted("my-card_2", absent)), Invalid, "registered already");
        Ok(())
    });
}

#[test]
fn the_built_in_vulkan_backend_gives_way_to_a_registered_one() {
    alone(&[], || {
        register(Scripted("vulkan", absent))?;
        assert_eq!(failure_of("vulkan"), "no card");
        assert_refused(register(Scripted("vulkan", absent)), Invalid, "registered already");
        Ok(())
    });
}

#[test]
fn a_backend_is_loaded_once_at_need_even_after_the_others() {
    static LOADS: AtomicUsize = AtomicUsize::new(0);
    alone(&[], || {
        let before = Device::all();
        register(Scripted("card", || absent().inspect_err(|_| _ = LOADS.fetch_add(1, SeqCst))))?;
        Device::find("cpu")?;
        assert_eq!(LOADS.load(SeqCst), 0);
        let card = Backend::all().pop().unwrap();
        assert_eq!((card.name(), card.failure(), card.remedy()), ("card", Some("no card"), Some("plug one in")));
        assert_refused(Device::find("card"), NoDevice, "none from card: no card; plug one in");
        assert_eq!((Device::all(), LOADS.load(SeqCst)), (before, 1));
        Ok(())
    });
}

#[test]
fn the_settings_may_follow_and_can_leave_it_out() {
    alone(&[], || {
        register(Scripted("card", absent))?;
        configure(Config::new().backends(["later"]))?;
        register(Scripted("later", absent))?;
        assert_eq!([failure_of("card"), failure_of("later")], ["the program has left it out", "no card"]);
        Ok(())
    });
}

#[test]
fn a_panic_or_a_device_of_another_name_fails_that_backend_alone() {
    alone(&[], || {
        register(Scripted("broken", || panic!("oh no")))?;
        register(Scripted("thief", || Ok(vec![Device::find("cpu").unwrap().to_hal()])))?;
        assert_eq!(failure_of("broken"), "it panicked (oh no)");
        assert!(failure_of("thief").ends_with("says that its backend is `cpu`"));
        assert_eq!(Device::all().iter().filter(|device| device.info().backend == "cpu").count(), 1);
        Ok(())
    });
}

#[test]
fn backends_that_load_at_once_may_look_for_each_other_and_register_more() {
    static BOTH: Barrier = Barrier::new(2);
    static LOADS: AtomicUsize = AtomicUsize::new(0);
    fn curious() -> Found {
        if LOADS.fetch_add(1, SeqCst) < 2 {
            BOTH.wait();
        }
        let _ = register(Scripted("third", absent));
        assert!(!Device::all().is_empty());
        absent()
    }
    alone(&[], || {
        register(Scripted("left", curious))?;
        register(Scripted("right", curious))?;
        let threads = ["left", "right"].map(|name| std::thread::spawn(move || Device::find(name)));
        threads.into_iter().for_each(|thread| assert_refused(thread.join().unwrap(), NoDevice, "no card"));
        assert_eq!(["left", "right", "third"].map(failure_of), ["no card"; 3]);
        Ok(())
    });
}
