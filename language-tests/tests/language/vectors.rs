//! `glam`'s types, against glam itself.

use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;
use glam::{BVec3, BVec4A, DMat4, DQuat, DVec3, DVec4, I64Vec2, IVec3, Mat2, Mat3, Mat4, Quat, U8Vec4, UVec3};
use glam::{Vec2, Vec2Swizzles, Vec3, Vec3A, Vec3Swizzles, Vec4, Vec4Swizzles, vec3, vec4};

/// Lanes whose sums depend on their order, and those that `min`, `floor` and `normalize` treat specially.
fn lanes() -> Vec<[f32; 4]> {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let special = [
        [0.0, -0.0, -0.0, 0.0],
        [-0.0; 4],
        [-0.3, 0.5, -2.5, -0.5],
        [1e8, 1.0, -1e8, 3.0],
        [nan, 1.0, 2.0, -1.0],
        [3.0, nan, -7.0, nan],
        [infinity, -1e30, 1e-20, 9e9],
        [0.6, 0.8, 0.0, 0.0],
    ];
    special.into_iter().chain((0..5).map(|row| std::array::from_fn(|lane| ordinary(4 * row + lane)))).collect()
}

fn ordinary(index: usize) -> f32 {
    ((index * index * 7919 + 13) % 1013) as f32 / 171.3 - 2.9
}

fn vectors<V: Copy>(make: impl Fn(Vec4) -> V) -> Vec<[V; 2]> {
    pairs(&lanes().into_iter().map(Vec4::from).map(make).collect::<Vec<V>>())
}

/// The methods that glam computes differently for different types.
macro_rules! float_vectors {
    ($name:ident $ty:ident, $make:expr, |$a:ident, $b:ident| { $($more:expr;)* }) => {
        cases!($name: $ty, vectors($make), |$a, $b| {
            [$a.dot($b), $a.element_sum(), $a.element_product(), $a.min_element(), $a.max_element()];
            ($a.min_position(), $a.max_position()); $a % $b; $a.normalize(); $a.lerp_monotonic($b, 0.3);
            $a.min($b); $a.floor(); $a.round(); $a == $b;
            $($more;)*
        });
    };
}
float_vectors!(vec2s Vec2, Vec4::xy, |a, b| {
    [a.perp(), a.rotate(b), a.yx()]; (a.perp_dot(b), a.extend(b.x)); a.yxxy(); a.angle_to(b);
    [a + b, a - b, a * b, a / b, -a]; [a + b.x, a.y - b, 2.0 * a, a / b.y, 1.0 / b];
    [a != b, a.is_nan(), a.is_finite(), a.is_normalized(), a.abs_diff_eq(b, 3.0)];
    [a.length(), a.length_recip(), a.distance(b), a.distance_squared(b)];
    [a.max(b), a.clamp(b, Vec2::ONE), a.saturate(), a.abs(), a.signum(), a.copysign(b), a.recip(), a.sqrt()];
    [a.mul_add(b, a), a.ceil(), a.fract(), a.fract_gl(), a.rem_euclid(b), a.step(b), a.smoothstep(b, Vec2::splat(4.0))];
    [a.normalize_or(b), a.normalize_or_zero()]; a.try_normalize(); a.normalize_and_length();
    [a.lerp(b, 0.3), a.midpoint(b), a.move_towards(b, 1.5), a.div_euclid(b)];
    [a.clamp_length(1.5, 2.5), a.clamp_length_min(2.0), a.clamp_length_max(2.0)];
    [a.project_onto(b), a.reject_from(b), a.reject_from_normalized(b), a.reflect(b), a.refract(b, 0.7)];
    [a.cmpeq(b).bitmask(), a.cmpne(b).bitmask(), a.cmple(b).bitmask(), a.cmpge(b).bitmask()];
    [a.is_negative_bitmask(), a.is_nan_mask().bitmask(), a.is_finite_mask().bitmask()];
});
float_vectors!(vec3s Vec3, Vec4::xyz, |a, b| {
    a.cross(b); a.any_orthogonal_vector(); a.angle_between(b); a.any_orthonormal_pair(); (a.as_ivec3(), b.as_dvec3());
});
float_vectors!(vec3as Vec3A, Vec3A::from_vec4, |a, b| {
    a.cross(b); a.zxy().with_z(b.x); (a.extend(b.y), a.truncate()); a.zzxy(); a.y % b;
    { let mut v = a; v += b; v *= b.y; v -= 1.0; v /= b; v.y += v.x; v[0] = a[2]; v };
});
float_vectors!(vec4s Vec4, |v| v, |a, b| {
    a.wzyx().with_z(b.w).with_w(b.x); (a.truncate(), a.wy()); a.as_u8vec4(); a.ceil(); a.fract(); a.signum(); a % b.x;
    Vec4::select(a.cmplt(b) | !a.cmpgt(Vec4::ZERO), a.with_x(b.y), b.with_y(1.0).map(|x| x * a.x));
});
float_vectors!(dvec4s DVec4, |v| v.as_dvec4() / 3.0, |a, b| { a.as_vec4(); });

