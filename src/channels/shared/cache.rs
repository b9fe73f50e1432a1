//! A map of bounded size, for what an adapter can afford to forget.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const GENERATION: usize = 8192;

type Generation<V> = HashMap<String, (V, Option<Instant>)>;

/// When the young generation is full, it takes the old one's place.
pub struct Cache<V>(Mutex<[Generation<V>; 2]>);

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> Cache<V> {
    pub fn get(&self, key: &str) -> Option<V> {
        let generations = self.0.lock();
        let (value, until) = generations.iter().find_map(|generation| generation.get(key))?;
        until.is_none_or(|until| Instant::now() < until).then(|| value.clone())
    }

    pub fn put(&self, key: &str, value: V) {
        self.insert(key, value, None);
    }

    pub fn put_for(&self, key: &str, value: V, lifetime: Duration) {
        self.insert(key, value, Some(Instant::now() + lifetime));
    }

    pub fn forget(&self, key: &str) {
        self.0.lock().iter_mut().for_each(|generation| drop(generation.remove(key)));
    }

    fn insert(&self, key: &str, value: V, until: Option<Instant>) {
        let [young, old] = &mut *self.0.lock();
        if young.len() >= GENERATION {
            *old = std::mem::take(young);
        }
        young.insert(key.into(), (value, until));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_and_the_expired_are_forgotten() {
        let cache = Cache::default();
        (0..=2 * GENERATION).for_each(|n| cache.put(&n.to_string(), n));
        assert_eq!([0, GENERATION].map(|n| cache.get(&n.to_string())), [None, Some(GENERATION)]);
        cache.put_for(&GENERATION.to_string(), 1, Duration::ZERO);
        assert_eq!(cache.get(&GENERATION.to_string()), None);
        cache.forget(&GENERATION.to_string());
        assert_eq!(cache.get(&GENERATION.to_string()), None, "the old generation still has it");
    }
}
