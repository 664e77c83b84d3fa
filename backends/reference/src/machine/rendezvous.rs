//! Carries out a barrier or a group operation, once all its participants have arrived.

use falx_spirv_decode::{Route, Scan, Scope};

use super::{Halt, Item, Machine};
use crate::bytecode::{Origin, Rendezvous, RendezvousOp, Word};
use crate::eval;
use crate::options::BALLOT_LANES;

impl Machine<'_> {
    /// `members` has an entry for each work-item of the scope, which is `None` if it takes no part.
    pub(super) fn rendezvous(&mut self, rendezvous: Rendezvous, members: &mut [Option<&mut Item>]) -> Result<(), Halt> {
        match rendezvous.operation {
            RendezvousOp::Barrier(ordering) => {
                let mut observers: Vec<_> = members.iter_mut().flatten().map(|item| &mut item.observer).collect();
                self.order.barrier(&mut observers, rendezvous.scope, ordering);
            }
            RendezvousOp::Combine { op, scan, bits, to, value } => {
                let mut so_far: Option<Word> = None;
                for item in members.iter_mut().flatten() {
                    let own = item.registers[value as usize];
                    let with_own = so_far.map_or(own, |before| Word {
                        bits: eval::combine(op, bits, before.bits, own.bits),
                        origin: before.origin.max(own.origin),
                    });
                    let before = so_far.replace(with_own).unwrap_or(Word::new(eval::identity(op, bits)));
                    item.registers[to as usize] = if scan == Scan::Exclusive { before } else { with_own };
                }
                if let (Scan::Reduce, Some(total)) = (scan, so_far) {
                    members.iter_mut().flatten().for_each(|item| item.registers[to as usize] = total);
                }
            }
            RendezvousOp::Tile(step) => {
                self.tile(step, &mut members.iter_mut().filter_map(Option::as_deref_mut).collect::<Vec<&mut Item>>())?;
            }
            RendezvousOp::Ballot { to, value } => {
                let mut words = [Word::new(0); BALLOT_LANES / 32];
                for (lane, item) in members.iter().enumerate() {
                    let Some(item) = item else { continue };
                    let Some(word) = words.get_mut(lane / 32) else {
                        let what = format!("is lane {lane} of its sub-group, and a ballot has {BALLOT_LANES} lanes");
                        return Err(self.undefined_behaviour(item, item.position, &what));
                    };
                    let vote = item.registers[value as usize];
                    *word = Word { bits: word.bits | vote.bits << (lane % 32), origin: word.origin.max(vote.origin) };
                }
                for item in members.iter_mut().flatten() {
                    item.registers[to as usize..][..words.len()].copy_from_slice(&words);
                }
            }
            RendezvousOp::Fetch { route, to, value, index, dimensions } => {
                let offered: Vec<_> =
                    members.iter().map(|item| Some(item.as_ref()?.registers[value as usize])).collect();
                let mut agreed = None;
                for (lane, item) in (0u64..).zip(members) {
                    let Some(item) = item else { continue };
                    let id = &item.registers[index as usize..][..dimensions as usize];
                    let source = match route {
                        Route::Broadcast if rendezvous.scope == Scope::WorkGroup => self.local_index(id),
                        Route::Broadcast | Route::Index => Some(id[0].bits),
                        Route::Xor => Some(lane ^ id[0].bits),
                        Route::Up => lane.checked_sub(id[0].bits),
                        Route::Down => lane.checked_add(id[0].bits),
                    };
                    if route == Route::Broadcast && *agreed.get_or_insert(source) != source {
                        let what = "names another work-item for a broadcast than the rest of its group does";
                        return Err(self.undefined_behaviour(item, item.position, what));
                    }
                    let fetched = source.and_then(|source| *offered.get(usize::try_from(source).ok()?)?);
                    let mut word = fetched.unwrap_or(Word { bits: 0, origin: Origin::step(item.position) });
                    word.origin = id.iter().fold(word.origin, |origin, part| origin.max(part.origin));
                    item.registers[to as usize] = word;
                }
            }
        }
        Ok(())
    }

    /// The index in its work-group of the work-item with this local id.
    fn local_index(&self, id: &[Word]) -> Option<u64> {
        if let [only] = id {
            return Some(only.bits);
        }
        let axes = id.iter().zip(self.geometry.group_size).rev();
        axes.map(|(part, size)| (part.bits, size as u64))
            .try_fold(0, |index, (part, size)| (part < size).then(|| index * size + part))
    }
}
