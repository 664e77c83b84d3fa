//! What Falx's wrapper of Intel's tracer shows, and the misuses of the driver that it prevents.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use falx::opencl::trace::{Argument, Call, FunctionId, Site, Tracer};
use falx::prelude::*;
use falx::{ErrorKind, Result, trace};

use crate::{add, intel_queues, take_turn};

fn on_intel(test: impl Fn(&Queue) -> Result<()>) {
    let _turn = take_turn();
    intel_queues().for_each(|queue| test(&queue).unwrap());
}

fn tracer_on(
    queue: &Queue,
    point: FunctionId,
    callback: impl Fn(&mut Call<'_>) + Send + Sync + 'static,
) -> Result<Tracer> {
    let tracer = Tracer::new(queue.device(), callback)?;
    tracer.set_tracing_point(point, true)?;
    tracer.enable().map(|()| tracer)
}

#[test]
fn the_drivers_calls_lie_beneath_ours_and_can_be_changed() {
    on_intel(|queue| {
        let (data, seen) = (Buffer::from(vec![0; 8]), Arc::new(Mutex::new(Vec::new())));
        queue.parallel_for(8, add(1, &data))?.wait()?;
        let (outer, inner) = (Arc::clone(&seen), Arc::clone(&seen));
        let ours = trace::Tracer::new(queue.device(), move |call| outer.lock().unwrap().push(call.name().to_owned()));
        ours.set_tracing_point(trace::FunctionId::Launch, true);
        ours.enable()?;
        let intels = tracer_on(queue, FunctionId::SET_KERNEL_ARG, move |call| {
            static FORTY: u32 = 40;
            let arguments: Vec<_> = call.arguments().collect();
            if call.site() == Site::Exit {
                inner.lock().unwrap().push(format!("{} {:?} {:?}", call.name(), arguments[2], call.status()));
            } else if arguments[2] == ("arg_size", Argument::Number(4)) {
                // SAFETY: the fourth parameter points at the value, and the kernel is safe with any addend.
                unsafe { call.argument_ptr(3).cast::<*const u32>().write(&raw const FORTY) }
            }
        })?;
        intels.set_tracing_point(FunctionId::ENQUEUE_ND_RANGE_KERNEL, true)?;
        queue.parallel_for(8, add(2, &data))?;
        assert_eq!(data.to_vec()?, [41; 8]);
        let set = r#"clSetKernelArg ("arg_size", Number(4)) Some(0)"#;
        let enqueue = r#"clEnqueueNDRangeKernel ("work_dim", Number(3)) Some(0)"#;
        let mut seen = seen.lock().unwrap().clone();
        // Falx may pass a size or an offset of its own too.
        seen.retain(|line| !line.contains("Number(8)"));
        assert_eq!(seen, ["launch", set, enqueue, "launch"]);
        Ok(())
    });
}

#[test]
fn a_brief_launch_takes_the_short_cut_only_while_nothing_is_ahead() {
    on_intel(|queue| {
        let (data, queues) = (Buffer::from(vec![0; 1 << 20]), Arc::new(Mutex::new(Vec::new())));
        queue.parallel_for(8, add(1, data.slice(..8)?))?;
        queue.parallel_for(1 << 20, add(1, &data))?.wait()?;
        let seen = Arc::clone(&queues);
        let _tracer = tracer_on(queue, FunctionId::ENQUEUE_ND_RANGE_KERNEL, move |call| {
            if call.site() == Site::Enter {
                // SAFETY: the first parameter is the command queue.
                seen.lock().unwrap().push(unsafe { call.argument_ptr(0).cast::<usize>().read() });
            }
        })?;
        queue.parallel_for(8, add(1, data.slice(..8)?))?;
        queue.parallel_for(1 << 20, add(1, &data))?.wait()?;
        queue.parallel_for(8, add(1, data.slice(..8)?))?.wait()?;
        let [brief, long, again] = queues.lock().unwrap()[..] else { panic!("not three launches") };
        assert!(brief != long && brief == again);
        assert_eq!(data.host_read()?[7..9], [5, 2]);
        Ok(())
    });
}

#[test]
fn a_callback_may_call_the_driver_and_panic_but_not_enable() {
    on_intel(|queue| {
        let (seen, other) = (Arc::new(Mutex::new(Vec::new())), Queue::on(queue.device())?);
        let (notes, idle) = (Arc::clone(&seen), Tracer::new(queue.device(), |_| {})?);
        let _tracer = tracer_on(queue, FunctionId::ENQUEUE_FILL_BUFFER, move |call| {
            let filled = other.fill(&Buffer::<u32>::new(16), 1).and_then(|event| event.wait()).is_ok();
            notes.lock().unwrap().push((call.site(), filled, idle.enable().map_err(|error| error.kind())));
            panic!("this must not reach C");
        })?;
        let data = Buffer::<u32>::new(16);
        queue.fill(&data, 3)?;
        assert_eq!(data.to_vec()?, [3; 16]);
        assert_eq!(*seen.lock().unwrap(), [Site::Enter, Site::Exit].map(|site| (site, true, Err(ErrorKind::Deadlock))));
        Ok(())
    });
}

#[test]
fn a_callback_that_launches_the_kernel_being_launched_gets_an_error() {
    on_intel(|queue| {
        let (seen, other) = (Arc::new(Mutex::new(Vec::new())), Queue::on(queue.device())?);
        let notes = Arc::clone(&seen);
        let _tracer = tracer_on(queue, FunctionId::ENQUEUE_ND_RANGE_KERNEL, move |_| {
            let launched = other.parallel_for(1, add(1, &Buffer::from(vec![0]))).and_then(|event| event.wait());
            notes.lock().unwrap().push(launched.map_err(|error| error.kind()));
        })?;
        queue.parallel_for(1, add(1, &Buffer::from(vec![0])))?.wait()?;
        assert_eq!(*seen.lock().unwrap(), [Err(ErrorKind::Driver); 2]);
        Ok(())
    });
}

#[test]
fn a_bad_point_and_a_seventeenth_tracer_are_refused_by_name() {
    on_intel(|queue| {
        let on = || tracer_on(queue, FunctionId::FINISH, |_| {});
        // A tracer that another test dropped in a callback is destroyed a little later, on a thread of its own.
        let all = || (0..16).map(|_| on()).collect::<Result<Vec<_>>>();
        let pause = |_: &falx::Error| std::thread::sleep(std::time::Duration::from_millis(10));
        let sixteen = (0..500).find_map(|_| all().inspect_err(pause).ok()).map_or_else(all, Ok)?;
        assert_eq!(on().unwrap_err().kind(), ErrorKind::Limit);
        let error = sixteen[0].set_tracing_point(FunctionId::from_raw(5000), true).unwrap_err();
        assert_eq!(error.to_string(), "the driver has no tracing point 5000");
        drop(sixteen);
        on().map(drop)
    });
}

#[test]
fn a_device_without_the_extension_says_so() {
    let others =
        falx_test_harness::every_device().into_iter().filter(|device| !device.info().platform.contains("Intel"));
    for device in others {
        let error = Tracer::new(&device, |_| {}).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("Intel's tracing"), "{error}");
    }
}

#[test]
fn sites_pair_while_enable_and_disable_race_with_calls() {
    on_intel(|queue| {
        let (counts, done) = (Arc::new([const { AtomicU64::new(0) }; 2]), AtomicBool::new(false));
        let counted = Arc::clone(&counts);
        let tracer = Tracer::new(queue.device(), move |call| _ = counted[call.site() as usize].fetch_add(1, SeqCst))?;
        tracer.set_all_tracing_points(true)?;
        let toggle = || {
            (0..20).try_for_each(|_| {
                let before = counts[0].load(SeqCst);
                tracer.enable()?;
                while counts[0].load(SeqCst) == before {
                    std::thread::yield_now();
                }
                tracer.disable().map(|()| assert_eq!(counts[0].load(SeqCst), counts[1].load(SeqCst)))
            })
        };
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let data = Buffer::from(vec![0]);
                while !done.load(SeqCst) {
                    queue.parallel_for(1, add(1, &data))?.wait()?;
                }
                Ok(())
            });
            let toggled = scope.spawn(toggle).join();
            done.store(true, SeqCst);
            toggled.unwrap().and(worker.join().unwrap())
        })
    });
}
