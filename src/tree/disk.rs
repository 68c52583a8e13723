//! The file system.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Node, Obstacle, OpenFile, Tree};

pub struct Disk;

impl Tree for Disk {
    fn node(&self, real: &Path) -> Node {
        match real.symlink_metadata().map_err(Obstacle::from) {
            // A shell's `<(command)` is such a link, and only the kernel can follow it.
            Ok(_) if real.starts_with("/proc") && real.parent().is_some_and(|folder| folder.ends_with("fd")) => {
                Node::Special
            }
            Ok(metadata) => node_of(metadata.file_type()),
            Err(Obstacle::Missing) => Node::Missing,
            Err(obstacle) => Node::Blocked(obstacle),
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        Ok(real.read_link()?)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, Node)>, Obstacle> {
        let mut children = Vec::new();
        for child in fs::read_dir(real)? {
            let child = child?;
            children.push((child.file_name(), node_of(child.file_type()?)));
        }
        if children.is_empty() && is_submodule(real) {
            return Err(Obstacle::AbsentSubmodule(None));
        }
        Ok(children)
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        let file = fs::File::open(real)?;
        Ok(OpenFile { size: file.metadata()?.len(), reader: Box::new(file) })
    }
}

fn node_of(file_type: fs::FileType) -> Node {
    if file_type.is_file() {
        Node::File
    } else if file_type.is_dir() {
        Node::Folder
    } else if file_type.is_symlink() {
        Node::Link
    } else {
        Node::Special
    }
}

/// Git leaves an empty folder for a submodule that is not checked out. Only `.gitmodules` tells.
fn is_submodule(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|top| {
        let modules = top.join(".gitmodules");
        let is_file = modules.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        is_file
            && fs::read_to_string(modules).is_ok_and(|text| {
                let mut settings = text.lines().filter_map(|line| line.split_once('='));
                settings.any(|(key, value)| key.trim() == "path" && top.join(value.trim().trim_matches('"')) == folder)
            })
    })
}
