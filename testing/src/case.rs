//! One random test, named by a seed and by the steps that shrank it.

use std::error::Error as _;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs, io};

use falx::Device;

use crate::Mismatch;
use crate::choices::Choices;
use crate::kernels::Kernels;
use crate::programs::Program;

/// More than the largest case takes.
const BYTES_OF_A_SEED: usize = 1 << 14;

/// Random kernels or a random program, with their inputs. Each is valid, free of races and has one right result.
///
/// It shows as a short name such as `k17/3.0`, from which [`FromStr`] makes it again in the same release of Falx.
/// `{:?}` lists it.
#[derive(Clone)]
pub struct Case {
    seed: u64,
    /// The simplifications that led here from the seed's case.
    steps: Vec<usize>,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Kernels(Kernels),
    Program(Program),
}

/// A kernel's work-groups fit the device, but the driver allows only smaller ones for the module that it has built.
#[derive(Debug)]
pub(crate) struct GroupTooLarge {
    pub size: usize,
    pub limit: usize,
}

impl fmt::Display for GroupTooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the driver runs the module in groups of up to {}, and a kernel needs {}", self.limit, self.size)
    }
}

impl std::error::Error for GroupTooLarge {}

pub(crate) fn generate<T>(seed: u64, generator: fn(&mut Choices<'_>) -> T) -> T {
    let mut bytes = vec![0; BYTES_OF_A_SEED];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    generator(&mut Choices::new(&bytes))
}

impl Case {
    /// Up to 16 independent kernels, with branches, short and long loops, early exits, barriers, exchanges, local memory, atomics,
    /// references, faults, and every operation that has one exact result. They share a module, since a driver's
    /// build costs far more than a launch.
    pub fn kernels(seed: u64) -> Self {
        Self { seed, steps: Vec::new(), content: Content::Kernels(generate(seed, Kernels::generate)) }
    }

    /// Kernels, copies, fills, host tasks and host accesses on overlapping views, over several queues and two devices.
    pub fn program(seed: u64) -> Self {
        Self { seed, steps: Vec::new(), content: Content::Program(generate(seed, Program::generate)) }
    }

    /// Kernels, copies and fills on overlapping and shifted views, recorded as a graph. Its replays must give what the
    /// commands would one by one.
    pub fn graph(seed: u64) -> Self {
        Self { seed, steps: Vec::new(), content: Content::Program(generate(seed, Program::generate_recorded)) }
    }

    /// The number of its random kernels. A program has none.
    pub fn kernel_count(&self) -> usize {
        match &self.content {
            Content::Kernels(kernels) => kernels.len(),
            Content::Program(_) => 0,
        }
    }

    /// Runs it on a device, and on a reference device with the same capabilities. The reference device's results are
    /// checked in turn, against a model that uses neither Falx's passes nor its scheduler.
    ///
    /// A case that the device has no room for passes. [`check_or_skip`](Self::check_or_skip) tells it from one that
    /// ran.
    ///
    /// # Errors
    ///
    /// Either device fails or gives a wrong result.
    pub fn check(&self, device: &Device) -> Result<(), Mismatch> {
        self.check_or_skip(device).map(drop)
    }

    /// As [`check`](Self::check), but returns the reason if the device could not run all of the case.
    ///
    /// # Errors
    ///
    /// Either device fails or gives a wrong result.
    pub fn check_or_skip(&self, device: &Device) -> Result<Option<String>, Mismatch> {
        let checked = match &self.content {
            Content::Kernels(kernels) => kernels.check(device),
            Content::Program(program) => program.check(device),
        };
        checked.map(|()| None).or_else(|mismatch| {
            match mismatch.error().and_then(|error| error.source()?.downcast_ref::<GroupTooLarge>()) {
                Some(reason) => Ok(Some(reason.to_string())),
                None => Err(mismatch),
            }
        })
    }

    /// Checks Falx's passes on the kernels that a fuzzer's bytes stand for.
    #[doc(hidden)]
    pub fn check_passes(bytes: &[u8]) -> Result<(), Mismatch> {
        Kernels::generate_one(&mut Choices::new(bytes)).check_passes()
    }

    /// The `n`th way to make it simpler, the boldest first.
    pub(crate) fn simplified(&self, n: usize) -> Option<Self> {
        let content = match &self.content {
            Content::Kernels(kernels) => Content::Kernels(kernels.simplified(n)?),
            Content::Program(program) => Content::Program(program.simplified(n)?),
        };
        Some(Self { seed: self.seed, steps: [&self.steps[..], &[n]].concat(), content })
    }

    /// The simplest case that can be reached from this one through cases that still fail. `fails` gives `None` to
    /// stop the search early.
    #[must_use]
    pub fn shrink(mut self, mut fails: impl FnMut(&Self) -> Option<bool>) -> Self {
        // A step that did not help seldom helps after the next, so each round goes on from where it stands.
        let (mut next, mut has_shrunk) = (0, false);
        loop {
            match self.simplified(next).map(|trial| (fails(&trial), trial)) {
                Some((Some(true), trial)) => (self, has_shrunk) = (trial, true),
                Some((Some(false), _)) => next += 1,
                None if has_shrunk => (next, has_shrunk) = (0, false),
                None | Some((None, _)) => return self,
            }
        }
    }

    /// Writes it into a folder, which is made if need be, in the form that it takes on a device. That device runs
    /// nothing.
    ///
    /// `case.txt` lists it with its inputs. Kernels also give `kernel.spv`, `launches.txt`, and each buffer as it is
    /// before a launch and as it should be after. A program's kernels are ordinary ones, which `FALX_TRACE=kernels=DIR`
    /// writes out when it runs.
    ///
    /// # Errors
    ///
    /// A file cannot be written.
    pub fn save(&self, folder: impl AsRef<Path>, device: &falx::DeviceInfo) -> io::Result<()> {
        let folder = folder.as_ref();
        fs::create_dir_all(folder)?;
        fs::write(folder.join("case.txt"), format!("{self:?}"))?;
        match &self.content {
            Content::Kernels(kernels) => kernels.save(folder, device),
            Content::Program(_) => Ok(()),
        }
    }
}

/// Tries each simplification in turn, and lets through the one that was asked for.
pub(crate) struct Nth(pub usize);

impl Nth {
    pub fn is_now(&mut self) -> bool {
        let is_now = self.0 == 0;
        self.0 = self.0.wrapping_sub(1);
        is_now
    }

    /// Offers to remove runs of `items`, the longest first, leaving at least `keep`. Says whether it did.
    pub fn remove<T>(&mut self, items: &mut Vec<T>, keep: usize) -> bool {
        let len = items.len();
        let sizes = std::iter::successors(Some(len), |&size| (size > 1).then(|| size.div_ceil(2)));
        let sizes = sizes.filter(|&size| size > 0 && size + keep <= len);
        let mut runs = sizes.flat_map(|size| (0..len).step_by(size).map(move |at| at..len.min(at + size)));
        runs.find(|_| self.is_now()).map(|run| drop(items.drain(run))).is_some()
    }

    /// Offers to replace `value`, unless it is `simpler` already. Says whether it did.
    pub fn replace<T: PartialEq>(&mut self, value: &mut T, simpler: T) -> bool {
        let is_now = *value != simpler && self.is_now();
        if is_now {
            *value = simpler;
        }
        is_now
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match &self.content {
            Content::Kernels(_) => 'k',
            Content::Program(program) if program.is_recorded() => 'g',
            Content::Program(_) => 'p',
        };
        write!(f, "{letter}{}", self.seed)?;
        self.steps.iter().enumerate().try_for_each(|(k, step)| write!(f, "{}{step}", if k == 0 { '/' } else { '.' }))
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            Content::Kernels(kernels) => write!(f, "case {self}\n{kernels}"),
            Content::Program(program) => write!(f, "case {self}\n{program}"),
        }
    }
}

/// Some text is not the name of a [`Case`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseCaseError(String);

impl fmt::Display for ParseCaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` names no case of this release; a name looks like `k17`, `p4`, `g9` or `k17/3.0`", self.0)
    }
}

impl std::error::Error for ParseCaseError {}

impl FromStr for Case {
    type Err = ParseCaseError;

    fn from_str(name: &str) -> Result<Self, ParseCaseError> {
        let parse = || {
            let (first, steps) = name.split_once('/').map_or((name, None), |(first, steps)| (first, Some(steps)));
            let case = match first.split_at_checked(1)? {
                ("k", seed) => Self::kernels(seed.parse().ok()?),
                ("p", seed) => Self::program(seed.parse().ok()?),
                ("g", seed) => Self::graph(seed.parse().ok()?),
                _ => return None,
            };
            let mut steps = steps.into_iter().flat_map(|steps| steps.split('.'));
            steps.try_fold(case, |case, step| case.simplified(step.parse().ok()?))
        };
        parse().ok_or_else(|| ParseCaseError(name.into()))
    }
}
