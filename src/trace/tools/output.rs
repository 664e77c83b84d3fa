//! Where a tool writes. A failure is one warning, and then the tool is silent.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::options::Destination;

/// Goes straight to standard error, since the program may have no logger.
pub(crate) fn warn(problem: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("falx: FALX_TRACE: {problem}\n").as_bytes());
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Output {
    /// What warnings call it.
    name: String,
    writer: Mutex<Option<Box<dyn Write + Send>>>,
}

impl Output {
    pub fn open(destination: Destination) -> Option<Self> {
        let (name, writer): (_, Box<dyn Write + Send>) = match destination {
            Destination::StandardError => ("standard error".into(), Box::new(io::stderr())),
            Destination::File(path) => match File::create(&path) {
                Ok(file) => (format!("{path:?}"), Box::new(BufWriter::with_capacity(1 << 16, file))),
                Err(error) => {
                    warn(format_args!("cannot write {path:?}: {error}"));
                    return None;
                }
            },
        };
        Some(Self { name, writer: Mutex::new(Some(writer)) })
    }

    /// Writes the text in one piece.
    pub fn write(&self, text: fmt::Arguments<'_>) {
        let (text, mut writer) = (text.to_string(), lock(&self.writer));
        if let Some(Err(error)) = writer.as_mut().map(|writer| writer.write_all(text.as_bytes())) {
            *writer = None;
            warn(format_args!("cannot write {}: {error}", self.name));
        }
    }

    /// Writes the last text. What other threads write afterwards is dropped.
    pub fn close(&self, last: &str) {
        if let Some(mut writer) = lock(&self.writer).take()
            && let Err(error) = writer.write_all(last.as_bytes()).and_then(|()| writer.flush())
        {
            warn(format_args!("cannot write {}: {error}", self.name));
        }
    }
}
