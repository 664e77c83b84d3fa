//! Enabling and disabling, while other threads make calls.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use falx::prelude::*;
use falx::trace::{FunctionId, Site, Tracer};

use crate::rig::*;

#[test]
fn rule_29_disable_waits_for_the_exit_and_is_enabled_does_not() {
    on_own_devices(|queue| {
        let ((entered, has_entered), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
        let ((seen, notes), resumed) = (Notes::pair(), Mutex::new(resumed));
        let tracer = tracer_on(queue, &[FunctionId::Launch], move |call| {
            if call.site() == Site::Enter {
                entered.send(()).unwrap();
                resumed.lock().unwrap().recv_timeout(PATIENCE).unwrap()
            }
            notes.push(call.site());
        });
        std::thread::scope(|scope| {
            scope.spawn(|| queue.parallel_for(1, add(1, &Buffer::from(vec![0]))).unwrap());
            has_entered.recv_timeout(PATIENCE).unwrap();
            assert!(tracer.is_enabled());
            let disabling = scope.spawn(|| tracer.disable().map(|()| seen.take()));
            assert!(comes_true(|| !tracer.is_enabled()));
            std::thread::sleep(Duration::from_millis(20));
            assert!(!disabling.is_finished());
            resume.send(()).unwrap();
            assert_eq!(disabling.join().unwrap()?, [Site::Enter, Site::Exit]);
            Ok(())
        })
    });
}

#[test]
fn rule_29_sites_pair_and_none_fires_after_disable_while_threads_race() {
    #[derive(Default)]
    struct Counts {
        allowed: AtomicBool,
        enters: AtomicU64,
        exits: AtomicU64,
        wrong: AtomicU64,
    }
    fn toggle(queue: &Queue) -> falx::Result<()> {
        let counts = Arc::new(Counts::default());
        let own = Arc::clone(&counts);
        let tracer = Tracer::new(queue.device(), move |call| {
            let (id, is_enter) = (call.correlation_id(), call.site() == Site::Enter);
            let cell = std::mem::replace(call.cell(), id);
            if is_enter { &own.enters } else { &own.exits }.fetch_add(1, SeqCst);
            own.wrong.fetch_add(u64::from(cell != if is_enter { 0 } else { id } || !own.allowed.load(SeqCst)), SeqCst);
        });
        for round in 0..150 {
            let before = counts.enters.load(SeqCst);
            counts.allowed.store(true, SeqCst);
            tracer.enable()?;
            tracer.set_all_tracing_points(true);
            assert!(round % 3 > 0 || comes_true(|| counts.enters.load(SeqCst) > before));
            tracer.set_all_tracing_points(round % 2 == 0);
            tracer.disable()?;
            counts.allowed.store(false, SeqCst);
            assert_eq!(counts.enters.load(SeqCst), counts.exits.load(SeqCst));
        }
        assert_eq!(counts.wrong.load(SeqCst), 0);
        Ok(())
    }
    on_own_devices(|queue| {
        let done = AtomicBool::new(false);
        let work = || {
            let (own, data, mut launches) = (Queue::on(queue.device())?, Buffer::from(vec![0]), 0);
            while !done.load(SeqCst) {
                own.parallel_for(1, add(1, &data))?;
                launches += 1;
            }
            data.to_vec().map(|data| assert_eq!(data, [launches]))
        };
        std::thread::scope(|scope| {
            let workers = [scope.spawn(work), scope.spawn(work)];
            let toggled = [scope.spawn(|| toggle(queue)), scope.spawn(|| toggle(queue))].map(|thread| thread.join());
            done.store(true, SeqCst);
            toggled.into_iter().chain(workers.map(|thread| thread.join())).try_for_each(Result::unwrap)
        })
    });
}

#[test]
fn rule_29_a_tracer_disabled_by_an_earlier_callback_does_not_enter() {
    on_own_devices(|queue| {
        let (seen, notes) = Notes::pair();
        let second = Arc::new(Tracer::new(queue.device(), move |call| notes.push(call.site())));
        let victim = Arc::clone(&second);
        let _first = tracer_on(queue, &[FunctionId::Launch], move |_| drop(victim.disable()));
        second.set_tracing_point(FunctionId::Launch, true);
        second.enable()?;
        queue.parallel_for(1, add(1, &Buffer::from(vec![0])))?.wait()?;
        assert!(seen.take().is_empty() && !second.is_enabled());
        Ok(())
    });
}
