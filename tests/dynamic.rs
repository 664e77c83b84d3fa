//! Kernels that are built at run time.

use falx::dynamic::{Argument, Binary, Builder, Kernel, Reduction, Type, Unary, Value};
use falx::prelude::*;
use falx::{ErrorKind, Result};
use falx_test_harness::on_every_device;

type Operation = Box<dyn Fn(&mut Builder, Value, Value) -> Value>;

/// Applies each operation to each pair in a kernel, and casts the results to `T`.
fn evaluate<T: Scalar>(queue: &Queue, pairs: &[[T; 2]], operations: &[Operation]) -> Result<Vec<T>> {
    let (mut b, ty) = (Builder::new("operations"), Type::of::<T>());
    let (left, right, out, i) = (b.input("left", ty), b.input("right", ty), b.output("out", ty), b.index());
    let (x, y, count) = (b.load(left, i), b.load(right, i), b.constant(operations.len()));
    for (k, operation) in operations.iter().enumerate() {
        let (result, first, k) = (operation(&mut b, x, y), b.binary(Binary::Mul, i, count), b.constant(k));
        let (result, at) = (b.cast(result, ty), b.binary(Binary::Add, first, k));
        b.store(out, at, result);
    }
    let [left, right] = [0, 1].map(|side| Buffer::from_iter(pairs.iter().map(|pair| pair[side])));
    let out = Buffer::<T>::new(pairs.len() * operations.len());
    let arguments = [Argument::read(&left), Argument::read(&right), Argument::write(out.write_only().no_init())];
    queue.parallel_for(pairs.len(), b.finish()?.launch(arguments)?)?;
    out.into_vec()
}

fn operations(unary: &[Unary], binary: &[Binary]) -> Vec<Operation> {
    let unary = unary.iter().map(|&op| Box::new(move |b: &mut Builder, x, _| b.unary(op, x)) as Operation);
    unary
        .chain(binary.iter().map(|&op| Box::new(move |b: &mut Builder, x, y| b.binary(op, x, y)) as Operation))
        .collect()
}

#[test]
fn integer_operations_mean_what_they_do_in_rust() {
    use Binary::*;
    let binary = [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge];
    macro_rules! expected {
        ($ty:ty, $x:ident, $y:ident) => {{
            let (x, y): ($ty, $ty) = ($x, $y);
            let arithmetic =
                [x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y), x / y, x % y, x.min(y), x.max(y)];
            let bits = [x & y, x | y, x ^ y, x.wrapping_shl(y as u32), x.wrapping_shr(y as u32)];
            [&arithmetic[..], &bits, &[x == y, x != y, x < y, x <= y, x > y, x >= y].map(<$ty>::from)].concat()
        }};
    }
    on_every_device(|queue| {
        let pairs = [[-7i16, 2], [i16::MIN, 19], [5, 5], [300, -300]];
        let expected =
            pairs.map(|[x, y]| [vec![x.wrapping_neg(), !x, x.wrapping_abs()], expected!(i16, x, y)].concat());
        let signed = operations(&[Unary::Neg, Unary::Not, Unary::Abs], &binary);
        assert_eq!(evaluate(queue, &pairs, &signed)?, expected.concat());
        let pairs = [[u64::MAX - 6, 2], [3, 1 << 63], [5, 5]];
        assert_eq!(
            evaluate(queue, &pairs, &operations(&[], &binary))?,
            pairs.map(|[x, y]| expected!(u64, x, y)).concat()
        );
        Ok(())
    });
}

