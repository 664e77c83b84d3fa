//! What is refused at submit: each limit of the language, and each thing that a device may lack.

use falx::prelude::*;
use falx::{Capabilities, ErrorKind};
use falx_language_tests::oracle::{reference, refused};
use falx_test_harness::on_every_device;

#[kernel]
fn private<const N: usize>(out: &mut [u32]) {
    let mut cells = [1; N];
    cells[out[0] as usize] = 5;
    out[0] = cells[out[1] as usize];
}

#[device]
fn scratch_work(seed: u32) -> u32 {
    let mut cells = [seed; 3000];
    cells[seed as usize] += 1;
    cells[seed as usize % 3]
}

#[kernel]
fn one_after_another(out: &mut [u32]) {
    out[0] = scratch_work(scratch_work(scratch_work(out[0])));
}

#[test]
fn private_memory() {
    on_every_device(|queue| {
        let out = Buffer::new(2);
        queue.single_task(one_after_another(&out))?;
        assert_eq!(out.to_vec()?[0], 3);
        if queue.device().info().limits.private_memory_bytes < 16384 {
            refused(queue.single_task(private::<4096>(&out)), ErrorKind::Limit, &["16384 bytes of private", "14336"]);
            queue.single_task(private::<3584>(&out))?;
        } else {
            queue.single_task(private::<4096>(&out))?;
        }
        assert_eq!(out.to_vec()?[0], 1);
        refused(
            queue.single_task(private::<4098>(&out)),
            ErrorKind::Limit,
            &["16392 bytes of private memory", "limits.rs:"],
        );
        Ok(())
    });
}

#[kernel]
fn table<const N: usize>(out: &mut [u8]) {
    out[0] = const { [7u8; N] }[out[0] as usize];
}

#[kernel]
fn packed<const N: usize>(bytes: [u8; N], out: &mut [u8]) {
    out[0] = bytes[N - 1];
}

#[kernel]
fn local(it: NdItem, more: &mut [u8]) {
    it.local::<[u8; 1024]>()[it.local_index()] = 1;
    more[it.local_index()] = 1;
}

#[test]
fn constants_arguments_and_local_memory() {
    on_every_device(|queue| {
        let (out, room) = (Buffer::new(1), queue.device().info().limits.local_memory_bytes);
        if queue.device().info().limits.constant_memory_bytes < 65536 {
            refused(queue.single_task(table::<65536>(&out)), ErrorKind::Limit, &["65536 bytes of statics"]);
            queue.single_task(table::<64512>(&out))?;
        } else {
            queue.single_task(table::<65536>(&out))?;
        }
        assert_eq!(out.to_vec()?, [7]);
        refused(queue.single_task(table::<65544>(&out)), ErrorKind::Limit, &["65544 bytes of statics"]);
        queue.single_task(packed([9; 1024], &out))?;
        assert_eq!(out.to_vec()?, [9]);
        refused(queue.single_task(packed([9; 1025], &out)), ErrorKind::Limit, &["1025 bytes", "1024"]);
        for bytes in [room - 1000, usize::MAX] {
            refused(
                queue.parallel_for(NdRange::new(1, 1), local(Local::new(bytes))),
                ErrorKind::Limit,
                &["local memory"],
            );
        }
        queue.parallel_for(NdRange::new(1, 1), local(Local::new(room - 2048)))?.wait()
    });
}

#[device]
fn even(n: u32) -> bool {
    n == 0 || odd(n - 1)
}

#[device]
fn odd(n: u32) -> bool {
    n != 0 && even(n - 1)
}

#[kernel]
fn recursive(out: &mut [u32]) {
    out[0] = even(out[0]) as u32;
}

/// Makes a chain of calls, with one call for each level of nesting in the type.
#[device]
trait Chain {
    fn once(x: u32) -> u32;
    fn branching(x: u32) -> u32;
    fn doubling(x: u32) -> u32;
}

#[device]
impl Chain for () {
    fn once(x: u32) -> u32 {
        x
    }

    fn branching(x: u32) -> u32 {
        x
    }

    fn doubling(x: u32) -> u32 {
        [[x; 32]; 1][0][0]
    }
}

#[device]
impl<T: Chain> Chain for (T,) {
    fn once(x: u32) -> u32 {
        T::once(x) + 1
    }

    fn branching(x: u32) -> u32 {
        if x > 1 {
            if x > 2 {
                if x > 3 {
                    if x > 4 {
                        if x > 5 {
                            return T::branching(x + 1);
                        }
                    }
                }
            }
        }
        x
    }

    fn doubling(x: u32) -> u32 {
        T::doubling(T::doubling(x))
    }
}

type Seven<T> = (((((((T,),),),),),),);
type Deep<T> = Seven<Seven<Seven<T>>>;

#[kernel]
fn chain<T: Chain, const KIND: u8>(out: &mut [u32]) {
    out[0] = if const { KIND == 0 } {
        T::once(out[0])
    } else if const { KIND == 1 } {
        T::branching(out[0])
    } else {
        T::doubling(out[0])
    };
}

#[test]
fn recursion_depth_nesting_and_size() {
    let (queue, out) = (reference(|_| ()), Buffer::from(vec![9]));
    refused(queue.single_task(recursive(&out)), ErrorKind::Invalid, &["recursion", "limits.rs:"]);
    queue.single_task(chain::<Deep<Deep<Deep<()>>>, 0>(&out)).unwrap();
    queue.single_task(chain::<Deep<Deep<()>>, 1>(&out)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [9 + 63 + 42]);
    refused(queue.single_task(chain::<(Deep<Deep<Deep<()>>>,), 0>(&out)), ErrorKind::Limit, &["call depth", "64"]);
    refused(queue.single_task(chain::<Deep<Deep<Seven<()>>>, 1>(&out)), ErrorKind::Limit, &["nesting", "256"]);
    refused(queue.single_task(chain::<Deep<Deep<()>>, 2>(&out)), ErrorKind::Limit, &["1048576 instructions"]);
}

#[kernel]
fn halve<T: Float>(out: &mut [T]) {
    out[0] *= 0.5f32.cast();
}

#[kernel]
fn count(cells: &[Atomic<u64>]) {
    cells[0].fetch_add(1);
}

#[test]
fn what_a_device_lacks_is_named_and_other_kernels_still_run() {
    let queue = reference(|options| options.capabilities -= Capabilities::F64 | Capabilities::ATOMIC_64);
    refused(queue.single_task(halve::<f64>(&Buffer::new(1))), ErrorKind::Unsupported, &["`halve`", "f64"]);
    refused(queue.single_task(count(&Buffer::new(1))), ErrorKind::Unsupported, &["64-bit atomic", "limits.rs:"]);
    let out = Buffer::from(vec![3.0f32]);
    queue.single_task(halve(&out)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [1.5]);
}

#[test]
fn what_only_the_trace_can_see() {
    #[device]
    struct Node<'a>(Option<&'a Node<'a>>);
    #[kernel]
    fn linked() {
        let _node = Node(None);
    }
    let queue = reference(|_| ());
    refused(queue.single_task(linked()), ErrorKind::Invalid, &["Node", "refers to itself"]);
}
