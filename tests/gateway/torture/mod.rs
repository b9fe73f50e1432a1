//! Random traffic with tools, through kills, panics, reloads and failing servers. `TORTURE_KILLS` and `TORTURE_SEED`
//! change the run; the seed fixes what is done, though not where the scheduler lets each kill or panic fall.

mod checker;
mod ledger;
mod outside;
mod platforms;
mod saboteur;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use fastrand::Rng;

use self::{
    checker::{Claim, Claims},
    ledger::{CHATS, Channel, numbers},
    outside::{Outside, Shared},
    platforms::offer,
};
use crate::support::*;

struct Torture {
    world: World,
    outside: Shared,
    address: SocketAddr,
    random: Rng,
}

impl Torture {
    fn configure(&mut self) {
        let (root, random) = (format!("http://{}", self.address), &mut self.random);
        self.world.configure(json!({
            "log": "warn",
            "providers": {"test": {"base_url": format!("{root}/model")}},
            "agent": {"context_tokens": 10_000_000},
            "tools": {"web_fetch": {"allow_origins": root}},
            "streaming": {"delay": "0s"},
            "queue": {"cap": random.usize(1..6), "max_concurrent": random.usize(2..10)},
            // A change of `context_messages` restarts a channel.
            "channels": {
                "telegram": {"api_root": root, "allow_from": Vec::from_iter(1..=CHATS), "context_messages": random.u8(..)},
                "hook": {"callback_url": format!("{root}/callback"), "context_messages": random.u8(..)},
                "slack": {
                    "bot_token": "xoxb-1", "app_token": "xapp-1", "api_root": format!("{root}/slack"),
                    "allow_from": "U1", "rate_limit": false, "context_messages": random.u8(..),
                },
            },
        }));
    }

    fn converse(&mut self, gateway: &Gateway) {
        self.outside.lock().unwrap().write(&mut self.random);
        offer(&self.outside, gateway.address);
        if self.random.u8(..15) == 0 {
            self.configure();
            gateway.call("config.reload", json!({}));
        }
        thread::sleep(Duration::from_millis(self.random.u64(..100)));
    }

    /// Left in peace, the gateway finishes everything with no restart to help it.
    fn settle(&self, gateway: &Gateway) {
        self.outside.lock().unwrap().is_calm = true;
        until("every message to be acknowledged", || {
            offer(&self.outside, gateway.address);
            let outside = self.outside.lock().unwrap();
            Channel::ALL.iter().all(|channel| outside.ledger.unacknowledged(*channel).next().is_none())
        });
        self.world.settle();
        let mut outside = self.outside.lock().unwrap();
        (outside.is_calm, outside.ledger.settled) = (false, outside.ledger.said.len());
    }

    /// The kill falls while messages are coming in. Half the time the disk has just stalled, so that whatever the
    /// gateway does ahead of a commit is sure to be found out.
    fn kill(&mut self, mut gateway: Gateway) {
        let lock = self.random.bool().then(|| self.world.database());
        lock.iter().for_each(|database| database.execute_batch("BEGIN IMMEDIATE").unwrap());
        let pause = Duration::from_micros(self.random.u64(..if lock.is_some() { 60_000 } else { 8000 }));
        self.outside.lock().unwrap().write(&mut self.random);
        let (outside, address) = (&self.outside, gateway.address);
        thread::scope(|scope| {
            scope.spawn(|| offer(outside, address));
            thread::sleep(pause);
            assert_eq!(gateway.child.as_mut().unwrap().try_wait().unwrap(), None, "the gateway has ended by itself");
            gateway.kill();
        });
        self.outside.lock().unwrap().ledger.note_kill();
        assert_lacks(self.world.log(), "panicked");
    }

    fn claims(&self) -> Claims {
        let database = self.world.database();
        let mut rows = database.prepare("SELECT body ->> 'content', outcome, turn FROM messages").unwrap();
        let claim = |row: &rusqlite::Row<'_>| {
            Ok((numbers('q', &row.get::<_, String>(0)?)[0], Claim { outcome: row.get(1)?, turn: row.get(2)? }))
        };
        rows.query_map([], claim).unwrap().map(Result::unwrap).collect()
    }
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[test]
fn nothing_is_lost_repeated_or_out_of_order() {
    saboteur::take_over();
    let (kills, seed) = (setting("TORTURE_KILLS", 10), setting("TORTURE_SEED", 1));
    let mut random = Rng::with_seed(seed);
    let outside = Arc::new(Mutex::new(Outside::new(random.fork())));
    let (world, address) = (World::new(json!({})), outside::serve(outside.clone()));
    let mut torture = Torture { world, outside: outside.clone(), address, random };
    for life in 0..kills {
        torture.configure();
        let gateway = match life % 3 {
            0 => saboteur::start(&torture.world, address, "torture::nothing_is_lost_repeated_or_out_of_order"),
            _ => torture.world.start(),
        };
        until("each kind of actor to have panicked", || {
            torture.converse(&gateway);
            outside.lock().unwrap().ledger.panics.len() == saboteur::ACTORS.len()
        });
        (0..torture.random.usize(..7)).for_each(|_| torture.converse(&gateway));
        if life == 0 || torture.random.u8(..8) == 0 {
            torture.settle(&gateway);
        }
        torture.kill(gateway);
    }
    let gateway = torture.world.start();
    torture.settle(&gateway);
    let claims = torture.claims();
    let broken = {
        let ledger = &outside.lock().unwrap().ledger;
        println!("seed {seed}, {kills} kills: {ledger}");
        checker::broken_promises(ledger, &claims)
    };
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
