//! Patterns. Each becomes a series of tests that jump to a label on failure, followed by the bindings.

use std::rc::Rc;

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Expr, Lit, Pat, PatIdent, PatOr, Path, RangeLimits, Result, UnOp};

use super::capture::Use;
use super::place::Mutability;
use super::{Local, Lower};
use crate::data::member_name;
use crate::names::{bare, is_capitalised, is_none, optional, private, variant_name};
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

/// A part of the value that is being matched.
#[derive(Clone)]
pub(super) struct Part {
    /// The variable that holds its `Id`.
    id: Ident,
    /// The `Val` of the whole value.
    whole: Ident,
    /// Puts a pattern for this part into one for the whole that ignores everything else.
    surround: Rc<dyn Fn(TokenStream) -> TokenStream>,
}

impl Part {
    fn with_id(&self, id: Ident) -> Self {
        Self { id, ..self.clone() }
    }

    /// A part of this part. `surround` puts its pattern into one for this part.
    fn inner(&self, id: Ident, surround: impl Fn(TokenStream) -> TokenStream + 'static) -> Self {
        let outer = Rc::clone(&self.surround);
        Self { id, whole: self.whole.clone(), surround: Rc::new(move |hole| outer(surround(hole))) }
    }
}

impl Lower {
    /// The place or the value that `patterns` will be matched against.
    pub(super) fn scrutinee<'p>(&mut self, expr: &Expr, patterns: impl IntoIterator<Item = &'p Pat>) -> Result<Ident> {
        let borrows: Vec<PatIdent> =
            patterns.into_iter().flat_map(names_in).filter(|name| name.by_ref.is_some()).collect();
        let mutability = Mutability::of(borrows.iter().any(|name| name.mutability.is_some()));
        self.place_with(expr, if borrows.is_empty() { Use::Value } else { Use::Address }, &mutability)
    }

    pub(super) fn whole(&mut self, subject: &Ident) -> Part {
        Part { id: self.keep(subject.span(), quote!(#subject.id)), whole: subject.clone(), surround: Rc::new(|it| it) }
    }

    pub(super) fn declare(&mut self, binding: &PatIdent, place: TokenStream) {
        let name = &binding.ident;
        self.emit(quote!(let #name = #place;));
        self.locals.push(Local { name: name.clone(), repeats: self.repeats, checked: Vec::new() });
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
        let repeats = self.repeats;
        self.locals.extend(bindings.into_iter().map(|it| Local { name: it.ident, repeats, checked: Vec::new() }));
        names
    }

    pub(super) fn match_pattern(&mut self, pattern: &Pat, subject: &Ident, context: &Context) -> Result<()> {
        let (p, cx, mut found) = (private(), self.cx.clone(), Found::new());
        self.declare_types(pattern, subject, context);
        let whole = self.whole(subject);
        self.test(pattern, &whole, context, &mut found)?;
        for (name, source) in found {
            self.emit(quote!(let #name = #p::Val::with(#name, #cx.bind(#source));));
        }
        Ok(())
    }

    /// Tests one pattern, and writes its bindings to variables that have already been allocated.
    pub(super) fn match_into(&mut self, pattern: &Pat, subject: &Part, context: &Context) -> Result<()> {
        let (cx, mut found) = (self.cx.clone(), Found::new());
        self.test(pattern, subject, context, &mut found)?;
        self.emit(found.iter().map(|(name, source)| quote!(#cx.write(#name.id, #source);)).collect());
        Ok(())
    }

    /// Emits the tests of a pattern, and adds its bindings to `found`.
    fn test(&mut self, pattern: &Pat, part: &Part, context: &Context, found: &mut Found) -> Result<()> {
        let (at, fail, subject) = (pattern.span(), context.label(), &part.id);
        let peeled = |lower: &mut Self| lower.keep_call(at, "peel", quote!(#subject));
        let variant = |lower: &mut Self, path: &Path| {
            let (whole, name) = (peeled(lower), variant_name(path));
            part.with_id(lower.keep_call(at, "variant", quote!(#whole, #name, #fail)))
        };
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => {}
            Pat::Paren(inner) => self.test(&inner.pat, part, context, found)?,
            Pat::Ident(name) if context.is_constant(name) && name.ident == "None" => {
                drop(variant(self, &name.ident.clone().into()))
            }
            Pat::Path(path) if is_none(&path.path) => drop(variant(self, &path.path)),
            Pat::Ident(name) if context.is_constant(name) => self.test_constant(pattern, part, context),
            Pat::Path(_) => self.test_constant(pattern, part, context),
            Pat::Ident(binding) => {
                let is_mutable = binding.mutability.is_some();
                let source = match binding.by_ref {
                    Some(_) => self.keep_call(at, "borrow", quote!(#subject, #is_mutable)),
                    None if is_mutable => subject.clone(),
                    None => self.keep_call(at, "bound", quote!(#subject)),
                };
                found.push((binding.ident.clone(), source));
                binding.subpat.iter().try_for_each(|(_, inner)| self.test(inner, part, context, found))?;
            }
            Pat::Reference(reference) => {
                let (target, mutability) = (self.keep_call(at, "deref", quote!(#subject, false)), reference.mutability);
                self.test(
                    &reference.pat,
                    &part.inner(target, move |hole| quote!(&#mutability (#hole))),
                    context,
                    found,
                )?;
            }
            Pat::Lit(literal) => self.test_value(&Expr::Lit(literal.clone()), quote!(Eq), subject, context)?,
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { quote!(Le) } else { quote!(Lt) };
                range.start.iter().try_for_each(|start| self.test_value(start, quote!(Ge), subject, context))?;
                range.end.iter().try_for_each(|end| self.test_value(end, below.clone(), subject, context))?;
            }
            Pat::TupleStruct(tuple) => {
                let (fields, path) = (variant(self, &tuple.path), tuple.path.clone());
                let fields = fields.inner(fields.id.clone(), move |list| quote!(#path(#list)));
                self.test_parts(&tuple.elems.iter().collect::<Vec<&Pat>>(), &fields, context, found)?;
            }
            Pat::Tuple(tuple) => {
                let whole = part.inner(peeled(self), |list| quote!((#list)));
                self.test_parts(&tuple.elems.iter().collect::<Vec<&Pat>>(), &whole, context, found)?;
            }
            Pat::Slice(slice) => {
                let (whole, parts) = (peeled(self), slice.elems.iter().collect::<Vec<&Pat>>());
                let len = parts.iter().filter(|part| !is_rest(part)).count() as u64;
                let exact = len == parts.len() as u64;
                self.emit_call(at, "match_len", quote!(#whole, #len, #exact, #fail));
                self.test_parts(&parts, &part.inner(whole, |list| quote!([#list])), context, found)?;
            }
            Pat::Struct(structure) => {
                let fields = variant(self, &structure.path);
                for field in &structure.fields {
                    let (whole, name, path, member) =
                        (&fields.id, member_name(&field.member), structure.path.clone(), field.member.clone());
                    let id = self.keep_call(at, "field", quote!(#whole, #name, false, ::core::module_path!()));
                    self.test(
                        &field.pat,
                        &fields.inner(id, move |hole| quote!(#path { #member: #hole, .. })),
                        context,
                        found,
                    )?;
                }
            }
            Pat::Or(choice) => self.test_choice(choice, part, context, found)?,
            _ => return refuse(pattern, "kernels do not have this kind of pattern; test the value in a guard"),
        }
        Ok(())
    }

    fn test_parts(&mut self, parts: &[&Pat], whole: &Part, context: &Context, found: &mut Found) -> Result<()> {
        let (rest, id, count) = (parts.iter().position(|part| is_rest(part)), &whole.id, parts.len());
        for (k, part) in parts.iter().enumerate() {
            let (before, after) = (k as u64, (count - k - 1) as u64);
            let position = if rest.is_some_and(|rest| rest < k) { -1 - after as isize } else { k as isize };
            let subject = match part {
                Pat::Rest(_) | Pat::Wild(_) => continue,
                _ if rest == Some(k) => self.keep_call(part.span(), "rest", quote!(#id, #before, #after)),
                _ => self.keep_call(part.span(), "position", quote!(#id, #position)),
            };
            let among_others = move |hole: TokenStream| {
                let other = |j: usize| if rest == Some(j) { quote!(..) } else { quote!(_) };
                let each = (0..count).map(|j| if j == k { hole.clone() } else { other(j) });
                quote!(#(#each,)*)
            };
            self.test(part, &whole.inner(subject, among_others), context, found)?;
        }
        Ok(())
    }

    fn test_choice(&mut self, choice: &PatOr, subject: &Part, context: &Context, found: &mut Found) -> Result<()> {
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

    /// Tests for a constant, or for a variant that has no fields.
    fn test_constant(&mut self, pattern: &Pat, part: &Part, context: &Context) {
        let (at, p, fail, Part { id, whole, surround }) = (pattern.span(), private(), context.label(), part);
        let (subject, found) = (self.keep_call(at, "peel", quote!(#id)), self.temporary(at));
        let ty = self.keep_call(at, "match_constant", quote_spanned!(at=> #subject, &#pattern, #fail));
        // A variant of a generic enum takes its generic arguments from the subject.
        let isolated = surround(quote!(#found));
        self.emit(quote! {
            if false {
                #p::never();
                if let #isolated = *#whole { #p::same(#p::like(&#found).peeled().peeled().peeled(), #ty.peeled().peeled().peeled()); }
            }
        });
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
                Lit::Int(number) => (number.base10_parse().or_else(|_| number.base10_parse().map(u128::cast_signed)))
                    .and_then(|n: i128| integer(if sign.is_empty() { n } else { n.wrapping_neg() })),
                Lit::Char(letter) => integer(u32::from(letter.value()).into()),
                Lit::ByteStr(_) => {
                    let constant = self.constant(value);
                    Ok(quote!(Constant(#constant.id)))
                }
                Lit::Bool(truth) => integer(truth.value.into()),
                Lit::Byte(byte) => integer(byte.value().into()),
                _ => refuse(value, "patterns in kernels have no strings; match a byte string"),
            },
            constant => {
                let constant = self.constant(constant);
                Ok(quote!(Constant(#constant.id)))
            }
        }
    }
}
