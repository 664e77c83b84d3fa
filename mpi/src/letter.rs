//! What ranks say to each other, and its form in bytes.
//!
//! Numbers follow the data, so that the data need not move to make room for them.

use std::fmt;

/// Between two ranks, the messages of one channel are matched in the order of submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    Tag(u32),
    Collective,
}

impl Channel {
    fn to_word(self) -> u64 {
        match self {
            Self::Tag(tag) => tag.into(),
            Self::Collective => u64::MAX,
        }
    }

    fn from_word(word: u64) -> Self {
        u32::try_from(word).map_or(Self::Collective, Self::Tag)
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => write!(f, "a message with tag {tag}"),
            Self::Collective => f.write_str("its part of an all-reduce"),
        }
    }
}

/// What the two ends of a message must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub elements: u64,
    pub element_bytes: u64,
}

impl Size {
    pub fn of<T>(elements: usize) -> Self {
        Self { elements: elements as u64, element_bytes: size_of::<T>() as u64 }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} elements of {} bytes", self.elements, self.element_bytes)
    }
}

pub(crate) enum Content {
    Data(Size, Vec<u8>),
    /// Why there is no data.
    Failure(String),
}

/// A rank submits nothing more. Messages that it has submitted may still follow.
pub(crate) struct Farewell {
    /// How many messages it submitted for the rank that gets this, on each channel.
    pub counts: Vec<(Channel, u64)>,
    /// Empty if it has not failed.
    pub failure: String,
}

pub(crate) enum Letter {
    Message { channel: Channel, number: u64, content: Content },
    Farewell(Farewell),
}

const DATA: u64 = 0;
const FAILURE: u64 = 1;
const FAREWELL: u64 = 2;

/// The most that [`Letter::into_bytes`] adds to data.
pub(crate) const TRAILER_BYTES: usize = 5 * size_of::<u64>();

fn with_words(mut bytes: Vec<u8>, words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    bytes.extend(words.into_iter().flat_map(u64::to_le_bytes));
    bytes
}

fn pop_words<const N: usize>(bytes: &mut Vec<u8>) -> Option<[u64; N]> {
    let start = bytes.len().checked_sub(N * size_of::<u64>())?;
    let (chunks, _) = bytes[start..].as_chunks();
    let words = std::array::from_fn(|k| u64::from_le_bytes(chunks[k]));
    bytes.truncate(start);
    Some(words)
}

impl Letter {
    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Message { channel, number, content: Content::Data(size, bytes) } => {
                with_words(bytes, [size.elements, size.element_bytes, channel.to_word(), number, DATA])
            }
            Self::Message { channel, number, content: Content::Failure(why) } => {
                with_words(why.into(), [channel.to_word(), number, FAILURE])
            }
            Self::Farewell(Farewell { counts, failure }) => {
                let words = counts.iter().flat_map(|&(channel, count)| [channel.to_word(), count]);
                with_words(failure.into(), words.chain([counts.len() as u64, FAREWELL]))
            }
        }
    }

    pub fn from_bytes(mut bytes: Vec<u8>) -> Option<Self> {
        let [kind] = pop_words(&mut bytes)?;
        if kind == FAREWELL {
            let [channels] = pop_words(&mut bytes)?;
            let mut pop_count = || pop_words(&mut bytes).map(|[channel, count]| (Channel::from_word(channel), count));
            let counts = (0..channels).map(|_| pop_count()).collect::<Option<_>>()?;
            return Some(Self::Farewell(Farewell { counts, failure: String::from_utf8(bytes).ok()? }));
        }
        let [channel, number] = pop_words(&mut bytes)?;
        let content = match kind {
            DATA => {
                let [elements, element_bytes] = pop_words(&mut bytes)?;
                Content::Data(Size { elements, element_bytes }, bytes)
            }
            FAILURE => Content::Failure(String::from_utf8(bytes).ok()?),
            _ => return None,
        };
        Some(Self::Message { channel: Channel::from_word(channel), number, content })
    }
}
