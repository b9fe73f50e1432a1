use super::{COMMANDS, built_in, first_word, is_bare, typed_name};
use crate::{
    fuzzing,
    message::{Group, Message},
};

const WORDS: &[&str] =
    &["/", "／", "、", " ", "\n", "\u{3000}", "\u{200b}", "ｎｅｗ", "İ", "ſ", "\u{301}", "中文", "并入", "@bot"];

fn name_in(content: String, group: Option<Group>) -> Option<&'static str> {
    built_in(&typed_name(&Message { content, group, ..Message::default() })?).map(|command| command.names[0])
}

#[test]
fn commands() {
    let seeds = COMMANDS.iter().map(|command| format!("/{} 中文", command.names[0]));
    fuzzing::run(seeds.chain([" ／ＮＥＷ\n".into(), "/new/path".into()]), |input| {
        let text = fuzzing::text(input, WORDS);
        let (word, argument) = first_word(&text);
        assert!(text.split_whitespace().eq(word.split_whitespace().chain(argument.split_whitespace())), "{text:?}");

        let name = name_in(text.clone(), None);
        assert!(name.is_none() || word.starts_with(['/', '／', '、']), "{text:?}");
        for same in [word.into(), format!("\n {word} more"), text.to_ascii_uppercase()] {
            assert_eq!(name_in(same, None), name, "{text:?}");
        }
        assert_eq!(name_in(format!("say {text}"), None), None);
        assert_eq!(name_in(text.clone(), Some(Group { addressed: false })), None);
        let is_alone = name.is_some() && argument.is_empty();
        assert_eq!(is_bare(&Message { content: text, ..Message::default() }), is_alone);
    });
}
