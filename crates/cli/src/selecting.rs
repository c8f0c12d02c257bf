//! The arguments that name one object or several, and the set-up for reading them.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;
use clap::{ArgMatches, Command, FromArgMatches};
use fedhub_core::names::federated_name;

use crate::connection::Connection;
use crate::flags::namespace_name;
use crate::live::follow::ObjectFilter;

/// `TYPE` or `TYPE/NAME`.
#[derive(Clone)]
pub struct Subject {
    pub type_name: String,
    pub name: Option<String>,
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.split('/').map(str::to_owned);
        match (parts.next(), parts.next(), parts.next()) {
            (Some(types), ..) if types.contains(',') => Err("name one type at a time"),
            (Some(type_name), name, None) if !text.split('/').any(str::is_empty) => {
                Ok(Self { type_name, name })
            }
            _ => Err("write a type and a name like deployment/web"),
        }
    }
}

impl Subject {
    /// With the name that was given as a word of its own, if any.
    pub fn named(mut self, name: Option<String>) -> Result<Self> {
        ensure!(
            self.name.is_none() || name.is_none(),
            "there are two names; write TYPE NAME or TYPE/NAME"
        );
        // RBAC's names, such as `system:viewer`, stand for the one that `fedhub federate` gives.
        self.name = self.name.or(name).map(|name| {
            if name.contains(':') {
                federated_name(&name)
            } else {
                name
            }
        });
        Ok(self)
    }

    /// The namespace that goes without saying: a FederatedNamespace is in the one that it names.
    pub fn own_namespace(&self) -> Option<String> {
        let word = self.type_name.to_ascii_lowercase();
        let word = word.trim_end_matches(".types.kubefed.io");
        let word = word.trim_start_matches("federated");
        let is_namespace = ["ns", "fns", "namespace", "namespaces"].contains(&word);
        namespace_name(self.name.as_ref().filter(|_| is_namespace)?).ok()
    }

    /// Its type and name, and its namespace unless that is the context's.
    pub fn one(self, name: Option<String>, namespace: Option<String>) -> Result<One> {
        let subject = self.named(name)?;
        let namespace = namespace.or_else(|| subject.own_namespace());
        let word = &subject.type_name;
        let name = subject.name.with_context(|| {
            format!(
                "this takes TYPE/NAME, such as application/{word}; if {word} is the type, add \
                 a name"
            )
        })?;
        Ok(One {
            type_name: subject.type_name,
            name,
            namespace,
        })
    }
}

/// One federated object.
pub struct One {
    pub type_name: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl One {
    pub async fn filter(&self, connection: &Connection) -> Result<ObjectFilter> {
        let namespace = connection.namespace_or_default(&self.namespace);
        Ok(ObjectFilter {
            type_name: Some(self.type_name.clone()),
            name: Some(self.name.clone()),
            namespace: Some(namespace.await?),
            labels: None,
        })
    }
}

#[derive(clap::Args)]
struct OneAsTyped {
    /// The object, such as fdeploy/web, deployment/web or application/shop
    #[arg(value_name = "TYPE[/NAME]")]
    subject: Subject,
    /// Its name, if that is not given with the type
    name: Option<String>,
    /// The object's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
}

impl clap::Args for One {
    fn augment_args(command: Command) -> Command {
        OneAsTyped::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        OneAsTyped::augment_args_for_update(command)
    }
}

impl FromArgMatches for One {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = OneAsTyped::from_arg_matches(matches)?;
        (typed.subject.one(typed.name, typed.namespace))
            .map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|one| *self = one)
    }
}

/// Which objects to list.
#[derive(clap::Args)]
pub struct Many {
    /// The namespace to list [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    namespace: Option<String>,
    /// List every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only objects with these labels, such as app=web,tier!=test
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<String>,
}

impl Many {
    /// Takes this namespace, unless one was given.
    pub fn default_to(&mut self, namespace: Option<String>) {
        self.namespace = self.namespace.take().or(namespace);
    }

