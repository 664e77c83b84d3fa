//! The types of random kernels, and their literals and patterns.

use std::fmt;

use crate::{Generator, Variable};

const INTS: [&str; 10] = ["i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize"];

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Int(&'static str),
    Float(&'static str),
    Bool,
    Colour,
    Vector,
    /// An array of three elements.
    Array(Box<Ty>),
    Option(Box<Ty>),
    Pair(Box<Ty>, Box<Ty>),
    Shape(Box<Ty>),
    /// A `Result` whose error is a `Colour`.
    Result(Box<Ty>),
}

pub const I32: Ty = Ty::Int("i32");
pub const U32: Ty = Ty::Int("u32");
pub const USIZE: Ty = Ty::Int("usize");

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(name) | Self::Float(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Colour => f.write_str("Colour"),
            Self::Vector => f.write_str("Vector<i32>"),
            Self::Array(element) => write!(f, "[{element}; 3]"),
            Self::Option(payload) => write!(f, "Option<{payload}>"),
            Self::Pair(a, b) => write!(f, "({a}, {b})"),
            Self::Shape(inner) => write!(f, "Shape<{inner}>"),
            Self::Result(inner) => write!(f, "Result<{inner}, Colour>"),
        }
    }
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    pub fn declare(&mut self, ty: &Ty) -> String {
        self.names += 1;
        self.variables.push(Variable { name: format!("v{}", self.names), ty: ty.clone() });
        format!("v{}", self.names)
    }

    pub fn int_type(&mut self) -> Ty {
        Ty::Int(self.pick(&INTS))
    }

    pub fn number_type(&mut self) -> Ty {
        if self.rng.u8(..4) == 0 { Ty::Float(self.pick(&["f32", "f64"])) } else { self.int_type() }
    }

    /// Picks a type. It is often that of an existing variable, so that variables get used.
    pub fn any_type(&mut self, depth: u8) -> Ty {
        match self.rng.u8(..if depth == 0 { 9 } else { 16 }) {
            0..3 => self.variables[self.rng.usize(..self.variables.len())].ty.clone(),
            3..6 => self.number_type(),
            6 => Ty::Bool,
            7 => Ty::Colour,
            8 => Ty::Vector,
            9 | 10 => Ty::Array(self.any_type(depth - 1).into()),
            11 => Ty::Option(self.any_type(depth - 1).into()),
            12 | 13 => Ty::Shape(self.any_type(depth - 1).into()),
            14 => Ty::Result(self.any_type(depth - 1).into()),
            _ => Ty::Pair(self.any_type(depth - 1).into(), self.any_type(0).into()),
        }
    }

    pub fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(name) => match self.rng.u8(..8) {
                0 => format!("{name}::{}", self.pick(&["MIN", "MAX"])),
                1 if name.starts_with('i') => format!("(-{}{name})", self.rng.u8(1..100)),
                _ => format!("{}{name}", self.pick(&[0, 1, 2, 3, 5, 7, 31, 64, 100, 127])),
            },
            Ty::Float(name) => match self.rng.u8(..8) {
                0 => format!("{name}::{}", self.pick(&["NAN", "INFINITY", "MIN", "MIN_POSITIVE"])),
                _ => format!("({}{name})", self.pick(&["0.0", "-0.0", "0.1", "1.0", "-2.5", "3e9", "1e-3"])),
            },
            Ty::Bool => self.rng.bool().to_string(),
            Ty::Colour => format!("Colour::{}", self.pick(&["Red", "Green", "Blue"])),
            Ty::Vector => "Vector::<i32>::ORIGIN".into(),
            Ty::Array(element) => format!("[{}; 3]", self.literal(element)),
            Ty::Option(payload) => format!("None::<{payload}>"),
            Ty::Pair(a, b) => format!("({}, {})", self.literal(a), self.literal(b)),
            Ty::Shape(inner) => format!("Shape::<{inner}>::Empty"),
            Ty::Result(inner) => format!("Ok::<_, Colour>({})", self.literal(inner)),
        }
    }

    /// Writes a pattern for `ty`, and adds its bindings to the variables in scope.
    pub fn pattern(&mut self, ty: &Ty) -> String {
        match (self.rng.u8(..5), ty) {
            (0, _) | (1.., Ty::Float(_)) => format!("mut {}", self.declare(ty)),
            (1, Ty::Int(_)) => format!("mut {} @ (0 | 2 | 4..=9)", self.declare(ty)),
            (_, Ty::Int(_)) => self.pick(&["_", "0", "1 | 3", "..5", "2..=100", "7.."]).into(),
            (_, Ty::Bool | Ty::Colour) => self.literal(ty),
            (1, Ty::Vector) => {
                format!("(Vector {{ x: mut {0}, y: 0.. }} | Vector {{ y: mut {0}, .. }})", self.declare(&I32))
            }
            (_, Ty::Vector) => format!("Vector {{ y: {}, .. }}", self.pattern(&I32)),
            (1, Ty::Array(element)) => format!("[.., ({})]", self.pattern(element)),
            (_, Ty::Array(element)) => format!("[({}), ({}), _]", self.pattern(element), self.pattern(element)),
            (1, Ty::Option(_)) => "None".into(),
            (_, Ty::Option(payload)) => format!("Some({})", self.pattern(payload)),
            (_, Ty::Pair(a, b)) => format!("({}, {})", self.pattern(a), self.pattern(b)),
            (1, Ty::Shape(_)) => "Shape::Empty".into(),
            (2, Ty::Shape(inner)) => format!("Shape::Dot({})", self.pattern(inner)),
            (3, Ty::Shape(inner)) => {
                format!("(Shape::Dot(mut {0}) | Shape::Line {{ from: mut {0}, length: 1.. }})", self.declare(inner))
            }
            (_, Ty::Shape(inner)) => format!("Shape::Line {{ from: {}, .. }}", self.pattern(inner)),
            (1, Ty::Result(_)) => format!("Err({})", self.pattern(&Ty::Colour)),
            (_, Ty::Result(inner)) => format!("Ok({})", self.pattern(inner)),
        }
    }
}
