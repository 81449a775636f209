//! Mistakes in the configuration, each with its place, printed as a compiler would.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// More than this is noise: the rest are counted.
const MOST_SHOWN: usize = 100;

/// The text of one file.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    /// Where the file's relative paths start.
    pub folder: PathBuf,
    pub text: String,
    /// For a plugin, the `[[plugin]]` table that brought it in.
    pub used_at: Option<Place>,
}

/// A stretch of a file.
#[derive(Clone, Debug)]
pub struct Place {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.source.folder.join(path)
    }

    /// The `use` lines that brought this file in, the nearest first.
    pub fn users(&self) -> impl Iterator<Item = &Place> {
        std::iter::successors(self.source.used_at.as_ref(), |place| {
            place.source.used_at.as_ref()
        })
    }

    fn snippet<'a>(
        &'a self,
        kind: AnnotationKind,
        label: &'a str,
    ) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let label = Some(label).filter(|label| !label.is_empty());
        Snippet::source(&self.source.text)
            .path(&self.source.name)
            .annotation(kind.span(self.span.clone()).label(label))
    }

    /// Whether showing this line could show a secret.
    fn is_sensitive(&self) -> bool {
        let text = &self.source.text;
        let start = text[..self.span.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let end = text[self.span.end..]
            .find('\n')
            .map_or(text.len(), |newline| self.span.end + newline);
        super::secret::may_hold_secret(&text[start..end])
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = &self.source.text[..self.span.start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

#[derive(Debug)]
pub struct Problem {
    is_error: bool,
    message: String,
    place: Option<Place>,
    help: Option<String>,
    related: Option<(Place, &'static str)>,
}

impl Problem {
    pub fn error(place: &Place, message: impl Into<String>) -> Self {
        Self {
            place: Some(place.clone()),
            ..Self::nowhere(message)
        }
    }

    pub fn warning(place: &Place, message: impl Into<String>) -> Self {
        Self {
            is_error: false,
            ..Self::error(place, message)
        }
    }

    /// An error about a file as a whole, such as one that cannot be opened.
    pub fn nowhere(message: impl Into<String>) -> Self {
        Self {
            is_error: true,
            message: message.into(),
            place: None,
            help: None,
            related: None,
        }
    }

    /// An error for a name that is not among the `known` ones, with the likely one or the whole choice as help.
    pub fn unknown<'a>(
        place: &Place,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let problem = Self::error(place, format!("unknown {what} `{name}`"));
        match suggest(name, known.iter().copied()) {
            Some(likely) => problem.help(format!("did you mean `{likely}`?")),
            None if known.is_empty() || known.len() > 48 => problem,
            None => problem.help(format!("expected one of: {}", known.join(", "))),
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn related(self, place: &Place, label: &'static str) -> Self {
        Self {
            related: Some((place.clone(), label)),
            ..self
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let users = self.place.iter().flat_map(Place::users);
        let places = (self
            .place
            .iter()
            .map(|place| (place, AnnotationKind::Primary, "")))
        .chain(
            self.related
                .iter()
                .map(|(place, label)| (place, AnnotationKind::Context, *label)),
        )
        .chain(users.map(|place| (place, AnnotationKind::Context, "in the plugin used here")));
        let mut group = Group::with_title(level.primary_title(&self.message));
        for (place, kind, label) in places {
            group = if place.is_sensitive() {
                group.element(Level::NOTE.message(format!(
                    "at {place}, not shown as the line may hold a secret"
                )))
            } else {
                group.element(place.snippet(kind, label))
            };
        }
        let group = group.elements(self.help.as_ref().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

/// Everything found wrong so far. Reading goes on after a mistake, so that one run reports them all.
#[derive(Debug, Default)]
pub struct Problems(RefCell<Found>);

#[derive(Debug, Default)]
struct Found {
    problems: Vec<Problem>,
    errors: usize,
    is_strict: bool,
    /// Each message with its file and offset. A table that is read twice is not reported twice.
    seen: HashSet<(String, Option<(usize, usize)>)>,
}

impl Problems {
    /// For `check`, where a [flaw](super::Field::flaw) is an error.
    pub fn strict() -> Self {
        Self(RefCell::new(Found {
            is_strict: true,
            ..Found::default()
        }))
    }

    pub(super) fn is_strict(&self) -> bool {
        self.0.borrow().is_strict
    }

    pub fn add(&self, problem: Problem) {
        let mut found = self.0.borrow_mut();
        let spot = problem
            .place
            .as_ref()
            .map(|place| (Arc::as_ptr(&place.source).addr(), place.span.start));
        if found.seen.insert((problem.message.clone(), spot)) {
            found.errors += usize::from(problem.is_error);
            found.problems.push(problem);
        }
    }

    /// For when a file could not be read: any device or tool that seems to be missing may well be in it.
    pub fn withdraw_missing_names(&self) {
        let mut found = self.0.borrow_mut();
        let is_doubtful = |problem: &Problem| {
            ["unknown device", "unknown tool"]
                .iter()
                .any(|start| problem.message.starts_with(start))
        };
        found
            .problems
            .retain(|problem| problem.is_error && !is_doubtful(problem));
        found.errors = found.problems.len();
    }

    pub fn errors(&self) -> usize {
        self.0.borrow().errors
    }

    /// Its message alone, without the place.
    pub fn first_error(&self) -> Option<String> {
        self.0
            .borrow()
            .problems
            .iter()
            .find(|problem| problem.is_error)
            .map(|problem| problem.message.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().problems.is_empty()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = self.0.borrow();
        let mut ordered: Vec<&Problem> = found.problems.iter().collect();
        ordered.sort_by_key(|problem| {
            (
                !problem.is_error,
                problem
                    .place
                    .as_ref()
                    .map(|place| (&place.source.name, place.span.start)),
            )
        });
        let mut shown: Vec<String> = ordered
            .iter()
            .take(MOST_SHOWN)
            .map(ToString::to_string)
            .collect();
        if ordered.len() > MOST_SHOWN {
            shown.push(format!("… and {} more", ordered.len() - MOST_SHOWN));
        }
        f.write_str(&shown.join("\n\n"))
    }
}

/// Like [`closest`], and also takes a name that was cut short or spelt out, as `min` is for `minimum`.
pub fn suggest<'a>(
    name: &str,
    mut known: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let holds = |long: &str, short: &str| {
        short.len() >= 3 && long.to_lowercase().contains(&short.to_lowercase())
    };
    closest(name, known.clone())
        .or_else(|| known.find(|known| holds(known, name) || holds(name, known)))
}

/// The known name that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.trim().to_lowercase();
    let tolerance = (name.chars().count() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| {
            (
                strsim::osa_distance(&name, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
