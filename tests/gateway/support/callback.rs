//! The receiver of a webhook channel's replies.

use std::sync::mpsc::{self, Receiver};

use super::{
    PATIENCE, Value,
    http::{self, Exchange},
};

pub struct Callback {
    pub url: String,
    posts: Receiver<Exchange>,
}

impl Callback {
    pub fn start() -> Self {
        let (sender, posts) = mpsc::channel();
        Self { url: format!("http://{}/replies", http::serve(move |exchange| drop(sender.send(exchange)))), posts }
    }

    #[track_caller]
    pub fn post(&self) -> Exchange {
        self.posts.recv_timeout(PATIENCE).expect("a reply")
    }

    /// Accepts the next reply.
    #[track_caller]
    pub fn reply(&self) -> Value {
        let post = self.post();
        let body = post.body.clone();
        post.answer(200, "", "");
        body
    }

    #[track_caller]
    pub fn text(&self) -> String {
        self.reply()["content"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        assert_eq!(self.posts.try_recv().map(|post| post.body).ok(), None);
    }
}
