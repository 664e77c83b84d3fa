//! Why a comparison failed.

use std::fmt;

use crate::Difference;

/// A kernel's work-groups fit the device, but the driver allows only smaller ones for the module that it has built.
#[derive(Debug, thiserror::Error)]
#[error("the driver runs the module in groups of up to {limit}, and a kernel needs {size}")]
pub(crate) struct GroupTooLarge {
    pub size: usize,
    pub limit: usize,
}

/// A device failed, or gave an unexpected result. The message names the devices, the index and both values.
#[derive(Clone)]
pub struct Mismatch(Box<Details>);

#[derive(Clone)]
struct Details {
    device: String,
    /// What was being compared, if there are several things.
    subject: Option<String>,
    cause: Cause,
}

#[derive(Clone)]
enum Cause {
    Failed(falx::Error),
    Differs { authority: String, difference: Difference },
}

impl Mismatch {
    pub(crate) fn failed(device: impl fmt::Display, error: falx::Error) -> Self {
        Self(Box::new(Details { device: device.to_string(), subject: None, cause: Cause::Failed(error) }))
    }

    /// `authority` gave the expected value.
    pub(crate) fn differs(authority: impl fmt::Display, device: impl fmt::Display, difference: Difference) -> Self {
        let cause = Cause::Differs { authority: authority.to_string(), difference };
        Self(Box::new(Details { device: device.to_string(), subject: None, cause }))
    }

    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.subject = Some(subject.to_string());
        self
    }

    /// The name of the device that failed or differed.
    pub fn device(&self) -> &str {
        &self.0.device
    }

    /// The error, if the device failed.
    pub fn error(&self) -> Option<&falx::Error> {
        match &self.0.cause {
            Cause::Failed(error) => Some(error),
            Cause::Differs { .. } => None,
        }
    }

    /// The first difference, if the device gave a result.
    pub fn difference(&self) -> Option<&Difference> {
        match &self.0.cause {
            Cause::Failed(_) => None,
            Cause::Differs { difference, .. } => Some(difference),
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { device, subject, cause } = &*self.0;
        if let Some(subject) = subject {
            write!(f, "{subject}: ")?;
        }
        match cause {
            Cause::Failed(error) => {
                let text = error.to_string();
                let name = text.split_once(": ").filter(|(name, _)| device.starts_with(name));
                write!(f, "the run failed on {device}: {}", name.map_or(&text[..], |(_, rest)| rest))
            }
            Cause::Differs { authority, difference } => {
                f.write_str("the results differ")?;
                if !difference.index().is_empty() {
                    f.write_str(" first at index ")?;
                    difference.index().iter().try_for_each(|index| write!(f, "[{index}]"))?;
                }
                if let Some(ulps) = difference.ulps() {
                    write!(f, ", by {ulps} ULP")?;
                }
                write!(f, "\n  {} on {authority}\n  {} on {device}", difference.expected(), difference.found())
            }
        }
    }
}

/// The same as `Display`, since this is what `unwrap` and a failing test show.
impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Mismatch {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error().map(|error| error as _)
    }
}
