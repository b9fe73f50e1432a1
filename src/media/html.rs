//! A web page's readable text. It builds no tree, so no page can make it slow or overflow the stack.

use encoding_rs::Encoding;
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

const UNREAD: &[&str] =
    &["script", "style", "noscript", "template", "svg", "nav", "footer", "aside", "select", "iframe", "button"];
#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "p", "div", "section", "article", "main", "ul", "ol", "dl", "table", "blockquote", "title", "figure", "figcaption",
    "header", "hr", "details", "summary", "address", "form", "legend",
];
/// A `<main>` with less text than this is not what the page is about.
const MIN_MAIN_BYTES: usize = 200;
/// Comments and teasers are articles too, so articles stand for a page only if they are most of it.
const MIN_ARTICLE_SHARE: f64 = 0.6;
const MAX_CELL_BYTES: usize = 500;
const MAX_LINK_BYTES: usize = 300;

/// `charset` is the one that the server declared, which counts before the page's own.
pub fn readable(page: &[u8], charset: Option<&str>, base: &Url) -> Option<String> {
    let html = super::decode(page, charset.or_else(|| declared_charset(page)))?;
    let mut reader = Reader::default();
    for token in tokens(html.as_bytes()) {
        match token {
            Token::StartTag(tag) => reader.open(&tag, base),
            Token::EndTag(tag) => reader.close(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) if reader.unread.is_none() => reader.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    let part = |span: Span| span.and_then(|(start, end)| reader.text.get(start..end));
    let is_most = |part: &&str| part.len() as f64 >= reader.text.len() as f64 * MIN_ARTICLE_SHARE;
    let main = part(reader.main).filter(|main| main.len() >= MIN_MAIN_BYTES).or(part(reader.articles).filter(is_most));
    let title = reader.text.get(..reader.title_end).unwrap_or_default();
    Some(main.map_or(reader.text.trim().into(), |main| format!("{title}\n\n{}", main.trim()).trim().into()))
}

fn tokens(html: &[u8]) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into())
}

fn declared_charset(page: &[u8]) -> Option<&'static str> {
    tokens(page.split_at(page.len().min(4096)).0).find_map(|token| match token {
        Token::StartTag(tag) if *tag.name == b"meta" => {
            let content = || Some(attribute(&tag, "content")?.to_ascii_lowercase().split_once("charset=")?.1.into());
            let label = attribute(&tag, "charset").or_else(content)?;
            // A page whose tags could be read this far is not in UTF-16, whatever it says.
            Some(Encoding::for_label(label.trim_matches(['"', '\'', ';', ' ']).as_bytes())?.output_encoding().name())
        }
        _ => None,
    })
}

/// From the first element of a kind to the end of the last.
type Span = Option<(usize, usize)>;

#[derive(Default)]
struct Reader {
    text: String,
    title_end: usize,
    main: Span,
    articles: Span,
    /// Where the open row's latest cell begins.
    cell: Option<usize>,
    /// The element that is being passed over, and how many of its kind are open.
    unread: Option<(String, usize)>,
    /// The open link's target, and where its text begins.
    link: Option<(Url, usize)>,
    is_preformatted: bool,
}