    /// `None` stands for all.
    pub async fn namespace(&self, connection: &Connection) -> Result<Option<String>> {
        if self.all_namespaces {
            return Ok(None);
        }
        Ok(Some(
            connection.namespace_or_default(&self.namespace).await?,
        ))
    }
}

/// Some federated objects: by name, by label, or all.
#[derive(clap::Args)]
pub struct Several {
    /// The objects, written as `deployment/web application/shop` or as `deployment web api`. With
    /// --all or -l, give only types, such as `deployments,configmaps`
    #[arg(value_name = "TYPE[/NAME]", required_unless_present_any = ["all", "selector"])]
    words: Vec<String>,
    /// All the objects of those types, or of every type
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    many: Many,
}

impl Several {
    /// Each has a name, or none has.
    pub async fn filters(self, connection: &Connection) -> Result<Vec<ObjectFilter>> {
        let subjects = self.subjects()?;
        let namespace = self.many.namespace(connection).await?;
        let filter = |subject: Option<Subject>| {
            let own = subject.as_ref().and_then(Subject::own_namespace);
            let (type_name, name) = subject.map(|it| (it.type_name, it.name)).unzip();
            ObjectFilter {
                type_name,
                name: name.flatten(),
                namespace: own
                    .filter(|_| self.many.namespace.is_none())
                    .or(namespace.clone()),
                labels: self.many.selector.clone(),
            }
        };
        if subjects.is_empty() {
            return Ok(vec![filter(None)]);
        }
        Ok(subjects.into_iter().map(Some).map(filter).collect())
    }

    fn subjects(&self) -> Result<Vec<Subject>> {
        let Some((first, rest)) = self.words.split_first() else {
            return Ok(Vec::new());
        };
        let parse = |word: &str| word.parse::<Subject>().map_err(anyhow::Error::msg);
        let mut subjects = Vec::new();
        if self.words.iter().any(|word| word.contains('/')) {
            for word in &self.words {
                ensure!(word.contains('/'), "write {word} as TYPE/NAME too");
                subjects.push(parse(word)?.named(None)?);
            }
        } else {
            for type_name in first.split(',') {
                if rest.is_empty() {
                    subjects.push(parse(type_name)?);
                }
                for name in rest {
                    subjects.push(parse(type_name)?.named(Some(name.clone()))?);
                }
            }
        }
        let is_many = self.all || self.many.selector.is_some();
        if subjects.iter().any(|it| it.name.is_some()) {
            ensure!(
                !is_many && !self.many.all_namespaces,
                "names cannot be combined with --all, -l or -A; leave out the names or the flag"
            );
        } else {
            ensure!(is_many, "add a name, like deployment/web, or --all or -l");
        }
        Ok(subjects)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Verb {
        #[command(flatten)]
        several: Several,
    }

    fn subjects(words: &str) -> Result<String> {
        let verb = Verb::try_parse_from(["verb"].into_iter().chain(words.split_whitespace()))?;
        let show = |it: Subject| format!("{}/{}", it.type_name, it.name.unwrap_or_default());
        Ok(Vec::from_iter(verb.several.subjects()?.into_iter().map(show)).join(" "))
    }

    #[test]
    fn several_objects_are_named_as_for_kubectl() {
        for (words, expected) in [
            ("deploy/web cm/prices", "deploy/web cm/prices"),
            ("deploy web api", "deploy/web deploy/api"),
            ("deploy,cm web", "deploy/web cm/web"),
            ("deploy,cm --all", "deploy/ cm/"),
            ("deploy -l app=web -A", "deploy/"),
            ("--all", ""),
        ] {
            assert_eq!(subjects(words).unwrap(), expected);
        }
        for (words, expected) in [
            ("", "required"),
            ("deploy", "add a name"),
            ("deploy/web api", "write api as TYPE/NAME"),
            ("deploy/web --all", "names cannot be combined with"),
            ("deploy web -A", "names cannot be combined with"),
            ("deploy, --all", "write a type"),
        ] {
            let refusal = subjects(words).unwrap_err().to_string();
            assert!(refusal.contains(expected), "{words}: {refusal}");
        }
    }
}
