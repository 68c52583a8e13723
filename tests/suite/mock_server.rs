//! An HTTP server on loopback, and images to put on it. It is for what a real registry will not do
//! on demand, and for the tests that must pass with only Rust.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::pull_request::yaml;
use crate::support::*;

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    /// Their names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The connection drops after this many bytes of the body.
    pub cut_at: Option<usize>,
}

impl Reply {
    pub fn of(status: u16, header: &'static str, value: &str) -> Self {
        Self {
            status,
            headers: vec![(header, value.into())],
            ..Self::default()
        }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            body: body.into(),
            ..Self::default()
        }
    }
}

type Hook = Box<dyn FnMut(&Request, Reply) -> Reply + Send>;

#[derive(Default)]
struct State {
    files: BTreeMap<String, Vec<u8>>,
    log: Vec<Request>,
    hook: Option<Hook>,
}

pub struct Server {
    pub host: String,
    state: Arc<Mutex<State>>,
}

pub fn digest(bytes: &[u8]) -> String {
    let hex: String = Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("sha256:{hex}")
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A text `-> TARGET` is a symbolic link, and `=> TARGET` a hard one. Names are not checked.
pub fn tar(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let (mut header, name, mut content) =
            (tar::Header::new_gnu(), name.as_ref(), content.as_ref());
        header.as_old_mut().name[..name.len().min(100)]
            .copy_from_slice(&name.as_bytes()[..name.len().min(100)]);
        for (mark, kind) in [
            (b"-> ", tar::EntryType::Symlink),
            (b"=> ", tar::EntryType::Link),
        ] {
            if let Some(target) = content.strip_prefix(mark) {
                header.set_entry_type(kind);
                header.set_link_name_literal(target).unwrap();
                content = b"";
            }
        }
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        match name.len() {
            ..=100 => builder.append(&header, content).unwrap(),
            _ => builder.append_data(&mut header, name, content).unwrap(),
        }
    }
    builder.into_inner().unwrap()
}

pub fn layer(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    gzip(&tar(files))
}

/// Every file under `folder`, by its path from there.
pub fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| {
        path.strip_prefix(folder)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    };
    files
        .map(|file| (name(file.path()), std::fs::read(file.path()).unwrap()))
        .collect()
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    // The start of a TLS handshake.
    if reader.fill_buf().ok()?.first() == Some(&0x16) {
        return stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").ok();
    }
    let lines: Vec<String> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let fields = lines.iter().filter_map(|line| line.split_once(": "));
    let mut request = Request {
        target: lines.first()?.split(' ').nth(1)?.into(),
        headers: fields
            .map(|(name, value)| (name.to_lowercase(), value.into()))
            .collect(),
        body: String::new(),
    };
    let length = request.header("content-length").parse().unwrap_or(0);
    reader.take(length).read_to_string(&mut request.body).ok()?;

    let mut state = state.lock().unwrap();
    let mut reply = state.files.get(&request.target).cloned().map_or(
        Reply {
            status: 404,
            ..Reply::default()
        },
        Reply::ok,
    );
    if let Some(hook) = &mut state.hook {
        reply = hook(&request, reply);
    }
    state.log.push(request);
    drop(state);
    let headers: String = reply
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.1 {} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
        reply.status,
        reply.body.len()
    );
    stream
        .write_all(
            &[
                head.as_bytes(),
                &reply.body[..reply.cut_at.unwrap_or(reply.body.len())],
            ]
            .concat(),
        )
        .ok()
}

impl Server {
    pub fn start() -> Self {
        let (listener, state) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            Arc::<Mutex<State>>::default(),
        );
        let (host, shared) = (listener.local_addr().unwrap().to_string(), state.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Self { host, state }
    }

    pub fn put(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.state
            .lock()
            .unwrap()
            .files
            .insert(path.into(), bytes.into());
    }

    pub fn put_folder(&self, path: &str, folder: &Path) {
        for (name, bytes) in files_in(folder) {
            self.put(&format!("{path}/{name}"), bytes);
        }
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        self.state.lock().unwrap().files.clone()
    }

    /// It gets the reply that would be sent, and returns the one to send.
    pub fn intercept(&self, hook: impl FnMut(&Request, Reply) -> Reply + Send + 'static) {
        self.state.lock().unwrap().hook = Some(Box::new(hook));
    }

