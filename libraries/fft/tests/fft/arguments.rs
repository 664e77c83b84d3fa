//! Normalisation, batches, refusals and poison.

use falx::prelude::*;
use falx::{Capabilities, DeviceKind, ErrorKind, ReferenceOptions, Result};
use falx_fft::{Complex, Fft, Normalization, RealFft};

use crate::direct::{Case, assert_close, direct, narrowed, noise};

/// The tests share one device, and so its kernels.
fn queue() -> Queue {
    Queue::on(&Device::find("reference").unwrap()).unwrap()
}

fn complex<const D: usize>(shape: impl falx::Shape<D>) -> Buffer<Complex<f32>, D> {
    Buffer::from_vec(shape, narrowed(&noise(shape.extents().iter().product()))).unwrap()
}

#[test]
fn each_normalization_divides_by_what_it_says() -> Result<()> {
    let (queue, output) = (queue(), Buffer::new([2, 2]));
    let divisors =
        [(Normalization::Inverse, [1.0, 4.0]), (Normalization::Unitary, [2.0; 2]), (Normalization::None, [1.0; 2])];
    for (normalization, divisors) in divisors {
        let fft = Fft::<f32, 2>::new(queue.device(), [2, 2])?.normalization(normalization);
        for (sign, divisor) in [-1.0, 1.0].into_iter().zip(divisors) {
            let input = complex([2, 2]);
            if sign < 0.0 { fft.forward(&queue, &input, &output) } else { fft.inverse(&queue, &input, &output) }?;
            let expected: Vec<_> = direct(&noise(4), [2, 2], sign).iter().map(|value| value / divisor).collect();
            assert_close(&output.to_vec()?, &expected, 4);
        }

        let fft = RealFft::<f32>::new(queue.device(), 4)?.normalization(normalization);
        let (real, spectrum) = (Buffer::from(vec![1.0; 4]), Buffer::new(3));
        fft.forward(&queue, &real, &spectrum)?;
        fft.inverse(&queue, &spectrum, &real)?;
        let [forward, inverse] = divisors.map(|divisor| divisor as f32);
        assert_eq!((spectrum.to_vec()?[0].re, real.to_vec()?), (4.0 / forward, vec![4.0 / forward / inverse; 4]));
    }
    Ok(())
}

#[test]
fn a_batch_may_be_empty_or_have_several_dimensions_with_gaps() -> Result<()> {
    let (queue, whole) = (queue(), complex([2, 3, 2, 2]));
    Case::rows(0, 2).check_complex::<f32>(&queue)?;
    Case::pictures(0, 2, 4).check_real::<f32>(&queue)?;

    let part = whole.slice((.., 1.., .., ..))?;
    Fft::<f32>::new(queue.device(), 2)?.forward(&queue, part, part)?;
    let transformed = direct(&noise(24), [1, 2], -1.0);
    let expected: Vec<_> = (0..24).map(|at| if at % 12 < 4 { noise(24)[at] } else { transformed[at] }).collect();
    assert_close(&whole.to_vec()?, &expected, 2);
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_refused_by_name_and_change_nothing() -> Result<()> {
    let queue = queue();
    let (fft, real) = (Fft::<f32>::new(queue.device(), 2)?, RealFft::<f32>::new(queue.device(), 2)?);
    let (output, row) = (complex([3, 2]), complex(2));
    let back = output.reinterpret::<f32>()?.slice((.., 2..))?;
    let refusals = [
        (fft.forward(&queue, &complex([3, 4]), &output), "`Fft::forward` needs an `input` whose shape ends in [2]"),
        (fft.inverse(&queue, &complex([3, 2]), output.reshape([2, 3])?), "`Fft::inverse` needs an `output`"),
        (fft.forward(&queue, &complex([4, 2]), &output), "[4, 2] as `input` and [3, 2] as `output`"),
        (Fft::<f32, 2>::new(queue.device(), [1, 2])?.forward(&queue, &row, &row), "ends in [1, 2], and was given [2]"),
        (real.forward(&queue, &Buffer::new([3, 3]), &output), "`RealFft::forward` needs an `input`"),
        (real.inverse(&queue, &complex([3, 1]), &Buffer::new([3, 2])), "needs an `input` whose shape ends in [2]"),
        (
            fft.forward(&queue, output.slice((..2, ..))?, output.slice((1.., ..))?),
            "`Fft::forward` was given views that overlap as `input` and `output`",
        ),
        (real.forward(&queue, back, &output), "`RealFft::forward` was given views that overlap"),
        (real.inverse(&queue, &output, back), "`RealFft::inverse` was given views that overlap"),
    ];
    for (result, text) in refusals {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(text), "{error}");
    }
    assert_eq!((output.to_vec()?, row.to_vec()?), (narrowed(&noise(6)), narrowed(&noise(2))));
    Ok(())
}

