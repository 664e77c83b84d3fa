//! Random kernels as files, for someone who will run them without Falx.

use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

use falx::__private::RawArgument;
use falx::{DeviceInfo, DeviceKind};
use falx_hal::Argument;

use super::data::{ARRAYS, Array, Data};
use super::{Kernels, compile, expect, launch};

impl Kernels {
    /// A case on the reference device also runs on two more, whose modules each get a folder.
    pub fn save(&self, folder: &Path, device: &DeviceInfo) -> io::Result<()> {
        if device.kind == DeviceKind::Reference {
            for (name, other) in [("opencl", self.variation.opencl()), ("vulkan", self.variation.vulkan())] {
                fs::create_dir_all(folder.join(name))?;
                self.save_for(&folder.join(name), other.info())?;
            }
        }
        self.save_for(folder, device)
    }

    fn save_for(&self, folder: &Path, device: &DeviceInfo) -> io::Result<()> {
        let kernels = self.fitted(device);
        let module = self.lower(&kernels, device);
        fs::write(folder.join("before-passes.ir"), module.to_string())?;
        // A module that the compiler refuses is itself the finding, and has no more to show.
        let Ok(compiled) = compile(&module, &kernels, device) else { return Ok(()) };
        fs::write(folder.join("kernel.ir"), compiled.ir.kernel().to_string())?;
        fs::write(
            folder.join("kernel.spv"),
            launch::words(&compiled, &kernels[0]).iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>(),
        )?;

        let mut text = format!("entry point {}; the first dimension varies fastest\n", compiled.entry_point);
        for (selector, kernel) in kernels.iter().enumerate() {
            let (before, expected) = (Data::before(kernel), expect(&module, selector, kernel, &compiled));
            let _ = writeln!(text, "\nlaunch {selector}: {:?} groups of {:?}", kernel.group_count, kernel.group_size);
            for (index, argument) in launch::arguments(&compiled, selector, kernel, &before).into_iter().enumerate() {
                let value = match argument {
                    RawArgument::Memory(operand) => {
                        let (array, stem) = (ARRAYS[operand], format!("{selector}-{}", ARRAYS[operand].name()));
                        fs::write(folder.join(format!("{stem}.bin")), before.bytes(array))?;
                        if expected.is_settled && array != Array::FaultRecord {
                            fs::write(folder.join(format!("{stem}.expected.bin")), expected.data.bytes(array))?;
                        }
                        format!("global memory, from {stem}.bin")
                    }
                    RawArgument::Plain(Argument::Local(bytes)) => format!("{bytes} bytes of local memory"),
                    RawArgument::Plain(Argument::Scalar { bits, bytes }) => format!("{bits:#x}, in {bytes} bytes"),
                    _ => "0x0, in 8 bytes".into(),
                };
                let _ = writeln!(text, "  argument {index}: {value}");
            }
            for fault in &expected.faults {
                let (site, details) = (fault.site.0 + 1, &fault.details[..2]);
                let _ = writeln!(text, "  the fault record may start with the words {site}, {details:?}");
            }
        }
        fs::write(folder.join("launches.txt"), text)
    }
}
