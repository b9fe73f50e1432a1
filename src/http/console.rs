//! The console's files, from inside the binary. They are the same for everyone; the page signs in over `/ws`.

use actix_web::{HttpRequest, HttpResponse, http::header, web};

/// Each one's name, entity tag and content.
const FILES: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/console.rs"));
/// Nothing from elsewhere, no inline code, no being framed, and no way to turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src data:; \
                      connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes(app: &mut web::ServiceConfig) {
    app.service(web::resource(["/", "/console/{file:.+}"]).get(show).head(show));
}

async fn show(request: HttpRequest) -> HttpResponse {
    let wanted = request.match_info().get("file").unwrap_or("index.html");
    let Some(&(name, tag, bytes)) = FILES.iter().find(|(name, ..)| *name == wanted) else {
        return super::no_route().await;
    };
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    // A proxy that compresses a file marks its tag as weak.
    let known = request.headers().get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    let is_known = known.is_some_and(|tags| tags.contains(tag));
    let mut response = if is_known { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response
        .content_type(content_type)
        .insert_header((header::ETAG, tag))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "no-referrer"))
        .body(if is_known { &[] } else { bytes })
}
