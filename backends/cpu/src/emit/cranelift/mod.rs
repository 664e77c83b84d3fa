//! Code to machine code, through Cranelift. Nothing outside this module knows Cranelift's types.

mod control;
mod memory;
mod scalar;
mod vector;

use std::mem::ManuallyDrop;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module};
use falx_hal::{Error, Result};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use self::control::Variables;
use super::{Entry, Image, Machine};
use crate::code::{Code, Features, Isa, Kind, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// The size of a vector register. A wider vector takes several.
const REGISTER_BYTES: usize = 16;

pub(super) fn machine() -> Result<Machine> {
    let unavailable = |why: &dyn std::fmt::Display| {
        Error::Unavailable(format!("it cannot compile for this processor ({why}); use another device"))
    };
    if cfg!(any(target_endian = "big", not(target_pointer_width = "64"))) {
        return Err(unavailable(&"it is not a 64-bit little-endian one"));
    }
    let mut flags = settings::builder();
    // `code::Builder` has already merged and hoisted values. Cranelift's optimiser would only move them back.
    let chosen = [
        ("opt_level", "none"),
        ("enable_verifier", "false"),
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("log2_min_function_alignment", "6"),
    ];
    chosen.into_iter().try_for_each(|(name, value)| flags.set(name, value)).map_err(|it| unavailable(&it))?;
    let isa = cranelift_native::builder().map_err(|why| unavailable(&why))?;
    let target = isa.finish(settings::Flags::new(flags)).map_err(|why| unavailable(&why))?;
    // Cranelift has every vector instruction that is emitted only for these processors.
    let has_vectors = cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) && target.has_round();
    Ok(Machine {
        features: Features { isa: Isa::Portable, has_fma: target.has_native_fma(), has_vectors, ..Features::default() },
        new_image: Box::new(move || Box::new(Jit::new(target.clone()))),
    })
}

struct Jit {
    module: ManuallyDrop<JITModule>,
    functions: Vec<FuncId>,
}

// SAFETY: nothing is done through a shared reference.
unsafe impl Sync for Jit {}

/// The calling convention of an [`Entry`].
fn convention(target: &dyn TargetIsa) -> CallConv {
    if cfg!(target_arch = "x86_64") { CallConv::SystemV } else { target.default_call_conv() }
}

fn failure(error: impl std::fmt::Debug) -> Error {
    Error::Build(format!("Cranelift failed: {error:?}"))
}

impl Jit {
    fn new(target: OwnedTargetIsa) -> Self {
        let mut builder = JITBuilder::with_isa(target, cranelift_module::default_libcall_names());
        builder.symbols(scalar::library());
        Self { module: ManuallyDrop::new(JITModule::new(builder)), functions: Vec::new() }
    }
}

impl Image for Jit {
    fn add(&mut self, name: &str, code: &Code) -> Result<usize> {
        let (mut context, mut scratch) = (self.module.make_context(), FunctionBuilderContext::new());
        context.func.signature.params.push(AbiParam::new(types::I64));
        context.func.signature.call_conv = convention(self.module.isa());
        let id = self.module.declare_function(name, Linkage::Local, &context.func.signature).map_err(failure)?;
        Emitter::run(FunctionBuilder::new(&mut context.func, &mut scratch), self.module.isa(), code);
        self.module.define_function(id, &mut context).map_err(failure)?;
        self.functions.push(id);
        let frame = context.compiled_code().and_then(|code| code.buffer.frame_layout());
        Ok(frame.map_or(0, |frame| frame.frame_to_fp_offset as usize))
    }

