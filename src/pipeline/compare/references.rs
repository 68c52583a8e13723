//! A deployer is not followed, but it changes with the values that it takes from elsewhere.

use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::fingerprint::Fingerprint;
use crate::load::{Inventory, Ledger, Unread};
use crate::model::{Header, Manifest, Reference};
use crate::pipeline::site::Site;

pub(crate) fn add(ledger: &mut Ledger, inventory: &Inventory, site: &Site) {
    for deployer in &inventory.deployers {
        let mut add = |at, content| {
            let cause = message!(
                "the {} {} takes values from this, and is not followed",
                words(&deployer.header.kind),
                deployer.header.name
            );
            let reason = Diagnostic::unread(Code::Deployer, cause)
                .at(&at)
                .help("review it by hand");
            ledger.add(Unread::new(reason, [content]).if_changed());
        };
        for reference in &deployer.references {
            match reference {
                Reference::Object(name) | Reference::File(name) if name.is_empty() => {}
                Reference::Object(name) => {
                    let config_maps = inventory.config_maps.iter().map(|header| &**header);
                    let objects = config_maps
                        .chain(inventory.secrets.iter().map(|secret| -> &Header { secret }));
                    // A generator adds a hash to the name.
                    let is_named = |object: &&Header| object.name.starts_with(name);
                    let mut named: Vec<&Header> = objects.filter(is_named).collect();
                    if named.is_empty() {
                        let anywhere = site.written_anywhere().iter().filter(|manifest| {
                            matches!(manifest, Manifest::Foreign(_) | Manifest::Secret(_))
                        });
                        named.extend(anywhere.map(Manifest::header).filter(is_named));
                    }
                    for object in named {
                        add(object.at.clone(), object.digest);
                    }
                }
                Reference::File(pattern) => {
                    let pieces = literal_pieces(pattern);
                    for (_, survey) in &site.surveys {
                        for file in survey
                            .walked
                            .iter()
                            .filter(|file| fits(&pieces, &format!("/{}", file.place.display())))
                        {
                            add(
                                survey.files.location(&file.entry.path),
                                Fingerprint::of((
                                    &file.place,
                                    survey.files.fingerprint(&file.entry),
                                )),
                            );
                        }
                    }
                }
            }
        }
    }
}

/// The text between the wildcards and template variables of a path, less the steps that lead up
/// from an unknown folder.
fn literal_pieces(pattern: &str) -> Vec<String> {
    let steps = pattern
        .split('/')
        .skip_while(|step| matches!(*step, "" | "." | "..") || step.starts_with('$'));
    let path = format!("/{}", steps.collect::<Vec<_>>().join("/")).replace("/**/", "/*");
    let mut pieces = Vec::new();
    for (position, part) in path.split("{{").enumerate() {
        let literal = if position == 0 {
            part
        } else {
            part.split_once("}}").map_or("", |(_, rest)| rest)
        };
        pieces.extend(literal.split('*').map(String::from));
    }
    pieces
}

/// Whether `path` has the pieces in order, and ends with the last.
fn fits(pieces: &[String], path: &str) -> bool {
    let Some((last, earlier)) = pieces.split_last() else {
        return false;
    };
    let start = path.strip_suffix(last.as_str());
    start
        .and_then(|start| {
            earlier.iter().try_fold(start, |rest, piece| {
                Some(rest.split_once(piece.as_str())?.1)
            })
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_from_an_unknown_folder_fits_by_its_end() {
        let rows = [
            (
                "$values/env/prod.yaml",
                "/config/env/prod.yaml",
                "/config/myenv/prod.yaml",
            ),
            (
                "../../values-{{ name }}.yaml",
                "/a/values-east.yaml",
                "/a/values.yaml",
            ),
            (
                "clusters/**/config.json",
                "/clusters/config.json",
                "/apps/a/config.json",
            ),
        ];
        for (pattern, fitting, other) in rows {
            assert!(fits(&literal_pieces(pattern), fitting), "{pattern}");
            assert!(!fits(&literal_pieces(pattern), other), "{pattern}");
        }
    }
}
