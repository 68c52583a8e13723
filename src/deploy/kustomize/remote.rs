//! What a kustomization would fetch, and pointing it at what the lock stores instead.
//!
//! <https://github.com/kubernetes-sigs/kustomize/blob/12f9e6391/api/internal/git/repospec.go>

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::kustomization::{
    Reference, Role, chart_folder, folded, is_like_url, references, values_at,
};
use crate::deploy::helm::Chart;
use crate::diagnostic::Diagnostic;
use crate::fingerprint::short_hash;
use crate::lock::{self, Key, Lock};
use crate::tree::{self, Entry, Files};
use crate::yaml::{Field, Node, Value};

pub(super) struct Redirected<'a> {
    pub root: Node<'a>,
    pub is_changed: bool,
    /// Whether or not the lock has them.
    pub wants: Vec<Key>,
}

/// A file is tried first, and only then is the entry taken for a URL.
pub(super) fn is_remote(reference: &Reference, files: &Files, folder: &Entry) -> bool {
    let text = &reference.text;
    is_like_url(text)
        && !text.contains(['\n', ' '])
        && (text.contains("://") || !files.find_in(folder, text).is_file())
}

/// With the path inside it. `None` for what cannot be vendored.
pub(super) fn key_of(reference: &Reference) -> Option<(Key, String)> {
    let text = &reference.text;
    let (address, query) = text.split_once('?').unwrap_or((text, ""));
    let is_http = address.starts_with("https://") || address.starts_with("http://");
    let may_be_base = matches!(reference.role, Role::Resource | Role::Plugin);
    if is_http && (!may_be_base || tree::has_manifest_extension(Path::new(address))) {
        // A query may hold a token.
        return query.is_empty().then(|| {
            (
                Key::File {
                    url: lock::without_login(address),
                },
                String::new(),
            )
        });
    }
    let value = |name| query.split('&').find_map(|pair| pair.strip_prefix(name));
    let revision = percent_decode_str(value("ref=").or(value("version=")).unwrap_or_default())
        .decode_utf8_lossy();
    let (host, path) = split_host(address.trim_start_matches("git::")).filter(|_| may_be_base)?;
    let (repository, inner) = path.split_at(end_of_repository(path));
    Some((
        Key::git(&format!("{host}{repository}"), &revision),
        inner.trim_matches('/').into(),
    ))
}

/// The first part ends in its separator.
fn split_host(address: &str) -> Option<(String, &str)> {
    if let Some(path) = address.strip_prefix("github.com") {
        return Some(("https://github.com/".into(), path.get(1..)?));
    }
    Some(match address.split_once("://") {
        Some((scheme, rest)) => {
            let (host, path) = rest.split_once('/')?;
            (format!("{scheme}://{host}/"), path)
        }
        None => {
            let (host, path) = address.split_once([':', '/'])?;
            (format!("{host}:"), path)
        }
    })
}

fn end_of_repository(path: &str) -> usize {
    let after_segments = |start: usize, count: usize| {
        let mut slashes = path[start..].match_indices('/');
        slashes
            .nth(count - 1)
            .map_or(path.len(), |(at, _)| start + at)
    };
    let by_marker = path.find("_git/").map(|at| after_segments(at, 2));
    let by_suffix = || path.find(".git").map(|at| at + ".git".len());
    by_marker
        .or(path.find("//"))
        .or_else(by_suffix)
        .unwrap_or_else(|| after_segments(0, 2))
}

/// The chart that kustomize would pull for an item of `helmCharts`, if it is not on disk.
pub(super) fn chart_key(
    chart: &Node,
    globals: &Node,
    files: &Files,
    folder: &Entry,
) -> Option<Key> {
    let text = |key| {
        values_at(chart, key)
            .last()
            .and_then(Node::coerced_text)
            .unwrap_or_default()
    };
    let home = files.find_in(folder, chart_folder(chart, globals)?.text);
    let is_remote = text("repo").contains("://") && !Chart::is_in(files, &home);
    is_remote.then(|| Key::chart(&text("repo"), &text("name"), &text("version")))
}

