//! A request's query, and paging.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::access::TOKEN_PARAMETER;
use crate::failure::Failure;
use crate::model::Page;

pub(crate) const DEFAULT_LIMIT: usize = 50;
pub(crate) const HIGHEST_LIMIT: usize = 200;
const LONGEST_QUERY: usize = 2048;

/// The parameters that have a value.
pub(crate) struct Params(BTreeMap<String, String>);

impl Params {
    pub fn parse(query: &str) -> Result<Self, Failure> {
        if query.len() > LONGEST_QUERY {
            let message = format!("the query is longer than {LONGEST_QUERY} bytes; shorten it");
            return Err(Failure::invalid(message));
        }
        let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned();
        let given = pairs.filter(|(name, value)| name != TOKEN_PARAMETER && !value.is_empty());
        Ok(Self(given.collect()))
    }

    /// A misspelt filter must not pass for one that everything matches.
    pub fn only(&self, known: &[&str]) -> Result<(), Failure> {
        match self.0.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Failure::invalid(format!(
                "there is no parameter {name:?}; use {}",
                known.join(", ")
            ))),
            None => Ok(()),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A parameter that names a variant of `T`.
    pub fn word<T: DeserializeOwned>(&self, name: &str, like: &str) -> Result<Option<T>, Failure> {
        let parse = |text: &str| {
            serde_json::from_value(text.into()).map_err(|_| {
                Failure::invalid(format!("{text:?} is not a {name}; use one such as {like}"))
            })
        };
        self.get(name).map(parse).transpose()
    }

    pub fn limit(&self) -> Result<usize, Failure> {
        let limit = self.get("limit").map_or(Ok(DEFAULT_LIMIT), str::parse);
        (limit.ok().filter(|it| (1..=HIGHEST_LIMIT).contains(it))).ok_or_else(|| {
            Failure::invalid(format!("limit must be a number from 1 to {HIGHEST_LIMIT}"))
        })
    }

    /// The position of the last item of the page before.
    pub fn after<P: DeserializeOwned>(&self) -> Result<Option<P>, Failure> {
        let decode = |token: &str| {
            let json = BASE64_URL_SAFE_NO_PAD.decode(token).ok();
            (json.and_then(|json| serde_json::from_slice(&json).ok())).ok_or_else(|| {
                Failure::invalid("continue is not from this list; start again without it")
            })
        };
        self.get("continue").map(decode).transpose()
    }

    /// The page that is asked for, out of all the items by their position.
    pub fn page<P: Ord + Serialize + DeserializeOwned, V, T>(
        &self,
        all: BTreeMap<P, V>,
        stale: bool,
        show: impl Fn(&P, V) -> T,
    ) -> Result<Page<T>, Failure> {
        let (total, after, limit) = (all.len(), self.after::<P>()?, self.limit()?);
        let rest = all.into_iter().filter(|(at, _)| Some(at) > after.as_ref());
        let found = rest.take(limit + 1).collect();
        Ok(cut(found, limit, total, stale, show))
    }
}

/// `found` has one item more than `limit` if there is a further page.
pub(super) fn cut<P: Serialize, V, T>(
    mut found: Vec<(P, V)>,
    limit: usize,
    total: usize,
    stale: bool,
    show: impl Fn(&P, V) -> T,
) -> Page<T> {
    let has_more = found.len() > limit;
    found.truncate(limit);
    let last = found.last().filter(|_| has_more);
    let next = last.and_then(|(at, _)| serde_json::to_vec(at).ok());
    Page {
        items: (found.into_iter().map(|(at, item)| show(&at, item))).collect(),
        total,
        next: next.map(|json| BASE64_URL_SAFE_NO_PAD.encode(json)),
        stale,
    }
}
