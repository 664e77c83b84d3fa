//! The tools that `FALX_TRACE` turns on. They start at the first use of Falx, and end when the process exits.

mod calls;
mod dot;
mod escape;
mod options;
mod output;
mod summary;
mod task_graph;
mod threads;
mod timeline;
mod watch;

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use calls::CallLog;
use dot::DotFile;
use options::{Destination, Options};
use output::Output;
pub use output::warn;
use summary::Summary;
pub(crate) use task_graph::{Submitted, TaskGraph};
use timeline::Timeline;
pub use watch::DriverCall;

pub struct Tools {
    epoch: Instant,
    summary: Option<Summary>,
    calls: Option<CallLog>,
    native: bool,
    pub(crate) timeline: Option<Timeline>,
    graph: Option<DotFile>,
    /// The folder that compiled kernels are written to.
    pub kernels: Option<PathBuf>,
}

/// Returns the tools, and starts them at the first call.
#[inline]
pub fn tools() -> &'static Tools {
    static TOOLS: LazyLock<Tools> = LazyLock::new(|| Tools::start(Options::from_environment()));
    &TOOLS
}

impl Tools {
    fn start(options: Options) -> Self {
        let (epoch, file) = (Instant::now(), |path: Option<PathBuf>| Output::open(Destination::File(path?)));
        let tools = Self {
            epoch,
            summary: options.summary.and_then(Output::open).map(Summary::new),
            calls: options.calls.and_then(Output::open).map(CallLog),
            native: options.native,
            timeline: file(options.timeline).map(|output| Timeline::new(output, epoch)),
            graph: file(options.graph).map(DotFile::new),
            kernels: options.kernels,
        };
        let has_output =
            tools.summary.is_some() || tools.calls.is_some() || tools.timeline.is_some() || tools.graph.is_some();
        if has_output && atexit(close) != 0 {
            warn(format_args!("no exit handler could be added, so the output will be cut short"));
        }
        tools
    }
}

// SAFETY: this is the prototype in ISO C, and any function may be registered.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Completes the output. It calls no driver and waits for no work, and other threads may still be running.
extern "C" fn close() {
    let tools = tools();
    tools.calls.iter().for_each(|log| log.0.close(""));
    tools.timeline.iter().for_each(Timeline::close);
    tools.graph.iter().for_each(DotFile::close);
    tools.summary.iter().for_each(Summary::close);
}
