//! Cooperative matrices, and the imported functions for tiles that the HAL describes.

use falx_ir::{Factor, Half, Inst, LocalProduct, TileOp, Type, Value};
use spirv::{CooperativeMatrixOperands as Signed, CooperativeMatrixUse as Use, Op as Code, StorageClass, Word};

use super::Emitter;
use super::binary::Instruction;
use super::binary::Operand::{self, IdRef, LiteralBit32};

/// An argument of an imported function: its type, and its value.
type Argument = (Word, Operand);

impl Emitter<'_> {
    pub(super) fn tile(&mut self, op: TileOp, inst: &Inst) {
        match op {
            TileOp::Multiply(factor) => self.multiply(factor, inst),
            TileOp::LoadBlocks { transposes } => {
                let arguments = vec![self.words_at(StorageClass::Workgroup, inst), self.number(transposes)];
                let (ty, id) = (self.module.ty(Type::WORDS), self.id(inst.results[0]));
                self.call("__falx_load_blocks", (ty, id), arguments);
            }
            TileOp::Address => {
                let pointer = self.address(inst, Type::WORDS);
                self.define(inst.results[0], Code::ConvertPtrToU, vec![pointer]);
            }
            TileOp::MultiplyLocal(product) => self.multiply_local(product, inst),
            TileOp::CopyAsync => {
                let from = self.words_at(StorageClass::CrossWorkgroup, inst);
                let arguments = vec![self.argument(inst.args[2]), from, self.argument(inst.args[3])];
                self.call_for_effect("__falx_copy_async", arguments);
            }
            TileOp::Agree => unreachable!("the passes leave no {op:?} to emit"),
            TileOp::AwaitCopies(pending) => {
                let pending = self.number(pending);
                self.call_for_effect("__falx_await_copies", vec![pending]);
            }
        }
    }

    fn words_at(&mut self, class: StorageClass, access: &Inst) -> Argument {
        (self.pointer_to(class, Type::WORDS), self.address(access, Type::WORDS))
    }

    fn argument(&mut self, value: Value) -> Argument {
        (self.module.ty(self.kernel.values.ty(value)), IdRef(self.id(value)))
    }

    fn number(&mut self, number: impl Into<u64>) -> Argument {
        (self.module.ty(Type::I32), IdRef(self.module.constant(Type::I32, number.into())))
    }

    fn call(&mut self, name: &str, (ty, id): (Word, Word), arguments: Vec<Argument>) {
        let (types, mut operands): (Vec<Word>, Vec<Operand>) = arguments.into_iter().unzip();
        operands.insert(0, IdRef(self.module.import(name, ty, &types)));
        self.push(Instruction::new(Code::FunctionCall, Some(ty), Some(id), operands));
    }

    fn call_for_effect(&mut self, name: &str, arguments: Vec<Argument>) {
        let result = (self.module.void(), self.module.id());
        self.call(name, result, arguments);
    }

    fn extract(&mut self, composite: Word, results: &[Value]) {
        for (k, &result) in (0..).zip(results) {
            self.define(result, Code::CompositeExtract, vec![IdRef(composite), LiteralBit32(k)]);
        }
    }

    /// Makes a cooperative matrix of a lane's components, and returns its type and its id.
    fn matrix(&mut self, factor: Factor, usage: Use, components: &[Value]) -> (Word, Word) {
        let float = match factor {
            Factor::Half(half) if usage != Use::MatrixAccumulatorKHR => Some(self.module.half(half)),
            _ => None,
        };
        let component = float.unwrap_or_else(|| self.module.ty(self.kernel.values.ty(components[0])));
        let shape = [[16, factor.depth()], [factor.depth(), 8], [16, 8]][usage as usize];
        let (ty, mut matrix) = self.module.matrix(component, shape, usage);
        for (k, &value) in (0..).zip(components) {
            let value = self.id(value);
            let value = float.map_or(value, |float| self.temporary(Code::Bitcast, float, vec![IdRef(value)]));
            matrix = self.temporary(Code::CompositeInsert, ty, vec![IdRef(value), IdRef(matrix), LiteralBit32(k)]);
        }
        (ty, matrix)
    }

    fn multiply(&mut self, factor: Factor, inst: &Inst) {
        let [left, right, sums] = factor.split(&inst.args);
        let (_, left) = self.matrix(factor, Use::MatrixAKHR, left);
        let (_, right) = self.matrix(factor, Use::MatrixBKHR, right);
        let (ty, sums) = self.matrix(factor, Use::MatrixAccumulatorKHR, sums);
        let mut operands = vec![IdRef(left), IdRef(right), IdRef(sums)];
        operands.extend((factor == Factor::I8).then_some(Operand::from(
            Signed::MATRIX_A_SIGNED_COMPONENTS_KHR
                | Signed::MATRIX_B_SIGNED_COMPONENTS_KHR
                | Signed::MATRIX_C_SIGNED_COMPONENTS_KHR
                | Signed::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        )));
        let result = self.temporary(Code::CooperativeMatrixMulAddKHR, ty, operands);
        self.extract(result, &inst.results);
    }

    fn multiply_local(&mut self, product: LocalProduct, inst: &Inst) {
        let array = self.module.array(Type::F32, inst.results.len() as u64);
        let sums = self.operands(&inst.args[2..]);
        let sums = self.temporary(Code::CompositeConstruct, array, sums);
        let mut arguments = vec![self.argument(inst.args[0]), self.argument(inst.args[1])];
        arguments.extend([(array, IdRef(sums)), self.number(product.half == Half::Bf16), self.number(product.depth)]);
        arguments.extend(product.is_across.map(|flag| self.number(flag)));
        let result = self.module.id();
        self.call(&format!("__falx_multiply_local_{}", 2 * inst.results.len()), (array, result), arguments);
        self.extract(result, &inst.results);
    }
}
