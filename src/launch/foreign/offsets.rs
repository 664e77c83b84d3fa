//! Lets a foreign kernel take views. The HAL passes the start of an allocation, and a view may start anywhere in one.
//! So a new entry point takes an offset for each buffer, adds it to the pointer, and calls the original.

use spirv::{Capability, Op, StorageClass};

const HEADER_WORDS: usize = 5;
const BOUND: usize = 3;

struct Instruction {
    code: u32,
    operands: Vec<u32>,
}

impl Instruction {
    fn new(op: Op, operands: &[u32]) -> Self {
        Self { code: op as u32, operands: operands.to_vec() }
    }

    fn is(&self, op: Op) -> bool {
        self.code == op as u32
    }
}

struct Editor {
    instructions: Vec<Instruction>,
    bound: u32,
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Returns the module with the entry point `inner` replaced by a wrapper named `outer`, or `None` if it is malformed.
/// The wrapper takes the parameters of `inner`, then a `u64` byte offset for each one that points to a buffer.
pub(super) fn wrap(words: &[u32], inner: &str, outer: &str) -> Option<Vec<u32>> {
    let swapped = *words.first()? != spirv::MAGIC_NUMBER;
    let words: Vec<u32> = words.iter().map(|&word| if swapped { word.swap_bytes() } else { word }).collect();
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS)?;
    let mut editor = Editor { instructions: Vec::new(), bound: header[BOUND] };
    while let Some(&first) = rest.first() {
        let operands = rest.split_off(..first as usize >> 16)?.get(1..)?.to_vec();
        editor.instructions.push(Instruction { code: first & 0xffff, operands });
    }

    let wrapper = editor.id()?;
    let function = editor.retarget(inner, outer, wrapper)?;
    editor.add_wrapper(wrapper, function)?;

    let mut words = header.to_vec();
    words[BOUND] = editor.bound;
    for Instruction { code, operands } in editor.instructions {
        words.push(u32::from(u16::try_from(operands.len() + 1).ok()?) << 16 | code);
        words.extend(operands);
    }
    Some(words)
}

impl Editor {
    fn id(&mut self) -> Option<u32> {
        self.bound = self.bound.checked_add(1)?;
        Some(self.bound - 1)
    }

    /// The operands that follow the id in the declaration of a type.
    fn declaration(&self, op: Op, id: u32) -> Option<&[u32]> {
        self.instructions.iter().filter(|it| it.is(op)).find_map(|it| it.operands.strip_prefix(&[id]))
    }

    /// Returns the id of a type, and declares the type if it is new.
    fn declare(&mut self, op: Op, operands: &[u32]) -> Option<u32> {
        if let Some(known) = self.instructions.iter().find(|it| it.is(op) && it.operands.get(1..) == Some(operands)) {
            return Some(known.operands[0]);
        }
        let (id, at) = (self.id()?, self.instructions.iter().position(|it| it.is(Op::Function))?);
        self.instructions.insert(at, Instruction::new(op, &[&[id], operands].concat()));
        Some(id)
    }

    fn integer(&mut self, bits: u32, capability: Capability) -> Option<u32> {
        if !self.instructions.iter().any(|it| it.is(Op::Capability) && it.operands == [capability as u32]) {
            self.instructions.insert(0, Instruction::new(Op::Capability, &[capability as u32]));
        }
        self.declare(Op::TypeInt, &[bits, 0])
    }

    /// Moves the entry point and its execution modes to `wrapper`, and returns the original function.
    fn retarget(&mut self, inner: &str, outer: &str, wrapper: u32) -> Option<u32> {
        let name = string(inner);
        let is_named = |it: &&mut Instruction| it.operands.get(2..).is_some_and(|rest| rest.starts_with(&name));
        let entry = self.instructions.iter_mut().filter(|it| it.is(Op::EntryPoint)).find(is_named)?;
        let function = std::mem::replace(&mut entry.operands[1], wrapper);
        entry.operands.splice(2..2 + name.len(), string(outer));
        for mode in self.instructions.iter_mut().filter(|it| it.is(Op::ExecutionMode) || it.is(Op::ExecutionModeId)) {
            mode.operands.iter_mut().take(1).filter(|target| **target == function).for_each(|it| *it = wrapper);
        }
        Some(function)
    }

    fn add_wrapper(&mut self, wrapper: u32, function: u32) -> Option<()> {
        let start = self.instructions.iter().find(|it| it.is(Op::Function) && it.operands.get(1) == Some(&function))?;
        let mut signature = self.declaration(Op::TypeFunction, *start.operands.get(3)?)?.to_vec();
        let (void, types) = signature.split_first().map(|(&void, types)| (void, types.to_vec()))?;
        let (byte, size) = (self.integer(8, Capability::Int8)?, self.integer(64, Capability::Int64)?);

        let (mut parameters, mut offsets) = (Vec::new(), Vec::new());
        let (mut body, mut call) = (vec![Instruction::new(Op::Label, &[self.id()?])], vec![void, self.id()?, function]);
        for ty in types {
            let mut value = self.id()?;
            parameters.push(Instruction::new(Op::FunctionParameter, &[ty, value]));
            let classes = [StorageClass::CrossWorkgroup as u32, StorageClass::UniformConstant as u32];
            if let Some(&[class, _]) = self.declaration(Op::TypePointer, ty)
                && classes.contains(&class)
            {
                let (bytes, offset) = (self.declare(Op::TypePointer, &[class, byte])?, self.id()?);
                signature.push(size);
                offsets.push(Instruction::new(Op::FunctionParameter, &[size, offset]));
                let steps = [(Op::Bitcast, bytes), (Op::InBoundsPtrAccessChain, bytes), (Op::Bitcast, ty)];
                for (op, to) in steps.into_iter().filter(|&(op, _)| op != Op::Bitcast || ty != bytes) {
                    let operands = [to, self.id()?, value, offset];
                    body.push(Instruction::new(op, &operands[..if op == Op::Bitcast { 3 } else { 4 }]));
                    value = operands[1];
                }
            }
            call.push(value);
        }
        let signature = self.declare(Op::TypeFunction, &signature)?;
        self.instructions.push(Instruction::new(Op::Function, &[void, wrapper, 0, signature]));
        self.instructions.extend(parameters.into_iter().chain(offsets).chain(body));
        let end = [(Op::FunctionCall, &call[..]), (Op::Return, &[]), (Op::FunctionEnd, &[])];
        self.instructions.extend(end.map(|(op, operands)| Instruction::new(op, operands)));
        Some(())
    }
}
