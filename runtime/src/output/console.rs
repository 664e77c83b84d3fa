//! Writes to standard output and standard error, even while a thread of the program holds their locks.
//!
//! That thread may be waiting for the very command whose output is due, so the runtime cannot wait for those locks.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

/// How long a kernel's output waits for the lock on standard output before it bypasses the lock.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

/// A second handle on a standard stream, which has no lock and no buffer.
#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// Standard error without its lock. It has no buffer, so the order of all writes to it is kept.
pub fn unlocked_stderr() -> Box<dyn Write + Send> {
    match duplicate(io::stderr()) {
        Ok(file) => Box::new(file),
        Err(_) => Box::new(io::stderr()),
    }
}

/// Writes a kernel's output to standard output, and returns when it is written. A closed pipe is no error.
///
/// The standard library has no `try_lock`, so another thread tries to take the lock. If it cannot, the text bypasses
/// the lock. It still follows every whole line that was printed before, since standard output buffers only a line.
pub fn print(text: String) {
    /// The thread of an earlier call that timed out. It may still be waiting for the lock.
    static WAITING: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
    let mut waiting = WAITING.lock();
    // Whichever thread takes the text writes it.
    let text: Arc<Mutex<Option<String>>> = Arc::new(Mutex::new(Some(text)));
    if waiting.as_ref().is_none_or(JoinHandle::is_finished) {
        *waiting = try_under_lock(Arc::clone(&text));
    }
    let unwritten = text.lock().take();
    if let Some(text) = unwritten {
        let _ = match duplicate(io::stdout()) {
            Ok(mut file) => file.write_all(text.as_bytes()),
            Err(_) => io::stdout().write_all(text.as_bytes()),
        };
    } else if let Some(writer) = waiting.take() {
        let _ = writer.join();
    }
}

/// Starts a thread that takes the lock and then the text. Returns when it has written the text, or after a timeout.
fn try_under_lock(text: Arc<Mutex<Option<String>>>) -> Option<JoinHandle<()>> {
    let (alive, signs_of_life) = mpsc::channel::<()>();
    let write = move || {
        let _ = alive.send(());
        let mut stdout = io::stdout().lock();
        let unwritten = text.lock().take();
        if let Some(text) = unwritten {
            let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        }
    };
    let writer: JoinHandle<()> = thread::Builder::new().name("falx-print".into()).spawn(write).ok()?;
    // The first wait ends when the thread starts, and the second when it ends.
    let _ = signs_of_life.recv();
    let _ = signs_of_life.recv_timeout(LOCK_TIMEOUT);
    Some(writer)
}