    /// Those since this was last asked.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().log)
    }

    /// `name` is `REPOSITORY:TAG`. Returns the image's name by its digest.
    pub fn push(&self, name: &str, layers: &[Vec<u8>], config: Value) -> String {
        let (repository, tag) = name.split_once(':').unwrap();
        let blob = |bytes: &Vec<u8>| {
            self.put(
                &format!("/v2/{repository}/blobs/{}", digest(bytes)),
                bytes.clone(),
            );
            json!({"digest": digest(bytes), "size": bytes.len(), "mediaType": "application/tar+gzip"})
        };
        let parts: Value = layers.iter().map(blob).collect();
        let manifest = json!({"schemaVersion": 2, "config": blob(&config.to_string().into()), "layers": parts}).to_string();
        for version in [tag, &digest(manifest.as_bytes())] {
            self.put(
                &format!("/v2/{repository}/manifests/{version}"),
                manifest.clone(),
            );
        }
        format!("{}/{repository}@{}", self.host, digest(manifest.as_bytes()))
    }

    /// `history` has the command that made each layer.
    pub fn push_layers(&self, name: &str, layers: &[Vec<u8>], history: &[&str]) -> String {
        let history: Value = history
            .iter()
            .map(|command| json!({"created_by": command}))
            .collect();
        let labels = json!({"operators.operatorframework.io.index.configs.v1": "/configs"});
        self.push(
            name,
            layers,
            json!({"config": {"Labels": labels}, "history": history}),
        )
    }

    /// With an image for each bundle, and a base below the catalog's own layer.
    pub fn push_catalog(&self, name: &str, bundles: &[Operator]) {
        let mut packages: BTreeMap<String, Vec<&Operator>> = BTreeMap::new();
        for bundle in bundles {
            packages
                .entry(format!("configs/{}/catalog.json", bundle.package))
                .or_default()
                .push(bundle);
        }
        let files: Vec<_> = packages
            .into_iter()
            .map(|(path, own)| (path, self.package(&own)))
            .collect();
        self.push_layers(
            name,
            &[base(), layer(&files)],
            &["ADD base /", "ADD index /configs"],
        );
    }

    /// The channel `stable` has all of `bundles`, and `vN` just one.
    pub fn package(&self, bundles: &[&Operator]) -> String {
        let package = bundles[0].package;
        let channel = |name: String, entries: Value| json!({"schema": "olm.channel", "package": package, "name": name, "entries": entries});
        let entry = |bundle: &&Operator| json!({"name": bundle.name(), "replaces": format!("{package}.v{}.0.0", bundle.major - 1)});
        let mut documents = vec![
            json!({"schema": "olm.package", "name": package, "defaultChannel": "stable", "description": "NOT-STORED"}),
            channel("stable".into(), bundles.iter().map(entry).collect()),
        ];
        for bundle in bundles {
            let image = self.push(
                &format!("{package}-bundle:{}", bundle.major),
                &[layer(&bundle.files())],
                json!({}),
            );
            let mut properties = vec![
                json!({"type": "olm.package", "value": {"packageName": package, "version": format!("{}.0.0", bundle.major)}}),
            ];
            properties.extend(bundle.properties.iter().cloned());
            documents.push(channel(
                format!("v{}", bundle.major),
                json!([{"name": bundle.name()}]),
            ));
            documents.push(json!({"schema": "olm.bundle", "package": package, "name": bundle.name(), "image": image, "properties": properties}));
        }
        stream(&documents)
    }
}

/// The lowest layer of a catalog.
pub fn base() -> Vec<u8> {
    layer(&[("bin/opm", "a program")])
}

/// A bundle that reads `resources` cluster-wide.
#[derive(Clone)]
pub struct Operator {
    pub package: &'static str,
    pub major: u8,
    pub resources: &'static str,
    pub properties: Vec<Value>,
    /// Beside the CSV, by path in the image.
    pub more: Vec<(String, String)>,
}

pub fn operator(package: &'static str, major: u8, resources: &'static str) -> Operator {
    Operator {
        package,
        major,
        resources,
        properties: Vec::new(),
        more: Vec::new(),
    }
}

impl Operator {
    pub fn name(&self) -> String {
        format!("{}.v{}.0.0", self.package, self.major)
    }

    pub fn with_api(mut self, property: &str, kind: &str) -> Self {
        self.properties.push(
            json!({"type": property, "value": {"group": "x.test", "version": "v1", "kind": kind}}),
        );
        self
    }

    pub fn with_file(mut self, path: &str, content: impl Into<String>) -> Self {
        self.more.push((path.into(), content.into()));
        self
    }

    pub fn csv(&self) -> Value {
        csv(&self.name(), &[], &[rule("get", "", self.resources)])
    }

    pub fn files(&self) -> Vec<(String, String)> {
        let prefix = "operators.operatorframework.io.bundle";
        let annotations = format!(
            "annotations:\n  {prefix}.package.v1: {}\n  {prefix}.channels.v1: stable\n",
            self.package
        );
        let own = [
            ("manifests/op.csv.yaml".into(), yaml(&self.csv())),
            ("metadata/annotations.yaml".into(), annotations),
        ];
        own.into_iter().chain(self.more.iter().cloned()).collect()
    }
}
