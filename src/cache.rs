//! Files that save work between runs, under `XDG_CACHE_HOME`. Nothing depends on their being there.
//!
//! Each ends in a checksum of the rest, and appears by a rename. So one that is damaged, or that
//! another run is writing, is merely absent.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::{CrcReader, CrcWriter};
use tempfile::{NamedTempFile, TempPath};

use crate::limits;

const CHECKSUM_BYTES: u64 = 4;

pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

pub(crate) struct Cached {
    pub path: PathBuf,
    /// Without the checksum.
    pub size: u64,
    /// Where the cache cannot be written, it is a temporary file, which lasts as long as this.
    _temporary: Option<TempPath>,
}

impl Cache {
    pub(crate) fn open() -> Self {
        let stated = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let parent = stated.or(std::env::home_dir().map(|home| home.join(".cache")));
        Self {
            folder: parent
                .filter(|path| path.is_absolute())
                .map(|parent| parent.join("rolecast")),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Cached> {
        let path = self.folder.as_ref()?.join(name);
        let mut file = File::open(&path).ok()?;
        let size = file.metadata().ok()?.len().checked_sub(CHECKSUM_BYTES)?;
        let mut content = CrcReader::new(Read::by_ref(&mut file).take(size));
        io::copy(&mut content, &mut io::sink()).ok()?;
        let (actual, mut stated) = (content.crc().sum(), [0; CHECKSUM_BYTES as usize]);
        file.read_exact(&mut stated).ok()?;
        // The files that were used longest ago are the first to go.
        file.set_modified(SystemTime::now()).ok();
        (actual.to_le_bytes() == stated).then_some(Cached {
            path,
            size,
            _temporary: None,
        })
    }

    /// It is kept only if `write` succeeds.
    pub(crate) fn put(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Cached> {
        let own = self
            .folder
            .as_deref()
            .and_then(|folder| Some((folder, create_in(folder).ok()?)));
        let (folder, file) = match own {
            Some((folder, file)) => (Some(folder), file),
            None => (None, NamedTempFile::new()?),
        };
        let mut content = CrcWriter::new(BufWriter::with_capacity(limits::MIB / 4, file.as_file()));
        write(&mut content)?;
        let checksum = content.crc().sum().to_le_bytes();
        content.write_all(&checksum)?;
        content.flush()?;
        drop(content);
        let (size, temporary) = (
            file.as_file().metadata()?.len() - CHECKSUM_BYTES,
            file.into_temp_path(),
        );
        let Some(folder) = folder else {
            return Ok(Cached {
                path: temporary.to_path_buf(),
                size,
                _temporary: Some(temporary),
            });
        };
        let path = folder.join(name);
        Ok(match temporary.persist(&path) {
            Ok(()) => Cached {
                path,
                size,
                _temporary: None,
            },
            Err(error) => Cached {
                path: error.path.to_path_buf(),
                size,
                _temporary: Some(error.path),
            },
        })
    }

    /// Removes the oldest files, until the rest is within the limit.
    pub(crate) fn trim(&self) {
        let entries = self
            .folder
            .iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = entries.filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > limits::CACHE_BYTES {
                fs::remove_file(path).ok();
            }
        }
    }
}

fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    NamedTempFile::new_in(folder)
}
