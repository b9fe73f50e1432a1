//! A process that can open no more files or connections.

use std::{thread, time::Instant};

use super::*;

#[test]
fn too_low_a_limit_is_refused_at_the_start() {
    let world = World::new(json!({}));
    assert_has(refusal(under_ulimit(&world, "-n 24")), "may have 24 file descriptors, and needs at least");
}

#[test]
fn turns_replies_clients_and_a_reload_wait_for_descriptors() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let (work, mut client) = (UnderWay::begin(&world, &gateway), gateway.rpc());
    limit(&gateway, Resource::Nofile, Some(3));
    work.go_on();
    world.configure(json!({"agent": {"model": "test/new"}}));
    let changed = Instant::now();
    thread::scope(|scope| {
        let knocking = scope.spawn(|| health(&gateway));
        until("the report", || world.log().contains("no file descriptor is left (the limit is 3)"));
        until("the watcher to see the change", || changed.elapsed().as_millis() > 2500);
        // The connections that it has still work, and so does the store.
        let record = client.call("messages.get", json!(["hook", "c", "one"]));
        assert_eq!(record["result"]["outcome"], "answered");
        world.callback.assert_quiet();
        limit(&gateway, Resource::Nofile, None);
        assert_eq!(knocking.join().unwrap(), 200);
    });
    UnderWay::assert_finished(&world);
    until("the reload", || gateway.status()["model"] == "test/new");
    until("the all-clear", || world.log().contains("file descriptors are free again"));
    let told = ["no file descriptor is left", "a model call failed", "sending: "];
    assert_eq!(told.map(|words| times_logged(&world, words)), [1; 3]);
}
