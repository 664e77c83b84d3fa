//! Variables, reads, writes and references.

use falx_ir::{Memory, Op, Space, Type, Value};

use super::tracer::{Held, Leaves};
use super::{Address, Describe, Id, Operand, Shape, Traced, Tracer, Ty};

/// An array of more scalars than this is copied or filled by a loop.
pub(super) const UNROLLED_LEAVES: u64 = 32;

/// Takes the type of a field or an element, and its address in each copy of the aggregate.
type VisitPart<'a> = dyn FnMut(&mut Tracer, Ty, &[Address]) -> Traced<()> + 'a;

impl Tracer {
    /// The value that a place holds now.
    #[track_caller]
    pub fn read(&mut self, place: Id) -> Id {
        self.step(|t| t.snapshot(t.get(place)?))
    }

    /// A new variable that holds `value`.
    #[track_caller]
    pub fn bind(&mut self, value: Id) -> Id {
        self.step(|t| t.variable(t.get(value)?))
    }

    /// A new variable that holds nothing yet.
    pub fn slot(&mut self, ty: Describe) -> Id {
        if !self.is_live() {
            return Id::NONE;
        }
        let slot = match self.types.if_known(ty) {
            Some(ty) => Operand::place(ty, self.allocate(ty)),
            None => Operand { ty: self.types.unit(), held: Held::Untyped(self.b.variable(Type::I8)), borrows: None },
        };
        self.register(slot)
    }

    /// Moves the value out of a variable that will not be used again.
    #[track_caller]
    pub fn take(&mut self, slot: Id) -> Id {
        self.step(|t| t.consume(t.get(slot)?))
    }

    /// `place = value`.
    #[track_caller]
    pub fn write(&mut self, place: Id, value: Id) {
        self.attempt(|t| {
            if let Held::Untyped(base) = t.get(place)?.held {
                let (ty, offset) = (t.get(value)?.ty, t.b.size(0));
                if let Some(variable) = t.b.kernel.values.as_base(base).filter(|_| t.types.layout(ty).bytes > 0) {
                    t.b.kernel.memories[variable.index()] = Memory::Private(t.types.data_type(ty));
                }
                t.replace(place, Operand::place(ty, Address { base, offset, extent: Leaves::new() }));
            }
            let place = t.get(place)?;
            t.note_assignment(&place)?;
            let is_variable = matches!(&place.held, Held::Place(address) if t.b.kernel.memory(address.base).is_some());
            if t.types.is_reducer(place.ty) && !is_variable {
                return t.refuse("a reducer is replaced through a reference, which would lose other work-items' values; call `combine`");
            }
            t.assign(&place, t.get(value)?)
        });
    }

    pub(crate) fn assign(&mut self, place: &Operand, value: Operand) -> Traced<()> {
        let address = self.address(place.clone(), true)?;
        self.store(place.ty, &address, value)
    }

    /// `&place` or `&mut place`.
    #[track_caller]
    pub fn borrow(&mut self, place: Id, mutable: bool) -> Id {
        self.step(|t| t.reference(t.get(place)?, mutable))
    }

    /// `*place`.
    #[track_caller]
    pub fn deref(&mut self, place: Id, mutable: bool) -> Id {
        self.step(|t| t.dereferenced(t.get(place)?, mutable))
    }

    /// Follows a reference, or calls the type's `deref` or `deref_mut`.
    pub(super) fn dereferenced(&mut self, mut place: Operand, mutable: bool) -> Traced {
        if let Some(function) = self.types.method(place.ty, if mutable { "deref_mut" } else { "deref" }) {
            place = self.reference(place, mutable).and_then(|reference| self.invoke(function, [reference]))?;
        }
        self.follow(&place)
    }

    /// `value`, after the coercion to `ty` that rustc has allowed.
    #[track_caller]
    pub fn coerce(&mut self, value: Id, ty: Describe) -> Id {
        self.step(|t| {
            let ty = ty(&mut t.types);
            t.coerced(t.get(value)?, ty)
        })
    }

    /// The IR types that make up a scalar or a reference, stored 8 bytes apart. Returns `None` for an aggregate.
    fn leaf_types(&self, ty: Ty) -> Option<smallvec::SmallVec<[Type; 8]>> {
        match self.types.target(ty) {
            Some(to) => {
                let words = std::iter::repeat_n(Type::I64, 1 + self.types.extent_leaves(to));
                Some([Type::Base].into_iter().chain(words).collect())
            }
            None => self.types.scalar(ty).map(|(scalar, _)| [scalar][..].into()),
        }
    }

    pub(crate) fn allocate(&mut self, ty: Ty) -> Address {
        let base = match self.types.layout(ty).bytes {
            0 => self.b.kernel.values.any(Type::Base),
            _ => self.b.variable(self.types.data_type(ty)),
        };
        Address { base, offset: self.b.size(0), extent: Leaves::new() }
    }

