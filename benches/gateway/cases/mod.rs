//! A file for each family of cases, which prints a table of its own.

pub mod api;
pub mod browser;
pub mod calls;
pub mod cli;
pub mod console;
pub mod growth;
pub mod hooks;
pub mod isolation;
pub mod media;
pub mod memory;
pub mod soak;
pub mod store;
pub mod ways;
