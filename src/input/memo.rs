//! The two sides of a comparison are mostly the same files, which need parsing only once.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::{Document, File, Generated};
use crate::diagnostic::Location;

#[derive(Clone)]
struct Remembered {
    /// Where the bytes are, so that a match is never taken on the hash alone.
    real_path: PathBuf,
    documents: Vec<Arc<Document>>,
    generated: Option<Generated>,
}

#[derive(Default)]
pub struct Memo {
    hasher: foldhash::fast::RandomState,
    files: Mutex<HashMap<u64, Remembered>>,
}

impl Memo {
    /// The result of `parse`, or what an earlier file with the same bytes gave, placed `at` this one.
    /// `kinds` tells apart readers that ask for different kinds.
    pub fn read(
        &self,
        bytes: &[u8],
        kinds: usize,
        real_path: PathBuf,
        at: &Location,
        parse: impl FnOnce() -> File,
    ) -> File {
        let key = self.hasher.hash_one((bytes, kinds));
        let earlier = self.files.lock().ok().and_then(|files| files.get(&key).cloned());
        if let Some(earlier) =
            earlier.filter(|earlier| std::fs::read(&earlier.real_path).is_ok_and(|same| same == bytes))
        {
            let documents = earlier.documents.iter().map(|document| Arc::new(document.moved_to(at))).collect();
            return File { documents, generated: earlier.generated, ..File::default() };
        }
        let file = parse();
        // A parse error names its own file, and a pipe cannot be read again.
        let is_plain = file.passed_over.is_empty()
            && !file.holds_catalog
            && file.documents.iter().all(|document| document.parse_error().is_none());
        if is_plain
            && !file.documents.is_empty()
            && real_path.is_file()
            && let Ok(mut files) = self.files.lock()
        {
            files.insert(key, Remembered { real_path, documents: file.documents.clone(), generated: file.generated });
        }
        file
    }
}
