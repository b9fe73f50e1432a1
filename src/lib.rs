//! Clawpost: a message broker between chat platforms and an LLM agent.
//!
//! The modules are listed from the top down; imports only ever point down the list.

pub mod cli;

pub mod gateway;

mod http;

mod actors;

mod agent;

mod channels;

mod extensions;
mod markdown;
mod media;
mod store;

pub mod config;
mod message;
mod metrics;
mod net;
mod process;
mod words;

#[cfg(test)]
mod fuzzing;
