//! What a child process may reach. Landlock enforces it where the kernel has that.

use std::{
    io,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use super::Group;
use crate::config::{Config, Extension, from_tilde, real_path};

const SYSTEM: &str = "/bin /sbin /usr /lib /lib32 /lib64 /etc /opt /nix /snap /sys /run/systemd/resolve \
                      /proc/cpuinfo /proc/meminfo /proc/loadavg /proc/uptime /proc/stat /proc/version";
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];

pub struct Sandbox {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
}

impl Sandbox {
    /// An approved command has its workspace, and the system's programs.
    pub fn for_command(config: &Config, workspace: &Path) -> Self {
        let private: Vec<_> = config.private_paths.iter().map(|path| real_path(path)).collect();
        let open = |paths: &mut dyn Iterator<Item = PathBuf>| {
            paths.flat_map(|path| around(real_path(&from_tilde(&path)), &private)).collect::<Vec<_>>()
        };
        let settings = &config.tools.exec;
        let readable =
            open(&mut SYSTEM.split(' ').map(PathBuf::from).chain(processes()).chain(settings.readable.clone()));
        let mut writable = open(&mut DEVICES.into_iter().map(PathBuf::from).chain(settings.writable.clone()));
        writable.push(workspace.into());
        Self { readable, writable }
    }

    /// A parser has its file, a folder to write in, and its programs wherever they are installed.
    pub fn for_parser(private: &[PathBuf], file: &Path, folder: &Path) -> Self {
        let private: Vec<_> = private.iter().map(|path| real_path(path)).chain(["/proc".into()]).collect();
        let readable = around("/".into(), &private).into_iter().chain([file.into()]).collect();
        Self { readable, writable: vec!["/dev/null".into(), folder.into()] }
    }

    /// An extension has its own folders, and its interpreter wherever that is installed.
    pub fn for_extension(extension: &Extension) -> Option<Self> {
        let private: Vec<_> = extension.private_paths.as_ref()?.iter().map(|path| real_path(path)).collect();
        let unread: Vec<_> = private.iter().cloned().chain(["/proc".into()]).collect();
        let own = [extension.folder.clone()].into_iter().chain(processes());
        let writable = DEVICES.into_iter().map(PathBuf::from).chain(extension.writable.clone());
        let writable = writable.flat_map(|path| around(real_path(&from_tilde(&path)), &private));
        Some(Self {
            readable: around("/".into(), &unread).into_iter().chain(own).collect(),
            writable: writable.chain([extension.data.clone()]).collect(),
        })
    }

    /// It blocks. A sandbox binds the thread that enters it for good, so one lives only to start the command.
    pub(super) fn spawn(sandbox: Option<Self>, mut command: Command) -> io::Result<Group> {
        let runtime = tokio::runtime::Handle::current();
        let spawning = std::thread::Builder::new().spawn(move || {
            let _context = runtime.enter();
            sandbox.map(Self::enter).transpose()?;
            command.spawn().map(Group::new)
        });
        spawning?.join().map_err(|_| io::Error::other("a panic"))?
    }

    #[cfg(target_os = "linux")]
    pub fn is_enforced() -> bool {
        use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::ReadFile).and_then(Ruleset::create).is_ok()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn is_enforced() -> bool {
        false
    }

    /// Binds the calling thread, and all that it starts.
    #[cfg(target_os = "linux")]
    pub fn enter(self) -> io::Result<()> {
        use landlock::{
            ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
            path_beneath_rules,
        };
        const NEWEST: ABI = ABI::V9;
        let restrict = || -> Result<_, RulesetError> {
            let ruleset = Ruleset::default()
                .handle_access(AccessFs::from_all(NEWEST))?
                .scope(Scope::from_all(NEWEST))?
                .create()?;
            let ruleset = ruleset.add_rules(path_beneath_rules(&self.readable, AccessFs::from_read(NEWEST)))?;
            ruleset.add_rules(path_beneath_rules(&self.writable, AccessFs::from_all(NEWEST)))?.restrict_self()
        };
        if restrict().map_err(io::Error::other)?.ruleset == RulesetStatus::NotEnforced {
            warn_unconfined();
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn enter(self) -> io::Result<()> {
        drop((self.readable, self.writable));
        warn_unconfined();
        Ok(())
    }
}

/// Landlock keeps a child from reading the gateway's environment there, unless it runs as root.
fn processes() -> Option<PathBuf> {
    (!rustix::process::geteuid().is_root()).then(|| "/proc".into())
}

fn warn_unconfined() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        tracing::warn!("this system has no Landlock, so approved commands and extensions run without a sandbox")
    });
}

/// Paths that together cover `path`, less the `private` ones. Landlock can only grant, so a folder that holds
/// something private is granted piece by piece.
fn around(path: PathBuf, private: &[PathBuf]) -> Vec<PathBuf> {
    if private.iter().any(|private| path.starts_with(private)) {
        Vec::new()
    } else if private.iter().any(|private| private.starts_with(&path)) {
        let entries = path
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        entries.flat_map(|entry| around(entry.path(), private)).collect()
    } else {
        vec![path]
    }
}