    fn finish(&mut self) -> Result<Vec<Entry>> {
        self.module.finalize_definitions().map_err(failure)?;
        // SAFETY: `add` gave each function this signature.
        let entry = |&id| unsafe { std::mem::transmute::<*const u8, Entry>(self.module.get_finalized_function(id)) };
        Ok(self.functions.iter().map(entry).collect())
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: the module is taken once, and whoever calls an entry keeps the image alive.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

/// The registers of a value. In a mask each lane has 32 bits, all alike; a scalar boolean is a byte, 0 or 1.
type Parts = SmallVec<[ir::Value; 4]>;

struct Emitter<'f> {
    b: FunctionBuilder<'f>,
    isa: &'f dyn TargetIsa,
    code: &'f Code,
    frame: ir::Value,
    values: Vec<Parts>,
    is_made: Vec<bool>,
    variables: Variables,
    /// The block after each construct that has an exit.
    exits: Vec<Option<ir::Block>>,
    /// How many loops are round each construct, and round the node that is being emitted.
    nesting: Vec<usize>,
    loops: usize,
    is_rare: bool,
    /// The stack slot for the operands of calls.
    slot: Option<ir::StackSlot>,
    /// The block in which `words` and `pair` are valid.
    recent: Option<ir::Block>,
    /// The words of the frame that have been read.
    words: FxHashMap<(usize, Type), ir::Value>,
    /// The last pair of 32-bit lanes that was extracted.
    pair: Option<((Value, usize), ir::Value)>,
}

fn scalar_type(ty: Type) -> ir::Type {
    match ty {
        Type::Bool => types::I8,
        Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        _ => types::I32,
    }
}

fn register_type(ty: Type) -> ir::Type {
    match ty {
        Type::I64 => types::I64X2,
        Type::F32 => types::F32X4,
        Type::F64 => types::F64X2,
        _ => types::I32X4,
    }
}

fn lanes_in_register(ty: Type) -> usize {
    REGISTER_BYTES / usize::from(lane_bytes(ty))
}

impl<'f> Emitter<'f> {
    fn run(mut b: FunctionBuilder<'f>, isa: &'f dyn TargetIsa, code: &'f Code) {
        let start = b.create_block();
        b.append_block_params_for_function_params(start);
        b.switch_to_block(start);
        b.seal_block(start);
        let mut emitter = Self {
            frame: b.block_params(start)[0],
            b,
            isa,
            code,
            values: vec![Parts::new(); code.insts.len()],
            is_made: control::made_in_place(code),
            variables: Variables::of(code),
            exits: vec![None; code.labels],
            nesting: vec![0; code.labels],
            loops: 0,
            is_rare: false,
            slot: None,
            recent: None,
            words: FxHashMap::default(),
            pair: None,
        };
        if emitter.nodes(&code.body) {
            emitter.b.ins().return_(&[]);
        }
        emitter.b.finalize(isa.frontend_config());
    }

    fn registers(&self, ty: Type) -> usize {
        self.code.lanes / lanes_in_register(ty)
    }

    fn parts(&mut self, value: Value) -> Parts {
        let inst = &self.code[value];
        match (inst.kind, inst.args.first().and_then(|&first| self.code.bits(first))) {
            (Kind::Constant(bits), _) => smallvec![self.constant(inst.ty, bits)],
            (Kind::Word(word), _) => smallvec![self.word(word, inst.ty)],
            (Kind::Ramp(stride), Some(first)) => self.constant_ramp(inst.ty, first, stride),
            _ => self.values[value.0].clone(),
        }
    }

    fn scalar(&mut self, value: Value) -> ir::Value {
        self.parts(value)[0]
    }

    fn inst(&mut self, value: Value) {
        let inst = &self.code[value];
        self.values[value.0] = match inst.kind {
            Kind::Constant(_) | Kind::Word(_) => return,
            Kind::Frame => smallvec![self.frame],
            Kind::Op(op) if inst.is_vector => self.vector_operation(op, value),
            Kind::Op(Op::UExtend) if let Kind::Lane(lane) = self.code[inst.args[0]].kind => {
                smallvec![self.index_in_lane(self.code[inst.args[0]].args[0], lane)]
            }
            Kind::Op(op) => {
                let args: Parts = inst.args.iter().map(|&arg| self.scalar(arg)).collect();
                smallvec![self.operation(op, inst.ty, &args)]
            }
            Kind::Ramp(stride) => self.ramp(inst.args[0], stride),
            Kind::Pack => {
                let lanes: Vec<_> = inst.args.iter().map(|&arg| self.scalar(arg)).collect();
                self.pack(inst.ty, &lanes)
            }
            Kind::Lane(lane) => smallvec![self.lane(inst.args[0], lane)],
            Kind::Any | Kind::All | Kind::Bits => smallvec![self.summary(inst.kind, inst.args[0])],
            Kind::Call(routine) => self.call(routine, inst),
            Kind::Get(variable) => self.get(variable),
            Kind::Set(variable) => return self.set(variable, inst.args[0]),
            Kind::Load(place) => self.load(place, inst),
            Kind::Store(place) => return self.store(place, inst),
            // Cranelift has no such hint.
            Kind::Prefetch(_) => return,
            Kind::Atomic(op, order) => smallvec![self.atomic(op, order, inst)],
            kind => unreachable!("only wide vectors have {kind:?}"),
        };
    }
}