#[test]
fn float_operations_mean_what_they_do_in_rust() {
    use {Binary::*, Unary::*};
    let unary = [Neg, Abs, Floor, Ceil, Trunc, Round, Sqrt, Cbrt, Exp, Exp2, Ln, Log2, Log10, Sin, Cos, Tan];
    let binary = [Add, Sub, Mul, Div, Rem, Min, Max, Powf, Atan2, Eq, Ne, Lt, Le, Gt, Ge];
    let expected = |[x, y]: [f32; 2]| {
        let exact = [-x, x.abs(), x.floor(), x.ceil(), x.trunc(), x.round(), x.sqrt(), x.cbrt()];
        let functions = [x.exp(), x.exp2(), x.ln(), x.log2(), x.log10(), x.sin(), x.cos(), x.tan()];
        let others = [x.asin(), x.acos(), x.atan(), x.sinh(), x.cosh(), x.tanh()];
        let pairs = [x + y, x - y, x * y, x / y, x % y, x.min(y), x.max(y), x.powf(y), x.atan2(y)];
        let tests = [x == y, x != y, x < y, x <= y, x > y, x >= y].map(f32::from);
        [&exact[..], &functions, &others, &pairs, &tests, &[x.mul_add(y, x), x as i8 as f32]].concat()
    };
    on_every_device(|queue| {
        let mut all = operations(&[&unary[..], &[Asin, Acos, Atan, Sinh, Cosh, Tanh]].concat(), &binary);
        all.push(Box::new(|b, x, y| b.mul_add(x, y, x)));
        all.push(Box::new(|b, x, _| b.cast(x, Type::I8)));
        let pairs = [[0.7, 0.2], [-2.5, 3.0], [1.5, 1.5], [0.3, f32::NAN]];
        for (k, (found, expected)) in
            evaluate(queue, &pairs, &all)?.into_iter().zip(pairs.map(expected).concat()).enumerate()
        {
            let is_close = (found - expected).abs() <= 1e-5 * expected.abs() || found.is_nan() && expected.is_nan();
            assert!(is_close, "operation {} of pair {}: {found}, not {expected}", k % all.len(), k / all.len());
        }
        Ok(())
    });
}

/// Builds a kernel for the prefix sums of the elements above a floor, and their maximum. An empty sum is stored as -1.
fn running_sums() -> Result<Kernel> {
    let mut b = Builder::new("running sums");
    let (floor, from, to) = (b.scalar("floor", Type::I32), b.input("from", Type::I32), b.output("to", Type::I32));
    let (greatest, i) = (b.reducer("greatest", Type::I32, Reduction::Max), b.index());
    let (zero, none, start, len) = (b.constant(0), b.constant(-1), b.constant(0usize), b.len(from));
    let sum = b.variable(zero);
    b.repeat(start..len, |b, k| {
        let element = b.load(from, k);
        let tests = (b.binary(Binary::Gt, element, floor), b.binary(Binary::Le, k, i));
        let counts = b.binary(Binary::And, tests.0, tests.1);
        b.when(counts, |b| {
            let old = b.get(sum);
            let new = b.binary(Binary::Add, old, element);
            b.set(sum, new);
        });
    });
    let sum = b.get(sum);
    let is_empty = b.binary(Binary::Eq, sum, zero);
    let result = b.select(is_empty, none, sum);
    b.store(to, i, result);
    b.combine(greatest, result);
    b.finish()
}

#[test]
fn loops_branches_and_totals_run_and_fuse_and_a_bad_index_is_a_fault() {
    on_every_device(|queue| {
        let (from, to, greatest) = (Buffer::from(vec![1, 5, 2, 7]), Buffer::<i32>::new(4), Buffer::<i32>::new(2));
        let launch = |floor: i32, total: usize| {
            let total = Argument::write(greatest.slice(total..=total)?);
            running_sums()?.launch([Argument::scalar(floor), Argument::read(&from), Argument::write(&to), total])
        };
        let graph =
            queue.record(|q| q.parallel_for(4, launch(0, 0)?).and(q.parallel_for(4, launch(2, 1)?)).map(drop))?;
        queue.replay(&graph)?;
        assert_eq!((to.to_vec()?, greatest.to_vec()?, graph.launches()), (vec![-1, 5, 5, 12], vec![15, 12], 2));
        let error = queue.parallel_for(5, launch(0, 0)?)?.wait().unwrap_err();
        let fault = error.fault().unwrap();
        assert_eq!((fault.kernel(), fault.index(), fault.file()), ("running sums", Some(4), "tests/dynamic.rs"));
        Ok(())
    });
}