#[test]
fn a_length_of_zero_or_past_the_devices_memory_has_no_plan() {
    let device = Device::reference();
    let errors =
        [0, 1 << 40, usize::MAX, (1 << 30) - 1].map(|length| Fft::<f32>::new(&device, length).unwrap_err().kind());
    assert_eq!(errors, [ErrorKind::Invalid, ErrorKind::Limit, ErrorKind::Limit, ErrorKind::Limit]);
    assert_eq!(RealFft::<f64, 2>::new(&device, [4, 0]).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_plan_counts_the_hosts_memory_and_reports_the_callers_length() -> Result<()> {
    let device = |kind, bytes: u64| {
        let options = ReferenceOptions::new().kind(kind);
        Device::reference_with(options.limits(|it| (it.memory_bytes, it.max_allocation_bytes) = (bytes, bytes)))
    };
    // No host has the addresses for these tables.
    let vast = device(DeviceKind::Gpu, 1 << 62)?;
    for length in [(1 << 54) + 1, 1 << 58] {
        assert_eq!(Fft::<f32>::new(&vast, length).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    // The longest buffer has 16 KiB, and planning holds 112 KiB.
    assert!(Fft::<f32>::new(&device(DeviceKind::Gpu, 100 << 10)?, 1009).is_ok());
    assert_eq!(Fft::<f32>::new(&device(DeviceKind::Cpu, 100 << 10)?, 1009).unwrap_err().kind(), ErrorKind::Limit);
    let error = RealFft::<f32>::new(&device(DeviceKind::Gpu, 1 << 20)?, 1_000_000).unwrap_err();
    assert!(error.to_string().contains("length 1000000:"), "{error}");
    Ok(())
}

/// The device would refuse any kernel in `f64`.
#[test]
fn an_empty_batch_compiles_nothing() -> Result<()> {
    let queue = Queue::on(&Device::reference_with(ReferenceOptions::new().without(Capabilities::F64))?)?;
    let fft = Fft::<f64>::new(queue.device(), 4)?;
    let [none, one] = [0, 1].map(|rows| Buffer::new([rows, 4]));
    assert_eq!(fft.forward(&queue, &one, &one).unwrap_err().kind(), ErrorKind::Unsupported);
    fft.forward(&queue, &none, &none)?.wait()
}

#[test]
fn a_work_group_is_no_larger_than_a_launch() -> Result<()> {
    let device = Device::reference_with(ReferenceOptions::new().limits(|limits| limits.max_launch_size = 8))?;
    Case::rows(3, 64).check_complex::<f32>(&Queue::on(&device)?)
}

#[test]
fn poison_in_the_input_reaches_the_output_and_a_good_transform_clears_it() -> Result<()> {
    let (queue, poisoned, spectrum) = (queue(), Buffer::<f32>::new(4), Buffer::new(3));
    let fft = RealFft::<f32>::new(queue.device(), 4)?;
    queue.try_host_task(poisoned.write_only(), |_| Err(falx::Error::other("planted")))?;
    assert!(fft.forward(&queue, &poisoned, &spectrum)?.wait().is_err());
    assert!(spectrum.slice(2..)?.to_vec().is_err());
    fft.forward(&queue, &Buffer::from(vec![1.0; 4]), &spectrum)?;
    assert_eq!(spectrum.to_vec()?, [4.0, 0.0, 0.0].map(Complex::from));
    Ok(())
}
