//! The example of `docs/testing.md`. The guide's code and its report are checked against this file.

use falx::prelude::*;
use falx_testing::{Tolerance, compare, strategy};
use proptest::prelude::*;

mod racy {
    use super::*;

    #[kernel]
    fn smooth(it: Item, data: &mut [f32]) {
        let i = it.index();
        let right = data[(i + 1).min(data.len() - 1)];
        data[i] = (data[i] + right) / 2.0;
    }

    pub fn smooths_a_ramp() -> Result<(), falx_testing::Mismatch> {
        let smoothed = compare(Tolerance::EXACT, |queue| {
            let data = Buffer::from(vec![0.0, 2.0, 4.0]);
            queue.parallel_for(data.len(), smooth(&data))?;
            data.into_vec()
        })?;
        assert_eq!(smoothed, [1.0, 3.0, 4.0]);
        Ok(())
    }
}

#[kernel]
fn smooth(it: Item, from: &[f32], to: &mut [f32]) {
    let i = it.index();
    to[i] = (from[i] + from[(i + 1).min(from.len() - 1)]) / 2.0;
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_result_lies_between_its_inputs(input in strategy::values::<f32>(300)) {
        let smoothed = compare(Tolerance::EXACT, |queue| {
            let (from, to) = (Buffer::from(input.clone()), Buffer::new(input.len()));
            queue.parallel_for(input.len(), smooth(&from, to.write_only().no_init()))?;
            to.into_vec()
        })?;
        for (pair, mean) in input.windows(2).zip(smoothed) {
            prop_assert!(!mean.is_finite() || (pair[0].min(pair[1])..=pair[0].max(pair[1])).contains(&mean));
        }
    }
}

#[test]
fn the_guide_shows_this_code_and_its_real_report() {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (guide, this) = (include_str!("../../docs/testing.md"), squeezed(include_str!("guide.rs")));
    let blocks: Vec<&str> = guide.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(blocks.len() >= 4);
    for part in blocks.iter().flat_map(|block| block.split("\n\n")) {
        let part = squeezed(&part.replace("#[test]\nfn smooths", "fn smooths"));
        assert!(this.contains(&part), "the guide has code that is not here: {part}");
    }
    let report = racy::smooths_a_ramp().unwrap_err().to_string();
    assert!(squeezed(guide).contains(&squeezed(&report)), "the guide lacks the report: {report}");
}
