//! Builds a program: scalar code for each segment of a kernel, and vector code where that is faster.

use falx_hal::{Error, Result};
use falx_ir::Verified;

use crate::code::Code;
use crate::emit::{Entry, Image, Machine};
use crate::frame::{MAX_LANES, SUB_GROUP_SIZE};
use crate::kernel::{self, Kernel, Kind, Memory, Region, Restart, Speculated, Storage, Streams, Usage};
use crate::math::Functions;
use crate::pool::STACK_BYTES;
use crate::vectorize::{scalar_code, vector_code};

/// The most instructions in a kernel that gets vector code, which takes several times as long to compile.
const MAX_VECTORIZED: usize = 20_000;
/// About how many instructions a float function stands for.
const FUNCTION_SIZE: usize = 50;
/// The most private memory that one work-group keeps across its barriers.
const MAX_KEPT_BYTES: usize = 256 << 20;
/// The fewest lanes that fill the narrowest register.
pub(crate) const MIN_LANES: usize = 4;

pub(crate) struct Program {
    pub segments: Vec<Segment>,
    /// Those whose addresses are not among the arguments.
    pub memories: Vec<Memory>,
    pub words: usize,
    pub carried: Vec<usize>,
    /// The most instructions that one work-item runs, unless it has a loop.
    pub longest_path: Option<usize>,
    /// The most stack that one of its functions takes.
    pub stack_bytes: usize,
    /// The fewest work-items whose outputs are too large to stay in the caches, if it can store past them.
    pub streams_from: Option<usize>,
    /// It owns the code that the segments point to.
    _image: Box<dyn Image>,
}

pub(crate) struct Segment {
    /// Code that never gives up: from the start of the segment, and then from each checkpoint of the vector code. It is
    /// scalar, unless the kernel has sub-groups.
    pub fallbacks: Vec<Entry>,
    /// Vector code, with its number of lanes.
    pub vector: Option<(Entry, usize)>,
}

impl Program {
    /// The largest work-group for which there is room.
    pub fn max_group_size(&self) -> usize {
        let kept = |memory: &Memory| {
            if let Storage::Private { bytes, is_kept: true, .. } = memory.storage { bytes } else { 0 }
        };
        (MAX_KEPT_BYTES / self.memories.iter().map(kept).sum::<usize>().max(1)).max(1)
    }
}

/// The fallback for a segment in which each bundle is a sub-group, and code that speculates if that has anything to gain.
fn sub_group_code(
    kernel: &mut Kernel,
    functions: &Functions,
    segment: &Region,
    may_speculate: bool,
) -> (Vec<Code>, Option<Code>) {
    let gains = may_speculate && segment.contains(&|inst| matches!(inst.kind, Kind::Rare | Kind::Usually));
    let (exact, hopeful) =
        (kernel::in_lockstep(kernel, segment), gains.then(|| kernel::speculate(kernel, segment)).flatten());
    let code = |segment: Speculated| vector_code(kernel, functions, &segment, &[], SUB_GROUP_SIZE);
    (vec![code(exact)], hopeful.map(code))
}

/// How to build one program.
pub(crate) struct Request<'a> {
    pub machine: &'a Machine,
    pub words: &'a [u32],
    pub entry_point: &'a str,
    pub fast_math: bool,
    pub lanes: Option<usize>,
}

