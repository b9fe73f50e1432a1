//! Skills: folders with a `SKILL.md`, listed in the prompt and read on demand.

use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use config::{Config, File, FileFormat};
use serde_json::Value;

use super::{Requester, Runtime, tools::files};
use crate::{
    config::Secret,
    message::text::{clip, one_line, unix_lines},
};

/// Within the workspace. Of two skills with one name, the earlier folder's counts.
const FOLDERS: [&str; 2] = ["skills", ".agents/skills"];
const MAX_DEPTH: usize = 6;
const MAX_FOLDERS: usize = 2000;
const MAX_SKILLS: usize = 150;
const MAX_BODY_BYTES: usize = 40_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// Within the workspace.
    pub folder: PathBuf,
    pub body: String,
    pub is_for_model: bool,
    pub is_for_people: bool,
}

pub fn find(workspace: &Dir) -> Vec<Skill> {
    let mut skills: Vec<Skill> = Vec::new();
    let mut folders: Vec<_> = FOLDERS.iter().rev().map(|folder| (PathBuf::from(folder), 0)).collect();
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = folders.pop().filter(|_| skills.len() < MAX_SKILLS) else { break };
        if let Ok(text) = files::read_text(workspace, &folder.join("SKILL.md")) {
            skills.extend(parse(&text, folder).filter(|skill| skills.iter().all(|earlier| earlier.name != skill.name)));
        } else if depth < MAX_DEPTH {
            let mut inside: Vec<_> = workspace
                .read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| folder.join(entry.file_name()))
                .collect();
            inside.sort_by(|a, b| b.cmp(a));
            folders.extend(inside.into_iter().filter(|path| workspace.is_dir(path)).map(|path| (path, depth + 1)));
        }
    }
    skills.sort_by(|a, b| a.name.cmp(&b.name));
    skills
}

/// `None` for a skill whose requirements this machine does not meet.
fn parse(text: &str, folder: PathBuf) -> Option<Skill> {
    let text = Secret::mask_all(&unix_lines(text));
    let parts = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let (front, body) = parts.map_or((Value::Null, text.as_str()), |(front, body)| (front_matter(front), body));
    let metadata = ["openclaw", "clawdbot"].iter().find_map(|key| front["metadata"].get(key)).unwrap_or(&Value::Null);
    let name = front["name"]
        .as_str()
        .map(Into::into)
        .unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy());
    let first_line = || body.lines().map(|line| line.trim_start_matches(['#', ' '])).find(|line| !line.is_empty());
    is_usable(metadata).then(|| Skill {
        name: one_line(&name, 64).to_lowercase().replace(' ', "-"),
        description: one_line(front["description"].as_str().or_else(first_line).unwrap_or_default(), 300),
        body: clip(&body.trim().replace("{baseDir}", &folder.to_string_lossy()), MAX_BODY_BYTES).into(),
        is_for_model: front["disable-model-invocation"] != true,
        is_for_people: front["user-invocable"] != false,
        folder: folder.clone(),
    })
}

/// Each key is read by itself, as text if it is not YAML: descriptions are often written with a bare colon in them.
fn front_matter(front: &str) -> Value {
    let mut entries: Vec<String> = Vec::new();
    for line in front.lines() {
        match entries.last_mut().filter(|_| !line.starts_with(char::is_alphabetic)) {
            Some(entry) => entry.extend(["\n", line]),
            None => entries.push(line.into()),
        }
    }
    let read = |entry: &String| {
        let (key, text) = entry.split_once(':')?;
        let yaml =
            || Config::builder().add_source(File::from_str(&format!("value: {text}"), FileFormat::Yaml)).build().ok();
        // Aliases are the one thing in YAML that can blow up, and it takes several anchors to do it.
        let value = (text.matches('&').count() < 4).then(|| yaml()?.get::<Value>("value").ok()).flatten();
        Some((key.trim().to_lowercase(), value.unwrap_or_else(|| text.trim().into())))
    };
    entries.iter().filter_map(read).collect()
}

fn is_usable(metadata: &Value) -> bool {
    let names = |list: &Value| {
        list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect::<Vec<_>>()
    };
    let is_installed = |program: &String| {
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .any(|folder| folder.join(program).is_file())
    };
    let this_os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let (systems, requires) = (names(&metadata["os"]), &metadata["requires"]);
    let any_of = names(&requires["anyBins"]);
    let has_all = names(&requires["bins"]).iter().all(is_installed)
        && (any_of.is_empty() || any_of.iter().any(is_installed))
        && names(&requires["env"]).iter().all(|name| std::env::var_os(name).is_some());
    (systems.is_empty() || systems.iter().any(|os| os == this_os)) && (has_all || metadata["always"] == true)
}

impl Skill {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.replace('_', "-").eq_ignore_ascii_case(&name.trim().replace('_', "-"))
    }

    /// One of the other files in the skill's folder.
    pub fn read(&self, workspace: &Path, file: &str) -> std::io::Result<String> {
        let file = Path::new(file);
        files::read_text(
            &files::open_existing(workspace)?.open_dir(&self.folder)?,
            file.strip_prefix(&self.folder).unwrap_or(file),
        )
    }
}

impl Runtime {
    /// The instructions of a skill that a person asked for by name.
    pub(super) async fn invoke_skill(&self, by: &Requester, name: &str) -> Option<String> {
        let briefing = self.briefing(&by.agent).await;
        let skill = briefing
            .skills
            .iter()
            .find(|skill| skill.is_for_people && skill.is_named(name) && by.may_use("read_skill"))?;
        Some(skill.body.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skill(text: &str) -> Option<Skill> {
        parse(text, "skills/tides".into())
    }

    #[test]
    fn front_matter_is_read_as_people_write_it() {
        for text in [
            "---\nname: tides\ndescription: \"Use when: tides & times\"\n---\nRun {baseDir}/t.sh",
            "\r\n---\r\nName: Tides\r\ndescription: Use when: tides & times\r\n---  \r\n\r\nRun {baseDir}/t.sh\r\n",
            "---\rdescription: Use when: tides\u{a0}& times\r---\rRun {baseDir}/t.sh",
            "---\ndescription: >\n  Use when:\n  tides & times\n---\nRun {baseDir}/t.sh",
        ] {
            let Skill { name, description, body, .. } = skill(text).unwrap();
            assert_eq!(
                [name, description, body],
                ["tides", "Use when: tides & times", "Run skills/tides/t.sh"],
                "{text}"
            );
        }
        assert_eq!(skill("# Tide tables\nText").unwrap().description, "Tide tables");
    }

    #[test]
    fn unmet_requirements_hide_a_skill() {
        let with = |metadata: &str| {
            skill(&format!("---\nname: a\nmetadata:\n  {{ \"openclaw\": {{ {metadata}, }}, }}\n---\nx")).is_some()
        };
        assert!(with(r#""requires": {"bins": ["sh"], "anyBins": ["no-such-program", "sh"]}"#));
        assert!(!with(r#""requires": {"anyBins": ["no-such-program"]}"#));
        assert!(with(r#""requires": {"env": ["NO_SUCH_VARIABLE"]}, "always": true"#));
        assert!(!with(r#""os": ["win32"], "always": true"#));
    }
}
