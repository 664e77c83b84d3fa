//! Enums with fields, `Option`, `Result` and `?`.

use falx::prelude::*;
use falx_language_tests::Shape;
use falx_language_tests::oracle::small;
use falx_test_harness::on_every_device;

#[device]
fn shape(a: i32, b: i32) -> Shape<i32> {
    match a.rem_euclid(3) {
        0 => Shape::Empty,
        1 => Shape::Dot(b),
        _ => Shape::Line { length: a as u8, from: b },
    }
}

const ORIGIN: Shape<i32> = Shape::Dot(0);
const TABLE: [Shape<i32>; 3] = [Shape::Line { from: 4, length: 2 }, Shape::Empty, ORIGIN];

#[device]
enum Operand<'a> {
    Value(i32),
    Place(&'a mut i32),
    Many(&'a [i32]),
}

#[device]
#[derive(Clone, Copy)]
enum Problem {
    Range,
    Zero { at: u8 },
}

#[device]
impl From<std::num::TryFromIntError> for Problem {
    fn from(_: std::num::TryFromIntError) -> Self {
        Self::Range
    }
}

#[device]
fn ratio(a: i32, b: i32) -> Result<u8, Problem> {
    let (a, b): (u8, u8) = (a.try_into()?, u8::try_from(b)?);
    a.checked_div(b).ok_or(Problem::Zero { at: a })
}

#[device]
fn early(a: i32) -> Result<i32, i64> {
    if a > 3 {
        Err(a)?;
    }
    Ok(if a < 0 { Err(-1i8)? } else { a })
}

cases!(variants: i32, small(), |a, b| {
    shape(a, b); (shape(a, b) == shape(b, a), shape(a, b).cmp(&shape(b, a))); shape(a, b).max(Shape::default());
    match shape(a, b) { ORIGIN => 1, Shape::Dot(x @ 1..) | Shape::Line { from: x, length: 2 } if x < 9 => x, Shape::Empty => 3, _ => 4 };
    { let mut it = shape(a, b); if let Shape::Line { from, .. } = &mut it { *from += 100; } it };
    match (&Some(shape(a, b)), [shape(b, a)]) { (Some(Shape::Empty), [Shape::Empty]) => 1, (Some(Shape::Dot(..)), _) => 2, _ => 3 };
    TABLE[a as usize % 4];
    { let mut all = [Shape::Empty; 4]; all[b as usize % 4] = shape(a, b); all };
    {
        let (mut cell, cells) = (a, [a, b]);
        let operand = if a < 0 { Operand::Value(b) } else if a < 4 { Operand::Place(&mut cell) } else { Operand::Many(&cells) };
        let read = match operand { Operand::Value(x) => x, Operand::Place(x) => { *x += b; 0 }, Operand::Many(all) => all[1] };
        (read, cell)
    };
    Some(a).map(Shape::Dot).filter(|_| b > 0);
});

cases!(results: i32, small(), |a, b| {
    ratio(a, b).map_err(|problem| match problem { Problem::Range => -1, Problem::Zero { at } => at.into() });
    ratio(a, b).or_else(|_| ratio(b, a)).and_then(|x| ratio(x.into(), 2)).unwrap_or(99);
    early(a);
    ratio(a, b).ok().expect("no ratio");
    u8::try_from(a * 30).unwrap();
    a.checked_div(b).map(|x| if x > 0 { Ok(x) } else { Err(b) }).transpose();
    { let mut it = a.checked_div(b); *it.get_or_insert_with(|| b) += 1; (it.take_if(|x| *x > 2), it.xor(Some(1))) };
    (i8::try_from(a as u64).ok(), (u64::try_from(a).ok(), i64::try_from(a).ok()));
    <[i32; 2]>::try_from(&[a, b, 3][..a as usize % 4]).ok();
});

#[test]
fn an_enum_is_an_argument_and_a_message() {
    #[kernel]
    fn check(given: Shape<f32>, out: &mut [f32]) {
        let Shape::Line { from, length } = given else { panic!("{given:?} is no line") };
        out[0] = from + f32::from(length);
    }

    on_every_device(|queue| {
        let out = Buffer::new(1);
        queue.single_task(check(Shape::Line { from: 0.5, length: 2 }, &out))?;
        assert_eq!(out.to_vec()?, [2.5]);
        let error = queue.single_task(check(Shape::Dot(1.5), &out))?.wait().unwrap_err();
        assert!(error.to_string().contains("Dot(1.5) is no line"), "{error}");
        Ok(())
    });
}
