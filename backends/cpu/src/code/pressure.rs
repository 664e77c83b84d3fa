//! How many vector registers code needs at once, by which its width is chosen.

use super::{Code, Isa, Kind, Node};
use crate::frame::lane_bytes;
use falx_ir::Type;

/// The loops over a work-group's rows and columns, which enclose all of a kernel's own.
const WORK_ITEM_LOOPS: usize = 2;

/// The bodies of the loops that lie within exactly `depth` others.
fn loops_within(nodes: &[Node], depth: usize) -> Vec<&[Node]> {
    let bodies = nodes.iter().flat_map(|node| match node {
        Node::Loop(_, body) if depth == 0 => vec![&body[..]],
        Node::Loop(_, body) => loops_within(body, depth - 1),
        _ => node.regions().iter().flat_map(|inner| loops_within(inner, depth)).collect(),
    });
    bodies.collect()
}

impl Code {
    /// The most vector registers that are live at once on the usual paths.
    ///
    /// A loop-invariant value is cheap to reload from the stack, so it counts only up to its last use in program order.
    /// If the kernel's loops are nested, only the inner ones count: a value that just outlives them is spilt once.
    pub fn pressure(&self) -> usize {
        let of = |nodes: &[Node]| self.pressure_in(nodes, &mut vec![false; self.insts.len()], &mut 0);
        let nested = loops_within(&self.body, WORK_ITEM_LOOPS + 1);
        nested.into_iter().map(of).max().unwrap_or_else(|| of(&self.body))
    }

    /// Walks backwards. `count` is the number of registers that the live values take.
    fn pressure_in(&self, nodes: &[Node], is_alive: &mut [bool], count: &mut usize) -> usize {
        let registers = |value: super::Value| match self[value].kind {
            _ if !self[value].is_vector => 0,
            _ if self[value].ty == Type::Bool && self.features.isa == Isa::Avx512 => 0,
            _ if self.constant_lanes(value).is_some() => 0,
            Kind::Ramp(_) => 1,
            _ => (self.lanes * usize::from(lane_bytes(self[value].ty))).div_ceil(self.features.isa.register_bytes()),
        };
        let usual = nodes.iter().position(|node| matches!(node, Node::Rare)).unwrap_or(nodes.len());
        let mut most = *count;
        for node in nodes[..usual].iter().rev() {
            for inner in node.regions() {
                most = most.max(self.pressure_in(inner, is_alive, count));
            }
            if let &Node::Inst(value) = node {
                *count -= if std::mem::take(&mut is_alive[value.0]) { registers(value) } else { 0 };
                for &arg in &self[value].args {
                    *count += if std::mem::replace(&mut is_alive[arg.0], true) { 0 } else { registers(arg) };
                }
                most = most.max(*count);
            }
        }
        most
    }
}
