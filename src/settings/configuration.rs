//! The settings of a run: those of each cluster that the config declares, or else one set for
//! whatever clusters are found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Layer, STDIN, Settings};
use crate::diagnostic::{Code, Diagnostic, message, values};
use crate::tree::Files;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Configuration {
    /// For the clusters that are found. It has no paths if there are `declared` ones.
    pub common: Settings,
    pub declared: BTreeMap<String, Settings>,
    /// Clusters with no input of their own, which deployers may lead to.
    pub described: BTreeMap<String, Settings>,
    /// The names given with `--cluster`. The others count too, since they may deploy to these.
    pub selected: Vec<String>,
}

/// What the user asked for, beside the config.
#[derive(Clone, Default)]
pub(crate) struct Request {
    pub flags: Layer,
    pub paths: Vec<PathBuf>,
    pub clusters: Vec<String>,
    /// The config's folder.
    pub folder: PathBuf,
}

impl Configuration {
    /// Flags win over a cluster's settings, and those over the rest of the file.
    pub(crate) fn resolve(
        request: &Request,
        mut file: Layer,
        files: &Files,
    ) -> Result<Self, Diagnostic> {
        if request
            .paths
            .iter()
            .filter(|path| *path == Path::new(STDIN))
            .count()
            > 1
        {
            return Err(
                Diagnostic::error(Code::Usage, "standard input can be read only once")
                    .help("give `-` once"),
            );
        }
        let clusters = std::mem::take(&mut file.clusters);
        let (mut declared, mut described) = (BTreeMap::new(), BTreeMap::new());
        for (name, layer) in clusters {
            let only_describes = layer.only_describes();
            let mut settings = request
                .flags
                .clone()
                .over(layer.over(file.clone()))
                .resolve()?;
            if only_describes {
                settings.input.paths.clear();
                described.insert(name, settings);
                continue;
            }
            if settings.input.paths.is_empty() && settings.deploy.charts.is_empty() {
                settings.input.paths.push(request.folder.join("."));
            }
            for path in settings
                .input
                .paths
                .iter_mut()
                .filter(|path| super::has_placeholder(path))
            {
                *path = path
                    .to_string_lossy()
                    .replace(super::CLUSTER_PLACEHOLDER, &name)
                    .into();
            }
            declared.insert(name, settings);
        }
        let mut common = request.flags.clone().over(file).resolve()?;

        common.input.lock_homes.push(request.folder.clone());
        if let [only] = &request.paths[..] {
            common.input.lock_homes.push(only.clone());
        }
        let mut selected = request.clusters.clone();
        if !declared.is_empty() && !selected.is_empty() && !request.paths.is_empty() {
            if let Some(unknown) = selected.iter().find(|name| !declared.contains_key(*name)) {
                return Err(unknown_cluster(unknown, declared.keys()));
            }
            declared.retain(|name, _| selected.contains(name));
            selected.clear();
        }
        if !request.paths.is_empty() && !keep_those_under(&request.paths, &mut declared, files) {
            // Other input, to be read as if it were for the clusters that were named, if any.
            if request.clusters.is_empty() {
                declared.clear();
            }
            for settings in declared.values_mut() {
                settings.replace_paths(request, files);
            }
        }

        if !declared.is_empty() {
            common.input.paths.clear();
            return Ok(Self {
                common,
                declared,
                described,
                selected,
            });
        }
        if common.input.paths.is_empty() {
            // What a config's folder holds must not depend on where rolecast is run from.
            let is_for_folder = common.output.folder.is_some() && request.flags.out.is_none();
            common.input.paths.push(if is_for_folder {
                request.folder.join(".")
            } else {
                ".".into()
            });
        }
        if !request.paths.is_empty() {
            common.replace_paths(request, files);
        }
        Ok(Self {
            common,
            declared,
            described,
            selected,
        })
    }

    /// For one side of `diff OLD NEW`: just `path`, with a declared cluster's settings if it is for
    /// only one.
    pub(crate) fn for_path(mut self, path: &Path) -> Self {
        let only = if self.declared.len() == 1 {
            self.declared.pop_first().map(|(_, settings)| settings)
        } else {
            None
        };
        let homes = [path.to_owned()]
            .into_iter()
            .chain(self.common.input.lock_homes.clone())
            .collect();
        let mut common = only.unwrap_or(self.common);
        common.input.lock_homes = homes;
        common.input.paths = vec![path.to_owned()];
        common.output.folder = None;
        Self {
            common,
            declared: BTreeMap::new(),
            described: self.described,
            selected: self.selected,
        }
    }

    pub(crate) fn settings_of(&self, cluster: Option<&str>) -> &Settings {
        cluster
            .and_then(|name| self.declared.get(name).or(self.described.get(name)))
            .unwrap_or(&self.common)
    }

    pub(crate) fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        self.declared
            .values()
            .chain(self.described.values())
            .chain([&self.common])
    }

    pub(crate) fn all_settings_mut(&mut self) -> impl Iterator<Item = &mut Settings> {
        self.declared
            .values_mut()
            .chain(self.described.values_mut())
            .chain([&mut self.common])
    }
}

impl Settings {
    fn replace_paths(&mut self, request: &Request, files: &Files) {
        let real = |paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| files.find(path).real)
                .collect::<Vec<_>>()
        };
        // The config's folder belongs to its inputs. Rendering others into it would remove their
        // roles.
        if request.flags.out.is_none() && real(&self.input.paths) != real(&request.paths) {
            self.output.folder = None;
        }
        self.input.paths.clone_from(&request.paths);
    }
}

/// Keeps the clusters that have an input under one of `paths`. If some path has no such cluster,
/// it changes nothing and says no.
fn keep_those_under(
    paths: &[PathBuf],
    declared: &mut BTreeMap<String, Settings>,
    files: &Files,
) -> bool {
    let is_under = |settings: &Settings, path: &PathBuf| {
        settings
            .input
            .paths
            .iter()
            .any(|input| files.absolute(input).starts_with(files.absolute(path)))
    };
    if !paths
        .iter()
        .all(|path| declared.values().any(|settings| is_under(settings, path)))
    {
        return false;
    }
    declared.retain(|_, settings| paths.iter().any(|path| is_under(settings, path)));
    true
}

pub(crate) fn unknown_cluster<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a String>,
) -> Diagnostic {
    let mut known = known.into_iter().peekable();
    let help = match known.peek() {
        Some(_) => message!("the clusters are {}", values(known)),
        None => "the input is one cluster without a name; leave out --cluster".into(),
    };
    Diagnostic::error(Code::Usage, message!("there is no cluster {}", name)).help(help)
}
