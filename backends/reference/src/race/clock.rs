//! A persistent sparse vector clock: its copies share structure.
//!
//! If a million work-items take one lock in turn, each is ordered after all the earlier ones. With sharing, each clock
//! costs logarithmic space instead of linear.

use std::rc::Rc;

/// An index into a clock: a work-item, or the sub-group or work-group that starts with that work-item.
#[derive(Clone, Copy)]
pub(super) enum Agent {
    Item(u32),
    SubGroup(u32),
    Group(u32),
}

impl Agent {
    fn key(self) -> u64 {
        match self {
            Self::Item(item) => u64::from(item) * 3,
            Self::SubGroup(first) => u64::from(first) * 3 + 1,
            Self::Group(first) => u64::from(first) * 3 + 2,
        }
    }
}

const FAN_OUT: usize = 4;

#[derive(Clone, Default)]
struct Node {
    tick: u32,
    children: [VectorClock; FAN_OUT],
}

/// Maps each agent to a tick: its accesses before that tick are ordered before the owner. A trie over the key's digits.
#[derive(Clone, Default)]
pub(super) struct VectorClock(Option<Rc<Node>>);

/// The child that holds `key`, and the key within that child. Key 0 is the node itself.
fn descend(key: u64) -> Option<(usize, u64)> {
    key.checked_sub(1).map(|rest| (rest as usize % FAN_OUT, rest / FAN_OUT as u64))
}

impl VectorClock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn tick(&self, agent: Agent) -> u32 {
        let (mut known, mut key) = (self, agent.key());
        while let Some(node) = &known.0 {
            let Some((child, rest)) = descend(key) else { return node.tick };
            (known, key) = (&node.children[child], rest);
        }
        0
    }

    pub fn with(mut self, agent: Agent, tick: u32) -> Self {
        if self.tick(agent) >= tick {
            return self;
        }
        let (mut node, mut key) = (Rc::make_mut(self.0.get_or_insert_default()), agent.key());
        while let Some((child, rest)) = descend(key) {
            (node, key) = (Rc::make_mut(node.children[child].0.get_or_insert_default()), rest);
        }
        node.tick = tick;
        self
    }

    pub fn add(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = self.union(other);
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// Reuses an operand's node wherever it already equals the union, so that later unions can stop early there.
    fn union(&self, other: &Self) -> Self {
        let (Some(ours), Some(theirs), false) = (&self.0, &other.0, self.is(other)) else {
            return if self.is_empty() { other } else { self }.clone();
        };
        let tick = ours.tick.max(theirs.tick);
        let children = std::array::from_fn(|child| ours.children[child].union(&theirs.children[child]));
        let is_whole =
            |node: &&Rc<Node>| node.tick == tick && node.children.iter().zip(&children).all(|(a, b)| a.is(b));
        let existing = [theirs, ours].into_iter().find(is_whole).cloned();
        Self(Some(existing.unwrap_or_else(|| Rc::new(Node { tick, children }))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_agree_with_plain_vector_clocks() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut versions = vec![(VectorClock::default(), [0; 100])];
        for _ in 0..500 {
            let (mut known, mut plain) = versions[rng.usize(..versions.len())].clone();
            let (other, other_plain) = &versions[rng.usize(..versions.len())];
            let (item, tick) = (rng.usize(..100), rng.u32(..50));
            known = known.with(Agent::Item(item as u32), tick);
            known.add(other);
            plain[item] = plain[item].max(tick);
            versions.push((known, std::array::from_fn(|n| plain[n].max(other_plain[n]))));
        }
        for (known, plain) in versions {
            assert_eq!(std::array::from_fn(|n| known.tick(Agent::Item(n as u32))), plain);
            assert_eq!(known.tick(Agent::Group(0)), 0);
        }
    }
}
