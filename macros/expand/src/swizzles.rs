//! The names of swizzles, such as `zyx`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

use super::names::traced_name_of;

const LANES: [char; 4] = ['x', 'y', 'z', 'w'];

pub(super) fn is_swizzle(name: &str) -> bool {
    (2..=4).contains(&name.len()) && name.chars().all(|lane| LANES.contains(&lane))
}

/// Calls the macro `each` for `y`, `z` and `w`, with the swizzles that need that lane and no later one. For each swizzle
/// it passes the name of the traced version, the length as a word, and the lanes as two bits each, from the lowest.
pub(super) fn for_each(each: &TokenStream) -> TokenStream {
    let mut groups = [const { Vec::new() }; 3];
    for (len, word) in [(2, "Two"), (3, "Three"), (4, "Four")] {
        for sources in 0..1usize << (2 * len) {
            let lanes = || (0..len).map(|position| sources >> (2 * position) & 3);
            let name: String = lanes().map(|lane| LANES[lane]).collect();
            let (name, word) = (traced_name_of(&Ident::new(&name, Span::call_site())), format_ident!("{word}"));
            groups[lanes().fold(1, usize::max) - 1].push(quote!(#name #word #sources));
        }
    }
    let [y, z, w] = groups;
    quote!(#each!(y #(#y)*); #each!(z #(#z)*); #each!(w #(#w)*);)
}
