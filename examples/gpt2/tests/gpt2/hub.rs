//! Downloads, from a stand-in for the hub that each test runs on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use crate::command::{fails, gpt2, scripted_folder, succeeds};

/// Returns the address of a server that passes each connection to `answer`.
fn serve(answer: impl Fn(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().for_each(answer));
    endpoint
}

/// Answers as the hub would if the folder were its only model, `tiny/model`.
fn answer_from(folder: &Path, mut stream: TcpStream) -> std::io::Result<()> {
    let request: Vec<_> = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
    let Some(file) = request[0].split(' ').nth(1).unwrap().strip_prefix("/tiny/model/resolve/main/") else {
        return write!(stream, "HTTP/1.0 401 Unauthorized\r\n\r\n");
    };
    let Ok(bytes) = std::fs::read(folder.join(file)) else {
        return write!(stream, "HTTP/1.0 404 Not Found\r\n\r\n");
    };
    let (commit, tag, length) = ("1".repeat(40), file.replace('.', "-"), bytes.len());
    write!(stream, "HTTP/1.0 200 OK\r\nX-Repo-Commit: {commit}\r\nETag: {tag}\r\nContent-Length: {length}\r\n\r\n")?;
    if request[0].starts_with("GET") { stream.write_all(&bytes) } else { Ok(()) }
}

fn on_hub(endpoint: &str, home: &Path, model: &str) -> Command {
    let mut command = gpt2();
    // The empty environment keeps proxies out of it.
    command.env_clear().env("FALX_CACHE", "off").env("HF_ENDPOINT", endpoint).env("HF_HOME", home);
    command.args(["--model", model, "a"]);
    command
}

#[test]
fn a_model_is_downloaded_once_and_then_works_offline() {
    let (folder, home) = (scripted_folder("abc"), tempfile::tempdir().unwrap());
    let served = folder.path().to_owned();
    let (online, offline) = (serve(move |stream| drop(answer_from(&served, stream))), serve(drop));
    fails(&mut on_hub(&offline, home.path(), "tiny/model"), "cannot get config.json of tiny/model from the hub");
    assert_eq!(succeeds(&mut on_hub(&online, home.path(), "tiny/model")).0, "abc\n");
    assert_eq!(succeeds(&mut on_hub(&offline, home.path(), "tiny/model")).0, "abc\n");
}

#[test]
fn what_the_hub_lacks_is_named() {
    let (folder, home) = (scripted_folder("abc"), tempfile::tempdir().unwrap());
    std::fs::remove_file(folder.path().join("model.safetensors")).unwrap();
    let served = folder.path().to_owned();
    let endpoint = serve(move |stream| drop(answer_from(&served, stream)));
    fails(&mut on_hub(&endpoint, home.path(), "tiny/typo"), "the hub has no model of that name");
    fails(&mut on_hub(&endpoint, home.path(), "tiny/model"), "tiny/model, if there is one, has no model.safetensors");
}
