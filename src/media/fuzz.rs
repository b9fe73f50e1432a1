use super::{links, paging, readable};
use crate::fuzzing::{self, marked, markers};

#[rustfmt::skip]
const TAGS: &[&str] = &[
    "W", "W ", "<p>", "</p>", "<li>", "<tr>", "<td>", "</table>", "<pre>", "</pre>", "<a href=b>", "</a>", "<main>", "</main>",
    "<article>", "</article>", "<title>", "</title>", "<nav>", "</nav>", "<h1>", "<br>", "&amp;", "\u{a0}", "橙",
];

#[test]
fn html() {
    let seeds = [
        "<title>W</title><h2>W &amp; W</h2><p><a href=b>W</a><ul><li>W</ul><table><tr><th>W<td><p>W</table><pre> W\n</pre>",
        "<script>a<b</script><nav><nav>W</nav></nav><main><article>W</article><!-- W --></main><svg/>W",
    ];
    let base = "https://example.org/".parse().unwrap();
    fuzzing::run(seeds, move |input| {
        let page = marked(&fuzzing::text(input, TAGS));
        let Some(text) = readable(page.as_bytes(), Some("utf-8"), &base) else { return assert!(page.contains('\0')) };
        let shown = markers(&text);
        assert!(shown.chars().is_sorted_by(|a, b| a < b), "repeated or moved in {page:?}: {text:?}");
        let mut bare = page.clone();
        for tag in TAGS.iter().filter(|tag| tag.starts_with('<') && !["<nav>", "<main>", "<article>"].contains(tag)) {
            bare = bare.replace(tag, "");
        }
        assert!(bare.contains('<') || shown == markers(&page), "lost from {page:?}: {text:?}");
    });
}

#[test]
fn links_and_pages() {
    let seeds =
        ["# A\n看https://example.org/wiki/北京。(http://a.b/c_(d)), [x](http://e.f)\n```\n# b\n```\n[Page 1]\n## İ\n"];
    fuzzing::run(seeds, |input| {
        let text =
            fuzzing::text(input, &["https://a.b/", "http", "\n# ", "\n```", "\n[Page 1]", "(", ")", "橙", "İ", "\n"]);
        let found = links::find(&text);
        assert!(found.len() <= 3 && found.iter().all(|url| matches!(url.scheme(), "http" | "https")), "{text:?}");

        let bytes = 4 + fuzzing::lengths(input, 100)();
        let next = |(_, next): &(_, Option<_>)| Some(paging::page(&text, (*next)?, bytes));
        let pages: Vec<_> =
            std::iter::successors(Some(paging::page(&text, 0, bytes)), next).map(|(page, _)| page).collect();
        assert!(pages.concat() == text && pages.iter().all(|page| page.len() <= bytes), "{text:?} by {bytes}");
        assert!(paging::outline(&text, bytes).len() <= bytes, "{text:?} in {bytes}");
    });
}
