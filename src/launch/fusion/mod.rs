//! Kernel fusion: which recorded calls can share a launch, and how they are merged.

mod group;
mod merge;

use std::sync::Arc;

use falx_runtime::{LaunchList, Requirement};

pub(crate) use self::group::FusionGroup;
pub(crate) use self::merge::Merged;
use super::Call;
use super::choose::Choice;
use super::range::Space;
use super::report::Reporter;
use super::variants::Family;
use crate::kernel::trace::{Input, Resource};
use crate::{Device, Result};

/// A call that has been compiled and sized.
#[derive(Clone)]
pub(crate) struct Launches<'a> {
    pub list: Arc<LaunchList>,
    pub operands: Vec<Requirement<'a>>,
    pub words: Vec<u64>,
    pub reporter: Option<Arc<Reporter>>,
    /// The operands that it writes in full and never reads, if it is a recorded call.
    pub replaced: Vec<usize>,
}

/// A call that may be fused, and so is not compiled yet. It has a plain range that is not empty, and cannot fault.
#[derive(Clone)]
pub(crate) struct Candidate<'a> {
    call: Call<'a>,
    space: Space,
    count: usize,
    family: Arc<Family>,
    /// The operands that it writes in full and never reads.
    pub replaced: Vec<usize>,
}

/// A call in a recorded graph.
#[derive(Clone)]
pub(crate) enum RecordedKernel<'a> {
    Fusible(Box<Candidate<'a>>),
    /// A call that cannot be fused, and the reason, which follows its name in a sentence.
    Alone(Launches<'a>, String),
}

impl<'a> Call<'a> {
    fn launches(&self, Choice { variant, list }: Choice) -> Launches<'a> {
        let (operands, reporter) = (self.operands().copied().collect(), Some(Arc::clone(&variant.reporter)));
        Launches { list: Arc::new(list), operands, words: self.words().collect(), reporter, replaced: Vec::new() }
    }

    pub(crate) fn recorded(&self, space: &Space, device: &Device) -> Result<RecordedKernel<'a>> {
        let (family, count) = self.validate(space, device)?;
        let replaced: Vec<usize> = family.analysis.replaced_operands(self, space);
        let why = if count == 0 {
            Some("has an empty range")
        } else if space.local.is_some() {
            Some("runs in work-groups of its own choosing")
        } else if self.callee.definition().fast_math {
            Some("is `fast_math`, so that fusing could change its results")
        } else if family.analysis.facts.rounds_by_context {
            Some("has a float function that this driver would then round differently")
        } else if family.analysis.inputs.iter().any(|input| matches!(input, Input::Memory(Resource::Print))) {
            Some("prints")
        } else if family.proved_checks(self, space).1 {
            let candidate = Candidate { call: self.clone(), space: space.clone(), count, family, replaced };
            return Ok(RecordedKernel::Fusible(Box::new(candidate)));
        } else {
            None
        };
        let choice = self.choose(&family, space, count, device)?;
        let why = match (why, choice.variant.first_check) {
            (Some(why), _) => why.into(),
            (None, Some(line)) => format!("may fault, at {line}"),
            (None, None) => "may fault".into(),
        };
        Ok(RecordedKernel::Alone(Launches { replaced, ..self.launches(choice) }, why))
    }
}

impl<'a> Candidate<'a> {
    pub fn name(&self) -> &'static str {
        self.call.name()
    }

    /// Compiles the call without fusing it.
    pub fn build(&self, device: &Device) -> Result<Launches<'a>> {
        Ok(self.call.launches(self.call.choose(&self.family, &self.space, self.count, device)?))
    }
}
