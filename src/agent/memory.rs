//! Searching a person's memory, and keeping its embeddings up to date.

use std::{sync::Arc, time::Duration};

use super::{
    ModelError, Requester, Runtime, TurnError,
    wire::{self, Endpoint},
};
use crate::store::{Memory, StoreError};

const MAX_RESULTS: usize = 8;
/// The most that Qwen's service takes.
const BATCH: u32 = 10;
/// After a change of model the backlog is worked off run by run, rather than in one large bill.
const MAX_BATCHES: usize = 50;
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
const BATCH_TIMEOUT: Duration = Duration::from_secs(60);

impl Runtime {
    /// By words alone if there is no embedding model, or it fails.
    pub(super) async fn search_memory(&self, by: &Requester, query: &str) -> Result<Vec<Memory>, StoreError> {
        let mut meaning = None;
        if let Some(model) = &self.config.models.embedding {
            meaning = self
                .embed(Some(by), model, &[query], QUERY_TIMEOUT)
                .await
                .ok()
                .and_then(|mut one| Some((model.clone(), one.pop()?)));
        }
        self.store.search_memory(by.person(), query.into(), meaning, MAX_RESULTS).await
    }

    /// Embeds what is new, in the background. The store keeps the index of words up to date by itself.
    pub fn refresh_memory(self: &Arc<Self>) {
        let Some(model) = self.config.models.embedding.clone() else { return };
        // A round that is under way may have looked already, so one more may wait behind it.
        let Ok(next_in_line) = self.next_embedding.clone().try_lock_owned() else { return };
        let this = self.clone();
        actix::spawn(async move {
            let _only_one = this.embedding.lock().await;
            drop(next_in_line);
            for _ in 0..MAX_BATCHES {
                if this.embed_batch(&model).await.is_none() {
                    break;
                }
            }
        });
    }

    /// `None` when there is no more to be done for now.
    async fn embed_batch(&self, model: &str) -> Option<()> {
        let (ids, texts): (Vec<_>, Vec<_>) = self.store.unembedded(model.into(), BATCH).await.ok()?.into_iter().unzip();
        let (last, texts) = (*ids.last()?, texts.iter().map(String::as_str).collect::<Vec<_>>());
        // The inner `None` is a failure that may be the texts' fault.
        let embed = async |texts: &[&str]| match self.embed(None, model, texts, BATCH_TIMEOUT).await {
            Err(TurnError::Model(ModelError::RateLimited { .. } | ModelError::KeyRefused(_))) => None,
            result => Some(result.ok()),
        };
        let mut vectors = Vec::new();
        if let Some(all) = embed(&texts).await? {
            vectors.extend(ids.into_iter().zip(all));
        } else {
            // If the model takes a plain word, then a text is at fault, and it must not hold up those after it.
            for (id, text) in ids.into_iter().zip(texts) {
                match embed(&[text]).await?.and_then(|mut one| one.pop()) {
                    Some(vector) => vectors.push((id, vector)),
                    None => drop(embed(&["word"]).await??),
                }
            }
        }
        self.store.store_vectors(model.into(), vectors, last).await.ok()
    }

    async fn embed(
        &self,
        by: Option<&Requester>,
        model: &str,
        texts: &[&str],
        idle: Duration,
    ) -> Result<Vec<Vec<f32>>, TurnError> {
        self.use_service(by, model, idle, async |endpoint: &Endpoint<'_>| wire::embed(endpoint, texts).await).await
    }
}
