//! Reads a tar stream, compressed or not, within limits. No path on disk is ever made from it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use serde::{Deserialize, Serialize};

use super::{Blob, Item, Listed, Store};
use crate::limits::MIB;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The whole archive, unpacked.
    pub bytes: u64,
    /// Those that are kept.
    pub members: usize,
}

/// By absolute path. Of two with the same path, the later one counts.
pub(crate) type Members = BTreeMap<PathBuf, Member>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Member {
    /// Where its bytes went in the sink.
    File {
        start: u64,
        size: u64,
    },
    Folder,
    Link(PathBuf),
}

impl Member {
    pub(crate) fn item(&self, store: &Store) -> Item {
        match self {
            &Self::File { start, size } => Item::File(Blob {
                store: store.clone(),
                start,
                size,
            }),
            Self::Folder => Item::Folder,
            Self::Link(target) => Item::Link(target.clone()),
        }
    }
}

/// An archive that is no good, as opposed to one that could not be read.
pub(crate) fn refusal(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

/// Writes the files that are `wanted` to `sink`, one after the other.
pub(crate) fn unpack(
    stream: impl Read,
    wanted: impl Fn(&Path) -> bool,
    sink: &mut impl Write,
    limits: Limits,
) -> io::Result<Members> {
    let plain = Bounded {
        stream: decompressed(stream)?,
        left: limits.bytes,
        limit: limits.bytes,
    };
    let mut archive = tar::Archive::new(BufReader::with_capacity(MIB / 8, plain));
    let (mut members, mut written) = (Members::new(), 0);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, entry_type) = (member_path(&entry.path()?)?, entry.header().entry_type());
        if !wanted(&path) || entry_type.is_pax_global_extensions() {
            continue;
        }
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let member = if entry_type.is_dir() {
            Member::Folder
        } else if entry_type.is_symlink() {
            Member::Link(target)
        } else if entry_type.is_hard_link() {
            let earlier = members.get(&member_path(&target)?).cloned();
            earlier
                .ok_or_else(|| refusal(format!("{path:?} is a hard link to a file elsewhere")))?
        } else if entry_type.is_file() {
            let (start, size) = (written, io::copy(&mut entry, sink)?);
            if size < entry.size() {
                return Err(refusal(format!("it ends in the middle of {path:?}")));
            }
            written += size;
            Member::File { start, size }
        } else {
            return Err(refusal(format!("{path:?} is not a regular file")));
        };
        members.insert(path, member);
        if members.len() > limits.members {
            return Err(refusal(format!(
                "it has more than the limit of {} files",
                limits.members
            )));
        }
    }
    Ok(members)
}

/// A Helm chart's archive, without the one folder that holds it all.
pub(crate) fn chart(archive: &[u8]) -> io::Result<Listed> {
    let limits = Limits {
        bytes: crate::limits::CHART_BYTES,
        members: crate::limits::CHART_FILES,
    };
    let mut bytes = Vec::new();
    let members = unpack(archive, |_| true, &mut bytes, limits)?;
    let (store, mut chart) = (Store::Memory(bytes.into()), Listed::default());
    for (path, member) in members {
        let inner = Path::new("/").join(path.iter().skip(2).collect::<PathBuf>());
        match member {
            Member::Folder => {}
            // Helm would take the one that comes last, and that order is lost.
            Member::File { .. } if chart.0.contains_key(&inner) => {
                return Err(refusal(format!("it has {inner:?} twice")));
            }
            Member::File { .. } => _ = chart.0.insert(inner, member.item(&store)),
            Member::Link(_) => return Err(refusal(format!("{path:?} is a link"))),
        }
    }
    if !chart.0.contains_key(Path::new("/Chart.yaml")) {
        return Err(refusal("it has no Chart.yaml"));
    }
    Ok(chart)
}

/// `./a`, `/a` and `a` are the same.
pub(crate) fn member_path(written: &Path) -> io::Result<PathBuf> {
    let mut path = PathBuf::from("/");
    for part in written.components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::CurDir | Component::RootDir => {}
            _ => return Err(refusal(format!("the path {written:?} leads upwards"))),
        }
    }
    Ok(path)
}

/// By its first bytes, as OLM goes, whatever its media type says.
fn decompressed<'a>(mut stream: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    stream
        .by_ref()
        .take(ZSTD.len() as u64)
        .read_to_end(&mut start)?;
    let (is_gzip, is_zstd) = (start.starts_with(GZIP), start == ZSTD);
    let stream = BufReader::with_capacity(MIB / 8, io::Cursor::new(start).chain(stream));
    Ok(if is_gzip {
        Box::new(flate2::bufread::MultiGzDecoder::new(stream))
    } else if is_zstd {
        Box::new(Frames {
            stream,
            decoder: FrameDecoder::new(),
        })
    } else {
        Box::new(stream)
    })
}

/// Fails past a limit, where [`Read::take`] would pass for the end.
struct Bounded<R> {
    stream: R,
    left: u64,
    limit: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let too_large = || {
            refusal(format!(
                "it unpacks to more than the limit of {} MiB",
                self.limit / MIB as u64
            ))
        };
        self.left = self.left.checked_sub(read as u64).ok_or_else(too_large)?;
        Ok(read)
    }
}

/// ruzstd's own reader stops after one frame, and `zstd:chunked` has many.
struct Frames<R> {
    stream: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            let step = if !self.decoder.is_finished() {
                self.decoder
                    .decode_blocks(&mut self.stream, BlockDecodingStrategy::UptoBlocks(1))
                    .map(drop)
            } else if self.stream.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.decoder.init(&mut self.stream)
            };
            match step {
                Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                    length,
                    ..
                })) => {
                    io::copy(
                        &mut self.stream.by_ref().take(length.into()),
                        &mut io::sink(),
                    )?;
                }
                other => other.map_err(|error| refusal(error.to_string()))?,
            }
        }
        self.decoder.read(buffer)
    }
}