impl Reader {
    fn open(&mut self, tag: &StartTag<()>, base: &Url) {
        let name = &*String::from_utf8_lossy(&tag.name);
        match (name, &mut self.unread) {
            (_, Some((unread, depth))) => *depth += usize::from(unread == name && !tag.self_closing),
            _ if UNREAD.contains(&name) => self.unread = (!tag.self_closing).then(|| (name.into(), 1)),
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", _) => self.begin("\n\n", "# "),
            ("li", _) => self.begin("\n", "- "),
            ("br" | "dt" | "dd", _) => self.begin("\n", ""),
            ("tr", _) => {
                self.cell = None;
                self.begin("\n", "");
            }
            ("td" | "th", _) => {
                self.text += if self.cell.is_none() || self.text.ends_with(' ') { "| " } else { " | " };
                self.cell = Some(self.text.len());
            }
            ("pre", _) => {
                self.begin("\n\n", "");
                self.is_preformatted = true;
            }
            ("a", _) => {
                let target =
                    attribute(tag, "href").filter(|href| !href.starts_with('#')).and_then(|href| base.join(&href).ok());
                let is_useful = |url: &Url| url.scheme().starts_with("http") && url.as_str().len() <= MAX_LINK_BYTES;
                self.link = target.filter(is_useful).map(|url| (url, self.text.len()));
            }
            _ if BLOCKS.contains(&name) => {
                self.begin("\n\n", "");
                let here = (self.text.len(), self.text.len());
                match name {
                    "main" => self.main = self.main.or(Some(here)),
                    "article" => self.articles = self.articles.or(Some(here)),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        if let Some((unread, depth)) = &mut self.unread {
            *depth -= usize::from(unread == name);
            self.unread.take_if(|(_, depth)| *depth == 0);
            return;
        }
        match name {
            "a" => self.text.extend(
                self.link.take().filter(|(_, start)| *start < self.text.len()).map(|(url, _)| format!(" ({url})")),
            ),
            "title" if self.title_end == 0 && self.main.or(self.articles).is_none() => self.title_end = self.text.len(),
            "main" => self.main = self.main.map(|(start, _)| (start, self.text.len())),
            "article" => self.articles = self.articles.map(|(start, _)| (start, self.text.len())),
            "table" => self.cell = None,
            "pre" => self.is_preformatted = false,
            _ => {}
        }
        if BLOCKS.contains(&name) || matches!(name, "pre" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6") {
            self.begin("\n\n", "");
        }
    }

    fn begin(&mut self, gap: &str, mark: &str) {
        // A long cell is more likely a page's layout than a table's value.
        if self.cell.is_some_and(|start| self.text.len() - start <= MAX_CELL_BYTES) {
            return self.write(" ");
        }
        while !self.text.is_empty() && !self.text.ends_with(gap) && !self.text.ends_with("\n- ") {
            self.text.push('\n');
        }
        self.text += mark;
    }

    fn write(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                _ if self.is_preformatted || !c.is_whitespace() => self.text.push(c),
                _ if self.text.is_empty() || self.text.ends_with(char::is_whitespace) => {}
                _ => self.text.push(' '),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(page: impl AsRef<[u8]>) -> String {
        readable(page.as_ref(), None, &"https://example.org/a/".parse().unwrap()).unwrap()
    }

    #[test]
    fn a_page_becomes_its_text_links_and_rows() {
        let page = "<title>T</title><script>if (a<b) x('</p>')</script><nav><nav>menu</nav>more</nav><h2>Tides &amp; times</h2>\
                    <p>See\n  <a href=b>the table</a>.<ul><li>one<li><p>two</ul><table><tr><th>a<th>b<tr><td>1<td>2</table><pre> x\n  y</pre>";
        assert_eq!(
            read(page),
            "T\n\n# Tides & times\n\nSee the table (https://example.org/a/b).\n\n- one\n- two\n\n| a | b\n| 1 | 2\n\n x\n  y"
        );
    }

    #[test]
    fn the_main_part_is_kept_alone_and_deep_nesting_is_harmless() {
        let story = "word ".repeat(50);
        assert_eq!(
            read(format!("<title>T</title><div>banner</div><main>{story}</main>cookies")),
            format!("T\n\n{}", story.trim())
        );
        assert_eq!(read(format!("<main>{story}<title>T</title></main>")), format!("{story}\n\nT"));
        assert_eq!(read("<div><b>".repeat(30_000) + "deep"), "deep");
    }

    #[test]
    fn every_cell_keeps_its_row_and_column() {
        let table = "<table><tr> <th></th> <th>2026</th><tr><td><p>Net<br>sales</p></td><td><div>7</div></table>after";
        assert_eq!(read(table), "| | 2026\n| Net sales | 7 \n\nafter");
    }

    #[test]
    fn the_words_of_neighbouring_blocks_stay_apart() {
        assert_eq!(read("<header>a</header>b<hr>c<details><summary>d</summary>e"), "a\n\nb\n\nc\n\nd\n\ne");
    }

    #[test]
    fn comments_do_not_stand_for_the_post_above_them() {
        let (post, comment) = ("post ".repeat(100), "comment ".repeat(40));
        assert!(read(format!("<div>{post}</div><article>{comment}</article>")).starts_with("post"));
        assert_eq!(read(format!("banner<article>{post}</article>")), post.trim());
    }

    #[test]
    fn a_charset_in_a_meta_tag_counts() {
        assert_eq!(read(encoding_rs::SHIFT_JIS.encode("<meta charset=Shift_JIS><p>天気").0), "天気");
        assert_eq!(read(encoding_rs::KOI8_R.encode("<meta content=\"text/html; CHARSET='koi8-r';\">я").0), "я");
        assert_eq!(read("<meta charset=utf-16><p>天気"), "天気");
    }
}
