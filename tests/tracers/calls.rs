//! What a callback sees, and what it can change.

use std::collections::BTreeSet;
use std::sync::Arc;

use falx::ErrorKind;
use falx::prelude::*;
use falx::trace::hal::{self, Argument, Device as _};
use falx::trace::{Arguments, FunctionId, Misuse, Site, Tracer, Value};

use crate::rig::*;

#[test]
fn rule_27_a_call_carries_its_name_command_arguments_and_result() {
    on_own_devices(|queue| {
        let ((seen, notes), data) = (Notes::pair(), Buffer::from(vec![0; 12]));
        queue.parallel_for(12, add(1, &data))?.wait()?;
        let _tracer = tracer_on(queue, &[FunctionId::Launch], move |call| {
            let Arguments::Launch(_, launch) = call.arguments() else { return };
            let has_value = launch.arguments.contains(&Argument::Scalar { bits: 77, bytes: 4 });
            let result = call.result().map(|result| matches!(result, Ok(Value::Added(None))));
            notes.push((call.name(), call.command(), has_value, result));
        });
        let event = queue.parallel_for(12, add(77, &data))?;
        event.wait()?;
        let id = Some(event.id());
        assert_eq!(seen.take(), [("launch", id, true, None), ("launch", id, true, Some(true))]);
        Ok(())
    });
}

#[test]
fn rule_27_a_transfer_carries_the_command_that_needed_it() -> falx::Result<()> {
    let (queue, (seen, notes)) = (Queue::on(&Device::reference())?, Notes::pair());
    let _tracer = tracer_on(&queue, &[FunctionId::Copy], move |call| {
        if let Arguments::Copy(_, copy) = call.arguments()
            && matches!(copy.from.location, hal::Location::Host(_))
        {
            notes.push((call.command(), copy.extent));
        }
    });
    let event = queue.parallel_for(5, add(1, &Buffer::from(vec![0; 5])))?;
    event.wait()?;
    assert_eq!(seen.take(), [(Some(event.id()), [20, 1, 1]); 2]);
    Ok(())
}

#[test]
fn rule_27_every_function_of_the_hal_is_a_point_on_the_thread_that_calls_it() -> hal::Result<()> {
    let device = hal::trace::__private::Traced::new(falx_reference::device(Default::default()));
    let (seen, notes) = Notes::pair();
    let tracer = hal::trace::__private::Tracer::new(&device, move |call| {
        notes.push((call.function(), call.site(), call.correlation_id(), std::thread::current().id()));
    });
    FunctionId::ALL.iter().for_each(|&function| tracer.set_tracing_point(function, true));
    tracer.enable().unwrap();
    let (mut bytes, mut timed) = ([0u8; 16], hal::CreateStream::default());
    timed.timestamps = true;
    let range = hal::HostRange::new(bytes.as_mut_ptr(), 16);
    // SAFETY: the bytes outlive the stream's work. The reference device checks its handles, so it refuses a program
    // that it did not make.
    unsafe {
        let (memory, stream) = (device.allocate(&hal::Allocate::new(16))?, device.create_stream(&timed)?);
        let (to, program) = (hal::Submission::new(stream, 1), hal::Program::from_raw(99));
        assert!(
            device.import(&range).is_err() && device.build(&hal::Build::new(hal::Code::Binary(&[1]), "k")).is_err()
        );
        assert!(device.launch(&to, &hal::Launch::new(program, [1; 3], [1; 3])).is_err());
        assert_eq!(device.program_binary(program)?, None);
        device.release_program(program);
        let sequence = hal::Sequence::from_raw(99);
        assert!(device.record(&hal::Record::new(stream, &[])).is_err() && device.replay(&to, sequence).is_err());
        device.release_sequence(sequence);
        device.pin(&range)?;
        device.discard(stream, &hal::Discard::new(memory, 0, [0, 0], [16, 1, 1]))?;
        device.fill(&to, &hal::Fill::new(memory, 0, [0, 0], [16, 1, 1], &[7]))?;
        let [from, into] = [hal::Location::Device(memory), hal::Location::Host(range.start)];
        device.copy(
            &to,
            &hal::BoxCopy::new(hal::Side::new(from, 0, [0, 0]), hal::Side::new(into, 0, [0, 0]), [16, 1, 1]),
        )?;
        let (event, other) = (device.marker(stream)?, device.create_stream(&timed)?);
        device.flush(stream)?;
        device.order_after(other, event)?;
        device.wait(event)?;
        device.finish(other)?;
        assert!(device.has_ended(event)? && device.timestamps(event)?.ended > 0);
        assert!(device.take_failures(stream).is_empty());
        device.release_event(event);
        device.unpin(&range);
        [stream, other].into_iter().for_each(|stream| device.release_stream(stream));
        device.release_memory(memory);
    }
    assert_eq!(bytes, [7; 16]);
    let (seen, me) = (seen.take(), std::thread::current().id());
    for pair in seen.chunks(2) {
        let (function, _, id, _) = pair[0];
        assert_eq!(pair, [(function, Site::Enter, id, me), (function, Site::Exit, id, me)]);
    }
    assert_eq!(seen.iter().map(|call| call.2).collect::<BTreeSet<_>>().len(), seen.len() / 2);
    assert_eq!(seen.iter().map(|call| call.0).collect::<BTreeSet<_>>(), FunctionId::ALL.iter().copied().collect());
    Ok(())
}

