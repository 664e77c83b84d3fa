//! Writes the task graph in DOT, as it grows.

use std::fmt;

use super::escape::dot;
use super::output::Output;

#[derive(Clone, Copy)]
pub(super) enum Node {
    Command(u64),
    Transfer(u64),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(id) => write!(f, "c{id}"),
            Self::Transfer(number) => write!(f, "t{number}"),
        }
    }
}

pub(super) struct DotFile(Output);

impl DotFile {
    pub fn new(output: Output) -> Self {
        output.write(format_args!(
            "digraph falx {{\n  \
               node [shape=box, style=\"rounded,filled\", fillcolor=\"#dbe9f6\", fontname=Helvetica, fontsize=11];\n  \
               edge [fontname=Helvetica, fontsize=9];\n"
        ));
        Self(output)
    }

    pub fn close(&self) {
        self.0.close("}\n");
    }

    pub fn node(&self, node: Node, lines: &[&str], is_on_host: bool) {
        let style = match node {
            Node::Transfer(_) => ", style=\"dashed,filled\", fillcolor=\"#f0f0f0\"",
            Node::Command(_) if is_on_host => ", fillcolor=\"#fdebc8\"",
            Node::Command(_) => "",
        };
        self.0.write(format_args!("  {node} [label={}{style}];\n", dot(lines)));
    }

    pub fn edge(&self, from: Node, to: Node, lines: &[&str]) {
        let style = if matches!((from, to), (Node::Command(_), Node::Command(_))) { "" } else { ", style=dashed" };
        self.0.write(format_args!("  {from} -> {to} [label={}{style}];\n", dot(lines)));
    }
}
