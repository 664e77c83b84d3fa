//! Compares a kernel with its host version, which rustc compiles as plain Rust.
#![allow(clippy::pedantic, clippy::nursery, unused_results, reason = "the strict lints are for the device code")]

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use falx::prelude::*;
use falx::{ErrorKind, Launch, LaunchRange};
use falx_reference::Options;
use falx_test_harness::on_every_device;

/// Defines a test that evaluates each expression for each pair of inputs, all in one kernel. Where the host panics, the
/// device must fault.
#[macro_export]
macro_rules! cases {
    ($name:ident: $ty:ty, $inputs:expr, |$a:ident, $b:ident| { $($case:expr;)* }) => {
        #[test]
        fn $name() {
            #[allow(unused_imports)]
            use $crate::Bits;

            #[falx::kernel]
            fn all_cases(it: falx::Item, cases: &[u32], inputs: &[[$ty; 2]], out: &mut [[u64; 2]]) {
                let (chosen, [$a, $b], mut case) = (cases[it.index()], inputs[it.index()], 0);
                $(
                    if case == chosen {
                        out[it.index()] = ($case).bits();
                    }
                    case += 1;
                )*
            }
            $crate::oracle::agree(&[$(stringify!($case)),*], $inputs, all_cases::host, |cases, inputs, out| all_cases(cases, inputs, out));
        }
    };
}

type Host<T> = fn(Item, &[u32], &[[T; 2]], &mut [[u64; 2]]);
type Kernel<T> = for<'a> fn(&'a Buffer<u32>, &'a Buffer<[T; 2]>, &'a Buffer<[u64; 2]>) -> Launch<'a, Item>;

/// Checks that every device gives what the host version does, for each case in `texts` and each pair of inputs.
pub fn agree<T: Element + Debug>(texts: &[&str], inputs: Vec<[T; 2]>, host: Host<T>, kernel: Kernel<T>) {
    let (mut cases, mut operands, mut expected, mut panics) = (vec![], vec![], vec![], vec![]);
    for case in 0..texts.len() as u32 {
        let mut panicked = vec![];
        for &input in &inputs {
            let mut out = [[0; 2]];
            if quietly(|| host(Item::new([0], [1]), &[case], &[input], &mut out)) {
                cases.push(case);
                operands.push(input);
                expected.push(out[0]);
            } else {
                panicked.push((case, input));
            }
        }
        panics.extend(panicked.iter().step_by(panicked.len() / 6 + 1).chain(panicked.last()));
    }
    on_every_device(|queue| {
        let run = |cases: &[u32], operands: &[[T; 2]]| {
            let (out, cases, operands) = (Buffer::new(cases.len()), cases.to_vec().into(), operands.to_vec().into());
            queue.parallel_for(out.len(), kernel(&cases, &operands, &out))?;
            Ok::<_, falx::Error>(out.into_vec())
        };
        let found = run(&cases, &operands)??;
        let mut wrong: Vec<usize> = (0..found.len()).filter(|&k| found[k] != expected[k]).collect();
        wrong.dedup_by_key(|k| cases[*k]);
        let line = |&k: &usize| {
            format!("{} of {:?} is {:x?}, not {:x?}", texts[cases[k] as usize], operands[k], found[k], expected[k])
        };
        assert!(wrong.is_empty(), "{}", wrong.iter().map(line).collect::<Vec<_>>().join("\n"));
        for &(case, input) in &panics {
            let outcome = run(&[case], &[input])?;
            let faults = outcome.as_ref().is_err_and(|error| error.fault().is_some());
            assert!(faults, "{} of {input:?} panics on the host, and gave {outcome:x?}", texts[case as usize]);
        }
        Ok(())
    });
}

/// Returns whether `run` ends without a panic. The message of a panic is not printed.
pub fn quietly(run: impl FnOnce()) -> bool {
    thread_local!(static QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let show = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !QUIET.get() {
                show(info)
            }
        }));
    });
    QUIET.set(true);
    let ended = panic::catch_unwind(AssertUnwindSafe(run)).is_ok();
    QUIET.set(false);
    ended
}

pub fn pairs<T: Copy>(values: &[T]) -> Vec<[T; 2]> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect()
}

/// Pairs of small numbers, for cases that are about structure.
pub fn small() -> Vec<[i32; 2]> {
    pairs(&[-7, -1, 0, 1, 2, 3, 4, 5, 9, 20])
}

/// Makes a queue on a reference device whose options `change` has adjusted.
pub fn reference(change: impl FnOnce(&mut Options)) -> Queue {
    let mut options = Options::default();
    change(&mut options);
    Queue::on(&falx::__private::device_from_hal(falx_reference::device(options))).unwrap()
}

/// Runs a test on every device, and on one that has no optional capability and shuffles its work-items.
pub fn on_every_device_and_a_bare_one(test: impl Fn(&Queue) -> falx::Result<()>) {
    on_every_device(&test);
    use falx::Capabilities as C;
    let lacks = C::SUB_GROUPS | C::INTEL_SUB_GROUPS | C::ATOMIC_F32_ADD | C::ATOMIC_F64_ADD;
    test(&reference(|options| (options.capabilities, options.seed) = (options.capabilities - lacks, Some(7)))).unwrap();
}

/// Checks that a submit was refused, with a message that has each of `words`.
#[track_caller]
pub fn refused(submit: falx::Result<falx::Event>, kind: ErrorKind, words: &[&str]) {
    let error = submit.expect_err("the submit should be refused");
    assert!(error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)), "{error:?}");
}

/// Whether the variant for a launch has a parameter for a fault record.
pub fn can_fault<I>(range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> bool {
    let words = falx::__private::spirv(launch, range, &Device::reference()).unwrap();
    words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>().windows(12).any(|it| it == b"fault_offset")
}
