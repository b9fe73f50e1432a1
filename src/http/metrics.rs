//! `GET /metrics`, for Prometheus.

use actix_web::{HttpRequest, HttpResponse, web};
use prometheus_client::metrics::{family::Family, gauge::Gauge};

use super::{State, refusal};
use crate::store::Scope;

pub async fn show(request: HttpRequest, state: web::Data<State>) -> HttpResponse {
    if let Err(denial) = state.gate.authorize(&request, Scope::Read) {
        return refusal(denial.status(), denial);
    }
    let (services, load, mut registry) =
        (state.pipeline.services(), state.pipeline.load().await.unwrap_or_default(), crate::metrics::registry());
    for (name, help, value) in [
        ("active_sessions", "Sessions in memory", load.active_sessions),
        ("running_turns", "Runs under way", load.running_turns),
        ("waiting_turns", "Turns in all queues", load.waiting_turns),
        ("troubled_keys", "Keys that are resting or out of use", services.runtime.key_status().len()),
        ("store_up", "Whether the store can be written", services.store.fault().is_none().into()),
    ] {
        let gauge = <Gauge>::default();
        gauge.set(value as i64);
        registry.register(name, help, gauge);
    }
    let [up, undelivered] = [(); 2].map(|()| Family::<[(&str, String); 1], Gauge>::default());
    for (name, link) in &services.channels {
        let (labels, status) = ([("channel", name.clone())], link.status());
        up.get_or_create(&labels).set(status.is_connected().into());
        undelivered.get_or_create(&labels).set(status.undelivered as i64);
    }
    registry.register("channel_up", "Whether a channel is connected", up);
    registry.register("undelivered", "Outbox entries that a channel is still trying", undelivered);
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text)
}
