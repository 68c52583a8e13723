//! The file system.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::{EntryType, Obstacle, OpenFile, Tree};

pub(crate) struct Disk;

impl Tree for Disk {
    fn entry_type(&self, real: &Path) -> EntryType {
        match real.symlink_metadata().map_err(Obstacle::from) {
            // A shell's `<(command)` is such a link, and only the kernel can follow it.
            Ok(_)
                if real.starts_with("/proc")
                    && real.parent().is_some_and(|folder| folder.ends_with("fd")) =>
            {
                EntryType::Special
            }
            Ok(metadata) => type_of(metadata.file_type()),
            Err(Obstacle::Missing) => EntryType::Missing,
            Err(obstacle) => EntryType::Blocked(obstacle),
        }
    }

    fn link_target(&self, real: &Path) -> Result<PathBuf, Obstacle> {
        Ok(real.read_link()?)
    }

    fn list(&self, real: &Path) -> Result<Vec<(OsString, EntryType)>, Obstacle> {
        let mut children = Vec::new();
        for child in fs::read_dir(real)? {
            let child = child?;
            children.push((child.file_name(), type_of(child.file_type()?)));
        }
        if children.is_empty() && is_submodule(real) {
            return Err(Obstacle::AbsentSubmodule(None));
        }
        Ok(children)
    }

    fn open(&self, real: &Path) -> Result<OpenFile, Obstacle> {
        let file = fs::File::open(real)?;
        Ok(OpenFile {
            size: file.metadata()?.len(),
            reader: Box::new(file),
        })
    }
}

fn type_of(file_type: fs::FileType) -> EntryType {
    if file_type.is_file() {
        EntryType::File
    } else if file_type.is_dir() {
        EntryType::Folder
    } else if file_type.is_symlink() {
        EntryType::Link
    } else {
        EntryType::Special
    }
}

/// Git leaves an empty folder for a submodule that is not checked out. Only `.gitmodules` tells.
fn is_submodule(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|top| {
        let modules = top.join(".gitmodules");
        let is_file = modules
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file());
        is_file
            && fs::read_to_string(modules).is_ok_and(|text| {
                let mut settings = text.lines().filter_map(|line| line.split_once('='));
                settings.any(|(key, value)| {
                    key.trim() == "path" && top.join(value.trim().trim_matches('"')) == folder
                })
            })
    })
}
