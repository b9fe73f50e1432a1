//! Rebuilds a channel or the supervisor when it dies. The supervisor does the same for sessions.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use actix::{
    Addr, Context,
    dev::channel::{AddressReceiver, channel},
};
use tokio::{sync::mpsc, time::sleep};

use super::{Link, Pipeline, channel::ChannelActor, supervisor::SupervisorActor};
use crate::net::Backoff;

pub const REBUILD_BACKOFF: Backoff = Backoff::new(Duration::from_millis(50));

/// An address that takes mail before its actor has started.
pub fn mailbox<A: actix::Actor>() -> (Addr<A>, AddressReceiver<A>) {
    let (sender, receiver) = channel(16);
    (Addr::new(sender), receiver)
}

impl Pipeline {
    /// Starts a channel, and keeps it running until its link is closed.
    pub(super) fn open(&self, link: Arc<Link>) {
        if self.is_closing() {
            return;
        }
        let (pipeline, arbiter) = (self.clone(), self.next_arbiter().clone());
        let mut running = ChannelActor::start_on(&arbiter, &link, &self.services());
        arbiter.clone().spawn(async move {
            let mut backoff = REBUILD_BACKOFF;
            while let Some(ended) = running {
                let started = Instant::now();
                let _ = ended.await;
                if !link.was_asked_to_end() {
                    tracing::error!(channel = link.name, "a channel died and will be rebuilt");
                    sleep(backoff.pause_after(started.elapsed())).await;
                }
                running = ChannelActor::start_on(&arbiter, &link, &pipeline.services());
            }
        });
    }

    /// A supervisor takes its sessions with it, and the next resumes them from the store as after a restart.
    pub(super) async fn supervise(self, mut mail: AddressReceiver<SupervisorActor>) {
        let mut backoff = REBUILD_BACKOFF;
        loop {
            let (started, (alive, mut all_gone)) = (Instant::now(), mpsc::channel(1));
            let supervisor = SupervisorActor::new(self.clone(), alive);
            let _ = actix::spawn(Context::with_receiver(mail).into_future(supervisor)).await;
            (*self.shared.supervisor.write(), mail) = mailbox();
            tracing::error!("the supervisor died and will be rebuilt");
            sleep(backoff.pause_after(started.elapsed())).await;
            // A session that was still at work would answer the same messages as its successor.
            all_gone.recv().await;
        }
    }

    pub(super) fn next_arbiter(&self) -> &actix::ArbiterHandle {
        let arbiters = &self.shared.arbiters;
        &arbiters[(self.shared.started.fetch_add(1, Ordering::Relaxed) + 1) % arbiters.len()]
    }
}
