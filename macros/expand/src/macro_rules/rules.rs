//! Matches a call against the rules of a `macro_rules!`, and transcribes the first rule that fits.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Error, Result};

use super::hygiene::unmarked;
use crate::source::{is_mark, is_word};

/// The operators of several characters, each of which a macro sees as one token.
const OPERATORS: [&str; 25] = [
    "::", "->", "<-", "=>", "==", "!=", "<=", ">=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<<",
    ">>", "<<=", ">>=", "..", "...", "..=",
];

/// A part of a matcher or of a transcriber.
enum Node {
    Token(Vec<TokenTree>),
    Group(Delimiter, Vec<Node>),
    /// `$name`, with its fragment specifier if it is in a matcher.
    Variable(String, String),
    Repetition {
        body: Vec<Node>,
        separator: Vec<TokenTree>,
        operator: char,
    },
}

/// What a variable matched.
#[derive(Clone)]
enum Match {
    One(TokenStream),
    Many(Vec<Match>),
}

type Matches = HashMap<String, Match>;

/// The rules of one macro, each a matcher and a transcriber.
pub(super) struct Rules(Vec<(Vec<Node>, Vec<Node>)>);

/// Takes the next token, counting an operator or a lifetime as one.
fn next_token(input: ParseStream<'_>) -> Result<Vec<TokenTree>> {
    let (mut token, mut text) = (Vec::new(), String::new());
    loop {
        let tree: TokenTree = input.parse()?;
        let joins = matches!(&tree, TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint);
        if let TokenTree::Punct(mark) = &tree {
            text.push(mark.as_char());
        }
        token.push(tree);
        let next = input.cursor().token_tree().map(|(next, _)| next.to_string()).filter(|_| joins);
        if !next.is_some_and(|next| text == "'" || OPERATORS.contains(&format!("{text}{next}").as_str())) {
            return Ok(token);
        }
    }
}

fn nodes(tokens: TokenStream, is_matcher: bool) -> Result<Vec<Node>> {
    let parse = |input: ParseStream<'_>| {
        let mut all = Vec::new();
        while !input.is_empty() {
            let token = next_token(input)?;
            all.push(match &token[..] {
                [TokenTree::Group(group)] => Node::Group(group.delimiter(), nodes(group.stream(), is_matcher)?),
                [dollar] if is_mark(dollar, '$') => after_dollar(input, is_matcher)?,
                _ => Node::Token(token),
            });
        }
        Ok(all)
    };
    parse.parse2(tokens)
}

fn after_dollar(input: ParseStream<'_>, is_matcher: bool) -> Result<Node> {
    let operator =
        |token: &[TokenTree]| ['*', '+', '?'].into_iter().find(|&it| matches!(token, [one] if is_mark(one, it)));
    match input.parse()? {
        name if is_word(&name, "crate") => Ok(Node::Token(vec![name])),
        TokenTree::Ident(name) if is_matcher => {
            input.parse::<TokenTree>()?;
            Ok(Node::Variable(name.to_string(), input.parse::<Ident>()?.to_string()))
        }
        TokenTree::Ident(name) => Ok(Node::Variable(name.to_string(), String::new())),
        TokenTree::Group(group) => {
            let (body, mut last, mut separator) = (nodes(group.stream(), is_matcher)?, next_token(input)?, Vec::new());
            if operator(&last).is_none() {
                separator = std::mem::replace(&mut last, next_token(input)?);
            }
            let operator = operator(&last).ok_or_else(|| input.error("a repetition ends with `*`, `+` or `?`"))?;
            Ok(Node::Repetition { body, separator, operator })
        }
        other => Err(Error::new(other.span(), "a name or a repetition follows `$`")),
    }
}

impl Parse for Rules {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut rules = Vec::new();
        while !input.is_empty() {
            let matcher = nodes(input.parse::<Group>()?.stream(), true)?;
            input.parse::<syn::Token![=>]>()?;
            rules.push((matcher, nodes(input.parse::<Group>()?.stream(), false)?));
            input.parse::<Option<syn::Token![;]>>()?;
        }
        Ok(Self(rules))
    }
}

fn variables<'n>(nodes: &'n [Node], out: &mut Vec<&'n String>) {
    for node in nodes {
        match node {
            Node::Token(_) => {}
            Node::Variable(name, _) => out.push(name),
            Node::Group(_, body) | Node::Repetition { body, .. } => variables(body, out),
        }
    }
}

fn expect(token: &[TokenTree], input: ParseStream<'_>) -> Result<()> {
    let text = |token: &[TokenTree]| token.iter().map(|tree| unmarked(&tree.to_string())).collect::<String>();
    let found = next_token(input)?;
    let is_group = matches!(found[0], TokenTree::Group(_));
    if !is_group && text(&found) == text(token) { Ok(()) } else { Err(input.error("another token")) }
}

