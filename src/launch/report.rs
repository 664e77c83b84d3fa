//! Turns the records that a kernel leaves into errors and text.

use std::fmt;
use std::sync::Arc;

use falx_ir::Site;
use falx_runtime::Report;
use falx_spirv_codegen::fault::Record;
use rustc_hash::FxHashMap;

use crate::kernel::trace::{Cause, FaultSite, Message};
use crate::{Error, ErrorKind};

/// The fault sites and messages that the records of one variant refer to by number.
pub(crate) struct Reporter {
    pub kernel: &'static str,
    /// How many of a fault's details are the work-item's id.
    pub dimensions: usize,
    pub sites: Vec<FaultSite>,
    pub messages: Vec<Message>,
}

impl Reporter {
    /// Describes these checks, one on each line.
    pub fn list(&self, checks: &[Site]) -> String {
        let describe = |site: &Site| {
            let FaultSite { line, cause } = self.sites[site.0 as usize];
            let fault = match cause {
                Cause::Index => "indexed past the end",
                Cause::BackwardSlice => "took a slice that ends before it starts",
                Cause::Plain(text) => text,
                Cause::Panic(_) => "panicked",
            };
            format!("{line}:{}: faults if it {fault}\n", line.column)
        };
        checks.iter().map(describe).collect()
    }

    /// Makes the error for a fault record. `first` is the number of this variant's first site.
    fn error(&self, record: &[u8; 64], first: u32) -> Error {
        let found =
            Record::read(record).and_then(|it| Some((*self.sites.get((it.site.0 - first) as usize)?, it.details)));
        let Some((FaultSite { line, cause }, details)) = found else {
            return Error::new(ErrorKind::Fault, format!("kernel `{}` left a damaged fault record", self.kernel));
        };
        let (work_item, details) = details.split_at(self.dimensions);
        let (a, b) = (details[0] as usize, details[1] as usize);
        let message = match cause {
            Cause::Index => "indexed past the end".into(),
            Cause::BackwardSlice => format!("took a slice that starts at {a} and ends at {b}"),
            Cause::Plain(text) => text.into(),
            Cause::Panic(message) => {
                let arguments: Vec<u8> = details.iter().flat_map(|word| word.to_le_bytes()).collect();
                format!("panicked with \"{}\"", message.text(&arguments))
            }
        };
        let work_item = work_item.iter().map(|&id| id as usize).collect();
        let bounds = matches!(cause, Cause::Index).then_some((a, b));
        falx_runtime::fault(self.kernel, message, (line.file, line.line, line.column), work_item, bounds).into()
    }
}

/// Prints the records that `subject` left. `message` looks a message up by its number.
fn show<'a>(mut records: &[u8], cut: bool, subject: fmt::Arguments<'_>, message: impl Fn(u32) -> Option<&'a Message>) {
    let mut text = String::new();
    while let Some(&[a, b, c, d, w, x, y, z]) = records.split_off(..8) {
        let (number, words) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([w, x, y, z]) as usize);
        let message = number.checked_sub(1).and_then(&message);
        let Some((message, arguments)) = message.zip(records.split_off(..8 * words)) else { break };
        text.push_str(&message.text(arguments));
    }
    if cut {
        text.push_str(&format!("[the output of {subject} was cut at 1 MiB]\n"));
    }
    falx_runtime::print(text);
}

impl Report for Reporter {
    fn fault(&self, record: &[u8; 64]) -> Error {
        self.error(record, 0)
    }

    fn print(&self, bytes: &[u8], cut: bool) {
        show(bytes, cut, format_args!("kernel `{}`", self.kernel), |number| self.messages.get(number as usize));
    }
}

/// The reporters of a graph, whose kernels share records. Each has its own range of numbers for sites and messages.
#[derive(Default)]
pub(crate) struct Reporters {
    /// Each reporter with its first number, in rising order.
    ranges: Vec<(u32, Arc<Reporter>)>,
    /// The first number of each reporter, by its address.
    known: FxHashMap<usize, u32>,
    next: u32,
}

impl Reporters {
    /// Adds a reporter if it is new, and returns the first number of its range.
    pub fn enrol(&mut self, reporter: &Arc<Reporter>) -> u32 {
        *self.known.entry(Arc::as_ptr(reporter).addr()).or_insert_with(|| {
            self.ranges.push((self.next, Arc::clone(reporter)));
            let after = self.next + reporter.sites.len().max(reporter.messages.len()) as u32;
            std::mem::replace(&mut self.next, after)
        })
    }

    fn owner(&self, number: u32) -> Option<&(u32, Arc<Reporter>)> {
        self.ranges[..self.ranges.partition_point(|range| range.0 <= number)].last()
    }
}

impl Report for Reporters {
    fn fault(&self, record: &[u8; 64]) -> Error {
        match Record::read(record).and_then(|it| self.owner(it.site.0)) {
            Some((first, reporter)) => reporter.error(record, *first),
            None => Error::new(ErrorKind::Fault, "a replay left a damaged fault record"),
        }
    }

    fn print(&self, bytes: &[u8], cut: bool) {
        let message =
            |number: u32| self.owner(number).and_then(|(first, it)| it.messages.get((number - first) as usize));
        show(bytes, cut, format_args!("a replay"), message);
    }
}
