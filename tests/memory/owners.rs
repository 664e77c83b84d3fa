//! Buffers over memory that other values own, and giving up the host copy.

use std::io::Write;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;
use memmap2::{Mmap, MmapMut};

use crate::kernels::*;
use crate::meter::*;

fn file_of(values: &[u32]) -> std::fs::File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&Vec::from_iter(values.iter().flat_map(|it| it.to_ne_bytes()))).unwrap();
    file
}

fn mapped(values: &[u32]) -> Arc<Mmap> {
    // SAFETY: nothing else has the file.
    Arc::new(unsafe { Mmap::map(&file_of(values)) }.unwrap())
}

#[test]
fn a_read_only_map_is_read_in_place_and_is_never_written() {
    on_every_device(|queue| {
        let (values, out) = (numbers(50_000, 1), Buffer::new(49_999));
        let file = mapped(&values);
        let data = Buffer::<u32>::from_bytes(49_999, Arc::clone(&file), |file| &file[4..])?;
        assert_eq!(data.host_read()?.as_ptr().addr(), file[4..].as_ptr().addr());
        queue.parallel_for(out.len(), triad(&data, &data, &out))?;
        queue.parallel_for(10, add(1, data.slice(..10)?))?;
        assert!(out.into_vec()? == Vec::from_iter(values[1..].iter().map(|it| 4 * it)));
        assert_eq!(data.into_vec()?[9..11], [values[10] + 1, values[11]]);
        assert_eq!(file[4..8], values[1].to_ne_bytes());
        Ok(())
    });
}

#[test]
fn bytes_that_are_not_the_elements_are_refused_with_the_reason() {
    let file = mapped(&[1, 2, 3]);
    assert_error(Buffer::<u32>::from_bytes(2, file.clone(), |it| &it[1..9]), ErrorKind::Invalid, &["multiple of 4"]);
    assert_error(Buffer::<u32>::from_bytes(2, file.clone(), |it| &it[..]), ErrorKind::Invalid, &["12 bytes", "[2]"]);
    assert_error(Buffer::<bool>::from_bytes(12, file.clone(), |it| &it[..]), ErrorKind::Invalid, &["bool"]);
    assert_error(Buffer::from_owner([2, 2], [1, 2, 3]), ErrorKind::Invalid, &["3"]);
    assert_error(Buffer::from_owner_mut(1, [true]), ErrorKind::Invalid, &["bool"]);
    assert_eq!(Arc::strong_count(&file), 1);
}

#[test]
fn a_writable_map_gets_the_results() {
    on_every_device(|queue| {
        let file = file_of(&[1; 40_000]);
        // SAFETY: nothing else writes the file.
        let data = Buffer::from_owner_mut(160_000, unsafe { MmapMut::map_mut(&file) }.unwrap())?;
        for _ in 0..3 {
            queue.parallel_for(40_000, add(2, data.reinterpret::<u32>()?))?.wait()?;
        }
        assert!(data.into_owner::<MmapMut>()?[..] == 7u32.to_ne_bytes().repeat(40_000));
        assert_error(Buffer::from(vec![1]).into_owner::<MmapMut>(), ErrorKind::Invalid, &["from_owner_mut"]);
        Ok(())
    });
}

/// Sends its elements when it is dropped.
struct Reporter([u32; 4], mpsc::Sender<[u32; 4]>);

impl AsMut<[u32]> for Reporter {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.1.send(self.0).unwrap();
    }
}

#[test]
fn the_owner_of_a_dropped_buffer_is_dropped_with_the_newest_data() {
    on_every_device(|queue| {
        let (sender, receiver) = mpsc::channel();
        queue.parallel_for(4, add(1, &Buffer::from_owner_mut(4, Reporter([1, 2, 3, 4], sender.clone()))?))?;
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok([2, 3, 4, 5]));
        let graph = queue.record(|q| {
            let data = Buffer::from_owner_mut(4, Reporter([0; 4], sender))?;
            q.parallel_for(4, mirror(&Buffer::from(vec![1; 4]), data.write_only().no_init()))?;
            q.parallel_for(4, add(1, &data)).map(drop)
        })?;
        queue.replay(&graph)?;
        drop(graph);
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok([3; 4]));
        Ok(())
    });
}

#[test]
fn moving_to_a_device_drops_the_owner_and_the_data_can_still_come_back() -> falx::Result<()> {
    let (queue, shared) = (queue_of(4096), Arc::<[u32]>::from(numbers(1024, 1)));
    let (meter, mut data) = (Meter::on(queue.device()), Buffer::from(Arc::clone(&shared)));
    data.move_to(queue.device())?;
    assert_eq!((Arc::strong_count(&shared), meter.take().uploaded), (1, 4096));
    queue.fill(&Buffer::<u32>::new(1024), 1)?.wait()?;
    assert_eq!(meter.take().downloaded, 4096);
    assert_eq!(data.to_vec()?, *shared);

    let mut large = Buffer::from(numbers(2048, 1).into_boxed_slice());
    assert_error(large.move_to(queue.device()), ErrorKind::OutOfMemory, &["8192 bytes"]);
    assert_eq!(large.into_vec()?, numbers(2048, 1));
    Ok(())
}

#[test]
fn a_buffer_that_has_moved_works_on_every_device() {
    on_every_device(|queue| {
        let (mut data, elsewhere) = (Buffer::from(vec![1; 100]), Queue::on(&Device::reference())?);
        for (on, to) in [(queue, &elsewhere), (&elsewhere, queue), (queue, queue)] {
            on.parallel_for(50, add(1, &data))?;
            data.move_to(to.device())?;
        }
        assert_eq!(data.into_vec()?[49..51], [4, 1]);
        Ok(())
    });
}

#[test]
fn a_writable_owner_has_the_earlier_writes_when_its_buffer_moves() -> falx::Result<()> {
    let (queue, (sender, receiver)) = (queue_of(4096), mpsc::channel());
    let mut data = Buffer::from_owner_mut(4, Reporter([0; 4], sender))?;
    queue.fill(&data, 7)?;
    data.move_to(queue.device())?;
    assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok([7; 4]));
    assert_eq!(data.into_vec()?, [7; 4]);
    Ok(())
}
