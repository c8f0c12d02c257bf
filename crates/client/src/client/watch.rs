//! Lists a collection and then follows it, for ever.

use crate::backoff::{Backoff, jittered};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tower::ServiceExt;

use super::layers::within;
use super::lines::Lines;
use super::paging::PageSize;
use super::place::Place;
use super::seats::WatchChannels;
use super::{Client, JSON, METADATA, METADATA_LIST, Request, stack, success};
use crate::error::{ApiError, Refusal, decode};
use crate::resource::with_query;

/// How many objects a list asks for at a time, unless it is told otherwise.
pub const PAGE_SIZE: usize = 250;
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
/// A watch that lasts this long was working, whatever ends it.
const STEADY: Duration = Duration::from_secs(1);
/// A watch that ends this close to its timeout was ended by the server that it began with.
const PUNCTUAL: Duration = Duration::from_secs(2);
/// How long a watch that was cut has to resume, before it counts as failed.
const RESUME: Duration = Duration::from_secs(10);
/// How often in a row a watch that does not hold steady is resumed, before it counts as failed.
const RESUMES: u32 = 3;

/// What to watch.
#[derive(Clone, Debug, Default)]
pub struct WatchRequest {
    /// The collection's path.
    pub path: String,
    /// Only objects with these labels.
    pub label_selector: Option<String>,
    /// Only objects with these fields.
    pub field_selector: Option<String>,
    /// Whether to ask for `PartialObjectMetadata` instead of whole objects.
    pub metadata_only: bool,
}

/// What a watch saw. Objects stay raw, so that one that cannot be decoded fails alone.
pub enum WatchEvent {
    /// A new list begins, and supersedes any that did not reach `Synced`.
    Listing,
    /// Part of the list. Items of built-in types have no `apiVersion` or `kind`.
    Page(Vec<Box<RawValue>>),
    /// The list is complete: what it did not hold is absent.
    Synced,
    /// An object was added or modified.
    Changed(Box<RawValue>),
    /// An object was deleted, or no longer matches the selectors.
    Removed(Box<RawValue>),
    /// Changes are being missed from now until the next `Synced`.
    Failed(ApiError),
}

impl std::fmt::Debug for WatchEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The objects may be Secrets.
        match self {
            Self::Listing => f.write_str("Listing"),
            Self::Page(items) => write!(f, "Page({})", items.len()),
            Self::Synced => f.write_str("Synced"),
            Self::Changed(_) => f.write_str("Changed"),
            Self::Removed(_) => f.write_str("Removed"),
            Self::Failed(error) => write!(f, "Failed({error})"),
        }
    }
}

impl Client {
    /// Lists, then watches. The stream never ends. A watch that is cut resumes with no event. After
    /// `Failed`, or when the server does not know our place, it backs off and lists again.
    pub fn watch(&self, request: WatchRequest) -> BoxStream<'static, WatchEvent> {
        self.watch_in_pages(request, PAGE_SIZE)
    }

    /// A watch that lists `page_size` objects at a time, or fewer if they are large.
    pub fn watch_in_pages(
        &self,
        request: WatchRequest,
        page_size: usize,
    ) -> BoxStream<'static, WatchEvent> {
        let watcher = Watcher {
            client: self.clone(),
            seat: self.stack.seats.take(),
            request,
            page_size: PageSize::new(page_size),
            failures: 0,
            place: Place::default(),
            rewound: self.rewound.subscribe(),
        };
        let states = stream::unfold((watcher, State::Start), |(mut watcher, state)| async move {
            let (event, next) = watcher.step(state).await.unwrap_or_else(recover);
            Some((stream::iter(event), (watcher, next)))
        });
        states.flatten().boxed()
    }
}

enum State {
    Start,
    Fetched(List),
    Paging {
        next_page: String,
    },
    Opening,
    Watching(OpenWatch),
    /// It ended before its time.
    Cut,
    BackingOff,
    Down,
}

struct OpenWatch {
    lines: Lines,
    opened: Instant,
    timeout: Duration,
}

type Step = (Option<WatchEvent>, State);

#[derive(Deserialize)]
struct List {
    metadata: Position,
    items: Option<Vec<Box<RawValue>>>,
}

