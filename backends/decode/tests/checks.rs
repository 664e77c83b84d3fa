//! What the decoder refuses, and the layouts that it gives.

use falx_spirv_decode::{BlockId, Error, Module, Operation, decode};
use spirv::Op::{self, *};

type Code<'a> = &'a [(Op, &'a [u32])];

const VOID: u32 = 1;
const BOOL: u32 = 2;
const INT: u32 = 3;
const SIGNATURE: u32 = 4;
const YES: u32 = 5;
const ONE: u32 = 6;
const KERNEL: u32 = 7;
const ENTRY: u32 = 8;
const PRIVATE: u32 = spirv::StorageClass::Function as u32;

fn words(declarations: Code<'_>, body: Code<'_>) -> Vec<u32> {
    let start: Code<'_> = &[
        (MemoryModel, &[2, 2]),
        (EntryPoint, &[6, KERNEL, b'k' as u32]),
        (TypeVoid, &[VOID]),
        (TypeBool, &[BOOL]),
        (TypeInt, &[INT, 32, 0]),
        (TypeFunction, &[SIGNATURE, VOID]),
        (ConstantTrue, &[BOOL, YES]),
        (Constant, &[INT, ONE, 1]),
    ];
    let function: Code<'_> = &[(Function, &[VOID, KERNEL, 0, SIGNATURE]), (Label, &[ENTRY])];
    let mut words = vec![spirv::MAGIC_NUMBER, 1 << 16, 0, 1000, 0];
    for (op, operands) in [start, declarations, function, body, &[(Return, &[]), (FunctionEnd, &[])]].concat() {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    words
}

fn module(declarations: Code<'_>, body: Code<'_>) -> Module {
    decode(&words(declarations, body)).unwrap()
}

#[track_caller]
fn assert_malformed(declarations: Code<'_>, body: Code<'_>, why: &str) {
    let outcome = decode(&words(declarations, body));
    assert!(matches!(&outcome, Err(Error::Malformed(text)) if text.contains(why)), "{:?}", outcome.map(|_| "decoded"));
}

#[test]
fn a_module_cut_anywhere_is_refused() {
    let whole = words(&[], &[(IAdd, &[INT, 20, ONE, ONE])]);
    assert_eq!(decode(&whole).unwrap().entry_points[0].name, "k");
    for length in (0..whole.len()).filter(|&length| length != 8) {
        assert!(decode(&whole[..length]).is_err(), "{length} words");
    }
    assert!(decode(&[&whole[..], &[0]].concat()).unwrap_err().to_string().contains("impossible length 0"));
}

#[test]
fn operands_must_exist_once_and_have_the_right_types() {
    assert_malformed(&[], &[(IAdd, &[INT, 20, ONE, YES])], "wrong type (OpIAdd at word");
    assert_malformed(&[], &[(FAdd, &[INT, 20, ONE, ONE])], "wrong type (OpFAdd");
    assert_malformed(&[], &[(IAdd, &[INT, 20, ONE, 99])], "%99 is not a value");
    assert_malformed(&[], &[(IAdd, &[INT, ONE, ONE, ONE])], "%6 is defined twice");
    assert_malformed(&[], &[(IAdd, &[INT, 20, ONE])], "missing");
    assert_malformed(&[], &[(Load, &[INT, 20, ONE])], "not a pointer");
    assert_malformed(&[], &[(Branch, &[99]), (Label, &[20])], "%99 is no block");
    assert_malformed(&[], &[(Label, &[20])], "no terminator");
}

#[test]
fn a_value_is_used_only_where_it_has_been_computed() {
    let diamond: Code<'_> = &[
        (BranchConditional, &[YES, 20, 21]),
        (Label, &[20]),
        (IAdd, &[INT, 30, ONE, ONE]),
        (Branch, &[21]),
        (Label, &[21]),
    ];
    let then = |last: (Op, &'static [u32])| [diamond, &[last]].concat();
    assert_malformed(&[], &then((IAdd, &[INT, 31, 30, ONE])), "may not have run");
    assert_malformed(&[], &then((Phi, &[INT, 31, 30, ENTRY, ONE, 20])), "may not have run");
    assert_malformed(&[], &then((Phi, &[INT, 31, 30, 20])), "predecessors");
    assert_malformed(&[], &[(IAdd, &[INT, 30, 30, ONE])], "may not have run");
    assert_eq!(module(&[], &then((Phi, &[INT, 31, 30, 20, ONE, ENTRY]))).functions[0].blocks[2].phis.len(), 1);
}

#[test]
fn blocks_are_ordered_after_their_dominators_without_the_unreachable() {
    let body: Code<'_> = &[
        (Branch, &[22]),
        (Label, &[20]),
        (Unreachable, &[]),
        (Label, &[21]),
        (IAdd, &[INT, 31, 30, ONE]),
        (Branch, &[23]),
        (Label, &[22]),
        (IAdd, &[INT, 30, ONE, ONE]),
        (Branch, &[21]),
        (Label, &[23]),
    ];
    assert_eq!(module(&[], body).functions[0].order, [0, 3, 2, 4].map(BlockId));
}

#[test]
fn functions_are_not_recursive_and_keep_their_values_to_themselves() {
    assert_malformed(&[], &[(FunctionCall, &[VOID, 20, KERNEL])], "recursive");
    let second: Code<'_> = &[
        (IAdd, &[INT, 30, ONE, ONE]),
        (Return, &[]),
        (FunctionEnd, &[]),
        (Function, &[VOID, 20, 0, SIGNATURE]),
        (Label, &[21]),
        (IAdd, &[INT, 31, 30, ONE]),
    ];
    assert_malformed(&[], second, "another function");
}

#[test]
fn structs_are_laid_out_as_in_opencl_c() {
    let second_member = |decorations: Code<'_>| {
        let types: Code<'_> = &[
            (TypeInt, &[20, 8, 0]),
            (TypeVector, &[21, INT, 3]),
            (TypeStruct, &[22, 20, 21, 20]),
            (TypePointer, &[23, PRIVATE, 22]),
            (TypePointer, &[24, PRIVATE, 21]),
        ];
        let module = module(
            &[decorations, types].concat(),
            &[(Variable, &[23, 30, PRIVATE]), (AccessChain, &[24, 31, 30, ONE])],
        );
        let Operation::Offset { base, bytes, .. } = module.functions[0].blocks[0].instructions[1].operation else {
            panic!("an access chain is an offset");
        };
        (bytes, module.types.layout(module.types.pointer(module[base].ty).unwrap().1).bytes)
    };
    assert_eq!(second_member(&[]), (16, 48));
    assert_eq!(second_member(&[(Decorate, &[22, spirv::Decoration::CPacked as u32])]), (1, 18));
}

#[test]
fn types_too_large_or_too_deep_are_refused() {
    let huge = decode(&words(&[(Constant, &[INT, 20, u32::MAX]), (TypeArray, &[21, INT, 20])], &[]));
    assert!(matches!(huge, Err(Error::Unsupported(text)) if text.contains("bytes")));
    let nested: Vec<[u32; 2]> = (100..200).map(|id| [id, if id == 100 { INT } else { id - 1 }]).collect();
    let deep = decode(&words(&nested.iter().map(|operands| (TypeStruct, &operands[..])).collect::<Vec<_>>(), &[]));
    assert!(matches!(deep, Err(Error::Unsupported(text)) if text.contains("nested")));
}
