//! Reducers.

use falx::prelude::*;
use falx::{And, ErrorKind, Or, Xor};
use falx_language_tests::Vector;
use falx_language_tests::oracle::{reference, refused};
use falx_test_harness::on_every_device;

/// Chooses the vector with the least `x`, and breaks a tie by the least `y`.
#[device]
struct ArgMin;

#[device]
impl Combine<Vector<i32>> for ArgMin {
    const IDENTITY: Vector<i32> = Vector::new(i32::MAX, i32::MAX);

    fn combine(a: Vector<i32>, b: Vector<i32>) -> Vector<i32> {
        if b < a { b } else { a }
    }
}

fn value(index: usize) -> i32 {
    (index as i32 + 3) * 7919 % 1013 - 2000
}

macro_rules! every_operation {
    ($name:ident, $item:ty) => {
        #[kernel]
        fn $name(
            it: $item,
            values: &[i32],
            sum: &mut Reducer<i32, Sum>,
            product: &mut Reducer<i32, Product>,
            min: &mut Reducer<i32, Min>,
            max: &mut Reducer<i32, Max>,
            and: &mut Reducer<i32, And>,
            or: &mut Reducer<i32, Or>,
            xor: &mut Reducer<i32, Xor>,
            least: &mut Reducer<Vector<i32>, ArgMin>,
        ) {
            let Some(&x) = values.get(it.index()) else { return };
            for _ in 0..2 {
                sum.combine(x);
            }
            product.combine(x | 1);
            min.combine(x + 3000);
            max.combine(x);
            and.combine(x);
            or.combine(x & 0x0f0f);
            xor.combine(x);
            least.combine(Vector::new(x, it.index() as i32));
        }
    };
}
every_operation!(plain, Item<2>);
every_operation!(grouped, NdItem);

fn check(queue: &Queue) -> falx::Result<()> {
    for (shape, group) in
        [[1, 0], [1, 1], [1, 3], [1, 1001], [37, 41]].into_iter().flat_map(|it| [0, 1, 24].map(|size| (it, size)))
    {
        let values: Vec<i32> = (0..shape[0] * shape[1]).map(value).collect();
        let (input, results, least) = (Buffer::from(values.clone()), Buffer::from(vec![55; 7]), Buffer::new(1));
        let [a, b, c, d, e, f, g] = std::array::from_fn(|k| results.slice(k..k + 1).unwrap().write_only().no_init());
        match (group, least.write_only().no_init()) {
            (0, least) => queue.parallel_for(shape, plain(&input, a, b, c, d, e, f, g, least))?,
            (_, least) => queue
                .parallel_for(NdRange::covering(values.len(), group), grouped(&input, a, b, c, d, e, f, g, least))?,
        };
        let fold = |start: i32, step: fn(i32, i32) -> i32| values.iter().copied().fold(start, step);
        let expected = [
            fold(0, |all, x| all + 2 * x),
            fold(1, |all, x| all.wrapping_mul(x | 1)),
            fold(i32::MAX, |all, x| all.min(x + 3000)),
            fold(i32::MIN, i32::max),
            fold(!0, |all, x| all & x),
            fold(0, |all, x| all | x & 0x0f0f),
            fold(0, |all, x| all ^ x),
        ];
        assert_eq!(results.to_vec()?, expected, "over {shape:?} in groups of {group}");
        assert_eq!(
            least.to_vec()?[0],
            (0..).zip(&values).map(|(k, &x)| Vector::new(x, k)).min().unwrap_or(ArgMin::IDENTITY)
        );
    }
    Ok(())
}

#[test]
fn every_operation_at_once_gives_the_serial_result() {
    on_every_device(check);
    check(&reference(|options| options.limits.max_launch_size = 48)).unwrap();
}

#[kernel]
fn extremes<T: Scalar>(
    it: Item,
    values: &[T],
    min: &mut Reducer<T, Min>,
    max: &mut Reducer<T, Max>,
    sum: &mut Reducer<T, Sum>,
) {
    min.combine(values[it.index()]);
    max.combine(values[it.index()]);
    sum.combine(values[it.index()]);
}

fn extremes_of<T: Scalar>(queue: &Queue, values: Vec<T>, start: Option<T>) -> falx::Result<Vec<T>> {
    let results = Buffer::from(vec![start.unwrap_or_default(); 3]);
    let [min, max, sum] = [0, 1, 2].map(|k| results.slice(k..k + 1).unwrap().read_write());
    let [min, max, sum] = [min, max, sum].map(|it| if start.is_some() { it } else { it.no_init() });
    queue.parallel_for(values.len(), extremes(&Buffer::from(values), min, max, sum))?;
    results.to_vec()
}

#[test]
fn the_start_is_the_old_value_or_the_identity_and_never_zero() {
    on_every_device(|queue| {
        assert_eq!(extremes_of(queue, (100..1124).collect(), None)?, [100u32, 1123, 626_176]);
        assert_eq!(extremes_of(queue, vec![5u32, 6], Some(2))?, [2, 6, 13]);
        assert_eq!(extremes_of(queue, vec![], Some(2u32))?, [2, 2, 2]);
        assert_eq!(extremes_of(queue, vec![200u8, 100, 3], None)?, [3, 200, 47]);
        assert_eq!(extremes_of(queue, vec![-3.0f32, -1.5, -2.0], None)?, [-3.0, -1.5, -6.5]);
        assert_eq!(extremes_of(queue, vec![f32::NAN, 4.0, f32::NAN], None)?[..2], [4.0, 4.0]);
        assert_eq!(extremes_of::<f32>(queue, vec![], None)?, [f32::INFINITY, f32::NEG_INFINITY, 0.0]);
        Ok(())
    });
}

#[test]
fn a_float_sum_is_the_same_on_every_run() {
    let values: Vec<f32> = (0..20_011).map(|k| 1.0 / value(k) as f32).collect();
    let sum = |queue: &Queue| extremes_of(queue, values.clone(), None).unwrap()[2];
    on_every_device(|queue| {
        let first = sum(queue);
        assert!((f64::from(first) / values.iter().map(|&x| f64::from(x)).sum::<f64>() - 1.0).abs() < 1e-5);
        assert!((0..4).all(|_| sum(queue) == first));
        Ok(())
    });
    assert_eq!(sum(&reference(|options| options.seed = Some(1))), sum(&reference(|options| options.seed = Some(2))));
}

#[test]
fn a_reducer_takes_one_element() {
    on_every_device(|queue| {
        let [values, min, max, sum] = [4, 1, 2, 1].map(Buffer::<u32>::new);
        refused(
            queue.parallel_for(4, extremes(&values, &min, &max, &sum)),
            ErrorKind::Invalid,
            &["`max`", "one element", "given 2"],
        );
        Ok(())
    });
}
