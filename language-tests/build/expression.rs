//! Random expressions. Each is a primary expression, so that it can stand anywhere.

use crate::Generator;
use crate::types::{I32, Ty, U32, USIZE};

impl Generator {
    /// Runs `write` where code may neither assign nor jump.
    pub fn pure<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::take(&mut self.has_effects);
        let code = write(self);
        self.has_effects = before;
        code
    }

    /// Runs `write` in a scope of its own.
    pub fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let variables = self.variables.len();
        let code = write(self);
        self.variables.truncate(variables);
        code
    }

    /// Picks a variable, or a part of a variable, that has the type `ty`.
    pub fn place(&mut self, ty: &Ty) -> Option<String> {
        fn paths(code: String, has: &Ty, wanted: &Ty, out: &mut Vec<String>) {
            match has {
                _ if has == wanted => out.push(code),
                Ty::Vector => ["x", "y"].iter().for_each(|field| paths(format!("{code}.{field}"), &I32, wanted, out)),
                Ty::Array(element) => paths(format!("{code}[#]"), element, wanted, out),
                Ty::Pair(a, b) => {
                    [a, b].iter().enumerate().for_each(|(k, it)| paths(format!("({code}.{k})"), it, wanted, out))
                }
                _ => {}
            }
        }
        let mut found = Vec::new();
        self.variables.iter().for_each(|variable| paths(variable.name.clone(), &variable.ty, ty, &mut found));
        let mut code = (!found.is_empty()).then(|| self.pick(&found))?;
        // rustc forbids changing an array while a part of it is being indexed.
        let is_nested = code.matches('#').count() > 1;
        while let Some(at) = code.rfind('#') {
            let index = if is_nested { self.pure(Self::index) } else { self.index() };
            code.replace_range(at..=at, &index);
        }
        Some(code)
    }

    /// Writes an index, which is sometimes one past the end.
    fn index(&mut self) -> String {
        match self.rng.u8(..12) {
            0 => format!("{} % 4", self.expression(&USIZE)),
            1..6 => self.rng.u8(..3).to_string(),
            _ => format!("{} % 3", self.expression(&USIZE)),
        }
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        if self.rng.u8(..5) > 0
            && let Some(place) = self.place(ty)
        {
            return place;
        }
        match ty {
            Ty::Int(_) | Ty::Float(_) if self.rng.bool() => format!("({} as {ty})", self.pick(&["a", "b"])),
            _ => self.literal(ty),
        }
    }

    pub fn expression(&mut self, ty: &Ty) -> String {
        if self.fuel == 0 || self.rng.u8(..5) < 2 {
            return self.leaf(ty);
        }
        self.fuel -= 1;
        let code = match self.rng.u8(..24) {
            0 => format!(
                "if {} {{ {} }} else {{ {} }}",
                self.expression(&Ty::Bool),
                self.expression(ty),
                self.expression(ty)
            ),
            1 => self.choice(|this| this.expression(ty)),
            2 | 3 if self.has_effects => {
                self.scoped(|this| format!("{{ {} {} }}", this.statement(), this.expression(ty)))
            }
            4 => {
                let start = self.pure(|this| this.expression(ty));
                self.scoped(|this| {
                    format!("twice(|mut {}: {ty}| {}, {start})", this.declare(ty), this.pure(|it| it.expression(ty)))
                })
            }
            5 => format!("{}.unwrap_or({})", self.expression(&Ty::Option(ty.clone().into())), self.expression(ty)),
            6 => format!(
                "{}[{}]",
                self.pure(|this| this.expression(&Ty::Array(ty.clone().into()))),
                self.pure(Self::index)
            ),
            7 => self.pure(|this| match this.place(ty).zip(this.place(ty)) {
                Some((x, y)) => format!("*(if {} {{ &{x} }} else {{ &{y} }})", this.expression(&Ty::Bool)),
                None => this.operation(ty),
            }),
            8 if self.has_effects => {
                self.names += 1;
                let (label, condition) = (format!("'b{}", self.names), self.expression(&Ty::Bool));
                format!(
                    "{label}: {{ if {condition} {{ break {label} {}; }} {} }}",
                    self.expression(ty),
                    self.expression(ty)
                )
            }
            9..12 => self.pure(|this| this.consumer(ty)),
            12 => self.pure(|this| this.stored_closure(ty)),
            _ => self.operation(ty),
        };
        format!("({code})")
    }

    /// Writes a `match`, and calls `arm` for the body of each arm.
    pub fn choice(&mut self, mut arm: impl FnMut(&mut Self) -> String) -> String {
        let ty = self.any_type(1);
        let mut code = format!("match same({}) {{ ", self.expression(&ty));
        for _ in 0..self.rng.u8(1..3) {
            code += &self.scoped(|this| {
                let pattern = this.pattern(&ty);
                let guard = if this.rng.u8(..3) == 0 {
                    format!(" if {}", this.pure(|it| it.expression(&Ty::Bool)))
                } else {
                    String::new()
                };
                format!("{pattern}{guard} => {}, ", arm(this))
            });
        }
        format!("{code}_ => {} }}", arm(self))
    }

    fn binary(&mut self, ty: &Ty, operators: &[&str]) -> String {
        format!("{} {} {}", self.expression(ty), self.pick(operators), self.expression(ty))
    }

    fn method(&mut self, ty: &Ty, names: &[&str], argument: Option<&Ty>) -> String {
        let receiver = self.expression(ty);
        format!("{receiver}.{}({})", self.pick(names), argument.map(|it| self.expression(it)).unwrap_or_default())
    }

    fn operation(&mut self, ty: &Ty) -> String {
        match (ty, self.rng.u8(..12)) {
            (Ty::Int(_), 0) => {
                let from = self.pick(&[Ty::Bool, Ty::Colour]);
                format!("{} as {ty}", self.expression(&from))
            }
            (Ty::Int(_) | Ty::Float(_), 1 | 2) => {
                let from = self.number_type();
                format!("{} as {ty}", self.expression(&from))
            }
            (Ty::Int(_), 3) => {
                let count = self.int_type();
                format!("{} {} {}", self.expression(ty), self.pick(&["<<", ">>"]), self.expression(&count))
            }
            (Ty::Int(_), 4) => {
                let floor = self.pick(&["0", "1", "1", "1"]);
                format!("{} {} ({} | {floor})", self.expression(ty), self.pick(&["/", "%"]), self.expression(ty))
            }
            (Ty::Int(_), 5) => self.method(
                ty,
                &["min", "max", "saturating_add", "saturating_sub", "saturating_mul", "midpoint"],
                Some(ty),
            ),
            (Ty::Int(_), 6) => self.method(ty, &["rotate_left", "wrapping_shr"], Some(&U32)),
            (Ty::Int(_), 7) => self.method(ty, &["wrapping_neg", "swap_bytes", "reverse_bits"], None),
            (Ty::Int(_), 8) => format!("!{} + 1", self.expression(ty)),
            (Ty::Int(_), _) => self.binary(ty, &["+", "-", "*", "&", "|", "^"]),
            (Ty::Float(_), 3 | 4) => self.method(ty, &["abs", "sqrt", "floor", "round", "trunc", "recip"], None),
            (Ty::Float(_), 5) => format!("-{} * 0.3", self.expression(ty)),
            (Ty::Float(_), _) => self.binary(ty, &["+", "-", "*", "/"]),
            (Ty::Bool, 0..3) => self.binary(ty, &["&&", "||", "&", "^"]),
            (Ty::Bool, 3) => format!("!{}", self.expression(ty)),
            (Ty::Bool, 4..7) => {
                let operands = self.any_type(1);
                self.pure(|this| this.binary(&operands, &["==", "!=", "<", "<=", ">", ">="]))
            }
            (Ty::Bool, _) => {
                let operands = self.number_type();
                self.binary(&operands, &["==", "!=", "<", "<=", ">", ">="])
            }
            (Ty::Colour, _) => format!("Colour::of({})", self.expression(&I32)),
            (Ty::Vector, 0..4) => self.binary(ty, &["+"]),
            (Ty::Vector, 4..6) => format!("{} * -{}", self.expression(&I32), self.expression(ty)),
            (Ty::Vector, 6..8) => format!("Vector {{ y: {}, ..{} }}", self.expression(&I32), self.expression(ty)),
            (Ty::Vector, _) => format!("Vector {{ y: {}, x: {} }}", self.expression(&I32), self.expression(&I32)),
            (Ty::Array(element), _) => {
                format!("[{}, {}, {}]", self.expression(element), self.expression(element), self.expression(element))
            }
            (Ty::Option(payload), 0..4) if matches!(**payload, Ty::Int(_)) => {
                self.method(payload, &["checked_add", "checked_sub", "checked_mul", "checked_div"], Some(payload))
            }
            (Ty::Option(payload), 4..8) => {
                format!("{}.then_some({})", self.expression(&Ty::Bool), self.expression(payload))
            }
            (Ty::Option(payload), _) => format!("Some({})", self.expression(payload)),
            (Ty::Shape(inner), 0..6) => format!("Shape::Dot({})", self.expression(inner)),
            (Ty::Shape(inner), _) => format!(
                "Shape::Line {{ length: {}, from: {} }}",
                self.expression(&Ty::Int("u8")),
                self.expression(inner)
            ),
            (Ty::Result(inner), 0..4) => {
                format!("(|| Ok::<{inner}, Colour>({}?))()", self.pure(|this| this.expression(ty)))
            }
            (Ty::Result(inner), _) => {
                format!("{}.ok_or({})", self.expression(&Ty::Option(inner.clone())), self.expression(&Ty::Colour))
            }
            (Ty::Pair(a, b), _) => format!("({}, {})", self.expression(a), self.expression(b)),
        }
    }
}
