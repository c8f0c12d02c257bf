//! API paths.

use fedhub_api::ApiResource;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// With a query, so that making one takes a single allocation.
const USUAL_PATH_BYTES: usize = 160;

/// A type of object, as an API server's paths name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    /// The API group; empty for the core group.
    pub group: String,
    /// The API version.
    pub version: String,
    /// The lower-case plural name.
    pub plural: String,
}

impl Resource {
    /// Names a type.
    pub fn new(group: &str, version: &str, plural: &str) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            plural: plural.into(),
        }
    }

    /// The path of the objects in one namespace, or in the whole cluster.
    pub fn collection(&self, namespace: Option<&str>) -> String {
        let mut path = String::with_capacity(USUAL_PATH_BYTES);
        match self.group.as_str() {
            "" => path.push_str("/api"),
            group => push_segments(&mut path, ["apis", group]),
        }
        push_segments(&mut path, [&self.version]);
        if let Some(name) = namespace {
            push_segments(&mut path, ["namespaces", name]);
        }
        push_segments(&mut path, [&self.plural]);
        path
    }

    /// The path of one object.
    pub fn object(&self, namespace: Option<&str>, name: &str) -> String {
        let mut path = self.collection(namespace);
        push_segments(&mut path, [name]);
        path
    }
}

impl From<&ApiResource> for Resource {
    fn from(type_: &ApiResource) -> Self {
        Self::new(&type_.group, &type_.version, &type_.plural_name)
    }
}

fn push_segments<const N: usize>(path: &mut String, segments: [&str; N]) {
    for segment in segments {
        path.push('/');
        path.extend(utf8_percent_encode(segment, RESERVED));
    }
}

pub(crate) fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// Adds query parameters to a path that may have some already.
pub(crate) fn with_query<'a>(
    path: &str,
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let mut whole = String::with_capacity(USUAL_PATH_BYTES);
    whole.push_str(path);
    for (key, value) in parameters {
        let separator = if whole.contains('?') { "&" } else { "?" };
        whole.extend([separator, key, "="]);
        whole.extend(utf8_percent_encode(value, RESERVED));
    }
    whole
}

/// Whether a server will read each segment as exactly one name. An empty name would turn the
/// deletion of an object into that of its collection, and servers decode `%2F` before routing.
pub(crate) fn is_unambiguous(path: &str) -> bool {
    path.strip_prefix('/').is_some_and(|segments| {
        segments
            .split('/')
            .all(|segment| !matches!(segment, "" | "." | "..") && !segment.contains("%2F"))
    })
}
