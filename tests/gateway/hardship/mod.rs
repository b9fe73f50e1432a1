//! A machine that lets the gateway down: its disk, its database, its descriptors and its clock.

mod clock;
mod damage;
mod descriptors;
mod disk;

use std::process::{Command, Stdio};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::support::{http::Exchange, model::Call, *};

/// A reply that is being sent to the member and, in the owner's chat, a running turn with one waiting behind it.
struct UnderWay(Exchange, Call);

impl UnderWay {
    fn begin(world: &World, gateway: &Gateway) -> Self {
        gateway.write("member", "first");
        world.model.answer("sent");
        let send = world.callback.post();
        gateway.say("one");
        let run = world.model.call();
        gateway.say("two");
        Self(send, run)
    }

    /// The platform and the model answer.
    fn go_on(self) {
        self.0.answer(200, "", "");
        self.1.answer("1");
    }

    #[track_caller]
    fn assert_finished(world: &World) {
        assert_eq!(world.callback.text(), "1");
        assert_eq!(world.model.answer("2"), ["one", "1", "two"]);
        assert_eq!(world.callback.text(), "2");
    }
}

/// Posts a message in the owner's chat, whatever may come of it.
fn offer(gateway: &Gateway, id: &str) -> (u16, Value) {
    gateway.post(json!({"id": id, "chatId": "c", "sender": {"id": "boss"}, "content": id}))
}

fn health(gateway: &Gateway) -> u16 {
    http::request(gateway.address, "GET /health", &[], "").0
}

fn times_logged(world: &World, words: &str) -> usize {
    world.log().matches(words).count()
}

/// Lowers one of the running gateway's limits, or with `None` lifts it again.
fn limit(gateway: &Gateway, resource: Resource, most: Option<u64>) {
    let (pid, maximum) = (Pid::from_child(gateway.child.as_ref().unwrap()), getrlimit(resource).maximum);
    prlimit(Some(pid), resource, Rlimit { current: most.or(maximum), maximum }).unwrap();
}

/// `program`, with the environment that the gateway gets.
fn like_serve(world: &World, program: &str) -> Command {
    let (serve, mut command) = (world.command(&[]), Command::new(program));
    command.env_clear().envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn under_ulimit(world: &World, limit: &str) -> Command {
    let mut command = like_serve(world, "sh");
    command.args(["-c", &format!("ulimit {limit} && exec \"$0\" serve")]).arg(world.command(&[]).get_program());
    command
}

/// What a gateway says that does not start.
#[track_caller]
fn refusal(mut command: Command) -> String {
    let mut gateway = Gateway { address: ([127, 0, 0, 1], 0).into(), child: Some(command.spawn().unwrap()) };
    let status = eventually("the gateway to refuse", || gateway.child.as_mut()?.try_wait().unwrap());
    let said = gateway::printed(gateway.child.take().unwrap().wait_with_output().unwrap()).unwrap_err();
    assert_eq!(status.code(), Some(1), "{said}");
    said
}

fn stop(mut gateway: Gateway) {
    gateway::signal(gateway.child.as_ref().unwrap(), "TERM");
    assert!(gateway.child.take().unwrap().wait().unwrap().success());
}
