//! `weather`: an hourly forecast from Open-Meteo, which needs no key.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Outcome, Scope, web};
use crate::net;

const HOURLY: [&str; 5] =
    ["temperature_2m", "precipitation_probability", "precipitation", "wind_speed_10m", "weather_code"];

pub async fn forecast(scope: Scope<'_>, place: &str, days: usize) -> Outcome {
    let (name, latitude, longitude) = locate(scope, place).await?;
    let url = web::address(
        scope.runtime.config.tools.weather.forecast_url.as_ref(),
        "https://api.open-meteo.com/v1/forecast",
    )?;
    let query = json!({"latitude": latitude, "longitude": longitude, "hourly": HOURLY.join(","), "timezone": "auto", "forecast_days": days.clamp(1, 7)});
    let answer = web::json(net::client(&url, None).get(url).query(&query)).await?;

    let (hourly, zone) = (&answer["hourly"], answer["timezone"].as_str().unwrap_or("local"));
    let mut text =
        format!("{name}, in {zone} time, from Open-Meteo.com\ntime, °C, chance of rain %, rain mm, wind km/h, sky");
    for (hour, time) in hourly["time"].as_array().ok_or("The service sent no forecast.")?.iter().enumerate() {
        let [numbers @ .., code] = HOURLY.map(|field| &hourly[field][hour]);
        let numbers = numbers.map(|number| number.as_f64().map_or("?".into(), |number| number.to_string())).join(", ");
        let _ = write!(text, "\n{}, {numbers}, {}", time.as_str().unwrap_or_default(), sky(code));
    }
    Ok(text)
}

async fn locate(scope: Scope<'_>, place: &str) -> Result<(String, f64, f64), String> {
    let (town, region) =
        place.split_once([',', '，']).map_or((place.trim(), ""), |(town, region)| (town.trim(), region.trim()));
    if let (Ok(latitude), Ok(longitude)) = (town.parse(), region.parse()) {
        return Ok((place.into(), latitude, longitude));
    }
    // The service finds a name only in the language that it is asked in.
    let script = |range: std::ops::RangeInclusive<char>| town.contains(|c| range.contains(&c));
    let languages = [
        ("ja", '\u{3040}'..='\u{30ff}'),
        ("zh", '\u{3400}'..='\u{9fff}'),
        ("ko", '\u{ac00}'..='\u{d7a3}'),
        ("ru", '\u{400}'..='\u{4ff}'),
    ];
    let language =
        languages.into_iter().find_map(|(language, range)| script(range).then_some(language)).unwrap_or("en");
    let url = web::address(
        scope.runtime.config.tools.weather.geocoding_url.as_ref(),
        "https://geocoding-api.open-meteo.com/v1/search",
    )?;
    let answer =
        web::json(net::client(&url, None).get(url).query(&json!({"name": town, "count": 20, "language": language})))
            .await?;

    let found = answer["results"].as_array().map_or(&[][..], Vec::as_slice);
    let is_in = |town: &Value, region: &str| {
        ["country", "country_code", "admin1"]
            .iter()
            .any(|field| town[field].as_str().is_some_and(|name| name.eq_ignore_ascii_case(region.trim())))
    };
    let best = found.iter().find(|town| region.split(',').any(|region| is_in(town, region))).or(found.first());
    let best = best.ok_or("No such place was found. Try its English name, or latitude,longitude.")?;
    let name: Vec<_> = ["name", "admin1", "country"].iter().filter_map(|field| best[field].as_str()).collect();
    let (latitude, longitude) =
        best["latitude"].as_f64().zip(best["longitude"].as_f64()).ok_or("The place has no coordinates.")?;
    Ok((name.join(", "), latitude, longitude))
}

/// The WMO's code for the weather, in words.
fn sky(code: &Value) -> &'static str {
    match code.as_u64() {
        Some(0) => "clear",
        Some(1) => "mainly clear",
        Some(2) => "partly cloudy",
        Some(3) => "overcast",
        Some(45 | 48) => "fog",
        Some(51 | 53 | 55) => "drizzle",
        Some(56 | 57 | 66 | 67) => "freezing rain",
        Some(61 | 63) => "rain",
        Some(65 | 82) => "heavy rain",
        Some(71 | 73 | 77 | 85) => "snow",
        Some(75 | 86) => "heavy snow",
        Some(80 | 81) => "showers",
        Some(95) => "thunderstorm",
        Some(96 | 99) => "thunderstorm with hail",
        _ => "?",
    }
}
