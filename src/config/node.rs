//! Reads typed settings out of the merged tree, expanding `${NAME}` and knowing which key it is at.

use std::{fmt, str::FromStr, sync::Arc};

use config::{Map, Value, ValueKind};
use serde::de::{
    DeserializeOwned, Deserializer, IntoDeserializer, Visitor,
    value::{MapDeserializer, SeqDeserializer},
};

use super::{ConfigError, Env};

/// A value in the tree. References are expanded only when it is read, so an unused section needs no variables.
#[derive(Clone)]
pub struct Node {
    value: Value,
    key: String,
    file: Arc<str>,
    env: Arc<Env>,
    /// Keys of this section that were read elsewhere, kept to be suggested for a misspelt one.
    taken: Vec<&'static str>,
}

impl Node {
    pub fn root(value: Value, file: &str, env: Env) -> Self {
        Self { value, key: String::new(), file: file.into(), env: Arc::new(env), taken: Vec::new() }
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        self.clone().located(T::deserialize)
    }

    /// Removes a key from this section. One that is absent reads as one with no value.
    pub fn take(&mut self, key: &'static str) -> Self {
        self.taken.push(key);
        let value = match &mut self.value.kind {
            ValueKind::Table(table) => table.remove(key),
            _ => None,
        };
        self.child(key, value.unwrap_or_default())
    }

    /// This section, with what it leaves out filled in from `base`.
    pub fn over(mut self, base: &Self) -> Self {
        fill(&mut self.value, &base.value);
        self
    }

    /// This section's keys and values, in the order of their names.
    pub fn entries(&self) -> Result<Vec<(String, Self)>, ConfigError> {
        let table = match &self.value.kind {
            ValueKind::Table(table) => table.clone(),
            ValueKind::Nil => Map::new(),
            _ => {
                return Err(
                    self.mistake("expected `key: value` lines indented below it, with a space after each colon")
                );
            }
        };
        let mut entries: Vec<_> =
            table.into_iter().map(|(key, value)| (key.clone(), self.child(&key, value))).collect();
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(entries)
    }

    /// Fails if this section has a key that is not in `known`.
    pub fn refuse_others(&self, known: &[&'static str]) -> Result<(), ConfigError> {
        match self.entries()?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, stray)) => Err(stray.locate(ConfigError::unknown("key", key, &[known, &self.taken].concat()))),
            None => Ok(()),
        }
    }

    pub fn mistake(&self, problem: impl fmt::Display) -> ConfigError {
        self.locate(ConfigError::new(problem))
    }

    pub fn locate(&self, error: ConfigError) -> ConfigError {
        // Only values from `CLAWPOST__` variables carry an origin of their own.
        error.at(&self.key).in_file(self.value.origin().unwrap_or(&self.file))
    }

    fn located<T>(self, read: impl FnOnce(Self) -> Result<T, ConfigError>) -> Result<T, ConfigError> {
        let (key, file) = (self.key.clone(), self.value.origin().map_or(self.file.clone(), Arc::from));
        read(self).map_err(|error| error.at(&key).in_file(file))
    }

    fn child(&self, name: &str, value: Value) -> Self {
        let dot = if self.key.is_empty() || name.starts_with('[') { "" } else { "." };
        let key = format!("{}{dot}{name}", self.key);
        Self { value, key, file: self.file.clone(), env: self.env.clone(), taken: Vec::new() }
    }

    /// A scalar as text, whatever type YAML gave it.
    fn text(&self) -> Result<Option<String>, ConfigError> {
        Ok(match &self.value.kind {
            ValueKind::String(text) => Some(self.env.expand(text)?),
            ValueKind::I64(number) => Some(number.to_string()),
            ValueKind::Boolean(truth) => Some(truth.to_string()),
            _ => None,
        })
    }

    fn number<T: FromStr>(&self, kind: &str) -> Result<T, ConfigError> {
        let text = if let ValueKind::Float(number) = self.value.kind { Some(number.to_string()) } else { self.text()? };
        text.and_then(|text| text.trim().parse().ok()).ok_or_else(|| ConfigError::new(format!("expected {kind}")))
    }
}

fn fill(value: &mut Value, base: &Value) {
    match (&mut value.kind, &base.kind) {
        (ValueKind::Table(table), ValueKind::Table(base)) => {
            for (key, inherited) in base {
                table.entry(key.clone()).and_modify(|own| fill(own, inherited)).or_insert_with(|| inherited.clone());
            }
        }
        (ValueKind::Nil, ValueKind::Table(_)) => *value = base.clone(),
        _ => {}
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $kind:literal,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
            self.located(|node| visitor.$visit(node.number($kind)?))
        }
    )*};
}

impl<'de> Deserializer<'de> for Node {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(|node| match &node.value.kind {
            ValueKind::String(text) => visitor.visit_string(node.env.expand(text)?),
            ValueKind::Boolean(truth) => visitor.visit_bool(*truth),
            ValueKind::I64(number) => visitor.visit_i64(*number),
            ValueKind::Float(number) => visitor.visit_f64(*number),
            ValueKind::Table(_) => node.deserialize_map(visitor),
            ValueKind::Array(_) => node.deserialize_seq(visitor),
            _ => visitor.visit_unit(),
        })
    }

    numbers! {
        deserialize_u16 visit_u16 "a whole number from 0 to 65535",
        deserialize_u32 visit_u32 "a whole number in digits alone, such as 4000",
        deserialize_u64 visit_u64 "a whole number in digits alone, such as 4000",
        deserialize_f64 visit_f64 "a number such as 2.5",
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(|node| match node.text()?.unwrap_or_default().trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            _ => Err(ConfigError::new("expected true or false")),
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(|node| match node.text()? {
            Some(text) => visitor.visit_string(text),
            None => node.deserialize_any(visitor),
        })
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(
            |node| if node.value.kind == ValueKind::Nil { visitor.visit_none() } else { visitor.visit_some(node) },
        )
    }

    /// A lone value reads as a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(|node| {
            let item = |(index, value): (usize, &Value)| node.child(&format!("[{index}]"), value.clone());
            let items = match &node.value.kind {
                ValueKind::Array(values) => values.iter().enumerate().map(item).collect(),
                ValueKind::Nil => Vec::new(),
                _ => vec![node],
            };
            visitor.visit_seq(SeqDeserializer::new(items.into_iter()))
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(|node| visitor.visit_map(MapDeserializer::new(node.entries()?.into_iter())))
    }

    /// Every struct refuses keys that it does not have.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        self.refuse_others(fields)?;
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        self.located(|node| match node.text()? {
            Some(name) => visitor.visit_enum(name.trim().to_lowercase().into_deserializer()),
            None => Err(ConfigError::new(format!("expected one of: {}", variants.join(", ")))),
        })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, ConfigError> {
        self.located(|node| visitor.visit_newtype_struct(node))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl IntoDeserializer<'_, ConfigError> for Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Values may be secrets, so only the key is shown.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.key).finish()
    }
}
