//! The combined accesses of a list of commands to one buffer, as if they were one command.

use crate::byte_map::ByteMap;
use crate::{Mode, Region};

/// The mode in which each byte of a buffer has been used so far.
#[derive(Debug)]
pub struct Footprint(ByteMap<Option<Mode>>);

impl Footprint {
    pub fn new(bytes: usize) -> Self {
        Self(ByteMap::new(bytes, None))
    }

    /// Adds a later use. Among one command's uses, add those that need data first.
    pub fn add(&mut self, region: &Region, mode: Mode) {
        let merged = |earlier: Option<Mode>| match earlier {
            None => Some(mode),
            Some(Mode::Read) if mode.writes() => Some(Mode::Write),
            earlier => earlier,
        };
        if !self.0.all(region, |&earlier| merged(earlier) == earlier) {
            self.0.update(region, |it| *it = merged(*it));
        }
    }

    /// The uses, as disjoint regions. A byte needs its old value only if it was read or kept before any overwrite.
    pub fn uses(&self) -> Vec<(Region, Mode)> {
        let mut uses = Vec::new();
        self.0.visit(&self.0.whole(), |region, mode| uses.extend(mode.map(|mode| (region, mode))));
        uses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_use_of_a_byte_decides_whether_its_old_value_is_needed() {
        let mut footprint = Footprint::new(100);
        let uses = [(0..10, Mode::Read), (5..20, Mode::Overwrite), (20..30, Mode::Overwrite), (10..40, Mode::Write)];
        uses.into_iter().for_each(|(bytes, mode)| footprint.add(&Region::span(bytes), mode));
        let expected = [(0..5, Mode::Read), (5..10, Mode::Write), (10..30, Mode::Overwrite), (30..40, Mode::Write)];
        assert_eq!(footprint.uses(), expected.map(|(bytes, mode)| (Region::span(bytes), mode)));
    }
}