impl Request<'_> {
    pub fn build(&self) -> Result<Program> {
        falx_spirv_reader::read(self.words, self.entry_point, |source| self.compile(source))
    }

    fn compile(&self, source: Verified) -> Result<Program> {
        let contracts = self.fast_math && self.machine.features.has_fma;
        let (mut kernel, mut body) = kernel::lower(source, self.machine.features, contracts)?;
        let uses = body.count(|inst| matches!(inst.kind, Kind::Math(_)));
        let has_loop = body.contains(&|inst| inst.kind.is_loop());
        let longest_path = (!has_loop).then(|| body.size() + FUNCTION_SIZE * uses);
        let functions = &Functions::of(&kernel, &body, self.machine, FUNCTION_SIZE * uses <= MAX_VECTORIZED)?;
        kernel.streams = Streams::of(&kernel, &body);
        kernel.usage = Usage::of(&mut kernel, &body);
        let streams_from = kernel.features.cache_bytes.and_then(|cache| (cache / 2).checked_div(kernel.streams.bytes));
        kernel::mark_rare_paths(&kernel, &mut body);
        kernel::interchange_loops(&mut kernel, &mut body);
        let mut segments = kernel::split_at_barriers(&mut kernel, body)?;
        segments.iter_mut().for_each(|segment| kernel::prefetch_next_turn(&mut kernel, segment));
        let size = segments.iter().map(Region::size).sum::<usize>() + FUNCTION_SIZE * uses;
        let wants_vectors = self.machine.features.has_vectors && size <= MAX_VECTORIZED;

        let (mut image, mut shapes, mut stack_bytes) = (self.machine.new_image(), Vec::new(), 0);
        for (k, segment) in segments.iter().enumerate() {
            let (fallbacks, vector) = if kernel.has_sub_groups {
                sub_group_code(&mut kernel, functions, segment, wants_vectors)
            } else {
                let mut scalars = vec![scalar_code(&kernel, functions, segment)];
                let vector = wants_vectors.then(|| self.vectorized(&mut kernel, functions, segment, &mut scalars));
                (scalars, vector.transpose()?.flatten())
            };
            for (j, code) in fallbacks.iter().chain(&vector).enumerate() {
                let name = format!("{}_{k}_{j}_x{}", self.entry_point, code.lanes);
                stack_bytes = image.add(&name, code)?.max(stack_bytes);
            }
            shapes.push((fallbacks.len(), vector.map(|code| code.lanes)));
        }
        if stack_bytes > STACK_BYTES / 2 {
            let why = format!("it needs {stack_bytes} bytes of stack, and the limit is {}", STACK_BYTES / 2);
            return Err(Error::Build(format!("{why}; split it into several kernels")));
        }
        let mut entries = image.finish()?.into_iter();
        let segment = |(fallbacks, lanes): (usize, Option<usize>)| Segment {
            fallbacks: entries.by_ref().take(fallbacks).collect(),
            vector: lanes.and_then(|lanes| Some((entries.next()?, lanes))),
        };
        let segments = shapes.into_iter().map(segment).collect();
        let Kernel { mut memories, words, carried, .. } = kernel;
        memories.retain(|memory| memory.storage != Storage::Global);
        Ok(Program { segments, memories, words, carried, longest_path, stack_bytes, streams_from, _image: image })
    }

    /// Returns vector code if it is faster than scalar code, and then adds its restarts to `scalars`.
    fn vectorized(
        &self,
        kernel: &mut Kernel,
        functions: &Functions,
        segment: &Region,
        scalars: &mut Vec<Code>,
    ) -> Result<Option<Code>> {
        let Some(mut speculated) = kernel::speculate(kernel, segment) else { return Ok(None) };
        let memories = kernel.memories.len();
        let restarts = kernel::restarts(kernel, segment, &speculated.checkpoints)?;
        restarts.iter().for_each(|restart| speculated.shapes.add_varying(&restart.saves));
        let code = self.best_width(kernel, functions, &speculated, &restarts);
        let code = code.filter(|code| self.lanes.is_some() || code.cost() < scalars[0].cost());
        match code {
            Some(_) => scalars.extend(restarts.iter().map(|it| scalar_code(kernel, functions, &it.rest))),
            None => kernel.memories.truncate(memories),
        }
        Ok(code)
    }

    fn best_width(
        &self,
        kernel: &Kernel,
        functions: &Functions,
        segment: &Speculated,
        restarts: &[Restart],
    ) -> Option<Code> {
        let row = kernel.ir.group_size.map_or(MAX_LANES, |[row, ..]| row as usize);
        let code = |lanes: usize| {
            let lanes = lanes.min(1 << row.checked_ilog2()?);
            (lanes >= MIN_LANES).then(|| vector_code(kernel, functions, segment, restarts, lanes))
        };
        if let Some(lanes) = self.lanes {
            return code(lanes);
        }
        // A second register for each value hides an instruction's latency, if there are enough. But the more lanes share
        // a loop, the longer they wait for the last of them.
        let isa = self.machine.features.isa;
        let usual = (isa.register_bytes() / 4).max(2 * MIN_LANES);
        let waits =
            segment.region.contains(&|it| matches!(it.kind, Kind::Loop(label) if segment.shapes.flow(label).gathers));
        // If one bundle can cover a group's whole row, loops pass over memory only once, which is worth some spills.
        let room =
            if kernel.ir.group_size.is_some() && row == 2 * usual { 2 * isa.registers() } else { isa.registers() };
        let may_widen = row.is_multiple_of(2 * usual) && (isa.is_wide() || !waits);
        may_widen.then(|| code(2 * usual)).flatten().filter(|code| code.pressure() <= room).or_else(|| code(usual))
    }
}
