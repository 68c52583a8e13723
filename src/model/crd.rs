//! The names that a CustomResourceDefinition gives to its resource.

use crate::yaml::Node;

pub struct Crd {
    pub group: String,
    pub plural: String,
    /// The singular, the kind in lower case and the short names.
    pub aliases: Vec<String>,
}

impl Crd {
    pub(super) fn of(node: &Node) -> Option<Self> {
        let names = node.at(&["spec", "names"])?;
        let short = names.items_at("shortNames").iter().filter_map(Node::as_str);
        let aliases = short.chain([names.text_at(&["singular"]), names.text_at(&["kind"])]);
        Some(Self {
            group: node.text_at(&["spec", "group"]).into(),
            plural: names.get("plural")?.as_str()?.into(),
            aliases: aliases.map(str::to_lowercase).collect(),
        })
    }
}
