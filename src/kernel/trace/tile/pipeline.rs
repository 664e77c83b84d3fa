//! A ring of stages in local memory, which are copied some steps before they are used.

use falx_hal::Capabilities;
use falx_ir::{DataType, Kind, Memory, Op, Space, TileOp, Value};

use crate::kernel::trace::tracer::Leaves;
use crate::kernel::trace::types::Record;
use crate::kernel::trace::{Address, Describe, Operand, Shape, Traced, Tracer, Ty};

/// The most stages of a pipeline.
const MAX_STAGES: usize = 16;
/// The local memory that is left for the compiler, which needs a little to report faults.
const SPARE_BYTES: u64 = 16;

struct Ring {
    stage: Ty,
    start: Address,
    length: u64,
    /// The closure that gives the grids and the origins for a step.
    source: Operand,
}

impl Ring {
    fn stage(&self, t: &mut Tracer, step: Value) -> Operand {
        let slot = t.b.op_with(Op::URem, step, self.length);
        Operand::place(self.stage, t.nth(&self.start, self.stage, slot))
    }

    fn start_copies(&self, t: &mut Tracer, step: Value) -> Traced<()> {
        let (stage, step) = (self.stage(t, step), t.usize(step));
        let sources = t.invoke_closure(self.source.clone(), [step]).and_then(|sources| t.variable(sources))?;
        let (tiles, sources) = match t.types.shape(self.stage) {
            Shape::Record(Record::Tuple, _) => (t.parts_of(stage)?, t.parts_of(sources)?),
            _ => (vec![stage], vec![sources]),
        };
        tiles.iter().zip(sources).try_for_each(|(tile, source)| {
            let (tile, source) = (t.local_tile(tile)?, t.parts_of(source)?);
            t.window(&source[0], &source[1]).and_then(|window| t.start_copy(&tile, &window))
        })
    }

    fn start_copies_if_below(&self, t: &mut Tracer, step: Value, steps: Value) -> Traced<()> {
        let exists = t.b.op(Op::ULt, &[step, steps]);
        t.when(exists, |t| self.start_copies(t, step))
    }
}

impl Tracer {
    fn await_copies(&mut self, pending: u64) {
        if self.capabilities.contains(Capabilities::ASYNC_COPIES) {
            self.b.tile_effect(TileOp::AwaitCopies(pending as u8), &[]);
        }
    }

    /// As many of the stages as can overlap and fit beside the local memory that is already declared.
    fn stages_in_use(&self, stages: u64, stage_bytes: u64) -> u64 {
        let declared = self.b.kernel.memories.iter().filter(|it| it.space() == Space::Local).filter_map(Memory::bytes);
        let room = declared.fold(self.local_limit.saturating_sub(SPARE_BYTES), u64::saturating_sub);
        let most = if self.capabilities.contains(Capabilities::ASYNC_COPIES) { stages } else { 1 };
        (room / stage_bytes.max(1)).clamp(1, most)
    }

    /// Calls `consume` for each step, with a stage that holds the tiles that `source` names for it.
    pub(crate) fn pipeline(
        &mut self,
        stage: Describe,
        stages: usize,
        [steps, source, consume]: [&Operand; 3],
    ) -> Traced {
        if !(1..=MAX_STAGES).contains(&stages) {
            return self.refuse(format_args!("a pipeline has {stages} stages; give it from 1 to {MAX_STAGES}"));
        }
        let (stage, steps) = (stage(&mut self.types), self.scalar(steps)?);
        let length = self.stages_in_use(stages as u64, self.types.layout(stage).bytes);
        let ahead = length - 1;
        let base = self.b.kernel.add_memory(Memory::Local(DataType::Array(self.types.data_type(stage).into(), length)));
        let start = Address { base, offset: self.b.size(0), extent: Leaves::new() };
        let (source, consume) = (self.variable(source.clone())?, self.variable(consume.clone())?);
        let ring = Ring { stage, start, length, source };
        let use_stage = |t: &mut Self, step: Value| {
            let stage = ring.stage(t, step);
            let args = [t.usize(step), t.reference(stage, false)?];
            t.invoke_closure(consume.clone(), args).map(drop)
        };
        if ahead == 0 {
            self.count_to(steps, false, |t, step| {
                ring.start_copies(t, step)?;
                t.await_copies(0);
                t.b.barrier();
                use_stage(t, step).map(|()| t.b.barrier())
            })?;
            return self.nothing();
        }

        // Each step's copies are one batch, even if there are none.
        let count = self.b.size(ahead);
        self.count_to(count, true, |t, step| {
            t.await_copies(length);
            ring.start_copies_if_below(t, step, steps)
        })?;
        self.count_to(steps, false, |t, step| {
            // After the barrier this step's stage is whole, and that of the last step is free.
            t.await_copies(ahead - 1);
            t.b.barrier();
            let (first, later) = (t.b.mark(), t.b.offset(step, ahead));
            ring.start_copies_if_below(t, later, steps)?;
            let middle = t.b.mark();
            use_stage(t, step)?;
            // A product in local memory runs by itself, so it should start before the copies do.
            if t.b.since(middle).iter().any(|inst| matches!(inst.kind, Kind::Tile(TileOp::MultiplyLocal(_)))) {
                t.b.swap_since(first, middle);
            }
            Ok(())
        })?;
        // The pipeline may be in a loop, whose next iteration writes the first stages again.
        self.b.barrier();
        self.nothing()
    }
}
