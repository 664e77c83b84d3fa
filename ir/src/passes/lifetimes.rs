//! The live range of each private variable.

use crate::{Kernel, Kind, Memory, Region, Value};

/// The uses of one private variable. A position counts instructions and the ends of constructs, in order, from 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lifetime {
    /// The position of its `Declare`, or 0.
    pub start: u32,
    /// The last position at which its contents matter.
    pub end: u32,
    /// Whether any instruction accesses or declares it.
    pub used: bool,
    /// Whether its address escapes into a value, or it is accessed at an offset that is not constant.
    pub needs_memory: bool,
    /// The last loop that it must outlive, since it was declared outside that loop and is used inside.
    outlives: Option<usize>,
}

/// The lifetime of each memory, indexed by base. Only those of private variables are meaningful.
pub(super) fn lifetimes(kernel: &Kernel) -> Vec<Lifetime> {
    let lifetimes = vec![Lifetime::default(); kernel.memories.len()];
    let mut scan = Scan { kernel, lifetimes, position: 0, loops: Vec::new(), open_loops: Vec::new() };
    scan.region(&kernel.body);
    for (lifetime, memory) in scan.lifetimes.iter_mut().zip(&kernel.memories) {
        lifetime.end = lifetime.end.max(lifetime.outlives.map_or(0, |index| scan.loops[index].1));
        lifetime.needs_memory |= !matches!(memory, Memory::Private(_));
    }
    scan.lifetimes
}

struct Scan<'k> {
    kernel: &'k Kernel,
    lifetimes: Vec<Lifetime>,
    position: u32,
    /// Where each loop starts and ends.
    loops: Vec<(u32, u32)>,
    open_loops: Vec<usize>,
}

impl Scan<'_> {
    fn escape(&mut self, values: &[Value]) {
        for base in values.iter().filter_map(|&value| self.kernel.values.as_base(value)) {
            self.lifetimes[base.index()].needs_memory = true;
        }
    }

    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            self.position += 1;
            let addresses = inst.kind.is_access() || inst.kind == Kind::Declare;
            self.escape(&inst.args[usize::from(addresses)..]);
            if let Some(base) = addresses.then(|| self.kernel.values.as_base(inst.args[0])).flatten() {
                let lifetime = &mut self.lifetimes[base.index()];
                lifetime.used = true;
                lifetime.end = self.position;
                if inst.kind == Kind::Declare {
                    lifetime.start = self.position;
                } else {
                    lifetime.needs_memory |= self.kernel.values.bits(inst.args[1]).is_none();
                    let inside = self.open_loops.iter().find(|&&index| self.loops[index].0 > lifetime.start);
                    lifetime.outlives = inside.copied().or(lifetime.outlives);
                }
            }
            if inst.regions.is_empty() {
                continue;
            }
            let is_loop = inst.kind.is_loop();
            if is_loop {
                self.open_loops.push(self.loops.len());
                self.loops.push((self.position, 0));
            }
            inst.regions.iter().for_each(|inner| self.region(inner));
            self.position += 1;
            if let Some(index) = self.open_loops.pop_if(|_| is_loop) {
                self.loops[index].1 = self.position;
            }
        }
        self.escape(&region.end.args);
    }
}
