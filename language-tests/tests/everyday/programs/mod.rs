//! Small programs in a newcomer's idioms. Each has an `answer` for a position in some numbers.

mod argmin;
mod array_from_fn;
mod binary_search;
mod bytes;
mod characters;
mod complex_functions;
mod deref_trait;
mod derive_default;
mod derive_ord;
mod enum_payload;
mod fold_filter;
mod function_by_name;
mod generic_enum;
mod index_trait;
mod map_sum;
mod mem_take;
mod own_iterator;
mod own_macro;
mod result;
mod returned_closure;
mod returned_iterator;
mod searches;
mod slice_methods;
mod small_sort;
mod stored_iterator;
mod struct_of_slices;
mod sum_trait;
mod trait_with_constants;
mod wide_integers;
mod windows_and_chunks;
mod wrapping;
mod zip_dot;

use falx::prelude::*;
use falx_test_harness::on_every_device;

/// Defines a test that runs several programs in one kernel, and compares them with what rustc makes of them.
macro_rules! check {
    ($name:ident: $($program:ident)*) => {
        #[test]
        fn $name() {
            const PROGRAMS: &[&str] = &[$(stringify!($program)),*];

            #[kernel]
            fn answers(it: Item, values: &[i32], out: &mut [[i64; PROGRAMS.len()]]) {
                out[it.index()] = [$($program::answer(values, it.index())),*];
            }

            let values: Vec<i32> = (0..64).map(|i| (i * i * 37 + 11) % 201 - 100).collect();
            let expected: Vec<_> = (0..48).map(|i| [$($program::answer(&values, i)),*]).collect();
            on_every_device(|queue| {
                let out = Buffer::new(48);
                queue.parallel_for(48, answers(&Buffer::from(values.clone()), &out))?;
                let found = out.into_vec()?;
                for (k, program) in PROGRAMS.iter().enumerate() {
                    let column = |rows: &[[i64; PROGRAMS.len()]]| rows.iter().map(|row| row[k]).collect::<Vec<_>>();
                    assert_eq!(column(&found), column(&expected), "{program}");
                }
                Ok(())
            });
        }
    };
}

check!(iterators: argmin fold_filter map_sum own_iterator returned_iterator searches stored_iterator sum_trait windows_and_chunks zip_dot);
check!(types: derive_default derive_ord enum_payload generic_enum result mem_take struct_of_slices trait_with_constants deref_trait index_trait);
check!(functions: array_from_fn function_by_name returned_closure own_macro binary_search slice_methods small_sort);
check!(numbers: bytes characters complex_functions wide_integers wrapping);