/// Mounts what the lock has of all that `root` would fetch, and names those mounts in its place.
pub(super) fn redirect<'a>(
    root: Node<'a>,
    files: &Files,
    folder: &Entry,
    lock: &Lock,
) -> Result<Redirected<'a>, Diagnostic> {
    let (mut wants, mut paths) = (Vec::new(), BTreeMap::new());
    for reference in references(&root)
        .iter()
        .filter(|one| is_remote(one, files, folder))
    {
        // A Secret's data is never stored.
        let mut generators = values_at(&root, "secretgenerator");
        let is_secret = generators.any(|one| one.has_text(&|text| text.ends_with(&reference.text)));
        let Some((key, inner)) = key_of(reference).filter(|_| !is_secret) else {
            continue;
        };
        if let Some(mount) = lock.mount(&key) {
            let at = match &key {
                // kustomize loads no file from outside the folder, and a generator uses its name.
                Key::File { url } => {
                    let name = url
                        .rsplit('/')
                        .find(|name| !matches!(*name, "" | "." | ".."));
                    folder
                        .real
                        .join(unique(&key))
                        .join(name.unwrap_or_default())
                }
                _ => lock.mount_point(&key, "@base"),
            };
            files.mount(&at, mount?);
            let path = tree::normalized(&tree::relative(&at, &folder.real).join(inner));
            paths.insert(reference.text.clone(), format!("./{}", path.display()));
        }
        wants.push(key);
    }

    let (mut is_changed, mut fields) = (!paths.is_empty(), root.entries().to_vec());
    let globals = values_at(&root, "helmglobals").next().unwrap_or(&root);
    for Field { node, .. } in fields
        .iter_mut()
        .filter(|field| folded(&field.key) == "helmcharts")
    {
        let mut charts = node.as_list().unwrap_or_default().to_vec();
        for chart in &mut charts {
            let Some(key) = chart_key(chart, globals, files, folder) else {
                continue;
            };
            if let Some(mount) = lock.mount(&key) {
                // The version only names the folder in which kustomize looks before it pulls.
                let spellings = chart
                    .entries()
                    .iter()
                    .filter(|field| folded(&field.key) == "version");
                let bare = spellings.fold(chart.clone(), |chart, field| {
                    chart.with(&[&field.key], None)
                });
                *chart = bare.with_text(&["version"], &unique(&key));
                let home = chart_folder(chart, globals)
                    .map(|home| home.text)
                    .unwrap_or_default();
                files.mount(
                    &files
                        .find_lexically(folder, &home, &mut Default::default())
                        .real,
                    mount?,
                );
                is_changed = true;
            }
            wants.push(key);
        }
        if !charts.is_empty() {
            *node = Node::list(charts);
        }
    }
    if !is_changed {
        return Ok(Redirected {
            root,
            is_changed,
            wants,
        });
    }
    // A generator's file may be given as `KEY=URL`.
    let redirected = |text: &str| match text
        .split_once('=')
        .and_then(|(key, url)| Some((key, paths.get(url)?)))
    {
        Some((key, path)) => format!("{key}={path}"),
        None => paths.get(text).map_or(text, String::as_str).into(),
    };
    for field in fields
        .iter_mut()
        .filter(|field| field.node.has_text(&|text| redirected(text) != text))
    {
        field.node = field
            .node
            .map_texts(&mut |text| Value::Text(redirected(text).into()));
    }
    Ok(Redirected {
        root: Node {
            value: Value::Map(fields.into()),
            ..root
        },
        is_changed,
        wants,
    })
}

fn unique(key: &Key) -> String {
    format!(
        "rolecast-{}",
        short_hash(&serde_json::to_string(key).unwrap_or_default(), 8)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_as_kustomize_splits_it() {
        let cases = [
            (
                "github.com/o/r/a/b?ref=v1",
                "https://github.com/o/r",
                "v1",
                "a/b",
            ),
            (
                "git::https://h.test/g/s/r.git/a?version=x&timeout=9",
                "https://h.test/g/s/r.git",
                "x",
                "a",
            ),
            (
                "https://me:secret@h.test/g/s/r//a/?ref=rel%2F1",
                "https://h.test/g/s/r",
                "rel/1",
                "a",
            ),
            (
                "https://h.test/o/p/_git/r/a",
                "https://h.test/o/p/_git/r",
                "",
                "a",
            ),
            ("git@h.test:o/r/a", "git@h.test:o/r", "", "a"),
            ("ssh://git@h.test:22/o/r", "ssh://git@h.test:22/o/r", "", ""),
        ];
        for (text, url, revision, inner) in cases {
            let reference = Reference {
                text: text.into(),
                line: 1,
                role: Role::Resource,
            };
            let key = Key::Git {
                url: url.into(),
                revision: revision.into(),
            };
            assert_eq!(key_of(&reference), Some((key, inner.into())));
        }
    }
}
