//! Typed settings: where they live, how they are read, and what a mistake in them is told.

mod env;
mod error;
mod home;
mod node;
mod providers;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod values;

pub use env::Env;
pub use error::ConfigError;
pub use home::Home;
pub use providers::{Api, ECHO, Provider};
pub use settings::*;
pub use source::Source;
pub use values::{HttpUrl, Id, Identity, Pattern, Secret, Span};
