//! Downloads from the Hugging Face hub, into the cache that Hugging Face's other clients use too.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, bail};
use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::ProgressBar;

use crate::output::progress_bar;

pub struct Repository {
    pub name: String,
    remote: HFRepositorySync<RepoTypeModel>,
    quiet: bool,
}

impl Repository {
    /// Whether the text has the form `model` or `owner/model`, and so is not meant as a path.
    pub fn is_name(text: &str) -> bool {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        text.split('/').count() <= 2 && text.split('/').all(is_part)
    }

    /// The client takes its server, cache and token from `HF_ENDPOINT`, `HF_HOME` and `HF_TOKEN`.
    pub fn new(name: &str, quiet: bool) -> Result<Self> {
        let client =
            HFClient::builder().retry_max_attempts(2).build_sync().context("cannot set up the hub's client")?;
        let (owner, model) = hf_hub::split_id(name);
        Ok(Self { name: name.into(), remote: client.model(owner, model), quiet })
    }

    pub fn cached(&self, file: &str) -> Option<PathBuf> {
        self.remote.download_file().filename(file).local_files_only(true).send().ok()
    }

    /// Downloads the file unless the cache has it. Returns `None` if the model has no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        if let Some(path) = self.cached(file) {
            return Ok(Some(path));
        }
        let (name, bar) = (&self.name, progress_bar("{bytes}/{total_bytes} {wide_msg}", self.quiet)?);
        bar.set_message(format!("Downloading {file}"));
        let result = self.remote.download_file().filename(file).progress(Progress::new(Bar(bar.clone()))).send();
        bar.finish_and_clear();
        match result {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => {
                bail!("there is no folder {name}, and the hub has no model of that name that you may read")
            }
            Err(HFError::Request { source, .. }) => Err(Error::new(source))
                .context(format!("cannot get {file} of {name} from the hub (check the network, or name a folder)")),
            Err(error) => Err(error).context(format!("cannot download {file} of {name}")),
        }
    }
}

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed))
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => self.0.set_position(*bytes_completed),
            DownloadEvent::Complete => {}
        }
    }
}
