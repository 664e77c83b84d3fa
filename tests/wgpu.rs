//! Lending buffers to wgpu. These tests need a Vulkan driver. `examples/particles` has the test that draws.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use falx::prelude::*;
use falx::wgpu::Bridge;
use falx::{ErrorKind, Result};
use falx_vulkan::ash::vk;
use wgpu::BufferUsages;
use wgpu::hal::api::Vulkan;

#[kernel]
fn add(it: Item, amount: u32, data: &mut [u32]) {
    data[it.index()] += amount;
}

fn descriptor() -> wgpu::InstanceDescriptor {
    wgpu::InstanceDescriptor::new_without_display_handle_from_env()
}

fn request_device(instance: &wgpu::Instance) -> (wgpu::Device, wgpu::Queue) {
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    pollster::block_on(adapter.request_device(&Default::default())).unwrap()
}

struct Shared {
    gpu: wgpu::Device,
    gpu_queue: wgpu::Queue,
    bridge: Bridge,
    queue: Queue,
}

impl Shared {
    fn new() -> Result<Self> {
        let (gpu, gpu_queue) = request_device(&falx::wgpu::instance(descriptor())?);
        let bridge = Bridge::new(&gpu, &gpu_queue)?;
        Ok(Self { gpu, gpu_queue, queue: Queue::on(bridge.device())?, bridge })
    }

    /// Records a copy to a new buffer that the host can read.
    fn record_copy(&self, from: &wgpu::Buffer) -> (wgpu::CommandBuffer, wgpu::Buffer) {
        let (size, usage) = (from.size(), BufferUsages::COPY_DST | BufferUsages::MAP_READ);
        let to =
            self.gpu.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let mut encoder = self.gpu.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(from, 0, &to, 0, size);
        (encoder.finish(), to)
    }

    fn submit_copy(&self, from: &wgpu::Buffer) -> wgpu::Buffer {
        let (commands, to) = self.record_copy(from);
        self.gpu_queue.submit([commands]);
        to
    }

    fn read(&self, copy: &wgpu::Buffer) -> Vec<u32> {
        let (sender, mapped) = std::sync::mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, .., move |result| sender.send(result).unwrap());
        self.gpu.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        mapped.recv().unwrap().unwrap();
        copy.get_mapped_range(..).unwrap().as_chunks().0.iter().map(|&bytes| u32::from_ne_bytes(bytes)).collect()
    }

    /// Submits a copy of `data` that cannot start until `meanwhile` has returned, and gives what it copied.
    fn copy_late(&self, data: Buffer<u32>, meanwhile: impl FnOnce(Buffer<u32>) -> Result<()>) -> Result<Vec<u32>> {
        // SAFETY: nothing of wgpu's is destroyed, and the semaphore is destroyed after the work that waits for it.
        unsafe {
            let device = self.gpu.as_hal::<Vulkan>().unwrap().raw_device().clone();
            let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let gate = device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None).unwrap();
            let copy = self.bridge.lend(&data, |lent| {
                let queue = self.gpu_queue.as_hal::<Vulkan>().unwrap();
                queue.add_wait_semaphore(gate, Some(1), vk::PipelineStageFlags::ALL_COMMANDS);
                self.submit_copy(lent)
            })?;
            let outcome = catch_unwind(AssertUnwindSafe(|| meanwhile(data)));
            device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate).value(1)).unwrap();
            let copied = self.read(&copy);
            device.destroy_semaphore(gate, None);
            outcome.unwrap().map(|()| copied)
        }
    }
}

/// Long enough for work that nothing holds back to go wrong. No test fails for being slow.
const A_WHILE: Duration = Duration::from_millis(200);

