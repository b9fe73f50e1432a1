//! The real binary, against stand-ins that refuse what the platforms refuse.
#![allow(clippy::unwrap_used)]

mod access;
mod agents;
mod api;
mod browser;
mod browsing;
mod budgets;
mod canvas;
mod chat;
mod commands;
mod compaction;
mod console;
mod control;
mod delivery;
mod durability;
mod exec;
mod extensions;
mod failover;
mod files;
mod formats;
mod groups;
#[cfg(target_os = "linux")]
mod hardship;
mod import;
mod interop;
mod language;
mod mcp;
mod media;
mod memory;
mod methods;
mod model;
mod operation;
mod panics;
mod platforms;
mod protocols;
mod queue;
mod reload;
mod schedule;
mod setup;
mod support;
mod tailscale;
mod tools;
mod torture;
mod web;
mod webhook;
