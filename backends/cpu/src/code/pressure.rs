//! How many vector registers code needs at once, by which its width is chosen.

use super::{Code, Kind, Node};

impl Code {
    /// The most registers of so many bytes that the usual paths keep alive. What a loop only reads can come from the
    /// stack at little cost, so it counts as far as its last use in the text and no further.
    pub fn pressure(&self, register_bytes: usize) -> usize {
        self.pressure_in(&self.body, register_bytes, &mut vec![false; self.insts.len()], &mut 0)
    }

    /// Goes backwards. `count` is the registers of the values that are alive.
    fn pressure_in(&self, nodes: &[Node], register_bytes: usize, is_alive: &mut [bool], count: &mut usize) -> usize {
        let registers = |value: super::Value| match self[value].kind {
            _ if !self[value].is_vector => 0,
            Kind::Ramp(_) if self.bits(self[value].args[0]).is_some() => 0,
            Kind::Ramp(_) => 1,
            _ => (self.lanes * usize::from(self[value].ty.bytes())).div_ceil(register_bytes),
        };
        let usual = nodes.iter().position(|node| matches!(node, Node::Rare)).unwrap_or(nodes.len());
        let mut most = *count;
        for node in nodes[..usual].iter().rev() {
            for inner in node.regions() {
                most = most.max(self.pressure_in(inner, register_bytes, is_alive, count));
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
