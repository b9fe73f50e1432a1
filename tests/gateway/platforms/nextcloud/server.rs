//! A stand-in for Talk's bot API, which refuses what it refuses.

use ring::hmac;

use crate::support::{
    http::Exchange,
    screen::{Bubble, Screen},
    stand_in::StandIn,
    *,
};

pub const SECRET: &str = "canary-secret-of-at-least-forty-characters";
/// A message or a thread that is no longer there.
pub const DELETED: u32 = 404;

/// Talk keeps nothing of a bot's but its messages.
pub struct State;

pub type Server = StandIn<State>;

pub fn sign(secret: &str, random: &str, content: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    hex::encode(hmac::sign(&key, format!("{random}{content}").as_bytes()))
}

impl Server {
    pub fn start() -> Self {
        Self::serving(State, |Self { screen, .. }, exchange| {
            let status = status(screen, &exchange).unwrap_or_else(|rule| {
                screen.lock().violations.push(format!("{rule}: {} {:.300}", exchange.path, exchange.body.to_string()));
                400
            });
            exchange.answer(status, "", json!({"ocs": {"meta": {"statuscode": status}, "data": null}}));
        })
    }
}

fn status(screen: &Screen, exchange: &Exchange) -> Result<u16, &'static str> {
    let (mut screen, body) = (screen.lock(), &exchange.body);
    screen.requests.push((exchange.path.clone(), body.clone()));
    let header = |name: &str| exchange.headers.get(name).map_or("", String::as_str);
    let route =
        exchange.path.strip_prefix("/cloud/ocs/v2.php/apps/spreed/api/v1/bot/").ok_or("there is no such route")?;
    let path: Vec<_> = route.split('/').collect();
    let (words, random) = (body[path[1]].as_str().ok_or("it has no content")?, header("x-nextcloud-talk-bot-random"));
    if random.len() < 32 || header("ocs-apirequest") != "true" {
        return Err("a header is missing");
    } else if header("x-nextcloud-talk-bot-signature") != sign(SECRET, random, words) || screen.refuses_credentials {
        return Ok(401);
    }
    match path[..] {
        [_, "reaction", _] => Ok(201),
        _ if words.chars().count() > 32_000 || words.contains("@all") => Err("it is too long, or pings everyone"),
        _ if screen.note_send() => Ok(429),
        _ if body["replyTo"] == DELETED || body["threadId"] == DELETED => Ok(400),
        _ => {
            screen.bubbles.push(Bubble { chat: path[0].into(), text: words.into(), ..Bubble::default() });
            Ok(201)
        }
    }
}
