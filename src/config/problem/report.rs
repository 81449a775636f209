//! One mistake, and its report.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::place::Place;
use super::suggestion::suggest;
use crate::config::redaction::{
    is_broken_line_sensitive, is_unknown_key_sensitive, may_hold_secret, redact,
};

/// A longer list of the known names would not help.
const MOST_NAMES_LISTED: usize = 48;

/// An error or a warning about the configuration.
#[derive(Debug)]
pub struct Problem {
    pub(super) is_error: bool,
    pub(super) message: String,
    pub(super) place: Option<Place>,
    pub(super) kind: ProblemKind,
    help: Option<String>,
    related: Option<(Place, &'static str)>,
}

#[derive(Debug)]
pub(super) enum ProblemKind {
    /// The line is not valid TOML.
    Syntax,
    /// A name is not that of any known `what`, such as "key" or "device".
    UnknownName {
        what: String,
        likely: Option<String>,
    },
    Other,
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
            kind: ProblemKind::Other,
            help: None,
            related: None,
        }
    }

    /// An error for a name that is not among the `known` ones.
    ///
    /// Its help gives the likely name, or else the whole choice.
    pub fn unknown<'a>(
        place: &Place,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likely = suggest(name, known.iter().copied());
        let help = match likely {
            Some(likely) => Some(format!("did you mean `{likely}`?")),
            None if known.is_empty() || known.len() > MOST_NAMES_LISTED => None,
            None => Some(format!("expected one of: {}", known.join(", "))),
        };

        Self {
            kind: ProblemKind::UnknownName {
                what: what.to_owned(),
                likely: likely.map(str::to_owned),
            },
            help,
            ..Self::error(place, format!("unknown {what} `{name}`"))
        }
    }

    /// Adds advice on how to mend it.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Adds a second place that has to do with it.
    pub fn related(self, place: &Place, label: &'static str) -> Self {
        Self {
            related: Some((place.clone(), label)),
            ..self
        }
    }

    /// Marks it as a mistake in the TOML itself, where nothing is known of what the line means.
    pub(in crate::config) fn in_syntax(self) -> Self {
        Self {
            kind: ProblemKind::Syntax,
            ..self
        }
    }

    /// Its place, if the mistake may have kept a secret there from being recognised.
    pub(super) fn place_of_possible_secret(&self) -> Option<&Place> {
        let place = self.place.as_ref()?;
        let text = &place.source.text;
        let lines = place.lines();
        let before = &text[..lines.start];

        let is_sensitive = match &self.kind {
            ProblemKind::Syntax => is_broken_line_sensitive(before, &text[lines]),
            ProblemKind::UnknownName { likely, .. } => {
                let after = &text[place.span.end..lines.end];
                let is_key = after.trim_start().starts_with(['=', '.']);
                is_key && is_unknown_key_sensitive(before, after, likely.as_deref())
            }
            ProblemKind::Other => false,
        };
        is_sensitive.then_some(place)
    }

    /// The report, with its lines quoted unless they are `hidden` or look as if they hold a secret.
    pub(super) fn render(&self, hidden: &[&Place]) -> String {
        let level = if self.is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let mut group = Group::with_title(level.primary_title(redact(&self.message)));

        for (place, kind, label) in self.annotations() {
            group = if is_sensitive(place, hidden) {
                let note = format!("at {place}, not shown as the line may hold a secret");
                group.element(Level::NOTE.message(note))
            } else {
                let annotation = kind.span(place.span.clone()).label(label);
                let snippet = Snippet::source(&place.source.text).path(&place.source.name);
                group.element(snippet.annotation(annotation))
            };
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(redact(help)));
        }
        Renderer::plain().render(&[group])
    }

    /// The places that the report points at, each with its label.
    fn annotations(&self) -> Vec<(&Place, AnnotationKind, Option<&'static str>)> {
        let mut annotations = Vec::new();
        if let Some(place) = &self.place {
            annotations.push((place, AnnotationKind::Primary, None));
        }
        if let Some((place, label)) = &self.related {
            annotations.push((place, AnnotationKind::Context, Some(*label)));
        }
        for user in self.place.iter().flat_map(Place::users) {
            annotations.push((
                user,
                AnnotationKind::Context,
                Some("in the plugin used here"),
            ));
        }
        annotations
    }
}

/// Whether quoting the lines of `place` could show a secret.
fn is_sensitive(place: &Place, hidden: &[&Place]) -> bool {
    let lines = place.lines();
    let is_on_them = |other: &&Place| {
        other.source.name == place.source.name
            && other.span.start <= lines.end
            && other.span.end >= lines.start
    };
    hidden.iter().any(is_on_them) || may_hold_secret(&place.source.text[lines])
}
