//! Makes users' text literal inside Markdown.

/// `text` as it must be written within one line of Markdown: trimmed, with line breaks turned into spaces.
/// Some receivers show the source, so only what could be read as markup gets a backslash.
pub fn escape(text: &str) -> String {
    let line = text.trim().replace("\r\n", " ").replace(['\r', '\n'], " ");
    let block_marker = block_marker(&line);
    let several_tildes = line.matches('~').nth(1).is_some();
    let mut escaped = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let (left, right) = (line.split_at(at).0, line.split_at(at + c.len_utf8()).1);
        let between = |test: fn(char) -> bool| left.ends_with(test) && right.starts_with(test);
        let is_markup = match c {
            '`' | '[' | ']' => true,
            '*' => !between(char::is_whitespace),
            '_' => !between(char::is_whitespace) && !between(char::is_alphanumeric),
            '~' => several_tildes || left.is_empty() || right.is_empty(),
            '<' => !right.starts_with(' '),
            '\\' => right.chars().next().is_none_or(|next| next.is_ascii_punctuation()),
            '&' => right.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#').starts_with(';'),
            _ => block_marker == Some(at),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// The offset of the character that would make a heading, quote, list item or rule of this line.
fn block_marker(line: &str) -> Option<usize> {
    let ends_marker = |rest: &str| rest.is_empty() || rest.starts_with([' ', '\t']);
    match line.chars().next()? {
        '>' => Some(0),
        marker @ ('#' | '-' | '+' | '=') => ends_marker(line.trim_start_matches(marker)).then_some(0),
        '0'..='9' => {
            let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
            rest.strip_prefix(['.', ')']).is_some_and(ends_marker).then(|| line.len() - rest.len())
        }
        _ => None,
    }
}
