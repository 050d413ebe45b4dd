//! The PostgreSQL programs on this machine, and the user who runs them.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use nix::unistd::{User, geteuid};
use tokio::process::Command;

/// Packages keep the server's programs off the PATH, in a directory for each major version.
const VERSIONED: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql@"),
    ("/usr/local/opt", "postgresql@"),
];

pub struct Installation {
    /// The preferred one first.
    directories: Vec<PathBuf>,
    /// Set if this process is root, which PostgreSQL refuses to be.
    pub user: Option<User>,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let mut directories: Vec<PathBuf> = match std::env::var_os("POSTERN_POSTGRES_BIN") {
            Some(directory) => vec![std::path::absolute(directory)?],
            None => packaged()
                .into_iter()
                .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()))
                .collect(),
        };
        directories.retain(|directory| {
            ["initdb", "postgres"].iter().all(|program| directory.join(program).is_file())
        });
        directories.first().context(
            "PostgreSQL's server is not installed; install it (on Debian or Ubuntu, `apt-get install postgresql`), \
             or set POSTERN_POSTGRES_BIN to the directory that holds initdb",
        )?;
        let unprivileged = || ["postgres", "nobody"].iter().find_map(|name| User::from_name(name).ok()?);
        let user = geteuid()
            .is_root()
            .then(|| unprivileged().context("PostgreSQL cannot run as root; create a user named postgres"));
        Ok(Self { directories, user: user.transpose()? })
    }

    /// Keeps to the major version that made an existing cluster.
    pub async fn require_version(&mut self, major: &str) -> Result<()> {
        while !self.directories.is_empty() {
            let version = self
                .command("postgres")
                .arg("--version")
                .output()
                .await
                .map(|output| output.stdout)
                .unwrap_or_default();
            if String::from_utf8_lossy(&version)
                .split(|c: char| !c.is_ascii_digit())
                .find(|part| !part.is_empty())
                == Some(major)
            {
                return Ok(());
            }
            self.directories.remove(0);
        }
        anyhow::bail!(
            "the data was made by PostgreSQL {major}, which is not installed; install it, or choose another --data-dir"
        )
    }

    pub fn command(&self, program: &str) -> Command {
        self.as_user(&self.directories[0].join(program))
    }

    /// In a process group of its own, so that Ctrl-C reaches only the gateway, which drains first.
    pub fn as_user(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").stdin(Stdio::null()).process_group(0).env("LC_ALL", "C");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }
}

/// Newest first.
fn packaged() -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (parent, prefix) in VERSIONED {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            let version =
                entry.file_name().to_str().and_then(|name| name.strip_prefix(prefix)?.parse::<u32>().ok());
            found.extend(version.map(|version| (version, entry.path().join("bin"))));
        }
    }
    found.sort();
    found.into_iter().rev().map(|(_, directory)| directory).collect()
}
