//! Atomics, barriers and shuffles. An atomic that orders other accesses is a relaxed one between fences.

use falx_hal::Result;
use falx_spirv_decode::{
    Atomic, AtomicOp, Collective, Combine, Group, Operation, Region, Route, Scope, Space, ValueId,
};

use crate::printer::Printer;
use crate::{Dialect, unsupported};

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";

impl Printer<'_> {
    pub fn barrier(&mut self, scope: Scope) -> Result<()> {
        if scope != Scope::WorkGroup {
            return unsupported(scope);
        }
        match self.stops {
            Some(_) => self.stop(),
            None => self.line(self.dialect.pick(BARRIER, "__syncthreads();")),
        }
        Ok(())
    }

    /// Goes to the single barrier, and on from here afterwards.
    pub fn stop(&mut self) {
        let stop = *self.stops.insert(self.stops.unwrap_or(0) + 1);
        self.line(format_args!("stop = {stop}; goto meet; after_{stop}:;"));
    }

    /// Prints the body. With one barrier it is a loop, each turn of which runs from one stop to the next.
    pub fn body(&mut self, body: &Region<'_>) -> Result<()> {
        let instructions = self.function.order.iter().flat_map(|block| &self.function.blocks[block.0].instructions);
        let barriers = instructions.filter(|it| matches!(it.operation, Operation::Barrier(..))).count();
        if barriers == 0 || self.dialect != (Dialect::OpenCl { one_barrier: true }) {
            return self.region(body, &[]);
        }
        self.stops = Some(0);
        // PoCL puts a barrier on each way back to a loop's head, even one that only some work-items take. So there must
        // be just one, and `volatile` keeps the compiler from going round the switch, which would make more.
        self.line("volatile u32 resume; u32 stop = 0; start: resume = stop; switch (resume) {");
        let cases_at = self.text.len();
        self.line("}");
        self.region(body, &[])?;
        let cases = (1..=self.stops.unwrap_or(0)).map(|stop| format!("    case {stop}: goto after_{stop};\n"));
        self.text.insert_str(cases_at, &cases.collect::<String>());
        self.line(format_args!("stop = 0; meet: {BARRIER} if (stop != 0) goto start;"));
        Ok(())
    }

    /// The whole work-group takes part, so the mask has every lane that exists.
    pub fn shuffle(&self, group: &Group) -> Result<String> {
        match (self.dialect, group.scope, group.collective, self.bits(group.value)) {
            (Dialect::Cuda, Scope::SubGroup, Collective::Fetch(Route::Index, lane), 32 | 64) => Ok(format!(
                "__shfl_sync(~0u >> (32 - warp_items()), {}, {})",
                self.value(group.value)?,
                self.value(lane)?
            )),
            _ => unsupported(group),
        }
    }

    pub fn atomic(&mut self, atomic: &Atomic, result: Option<ValueId>) -> Result<()> {
        let (expression, ordering) = (self.relaxed(atomic)?, atomic.ordering);
        if ordering.release || ordering.sequential {
            self.line("FENCE();");
        }
        match atomic.op {
            AtomicOp::Store => self.line(format_args!("{expression};")),
            _ => self.define(result, &expression)?,
        }
        if ordering.acquire || ordering.sequential {
            self.line("FENCE();");
        }
        Ok(())
    }

    fn relaxed(&self, atomic: &Atomic) -> Result<String> {
        let (address, space @ (Space::Global | Space::Local), pointee) = self.address(atomic.pointer)? else {
            return unsupported("an atomic operation on private memory");
        };
        let (bits, qualifier) = (self.module.types.bits(pointee), self.dialect.qualifier(space)?);
        let ty = match atomic.op {
            AtomicOp::Combine(Combine::SMin | Combine::SMax) => format!("i{bits}"),
            _ => self.type_name(pointee)?.into(),
        };
        let pointer = |volatile: &str| format!("({volatile}{qualifier}{ty}*){}", address.text);
        let mut value =
            atomic.value.map(|it| Ok(format!("({ty}){}", self.value(it)?))).transpose()?.unwrap_or_default();
        let (opencl, cuda) = match (atomic.op, atomic.comparator) {
            (AtomicOp::Load, _) => return Ok(format!("*{}", pointer("volatile "))),
            (AtomicOp::Store, _) => return Ok(format!("*{} = {value}", pointer("volatile "))),
            (AtomicOp::Combine(Combine::FAdd), _) if self.dialect == Dialect::Cuda => {
                ("", if bits == 32 { "atomic_add_f32" } else { "atomicAdd" })
            }
            _ if ty.starts_with('f') => return unsupported(atomic.op),
            (AtomicOp::CompareExchange, Some((expected, _))) => {
                value = format!("{}, {value}", self.value(expected)?);
                ("cmpxchg", "atomicCAS")
            }
            (AtomicOp::Sub, _) => {
                value = format!("0 - {value}");
                ("add", "atomicAdd")
            }
            (AtomicOp::Exchange, _) => ("xchg", "atomicExch"),
            (AtomicOp::Combine(Combine::IAdd), _) => ("add", "atomicAdd"),
            (AtomicOp::Combine(Combine::SMin | Combine::UMin), _) => ("min", "atomicMin"),
            (AtomicOp::Combine(Combine::SMax | Combine::UMax), _) => ("max", "atomicMax"),
            (AtomicOp::Combine(Combine::And), _) => ("and", "atomicAnd"),
            (AtomicOp::Combine(Combine::Or), _) => ("or", "atomicOr"),
            (AtomicOp::Combine(Combine::Xor), _) => ("xor", "atomicXor"),
            _ => return unsupported(atomic.op),
        };
        Ok(match self.dialect {
            Dialect::OpenCl { .. } => {
                format!("{}_{opencl}({}, {value})", if bits == 64 { "atom" } else { "atomic" }, pointer("volatile "))
            }
            Dialect::Cuda => format!("{cuda}({}, {value})", pointer("")),
        })
    }
}
