//! Tests that apply to the native tasks of every backend.

/// Defines the tests. The calling module imports the backend's `native_task`, and an `on_each` for its devices.
macro_rules! tests {
    () => {
        use std::sync::mpsc;
        use std::sync::{Arc, Barrier};
        use std::time::Duration;

        use falx::prelude::*;
        use falx::{Accessors, CommandGroup, Error, ErrorKind, Event, Status};

        /// Submits a native task that calls no driver.
        fn idle<'a, const N: usize>(
            group: CommandGroup<'_>,
            accessors: impl Accessors<'a, N>,
            body: impl FnOnce() -> falx::Result<()> + Send + 'static,
        ) -> falx::Result<Event> {
            // SAFETY: it touches no handle.
            unsafe { native_task(group, accessors, |_, _| body()) }
        }

        #[test]
        fn an_error_or_a_panic_poisons_what_it_could_write_and_nothing_else() {
            on_each(|queue| {
                let bodies: [(fn() -> falx::Result<()>, _, _); 2] = [
                    (|| Err(Error::other("no plan")), ErrorKind::Other, "no plan"),
                    (|| panic!("oh no"), ErrorKind::Panic, "a native task panicked: oh no"),
                ];
                for (body, kind, text) in bodies {
                    let (input, output) = (Buffer::from(vec![1; 4]), Buffer::from(vec![2; 4]));
                    let event =
                        idle(queue.command_group(), (input.read_only(), output.slice(..2)?.read_write()), body)?;
                    let error = event.wait().unwrap_err();
                    assert_eq!((error.kind(), &*error.to_string()), (kind, text));
                    assert_eq!(output.to_vec().unwrap_err().kind(), kind);
                    assert_eq!((input.to_vec()?, output.slice(2..)?.to_vec()?), (vec![1; 4], vec![2; 2]));
                }
                Ok(())
            });
        }

        #[kernel]
        fn overrun(it: Item, data: &mut [u32]) {
            data[it.index() + 1] = 1;
        }

        #[test]
        fn it_does_not_run_on_what_a_faulting_kernel_wrote() {
            on_each(|queue| {
                let (data, (ran, has_run)) = (Buffer::new(4), mpsc::channel());
                queue.parallel_for(4, overrun(&data))?;
                let event =
                    idle(queue.command_group(), (data.read_only(),), move || ran.send(()).map_err(Error::other))?;
                assert_eq!((event.wait().unwrap_err().kind(), has_run.recv().is_ok()), (ErrorKind::Fault, false));
                Ok(())
            });
        }

        #[test]
        fn a_guard_holds_it_back_and_it_holds_back_only_what_follows_it() {
            on_each(|queue| {
                let (data, other, (go, wait)) = (Buffer::<u32>::new(4), Buffer::<u32>::new(4), mpsc::channel());
                let guard = data.host_write()?;
                let task =
                    idle(queue.command_group(), (data.read_write(),), move || wait.recv().map_err(Error::other))?;
                assert_eq!(task.status(), Status::Pending);
                drop(guard);
                let later = queue.fill(&data, 1)?;
                queue.fill(&other, 2)?.wait()?;
                assert!(!later.wait_timeout(Duration::from_millis(20))?);
                go.send(()).unwrap();
                assert_eq!((data.to_vec()?, task.status()), (vec![1; 4], Status::Complete));
                Ok(())
            });
        }

        #[test]
        fn falx_works_inside_it_and_a_wait_for_itself_is_an_error() {
            on_each(|queue| {
                let data = Arc::new(Buffer::<u32>::new(4));
                let (inner, own) = (queue.clone(), Arc::clone(&data));
                let body = move || {
                    let other = Buffer::<u32>::new(2);
                    inner.fill(&other, 5)?;
                    idle(inner.command_group(), (other.read_only(),), || Ok(()))?.wait()?;
                    assert_eq!(other.into_vec()?, [5, 5]);
                    assert_eq!(own.to_vec().unwrap_err().kind(), ErrorKind::Deadlock);
                    assert_eq!(inner.wait().unwrap_err().kind(), ErrorKind::Deadlock);
                    Ok(())
                };
                idle(queue.command_group(), (data.read_write(),), body)?.wait()
            });
        }

        #[test]
        fn tasks_that_only_read_run_at_once() {
            on_each(|queue| {
                let (data, all, (done, ends)) = (Buffer::from(vec![1; 4]), Arc::new(Barrier::new(12)), mpsc::channel());
                for _ in 0..12 {
                    let (all, done) = (Arc::clone(&all), done.clone());
                    idle(queue.command_group(), (data.read_only(),), move || {
                        done.send(all.wait()).map_err(Error::other)
                    })?;
                }
                queue.wait()?;
                assert_eq!(ends.try_iter().count(), 12);
                Ok(())
            });
        }

        #[test]
        fn a_recording_an_overlap_and_another_backend_are_refused() {
            on_each(|queue| {
                let data = Buffer::<u32>::new(4);
                let recorded = queue.record(|queue| idle(queue.command_group(), (), || Ok(())).map(drop));
                assert!(recorded.unwrap_err().to_string().starts_with("a native task cannot be recorded"));
                let twice = idle(queue.command_group(), (data.read_only(), data.slice(1..)?.write_only()), || Ok(()));
                assert_eq!(twice.unwrap_err().kind(), ErrorKind::Invalid);
                let huge = Buffer::<u32>::new(usize::MAX);
                let impossible = idle(queue.command_group(), (huge.read_only(),), || Ok(()));
                assert_eq!(impossible.unwrap_err().kind(), ErrorKind::OutOfMemory);
                Ok(())
            });
            let elsewhere = idle(Queue::on(&Device::reference()).unwrap().command_group(), (), || Ok(()));
            assert_eq!(elsewhere.unwrap_err().kind(), ErrorKind::Unsupported);
        }
    };
}
pub(crate) use tests;
