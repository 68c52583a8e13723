//! Runs the real binary in scratch folders, and builds small manifests for it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const ROLECAST: &str = env!("CARGO_BIN_EXE_rolecast");

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The reference material: conformance cases and real bundles, which are not in the repository.
pub fn reference() -> PathBuf {
    let path =
        std::env::var_os("ROLECAST_REFERENCE").map_or(root().join("../shared"), PathBuf::from);
    path.canonicalize()
        .expect("the reference material should be in ../shared or $ROLECAST_REFERENCE")
}

/// The unpacked sample of real bundles.
pub fn sample() -> &'static Path {
    static UNPACKED: std::sync::LazyLock<PathBuf> = std::sync::LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sample");
        fs::create_dir_all(&folder).unwrap();
        let archive = reference().join("data/operatorhub-sample.tar.xz");
        run(
            Command::new("tar")
                .arg("xf")
                .arg(archive)
                .current_dir(&folder),
            "",
        )
        .succeeds();
        folder
    });
    &UNPACKED
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

thread_local! {
    /// Stand-ins for the folders on PATH that hold helm.
    static WITHOUT_HELM: std::cell::RefCell<Option<TempDir>> = Default::default();
}

/// For the rest of this test, there is no helm, whatever the machine has.
pub fn hide_helm() {
    let others = tempfile::tempdir().unwrap();
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .filter(|folder| folder.join("helm").exists())
    {
        for program in folder
            .read_dir()
            .unwrap()
            .flatten()
            .filter(|program| program.file_name() != "helm")
        {
            std::os::unix::fs::symlink(program.path(), others.path().join(program.file_name()))
                .ok();
        }
    }
    WITHOUT_HELM.set(Some(others));
}

/// A command with the binary under test first on its PATH, and no colour or Git settings from
/// outside.
pub fn command(program: &str, folder: &Path) -> Command {
    let outer = std::env::var_os("PATH").unwrap();
    let paths = [Path::new(ROLECAST).parent().unwrap().to_owned()]
        .into_iter()
        .chain(std::env::split_paths(&outer))
        .map(|folder| {
            WITHOUT_HELM.with_borrow(|others| match others {
                Some(others) if folder.join("helm").exists() => others.path().to_owned(),
                _ => folder,
            })
        });
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env("PATH", std::env::join_paths(paths).unwrap())
        .env_remove("CLICOLOR_FORCE");
    command
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE");
    // No login, mirror, proxy or cache of this machine's user.
    let own = Path::new(env!("CARGO_TARGET_TMPDIR"));
    command
        .env("XDG_CACHE_HOME", own.join("cache"))
        .env("XDG_CONFIG_HOME", own.join("config"))
        .env("REGISTRY_AUTH_FILE", own.join("no-logins"))
        .env("CONTAINERS_REGISTRIES_CONF", own.join("no-mirrors"));
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    for who in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{who}_NAME"), "test")
            .env(format!("GIT_{who}_EMAIL"), "test@example.com");
    }
    command
}

pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Run {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped
        .spawn()
        .unwrap_or_else(|error| panic!("{piped:?}: {error}"));
    let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
    let writer = std::thread::spawn(move || pipe.write_all(&stdin));
    let output = child.wait_with_output().unwrap();
    // A program need not read its input.
    writer.join().unwrap().ok();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Run {
        code: output.status.code().unwrap_or(-1),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// `arguments` are split at spaces.
pub fn rolecast_in(folder: &Path, arguments: &str) -> Run {
    run(
        command(ROLECAST, folder).args(arguments.split_whitespace()),
        "",
    )
}

/// In the repository's root, where the fixtures are.
pub fn rolecast(arguments: &str) -> Run {
    rolecast_in(root(), arguments)
}

/// With `manifests` on standard input.
pub fn piped(arguments: &str, manifests: impl AsRef<[u8]>) -> Run {
    run(
        command(ROLECAST, root()).args(arguments.split_whitespace()),
        manifests,
    )
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "stdout:\n{:.2000}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Exit 2, nothing on standard output, and `cause` on standard error.
    #[track_caller]
    pub fn refuses(self, cause: &str) -> Self {
        assert_eq!(self.stdout, "", "an error must leave standard output empty");
        self.exits(2).says(cause)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "{text:?} is not in:\n{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "{text:?} is not in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn hides(self, text: &str) -> Self {
        assert!(
            !self.stderr.contains(text) && !self.stdout.contains(text),
            "{text:?} is in:\n{self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The objects of a successful run, through an independent reader.
    #[track_caller]
    pub fn objects(self) -> Vec<Value> {
        documents(&self.succeeds().stdout)
    }

    /// Each object as `Kind namespace/name`.
    #[track_caller]
    pub fn names(self) -> Vec<String> {
        self.objects().iter().map(identity).collect()
    }
}

pub fn documents(text: &str) -> Vec<Value> {
    let all = serde_yaml::Deserializer::from_str(text)
        .map(|document| Value::deserialize(document).unwrap());
    let items = |document: Value| {
        document["items"]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![document])
    };
    all.filter(|document| !document.is_null())
        .flat_map(items)
        .collect()
}

pub fn identity(object: &Value) -> String {
    let namespace = object["metadata"]["namespace"]
        .as_str()
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    format!(
        "{} {namespace}{}",
        text(&object["kind"]),
        text(&object["metadata"]["name"])
    )
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects
        .iter()
        .filter(|object| object["kind"] == kind)
        .collect()
}

pub fn fixture(path: &str) -> String {
    fs::read_to_string(root().join("fixtures").join(path)).unwrap()
}

pub fn folders_in(path: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = fs::read_dir(path)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    folders.retain(|folder| folder.is_dir());
    folders.sort();
    folders
}

/// A scratch folder.
pub struct Tree(TempDir);

impl Tree {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    /// With a copy of a fixture's folder at `path`.
    pub fn with_fixture(self, path: &str, fixture: &str) -> Self {
        let from = root().join("fixtures").join(fixture);
        for entry in walkdir::WalkDir::new(&from)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            self.write(
                Path::new(path).join(entry.path().strip_prefix(&from).unwrap()),
                fs::read(entry.path()).unwrap(),
            );
        }
        self
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let content = self.read(path);
        assert!(content.contains(from), "{from:?} is not in {path}");
        self.write(path, content.replace(from, to));
    }

    /// Every file under `folder`, with its content.
    pub fn snapshot(&self, folder: &str) -> std::collections::BTreeMap<String, String> {
        let files = walkdir::WalkDir::new(self.path().join(folder))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files
            .map(|file| {
                (
                    file.file_name().to_string_lossy().into_owned(),
                    fs::read_to_string(file.path()).unwrap(),
                )
            })
            .collect()
    }

    pub fn rolecast(&self, arguments: &str) -> Run {
        rolecast_in(self.path(), arguments)
    }

    pub fn shell(&self, script: &str) -> Run {
        run(command("sh", self.path()).args(["-ec", script]), "")
    }
}

/// A CSV that supports every mode, whose account `op` has these namespaced and cluster rules.
pub fn csv(name: &str, rules: &[Value], cluster_rules: &[Value]) -> Value {
    let entries = |rules: &[Value]| {
        if rules.is_empty() {
            json!([])
        } else {
            json!([{"serviceAccountName": "op", "rules": rules}])
        }
    };
    let modes = [
        "OwnNamespace",
        "SingleNamespace",
        "MultiNamespace",
        "AllNamespaces",
    ];
    json!({
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": name},
        "spec": {
            "version": name.split_once(".v").map_or("", |(_, version)| version),
            "installModes": modes.map(|mode| json!({"type": mode, "supported": true})),
            "install": {"strategy": "deployment", "spec": {"permissions": entries(rules), "clusterPermissions": entries(cluster_rules)}},
        },
    })
}

/// Spaces separate the values. A resource may end in `=name,name`.
pub fn rule(verbs: &str, group: &str, resources: &str) -> Value {
    let words = |list: &str| list.split(' ').map(String::from).collect::<Vec<_>>();
    let (resources, names) = resources
        .split_once('=')
        .map_or((resources, None), |(resources, names)| {
            (resources, Some(names))
        });
    let mut rule =
        json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)});
    if let Some(names) = names {
        rule["resourceNames"] = names.split(',').collect();
    }
    rule
}

/// An object of any kind. `name` may be `namespace/name`.
pub fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    if let Some((namespace, _)) = name.split_once('/') {
        fields["metadata"]["namespace"] = namespace.into();
    }
    fields["metadata"]["name"] = name.rsplit('/').next().into();
    fields
}

pub fn rbac(kind: &str, name: &str, fields: Value) -> Value {
    object("rbac.authorization.k8s.io/v1", kind, name, fields)
}

/// `subject` is `Kind name`, where an account's name is `namespace/name`.
pub fn binding(name: &str, role: &str, subject: &str) -> Value {
    let ((role_kind, role), (kind, subject)) = (
        role.split_once(' ').unwrap(),
        subject.split_once(' ').unwrap(),
    );
    let subject = match subject.split_once('/') {
        Some((namespace, name)) => json!({"kind": kind, "name": name, "namespace": namespace}),
        None => json!({"kind": kind, "name": subject}),
    };
    let fields = json!({"roleRef": {"kind": role_kind, "name": role}, "subjects": [subject]});
    rbac(
        if name.contains('/') {
            "RoleBinding"
        } else {
            "ClusterRoleBinding"
        },
        name,
        fields,
    )
}

/// A ClusterRole with `rules`, bound to `subject` in `namespace` or cluster-wide.
pub fn granted(subject: &str, namespace: Option<&str>, rules: &[Value]) -> String {
    let name = namespace.map_or("grant".into(), |namespace| format!("{namespace}/grant"));
    stream(&[
        rbac("ClusterRole", "role", json!({"rules": rules})),
        binding(&name, "ClusterRole role", subject),
    ])
}

pub fn group(name: &str, spec: Value) -> Value {
    object(
        "operators.coreos.com/v1",
        "OperatorGroup",
        name,
        json!({"spec": spec}),
    )
}

/// Concatenated JSON, one object a line.
pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

pub fn pick<'a, T: ?Sized>(random: &mut fastrand::Rng, choices: &[&'a T]) -> &'a T {
    choices[random.usize(..choices.len())]
}
