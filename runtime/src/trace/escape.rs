//! Escapes users' names and labels for each output format.

use std::fmt::{self, Display, Write};

/// The most characters of one line of a DOT label. Graphviz refuses a string of 16 KiB.
const DOT_CHARACTERS: usize = 200;

/// Formats text as a JSON string, with its quotes.
pub(super) fn json(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for character in text.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}"),
                ..' ' => write!(f, "\\u{:04x}", u32::from(character)),
                _ => f.write_char(character),
            }?;
        }
        f.write_char('"')
    })
}

/// Formats text as one line on a terminal, with control characters spelt out.
pub(super) fn plain(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// Formats lines as a DOT label, with its quotes. Graphviz interprets both backslashes and HTML entities in a label.
pub(super) fn dot(lines: &[&str]) -> impl Display {
    fmt::from_fn(move |f| {
        for (index, line) in lines.iter().enumerate() {
            f.write_str(if index == 0 { "\"" } else { "\\n" })?;
            for (count, character) in plain(line).chars().enumerate().take(DOT_CHARACTERS + 1) {
                match character {
                    _ if count == DOT_CHARACTERS => f.write_char('…'),
                    '"' | '\\' => write!(f, "\\{character}"),
                    '&' => f.write_str("&amp;"),
                    _ => f.write_char(character),
                }?;
            }
        }
        f.write_char('"')
    })
}
