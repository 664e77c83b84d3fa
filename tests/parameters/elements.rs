//! Buffers of `bool`, and of structs with padding.

use falx::ErrorKind;
use falx::prelude::*;
use falx_test_harness::on_every_device;

use crate::assert_error;

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
struct Tagged<T> {
    is_set: bool,
    value: T,
}

/// It has padding between its fields, within them and after them.
#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Particle {
    kind: u8,
    mass: Tagged<f32>,
    walls: [bool; 2],
}

fn particle(k: usize) -> Particle {
    let mass = Tagged { is_set: k.is_multiple_of(2), value: k as f32 };
    Particle { kind: k as u8, mass, walls: [k > 2, k.is_multiple_of(3)] }
}

#[device]
#[derive(Clone, Copy)]
struct Heaviest;

#[device]
impl Combine<Tagged<f32>> for Heaviest {
    const IDENTITY: Tagged<f32> = Tagged { is_set: false, value: 0.0 };

    fn combine(a: Tagged<f32>, b: Tagged<f32>) -> Tagged<f32> {
        if a.is_set && (!b.is_set || a.value > b.value) { a } else { b }
    }
}

#[kernel]
fn mirror(it: NdItem, all: &mut [Particle], walled: &mut [bool], heaviest: &mut Reducer<Tagged<f32>, Heaviest>) {
    let (tile, i) = (it.local::<[Particle; 8]>(), it.index());
    tile[it.local_index()] = all[i];
    it.barrier();
    all[i] = tile[7 - it.local_index()];
    walled[i] ^= all[i].walls[0] && all[i].walls[1];
    heaviest.combine(all[i].mass);
}

#[test]
fn kernels_fills_and_copies_keep_the_hosts_layout() {
    on_every_device(|queue| {
        let (all, walled) = ((0..16).map(particle).collect::<Buffer<_>>(), Buffer::new(16));
        let heaviest = Buffer::new(1);
        queue.fill(all.slice(..2)?, particle(9))?;
        queue.copy(all.slice(15..)?, all.slice(2..3)?)?;
        queue.fill(walled.slice(8..)?, true)?;
        queue.parallel_for(NdRange::new(16, 8), mirror(&all, &walled, &heaviest))?;
        let order = [7, 6, 5, 4, 3, 15, 9, 9, 15, 14, 13, 12, 11, 10, 9, 8];
        assert_eq!(all.into_vec()?, order.map(particle));
        assert_eq!(walled.into_vec()?, Vec::from_iter((0..16).map(|i| (order[i] % 3 == 0) != (i >= 8))));
        assert_eq!(heaviest.into_vec()?, [particle(14).mass]);
        Ok(())
    });
}

#[kernel]
fn leave_unwritten<T: Element>(_data: &mut [T]) {}

/// The byte of each `bool`, which an optimiser would assume to be valid.
fn bytes<'a>(bools: impl IntoIterator<Item = &'a bool>) -> Vec<u8> {
    // SAFETY: a `bool` is one initialised byte.
    bools.into_iter().map(|it| unsafe { std::ptr::from_ref(it).cast::<u8>().read_volatile() }).collect()
}

#[test]
fn a_bool_that_nothing_wrote_is_valid_wherever_the_host_sees_it() -> falx::Result<()> {
    // The reference device's fresh memory holds 0xa5.
    let unwritten = |buffer: &Buffer<bool>| {
        Queue::on(&Device::reference())?.single_task(leave_unwritten(buffer.write_only().no_init())).map(drop)
    };
    let buffers = [(); 4].map(|()| Buffer::new(2));
    buffers.iter().try_for_each(unwritten)?;
    let ([guarded, awaited, lent, taken], queue) = (buffers, Queue::on(&Device::reference())?);
    assert_eq!(bytes(&*guarded.host_read()?), [1; 2]);
    assert_eq!(bytes(&*pollster::block_on(awaited.host_write_async())?), [1; 2]);
    queue.host_task(lent.read_only(), |bools| assert_eq!(bytes(bools), [1; 2]))?.wait()?;
    assert_eq!(bytes(&taken.into_vec()?), [1; 2]);

    let [mut own, mut last] = [[false; 2]; 2];
    falx::scope(|s| {
        let redirected = s.buffer_from(&[false; 2]);
        s.set_final_data(redirected, &mut last)?;
        [s.buffer(&mut own), redirected].into_iter().try_for_each(unwritten)
    })?;
    assert_eq!(bytes(own.iter().chain(&last)), [1; 4]);

    let particles = Buffer::<Particle>::new(2);
    queue.single_task(leave_unwritten(particles.write_only().no_init()))?;
    let last = &particles.host_read()?[1];
    assert_eq!((bytes(last.walls.iter().chain([&last.mass.is_set])), last.kind), (vec![1; 3], 0xa5));
    Ok(())
}

#[derive(Element, Clone, Copy)]
#[repr(C)]
struct Gap(u8, u32);

#[test]
fn padding_and_bools_cannot_be_reinterpreted() {
    let words = Buffer::<u32>::new(2);
    assert_error(words.reinterpret::<bool>(), ErrorKind::Invalid, "`bool` has padding or a `bool`");
    assert_error(words.reinterpret::<Gap>(), ErrorKind::Invalid, "Gap` has padding");
    assert_error(Buffer::<Gap>::new(1).reinterpret::<u8>(), ErrorKind::Invalid, "Gap` has padding");
    assert_error(Buffer::<[bool; 4]>::new(1).reinterpret::<u32>(), ErrorKind::Invalid, "or a `bool`");
}
