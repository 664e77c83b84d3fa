//! The `gpt2` command, on folders.

use std::path::Path;
use std::process::{Command, Output};

use safetensors::Dtype;
use serde_json::{Map, json};
use tempfile::TempDir;

use crate::tiny::Tiny;

const END_OF_TEXT: usize = 256;

/// A model with a token for each byte, which continues any one token with the rest of `text`, and then ends.
fn scripted(text: &str) -> Tiny {
    let config = json!({"vocab_size": 257, "n_layer": 1, "tie_word_embeddings": false, "eos_token_id": END_OF_TEXT});
    let mut tiny = Tiny::random(1, config);
    tiny.tensors.values_mut().for_each(|(_, values)| values.fill(0.0));
    // Each position has a dimension of its own, which the output layer maps to the next byte.
    for (position, next) in text.bytes().skip(1).map(usize::from).chain([END_OF_TEXT]).enumerate() {
        for (tensor, row) in [("wpe.weight", position), ("ln_f.weight", 0), ("lm_head.weight", next)] {
            tiny.tensors.get_mut(tensor).unwrap().1[row * 16 + position] = 1.0;
        }
    }
    tiny
}

/// A `tokenizer.json` like GPT-2's, with no merges. That gives each unprintable byte a character from U+0100 on.
fn byte_tokenizer() -> String {
    let mut stand_ins = '\u{100}'..;
    let mut vocabulary = Map::new();
    for byte in 0..=u8::MAX {
        let is_printable = matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
        vocabulary.insert(if is_printable { char::from(byte) } else { stand_ins.next().unwrap() }.into(), byte.into());
    }
    let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true});
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": byte_level, "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    });
    tokenizer.to_string()
}

pub fn scripted_folder(text: &str) -> TempDir {
    let folder = scripted(text).save(Dtype::F32);
    std::fs::write(folder.path().join("tokenizer.json"), byte_tokenizer()).unwrap();
    folder
}

pub fn gpt2() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpt2"));
    command.args(["--device", "cpu"]);
    command
}

pub fn on_folder(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = gpt2();
    command.arg("--model").arg(folder).args(arguments);
    command
}

/// Returns standard output and standard error.
#[track_caller]
pub fn succeeds(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success(), "{stderr}");
    (stdout, stderr)
}

#[track_caller]
pub fn fails(command: &mut Command, cause: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(status.code() == Some(1) && stdout.is_empty() && stderr.contains(cause), "{status}: {stderr}");
}

#[test]
fn it_prints_whole_characters_up_to_the_end_of_the_text() {
    let folder = scripted_folder("a é🦀!");
    let (text, summary) = succeeds(&mut on_folder(folder.path(), &["a"]));
    assert_eq!(text, "a é🦀!\n");
    assert!(summary.starts_with("8 tokens on ") && summary.ends_with("; the text has ended\n"), "{summary}");
    // The limit falls inside the crab.
    let cut = succeeds(&mut on_folder(folder.path(), &["a ", "--tokens", "4", "--precision", "f16", "--quiet"]));
    assert_eq!(cut, ("a é\n".into(), String::new()));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (folder, (reader, writer)) = (scripted_folder("abc"), std::io::pipe().unwrap());
    drop(reader);
    assert_eq!(succeeds(on_folder(folder.path(), &["a", "--quiet"]).stdout(writer)).1, "");
}

#[test]
fn it_reads_shards_and_a_tokenizer_from_elsewhere() {
    let (tiny, other) = (scripted("abc"), scripted_folder("xyz"));
    let (folder, mut index) = (tiny.save(Dtype::F32), Map::new());
    std::fs::remove_file(folder.path().join("model.safetensors")).unwrap();
    for (file, has_blocks) in [("first.safetensors", true), ("second.safetensors", false)] {
        let mut shard = tiny.clone();
        shard.tensors.retain(|name, _| name.starts_with("h.") == has_blocks);
        index.extend(shard.tensors.keys().map(|name| (name.clone(), file.into())));
        std::fs::write(folder.path().join(file), shard.safetensors(Dtype::F32)).unwrap();
    }
    std::fs::write(folder.path().join("model.safetensors.index.json"), json!({"weight_map": index}).to_string())
        .unwrap();
    assert_eq!(succeeds(on_folder(folder.path(), &["a", "--tokenizer"]).arg(other.path())).0, "abc\n");
}

#[test]
fn errors_name_their_cause() {
    let folder = scripted_folder("abc");
    let path = folder.path();
    fails(&mut on_folder(path, &[""]), "the prompt is empty");
    fails(&mut on_folder(path, &["-"]), "the prompt is empty");
    fails(&mut on_folder(path, &["thirteen long"]), "the prompt has 13 tokens, and the model's context is 12");
    fails(&mut on_folder(path, &["a", "--temperature", "-1"]), "the temperature is -1");
    fails(&mut on_folder(&path.join("absent"), &["a"]), "there is no folder");
    fails(&mut on_folder(&path.join("config.json"), &["a"]), "name the folder");
    for file in ["model.safetensors", "tokenizer.json", "config.json"] {
        let whole = std::fs::read(path.join(file)).unwrap();
        std::fs::write(path.join(file), &whole[..whole.len() / 2]).unwrap();
        fails(&mut on_folder(path, &["a"]), &format!("cannot read {}: ", path.join(file).display()));
        std::fs::remove_file(path.join(file)).unwrap();
        fails(&mut on_folder(path, &["a"]), &format!("has no {file}"));
    }
}
