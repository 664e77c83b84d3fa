//! Code to machine code, through Cranelift. Nothing outside this module knows Cranelift's types.

mod control;
mod memory;
mod scalar;
mod vector;

use std::mem::ManuallyDrop;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage, Module};
use falx_hal::{Error, Result};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use self::control::Variables;
use crate::code::{Code, Kind, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// The size of a vector register. A wider vector takes several.
pub(crate) const REGISTER_BYTES: usize = 16;

/// The vector registers that Cranelift allocates.
pub(crate) const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };

/// A compiled function. It takes the address of a frame.
pub(crate) type Entry = unsafe extern "C" fn(*mut u64);

/// The host's processor.
#[derive(Clone)]
pub(crate) struct Machine(OwnedTargetIsa);

impl Machine {
    pub fn host() -> Result<Self> {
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
        isa.finish(settings::Flags::new(flags)).map(Self).map_err(|why| unavailable(&why))
    }

    pub fn name(&self) -> String {
        self.0.triple().architecture.to_string()
    }

    pub fn has_fma(&self) -> bool {
        self.0.has_native_fma()
    }

    /// Whether Cranelift has every vector instruction that is emitted.
    pub fn has_vectors(&self) -> bool {
        cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) && self.0.has_round()
    }
}

/// The machine code of one program, which is freed with it.
pub(crate) struct Image {
    module: ManuallyDrop<JITModule>,
    /// The most stack that one of its functions takes.
    pub stack_bytes: usize,
}

// SAFETY: through a shared reference, only the addresses of finished functions are read.
unsafe impl Sync for Image {}

/// A function of an image.
#[derive(Clone, Copy)]
pub(crate) struct Function(FuncId);

fn failure(error: impl std::fmt::Debug) -> Error {
    Error::Build(format!("Cranelift failed: {error:?}"))
}

impl Image {
    pub fn new(machine: &Machine) -> Self {
        let mut builder = JITBuilder::with_isa(machine.0.clone(), cranelift_module::default_libcall_names());
        builder.symbols(scalar::library());
        Self { module: ManuallyDrop::new(JITModule::new(builder)), stack_bytes: 0 }
    }

    /// The name is for profilers, and no two functions share one.
    pub fn add(&mut self, name: &str, code: &Code) -> Result<Function> {
        let (mut context, mut scratch) = (self.module.make_context(), FunctionBuilderContext::new());
        context.func.signature.params.push(AbiParam::new(types::I64));
        let id = self.module.declare_function(name, Linkage::Local, &context.func.signature).map_err(failure)?;
        Emitter::run(FunctionBuilder::new(&mut context.func, &mut scratch), self.module.isa(), code);
        self.module.define_function(id, &mut context).map_err(failure)?;
        let frame = context.compiled_code().and_then(|code| code.buffer.frame_layout());
        self.stack_bytes = self.stack_bytes.max(frame.map_or(0, |frame| frame.frame_to_fp_offset as usize));
        Ok(Function(id))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.module.finalize_definitions().map_err(failure)
    }

    /// A function of this image, which is finished. It lasts as long as the image.
    pub fn entry(&self, function: Function) -> Entry {
        // SAFETY: `add` gave it this signature, in the host's calling convention.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.module.get_finalized_function(function.0)) }
    }
}

impl Drop for Image {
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
            Kind::Atomic(op, order) => smallvec![self.atomic(op, order, inst)],
        };
    }
}
