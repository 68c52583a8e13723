//! A dump's files to its objects, in any of the shapes that kubectl and `oc adm inspect` write.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Location};
use crate::model::recorded::Recorded;
use crate::model::{item_type, stated_type};
use crate::parallel;
use crate::rbac::Origin;
use crate::settings::STDIN;
use crate::tree::{self, Files};
use crate::yaml::{self, Node};

/// `path` is a file, a folder of them, or standard input.
pub(super) fn objects(files: &Files, path: &Path) -> Result<Vec<Recorded>, Diagnostic> {
    if path == Path::new(STDIN) {
        return of_bytes(&tree::read_stdin()?, &Location::whole("<stdin>"));
    }
    let root = files.find(path);
    let mut entries = vec![root.clone()];
    if root.is_folder() {
        let walk = files.walk(&root, |_| true);
        if let Some((entry, obstacle)) = walk.blocked.first() {
            return Err(files.error(entry, obstacle));
        }
        entries = walk.files;
        entries.retain(|entry| entry.is_file() && tree::has_manifest_extension(&entry.path));
    }
    let mut all = Vec::new();
    for of_file in parallel::map(&entries, |entry| {
        of_bytes(&files.require(entry)?, &files.location(&entry.path))
    }) {
        all.append(&mut of_file?);
    }
    Ok(all)
}

fn of_bytes(bytes: &[u8], source: &Location) -> Result<Vec<Recorded>, Diagnostic> {
    let mut reader = Reader {
        source,
        origin: Origin::new(source, "in the cluster dump"),
        objects: Vec::new(),
        error: None,
    };
    for chunk in yaml::split(&yaml::decode_text(bytes)) {
        let rest = chunk.parse_list(&mut |item| reader.add(item, None));
        reader.add(&rest.map_err(|error| error.at(source))?, None);
    }
    reader.error.map_or(Ok(reader.objects), Err)
}

struct Reader<'a> {
    source: &'a Location,
    origin: Origin,
    objects: Vec<Recorded>,
    /// The first.
    error: Option<Diagnostic>,
}

impl Reader<'_> {
    /// `list` is the type of the list that `node` is an item of.
    fn add(&mut self, node: &Node, list: Option<(&str, &str)>) {
        let own = list.map_or(stated_type(node), |list| item_type(node, list));
        for item in node.as_list().unwrap_or_else(|| node.items_at("items")) {
            self.add(item, Some(own));
        }
        match Recorded::of(node, own, self.source, &self.origin) {
            Ok(object) => self.objects.extend(object),
            Err(error) => _ = self.error.get_or_insert(error),
        }
    }
}
