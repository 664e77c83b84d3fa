//! Random kernels: made as trees, lowered to the IR, and checked against an interpreter of that.

mod data;
mod expressions;
mod generate;
mod launch;
mod listing;
mod lower;
mod oracle;
mod patterns;
mod save;
mod shrink;
mod sub_groups;
mod syntax;
mod variation;

use std::fmt;

use falx::{Device, DeviceInfo, DeviceKind, Environment};
use falx_hal::Workarounds;
use falx_ir::{self as ir, Builtin, Verified};
use falx_spirv_codegen::{Assumptions, Compiled, LaunchValue, Refusal, Target, Workspace};

use self::data::{ARRAYS, Array, Data, Parameter};
use self::launch::Module;
use self::oracle::Expected;
use self::syntax::{Kernel, MAX_GROUP_ITEMS};
use self::variation::Variation;
use crate::choices::Choices;
use crate::choices::Nth;
use crate::{Compare, Difference, Mismatch, Tolerance};

const ORACLE: &str = "an interpreter of the IR before Falx's passes";

/// Independent kernels that share a module.
#[derive(Clone)]
pub(crate) struct Kernels {
    kernels: Vec<Kernel>,
    variation: Variation,
}

/// Leaves out the checks that cannot fail in any of the module's kernels.
fn compile(module: &ir::Kernel, kernels: &[Kernel], device: &DeviceInfo) -> Result<Compiled, Refusal> {
    let mut target = Target { generic_address_space: true, ..falx::__private::target(device) };
    // The reference device also runs what a CPU's driver would be given.
    if device.kind == DeviceKind::Reference && kernels[0].data_seed / 16 % 2 == 1 {
        (target.is_cpu, target.vector_access) = (true, false);
        target.workarounds.set(Workarounds::MASKED_ACCESSES, device.environment == Environment::OpenCl);
    }
    let module = Verified::new(module.clone())?;
    let proof = falx_spirv_codegen::analyze(module.clone(), &target)?.proof;
    let hull = |given: LaunchValue| {
        let each = kernels.iter().enumerate().map(|(selector, kernel)| launch::values_of(given, selector, kernel));
        each.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end())).unwrap_or(0..=0)
    };
    let proved = proof.verdict(&mut Workspace::default(), hull).0.clone();
    let mut aligned: Vec<u32> = ARRAYS.into_iter().map(|array| Parameter::Offset(array).number()).collect();
    aligned.extend(kernels.iter().all(|kernel| kernel.pitch() == 16).then_some(Parameter::Pitch.number()));
    let ids = (0..3).flat_map(|axis| [Builtin::GlobalId(axis), Builtin::LocalId(axis)]).map(LaunchValue::Builtin);
    let ranges = ids.chain([LaunchValue::Parameter(Parameter::Pitch.number())]).map(|it| (it, hull(it))).collect();
    let has_long_rows = !(kernels[0].data_seed / 32).is_multiple_of(4);
    falx_spirv_codegen::compile(
        module,
        &target,
        &Assumptions { ranges, aligned, has_long_rows, proved, ..Assumptions::default() },
    )
}

fn expect(module: &ir::Kernel, selector: usize, kernel: &Kernel, compiled: &Compiled) -> Expected {
    let mut expected = oracle::run(module, selector, kernel);
    // Where lanes vote at a check, the neighbours of one that faults leave with it.
    expected.is_settled &= expected.faults.is_empty() || !compiled.ir.kernel().has_collectives();
    expected
}

impl Kernels {
    pub fn generate(choices: &mut Choices<'_>) -> Self {
        // One barrier changes how a whole module handles its faults.
        // It also makes a driver's build grow faster than the module, so such modules hold fewer kernels.
        let is_collective = !choices.one_in(3);
        let count = if choices.one_in(8) {
            1
        } else if is_collective {
            2 + choices.below(3)
        } else {
            8 + choices.below(9)
        };
        let mut kernel = || {
            let budget = if count == 1 { 8 + choices.below(24) } else { 2 + choices.below(6) };
            generate::kernel(choices, is_collective, budget)
        };
        let mut kernels: Vec<Kernel> = (0..count).map(|_| kernel()).collect();
        let variation = Variation(choices.below(1 << 16) as u64);
        if choices.one_in(4) {
            kernels.iter_mut().take(4).for_each(|kernel| kernel.body.insert(0, generate::accumulation(choices)));
        }
        if choices.one_in(3) {
            kernels
                .iter_mut()
                .take(4)
                .for_each(|kernel| drop(kernel.body.splice(..0, patterns::counted_loop(choices))));
        }
        if choices.one_in(3) {
            kernels = (0..1 + choices.below(2)).map(|_| patterns::idioms(choices)).collect();
        }
        Self { kernels, variation }
    }

    pub fn generate_one(choices: &mut Choices<'_>) -> Self {
        let (variation, is_collective, budget) = (choices.below(1 << 16), !choices.one_in(3), 1 + choices.below(24));
        let mut kernel = generate::kernel(choices, is_collective, budget);
        kernel.group_size[0] = kernel.group_size[0].min(5);
        kernel.group_count = [kernel.group_count[0].min(2), 1, 1];
        Self { kernels: vec![kernel], variation: Variation(variation as u64) }
    }

    pub fn len(&self) -> usize {
        self.kernels.len()
    }

