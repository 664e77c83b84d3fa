//! The compiler's messages for Rust that kernels do not support. `TRYBUILD=overwrite` records new messages.

#[test]
fn unsupported_rust_fails_at_its_own_token_and_says_what_to_write() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail(if cfg!(feature = "full-feature-set") { "tests/ui/full/*.rs" } else { "tests/ui/reduced/*.rs" });
}
