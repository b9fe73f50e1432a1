//! Through Prosody, with slixmpp as the person's client.

use std::{
    fs::{self, File},
    net::TcpStream,
    process::Command,
};

use crate::{
    interop::certify,
    support::{
        puppet::{Process, Puppet},
        *,
    },
};

const PASSWORD: &str = "canary-account";
const BOT: &str = "claw@localhost";
const ROOM: &str = "den@rooms.localhost";

struct Prosody<'a> {
    world: &'a World,
    /// For STARTTLS, direct TLS and HTTP.
    ports: [u16; 3],
}

impl<'a> Prosody<'a> {
    fn new(world: &'a World) -> Self {
        let mut draws = std::iter::repeat_with(|| [(); 3].map(|()| http::lasting_port()));
        let ports = draws.find(|[a, b, c]| a != b && b != c && a != c).unwrap();
        certify(world);
        fs::create_dir_all(world.path("data/localhost/accounts")).unwrap();
        for name in ["claw", "olga"] {
            let account = format!("return {{ password = {PASSWORD:?} }}");
            fs::write(world.path(&format!("data/localhost/accounts/{name}.dat")), account).unwrap();
        }
        Self { world, ports }
    }

    fn start(&self) -> Process {
        let (root, log) = (format!("{}/.servers/prosody/usr", scripts::FOLDER), self.world.path("prosody.log"));
        let libraries = format!("{root}/lib/{}-linux-gnu", std::env::consts::ARCH);
        let mut command = Command::new(format!("{root}/bin/lua5.4"));
        command.arg(format!("{root}/bin/prosody")).args(["--config", &format!("{}/prosody.cfg.lua", scripts::FOLDER)]);
        command
            .env("LUA_PATH", format!("{root}/share/lua/5.4/?.lua"))
            .env("LUA_CPATH", format!("{libraries}/lua/5.4/?.so"));
        command.envs(["PORT", "TLS_PORT", "HTTP_PORT"].into_iter().zip(self.ports.map(|port| port.to_string())));
        command.env("HOME", self.world.home.path()).stdout(File::create(log).unwrap());
        let server = Process(command.spawn().unwrap());
        until("the server to listen", || {
            self.ports.iter().all(|port| TcpStream::connect(("127.0.0.1", *port)).is_ok())
        });
        server
    }

    fn olga(&self, room: &str) -> Puppet {
        let certificate = self.world.path("cert.pem");
        let olga =
            Puppet::start("xmpp.py", &[&self.ports[0].to_string(), PASSWORD, certificate.to_str().unwrap(), room]);
        olga.next("ready");
        olga
    }
}