    pub fn simplified(&self, n: usize) -> Option<Self> {
        let (mut simpler, nth) = (self.clone(), &mut Nth(n));
        let kernels = &mut simpler.kernels;
        (nth.remove(kernels, 1) || kernels.iter_mut().any(|kernel| shrink::kernel(kernel, nth))).then_some(simpler)
    }

    /// The kernels, with work-groups that a device has room for.
    fn fitted(&self, device: &DeviceInfo) -> Vec<Kernel> {
        let mut kernels = self.kernels.clone();
        // A module for Vulkan has one size of work-group. Only those that sub-groups fill get the device's own.
        if device.environment == Environment::Vulkan {
            let mut size = kernels[0].group_size;
            if let Some(lanes) = device.sub_group_size.filter(|_| self.variation.fills_sub_groups()) {
                let rows = size[1] * size[2];
                let width = (size[0]..=MAX_GROUP_ITEMS / rows).find(|width| (width * rows).is_multiple_of(lanes));
                size =
                    width.map_or([(size[0] * rows).next_multiple_of(lanes), 1, 1], |width| [width, size[1], size[2]]);
            }
            kernels.iter_mut().for_each(|kernel| kernel.group_size = size);
        } else if let Some(lanes) = self.variation.vector_lanes(device) {
            let [width, rows, planes] = kernels[0].group_size;
            let size =
                if width > lanes { [2 * lanes, 1, 1] } else { [lanes, rows.min(2), planes.min(3 - rows.min(2))] };
            kernels.iter_mut().for_each(|kernel| kernel.group_size = size);
        }
        for kernel in &mut kernels {
            let mut room = device.limits.max_group_size;
            for (size, limit) in kernel.group_size.iter_mut().zip(device.limits.max_group_extent) {
                *size = (*size).min(limit).min(room).max(1);
                room /= *size;
            }
        }
        kernels
    }

    /// The IR of the `fitted` kernels.
    fn lower(&self, fitted: &[Kernel], device: &DeviceInfo) -> ir::Kernel {
        let mut module = lower::lower(fitted, device.capabilities);
        let is_fixed = device.environment == Environment::Vulkan && self.variation.declares_group_size();
        if is_fixed || self.variation.vector_lanes(device).is_some() {
            module.group_size = Some(fitted[0].group_size.map(|extent| extent as u32));
        }
        module
    }

    /// Checks the passes for a target of each dialect, which the variation chooses.
    pub fn check_passes(&self) -> Result<(), Mismatch> {
        [self.variation.opencl(), self.variation.vulkan()].iter().try_for_each(|device| self.check_each(&[device]))
    }

    pub fn check(&self, device: &Device) -> Result<(), Mismatch> {
        if device.info().kind == DeviceKind::Reference {
            self.check_passes()?;
        }
        self.check_each(&[&self.variation.like(device.info()), device])
    }

    /// The first device is a reference device, and has the capabilities of the last.
    fn check_each(&self, devices: &[&Device]) -> Result<(), Mismatch> {
        let last = devices[devices.len() - 1].info();
        let kernels = self.fitted(last);
        let module = self.lower(&kernels, last);
        let compiled = compile(&module, &kernels, last)
            .map_err(|refusal| Mismatch::failed("Falx's compiler", falx::Error::other(refusal)))?;
        let expected: Vec<Expected> = (0..kernels.len()).map(|k| expect(&module, k, &kernels[k], &compiled)).collect();

        let mut authority = ORACLE.to_owned();
        for device in devices {
            let built =
                Module::build(device, &compiled, &kernels[0]).map_err(|error| Mismatch::failed(device, error))?;
            for (selector, (kernel, expected)) in kernels.iter().zip(&expected).enumerate() {
                let found = built.launch(selector, kernel);
                let found = found.map_err(|it| Mismatch::failed(device, it).about(format!("kernel {selector}")))?;
                if let Some((array, difference)) = difference(expected, &found) {
                    let subject = format!("`{}` of kernel {selector}", array.name());
                    return Err(Mismatch::differs(authority, device, difference).about(subject));
                }
            }
            authority = device.to_string();
        }
        Ok(())
    }
}

fn difference(expected: &Expected, found: &Data) -> Option<(Array, Difference)> {
    let fault = found.fault();
    if !fault.map_or(expected.faults.is_empty(), |fault| expected.faults.contains(&fault)) {
        let describe = |fault: Option<&falx_spirv_codegen::fault::Record>| match fault {
            Some(it) => {
                format!("a fault at line {} in work-item {} with {:#x}", it.site.0, it.details[0], it.details[1])
            }
            None => "no fault".into(),
        };
        let (a, b) = (describe(expected.faults.first()), describe(fault.as_ref()));
        return Some((Array::FaultRecord, Difference::new(format_args!("{a}"), format_args!("{b}"))));
    }
    let mut arrays = ARRAYS.into_iter().filter(|&array| expected.is_settled && array != Array::FaultRecord);
    arrays.find_map(|array| {
        let (a, b) = (&expected.data.arrays[array as usize], &found.arrays[array as usize]);
        let index = a.difference(b, Tolerance::EXACT)?.index()[0];
        Some((array, Difference::new(format_args!("{:#x}", a[index]), format_args!("{:#x}", b[index])).at(index)))
    })
}

impl fmt::Display for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernels.iter().enumerate().try_for_each(|(index, kernel)| write!(f, "kernel {index}: {kernel}"))
    }
}
