//! The data directory, which one `postern dev` holds at a time.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::config::starter::create_private;

pub struct DataDir {
    pub path: PathBuf,
    /// The system lets go of it however the process ends.
    _lock: File,
}

impl DataDir {
    pub fn open(given: Option<PathBuf>) -> Result<Self> {
        let path = std::path::absolute(given.map_or_else(default_path, Ok)?)?;
        let open_lock = || {
            DirBuilder::new().recursive(true).mode(0o755).create(&path)?;
            File::options().create(true).append(true).mode(0o600).open(path.join("lock"))
        };
        let lock = open_lock().with_context(|| {
            format!("choose another --data-dir, because {} cannot be written", path.display())
        })?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "{} is in use by another `postern dev`; stop that one, or choose another --data-dir",
                    path.display()
                )
            }
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        Ok(Self { path, _lock: lock })
    }

    /// The text of a file, which is made on first use.
    pub fn kept(&self, name: &str, make: impl FnOnce() -> String) -> Result<String> {
        let path = self.path.join(name);
        if !path.exists() {
            self.write(name, &format!("{}\n", make()))?;
        }
        Ok(fs::read_to_string(&path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .trim()
            .into())
    }

    /// The file is private, and appears whole or not at all.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let draft = format!("{name}.new");
        self.remove(&draft)?;
        create_private(&self.path.join(&draft), text)?;
        self.rename(&draft, name)
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))?;
        Ok(File::open(&self.path)?.sync_all()?)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).with_context(|| format!("cannot remove {name}"))
            }
            _ => Ok(()),
        }
    }
}

/// PostgreSQL will not run as root, and no other user can reach root's home.
fn default_path() -> Result<PathBuf> {
    if nix::unistd::geteuid().is_root() {
        return Ok("/var/lib/postern-dev".into());
    }
    let data_home = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data_home = data_home.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    Ok(data_home.context("there is no home directory; pass --data-dir")?.join("postern"))
}
