//! `half::f16` and `half::bf16`, against that crate's own results.

use falx::algorithms::{inclusive_scan, reduce, sort};
use falx::dynamic::{self, Argument, Binary, Unary};
use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;
use half::{bf16, f16};

/// Applies `$map` to each input in a kernel. `$same` must hold for each result and what the host gives.
macro_rules! assert_agrees {
    ($inputs:expr, |$x:ident: $from:ty| -> $to:ty $map:block, $same:expr) => {{
        #[falx::kernel]
        fn map(it: Item, inputs: &[$from], out: &mut [$to]) {
            let $x = inputs[it.index()];
            out[it.index()] = $map;
        }

        let inputs: Vec<$from> = $inputs;
        let expected: Vec<$to> = inputs.iter().map(|&$x| $map).collect();
        on_every_device(|queue| {
            let out = Buffer::new(inputs.len());
            queue.parallel_for(inputs.len(), map(&Buffer::from(inputs.clone()), &out))?;
            for ((found, &expected), input) in out.into_vec()?.into_iter().zip(&expected).zip(&inputs) {
                assert!($same(found, expected), "{input:?} gave {found:?}, not {expected:?}");
            }
            Ok(())
        });
    }};
}

fn same_bits<T: Float, const N: usize>(a: [T; N], b: [T; N]) -> bool {
    a.map(T::to_bits) == b.map(T::to_bits)
}

fn same_but_for_payloads<T: Float, const N: usize>(a: [T; N], b: [T; N]) -> bool {
    a.into_iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan())
}

fn every<T: Float<Bits = u16>>() -> impl Iterator<Item = T> {
    (0..=u16::MAX).map(T::from_bits)
}

/// The number halfway between a finite value and the next one away from zero, were there no infinity.
fn tie<T: Float<Bits = u16> + Into<f64>>(x: T) -> f64 {
    let (value, at) = (x.into(), |step: i16| T::from_bits(x.to_bits().wrapping_add_signed(step)).into());
    if at(1).is_finite() { value.midpoint(at(1)) } else { value + (value - at(-1)) / 2.0 }
}

/// The two values round a tie, the one nearer to zero first, and then the even one of them.
fn neighbours<T: Float<Bits = u16>>(x: T) -> [T; 3] {
    [0, 1, x.to_bits() % 2].map(|step| T::from_bits(x.to_bits() + step))
}

#[kernel]
fn cast<S: Scalar, T: Scalar>(it: Item, from: &[S], to: &mut [T]) {
    to[it.index()] = from[it.index()].cast();
}

fn assert_casts<S: Scalar, T: Float>(cases: impl Iterator<Item = (S, T)>) {
    let (inputs, expected): (Vec<S>, Vec<T>) = cases.unzip();
    let check = |found: Vec<T>| {
        for ((found, expected), input) in found.into_iter().zip(&expected).zip(&inputs) {
            assert_eq!(found.to_bits(), expected.to_bits(), "{input:?} gave {found:?}, not {expected:?}");
        }
    };
    check(inputs.iter().map(|x| x.cast()).collect());
    on_every_device(|queue| {
        let out = Buffer::new(inputs.len());
        queue.parallel_for(inputs.len(), cast(&Buffer::from(inputs.clone()), &out))?;
        out.into_vec().map(check)
    });
}