#[test]
fn the_first_mistake_comes_back_with_its_line() {
    let refusal = |build: &dyn Fn(&mut Builder, Value, Value)| {
        let mut b = Builder::new("wrong");
        let (float, i) = (b.constant(1.0f32), b.index());
        build(&mut b, float, i);
        b.binary(Binary::Shl, float, float);
        b.finish().unwrap_err().to_string()
    };
    let foreign = Builder::new("other").index();
    let escape = |b: &mut Builder, _, i| {
        let mut inner = i;
        b.repeat(i..i, |_, k| inner = k);
        b.unary(Unary::Not, inner);
    };
    let write = |b: &mut Builder, float, i| {
        let input = b.input("x", Type::F32);
        b.store(input, i, float);
    };
    fn nest(b: &mut Builder, i: Value, depth: usize) {
        (0..depth.min(1)).for_each(|_| b.repeat(i..i, |b, _| nest(b, i, depth - 1)));
    }
    let swap = |b: &mut Builder, _, i| {
        b.repeat(i..i, |b, _| assert!(std::mem::replace(b, Builder::new("wrong")).finish().is_err()));
    };
    let cases = [
        (refusal(&|b, float, i| _ = b.binary(Binary::Add, float, i)), "must be `f32`, and is `usize`"),
        (refusal(&|b, _, i| _ = b.unary(Unary::Sin, i)), "`Sin` does not take `usize`"),
        (refusal(&|b, _, _| _ = b.unary(Unary::Not, foreign)), "another builder"),
        (refusal(&|b, _, _| _ = b.scalar("flag", Type::Bool)), "`flag` is a `bool`"),
        (refusal(&|b, _, i| b.repeat(i..i, |b, _| _ = b.input("x", Type::U8))), "declared inside"),
        (refusal(&|b, _, i| b.when(i, |_| ())), "a condition must be `bool`"),
        (refusal(&escape), "after the closure that made it"),
        (refusal(&write), "an input is written"),
        (refusal(&swap), "replaces its builder"),
        (refusal(&|b, _, i| nest(b, i, 65)), "more than 64 closures"),
        (refusal(&|b, _, _| (0..1 << 16).for_each(|k| _ = b.constant(k))), "more than 65536 steps"),
    ];
    for (found, expected) in cases {
        assert!(found.starts_with("cannot build `wrong`: at tests/dynamic.rs:") && found.contains(expected), "{found}");
    }
}

#[test]
fn arguments_must_suit_their_parameters() -> Result<()> {
    let (kernel, ints, others) = (running_sums()?, Buffer::<i32>::new(2), Buffer::<i32>::new(2));
    let good = [Argument::scalar(1), Argument::read(&ints), Argument::write(&others), Argument::write(&ints)];
    let with = |at: usize, argument| {
        let mut arguments = good.clone();
        arguments[at] = argument;
        kernel.launch(arguments).unwrap_err().to_string()
    };
    assert!(
        with(0, Argument::scalar(1u32)).ends_with("`floor` takes a value of `i32`, and was given a value of `u32`")
    );
    assert!(with(2, Argument::read(&others)).contains("`to` takes elements of `i32` to write"));
    assert!(with(1, Argument::read(ints.reinterpret::<u8>()?)).contains("`from` takes elements of `i32` to read"));
    assert!(kernel.launch([]).unwrap_err().to_string().contains("takes 4 arguments, and was given 0"));
    let error = Queue::new()?.parallel_for(2, kernel.launch(good)?).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Invalid && error.to_string().contains("`greatest` needs one element"),
        "{error}"
    );
    Ok(())
}

#[test]
fn any_text_can_be_a_name() {
    on_every_device(|queue| {
        for name in ["a\0b", "", &"é".repeat(300_000)] {
            let (mut b, data) = (Builder::new(name), Buffer::<usize>::new(2));
            let (out, i) = (b.output(name, Type::Usize), b.index());
            b.store(out, i, i);
            queue.parallel_for(2, b.finish()?.launch([Argument::write(&data)])?)?;
            assert_eq!(data.to_vec()?, [0, 1]);
        }
        Ok(())
    });
}
