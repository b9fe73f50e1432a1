//! A file from the media cache, for a link that a channel has vouched for.

use actix_web::{
    HttpResponse,
    body::SizedStream,
    http::{
        StatusCode,
        header::{self, Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue},
    },
};
use tokio_util::io::ReaderStream;

use super::refusal;
use crate::{
    media::{FileLimits, Library, Unreadable},
    message::File,
};

const PIECE_BYTES: usize = 64 << 10;

/// `shown` is the type under which it is shown, and the limits that it is fitted to.
pub async fn serve(library: &Library, file: &File, shown: Option<(&'static str, FileLimits)>) -> HttpResponse {
    let mut response = HttpResponse::Ok();
    response.insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"));
    let served = async {
        if let Some((mime_type, limits)) = shown {
            return Ok(response.content_type(mime_type).body(library.outbound(file, &limits).await?.bytes));
        }
        let kept = library.cache.find(&file.url).await?;
        let pieces = ReaderStream::with_capacity(tokio::fs::File::open(&kept.path).await?, PIECE_BYTES);
        response.content_type("application/octet-stream").insert_header(saving_as(&file.name));
        Ok::<_, Unreadable>(response.body(SizedStream::new(kept.size, pieces)))
    };
    served.await.unwrap_or_else(|_| refusal(StatusCode::NOT_FOUND, "this file is no longer kept"))
}

fn saving_as(name: &str) -> ContentDisposition {
    let name = ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: name.into() };
    ContentDisposition {
        disposition: DispositionType::Attachment,
        parameters: vec![DispositionParam::FilenameExt(name)],
    }
}
