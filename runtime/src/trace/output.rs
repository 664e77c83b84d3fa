//! Where a tool writes. After a failed write the tool writes nothing more, and one warning is given.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use parking_lot::Mutex;

use super::options::Destination;
use crate::output::console::unlocked_stderr;
use crate::output::logging::TARGET;
use crate::sync::catch_panic;

/// Reports a problem with `FALX_TRACE`: to the logger, or to standard error if no logger takes warnings.
pub fn warn(problem: fmt::Arguments<'_>) {
    let warn = || log::warn!(target: TARGET, "FALX_TRACE: {problem}");
    let logged = catch_panic(|| log::log_enabled!(target: TARGET, log::Level::Warn).then(warn));
    if logged != Ok(Some(())) {
        let _ = unlocked_stderr().write_all(format!("falx: FALX_TRACE: {problem}\n").as_bytes());
    }
}

pub(super) struct Output {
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

    /// Writes the text in one piece. The executor's lock may be held, so a failure is not logged until
    /// [`close`](Self::close).
    pub fn write(&self, text: fmt::Arguments<'_>) {
        let (text, mut writer) = (text.to_string(), self.writer.lock());
        if let Some(Ok(open)) = &mut *writer
            && let Err(error) = open.write_all(text.as_bytes())
        {
            *writer = Some(Err(error));
        }
    }

    /// Writes the last text. What other threads write afterwards is dropped.
    pub fn close(&self, last: &str) {
        let writer = self.writer.lock().take();
        let end = |mut open: Box<dyn Write + Send>| open.write_all(last.as_bytes()).and_then(|()| open.flush());
        if let Some(Err(error)) = writer.map(|writer| writer.and_then(end)) {
            warn(format_args!("cannot write {}: {error}", self.name));
        }
    }
}
