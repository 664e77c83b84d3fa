//! `falx trace`, run as a user would.

use std::process::{Command, Output};

const FALX: &str = env!("CARGO_BIN_EXE_falx");

fn trace(arguments: &[&str]) -> Output {
    Command::new(FALX).arg("trace").args(arguments).current_dir(env!("CARGO_TARGET_TMPDIR")).output().unwrap()
}

#[test]
fn the_default_is_a_summary_and_a_path_may_hold_a_comma() {
    let output = trace(&["--", FALX, "devices"]);
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("Falx summary"));

    let file = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("a,b.dot");
    let output = trace(&["--graph", "a,b.dot", "--", FALX, "devices"]);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert!(std::fs::read_to_string(&file).unwrap().starts_with("digraph falx {"));
    std::fs::remove_file(file).unwrap();
}

#[test]
#[cfg(unix)]
fn the_program_gets_the_words_and_gives_the_exit_code() {
    let options = ["--summary", "--calls=/c", "--native", "--timeline", "/t", "--graph=/g", "--kernels", "/k"];
    let output = trace(&[&options[..], &["--", "sh", "-c", "echo $FALX_TRACE; exit 7"]].concat());
    assert_eq!(String::from_utf8_lossy(&output.stdout), "summary,calls=/c,native,timeline=/t,graph=/g,kernels=/k\n");
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn a_program_that_is_missing_is_named() {
    let output = trace(&["--", "./no-such-program"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("falx: cannot run \"./no-such-program\": "));
}
