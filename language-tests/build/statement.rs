//! Random statements. Every loop is short.

use crate::types::{Ty, USIZE};
use crate::{Generator, Variable};

impl Generator {
    /// A function's body, whose result depends on every variable.
    pub fn function(&mut self) -> String {
        self.variables.extend(["a", "b"].map(|name| Variable { name: name.into(), ty: Ty::Int("i64") }));
        let mut code = String::from("{\n    let mut digest = 0u64;\n");
        for k in 0..6 {
            code += &format!("    {}\n", if k < 2 { self.without_fuel(Self::binding) } else { self.statement() });
        }
        for variable in &self.variables {
            code += &format!("    digest = {}.digest(digest);\n", variable.name);
        }
        code + "    digest\n}"
    }

    /// Runs `write` with almost no fuel, so that its code is small, and then restores the fuel.
    fn without_fuel(&mut self, write: fn(&mut Self) -> String) -> String {
        let fuel = std::mem::replace(&mut self.fuel, 1);
        let code = write(self);
        self.fuel = fuel;
        code
    }

    fn binding(&mut self) -> String {
        let ty = self.any_type(2);
        let (value, annotation) =
            (self.expression(&ty), if self.rng.bool() { format!(": {ty}") } else { String::new() });
        format!("let mut {}{annotation} = {value};", self.declare(&ty))
    }

    fn block(&mut self) -> String {
        self.scoped(|this| {
            format!("{{ {} }}", (0..this.rng.u8(1..3)).map(|_| this.statement()).collect::<Vec<String>>().join(" "))
        })
    }

    /// Picks a place to assign to, and returns it with its type.
    fn target(&mut self) -> (String, Ty) {
        loop {
            let ty = self.any_type(0);
            if let Some(place) = self.place(&ty) {
                return (place, ty);
            }
        }
    }

    fn assignment(&mut self) -> String {
        let (place, ty) = self.target();
        let operator = match ty {
            Ty::Int(_) => self.pick(&["=", "+=", "-=", "*=", "^=", "|=", "<<=", ">>="]),
            Ty::Float(_) => self.pick(&["=", "+=", "*=", "/="]),
            Ty::Bool => self.pick(&["=", "^=", "&="]),
            Ty::Vector if self.rng.bool() => return format!("{place} += {};", self.pure(|this| this.expression(&ty))),
            _ => "=",
        };
        format!("{place} {operator} {};", self.expression(&ty))
    }

    fn jump(&mut self) -> String {
        let condition = self.expression(&Ty::Bool);
        if self.loops.is_empty() || self.rng.u8(..6) == 0 {
            return format!("if {condition} {{ return {}.digest(digest); }}", self.target().0);
        }
        let label = self.pick(&self.loops.clone());
        format!("if {condition} {{ {} {label}; }}", self.pick(&["break", "continue"]))
    }

    fn repetition(&mut self) -> String {
        self.names += 1;
        let label = format!("'l{}", self.names);
        self.scoped(|this| {
            let head = match this.rng.u8(..6) {
                0 => {
                    let (fuel, condition) = (format!("fuel{}", this.names), this.pure(|it| it.expression(&Ty::Bool)));
                    format!("let mut {fuel} = 0; {label}: while {{ {fuel} += 1; {fuel} < 5 }} && {condition}")
                }
                1 => {
                    let element = this.any_type(0);
                    let array = this.expression(&Ty::Array(element.clone().into()));
                    format!(
                        "{label}: for (mut {}, mut {}) in {array}.into_iter().enumerate()",
                        this.declare(&USIZE),
                        this.declare(&element)
                    )
                }
                2 | 3 => {
                    let item = this.any_type(1);
                    // With `move`, the body may assign to what the closures read.
                    let items = this.pure(|it| it.iterator(&item, "move ")).code;
                    format!("{label}: for mut {} in {items}", this.declare(&item))
                }
                _ => {
                    let ty = this.int_type();
                    let range = format!(
                        "({} % 3){}({} % 5)",
                        this.expression(&ty),
                        this.pick(&["..", "..="]),
                        this.expression(&ty)
                    );
                    let adapters = this.pick(&["", "", ".rev()", ".step_by(2)", ".rev().skip(1)", ".take(2)"]);
                    format!("{label}: for mut {} in ({range}){adapters}", this.declare(&ty))
                }
            };
            this.loops.push(label);
            let body = this.block();
            this.loops.pop();
            format!("{{ {head} {body} }};")
        })
    }

    /// Writes through a reference that chooses its target at run time.
    fn borrowing(&mut self) -> String {
        let ty = self.target().1;
        let value = self.expression(&ty);
        self.pure(|this| {
            let (condition, [first, second]) = (this.expression(&Ty::Bool), [(); 2].map(|()| this.place(&ty).unwrap_or_default()));
            format!("{{ let value = {value}; let chosen = if {condition} {{ &mut {first} }} else {{ &mut {second} }}; *chosen = value; }};")
        })
    }

    pub fn statement(&mut self) -> String {
        if self.fuel == 0 {
            return self.assignment();
        }
        self.fuel -= 1;
        match self.rng.u8(..14) {
            0 => self.binding(),
            1 => format!("if {} {} else {};", self.expression(&Ty::Bool), self.block(), self.block()),
            2 => {
                let ty = self.any_type(1);
                let subject = self.expression(&ty);
                self.scoped(|this| {
                    format!(
                        "if let {} = same({subject}) && {} {};",
                        this.pattern(&ty),
                        this.expression(&Ty::Bool),
                        this.block()
                    )
                })
            }
            3 => self.choice(Self::block) + ";",
            4..7 => self.repetition(),
            7 | 8 => self.jump(),
            9 => self.borrowing(),
            10 => format!("digest = {}.digest(digest);", self.target().0),
            11 => {
                let item = self.any_type(0);
                self.pure(|this| {
                    let (items, (place, ty)) = (this.iterator(&item, "move ").code, this.target());
                    this.scoped(|this| {
                        format!(
                            "{items}.for_each(|{}: {item}| {place} = {});",
                            this.declare(&item),
                            this.expression(&ty)
                        )
                    })
                })
            }
            _ => self.assignment(),
        }
    }
}
