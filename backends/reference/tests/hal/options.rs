//! The reference device's options, and what it refuses.

use std::collections::HashSet;

use falx_hal::{Argument, Capabilities, Error};
use falx_reference_rig::assembler::{Assembler, DATA, RELAXED, kernel};
use falx_reference_rig::{Rig, Shape, groups};
use spirv::{BuiltIn, Capability, Op, OpenclStd100Op as Math, StorageClass};

type Body = fn(&mut Assembler);

/// Returns each work-item's position in the order in which they ran.
fn arrivals(seed: Option<u64>, shape: Shape) -> Vec<u32> {
    let words = kernel(|k| {
        let (index, ticket) = (k.index(), k.atomic(Op::AtomicIIncrement, DATA, 12, RELAXED, &[]));
        k.store(DATA, index, ticket);
    });
    Rig::reference(|options| options.seed = seed).run(&words, shape, &[0u32; 13]).unwrap()[..12].to_vec()
}

#[test]
fn a_seed_gives_one_order_of_work_items_and_of_groups() {
    for shape in [groups(1, 12), groups(12, 1)] {
        let ascending = Vec::from_iter(0..12);
        assert_eq!(arrivals(None, shape), ascending);
        let orders: HashSet<Vec<u32>> = (0..8).map(|seed| arrivals(Some(seed), shape)).collect();
        assert!(orders.len() > 4 && orders.contains(&arrivals(Some(3), shape)));
        for mut order in orders {
            order.sort_unstable();
            assert_eq!(order, ascending);
        }
    }
}

#[test]
fn a_seed_shuffles_the_commands_of_unordered_streams() {
    let last_writer = |seed| {
        let first = Rig::reference(|options| options.seed = seed);
        let (second, memory) = (Rig::on(first.device.clone()), first.allocate(1));
        // SAFETY: the reference device runs one command at a time, so the fills do not race.
        unsafe {
            for (rig, value) in [(&first, 1), (&second, 2)] {
                rig.device.fill(&rig.submission(), &falx_hal::Fill::new(memory, 0, [0; 2], [1; 3], &[value])).unwrap();
            }
            first.device.finish(second.stream).unwrap();
        }
        first.download::<u8>(memory, 1)[0]
    };
    assert_eq!(last_writer(None), 2);
    assert_eq!((0..16).map(|seed| last_writer(Some(seed))).collect::<HashSet<_>>(), [1, 2].into());
}

#[test]
fn sub_groups_have_the_chosen_size_and_the_last_may_be_short() {
    let read = |name| {
        let words = kernel(|k| {
            let (index, value) = (k.index(), k.built_in(name));
            k.store(DATA, index, value);
        });
        Rig::reference(|options| options.sub_group_size = 3).run(&words, groups(1, 5), &[0u32; 5]).unwrap()
    };
    assert_eq!(read(BuiltIn::SubgroupSize), [3, 3, 3, 2, 2]);
    assert_eq!(read(BuiltIn::SubgroupId), [0, 0, 0, 1, 1]);
    assert_eq!(read(BuiltIn::SubgroupLocalInvocationId), [0, 1, 2, 0, 1]);
    assert_eq!((read(BuiltIn::SubgroupMaxSize), read(BuiltIn::NumSubgroups)), (vec![3; 5], vec![2; 5]));
}

#[test]
fn a_module_that_needs_more_than_the_device_has_fails_to_build() {
    let cases: [(Body, &str); 6] = [
        (|k| _ = k.ty(Op::TypeFloat, &[64]), "f64"),
        (|k| k.need(Capability::Int64Atomics), "Int64Atomics"),
        (|k| _ = k.built_in(BuiltIn::SubgroupId), "sub-groups"),
        (
            |k| {
                let (zero, one) = (k.u32(0), k.f32(1.0));
                let pointer = k.at(DATA, zero, k.float);
                k.op(Op::AtomicFAddEXT, k.float, &[pointer, zero, zero, one]);
            },
            "atomic addition of f32",
        ),
        (|k| _ = k.array(StorageClass::Workgroup, 3, None), "8 bytes of local memory"),
        (|k| _ = k.array(StorageClass::UniformConstant, 2, Some(&[1, 2])), "4 bytes of constant memory"),
    ];
    let poor = Rig::reference(|options| {
        options.capabilities = Capabilities::empty();
        (options.limits.local_memory_bytes, options.limits.constant_memory_bytes) = (8, 4);
    });
    for (body, need) in cases {
        let (words, rich) = (kernel(body), Rig::reference(|_| ()));
        assert!(rich.build(&words).is_ok());
        let refusal = poor.build(&words);
        assert!(matches!(&refusal, Err(Error::Build(text)) if text.contains(need)), "{refusal:?}");
    }
}

#[test]
fn an_unsupported_instruction_is_named() {
    let rig = Rig::reference(|_| ());
    let cases: [(Body, &str); 3] = [
        (|k| _ = k.op(Op::GroupAsyncCopy, k.uint, &[]), "OpGroupAsyncCopy"),
        (|k| k.statement(Op::ImageWrite, &[4, 4, 4]), "OpImageWrite"),
        (|k| _ = k.math(Math::printf, k.uint, &[]), "printf"),
    ];
    for (body, name) in cases {
        let refusal = rig.build(&kernel(body));
        assert!(matches!(&refusal, Err(Error::Unsupported(text)) if text.contains(name)), "{refusal:?}");
    }
}

#[test]
fn a_launch_that_breaks_the_contract_is_refused() {
    let rig = Rig::reference(|_| ());
    let (program, data) = (rig.build(&kernel(|_| ())).unwrap(), Argument::Memory(rig.allocate(4)));
    let refusal = |shape, arguments: &[Argument]| rig.launch(program, shape, arguments).unwrap_err().to_string();
    assert!(refusal(groups(1, 1), &[data]).ends_with("it takes 2 arguments, not 1"));
    assert!(refusal(groups(1, 1), &[data, data]).contains("argument 1 cannot be Memory"));
    assert!(refusal(groups(1, 1025), &[data, Argument::Local(4)]).contains("[1025, 1, 1] is beyond"));
    assert!(refusal(groups(0, 1), &[data, Argument::Local(4)]).contains("beyond"));
}

#[test]
fn a_branch_limit_stops_a_kernel_that_never_ends_and_the_stream_goes_on() {
    let rig = Rig::reference(|options| options.branch_limit = Some(1000));
    let endless = kernel(|k| {
        let zero = k.u32(0);
        k.repeat([], |k, []| ([], k.with(Op::IEqual, zero, 0)));
    });
    assert!(rig.report(&endless, groups(1, 1)).ends_with("limit of 1000 branches"));
    assert_eq!(rig.run(&kernel(|_| ()), groups(1, 1), &[3u32]), Ok(vec![3]));
}
