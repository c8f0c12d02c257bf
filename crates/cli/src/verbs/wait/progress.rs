//! Showing how the awaited objects stand: redrawn on a terminal, and otherwise as each change.

use std::collections::BTreeMap;

use fedhub_core::Name;
use fedhub_core::standing::ResourceState;

use crate::live::resource::ResourceStatus;
use crate::output;
use crate::screen::{Cell, Screen, Tone};
use crate::verbs::status::table::{
    copy_tone, is_trusted, lost, no_hub, ready_clusters, state_tone,
};

/// News of the objects that are awaited.
#[derive(Clone, Copy)]
pub enum WaitEvent<'a> {
    /// The worst first.
    Seen(&'a [ResourceStatus]),
    /// Why they are not synced. The watch is being opened again.
    Lost(&'a str),
    /// That no hub is running. One may be starting, or taking over.
    NoHub(&'a str),
}

/// What a line is about. Objects go by their UID.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Hub,
    Object(Name),
    Cluster(Name, String),
    Notice(Name, String),
}

pub struct Progress {
    screen: Screen,
    shows_namespaces: bool,
    /// The last line on each topic.
    said: BTreeMap<Topic, String>,
}

impl Progress {
    pub fn new(shows_namespaces: bool) -> Self {
        Self {
            screen: Screen::stdout(),
            shows_namespaces,
            said: BTreeMap::new(),
        }
    }

    pub fn title(&self, resource: &ResourceStatus) -> String {
        match &resource.namespace {
            Some(namespace) if self.shows_namespaces => {
                format!("{} -n {namespace}", resource.title())
            }
            _ => resource.title(),
        }
    }

    pub fn show(&mut self, event: WaitEvent<'_>) {
        let text = if self.screen.is_terminal() {
            let frame = self.frame(event);
            self.screen.redraw(&frame)
        } else {
            self.news(event)
        };
        // The exit code is wanted even if the progress is not.
        let _ = output::report(&text);
    }

    fn headline(&self, resource: &ResourceStatus) -> Cell {
        let object = &resource.assessment;
        let detail = match object.state {
            ResourceState::Ready | ResourceState::Progressing | ResourceState::Stalled
                if !object.clusters.is_empty() =>
            {
                format!("{} clusters ready", ready_clusters(object))
            }
            _ => object.message.clone(),
        };
        let line = format!("{}: {}, {detail}", self.title(resource), object.state);
        Cell::new(line, state_tone(object.state))
    }

    /// The whole state, with what is awaited first in case not all fits.
    fn frame(&self, event: WaitEvent<'_>) -> String {
        let screen = &self.screen;
        let resources = match event {
            WaitEvent::Seen(resources) => resources,
            WaitEvent::Lost(cause) => return screen.line(&lost(cause)),
            WaitEvent::NoHub(absence) => return screen.line(&no_hub(absence)),
        };
        let mut text = String::new();
        for resource in resources {
            let object = &resource.assessment;
            text += &screen.line(&self.headline(resource));
            for notice in &object.notices {
                text += &screen.line(&Cell::new(format!("  {notice}"), Tone::Busy));
            }
            let mut copies = Vec::from_iter(&object.clusters);
            copies.retain(|copy| resources.len() == 1 || !copy.is_ready());
            copies.sort_by_key(|copy| copy.is_ready());
            let rows = copies.into_iter().map(|copy| {
                let name = Cell::plain(format!("  {}", copy.name));
                vec![name, Cell::new(copy, copy_tone(copy))]
            });
            text += &screen.grid(&Vec::from_iter(rows));
        }
        text
    }

    /// The lines that differ from what was last said on their topics.
    fn news(&mut self, event: WaitEvent<'_>) -> String {
        let mut lines = Vec::new();
        match event {
            WaitEvent::Lost(cause) => lines.push((Topic::Hub, lost(cause))),
            WaitEvent::NoHub(absence) => lines.push((Topic::Hub, no_hub(absence))),
            WaitEvent::Seen(resources) => {
                // The headlines are what says that the trouble is over.
                if self.said.remove(&Topic::Hub).is_some() {
                    (self.said).retain(|topic, _| !matches!(topic, Topic::Object(_)));
                }
                for resource in resources {
                    lines.extend(self.lines(resource, resources.len() == 1));
                }
            }
        }
        let plain = Screen::default();
        let fresh = lines.into_iter().filter_map(|(topic, cell)| {
            let line = plain.line(&cell);
            (self.said.insert(topic, line.clone()).as_ref() != Some(&line)).then_some(line)
        });
        fresh.collect()
    }

    fn lines(&self, resource: &ResourceStatus, is_alone: bool) -> Vec<(Topic, Cell)> {
        let (uid, object) = (&resource.uid, &resource.assessment);
        let about = if is_alone {
            String::new()
        } else {
            format!("{}: ", self.title(resource))
        };
        let mut lines = Vec::new();
        for copy in object.clusters.iter().filter(|_| is_trusted(object)) {
            let line = Cell::plain(format!("{about}{}: {copy}", copy.name));
            lines.push((Topic::Cluster(uid.clone(), copy.name.clone()), line));
        }
        for notice in &object.notices {
            let line = Cell::plain(format!("{about}{notice}"));
            lines.push((Topic::Notice(uid.clone(), notice.type_.clone()), line));
        }
        lines.push((Topic::Object(uid.clone()), self.headline(resource)));
        lines
    }
}
