//! Tool policies. A tool stays only if every policy that could apply allowed what corresponds to it.

use serde_json::{Value, json};

use super::{agents::Agent, document::Key, draft::Draft, installation::Installation, platform::PLATFORMS};
use crate::{config::AgentSettings, message::Role};

/// Clawpost's tools; the names and groups that cover them in OpenClaw; the limited profiles that have them.
const TOOLS: [(&str, &str, &str); 14] = [
    ("read_file list_files search_files read_skill", "read group:fs", "coding"),
    ("write_file", "write group:fs", "coding"),
    ("edit_file", "edit group:fs", "coding"),
    ("exec", "exec bash group:runtime", "coding"),
    ("web_fetch weather", "web_fetch group:web group:openclaw", "coding"),
    ("web_search", "web_search group:web group:openclaw", "coding"),
    ("memory_*", "memory_search group:memory group:openclaw", "coding"),
    ("send_* chat_*", "message group:messaging group:openclaw", "messaging"),
    ("browser*", "browser group:ui group:openclaw", ""),
    ("canvas", "canvas group:ui group:openclaw", ""),
    ("delegate", "sessions_spawn group:sessions group:openclaw", "coding messaging"),
    ("schedule_*", "cron automations group:automation group:openclaw", "coding"),
    ("mcp_*", "bundle-mcp group:plugins", "coding messaging"),
    // It reads only what was sent to the chat, which OpenClaw does without a tool.
    ("read_document", "", ""),
];

/// Clawpost's own lists, spelled as `lists` spells them.
pub fn usual() -> Value {
    by_role(|_, _, _| true)
}

pub fn lists(source: &Installation, agent: &Agent<'_>, draft: &mut Draft) -> Value {
    let (global, own) = (source.config.at("tools"), agent.entry.get("tools"));
    let mut policies = vec![
        Policy {
            profile: own.get("profile").or(global.get("profile")).text(),
            also: patterns(&own.get("alsoAllow").or(global.get("alsoAllow"))),
            ..Policy::default()
        },
        Policy::filter(&global),
        Policy::filter(&own),
    ];
    let general = policies.len();
    for scope in [&global, &own] {
        let special = ["byProvider", "toolsBySender"].into_iter().flat_map(|name| scope.get(name).entries());
        policies.extend(special.map(|(_, policy)| Policy::read(&policy, false)));
    }
    for platform in &PLATFORMS {
        in_channels(&source.config.at("channels").get(platform.kind), true, &mut policies);
    }
    if policies.len() > general {
        draft
            .differences
            .push("Tools are set by role, so limits on one provider, sender or chat now apply to all.".into());
    }
    let exec = |name| own.get("exec").get(name).or(global.get("exec").get(name));
    let off = [
        ("exec", exec("mode").is("deny") || exec("security").is("deny")),
        ("browser", source.config.at("browser.enabled").is_off()),
        ("web_fetch", global.at("web.fetch.enabled").is_off()),
    ];
    by_role(|role, names, profiles| {
        let mut applying = policies.iter().filter(|policy| !(policy.is_for_groups && role == Role::Owner));
        let is_off = off.iter().any(|(name, is_off)| *is_off && names.starts_with(name));
        names.is_empty() || !is_off && applying.all(|policy| policy.allows(names, profiles))
    })
}

fn by_role(allows: impl Fn(Role, &str, &str) -> bool) -> Value {
    let defaults = AgentSettings::default().tools;
    let list = |role| {
        let kept: Vec<_> = TOOLS.iter().filter(|(_, names, profiles)| allows(role, names, profiles)).collect();
        if role == Role::Owner && kept.len() == TOOLS.len() {
            return vec!["*"];
        }
        kept.iter().flat_map(|(ours, ..)| ours.split(' ')).filter(|tool| defaults.allows(role, tool)).collect()
    };
    json!({"owner": list(Role::Owner), "member": list(Role::Member), "guest": list(Role::Guest)})
}

/// Finds the policies of single chats and senders, at any depth.
fn in_channels(key: &Key<'_>, is_for_groups: bool, policies: &mut Vec<Policy>) {
    for name in key.value.as_object().into_iter().flat_map(|section| section.keys()) {
        let inner = key.get(name);
        match name.as_str() {
            "tools" if ["allow", "deny"].iter().any(|list| inner.value.get(list).is_some()) => {
                policies.push(Policy::read(&inner, is_for_groups));
            }
            "toolsBySender" => policies.extend(inner.entries().iter().map(|(_, key)| Policy::read(key, is_for_groups))),
            name => in_channels(&inner, is_for_groups && !["direct", "dms"].contains(&name), policies),
        }
    }
}

#[derive(Default)]
struct Policy {
    profile: Option<String>,
    also: Vec<String>,
    allow: Option<Vec<String>>,
    deny: Vec<String>,
    /// In a group, nobody has more than a member's tools.
    is_for_groups: bool,
}

impl Policy {
    fn filter(key: &Key<'_>) -> Self {
        let allow = key.get("allow");
        Self {
            allow: (!allow.items().is_empty()).then(|| patterns(&allow)),
            deny: patterns(&key.get("deny")),
            ..Self::default()
        }
    }

    fn read(key: &Key<'_>, is_for_groups: bool) -> Self {
        Self {
            profile: key.get("profile").text(),
            also: patterns(&key.get("alsoAllow")),
            is_for_groups,
            ..Self::filter(key)
        }
    }

    fn allows(&self, names: &str, profiles: &str) -> bool {
        let has = |list: &[String]| list.iter().any(|pattern| covers(pattern, names));
        let in_profile =
            self.profile.as_deref().is_none_or(|own| own == "full" || profiles.split(' ').any(|name| name == own));
        // One MCP server's tools are `server__tool`, and cannot be taken out of the rest.
        let is_part_denied = names.starts_with("bundle-mcp") && self.deny.iter().any(|pattern| pattern.contains("__"));
        (in_profile || has(&self.also)) && self.allow.as_deref().is_none_or(has) && !has(&self.deny) && !is_part_denied
    }
}

fn covers(pattern: &str, names: &str) -> bool {
    globset::Glob::new(pattern).is_ok_and(|glob| names.split(' ').any(|name| glob.compile_matcher().is_match(name)))
}

fn patterns(list: &Key<'_>) -> Vec<String> {
    let read = |key: &Key<'_>| {
        let pattern = key.text()?.trim().to_lowercase();
        if !TOOLS.iter().any(|(_, names, _)| covers(&pattern, names)) {
            key.leave(format!("Clawpost has no tool `{pattern}`"));
        }
        Some(pattern)
    };
    list.items().iter().filter_map(read).collect()
}

/// A tool that had no row would stay allowed whatever the policies denied.
#[test]
fn every_built_in_tool_has_a_row() {
    for tool in crate::config::TOOL_NAMES {
        assert!(TOOLS.iter().flat_map(|(ours, ..)| ours.split(' ')).any(|ours| covers(ours, tool)), "{tool}");
    }
}