#[test]
fn wgpu_reads_what_the_host_and_kernels_wrote() -> Result<()> {
    let shared = Shared::new()?;
    let read = |data: &Buffer<u32>| shared.bridge.lend(data, |lent| shared.read(&shared.submit_copy(lent)));
    let data = Buffer::from(vec![1, 2, 3]);
    assert_eq!((read(&data)?, read(&Buffer::new(2))?), (vec![1, 2, 3], vec![0, 0]));
    shared.queue.parallel_for(3, add(10, &data))?;
    data.slice(1..2)?.host_write()?[0] = 7;
    shared.queue.parallel_for(3, add(100, &data))?;
    assert_eq!(read(&data)?, [111, 107, 113]);
    Ok(())
}

#[test]
fn a_writer_waits_for_wgpus_work_and_a_reader_does_not() -> Result<()> {
    let shared = Shared::new()?;
    let copied = shared.copy_late(Buffer::from(vec![1; 64]), |data| {
        assert_eq!(data.to_vec()?, [1; 64]);
        let writer = shared.queue.host_task((data.read_write(),), |(data,)| data[0] = 2)?;
        assert!(!writer.wait_timeout(A_WHILE)?);
        Ok(())
    })?;
    assert_eq!(copied, [1; 64]);
    shared.queue.wait()
}

#[test]
fn the_memory_of_a_dropped_buffer_is_not_reused_while_wgpu_needs_it() -> Result<()> {
    let shared = Shared::new()?;
    let upload = || shared.queue.parallel_for(4096, add(1, &Buffer::from(vec![5; 4096])));
    // Building the kernel may wait for the queue, so it is done first.
    upload()?.wait()?;
    let copied = shared.copy_late(Buffer::from(vec![1; 4096]), |data| {
        drop(data);
        // Where the host can map the device's memory, this upload does not wait for the queue.
        upload()?.wait_timeout(A_WHILE).map(drop)
    })?;
    assert_eq!(copied, [1; 4096]);
    shared.queue.wait()
}

#[test]
fn falx_sees_what_wgpu_wrote_even_if_the_program_never_submitted_it() -> Result<()> {
    let (shared, data) = (Shared::new()?, Buffer::from(vec![1u32, 2, 3]));
    shared.bridge.lend_mut(&data, |lent| shared.gpu_queue.write_buffer(lent, 4, &20u32.to_ne_bytes()))?;
    shared.queue.parallel_for(3, add(100, &data))?;
    assert_eq!(data.to_vec()?, [101, 120, 103]);
    Ok(())
}

#[test]
fn wgpu_refuses_to_write_a_buffer_lent_for_reading_and_to_use_one_after_its_loan() -> Result<()> {
    let (shared, data) = (Shared::new()?, Buffer::from(vec![1u32; 4]));
    let complaint = |misuse: &mut dyn FnMut()| {
        let scope = shared.gpu.push_error_scope(wgpu::ErrorFilter::Validation);
        misuse();
        pollster::block_on(scope.pop()).expect("wgpu accepted it").to_string()
    };
    let written =
        shared.bridge.lend(&data, |lent| complaint(&mut || shared.gpu_queue.write_buffer(lent, 0, &[9; 4])))?;
    assert!(written.contains("COPY_DST"), "{written}");

    let mut recorded = Some(shared.bridge.lend(&data, |lent| shared.record_copy(lent).0)?);
    assert!(complaint(&mut || _ = shared.gpu_queue.submit(recorded.take())).contains("destroyed"));

    let mut kept = None;
    let keep_and_panic = |lent: &wgpu::Buffer| {
        kept = Some(lent.clone());
        std::panic::resume_unwind(Box::new(()));
    };
    assert!(catch_unwind(AssertUnwindSafe(|| shared.bridge.lend_mut(&data, keep_and_panic))).is_err());
    assert!(complaint(&mut || shared.gpu_queue.write_buffer(kept.as_ref().unwrap(), 0, &[9; 4])).contains("destroyed"));
    assert_eq!(data.to_vec()?, [1; 4]);
    Ok(())
}

