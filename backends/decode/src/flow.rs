//! The checks that need a whole control-flow or call graph: dominance, phis and recursion.

use std::collections::HashMap;

use crate::error::{Result, require, unsupported};
use crate::{Block, BlockId, Function, Operation, ValueId};

/// A place in a function. Phis are step 0 of their block, and the instructions count from 1.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub block: BlockId,
    pub step: usize,
}

/// Checks the blocks of one function, and returns the reachable ones in reverse postorder.
pub(crate) fn check(
    blocks: &[Block],
    definitions: &HashMap<ValueId, Point>,
    uses: &[(ValueId, Point)],
) -> Result<Vec<BlockId>> {
    if blocks.is_empty() {
        return Ok(Vec::new());
    }
    let successors: Vec<Vec<BlockId>> = blocks.iter().map(|block| block.terminator.successors()).collect();
    let order = reverse_postorder(&successors);
    let mut rank = vec![None; blocks.len()];
    order.iter().enumerate().for_each(|(position, block)| rank[block.0] = Some(position));

    // From here on, blocks are numbered by their position in `order`.
    let mut predecessors = vec![Vec::new(); order.len()];
    for (from, block) in order.iter().enumerate() {
        successors[block.0].iter().filter_map(|to| rank[to.0]).for_each(|to| predecessors[to].push(from));
    }
    require(predecessors[0].is_empty() && blocks[0].phis.is_empty(), "a function's first block is entered again")?;
    for (block, predecessors) in order.iter().zip(&mut predecessors) {
        predecessors.dedup();
        for phi in &blocks[block.0].phis {
            let mut sources: Vec<usize> = phi.sources.iter().filter_map(|(source, _)| rank[source.0]).collect();
            sources.sort_unstable();
            sources.dedup();
            require(sources == *predecessors, "a phi does not list the predecessors of its block")?;
        }
    }

    let subtrees = dominator_subtrees(&predecessors);
    for (value, used) in uses {
        let (Some(defined), Some(user)) = (definitions.get(value), rank[used.block.0]) else { continue };
        let dominates = match rank[defined.block.0] {
            Some(definer) if definer == user => defined.step < used.step,
            Some(definer) => subtrees[definer].contains(&subtrees[user].start),
            None => false,
        };
        require(dominates, "a value is used where its definition may not have run")?;
    }
    Ok(order)
}

fn reverse_postorder(successors: &[Vec<BlockId>]) -> Vec<BlockId> {
    let mut seen = vec![false; successors.len()];
    seen[0] = true;
    let (mut order, mut path) = (Vec::new(), vec![(BlockId(0), successors[0].iter())]);
    while let Some((block, rest)) = path.last_mut() {
        match rest.rfind(|next| !seen[next.0]) {
            Some(&next) => {
                seen[next.0] = true;
                path.push((next, successors[next.0].iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// For each block, the range of preorder numbers of its subtree in the dominator tree, starting with its own.
fn dominator_subtrees(predecessors: &[Vec<usize>]) -> Vec<std::ops::Range<usize>> {
    const UNKNOWN: usize = usize::MAX;
    let count = predecessors.len();
    let mut parent = vec![UNKNOWN; count];
    parent[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in 1..count {
            let known = predecessors[block].iter().copied().filter(|&from| parent[from] != UNKNOWN);
            let common = known.rev().reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (a.min(b), parent[a.max(b)]);
                }
                a
            });
            let common = common.unwrap_or(0);
            changed |= std::mem::replace(&mut parent[block], common) != common;
        }
    }

    let mut size = vec![1; count];
    (1..count).rev().for_each(|block| size[parent[block]] += size[block]);
    let (mut start, mut next_child) = (vec![0; count], vec![1; count]);
    for block in 1..count {
        start[block] = next_child[parent[block]];
        next_child[parent[block]] += size[block];
        next_child[block] = start[block] + 1;
    }
    start.into_iter().zip(size).map(|(start, size)| start..start + size).collect()
}

/// Checks that every callee has a body, and that none is recursive.
pub(crate) fn check_calls(functions: &[Function]) -> Result<()> {
    let mut callees = vec![Vec::new(); functions.len()];
    let mut callers = vec![0usize; functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        for instruction in function.blocks.iter().flat_map(|block| &block.instructions) {
            if let Operation::Call(callee, _) = instruction.operation {
                if functions[callee.0].blocks.is_empty() {
                    let name = functions[callee.0].name.as_deref().unwrap_or("?");
                    return unsupported(format!("a call of `{name}`, which has no body in the module"));
                }
                callees[caller].push(callee.0);
                callers[callee.0] += 1;
            }
        }
    }
    let mut uncalled: Vec<usize> = (0..functions.len()).filter(|&function| callers[function] == 0).collect();
    while let Some(function) = uncalled.pop() {
        for &callee in &callees[function] {
            callers[callee] -= 1;
            if callers[callee] == 0 {
                uncalled.push(callee);
            }
        }
    }
    require(callers.iter().all(|&count| count == 0), "a function is recursive")
}
