use falx::prelude::*;

#[device]
#[derive(Clone, Copy)]
enum Shape {
    Point,
    Circle(f32),
    Box { width: i32, height: u8 },
}

#[device]
impl Shape {
    fn area(&self) -> i64 {
        match *self {
            Self::Point => 0,
            Self::Circle(radius) => (3.0 * radius * radius) as i64,
            Self::Box { width, height } => width as i64 * height as i64,
        }
    }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let shape = match v[i].rem_euclid(3) {
        0 => Shape::Point,
        1 => Shape::Circle(v[i] as f32),
        _ => Shape::Box { width: v[i], height: i as u8 },
    };
    shape.area()
}
