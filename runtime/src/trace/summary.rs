//! `summary`: tables of where the time went, written at exit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use parking_lot::Mutex;

use super::escape::plain;
use super::output::Output;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Table {
    Functions,
    NativeFunctions,
    Kernels,
    Transfers,
}

impl Table {
    fn title(self) -> &'static str {
        match self {
            Self::Functions => "Hot functions (host time)",
            Self::NativeFunctions => "Hot driver functions (host time)",
            Self::Kernels => "Hot kernels (device time)",
            Self::Transfers => "Transfers (device time)",
        }
    }
}

#[derive(Clone, Copy)]
struct Row {
    calls: u64,
    total: Duration,
    min: Duration,
    max: Duration,
    bytes: u64,
}

const EMPTY: Row = Row { calls: 0, total: Duration::ZERO, min: Duration::MAX, max: Duration::ZERO, bytes: 0 };

type Rows = BTreeMap<String, Row>;

pub(super) struct Summary {
    output: Output,
    /// The tables of each device, by the device's name.
    tables: Mutex<BTreeMap<String, BTreeMap<Table, Rows>>>,
}

/// Like `entry`, but it allocates only for a new key.
fn slot<'a, V>(map: &'a mut BTreeMap<String, V>, key: &str, new: V) -> &'a mut V {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), new);
    }
    map.get_mut(key).expect("it is there")
}

impl Summary {
    pub fn new(output: Output) -> Self {
        Self { output, tables: Mutex::default() }
    }

    pub fn add(&self, device: &str, table: Table, name: &str, took: Duration, bytes: u64) {
        let mut tables = self.tables.lock();
        let row = slot(slot(&mut tables, device, BTreeMap::new()).entry(table).or_default(), name, EMPTY);
        (row.calls, row.total, row.bytes) = (row.calls + 1, row.total.saturating_add(took), row.bytes + bytes);
        (row.min, row.max) = (row.min.min(took), row.max.max(took));
    }

    pub fn close(&self) {
        let mut text = String::new();
        for (device, tables) in self.tables.lock().iter() {
            text += &format!("\nFalx summary for {}\n", plain(device));
            tables.iter().for_each(|(table, rows)| text += &render(*table, rows));
        }
        self.output.close(if text.is_empty() { "\nFalx summary: no device was used\n" } else { &text });
    }
}

fn render(table: Table, rows: &Rows) -> String {
    let mut rows: Vec<_> = rows.iter().map(|(name, row)| (plain(name), *row)).collect();
    rows.sort_by_key(|(_, row)| Reverse(row.total));
    let all: f64 = rows.iter().map(|(_, row)| row.total.as_secs_f64()).sum();
    let width = rows.iter().map(|(name, _)| name.chars().count().min(200)).fold(16, usize::max);
    let mut text = format!("\n{}\n  {:width$} {:>9}", table.title(), "name", "calls");
    let _ = write!(text, " {:>10} {:>7} {:>10} {:>10} {:>10}", "total", "share", "mean", "min", "max");
    if table == Table::Transfers {
        let _ = write!(text, " {:>14} {:>8}", "bytes", "GB/s");
    }
    let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
    for (name, Row { calls, total, min, max, bytes }) in rows {
        let (share, mean) = (100.0 * ratio(total.as_secs_f64(), all), total.div_f64(calls as f64));
        let _ = write!(text, "\n  {name:width$} {calls:>9} {total:>10.2?} {share:>6.1}%");
        let _ = write!(text, " {mean:>10.2?} {min:>10.2?} {max:>10.2?}");
        if table == Table::Transfers {
            let _ = write!(text, " {bytes:>14} {:>8.2}", ratio(bytes as f64, total.as_nanos() as f64));
        }
    }
    text + "\n"
}