macro_rules! halves {
    ($($module:ident $ty:ident),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn every_value_widens_and_every_tie_rounds_as_on_the_host() {
                // A NaN stands for itself, with each signalling one among them.
                let single = |x: $ty| match x.is_finite() {
                    true => (tie(x) as f32).to_bits(),
                    false => x.to_f32().to_bits() ^ u32::from(x.to_bits() % 2) << 22,
                };
                assert_agrees!(every().map(|x: $ty| [x.to_bits().into(), single(x)]).collect(), |x: [u32; 2]| -> [u32; 4] {
                    let round = |step: i32| $ty::from_f32(f32::from_bits(x[1].wrapping_add_signed(step))).to_bits() as u32;
                    [$ty::from_bits(x[0] as u16).to_f32().to_bits(), round(-1), round(0), round(1)]
                }, |a, b| a == b);
            }

            /// Each value meets one near itself, where sums cancel and tie, and one from anywhere.
            #[test]
            fn arithmetic_on_every_value_agrees_with_the_host() {
                let row = |k: u16| [k, k ^ k.wrapping_mul(25_173) & 0x8fff, k.wrapping_mul(40_503)].map($ty::from_bits);
                assert_agrees!((0..=u16::MAX).map(row).collect(), |x: [$ty; 3]| -> [$ty; 8] {
                    let [a, b, c] = x;
                    [a + b, a + c, a - b, a - c, a * b, a * c, b + a * c, a * $ty::PI / c]
                }, same_but_for_payloads);
            }

            #[test]
            fn signs_and_choices_keep_every_bit() {
                let values = [0, 0x8000, 1, 0x3c00, 0xc000, 0x7c01, 0x7f81, 0xfe05, 0xffff].map($ty::from_bits);
                assert_agrees!(pairs(&values), |x: [$ty; 2]| -> [$ty; 7] {
                    let [a, b] = x;
                    [-a, a.abs(), a.copysign(b), a.min(b), a.max(b), a.signum(), a.clamp($ty::NEG_ONE, $ty::ONE)]
                }, same_bits);
            }

            /// `half` rounds some of these twice, in a way that depends on the processor.
            #[test]
            fn from_f64_rounds_as_it_does_on_this_host() {
                let ties = every::<$ty>().step_by(61).filter(|x| x.is_finite()).map(|x| tie(x).to_bits());
                let near = ties.flat_map(|tie| [0, 1, -1, 1 << 28, 1 << 30, 1 << 32].map(|step| tie.wrapping_add_signed(step)));
                let others = [1e300, -1e-300, f64::INFINITY, f64::NAN, f64::from_bits(0x7ff0_0000_0000_0001)];
                assert_agrees!(near.map(f64::from_bits).chain(others).collect(), |x: f64| -> [$ty; 1] {
                    [$ty::from_f64(x)]
                }, same_but_for_payloads);
            }

            #[test]
            fn a_cast_rounds_once() {
                let finite = || every::<$ty>().step_by(7).chain([$ty::MAX, $ty::MIN]).filter(|x| x.is_finite());
                let doubles = |x: $ty| [-1, 1, 0].map(|step| f64::from_bits(tie(x).to_bits().wrapping_add_signed(step)));
                let extremes = [(1e300, $ty::INFINITY), (-1e-300, $ty::NEG_ZERO), (f64::NEG_INFINITY, $ty::NEG_INFINITY)];
                assert_casts(finite().flat_map(|x| doubles(x).into_iter().zip(neighbours(x))).chain(extremes));

                let wholes = |x: $ty| [-1, 1, 0].map(|step| tie(x) as i128 + step * tie(x).signum() as i128);
                let large = || finite().filter(|x| (4096.0..1e30).contains(&x.to_f64().abs()));
                let small = [(0, $ty::ZERO), (1, $ty::ONE), (-1, $ty::NEG_ONE)];
                let cases = || large().flat_map(|x| wholes(x).into_iter().zip(neighbours(x))).chain(small);
                assert_casts(cases().filter_map(|(n, x)| Some((i32::try_from(n).ok()?, x))));
                assert_casts(cases().filter_map(|(n, x)| Some((i64::try_from(n).ok()?, x))));
                assert_casts(cases().filter_map(|(n, x)| Some((u64::try_from(n).ok()?, x))));
            }

            cases!(methods: $ty, {
                let magnitudes = [0.0, 0.1, 0.5, 1.0, 2.5, 3.5, 255.5, f32::INFINITY].map($ty::from_f32);
                let magnitudes = [&magnitudes[..], &[$ty::MAX, $ty::MIN_POSITIVE, $ty::from_bits(3)]].concat();
                pairs(&magnitudes.iter().flat_map(|&x| [x, -x]).chain([$ty::NAN]).collect::<Vec<_>>())
            }, |a, b| {
                (a / b).to_f32(); (a % b).to_f64(); f32::from(&a * &b); f64::from(a - $ty::from(3u8) + $ty::from(-2i8));
                { let mut x = a; x += b; x *= $ty::PI; x -= a; x /= b; x %= a; x.to_f32() };
                [a == b, a != b, a < b, a <= b, a > b, a >= b, (a, 1) < (b, 2), [a] == [b]]; a.partial_cmp(&b); a.total_cmp(&b);
                [a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_sign_positive(), a.is_sign_negative()];
                [a.floor().to_f32(), a.ceil().to_f32(), a.trunc().to_f32(), a.round().to_f32(), a.round_ties_even().to_f32()];
                a.fract().to_f32(); a.sqrt().to_f32(); a.recip().to_f32(); a.mul_add(b, -a).to_f32(); a.powi(2).to_f32();
                a.clamp(b, $ty::PI).to_f32(); a.div_euclid(b).to_f32(); a.rem_euclid(b).to_f32();
                (a.to_degrees().to_f32(), a.to_radians().to_f32()); (a.cast::<i16>(), a.cast::<u16>()); (a.cast::<u8>(), a.cast::<i64>());
                (a.cast::<f16>().to_f32(), a.cast::<bf16>().to_f32()); (a.to_bits().cast::<$ty>().to_f32(), (a.to_bits() as i16).cast::<$ty>().to_f32());
                // The compiler folds these.
                (($ty::from_f32(0.1) + $ty::E) * $ty::MIN_POSITIVE / $ty::PI).to_f32(); 70_001u32.cast::<$ty>().to_f32();
            });

            #[test]
            fn groups_reducers_and_algorithms_take_it() {
                collectives::<$ty>();
            }
        }
    )*};
}
halves!(of_f16 f16, of_bf16 bf16);

