//! Callbacks that panic, or that use Falx themselves.

use falx::ErrorKind;
use falx::prelude::*;
use falx::trace::{FunctionId, Site};

use crate::rig::*;

#[test]
fn rule_28_a_panic_in_a_callback_is_logged_and_changes_nothing() {
    struct Logger(Notes<String>);
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            self.0.push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    let (logged, notes) = Notes::pair();
    log::set_logger(Box::leak(Box::new(Logger(notes)))).unwrap();
    log::set_max_level(log::LevelFilter::Error);
    on_own_devices(|queue| {
        let ((seen, notes), data) = (Notes::pair(), Buffer::from(vec![1; 2]));
        let _first = tracer_on(queue, &[FunctionId::Launch], |call| panic!("at {:?}", call.site()));
        let _second = tracer_on(queue, &[FunctionId::Launch], move |call| notes.push(call.site()));
        queue.parallel_for(2, add(1, &data))?;
        assert_eq!((data.to_vec()?, seen.take()), (vec![2; 2], vec![Site::Enter, Site::Exit]));
        let panics: Vec<_> = logged.take().into_iter().filter(|line| line.contains("callback")).collect();
        assert_eq!(panics, ["a tracer's callback panicked: at Enter", "a tracer's callback panicked: at Exit"]);
        Ok(())
    });
}

#[test]
fn rule_30_what_a_callback_submits_is_not_traced_even_on_the_same_queue() {
    on_own_devices(|queue| {
        let ((seen, notes), data) = (Notes::pair(), Buffer::from(vec![0; 2]));
        let tally = std::sync::Arc::new(Buffer::from(vec![0; 1]));
        let (same, counted) = (queue.clone(), tally.clone());
        let _tracer = tracer_on(queue, &[FunctionId::Launch], move |call| {
            notes.push(call.site());
            same.parallel_for(1, add(1, &counted)).unwrap();
        });
        queue.parallel_for(2, add(1, &data))?.wait()?;
        assert_eq!((tally.to_vec()?, seen.take()), (vec![2], vec![Site::Enter, Site::Exit]));
        Ok(())
    });
}

#[test]
fn a_callback_can_wait_for_another_queue_and_is_refused_a_wait_for_its_own() {
    on_own_devices(|queue| {
        let ((seen, notes), data) = (Notes::pair(), Buffer::from(vec![0; 2]));
        let (same, other) = (queue.clone(), Queue::on(queue.device())?);
        let _tracer = tracer_on(queue, &[FunctionId::Launch], move |call| {
            let own = Buffer::from(vec![1; 2]);
            let elsewhere = other.parallel_for(2, add(2, &own)).and_then(|_| own.to_vec());
            let mut bytes = [0];
            let scoped = falx::scope(|s| same.fill(s.buffer(&mut bytes), 1u8).map(drop));
            let kinds = [same.wait(), scoped].map(|result| result.map_err(|error| error.kind()));
            notes.push((call.site(), elsewhere.ok(), kinds));
        });
        queue.parallel_for(2, add(1, &data))?;
        assert_eq!(data.to_vec()?, [1; 2]);
        let expected = |site| (site, Some(vec![3; 2]), [Err(ErrorKind::Deadlock), Err(ErrorKind::Invalid)]);
        assert_eq!(seen.take(), [expected(Site::Enter), expected(Site::Exit)]);
        Ok(())
    });
}

#[test]
fn a_callback_that_fills_its_own_queue_is_refused_and_does_not_hang() {
    on_own_devices(|queue| {
        let ((seen, notes), same) = (Notes::pair(), queue.clone());
        let _tracer = tracer_on(queue, &[FunctionId::Launch], move |_| {
            let own = Buffer::<u32>::new(1);
            notes.push((0..1000).find_map(|_| same.fill(&own, 1).err()).map(|error| error.kind()));
        });
        queue.parallel_for(1, add(1, &Buffer::from(vec![0])))?.wait()?;
        assert_eq!(seen.take(), [Some(ErrorKind::Deadlock); 2]);
        queue.wait()
    });
}

#[test]
fn rule_30_a_callback_that_waits_hides_its_own_work_and_no_one_elses() -> falx::Result<()> {
    let ((seen, notes), (own, own_notes)) = (Notes::pair(), Notes::pair());
    let [outer, helper, bystander] = [(); 3].map(|()| Queue::on(&Device::reference()).unwrap());
    let _bystander = tracer_on(&bystander, &[FunctionId::Fill], move |call| notes.push(call.site()));
    let _helper = tracer_on(&helper, FunctionId::ALL, move |call| own_notes.push(call.function()));
    // The guard blocks the bystander's fill until the callback drops the guard.
    let data: &'static _ = Box::leak(Box::new(Buffer::from(vec![1; 2])));
    let guard = std::sync::Mutex::new(Some(pollster::block_on(data.host_write_async())?));
    let held = bystander.fill(data, 3)?;
    let (awaited, other) = (held.clone(), helper.clone());
    let _outer = tracer_on(&outer, &[FunctionId::Launch], move |_| {
        drop(guard.lock().unwrap().take());
        drop(awaited.wait());
        let temporary = Buffer::from(vec![1; 2]);
        drop(other.parallel_for(2, add(1, &temporary)).and_then(|_| temporary.to_vec()));
    });
    outer.parallel_for(1, add(1, &Buffer::from(vec![0])))?.wait()?;
    assert_eq!(held.status(), falx::Status::Complete);
    assert_eq!((seen.take(), own.take()), (vec![Site::Enter, Site::Exit], vec![]));
    Ok(())
}
