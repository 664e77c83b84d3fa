//! What happens past each limit of the runtime. The limit on commands held back is tested in `tests/growth.rs`.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::fixtures::{Gate, assert_error, elsewhere, eventually, probed};
use crate::probe::Call;

#[test]
fn an_element_of_more_than_4_kib_is_refused() {
    on_every_device(|queue| {
        let large = Buffer::<[u8; 4097]>::new(1);
        assert_error(queue.fill(&large, [0; 4097]), ErrorKind::Limit, "4096");
        assert_error(large.host_read().map(drop), ErrorKind::Limit, "4096");
        assert_error(Buffer::<u8>::new(4097).reinterpret::<[u8; 4097]>(), ErrorKind::Limit, "4096");
        Ok(())
    });
}

#[test]
fn past_256_fragments_order_validity_and_poison_stay_exact() -> falx::Result<()> {
    let ((queue, probe), data) = (probed(|_| {}), Buffer::from(vec![1; 2000]));
    let guard = data.host_write()?;
    for index in (0..2000).step_by(2) {
        let element = data.slice(index..=index)?;
        match index % 100 {
            0 => queue.try_host_task((element.write_only(),), |_| Err(falx::Error::other("spoilt")))?,
            _ => queue.fill(element, index as i32)?,
        };
    }
    drop(guard);
    for index in 0..2000 {
        let expected = (index % 100 != 0).then(|| vec![if index % 2 == 0 { index as i32 } else { 1 }]);
        assert_eq!(data.slice(index..=index)?.to_vec().ok(), expected);
    }
    assert_eq!(probe.take().sizes(Call::Download), [4; 980]);
    Ok(())
}

#[test]
fn with_512_commands_in_flight_a_submit_waits_for_the_device() -> falx::Result<()> {
    let ((queue, probe), gate, data) = (probed(|_| {}), Gate::default(), Buffer::<i32>::new(1));
    let opened = gate.clone();
    probe.set_hook(move |call, _| {
        if call == Call::Wait {
            opened.pass();
        }
        Ok(())
    });
    let issued = || probe.log().sizes(Call::Fill).len();
    std::thread::scope(|threads| {
        let submitter = threads.spawn(|| (1..=513).try_for_each(|value| queue.fill(&data, value).map(drop)));
        eventually(|| issued() >= 512);
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!((issued(), submitter.is_finished()), (512, false));
        gate.open();
        submitter.join().unwrap()
    })?;
    assert_eq!(data.to_vec()?, [513]);
    Ok(())
}

#[test]
fn past_60_copies_of_a_buffer_the_oldest_is_evicted() -> falx::Result<()> {
    let data = Buffer::<i32>::new(70);
    for index in 0..70 {
        elsewhere().fill(data.slice(index..=index)?, index as i32)?;
    }
    assert_eq!(data.to_vec()?, Vec::from_iter(0..70));
    Ok(())
}
