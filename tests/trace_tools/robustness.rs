//! Awkward names, bad settings, programs that fail, and long runs.

use std::process::Command;

use crate::programs::AWKWARD;
use crate::{Run, every_selector};

#[test]
fn names_and_labels_stay_text() {
    let run = Run::successful("awkward_names", "reference", "timeline=t.json,graph=g,,1.dot,kernels=k,summary");
    let events = run.events("t.json");
    assert!(events.iter().any(|event| event["args"]["name"] == AWKWARD));
    assert!(events.iter().any(|event| event["name"] == "größer") && run.stderr.contains("größer"));
    for file in run.folder.join("k").read_dir().unwrap() {
        assert!(file.unwrap().file_name().to_str().unwrap().starts_with("falx_gr__er-"));
    }
    let graph = run.read("g,1.dot");
    let label = r#"c1 -> c2 [label="a\"]; c1 -> c9 \\N &amp;lt; <b>é\\n\\u{1b}\\\nread after write"];"#;
    assert!(graph.contains(label) && graph.contains("c1 -> c2 [label=\"in order\"]"), "{graph}");

    let Ok(drawn) = Command::new("dot").arg("-Tjson").arg(run.folder.join("g,1.dot")).output() else {
        return assert!(!std::env::var("FALX_TEST_REQUIRE").unwrap_or_default().contains("graphviz"));
    };
    assert_eq!(String::from_utf8_lossy(&drawn.stderr), "");
    let drawn: serde_json::Value = serde_json::from_slice(&drawn.stdout).unwrap();
    assert!(drawn["objects"].as_array().unwrap().iter().all(|node| node["name"] != "c9"));
    let mut texts = drawn["edges"].as_array().unwrap().iter().flat_map(|edge| edge["_ldraw_"].as_array().unwrap());
    assert!(texts.any(|it| it["text"] == AWKWARD.replace('\n', "\\n").replace('\u{1b}', "\\u{1b}")));
}

#[test]
fn a_bad_word_or_path_is_one_warning_and_the_rest_works() {
    let trace = "sumary,timeline=missing/t.json,graph=g.dot,kernels=g.dot/k";
    let run = Run::successful("awkward_names", "reference", trace);
    let warnings: Vec<_> = run.stderr.lines().map(|line| line.strip_prefix("falx: FALX_TRACE: ").unwrap()).collect();
    let starts = [
        "\"sumary\" is not known; the words are summary,",
        "cannot write \"missing/t.json\": ",
        "cannot write kernels",
    ];
    assert!(
        warnings.len() == 3 && warnings.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{warnings:?}"
    );
    assert!(run.read("g.dot").ends_with("];\n}\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_one_warning() {
    let run = Run::successful("pipeline", "reference", "timeline=/dev/full");
    assert_eq!(run.stderr.matches("cannot write \"/dev/full\": No space left").count(), 1, "{}", run.stderr);
}

#[test]
fn output_is_complete_after_an_error_with_work_pending() {
    for (device, _) in every_selector() {
        let run = Run::new("error_with_work_pending", &device, "summary,native,timeline=t.json,graph=g.dot");
        assert!(!run.succeeded && run.stderr.contains("gives up") && run.stderr.contains("größer"), "{}", run.stderr);
        assert_eq!(run.events("t.json").iter().filter(|event| event["name"] == "submit größer").count(), 401);
        assert!(run.read("g.dot").contains("c400 -> c401") && run.read("g.dot").ends_with("];\n}\n"));
    }
}

#[test]
#[cfg(unix)]
fn memory_does_not_grow_with_the_commands() {
    Run::successful("many_commands", "reference", "summary,calls=/dev/null,timeline=/dev/null,graph=/dev/null");
}
