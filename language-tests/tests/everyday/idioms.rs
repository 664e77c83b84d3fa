//! Iterators and enums keep no more checks than indices do.

use falx::prelude::*;
use falx::{Launch, LaunchRange, Result};
use falx_language_tests::idioms::{Visit, each_workload};
use falx_language_tests::oracle::can_fault;
use falx_test_harness::on_every_device;

struct Compare<'q>(&'q Queue);

impl Visit for Compare<'_> {
    fn visit<I>(
        &mut self,
        name: &str,
        range: impl LaunchRange<I> + Copy,
        forms: [Launch<'_, I>; 2],
        out: &Buffer<f32>,
    ) -> Result<()> {
        let mut results = Vec::new();
        for (form, launch) in ["indexed", "idiomatic"].into_iter().zip(forms) {
            assert!(!can_fault(range, &launch), "the {form} {name} keeps a check");
            self.0.fill(out, -1.0)?;
            self.0.parallel_for(range, launch)?;
            results.push(out.to_vec()?);
        }
        assert!(results[0] == results[1] && results[0][1] != -1.0, "the forms of {name} differ");
        Ok(())
    }
}

#[test]
fn both_forms_agree_and_neither_keeps_a_check() {
    on_every_device(|queue| each_workload(3, &mut Compare(queue)));
}
