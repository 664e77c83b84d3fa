//! Finds the traced version of the function that a path names.

use proc_macro2::Ident;
use quote::{quote, quote_spanned};
use syn::{ExprPath, PathSegment, Result, parse_quote, parse_quote_spanned};

use super::Lower;
use crate::names::{Origin, Private, free_traced_name, is_capitalised, private, traced_name_of};
use crate::refuse;
use crate::source::{is_unmarked_function, standard_module_of};

const PRIMITIVES: [&str; 18] = [
    "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize", "f16", "bf16", "f32",
    "f64", "bool", "char",
];

/// The traits of `std` whose methods can be called by the trait's name.
const TRAITS: [&str; 9] = ["Clone", "Default", "From", "Into", "TryFrom", "TryInto", "Ord", "Iterator", "IntoIterator"];

/// The free functions of `std` that the device library has, by module.
const FUNCTIONS: [(&str, &[&str]); 6] = [
    ("array", &["from_fn"]),
    ("cmp", &["min", "max", "min_by", "max_by", "min_by_key", "max_by_key"]),
    ("convert", &["identity"]),
    ("iter", &["empty", "from_fn", "once", "repeat", "repeat_n", "repeat_with", "successors", "zip"]),
    ("mem", &["align_of", "drop", "replace", "size_of", "size_of_val", "swap", "take"]),
    ("slice", &["from_mut", "from_ref"]),
];

pub(super) struct Callee {
    pub name: Ident,
    /// The path of its traced version.
    pub traced: ExprPath,
    pub kind: Kind,
}

pub(super) enum Kind {
    /// A function of a type or of a trait.
    Associated,
    /// A free function of the user's.
    Free,
    /// A free function in this module of `std`.
    Standard(Ident),
}

/// What to write instead of a function of `std` that kernels lack.
fn advice(owner: &str, name: &str) -> Option<&'static str> {
    Some(match (owner, name) {
        ("Vec" | "Box" | "String" | "Rc" | "Arc" | "HashMap", _) => {
            "kernels cannot allocate; use an array, local memory or a buffer"
        }
        ("mem", "transmute") => "kernels are safe code; use `to_bits`, `from_bits` or `as`",
        _ => return None,
    })
}

fn standard_module(owner: Option<&Ident>, name: &Ident) -> Option<Ident> {
    let text = name.to_string();
    let mut modules = FUNCTIONS.iter().filter(|(_, names)| names.contains(&text.as_str())).map(|it| it.0).peekable();
    modules.peek()?;
    let given = match owner {
        Some(owner) => owner.to_string(),
        None if matches!(text.as_str(), "size_of" | "align_of" | "size_of_val" | "drop") => "mem".into(),
        None => standard_module_of(name)?,
    };
    modules.find(|module| *module == given).map(|module| Ident::new(module, name.span()))
}

impl Lower {
    pub(super) fn resolve(&self, path: &ExprPath) -> Result<Callee> {
        let mut segments = path.path.segments.iter().rev();
        let (Some(last), owner) = (segments.next(), segments.next().map(|segment| &segment.ident)) else {
            return refuse(path, "this names no function");
        };
        let (name, generics, p) = (last.ident.clone(), last.arguments.clone(), Private(last.ident.span()));
        let (at, owner_name, mut traced) = (name.span(), owner.map(Ident::to_string).unwrap_or_default(), path.clone());
        if let Some(advice) = advice(&owner_name, &name.to_string()) {
            return refuse(path, advice);
        }
        if TRAITS.contains(&owner_name.as_str()) {
            let (ty, method) = (path.qself.as_ref().map_or(parse_quote!(_), |it| it.ty.clone()), traced_name_of(&name));
            let traced = parse_quote_spanned!(at=> <#ty as #p::by_trait::#owner<_>>::#method #generics);
            return Ok(Callee { name, traced, kind: Kind::Associated });
        }
        if path.qself.is_some() || owner.is_some_and(is_capitalised) || PRIMITIVES.contains(&owner_name.as_str()) {
            traced.path.segments.iter_mut().rev().take(1).for_each(|last| last.ident = traced_name_of(&name));
            return Ok(Callee { name, traced, kind: Kind::Associated });
        }
        if self.origin == Origin::User && owner.is_none() && is_unmarked_function(&name) {
            return refuse(&name, format!("`{name}` has no device version; mark it `#[device]`"));
        }
        let module = standard_module(owner, &name);
        match &module {
            Some(module) => traced = parse_quote_spanned!(at=> #p::functions::#module::#name),
            None if owner_name == "glam" => traced = parse_quote_spanned!(at=> #p::glam_constructors::#name),
            None => traced.path.segments.iter_mut().rev().take(1).for_each(|last| last.arguments = <_>::default()),
        }
        traced.path.segments.push(PathSegment { ident: free_traced_name(at), arguments: generics });
        Ok(Callee { name, traced, kind: module.map_or(Kind::Free, Kind::Standard) })
    }

    /// Checks that `traced` is the traced version of the function item `host`. The two are in different namespaces, so
    /// a plain function may hide only one.
    pub(super) fn check_callee(&mut self, callee: &Callee, traced: &Ident, host: &Ident) {
        let (name, at, p) = (&callee.name, callee.name.span(), private());
        match &callee.kind {
            Kind::Associated => self.check_host_has(traced, name),
            Kind::Free => self.emit_call(at, "expect_host", quote!(#p::Val::function(#traced), #p::Val::item(#host))),
            Kind::Standard(module) => {
                drop(self.infer(at, quote_spanned!(at=> #p::fits(#host, ::core::#module::#name))))
            }
        }
    }
}
