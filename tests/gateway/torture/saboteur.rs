//! A gateway whose actors panic. It is this test's own program, started again with a log subscriber that now and then
//! asks the outside whether to panic at an event. Asking also holds up the actor's thread, which widens any race.

use std::{
    fmt::Debug,
    net::SocketAddr,
    process::{Command, Stdio},
};

use clawpost::config::{Env, Home, Source};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

use crate::support::*;

pub const ACTORS: [&str; 5] = ["channel", "run", "session", "stream", "supervisor"];

/// Runs `test` in another process, where it must begin with [`take_over`].
pub fn start(world: &World, outside: SocketAddr, test: &str) -> Gateway {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).stdin(Stdio::null()).env_clear();
    command.env("SABOTEUR_HOME", world.home.path()).env("SABOTEUR_OUTSIDE", outside.to_string());
    world.start_with(command)
}

/// In that process, serves until it is killed.
pub fn take_over() {
    let (Ok(home), Ok(outside)) = (std::env::var("SABOTEUR_HOME"), std::env::var("SABOTEUR_OUTSIDE")) else { return };
    let (ours, log) = (Targets::new().with_target("clawpost", Level::DEBUG), tracing_subscriber::fmt::layer());
    tracing_subscriber::registry().with(ours).with(log).with(Saboteur(outside.parse().unwrap())).init();
    actix::System::new().block_on(async {
        let home = Home::new(home);
        let config = Source::read(&home, None, Env::default()).unwrap().load().unwrap();
        let gateway = clawpost::gateway::start(&home, config, Some(Env::default())).await.unwrap();
        println!("listening on http://{}", gateway.address.socket);
        std::future::pending::<()>().await;
    });
}

struct Saboteur(SocketAddr);

impl<S: Subscriber> Layer<S> for Saboteur {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let module = event.metadata().target().strip_prefix("clawpost::actors::").unwrap_or_default();
        let Some(actor) = ACTORS.iter().find(|actor| module.starts_with(*actor) && fastrand::u8(..4) == 0) else {
            return;
        };
        let mut fields = json!({"actor": actor});
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields[field.name()] = format!("{value:?}").trim_matches('"').into();
        });
        if http::request(self.0, "POST /sentence", &[], fields.to_string()).1 == true {
            // Unlike `panic!` this prints nothing, so any panic in the log is the gateway's own.
            std::panic::resume_unwind(Box::new("sabotage"));
        }
    }
}
