//! Tensor cores and asynchronous copies, as inline PTX.

use falx_hal::Result;
use falx_ir::{Factor, Half, Inst, Kernel, Kind, LocalProduct, Region, TileOp, Type, Value, ValueList};

use crate::printer::Printer;
use crate::{Dialect, unsupported};

/// The bytes of a line of a matrix in local memory that lie together.
const PANEL: u64 = 128;

/// What the printer must know of a kernel's tiles.
#[derive(Default)]
pub(crate) struct Tiles {
    /// Whether it has Hopper's `wgmma`.
    pub has_local_products: bool,
    pub has_async_copies: bool,
    /// The sums of a `wgmma` that may still be running.
    pub running: ValueList,
}

impl Tiles {
    pub fn of(kernel: &Kernel) -> Self {
        let mut tiles = Self::default();
        kernel.body.walk(&mut |inst| match inst.kind {
            Kind::Tile(TileOp::MultiplyLocal(_)) => tiles.has_local_products = true,
            Kind::Tile(TileOp::CopyAsync) => tiles.has_async_copies = true,
            _ => {}
        });
        tiles
    }

    /// Whether a running product must end before `inst`. It need not before a store to its matrices: that would race
    /// with the other sub-groups, unless a barrier came first.
    pub fn must_wait_before(&self, inst: &Inst) -> bool {
        let uses = |values: &[Value]| values.iter().any(|value| self.running.contains(value));
        let yields = |region: &Region| uses(&region.end.args);
        let conflicts = |inst: &Inst| inst.kind.is_collective() || uses(&inst.args) || inst.regions.iter().any(yields);
        !self.running.is_empty() && (inst.is_or_contains(&conflicts) || inst.exits_outwards())
    }
}

/// `{%first, ..}`, for `count` operands.
fn vector(first: usize, count: usize) -> String {
    format!("{{{}}}", (first..first + count).map(|k| format!("%{k}")).collect::<Vec<String>>().join(", "))
}

fn operands(constraint: &str, values: impl IntoIterator<Item = String>) -> String {
    values.into_iter().map(|value| format!("\"{constraint}\"({value})")).collect::<Vec<String>>().join(", ")
}

fn name_of(factor: Factor) -> &'static str {
    match factor {
        Factor::Half(Half::F16) => "f16",
        Factor::Half(Half::Bf16) => "bf16",
        Factor::I8 => "s8",
        Factor::Tf32 => "tf32",
    }
}

impl Printer<'_> {
    pub fn tile(&mut self, op: TileOp, inst: &Inst) -> Result<()> {
        if self.dialect != Dialect::Cuda {
            return unsupported(op);
        }
        match op {
            TileOp::Multiply(factor) => self.multiply(factor, inst),
            TileOp::MultiplyLocal(product) => self.multiply_local(product, inst)?,
            TileOp::LoadBlocks { transposes } => {
                self.define(inst.results[0], &format!("load_blocks<{transposes}>({})", self.address(inst)));
            }
            TileOp::Address => self.define(inst.results[0], &format!("local_address({})", self.address(inst))),
            TileOp::CopyAsync => {
                let [to, reads] = [inst.args[2], inst.args[3]].map(|arg| self.value(arg));
                self.line(format!("copy_async({to}, {}, {reads});", self.address(inst)));
            }
            TileOp::Agree => return unsupported(op),
            TileOp::AwaitCopies(pending) => self.line(format_args!("await_copies<{pending}>();")),
        }
        Ok(())
    }

    /// Defines the results as copies of the sums, and returns them as the operands that an instruction updates.
    fn sums(&mut self, inst: &Inst) -> String {
        let sums = &inst.args[inst.args.len() - inst.results.len()..];
        inst.results.iter().zip(sums).for_each(|(&result, &sum)| self.define(result, &self.value(sum)));
        self.updated(&inst.results)
    }

    fn updated(&self, sums: &[Value]) -> String {
        operands(if self.ty(sums[0]) == Type::F32 { "+f" } else { "+r" }, sums.iter().map(|&sum| self.name(sum)))
    }

    /// Packs components into a 32-bit word, the first in its low bits.
    fn word(&self, components: &[Value]) -> String {
        let part = |(k, &value): (u32, &Value)| match self.ty(value) {
            Type::F32 => self.dialect.reinterpret(Type::I32, &self.value(value)),
            ty => format!("(u32){} << {}", self.value(value), k * ty.bits()),
        };
        (0..).zip(components).map(part).collect::<Vec<String>>().join(" | ")
    }

    fn multiply(&mut self, factor: Factor, inst: &Inst) {
        let (sums, name, sum) = (self.sums(inst), name_of(factor), if factor == Factor::I8 { "s32" } else { "f32" });
        let words = operands("r", inst.args.chunks(factor.per_word()).take(6).map(|word| self.word(word)));
        let code = format!("mma.sync.aligned.m16n8k{}.row.col.{sum}.{name}.{name}.{sum}", factor.depth());
        let (total, left, right) = (vector(0, 4), vector(4, 4), vector(8, 2));
        self.line(format_args!("asm volatile(\"{code} {total}, {left}, {right}, {total};\" : {sums} : {words});"));
    }

    /// Starts one `wgmma` for each 16 of the depth. Each four warps take 64 rows of the left matrix.
    fn multiply_local(&mut self, product: LocalProduct, inst: &Inst) -> Result<()> {
        let Some(group) = self.kernel.group_size else { return unsupported("a local product in a group of any size") };
        let (sums, count, name) = (self.sums(inst), inst.results.len(), name_of(Factor::Half(product.half)));
        let (depth, is_across) = (u64::from(product.depth), product.is_across);
        let extents = [group.iter().map(|&extent| u64::from(extent)).product::<u64>() / 2, 2 * count as u64];
        let mut code = String::from("{ .reg .b64 a, b; wgmma.fence.sync.aligned;");
        for k in (0..depth).step_by(16) {
            for (side, register) in ["a", "b"].into_iter().enumerate() {
                let bytes = if is_across[side] { k * PANEL } else { k / 64 * extents[side] * PANEL + k % 64 * 2 };
                code += &format!(" add.s64 {register}, %{}, {};", count + side, bytes / 16);
            }
            let ([left, right], total) = (is_across.map(u8::from), vector(0, count));
            code += &format!(" wgmma.mma_async.sync.aligned.m64n{}k16.f32.{name}.{name}", extents[1]);
            code += &format!(" {total}, a, b, 1, 1, 1, {left}, {right};");
        }
        let [left, right] = [inst.args[0], inst.args[1]].map(|address| self.value(address));
        let left = format!("{left} + warp_group * {}", if is_across[0] { depth } else { 64 } * PANEL);
        let descriptors = [left, right].map(|address| format!("describe_matrix({address}, {})", depth * PANEL));
        let descriptors = operands("l", descriptors);
        self.line(format_args!(
            "asm volatile(\"{code} wgmma.commit_group.sync.aligned; }}\" : {sums} : {descriptors} : \"memory\");"
        ));
        self.tiles.running.clone_from(&inst.results);
        Ok(())
    }

    /// Waits for the running product, if there is one. Naming its sums keeps their uses after the wait.
    pub fn finish_product(&mut self) {
        let running = std::mem::take(&mut self.tiles.running);
        if !running.is_empty() {
            let sums = self.updated(&running);
            self.line(format_args!("asm volatile(\"wgmma.wait_group.sync.aligned 0;\" : {sums} :: \"memory\");"));
        }
    }
}
