//! What each tool writes.

use falx::Capabilities;
use serde_json::Value;

use crate::{Run, every_selector};

/// The columns of a table's row, after its name.
fn row<'a>(summary: &'a str, table: &str, name: &str) -> Option<Vec<&'a str>> {
    let rows = summary.split_once(table)?.1.lines().take_while(|line| !line.starts_with(['H', 'T']));
    rows.map(|line| line.split_whitespace()).find_map(|mut cells| (cells.next()? == name).then(|| cells.collect()))
}

fn nanoseconds(cell: &str) -> f64 {
    let units = [("ns", 1.0), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
    units.iter().find_map(|(unit, scale)| Some(cell.strip_suffix(unit)?.parse::<f64>().ok()? * scale)).unwrap()
}

#[test]
fn the_summary_counts_calls_kernels_and_bytes() {
    for (device, info) in every_selector() {
        let summary = &Run::successful("pipeline", &device, "summary").stderr;
        let calls = |name| row(summary, "Hot functions", name).unwrap()[0];
        assert_eq!((calls("launch"), calls("build")), ("2", "1"), "{summary}");
        let kernel = row(summary, "Hot kernels", "scale").unwrap();
        let [total, mean, min, max] = [1, 3, 4, 5].map(|column| nanoseconds(kernel[column]));
        assert_eq!((kernel[0], kernel[2]), ("2", "100.0%"), "{summary}");
        assert!([min + max, 2.0 * mean].iter().all(|sum| (sum / total - 1.0).abs() < 0.02) && min <= max, "{summary}");
        let fill = row(summary, "Transfers", "fill").unwrap();
        let rate = 1024.0 / nanoseconds(fill[1]);
        assert!(fill[6] == "1024" && (fill[7].parse::<f64>().unwrap() - rate).abs() < 0.01 + rate / 100.0, "{summary}");
        let moved = (!info.capabilities.contains(Capabilities::SHARED_HOST_MEMORY)).then_some("1024");
        assert_eq!(["upload", "download"].map(|name| row(summary, "Transfers", name).map(|row| row[6])), [moved; 2]);
    }
}

#[test]
fn the_log_has_each_call_with_its_arguments_and_the_drivers_calls_beneath() {
    for (device, info) in every_selector() {
        let run = Run::successful("pipeline", &device, "calls=log,native");
        let log = run.read("log");
        assert!(
            log.contains("build(\"falx_scale\", ") && log.contains("1024 bytes, pattern [05, 00, 00, 00])"),
            "{log}"
        );
        let launch = log.split_once(" launch(command 3, ").unwrap().1.split_once(" launch = ok in ").unwrap().0;
        assert!(launch.contains(", 0x3_u32"), "{launch}");
        if cfg!(feature = "opencl") && info.platform.contains("Intel") {
            assert!(launch.contains("> clSetKernelArg(kernel: 0x") && launch.contains("< clEnqueueNDRangeKernel = 0"));
        } else {
            assert!(run.stderr.contains("`native` shows nothing for"), "{}", run.stderr);
        }
    }
}

#[test]
fn the_timeline_has_an_arrow_from_each_submit_to_its_run() {
    for (device, info) in every_selector() {
        let events = Run::successful("pipeline", &device, "timeline=t.json").events("t.json");
        let of = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
        let time = |event: &Value, key| event[key].as_f64().unwrap();
        let name_of = |what, event: &Value| {
            let is_its = |it: &&Value| it["name"] == what && it["pid"] == event["pid"];
            let mut names = of("M").filter(is_its).filter(|it| what == "process_name" || it["tid"] == event["tid"]);
            names.next().unwrap()["args"]["name"].as_str().unwrap()
        };
        assert!(of("X").all(|slice| !name_of("thread_name", slice).is_empty()));
        let slice_at = |end: &Value| of("X").find(|it| it["tid"] == end["tid"] && it["ts"] == end["ts"]).unwrap();
        let arrows: Vec<_> = of("s")
            .map(|start| {
                let ends: Vec<_> = of("f").filter(|end| end["id"] == start["id"]).collect();
                assert!(ends.len() == 1 && time(start, "ts") < time(ends[0], "ts"), "{start} {ends:?}");
                let (from, to) = (slice_at(start), slice_at(ends[0]));
                format!("{} {} {}", from["name"], to["name"], name_of("process_name", to))
            })
            .collect();
        let on_device = |name| format!("\"submit {name}\" \"{name}\" {} ({})", info.name, info.backend);
        let on_host = r#""submit host task" "host task" host"#.to_owned();
        assert_eq!(arrows, [on_device("scale"), on_device("fill"), on_device("scale"), on_host]);
        // The host saw the first kernel end before it submitted the fill.
        let [kernel, next] = ["scale", "submit fill"].map(|name| of("X").find(|it| it["name"] == name).unwrap());
        assert!(time(kernel, "ts") + time(kernel, "dur") <= time(next, "ts"), "{kernel} {next}");
    }
}

#[test]
fn the_graph_has_each_hazard_and_transfer() {
    for (device, info) in every_selector() {
        let graph = Run::successful("pipeline", &device, "graph=g.dot").read("g.dot");
        let edge = |line: &str| {
            let (ends, rest) = line.trim().split_once(" [label=\"").filter(|(ends, _)| ends.contains("->"))?;
            Some(format!("{ends} {}", rest.split_once('"')?.0.replace("\\n", ": ")))
        };
        let mut edges: Vec<_> = graph.lines().filter_map(edge).collect();
        let mut expected = vec![
            "c1 -> c2 input: write after read",
            "c1 -> c3 output: write after write",
            "c1 -> c4 depends_on",
            "c2 -> c3 input: read after write",
            "c3 -> c4 output: write after write",
            "c4 -> c5 output: read after write",
        ];
        if !info.capabilities.contains(Capabilities::SHARED_HOST_MEMORY) {
            expected.extend(["c3 -> t2 output: read after write", "t1 -> c1 input: stale", "t2 -> c4 output: stale"]);
            assert!(
                graph.contains("t1 [label=\"upload 1024 bytes") && graph.contains("t2 [label=\"download 1024 bytes")
            );
        }
        edges.sort();
        expected.sort();
        assert_eq!(edges, expected, "{graph}");
        assert!(graph.contains("c1 [label=\"#1 scale\\n") && graph.contains("c5 [label=\"#5 host read\\nhost\""));
    }
}

#[test]
fn the_graph_says_what_a_replay_fused_and_why_not_more() {
    for (device, _) in every_selector() {
        let graph = Run::successful("replay", &device, "graph=g.dot").read("g.dot");
        let node = graph.lines().find(|line| line.contains("replay")).unwrap();
        let parts = ["3 commands in 2 launches", "`scale`", "`größer`", "may read elements of buffer `b`"];
        assert!(parts.iter().all(|part| node.contains(part)), "{graph}");
    }
}

#[test]
fn each_kernel_is_written_as_ir_and_spirv() {
    for (device, _) in every_selector() {
        let run = Run::successful("pipeline", &device, "kernels=deep/er");
        let mut files: Vec<_> = run.folder.join("deep/er").read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        files.sort();
        let [checks, ir, spirv] = &files[..] else { panic!("{files:?}") };
        assert_eq!(std::fs::read_to_string(checks).unwrap(), "");
        assert!(ir.with_extension("spv") == *spirv && std::fs::read_to_string(ir).unwrap().contains("scale"));
        assert_eq!(std::fs::read(spirv).unwrap()[..4], 0x0723_0203u32.to_le_bytes());
    }
}
