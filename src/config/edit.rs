//! The configuration file as it is written: shown without its secrets, and changed without losing its comments.

use std::str::FromStr;

use config::{File, FileFormat};
use serde_json::{Value, json};
use yaml_edit::{Document, YamlFile};

use super::{ConfigError, Secret};

const MASK: &str = "[secret]";
/// How the names of the keys that hold secrets end.
const SECRET_KEYS: [&str; 11] =
    ["args", "token", "password", "passwords", "secret", "secrets", "_key", "_keys", "headers", "env", "proxy"];

pub struct Written(Value);

/// Sets a dotted key, or removes it.
pub struct Edit {
    pub key: String,
    pub value: Option<Value>,
}

impl Written {
    pub fn parse(yaml: &str) -> Result<Self, ConfigError> {
        let tree = config::Config::builder().add_source(File::from_str(yaml, FileFormat::Yaml)).build();
        tree.and_then(config::Config::try_deserialize)
            .map(Self)
            .map_err(|error| ConfigError::new(format!("not valid YAML: {error}")))
    }

    /// What a dotted key is set to, with its references as they are.
    pub fn get(&self, key: &str) -> Option<&Value> {
        key.split('.').try_fold(&self.0, |value, name| value.get(name))
    }

    pub fn masked(mut self) -> Value {
        visit(&mut self.0, "", false, &mut |_, value, is_secret| {
            if let Some(masked) = mask(value.as_str().unwrap_or_default(), is_secret) {
                *value = masked.into();
            }
        });
        self.0
    }

    /// Whether `masked` would hide a value for which `is_harmless` does not vouch.
    pub(super) fn exposes(mut self, is_harmless: impl Fn(&str) -> bool) -> bool {
        let mut exposes = false;
        visit(&mut self.0, "", false, &mut |_, value, is_secret| {
            let text = value.as_str().unwrap_or_default();
            exposes |= !is_harmless(text) && mask(text, is_secret).is_some();
        });
        exposes
    }

    pub fn secrets(mut self) -> Vec<Value> {
        let mut found = Vec::new();
        visit(&mut self.0, "", false, &mut |key, value, is_secret| {
            let source = reference(value.as_str().unwrap_or_default())
                .map(|inside| inside.split_once(':').map_or("environment", |(kind, _)| kind));
            found.extend(source.or(is_secret.then_some("config")).map(|source| json!({"key": key, "source": source})));
        });
        found
    }
}

/// What to show in the place of a value, if it may hold a secret.
pub(super) fn mask(text: &str, is_secret: bool) -> Option<String> {
    // A URL may hold one anywhere but in its origin and in a path such as `/api/v1`.
    let is_plain = |part: &str| {
        let is_version =
            part.strip_prefix('v').is_some_and(|number| number.trim_end_matches("beta").parse::<u8>().is_ok());
        is_version || ["", "api", "openai"].contains(&part)
    };
    let origin = url::Url::parse(text).ok().filter(url::Url::has_host).map(|url| url.origin().ascii_serialization());
    match origin.filter(|origin| !text.strip_prefix(origin).is_some_and(|path| path.split('/').all(is_plain))) {
        _ if reference(text).is_some() => None,
        Some(origin) if !is_secret => Some(Secret::mask_all(&format!("{origin}/{MASK}"))),
        _ => (is_secret || Secret::is_any_in(text.as_bytes())).then(|| MASK.into()),
    }
}

pub(super) fn holds_secrets(key: &str) -> bool {
    SECRET_KEYS.iter().any(|ending| key.ends_with(ending))
}

/// What is inside a value that is a reference and nothing else.
pub fn reference(text: &str) -> Option<&str> {
    text.strip_prefix("${")?.strip_suffix('}').filter(|inside| !inside.contains('}'))
}

/// Calls `leaf` with each value's key, and whether a key above it marks it as a secret.
fn visit(value: &mut Value, key: &str, is_secret: bool, leaf: &mut impl FnMut(&str, &mut Value, bool)) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| {
            visit(value, format!("{key}.{name}").trim_start_matches('.'), is_secret || holds_secrets(name), leaf);
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, key, is_secret, leaf)),
        Value::Null => {}
        _ => leaf(key, value, is_secret),
    }
}

