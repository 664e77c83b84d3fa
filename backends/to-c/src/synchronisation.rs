//! Atomics, barriers, shuffles and votes. An atomic that orders other accesses is a relaxed one between fences.

use falx_hal::Result;
use falx_ir::{AtomicOp, Inst, Kind, Order, Space};

use crate::printer::Printer;
use crate::{Dialect, unsupported};

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";

impl Printer<'_> {
    pub fn barrier(&mut self) {
        if self.tiles.has_local_products {
            self.line("publish_to_tensor_cores();");
        }
        match self.stops {
            Some(_) => self.stop(),
            None => self.line(self.dialect.pick(BARRIER, "__syncthreads();")),
        }
    }

    /// Prints a stop: a jump to the single barrier, and a label at which to resume after it.
    pub fn stop(&mut self) {
        let stop = *self.stops.insert(self.stops.unwrap_or(0) + 1);
        self.line(format_args!("stop = {stop}; goto meet; after_{stop}:;"));
    }

    /// Prints the body. With a single barrier it is a loop, each iteration of which runs from one stop to the next.
    pub fn body(&mut self) -> Result<()> {
        let body = &self.kernel.body;
        if self.dialect != (Dialect::OpenCl { one_barrier: true }) || !body.contains(&|it| it.kind == Kind::Barrier) {
            return self.region(body, &[]);
        }
        self.stops = Some(0);
        // PoCL puts a barrier on each back edge of a loop, even one that only some work-items take. So there must be
        // just one back edge. `volatile` keeps the compiler from threading jumps past the switch, which would add more,
        // and PoCL 5.0 aborts on some kernels unless `stop` is volatile too.
        self.line("volatile u32 resume, stop = 0, never = 0; start: resume = stop; switch (resume) {");
        let cases_at = self.text.len();
        self.line("}");
        self.region(body, &[])?;
        let cases = (1..=self.stops.unwrap_or(0)).map(|stop| format!("    case {stop}: goto after_{stop};\n"));
        self.text.insert_str(cases_at, &cases.collect::<String>());
        self.line(format_args!("stop = 0; meet: {BARRIER} if (stop != 0) goto start;"));
        Ok(())
    }

    /// Prints a collective instruction of a sub-group. The whole warp takes part, so the mask has every lane that exists.
    pub fn in_warp(&mut self, inst: &Inst) -> Result<()> {
        let args: Vec<String> = inst.args.iter().map(|&arg| self.value(arg)).collect();
        let call = match inst.kind {
            _ if self.dialect != Dialect::Cuda => return unsupported(inst.kind),
            Kind::SubGroupBarrier => "__syncwarp(warp_mask());".into(),
            Kind::Any(_) => format!("__any_sync(warp_mask(), {}) != 0", args[0]),
            Kind::Ballot => format!("__ballot_sync(warp_mask(), {})", args[0]),
            Kind::Shuffle(_) if self.ty(inst.args[0]).bits() >= 32 => {
                format!("__shfl_sync(warp_mask(), {}, (u32){})", args[0], args[1])
            }
            _ => return unsupported(inst.kind),
        };
        match inst.results.split_first() {
            None => self.line(call),
            Some((&first, higher_words)) => {
                self.define(first, &call);
                higher_words.iter().for_each(|&word| self.define(word, "0"));
            }
        }
        Ok(())
    }

    pub fn atomic(&mut self, op: AtomicOp, order: Order, inst: &Inst) -> Result<()> {
        let expression = self.relaxed(op, inst)?;
        if order.releases() {
            self.line("FENCE();");
        }
        match inst.results.first() {
            Some(&old) => self.define(old, &expression),
            None => self.line(format_args!("{expression};")),
        }
        if order.acquires() {
            self.line("FENCE();");
        }
        Ok(())
    }

    fn relaxed(&self, op: AtomicOp, inst: &Inst) -> Result<String> {
        if ![Space::Global, Space::Local].into_iter().any(|space| self.kernel.is_in(inst.args[0], space)) {
            return unsupported("an atomic operation on private memory");
        }
        let accessed = self.kernel.accessed_type(inst);
        let ty = match op {
            AtomicOp::SMin | AtomicOp::SMax => format!("i{}", accessed.bits()),
            _ => self.dialect.type_name(accessed),
        };
        let pointer = |volatile: &str| format!("({volatile}{}{ty}*){}", self.qualifier(inst), self.address(inst));
        let operands: Vec<String> = inst.args[2..].iter().map(|&arg| format!("({ty}){}", self.value(arg))).collect();
        let operands = format!("{}{}", if op == AtomicOp::Sub { "0 - " } else { "" }, operands.join(", "));
        let (opencl, cuda) = match op {
            AtomicOp::Load => return Ok(format!("*{}", pointer("volatile "))),
            AtomicOp::Store => return Ok(format!("*{} = {operands}", pointer("volatile "))),
            AtomicOp::FAdd if self.dialect != Dialect::Cuda => return unsupported(op),
            AtomicOp::FAdd if accessed.bits() == 32 => ("", "atomic_add_f32"),
            AtomicOp::Add | AtomicOp::Sub | AtomicOp::FAdd => ("add", "atomicAdd"),
            AtomicOp::CompareSwap => ("cmpxchg", "atomicCAS"),
            AtomicOp::Swap => ("xchg", "atomicExch"),
            AtomicOp::SMin | AtomicOp::UMin => ("min", "atomicMin"),
            AtomicOp::SMax | AtomicOp::UMax => ("max", "atomicMax"),
            AtomicOp::And => ("and", "atomicAnd"),
            AtomicOp::Or => ("or", "atomicOr"),
            AtomicOp::Xor => ("xor", "atomicXor"),
        };
        let prefix = if accessed.bits() == 64 { "atom" } else { "atomic" };
        Ok(match self.dialect {
            Dialect::OpenCl { .. } => format!("{prefix}_{opencl}({}, {operands})", pointer("volatile ")),
            Dialect::Cuda => format!("{cuda}({}, {operands})", pointer("")),
        })
    }
}
