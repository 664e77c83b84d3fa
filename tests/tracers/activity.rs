//! Records of what the device did.

use falx::prelude::*;
use falx::trace::{ActivityKind, Tracer};

use crate::rig::*;

#[test]
fn each_launch_copy_and_fill_has_a_record_by_the_end_of_its_command() -> falx::Result<()> {
    for device in own_devices() {
        let (seen, notes) = Notes::pair();
        let tracer = Tracer::for_activity(&device, move |it| {
            notes.push(((it.command, it.kind, it.name.to_owned(), it.bytes, it.is_transfer), it.times));
        });
        tracer.enable()?;
        let (queue, a, b) = (Queue::on(&device)?, Buffer::from(vec![1; 100]), Buffer::<u32>::new(100));
        let launch = queue.parallel_for(100, add(1, &a))?;
        let copy = queue.copy(&a, &b)?;
        let fill = queue.fill(b.slice(..10)?, 0)?;
        let home = queue.update_host(&b)?;
        home.wait()?;

        let record = |event: &falx::Event, kind, name: &str, bytes| {
            (event.id(), kind, name.to_owned(), bytes, matches!(kind, ActivityKind::Upload | ActivityKind::Download))
        };
        let mut expected = vec![
            record(&launch, ActivityKind::Upload, "upload", 400),
            record(&launch, ActivityKind::Kernel, "add", 0),
            record(&copy, ActivityKind::Copy, "copy", 400),
            record(&fill, ActivityKind::Fill, "fill", 40),
            record(&home, ActivityKind::Download, "download", 400),
        ];
        expected.retain(|record| {
            !(record.4 && device.info().capabilities.contains(falx::Capabilities::SHARED_HOST_MEMORY))
        });
        let (records, times): (Vec<_>, Vec<_>) = seen.take().into_iter().unzip();
        assert_eq!(records, expected, "on {device}");
        assert!(times.iter().all(|it| [1, it.queued, it.submitted, it.started, it.ended].is_sorted()), "{times:?}");
        assert!(times.iter().flat_map(|it| [it.started, it.ended]).is_sorted(), "{times:?}");

        tracer.disable()?;
        queue.fill(&b, 1)?.wait()?;
        assert!(seen.take().is_empty());
    }
    Ok(())
}

#[test]
fn a_profiling_queue_gives_records_to_a_later_tracer_with_the_times_of_its_profile() -> falx::Result<()> {
    for device in own_devices() {
        let (queue, (seen, notes)) = (Queue::builder().device(&device).profiling(true).build()?, Notes::pair());
        let tracer = Tracer::for_activity(&device, move |it| notes.push([it.times.started, it.times.ended]));
        tracer.enable()?;
        let profile = queue.fill(&Buffer::<u32>::new(1000), 1)?.profile()?;
        assert_eq!(seen.take(), [[profile.started(), profile.ended()].map(|time| time.as_nanos() as u64)]);
    }
    Ok(())
}