/// The kinds of fragment that another macro cannot take apart, each with the specifiers that accept it. A fragment is
/// passed on inside invisible brackets, and the number of pairs gives its place in this list.
const OPAQUE: [(&str, &[&str]); 7] = [
    ("expr", &["expr", "expr_2021", "literal", "pat", "pat_param", "stmt", "block"]),
    ("ty", &["ty", "path"]),
    ("path", &["path", "expr", "expr_2021", "ty", "pat", "pat_param", "stmt", "meta"]),
    ("pat", &["pat", "pat_param"]),
    ("block", &["block", "expr", "expr_2021", "stmt"]),
    ("stmt", &["stmt", "block"]),
    ("meta", &["meta"]),
];

/// Removes the invisible brackets round the whole of `tokens`, and counts the pairs.
fn peeled(tokens: TokenStream) -> (TokenStream, usize) {
    match &tokens.clone().into_iter().collect::<Vec<TokenTree>>()[..] {
        [TokenTree::Group(only)] if only.delimiter() == Delimiter::None => {
            let (inside, pairs) = peeled(only.stream());
            (inside, pairs + 1)
        }
        _ => (tokens, 0),
    }
}

fn fragment(specifier: &str, input: ParseStream<'_>) -> Result<TokenStream> {
    fn parsed<T: Parse + ToTokens>(input: ParseStream<'_>) -> Result<TokenStream> {
        input.parse::<T>().map(ToTokens::into_token_stream)
    }
    let pairs = input.cursor().token_tree().map_or(0, |(first, _)| peeled(first.into()).1);
    let forwarded = pairs.checked_sub(1).and_then(|place| OPAQUE.get(place));
    if !matches!(specifier, "tt" | "vis") && forwarded.is_some_and(|(_, takers)| !takers.contains(&specifier)) {
        return Err(input.error("another kind of fragment"));
    }
    let (kind, tokens) = match specifier {
        "tt" => return next_token(input).map(TokenStream::from_iter),
        "ident" => match input.parse()? {
            TokenTree::Ident(name) if name != "_" => return Ok(name.into_token_stream()),
            _ => return Err(input.error("not a name")),
        },
        "lifetime" => return parsed::<syn::Lifetime>(input),
        "vis" => return parsed::<syn::Visibility>(input),
        "item" => ("stmt", parsed::<syn::Item>(input)?),
        "block" => ("block", parsed::<syn::Block>(input)?),
        "meta" => ("meta", parsed::<syn::Meta>(input)?),
        "path" => ("path", parsed::<syn::Path>(input)?),
        "pat" => ("pat", enclosed(&syn::Pat::parse_multi_with_leading_vert(input)?)),
        "pat_param" => ("pat", enclosed(&syn::Pat::parse_single(input)?)),
        "stmt" => {
            let mut tokens = TokenStream::new();
            while !(input.is_empty() || input.peek(syn::Token![;]) || input.peek(syn::Token![,])) {
                tokens.extend(next_token(input)?);
            }
            if tokens.is_empty() {
                return Err(input.error("no statement"));
            }
            ("stmt", tokens)
        }
        "literal" => {
            let sign = input.parse::<Option<syn::Token![-]>>()?;
            ("expr", [sign.into_token_stream(), parsed::<syn::Lit>(input)?].into_iter().collect())
        }
        "ty" => ("ty", parsed::<syn::Type>(input)?),
        _ if input.peek(syn::Token![let]) => return Err(input.error("not an expression")),
        _ => ("expr", parsed::<syn::Expr>(input)?),
    };
    let pairs = 1 + OPAQUE.iter().take_while(|(other, _)| *other != kind).count();
    Ok((0..pairs).fold(peeled(tokens).0, |inside, _| Group::new(Delimiter::None, inside).into_token_stream()))
}

/// A fragment as it is written outside a macro's arguments, where only an expression or a type needs its brackets.
fn in_place(fragment: TokenStream) -> TokenStream {
    match peeled(fragment) {
        (inside, 1 | 2) => Group::new(Delimiter::None, inside).into_token_stream(),
        (inside, _) => inside,
    }
}