impl Edit {
    pub fn apply(&self, yaml: &str) -> Result<String, ConfigError> {
        let refuse = |why: &str| ConfigError::new(why).at(&self.key);
        if self.value.as_ref().is_some_and(|value| value.to_string().contains(MASK)) {
            return Err(refuse("a masked value cannot be saved; set the keys beside it one by one"));
        }
        let (path, Written(mut expected)) = (self.key.split('.').collect::<Vec<_>>(), Written::parse(yaml)?);
        // The deepest section that is there takes the rest of the path as one new value.
        let depth = (1..path.len())
            .take_while(|&depth| at(&mut expected, &path[..depth]).is_some_and(|value| value.is_object()))
            .count();
        let (sections, name) = (&path[..depth], path[depth]);
        let value =
            self.value.clone().map(|value| path[depth + 1..].iter().rfold(value, |inner, name| json!({*name: inner})));
        let Some(Value::Object(section)) = at(&mut expected, sections) else {
            return Err(refuse("it is not in a section"));
        };
        let is_new_section = depth == 0 && !section.contains_key(name);
        match &value {
            Some(value) => _ = section.insert(name.into(), value.clone()),
            None => {
                _ = section.remove(name).filter(|_| depth + 1 == path.len()).ok_or_else(|| refuse("it is not set"))?
            }
        }
        let appended = value
            .as_ref()
            .filter(|_| is_new_section)
            .map(|value| format!("{}\n\n{}", yaml.trim_end(), block(name, value, "")));
        // Whatever the editing library made of it, the file must say exactly what was meant.
        let is_right =
            |text: &String| Written::parse(text).is_ok_and(|Written(read)| settled(read) == settled(expected.clone()));
        appended
            .filter(is_right)
            .or_else(|| splice(yaml, sections, name, value.as_ref()).filter(is_right))
            .ok_or_else(|| refuse("it cannot be changed without disturbing the file; edit it by hand"))
    }
}

fn at<'a>(tree: &'a mut Value, path: &[&str]) -> Option<&'a mut Value> {
    path.iter().try_fold(tree, |value, name| value.get_mut(name))
}

/// An empty section and one with no value mean the same.
fn settled(value: Value) -> Value {
    match value {
        Value::Object(fields) if fields.is_empty() => Value::Null,
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, settled(value))).collect(),
        other => other,
    }
}

/// A key as people write it, with a line for each key inside it.
fn block(name: &str, value: &Value, indent: &str) -> String {
    let is_word =
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let name = if is_word { name.into() } else { json!(name).to_string() };
    match value.as_object().filter(|fields| !fields.is_empty()) {
        Some(fields) => fields.iter().fold(format!("{indent}{name}:\n"), |text, (name, value)| {
            text + &block(name, value, &format!("{indent}  "))
        }),
        None => format!("{indent}{name}: {value}\n"),
    }
}

fn splice(yaml: &str, sections: &[&str], name: &str, value: Option<&Value>) -> Option<String> {
    let file = YamlFile::from_str(yaml).ok()?;
    let section =
        sections.iter().try_fold(file.document()?.as_mapping()?, |section, name| section.get_mapping(*name))?;
    match value {
        // JSON is YAML on one line, which fits at any indentation.
        Some(value) => section.set(name, Document::from_str(&format!("value: {value}\n")).ok()?.get("value")?),
        None => drop(section.remove(name)?),
    }
    Some(file.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "# Mine.\nagent:\n  model: a/b # the cheap one\nchannels:\n  bot:\n    # From BotFather.\n    token: ${BOT_TOKEN}\n    allow_from: [1]\n";

    fn edit(yaml: &str, key: &str, value: Option<Value>) -> Result<String, String> {
        Edit { key: key.into(), value }.apply(yaml).map_err(|error| error.to_string())
    }

    #[test]
    fn an_edit_changes_its_own_key_and_nothing_else() {
        assert_eq!(edit(FILE, "agent.model", Some(json!("c/d: #"))).unwrap(), FILE.replace("a/b", "\"c/d: #\""));
        assert_eq!(
            edit(FILE, "channels.bot.allow_from", Some(json!([1, "*"]))).unwrap(),
            FILE.replace("[1]", "[1,\"*\"]")
        );
        assert_eq!(
            edit(FILE, "channels.bot.allow_from", None).unwrap().trim_end(),
            FILE.replace("    allow_from: [1]\n", "").trim_end()
        );
        assert_eq!(
            edit(FILE, "tools.exec.sandbox", Some(json!(false))).unwrap(),
            format!("{FILE}\ntools:\n  exec:\n    sandbox: false\n")
        );
        let twice =
            edit(&edit("# Only words.\n", "queue.cap", Some(json!(3))).unwrap(), "queue.mode", Some(json!("steer")))
                .unwrap();
        assert!(twice.starts_with("# Only words.\n"));
        assert_eq!(Written::parse(&twice).unwrap().0, json!({"queue": {"cap": 3, "mode": "steer"}}));
        assert_eq!(edit(FILE, "agent.nothing", None).unwrap_err(), "agent.nothing: it is not set");
    }

    #[test]
    fn a_secret_is_shown_only_as_its_reference_and_a_mask_is_never_saved() {
        let written = || {
            Written::parse(&format!("{FILE}    secret: abc\n    callback_url: http://me:pw@localhost/k3y\n    api_root: http://localhost:81/\n")).unwrap()
        };
        let bot = written().masked()["channels"]["bot"].take();
        assert_eq!(
            bot,
            json!({"token": "${BOT_TOKEN}", "secret": MASK, "callback_url": "http://localhost/[secret]", "api_root": "http://localhost:81/", "allow_from": [1]})
        );
        assert!(edit(FILE, "channels.bot", Some(bot)).unwrap_err().contains("a masked value cannot be saved"));
        assert_eq!(written().secrets()[1], json!({"key": "channels.bot.token", "source": "environment"}));
    }
}
