//! The real binary, against stand-ins that refuse what the platforms refuse.
#![allow(clippy::unwrap_used)]

mod access;
mod chat;
mod commands;
mod control;
mod delivery;
mod durability;
mod interop;
mod model;
mod panics;
mod queue;
mod support;
mod telegram;
mod webhook;
