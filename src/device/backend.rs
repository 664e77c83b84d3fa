//! The result of loading each backend.

use super::registry::sources;
use crate::{Device, Error};

/// One way to reach devices, such as OpenCL: its devices, or why it has none.
#[derive(Clone, Debug)]
pub struct Backend {
    name: String,
    devices: Vec<Device>,
    failure: Option<String>,
}

impl Backend {
    fn new(name: &str, found: Result<Vec<Device>, Error>) -> Self {
        let text = |error: &Error| {
            let text = error.to_string();
            text.strip_prefix(&format!("{name}: ")).unwrap_or(&text).to_owned()
        };
        Self { name: name.into(), failure: found.as_ref().err().map(text), devices: found.unwrap_or_default() }
    }

    /// Every backend that Falx was built with, except the reference device's, and then those that were
    /// [registered](crate::register). The first call loads the drivers.
    pub fn all() -> Vec<Self> {
        sources().iter().map(|source| Self::new(&source.name, source.devices())).collect()
    }

    /// The word that selects the backend in [`Device::find`] and `FALX_DEVICE`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The backend's devices, best first. The selector `name:1` finds the one at index 1.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Why the backend failed to load, if it did.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref().map(|text| split(text).0)
    }

    /// What would make the backend load, if it failed and that is known.
    pub fn remedy(&self) -> Option<&str> {
        split(self.failure.as_deref()?).1
    }
}

/// Splits a backend's message into reason and remedy, at the first semicolon outside a driver's bracketed words.
fn split(text: &str) -> (&str, Option<&str>) {
    let is_outside = |before: &str| before.matches('(').count() <= before.matches(')').count();
    match text.match_indices("; ").find(|&(at, _)| is_outside(&text[..at])) {
        Some((at, _)) => (&text[..at], Some(&text[at + 2..])),
        None => (text, None),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_semicolon_in_brackets_does_not_start_the_remedy() {
        assert_eq!(
            super::split("no library (a; b); install it; or not"),
            ("no library (a; b)", Some("install it; or not"))
        );
        assert_eq!(super::split("it broke (a; b)"), ("it broke (a; b)", None));
    }
}
