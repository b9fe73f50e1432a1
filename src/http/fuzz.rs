use serde_json::Value;

use super::rpc::{Frame, response};
use crate::fuzzing;

const SEEDS: &[&str] = &[
    r#"{"jsonrpc":"2.0","id":1,"method":"connect","params":{"token":"x"}}"#,
    r#"[{"jsonrpc":"2.0","method":"a","params":[1]},{"jsonrpc":"1.0","id":"橙","method":"b"},{"id":null},7]"#,
    "[]",
];

#[test]
fn rpc() {
    fuzzing::run(SEEDS, |input| {
        let json = fuzzing::json(input);
        let Frame { requests, is_batch } = Frame::parse(json.as_bytes());
        let sent = match serde_json::from_str(&json).unwrap_or_default() {
            Value::Array(batch) if is_batch => batch,
            single => vec![single],
        };
        assert!(requests.len() == sent.len() && !sent.is_empty(), "{json}");
        for (request, sent) in requests.into_iter().zip(sent) {
            match &request.call {
                Ok(call) => {
                    assert!(sent["jsonrpc"] == "2.0" && sent["method"] == call.method, "{json}");
                    assert_eq!(request.id.as_ref(), sent.get("id"), "{json}");
                }
                Err(_) => assert!(request.id.is_some(), "a mistake gets no answer: {json}"),
            }
            let answer = response(request.id.unwrap_or_default(), request.call.map(|call| call.params));
            let is_usable = sent["id"].is_string() || sent["id"].is_number();
            assert_eq!(&answer["id"], if is_usable { &sent["id"] } else { &Value::Null }, "{json}");
            assert_ne!(answer.get("result").is_some(), answer.get("error").is_some(), "{json}");
        }
    });
}
