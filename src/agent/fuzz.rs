use super::reasoning::ReasoningFilter;
use crate::fuzzing;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "<think>", "</think>", "<tool_call>", "</tool_call>", "<x:Thinking a>", "<thi", "<", ">", "/", "`", "```", "~~~", "\n",
    " ", "> ", "1. ", "晴", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "````````````````````````````````````````````````````````````````",
];

const SEEDS: &[&str] = &[
    "<think>a<think>b</think>c</think>\n\nTake `<think>` the train.",
    "weigh</think> Go.<tool_call>{\"x\":\"`<think>\"}</tool_call><thin",
    "1. ~~~~\n   ~~~\n   <think>kept\n   ~~~~\n```xml\n<think>\n```\na < b <reasoning effort=\"high\">c",
];

fn filtered<'a>(pieces: impl IntoIterator<Item = &'a str>) -> (String, Vec<String>) {
    let (mut filter, mut shown) = (ReasoningFilter::default(), String::new());
    for piece in pieces {
        filter.push(piece);
        assert!(filter.take_retraction() || filter.text().starts_with(&shown), "{shown:?} was silently taken back");
        shown = filter.text().into();
    }
    filter.finish();
    (filter.text().into(), filter.written_calls)
}

#[test]
fn reasoning() {
    fuzzing::run(SEEDS, |input| {
        let reply = fuzzing::text(input, WORDS);
        let whole = filtered([&*reply]);
        for most in [1, 40] {
            assert_eq!(filtered(fuzzing::pieces(&reply, fuzzing::lengths(input, most))), whole, "{reply:?}");
        }
        assert!(reply.contains('<') || whole.0 == reply.trim_start(), "{reply:?} has no tag, but gave {whole:?}");
    });
}
