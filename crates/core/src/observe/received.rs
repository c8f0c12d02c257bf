//! A member's object as the text that arrived. The copies of one rendering mostly differ in nothing
//! but their UIDs, versions and times, so only the first of them has to be parsed and judged.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::parse_member_object;
use crate::ownership::Sharing;
use crate::{Digest, Name, ObjectKey, Observed, Rendering, Summariser, Version};

/// An object of which only the metadata has been read.
pub struct Received<'a> {
    json: &'a str,
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

/// Every field stays raw, so that none of a wrong type can hide the object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    namespace: Option<&'a RawValue>,
    uid: Option<&'a RawValue>,
    resource_version: Option<&'a RawValue>,
    creation_timestamp: Option<&'a RawValue>,
    annotations: Option<&'a RawValue>,
    managed_fields: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Marks<'a> {
    #[serde(borrow, rename = "fedhub.io/owner")]
    owner: Option<&'a RawValue>,
    #[serde(rename = "fedhub.io/hash")]
    hash: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct FieldsEntry<'a> {
    #[serde(borrow)]
    time: Option<&'a RawValue>,
}

/// The part of `raw` as `T`, or the default if it is absent or of another shape.
fn read<'a, T: Default + Deserialize<'a>>(raw: Option<&'a RawValue>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default()
}

fn text(raw: Option<&RawValue>) -> Cow<'_, str> {
    #[derive(Default, Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
    read::<Text<'_>>(raw).0
}

impl<'a> Received<'a> {
    /// `None` unless `json` is an object with metadata.
    pub fn new(json: &'a str) -> Option<Self> {
        let Object { metadata } = serde_json::from_str(json).ok()?;
        Some(Self { json, metadata })
    }

    /// Its key, as an object of `resource`.
    pub fn key(&self, resource: &Name) -> ObjectKey {
        let namespace = text(self.metadata.namespace);
        ObjectKey::new(resource, Some(&namespace), &text(self.metadata.name))
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> Cow<'a, str> {
        text(self.metadata.resource_version)
    }

    /// The UID of the hub object that it was written for, and the hash of what was written.
    pub fn marks(&self) -> (Option<Cow<'a, str>>, Option<Digest>) {
        let marks: Marks<'_> = read(self.metadata.annotations);
        let owner = marks.owner.map(|raw| text(Some(raw)));
        (owner, Digest::parse(&text(marks.hash)))
    }

    /// What [`Observed::of`] gives for it.
    pub fn summarise(
        &self,
        summariser: &Summariser,
        rendering: Option<&Rendering>,
    ) -> Option<Observed> {
        let summarise = || {
            let live = parse_member_object(self.json.as_bytes())?;
            Some(Observed::of(&live, summariser, rendering))
        };
        let Some(usual) = rendering.filter(|it| is_judged_by_content(summariser, it)) else {
            return summarise();
        };
        let content = self.content(summariser);
        if let Some(facts) = usual.usual_facts.of_content(content) {
            let version = Version::new(&text(self.metadata.uid), &self.resource_version());
            return Some(Observed { version, facts });
        }
        let observed = summarise()?;
        // An excuse counts from the copy's creation, and drift may quote any of its values.
        if observed.facts.health_status.excuse.is_none() && observed.differences().is_none() {
            usual.usual_facts.remember(content, &observed.facts);
        }
        Some(observed)
    }

    /// A hash of the text without the values that each server chooses for itself.
    fn content(&self, summariser: &Summariser) -> Digest {
        let (json, metadata) = (self.json, &self.metadata);
        let entries: Vec<FieldsEntry<'_>> = read(metadata.managed_fields);
        let own = [
            metadata.uid,
            metadata.resource_version,
            metadata.creation_timestamp,
        ];
        let own = own.into_iter().chain(entries.iter().map(|it| it.time));
        // A borrowed raw value is a slice of the text that it was read from.
        let start = |value: &str| value.as_ptr().addr() - json.as_ptr().addr();
        let mut own = Vec::from_iter(own.flatten().map(RawValue::get));
        own.sort_unstable_by_key(|value| start(value));
        let mut kept_from = 0;
        let kept = own.into_iter().chain([&json[json.len()..]]).map(|value| {
            let from = std::mem::replace(&mut kept_from, start(value) + value.len());
            &json.as_bytes()[from..start(value)]
        });
        let settings = [summariser.collects_status.into()];
        Digest::of_pieces(kept.chain([&settings[..]]))
    }
}

/// A rule of the user's may read any field, and a rendered time is compared with the creation's.
fn is_judged_by_content(summariser: &Summariser, rendering: &Rendering) -> bool {
    summariser.health_rule.is_none()
        && rendering.options.health_rule.is_none()
        && (rendering.conventions.iter()).all(|it| it.sharing != Sharing::Latest)
}
