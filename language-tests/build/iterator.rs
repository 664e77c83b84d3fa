//! Random iterator chains and closures. Every iterator is short.
//!
//! `std` does not say how often an adaptor calls the closures before it, for items that are dropped. So a closure in a
//! chain gets no index and no division, which could panic.

use crate::Generator;
use crate::types::{Ty, USIZE};

/// An iterator, and which of the two optional traits it has.
pub struct Chain {
    pub code: String,
    is_reversible: bool,
    has_length: bool,
}

impl Generator {
    /// Writes a closure from values of these types to a `result`. `prefix` goes before each parameter's name.
    fn closure(&mut self, capture: &str, prefix: &str, parameters: &[&Ty], result: &Ty) -> String {
        self.scoped(|this| {
            let names: Vec<String> =
                parameters.iter().map(|ty| format!("{prefix}{}: {prefix}{ty}", this.declare(ty))).collect();
            let fuel = this.fuel;
            let body = loop {
                this.fuel = fuel;
                let body = this.expression(result);
                if !body.contains(" % 4") && !body.contains(" | 0)") && !body.contains("MIN") {
                    break body;
                }
            };
            format!("{capture}|{}| {body}", names.join(", "))
        })
    }

    fn count(&mut self) -> String {
        format!("{} % 4", self.expression(&USIZE))
    }

    fn source(&mut self, item: &Ty) -> Chain {
        let (code, has_length) = match (item, self.rng.u8(..6)) {
            (Ty::Int(_), 0..3) => {
                let (start, limits, end) = (self.expression(item), self.pick(&["..", "..="]), self.expression(item));
                (format!("({start} % 3{limits}{end} % 7)"), false)
            }
            (_, 3) => (format!("{}.into_iter()", self.expression(&Ty::Option(item.clone().into()))), true),
            _ => (format!("{}.into_iter()", self.expression(&Ty::Array(item.clone().into()))), true),
        };
        Chain { code, is_reversible: true, has_length }
    }

    /// Writes an iterator of `item`s. `capture` is `"move "` or empty.
    pub fn iterator(&mut self, item: &Ty, capture: &str) -> Chain {
        if self.rng.u8(..4) == 0 {
            return self.source(item);
        }
        self.fuel = self.fuel.saturating_sub(1);
        let choice = self.rng.u8(..17);
        let from = if choice < 4 { self.any_type(0) } else { item.clone() };
        let Chain { code, is_reversible, has_length } = self.iterator(&from, capture);
        let (both, optional) = (is_reversible && has_length, Ty::Option(item.clone().into()));
        let (adaptor, is_reversible, has_length) = match choice {
            0 => (format!("map({})", self.closure(capture, "", &[&from], item)), is_reversible, has_length),
            1 => (format!("filter_map({})", self.closure(capture, "", &[&from], &optional)), is_reversible, false),
            2 => (format!("map_while({})", self.closure(capture, "", &[&from], &optional)), false, false),
            3 => {
                let inner = if self.rng.bool() { optional } else { Ty::Array(item.clone().into()) };
                (format!("flat_map({})", self.closure(capture, "", &[&from], &inner)), is_reversible, false)
            }
            4 => (format!("filter({})", self.closure(capture, "&", &[item], &Ty::Bool)), is_reversible, false),
            5 => {
                let name = self.pick(&["take_while", "skip_while"]);
                (format!("{name}({})", self.closure(capture, "&", &[item], &Ty::Bool)), false, false)
            }
            6 | 7 => (format!("{}({})", self.pick(&["take", "skip"]), self.count()), both, has_length),
            8 => (format!("step_by({} + 1)", self.count()), both, has_length),
            9 | 10 if is_reversible => ("rev()".into(), true, has_length),
            11 => {
                let other = self.source(item);
                (format!("chain({})", other.code), is_reversible, false)
            }
            12 => {
                let (second, pair) = (self.any_type(0), |second: Ty| Ty::Pair(item.clone().into(), second.into()));
                let other = self.source(&second);
                let map = self.closure(capture, "", &[&pair(second)], item);
                (format!("zip({}).map({map})", other.code), both && other.has_length, has_length && other.has_length)
            }
            13 => {
                let numbered = Ty::Pair(USIZE.into(), item.clone().into());
                (format!("enumerate().map({})", self.closure(capture, "", &[&numbered], item)), both, has_length)
            }
            14 => (format!("cycle().take({} + 3)", self.count()), false, false),
            _ => (self.pick(&["peekable()", "fuse()"]).into(), is_reversible, has_length),
        };
        Chain { code: format!("{code}.{adaptor}"), is_reversible, has_length }
    }

    /// Writes an expression of type `ty` that consumes an iterator.
    pub fn consumer(&mut self, ty: &Ty) -> String {
        let (other, capture) = (self.any_type(0), self.pick(&["", "move "]));
        let (item, call) = match (ty, self.rng.u8(..8)) {
            (Ty::Int(_) | Ty::Float(_), 0..4) => (ty.clone(), format!("{}::<{ty}>()", self.pick(&["sum", "product"]))),
            (Ty::Int(_), 4) => (other, format!("count() as {ty}")),
            (Ty::Bool, 0..6) => {
                let call = format!("{}({})", self.pick(&["any", "all"]), self.closure(capture, "", &[&other], ty));
                (other, call)
            }
            (Ty::Option(item), 0) => {
                ((**item).clone(), format!("find({})", self.closure(capture, "&", &[item], &Ty::Bool)))
            }
            (Ty::Option(item), 1) => ((**item).clone(), format!("nth({})", self.count())),
            (Ty::Option(item), 2) => ((**item).clone(), "last()".into()),
            (Ty::Option(item), 3) => {
                ((**item).clone(), format!("reduce({})", self.closure(capture, "", &[item, item], item)))
            }
            (Ty::Option(item), 4..7) => {
                let (name, key) = (self.pick(&["min_by_key", "max_by_key"]), self.int_type());
                ((**item).clone(), format!("{name}({})", self.closure(capture, "&", &[item], &key)))
            }
            _ => {
                let call = format!("fold({}, {})", self.expression(ty), self.closure(capture, "", &[ty, &other], ty));
                (other, call)
            }
        };
        format!("{}.{call}", self.iterator(&item, capture).code)
    }

    /// Writes a closure that is stored, and then called twice.
    pub fn stored_closure(&mut self, ty: &Ty) -> String {
        let capture = self.pick(&["", "move "]);
        format!("{{ let f = {}; f(f({})) }}", self.closure(capture, "", &[ty], ty), self.expression(ty))
    }
}