#[test]
fn rule_28_a_changed_argument_reaches_the_device() {
    on_own_devices(|queue| {
        let _tracer = tracer_on(queue, &[FunctionId::Launch], |call| {
            // SAFETY: the kernel is as safe with one addend as with another.
            let Arguments::Launch(_, launch) = (unsafe { call.arguments_mut() }) else { return };
            for argument in &mut launch.to_mut().arguments {
                if let Argument::Scalar { bits: bits @ 1234, .. } = argument {
                    *bits = 5;
                }
            }
        });
        let data = Buffer::from(vec![1; 3]);
        queue.parallel_for(3, add(1234, &data))?;
        assert_eq!(data.to_vec()?, [6; 3]);
        Ok(())
    });
}

#[test]
fn rule_28_a_changed_result_reaches_falx() {
    on_own_devices(|queue| {
        // A module for Vulkan is built for one size of work-group, after Falx has chosen that.
        if queue.device().info().environment == falx::Environment::Vulkan {
            return Ok(());
        }
        let _shrinker = tracer_on(queue, &[FunctionId::Build], |call| {
            // SAFETY: a program runs in groups smaller than its largest.
            if let Some(Ok(Value::Built(built))) = unsafe { call.result_mut() } {
                built.max_group_size = 2;
            }
        });
        let (seen, notes) = Notes::pair();
        let _watcher = tracer_on(queue, &[FunctionId::Launch], move |call| {
            if let Arguments::Launch(_, launch) = call.arguments() {
                notes.push(launch.group_size.iter().product::<usize>());
            }
        });
        let data = Buffer::from(vec![1; 4096]);
        queue.parallel_for(4096, add(1, &data))?;
        assert_eq!((data.to_vec()?, seen.take().into_iter().max()), (vec![2; 4096], Some(2)));
        Ok(())
    });
}

#[test]
fn rule_28_a_call_failed_at_enter_does_not_run_and_later_tracers_see_its_error() {
    on_own_devices(|queue| {
        let ((seen, notes), data) = (Notes::pair(), Buffer::from(vec![1; 3]));
        let failer = tracer_on(queue, &[FunctionId::Launch], |call| _ = call.fail(hal::Error::Driver("no".into())));
        let _watcher = tracer_on(queue, &[FunctionId::Launch], move |call| {
            notes.push(call.result().map(|result| result.as_ref().err().cloned()));
        });
        let error = queue.parallel_for(3, add(1, &data))?.wait().unwrap_err();
        assert!(error.kind() == ErrorKind::Driver && error.to_string().ends_with(": no"), "{error}");
        assert_eq!(seen.take(), [None, Some(Some(hal::Error::Driver("no".into())))]);
        assert!(data.to_vec().is_err(), "what it would have written is poisoned");
        drop(failer);
        queue.fill(&data, 2)?;
        queue.parallel_for(3, add(1, &data))?;
        assert_eq!(data.to_vec()?, [3; 3]);
        Ok(())
    });
}

#[test]
fn rule_28_waits_releases_exits_and_losses_cannot_be_failed() {
    on_own_devices(|queue| {
        let (seen, notes) = Notes::pair();
        let points = [FunctionId::Fill, FunctionId::Wait, FunctionId::ReleaseEvent];
        let _tracer = tracer_on(queue, &points, move |call| notes.push(call.fail(hal::Error::Lost("no".into()))));
        let data = Buffer::<u32>::new(2);
        queue.fill(&data, 9)?.wait()?;
        let [wait, release] = [points[1], points[2]].map(Misuse::CannotFail);
        let late = Misuse::TooLate;
        assert_eq!(seen.take(), [Misuse::NotLost, late, wait, late, release, late].map(Err));
        assert_eq!(data.to_vec()?, [9; 2]);
        Ok(())
    });
}

#[test]
fn rule_30_the_device_filters_and_a_dropped_tracer_lets_go_of_its_callback() {
    on_own_devices(|queue| {
        let ((seen, notes), token) = (Notes::pair(), Arc::new(()));
        let held = Arc::clone(&token);
        let tracer = Tracer::new(queue.device(), move |call| notes.push((call.site(), Arc::strong_count(&held))));
        tracer.set_tracing_point(FunctionId::Launch, true);
        tracer.enable()?;
        let data = Buffer::from(vec![0; 2]);
        Queue::on(&Device::reference())?.parallel_for(2, add(1, &data))?.wait()?;
        assert_eq!(seen.take(), []);
        queue.parallel_for(2, add(1, &data))?.wait()?;
        drop(tracer);
        assert_eq!(Arc::strong_count(&token), 1);
        queue.parallel_for(2, add(1, &data))?.wait()?;
        assert_eq!(seen.take(), [(Site::Enter, 2), (Site::Exit, 2)]);
        Ok(())
    });
}
