//! Turns the records that a kernel leaves into errors and text.

use falx_spirv_codegen::fault::Record;
use falx_spirv_codegen::ir::Site;

use crate::executor::Report;
use crate::kernel::trace::{Cause, FaultSite, Message};
use crate::{Error, ErrorKind, Fault};

/// What the records of one variant refer to.
pub(super) struct Reporter {
    pub kernel: &'static str,
    /// How many of a fault's details are the work-item's id.
    pub dimensions: usize,
    pub sites: Vec<FaultSite>,
    pub messages: Vec<Message>,
}

impl Reporter {
    /// A line for each of these checks.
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

    fn text(&self, mut records: &[u8]) -> String {
        let mut text = String::new();
        while let Some(&[a, b, c, d, w, x, y, z]) = records.split_off(..8) {
            let (number, words) =
                (u32::from_le_bytes([a, b, c, d]) as usize, u32::from_le_bytes([w, x, y, z]) as usize);
            let message = number.checked_sub(1).and_then(|index| self.messages.get(index));
            let Some((message, arguments)) = message.zip(records.split_off(..8 * words)) else { break };
            text.push_str(&message.text(arguments));
        }
        text
    }
}

impl Report for Reporter {
    fn fault(&self, record: &[u8; 64]) -> Error {
        let found = Record::read(record).and_then(|it| Some((*self.sites.get(it.site.0 as usize)?, it.details)));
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
        let is_index = matches!(cause, Cause::Index);
        Error::from(Fault {
            kernel: self.kernel.into(),
            message,
            file: line.file.into(),
            line: line.line,
            column: line.column,
            work_item: work_item.iter().map(|&id| id as usize).collect(),
            index: is_index.then_some(a),
            length: is_index.then_some(b),
        })
    }

    fn print(&self, bytes: &[u8], cut: bool) {
        let mut text = self.text(bytes);
        if cut {
            text.push_str(&format!("[the output of kernel `{}` was cut at 1 MiB]\n", self.kernel));
        }
        // A closed pipe is no reason to fail the kernel.
        let _ = std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes());
    }
}
