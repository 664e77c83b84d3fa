//! The text form of the IR, for dumps and error messages. Values, labels and bases are numbered in order of appearance.

use std::fmt::{self, Write};
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::{Base, Inst, Jump, Kernel, Kind, Label, Memory, Region, Type, Value};

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { kernel: self, values: Names::new(), labels: Names::new(), bases: Names::new() };
        let parameters: Vec<String> =
            self.parameters.iter().map(|p| format!("{} = {}", p.name, printer.definition(p.value))).collect();
        let mut body = String::new();
        printer.region(&mut body, &self.body, 1)?;
        writeln!(f, "kernel {}({}) {{", self.name, parameters.join(", "))?;
        for (number, base) in printer.bases.order.iter().enumerate() {
            match &self.memories[base.index()] {
                Memory::Global { read_only: true } => writeln!(f, "  m{number}: global, read only"),
                Memory::Global { read_only: false } => writeln!(f, "  m{number}: global"),
                Memory::LocalParameter => writeln!(f, "  m{number}: local"),
                Memory::Local(ty) => writeln!(f, "  m{number}: local {ty}"),
                Memory::Private(ty) => writeln!(f, "  m{number}: private {ty}"),
                Memory::Constant { bytes, .. } => writeln!(f, "  m{number}: constant, {bytes} bytes"),
            }?;
        }
        writeln!(f, "{body}}}")
    }
}

struct Names<T> {
    numbers: FxHashMap<T, usize>,
    order: Vec<T>,
}

impl<T: Copy + Eq + Hash> Names<T> {
    fn new() -> Self {
        Self { numbers: FxHashMap::default(), order: Vec::new() }
    }

    fn of(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with(|| {
            self.order.push(item);
            self.order.len() - 1
        })
    }
}

struct Printer<'k> {
    kernel: &'k Kernel,
    values: Names<Value>,
    labels: Names<Label>,
    bases: Names<Base>,
}

fn lower(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Printer<'_> {
    fn value(&mut self, value: Value) -> String {
        let values = &self.kernel.values;
        if let Some(base) = values.as_base(value) {
            return format!("m{}", self.bases.of(base));
        }
        match (values.ty(value), values.bits(value)) {
            _ if values.is_any(value) => "any".into(),
            (_, None) => format!("v{}", self.values.of(value)),
            (Type::Bool, Some(bits)) => (bits != 0).to_string(),
            (Type::F32, Some(bits)) => format!("{:?}", f32::from_bits(bits as u32)),
            (Type::F64, Some(bits)) => format!("{:?}", f64::from_bits(bits)),
            (_, Some(bits)) => bits.to_string(),
        }
    }

    fn definition(&mut self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.kernel.values.ty(value))
    }

    fn list(&mut self, values: &[Value], show: fn(&mut Self, Value) -> String) -> String {
        values.iter().map(|&value| show(self, value)).collect::<Vec<String>>().join(", ")
    }

    fn region(&mut self, out: &mut String, region: &Region, depth: usize) -> fmt::Result {
        for inst in &region.insts {
            self.inst(out, inst, depth)?;
        }
        let jump = match region.end.jump {
            Jump::Yield if region.end.args.is_empty() => return Ok(()),
            Jump::Yield => "yield".into(),
            Jump::Exit(label) => format!("exit 'l{}", self.labels.of(label)),
            Jump::Never => "never".into(),
        };
        let line = format!("{jump} {}", self.list(&region.end.args, Self::value));
        writeln!(out, "{}{}", "  ".repeat(depth), line.trim_end())
    }

    fn inst(&mut self, out: &mut String, inst: &Inst, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        out.push_str(&indent);
        if !inst.results.is_empty() {
            write!(out, "{} = ", self.list(&inst.results, Self::definition))?;
        }
        let name = match inst.kind {
            Kind::Op(op) => lower(op),
            Kind::Builtin(builtin) => lower(builtin),
            Kind::Check(site) => format!("check#{}", site.0),
            Kind::Block(label) => format!("block 'l{}", self.labels.of(label)),
            Kind::Loop { label, .. } => format!("loop 'l{}", self.labels.of(label)),
            other => lower(other),
        };
        out.push_str(format!("{name} {}", self.list(&inst.args, Self::value)).trim_end());
        for (k, region) in inst.regions.iter().enumerate() {
            if k > 0 && region.insts.is_empty() && region.end.jump == Jump::Yield && region.end.args.is_empty() {
                break;
            }
            if !region.params.is_empty() {
                write!(out, " as {}", self.list(&region.params, Self::definition))?;
            }
            out.push_str(if k == 0 { " {\n" } else { " else {\n" });
            self.region(out, region, depth + 1)?;
            write!(out, "{indent}}}")?;
        }
        if matches!(inst.kind, Kind::Check(_)) || inst.kind.is_collective() {
            write!(out, "  // {}", self.kernel.line(inst.location))?;
        }
        writeln!(out)
    }
}
