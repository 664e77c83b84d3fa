//! Where a tool writes. A failure silences the tool, and is one warning.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::options::Destination;
use crate::executor::console::unlocked_stderr;
use crate::executor::shielded;

/// Whoever set `FALX_TRACE` must hear of a mistake, so a warning that no logger takes goes to standard error.
pub(crate) fn warn(problem: fmt::Arguments<'_>) {
    let logged = shielded(|| log::log_enabled!(log::Level::Warn).then(|| log::warn!("FALX_TRACE: {problem}")));
    if logged != Ok(Some(())) {
        let _ = unlocked_stderr().write_all(format!("falx: FALX_TRACE: {problem}\n").as_bytes());
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Output {
    /// What warnings call it.
    name: String,
    writer: Mutex<Option<io::Result<Box<dyn Write + Send>>>>,
}

impl Output {
    pub fn open(destination: Destination) -> Option<Self> {
        let (name, writer): (_, Box<dyn Write + Send>) = match destination {
            Destination::StandardError => ("standard error".into(), unlocked_stderr()),
            Destination::File(path) => match File::create(&path) {
                Ok(file) => (format!("{path:?}"), Box::new(BufWriter::with_capacity(1 << 16, file))),
                Err(error) => {
                    warn(format_args!("cannot write {path:?}: {error}"));
                    return None;
                }
            },
        };
        Some(Self { name, writer: Mutex::new(Some(Ok(writer))) })
    }

    /// Writes the text in one piece. The executor's lock may be held, so a failure is kept from the logger until the
    /// close.
    pub fn write(&self, text: fmt::Arguments<'_>) {
        let (text, mut writer) = (text.to_string(), lock(&self.writer));
        if let Some(Ok(open)) = &mut *writer
            && let Err(error) = open.write_all(text.as_bytes())
        {
            *writer = Some(Err(error));
        }
    }

    /// Writes the last text. What other threads write afterwards is dropped.
    pub fn close(&self, last: &str) {
        let writer = lock(&self.writer).take();
        let end = |mut open: Box<dyn Write + Send>| open.write_all(last.as_bytes()).and_then(|()| open.flush());
        if let Some(Err(error)) = writer.map(|writer| writer.and_then(end)) {
            warn(format_args!("cannot write {}: {error}", self.name));
        }
    }
}