/// Keeps a pattern with alternatives together wherever it is put.
fn enclosed(pattern: &syn::Pat) -> TokenStream {
    if let syn::Pat::Or(_) = pattern { quote::quote!((#pattern)) } else { pattern.to_token_stream() }
}

fn match_nodes(nodes: &[Node], input: ParseStream<'_>, out: &mut Matches) -> Result<()> {
    for node in nodes {
        match node {
            Node::Token(token) => expect(token, input)?,
            Node::Variable(name, specifier) => drop(out.insert(name.clone(), Match::One(fragment(specifier, input)?))),
            Node::Group(delimiter, body) => match input.parse()? {
                TokenTree::Group(group) if group.delimiter() == *delimiter => {
                    (|inside: ParseStream<'_>| match_nodes(body, inside, out)).parse2(group.stream())?;
                }
                _ => return Err(input.error("another group")),
            },
            Node::Repetition { body, separator, operator } => {
                let mut rounds: Vec<Matches> = Vec::new();
                while !input.is_empty() && (*operator != '?' || rounds.is_empty()) {
                    let (ahead, mut round) = (input.fork(), Matches::new());
                    let is_separated = rounds.is_empty() || separator.is_empty() || expect(separator, &ahead).is_ok();
                    if !is_separated
                        || match_nodes(body, &ahead, &mut round).is_err()
                        || ahead.cursor() == input.cursor()
                    {
                        break;
                    }
                    input.advance_to(&ahead);
                    rounds.push(round);
                }
                if *operator == '+' && rounds.is_empty() {
                    return Err(input.error("no repetition"));
                }
                let mut names = Vec::new();
                variables(body, &mut names);
                for name in names {
                    out.insert(name.clone(), Match::Many(rounds.iter_mut().filter_map(|it| it.remove(name)).collect()));
                }
            }
        }
    }
    Ok(())
}

/// Whether the nodes end with a macro's name and its `!`.
fn ends_with_macro(nodes: &[Node]) -> bool {
    let [.., name, Node::Token(mark)] = nodes else { return false };
    let is_name = |token: &TokenTree| syn::parse2::<Ident>(token.clone().into()).is_ok();
    is_mark(&mark[0], '!')
        && mark.len() == 1
        && (matches!(name, Node::Variable(..)) || matches!(name, Node::Token(it) if is_name(&it[0])))
}

/// Writes out one transcriber.
struct Transcriber<'a> {
    /// The span of the call, which the transcriber's own tokens take.
    at: Span,
    mark: &'a dyn Fn(TokenTree) -> TokenTree,
}

impl Transcriber<'_> {
    fn own(&self, token: &[TokenTree], out: &mut TokenStream) {
        out.extend(token.iter().map(|tree| {
            let mut tree = (self.mark)(tree.clone());
            tree.set_span(self.at);
            tree
        }));
    }

    /// `is_argument` says that the nodes are inside the call of another macro.
    fn write(
        &self,
        nodes: &[Node],
        matches: &HashMap<&String, &Match>,
        is_argument: bool,
        out: &mut TokenStream,
    ) -> Option<()> {
        for (k, node) in nodes.iter().enumerate() {
            match node {
                Node::Token(token) => self.own(token, out),
                Node::Variable(name, _) => match matches.get(name)? {
                    Match::One(tokens) if is_argument => out.extend(tokens.clone()),
                    Match::One(tokens) => out.extend(in_place(tokens.clone())),
                    Match::Many(_) => return None,
                },
                Node::Group(delimiter, body) => {
                    let mut inside = TokenStream::new();
                    self.write(body, matches, is_argument || ends_with_macro(&nodes[..k]), &mut inside)?;
                    self.own(&[Group::new(*delimiter, inside).into()], out);
                }
                Node::Repetition { body, separator, .. } => {
                    let mut names = Vec::new();
                    variables(body, &mut names);
                    let repeated: Vec<(&String, &[Match])> = (names.into_iter())
                        .filter_map(|name| {
                            if let Match::Many(all) = matches.get(name)? { Some((name, &all[..])) } else { None }
                        })
                        .collect();
                    for round in 0..repeated.first()?.1.len() {
                        let mut inner = matches.clone();
                        for &(name, all) in &repeated {
                            inner.insert(name, all.get(round)?);
                        }
                        self.own(if round > 0 { separator } else { &[] }, out);
                        self.write(body, &inner, is_argument, out)?;
                    }
                }
            }
        }
        Some(())
    }
}

impl Rules {
    /// Expands a call, or returns `None` if no rule takes it. `mark` sees each token that the macro itself supplies.
    pub fn expand(&self, input: &TokenStream, at: Span, mark: &dyn Fn(TokenTree) -> TokenTree) -> Option<TokenStream> {
        let (matches, transcriber) = self.0.iter().find_map(|(matcher, transcriber)| {
            let mut matches = Matches::new();
            let outcome = (|input: ParseStream<'_>| match_nodes(matcher, input, &mut matches)).parse2(input.clone());
            outcome.ok().map(|()| (matches, transcriber))
        })?;
        let mut out = TokenStream::new();
        Transcriber { at, mark }.write(transcriber, &matches.iter().collect(), false, &mut out).map(|()| out)
    }
}