#[kernel]
fn combine<T: Float>(
    it: NdItem,
    scale: T,
    values: &[T],
    sums: &mut [T],
    least: &mut Reducer<T, Min>,
    product: &mut Reducer<T, Product>,
) {
    let value = values[it.index()];
    sums[it.index()] = it.group().inclusive_scan(value * scale, Sum);
    least.combine(value);
    product.combine(value);
}

fn collectives<T: Float + falx::algorithms::SortKey>() {
    let buffer = |values: &[f32]| Buffer::from_iter(values.iter().map(|x| x.cast::<T>()));
    let read = |buffer: &Buffer<T>| buffer.to_vec().unwrap().into_iter().map(T::cast).collect::<Vec<f32>>();
    on_every_device(|queue| {
        let (values, sums) = (buffer(&[2.0, -0.5, 3.0, 1.0, -4.0, 0.25]), Buffer::new(6));
        let (least, product) = (buffer(&[0.0]), buffer(&[3.0]));
        queue.parallel_for(NdRange::new(6, 3), combine(2.cast::<T>(), &values, &sums, &least, &product))?;
        assert_eq!(read(&sums), [4.0, 3.0, 9.0, 2.0, -6.0, -5.5]);
        assert_eq!([read(&least), read(&product)], [[-4.0], [9.0]]);
        sort(queue, &values)?;
        assert_eq!(read(&values), [-4.0, -0.5, 0.25, 1.0, 2.0, 3.0]);

        // Added one at a time in 16 bits, these would stop at 2,048 or 256.
        let (ones, total) = (buffer(&[1.0; 8192]), Buffer::new(1));
        reduce(queue, &ones, &total, Sum)?;
        let ends = Buffer::new(ones.len());
        inclusive_scan(queue, &ones, &ends, Sum)?;
        assert_eq!([read(&total)[0], read(&ends)[4095]], [8192.0, 4096.0]);

        let (mut b, ty) = (dynamic::Builder::new("distance"), dynamic::Type::of::<T>());
        let (input, output, index) = (b.input("input", ty), b.output("output", ty), b.index());
        let (value, one) = (b.load(input, index), b.constant(T::ONE));
        let difference = b.binary(Binary::Sub, value, one);
        let distance = b.unary(Unary::Abs, difference);
        b.store(output, index, distance);
        queue.parallel_for(6, b.finish()?.launch([Argument::read(&values), Argument::write(&sums)])?)?;
        assert_eq!(read(&sums), [5.0, 1.5, 0.75, 0.0, 1.0, 2.0]);
        Ok(())
    });
}

#[kernel]
fn complain(x: f16, y: bf16) {
    panic!("{x} and {:?}", [y, -y]);
}

#[test]
fn a_message_formats_them_as_the_host_does() {
    on_every_device(|queue| {
        let error = queue.single_task(complain(f16::from_f32(0.1), bf16::from_f32(2.5)))?.wait().unwrap_err();
        assert!(error.to_string().contains("0.099975586 and [2.5, -2.5]"), "{error}");
        let _ = queue.wait();
        Ok(())
    });
}
