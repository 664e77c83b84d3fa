//! Parses `FALX_TRACE`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::output::warn;
use crate::settings::settings;

const VARIABLE: &str = "FALX_TRACE";
const WORDS: &str = "summary, calls, native, timeline=FILE, graph=FILE and kernels=DIR";

/// Where a tool writes its text.
#[derive(Debug, PartialEq)]
pub(super) enum Destination {
    StandardError,
    File(PathBuf),
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Options {
    pub summary: Option<Destination>,
    pub calls: Option<Destination>,
    pub native: bool,
    pub timeline: Option<PathBuf>,
    pub graph: Option<PathBuf>,
    pub kernels: Option<PathBuf>,
}

impl Options {
    pub fn from_environment() -> Self {
        match settings().variable(VARIABLE).unwrap_or_default().to_str() {
            Some(list) => Self::parse(list, |problem| warn(format_args!("{problem}"))),
            None => {
                warn(format_args!("it is not valid Unicode, so nothing is traced"));
                Self::default()
            }
        }
    }

    /// If a word is given twice, the last one counts.
    fn parse(list: &str, mut warn: impl FnMut(String)) -> Self {
        let (mut options, mut owners) = (Self::default(), HashMap::<PathBuf, String>::new());
        // No environment variable holds a NUL, so it can stand for a doubled comma.
        for item in list.replace(",,", "\0").split(',').map(|item| item.trim().replace('\0', ",")) {
            let (word, path) = item.split_once('=').map_or((&*item, None), |(word, path)| (word.trim(), Some(path)));
            let path = path.filter(|path| !path.is_empty()).map(PathBuf::from);
            if let Some(path) = path.as_ref().filter(|path| !path.starts_with("/dev")) {
                let owner = owners.entry(path.clone()).or_insert_with(|| word.to_owned());
                if owner != word {
                    warn(format!("`{word}` is left out, since `{owner}` writes to {path:?}"));
                    continue;
                }
            }
            match (word, path) {
                ("", None) => {}
                ("summary", path) => options.summary = Some(path.map_or(Destination::StandardError, Destination::File)),
                ("calls", path) => options.calls = Some(path.map_or(Destination::StandardError, Destination::File)),
                ("native", None) => options.native = true,
                ("timeline", path @ Some(_)) => options.timeline = path,
                ("graph", path @ Some(_)) => options.graph = path,
                ("kernels", path @ Some(_)) => options.kernels = path,
                ("timeline" | "graph" | "kernels", None) => warn(format!("`{word}` needs a path, as in `{word}=PATH`")),
                _ => warn(format!("{item:?} is not known; the words are {WORDS}")),
            }
        }
        if options.native && options.summary.is_none() && options.timeline.is_none() {
            options.calls.get_or_insert(Destination::StandardError);
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn good_words_count_whatever_stands_beside_them() {
        let mut warnings = Vec::new();
        let options = Options::parse(" summary, graph=a,,b=c.dot,bogus,timeline=,native=1,", |it| warnings.push(it));
        let (summary, graph) = (Some(Destination::StandardError), Some("a,b=c.dot".into()));
        assert_eq!(options, Options { summary, graph, ..Options::default() });
        assert_eq!(warnings.len(), 3, "{warnings:?}");
        assert!(
            warnings[0].starts_with("\"bogus\" is not known") && warnings[1].starts_with("`timeline` needs a path")
        );
    }

    #[test]
    fn two_tools_do_not_share_a_file() {
        let mut warnings = Vec::new();
        let options = Options::parse("timeline=out,graph=out", |it| warnings.push(it));
        assert_eq!(options, Options { timeline: Some("out".into()), ..Options::default() });
        assert_eq!(warnings, ["`graph` is left out, since `timeline` writes to \"out\""]);
    }

    #[test]
    fn native_alone_logs_calls() {
        assert_eq!(Options::parse("native", drop).calls, Some(Destination::StandardError));
        assert_eq!(Options::parse("native,summary", drop).calls, None);
    }
}
