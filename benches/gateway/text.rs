//! Made-up English, Chinese, Markdown and code, in which a few words are common and most are rare.

const COMMON: &str = "the to a and of I you is it in for that on my with can what this how do be have not at please \
    time when from about but will day need make good work next week new there should after before help plan list";
const SYLLABLES: [&str; 28] = [
    "ba", "con", "der", "el", "fi", "gar", "hol", "in", "jo", "ker", "lan", "ment", "nor", "o", "per", "qui", "ran",
    "sta", "tion", "un", "ver", "wes", "ex", "ly", "zen", "mi", "tra", "ous",
];
const COMMON_HAN: &str = "的我是了不在有你这一个会要能天时明说到请帮看下么什去上好和工作问题计划今周可以后前";

/// By Zipf's law, from 1.
fn rank(vocabulary: u32) -> usize {
    f64::from(vocabulary).powf(fastrand::f64()) as usize
}

pub fn word() -> String {
    let (rank, base) = (rank(20_000), SYLLABLES.len());
    let digits = std::iter::successors(Some(rank), |rest| (*rest >= base).then_some(rest / base));
    COMMON.split(' ').nth(rank - 1).map_or_else(|| digits.map(|digit| SYLLABLES[digit % base]).collect(), String::from)
}

fn han() -> char {
    let rank = rank(3000);
    COMMON_HAN.chars().nth(rank - 1).unwrap_or_else(|| char::from_u32(0x4e00 + rank as u32 * 6).unwrap())
}

fn words(count: usize) -> String {
    (0..count).map(|_| word()).collect::<Vec<_>>().join(" ")
}

/// About twelve words on one line, with nothing that JSON, XML or HTML would have to escape.
pub fn sentence() -> String {
    let [a, b] = [(); 2].map(|()| fastrand::usize(3..9));
    let clause = |length: usize| (0..length + 2).map(|_| han()).collect::<String>();
    match fastrand::u8(..10) {
        0 | 1 => format!("{}，{}。", clause(a), clause(b)),
        2 => format!("Why does `{}_{}({a})` {}?", word(), word(), words(b)),
        3 => format!("So {} **{}** {}.", words(a), word(), words(b)),
        4 => format!("Café at {a}:30, {} 🙂", words(a + b)),
        _ => format!("And {}, {}.", words(a), words(b)),
    }
}

pub fn paragraph(sentences: usize) -> String {
    (0..sentences).map(|_| sentence()).collect::<Vec<_>>().join(" ")
}

fn block() -> String {
    let lines = |line: fn(usize) -> String| (1..fastrand::usize(4..7)).map(line).collect::<String>();
    let block = match fastrand::u8(..12) {
        0 => format!("## On {}\n", words(3)),
        1 => lines(|_| format!("- *{}*: {}\n", word(), words(5))),
        2 => lines(|n| format!("{n}. {}\n", sentence())),
        3 => {
            let body = lines(|n| format!("    if {}[{n}] < 0 && !done {{ log(\"{}\"); }}\n", word(), words(2)));
            format!("```rust\nfn {}() {{\n{body}}}\n```\n", word())
        }
        4 => format!("| Name | Count |\n|---|--:|\n{}", lines(|_| format!("| {} | {} |\n", word(), fastrand::u16(..)))),
        5 => format!("> {} See [{}](https://example.org/{}).\n", sentence(), words(2), word()),
        _ => paragraph(fastrand::usize(2..6)) + "\n",
    };
    block + "\n"
}

/// Markdown as a model would stream it: a word, or up to six bytes of it, at a time.
pub fn tokens(count: usize) -> Vec<String> {
    let mut tokens: Vec<String> = Vec::new();
    while tokens.len() < count {
        // Only prose is cut short, so that no code block is left open.
        let text = if count - tokens.len() > 150 { block() } else { sentence() + " " };
        for c in text.chars() {
            match tokens.last_mut().filter(|token| token.len() + c.len_utf8() <= 6 && !token.ends_with(' ')) {
                Some(token) => token.push(c),
                None => tokens.push(c.into()),
            }
        }
    }
    tokens.truncate(count);
    tokens
}
