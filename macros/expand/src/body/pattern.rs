//! Patterns. Each becomes a series of tests that jump to a label on failure, followed by the bindings.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Expr, Lit, Pat, PatIdent, PatOr, Path, RangeLimits, Result, UnOp};

use super::{Local, Lower};
use crate::data::member_name;
use crate::names::{bare, is_capitalised, is_option_variant, last_name, optional, private};
use crate::refuse;

/// The context in which a pattern is matched.
#[derive(Clone)]
pub(super) struct Context {
    /// The label to jump to if the pattern does not match, or `None` if it cannot fail.
    fail: Option<Ident>,
    /// Whether a capitalised name is a constant. In a plain `let` it can only be a variable.
    has_constants: bool,
}

impl Context {
    pub fn refutable(fail: &Ident) -> Self {
        Self { fail: Some(fail.clone()), has_constants: true }
    }

    /// The last arm of a `match`.
    pub fn exhaustive() -> Self {
        Self { fail: None, has_constants: true }
    }

    fn label(&self) -> TokenStream {
        optional(self.fail.as_ref())
    }

    /// Guesses from the case of the name. A wrong guess fails to compile, so it cannot change the kernel's meaning.
    fn is_constant(&self, name: &PatIdent) -> bool {
        let is_bare = name.by_ref.is_none() && name.mutability.is_none() && name.subpat.is_none();
        is_bare && self.has_constants && is_capitalised(&name.ident)
    }

    /// The variables of a pattern, each once.
    pub fn bindings(&self, pattern: &Pat) -> Vec<PatIdent> {
        let mut names = names_in(pattern);
        names.retain(|name| !self.is_constant(name));
        names
    }
}

fn names_in(pattern: &Pat) -> Vec<PatIdent> {
    struct Names(Vec<PatIdent>);
    impl Visit<'_> for Names {
        fn visit_pat_ident(&mut self, name: &PatIdent) {
            self.0.push(name.clone());
            syn::visit::visit_pat_ident(self, name);
        }

        fn visit_pat_or(&mut self, choice: &PatOr) {
            choice.cases.iter().take(1).for_each(|first| self.visit_pat(first));
        }

        fn visit_expr(&mut self, _: &Expr) {}
    }
    let mut names = Names(Vec::new());
    names.visit_pat(pattern);
    names.0
}

pub(super) fn borrows_explicitly(pattern: &Pat) -> bool {
    names_in(pattern).iter().any(|name| name.by_ref.is_some())
}

/// `name` or `mut name`.
pub(super) fn plain_binding(pattern: &Pat) -> Option<&PatIdent> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(name),
        _ => None,
    }
}

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        other => matches!(other, Pat::Rest(_)),
    }
}

/// Each name of a pattern, with the variable that holds the id of the value that it will be bound to.
type Found = Vec<(Ident, Ident)>;

