//! The `falx` command, run as a user would.

use std::process::Command;

use serde_json::Value;

/// Runs the command, and returns its exit code and all that it printed.
fn falx(arguments: &[&str], environment: &[(&str, &str)]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_falx")).args(arguments).envs(environment.iter().copied()).output();
    let output = output.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Ignores what follows the JSON, since Vulkan's validation layer prints a line at the exit.
fn devices_as_json(environment: &[(&str, &str)]) -> Value {
    let (_, text) = falx(&["devices", "--json"], environment);
    serde_json::Deserializer::from_str(&text).into_iter().next().unwrap().unwrap()
}

#[test]
fn devices_lists_each_device_under_a_selector_that_finds_it() {
    let ((code, text), json) = (falx(&["devices"], &[]), devices_as_json(&[]));
    let devices = json["devices"].as_array().unwrap();
    assert_eq!((code, devices.len()), (0, falx::Device::all().len() + 1));
    for listed in devices {
        let selector = listed["selector"].as_str().unwrap();
        let info = falx::Device::find(selector).unwrap().info().clone();
        assert_eq!(listed["limits"]["local_memory_bytes"], info.limits.local_memory_bytes);
        assert_eq!(listed["capabilities"].as_array().unwrap().len(), info.capabilities.iter().count());
        assert!(text.contains(&format!("{selector}  {}\n", info.name)), "{text}");
    }
}

#[cfg(all(feature = "opencl", target_os = "linux"))]
#[test]
fn devices_says_why_a_backend_failed_and_what_to_do() {
    let empty = format!("{}/no-drivers", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&empty).unwrap();
    let environment = [("OCL_ICD_VENDORS", &empty[..]), ("OCL_ICD_FILENAMES", "")];
    let json = devices_as_json(&environment);
    let failed = json["failed_backends"].as_array().unwrap().iter().find(|it| it["name"] == "opencl").unwrap();
    let [reason, remedy] = ["reason", "remedy"].map(|key| failed[key].as_str().unwrap());
    assert!(reason.contains("OpenCL") && !reason.contains("install") && remedy.starts_with("install"), "{failed}");
    let (code, text) = falx(&["devices"], &environment);
    assert!(code == 0 && text.contains("opencl  failed to load") && text.contains(remedy), "{text}");
}

#[test]
fn fuzz_passes_on_each_device() {
    let (code, text) = falx(&["fuzz", "--seed", "0", "--cases", "4"], &[]);
    assert_eq!(code, 0, "{text}");
    assert_eq!(text.matches("0 of 4 cases failed").count(), falx::Device::all().len().max(1), "{text}");
}

#[test]
fn bad_arguments_are_named() {
    for (arguments, words) in [
        (["fuzz", "--device", "abacus"], "no device matches `abacus`"),
        (["fuzz", "--replay", "z9"], "`z9` names no case"),
        (["fuzz", "--cases", "0"], "--cases"),
    ] {
        let (code, text) = falx(&arguments, &[]);
        assert!(code == 2 && text.contains(words), "{text}");
    }
}
