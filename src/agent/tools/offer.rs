//! Which tools a turn has: the built-in ones, its channel's and the MCP servers'.

use std::sync::Arc;

use super::{in_chinese, specs};
use crate::{
    agent::{Requester, Runtime, wire::ToolSpec},
    message::NativeTool,
    words::Phrase,
};

/// Providers refuse a request with more.
pub const MAX_TOOLS: usize = 128;

pub fn native_tools(by: &Requester) -> &[NativeTool] {
    by.venue.as_ref().map_or(&[], |venue| venue.tools())
}

fn native_spec(&NativeTool { name, description, parameters, .. }: &NativeTool) -> Option<Arc<ToolSpec>> {
    let parameters = serde_json::from_str(parameters).ok()?;
    Some(Arc::new(ToolSpec { name: name.into(), description: description.into(), parameters }))
}

impl ToolSpec {
    /// For a person. An MCP server's tool has only the words that its server gave it.
    pub fn summary(&self, by: &Requester) -> Phrase {
        let native = || native_tools(by).iter().find(|tool| tool.name == self.name).map(|tool| tool.in_chinese);
        Phrase::new(&self.description, in_chinese(&self.name).or_else(native).unwrap_or(&self.description))
    }
}

impl Runtime {
    /// The tools that a turn is offered, always in the same order. `may_start` lets it wait for MCP servers.
    pub async fn tools(&self, by: &Requester, may_start: bool) -> Vec<Arc<ToolSpec>> {
        let has_skills = !self.briefing(&by.agent).await.skills.is_empty();
        let has_browser = by.agent.tools.allows_some(by.role, "browser") && self.browser.program().await.is_some();
        let is_set_up = |name: &str| match name {
            "web_search" => self.config.tools.web_search.is_some(),
            "browser" | "browser_screenshot" => has_browser,
            "read_skill" => has_skills,
            "send_voice" => self.config.media.speech.is_some(),
            "send_reaction" => {
                by.message.task.is_none() && by.venue.as_ref().is_some_and(|venue| venue.has_reactions())
            }
            _ => true,
        };
        let built_in = specs().iter().filter(|tool| by.may_use(&tool.name) && is_set_up(&tool.name)).cloned();
        let native = native_tools(by).iter().filter(|tool| by.may_use(tool.name)).filter_map(native_spec);
        built_in.chain(native).chain(self.mcp.tools(by, may_start).await).take(MAX_TOOLS).collect()
    }
}
