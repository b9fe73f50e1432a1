//! Against outside programs, which `tests/interop/run` installs.

use std::{
    io::{BufRead, BufReader},
    process::Command,
};

use crate::{
    protocols,
    support::{gateway::printed, scripts::spawn, *},
};

/// Puts `cert.pem` and `key.pem` for localhost in the home folder.
pub fn certify(world: &World) {
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
                   -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE";
    printed(Command::new("openssl").args(certify.split(' ')).current_dir(&world.home).output().unwrap()).unwrap();
}

#[test]
#[ignore = "needs npm's standardwebhooks: run tests/interop/run"]
fn the_standard_webhooks_library_signs_for_us_and_verifies_our_replies() {
    let secret = "whsec_Y2xhd3Bvc3QncyBpbnRlcm9wIHRlc3Qga2V5";
    let world = World::new(json!({"channels": {"hook": {"secret": secret}}}));
    let gateway = world.start();
    let body = json!({"id": "1", "chatId": "c", "sender": {"id": "s"}, "content": "你好"}).to_string();
    let signed = scripts::run("webhooks.mjs", json!({"secret": secret, "body": body}));
    let headers: Vec<_> =
        signed.as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value.as_str().unwrap())).collect();
    assert_eq!(http::request(gateway.address, "POST /api/channels/hook/webhook", &headers, &body).0, 202);

    world.model.answer("晴天 ☀");
    let reply = world.callback.post();
    let received = json!({"secret": secret, "body": str::from_utf8(&reply.raw).unwrap(), "headers": reply.headers});
    assert_eq!(scripts::run("webhooks.mjs", received)["content"], "晴天 ☀");
}

#[test]
#[ignore = "needs Node.js and OpenSSL: run tests/interop/run"]
fn tls_takes_only_a_trusted_certificate_for_the_right_name() {
    let world = World::new(json!({}));
    certify(&world);
    let mut server = spawn("tls.mjs", &[world.home.path().to_str().unwrap()]);
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let ask = |host: &str, is_trusted: bool| {
        world.configure(json!({"providers": {"test": {"base_url": format!("https://{host}:{port}")}}}));
        let trust = is_trusted.then(|| ("SSL_CERT_FILE", world.path("cert.pem")));
        printed(world.command(&["chat", "hi"]).envs(trust).output().unwrap())
    };
    assert_eq!(ask("localhost", true).unwrap(), "over TLS\n");
    assert_has(ask("localhost", false).unwrap_err(), "invalid peer certificate");
    assert_has(ask("127.0.0.1", true).unwrap_err(), "not valid for name");
    server.wait().unwrap();
}

#[test]
#[ignore = "needs TypeScript and the vendors' SDKs: run tests/interop/run"]
fn requests_and_events_have_the_types_of_the_vendors_sdks() {
    let check = |script: &protocols::Script, request: Value| {
        scripts::run(
            "types.mjs",
            json!({"api": script.api, "request": request, "events": ([&script.calling[..], &script.answering].concat())}),
        )
    };
    for script in [protocols::chat(), protocols::responses(), protocols::anthropic(), protocols::gemini()] {
        let (.., mut request) = protocols::play(&script);
        assert_eq!(check(&script, request.clone()), json!([]), "{}", script.api);
        request["tools"][0]["misspelt"] = true.into();
        assert_has(check(&script, request).to_string(), "misspelt");
    }
}

#[test]
#[ignore = "needs the openai packages for Python and Node.js: run tests/interop/run"]
fn the_official_clients_work_on_both_routes() {
    let model = http::serve(|exchange| {
        let mut call = model::Call::from(exchange);
        match call.http.body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool" {
            true => {
                call.say("It is ");
                let result = call.last_said();
                call.answer(&format!("{result}."));
            }
            false if call.tools().contains(&"add") => call.use_tools(&[("add", json!({"n": 1}))]),
            false if call.http.body["response_format"]["json_schema"]["name"] == "Sum" => call.answer(r#"{"n": 3}"#),
            false => call.answer("Hello there."),
        }
    });
    let world = World::new(json!({"providers": {"test": {"base_url": format!("http://{model}")}}}));
    let (gateway, folder) = (world.start(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop"));
    for (program, script) in [("node".to_owned(), "client.mjs"), (format!("{folder}/.venv/bin/python"), "client.py")] {
        let mut client = Command::new(program);
        client.env("OPENAI_BASE_URL", format!("http://{}/v1", gateway.address)).env("OPENAI_API_KEY", gateway::TOKEN);
        printed(client.arg(script).current_dir(folder).output().unwrap()).unwrap_or_else(|errors| panic!("{errors}"));
    }
}

#[test]
#[ignore = "needs TypeScript and the vendors' SDKs: run tests/interop/run"]
fn a_clients_wishes_have_the_types_of_the_vendors_sdks() {
    let wishes = json!({
        "model": "clawpost", "messages": [{"role": "user", "content": "hi"}], "temperature": 0.25, "top_p": 0.5, "stop": ["x"],
        "tools": [{"type": "function", "function": {"name": "add"}}], "tool_choice": "required",
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": {"title": "Wanted"}}},
    });
    for (api, forced) in
        [("openai", "required"), ("openai-responses", "required"), ("anthropic", "any"), ("gemini", "ANY")]
    {
        let world = World::new(json!({"providers": {"test": {"api": api}}}));
        let gateway = world.start();
        let request = std::thread::scope(|scope| {
            let bearer = format!("Bearer {}", gateway::TOKEN);
            let (address, body) = (gateway.address, wishes.to_string());
            scope.spawn(move || {
                http::request(address, "POST /v1/chat/completions", &[("authorization", &bearer)], body)
            });
            let call = world.model.call();
            let request = call.http.body.clone();
            call.refuse(401, "", "enough");
            request
        });
        [&format!("\"{forced}\""), r#"{"title":"Wanted"}"#]
            .iter()
            .for_each(|part| assert_has(request.to_string(), part));
        assert_eq!(
            scripts::run("types.mjs", json!({"api": api, "request": request, "events": []})),
            json!([]),
            "{api}"
        );
    }
}

#[test]
#[ignore = "needs npm's json-rpc-2.0 and OpenSSL: run tests/interop/run"]
fn a_json_rpc_library_and_the_command_line_work_over_tls() {
    let world = World::new(json!({"gateway": {"tls": {"cert": "cert.pem", "key": "key.pem"}}}));
    certify(&world);
    let gateway = world.start();
    let (url, mut client) = (format!("wss://localhost:{}/ws", gateway.address.port()), Command::new("node"));
    client.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/rpc.mjs"), &url, gateway::TOKEN]);
    printed(client.env("NODE_EXTRA_CA_CERTS", world.path("cert.pem")).output().unwrap()).unwrap();
    assert_has(world.run(&["status"]).unwrap(), "test/small");
    assert_has(world.run(&["status", "--url", &url, "--token", gateway::TOKEN]).unwrap_err(), "certificate");
}