#[test]
#[ignore = "needs Prosody and slixmpp: run tests/interop/run"]
fn a_conversation_goes_through_prosody_and_outlasts_a_crash_and_a_restart() {
    let world = World::new(json!({}));
    let prosody = Prosody::new(&world);
    let (server, [port, tls_port, http_port]) = (prosody.start(), prosody.ports);
    let configure = |password, tls, port| {
        let xmpp = json!({
            "jid": BOT, "password": password, "server": format!("127.0.0.1:{port}"), "tls": tls, "join": ROOM,
            "rate_limit": false,
        });
        world.configure(json!({
            "owners": "xmpp:olga@localhost", "channels": {"xmpp": xmpp}, "streaming": {"delay": "0s"},
            "tools": {"web_fetch": {"allow_origins": format!("http://127.0.0.1:{http_port}")}},
        }));
    };
    let start = || {
        let mut command = world.command(&["serve"]);
        command.env("SSL_CERT_FILE", world.path("cert.pem"));
        world.start_with(command)
    };
    let await_log = |part| until(part, || world.log().contains(part));

    configure("canary-wrong", "direct", tls_port);
    let distrustful = world.start();
    await_log("TLS failed: invalid peer certificate");
    drop(distrustful);
    let refused = start();
    await_log("check `jid` and `password`");
    drop(refused);
    configure(PASSWORD, "starttls", port);
    let gateway = start();
    until("the channel to connect", || gateway.status()["channels"]["xmpp"]["state"] == "connected");
    // The bot has made the room, and so sees the addresses in it.
    let olga = prosody.olga(ROOM);
    let say = |olga: &Puppet, to: &str, text: &str| olga.call(json!({"to": to, "text": text}));

    olga.call(json!({"to": BOT, "text": "你好 <&>", "thread": "first"}));
    let mut call = world.model.call();
    assert_eq!(call.said(), ["你好 <&>"]);
    olga.next("typing");
    call.say("**The river** runs past the old mill. ");
    let draft = olga.next("chat");
    call.answer("</body>");
    let finished = olga.next("chat");
    assert_eq!(finished["corrects"], draft["id"]);
    assert_eq!([&draft["thread"], &finished["thread"]], ["first", "first"]);
    assert_eq!(finished["text"], "*The river* runs past the old mill. </body>");
    world.settle();

    say(&olga, ROOM, "claw: hello");
    let (question, mut call) = (olga.next("own"), world.model.call());
    assert_eq!(call.said(), ["Olga: hello"]);
    call.say("This beginning is long enough to be shown. ");
    let draft = olga.next("groupchat");
    call.answer("Hello.");
    let finished = olga.next("groupchat");
    assert_eq!([&finished["corrects"], &finished["answers"]], [&draft["id"], &question["stanzaId"]]);
    world.settle();
    olga.call(json!({"to": ROOM, "text": "and you", "answers": draft["stanzaId"]}));
    assert_has(world.model.answer("Well.").pop().unwrap(), "Hello.");
    assert_eq!(olga.next("groupchat")["text"], "Well.");

    world.put("mine.txt", "from the bot");
    olga.call(json!({"to": BOT, "file": "库存.txt", "text": "seven pears"}));
    let call = world.model.call();
    ["库存.txt", "seven pears"].iter().for_each(|part| assert_has(call.last_said(), part));
    call.use_tools(&[("send_reaction", json!({"emoji": "👍"})), ("send_file", json!({"file": "mine.txt"}))]);
    world.model.answer("Sent.");
    assert_eq!(olga.next("reaction")["text"], "👍");
    assert_eq!([olga.next("chat")["file"].take(), olga.next("chat")["text"].take()], ["from the bot", "Sent."]);

    say(&olga, BOT, "go on");
    let (long, mut heard) = ((0..2000).map(|n| format!("第{n}句话🦀。")).collect::<String>(), Vec::<Value>::new());
    world.model.answer(&long);
    while heard.iter().map(|part| part["text"].as_str().unwrap()).collect::<String>() != long {
        let part = olga.next("chat");
        match heard.iter_mut().find(|earlier| earlier["id"] == part["corrects"]) {
            Some(earlier) => earlier["text"] = part["text"].clone(),
            None => heard.push(part),
        }
    }
    world.settle();

    drop(gateway);
    olga.next("left");
    say(&olga, BOT, "missed here");
    say(&olga, ROOM, "claw: missed there");
    olga.next("own");
    let _gateway = start();
    let mut missed = [(); 2].map(|()| world.model.answer("Found.").pop().unwrap());
    missed.sort();
    assert_eq!(missed, ["Olga: missed there", "missed here"]);
    world.settle();

    say(&olga, BOT, "what is my code?");
    let call = world.model.call();
    drop((server, olga));
    await_log("cannot reach");
    call.answer("It is 1234.");
    let _server = prosody.start();
    let olga = prosody.olga("");
    assert_eq!(olga.next("chat")["text"], "It is 1234.");
    say(&olga, BOT, "thanks");
    assert_eq!(world.model.answer("Welcome.").pop().unwrap(), "thanks");
    assert_eq!(olga.next("chat")["text"], "Welcome.");
    assert_eq!(world.count("messages"), 9);
}
