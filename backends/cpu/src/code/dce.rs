//! Removes the instructions that no store, atomic or branch depends on.

use super::{Code, Kind, Node, walk};

impl Code {
    pub(super) fn remove_dead_code(&mut self) {
        let (mut needed, mut sets) = (Vec::new(), vec![Vec::new(); self.variables.len()]);
        walk(&self.body, &mut |node| match *node {
            Node::If(condition, _) => needed.push(condition),
            Node::Inst(value) => match self[value].kind {
                Kind::Store(_) | Kind::Stream(_) | Kind::Atomic(..) | Kind::Prefetch(_) => needed.push(value),
                Kind::Scatter(..) | Kind::StoreEach(..) | Kind::StoreRecords(..) => needed.push(value),
                Kind::Set(variable) => sets[variable.0].push(value),
                _ => {}
            },
            _ => {}
        });
        let mut is_live = vec![false; self.insts.len()];
        while let Some(value) = needed.pop() {
            if !std::mem::replace(&mut is_live[value.0], true) {
                needed.extend(&self[value].args);
                if let Kind::Get(variable) = self[value].kind {
                    needed.append(&mut sets[variable.0]);
                }
            }
        }
        keep(&mut self.body, &is_live);
    }
}

fn keep(nodes: &mut Vec<Node>, is_live: &[bool]) {
    nodes.retain(|node| !matches!(node, Node::Inst(value) if !is_live[value.0]));
    nodes.iter_mut().flat_map(Node::regions_mut).for_each(|inner| keep(inner, is_live));
}
