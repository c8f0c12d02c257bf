//! The arguments and set-up that `status`, `wait`, `explain` and `get` share.

use std::str::FromStr;

use anyhow::anyhow;
use fedhub_admin::live::Reader;

use crate::{
    connection::{Connection, namespace_name},
    output,
};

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
            (Some(type_name), name, None) if !text.split('/').any(str::is_empty) => {
                Ok(Self { type_name, name })
            }
            _ => Err("write a type and a name like deployment/web"),
        }
    }
}

/// One federated object.
#[derive(clap::Args)]
pub struct One {
    /// The object, by its federated or its target type, such as fdeploy/web or deployment/web
    #[arg(value_name = "TYPE/NAME", value_parser = type_and_name)]
    pub object: (String, String),
    /// The object's namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,
}

fn type_and_name(text: &str) -> Result<(String, String), &'static str> {
    let Subject { type_name, name } = text.parse()?;
    Ok((type_name, name.ok_or("add a name, like deployment/web")?))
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
    /// `None` stands for all.
    pub async fn namespace(&self, connection: &Connection) -> anyhow::Result<Option<String>> {
        match self.all_namespaces {
            true => Ok(None),
            false => (connection
                .namespace_or_default(self.namespace.clone())
                .await)
                .map(Some),
        }
    }
}

pub async fn reader(connection: &Connection) -> anyhow::Result<Reader> {
    let (client, config) = (connection.client().await?, connection.config().await?);
    Ok(Reader::open(&client, config, connection.namespace()).await?)
}

/// For an error that may quote a member.
pub fn printable(error: fedhub_admin::Error) -> anyhow::Error {
    anyhow!(output::printable(error))
}