#[test]
fn a_wait_that_a_loan_holds_up_is_a_deadlock_and_poison_is_not_lent() -> Result<()> {
    let (shared, data) = (Shared::new()?, Buffer::from(vec![1u32; 4]));
    let writing = shared.bridge.lend(&data, |_| data.host_write().map(drop))?;
    assert_eq!(writing.unwrap_err().kind(), ErrorKind::Deadlock);
    let guard = data.host_write()?;
    assert_eq!(shared.bridge.lend(&data, |_| ()).unwrap_err().kind(), ErrorKind::Deadlock);
    drop(guard);

    let fault = shared.queue.parallel_for(5, add(1, &data))?;
    let refusal = shared.bridge.lend(&data, |_| panic!("poison was lent")).unwrap_err();
    assert_eq!(refusal.kind(), fault.wait().unwrap_err().kind());
    Ok(())
}

#[test]
fn any_size_up_to_wgpus_limit_is_lent() -> Result<()> {
    let shared = Shared::new()?;
    let size = |bytes: usize| shared.bridge.lend_mut(&Buffer::<u8>::new(bytes), wgpu::Buffer::size);
    assert_eq!([size(0)?, size(1)?, size(7)?], [0, 1, 7]);
    assert_eq!(size(shared.gpu.limits().max_buffer_size as usize + 1).unwrap_err().kind(), ErrorKind::Limit);
    Ok(())
}

#[test]
fn a_thread_that_is_using_the_queue_keeps_others_out() -> Result<()> {
    let shared = Shared::new()?;
    // SAFETY: nothing is destroyed.
    let raw = unsafe { shared.gpu.as_hal::<Vulkan>() }.unwrap();
    let (table, queue) = (raw.raw_device(), raw.raw_queue());
    std::thread::scope(|scope| {
        let contend = |_| {
            // SAFETY: the table locks the queue. This call stays in the driver while the copy is held back.
            scope.spawn(|| unsafe { table.device_wait_idle().unwrap() });
            // The first submissions may come before that thread has started.
            let is_kept_out = (0..25).any(|_| {
                // SAFETY: the table locks the queue. An empty submission has nothing else to wait for.
                let submitter = scope.spawn(|| unsafe { table.queue_submit(queue, &[], vk::Fence::null()).unwrap() });
                std::thread::sleep(A_WHILE);
                !submitter.is_finished()
            });
            assert!(is_kept_out);
            Ok(())
        };
        shared.copy_late(Buffer::new(1), contend).map(drop)
    })
}

#[test]
fn both_libraries_submit_from_several_threads() -> Result<()> {
    let shared = &Shared::new()?;
    let count = || {
        let data = Buffer::<u32>::new(16);
        (1..=50).try_for_each(|round| {
            shared.queue.parallel_for(16, add(1, &data))?;
            assert_eq!(shared.read(&shared.bridge.lend(&data, |lent| shared.submit_copy(lent))?), [round; 16]);
            Ok(())
        })
    };
    std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(count)).into_iter().try_for_each(|it| it.join().unwrap()))
}

#[test]
fn the_falx_device_outlives_the_programs_handles() -> Result<()> {
    let (Shared { gpu, gpu_queue, bridge, queue }, data) = (Shared::new()?, Buffer::from(vec![1u32; 4]));
    bridge.lend(&data, |_| ())?;
    drop((gpu, gpu_queue, bridge));
    queue.parallel_for(4, add(1, &data))?;
    assert_eq!(data.to_vec()?, [2; 4]);
    Ok(())
}

#[test]
fn a_plain_device_and_another_devices_queue_are_refused() -> Result<()> {
    let (plain, plain_queue) = request_device(&wgpu::Instance::new(descriptor()));
    let refusal = Bridge::new(&plain, &plain_queue).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    assert!(refusal.to_string().contains("`falx::wgpu::instance`"), "{refusal}");
    assert_eq!(Bridge::new(&Shared::new()?.gpu, &plain_queue).unwrap_err().kind(), ErrorKind::Invalid);
    Ok(())
}
