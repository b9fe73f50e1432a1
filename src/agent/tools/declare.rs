//! From one declaration of a tool to its schema, its name in Chinese and the call of its body.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    agent::{browser::Action, wire::ToolSpec},
    config::Span,
};

pub trait Argument {
    const TYPE: &str;
    const IS_REQUIRED: bool = true;
}

impl Argument for String {
    const TYPE: &str = "string";
}

impl Argument for Action {
    const TYPE: &str = "string";
}

impl Argument for Span {
    const TYPE: &str = "string";
}

impl Argument for usize {
    const TYPE: &str = "integer";
}

impl Argument for f64 {
    const TYPE: &str = "number";
}

impl Argument for Vec<String> {
    const TYPE: &str = "array";
}

impl Argument for bool {
    const TYPE: &str = "boolean";
}

impl<T: Argument> Argument for Option<T> {
    const TYPE: &str = T::TYPE;
    const IS_REQUIRED: bool = false;
}

pub fn spec(name: &str, description: &str, arguments: &[(&str, &str, bool, &str)]) -> Arc<ToolSpec> {
    let property = |&(name, kind, _, about): &(&str, &str, bool, &str)| {
        let items = (kind == "array").then(|| ("items", json!({"type": "string"})));
        let about = (!about.is_empty()).then(|| ("description", json!(about)));
        (
            name.trim_start_matches("r#").to_owned(),
            [("type", json!(kind))].into_iter().chain(items).chain(about).collect::<Value>(),
        )
    };
    let required: Vec<_> = arguments.iter().filter(|argument| argument.2).map(|argument| argument.0).collect();
    let schema = json!({"type": "object", "properties": arguments.iter().map(property).collect::<Value>(), "required": required});
    Arc::new(ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: serde_json::value::to_raw_value(&schema).unwrap_or_default(),
    })
}

pub fn parse<'a, T: Deserialize<'a>>(arguments: &'a str) -> Result<T, String> {
    serde_json::from_str(arguments).map_err(|error| format!("The arguments are not valid: {error}"))
}

macro_rules! tools {
    ($scope:ident; $($name:literal $description:literal $in_chinese:literal ($($argument:ident: $type:ty = $about:literal),*) $body:block)*) => {
        pub fn specs() -> &'static [Arc<ToolSpec>] {
            static SPECS: LazyLock<Vec<Arc<ToolSpec>>> = LazyLock::new(|| vec![$(
                spec($name, $description, &[$((stringify!($argument), <$type>::TYPE, <$type>::IS_REQUIRED, $about)),*])
            ),*]);
            &SPECS
        }

        fn in_chinese(name: &str) -> Option<&'static str> {
            match name {
                $($name => Some($in_chinese),)*
                _ => None,
            }
        }

        async fn dispatch($scope: Scope<'_>, call: &ToolCall) -> Outcome {
            match call.name.as_str() {
                $($name => {
                    #[derive(Deserialize)]
                    struct Arguments { $($argument: $type),* }
                    let Arguments { $($argument),* } = parse(&call.arguments)?;
                    $body
                })*
                name => match native_tools($scope.by).iter().find(|tool| tool.name == name) {
                    Some(tool) => send::to($scope, None).await?.native(*tool, parse(&call.arguments)?).await,
                    None => $scope.runtime.mcp.call(name, &call.arguments, $scope.time).await,
                },
            }
        }
    };
}

pub(super) use tools;
