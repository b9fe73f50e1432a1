//! A disk that is full, and a home that cannot be written.

use std::{
    fs::{self, File, Permissions},
    io::Read,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    process::Child,
};

use super::*;

fn outlast_a_full_disk(world: &World, gateway: &Gateway, cause: &str, fill: impl FnOnce(), free: impl FnOnce()) {
    until("polling", || world.telegram.calls("getUpdates").len() == 2);
    let work = UnderWay::begin(world, gateway);
    fill();
    let (status, body) = offer(gateway, "late");
    assert_eq!((status, health(gateway)), (503, 503));
    assert_has(body.to_string(), cause);
    work.go_on();
    let media = json!({"url": format!("data:text/plain,{}", "x".repeat(2_000_000))});
    let (status, body) =
        gateway.post(json!({"id": "f", "chatId": "c", "sender": {"id": "boss"}, "content": "", "media": media}));
    assert_eq!(status, 503);
    assert_has(body.to_string(), "an attachment was not taken");
    world.telegram.say(100, "/whoami");
    until("Telegram's refusal", || gateway.status()["channels"]["telegram"].to_string().contains(cause));
    assert_eq!(world.telegram.state().updates.len(), 1);
    assert_has(gateway.status()["storeFault"].to_string(), cause);
    world.callback.assert_quiet();

    free();
    UnderWay::assert_finished(world);
    assert_eq!(world.telegram.wait_for(100, "member").len(), 1);
    assert_eq!((offer(gateway, "late"), health(gateway)), ((202, json!({"duplicate": false})), 200));
    assert_eq!(["so no message is accepted", "can be written again"].map(|words| times_logged(world, words)), [1, 1]);
}

#[test]
fn at_a_limit_on_file_size_nothing_is_acknowledged_and_all_goes_on_once_it_is_lifted() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let fill = || limit(&gateway, Resource::Fsize, Some(fs::metadata(world.path("clawpost.db-wal")).unwrap().len()));
    outlast_a_full_disk(&world, &gateway, "raise `ulimit -f`", fill, || limit(&gateway, Resource::Fsize, None));
}

#[test]
fn a_crash_and_a_start_with_no_room_lose_nothing() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("one");
    let run = world.model.call();
    limit(&gateway, Resource::Fsize, Some(fs::metadata(world.path("clawpost.db-wal")).unwrap().len()));
    run.answer("never stored");
    until("the fault", || health(&gateway) == 503);
    drop(gateway);

    assert_has(refusal(under_ulimit(&world, "-f 8")), "raise `ulimit -f`");
    let _gateway = world.start();
    assert_eq!(world.model.answer("1"), ["one"]);
    assert_eq!(world.callback.text(), "1");
}

/// Modes do not bind root, whose gateway therefore runs as nobody.
fn as_a_user(world: &World) -> Command {
    const NOBODY: u32 = 65534;
    if !rustix::process::geteuid().is_root() {
        return world.command(&["serve"]);
    }
    for name in ["", "config.yaml"] {
        chown(world.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    // By its descriptor, since the binary may be in a folder that only root can enter.
    let mut command = like_serve(world, "/proc/self/fd/0");
    command.arg("serve").stdin(File::open(world.command(&[]).get_program()).unwrap()).uid(NOBODY).gid(NOBODY);
    command
}

#[test]
fn a_home_that_turns_read_only_keeps_answering_and_is_refused_at_the_next_start() {
    let world = World::new(json!({}));
    let set_mode = |name: &str, mode| fs::set_permissions(world.path(name), Permissions::from_mode(mode)).unwrap();
    let gateway = world.start_with(as_a_user(&world));
    let work = UnderWay::begin(&world, &gateway);
    set_mode("", 0o500);
    set_mode("clawpost.db", 0o400);
    work.go_on();
    UnderWay::assert_finished(&world);
    for (method, params) in [("config.set", json!(["agent.max_steps", 3])), ("store.backup", json!({}))] {
        let error = gateway.rpc().call(method, params)["error"].to_string();
        ["cannot write", "Permission denied"].iter().for_each(|words| assert_has(&error, words));
    }
    world.settle();
    gateway.say("three");
    drop((world.model.call(), gateway));

    assert_has(refusal(as_a_user(&world)), "this user may not write clawpost.db; run as its owner");
    set_mode("clawpost.db", 0o600);
    assert_has(refusal(as_a_user(&world)), "this user may not write the home folder");
    set_mode("", 0o700);
    let _gateway = world.start_with(as_a_user(&world));
    assert_eq!(world.model.answer("3"), ["one", "1", "two", "2", "three"]);
}

/// A tmpfs of 8 MB, which only the processes in its own mount namespace see.
struct SmallDisk<'a>(&'a World, Child);

impl<'a> SmallDisk<'a> {
    fn mount(world: &'a World) -> Self {
        fs::create_dir(world.path("disk")).unwrap();
        let script = "mount -t tmpfs -o size=8m,mode=700 small \"$0\" && echo && exec cat";
        let mut holder = like_serve(world, "unshare");
        holder.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(world.path("disk")).stdin(Stdio::piped());
        let mut holder = holder.stderr(Stdio::inherit()).spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("a mount namespace");
        Self(world, holder)
    }

    fn enter(&self) -> Command {
        let mut command = like_serve(self.0, "nsenter");
        command.args(["--target", &self.1.id().to_string(), "--user", "--mount", "--preserve-credentials"]);
        command.env("CLAWPOST_HOME", self.0.path("disk"));
        command
    }

    fn serve(&self) -> Command {
        let mut command = self.enter();
        command.arg(self.0.command(&[]).get_program()).args(["serve", "--config"]).arg(self.0.path("config.yaml"));
        command
    }

    fn run(&self, script: &str) {
        gateway::printed(self.enter().args(["sh", "-c", script]).output().unwrap()).unwrap();
    }

    fn fill(&self) {
        self.run("! head -c 9000000 /dev/zero > \"$CLAWPOST_HOME/filler\"");
    }

    fn free(&self) {
        self.run("rm \"$CLAWPOST_HOME/filler\"");
    }
}

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        // This closes its input, at which it ends.
        let _ = self.1.wait();
    }
}

#[test]
#[ignore = "needs unshare, nsenter and a mount namespace: run tests/interop/run"]
fn a_real_disk_that_is_full_or_read_only_is_named_as_the_cause() {
    let world = World::new(json!({}));
    let disk = SmallDisk::mount(&world);
    let gateway = world.start_with(disk.serve());
    let fill = || {
        disk.fill();
        assert_has(gateway.rpc().call("store.backup", json!({}))["error"].to_string(), "the disk is full");
    };
    outlast_a_full_disk(&world, &gateway, "the disk is full; free some space", fill, || disk.free());
    let run = world.model.call();
    stop(gateway);
    drop(run);

    disk.fill();
    assert_has(refusal(disk.serve()), "the disk is full; free some space");
    disk.free();
    disk.run("mount -o remount,bind,ro \"$CLAWPOST_HOME\"");
    assert_has(refusal(disk.serve()), "Read-only file system");
    disk.run("mount -o remount,bind,rw \"$CLAWPOST_HOME\"");
    let _gateway = world.start_with(disk.serve());
    assert_eq!(world.model.answer("3"), ["one", "1", "two", "2", "late"]);
}
