//! Places in files, and what is wrong there.

use std::fmt;
use std::sync::Arc;

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// Where `text` ends if it starts here.
    pub(crate) fn after(self, text: &str) -> Self {
        text.chars().fold(self, |Self { line, column }, next| {
            let (line, column) = match next {
                '\n' => (line + 1, 1),
                _ => (line, column + 1),
            };
            Self { line, column }
        })
    }

    pub(crate) fn fault(self, message: impl Into<String>) -> Fault {
        Fault {
            at: self,
            message: message.into(),
        }
    }
}

/// A file, or a place in it. It prints as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The path as it was given, or `<stdin>`.
    pub file: Arc<str>,
    /// `None` for the file as a whole.
    pub position: Option<Position>,
}

impl Location {
    /// A problem here. The message must not quote a value.
    pub fn problem(self, message: impl Into<String>) -> Problem {
        Problem {
            location: self,
            message: message.into(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(Position { line, column }) => write!(out, "{}:{line}:{column}", self.file),
            None => write!(out, "{}", self.file),
        }
    }
}

/// Something wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Where.
    pub location: Location,
    /// The cause and the next step.
    pub message: String,
}

impl Problem {
    pub(crate) fn of_file(file: Arc<str>, message: impl Into<String>) -> Self {
        let position = None;
        Location { file, position }.problem(message)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.location, self.message)
    }
}

/// One or more problems, as an error that prints one to a line.
#[derive(Debug)]
pub struct Problems(Vec<Problem>);

impl Problems {
    /// Fails unless there are none.
    pub fn check(problems: Vec<Problem>) -> Result<(), Self> {
        match problems.is_empty() {
            true => Ok(()),
            false => Err(Self(problems)),
        }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &*self.0 {
            return only.fmt(out);
        }
        write!(out, "{} problems:", self.0.len())?;
        self.0.iter().try_for_each(|one| write!(out, "\n  {one}"))
    }
}

impl std::error::Error for Problems {}

/// A problem in a text whose file is not known.
pub(crate) struct Fault {
    at: Position,
    message: String,
}

impl Fault {
    pub fn in_file(self, file: &Arc<str>) -> Problem {
        let (file, position) = (file.clone(), Some(self.at));
        Location { file, position }.problem(self.message)
    }
}