    /// The address of a sized value that lies `bytes` past `address`.
    pub(crate) fn past(&mut self, address: &Address, bytes: u64) -> Address {
        Address { base: address.base, offset: self.b.offset(address.offset, bytes), extent: Leaves::new() }
    }

    /// The address of element `index`, in an array of `element` that starts at `address`.
    pub(crate) fn nth(&mut self, address: &Address, element: Ty, index: Value) -> Address {
        let stride = self.types.layout(element).bytes;
        if let Some(index) = self.b.kernel.values.bits(index) {
            return self.past(address, index.wrapping_mul(stride));
        }
        let bytes = self.b.op_with(Op::Mul, index, stride);
        Address { base: address.base, offset: self.b.op(Op::Add, &[address.offset, bytes]), extent: Leaves::new() }
    }

    pub(super) fn leaves(&mut self, operand: &Operand) -> Traced<Leaves> {
        let address = match &operand.held {
            Held::Leaves(leaves) => return Ok(leaves.clone()),
            Held::Place(address) | Held::Temporary(address) => address,
            Held::Fields(_) | Held::Untyped(_) => return self.mismatch("this operand"),
        };
        let Some(types) = self.leaf_types(operand.ty) else { return self.mismatch("this operand") };
        let load = |(k, ty): (usize, Type)| {
            let offset = self.b.offset(address.offset, 8 * k as u64);
            self.b.load(ty, address.base, offset)
        };
        Ok(types.into_iter().enumerate().map(load).collect())
    }

    /// The number, `bool` or discriminant behind any number of references.
    pub(crate) fn scalar(&mut self, operand: &Operand) -> Traced<Value> {
        let operand = self.peeled(operand.clone())?;
        Ok(self.leaves(&operand)?[0])
    }

    pub(crate) fn snapshot(&mut self, operand: Operand) -> Traced {
        match operand.held {
            Held::Place(_) if self.leaf_types(operand.ty).is_none() => {
                let copy = self.variable(operand)?;
                self.consume(copy)
            }
            Held::Place(_) => self.consume(operand),
            _ => Ok(operand),
        }
    }

    /// Moves the value out of a place that will not be used again.
    pub(crate) fn consume(&mut self, operand: Operand) -> Traced {
        let held = match operand.held {
            Held::Place(address) if self.leaf_types(operand.ty).is_none() => Held::Temporary(address),
            Held::Place(_) => Held::Leaves(self.leaves(&operand)?),
            value => value,
        };
        Ok(Operand { ty: operand.ty, held, borrows: None })
    }

    pub(crate) fn variable(&mut self, value: Operand) -> Traced {
        let ty = value.ty;
        if let Held::Temporary(address) = value.held {
            return Ok(Operand::place(ty, address));
        }
        let address = self.allocate(ty);
        self.store(ty, &address, value)?;
        Ok(Operand::place(ty, address))
    }

    fn is_in_a_table(&self, base: Value) -> bool {
        self.b.kernel.memory(base).is_some_and(|memory| memory.space() == Space::Constant)
    }

    /// The base of a variable does not count as a constant, because the passes must see every use of it.
    fn is_constant(&self, leaf: Value) -> bool {
        if self.b.ty(leaf) == Type::Base { self.is_in_a_table(leaf) } else { self.b.kernel.values.bits(leaf).is_some() }
    }

    /// The address of an operand. A value is first stored in memory, and a constant is copied if it may be written.
    pub(crate) fn address(&mut self, operand: Operand, mutable: bool) -> Traced<Address> {
        match &operand.held {
            Held::Place(address) | Held::Temporary(address) => {
                if !(mutable && self.is_in_a_table(address.base)) {
                    return Ok(address.clone());
                }
                if !address.extent.is_empty() {
                    return self.refuse("part of a constant is borrowed mutably; copy it into a variable first");
                }
            }
            // rustc lets a reference to a constant outlive its scope, so the constant goes in constant memory.
            Held::Leaves(leaves) if !mutable && leaves.iter().all(|&leaf| self.is_constant(leaf)) => {
                let cells = leaves.iter().enumerate().map(|(k, &leaf)| (8 * k as u64, leaf)).collect();
                return Ok(self.table(self.types.layout(operand.ty).bytes, cells));
            }
            Held::Leaves(_) => {}
            Held::Fields(_) | Held::Untyped(_) => {
                return self.refuse("a variable is used before its type is known; give it a value first");
            }
        }
        let copy = self.variable(operand)?;
        self.address(copy, mutable)
    }

    pub(crate) fn reference(&mut self, operand: Operand, mutable: bool) -> Traced {
        let ty = self.types.intern(Shape::Reference { to: operand.ty, mutable });
        let address = self.address(operand, mutable)?;
        let leaves = [address.base, address.offset].into_iter().chain(address.extent).collect();
        Ok(Operand { ty, held: Held::Leaves(leaves), borrows: None })
    }

