//! What calls cost, and whether today's budgets allow another.

use jiff::Timestamp;

use super::{Requester, Runtime, TurnError};
use crate::{
    config::Budget,
    message::{self, Millis},
    metrics::METRICS,
    store::{Spend, Spent, Usage},
};

impl Runtime {
    /// The date in the configured time zone.
    pub fn date(&self, at: Millis) -> String {
        self.config.timezone().to_datetime(Timestamp::from_millisecond(at).unwrap_or_default()).date().to_string()
    }

    pub fn today(&self) -> String {
        self.date(message::now())
    }

    /// `by` is `None` for the gateway's own chores.
    pub(super) async fn check_budget(&self, by: Option<&Requester>) -> Result<(), TurnError> {
        let budgets = &self.config.models.budgets;
        if [budgets.gateway, budgets.person] == [Budget::default(); 2] {
            return Ok(());
        }
        let [all, theirs] = self.store.spent(self.today(), by.map(Requester::person).unwrap_or_default()).await?;
        if is_used_up(budgets.gateway, all) {
            Err(TurnError::GatewayBudget)
        } else if by.is_some() && is_used_up(budgets.person, theirs) {
            Err(TurnError::PersonBudget)
        } else {
            Ok(())
        }
    }

    pub(super) fn spend(&self, by: Option<&Requester>, model: &str, usage: Usage) {
        let dollars = self.config.models.settings(model).price.map_or(0.0, |price| {
            let uncached = (usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens).max(0);
            let rates = [
                (uncached, price.input),
                (usage.cached_tokens, price.cache_read.unwrap_or(price.input)),
                (usage.cache_write_tokens, price.cache_write.unwrap_or(price.input)),
                (usage.output_tokens, price.output),
            ];
            rates.iter().map(|(tokens, rate)| *tokens as f64 * rate / 1e6).sum()
        });
        let provider = model.split('/').next().unwrap_or_default();
        for (direction, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
            METRICS
                .tokens
                .get_or_create(&[("provider", provider.into()), ("direction", direction.into())])
                .inc_by(tokens.unsigned_abs());
        }
        let by = by.map(|by| (by.person(), by.session.clone()));
        self.store.record_spend(Spend { day: self.today(), by, model: model.into(), usage, dollars });
    }
}

fn is_used_up(budget: Budget, spent: Spent) -> bool {
    budget.tokens.is_some_and(|most| spent.tokens.unsigned_abs() >= most)
        || budget.dollars.is_some_and(|most| spent.dollars >= most)
}
