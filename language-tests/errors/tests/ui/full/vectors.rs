#![allow(warnings)]
use falx::prelude::*;
use glam::{UVec2, Vec2, Vec3};

#[kernel] fn missing_method(out: &mut [Vec3]) { out[0] = out[1].slerp(out[2], 0.5); }

trait Plain: Sized {
    fn yx(self) -> Self { self }
    fn as_uvec2(self) -> Self { self }
}
impl Plain for UVec2 {}
#[kernel] fn plain_swizzle(v: UVec2) { v.yx(); }
#[kernel] fn plain_cast(v: UVec2) { v.as_uvec2(); }

#[device] struct Mine;
impl std::ops::Add<Mine> for Vec2 { type Output = Vec2; fn add(self, _: Mine) -> Vec2 { self } }
#[kernel] fn plain_operator(v: Vec2) { v + Mine; }

#[device] #[derive(Clone, Copy)] struct Point(f32);
impl From<Point> for Vec2 { fn from(p: Point) -> Vec2 { Vec2::splat(p.0) } }
#[kernel] fn plain_conversion(p: Point) { Vec2::from(p); }

fn main() {}