    pub(crate) fn follow(&mut self, reference: &Operand) -> Traced {
        let Some(to) = self.types.target(reference.ty) else { return self.mismatch("this") };
        let leaves = self.leaves(reference)?;
        Ok(Operand::place(to, Address { base: leaves[0], offset: leaves[1], extent: leaves[2..].into() }))
    }

    /// Follows references until it reaches an operand that is not one.
    pub(crate) fn peeled(&mut self, mut operand: Operand) -> Traced {
        while self.types.target(operand.ty).is_some() {
            operand = self.follow(&operand)?;
        }
        Ok(operand)
    }

    pub(crate) fn coerced(&mut self, value: Operand, ty: Ty) -> Traced {
        match *self.types.shape(ty) {
            _ if value.ty == ty => Ok(value),
            Shape::Reference { to, mutable } => {
                let place = self.follow(&value)?;
                self.reach(place, to, mutable)
            }
            _ => self.mismatch("this value"),
        }
    }

    /// Auto-dereferences `place` until it has the type `to`, and borrows that. An array may become a slice.
    pub(super) fn reach(&mut self, mut place: Operand, to: Ty, mutable: bool) -> Traced {
        while place.ty != to {
            place = match (self.types.shape(place.ty), self.types.shape(to)) {
                (&Shape::Array(element, len), &Shape::Slice(wanted)) if element == wanted => {
                    let extent = [self.b.size(len)][..].into();
                    Operand::place(to, Address { extent, ..self.address(place, mutable)? })
                }
                _ => self.dereferenced(place, mutable)?,
            };
        }
        self.reference(place, mutable)
    }

    /// Coerces `value` to `ty`, and stores it at `to`.
    pub(crate) fn store(&mut self, ty: Ty, to: &Address, value: Operand) -> Traced<()> {
        let value = self.coerced(value, ty)?;
        if self.leaf_types(ty).is_none() {
            let from = self.address(value, false)?;
            return self.each_part(ty, &[&from, to], &mut |t, part, at| {
                t.store(part, &at[1], Operand::place(part, at[0].clone()))
            });
        }
        for (k, leaf) in self.leaves(&value)?.into_iter().enumerate() {
            let offset = self.b.offset(to.offset, 8 * k as u64);
            self.b.store(to.base, offset, leaf);
        }
        Ok(())
    }

    /// Stores an arbitrary `ty` at `to`. It is never used, but may be copied, so it must be initialised.
    pub(super) fn store_anything(&mut self, ty: Ty, to: &Address) -> Traced<()> {
        let Some(types) = self.leaf_types(ty) else {
            return self.each_part(ty, &[to], &mut |t, part, at| t.store_anything(part, &at[0]));
        };
        let leaves = types.into_iter().map(|leaf| self.b.kernel.values.any(leaf)).collect();
        self.store(ty, to, Operand { ty, held: Held::Leaves(leaves), borrows: None })
    }

    /// Makes an array of type `ty`, with the value that `element` gives for each index, from first to last.
    pub(crate) fn array_from(&mut self, ty: Ty, mut element: impl FnMut(&mut Self, Value) -> Traced) -> Traced {
        let Shape::Array(element_ty, len) = *self.types.shape(ty) else { return self.mismatch("this array") };
        let array = self.allocate(ty);
        let mut write = |t: &mut Self, index: Value| {
            let (value, address) = (element(t, index)?, t.nth(&array, element_ty, index));
            t.store(element_ty, &address, value)
        };
        if len.max(self.types.layout(ty).leaves) <= UNROLLED_LEAVES {
            for index in 0..len {
                let index = self.b.size(index);
                write(self, index)?;
            }
        } else {
            let len = self.b.size(len);
            self.count_to(len, true, write)?;
        }
        self.consume(Operand::place(ty, array))
    }

    /// Visits each field or element of an aggregate, in each of several copies of it.
    pub(super) fn each_part(&mut self, ty: Ty, copies: &[&Address], visit: &mut VisitPart<'_>) -> Traced<()> {
        let leaves = self.types.layout(ty).leaves;
        let mut element = |t: &mut Self, element: Ty, index: Value| {
            let parts: Vec<Address> = copies.iter().map(|copy| t.nth(copy, element, index)).collect();
            visit(t, element, &parts)
        };
        match self.types.shape(ty).clone() {
            Shape::Record(_, fields) => fields.iter().try_for_each(|field| {
                let parts: Vec<Address> = copies.iter().map(|copy| self.past(copy, field.offset)).collect();
                visit(self, field.ty, &parts)
            }),
            Shape::Array(..) if leaves == 0 => Ok(()),
            Shape::Array(ty, len) if leaves <= UNROLLED_LEAVES => (0..len).try_for_each(|k| {
                let index = self.b.size(k);
                element(self, ty, index)
            }),
            Shape::Array(ty, len) => {
                let len = self.b.size(len);
                self.count_to(len, true, |t, index| element(t, ty, index))
            }
            _ => self.mismatch("this value"),
        }
    }
}
