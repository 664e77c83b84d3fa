//! Checks, assertions, panics and `println!`.

use falx_ir::{AtomicOp, Line, MAX_CHECK_DETAILS, Op, Order, Site, Type, Value};

use super::{Id, Input, Operand, Resource, Traced, Tracer};

/// The size of the area that one launch prints to. A record is one word with the message's number plus one and the
/// count of words that follow, then the [`Packed`](super::Packed) arguments. A zero word marks the end.
const PRINT_BYTES: u64 = 1 << 20;
/// The records follow a header whose first `u32` counts their bytes.
const PRINT_HEADER: u64 = 16;

/// A point at which a kernel can fault. The details in its fault record start with the work-item's id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FaultSite {
    pub line: Line,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cause {
    /// The other details are the index and the length.
    Index,
    /// The other details are the start and the end.
    BackwardSlice,
    /// A fault with no other details. The text follows the kernel's name in the message.
    Plain(&'static str),
    /// The other details are the message's arguments.
    Panic(Message),
}

/// A format string, and the host code that fills it in.
#[derive(Clone, Copy, Debug)]
pub struct Message {
    pub(super) template: &'static str,
    pub(super) format: fn(&mut &[u8]) -> Option<String>,
}

impl Message {
    /// Formats [`Packed`](super::Packed) arguments. Returns the bare template if they are incomplete.
    pub(crate) fn text(&self, mut arguments: &[u8]) -> String {
        (self.format)(&mut arguments).unwrap_or_else(|| self.template.into())
    }
}

impl Tracer {
    /// Emits a check of `condition`, and returns a copy of `value` that depends on the check.
    pub(crate) fn check(&mut self, cause: Cause, condition: Value, value: Value, details: &[Value]) -> Value {
        self.sites.push(FaultSite { line: self.b.line(), cause });
        let details: smallvec::SmallVec<[Value; MAX_CHECK_DETAILS]> =
            self.item.iter().chain(details).copied().collect();
        self.b.check(Site(self.sites.len() as u32 - 1), condition, value, &details)
    }

    /// Returns the values that `args` refer to and their packed size, or `None` if one holds a reference.
    fn printable(&mut self, args: &[Id]) -> Traced<Option<(Vec<Operand>, u64)>> {
        let args = args.iter().map(|&id| self.peeled(self.get(id)?)).collect::<Traced<Vec<Operand>>>()?;
        let layouts = || args.iter().map(|arg| self.types.layout(arg.ty));
        let bytes = layouts().fold(0, |bytes: u64, layout| bytes.saturating_add(layout.packed));
        Ok((!layouts().any(|layout| layout.has_references)).then_some((args, bytes)))
    }

    /// `panic!`. Arguments that do not fit in a fault record are left out of the message.
    #[track_caller]
    pub fn panic(&mut self, mut message: Message, args: &[Id]) {
        self.attempt(|t| {
            let words = match t.printable(args)? {
                Some((args, bytes)) if bytes <= 8 * (MAX_CHECK_DETAILS - t.item.len()) as u64 => t.pack(&args)?,
                _ => {
                    message.format = |_| None;
                    Vec::new()
                }
            };
            let never = t.b.constant(Type::Bool, 0);
            t.check(Cause::Panic(message), never, never, &words);
            t.b.never();
            Ok(())
        });
    }

    /// `print!`.
    #[track_caller]
    pub fn print(&mut self, message: Message, args: &[Id]) {
        self.attempt(|t| {
            let mut words = match t.printable(args)? {
                Some((args, ..=4096)) => t.pack(&args)?,
                Some(_) => return t.refuse("more than 4096 bytes are printed at once; print them in a loop"),
                None => return t.refuse("a value that holds a reference is printed; print what it points to"),
            };
            t.messages.push(message);
            let (base, header, first) = t.print_area();
            let first = t.b.resize(first, false, Type::I64);
            words.insert(0, t.b.op_with(Op::Add, first, t.messages.len() as u64 | (words.len() as u64) << 32));
            t.append(base, header, &words)
        });
    }

    fn print_area(&mut self) -> (Value, Value, Value) {
        self.print.unwrap_or_else(|| {
            let (base, header) = self.global_memory("print", Resource::Print, false);
            let first = self.scalar_input("first_message", Type::I32, Input::FirstNumber);
            *self.print.insert((base, header, first))
        })
    }

    fn append(&mut self, base: Value, header: Value, record: &[Value]) -> Traced<()> {
        let bytes = 8 * record.len() as u64;
        let atomic = |t: &mut Self, op: AtomicOp, args: &[Value]| {
            let old = t.b.atomic(op, Order::Relaxed, Type::I32, args).expect("both give a value");
            t.b.resize(old, false, Type::I64)
        };
        self.block(|t, done| {
            // Once the area has overflowed, nothing more is added to the count, so that it cannot wrap.
            let used = atomic(t, AtomicOp::Load, &[base, header]);
            let is_open = t.b.op_with(Op::ULe, used, PRINT_BYTES);
            t.b.exit_unless(is_open, done);
            let claim = t.b.constant(Type::I32, bytes);
            let start = atomic(t, AtomicOp::Add, &[base, header, claim]);
            let starts_inside = t.b.op_with(Op::ULt, start, PRINT_BYTES);
            t.b.exit_unless(starts_inside, done);

            let at = t.b.op(Op::Add, &[header, start]);
            let (at, fits) = (t.b.offset(at, PRINT_HEADER), t.b.op_with(Op::ULe, start, PRINT_BYTES - bytes));
            let end_mark = t.b.size(0);
            t.b.store(base, at, end_mark);
            t.b.exit_unless(fits, done);
            for (k, &word) in record.iter().enumerate() {
                let at = t.b.offset(at, 8 * k as u64);
                t.b.store(base, at, word);
            }
            Ok(())
        })
    }
}
