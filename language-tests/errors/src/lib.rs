//! Internal to Falx: the tests of the compiler's messages about kernels.
//!
//! `trybuild` compiles a package's dependencies again, so these tests have a package that needs no backend.
