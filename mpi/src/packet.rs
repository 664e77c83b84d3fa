//! The packets that ranks exchange, and their wire format.
//!
//! A packet's fields are a trailer after its data, so that the data need not move to make room for a header.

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

/// Announces that a rank will submit nothing more. Messages that it has already submitted may still follow.
pub(crate) struct Shutdown {
    /// How many messages the rank submitted for the recipient, on each channel.
    pub counts: Vec<(Channel, u64)>,
    /// The rank's error, or empty if it has not failed.
    pub failure: String,
}

/// Announces that a rank can do nothing until a packet comes from one of the ranks that it waits for.
#[derive(Clone, PartialEq)]
pub(crate) struct Stall {
    pub waits: Vec<Wait>,
    /// How many [counted](Packet::is_counted) packets it has sent to each rank.
    pub sent: Vec<u64>,
}

/// A receive that waits for its message, or a send that waits for credit.
#[derive(Clone, PartialEq)]
pub(crate) struct Wait {
    pub rank: usize,
    pub channel: Channel,
    pub is_send: bool,
    /// How many counted packets have come from that rank.
    pub received: u64,
}

/// How a set of ranks that wait for each other is to be unblocked.
#[derive(Clone)]
pub(crate) enum Verdict {
    /// Release the sends that wait for credit.
    Overdraw,
    /// Fail the receives that wait, with this message.
    Deadlock(String),
}

pub(crate) enum Packet {
    Message {
        channel: Channel,
        number: u64,
        content: Content,
    },
    Shutdown(Shutdown),
    /// The total cost of the messages that have left the sending rank's inbox.
    Credit(u64),
    /// `None` retracts the rank's last stall.
    Stall(Option<Stall>),
    Verdict(Verdict),
    /// The rank's commands have ended, and this is its last packet.
    Closed,
}

const DATA: u64 = 0;
const FAILURE: u64 = 1;
const SHUTDOWN: u64 = 2;
const CREDIT: u64 = 3;
const STALLED: u64 = 4;
const MOVING: u64 = 5;
const OVERDRAW: u64 = 6;
const DEADLOCK: u64 = 7;
const CLOSED: u64 = 8;

/// The most bytes that [`Packet::into_bytes`] appends to a message's data.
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

/// Pops a count, and then that many items of `N` words. Returns them in the order in which they were pushed.
fn pop_list<const N: usize, T>(bytes: &mut Vec<u8>, item: impl Fn([u64; N]) -> T) -> Option<Vec<T>> {
    let [count] = pop_words(bytes)?;
    let mut items: Vec<T> = (0..count).map(|_| pop_words(bytes).map(&item)).collect::<Option<_>>()?;
    items.reverse();
    Some(items)
}

impl Packet {
    /// Whether this packet could end a wait. Ranks count such packets, to know when none is in flight.
    pub fn is_counted(&self) -> bool {
        !matches!(self, Self::Stall(_) | Self::Verdict(_))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Message { channel, number, content: Content::Data(size, bytes) } => {
                with_words(bytes, [size.elements, size.element_bytes, channel.to_word(), number, DATA])
            }
            Self::Message { channel, number, content: Content::Failure(why) } => {
                with_words(why.into(), [channel.to_word(), number, FAILURE])
            }
            Self::Shutdown(Shutdown { counts, failure }) => {
                let words = counts.iter().flat_map(|&(channel, count)| [channel.to_word(), count]);
                with_words(failure.into(), words.chain([counts.len() as u64, SHUTDOWN]))
            }
            Self::Credit(consumed) => with_words(Vec::new(), [consumed, CREDIT]),
            Self::Stall(Some(Stall { waits, sent })) => {
                let words =
                    waits.iter().flat_map(|it| [it.rank as u64, it.channel.to_word(), it.is_send.into(), it.received]);
                let bytes: Vec<u8> = with_words(Vec::new(), words.chain([waits.len() as u64]));
                with_words(bytes, sent.iter().copied().chain([sent.len() as u64, STALLED]))
            }
            Self::Stall(None) => with_words(Vec::new(), [MOVING]),
            Self::Verdict(Verdict::Overdraw) => with_words(Vec::new(), [OVERDRAW]),
            Self::Verdict(Verdict::Deadlock(message)) => with_words(message.into(), [DEADLOCK]),
            Self::Closed => with_words(Vec::new(), [CLOSED]),
        }
    }

    pub fn from_bytes(mut bytes: Vec<u8>) -> Option<Self> {
        let [kind] = pop_words(&mut bytes)?;
        Some(match kind {
            DATA => {
                let [elements, element_bytes, channel, number] = pop_words(&mut bytes)?;
                let content = Content::Data(Size { elements, element_bytes }, bytes);
                Self::Message { channel: Channel::from_word(channel), number, content }
            }
            FAILURE => {
                let [channel, number] = pop_words(&mut bytes)?;
                let content = Content::Failure(String::from_utf8(bytes).ok()?);
                Self::Message { channel: Channel::from_word(channel), number, content }
            }
            SHUTDOWN => {
                let counts = pop_list(&mut bytes, |[channel, count]| (Channel::from_word(channel), count))?;
                Self::Shutdown(Shutdown { counts, failure: String::from_utf8(bytes).ok()? })
            }
            CREDIT => pop_words(&mut bytes).map(|[consumed]| Self::Credit(consumed))?,
            STALLED => {
                let sent: Vec<u64> = pop_list(&mut bytes, |[count]| count)?;
                let waits: Vec<Wait> = pop_list(&mut bytes, |[rank, channel, is_send, received]| Wait {
                    rank: rank as usize,
                    channel: Channel::from_word(channel),
                    is_send: is_send != 0,
                    received,
                })?;
                Self::Stall(Some(Stall { waits, sent }))
            }
            MOVING => Self::Stall(None),
            OVERDRAW => Self::Verdict(Verdict::Overdraw),
            DEADLOCK => Self::Verdict(Verdict::Deadlock(String::from_utf8(bytes).ok()?)),
            CLOSED => Self::Closed,
            _ => return None,
        })
    }
}