cases!(indices: Vec3A, vectors(Vec3A::from_vec4), |a, b| {
    a[b.x as usize]; { let mut v = a.extend(1.0); v.w = b.z; v[(b.x as usize).min(4)] += 1.0; v };
    Mat2::from_cols(a.xy(), b.yz()).row(b.x as usize); Vec3::AXES[b.x as usize] * a.x;
    Vec2::from_slice(&a.to_array()[(b.x as usize).min(3)..]);
    { let mut all = [0.0; 5]; a.write_to_slice(&mut all[(b.x as usize).min(5)..]); Vec4::from_slice(&all[1..]) };
    { let mut mask = BVec3::new(a.x > 0.0, true, false); mask.set(b.x as usize, a.y < 0.0); mask.bitmask() };
    a.cmplt(b).test(b.x as usize); a.as_ivec3() / b.as_ivec3(); 100 % b.as_ivec3();
});

cases!(signed_vectors: IVec3, vectors(|v| (v * 3.0).xyz().as_ivec3()), |a, b| {
    a * b - 3 * a; (a & b | 5) ^ !a; a << b.x; a >> b.as_uvec3(); -a.abs() + b.signum(); a.cross(b);
    [a.dot(b), a.element_sum(), a.element_product(), a.min_element(), a.distance_squared(b)];
    { let mut v = a; v += 7; v <<= 2; v ^= b; v >>= b.y; v[1] -= a.x; v }; a.clamp(IVec3::NEG_ONE, IVec3::splat(9));
    a.div_euclid(b.max(IVec3::ONE)); a.rem_euclid(b.max(IVec3::ONE)); a.checked_div(b); a.is_negative_bitmask();
    (a.manhattan_distance(b), a.chebyshev_distance(b)); (a.as_vec3a(), DVec3::from(b));
    (a.xy().as_i64vec2() << 20u8).perp().rotate(b.yz().into());
});
cases!(byte_vectors: U8Vec4, vectors(|v| (v.abs() * 70.0).as_u8vec4()), |a, b| {
    a + b; a.wrapping_mul(b); a.saturating_add(b); a.saturating_sub(b); a.checked_add(b); a.checked_mul(b);
    a.dot(b); a.manhattan_distance(b); a.as_vec4() / 255.0; (a / b.max(U8Vec4::ONE)).wzyx();
});

cases!(conversions: Vec4, vectors(|v| v), |a, b| {
    [vec3(a.x, 1.0, b.w), glam::vec3(a.y, b.y, 2.0), Vec3 { z: b.x, ..a.xyz() }, Vec3::from([a.w, a.z, b.y])];
    [vec4(b.w, a.x, 0.0, 1.0), Vec4::from((a.xy(), b.zw())), (a.w, b.xyz()).into(), Vec4::from_array(b.to_array())];
    { let (array, tuple): ([f32; 4], (f32, f32, f32)) = (a.into(), b.xyz().into()); (array, (tuple.0, tuple.2)) };
    [Vec3A::from(a.xyz()), b.xyz().to_vec3a(), Vec3A::from_vec4(a), Vec3A::NEG_Y]; Vec3::from(Vec3A::from_vec4(b));
    { let Vec3 { x, z, .. } = a.xyz(); (x, z) };
    { let (p, q) = (&a, &b); (p + q) * q - p.dot(*q) };
    { let mask = a.cmplt(b); (<[u32; 4]>::from(mask), (<[bool; 4]>::from(mask), Vec4::from(mask))) };
    { let mut mask = BVec3::new(a.x > 0.0, true, false); mask ^= BVec3::TRUE; (mask.bitmask(), mask.z) };
    { let mask = BVec4A::from_array([true, a.x < b.x, false, true]) & BVec4A::splat(a.y < b.y); (mask.test(1), mask == BVec4A::FALSE) };
    match a.xyz().as_uvec3() { UVec3::ZERO => 0, UVec3 { x: 0, .. } => 1, _ => 2 };
});

