//! Objects as text.

use super::manifest;
use crate::model::Generated;
use crate::parallel;
use crate::rbac::Object;
use crate::yaml::{self, Node};

/// A YAML stream under rolecast's header, in parts: joining a large one would double its memory.
pub fn yaml(objects: &[Object], header: Generated) -> Vec<String> {
    [header.header().into()]
        .into_iter()
        .chain(parts(objects, write_document))
        .collect()
}

/// YAML documents to follow others.
pub(crate) fn more_documents(objects: &[Object]) -> String {
    each(objects, write_document)
}

/// Items for a block list whose dashes are at `indent`.
pub(crate) fn block_items(objects: &[Object], indent: usize) -> String {
    each(objects, |out, object| {
        yaml::write_document(out, &Node::list([object]), indent)
    })
}

/// Items for a JSON or flow list, each after a comma.
pub(crate) fn flow_items(objects: &[Object]) -> String {
    each(objects, |out, object| {
        out.push_str(", ");
        yaml::write_flow(out, &object);
    })
}

/// A `v1` `List`.
pub(crate) fn json(objects: &[Object]) -> String {
    let items = each(objects, |out, object| {
        out.push(',');
        for line in serde_json::to_string_pretty(&object)
            .unwrap_or_default()
            .lines()
        {
            out.push_str("\n    ");
            out.push_str(line);
        }
    });
    format!(
        "{}{}\n  ]\n}}\n",
        Generated::JSON_START,
        items.trim_start_matches(',')
    )
}

/// The content of one object's file.
pub(crate) fn file(object: &Object, header: Generated) -> String {
    let mut text = String::from(header.header());
    yaml::write_document(&mut text, &manifest::tree(object), 0);
    text
}

fn write_document(out: &mut String, object: Node) {
    out.push_str("---\n");
    yaml::write_document(out, &object, 0);
}

fn each(objects: &[Object], write: impl Fn(&mut String, Node) + Sync) -> String {
    parts(objects, write).concat()
}

fn parts(objects: &[Object], write: impl Fn(&mut String, Node) + Sync) -> Vec<String> {
    parallel::map_batches(objects, 256, |batch| {
        let mut text = String::new();
        for object in batch {
            write(&mut text, manifest::tree(object));
        }
        text
    })
}
