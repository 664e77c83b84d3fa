//! Lays out a function's constants and blocks, and encodes its instructions.

use iced_x86::{Code, Encoder, IcedError, Instruction, OpKind, Register};
use regalloc2::{Block as BlockId, Edit, Function as _, Inst as InstId, InstOrEdit, VReg};

use super::allocate::Allocated;
use super::function::{Address, Arg, Base, End, Heat, Size, Step};
use super::stack::{FRAME, Instructions, Stack, register};

const POOL_ALIGNMENT: usize = 64;
const LOOP_ALIGNMENT: usize = 32;
/// The longest instruction that does nothing and that every processor decodes quickly.
const LONG_NOP: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
/// The most empty blocks that a jump is threaded through.
const THREADED_BLOCKS: usize = 64;

/// Appends a function to `bytes`. Returns where it is entered, and the bytes of stack that it takes.
pub(super) fn encode(allocated: &Allocated, bytes: &mut Vec<u8>) -> Result<(usize, usize), IcedError> {
    let function = &allocated.graph.function;
    bytes.resize(bytes.len().next_multiple_of(POOL_ALIGNMENT), 0);
    let pool = bytes.len();
    bytes.extend(&function.pool);
    bytes.resize(bytes.len().next_multiple_of(POOL_ALIGNMENT), 0);
    let (stack, trampoline) = (Stack::of(allocated), bytes.len());
    let mut writer = Writer { allocated, stack, pool, trampoline, bytes, encoder: Encoder::new(64), jumps: Vec::new() };
    if function.has_calls {
        writer.write_all(writer.stack.trampoline())?;
    }
    let entry = writer.bytes.len();
    writer.write_all(writer.stack.prologue())?;
    writer.blocks()?;
    Ok((entry, writer.stack.bytes))
}

struct Writer<'w> {
    allocated: &'w Allocated,
    stack: Stack,
    /// Where the constants and the trampoline start.
    pool: usize,
    trampoline: usize,
    bytes: &'w mut Vec<u8>,
    encoder: Encoder,
    /// The end of each jump, and its target block.
    jumps: Vec<(usize, usize)>,
}