/// The version is required, so that no other JSON can pass for an empty list.
#[derive(Deserialize)]
struct Position {
    #[serde(rename = "resourceVersion")]
    version: String,
    #[serde(rename = "continue", default)]
    next_page: String,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    object: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventKind {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

struct Watcher {
    client: Client,
    seat: Arc<WatchChannels>,
    request: WatchRequest,
    page_size: PageSize,
    failures: u32,
    place: Place,
    rewound: tokio::sync::watch::Receiver<()>,
}

impl Watcher {
    async fn step(&mut self, state: State) -> Result<Step, ApiError> {
        Ok(match state {
            State::Start => {
                self.place = Place::default();
                self.rewound.mark_unchanged();
                let first_page = self.list(None).await?;
                (Some(WatchEvent::Listing), State::Fetched(first_page))
            }
            State::Fetched(List { metadata, items }) => {
                let (items, next_page) = (items.unwrap_or_default(), metadata.next_page);
                self.place.listed(&metadata.version, &items);
                (Some(WatchEvent::Page(items)), State::Paging { next_page })
            }
            State::Paging { next_page } if next_page.is_empty() => {
                (Some(WatchEvent::Synced), State::Opening)
            }
            State::Paging { next_page } => {
                (None, State::Fetched(self.list(Some(&next_page)).await?))
            }
            // Boxed, as in `list`.
            State::Opening => (None, State::Watching(Box::pin(self.open()).await?)),
            State::Watching(watch) => self.follow(watch).await?,
            State::Cut => {
                self.back_off().await;
                self.client.sign_in().await?;
                (None, within(RESUME, Box::pin(self.resume())).await?)
            }
            State::BackingOff => {
                self.back_off().await;
                (None, State::Start)
            }
            State::Down => {
                self.client.stack.breaker.until_down_is(false).await;
                (None, State::Start)
            }
        })
    }

    /// Asks for no version, so the list is as recent as the request.
    async fn list(&mut self, page: Option<&str>) -> Result<List, ApiError> {
        loop {
            self.client.sign_in().await?;
            let request = self.page_request(page)?;
            let (stack, page_size) = (&self.client.stack, &mut self.page_size);
            let channel = self.seat.watches.clone();
            // Boxed, since every watch's state would otherwise keep room for it.
            let read = Box::pin(async move {
                let response = channel.oneshot(request).await?;
                let frames = stack.list_frames.clone();
                let count = move |frame| {
                    frames.fetch_add(1, Ordering::Relaxed);
                    frame
                };
                let response = response.map(|body| body.map_frame(count).boxed_unsync());
                page_size.read(response).await
            });
            // The channel's own guards end with the headers.
            let read = stack
                .breaker
                .unless_down(within(stack.limits.list_page, read));
            let Some(body) = read.await? else {
                continue;
            };
            let list: List = decode(&body, "a list of objects")?;
            let objects = list.items.as_ref().map_or(0, Vec::len);
            self.page_size.adapt(objects, body.len());
            return Ok(list);
        }
    }

    fn page_request(&self, page: Option<&str>) -> Result<Request, ApiError> {
        let limit = self.page_size.limit().to_string();
        let parameters = [("limit", limit.as_str())]
            .into_iter()
            .chain(page.map(|token| ("continue", token)));
        let accept = if self.request.metadata_only {
            METADATA_LIST
        } else {
            JSON
        };
        let path = with_query(&self.selection(), parameters);
        self.client.read_request(&path, accept)
    }

    /// Carries on from our place if the server knows it, and otherwise lists again.
    async fn resume(&self) -> Result<State, ApiError> {
        let question = self.place.question(&self.request.path, &self.selection());
        let request = self.client.read_request(&question, METADATA_LIST)?;
        let answer = match success(self.seat.lists.clone().oneshot(request).await?) {
            // That may be about the question alone, and a 404 must not pass for a missing type.
            Err(refusal) if !refusal.is_transient() => return Ok(State::Start),
            answer => answer?,
        };
        match self.place.is_known_to(&answer)? {
            Some(true) => return Ok(State::Watching(self.open().await?)),
            // Another watch may have seen too little to notice.
            Some(false) => self.client.rewound.send_replace(()),
            None => {}
        }
        Ok(State::Start)
    }

    async fn open(&self) -> Result<OpenWatch, ApiError> {
        let stack = &self.client.stack;
        let timeout = Duration::from_secs(jittered(stack.limits.watch).as_secs().max(1));
        let seconds = timeout.as_secs().to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", self.place.version()),
            ("timeoutSeconds", &seconds),
        ];
        let accept = if self.request.metadata_only {
            METADATA
        } else {
            JSON
        };
        let request = self
            .client
            .read_request(&with_query(&self.selection(), parameters), accept)?;
        let response = self.seat.watches.clone().oneshot(request).await?;
        if !response.status().is_success() {
            let response = within(stack.limits.call, stack::read_body(response)).await?;
            return Err(ApiError::Refused(Refusal::from_response(&response)));
        }
        Ok(OpenWatch {
            lines: Lines::new(response.into_body()),
            opened: Instant::now(),
            timeout,
        })
    }

    async fn follow(&mut self, mut watch: OpenWatch) -> Result<Step, ApiError> {
        let stack = &self.client.stack;
        // A server that outstays the timeout that it was given is not going to speak again.
        let line = within(stack.limits.watch + stack.limits.call, watch.lines.next());
        let line = tokio::select! {
            biased;
            Ok(()) = self.rewound.changed() => return Ok((None, State::Start)),
            line = stack.breaker.unless_down(line) => line,
        };
        // Not at `Synced`: where lists work and watches do not, that would list ten times a second.
        let lasted = watch.opened.elapsed();
        if lasted >= STEADY {
            self.failures = 0;
        }
        let cause = match line.and_then(|line| line.map(|line| self.read(line)).transpose()) {
            Ok(Some(event)) => return Ok((event, State::Watching(watch))),
            Ok(None) if lasted >= STEADY && lasted.abs_diff(watch.timeout) <= PUNCTUAL => {
                self.place.catch_up()?;
                return Ok((None, State::Opening));
            }
            Ok(None) => ApiError::Transport("each watch ends as soon as it begins".into()),
            Err(cause @ ApiError::Transport(_)) => cause,
            Err(other) => return Err(other),
        };
        if self.failures >= RESUMES {
            return Err(cause);
        }
        self.place.catch_up()?;
        Ok((None, State::Cut))
    }

    fn read(&mut self, line: Vec<u8>) -> Result<Option<WatchEvent>, ApiError> {
        let Event { kind, object } =
            serde_json::from_slice(&line).map_err(|error| match error.is_eof() {
                true => ApiError::Transport("the watch ended in the middle of an event".into()),
                false => ApiError::Undecodable("it is not a watch event".into()),
            })?;
        match kind {
            EventKind::Added | EventKind::Modified => {
                self.place.changed(line, false)?;
                Ok(Some(WatchEvent::Changed(object)))
            }
            EventKind::Deleted => {
                self.place.changed(line, true)?;
                Ok(Some(WatchEvent::Removed(object)))
            }
            EventKind::Bookmark => self.place.bookmarked(&line).map(|()| None),
            EventKind::Error => {
                let not_status = || ApiError::Undecodable("it is not a Status".into());
                let refusal = Refusal::from_status(object.get().as_bytes());
                Err(refusal.map_or_else(not_status, ApiError::Refused))
            }
        }
    }

    async fn back_off(&mut self) {
        tokio::time::sleep(BACKOFF.after(self.failures)).await;
        self.failures = self.failures.saturating_add(1);
    }

    fn selection(&self) -> String {
        let labels = self
            .request
            .label_selector
            .as_deref()
            .map(|text| ("labelSelector", text));
        let fields = self
            .request
            .field_selector
            .as_deref()
            .map(|text| ("fieldSelector", text));
        with_query(&self.request.path, labels.into_iter().chain(fields))
    }
}

fn recover(error: ApiError) -> Step {
    match error {
        // Servers forget old versions as a matter of course.
        _ if error.code() == Some(410) => (None, State::BackingOff),
        ApiError::Down => (Some(WatchEvent::Failed(error)), State::Down),
        _ => (Some(WatchEvent::Failed(error)), State::BackingOff),
    }
}
