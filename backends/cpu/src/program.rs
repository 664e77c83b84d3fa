//! Builds a program: scalar code for each segment of a kernel, and vector code where that is faster.

use falx_hal::{Error, Result};

use crate::code::Code;
use crate::emit::{Entry, Function, Image, Machine, REGISTER_BYTES, REGISTERS};
use crate::frame::MAX_LANES;
use crate::kernel::{self, Across, Form, Kernel, Node, Region, Root, Shapes};
use crate::pool::STACK_BYTES;
use crate::vectorize::vectorize;

/// The passes recurse as deeply as a kernel nests, whatever stack the caller has.
const COMPILER_STACK_BYTES: usize = 64 << 20;
/// The most nodes in a kernel that gets vector code, which takes several times as long to compile.
const MAX_VECTORIZED: usize = 20_000;
/// The fewest lanes that fill a register.
pub(crate) const MIN_LANES: usize = REGISTER_BYTES / 4;

pub(crate) struct Program {
    pub segments: Vec<Segment>,
    pub roots: Vec<Root>,
    pub words: usize,
    pub carried: Vec<usize>,
    pub has_barriers: bool,
    /// The most instructions that one work-item runs, unless it has a loop.
    pub longest_path: Option<usize>,
    pub image: Image,
}

#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub scalar: Entry,
    /// With its number of lanes.
    pub vector: Option<(Entry, usize)>,
}

/// How to build one program.
pub(crate) struct Request<'a> {
    pub machine: &'a Machine,
    pub words: &'a [u32],
    pub entry_point: &'a str,
    pub fast_math: bool,
    /// See [`Options::lanes`](crate::Options::lanes).
    pub lanes: Option<usize>,
}

impl Request<'_> {
    pub fn build(&self) -> Result<Program> {
        std::thread::scope(|scope| {
            let compiler = std::thread::Builder::new().name("falx-cpu-compile".into()).stack_size(COMPILER_STACK_BYTES);
            match compiler.spawn_scoped(scope, || self.compile()).map(|thread| thread.join()) {
                Ok(Ok(program)) => program,
                Ok(Err(_)) => Err(Error::Build("compiling it panicked, with the message above".into())),
                Err(error) => Err(Error::OutOfMemory(format!("no thread could be started to compile it: {error}"))),
            }
        })
    }

    fn compile(&self) -> Result<Program> {
        let contracts = self.fast_math && self.machine.has_fma();
        let (mut kernel, mut body) = kernel::import(self.words, self.entry_point, contracts)?;
        let longest_path = longest_path(&body);
        kernel::mark_rare_paths(&kernel, &mut body);
        kernel::interchange_loops(&mut kernel, &mut body);
        let segments = kernel::split_at_barriers(&mut kernel, body)?;
        let wants_vectors =
            self.machine.has_vectors() && segments.iter().map(Region::size).sum::<usize>() <= MAX_VECTORIZED;

        let mut image = Image::new(self.machine);
        let mut functions: Vec<(Function, Option<(Function, usize)>)> = Vec::new();
        for (k, segment) in segments.iter().enumerate() {
            let scalar = vectorize(&kernel, segment, &Shapes::default(), 1, self.machine.has_fma());
            let vector = wants_vectors.then(|| self.vector_code(&kernel, segment, &scalar)).flatten();
            let mut add = |code: &Code| image.add(&format!("{}_{k}_x{}", self.entry_point, code.lanes), code);
            functions.push((add(&scalar)?, vector.map(|code| Ok((add(&code)?, code.lanes))).transpose()?));
        }
        if image.stack_bytes > STACK_BYTES / 2 {
            let why = format!("it needs {} bytes of stack, and the limit is {}", image.stack_bytes, STACK_BYTES / 2);
            return Err(Error::Build(format!("{why}; split it into several kernels")));
        }
        image.finish()?;
        let segment = |(scalar, vector): (Function, Option<(Function, usize)>)| Segment {
            scalar: image.entry(scalar),
            vector: vector.map(|(function, lanes)| (image.entry(function), lanes)),
        };
        let segments = functions.into_iter().map(segment).collect();
        let Kernel { roots, words, carried, has_barriers, .. } = kernel;
        Ok(Program { segments, roots, words, carried, has_barriers, longest_path, image })
    }

    fn vector_code(&self, kernel: &Kernel, segment: &Region, scalar: &Code) -> Option<Code> {
        let segment = kernel::speculate(kernel, segment)?;
        let shapes = Shapes::of(kernel, &segment, Across::Bundle);
        let row = kernel.group_size.map_or(MAX_LANES, |[row, ..]| row as usize);
        let code = |lanes: usize| {
            let lanes = lanes.min(1 << row.checked_ilog2()?);
            (lanes >= MIN_LANES).then(|| vectorize(kernel, &segment, &shapes, lanes, self.machine.has_fma()))
        };
        if let Some(lanes) = self.lanes {
            return code(lanes);
        }
        // Two registers for a value hide most of an instruction's latency. Four hide more, if there are enough, but
        // the more lanes share a loop, the longer they wait for the last of them.
        let mut waits = false;
        segment.walk(&mut |node| {
            waits |= matches!(node, Node::Construct(it) if it.form == Form::Loop && shapes.flow(it.label).gathers);
        });
        let is_wider = |code: &Code| code.pressure(REGISTER_BYTES) <= REGISTERS && row.is_multiple_of(MAX_LANES);
        let code = (!waits).then(|| code(MAX_LANES)).flatten().filter(is_wider).or_else(|| code(MAX_LANES / 2))?;
        (code.cost(REGISTER_BYTES) < scalar.cost(REGISTER_BYTES)).then_some(code)
    }
}

fn longest_path(body: &Region) -> Option<usize> {
    let (mut length, mut has_loop) = (0, false);
    body.walk(&mut |node| match node {
        Node::Construct(construct) => has_loop |= construct.form == Form::Loop,
        Node::Inst(inst) if matches!(inst.kind, kernel::Kind::Math(_)) => length += 100,
        Node::Inst(_) => length += 1,
    });
    (!has_loop).then_some(length)
}