impl Lower {
    pub(super) fn declare(&mut self, binding: &PatIdent, place: TokenStream) {
        let name = &binding.ident;
        self.emit(quote!(let #name = #place;));
        self.locals.push(Local { name: name.clone(), is_mutable: binding.mutability.is_some() });
    }

    /// The place to match patterns against.
    pub(super) fn subject(&mut self, place: &Ident) -> Ident {
        self.trace(place.span(), place, "subject", quote!(#place.id))
    }

    /// `let pattern = value;`
    pub(super) fn bind_value(&mut self, pattern: &Pat, value: &Ident) -> Result<()> {
        if let Some(binding) = plain_binding(pattern) {
            let (p, bind) = (private(), self.tracer_call(pattern.span(), "bind", quote!(#value.id)));
            self.declare(binding, quote!(#p::Val::with(#value, #bind)));
            return Ok(());
        }
        let subject = self.subject(value);
        self.match_pattern(pattern, &subject, &Context { fail: None, has_constants: false })
    }

    /// Declares the variables of a pattern, with their types and no places yet.
    pub(super) fn declare_types(&mut self, pattern: &Pat, subject: &Ident, context: &Context) -> Vec<Ident> {
        let (p, bindings) = (private(), context.bindings(pattern));
        let names: Vec<Ident> = bindings.iter().map(|binding| binding.ident.clone()).collect();
        let unknown = names.iter().map(|_| quote!(#p::Val::NONE));
        self.emit(quote! {
            let (#(#names,)*) = if false {
                #p::never();
                match *#subject { #pattern => (#(#p::like(&#names),)*), _ => #p::never() }
            } else {
                (#(#unknown,)*)
            };
        });
        self.locals
            .extend(bindings.into_iter().map(|it| Local { name: it.ident, is_mutable: it.mutability.is_some() }));
        names
    }

    pub(super) fn match_pattern(&mut self, pattern: &Pat, subject: &Ident, context: &Context) -> Result<()> {
        let (p, cx, mut found) = (private(), self.cx.clone(), Found::new());
        self.declare_types(pattern, subject, context);
        let id = self.keep(pattern.span(), quote!(#subject.id));
        self.test(pattern, &id, context, &mut found)?;
        for (name, source) in found {
            self.emit(quote!(let #name = #p::Val::with(#name, #cx.bind(#source));));
        }
        Ok(())
    }

    /// Tests one pattern, and writes its bindings to variables that have already been allocated.
    pub(super) fn match_into(&mut self, pattern: &Pat, subject: &Ident, context: &Context) -> Result<()> {
        let (cx, mut found) = (self.cx.clone(), Found::new());
        self.test(pattern, subject, context, &mut found)?;
        self.emit(found.iter().map(|(name, source)| quote!(#cx.write(#name.id, #source);)).collect());
        Ok(())
    }

    /// Emits the tests of a pattern, and adds its bindings to `found`. `subject` holds an `Id`, not a `Val`.
    fn test(&mut self, pattern: &Pat, subject: &Ident, context: &Context, found: &mut Found) -> Result<()> {
        let (at, fail) = (pattern.span(), context.label());
        let peeled = |lower: &mut Self| lower.keep_call(at, "peel", quote!(#subject));
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => {}
            Pat::Paren(inner) => self.test(&inner.pat, subject, context, found)?,
            Pat::Ident(name) if context.is_constant(name) => {
                self.test_path(&name.ident.clone().into(), pattern, subject, context)
            }
            Pat::Path(path) => self.test_path(&path.path, pattern, subject, context),
            Pat::Ident(binding) => {
                let is_mutable = binding.mutability.is_some();
                let source = match binding.by_ref {
                    Some(_) => self.keep_call(at, "borrow", quote!(#subject, #is_mutable)),
                    None if is_mutable => subject.clone(),
                    None => self.keep_call(at, "bound", quote!(#subject)),
                };
                found.push((binding.ident.clone(), source));
                binding.subpat.iter().try_for_each(|(_, inner)| self.test(inner, subject, context, found))?;
            }
            Pat::Reference(reference) => {
                let target = self.keep_call(at, "deref", quote!(#subject));
                self.test(&reference.pat, &target, context, found)?;
            }
            Pat::Lit(literal) => self.test_value(&Expr::Lit(literal.clone()), quote!(Eq), subject, context)?,
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { quote!(Le) } else { quote!(Lt) };
                range.start.iter().try_for_each(|start| self.test_value(start, quote!(Ge), subject, context))?;
                range.end.iter().try_for_each(|end| self.test_value(end, below.clone(), subject, context))?;
            }
            Pat::TupleStruct(variant) if is_option_variant(&variant.path, "Some") => {
                let option = peeled(self);
                let payload = self.keep_call(at, "match_option", quote!(#option, true, #fail));
                variant.elems.iter().try_for_each(|inner| self.test(inner, &payload, context, found))?;
            }
            Pat::TupleStruct(variant) if matches!(last_name(&variant.path).as_str(), "Ok" | "Err") => {
                return refuse(&variant.path, "kernels have no `Result`; use `Option`");
            }
            Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) | Pat::Tuple(syn::PatTuple { elems, .. }) => {
                let whole = peeled(self);
                self.test_parts(&elems.iter().collect::<Vec<&Pat>>(), &whole, context, found)?;
            }
            Pat::Slice(slice) => {
                let (whole, parts) = (peeled(self), slice.elems.iter().collect::<Vec<&Pat>>());
                let len = parts.iter().filter(|part| !is_rest(part)).count() as u64;
                let exact = len == parts.len() as u64;
                self.emit_call(at, "match_len", quote!(#whole, #len, #exact, #fail));
                self.test_parts(&parts, &whole, context, found)?;
            }
            Pat::Struct(structure) if structure.fields.is_empty() && structure.rest.is_some() => {
                return refuse(pattern, "in a kernel write `_` for any struct, and a variant by its bare path");
            }
            Pat::Struct(structure) if structure.fields.is_empty() || is_option_variant(&structure.path, "Some") => {
                return refuse(pattern, "in a kernel a unit struct or a variant is matched without braces");
            }
            Pat::Struct(structure) => {
                let whole = peeled(self);
                for field in &structure.fields {
                    let name = member_name(&field.member);
                    let part = self.keep_call(at, "field", quote!(#whole, #name));
                    self.test(&field.pat, &part, context, found)?;
                }
            }
            Pat::Or(choice) => self.test_choice(choice, subject, context, found)?,
            _ => return refuse(pattern, "kernels do not have this kind of pattern; test the value in a guard"),
        }
        Ok(())
    }

    fn test_parts(&mut self, parts: &[&Pat], whole: &Ident, context: &Context, found: &mut Found) -> Result<()> {
        let rest = parts.iter().position(|part| is_rest(part));
        for (k, part) in parts.iter().enumerate() {
            let (before, after) = (k as u64, (parts.len() - k - 1) as u64);
            let position = if rest.is_some_and(|rest| rest < k) { -1 - after as isize } else { k as isize };
            let subject = match part {
                Pat::Rest(_) | Pat::Wild(_) => continue,
                _ if rest == Some(k) => self.keep_call(part.span(), "rest", quote!(#whole, #before, #after)),
                _ => self.keep_call(part.span(), "position", quote!(#whole, #position)),
            };
            self.test(part, &subject, context, found)?;
        }
        Ok(())
    }

    fn test_choice(&mut self, choice: &PatOr, subject: &Ident, context: &Context, found: &mut Found) -> Result<()> {
        let (at, cx) = (choice.span(), self.cx.clone());
        for binding in context.bindings(&Pat::Or(choice.clone())) {
            let name = binding.ident;
            self.emit(self.allocate(&name));
            found.push((name.clone(), self.keep(at, quote!(#name.id))));
        }
        let matched = self.keep(at, quote!(#cx.open_block()));
        for (k, case) in choice.cases.iter().enumerate() {
            if k + 1 == choice.cases.len() {
                self.match_into(case, subject, context)?;
            } else {
                let failed = self.keep(at, quote!(#cx.open_block()));
                self.match_into(case, subject, &Context { fail: Some(failed), ..context.clone() })?;
                self.emit(quote!(#cx.exit(#matched); #cx.close();));
            }
        }
        self.emit(quote!(#cx.close();));
        Ok(())
    }

    fn test_path(&mut self, path: &Path, pattern: &Pat, subject: &Ident, context: &Context) {
        let (at, p, fail) = (pattern.span(), private(), context.label());
        let subject = self.keep_call(at, "peel", quote!(#subject));
        if is_option_variant(path, "None") {
            return self.emit_call(at, "match_option", quote!(#subject, false, #fail));
        }
        let constant = self.constant(pattern);
        self.emit_call(
            at,
            "match_value",
            quote!(#subject, #p::Comparison::Eq, #p::Bound::Constant(#constant.id), #fail),
        );
    }

    fn test_value(&mut self, value: &Expr, comparison: TokenStream, subject: &Ident, context: &Context) -> Result<()> {
        let (at, p, fail, bound) = (value.span(), private(), context.label(), self.bound(value, "")?);
        let subject = self.keep_call(at, "peel", quote!(#subject));
        self.emit_call(at, "match_value", quote!(#subject, #p::Comparison::#comparison, #p::Bound::#bound, #fail));
        Ok(())
    }

    fn bound(&mut self, value: &Expr, sign: &str) -> Result<TokenStream> {
        let integer = |number: i128| Ok(quote_spanned!(value.span()=> Integer(#number)));
        let float =
            |digits: &str| match (format!("{sign}{digits}").parse::<f32>(), format!("{sign}{digits}").parse::<f64>()) {
                (Ok(narrow), Ok(wide)) => {
                    let (narrow, wide) = (narrow.to_bits(), wide.to_bits());
                    Ok(quote!(Float(f32::from_bits(#narrow), f64::from_bits(#wide))))
                }
                _ => refuse(value, "this is not a number"),
            };
        match bare(value) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => self.bound(&unary.expr, "-"),
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(number) if number.suffix().starts_with('f') => float(number.base10_digits()),
                Lit::Float(number) => float(number.base10_digits()),
                Lit::Int(number) => number
                    .base10_parse()
                    .and_then(|n: i128| integer(if sign.is_empty() { n } else { n.wrapping_neg() })),
                Lit::Bool(truth) => integer(truth.value.into()),
                Lit::Byte(byte) => integer(byte.value().into()),
                _ => refuse(value, "patterns in kernels have no strings or `char`; match bytes, as in `b'a'`"),
            },
            constant => {
                let constant = self.constant(constant);
                Ok(quote!(Constant(#constant.id)))
            }
        }
    }
}
