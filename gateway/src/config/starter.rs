//! `postern config init`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use postern_engine::MasterKey;

/// Readable by its owner alone, and on disk when this returns. An existing file is never replaced.
pub fn create_private(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()
    };
    write().with_context(|| format!("cannot create {}", path.display()))
}

pub fn create_master_key(path: &Path) -> Result<String> {
    let key = MasterKey::generate();
    create_private(path, &format!("{}\n", key.to_base64()))?;
    Ok(key.id())
}

/// Returns the path of the master key, which is written beside the configuration.
pub fn write(config: &Path) -> Result<PathBuf> {
    let key = config.with_file_name("master.key");
    if let Some(existing) = [config, &key].into_iter().find(|path| path.exists()) {
        bail!("{} already exists; move it away, or choose another directory", existing.display());
    }
    if let Some(directory) = config.parent() {
        std::fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
    }
    create_master_key(&key)?;
    create_private(config, include_str!("starter.toml"))?;
    Ok(key)
}
