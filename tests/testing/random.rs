//! Random kernels and programs.

use falx_test_harness::every_device;
use falx_testing::Case;

#[test]
fn random_kernels_give_the_right_results_on_every_device() {
    for device in every_device() {
        for case in (100..108).map(Case::kernels) {
            case.check(&device).unwrap_or_else(|mismatch| panic!("{case:?}{mismatch}"));
        }
    }
}

#[test]
fn random_programs_give_the_right_results_on_every_device() {
    for device in every_device() {
        for case in (100..140).map(Case::program) {
            case.check(&device).unwrap_or_else(|mismatch| panic!("{case:?}{mismatch}"));
        }
    }
}

#[test]
fn random_graphs_give_the_results_of_their_commands_on_every_device() {
    for device in every_device() {
        let count = if device.info().backend == "opencl" { 12 } else { 150 };
        for case in (100..100 + count).map(Case::graph) {
            case.check(&device).unwrap_or_else(|mismatch| panic!("{case:?}{mismatch}"));
        }
    }
}

#[test]
fn the_passes_change_no_result() {
    for seed in 0..400 {
        let mut bytes = [0; 2048];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        Case::check_passes(&bytes).unwrap_or_else(|mismatch| panic!("seed {seed}: {mismatch}"));
    }
}
