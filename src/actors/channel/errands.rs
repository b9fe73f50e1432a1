//! What a channel is waiting for: calls, commits and timers.
//!
//! An actix context polls all of its futures whenever it wakes, and a channel has one for each chat with something to
//! send. These are polled only when their own time has come, and like a context's they end with the actor.

use std::{pin::Pin, task::Poll};

use actix::prelude::*;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};

use super::ChannelActor;

type Sequel = Box<dyn FnOnce(&mut ChannelActor)>;

#[derive(Default)]
pub struct Errands(FuturesUnordered<LocalBoxFuture<'static, Sequel>>);

impl Errands {
    pub fn add<T: 'static>(
        &self,
        work: impl Future<Output = T> + 'static,
        then: impl FnOnce(&mut ChannelActor, T) + 'static,
    ) {
        self.0.push(
            work.map(|result| Box::new(|channel: &mut ChannelActor| then(channel, result)) as Sequel).boxed_local(),
        );
    }
}

/// The context's future that runs them. It is polled after each batch of mail, so a new errand needs no wake-up.
pub struct Runner;

impl ActorFuture<ChannelActor> for Runner {
    type Output = ();

    fn poll(
        self: Pin<&mut Self>,
        channel: &mut ChannelActor,
        _: &mut Context<ChannelActor>,
        task: &mut std::task::Context<'_>,
    ) -> Poll<()> {
        while let Poll::Ready(Some(sequel)) = channel.errands.0.poll_next_unpin(task) {
            sequel(channel);
        }
        Poll::Pending
    }
}
