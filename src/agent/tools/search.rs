//! `web_search`, through Brave, Tavily or SearXNG.

use serde_json::{Value, json};

use super::{Outcome, Scope, web};
use crate::{agent::senses::UNTRUSTED, config::SearchProvider, message::text::one_line, net};

const MAX_RESULTS: usize = 8;

pub async fn run(scope: Scope<'_>, query: &str) -> Outcome {
    let settings = scope.runtime.config.tools.web_search.as_ref().ok_or("No search service is set up.")?;
    let key = settings.api_key.as_ref().map_or("", |key| key.expose());
    let usual = if settings.provider == SearchProvider::Brave {
        "https://api.search.brave.com"
    } else {
        "https://api.tavily.com"
    };
    let base = web::address(settings.base_url.as_ref(), usual)?;
    let (http, search) = (net::client(&base, None), net::join(&base, ["search"]));
    let (request, results, snippet) = match settings.provider {
        SearchProvider::Brave => {
            let request =
                http.get(net::join(&base, ["res", "v1", "web", "search"])).header("x-subscription-token", key);
            (
                request.query(&json!({"q": query, "count": MAX_RESULTS, "text_decorations": false})),
                "/web/results",
                "description",
            )
        }
        SearchProvider::Tavily => (
            http.post(search).bearer_auth(key).json(&json!({"query": query, "max_results": MAX_RESULTS})),
            "/results",
            "content",
        ),
        SearchProvider::Searxng => (http.get(search).query(&[("q", query), ("format", "json")]), "/results", "content"),
    };
    let answer = web::json(request).await?;
    let row = |result: &Value| {
        ["title", "url", snippet].map(|field| one_line(result[field].as_str().unwrap_or_default(), 500)).join("\n")
    };
    let rows: Vec<_> =
        answer.pointer(results).and_then(Value::as_array).into_iter().flatten().take(MAX_RESULTS).map(row).collect();
    // SearXNG answers 200 also when the engines that it asked have turned it away.
    let failures = &answer["unresponsive_engines"];
    if rows.is_empty() && failures.get(0).is_some() {
        return Err(format!("The search engines did not answer: {}", one_line(&failures.to_string(), 300)));
    }
    Ok(if rows.is_empty() { "Nothing was found.".into() } else { format!("{UNTRUSTED}\n{}", rows.join("\n\n")) })
}
