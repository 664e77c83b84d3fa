//! Reads tensors from safetensors files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use falx::Buffer;
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::{Tensor, Tensors};

/// The weights that `transformers` saves: one safetensors file, or several shards.
pub struct Checkpoint {
    shards: Vec<Shard>,
}

struct Shard {
    path: PathBuf,
    bytes: Arc<Mmap>,
    /// The offset in `bytes` from which the header counts those of the tensors.
    data_start: usize,
    header: Metadata,
}

impl Checkpoint {
    /// Opens the files and checks their headers. Nothing may change the files while the checkpoint, or a model
    /// that was loaded from it, is alive.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let open = |path: &PathBuf| Shard::open(path).with_context(|| format!("cannot read {}", path.display()));
        Ok(Self { shards: paths.iter().map(open).collect::<Result<_>>()? })
    }

    /// The names of the files that a `model.safetensors.index.json` lists.
    pub fn shard_names(index: &Path) -> Result<BTreeSet<String>> {
        #[derive(serde::Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        let read = || {
            let index: Index = serde_json::from_slice(&std::fs::read(index)?)?;
            for name in index.weight_map.values() {
                ensure!(Path::new(name).file_name() == Some(name.as_ref()), "the shard `{name}` is not a file's name");
            }
            Ok(index.weight_map.into_values().collect())
        };
        read().with_context(|| format!("cannot read {}", index.display()))
    }

    /// A model that was saved with its output layer has `transformer.` before the names of its other tensors.
    fn find(&self, name: &str) -> Option<(&Shard, &TensorInfo)> {
        let prefixed = format!("transformer.{name}");
        self.shards.iter().find_map(|shard| Some((shard, shard.header.info(name).or(shard.header.info(&prefixed))?)))
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        // SAFETY: The map is only read. Like every program that maps its weights, this one relies on no other process
        // changing the file.
        let bytes = Arc::new(unsafe { Mmap::map(&file) }?);
        ensure!(!bytes.starts_with(b"version https://git-lfs"), "it is only a pointer; run `git lfs pull`");
        let (header_length, header) = SafeTensors::read_metadata(&bytes).map_err(|error| match error {
            SafeTensorError::HeaderTooSmall
            | SafeTensorError::InvalidHeaderLength
            | SafeTensorError::MetadataIncompleteBuffer => {
                anyhow!("it is truncated or damaged: its length, {} bytes, does not match its header", bytes.len())
            }
            other => anyhow!("it is not a safetensors file: {other}"),
        })?;
        Ok(Self { path: path.to_owned(), bytes, data_start: size_of::<u64>() + header_length, header })
    }
}

impl Tensors for Checkpoint {
    fn contains(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn read(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let (shard, info) = self.find(name).with_context(|| format!("the checkpoint has no tensor `{name}`"))?;
        let (path, found) = (shard.path.display(), &info.shape);
        ensure!(found == shape, "tensor `{name}` in {path} has the shape {found:?}, but config.json implies {shape:?}");
        let (start, end) = info.data_offsets;
        let bytes: Range<usize> = shard.data_start + start..shard.data_start + end;
        Ok(match info.dtype {
            Dtype::F32 => Tensor::F32(numbers(&shard.bytes, bytes)?),
            Dtype::F16 => Tensor::F16(numbers(&shard.bytes, bytes)?),
            Dtype::BF16 => Tensor::Bf16(numbers(&shard.bytes, bytes)?),
            other => bail!("tensor `{name}` in {path} holds {other}, and only F32, F16 and BF16 are supported"),
        })
    }
}

/// A buffer that reads the file in place. The format does not promise alignment, and a tensor that lacks it is copied.
fn numbers<T: falx::Float>(file: &Arc<Mmap>, bytes: Range<usize>) -> falx::Result<Buffer<T>> {
    const { assert!(cfg!(target_endian = "little"), "safetensors files are little-endian") };
    let count: usize = bytes.len() / size_of::<T>();
    if bytes.start.is_multiple_of(align_of::<T>()) {
        return Buffer::from_bytes(count, Arc::clone(file), |file| &file[bytes]);
    }
    let buffer = Buffer::new(count);
    buffer.reinterpret::<u8>()?.write_from(&file[bytes])?;
    Ok(buffer)
}