impl Writer<'_> {
    fn write(&mut self, instruction: &Instruction) -> Result<(), IcedError> {
        let address = self.bytes.len() as u64;
        self.encoder.set_buffer(std::mem::take(self.bytes));
        let length = self.encoder.encode(instruction, address);
        *self.bytes = self.encoder.take_buffer();
        length.map(drop)
    }

    fn write_all(&mut self, instructions: Instructions) -> Result<(), IcedError> {
        instructions?.iter().try_for_each(|instruction| self.write(instruction))
    }

    /// The first block that does something, on the way from this one.
    fn threaded(&self, mut block: usize) -> usize {
        let Allocated { graph, output } = self.allocated;
        for _ in 0..THREADED_BLOCKS {
            let is_empty = output.block_insts_and_edits(graph, BlockId::new(block)).nth(1).is_none();
            match graph.function.blocks[block].end {
                End::Jump(next, _) if is_empty => block = next,
                _ => break,
            }
        }
        block
    }

    fn blocks(&mut self) -> Result<(), IcedError> {
        let blocks = &self.allocated.graph.function.blocks;
        let targets: Vec<usize> = (0..blocks.len()).map(|block| self.threaded(block)).collect();
        let (mut is_reached, mut is_aligned) = (vec![false; blocks.len()], vec![false; blocks.len()]);
        for (block, &target) in blocks.iter().zip(&targets) {
            is_reached[target] = true;
            is_aligned[target] |= block.is_loop_header && block.heat == Heat::Usual;
        }
        let mut order: Vec<usize> = (0..blocks.len()).filter(|&block| block == 0 || is_reached[block]).collect();
        order.sort_by_key(|&block| blocks[block].heat);

        let mut starts = vec![0; blocks.len()];
        for (k, &block) in order.iter().enumerate() {
            if is_aligned[block] {
                self.align();
            }
            starts[block] = self.bytes.len();
            self.body(block)?;
            let next = order.get(k + 1).copied();
            let otherwise = match blocks[block].end {
                End::Return => {
                    self.write_all(self.stack.epilogue())?;
                    continue;
                }
                End::Jump(target, _) => targets[target],
                End::Branch(condition, arms) => {
                    let [yes, no] = arms.map(|arm| targets[arm]);
                    let is_swapped = Some(yes) == next || Some(no) != next && blocks[no].heat > blocks[yes].heat;
                    let (condition, taken, other) =
                        if is_swapped { (condition.opposite(), no, yes) } else { (condition, yes, no) };
                    self.jump(condition.uses().jump, taken)?;
                    other
                }
            };
            if Some(otherwise) != next {
                self.jump(Code::Jmp_rel32_64, otherwise)?;
            }
        }
        for &(end, target) in &self.jumps {
            self.bytes[end - 4..end].copy_from_slice(&(starts[target].wrapping_sub(end) as i32).to_le_bytes());
        }
        Ok(())
    }

    fn align(&mut self) {
        let gap = self.bytes.len().next_multiple_of(LOOP_ALIGNMENT) - self.bytes.len();
        self.bytes.extend(LONG_NOP.repeat(gap / LONG_NOP.len()));
        // The short instruction that does nothing takes any number of prefixes for the operand's size.
        self.bytes.extend((0..gap % LONG_NOP.len()).rev().map(|left| if left == 0 { 0x90 } else { 0x66 }));
    }

    /// The distance is filled in once every block has its place.
    fn jump(&mut self, code: Code, target: usize) -> Result<(), IcedError> {
        self.write(&Instruction::with_branch(code, 0)?)?;
        self.jumps.push((self.bytes.len(), target));
        Ok(())
    }

    fn body(&mut self, block: usize) -> Result<(), IcedError> {
        let Allocated { graph, output } = self.allocated;
        let first = graph.block_insns(BlockId::new(block)).first().index();
        for item in output.block_insts_and_edits(graph, BlockId::new(block)) {
            match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => self.write(&self.stack.transfer(from, to)?)?,
                InstOrEdit::Inst(id) => {
                    let steps = graph.function.blocks[block].insts.get(id.index() - first).map(|inst| &inst.steps);
                    steps.into_iter().flatten().try_for_each(|step| self.write(&self.instruction(id, step)?))?;
                }
            }
        }
        Ok(())
    }

    fn register(&self, inst: InstId, name: VReg, size: Size) -> Register {
        let index = self.allocated.graph.inst_operands(inst).iter().position(|operand| operand.vreg() == name);
        let place = self.allocated.output.inst_allocs(inst)[index.expect("every register is an operand")];
        register(place.as_reg().expect("every operand asks for a register"), size)
    }

    fn instruction(&self, id: InstId, step: &Step) -> Result<Instruction, IcedError> {
        let (mut instruction, mut operand) = (Instruction::with(Code::Nopd), 0);
        instruction.set_code(step.code);
        for &arg in &step.args {
            match arg {
                Arg::Use(reg) | Arg::Def(reg) | Arg::EarlyDef(reg) | Arg::Again(reg) | Arg::Modify(reg, _) => {
                    instruction.try_set_op_register(operand, self.register(id, reg.name, reg.size))?;
                }
                Arg::Count(_) => instruction.try_set_op_register(operand, Register::CL)?,
                Arg::Memory(address) => {
                    instruction.try_set_op_kind(operand, OpKind::Memory)?;
                    self.set_address(&mut instruction, id, address);
                }
                Arg::Immediate(kind, number) => {
                    instruction.try_set_op_kind(operand, kind)?;
                    instruction.try_set_immediate_i64(operand, number)?;
                }
                Arg::Trampoline => return Instruction::with_branch(step.code, self.trampoline as u64),
                Arg::Masked(mask) | Arg::MaskedAgain(mask) => {
                    instruction.set_op_mask(self.register(id, mask, Size::Mask));
                    continue;
                }
                Arg::Zeroing | Arg::Lock | Arg::FixedUse(..) | Arg::FixedDef(..) => continue,
            }
            operand += 1;
        }
        instruction.set_zeroing_masking(step.args.contains(&Arg::Zeroing));
        instruction.set_has_lock_prefix(step.args.contains(&Arg::Lock));
        Ok(instruction)
    }

    fn set_address(&self, instruction: &mut Instruction, id: InstId, address: Address) {
        let (base, start) = match address.base {
            Base::Reg(name) => (self.register(id, name, Size::Qword), 0),
            Base::Frame => (FRAME, 0),
            Base::Scratch => (Register::RSP, self.stack.scratch),
            Base::Pool => (Register::RIP, self.pool),
        };
        let displacement = start as i64 + i64::from(address.offset);
        instruction.set_memory_base(base);
        instruction.set_memory_displacement64(displacement as u64);
        // A size of one lets the encoder choose the shortest that fits.
        instruction.set_memory_displ_size(if base == Register::RIP { 8 } else { (displacement != 0).into() });
        if let Some((index, scale)) = address.index {
            instruction.set_memory_index(self.register(id, index.name, index.size));
            instruction.set_memory_index_scale(scale.into());
        }
    }
}
