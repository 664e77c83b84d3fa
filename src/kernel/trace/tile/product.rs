//! Adds the product of two tiles to a third: on tensor cores, or else with each lane working out its own sums.

use falx_hal::Capabilities;
use falx_ir::{Factor, LocalProduct, Memory, Op, Purpose, TileOp, Type, Value};

use super::local::LocalTile;
use super::{LANES, MAX_COMPONENTS, Share, Spread, UNIT, component_at};
use crate::kernel::trace::tracer::Leaves;
use crate::kernel::trace::{Address, Operand, Traced, Tracer, Ty};

/// The most columns that a product in local memory may have.
const MAX_LOCAL_COLUMNS: u64 = 256;

/// A lane's components of 16 rows of a left factor, or 16 columns of a right one, over one instruction's depth. Each
/// entry fills a register: the first and the second 8 rows for half of the depth, and then those for the other half.
type Fragment = [Vec<Value>; 4];

/// Both factors are indexed by an *outer* index, which is a row of the left one or a column of the right one, and by
/// the depth. `side` is 0 for the left one and 1 for the right one.
fn position<T>(side: usize, outer: T, depth: T) -> [T; 2] {
    if side == 0 { [outer, depth] } else { [depth, outer] }
}

struct Product {
    share: Share,
    sums: Vec<Operand>,
    /// The type of the factors' elements.
    element: Ty,
    depth: u64,
    is_tf32: bool,
}

impl Product {
    /// The kind of factor, if the device's tensor cores can take it.
    fn factor(&self, t: &Tracer) -> Option<Factor> {
        let factor = match (t.types.half(self.element), t.types.scalar(self.element)?.0) {
            (Some(half), _) => Factor::Half(half),
            (_, Type::I8) => Factor::I8,
            _ => self.is_tf32.then_some(Factor::Tf32)?,
        };
        let has_cores = t.capabilities.contains(Capabilities::COOPERATIVE_MATRIX);
        (has_cores && self.depth.is_multiple_of(factor.depth() as u64)).then_some(factor)
    }

    /// For `tf32`, rounds an element to 10 bits of fraction, with ties away from zero.
    fn rounded(&self, t: &mut Tracer, value: Value) -> Value {
        if !self.is_tf32 {
            return value;
        }
        let (bits, is_nan) = (t.b.to_bits(value), t.b.op(Op::FNe, &[value, value]));
        let (raised, nan) = (t.b.op_with(Op::Add, bits, 0x1000), t.b.constant(Type::I32, f32::NAN.to_bits().into()));
        let kept = t.b.op_with(Op::And, raised, 0xffff_e000);
        let bits = t.b.op(Op::Select, &[is_nan, nan, kept]);
        t.b.reinterpret(bits, Type::F32)
    }

    fn update(&self, t: &mut Tracer, sums: &[Operand], op: TileOp, mut args: Vec<Value>) -> Traced<()> {
        for sum in sums {
            args.push(t.scalar(sum)?);
        }
        let results = t.b.tile(op, &args, t.b.ty(args[args.len() - 1]), sums.len());
        sums.iter().zip(results).try_for_each(|(sum, result)| t.assign(sum, Operand::value(sum.ty, result)))
    }

