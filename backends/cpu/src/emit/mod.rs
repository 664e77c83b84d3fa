//! Code to machine code: by an emitter of our own on x86-64, and through Cranelift on other processors.

#[cfg(any(not(target_arch = "x86_64"), feature = "cranelift"))]
mod cranelift;
#[cfg(target_arch = "x86_64")]
mod x86;

use falx_hal::{Error, Result};

use crate::code::{Code, Features, Isa};

/// A compiled function. It takes the address of a frame.
#[cfg(target_arch = "x86_64")]
pub(crate) type Entry = unsafe extern "sysv64" fn(*mut u64);
#[cfg(not(target_arch = "x86_64"))]
pub(crate) type Entry = unsafe extern "C" fn(*mut u64);

/// The machine code of one program, which is freed with it.
pub(crate) trait Image: Send + Sync {
    /// Compiles a function, and returns the bytes of stack that it takes. Functions are numbered in the order that they
    /// are added. The name is for profilers, and no two share one.
    fn add(&mut self, name: &str, code: &Code) -> Result<usize>;

    /// Makes the functions executable, and returns where each starts. They last as long as the image.
    fn finish(&mut self) -> Result<Vec<Entry>>;
}

/// The host's processor, with one of its instruction sets.
pub(crate) struct Machine {
    pub features: Features,
    new_image: Box<dyn Fn() -> Box<dyn Image> + Send + Sync>,
}

impl Machine {
    /// With no `isa`, it takes the best that the host has.
    pub fn host(isa: Option<Isa>) -> Result<Self> {
        let found = Isa::ALL.into_iter().filter(|&it| isa.is_none_or(|isa| isa == it)).find_map(Self::with);
        found.unwrap_or_else(|| {
            let wanted = isa.unwrap_or_default().name();
            Err(Error::Unavailable(format!("it cannot compile `{wanted}` code here; leave FALX_CPU_ISA unset")))
        })
    }

    fn with(isa: Isa) -> Option<Result<Self>> {
        match isa {
            #[cfg(any(not(target_arch = "x86_64"), feature = "cranelift"))]
            Isa::Portable => Some(cranelift::machine()),
            #[cfg(target_arch = "x86_64")]
            _ => x86::machine(isa).map(Ok),
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }

    pub fn new_image(&self) -> Box<dyn Image> {
        (self.new_image)()
    }
}
