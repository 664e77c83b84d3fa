//! `glam`'s vectors, masks, matrices and quaternions. Each method rounds as glam's does on this host, so results agree
//! bit for bit wherever the scalar operations do.

pub mod constructors;
mod conversions;
mod floats;
mod host;
mod integers;
mod lanes;
mod masks;
mod matrices;
mod quaternions;
mod sizes;
mod swizzles;
mod types;
mod vectors;

/// The traits that hold the traced versions.
pub mod methods {
    pub use super::conversions::{Casts2 as _, Casts3 as _, Casts4 as _};
    pub use super::floats::FloatVectorMethods as _;
    pub use super::integers::{IntVectorMethods as _, SignedIntVectorMethods as _};
    pub use super::masks::{Mask2Methods as _, Mask3Methods as _, Mask4Methods as _, MaskMethods as _};
    pub use super::matrices::{DMat2Methods as _, DMat3Methods as _, DMat4Methods as _, MatrixMethods as _};
    pub use super::matrices::{Mat2Methods as _, Mat3Methods as _, Mat4Methods as _, Vec3ATransforms as _};
    pub use super::quaternions::{DQuatMethods as _, QuatMethods as _, SingleQuatMethods as _};
    pub use super::sizes::{FloatVector2Methods as _, FloatVector3Methods as _, SignedVector2Methods as _};
    pub use super::sizes::{Vec3AMethods as _, Vec3Methods as _};
    pub use super::sizes::{Vector2Methods as _, Vector3Methods as _, Vector4Methods as _};
    pub use super::swizzles::{SwizzlesUpToW as _, SwizzlesUpToY as _, SwizzlesUpToZ as _};
    pub use super::vectors::{SignedVectorMethods as _, VectorMethods as _};
}
