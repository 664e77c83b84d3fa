//! Removes dead code, and allocates registers through `regalloc2`.

use regalloc2::{
    Block as BlockId, Inst as InstId, InstRange, MachineEnv, Operand, OperandKind, Output, PReg, PRegSet,
    RegAllocError, RegClass, RegallocOptions, VReg,
};

use super::function::{Block, End, Function, Heat};
use crate::code::Isa;

/// The size that spill slots are counted in.
pub(super) const SLOT_BYTES: usize = 8;

/// A function, and the place of each of its operands.
pub(super) struct Allocated {
    pub graph: Graph,
    pub output: Output,
}

/// A function as `regalloc2` sees it. Its blocks are numbered in their order, and each ends with one more instruction
/// for its jump.
pub(super) struct Graph {
    pub function: Function,
    /// The number of the first instruction of each block, and then the number of all instructions.
    starts: Vec<usize>,
    /// The operands of all instructions, and the index of the first of each.
    operands: Vec<Operand>,
    first_operands: Vec<usize>,
    /// For each instruction, whether it ends the function, if it ends a block.
    ends: Vec<Option<bool>>,
    successors: Vec<Vec<BlockId>>,
    predecessors: Vec<Vec<BlockId>>,
}

pub(super) fn allocate(mut function: Function) -> Result<Allocated, RegAllocError> {
    renumber_blocks(&mut function);
    remove_dead_code(&mut function);
    let graph = Graph::new(function);
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..RegallocOptions::default() };
    let output = regalloc2::run(&graph, &environment(graph.function.isa), &options)?;
    Ok(Allocated { graph, output })
}

fn environment(isa: Isa) -> MachineEnv {
    let set = |class: RegClass, numbers: &mut dyn Iterator<Item = usize>| {
        numbers.fold(PRegSet::empty(), |set, number| set.with(PReg::new(number, class)))
    };
    // Register 4 is the stack pointer, and 7 holds the frame. The first mask register cannot mask an instruction.
    let preferred_regs_by_class = [
        set(RegClass::Int, &mut (0..16).filter(|number| ![4, 7].contains(number))),
        set(RegClass::Float, &mut (0..isa.registers())),
        set(RegClass::Vector, &mut (1..8)),
    ];
    MachineEnv {
        preferred_regs_by_class,
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

fn renumber_blocks(function: &mut Function) {
    let mut numbers = vec![0; function.blocks.len()];
    function.order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
    function.blocks = function.order.iter().map(|&block| std::mem::take(&mut function.blocks[block])).collect();
    for block in &mut function.blocks {
        match &mut block.end {
            End::Jump(target, _) => *target = numbers[*target],
            End::Branch(_, targets) => *targets = targets.map(|target| numbers[target]),
            End::Return => {}
        }
    }
}

/// The selector emits a value where it is defined, and again wherever it fuses into a user. This drops what is left over.
fn remove_dead_code(function: &mut Function) {
    let (mut needed, mut operands) = (Vec::new(), Vec::new());
    let mut sources: Vec<smallvec::SmallVec<[VReg; 4]>> = vec![Default::default(); function.registers];
    let of_kind = |operands: &[Operand], kind| -> smallvec::SmallVec<[VReg; 4]> {
        operands.iter().filter(|it| it.kind() == kind).map(|it| it.vreg()).collect()
    };
    for block in &function.blocks {
        for inst in &block.insts {
            operands.clear();
            inst.operands(&mut operands);
            let uses = of_kind(&operands, OperandKind::Use);
            of_kind(&operands, OperandKind::Def).iter().for_each(|def| sources[def.vreg()] = uses.clone());
            needed.extend(uses.into_iter().filter(|_| inst.has_effect));
        }
        if let End::Jump(target, args) = &block.end {
            function.blocks[*target].params.iter().zip(args).for_each(|(param, &arg)| sources[param.vreg()].push(arg));
        }
    }
    let mut is_live = vec![false; function.registers];
    while let Some(register) = needed.pop() {
        if !std::mem::replace(&mut is_live[register.vreg()], true) {
            needed.extend(&sources[register.vreg()]);
        }
    }

    let params: Vec<Vec<VReg>> = function.blocks.iter().map(|block| block.params.clone()).collect();
    for block in &mut function.blocks {
        block.params.retain(|param| is_live[param.vreg()]);
        block.insts.retain(|inst| {
            operands.clear();
            inst.operands(&mut operands);
            inst.has_effect || of_kind(&operands, OperandKind::Def).iter().any(|def| is_live[def.vreg()])
        });
        if let End::Jump(target, args) = &mut block.end {
            let mut params = params[*target].iter();
            args.retain(|_| params.next().is_some_and(|param| is_live[param.vreg()]));
        }
    }
}

impl Graph {
    fn new(function: Function) -> Self {
        let (mut starts, mut operands, mut first_operands, mut ends) = (vec![0], Vec::new(), vec![0], Vec::new());
        let (mut successors, mut predecessors) = (Vec::new(), vec![Vec::new(); function.blocks.len()]);
        for (number, block) in function.blocks.iter().enumerate() {
            for inst in &block.insts {
                inst.operands(&mut operands);
                first_operands.push(operands.len());
                ends.push(None);
            }
            first_operands.push(operands.len());
            ends.push(Some(matches!(block.end, End::Return)));
            starts.push(ends.len());
            let targets = match &block.end {
                End::Jump(target, _) => std::slice::from_ref(target),
                End::Branch(_, targets) => targets,
                End::Return => &[],
            };
            targets.iter().for_each(|&target| predecessors[target].push(BlockId::new(number)));
            successors.push(targets.iter().map(|&target| BlockId::new(target)).collect());
        }
        Self { function, starts, operands, first_operands, ends, successors, predecessors }
    }

    fn block(&self, block: BlockId) -> &Block {
        &self.function.blocks[block.index()]
    }
}

impl regalloc2::Function for Graph {
    fn num_insts(&self) -> usize {
        self.ends.len()
    }

    fn num_blocks(&self) -> usize {
        self.function.blocks.len()
    }

    fn entry_block(&self) -> BlockId {
        BlockId::new(0)
    }

    fn block_insns(&self, block: BlockId) -> InstRange {
        InstRange::new(InstId::new(self.starts[block.index()]), InstId::new(self.starts[block.index() + 1]))
    }

    fn block_succs(&self, block: BlockId) -> &[BlockId] {
        &self.successors[block.index()]
    }

    fn block_preds(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: BlockId) -> &[VReg] {
        &self.block(block).params
    }

    fn is_ret(&self, inst: InstId) -> bool {
        self.ends[inst.index()] == Some(true)
    }

    fn is_branch(&self, inst: InstId) -> bool {
        self.ends[inst.index()] == Some(false)
    }

    fn branch_blockparams(&self, block: BlockId, _: InstId, _: usize) -> &[VReg] {
        if let End::Jump(_, args) = &self.block(block).end { args } else { &[] }
    }

    fn inst_operands(&self, inst: InstId) -> &[Operand] {
        &self.operands[self.first_operands[inst.index()]..self.first_operands[inst.index() + 1]]
    }

    fn inst_clobbers(&self, _: InstId) -> PRegSet {
        PRegSet::empty()
    }

    fn num_vregs(&self) -> usize {
        self.function.registers
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Float { self.function.widest.bytes() / SLOT_BYTES } else { 1 }
    }

    fn is_block_cold(&self, block: BlockId) -> bool {
        self.block(block).heat == Heat::Rare
    }
}