fn matrices() -> Vec<[Mat4; 2]> {
    let ordinary = |first: usize| Mat4::from_cols_array(&std::array::from_fn(|k| ordinary(first + k)));
    let special =
        lanes().windows(4).step_by(3).map(|columns| Mat4::from_cols_array_2d(columns.try_into().unwrap())).collect();
    pairs(&[vec![Mat4::IDENTITY, Mat4::ZERO], special, (0..7).map(|k| ordinary(5 * k)).collect()].concat())
}

fn pairs_of<M>(make: fn(Mat4) -> M) -> Vec<[M; 2]> {
    matrices().into_iter().map(|pair| pair.map(make)).collect()
}

cases!(mat2s: Mat2, pairs_of(|m| Mat2::from_mat3(Mat3::from_mat4(m))), |a, b| {
    a * b; -a + b; 2.0 * a / 3.0 - b; (a * b.y_axis, a.determinant()); a.try_inverse(); a.transpose_mul_vec2(b.x_axis);
    { let mut m = a; m *= b; m += a; m *= 0.3; m.x_axis.y = 2.0; *m.col_mut(1) -= b.diagonal(); m.transpose().abs() };
    [a == b, a.is_nan(), a.is_finite(), a.abs_diff_eq(b, 5.0)];
});
cases!(mat3s: Mat3, pairs_of(Mat3::from_mat4), |a, b| {
    a * b; a.inverse(); a.determinant(); (a.transform_point2(b.x_axis.xy()), a * b.y_axis.to_vec3a());
    Mat3::from_translation(a.x_axis.xy()) + Mat3::from_diagonal(b.col(2)); Mat3::from_rows_array(&a.to_cols_array());
    Mat3::from_cols_array_2d(&b.to_cols_array_2d()); Quat::from_mat3(&a);
});

macro_rules! transforms {
    ($($name:ident $ty:ident $quat:ident, $make:expr;)*) => {$(
        cases!($name: $ty, pairs_of($make), |a, b| {
            a * b.x_axis; a.determinant(); a.inverse(); a.transform_point3(b.x_axis.xyz()); a.project_point3(b.z_axis.xyz());
            $ty::from_scale_rotation_translation(a.x_axis.xyz(), $quat::from_vec4(b.y_axis), a.z_axis.xyz());
            $quat::from_vec4(a.x_axis) * $quat::from_array(b.y_axis.to_array()).inverse();
            $quat::from_vec4(a.x_axis).lerp($quat::from_vec4(b.y_axis), 0.3); $quat::from_vec4(a.z_axis) * b.w_axis.xyz();
        });
    )*};
}
transforms! {
    mat4s Mat4 Quat, |m| m;
    dmat4s DMat4 DQuat, |m| m.as_dmat4() / 3.0;
}

/// The methods that call `sin` and the like, which may differ from the host's in their last bits.
#[kernel]
fn inexact(it: Item, inputs: &[Vec4], out: &mut [[Mat4; 9]]) {
    let (v, angle) = (inputs[it.index()], inputs[it.index()].w);
    let (axis, turn) = (v.xyz().normalize(), Quat::from_vec4(v).normalize());
    let others = Quat::from_rotation_x(angle) * Quat::from_rotation_y(v.x) * Quat::from_rotation_z(v.y);
    let flat = Vec2::from_angle(angle).rotate_angle(v.xy().to_angle());
    out[it.index()] = [
        Mat4::from_cols(v.exp(), v.abs().ln(), v.exp2() + v.abs().log2(), v.abs().powf(angle).min(Vec4::ONE)),
        Mat4::from_cols(v.sin(), v.sin_cos().1, flat.xyxy(), turn.to_scaled_axis().extend(turn.angle_between(others))),
        Mat4::from_axis_angle(axis, angle),
        Mat4::from_rotation_x(angle) * Mat4::from_rotation_y(v.x) * Mat4::from_rotation_z(v.y),
        Mat4::from_mat3(Mat3::from_scale_angle_translation(v.xy(), angle, v.zw())),
        Mat4::from_quat(Quat::from_axis_angle(axis, angle)),
        Mat4::from_quat(Quat::from_scaled_axis(v.xyz())),
        Mat4::from_quat(turn.slerp(others, 0.3)),
        Mat4::from_quat(turn.slerp(-turn, 0.3)),
    ];
}

