//! The traits of `std` that kernels can call. Each has a *mirror*: a trait of the same name in `falx`, which tells the
//! tracer how a type implements it.

use syn::{GenericArgument, Path, PathArguments, parse_quote};

use super::names::Private;

const ARITHMETIC: [&str; 10] = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"];

/// The module of `core` that has the trait of this name, if the trait has a mirror.
pub(super) fn module_of(name: &str) -> Option<&'static str> {
    Some(match name {
        "Neg" | "Not" | "Index" | "IndexMut" | "Deref" | "DerefMut" => "ops",
        "PartialEq" | "PartialOrd" | "Ord" => "cmp",
        "From" | "Into" | "TryFrom" | "TryInto" | "AsRef" | "AsMut" => "convert",
        "Iterator" | "DoubleEndedIterator" | "ExactSizeIterator" | "IntoIterator" | "Sum" | "Product" => "iter",
        "Default" => "default",
        "Clone" => "clone",
        _ if ARITHMETIC.contains(&name.strip_suffix("Assign").unwrap_or(name)) => "ops",
        _ => return None,
    })
}

/// The mirror of the trait that `path` names.
pub(super) fn mirror(path: &Path) -> Option<Path> {
    let last = path.segments.last()?;
    let operands: Vec<&GenericArgument> = match &last.arguments {
        PathArguments::AngleBracketed(list) => {
            list.args.iter().filter(|it| matches!(it, GenericArgument::Type(_))).collect()
        }
        _ => Vec::new(),
    };
    let (p, name) = (Private(last.ident.span()), &last.ident);
    module_of(&name.to_string()).map(|_| parse_quote!(#p::mirrors::#name<#(#operands),*>))
}
