//! Which credential plugins the hub's operator permits.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::Value;

/// How a rule names a field of the cluster's extension for its plugin.
const CONFIG_PREFIX: &str = "config.";

/// A kubeconfig's `exec` section.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct PluginCommand {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub api_version: String,
    pub wants_cluster_info: bool,
    pub wants_input: bool,
    pub output: PluginOutput,
}

/// What a plugin prints. Only the `gcp` auth provider's commands print no `ExecCredential`.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum PluginOutput {
    #[default]
    ExecCredential,
    Token,
    /// JSON, with the token and its expiry at these pointers.
    Json {
        token: String,
        expiry: Option<String>,
    },
}

/// The permitted command lines. The default permits none.
#[derive(Clone, Debug, Default)]
pub struct PluginPolicy(Vec<PluginRule>);

/// One permitted command line, such as `AWS_PROFILE={p} aws eks get-token --cluster-name {c}`.
#[derive(Clone, Debug)]
pub struct PluginRule {
    environment: BTreeMap<String, Word>,
    /// The fields of the cluster's extension. With none, the plugin is not given the extension.
    config: BTreeMap<String, Word>,
    program: String,
    arguments: Vec<Word>,
}

/// Why a text is not a [`PluginRule`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PluginRuleError {
    /// The quoting is broken.
    #[error("a quote is not closed")]
    Quoting,
    /// The program is absent or has a placeholder.
    #[error(
        "name the program, with no placeholder: 'aws eks get-token --cluster-name {{cluster}}'"
    )]
    Program,
    /// A word's braces do not form exactly one placeholder.
    #[error("{0:?} must have at most one placeholder, written like {{name}}")]
    Placeholder(String),
}

#[derive(Clone, Debug)]
enum Word {
    Literal(String),
    Placeholder { prefix: String, suffix: String },
}

impl PluginPolicy {
    pub(crate) fn permits(&self, command: &PluginCommand, config: Option<&Value>) -> bool {
        let is_plain = |rule: &PluginRule| rule.config.is_empty() && rule.matches(command);
        self.0.iter().any(is_plain) || config.is_some_and(|it| self.permits_config(command, it))
    }

    /// Whether the plugin may be given this extension of its cluster.
    pub(crate) fn permits_config(&self, command: &PluginCommand, config: &Value) -> bool {
        (self.0.iter()).any(|rule| rule.matches(command) && rule.matches_config(config))
    }
}

impl FromIterator<PluginRule> for PluginPolicy {
    fn from_iter<I: IntoIterator<Item = PluginRule>>(rules: I) -> Self {
        Self(rules.into_iter().collect())
    }
}

impl PluginRule {
    /// Variables must match exactly too: leaving out `AWS_PROFILE=limited` would widen the rule.
    fn matches(&self, command: &PluginCommand) -> bool {
        let words = self.arguments.iter().chain(self.environment.values());
        let given = command.arguments.iter().chain(command.environment.values());
        self.program == command.program
            && self.arguments.len() == command.arguments.len()
            && self.environment.keys().eq(command.environment.keys())
            && words.zip(given).all(|(word, text)| word.matches(text))
    }

    fn matches_config(&self, config: &Value) -> bool {
        let has_field = |(name, word): (&String, &Word)| {
            config[name].as_str().is_some_and(|text| word.matches(text))
        };
        !self.config.is_empty()
            && (config.as_object()).is_some_and(|fields| fields.len() == self.config.len())
            && self.config.iter().all(has_field)
    }
}

/// The rule that permits exactly this command.
impl From<PluginCommand> for PluginRule {
    fn from(command: PluginCommand) -> Self {
        let variables = command.environment.into_iter();
        Self {
            environment: variables
                .map(|(name, value)| (name, Word::Literal(value)))
                .collect(),
            config: BTreeMap::new(),
            program: command.program,
            arguments: command.arguments.into_iter().map(Word::Literal).collect(),
        }
    }
}

impl FromStr for PluginRule {
    type Err = PluginRuleError;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let words = shlex::split(line).ok_or(PluginRuleError::Quoting)?;
        let mut words = words.iter().peekable();
        let (mut environment, mut config) = (BTreeMap::new(), BTreeMap::new());
        while let Some((name, value)) = words.peek().and_then(|word| assignment(word)) {
            match name.strip_prefix(CONFIG_PREFIX) {
                Some(field) => config.insert(field.to_owned(), value.parse::<Word>()?),
                None => environment.insert(name.to_owned(), value.parse::<Word>()?),
            };
            words.next();
        }
        let program = words
            .next()
            .filter(|word| !word.is_empty() && !word.contains(['{', '}']));
        Ok(Self {
            environment,
            config,
            program: program.ok_or(PluginRuleError::Program)?.clone(),
            arguments: words.map(|word| word.parse()).collect::<Result<_, _>>()?,
        })
    }
}

impl Word {
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == text,
            Self::Placeholder { prefix, suffix } => text
                .strip_prefix(prefix)
                .and_then(|rest| rest.strip_suffix(suffix))
                .is_some_and(is_plain_word),
        }
    }
}

impl FromStr for Word {
    type Err = PluginRuleError;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let pieces: Vec<_> = word.split(['{', '}']).collect();
        match pieces.as_slice() {
            [literal] => Ok(Self::Literal((*literal).into())),
            [prefix, name, suffix] if !name.is_empty() && word.contains(&format!("{{{name}}}")) => {
                Ok(Self::Placeholder {
                    prefix: (*prefix).into(),
                    suffix: (*suffix).into(),
                })
            }
            _ => Err(PluginRuleError::Placeholder(word.into())),
        }
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| {
        let name = name.strip_prefix(CONFIG_PREFIX).unwrap_or(name);
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// A word that no program can take for a flag, a path, a URL or an `@file`.
fn is_plain_word(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
        && !text.contains("..")
}