    /// `fragment` takes a side, and the first outer index and the first depth within the sub-group's part.
    fn on_tensor_cores(
        &self,
        t: &mut Tracer,
        factor: Factor,
        fragment: impl Fn(&mut Tracer, usize, u64, u64) -> Traced<Fragment>,
    ) -> Traced<()> {
        let part = self.share.part;
        for depth in (0..self.depth).step_by(factor.depth()) {
            let mut sides: [Vec<Fragment>; 2] = Default::default();
            for (side, fragments) in sides.iter_mut().enumerate() {
                for outer in (0..part[side]).step_by(UNIT as usize) {
                    let mut fragment = fragment(t, side, outer, depth)?;
                    fragment.iter_mut().flatten().for_each(|value| *value = self.rounded(t, *value));
                    fragments.push(fragment);
                }
            }
            for (strip, left) in (0..).zip(&sides[0]) {
                for block in 0..part[1] / 8 {
                    let (right, band) = (&sides[1][block as usize / 2], block as usize % 2);
                    let args = left.iter().chain([&right[band], &right[band + 2]]).flatten().copied().collect();
                    let sums = &self.sums[component_at(part[1], 2 * strip, block, 0)..][..4];
                    self.update(t, sums, TileOp::Multiply(factor), args)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the terms of `0..depth`. `address` finds an element, given a side, an outer index and a depth.
    fn by_lanes(
        &self,
        t: &mut Tracer,
        depth: u64,
        address: impl Fn(&mut Tracer, usize, Value, Value) -> Address,
    ) -> Traced<()> {
        let (Share { part, first, element: sum_ty, .. }, depth) = (self.share, t.b.size(depth));
        t.count_to(depth, true, |t, k| {
            let load = |t: &mut Tracer, side: usize, distance: u64| {
                let outer = t.b.offset(first[side], distance);
                let element = Operand::place(self.element, address(t, side, outer, k));
                let value = t.convert(element, sum_ty).and_then(|value| t.scalar(&value))?;
                Ok(self.rounded(t, value))
            };
            let lefts = (0..part[0] / 8).map(|band| load(t, 0, 8 * band)).collect::<Traced<Vec<Value>>>()?;
            for (block, neighbour) in (0..part[1] / 4).map(|column| (column / 2, column % 2)) {
                let right = load(t, 1, 8 * block + neighbour)?;
                for (band, &left) in (0..).zip(&lefts) {
                    let place = &self.sums[component_at(part[1], band, block, neighbour)];
                    let old = t.scalar(place)?;
                    let new = if t.b.ty(old).is_float() {
                        t.b.op(Op::Fma, &[left, right, old])
                    } else {
                        let term = t.b.op(Op::Mul, &[left, right]);
                        t.b.op(Op::Add, &[old, term])
                    };
                    t.assign(place, Operand::value(sum_ty, new))?;
                }
            }
            Ok(())
        })
    }

    fn of_registers(&self, t: &mut Tracer, factors: &[Vec<Operand>; 2]) -> Traced<()> {
        let Some(factor) = self.factor(t) else { return self.through_local_memory(t, factors) };
        // These are not the depths that the instruction takes them for. That changes nothing, since both factors agree.
        self.on_tensor_cores(t, factor, |t, side, outer, depth| {
            let (mut fragment, per_word) = (Fragment::default(), factor.per_word() as u64);
            for (band, k) in (0..2).flat_map(|band| (0..2 * per_word).map(move |k| (band, k))) {
                let component = component_at(self.depth, outer / 8 + band, depth / 8 + k / 2, k % 2);
                fragment[(k / per_word * 2 + band) as usize].push(t.scalar(&factors[side][component])?);
            }
            Ok(fragment)
        })
    }

    /// Passes the factors among the lanes, 16 of the depth at a time.
    fn through_local_memory(&self, t: &mut Tracer, factors: &[Vec<Operand>; 2]) -> Traced<()> {
        let (Share { part, first, .. }, size) = (self.share, t.types.layout(self.element).bytes);
        let scratch = t.sub_group_scratch((part[0] + part[1]) * UNIT * size);
        let address = |t: &mut Tracer, side: usize, outer: Value, depth: Value| {
            // Each component of the lanes lies together, in the order of the lanes.
            let (outer, mut index) = (t.b.offset(outer, side as u64 * part[0]), t.b.size(0));
            let digits = [(depth, 2, 4), (outer, 1, 8), (depth, 1, 2), (depth, 8, 2), (outer, 8, MAX_COMPONENTS)];
            for (number, divisor, radix) in digits.into_iter().rev() {
                let quotient = t.b.op_with(Op::UDiv, number, divisor);
                let parts = [t.b.op_with(Op::Mul, index, radix), t.b.op_with(Op::URem, quotient, radix)];
                index = t.b.op(Op::Add, &parts);
            }
            t.nth(&scratch, self.element, index)
        };
        for slice in 0..self.depth / UNIT {
            for (side, band) in (0..2).flat_map(|side| (0..part[side] / 8).map(move |band| (side, band))) {
                for (block, neighbour) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    let (outer, depth) = (t.b.offset(first[0], 8 * band), t.b.offset(first[1], 8 * block + neighbour));
                    let value = factors[side][component_at(self.depth, band, 2 * slice + block, neighbour)].clone();
                    let to = address(t, side, outer, depth);
                    t.store(self.element, &to, value)?;
                }
            }
            t.b.sub_group_barrier();
            self.by_lanes(t, UNIT, address)?;
            t.b.sub_group_barrier();
        }
        Ok(())
    }

    fn of_local_tiles(&self, t: &mut Tracer, tiles: &[LocalTile; 2]) -> Traced<()> {
        let (part, holders) = (self.share.part, self.share.shape.holders());
        let is_across = [tiles[0].is_transposed, !tiles[1].is_transposed];
        let is_in_strips =
            part == [UNIT, tiles[1].extents[1]] && part[1] <= MAX_LOCAL_COLUMNS && holders % (4 * LANES) == 0;
        let can_stay = t.capabilities.contains(Capabilities::LOCAL_PRODUCTS) && t.known_group_size().is_some();
        let addresses: Vec<Value> = tiles.iter().map(|tile| t.address_of(&tile.start)).collect();
        t.b.tile_effect(TileOp::Agree, &addresses);
        match (self.factor(t), u16::try_from(self.depth)) {
            (Some(Factor::Half(half)), Ok(depth)) if is_in_strips && can_stay => {
                self.update(t, &self.sums, TileOp::MultiplyLocal(LocalProduct { half, depth, is_across }), addresses)
            }
            (Some(factor), _) => self.on_tensor_cores(t, factor, |t, side, outer, depth| {
                let corner = [t.b.offset(self.share.corner[side], outer), t.b.size(depth)];
                Ok(self.local_fragment(t, factor, (&tiles[side], side), corner))
            }),
            _ => self.by_lanes(t, self.depth, |t, side, outer, k| tiles[side].address(t, position(side, outer, k))),
        }
    }

    /// Loads the fragment that starts at `corner`, which is an outer index and a depth.
    fn local_fragment(
        &self,
        t: &mut Tracer,
        factor: Factor,
        (tile, side): (&LocalTile, usize),
        corner: [Value; 2],
    ) -> Fragment {
        let (per_word, is_across) = (factor.per_word() as u64, tile.is_transposed == (side == 0));
        // The number that `bits` bits of the lane make, from bit `low` on, times `weight`.
        let field = |t: &mut Tracer, low: u64, bits: u32, weight: u64| {
            let high = t.b.op_with(Op::UShr, self.share.lane, low);
            let field = t.b.op_with(Op::And, high, (1 << bits) - 1);
            t.b.op_with(Op::Mul, field, weight)
        };
        let address = |t: &mut Tracer, distance: [Value; 2]| {
            let [outer, depth] = t.sum_of(corner, distance);
            tile.address(t, position(side, outer, depth))
        };
        // A block load transposes only numbers of 16 bits.
        if is_across && per_word != 2 {
            let own = [field(t, 2, 3, 1), field(t, 0, 2, per_word)];
            return [0, 1, 2, 3].map(|word| {
                let load = |k: u64| {
                    let distance = [t.b.offset(own[0], word % 2 * 8), t.b.offset(own[1], word / 2 * 4 * per_word + k)];
                    let Address { base, offset, .. } = address(t, distance);
                    t.b.load(factor.ty(), base, offset)
                };
                (0..per_word).map(load).collect()
            });
        }
        let (mut distance, line) = ([field(t, 3, 1, 8), field(t, 4, 1, 4 * per_word)], field(t, 0, 3, 1));
        distance[usize::from(is_across)] = t.b.op(Op::Add, &[distance[usize::from(is_across)], line]);
        let Address { base, offset, .. } = address(t, distance);
        let words = t.b.tile(TileOp::LoadBlocks { transposes: is_across }, &[base, offset], Type::WORDS, 1)[0];
        [0, 1, 2, 3].map(|word| {
            let index = t.b.constant(Type::I32, word);
            let word = t.b.op(Op::Extract, &[words, index]);
            let component = |k: u64| {
                let bits = t.b.op_with(Op::UShr, word, k * 32 / per_word);
                t.b.reinterpret(bits, factor.ty())
            };
            (0..per_word).map(component).collect()
        })
    }
}

impl Tracer {
    /// Local memory of which each sub-group has `bytes` to itself. Calls that ask for the same size share it.
    fn sub_group_scratch(&mut self, bytes: u64) -> Address {
        let (name, purpose) = (format!("tiles_{bytes}"), Purpose::Shuffle(bytes / LANES));
        let known =
            self.b.kernel.parameters.iter().find(|it| it.purpose == purpose && it.name == name).map(|it| it.value);
        let base = known.unwrap_or_else(|| self.b.memory_parameter(name, Memory::LocalParameter, purpose));
        let (index, _) = self.b.local_index_and_size();
        let sub_group = self.b.op_with(Op::UDiv, index, LANES);
        Address { base, offset: self.b.op_with(Op::Mul, sub_group, bytes), extent: Leaves::new() }
    }

    /// `sum += left * right`. The factors of a work-group's tile are in local memory.
    pub(crate) fn add_product(&mut self, [sum, left, right]: [&Operand; 3], is_tf32: bool) -> Traced {
        let (ty, sums) = (self.peeled(sum.clone())?.ty, self.components(sum)?);
        let share = self.share(ty)?;
        if let Spread::Group(_) = share.shape.spread {
            let tiles = [self.local_tile(left)?, self.local_tile(right)?];
            let (element, depth) = (tiles[0].element, tiles[0].extents[1]);
            Product { share, sums, element, depth, is_tf32 }.of_local_tiles(self, &tiles)?;
        } else {
            let factors = [self.components(left)?, self.components(right)?];
            let (element, depth) = (factors[0][0].ty, factors[0].len() as u64 * LANES / share.part[0]);
            Product { share, sums, element, depth, is_tf32 }.of_registers(self, &factors)?;
        }
        self.nothing()
    }
}
