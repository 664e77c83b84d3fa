//! Finds a model's files, in a folder or on the hub.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use falx_gpt2::Checkpoint;

#[cfg(feature = "hub")]
use crate::hub::Repository;

pub enum Source {
    Folder(PathBuf),
    #[cfg(feature = "hub")]
    Hub(Box<Repository>),
}

impl Source {
    /// A folder that exists wins over a model of the same name on the hub.
    #[cfg_attr(not(feature = "hub"), expect(unused_variables))]
    pub fn new(name: &str, quiet: bool) -> Result<Self> {
        let path = Path::new(name);
        if path.is_dir() {
            return Ok(Self::Folder(path.to_owned()));
        }
        if path.exists() {
            bail!("{name} is a file; name the folder that holds the model");
        }
        #[cfg(feature = "hub")]
        if Repository::is_name(name) {
            return Ok(Self::Hub(Box::new(Repository::new(name, quiet)?)));
        }
        let note = if cfg!(feature = "hub") { "" } else { ", and this build lacks the feature `hub`" };
        bail!("there is no folder {name}{note}")
    }

    /// Returns the file's path, after any download, or `None` if the model has no such file.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(_) => Ok(self.on_disk(file)),
            #[cfg(feature = "hub")]
            Self::Hub(repository) => repository.fetch(file),
        }
    }

    fn on_disk(&self, file: &str) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(folder.join(file)).filter(|path| path.exists()),
            #[cfg(feature = "hub")]
            Self::Hub(repository) => repository.cached(file),
        }
    }

    /// Like `find`, for a file that must exist.
    pub fn file(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.with_context(|| format!("{self} has no {file}"))
    }

    /// The safetensors files.
    pub fn weights(&self) -> Result<Vec<PathBuf>> {
        const WHOLE: &str = "model.safetensors";
        const INDEX: &str = "model.safetensors.index.json";
        // Asking the hub for the whole file would stop a sharded model that is in the cache from working offline.
        let whole = if self.on_disk(INDEX).is_some() { self.on_disk(WHOLE) } else { self.find(WHOLE)? };
        if let Some(path) = whole {
            return Ok(vec![path]);
        }
        let index =
            self.find(INDEX)?.with_context(|| format!("{self} has no {WHOLE}, and other formats are not read"))?;
        Checkpoint::shard_names(&index)?.iter().map(|name| self.file(name)).collect()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => write!(f, "the folder {}", folder.display()),
            #[cfg(feature = "hub")]
            Self::Hub(repository) => write!(f, "the hub's model {}, if there is one,", repository.name),
        }
    }
}
