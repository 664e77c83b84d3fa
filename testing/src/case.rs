//! One random test, named by a seed and by the steps that shrank it.

use std::error::Error as _;
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs, io};

use falx::Device;

use crate::Mismatch;
use crate::choices::{Choices, generate};
use crate::kernels::Kernels;
use crate::mismatch::GroupTooLarge;
use crate::programs::Program;

/// Random kernels or a random program, with their inputs. Each is valid, free of races and has one right result.
///
/// It displays as a short name such as `k17/3.0`, from which [`FromStr`] rebuilds it in the same release of Falx.
/// `{:?}` prints its full listing.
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

impl Case {
    /// Up to 16 independent kernels, with branches, short and long loops, early exits, barriers, group operations,
    /// local memory, atomics, references, faults, and every operation that has one exact result. They share a module,
    /// since a driver's build costs far more than a launch.
    pub fn kernels(seed: u64) -> Self {
        Self { seed, steps: Vec::new(), content: Content::Kernels(generate(seed, Kernels::generate)) }
    }

    /// Kernels, copies, fills, host tasks and host accesses on overlapping views, over several queues and two devices.
    pub fn program(seed: u64) -> Self {
        Self { seed, steps: Vec::new(), content: Content::Program(generate(seed, Program::generate)) }
    }

    /// Kernels, copies and fills on overlapping and shifted views, recorded as a graph. Its replays must give the same
    /// results as submitting the commands one by one.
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

    /// Runs the case on a device, and on a reference device with the same capabilities. The reference device's results
    /// are checked in turn, against a model that uses neither Falx's passes nor its scheduler.
    ///
    /// A case that is too large for the device passes. [`check_or_skip`](Self::check_or_skip) reports such a case as
    /// skipped.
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

    /// The case after its `n`th simplification. The largest simplifications come first.
    pub(crate) fn simplified(&self, n: usize) -> Option<Self> {
        let content = match &self.content {
            Content::Kernels(kernels) => Content::Kernels(kernels.simplified(n)?),
            Content::Program(program) => Content::Program(program.simplified(n)?),
        };
        Some(Self { seed: self.seed, steps: [&self.steps[..], &[n]].concat(), content })
    }

    /// Simplifies the case for as long as it still fails. `fails` tests a candidate, or returns `None` to stop the
    /// search early.
    #[must_use]
    pub fn shrink(mut self, mut fails: impl FnMut(&Self) -> Option<bool>) -> Self {
        // A step that did not help seldom helps after the next success, so carry on instead of restarting.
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

    /// Writes the case into a folder, which is made if need be, as it would be compiled for `device`. Nothing runs on
    /// that device.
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

/// The error for text that does not name a [`Case`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` names no case of this release; a name looks like `k17`, `p4`, `g9` or `k17/3.0`")]
pub struct ParseCaseError(String);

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