#[test]
fn rotations_and_transcendental_functions_are_close_to_glams() {
    let inputs: Vec<Vec4> =
        (0..20).map(|row| Vec4::from_array(std::array::from_fn(|k| ordinary(4 * row + k)))).collect();
    let mut expected = vec![[Mat4::ZERO; 9]; inputs.len()];
    (0..inputs.len()).for_each(|k| inexact::host(Item::new([k], [inputs.len()]), &inputs, &mut expected));
    on_every_device(|queue| {
        let out = Buffer::new(inputs.len());
        queue.parallel_for(inputs.len(), inexact(&Buffer::from(inputs.clone()), &out))?;
        for (found, expected) in out.to_vec()?.as_flattened().iter().zip(expected.as_flattened()) {
            assert!(found.abs_diff_eq(*expected, 2e-5), "{found} is not {expected}");
        }
        Ok(())
    });
}

#[device]
#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Body {
    position: Vec3A,
    velocity: Vec3,
    mass: f32,
    spin: Quat,
}

#[device]
struct Step {
    is_on: bool,
    wind: Vec3A,
    axes: BVec3,
    frame: Mat4,
}

#[kernel]
fn advance(it: NdItem, step: Step, gravity: Vec3, bodies: &mut [Body], neighbours: &mut [Vec3A]) {
    let (i, shared) = (it.index(), it.local::<[Vec3A; 4]>());
    shared[it.local_index()] = bodies[i].position;
    it.barrier();
    neighbours[i] = shared[3 - it.local_index()];
    if step.is_on {
        move_body(&mut bodies[i], &step, gravity, i);
    }
}

#[device]
fn move_body(body: &mut Body, step: &Step, gravity: Vec3, index: usize) {
    body.velocity += Vec3::select(step.axes, gravity / body.mass, Vec3::ZERO);
    body.position += body.spin * step.frame.transform_point3a(step.wind);
    body.position[index % 3] = body.velocity[(index + 1) % 3];
    body.spin.w = -1.0;
}

#[test]
fn vectors_are_arguments_fields_and_elements() {
    let at = |first: usize| Vec4::from_array(std::array::from_fn(|k| ordinary(first + k)));
    let body = |k| Body {
        position: Vec3A::from_vec4(at(k)),
        velocity: at(k + 9).xyz(),
        mass: 3.0,
        spin: Quat::from_vec4(at(k + 20)),
    };
    let frame = Mat4::from_cols(at(1), at(5), at(9), at(13));
    let step = || Step { is_on: true, wind: Vec3A::new(0.1, 0.2, 0.3), axes: BVec3::new(true, false, true), frame };
    let (before, gravity): (Vec<Body>, _) = ((0..9).map(body).collect(), vec3(0.5, -9.8, 0.1));
    let mut expected = before.clone();
    expected[1..].iter_mut().enumerate().for_each(|(k, body)| move_body(body, &step(), gravity, k));
    on_every_device(|queue| {
        let (bodies, neighbours) = (Buffer::from(before.clone()), Buffer::new(8));
        queue
            .parallel_for(NdRange::new(8, 4), advance(step(), specialize(gravity), bodies.slice(1..)?, &neighbours))?;
        assert_eq!(bodies.into_vec()?, expected);
        assert_eq!(neighbours.into_vec()?, [4, 3, 2, 1, 8, 7, 6, 5].map(|k| before[k].position));
        Ok(())
    });
}

#[kernel]
fn show(vector: Vec3A, matrix: Mat2) {
    panic!("{vector} {matrix:?}");
}

#[test]
fn a_message_formats_vectors_as_glam_does() {
    let (vector, matrix) = (Vec3A::new(1.0, 2.5, -3.0), Mat2::from_cols_array(&[1.0, 2.0, 3.0, 4.0]));
    on_every_device(|queue| {
        let message = queue.single_task(show(vector, matrix))?.wait().unwrap_err().to_string();
        assert!(message.contains(&format!("{vector} {matrix:?}")), "{message}");
        Ok(())
    });
}
