//! All the mistakes that one reading of the configuration finds.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::place::Place;
use super::report::{Problem, ProblemKind};
use crate::config::redaction::redact;

/// How many problems are shown. The rest are counted.
const MOST_SHOWN: usize = 100;

/// Everything found wrong so far. Reading goes on after a mistake, so one run reports them all.
#[derive(Debug, Default)]
pub struct Problems {
    found: RefCell<Found>,
    is_strict: bool,
}

#[derive(Debug, Default)]
struct Found {
    problems: Vec<Problem>,
    errors: usize,
    /// Each message with its file and offset. A table that is read twice is not reported twice.
    seen: HashSet<(String, Option<(usize, usize)>)>,
    /// Where secrets are written.
    hidden: Vec<Place>,
}

impl Problems {
    /// For `check`, where a [flaw](crate::config::Field::flaw) is an error.
    pub fn strict() -> Self {
        Self {
            is_strict: true,
            ..Self::default()
        }
    }

    pub(in crate::config) fn is_strict(&self) -> bool {
        self.is_strict
    }

    pub fn add(&self, problem: Problem) {
        let position = |place: &Place| (Arc::as_ptr(&place.source).addr(), place.span.start);
        let identity = (
            problem.message.clone(),
            problem.place.as_ref().map(position),
        );

        let mut found = self.found.borrow_mut();
        if found.seen.insert(identity) {
            found.errors += usize::from(problem.is_error);
            found.problems.push(problem);
        }
    }

    /// Keeps the lines of `place` from being quoted, as a secret is written there.
    pub fn hide(&self, place: &Place) {
        self.found.borrow_mut().hidden.push(place.clone());
    }

    /// Takes back the warnings, and the errors about unknown devices and tools.
    ///
    /// Call it when a file could not be read, as whatever seems to be missing may be in that file.
    pub fn withdraw_missing_names(&self) {
        let is_missing_name = |problem: &Problem| match &problem.kind {
            ProblemKind::UnknownName { what, .. } => what == "device" || what == "tool",
            _ => false,
        };

        let mut found = self.found.borrow_mut();
        found
            .problems
            .retain(|problem| problem.is_error && !is_missing_name(problem));
        found.errors = found.problems.len();
    }

    /// The number of errors.
    pub fn errors(&self) -> usize {
        self.found.borrow().errors
    }

    /// The message of the first error, without its place.
    pub fn first_error(&self) -> Option<String> {
        let found = self.found.borrow();
        let first = found.problems.iter().find(|problem| problem.is_error)?;
        Some(redact(&first.message).into_owned())
    }

    pub fn is_empty(&self) -> bool {
        self.found.borrow().problems.is_empty()
    }
}

impl fmt::Display for Problems {
    /// Shows errors before warnings, each in the order of the files.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = self.found.borrow();
        let mut shown: Vec<&Problem> = found.problems.iter().collect();
        shown.sort_by_key(|problem| {
            let place = problem.place.as_ref();
            let position = place.map(|place| (&place.source.name, place.span.start));
            (!problem.is_error, position)
        });
        shown.truncate(MOST_SHOWN);

        let mut hidden: Vec<&Place> = found.hidden.iter().collect();
        hidden.extend(
            shown
                .iter()
                .filter_map(|problem| problem.place_of_possible_secret()),
        );

        let mut reports: Vec<_> = shown
            .iter()
            .map(|problem| problem.render(&hidden))
            .collect();
        if found.problems.len() > MOST_SHOWN {
            reports.push(format!("… and {} more", found.problems.len() - MOST_SHOWN));
        }
        f.write_str(&reports.join("\n\n"))
    }
}
