use std::{
    fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use rustix::process::geteuid;

use super::{Env, Secret};

/// Every setting, commented out.
pub const EXAMPLE: &str = include_str!("../../config/clawpost.example.yaml");

const GROUP_READS: u32 = 0o040;
const OTHERS_READ: u32 = 0o004;

/// Where a gateway listens.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Address {
    pub socket: SocketAddr,
    /// With TLS, the certificate in use, which a client on this machine trusts whatever names are in it.
    pub certificate: Option<Vec<u8>>,
}

impl Address {
    pub fn scheme(&self) -> &'static str {
        if self.certificate.is_some() { "https" } else { "http" }
    }

    /// Where a client on this machine finds it.
    pub fn origin(&self) -> String {
        let mut socket = self.socket;
        if socket.ip().is_unspecified() {
            socket.set_ip(if socket.is_ipv4() {
                IpAddr::from(Ipv4Addr::LOCALHOST)
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        format!("{}://{socket}", self.scheme())
    }
}

/// The folder that holds all state, readable by its owner alone.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn locate(env: &Env) -> anyhow::Result<Self> {
        let usual = || std::env::home_dir().map(|folder| folder.join(".clawpost"));
        let path = env.get("CLAWPOST_HOME").map(PathBuf::from).or_else(usual);
        path.map(Self).context("there is no home folder; set CLAWPOST_HOME")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.join("config.yaml")
    }

    pub fn env_file(&self) -> PathBuf {
        self.0.join(".env")
    }

    pub fn extensions(&self) -> PathBuf {
        self.0.join("extensions")
    }

    pub fn token_file(&self) -> PathBuf {
        self.0.join("token")
    }

    fn lock_file(&self) -> PathBuf {
        self.0.join("gateway.lock")
    }

    pub fn database_file(&self) -> PathBuf {
        self.0.join("clawpost.db")
    }

    /// The database's path. The file is made here because SQLite gives its journal the same mode.
    pub fn database(&self) -> anyhow::Result<PathBuf> {
        let path = self.database_file();
        if !path.exists() {
            open_private(&path)?;
        }
        Ok(path)
    }

    pub fn create(&self) -> anyhow::Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        created.with_context(|| format!("cannot create {}", self.0.display()))
    }

    /// Creates the folder and claims it for one gateway, until the claim is dropped or the process dies.
    pub fn claim(&self) -> anyhow::Result<File> {
        self.create()?;
        let lock = open_private(&self.lock_file())?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another gateway (or `clawpost chat`) is already using {}; stop it, or set CLAWPOST_HOME to another folder",
                self.0.display()
            ),
            locked => locked.with_context(|| format!("cannot lock {}", self.lock_file().display()))?,
        }
        lock.set_len(0)?;
        Ok(lock)
    }

    /// Leaves the gateway's address in its claim, for clients to find. The file is never empty in between.
    pub fn announce(&self, address: &Address) {
        let text = serde_json::json!(address).to_string();
        let write = || {
            let mut lock = open_private(&self.lock_file())?;
            lock.write_all(text.as_bytes())?;
            anyhow::Ok(lock.set_len(text.len() as u64)?)
        };
        // A full disk must not keep a gateway from starting and sending what it has stored.
        if let Err(error) = write() {
            tracing::warn!("clients will not find this gateway: {error:#}");
        }
    }

    /// Where the gateway that holds this home listens, if one does.
    pub fn running_gateway(&self) -> Option<Address> {
        let lock = File::open(self.lock_file()).ok()?;
        let held = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
        // The end of a longer address may still follow it.
        held.then(|| serde_json::Deserializer::from_reader(io::BufReader::new(lock)).into_iter().next()?.ok())?
    }

    /// The token that was generated for this home, if one was.
    pub fn token(&self) -> anyhow::Result<Option<Secret>> {
        Ok(super::source::read_text(&self.token_file())?.and_then(|token| Secret::new(&token).ok()))
    }

    pub fn token_or_generate(&self) -> anyhow::Result<Secret> {
        if let Some(token) = self.token()? {
            return Ok(token);
        }
        let (token, mut file) = (Secret::generate()?, open_private(&self.token_file())?);
        writeln!(file, "{}", token.expose())?;
        file.sync_all()?;
        Ok(token)
    }

    /// Leaves an empty workspace, and the commented example as `config.yaml`, where they are missing.
    pub fn seed(&self) -> anyhow::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.0.join("workspace"))?;
        if fs::symlink_metadata(self.config_file()).is_err() {
            open_private(&self.config_file())?.write_all(EXAMPLE.as_bytes())?;
        }
        Ok(())
    }
}

fn open_private(path: &Path) -> anyhow::Result<File> {
    let open =
        |is_new| OpenOptions::new().write(true).create(true).truncate(false).create_new(is_new).mode(0o600).open(path);
    let file = match open(true) {
        Ok(new) => hand_over(&new, path.parent().unwrap_or(path), None).map(|()| new),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => open(false),
        failed => failed,
    };
    file.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file beside `path` and renames it, so that nobody ever reads half of it. A link is followed.
pub fn replace_file(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let file = super::real_path(path);
    let folder = file.parent().unwrap_or(&file);
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        hand_over(draft.as_file(), folder, file.metadata().ok()).context("it would lose its owner or its group")?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        anyhow::Ok(draft.persist(&file).map(drop).map_err(io::Error::from)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Gives a new private file to those who had the `old` one. What root adds to somebody's folder is theirs.
fn hand_over(new: &File, folder: &Path, old: Option<Metadata>) -> io::Result<()> {
    let folder = super::real_path(folder).metadata()?;
    let is_visiting = geteuid().is_root() && folder.uid() != 0;
    // The folder's owner could read such a file only because everybody could.
    let old = old.filter(|old| !(is_visiting && old.uid() == 0 && old.mode() & OTHERS_READ != 0));
    let Some(old) = old else {
        return if is_visiting { fchown(new, Some(folder.uid()), Some(folder.gid())) } else { Ok(()) };
    };
    let (made, shared) = (new.metadata()?, old.mode() & GROUP_READS);
    // Only root can set a group that it is not in, and a group that cannot read has nothing to lose.
    let group = (made.gid() != old.gid() && (shared != 0 || geteuid().is_root())).then_some(old.gid());
    fchown(new, (made.uid() != old.uid()).then_some(old.uid()), group)?;
    new.set_permissions(Permissions::from_mode(0o600 | shared))
}
